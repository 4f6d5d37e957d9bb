"""Folded output: lower case, half width and simplified characters.

`normalize_case` maps every 乾 to 干 and every 著 to 着, which suits keys but misspells 乾隆 and
著作. Folding retains such an ambiguous character in a protected word, and wherever its context is
simplified text.
"""

import re
from collections import defaultdict
from functools import cache

import numpy as np

from hmmseg.arrays import Bools, Ints
from hmmseg.text.characters import (
    SECTIONS,
    Section,
    build_membership_table,
    get_normalization_string,
    get_section_table,
    normalize_case,
    to_text,
)
from hmmseg.text.variants import get_traditional_table, mark_in_context

# Outside protected words, these are misspellings of 于 and 么 even in simplified text.
_ALWAYS_FOLDED = [*map(ord, "於麽")]


@cache
def _get_protected_words() -> dict[str, list[tuple[str, int]]]:
    """Index each normalized protected word and the offset of its ambiguous character.

    The key is that character and a normalized neighbor: {"乾隆": [("干隆", 0), ...], ...}.
    """
    words_by_key = defaultdict(list)
    for word in to_text(SECTIONS[Section.PROTECTED_WORDS]).split():
        normalized = word.translate(get_normalization_string())
        for offset, character in enumerate(word):
            if character != normalized[offset]:
                neighbor = normalized[offset - 1 if offset else 1]
                words_by_key[character + neighbor].append((normalized, offset))
    return dict(words_by_key)


@cache
def _get_ambiguous_characters() -> tuple[re.Pattern[str], Bools, Bools]:
    """Return them as a pattern and as a table, and a table of the other traditional characters."""
    characters = "".join({key[0] for key in _get_protected_words()})
    is_traditional = get_traditional_table().copy()
    is_traditional[[*map(ord, characters)]] = False
    return re.compile(f"[{characters}]"), build_membership_table(characters), is_traditional


def has_ambiguous_characters(text: str) -> bool:
    """Return whether `fold_characters` may differ from `normalize_case` on `text`."""
    return bool(_get_ambiguous_characters()[0].search(text))


def fold_characters(codes: Ints, is_boundary: Bools) -> Ints:
    """Return the folded form of `codes`, which ends with a line end.

    `is_boundary` marks the last character of each token.
    """
    folded = normalize_case(codes)
    _, is_ambiguous, is_traditional = _get_ambiguous_characters()
    changed = (folded != codes).nonzero()[0]
    indices = changed.compress(is_ambiguous.take(codes.take(changed), mode="clip"))
    if not len(indices):
        return folded
    is_retained = mark_in_context(codes, indices, get_section_table(Section.SIMPLIFIED_ONLY))
    is_retained &= ~mark_in_context(codes, indices, is_traditional)
    is_retained &= ~np.isin(codes.take(indices), _ALWAYS_FOLDED)
    text, boundaries = to_text(folded), is_boundary.tobytes()
    is_retained |= [
        _is_in_protected_word(chr(code), index, text, boundaries)
        for code, index in zip(codes.take(indices).tolist(), indices.tolist(), strict=True)
    ]
    folded[indices[is_retained]] = codes[indices[is_retained]]
    return folded


def _is_in_protected_word(character: str, index: int, text: str, boundaries: bytes) -> bool:
    """The word must lie inside one token or consist of whole tokens: 拿著|作業 holds no 著作."""
    for neighbor in (text[index - 1], text[index + 1]):
        for word, offset in _get_protected_words().get(character + neighbor, ()):
            start, last = index - offset, index - offset + len(word) - 1
            if text.startswith(word, start) and (
                True not in boundaries[start:last] or (boundaries[start - 1] and boundaries[last])
            ):
                return True
    return False
