"""Tags and entities of one short line, for which a numpy call costs more than its work.

A word's attributes do not depend on its context, so the code for batches computes them once, as a
row of integers. A line is then the rows of its words joined, and a feature reads fixed offsets:

    padding   padding   padding   我们      学习      padding   padding   padding
    w c t ..  w c t ..  w c t ..  w c t ..  w c t ..  w c t ..  w c t ..  w c t ..

The results equal those of `tag_sequence` and `find_entities`, which the tests check.
"""

import itertools
from collections.abc import Callable

import numpy as np

from hmmseg.arrays import Ints
from hmmseg.tagging.entities import NO_ENTITIES, EntityTables, WordSpans, decode_candidates
from hmmseg.tagging.entity_features import (
    ATTRIBUTES,
    FILTER_TEMPLATES,
    LABEL_TEMPLATES,
    STYLE_COUNT,
    STYLE_OFFSETS,
    EntityFeatures,
    get_style_table,
    parse_attribute,
)
from hmmseg.tagging.features import PADDING, FeatureTemplates, TokenSpans, build_token_sequence
from hmmseg.tagging.tables import WEIGHT_UNITS
from hmmseg.tagging.tagger import (
    CONTEXT_TEMPLATES,
    count_context_bits,
    extract_choices,
    mark_uncertain,
)
from hmmseg.text.characters import pack_words, to_code_points

MAX_WORDS = 512
"""At least the number of characters that `ShortTextDecoder` takes."""
_MAX_CACHED_WORDS = 1 << 16
# Computing the rows of all common words costs as much as this many calls that miss the cache.
_MISSES_BEFORE_PRELOAD = 500
_MAX_CACHED_WORD_LENGTH = 128

# The columns of a row: the tagger's attributes, its two tags and their margin, then the entity
# model's line style and attributes.
_CONTEXT_COLUMNS = ["w", "c", "t", "first", "last", "odds", "length"]
_FIRST_TAG, _SECOND_TAG, _MARGIN, _STYLE, _FIRST_ENTITY_COLUMN = range(7, 12)
_WIDTH = _FIRST_ENTITY_COLUMN + len(ATTRIBUTES)
# The rows of `TagChoices.attributes` that describe the word itself, and the word before it.
_OWN_ATTRIBUTES, _PREVIOUS_ATTRIBUTES = (
    np.array([*map(CONTEXT_TEMPLATES.attribute_names.index, names.split())])
    for names in ("w0 c0 t0 first last odds length", "w-1 c-1 t-1")
)
_WORD_INDICES = np.arange(MAX_WORDS)
_ROW_STARTS = (PADDING + _WORD_INDICES) * _WIDTH
_FIRST_TAGS, _SECOND_TAGS, _MARGINS = (
    slice(PADDING * _WIDTH + column, -PADDING * _WIDTH, _WIDTH)
    for column in (_FIRST_TAG, _SECOND_TAG, _MARGIN)
)
_ROW, _INDEX, _FLOAT = np.dtype(np.uint64), np.dtype(np.intp), np.dtype(np.float32)


class _FeatureHasher:
    """`FeatureTemplates.compute_indices` on joined rows, with one output row for each word.

    Every operand is stored at each full size, because a broadcast costs as much as four calls.
    """

    def __init__(
        self,
        templates: FeatureTemplates,
        offsets: list[int],
        bits: int,
        copies: int = 1,
        summands: Ints | None = None,
    ) -> None:
        """`offsets` locate the attributes from a word's row. `copies` repeats all templates.

        The (attributes, 1) `summands` are added to the attributes.
        """
        self._left, self._right = (
            _ROW_STARTS[:, None] + np.tile(np.take(offsets, side), copies)
            for side in (templates.left, templates.right)
        )
        factors = templates.factors.copy()
        if summands is not None:  # the hash is linear, so they change only its constants
            factors[2] += summands[templates.left] * factors[0]
            factors[2] += summands[templates.right] * factors[1]
        operands = [np.tile(each.T, (MAX_WORDS, copies)) for each in factors]
        self._operands = [[each[:count] for each in operands] for count in range(MAX_WORDS + 1)]
        self._shift = np.array(64 - bits, _ROW)

    def compute_indices(self, rows: Ints, words: Ints) -> Ints:
        """Return (words, copies * templates) indices for the words at the indices `words`."""
        left_factors, right_factors, constants = self._operands[len(words)]
        indices: Ints = rows[self._left.take(words, 0)]
        indices *= left_factors
        indices += rows[self._right.take(words, 0)] * right_factors
        indices += constants
        indices >>= self._shift
        return indices.view(_INDEX)


