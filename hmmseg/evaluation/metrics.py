"""Segmentation metrics: match word spans, count the matches, and compute scores and intervals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hmmseg.arrays import Bools, Floats, Ints, any_in_spans

_RESAMPLE_COUNT = 1000
_MAX_RESAMPLING_UNITS = 4000
CONTEXT_LENGTH = 8


class Mistake(NamedTuple):
    """A span that differs from the gold standard, with the context of its first occurrence."""

    occurrences: int
    gold: str
    predicted: str
    before: str
    after: str
    line: int


@dataclass(frozen=True)
class Comparison:
    """How a segmentation differs from a baseline's, on the same lines."""

    baseline: Scores
    difference: float
    """The difference in F1, which is positive if the baseline is worse."""
    difference_interval: tuple[float, float]
    """95% bootstrap interval, resampling the same lines for both."""
    fixed_words: int
    """Gold words that only the baseline gets wrong."""
    broken_words: int
    """Gold words that only the baseline gets right."""
    fixed: tuple[Mistake, ...]
    """The baseline's most frequent mistakes that contain a fixed word."""
    broken: tuple[Mistake, ...]
    """The most frequent new mistakes, which contain a broken word."""


@dataclass(frozen=True)
class Scores:
    """Fractions and the counts behind them. A fraction with nothing to count is None."""

    precision: float
    recall: float
    f1: float
    f1_interval: tuple[float, float]
    """95% bootstrap interval, resampling lines."""
    oov_rate: float
    oov_recall: float | None
    iv_recall: float | None
    lines: int
    gold_words: int
    predicted_words: int
    correct_words: int
    oov_words: int
    correct_oov_words: int
    crossing_errors: int
    """Predicted words that hold a gold boundary, and also start or end inside a gold word."""
    crossing_rate: float
    """Crossing errors as a fraction of the gold words."""
    pos_accuracy: float | None = None
    """The fraction of gold words that get their gold tag, given the gold segmentation."""
    joint_f1: float | None = None
    """F1 when a word must have both its span and its tag right."""
    format: str = ""
    mistakes: tuple[Mistake, ...] = ()
    comparison: Comparison | None = None

    def as_dict(self) -> dict[str, object]:
        """Return the fields as input for `json.dumps`."""
        return asdict(self, dict_factory=build_json_object)


def build_json_object(fields: list[tuple[str, Any]]) -> dict[str, object]:
    """Convert a dataclass's fields to a dict in which each `Mistake` is a dict too."""
    return {
        name: [m._asdict() for m in value] if name in ("mistakes", "fixed", "broken") else value
        for name, value in fields
    }


def match_words(gold_ends: Ints, predicted_ends: Ints) -> tuple[Bools, Ints]:
    """Mark the gold words whose span was predicted, and return the index of that prediction.

    Words partition one text, so their ends define them: [2, 3, 5] and [2, 5] share the first word.
    """
    index = predicted_ends.searchsorted(gold_ends)
    same_end = predicted_ends[index] == gold_ends
    same_start = np.append(0, predicted_ends)[index] == np.append(0, gold_ends[:-1])
    return same_end & same_start, index


def mark_crossing_words(gold_ends: Ints, predicted_ends: Ints) -> Bools:
    """Mark the predicted words that hold a gold boundary, and start or end inside a gold word.

    Splitting or joining gold words gives none. Against 研究|生命, 研究生|命 gives [True, False].
    """
    last = gold_ends.searchsorted(predicted_ends)  # the gold word of each last character
    ends_inside = gold_ends[last] != predicted_ends
    first = np.append(0, (last + ~ends_inside)[:-1])
    crossing: Bools = (first < last) & (ends_inside | np.append(False, ends_inside[:-1]))
    return crossing


def compute_f1(correct: float, gold: float, predicted: float) -> float:
    """Return the harmonic mean of precision and recall."""
    return 2 * correct / (gold + predicted)


def compute_ratio(part: int, whole: int) -> float | None:
    """Return `part / whole`, or None if `whole` is 0."""
    return part / whole if whole else None


