"""The boundary constraints that need no model: numbers, words, emoji, markup and punctuation.

The classes of two adjacent characters decide most positions, in one table lookup. The same lookup
flags the few pairs that trigger a longer rule, and each rule runs only at its triggers.
"""

import re
from itertools import pairwise, starmap

import numpy as np

from hmmseg.arrays import CHUNK_SIZE, Bools, Ints, any_in_spans, compute_run_offsets
from hmmseg.text import constraints
from hmmseg.text.addresses import constrain_addresses
from hmmseg.text.characters import (
    CHARACTER_CLASSES,
    KEYCAP,
    CharacterClass,
    normalize_characters,
    pack_words,
    to_text,
)
from hmmseg.text.connectors import constrain_connectors
from hmmseg.text.ignorable import ZERO_WIDTH_JOINER, classify_scripts, find_scripts
from hmmseg.text.markup import find_markup
from hmmseg.text.numerals import DECIMAL_START, find_han_decimals, has_decimal_word

RULES_VERSION = 2
"""Increment this whenever a rule, a character class or the normalization changes."""
REPEATED_CLASSES = CharacterClass.DASH, CharacterClass.ELLIPSIS, CharacterClass.POINT
"""A run of one of these is one token."""
CLASSES_WITH_RULES = bytes(
    [
        CharacterClass.DIGIT,
        CharacterClass.LETTER,
        CharacterClass.MARK,
        CharacterClass.FLAG,
        CharacterClass.LINK,
    ]
)
"""Classes that may trigger a rule which reads the characters themselves."""

_DIGIT, _LETTER, _LINK = CharacterClass.DIGIT, CharacterClass.LETTER, CharacterClass.LINK
_POINT, _COLON = CharacterClass.POINT, CharacterClass.COLON
_CLASS_COUNT = np.array(CharacterClass.COUNT, np.uint8)
_TRIGGER_BIT = np.array(0x80, np.uint8)
_KEYCAP_BASES = [*b"0123456789#*"]
_FULL_WIDTH = 0xFF00
_LOWER_CASE_BIT = 0x20
_MAX_UNIT_LETTERS = 4  # mmHg, kbps
_MIN_IDENTIFYING_DIGITS = 5
_MAX_RUN_LENGTH = 64

# Patterns are compiled at first use.
_HASH_END = r"(?<=[0-9])[a-fA-F]{1,6}+(?<=[0-9a-fA-F]{7})(?![A-Za-z])"
_UUID = r"(?<![0-9A-Za-z])[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}(?![0-9A-Za-z])"
_UUID_CONSTRAINTS = bytes(
    constraints.COMPOUND if index in (7, 8, 12, 13, 17, 18, 22, 23) else constraints.WORD
    for index in range(35)
)
_NEUTRAL_TONE = "˙"
_ZHUYIN = "[ㄅ-ㄯㆠ-ㆿ]"
TRIGGER_CHARACTERS = f"[<>{_NEUTRAL_TONE}]|{DECIMAL_START}"
"""A pattern for the triggers of rules that the character classes do not reveal."""

# Three classes whose two inner constraints differ from those of their pairs.
_SEQUENCES = [
    ((_DIGIT, _POINT, _DIGIT), constraints.NUMBER),
    ((_DIGIT, _COLON, _DIGIT), constraints.NUMBER),
    ((_LETTER, _POINT, _LETTER), constraints.FREE),
    ((_LETTER, CharacterClass.DASH, _DIGIT), constraints.FREE),
    ((_LETTER, CharacterClass.APOSTROPHE, _LETTER), constraints.WORD),
]


def _encode_pair(left: int, right: int) -> int:
    return left * CharacterClass.COUNT + right


_SEQUENCE_PAIRS = [_encode_pair(*sequence[:2]) for sequence, _ in _SEQUENCES]
_DIGIT_POINT = _encode_pair(_DIGIT, _POINT)
_DIGIT_COMMA = _encode_pair(_DIGIT, CharacterClass.COMMA)
_DIGIT_LETTER = _encode_pair(_DIGIT, _LETTER)
_POINT_LETTER = _encode_pair(_POINT, _LETTER)
_CONNECTOR_PAIRS = {_POINT_LETTER, *(_encode_pair(_LINK, k) for k in range(CharacterClass.COUNT))}
_IS_CONNECTOR = bytes(pair in _CONNECTOR_PAIRS for pair in range(256))
_CHARACTER_RULE_PAIRS = {_DIGIT_COMMA, _DIGIT_LETTER, *_CONNECTOR_PAIRS}
_TRIGGER_PAIRS = [*_SEQUENCE_PAIRS, *_CHARACTER_RULE_PAIRS]


