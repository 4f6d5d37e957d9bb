"""The grammar of word lists with columns. A header, or else the cells, say what each holds."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise, repeat, zip_longest
from unicodedata import normalize

from hmmseg.corpus.formats import HAN, KNOWN_TAGS, TAG
from hmmseg.corpus.word_lines import (
    KNOWN_TAG,
    NO_FREQUENCY,
    NUMBER,
    Entry,
    is_enumeration,
    is_pinyin,
    parse_enumerations,
    parse_frequency,
    reject_ambiguous_points,
    sample_lines,
)
from hmmseg.errors import InputError, quote_text

type Rows = dict[int, list[str]]
"""The cells of each non-empty row, by line number."""

_MAX_TITLE_ROWS = 5
_MIN_BODY_ROWS = 2  # fewer rows do not show how the first row differs
_MAX_UNREPEATED_TAGS = 4
_COLUMN_ROLES = {
    name: role
    for role, names in {
        "word": "word words token term keyword entry name 词 词语 词汇 词条 单词 关键词 停用词 "
        "术语 名称 詞 詞語 詞彙 詞條 關鍵詞 術語",
        "count": "freq frequency count counts weight 词频 频率 频次 频数 次数 权重 詞頻 權重",
        "tag": "tag pos flag nature 词性 詞性",
        "other": "id index rank code label note category type pinyin 序号 编号 类别 分类 类型 "
        "备注 拼音 释义 极性 序號 編號 類別 備註",
    }.items()
    for name in names.split()
}
_CERTAIN_NAMES = frozenset(["word", "words", "词", "詞"])
_EMPTY_CELLS = frozenset(["", "NA", "N/A", "n/a", "NaN", "nan", "inf", "NULL", "None"])
_TAG_CELL = re.compile(rf"(?:\d+ )?({TAG})\.?(?:[,/] ?(?:{KNOWN_TAG})\.?)*")  # `n`, `n.`, `n/v`
TOTAL_LABEL = re.compile(r"(?i)\s*(?:(?:grand )?total|sum|[合总總小共][计計])[:：]?\s*")


def find_header(rows: Rows) -> int:
    """Return the line number of the header, or 0. Narrower rows above it are a title."""
    title_width = 0
    for (number, row), (_, next_row) in pairwise([*islice(rows.items(), _MAX_TITLE_ROWS), (0, [])]):
        cells = [cell.strip().lower() for cell in row]
        name_count = sum(cell in _COLUMN_ROLES for cell in cells)
        pairs = zip(cells, next_row, strict=False)
        is_above_number = any(cell and NUMBER.fullmatch(below.strip()) for cell, below in pairs)
        # One column name alone, such as 词汇, may be a word of the list.
        has_evidence = name_count > 1 or is_above_number or not _CERTAIN_NAMES.isdisjoint(cells)
        is_below_title = _count_filled(row) > title_width or number - 1 not in rows
        if name_count and has_evidence and is_below_title and not _has_number(row):
            return number
        if _has_number(row) and _count_filled(row) > 1:
            break
        title_width = max(title_width, _count_filled(row))
    return 0


def parse_table(rows: Rows, file_name: str, is_sheet: bool) -> Iterable[Entry]:
    """Parse rows that may start with a header. A sheet is a CSV, TSV or Excel file."""
    if header_number := find_header(rows):
        roles = [_COLUMN_ROLES.get(cell.strip().lower()) for cell in rows[header_number]]
        rows = {number: cells for number, cells in rows.items() if number > header_number}
        word, count, tag = (
            roles.index(r) if r in roles else None for r in ("word", "count", "tag")
        )
        word = _find_word_column(rows, roles, file_name) if word is None else word
        return _read_columns(rows, file_name, word, count, tag)
    if len(rows) == 1 and is_enumeration(line := ",".join(rows[min(rows)])):
        return parse_enumerations({min(rows): line})
    reject_title(rows, file_name, is_sheet)
    return parse_rows(rows, file_name, _find_word_column(rows, [], file_name), is_sheet)


def parse_rows(rows: Rows, name: str, word_column: int, is_sheet: bool) -> Iterable[Entry]:
    """The count and the tag are in the columns that hold the most numbers and the most tags."""
    columns = _sample_columns(rows)
    words = columns.pop(word_column, [])
    number_counts, tag_counts, known_counts = Counter[int](), Counter[int](), Counter[int]()
    for index, cells in columns.items():
        numbers = [parse_frequency(cell) for cell in cells if NUMBER.match(cell)]
        is_row_number = index < word_column and numbers == sorted(set(numbers))
        number_counts[index] = 0 if is_row_number else len(numbers)
        tag_counts[index] = _count_tags(cells, words)
        known_counts[index] = tag_counts[index] and sum(_parse_tag(c) in KNOWN_TAGS for c in cells)
    count_column, tag_column = (
        max(+counts, key=counts.__getitem__, default=None)
        for counts in (number_counts, +known_counts or tag_counts)
    )
    if is_sheet and tag_column is not None and not known_counts[tag_column]:
        label = next(filter(_parse_tag, columns[tag_column]))
        problem = (
            f"{quote_text(label)} in column {tag_column + 1} may be a tag or a note; "
            "add a header that names the columns, such as 'word', 'freq', 'tag' and 'note'"
        )
        raise InputError.at(name, min(rows), problem)
    return _read_columns(rows, name, word_column, count_column, tag_column)


def reject_title(rows: Rows, file_name: str, is_sheet: bool) -> None:
    """Raise InputError if the first row of a headerless table may be a title, not an entry."""
    numbers, body = [*rows], sample_lines(rows)
    if len(rows) <= _MIN_BODY_ROWS:
        return
    title, body = body[0], body[min(_MAX_TITLE_ROWS, len(body) - _MIN_BODY_ROWS) :]
    is_one_cell = _count_filled(title) == 1
    precedes_only_gap = numbers[0] + 1 < numbers[1] == numbers[-1] - len(numbers) + 2
    lacks_number = not _has_number(title) and all(map(_has_number, body))
    is_narrower = is_one_cell and min(map(_count_filled, body)) > 1
    if (is_one_cell and precedes_only_gap) or (is_sheet and (lacks_number or is_narrower)):
        problem = (
            f"{quote_text(' '.join(title).strip())} may be a title or an entry; "
            "delete it, or add a header row such as 'word' above the first entry"
        )
        raise InputError.at(file_name, numbers[0], problem)


def _count_filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _has_number(cells: Sequence[str]) -> bool:
    return any(NUMBER.fullmatch("".join(cell.split())) for cell in cells)


def _sample_columns(rows: Rows) -> dict[int, list[str]]:
    columns = zip_longest(*sample_lines(rows), fillvalue="")
    return {index: [*map(str.strip, cells)] for index, cells in enumerate(columns)}


def _count_tags(cells: Sequence[str], words: Sequence[str]) -> int:
    """Return 0 for a column of pinyin, or of translations, which seldom repeat."""
    pairs = [(tag, word) for tag, word in zip(map(_parse_tag, cells), words, strict=True) if tag]
    names = {tag for tag, _ in pairs}
    known_count = sum(tag in KNOWN_TAGS for tag, _ in pairs)
    reading_count = sum(tag not in KNOWN_TAGS and is_pinyin(tag, word) for tag, word in pairs)
    is_varied = len(names) > max(_MAX_UNREPEATED_TAGS, len(pairs) // 2)
    if 2 * reading_count >= len(pairs) or (is_varied and 2 * known_count < len(pairs)):
        return 0
    return len(pairs)


def _find_word_column(rows: Rows, roles: Sequence[str | None], file_name: str) -> int:
    """Return the first column of text, unless the words may just as well be in another."""
    han_counts = {}
    for index, column in _sample_columns(rows).items():
        cells = set(column) - _EMPTY_CELLS
        field_count = sum(bool(NUMBER.fullmatch(cell)) or cell in KNOWN_TAGS for cell in cells)
        if (
            2 * field_count < len(cells) + (index == 0)
            and cells
            and not any(roles[index : index + 1])
        ):
            han_counts[index] = sum(bool(HAN.search(cell)) for cell in cells)
    first, *others = han_counts or [0]
    other_counts = [han_counts[index] for index in others if han_counts[index]]
    is_ambiguous = len(other_counts) > 1 or sum(other_counts) > 2 * han_counts.get(first, 0)
    if is_ambiguous or (roles and rows and not han_counts):
        problem = "cannot tell which column holds the words; add a header that names it 'word'"
        raise InputError.at(file_name, min(rows), problem)
    return first


def _read_columns(rows: Rows, name: str, *columns: int | None) -> Iterable[Entry]:
    words, counts, tags = (
        [] if i is None else [row[i].strip() if i < len(row) else "" for row in rows.values()]
        for i in columns
    )
    reject_ambiguous_points(dict(zip(rows, counts, strict=False)), name)
    frequencies = [*map(parse_frequency, counts)]
    if len(frequencies) > 2 and any(map(TOTAL_LABEL.fullmatch, rows[max(rows)])):
        *others, total = (max(0, frequency) for frequency in frequencies)
        if total == sum(others) > 0:
            words.pop()
        elif total > max(others):
            problem = "this row may be a total or an entry; delete it, or move the entry up"
            raise InputError.at(name, max(rows), problem)
    # A 0 in a table is a count, a weight or a label. Only jieba's `word 0` bans the word.
    nonzero = [frequency or 1 for frequency in frequencies] or repeat(NO_FREQUENCY)
    return zip(rows, words, nonzero, [*map(_parse_tag, tags)] or repeat(""), strict=False)


def _parse_tag(cell: str) -> str:
    match = None if cell in _EMPTY_CELLS else _TAG_CELL.fullmatch(normalize("NFKC", cell))
    return match[1] if match else ""
