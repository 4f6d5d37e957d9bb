"""Characters as 16-bit symbols, and n-grams of up to four symbols as 64-bit keys.

The oldest symbol is in the lowest bits: symbols (5, 9, 7) have the key 0x0007_0009_0005.
No symbol is 0, so orders never share a key.
"""

from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np

from hmmseg.arrays import Array, Ints, gather
from hmmseg.errors import InputError
from hmmseg.tables.archive import get_validated_array
from hmmseg.tables.caching import locked_cached_property
from hmmseg.text.characters import (
    CHARACTER_CLASSES,
    CODE_POINTS,
    NORMALIZED,
    UNNORMALIZED,
    CharacterClass,
    normalize_characters,
)

# Symbol 0 is never used, and symbols 1 to 16 represent the character classes.
BOUNDARY = 1 + CharacterClass.SPACE
FIRST_CHARACTER = 1 + CharacterClass.COUNT
MAX_CHARACTERS = 65_000
CONTEXT = 3
_SYMBOL = np.dtype("<u2")
_PADDING = np.full(CONTEXT, BOUNDARY, _SYMBOL)
MAX_ORDER = CONTEXT + 1
SYMBOL_BITS = 16
_SHIFTS = SYMBOL_BITS * np.arange(MAX_ORDER - 2, -1, -1, dtype=np.uint64)
_KEY = np.dtype("<u8")
_CLASSES_WITHOUT_OWN_SYMBOLS = (
    CharacterClass.SPACE,
    CharacterClass.DIGIT,
    CharacterClass.LETTER,
    CharacterClass.MARK,
)


class Alphabet:
    """Normalized characters in symbol order. Any other character has the symbol of its class.

    Whitespace, digits and letters always do: a model cannot distinguish two digits or letters.
    """

    def __init__(self, characters: Ints | None = None) -> None:
        self.characters = np.empty(0, np.uint32) if characters is None else characters

    def __len__(self) -> int:
        """The number of symbols."""
        return FIRST_CHARACTER + len(self.characters)

    @locked_cached_property
    def table(self) -> Ints:
        """The symbol of every code point."""
        table: Ints = np.add(CHARACTER_CLASSES, 1, dtype=_SYMBOL)
        table[self.characters] = np.arange(FIRST_CHARACTER, len(self))
        table[UNNORMALIZED] = table[NORMALIZED]
        return table

    def to_symbols(self, codes: Ints) -> Ints:
        """Return the symbols of `codes`, preceded by CONTEXT boundary symbols as padding."""
        return np.concatenate([_PADDING, gather(self.table, codes)])

    def get_symbol_names(self) -> dict[int, str]:
        """Return each symbol's character, or its class in the form "<digit>"."""
        classes = {
            1 + value: f"<{name.lower()}>"
            for name, value in vars(CharacterClass).items()
            if name.isupper() and value < CharacterClass.COUNT
        }
        return classes | dict(enumerate(map(chr, self.characters.tolist()), FIRST_CHARACTER))

    def with_characters(self, codes: Ints) -> Self:
        """Return an alphabet that also has the characters of `codes`. Old symbols stay the same."""
        new = np.unique(normalize_characters(codes[self.table.take(codes) < FIRST_CHARACTER]))
        new = new[~np.isin(CHARACTER_CLASSES[new], _CLASSES_WITHOUT_OWN_SYMBOLS)]
        if len(self.characters) + len(new) > MAX_CHARACTERS:
            raise InputError(
                f"the training data has over {MAX_CHARACTERS:,} distinct characters; "
                "check its encoding, and remove lines that are not text"
            )
        return type(self)(np.concatenate([self.characters, new])) if len(new) else self

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Read the alphabet of a stored table."""
        return cls(
            get_validated_array(arrays, "characters", "u4", None, within=(0, CODE_POINTS - 1))
        )


def get_window_keys(symbols: Ints, first: int, stop: int) -> Ints:
    """Return the keys of the longest n-grams: four neighbouring symbols, read as one integer.

    `symbols` comes from `Alphabet.to_symbols`, and positions count from the end of its padding.
    """
    return np.ndarray(stop - first, _KEY, symbols, 2 * first, (2,)).copy()


def get_ngram_keys(symbols: Ints, first: int, stop: int, order: int) -> Ints:
    """Return the keys of the bigrams at every position, then the trigrams, and so on to `order`."""
    # Flat operands, since setting up a broadcast would be a large part of a short text's cost.
    windows = np.ndarray((order - 1, stop - first), _KEY, symbols, 2 * first, (0, 2)).ravel()
    keys: Ints = windows >> _SHIFTS[: order - 1].repeat(stop - first)
    return keys


def unpack_keys(keys: Ints) -> Ints:
    """Unpack keys to (n, 4) symbols, oldest first, padded with 0."""
    return keys.astype("<u8").view("<u2").reshape(-1, MAX_ORDER)


def pack_keys(*symbols: Ints) -> Ints:
    """Pack columns of symbols, oldest first."""
    keys = np.zeros(len(symbols[0]), np.uint64)
    for position, column in enumerate(symbols):
        keys |= column.astype(np.uint64) << np.uint64(SYMBOL_BITS * position)
    return keys


def compute_orders(keys: Ints) -> Ints:
    """Return each key's number of symbols."""
    limits = np.array([1 << SYMBOL_BITS * order for order in range(MAX_ORDER)], np.uint64)
    return limits.searchsorted(keys, side="right")


def iter_required_subgrams(keys: Ints) -> Iterator[tuple[Ints, Ints, bool]]:
    """Yield the shorter n-grams that segmenting must find before it looks for some of `keys`.

    Each item has indices of `keys`, a shorter key for each, and whether that is its suffix.
    """
    orders, bits = compute_orders(keys), np.uint64(SYMBOL_BITS)
    longest, trigrams = (orders == 4).nonzero()[0], (orders == 3).nonzero()[0]
    suffixes = keys[longest] >> bits
    yield longest, suffixes, True
    for index, trigram in ((longest, suffixes), (trigrams, keys[trigrams])):
        yield index, trigram >> bits, True
        yield index, trigram & np.uint64((1 << 2 * SYMBOL_BITS) - 1), False
