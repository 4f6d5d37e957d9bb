"""Train the tagger's context weights, by logistic regression between two candidate tags."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from hmmseg.adagrad import AdaGrad, IndexFactorizer
from hmmseg.arrays import Bools, Counts, Floats, Ints
from hmmseg.corpus.labeled_text import LabeledText
from hmmseg.progress import Progress
from hmmseg.tables.ngrams import Alphabet
from hmmseg.tagging.features import build_token_sequence
from hmmseg.tagging.hmm_training import WordCounts, estimate_tagger, get_tag_weight
from hmmseg.tagging.tables import CANDIDATES, SPARE_WEIGHTS, TAG_UNITS, WEIGHT_UNITS, TaggerTables
from hmmseg.tagging.tagger import CONTEXT_TEMPLATES, count_context_bits, extract_choices
from hmmseg.text.characters import NEWLINE

_FOLD_COUNT = 10
_CHUNK_SIZE = 1 << 16
_PASS_COUNT = 3
_BATCH_SIZE = 1024
_LEARNING_RATE = 0.11
_INITIAL_ACCUMULATOR = 0.3
_DROPOUT = 0.1
# With fewer tagged words, the HMM's transitions are more accurate than context weights.
_MIN_WORD_COUNT = 16_000
# With fewer bits in a feature index, too many features collide.
_MIN_BITS, _MAX_BITS = 16, 21
# An example takes 73 bytes. Beyond this count, examples are sampled.
_MAX_EXAMPLE_COUNT = 3_000_000


class _Examples(NamedTuple):
    """Words whose gold tag is one of their two candidates. The first axis has one item a word."""

    feature_indices: Ints
    tags: Ints
    log_odds: Ints
    is_first_correct: Bools
    weights: Floats


def compute_context_size(texts: Sequence[LabeledText], max_bytes: float) -> int:
    """Return the number of context weights for `texts`, or 0 if they have too few tagged words."""
    word_count = sum(int((text.is_boundary & (text.tags > 0)).sum()) for text in texts)
    bits = min(_MAX_BITS, (4 * word_count).bit_length(), int(np.log2(min(max_bytes, 1e9))))
    return (1 << bits) + SPARE_WEIGHTS if word_count >= _MIN_WORD_COUNT and bits >= _MIN_BITS else 0


def train_context_weights(
    tables: TaggerTables,
    texts: Sequence[LabeledText],
    counts: WordCounts,
    min_count: float,
    size: int,
    progress: Progress,
) -> TaggerTables:
    """Add `size` context weights to `tables`, which were estimated from `counts` of `texts`."""
    examples = _collect_examples(texts, counts, tables.alphabet, min_count, size, progress)
    if not len(examples.weights):
        return tables
    optimizer = AdaGrad(np.zeros((size, 1), np.float32), _INITIAL_ACCUMULATOR)
    factorizer, random = IndexFactorizer(size), np.random.default_rng(0)
    for pass_index in range(_PASS_COUNT):
        progress("learning tags in context", pass_index, _PASS_COUNT)
        order = random.permutation(len(examples.weights))
        for rows in np.array_split(order, len(order) // _BATCH_SIZE + 1):
            batch = _Examples._make(column.take(rows, axis=0) for column in examples)
            indices, gradient = _compute_gradient(optimizer.weights, batch, random)
            distinct, sums = factorizer.sum_by_index(indices, gradient[None])
            optimizer.apply_gradient(distinct, sums.T, _LEARNING_RATE)
    scaled = np.rint(optimizer.weights[:, 0] * (TAG_UNITS * WEIGHT_UNITS)).clip(-127, 127)
    return replace(tables, context=scaled.astype(np.int8))


def _compute_gradient(
    weights: Floats, batch: _Examples, random: np.random.Generator
) -> tuple[Ints, Floats]:
    """Return indices of `weights`, with repeats, and the log loss's gradient for each."""
    indices = batch.feature_indices + batch.tags.T[:, :, None].astype(np.intp)
    is_kept = random.random(indices.shape[1:], np.float32) > _DROPOUT
    first, second = (weights.take(indices) * is_kept).sum(axis=2) / (1 - _DROPOUT)
    predicted = 0.5 + 0.5 * np.tanh((first - second + batch.log_odds / TAG_UNITS) / 2)
    errors = (predicted - batch.is_first_correct) * batch.weights
    return indices.ravel(), (np.stack([errors, -errors])[:, :, None] * is_kept).ravel()


