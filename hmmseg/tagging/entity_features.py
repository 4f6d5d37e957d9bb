"""What the entity model reads of a word, of its neighbors and of its line."""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from hmmseg.arrays import HASH_MULTIPLIER, Ints, find_run_starts, gather
from hmmseg.tables.ngrams import BOUNDARY
from hmmseg.tagging.features import PADDING, FeatureTemplates, TokenSequence
from hmmseg.tagging.tables import TaggerTables
from hmmseg.text.characters import (
    CHARACTER_CLASSES,
    NORMALIZED,
    UNNORMALIZED,
    CharacterClass,
)

# The attributes of a word, each followed in a template by the word's offset:
#   w the word        c its two candidate tags   t the likelier tag   k that tag and the length
#   f first character g second character         h last but one       l last character
#   p first two characters                       s last two characters
#   u, v the low and the high byte of its `WordClasses` value
# A capital letter is the same attribute, combined with the line's `compute_line_styles` value.
ATTRIBUTES = "wctkfghlpsuv"
FILTER_TEMPLATES = FeatureTemplates(
    "w0, w-1, w1, t-1 t1, c0 v0, f0 k0, l0 k0, p0, l1 t0, u0, u-1 t0, u1 t0, t-2 u2"
)
LABEL_TEMPLATES = FeatureTemplates(
    "w0, w-1, w1, w2, w-1 w0, w0 w1, w-1 t0, t0 w1, t-1 w0, w0 t1, "
    "c0 k0, t1 t2, t-2 t-1, k0 k1, f0, l0, p0, s0, f0 k0, g0 k0, h0 k0, l0 k0, p0 k0, "
    "l-1, l1, f1, s1, l-1 f0, l0 f1, l1 t0, t-1 f0, t-1 l0, l0 t1, t0 l2, t1 l2, t2 l3, "
    "u0, u2, u0 k0, u-1 u0, u0 u1, t0 u1, u-1 t0, v0 c0, v-1 v0, v0 v1, v0 l0, "
    "T0, T0 t-1, T0 t1, K0, U0, V0, L0, W0, U1, U-1"
)
STYLE_COUNT = 3
STYLE_OFFSETS = np.array(
    [[name[0].isupper() << 44] for name in LABEL_TEMPLATES.attribute_names], np.uint64
)
"""(attributes, 1) what each unit of a line's style adds to the label templates' attributes."""
_FIRST_STYLED = STYLE_OFFSETS.argmax()
_FIRST_LETTER_SYMBOL = 65_100
_MAX_LENGTH_BIN = 5
_PADDING_SYMBOLS = np.full(2, BOUNDARY, np.uint64)


class WordClasses(NamedTuple):
    """A lossy table of a 16-bit class for each word, at a quarter of the size of a `HashTable`.

    A cell holds the class and 8 bits of the word's hash. A missing word gives 0, except that
    one in 256 gives the class of the word in its cell.
    """

    cells: Ints = np.zeros(2, np.uint32)

    @classmethod
    def build(cls, keys: Ints, classes: Ints) -> Self:
        """Store `classes` by `SpanHasher` key. Of the keys that share a cell, the first wins."""
        table = cls(np.zeros(2 << len(keys).bit_length(), np.uint32))
        indices, fingerprints = table._hash_keys(keys)
        indices, first = np.unique(indices, return_index=True)
        table.cells[indices] = (classes.astype(np.uint32) << 8 | fingerprints)[first]
        return table

    def get_classes(self, keys: Ints) -> Ints:
        """Return the class of each key."""
        indices, fingerprints = self._hash_keys(keys)
        cells = self.cells.take(indices, mode="wrap")
        classes: Ints = (cells >> 8) * (cells.astype(np.uint8) == fingerprints)
        return classes

    def _hash_keys(self, keys: Ints) -> tuple[Ints, Ints]:
        hashes = keys * HASH_MULTIPLIER >> 57 - len(self.cells).bit_length()
        return (hashes >> 8).view(np.intp), hashes.astype(np.uint8)


def parse_attribute(name: str) -> tuple[int, int]:
    """Return the index in `ATTRIBUTES` and the word offset: "c-1" and "C-1" give (1, -1)."""
    return ATTRIBUTES.index(name[0].lower()), int(name[1:])


@cache
def get_style_table() -> Ints:
    """Return the least style of a line in which a word starts with each code point."""
    styles = (CHARACTER_CLASSES != CharacterClass.HAN).view(np.uint8)
    styles[ord("。")] = 2
    return styles


def compute_line_styles(sequence: TokenSequence) -> Ints:
    """Return the style of each token's line: 2 with a full stop, 0 with only Han words, or else 1.

    These are mostly prose, transcripts and posts. An unknown word is less often a name in a post,
    and names follow each other directly in a transcript.
    """
    styles = gather(get_style_table(), sequence.codes.take(sequence.starts))
    line_firsts = find_run_starts(sequence.positions - np.arange(len(styles)))
    line_styles: Ints = np.maximum.reduceat(styles, line_firsts)
    return line_styles.repeat(np.diff(line_firsts, append=len(styles)))


