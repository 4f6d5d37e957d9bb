"""Keyword candidates: the role and features of each token, and the phrases that tokens form.

On a short text the cost is the number of numpy calls, so decisions are precomputed in tables.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import HASH_MULTIPLIER, Array, Bools, Floats, Ints, gather
from hmmseg.keywords.synonyms import SynonymTable
from hmmseg.tables.hashing import HashTable, SpanHasher
from hmmseg.text.characters import CHARACTER_CLASSES, MIDDLE_DOT, NEWLINE, CharacterClass

EXCLUDED = 0  # in no phrase
NOUN = 1
VERB = 2
MODIFIER = 3
FOREIGN = 4
WEAK = 5  # seldom in a phrase, unless the tagger is wrong
ROLE_COUNT = 6

MAX_WORDS = 4
WORD_OFFSETS = np.arange(MAX_WORDS)[:, None]

# Peking University's and jieba's tags, then the universal ones.
_TAGS = {
    EXCLUDED: "w x p c u y e o r uj ul uz ug uv ud  "
    "PUNCT SYM ADP CCONJ SCONJ CONJ AUX PRON DET INTJ",
    NOUN: "n nr ns nt nz vn an j Ng  NOUN PROPN PART",
    VERB: "v vd Vg  VERB",
    MODIFIER: "a ad b z h Ag Bg  ADJ",
    FOREIGN: "nx eng  X",
    WEAK: "m q d f s t k i l Tg Dg Mg Rg Yg  NUM ADV",
}
_ROLES = {tag: role for role, tags in _TAGS.items() for tag in tags.split()}

FUNCTION_WORDS = (
    # Some tag sets label these as suffixes or as main verbs.
    "的 之 得 了 着 过 等 们 个 吗 呢 吧 啊 呀 是 有 没有 就是 也是 都是 不是 还是 "
    "不 没 也 都 很 就 还 又 会 要 让 使 请 可以 能够 可能 应该 进行 具有 所谓 "
    "我们 你们 他们 自己 什么 这个 那个 一个 一些 一种 两个 多个 更多 很多 许多 "
    # A Chinese tagger gives all English words the same tag.
    "about after all also an and any are as at be been but by can could did do does for from had "
    "has have he her his how if in into is its may more my no not of on or our out she should so "
    "such than that the their them then there these they this those to was we were what when "
    "which while will with would you your"
).split()

# A character's shape is one ASCII byte, so that `re` can scan shapes: "用Go，2次" is "HLL,9H".
# Han characters and letters have the highest values.
_OTHER, DIGIT_SHAPE, _HAN, _LETTER = b"#9HL"
# The text between two separators, which are line ends and spaces that touch no letter or digit.
_SECTION = re.compile(rb"(?:[^ \n]++|(?<=[9L]) | (?=[9L]))++")
_MIN_HEADING_LENGTH = 6
_MIN_PACKED_SORT_LENGTH = 1000
# As 0-d arrays, these save numpy a conversion in each call.
_ONE, _LONG_WORD_LENGTH, _MIN_WORD_SHAPE = np.array(1), np.array(3), np.array(_HAN, np.uint8)


class TokenFeatures(NamedTuple):
    """The tokens of some documents. Each array has shape (tokens,), unless it says otherwise."""

    starts: Ints
    ends: Ints
    lengths: Ints
    documents: Ints
    document_starts: Ints
    """(documents,) the offset of each document's first character."""
    roles: Ints
    normalized_idf: Floats
    """From 0 to 1."""
    in_heading: Bools | None
    """None if the text has no heading."""


