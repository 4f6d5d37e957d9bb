"""Write tokens as JSON Lines, BMES or CoNLL-U."""

from collections.abc import Collection, Iterator
lazy import json

import numpy as np

from hmmseg.arrays import Bools, Ints, concatenate_ranges, sort_unique
from hmmseg.engine.analyzer import TokenArrays
from hmmseg.model.edge_scores import TAGS
from hmmseg.output.columns import Column, TokenWindow, encode_utf8, iter_windows
from hmmseg.text.characters import CharacterClass, to_text

JSONL_OPENING, JSONL_CLOSING = '{"tokens": [', "]}"
_JSON_TOKEN_OPENING = '{"text": "'
_JSON_TOKEN_SEPARATOR = f"}}, {_JSON_TOKEN_OPENING}"
_JSON_SHORT_ESCAPES = {"\\": "\\\\", '"': '\\"', "\b": "\\b", "\t": "\\t", "\f": "\\f", "\r": "\\r"}

_UNIVERSAL_TAGS = frozenset(
    "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()
)
# The universal tag of a PKU or jieba tag from a dictionary: by the whole tag, else by its initial.
_UNIVERSAL_BY_TAG = {
    tag: universal
    for universal, tags in {
        "PROPN": "nr nrf nrg nrt nrfg ns nt nz",
        "NOUN": "n an vn f i j l q s t",
        "VERB": "v",
        "ADJ": "a b z",
        "ADV": "d ad vd",
        "NUM": "m",
        "PRON": "r",
        "ADP": "p",
        "CCONJ": "c",
        "PART": "h k u y",
        "INTJ": "e o",
        "PUNCT": "w",
        "X": "eng nx",
    }.items()
    for tag in tags.split()
}
_NO_BREAK_SPACE, _IDEOGRAPHIC_SPACE = 0xA0, 0x3000


def render_jsonl(
    tokens: TokenArrays,
    line_ends: Ints | None = None,
    opening: str = JSONL_OPENING,
    closing: str = JSONL_CLOSING,
    line_offset: int = 0,
) -> Iterator[bytes]:
    """Write one JSON value a line. Offsets count code points from `line_offset` in each line."""
    openings = Column.from_strings(opening, opening + _JSON_TOKEN_OPENING)
    closings = Column.from_strings(f"{closing}\n", f"}}{closing}\n")
    # The cost is per column, so the last column of a token also opens the next token.
    tag_suffix = _JSON_TOKEN_SEPARATOR if tokens.confidence is None else ""
    end_suffix = tag_suffix if tokens.tags is None else ""
    for window in iter_windows(tokens, line_ends):
        origins = window.repeat_per_token(window.line_starts - line_offset)
        columns = [
            Column.from_spans(tokens.segmentation.codes, window.starts, window.ends, _encode_json),
            Column.from_numbers(window.starts - origins, '", "start": '),
            Column.from_numbers(window.ends - origins, ', "end": ', end_suffix),
            *window.format_tags(lambda tag: f', "pos": {json.dumps(tag)}{tag_suffix}'),
            *window.format_confidence(', "confidence": ', _JSON_TOKEN_SEPARATOR),
        ]
        columns[-1].lengths[window.closing_rows] -= len(_JSON_TOKEN_SEPARATOR)
        yield window.join_columns(
            [openings.take(window.has_tokens)], columns, closings.take(window.has_tokens)
        )


def _encode_json(codes: Ints) -> tuple[bytes, Ints]:
    """An `Encoder` that escapes the content of JSON strings. No token holds a line feed."""
    data, widths = encode_utf8(codes)
    # Beyond what JSON requires: terminal controls, and what some readers take as line ends.
    is_escaped = (codes < 0x20) & (codes != 10) | (codes == ord('"')) | (codes == ord("\\"))
    is_escaped |= (codes - 0x7F < 0xA0 - 0x7F) | (codes - 0x2028 < 2)
    indices = is_escaped.nonzero()[0]
    escaped_codes = codes.take(indices)
    # Backslashes come first, because the other escapes add more.
    for character in sorted(to_text(sort_unique(escaped_codes)), key=lambda each: each != "\\"):
        escape = _JSON_SHORT_ESCAPES.get(character) or f"\\u{ord(character):04x}"
        data = data.replace(character.encode(), escape.encode())
        widths[indices[escaped_codes == ord(character)]] = len(escape)
    return data, widths


def render_bmes(tokens: TokenArrays) -> Iterator[bytes]:
    """Write a character, a TAB and its tag on each line, and a blank line after each input line."""
    segmentation, line_end = tokens.segmentation, Column.from_strings("\n")
    suffix = "\n" if tokens.tags is None else ""
    position_tags = Column.from_strings(*(f"\t{tag}{suffix}" for tag in TAGS))
    for window in iter_windows(tokens):
        lengths = window.ends - window.starts
        indices = concatenate_ranges(window.starts, lengths)
        rows = np.arange(len(lengths)).repeat(lengths)
        is_visible = segmentation.character_class.take(indices) != CharacterClass.SPACE
        indices, rows = indices[is_visible], rows[is_visible]
        is_first, is_last = (
            indices == window.starts.take(rows),
            indices + 1 == window.ends.take(rows),
        )
        columns = [
            Column.from_spans(segmentation.codes, indices, indices + 1),
            position_tags.take(2 * is_first + is_last),
            *(tags.take(rows) for tags in window.format_tags("-{}\n".format)),
        ]
        row_counts = np.diff(rows.searchsorted(window.row_counts.cumsum()), prepend=0)
        yield window.join_columns([], columns, line_end, row_counts)