def count_by_line(gold_ends: Ints, predicted_ends: Ints, line_ends: Ints) -> Ints:
    """Return the (lines, 3) counts of correct, gold and predicted words."""
    columns = gold_ends[match_words(gold_ends, predicted_ends)[0]], gold_ends, predicted_ends
    cumulative_counts = np.stack(
        [ends.searchsorted(line_ends, side="right") for ends in columns], axis=1
    )
    return np.diff(cumulative_counts, axis=0, prepend=0)


def compute_total_f1(counts: Ints) -> float:
    """Return the F1 of `count_by_line`."""
    return compute_f1(*counts.sum(axis=0).tolist())


def compute_f1_interval(counts: Ints, baseline: Ints | None = None) -> tuple[float, float]:
    """Bootstrap the F1 of `count_by_line`, or its gain over a baseline's on the same lines."""
    f1_values = _resample_f1(counts) - (0 if baseline is None else _resample_f1(baseline))
    low, high = np.quantile(f1_values, [0.025, 0.975])
    return float(low), float(high)


def _resample_f1(counts: Ints) -> Floats:
    """The draws depend only on the number of lines, so two calls are paired."""
    rng = np.random.default_rng(0)
    if len(counts) > _MAX_RESAMPLING_UNITS:
        # Resampling random groups of lines gives the same spread at a constant cost.
        units = rng.permutation(len(counts)) % _MAX_RESAMPLING_UNITS
        counts = np.stack([np.bincount(units, column) for column in counts.T], axis=1)
    draws = rng.integers(len(counts), size=(_RESAMPLE_COUNT, len(counts)))
    correct, gold, predicted = (column.take(draws).sum(axis=1) for column in counts.T)
    return np.asarray(2 * correct / np.maximum(gold + predicted, 1))


class TextBatch(NamedTuple):
    """Lines joined without whitespace, with the end offset and the line number of each."""

    text: str
    line_ends: Ints
    line_numbers: Sequence[int]


