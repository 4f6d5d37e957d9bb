"""The table of edge scores that segmenting reads, whatever trained it.

With b[i] = "a word ends after character i", the edge at character i is the three bits
(b[i-2], b[i-1], b[i]), numbered 0 to 7. Its score is the sum of one row of eight for each known
n-gram that ends at i. The last two bits are the character's tag: 00 M, 01 E, 10 B, 11 S.
"""

from collections.abc import Mapping
from math import log
from typing import NamedTuple, Self

import numpy as np

from hmmseg.arrays import Array, Ints
from hmmseg.errors import OptionError
from hmmseg.tables.archive import get_validated_array
from hmmseg.tables.hashing import HashTable
from hmmseg.tables.ngrams import (
    CONTEXT,
    MAX_ORDER,
    SYMBOL_BITS,
    Alphabet,
    get_ngram_keys,
    get_window_keys,
)

EDGE_UNITS = 16
"""Score units in one nat."""
TAGS = "MEBS"
HINT_LENGTHS = 3
"""Hints have a strength for words of 2, 3, and 4 or more characters."""

# The lowest bits of an n-gram's first two scores say whether a known n-gram has one more symbol
# before it, or after it.
ENDS_LONGER = 0x001
STARTS_LONGER = 0x100

# Below this many characters, numpy's overhead per call exceeds what skipping lookups saves.
_MIN_FILTERED_LENGTH = 500
_ROW_DTYPE = np.dtype(np.complex128)


def _unpack_rows(values: Ints) -> Ints:
    """Convert (n,) table values to (n, 8) int16 rows."""
    return values.view(np.int8).astype(np.int16).reshape(-1, 8)


def _add_rows_at(edges: Ints, indices: Ints, rows: Ints) -> None:
    """`edges[indices] += rows`. numpy scatters single items several times faster than rows."""
    rows += edges.take(indices, 0, mode="wrap")
    edges.view(_ROW_DTYPE).ravel()[indices] = rows.view(_ROW_DTYPE).ravel()


def get_word_edges(length: int) -> list[int]:
    """Return the edges at a word's characters after the first: [0b100, 0b001] for length 3."""
    return [0b101] if length == 2 else [0b100, *[0b000] * (length - 3), 0b001]


def compute_tag_scores(weights: Mapping[str, float]) -> Ints:
    """Convert multiplicative tag `weights` to scores for the eight edges."""
    for tag, weight in weights.items():
        if tag not in set(TAGS):
            raise OptionError(f"unknown tag {tag!r} in the tag weights; use B, M, E or S")
        if not 1e-6 <= weight <= 1e6:  # with the model's rows, this stays within EDGE_LIMIT
            raise OptionError(f"the weight of {tag} is {weight}; use a number from 1e-6 to 1e6")
    return np.array([round(EDGE_UNITS * log(weights.get(tag, 1))) for tag in TAGS * 2], np.int16)


class ScoreTable(NamedTuple):
    """Rows of eight int8 scores. Four of them sum to well within `lanes.EDGE_LIMIT`."""

    alphabet: Alphabet
    unigrams: Ints
    """(symbols, 8), widened to int16."""
    ngrams: HashTable
    order: int
    hint_strengths: Ints
    inverse_temperature: float
    """The factor on scores that calibrates their posteriors."""

    def compute_edges(self, symbols: Ints, first: int, stop: int) -> Ints:
        """Return the (stop - first, 8) int16 edge scores of `Alphabet.to_symbols` output."""
        edges = self.unigrams.take(symbols[first + CONTEXT : stop + CONTEXT], 0)
        self.add_ngrams(edges, symbols, first, stop)
        return edges

    def add_ngrams(self, edges: Ints, symbols: Ints, first: int, stop: int) -> None:
        """Add the rows of n-grams of two symbols or more."""
        if stop - first < _MIN_FILTERED_LENGTH or self.order < MAX_ORDER:
            values = self.ngrams.get(get_ngram_keys(symbols, first, stop, self.order))
            for rows in _unpack_rows(values).reshape(-1, stop - first, 8):
                edges += rows
            return

        # Most longer n-grams are unknown, and flags on the shorter ones say where to look.
        windows = get_window_keys(symbols, first, stop)
        bigrams = self.ngrams.get(windows >> np.uint64(2 * SYMBOL_BITS))
        edges += _unpack_rows(bigrams)
        flags = bigrams.astype(np.uint16)
        flags[1:] &= flags[:-1] // (STARTS_LONGER // ENDS_LONGER)  # aligns the two bits
        indices = (flags.astype(np.uint8) & ENDS_LONGER).view(bool).nonzero()[0]
        windows = windows.take(indices, mode="wrap")
        trigrams = self.ngrams.get(windows >> np.uint64(SYMBOL_BITS))
        flagged = (trigrams.astype(np.uint8) & ENDS_LONGER).view(bool).nonzero()[0]
        longer_rows = _unpack_rows(trigrams)
        _add_rows_at(longer_rows, flagged, _unpack_rows(self.ngrams.get(windows.take(flagged))))
        _add_rows_at(edges, indices, longer_rows)

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that `from_arrays` takes."""
        return {
            "characters": self.alphabet.characters,
            "unigrams": self.unigrams.astype(np.int8),
            "order": np.array([self.order], np.uint8),
            "hint_strengths": self.hint_strengths,
            "sharpness": np.array([self.inverse_temperature]),
            **self.ngrams.to_arrays(),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Invert `to_arrays`."""
        alphabet = Alphabet.from_arrays(arrays)
        return cls(
            alphabet,
            get_validated_array(arrays, "unigrams", "i1", len(alphabet), 8).astype(np.int16),
            HashTable.from_arrays(arrays),
            int(get_validated_array(arrays, "order", "u1", 1, within=(2, MAX_ORDER))[0]),
            get_validated_array(arrays, "hint_strengths", "i2", HINT_LENGTHS),
            float(get_validated_array(arrays, "sharpness", "f8", 1, within=(0.1, 10))[0]),
        )
