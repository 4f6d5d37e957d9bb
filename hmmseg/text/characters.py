"""Text as arrays of code points, with each character's class and normalized form.

Normalization maps one character to one character: full width to half width, traditional to
simplified, radicals to ideographs, superscripts to digits, and every space but a line end to
U+0020. `models/build_characters.py` writes the tables.
"""

import os
import zlib
from functools import cache

import numpy as np

from hmmseg.arrays import (
    Bools,
    Ints,
    any_in_spans,
    concatenate_ranges,
    gather,
    select_representative_rows,
)
from hmmseg.text.markup import find_markup


class CharacterClass:
    """The sixteen classes that the rules distinguish. Plain integers, which numpy reads fastest."""

    SPACE = 0
    HAN = 1
    DIGIT = 2
    LETTER = 3
    MARK = 4  # belongs to the character before it: accents, superscripts, invisible characters
    EMOJI = 5
    FLAG = 6  # half of a flag emoji
    STOP = 7  # punctuation and symbols that stand alone
    LINK = 8  # may connect letters and digits: - / + &
    POINT = 9
    COLON = 10
    COMMA = 11
    PERCENT = 12
    DASH = 13
    ELLIPSIS = 14
    APOSTROPHE = 15

    COUNT = 16


class Section:
    """The arrays of `characters.bin`, in file order. Their lengths precede them."""

    RUN_STARTS = 0  # character classes are run-length encoded
    RUN_CLASSES = 1
    UNNORMALIZED = 2
    NORMALIZED = 3
    TEXT_PICTOGRAPHS = 4  # ©, ‼ and others that are emoji only before U+FE0F
    SENTENCE_TERMINATORS = 5  # Sentence_Break=STerm
    SENTENCE_PERIODS = 6  # Sentence_Break=ATerm
    SENTENCE_CLOSE = 7  # Sentence_Break=Close, which includes opening brackets and quotes
    PROTECTED_WORDS = 8  # simplified words that normalization misspells, separated by spaces
    SIMPLIFIED_ONLY = 9  # characters that traditional text never uses

    COUNT = 10


CODE_POINTS = 0x110000
NEWLINE = 10
MIDDLE_DOT = 0xB7
KEYCAP = 0x20E3
NAME_SEPARATORS = "•.．∙⋅˙"
"""Written in place of `·` in foreign names, but not normalized to it."""
DATA_DIRECTORY = os.path.join(os.path.dirname(os.path.dirname(__file__)), "data")

_CASED_BLOCKS = (range(0x530), range(0x1E00, 0x2000))  # Latin, Greek and Cyrillic
WORD_CLASSES = CharacterClass.HAN, CharacterClass.DIGIT, CharacterClass.LETTER
_IS_WORD_CLASS = np.bincount(WORD_CLASSES, minlength=CharacterClass.COUNT) > 0
_MIN_SHARED_SPANS = 600
_KEY_UNITS = 4
_MAX_UNIT = 0xFFFF


def _read_sections() -> list[Ints]:
    with open(os.path.join(DATA_DIRECTORY, "characters.bin"), "rb") as file:
        numbers = np.frombuffer(zlib.decompress(file.read()), "<u4")
    sections, end = [], Section.COUNT
    for length in numbers[:end].tolist():
        sections.append(numbers[end : (end := end + length)])
    return sections


SECTIONS = _read_sections()
UNNORMALIZED, NORMALIZED = SECTIONS[Section.UNNORMALIZED], SECTIONS[Section.NORMALIZED]
CHARACTER_CLASSES = (
    SECTIONS[Section.RUN_CLASSES]
    .astype(np.uint8)
    .repeat(np.diff(SECTIONS[Section.RUN_STARTS], append=CODE_POINTS))
)


def to_code_points(text: str) -> Ints:
    """ "中a" gives [20013, 97], as uint32. Lone surrogates and NULs survive."""
    return np.array([text]).view(np.uint32) if text else np.empty(0, np.uint32)


def to_text(codes: Ints) -> str:
    """The inverse of `to_code_points`."""
    if not len(codes):
        return ""
    text: str = np.ascontiguousarray(codes, np.uint32).view(f"U{len(codes)}").item()
    return text.ljust(len(codes), "\0")  # numpy drops trailing NULs


@cache
def _get_normalization_table() -> Ints:
    table = np.arange(CODE_POINTS, dtype=np.uint32)
    table[UNNORMALIZED] = NORMALIZED
    return table


def normalize_characters(codes: Ints) -> Ints:
    """Normalize code points: those of "Ａ個" give those of "A个"."""
    return gather(_get_normalization_table(), codes)


@cache
def get_normalization_string() -> str:
    """Return `normalize_characters` as a `str.translate` table. A string is faster than a dict."""
    return to_text(_get_normalization_table()[: UNNORMALIZED.max() + 1])


@cache
def _get_case_normalization_table() -> Ints:
    table = _get_normalization_table().copy()
    for block in _CASED_BLOCKS:
        table[block] = [ord(chr(code).lower()[0]) for code in block]
    table[UNNORMALIZED] = table[NORMALIZED]
    return table