def _collect_examples(
    texts: Sequence[LabeledText],
    counts: WordCounts,
    alphabet: Alphabet,
    min_count: float,
    size: int,
    progress: Progress,
) -> _Examples:
    """Return at most _MAX_EXAMPLE_COUNT examples, drawn evenly from all of `texts`."""
    remaining_characters = sum(len(text.codes) for text in texts)
    capacity, count = min(_MAX_EXAMPLE_COUNT, remaining_characters), 0
    examples = _Examples(
        np.empty((capacity, CONTEXT_TEMPLATES.count), np.int32),
        np.empty((capacity, 2), np.uint8),
        np.empty(capacity, np.int16),
        np.empty(capacity, bool),
        np.empty(capacity, np.float32),
    )
    for tables, chunk in _iter_jackknifed_chunks(texts, counts, alphabet, min_count, progress):
        found = _extract_examples(tables, size, chunk, counts)
        quota = (capacity - count) * len(chunk.codes) // remaining_characters
        rows = np.linspace(0, len(found.weights), min(quota, len(found.weights)), False, dtype=int)
        for column, values in zip(examples, found, strict=True):
            column[count : count + len(rows)] = values[rows]
        count += len(rows)
        remaining_characters -= len(chunk.codes)
    return _Examples._make(column[:count] for column in examples)


def _iter_jackknifed_chunks(
    texts: Sequence[LabeledText],
    counts: WordCounts,
    alphabet: Alphabet,
    min_count: float,
    progress: Progress,
) -> Iterator[tuple[TaggerTables, LabeledText]]:
    """Yield chunks of tagged lines, each with tables that were estimated without its fold.

    The examples then contain unknown words, as unseen text does.
    """
    tagged = [*filter(lambda text: len(text.codes), map(_select_tagged_lines, texts))]
    total = sum(len(text.codes) for text in tagged)
    chunks = [
        chunk for text in tagged for chunk in text.iter_chunks(min(_CHUNK_SIZE, total // 100))
    ]
    folds = np.cumsum([0, *(len(chunk.codes) for chunk in chunks)]) * _FOLD_COUNT // total
    for fold, group in groupby(zip(folds.tolist(), chunks, strict=False), lambda pair: pair[0]):
        progress("gathering tags in context", fold, _FOLD_COUNT)
        members, excluded = [chunk for _, chunk in group], Counts()
        for chunk in members:
            excluded.add(counts.encode_pairs(chunk), get_tag_weight(chunk))
        if tables := estimate_tagger(counts, alphabet, min_count, excluded):
            yield from ((tables, chunk) for chunk in members)


def _select_tagged_lines(text: LabeledText) -> LabeledText:
    starts, lengths = text.compute_line_spans()
    is_tagged = text.tags[starts] > 0
    return text if is_tagged.all() else text.select(is_tagged.repeat(lengths))


def _extract_examples(
    tables: TaggerTables, size: int, text: LabeledText, counts: WordCounts
) -> _Examples:
    starts, ends = text.compute_word_spans()
    is_word = text.codes[starts] != NEWLINE
    starts, ends, lines = starts[is_word], ends[is_word], (~is_word).cumsum()[is_word]
    sequence = build_token_sequence(tables, text.codes, starts, ends, lines)
    candidates = sequence.candidates.take(sequence.positions).view(CANDIDATES)
    gold = text.renumber_tags(counts.tag_ids)[starts].astype(int) - 1
    is_first, is_second = (tables.state_tags[candidates[k]] == gold for k in ("first", "second"))
    tokens = (is_first != is_second).nonzero()[0]
    attributes, tags, log_odds = extract_choices(tables, sequence, tokens)
    indices = CONTEXT_TEMPLATES.compute_indices(attributes, count_context_bits(size))
    weights = np.full(len(tokens), get_tag_weight(text), np.float32)
    return _Examples(indices.T, tags.T, log_odds, is_first[tokens], weights)