class ShortTextTagger:
    """For a tagger with context weights, which the entity model shares. Threads can share one."""

    def __init__(
        self,
        tables: EntityTables,
        features: EntityFeatures,
        list_common_words: Callable[[], list[str]],
    ) -> None:
        assert features.tagger.context is not None
        self._tables, self._features, self._weights = tables, features, features.tagger.context
        self._context_hasher = _FeatureHasher(
            CONTEXT_TEMPLATES,
            [*map(_locate_context_attribute, CONTEXT_TEMPLATES.attribute_names)],
            count_context_bits(len(self._weights)),
            copies=2,  # one for each tag
        )
        self._filter_hasher = _create_entity_hasher(FILTER_TEMPLATES, tables.filter_weights)
        self._label_hashers = [
            _create_entity_hasher(LABEL_TEMPLATES, tables.label_weights, STYLE_OFFSETS * style)
            for style in range(STYLE_COUNT)
        ]
        # A product of floats is the cheapest sum of a few int8 weights.
        self._filter_ones = np.ones(FILTER_TEMPLATES.count, _FLOAT)
        self._label_ones = np.ones(LABEL_TEMPLATES.count, _FLOAT)
        self._filter_threshold = np.array(tables.filter_threshold, _FLOAT)
        count = CONTEXT_TEMPLATES.count
        self._tag_cells = _ROW_STARTS[:, None] + np.repeat([_FIRST_TAG, _SECOND_TAG], count)
        self._tag_signs = np.repeat(np.array([-1, 1], _FLOAT), count)
        self._padding = self._compute_rows(["a"])[0].tobytes() * PADDING
        self._cached_rows: dict[str, bytes] = {}
        self._list_common_words, self._miss_counter = list_common_words, itertools.count(1)

    def join_rows(self, words: list[str]) -> Ints:
        """Return the flat rows of 1 to `MAX_WORDS` `words`, with padding."""
        cache = self._cached_rows
        try:
            rows = [*map(cache.__getitem__, words)]
        except KeyError:
            if next(self._miss_counter) == _MISSES_BEFORE_PRELOAD:
                self._add_missing_rows(self._list_common_words())
            rows = self._add_missing_rows(words)
        return np.frombuffer(b"".join([self._padding, *rows, self._padding]), _ROW)

    def _add_missing_rows(self, words: list[str]) -> list[bytes]:
        """Return the row of each of `words`, and cache those that are new."""
        cache = self._cached_rows
        rows = {word: cache.get(word, b"") for word in words}
        if missing := [word for word, row in rows.items() if not row]:
            if len(cache) >= _MAX_CACHED_WORDS:
                cache.clear()
            for word, row in zip(missing, self._compute_rows(missing)[1:], strict=True):
                rows[word] = row.tobytes()
                if len(word) <= _MAX_CACHED_WORD_LENGTH:
                    cache[word] = rows[word]
        return [*map(rows.__getitem__, words)]

    def _compute_rows(self, words: list[str]) -> Ints:
        """Return (1 + words, _WIDTH): the row of the padding, then those of `words`."""
        tagger, count = self._features.tagger, len(words)
        sequence = build_token_sequence(tagger, *pack_words(words), np.zeros(1, np.intp))
        attributes, tags, log_odds = extract_choices(tagger, sequence, np.arange(count))
        table, _ = self._features.compute_attributes(sequence, 0, count)
        is_uncertain = mark_uncertain(tagger, sequence.candidates[PADDING:-PADDING])
        columns = np.zeros((_WIDTH, 1 + count), np.intp)
        columns[:_FIRST_TAG, 1:] = attributes.take(_OWN_ATTRIBUTES, 0)
        columns[: len(_PREVIOUS_ATTRIBUTES), 0] = attributes[:, 0].take(_PREVIOUS_ATTRIBUTES)
        columns[_FIRST_TAG, 1:] = tags[0]
        columns[_SECOND_TAG, 1:] = np.where(is_uncertain, tags[1], tags[0])
        columns[_MARGIN, 1:] = log_odds * WEIGHT_UNITS
        columns[_STYLE, 1:] = get_style_table()[sequence.codes[sequence.starts]]
        columns[_FIRST_ENTITY_COLUMN:] = table[:, PADDING - 1 : -PADDING]
        return columns.T

    def choose_tags(self, rows: Ints) -> list[int]:
        """Return each word's index in the tagger's tags."""
        values = rows.view(_INDEX)
        first_tags, second_tags = values[_FIRST_TAGS], values[_SECOND_TAGS]
        tags: list[int] = first_tags.tolist()
        if len(words := (first_tags != second_tags).nonzero()[0]):
            indices = self._context_hasher.compute_indices(rows, words)
            indices += values[self._tag_cells.take(words, 0)]
            gains = self._weights[indices].astype(_FLOAT).dot(self._tag_signs)
            margins = values[_MARGINS].tolist()
            for word, gain in zip(words.tolist(), gains.tolist(), strict=True):
                if gain > margins[word]:
                    tags[word] = second_tags.item(word)
        return tags

    def find_entities(
        self, rows: Ints, text: str, spans: list[tuple[int, int]]
    ) -> tuple[Ints, Ints, WordSpans]:
        """Return what `entities.find_entities` does for the words at `spans` of `text`."""
        tables, words = self._tables, _WORD_INDICES[: len(spans)]
        weights = tables.filter_weights[self._filter_hasher.compute_indices(rows, words)]
        sums = weights.astype(_FLOAT).dot(self._filter_ones)
        if not len(tokens := (sums > self._filter_threshold).nonzero()[0]):
            return NO_ENTITIES
        style = max(rows[_STYLE::_WIDTH].tolist())
        indices = self._label_hashers[style].compute_indices(rows, tokens)
        weights = tables.aligned_label_weights.take(indices.T, 0)
        sums = self._label_ones.dot(weights.astype(_FLOAT).reshape(len(weights), -1))
        if sums.item(sums.argmax()) <= 0:  # no entity can beat the label O
            return NO_ENTITIES
        # Only the candidates are converted to arrays.
        offsets = np.array([offset for token in tokens.tolist() for offset in spans[token]])
        candidates = TokenSpans(tokens, to_code_points(text), offsets[::2], offsets[1::2])
        scores = sums.astype(np.int16).reshape(len(tokens), -1)
        starts, ends, found = decode_candidates(tables, candidates, words[: len(tokens)], scores)
        return starts, ends, WordSpans(tokens[found.firsts], tokens[found.lasts], found.types)


def _create_entity_hasher(
    templates: FeatureTemplates, weights: Ints, summands: Ints | None = None
) -> _FeatureHasher:
    offsets = [*map(_locate_entity_attribute, templates.attribute_names)]
    return _FeatureHasher(templates, offsets, len(weights).bit_length() - 1, summands=summands)


def _locate_context_attribute(name: str) -> int:
    """The names are a column and a word offset, as "w-1", or only a column."""
    if name in _CONTEXT_COLUMNS:
        return _CONTEXT_COLUMNS.index(name)
    return _CONTEXT_COLUMNS.index(name[0]) + int(name[1:]) * _WIDTH


def _locate_entity_attribute(name: str) -> int:
    index, word_offset = parse_attribute(name)
    return _FIRST_ENTITY_COLUMN + index + word_offset * _WIDTH