def normalize_case(codes: Ints) -> Ints:
    """Normalize and lowercase code points: those of "Ａ個" give those of "a个"."""
    return gather(_get_case_normalization_table(), codes)


@cache
def get_case_normalization_string() -> str:
    """Return `normalize_case` as a table for `str.translate`."""
    return to_text(_get_case_normalization_table()[: UNNORMALIZED.max() + 1])


@cache
def _get_entry_normalization_table(keep_case: bool) -> Ints:
    table = (_get_normalization_table() if keep_case else _get_case_normalization_table()).copy()
    table[to_code_points(NAME_SEPARATORS)] = MIDDLE_DOT
    return table


def normalize_for_matching(codes: Ints, keep_case: bool = False) -> Ints:
    """Normalize `codes` for word list matching, in which all `NAME_SEPARATORS` equal `·`."""
    return gather(_get_entry_normalization_table(keep_case), codes)


def build_membership_table(characters: str) -> Bools:
    """Return a table for `take(codes, mode="clip")`. Its last item is False, for higher codes."""
    table = np.zeros(ord(max(characters)) + 2, bool)
    table[[*map(ord, characters)]] = True
    return table


@cache
def get_section_table(section: int) -> Bools:
    """Return the `build_membership_table` of the characters in a `Section`."""
    return build_membership_table(to_text(SECTIONS[section]))


def mark_word_characters(codes: Ints, character_class: Ints) -> Bools:
    """Mark Han characters, letters and digits, but not `·`, although its class is HAN."""
    is_word: Bools = _IS_WORD_CLASS.take(character_class)
    is_word &= normalize_characters(codes) != MIDDLE_DOT
    return is_word


def mark_content_characters(codes: Ints, character_class: Ints) -> Bools:
    """Mark the characters of words, emoji and numerals such as ½ and ②, except in markup."""
    is_content = mark_word_characters(codes, character_class)
    is_content |= (character_class == CharacterClass.FLAG) | (codes == KEYCAP)
    if len(pictographs := (character_class == CharacterClass.EMOJI).nonzero()[0]):
        is_text = get_section_table(Section.TEXT_PICTOGRAPHS).take(codes[pictographs], mode="clip")
        has_modifier = character_class.take(pictographs + 1, mode="clip") == CharacterClass.MARK
        is_content[pictographs] = ~is_text | has_modifier
    symbols = (
        (character_class == CharacterClass.STOP) | (character_class == CharacterClass.MARK)
    ).nonzero()[0]
    symbol_codes = codes.take(symbols)
    is_content[symbols] |= np.strings.isnumeric(symbol_codes.view("U1"))
    if ((symbol_codes == ord("<")) | (symbol_codes == ord(";"))).any():
        for start, end in find_markup(to_text(codes)):
            is_content[start:end] = False
    return is_content


def pack_words(words: list[str]) -> tuple[Ints, Ints, Ints]:
    """Concatenate `words`. Return their code points, and each word's start and end."""
    lengths = np.fromiter(map(len, words), np.intp, len(words))
    ends = lengths.cumsum()
    return to_code_points("".join(words)), ends - lengths, ends


def slice_spans(text: str, codes: Ints, starts: Ints, ends: Ints) -> list[str]:
    """Return `text[start:end]` for each span. No span holds a line end; one follows the last.

    Creating a string costs as much as segmenting its word, so equal spans share one object.
    """
    if len(starts) < _MIN_SHARED_SPANS:
        return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist())]  # noqa: B905
    words, inverse = slice_distinct_spans(codes, starts, ends)
    shared: list[str] = np.fromiter(words, object, len(words)).take(inverse).tolist()
    return shared


def slice_distinct_spans(codes: Ints, starts: Ints, ends: Ints) -> tuple[list[str], Ints]:
    """Return the strings of `slice_spans` with few repeats, and each span's index among them."""
    if not len(starts):
        return [], starts
    representatives, inverse = select_representative_rows(_compute_span_keys(codes, starts, ends))
    starts = starts.take(representatives)
    widths = ends.take(representatives) - starts + 1
    lines = codes.take(concatenate_ranges(starts, widths))
    lines[widths.cumsum() - 1] = NEWLINE
    return to_text(lines).split("\n")[:-1], inverse


def _compute_span_keys(codes: Ints, starts: Ints, ends: Ints) -> Ints:
    """Return for each span a key that only equal spans share."""
    # Up to four characters of the BMP fit in a key exactly. Adding 1 separates NUL from padding.
    units = np.empty(len(codes) + _KEY_UNITS, "<u2")
    np.add(codes, 1, units[: len(codes)], casting="unsafe")
    padding = starts - ends + _KEY_UNITS
    is_unshared = padding < 0
    if codes.max() >= _MAX_UNIT:
        is_unshared |= any_in_spans(codes >= _MAX_UNIT, starts, ends)
    keys = np.ndarray(len(codes), "<i8", units, 0, (2,)).take(starts)
    keys <<= padding << 4
    unshared = is_unshared.nonzero()[0]
    keys[unshared] = 1 + unshared  # no real key has 0 for its last unit
    unsigned_keys: Ints = keys.view(np.uint64)
    return unsigned_keys
