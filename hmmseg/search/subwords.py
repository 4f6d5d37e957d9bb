"""Split one word into the sub-words by which a query may refer to it.

As in Lucene's WordDelimiterGraphFilter, `iPhone15-ProMax` has three levels:

    pieces, between connectors and changes of script    iPhone15, ProMax
    atoms, which are runs of letters or of digits       iPhone, 15, ProMax
    segments, between changes of case                   i, Phone, 15, Pro, Max

A query may be in any case, so it is split no further than atoms. To hold every such atom, an index
has the concatenations of adjacent segments, also across connectors: `phone`, `promax`, `wifi`.

Words of one shape have the same candidate sub-words, so those are computed once for each shape.
Only the look-up of known words depends on the characters themselves.
"""

import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence, Sized
from functools import cache, lru_cache, partial
from itertools import pairwise

import numpy as np

from hmmseg.arrays import Bools, Ints, concatenate_ranges
from hmmseg.engine.short_text import Span
from hmmseg.engine.word_lists import KnownWords
from hmmseg.model.idf import create_term_hasher, hash_words
from hmmseg.tables.caching import StringCache
from hmmseg.text.characters import (
    CHARACTER_CLASSES,
    MIDDLE_DOT,
    NEWLINE,
    CharacterClass,
    get_case_normalization_string,
    normalize_case,
    slice_distinct_spans,
    to_code_points,
    to_text,
)

NOT_HAN = " "
"""Replaces every other character in the output of `get_han_table`."""
_MAX_KNOWN_WORD_LENGTH = 16
# Bounds the number of concatenations, which would be quadratic in the length of a word.
_MAX_CONCATENATED_SEGMENTS = 8
_MAX_CACHED_SHAPES = 1 << 12

# These patterns match a word's shape, which has one symbol per character: H for Han, U for an
# upper-case letter, l for any other letter, d for a digit, m for a combining mark, and
# any other character for itself if ASCII, else `-`.
_PIECE = re.compile(r"H+|[Uld][Uldm]*")
_HAN_PIECE = re.compile(r"H+")
_ATOM = re.compile(r"H+|[Ul][Ulm]*|d[dm]*")
_SEGMENT = re.compile(r"(?:Um*+)+(?!l)|(?:Um*+)?l[lm]*|d[dm]*")
_DECIMAL = re.compile(r"(?<!d)(?=(d++\.d++))")
_NAME_SUFFIX = re.compile(r"(?<=[Ul])(?:\+\+|#)(?![Ul])")  # C++ and C# are different names
_CHAIN = re.compile(r"[Ul](?:[^HUld]*+[Ul])*m*|d(?:[^HUld.]*+d)*m*")
_ADDRESS = re.compile(r"://|[Uld]@[Uld]|\.[Ul]{2}[Ul]*+[/:?]")
_ADDRESS_COMPONENT = re.compile(r"[^/:@?=&#]+")
_TERM_CHARACTERS = str.maketrans("’‘ʼ‐‑", "'''--", "\ufe0e\ufe0f")

# The conditions under which a candidate is a sub-word. The last is for a Han bigram: it is known,
# or its piece is unknown and it is not banned.
_ALWAYS, _IF_KNOWN, _IF_PIECE_UNKNOWN = range(3)
type _Candidate = tuple[int, int, int, int, int]
"""A start, an end, a condition, and for `_IF_PIECE_UNKNOWN` the start and end of the piece."""
_NO_CANDIDATES = np.empty((0, 5), np.int32)