def _build_pair_table() -> bytes:
    """Return each encoded pair's constraint and `_TRIGGER_BIT`, as a `bytes.translate` table."""
    table = np.full((CharacterClass.COUNT, CharacterClass.COUNT), constraints.PUNCTUATION, np.uint8)
    for group in ([CharacterClass.HAN, _DIGIT, _LETTER], [_LINK, _DIGIT, _LETTER]):
        table[np.ix_(group, group)] = constraints.FREE
    table[CharacterClass.SPACE] = table[:, CharacterClass.SPACE] = constraints.SPACE
    table[_DIGIT, [_DIGIT, CharacterClass.PERCENT]] = constraints.NUMBER
    table[_LETTER, [_LETTER, _DIGIT]] = constraints.WORD
    table[REPEATED_CLASSES, REPEATED_CLASSES] = constraints.REPEAT
    table.ravel()[_TRIGGER_PAIRS] |= _TRIGGER_BIT
    return table.tobytes()


_PAIR_TABLE = _build_pair_table()


def compute_rule_constraints(text: str, codes: Ints, character_class: Ints) -> Ints:
    """Return the constraint of the position after each character, as (N,) uint8.

    `text` ends with a line end; `codes` and `character_class` are its code points and their
    classes. Triggers are looked for in byte strings, which costs far less than a numpy call.
    """
    class_bytes = character_class.tobytes()
    own_classes = classes = character_class
    if has_marks := CharacterClass.MARK in class_bytes:
        own_classes = classify_scripts(codes, character_class)
        marks = (own_classes == CharacterClass.MARK).nonzero()[0]
        classes = _inherit_base_classes(codes, own_classes, marks)

    pair_codes = classes * _CLASS_COUNT
    followed = pair_codes[:-1]
    followed += classes[1:]
    flagged = bytearray(pair_codes).translate(_PAIR_TABLE)
    result: Ints = np.frombuffer(flagged, np.uint8)

    if not flagged.isascii():
        triggers = (result >= _TRIGGER_BIT).nonzero()[0]
        result &= ~_TRIGGER_BIT
        _apply_triggered_rules(text, codes, classes, pair_codes, triggers, result)
    if has_decimal_word(text):
        for start, end in find_han_decimals(text):
            result[start : end - 1] = constraints.NUMBER
    if _LETTER in class_bytes or _LINK in class_bytes:
        if "&" in text or "<" in text or ">" in text:
            _join_markup(text, result)
        if _NEUTRAL_TONE in text:
            _join_neutral_tones(text, result)
    if CharacterClass.FLAG in class_bytes:
        halves = (own_classes == CharacterClass.FLAG).nonzero()[0]
        result[halves[compute_run_offsets(halves) % 2 == 1] - 1] = constraints.EMOJI
    if has_marks:
        _constrain_marks(codes, character_class, classes, marks, result)
    return result


def has_trigger_classes(character_class: bytes) -> bool:
    """Return whether these classes trigger a rule that reads the characters themselves.

    A text without them and without `TRIGGER_CHARACTERS` has constraints that its classes decide.
    """
    if CharacterClass.MARK in character_class or CharacterClass.FLAG in character_class:
        return True
    return not _CHARACTER_RULE_PAIRS.isdisjoint(starmap(_encode_pair, pairwise(character_class)))


def mark_rule_decided_words(words: list[str]) -> Bools:
    """Mark the `words` that hold an address or five or more digits, in either width.

    The rules keep these whole without a model, and they may identify a person.
    """
    codes, starts, ends = pack_words([word + "\n" for word in words])
    codes = normalize_characters(codes)
    classes = CHARACTER_CLASSES.take(codes)
    is_address = compute_rule_constraints(to_text(codes), codes, classes) == constraints.ADDRESS
    digit_counts = np.append(0, (classes == _DIGIT).cumsum())
    is_long_number = digit_counts[ends] - digit_counts[starts] >= _MIN_IDENTIFYING_DIGITS
    is_decided: Bools = any_in_spans(is_address, starts, ends) | is_long_number
    return is_decided