class Phrases(NamedTuple):
    """Runs of 1 to `MAX_WORDS` tokens in text order, and the distinct phrases of each document.

    In "水运 工程 的 水运", the runs are 水运, 水运工程, 工程 and 水运, and `run_phrases` is
    [0, 1, 2, 0].
    """

    run_firsts: Ints
    run_lasts: Ints
    """(runs,) the first and the last token."""
    run_phrases: Ints
    firsts: Ints
    lasts: Ints
    """(phrases,) the first and the last token of the earliest run."""
    keys: Ints
    counts: Ints
    links_next: Bools
    """(tokens,) whether a phrase may continue from a token to the next."""
    has_repeats: bool
    """Whether some phrase has several runs."""

    def average_runs(self, values: Array) -> Array:
        """Return each phrase's mean of `values`, which has shape (runs,)."""
        if not self.has_repeats:
            return values
        means: Array = np.bincount(self.run_phrases, values) / self.counts
        return means


def is_supported_tag_set(tags: Sequence[str]) -> bool:
    """Return whether `tags` are Peking University's or the universal ones."""
    return {"n", "v"} <= set(tags) or {"NOUN", "VERB"} <= set(tags)


def build_tag_roles(tags: Sequence[str]) -> Ints:
    """Return each tag's role. A finer tag, such as `nrf` or `vi`, follows its first letter."""
    return np.array([_ROLES.get(tag, _ROLES.get(tag[:1], NOUN)) for tag in tags], np.intp)


@cache
def get_shape_table() -> Ints:
    """Return the shape of each normalized code point."""
    class_shapes = np.full(CharacterClass.COUNT, _OTHER, np.uint8)
    class_shapes[CharacterClass.SPACE] = ord(" ")
    class_shapes[CharacterClass.DIGIT] = DIGIT_SHAPE
    class_shapes[CharacterClass.HAN] = _HAN
    class_shapes[CharacterClass.LETTER] = _LETTER
    shapes = gather(class_shapes, CHARACTER_CLASSES)
    shapes[[*map(ord, "。,;!?")]] = ord(",")
    shapes[[ord("."), NEWLINE, MIDDLE_DOT]] = ord("."), NEWLINE, _OTHER
    return shapes


@cache
def _get_role_table() -> Ints:
    """Return roles by [tag role, min(length, 3), preceding shape, first shape]."""
    roles = np.tile(np.arange(ROLE_COUNT, dtype=np.uint8)[:, None], int(_LONG_WORD_LENGTH) + 1)
    # The tagger guesses the tags of unknown words, and a long one is seldom a function word.
    roles[EXCLUDED, _LONG_WORD_LENGTH] = WEAK
    roles[:, 0] = EXCLUDED
    # A number's unit is excluded with the number: 8月, 40 分, 3 公里.
    unit_roles = np.where(roles == WEAK, EXCLUDED, roles)
    unit_roles[:, 1] = EXCLUDED
    is_digit = np.arange(_LETTER + 1) == DIGIT_SHAPE
    touches_number = is_digit[:, None] | is_digit
    table = np.where(touches_number, unit_roles[..., None, None], roles[..., None, None])
    # Nor is a short alphabetic word, such as AI. `FUNCTION_WORDS` has the English ones.
    table[EXCLUDED, 2, :, _LETTER] = FOREIGN
    return table


def assign_roles(tag_roles: Ints, shapes: Ints, starts: Ints, lengths: Ints) -> Ints:
    """Return each token's role. A token without a Han character or a letter is `EXCLUDED`."""
    capped_lengths = np.minimum(lengths, _LONG_WORD_LENGTH)
    roles: Ints = _get_role_table()[
        tag_roles, capped_lengths, shapes[starts - _ONE], shapes[starts]
    ]
    roles *= np.maximum.reduceat(shapes, starts) >= _MIN_WORD_SHAPE
    return roles


def find_headings(shapes: bytes) -> list[tuple[int, int]]:
    """Return the spans of the sections without clause punctuation."""
    return [
        match.span()
        for match in _SECTION.finditer(shapes)
        if b"," not in (section := match[0])
        and len(section) >= _MIN_HEADING_LENGTH
        and section[-1:] != b"."
    ]


