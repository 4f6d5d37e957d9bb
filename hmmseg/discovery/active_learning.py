"""Select the lines whose correction would improve a model most (uncertainty sampling).

A boundary is identified by the character bigram around it. A bigram's value is the model's
uncertainty about it, summed over all texts. A line's gain is the value of its bigrams per
character, and a bigram's value is discounted once a selected line contains it.
"""

import heapq
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from hmmseg.arrays import Floats, Ints, sort_unique
from hmmseg.engine.pipeline import SegmentedBatch, iter_batches
from hmmseg.errors import OptionError
from hmmseg.segmenter import Segmenter
from hmmseg.text.characters import normalize_characters

_MIN_UNCERTAINTY = 0.001
_REPEAT_DISCOUNT = 0.3
# The fixed cost of correcting a line, in characters.
_LINE_COST = 10


def select(texts: Iterable[str], n: int, segmenter: Segmenter | None = None) -> list[str]:
    """Return the `n` texts most worth correcting, best first. None is blank or a duplicate."""
    if n < 1:
        raise OptionError(f"n={n} is not a valid number of lines; pass 1 or more")
    segmenter = segmenter or Segmenter()
    lines: list[str] = []
    chunks = []
    for group in iter_batches(texts):
        bigrams, uncertainty, line_indices = _find_uncertain_boundaries(
            segmenter.engine.segment_batch(group).stripped
        )
        chunks.append((bigrams, uncertainty, line_indices + len(lines)))
        lines += group
    if not lines:
        return []
    bigrams, uncertainty, line_indices = map(np.concatenate, zip(*chunks, strict=True))
    bigrams = np.unique(bigrams, return_inverse=True)[1]
    values = np.bincount(bigrams, uncertainty).astype(float)
    costs = np.fromiter(map(len, lines), np.intp) + _LINE_COST
    ranking = _rank_lines(bigrams, values, line_indices, costs)
    return [*islice(_iter_unique_lines(lines[index].strip() for index in ranking), n)]


def _find_uncertain_boundaries(batch: SegmentedBatch) -> tuple[Ints, Floats, Ints]:
    """Return each uncertain boundary's bigram, its error probability, and its text's index."""
    segmentation, probabilities = (
        batch.segmentation,
        batch.posteriors.compute_boundary_probabilities(),
    )
    uncertainty = np.where(segmentation.is_boundary, 1 - probabilities, probabilities)
    indices = (uncertainty > _MIN_UNCERTAINTY).nonzero()[0]
    codes = normalize_characters(segmentation.codes)
    bigrams = codes[indices].astype(np.int64) << 21 | codes[indices + 1]
    return bigrams, uncertainty[indices], batch.text_ends.searchsorted(indices)


def _rank_lines(bigrams: Ints, values: Floats, line_indices: Ints, costs: Ints) -> Iterator[int]:
    """Yield line indices by lazy greedy selection: gains only fall, so only the top is updated."""
    pairs = sort_unique(line_indices * len(values) + bigrams)
    line_indices, bigrams = np.divmod(pairs, max(len(values), 1))
    offsets = line_indices.searchsorted(np.arange(len(costs) + 1)).tolist()
    gains = np.bincount(line_indices, values[bigrams], len(costs)) / costs
    heap = [*zip((-gains).tolist(), range(len(costs)), strict=True)]
    heapq.heapify(heap)
    while heap:
        line = heapq.heappop(heap)[1]
        line_bigrams = bigrams[offsets[line] : offsets[line + 1]]
        entry = (-float(np.add.reduce(values[line_bigrams])) / costs.item(line), line)
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
        else:
            values[line_bigrams] *= _REPEAT_DISCOUNT
            yield line


def _iter_unique_lines(lines: Iterable[str]) -> Iterator[str]:
    seen = {""}
    for line in lines:
        if line not in seen:
            seen.add(line)
            yield line