def normalize_term(text: str) -> str:
    """Fold case, width, script and compatibility forms, and remove whitespace."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(get_case_normalization_string()))
        text = text.casefold().translate(_TERM_CHARACTERS)
    return "".join(text.casefold().split())


@cache
def get_han_table() -> Ints:
    """Return the normalized form of each Han code point, and `NOT_HAN` for all others."""
    han_codes = (CHARACTER_CLASSES == CharacterClass.HAN).nonzero()[0]
    table = np.full(len(CHARACTER_CLASSES), ord(NOT_HAN), np.uint32)
    table[han_codes] = normalize_case(han_codes)
    table[han_codes[table[han_codes] == MIDDLE_DOT]] = ord(NOT_HAN)  # Han only by its class
    return table


@cache
def get_han_string() -> str:
    """Return `get_han_table` as a table for `str.translate`."""
    return to_text(get_han_table())


@lru_cache(1 << 14)
def _get_shape_symbol(character: str) -> str:
    if get_han_string()[ord(character)] != NOT_HAN:
        return "H"
    normalized = unicodedata.normalize("NFKC", character)[0]
    if normalized.isdecimal():
        return "d"
    if unicodedata.category(normalized).startswith("M"):
        return "m"
    if normalized.isalpha() and normalized != "ʼ":
        return "U" if normalized.isupper() else "l"
    return normalized if normalized.isascii() else "-"


def compute_shape(word: str) -> str:
    """Return one symbol per character: "5G手机-a" gives "dUHH-l"."""
    return "".join(map(_get_shape_symbol, word))


def is_segment_boundary(text: str, index: int) -> bool:
    """Return whether a sub-word of `text` may start or end at `index`."""
    return index == 0 or _is_boundary_pair(compute_shape(text[index - 1 : index + 1]))


def _is_boundary_pair(pair: str) -> bool:
    """Return whether a sub-word may start or end between the two symbols of `pair`."""
    return pair not in ("ll", "Ul", "UU", "dd", "ml") and not pair.endswith("m")


def find_subwords(word: str, shape: str, known_words: KnownWords, bigrams: bool) -> list[Span]:
    """Return the sub-words of `word`, whose `compute_shape` is `shape`.

    They are in order of start, and then longest first. `bigrams` adds the sub-words of one
    character, and every Han character and bigram, even if it is a sub-word already.
    """
    candidates = _CANDIDATES[bigrams][shape]
    if "H" not in shape:
        return [candidate[:2] for candidate in candidates]
    word, words = word.translate(get_case_normalization_string()), known_words.words
    return [
        (start, end)
        for start, end, condition, piece_start, piece_end in candidates
        if condition == _ALWAYS
        or word[start:end] in words
        or (
            condition == _IF_PIECE_UNKNOWN
            and word[piece_start:piece_end] not in words
            and word[start:end] not in known_words.banned
        )
    ]


def find_batch_subwords(
    codes: Ints, starts: Ints, ends: Ints, known_words: KnownWords, bigrams: bool
) -> tuple[Ints, Ints]:
    """Return the starts and ends of the `find_subwords` of each word `codes[start:end]`."""
    # The words are copied end to end, so that no other character is processed.
    lengths = ends - starts
    word_starts = lengths.cumsum() - lengths
    codes = np.append(codes.take(concatenate_ranges(starts, lengths)), np.uint32(NEWLINE))
    shapes, shape_indices = slice_distinct_spans(
        _compute_shape_codes(codes), word_starts, word_starts + lengths
    )
    groups = [*map(_PACKED_CANDIDATES[bigrams].__getitem__, shapes)]
    rows, counts = index_groups(groups, shape_indices)
    candidates = np.concatenate([_NO_CANDIDATES, *groups]).take(rows, 0)
    is_kept = _mark_subwords(codes, candidates, word_starts.repeat(counts), known_words)
    kept = is_kept.nonzero()[0]
    origins = starts.repeat(counts).take(kept)
    return origins + candidates[kept, 0], origins + candidates[kept, 1]


def _compute_shape_codes(codes: Ints) -> Ints:
    """Like `compute_shape`, with Python calls only for the characters that are not Han."""
    shapes = np.full(len(codes), ord("H"), np.uint32)
    others = (get_han_table().take(codes) == ord(NOT_HAN)).nonzero()[0]
    shapes[others] = to_code_points(compute_shape(to_text(codes.take(others))))
    return shapes


def _mark_subwords(codes: Ints, candidates: Ints, origins: Ints, known_words: KnownWords) -> Bools:
    """Mark the (n, 5) `candidates` that meet their condition. Offsets count from `origins`."""
    hasher, conditions = create_term_hasher(codes), candidates[:, 2]

    def compute_keys(rows: Ints, start_column: int) -> Ints:
        starts, ends = (candidates[rows, start_column + i] + origins.take(rows) for i in (0, 1))
        return hasher.compute_keys(starts, ends)

    is_kept: Bools = conditions == _ALWAYS
    rows = (~is_kept).nonzero()[0]
    is_kept[rows] = known_words.mark_keys(compute_keys(rows, 0))
    rows = (~is_kept & (conditions == _IF_PIECE_UNKNOWN)).nonzero()[0]
    is_kept[rows] = ~known_words.mark_keys(compute_keys(rows, 3))
    if known_words.banned:
        is_kept[rows] &= ~np.isin(compute_keys(rows, 0), hash_words([*known_words.banned]))
    return is_kept


def index_groups(groups: Sequence[Sized], group_indices: Ints) -> tuple[Ints, Ints]:
    """Return the indices of the selected groups' items in all groups joined, and their counts.

    The groups ["ab", "c"] with the `group_indices` [1, 0] give [2, 0, 1] and [1, 2].
    """
    sizes = np.fromiter(map(len, groups), np.intp, len(groups))
    counts = sizes.take(group_indices)
    return concatenate_ranges((sizes.cumsum() - sizes).take(group_indices), counts), counts


def _pack_candidates(bigrams: bool, shape: str) -> Ints:
    return np.array(_CANDIDATES[bigrams][shape], np.int32).reshape(-1, 5)


def _list_candidates(bigrams: bool, shape: str) -> list[_Candidate]:
    """Return the spans that may be sub-words of a word of `shape`, by start, longest first."""
    conditions = _find_conditional_spans(shape) if "H" in shape else {}
    conditions |= dict.fromkeys(_find_unconditional_spans(shape), (_ALWAYS, 0, 0))
    conditions.pop((0, len(shape)), None)
    candidates = [
        (start, end, *condition)
        for (start, end), condition in conditions.items()
        if end - start > 1 or (bigrams and shape[start] != "H")
    ]
    if bigrams and len(shape) > 1:
        candidates += [(*span, _ALWAYS, 0, 0) for span in find_han_ngrams(shape)]
    return sorted(candidates, key=lambda candidate: (candidate[0], -candidate[1]))


def find_han_ngrams(shape: str) -> list[Span]:
    """Return the spans of all Han bigrams and characters."""
    return [
        (start, start + length)
        for first, stop in _find_spans(_HAN_PIECE, shape)
        for length in (2, 1)
        for start in range(first, stop - length + 1)
    ]


def _find_conditional_spans(shape: str) -> dict[Span, tuple[int, int, int]]:
    """Return the condition and the piece of each span that depends on the known words."""
    boundaries = {0, *(i + 1 for i in range(len(shape)) if _is_boundary_pair(shape[i : i + 2]))}
    # A known word may span scripts, as `A股` does in `A股市场`, but it splits no segment.
    conditions = {
        (start, end): (_IF_KNOWN, 0, 0)
        for start in range(len(shape))
        for end in range(start + 2, min(len(shape), start + _MAX_KNOWN_WORD_LENGTH) + 1)
        if "H" in (part := shape[start:end])
        and (boundaries.issuperset((start, end)) or _HAN_PIECE.fullmatch(part))
    }
    for first, stop in _find_spans(_HAN_PIECE, shape):
        conditions |= {(i, i + 2): (_IF_PIECE_UNKNOWN, first, stop) for i in range(first, stop - 1)}
    return conditions


def _find_unconditional_spans(shape: str) -> set[Span]:
    """Return the sub-words that every word of `shape` has."""
    spans = {match.span(1) for match in _DECIMAL.finditer(shape)} if "d.d" in shape else set()
    if _ADDRESS.search(shape):
        spans.update(_find_spans(_ADDRESS_COMPONENT, shape))
    for start, end in _find_spans(_PIECE, shape):
        spans.add((start, end))
        if shape[start] != "H":
            spans.update([(start + a, start + b) for a, b in _PIECE_SUBWORDS[shape[start:end]]])
    if suffix_ends := dict(_find_spans(_NAME_SUFFIX, shape)):
        spans |= {
            (start, suffix_ends[end])
            for start, end in spans
            if end in suffix_ends and _ATOM.fullmatch(shape, start, end)
        }
    return spans


def _find_piece_subwords(shape: str) -> list[Span]:
    """Return the pairs of adjacent atoms in a piece, and the runs of segments in each atom."""
    atoms = _find_spans(_ATOM, shape)
    spans = [(left[0], right[1]) for left, right in pairwise(atoms)]
    for atom in atoms:
        segments = _find_spans(_SEGMENT, shape, *atom)
        spans += [(run[0][0], run[-1][1]) for run in _iter_segment_runs(segments)]
    return spans


def _find_spans(
    pattern: re.Pattern[str], shape: str, start: int = 0, end: int = sys.maxsize
) -> list[Span]:
    return [match.span() for match in pattern.finditer(shape, start, end)]


def _iter_segment_runs(segments: list[Span]) -> Iterator[list[Span]]:
    """Yield each run of adjacent `segments` up to the length limit, and all of them together."""
    for first in range(len(segments)):
        for stop in range(first + 1, min(len(segments), first + _MAX_CONCATENATED_SEGMENTS) + 1):
            yield segments[first:stop]
    if len(segments) > _MAX_CONCATENATED_SEGMENTS:
        yield segments


def list_concatenations(word: str, shape: str) -> list[tuple[str, int, int]]:
    """Return the text, start and end of sub-words joined across connectors: `WiFi` for `Wi-Fi`."""
    return [
        ("".join([word[start:end] for start, end in run]), run[0][0], run[-1][1])
        for run in _CONNECTED_RUNS[shape]
    ]


def _find_connected_runs(shape: str) -> list[list[Span]]:
    """Return the runs of segments that have a connector between two of them."""
    is_address, runs = _ADDRESS.search(shape), list[list[Span]]()
    for component in _find_spans(_ADDRESS_COMPONENT, shape) if is_address else [(0, len(shape))]:
        if _PIECE.fullmatch(shape, *component):  # it has no connector
            continue
        chains = _find_spans(_CHAIN, shape, *component)
        for chain in chains:
            runs += _iter_segment_runs(_find_spans(_SEGMENT, shape, *chain))
        # Without its point, 3.5 would be another number.
        if len(chains) > 1 and "H" not in shape and "d.d" not in shape:
            runs.append(_find_spans(_SEGMENT, shape, *component))
    return [run for run in runs if sum([b - a for a, b in run]) < run[-1][1] - run[0][0]]


def find_atoms(word: str) -> list[Span]:
    """Return the spans that a query for `word` requires. They do not depend on its case."""
    shape = compute_shape(word)
    decimals = [match.span(1) for match in _DECIMAL.finditer(shape)]
    in_decimals = {offset for decimal in decimals for offset in decimal}
    atoms = [
        (start, suffix.end() if (suffix := _NAME_SUFFIX.match(shape, end)) else end)
        for start, end in _find_spans(_ATOM, shape)
        if shape[start] != "d" or not (start in in_decimals or end in in_decimals)
    ]
    return sorted(atoms + decimals)


_PIECE_SUBWORDS = StringCache(_find_piece_subwords, _MAX_CACHED_SHAPES)
_CONNECTED_RUNS = StringCache(_find_connected_runs, _MAX_CACHED_SHAPES)
# Both are indexed by `bigrams`.
_CANDIDATES = [
    StringCache(partial(_list_candidates, each), _MAX_CACHED_SHAPES) for each in (False, True)
]
_PACKED_CANDIDATES = [
    StringCache(partial(_pack_candidates, each), _MAX_CACHED_SHAPES) for each in (False, True)
]
