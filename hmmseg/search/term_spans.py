"""The index terms of a batch as spans of one array, so that few strings are created."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import add, iadd
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Ints, concatenate_ranges, iter_slices
from hmmseg.text.characters import slice_distinct_spans, to_text

_SPACE = ord(" ")


class TermSpans(NamedTuple):
    """Term i is `codes[starts[i]:ends[i]]`. No term has whitespace."""

    codes: Ints
    starts: Ints
    ends: Ints
    positions: Ints
    """(terms,) offsets in the batch, which decide each term's text and its order there."""


class BatchTerms:
    """The terms of each text: those of its words by position, then its characters and synonyms."""

    def __init__(
        self,
        han_terms: TermSpans,
        compound_terms: TermSpans,
        text_ends: Ints,
        characters: tuple[Ints, Ints],
        synonyms: Iterable[list[str]] | None,
    ) -> None:
        """`characters` has their code points, and where those of each text stop."""
        self._codes = np.concatenate([compound_terms.codes, han_terms.codes])
        offset = len(compound_terms.codes)
        positions = np.concatenate([compound_terms.positions, han_terms.positions])
        order = positions.argsort(kind="stable")  # fast, because it merges a few sorted runs
        self._starts = np.concatenate([compound_terms.starts, han_terms.starts + offset]).take(
            order
        )
        self._ends = np.concatenate([compound_terms.ends, han_terms.ends + offset]).take(order)
        self._stops = positions.take(order).searchsorted(text_ends)
        (self._characters, self._character_stops), self._synonyms = characters, synonyms

    def iter_lists(self) -> Iterator[list[str]]:
        """Yield the terms of each text."""
        terms, indices = slice_distinct_spans(self._codes, self._starts, self._ends)
        shared = np.fromiter(terms, object, len(terms)).take(indices)
        lists = (shared[a:b].tolist() for a, b in pairwise([0, *self._stops.tolist()]))
        characters = iter_slices(to_text(self._characters), self._character_stops)
        extended = map(iadd, lists, characters, strict=True)
        return map(iadd, extended, self._synonyms, strict=True) if self._synonyms else extended

    def iter_joined(self, delimiter: str) -> Iterator[str]:
        """Yield `delimiter.join` of the terms of each text."""
        if self._synonyms:
            return map(delimiter.join, self.iter_lists())
        # Each term is copied with one more character, which a space then overwrites.
        widths = self._ends - self._starts + 1
        offsets = np.append(0, widths.cumsum())
        codes = self._codes.take(concatenate_ranges(self._starts, widths))
        codes[offsets[1:] - 1] = _SPACE
        spaced_characters = np.full(2 * len(self._characters), _SPACE, np.uint32)
        spaced_characters[::2] = self._characters
        lines = map(
            add,
            iter_slices(to_text(codes), offsets.take(self._stops)),
            iter_slices(to_text(spaced_characters), 2 * self._character_stops),
            strict=True,
        )
        return (line[:-1].replace(" ", delimiter) for line in lines)