class MistakeCounter:
    """Counts mistakes. Each extends from one boundary that both segmentations have to the next."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._counts: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], tuple[str, str, int]] = {}

    def add(self, batch: TextBatch, gold: Ints, predicted: Ints, is_missed: Bools) -> None:
        """Count the mistakes that contain an `is_missed` gold word. Words are given by ends."""
        if not self._limit:
            return
        text, line_ends, line_numbers = batch
        gold, predicted = np.append(0, gold), np.append(0, predicted)
        shared_ends, gold_indices, predicted_indices = np.intersect1d(
            gold, predicted, assume_unique=True, return_indices=True
        )
        line_starts = np.append(0, line_ends)
        for i in any_in_spans(is_missed, gold_indices[:-1], gold_indices[1:]).nonzero()[0].tolist():
            gold_words, predicted_words = (
                " ".join(text[a:b] for a, b in pairwise(ends[index[i] : index[i + 1] + 1].tolist()))
                for ends, index in ((gold, gold_indices), (predicted, predicted_indices))
            )
            self._counts[gold_words, predicted_words] += 1
            if (gold_words, predicted_words) not in self._examples:
                start, end = shared_ends[i : i + 2]
                line = int(line_ends.searchsorted(end))
                before = text[max(line_starts[line], start - CONTEXT_LENGTH) : start]
                after = text[end : min(line_ends[line], end + CONTEXT_LENGTH)]
                self._examples[gold_words, predicted_words] = before, after, line_numbers[line]

    def get_most_frequent(self) -> tuple[Mistake, ...]:
        """Return at most `limit` mistakes, most frequent first."""
        return tuple(
            Mistake(count, gold, predicted, *self._examples[gold, predicted])
            for (gold, predicted), count in self._counts.most_common(self._limit)
        )


@dataclass(frozen=True)
class TaggedSpans:
    """The end offsets of words that partition a text without whitespace, and their tags."""

    ends: Ints
    tags: Sequence[str] | None = None


class MetricAccumulator:
    """Keeps counts per line, so that the bootstrap can resample lines."""

    def __init__(self, mistake_limit: int) -> None:
        self._line_counts: list[Ints] = []
        self._totals: Counter[str] = Counter()
        self._mistakes = MistakeCounter(mistake_limit)

    @property
    def counts(self) -> Ints:
        """The `count_by_line` so far."""
        return np.concatenate(self._line_counts)

    def add(
        self, batch: TextBatch, gold: TaggedSpans, predicted: TaggedSpans, is_oov: Bools
    ) -> None:
        """Count the words of `batch`. `is_oov` has one item per gold word."""
        correct, index = match_words(gold.ends, predicted.ends)
        self._line_counts.append(count_by_line(gold.ends, predicted.ends, batch.line_ends))
        self._totals.update(oov=int(is_oov.sum()), correct_oov=int((is_oov & correct).sum()))
        self._totals.update(crossing=int(mark_crossing_words(gold.ends, predicted.ends).sum()))
        if gold.tags is not None and predicted.tags is not None:
            same = np.array(gold.tags, object) == np.array(predicted.tags, object)[index]
            self._totals.update(joint=int((same & correct).sum()))
        self._mistakes.add(batch, gold.ends, predicted.ends, ~correct)

    def add_tags(self, gold: Sequence[str], predicted: Sequence[str]) -> None:
        """Count the tags that were given to the gold words."""
        self._totals.update(tags=sum(map(str.__eq__, gold, predicted, strict=False)))

    def compute_scores(self, format: str) -> Scores:
        """Return the scores of all the lines that were added."""
        counts, totals = self.counts, self._totals
        correct, gold, predicted = counts.sum(axis=0).tolist()
        oov, correct_oov = totals["oov"], totals["correct_oov"]
        return Scores(
            precision=correct / predicted,
            recall=correct / gold,
            f1=compute_f1(correct, gold, predicted),
            f1_interval=compute_f1_interval(counts),
            oov_rate=oov / gold,
            oov_recall=compute_ratio(correct_oov, oov),
            iv_recall=compute_ratio(correct - correct_oov, gold - oov),
            lines=len(counts),
            gold_words=gold,
            predicted_words=predicted,
            correct_words=correct,
            oov_words=oov,
            correct_oov_words=correct_oov,
            crossing_errors=totals["crossing"],
            crossing_rate=totals["crossing"] / gold,
            pos_accuracy=totals["tags"] / gold if "tags" in totals else None,
            joint_f1=compute_f1(totals["joint"], gold, predicted) if "joint" in totals else None,
            format=format,
            mistakes=self._mistakes.get_most_frequent(),
        )


class ComparisonAccumulator:
    """Counts the gold words that exactly one of two segmentations gets right."""

    def __init__(self, mistake_limit: int) -> None:
        self._fixed, self._broken = MistakeCounter(mistake_limit), MistakeCounter(mistake_limit)
        self._fixed_words = self._broken_words = 0

    def add(self, batch: TextBatch, gold: Ints, predicted: Ints, baseline: Ints) -> None:
        """Count the words of `batch`, which are given by their ends."""
        is_correct, was_correct = (match_words(gold, ends)[0] for ends in (predicted, baseline))
        fixed, broken = is_correct & ~was_correct, was_correct & ~is_correct
        self._fixed.add(batch, gold, baseline, fixed)
        self._broken.add(batch, gold, predicted, broken)
        self._fixed_words += int(fixed.sum())
        self._broken_words += int(broken.sum())

    def compute_comparison(
        self, predicted: MetricAccumulator, baseline: MetricAccumulator, format: str
    ) -> Comparison:
        """Compare two accumulators of the same lines."""
        return Comparison(
            baseline=baseline.compute_scores(format),
            difference=compute_total_f1(predicted.counts) - compute_total_f1(baseline.counts),
            difference_interval=compute_f1_interval(predicted.counts, baseline.counts),
            fixed_words=self._fixed_words,
            broken_words=self._broken_words,
            fixed=self._fixed.get_most_frequent(),
            broken=self._broken.get_most_frequent(),
        )
