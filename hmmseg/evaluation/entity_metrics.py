"""Entity metrics: precision, recall and F1 by exact span and type."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from hmmseg.arrays import Ints
from hmmseg.corpus.formats import EntitySpan
from hmmseg.evaluation.metrics import (
    CONTEXT_LENGTH,
    Mistake,
    build_json_object,
    compute_f1,
    compute_f1_interval,
    compute_ratio,
    compute_total_f1,
)


@dataclass(frozen=True)
class SpanScores:
    """Fractions and the counts behind them. A fraction with nothing to count is None."""

    precision: float | None
    recall: float | None
    f1: float
    gold_entities: int
    predicted_entities: int
    correct_entities: int

    @classmethod
    def from_counts(cls, correct: int, gold: int, predicted: int) -> Self:
        """Compute the fractions. `gold + predicted` must be positive."""
        precision, recall = compute_ratio(correct, predicted), compute_ratio(correct, gold)
        return cls(
            precision, recall, compute_f1(correct, gold, predicted), gold, predicted, correct
        )


@dataclass(frozen=True)
class EntityComparison:
    """How the entities differ from a baseline's, on the same lines."""

    baseline: EntityScores
    difference: float
    """The difference in F1, which is positive if the baseline is worse."""
    difference_interval: tuple[float, float]
    """95% bootstrap interval, resampling the same lines for both."""


@dataclass(frozen=True)
class EntityScores(SpanScores):
    """The scores of all entities together, and in `types` those of each type."""

    f1_interval: tuple[float, float]
    """95% bootstrap interval, resampling lines."""
    types: dict[str, SpanScores]
    lines: int
    format: str
    mistakes: tuple[Mistake, ...]
    comparison: EntityComparison | None = None

    def as_dict(self) -> dict[str, object]:
        """Return the fields as input for `json.dumps`."""
        return asdict(self, dict_factory=build_json_object)


class EntityAccumulator:
    """Keeps counts per type, and per line so that the bootstrap can resample lines."""

    def __init__(self, mistake_limit: int) -> None:
        self._mistake_limit = mistake_limit
        self._line_counts: list[tuple[int, int, int]] = []
        self._correct, self._gold, self._predicted = Counter[str](), Counter[str](), Counter[str]()
        self._mistakes = Counter[tuple[str, str]]()
        self._examples: dict[tuple[str, str], tuple[str, str, int]] = {}

    @property
    def counts(self) -> Ints:
        """The (lines, 3) counts of correct, gold and predicted entities."""
        return np.array(self._line_counts, np.intp).reshape(-1, 3)

    def add(
        self, text: str, line: int, gold: Sequence[EntitySpan], predicted: Sequence[EntitySpan]
    ) -> None:
        """Count the entities of one line, whose `text` has no whitespace."""
        correct = set(gold).intersection(predicted)
        self._line_counts.append((len(correct), len(gold), len(predicted)))
        self._correct.update(entity.type for entity in correct)
        self._gold.update(entity.type for entity in gold)
        self._predicted.update(entity.type for entity in predicted)
        if self._mistake_limit:
            self._add_mistakes(text, line, set(gold) - correct, set(predicted) - correct)

    def _add_mistakes(
        self, text: str, line: int, missed: set[EntitySpan], spurious: set[EntitySpan]
    ) -> None:
        """A mistake is a run of missed and spurious entities that overlap."""
        runs: list[tuple[int, int, list[EntitySpan]]] = []
        for entity in sorted(missed | spurious):
            overlaps = runs and entity.start < runs[-1][1]
            start, end, members = runs.pop() if overlaps else (entity.start, entity.end, [])
            runs.append((start, max(end, entity.end), [*members, entity]))
        for start, end, members in runs:
            gold, predicted = (
                " ".join(
                    f"{text[each.start : each.end]}/{each.type}" for each in members if each in side
                )
                for side in (missed, spurious)
            )
            self._mistakes[gold, predicted] += 1
            before, after = (
                text[max(0, start - CONTEXT_LENGTH) : start],
                text[end : end + CONTEXT_LENGTH],
            )
            self._examples.setdefault((gold, predicted), (before, after, line))

    def compute_scores(
        self, format: str, baseline: EntityAccumulator | None = None
    ) -> EntityScores:
        """Return the scores of all the lines, compared with those of `baseline` if it is given."""
        counts = self.counts
        types = {
            name: SpanScores.from_counts(
                self._correct[name], self._gold[name], self._predicted[name]
            )
            for name in sorted(self._gold | self._predicted)
        }
        mistakes = tuple(
            Mistake(count, gold, predicted, *self._examples[gold, predicted])
            for (gold, predicted), count in self._mistakes.most_common(self._mistake_limit)
        )
        comparison = (
            None
            if baseline is None
            else EntityComparison(
                baseline.compute_scores(format),
                compute_total_f1(counts) - compute_total_f1(baseline.counts),
                compute_f1_interval(counts, baseline.counts),
            )
        )
        return EntityScores(
            **asdict(SpanScores.from_counts(*counts.sum(axis=0).tolist())),
            f1_interval=compute_f1_interval(counts),
            types=types,
            lines=len(counts),
            format=format,
            mistakes=mistakes,
            comparison=comparison,
        )
