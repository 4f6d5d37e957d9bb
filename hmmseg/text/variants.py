"""Distinguish characters that have the same normalized form but spell different words.

A character's variant mask has one bit for each of its senses, and two characters can spell the
same word if their masks intersect. In simplified text 发 has the bits of both 發 and 髮, whose
masks are disjoint. Some masks depend on the context: 面 can be 麵 only in simplified text, and 著
can be 着 only in traditional text.
"""

from functools import cache

import numpy as np

from hmmseg.arrays import Bools, Ints
from hmmseg.text.characters import NEWLINE, UNNORMALIZED

ANY = 0xFF
REACH = 16
"""A character is in traditional text if its line has a traditional form within this distance."""

# A simplified character, then its traditional forms. Pairs that writers confuse, such as 復 and 複,
# are omitted.
_MERGED = "发發髮 历歷曆 脏髒臟 须須鬚 纤纖縴 当當噹 团團糰 摆擺襬 坛壇罈 着著"
# The same, where the first is also a traditional character with a sense of its own.
_BORROWED = "干幹乾 征徵 面麵 后後 只隻 松鬆 谷穀 斗鬥 丑醜 余餘 云雲 几幾 卜蔔 胡鬍 姜薑 郁鬱 咸鹹"
# Simplified text retains these for one sense: 著作, 乾隆, 魏徵.
_RETAINED = [*map(ord, "著乾徵")]
_RETAINED_BIT = 0x80
_COMMON_HAN = range(0x4E00, 0xA000)
_CONTEXT_OFFSETS = np.arange(1, REACH + 1) * np.array([[-1], [1]])


@cache
def _get_mask_tables() -> tuple[Ints, Ints]:
    """Return the mask of each code point of the BMP, in simplified and in traditional text."""
    table = np.full((2, 0x10000), ANY, np.uint8)
    for simplified, *forms in map(list, f"{_MERGED} {_BORROWED}".split()):
        table[:, ord(simplified)] = ANY ^ _RETAINED_BIT
        for bit, form in enumerate(forms, 1):
            table[:, ord(form)] = 1 << bit
    table[1, [ord(group[0]) for group in _BORROWED.split()]] = 1
    table[0, _RETAINED] = _RETAINED_BIT
    table[1, _RETAINED] |= _RETAINED_BIT
    return table[0], table[1]


@cache
def get_traditional_table() -> Bools:
    """Return a membership table of the characters that simplified text never uses."""
    table = np.zeros(0x10000, bool)
    is_common = (_COMMON_HAN.start <= UNNORMALIZED) & (_COMMON_HAN.stop > UNNORMALIZED)
    table[UNNORMALIZED[is_common]] = True
    table[_RETAINED] = False
    return table


def mark_in_context(codes: Ints, indices: Ints, table: Bools) -> Bools:
    """Mark the `indices` that have a character of `table` within `REACH` on the same line."""
    context = codes.take(indices[:, None, None] + _CONTEXT_OFFSETS, mode="wrap")
    is_member = table.take(context, mode="clip")
    is_member &= np.logical_and.accumulate(context != NEWLINE, axis=2)
    return np.asarray(is_member.any(axis=(1, 2)))


def compute_variant_masks(codes: Ints, indices: Ints) -> Ints:
    """Return the masks of `codes[indices]`. `codes` ends with a line end."""
    characters = codes.take(indices)
    masks, traditional_masks = (table.take(characters, mode="clip") for table in _get_mask_tables())
    if len(ambiguous := (masks != traditional_masks).nonzero()[0]):
        is_traditional = mark_in_context(codes, indices.take(ambiguous), get_traditional_table())
        masks[ambiguous[is_traditional]] = traditional_masks.take(ambiguous[is_traditional])
    return masks
