"""The labeled text that training iterates over, with its validation lines."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import CHUNK_SIZE, Bools, Ints, concatenate_ranges
from hmmseg.corpus.labeled_text import LabeledText
from hmmseg.text import constraints
from hmmseg.text.characters import CHARACTER_CLASSES, to_text
from hmmseg.text.rules import compute_rule_constraints

FOLDS = 10

_BATCH_SIZE = 8192
# A small corpus still needs many updates in each pass.
_MIN_BATCH_COUNT = 40


class TrainingBatch(NamedTuple):
    """Whole lines. Each array has one item for each character."""

    text: LabeledText
    boundary_constraints: Ints
    folds: Ints
    """A mask with one bit set, for the tenth of the dataset that holds the character."""


class TrainingDataset:
    """Holds about ten bytes for each character. Larger arrays exist for one batch at a time."""

    def __init__(
        self, texts: Iterable[LabeledText], min_batch_count: int = _MIN_BATCH_COUNT
    ) -> None:
        self._min_batch_count = min_batch_count
        parts = sorted(texts, key=lambda part: part.source.by_teacher)
        self.text = LabeledText.concatenate(parts)
        self._starts, self._lengths = self.text.compute_line_spans()
        self._constraints = np.concatenate(
            [*map(_compute_constraints, self.text.iter_chunks(CHUNK_SIZE))]
        )
        # A teacher's labels are used for validation only if there are no others.
        by_teacher = parts[0].source.by_teacher
        self._trusted_size = sum(len(p.codes) for p in parts if p.source.by_teacher == by_teacher)
        self.held_out: Bools = np.zeros(len(self.text.codes), bool)
        trusted = slice(self._trusted_size)
        self.held_out[trusted] = self.text.select(trusted).mark_held_out()

    @cached_property
    def validation_batch(self) -> TrainingBatch:
        """The held-out lines. A corpus of one line has none, and is its own validation set."""
        indices = self.held_out.nonzero()[0]
        return self.get_batch(indices if len(indices) else np.arange(self._trusted_size))

    def get_batch(self, indices: Ints) -> TrainingBatch:
        """Return the characters at `indices`, which must form whole lines."""
        text = self.text.select(indices)
        return TrainingBatch(text, self._constraints.take(indices), self.compute_folds(indices))

    def compute_folds(self, indices: Ints) -> Ints:
        """Return `TrainingBatch.folds` for the characters at `indices`."""
        masks: Ints = 1 << indices * FOLDS // len(self.text.codes)
        return masks.astype(np.int16)

    def iter_batches(
        self, random: np.random.Generator, excluded: Bools | None
    ) -> Iterator[TrainingBatch]:
        """Yield the lines in random order, except those whose characters are `excluded`."""
        lines = np.arange(len(self._starts))
        order = random.permutation(lines if excluded is None else lines[~excluded[self._starts]])
        starts, lengths = self._starts[order], self._lengths[order]
        size = min(_BATCH_SIZE, int(lengths.sum()) // self._min_batch_count + 1)
        splits = np.diff(lengths.cumsum() // size).nonzero()[0] + 1
        for spans in zip(np.split(starts, splits), np.split(lengths, splits), strict=True):
            yield self.get_batch(concatenate_ranges(*spans))


def _compute_constraints(text: LabeledText) -> Ints:
    """Return the rule constraints, less those that the labels violate: their path must exist."""
    classes = CHARACTER_CLASSES.take(text.codes)
    result = compute_rule_constraints(to_text(text.codes), text.codes, classes)
    result[text.is_boundary == (result >= constraints.JOINED)] = constraints.FREE
    return result
