"""Segment a query or another short text, for which a numpy call costs more than its work.

The result equals that of `Decoder`, which the tests check.
"""

import re
from codecs import utf_32_le_encode
from functools import cache

import numpy as np

from hmmseg.arrays import Floats, Ints
from hmmseg.engine.decoder import CONSTRAINT_PENALTIES, START, Decoder
from hmmseg.lattice.lanes import EDGE_LIMIT
from hmmseg.lattice.viterbi import find_short_binary_path
from hmmseg.tables.hashing import HashTable
from hmmseg.tables.ngrams import CONTEXT, MAX_ORDER, SYMBOL_BITS
from hmmseg.text.characters import CHARACTER_CLASSES, CharacterClass
from hmmseg.text.rules import TRIGGER_CHARACTERS, compute_rule_constraints, has_trigger_classes

type Span = tuple[int, int]
type ShortSegmentation = tuple[str, list[Span], bytes, bytes]
"""A text with its final newline, its words, and each character's class and rule constraint."""
type _Pattern = tuple[bytes, Floats, Ints, Ints]
"""Rule constraints, their penalties, and the result of `_compute_key_layout`."""

MAX_LENGTH = 512
SHORT_START: list[list[float]] = START.astype(float).tolist()
# Texts up to this length share few sequences of character classes, so their patterns are cached.
_MAX_CACHED_LENGTH = 24
_MAX_CACHED_PATTERNS = 4096
_PENALTIES = CONSTRAINT_PENALTIES.astype(float)
_KEY, _SCORE, _FLOAT = np.dtype("<u8"), np.dtype(np.int8), np.dtype(float)
_CODE, _INDEX = np.dtype("<u4"), np.dtype(np.intp)
_find_trigger = re.compile(TRIGGER_CHARACTERS).search
_MAX_SCORE, _MIN_SCORE = np.array(EDGE_LIMIT, float), np.array(-EDGE_LIMIT, float)


class ShortTextDecoder:
    """Threads can share one."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder, self._order = decoder, decoder.table.order
        self._symbols = decoder.table.alphabet.table
        self._unigrams = decoder.unigrams.astype(float)
        # With pilots as wide as the keys, a look-up has no cast.
        ngrams = decoder.table.ngrams
        self._get_rows = HashTable(ngrams.pilots.astype(_KEY), ngrams.cells).get
        self._ones = np.ones(self._order - 1)
        self._patterns: dict[bytes, _Pattern] = {}

    def decode_text(self, text: str) -> ShortSegmentation | None:
        """Segment `text`, or return None if it needs `Decoder`."""
        if not (lattice := self.compute_edges(text)):
            return None
        text, edges, character_class, rule_constraints = lattice
        spans, start = [], 0
        for end in find_short_binary_path(SHORT_START, edges):
            if character_class[end - 1]:  # not whitespace
                spans.append((start, end))
            start = end
        return text, spans, character_class, rule_constraints

    def compute_edges(self, text: str) -> tuple[str, Floats, bytes, bytes] | None:
        """Like `decode_text`, with the (characters, 8) edge scores in place of the words."""
        decoder = self._decoder
        if len(text) >= MAX_LENGTH or decoder.teacher:
            return None
        text += "\n"
        # For a few items, these are faster than `to_code_points` and `take`.
        codes = np.frombuffer(utf_32_le_encode(text, "surrogatepass")[0], _CODE)
        indices = codes.astype(_INDEX)
        character_class = CHARACTER_CLASSES[indices].tobytes()
        if not (pattern := self._patterns.get(character_class)) or _find_trigger(text):
            if CharacterClass.MARK in character_class:
                return None
            pattern = self._build_pattern(text, codes)
        rule_constraints, penalties, windows, shifts = pattern
        boundary_constraints = rule_constraints
        if decoder.dictionary:
            if not (result := decoder.dictionary.constrain_short(text, codes, rule_constraints)):
                return None
            if result is not rule_constraints:
                boundary_constraints = result
                penalties = _PENALTIES.take(np.frombuffer(result, np.uint8), 0)

        symbols = self._symbols[indices]
        rows = self._get_rows(symbols[windows].view(_KEY) >> shifts)
        edges = self._unigrams.take(symbols, 0)
        flat_edges = edges.ravel()
        flat_edges += self._ones.dot(rows.view(_SCORE).astype(_FLOAT).reshape(-1, len(flat_edges)))
        if decoder.hints and decoder.hints.add_short(text, codes, boundary_constraints, flat_edges):
            np.maximum(np.minimum(flat_edges, _MAX_SCORE), _MIN_SCORE, out=flat_edges)
        edges += penalties
        return text, edges, character_class, rule_constraints

    def _build_pattern(self, text: str, codes: Ints) -> _Pattern:
        character_class = CHARACTER_CLASSES.take(codes)
        rule_constraints = compute_rule_constraints(text, codes, character_class)
        pattern = (
            rule_constraints.tobytes(),
            _PENALTIES.take(rule_constraints, 0),
            *_compute_key_layout(len(text), self._order),
        )
        key = character_class.tobytes()
        if len(key) <= _MAX_CACHED_LENGTH and not (_find_trigger(text) or has_trigger_classes(key)):
            if len(self._patterns) >= _MAX_CACHED_PATTERNS:
                self._patterns.clear()
            self._patterns[key] = pattern
        return pattern


@cache
def _compute_key_layout(length: int, order: int) -> tuple[Ints, Ints]:
    """Return the indices of the four symbols of each n-gram key, and the shifts that trim the keys.

    Index -1, the final newline, is the context before the text.
    """
    windows = np.maximum(np.arange(length)[:, None] + np.arange(-CONTEXT, 1), -1).ravel()
    shifts = (MAX_ORDER - np.arange(2, order + 1, dtype=np.uint64)) * np.uint64(SYMBOL_BITS)
    return np.tile(windows, order - 1), shifts.repeat(length)