def _apply_triggered_rules(
    text: str, codes: Ints, classes: Ints, pair_codes: Ints, triggers: Ints, result: Ints
) -> None:
    """Apply the rules whose first pair is at `triggers`. Chunks bound the temporary arrays."""
    chunks = []
    for first in range(0, len(triggers), CHUNK_SIZE):
        indices = triggers[first : first + CHUNK_SIZE]
        pairs = pair_codes.take(indices)
        _apply_sequences(text, codes, classes, indices, pairs, result)
        if True in (is_connector := pairs.tobytes().translate(_IS_CONNECTOR)):
            connectors = indices.compress(np.frombuffer(is_connector, bool))
            chunks.append((connectors, indices[pairs == _DIGIT_LETTER]))
    if chunks:  # every address has a connector, and addresses hold most connectors
        constrain_addresses(text, result)
    for connectors, digits in chunks:
        constrain_connectors(codes, classes, connectors, result)
        if len(digits):
            _join_compound_parts(codes, classes, digits, result)
        if len(connectors) > 3:
            _join_uuids(text, connectors, result)


def _apply_sequences(
    text: str, codes: Ints, classes: Ints, indices: Ints, pairs: Ints, result: Ints
) -> None:
    """Apply the rules for numbers and alphanumeric words. `pairs` are the pairs at `indices`."""
    pair_bytes = pairs.tobytes()
    for pair, (sequence, constraint) in zip(_SEQUENCE_PAIRS, _SEQUENCES, strict=True):
        if pair in pair_bytes:
            starts = indices[pairs == pair]
            starts = starts[classes[2:].take(starts) == sequence[2]]
            result[starts] = result[1:][starts] = constraint
    if _DIGIT_POINT in pair_bytes:
        _free_list_numbers(classes, indices[pairs == _DIGIT_POINT], result)
    if _DIGIT_COMMA in pair_bytes:
        _join_thousands(codes, classes, indices[pairs == _DIGIT_COMMA] + 1, result)
    if _DIGIT_LETTER in pair_bytes:
        digits = indices[pairs == _DIGIT_LETTER]
        _join_identifiers(text, codes, classes, digits, result)
        _join_exponents(codes, classes, digits + 1, result)


def _find_run_ends(classes: Ints, indices: Ints, step: int) -> Ints:
    """Return the first index past the run of equal classes at each of `indices`.

    `step` is 1 or -1. A run is followed for at most `_MAX_RUN_LENGTH` characters.
    """
    run_classes, ends = classes.take(indices), indices + step
    active = np.arange(len(ends))
    for _ in range(_MAX_RUN_LENGTH):
        if not len(active := active[classes.take(ends[active]) == run_classes[active]]):
            break
        ends[active] += step
    return ends


def _join_identifiers(text: str, codes: Ints, classes: Ints, digits: Ints, result: Ints) -> None:
    """Join each of `digits` to the letter after it, unless they may be a number and its unit."""
    before, after = _find_run_ends(classes, digits, -1), _find_run_ends(classes, digits + 1, 1)
    letters, letter_counts = codes.take(digits + 1), after - digits - 1
    is_joined = classes.take(before) == _LETTER  # H5N1, RTX4090Ti
    is_joined |= classes.take(after) == _DIGIT  # 6cff30a, 1920x1080
    is_joined |= letter_counts > _MAX_UNIT_LETTERS  # 3dsmax
    is_grade = (digits - before == 1) & (letter_counts == 1) & (letters - ord("A") < 26)
    is_joined |= is_grade & (result.take(before) < constraints.JOINED)  # 5G, but not 1.5V
    result[digits[is_joined]] = constraints.WORD
    for digit in digits[~is_joined & (after - before > 7)].tolist():
        if re.compile(_HASH_END).match(text, digit + 1):  # 123abcd
            result[digit] = constraints.WORD


def _join_compound_parts(codes: Ints, classes: Ints, digits: Ints, result: Ints) -> None:
    """Join each of `digits` to the letter after it in a compound: GPT-4o, v1_7b, 7b-chat."""
    if not len(digits := digits[result.take(digits) == constraints.FREE]):
        return
    before, after = _find_run_ends(classes, digits, -1), _find_run_ends(classes, digits + 1, 1)
    # After a digit and a hyphen, this is a range with a unit: 5-10kg.
    is_name = (classes.take(before - 1, mode="wrap") == _LETTER) | (codes.take(before) == ord("_"))
    is_joined = is_name & (result.take(before) == constraints.COMPOUND)
    is_joined |= result.take(after - 1) == constraints.COMPOUND
    result[digits[is_joined]] = constraints.WORD


def _join_uuids(text: str, connectors: Ints, result: Ints) -> None:
    """Join UUIDs, whose groups may look like numbers, units and ranges."""
    for hyphen in connectors[:-3][connectors[3:] - connectors[:-3] == 15].tolist():
        start = hyphen - 8
        if result[hyphen] != constraints.ADDRESS and re.compile(_UUID).match(text, start):
            result.data[start : start + len(_UUID_CONSTRAINTS)] = _UUID_CONSTRAINTS


