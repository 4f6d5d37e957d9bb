"""Ignorable characters: invisible ones, and marks on Han characters.

Either would make a common word look like an unknown one. They are removed before the rules, the
word lists and the model see the text, and restored in the resulting tokens.
"""

from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Array, Bools, Ints, compute_run_offsets, gather
from hmmseg.text.characters import (
    CHARACTER_CLASSES,
    CharacterClass,
    build_membership_table,
    pack_words,
    to_text,
)

INVISIBLE = (
    "\u00ad\u034f\u061c\u180e\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e"
    "\u2060\u2061\u2062\u2063\u2064\u2066\u2067\u2068\u2069\ufeff"
)
"""The soft hyphen, zero-width characters, direction controls and the byte order mark."""
SCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻₀₁₂₃₄₅₆₇₈₉₊₋"
ZERO_WIDTH_JOINER = 0x200D
_ZERO_WIDTH_NON_JOINER = 0x200C
_IS_INVISIBLE, _IS_SCRIPT = build_membership_table(INVISIBLE), build_membership_table(SCRIPTS)


class IgnorableCharacters(NamedTuple):
    """The ignorable characters of a text."""

    indices: Ints
    is_attached: Bools
    """True for a mark, which stays with the character before it even at the end of a word."""

    def remove(self, items: Array) -> Array:
        """Delete the ignorable characters' items from an array that has one per character."""
        return np.delete(items, self.indices)

    def spread(self, items: Array) -> Array:
        """Invert `remove`: an ignorable character gets the item of the character before it."""
        offsets = self._compute_stripped_offsets()
        return np.insert(items, offsets, items[offsets - 1], axis=0)

    def restore_spans(self, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        """Convert spans of the stripped text to spans of the original text."""
        offsets = self._compute_stripped_offsets()
        return (
            starts + offsets.searchsorted(starts, "right"),
            ends + (offsets + ~self.is_attached).searchsorted(ends, "right"),
        )

    def _compute_stripped_offsets(self) -> Ints:
        return self.indices - np.arange(len(self.indices))


def find_ignorable(codes: Ints, character_class: Ints) -> IgnorableCharacters | None:
    """Return the ignorable characters of a text that ends with a line end, or None."""
    if CharacterClass.MARK not in character_class.tobytes():
        return None
    character_class = classify_scripts(codes, character_class)
    marks = (character_class == CharacterClass.MARK).nonzero()[0]
    mark_codes, depths = codes.take(marks), compute_run_offsets(marks)
    bases = marks - depths - 1
    base_classes = character_class.take(bases)
    # Joiners are part of the spelling in an emoji sequence, and after Indic vowel signs.
    is_joiner = mark_codes == ZERO_WIDTH_JOINER
    is_spelling = is_joiner | (mark_codes == _ZERO_WIDTH_NON_JOINER)
    is_spelling &= (base_classes == CharacterClass.LETTER) & (depths > 0)
    is_spelling &= ~_IS_INVISIBLE.take(codes.take(marks - 1), mode="clip")
    is_spelling |= is_joiner & (base_classes == CharacterClass.EMOJI)
    is_ignorable = _IS_INVISIBLE.take(mark_codes, mode="clip") & ~is_spelling
    # On a Han character, every mark up to the last visible one is attached.
    visible = (~is_ignorable).nonzero()[0]
    next_visible = visible.searchsorted(np.arange(len(marks)))
    is_attached = base_classes == CharacterClass.HAN
    is_attached &= np.append(bases[visible], -2)[next_visible] == bases
    is_ignorable |= is_attached
    if not is_ignorable.any():
        return None
    return IgnorableCharacters(marks[is_ignorable], is_attached[is_ignorable])


def strip_ignorable(texts: list[str]) -> list[str]:
    """Return `texts` without their ignorable characters; the same list if they have none."""
    codes, _, ends = pack_words([text + "\n" for text in texts])
    if not (ignorable := find_ignorable(codes, gather(CHARACTER_CLASSES, codes))):
        return texts
    stripped = to_text(ignorable.remove(codes))
    stops = (ends - ignorable.indices.searchsorted(ends)).tolist()
    return [stripped[start : stop - 1] for start, stop in zip([0, *stops], stops, strict=False)]


def find_scripts(codes: Ints, character_class: Ints) -> Ints:
    """Return the indices of superscripts and subscripts."""
    marks = (character_class == CharacterClass.MARK).nonzero()[0]
    scripts: Ints = marks[_IS_SCRIPT.take(codes.take(marks), mode="clip")]
    return scripts


def classify_scripts(codes: Ints, character_class: Ints) -> Ints:
    """Reclassify the superscripts and subscripts that start a word (¹⁴C) or follow none."""
    if not len(scripts := find_scripts(codes, character_class)):
        return character_class
    before = character_class.take(scripts - compute_run_offsets(scripts) - 1)
    after = character_class.take(scripts + compute_run_offsets(-scripts[::-1])[::-1] + 1)
    is_free = ~np.isin(before, (CharacterClass.LETTER, CharacterClass.DIGIT, CharacterClass.MARK))
    character_class = character_class.copy()
    character_class[scripts[is_free & (before != CharacterClass.HAN)]] = CharacterClass.DIGIT
    character_class[scripts[is_free & (after == CharacterClass.LETTER)]] = CharacterClass.LETTER
    return character_class