def mark_headings(shapes: Ints, starts: Ints) -> Bools | None:
    """Mark the tokens in headings. Return None if there are none."""
    if not (headings := find_headings(shapes.tobytes())):
        return None
    in_heading = np.zeros(len(shapes), bool)
    for start, end in headings:
        in_heading[start:end] = True
    return in_heading[starts]


def compute_run_keys(
    hasher: SpanHasher, starts: Ints, ends: Ints, synonyms: SynonymTable | None
) -> tuple[Ints, Ints]:
    """Return the last token and the key of every run, by [word count - 1, first token].

    A synonym has the key of its canonical spelling. A run past the last token is never valid.
    """
    lasts = np.arange(len(starts)) + WORD_OFFSETS
    keys = hasher.compute_keys(starts, ends.take(lasts, mode="clip"))
    return lasts, synonyms.replace_keys(keys) if synonyms else keys


def find_phrases(tokens: TokenFeatures, lasts: Ints, keys: Ints, stop_words: HashTable) -> Phrases:
    """Return the phrases among the runs that `compute_run_keys` returned.

    No phrase is a single character, spans a space, or contains an `EXCLUDED` token or a stop word,
    even one that the model cut into several tokens.
    """
    is_invalid = stop_words.get(keys).astype(bool)
    is_invalid[0] |= np.logical_not(tokens.roles)
    is_invalid[1, :-1] |= tokens.ends[:-1] != tokens.starts[1:]
    # A run is valid if it ends before every invalid run that starts with it or later.
    limits = np.minimum.reduce(lasts, 0, initial=len(tokens.starts), where=is_invalid)
    is_valid = lasts < np.minimum.accumulate(limits[::-1])[::-1]
    is_valid[0] &= tokens.lengths > _ONE

    run_firsts, extra_words = is_valid.T.nonzero()
    run_lasts = run_firsts + extra_words
    keys = document_keys = keys[extra_words, run_firsts]
    if len(tokens.document_starts) > 1:
        document_keys = keys + tokens.documents[run_firsts].view(np.uint64) * HASH_MULTIPLIER
    earliest, run_phrases = factorize_keys(document_keys)
    return Phrases(
        run_firsts,
        run_lasts,
        run_phrases,
        run_firsts[earliest],
        run_lasts[earliest],
        keys[earliest],
        np.bincount(run_phrases),
        is_valid[1],
        len(earliest) < len(keys),
    )


def factorize_keys(keys: Ints) -> tuple[Ints, Ints]:
    """Number `keys` by first occurrence: [9, 7, 9] has the first indices [0, 1], ids [0, 1, 0]."""
    indices = np.arange(len(keys))
    order = _argsort_hashes(keys, indices)
    sorted_keys = keys[order]
    starts_group = sorted_keys[1:] != sorted_keys[:-1]
    if np.count_nonzero(starts_group) == len(starts_group):
        return indices, indices
    group_starts, earliest = indices.copy(), np.empty(len(keys), np.intp)
    group_starts[1:] *= starts_group
    earliest[order] = order[np.maximum.accumulate(group_starts)]
    first_indices = (earliest == indices).nonzero()[0]
    indices[first_indices] = np.arange(len(first_indices))
    return first_indices, indices[earliest]


def _argsort_hashes(keys: Ints, indices: Ints) -> Ints:
    """Return the stable order of uint64 `keys`. `indices` is `arange(len(keys))`."""
    if len(keys) < _MIN_PACKED_SORT_LENGTH:
        return keys.argsort(kind="stable")
    # `sort` is several times faster than `argsort`, so the index replaces each key's low bits.
    mask = np.uint64((1 << len(keys).bit_length()) - 1)
    order = (np.sort(keys & ~mask | indices.view(np.uint64)) & mask).view(np.intp)
    # Few hashes differ only in those bits, and a stable sort is linear on nearly sorted input.
    exact_order: Ints = order.take(keys.take(order).argsort(kind="stable"))
    return exact_order