def _join_exponents(codes: Ints, classes: Ints, letters: Ints, result: Ints) -> None:
    """Join 6.02E23 and 1e-5. Each of `letters` follows a digit."""
    if len(letters := letters[codes.take(letters) | _LOWER_CASE_BIT == ord("e")]):
        has_sign = (codes[letters + 1] == ord("-")) | (codes[letters + 1] == ord("+"))
        is_exponent = classes[letters + 1 + has_sign] == _DIGIT
        letters, has_sign = letters[is_exponent], has_sign[is_exponent]
        result[letters - 1] = result[letters] = result[letters + has_sign] = constraints.NUMBER


def _free_list_numbers(classes: Ints, digits: Ints, result: Ints) -> None:
    """Let the model decide whether the `1.` of a list item is one token, as in People's Daily."""
    before = classes[digits - 1 - (classes[digits - 1] == _DIGIT)]
    is_item = (before == CharacterClass.SPACE) | (before == CharacterClass.STOP)
    is_item |= before == _COLON
    is_item &= (result[digits] < constraints.JOINED) & (classes[digits + 2] != _POINT)
    result[digits[is_item]] = constraints.FREE


def _join_thousands(codes: Ints, classes: Ints, commas: Ints, result: Ints) -> None:
    """Join at each of `commas` that has one to three digits before it and exactly three after."""
    for offset in (1, 2, 3):
        if not len(commas := commas[classes[offset:].take(commas) == _DIGIT]):
            return
    has_long_group = np.logical_and.reduce(
        [classes.take(commas - offset, mode="wrap") == _DIGIT for offset in (2, 3, 4)]
    )
    has_long_group |= classes[commas + 4] == _DIGIT
    # Between half-width digits, a full-width comma separates the items of a list.
    is_list = (codes[commas] > _FULL_WIDTH) & (codes[commas + 1] < _FULL_WIDTH)
    commas = commas[~(has_long_group | is_list)]
    result[commas - 1] = result[commas] = constraints.NUMBER


def _join_markup(text: str, result: Ints) -> None:
    items = result.data  # for a few items, several times faster than the array
    for start, end in find_markup(text):
        if items[end - 2] == items[end - 1] == constraints.ADDRESS:  # the &amp; of a URL's query
            continue
        items[start : end - 1] = bytes([constraints.MARKUP]) * (end - 1 - start)
        for edge in (start - 1, end - 1):
            if items[edge] not in (constraints.SPACE, constraints.MARKUP):
                items[edge] = constraints.PUNCTUATION


def _join_neutral_tones(text: str, result: Ints) -> None:
    """Join Zhuyin's neutral tone mark, which precedes or follows its syllable."""
    for match in re.finditer(f"{_NEUTRAL_TONE}{_ZHUYIN}", text):
        result[match.start()] = constraints.WORD
    for match in re.finditer(f"{_NEUTRAL_TONE}(?<={_ZHUYIN}.)", text):
        result[match.start() - 1] = constraints.WORD


def _inherit_base_classes(codes: Ints, classes: Ints, marks: Ints) -> Ints:
    """Return `classes` with each of `marks` in the class of its base, so that rules skip it."""
    classes = classes.copy()
    bases = marks - compute_run_offsets(marks) - 1
    has_base = classes[bases] != CharacterClass.SPACE
    if len(keycaps := bases[codes[marks] == KEYCAP]):
        classes[keycaps[np.isin(codes[keycaps], _KEYCAP_BASES)]] = CharacterClass.EMOJI
    # A skin tone or an accent with no base is a symbol of its own.
    classes[marks] = np.where(has_base, classes[bases], CharacterClass.STOP)
    return classes


def _constrain_marks(
    codes: Ints, table_classes: Ints, classes: Ints, marks: Ints, result: Ints
) -> None:
    """Join `marks` to their bases. `table_classes` are the classes before any was inherited."""
    # The model reads a subscript as a digit, and would join it to a Han character as in 2月.
    scripts = find_scripts(codes, table_classes)
    result[scripts[table_classes[scripts + 1] == CharacterClass.HAN]] = constraints.PUNCTUATION
    result[marks[classes[marks - 1] != CharacterClass.SPACE] - 1] = constraints.MARK
    joiners = marks[(codes[marks] == ZERO_WIDTH_JOINER) & (classes[marks] == CharacterClass.EMOJI)]
    result[joiners[classes[joiners + 1] == CharacterClass.EMOJI]] = constraints.EMOJI