class EntityFeatures:
    """Computes the attributes that the entity templates read."""

    def __init__(self, tagger: TaggerTables, word_classes: WordClasses) -> None:
        self.tagger, self.word_classes = tagger, word_classes
        # To the tagger all letters are one symbol, but NASA and HTML must differ here.
        self._symbols = tagger.alphabet.table.copy()
        letters = (CHARACTER_CLASSES[:128] == CharacterClass.LETTER).nonzero()[0]
        self._symbols[letters] = _FIRST_LETTER_SYMBOL + letters
        self._symbols[UNNORMALIZED] = self._symbols[NORMALIZED]
        self._layouts = {
            templates: np.array([*map(parse_attribute, templates.attribute_names)]).T[:, :, None]
            for templates in (FILTER_TEMPLATES, LABEL_TEMPLATES)
        }

    def compute_attributes(
        self, sequence: TokenSequence, first: int, stop: int
    ) -> tuple[Ints, Ints]:
        """Return (attributes, columns) around the tokens `first:stop`, and each token's column."""
        context = slice(max(0, first - PADDING), stop + PADDING)
        starts, ends = sequence.starts[context], sequence.ends[context]
        positions = sequence.positions[context]
        window = slice(positions.item(0) - PADDING, positions.item(-1) + PADDING + 1)
        columns = positions - window.start

        # The padding around lines reads the first two items of `symbols`, as if they were a word.
        origin = starts.item(0) - 2
        symbols = self._symbols.take(sequence.codes[origin + 2 : ends.item(-1)], mode="wrap")
        symbols = np.concatenate([_PADDING_SYMBOLS, symbols], dtype=np.uint64)
        table = np.empty((len(ATTRIBUTES), window.stop - window.start), np.uint64)
        word, tags, tag, tag_and_length, *_, prefix, suffix, cluster, list_class = table
        firsts, lasts = np.zeros(len(word), np.intp), np.ones(len(word), np.intp)
        firsts[columns], lasts[columns] = starts - origin, ends - (origin + 1)
        extents = lasts - firsts
        step = np.minimum(extents, 1)
        for row, offsets in enumerate((firsts, firsts + step, lasts - step, lasts), 4):
            symbols.take(offsets, out=table[row], mode="wrap")
        np.minimum(extents.view(np.uint64), _MAX_LENGTH_BIN, out=tag_and_length)
        np.left_shift(table[4:8:2], 16, table[8:10])
        table[8:10] += table[5:8:2]

        pairs, _, known, _ = sequence.candidates[window].view("<u2").reshape(-1, 4).T
        tags[:] = self.tagger.pair_classes.take(pairs)
        np.right_shift(tags, 8, tag)
        tag_and_length <<= 8
        tag_and_length += tag
        tag_and_length <<= 1
        tag_and_length += known
        classes = self.word_classes.get_classes(sequence.keys[window])
        np.bitwise_and(classes, 255, cluster)
        np.right_shift(classes, 8, list_class)
        np.right_shift(sequence.keys[window], 20, word)
        word ^= prefix
        word += suffix << 7
        return table, columns[first - context.start : stop - context.start]

    def gather_attributes(self, templates: FeatureTemplates, table: Ints, columns: Ints) -> Ints:
        """Return the (attributes, tokens) input of `templates` for the tokens in `columns`."""
        rows, offsets = self._layouts[templates]
        attributes: Ints = table.take(rows * table.shape[1] + offsets + columns, mode="wrap")
        return attributes

    def gather_label_attributes(self, table: Ints, columns: Ints, styles: Ints) -> Ints:
        """Return the input of `LABEL_TEMPLATES`, given the line style of each of `columns`."""
        attributes = self.gather_attributes(LABEL_TEMPLATES, table, columns)
        attributes[_FIRST_STYLED:] += STYLE_OFFSETS[_FIRST_STYLED:] * styles.astype(np.uint64)
        return attributes

    def slice_attributes(self, templates: FeatureTemplates, table: Ints) -> Ints:
        """Like `gather_attributes`, for all columns but the padding at both ends."""
        rows, offsets = self._layouts[templates][:, :, 0]
        # Row i of this view starts at item i of the table, so that whole rows are copied at once.
        width = table.shape[1] - 2 * PADDING
        shape, strides = (table.size - width + 1, width), (table.itemsize,) * 2
        windows: Ints = np.ndarray(shape, table.dtype, table, 0, strides)
        attributes: Ints = windows[rows * table.shape[1] + offsets + PADDING]
        return attributes
