"""Decode word boundaries: rules, word lists and edge scores are combined in one lattice."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Bools, Ints, gather
from hmmseg.lattice.lanes import EDGE_LIMIT, PENALTY, CachedLattice, Lattice
from hmmseg.lattice.viterbi import find_best_path
from hmmseg.model.edge_scores import ScoreTable, compute_tag_scores
from hmmseg.tables.ngrams import CONTEXT
from hmmseg.text import constraints
from hmmseg.text.characters import CHARACTER_CLASSES, to_code_points
from hmmseg.text.rules import compute_rule_constraints
lazy from hmmseg.engine.word_lists import Dictionary, Hints
lazy from hmmseg.teacher.scores import TeacherScorer, TeacherScores

# For each constraint code, the penalties of the eight edges. Odd edges end in a boundary.
CONSTRAINT_PENALTIES = np.zeros((max(constraints.REASONS) + 1, 8), np.int16)
CONSTRAINT_PENALTIES[constraints.FREE + 1 : constraints.JOINED, 0::2] = -PENALTY
CONSTRAINT_PENALTIES[constraints.JOINED :, 1::2] = -PENALTY

# A text starts as if after a newline: in the state (boundary, boundary).
START = np.array([[-PENALTY, -PENALTY], [-PENALTY, 0]], np.int16)

_ONE = np.array(1)

# A named tuple evaluates its annotations, which would trigger the lazy import.
type _OptionalScores = TeacherScores | None


class Segmentation(NamedTuple):
    """A decoded text that ends with a newline. Each array has one item per character."""

    codes: Ints
    character_class: Ints
    rule_constraints: Ints
    boundary_constraints: Ints
    """`rule_constraints`, overwritten where the dictionary decides."""
    is_boundary: Bools
    """Whether a token or a whitespace character ends here."""
    teacher_scores: _OptionalScores = None
    lattice: Lattice | None = None
    """The decoded lattice, unless `boundary_constraints` changed after decoding."""

    def find_spans(self) -> tuple[Ints, Ints]:
        """Return the start and end of each token."""
        # No token starts or ends with whitespace, whose class is 0.
        is_token = self.character_class.astype(bool)
        ends = (self.is_boundary & is_token).nonzero()[0]
        ends += _ONE
        is_token[1:] &= self.is_boundary[:-1]
        return is_token.nonzero()[0], ends


class Decoder:
    """Holds no state between calls, so threads can share one."""

    def __init__(
        self,
        table: ScoreTable,
        dictionary: Dictionary | None = None,
        hints: Hints | None = None,
        tag_weights: Mapping[str, float] | None = None,
        teacher: TeacherScorer | None = None,
    ) -> None:
        self.table, self.dictionary, self.hints, self.teacher = table, dictionary, hints, teacher
        self.unigrams = table.unigrams + compute_tag_scores(tag_weights or {})
        self.word_lists = [word_list for word_list in (hints, dictionary) if word_list]
        """In order of increasing priority."""

    @cached_property
    def _constrained_unigrams(self) -> Ints:
        """(3 * symbols, 8): `unigrams` with a free, a forced and a forbidden boundary."""
        codes = [constraints.FREE, constraints.SPACE, constraints.JOINED]
        rows: Ints = (CONSTRAINT_PENALTIES[codes, None] + self.unigrams).reshape(-1, 8)
        return rows

    def decode_text(self, text: str, lane_steps: int | None = None) -> Segmentation:
        """Segment a `text` that ends with a newline. Ignorable characters are not removed."""
        codes = to_code_points(text)
        return self.decode_codes(text, codes, gather(CHARACTER_CLASSES, codes), lane_steps)

    def decode_codes(
        self, text: str, codes: Ints, character_class: Ints, lane_steps: int | None = None
    ) -> Segmentation:
        """Like `decode_text`, for a caller that already has the code points and their classes."""
        rule_constraints = compute_rule_constraints(text, codes, character_class)
        boundary_constraints = rule_constraints
        if self.dictionary:
            boundary_constraints = rule_constraints.copy()
            self.dictionary.constrain_boundaries(codes, boundary_constraints)
        teacher_scores = self.teacher.predict_scores(codes) if self.teacher else None
        lattice = self.build_lattice(codes, boundary_constraints, teacher_scores)
        is_boundary = find_best_path(lattice, lane_steps).view(bool)
        is_stale = self.dictionary is not None and self.dictionary.split_banned_words(
            codes, boundary_constraints, is_boundary
        )
        return Segmentation(
            codes,
            character_class,
            rule_constraints,
            boundary_constraints,
            is_boundary,
            teacher_scores,
            None if is_stale else lattice,
        )

    def build_lattice(
        self, codes: Ints, boundary_constraints: Ints, teacher_scores: TeacherScores | None = None
    ) -> Lattice:
        """Return the int16 lattice whose label 1 means a boundary after the character."""
        symbols = self.table.alphabet.to_symbols(codes)
        row_groups = (boundary_constraints > constraints.FREE).view(np.uint8)
        row_groups += (boundary_constraints >= constraints.JOINED).view(np.uint8)

        def compute_edges(first: int, stop: int) -> Ints:
            rows = row_groups[first:stop] * np.int32(len(self.unigrams))
            rows += symbols[CONTEXT + first : CONTEXT + stop]
            scores: Ints = self._constrained_unigrams.take(rows, 0, mode="wrap")
            self.table.add_ngrams(scores, symbols, first, stop)
            return scores.reshape(-1, 2, 2, 2)

        def compute_edges_with_bonuses(first: int, stop: int) -> Ints:
            """`EDGE_LIMIT` bounds the scores before their penalties, so those are added last."""
            scores: Ints = self.unigrams.take(
                symbols[CONTEXT + first : CONTEXT + stop], 0, mode="wrap"
            )
            self.table.add_ngrams(scores, symbols, first, stop)
            if teacher_scores:
                _add_clipped(scores, teacher_scores.compute_edge_scores(self.table, first, stop))
            if self.hints:
                _add_clipped(
                    scores, self.hints.compute_bonuses(codes, boundary_constraints, first, stop)
                )
            scores += CONSTRAINT_PENALTIES.take(boundary_constraints[first:stop], 0, mode="wrap")
            return scores.reshape(-1, 2, 2, 2)

        has_bonuses = teacher_scores or self.hints
        edges = compute_edges_with_bonuses if has_bonuses else compute_edges
        return CachedLattice(len(codes), START, edges)


def _add_clipped(scores: Ints, bonuses: Ints) -> None:
    """Add `bonuses`, which are overwritten, to `scores` and clip the sums to `EDGE_LIMIT`."""
    bonuses += scores
    bonuses.clip(-EDGE_LIMIT, EDGE_LIMIT, out=scores, casting="same_kind")