def render_conllu(
    tokens: TokenArrays, sentence_ids: Ints, is_unspaced: Bools, model_tags: Collection[str]
) -> Iterator[bytes]:
    """Write a sentence for each line that has tokens. MISC records the spacing.

    `sentence_ids` and `is_unspaced` have one item for each line. The latter marks the sentences
    that the next one follows without whitespace.
    """
    if not len(tokens.starts):
        return
    # A TAB or an unusual line end would break its row.
    codes = tokens.segmentation.codes.copy()
    is_space = tokens.segmentation.character_class == CharacterClass.SPACE
    codes[is_space & (codes != _NO_BREAK_SPACE) & (codes != _IDEOGRAPHIC_SPACE)] = ord(" ")
    # Another tag set may share a few names with the universal one, with other meanings.
    is_universal = _UNIVERSAL_TAGS.issuperset(model_tags)
    line_end, empty_fields = Column.from_strings("\n"), "\t_\t_\t_\t_\t"

    def format_tag(tag: str) -> str:
        return f"\t_\t{_format_tag_fields(tag, is_universal)}{empty_fields}"

    for window in iter_windows(tokens):
        # A long sentence spans windows, and only the first of them needs its text.
        opens = window.has_tokens & (window.first_tokens >= window.rows.start)
        starts = tokens.starts.take(window.first_tokens, mode="clip")
        ends = tokens.ends.take(window.last_tokens)
        starts, ends = (np.where(opens, each, window.starts[0]) for each in (starts, ends))
        opening = [
            Column.from_numbers(sentence_ids[window.lines], "# sent_id = ", "\n# text = "),
            Column.from_spans(codes, starts, ends),
            line_end,
        ]
        token_indices = np.arange(window.rows.start, window.rows.stop)
        word_ids = token_indices - window.repeat_per_token(window.first_tokens) + 1
        next_starts = tokens.starts.take(token_indices + 1, mode="clip")
        columns = [
            Column.from_numbers(word_ids, suffix="\t"),
            Column.from_spans(codes, window.starts, window.ends),
            *(window.format_tags(format_tag) or [Column.from_strings(f"\t_\t_\t_{empty_fields}")]),
            *window.format_confidence("Confidence="),
            _format_spacing(tokens, window, word_ids == 1, next_starts, is_unspaced[window.lines]),
        ]
        opening = [column.mask(window.has_tokens) for column in opening]
        yield window.join_columns(opening, columns, line_end.mask(window.has_tokens))


def _format_tag_fields(tag: str, is_universal: bool) -> str:
    """Return UPOS and XPOS. With a universal model, a dictionary's tag gets its nearest UPOS."""
    if not is_universal:
        return f"_\t{tag}"
    if tag in _UNIVERSAL_TAGS:
        return f"{tag}\t_"
    initial = tag[0] if len(tag) <= 3 else ""
    return f"{_UNIVERSAL_BY_TAG.get(tag) or _UNIVERSAL_BY_TAG.get(initial, 'X')}\t{tag}"


def _format_spacing(
    tokens: TokenArrays, window: TokenWindow, is_first: Bools, next_starts: Ints, is_unspaced: Bools
) -> Column:
    """Return the end of each row. One space after a token, or a line end, needs no attribute."""
    codes, starts, ends = tokens.segmentation.codes, window.starts, window.ends
    closing = window.closing_rows
    before = np.where(is_first, window.repeat_per_token(window.line_starts), starts)
    after = next_starts.copy()
    after[closing] = window.repeat_per_token(window.line_ends)[closing]
    values = ["", "SpaceAfter=No"]
    choices = (after == ends).astype(np.intp)
    is_default = (after == ends) | ((after == ends + 1) & (codes[ends] == ord(" ")))
    is_default[closing] = choices[closing] == 1
    choices[closing] &= window.repeat_per_token(is_unspaced)[closing]
    for row in (~is_default | (before < starts)).nonzero()[0].tolist():
        leading = to_text(codes[before[row] : starts[row]])
        trailing = "" if is_default[row] else to_text(codes[ends[row] : after[row]])
        attributes = [
            _format_spaces("SpacesBefore", leading),
            _format_spaces("SpacesAfter", trailing),
            values[choices[row]],
        ]
        choices[row] = len(values)
        values.append("|".join(filter(None, attributes)))
    if tokens.confidence is None:
        return Column.from_strings(*(f"{value or '_'}\n" for value in values)).take(choices)
    return Column.from_strings(*(f"{value and '|'}{value}\n" for value in values)).take(choices)


def _format_spaces(attribute: str, spaces: str) -> str:
    """UD has no escape for other whitespace, such as U+3000, and MISC must not end with it."""
    escaped = "".join(r"\t" if space == "\t" else r"\s" for space in spaces)
    return spaces and f"{attribute}={escaped}"
