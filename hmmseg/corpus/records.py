"""Locate one field in each JSON Lines or CSV record, and keep the text around it."""

import json
import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from hmmseg.corpus.csv_records import Row, is_filled, read_rows
from hmmseg.corpus.files import Block, Table
from hmmseg.errors import InputError, quote_text

# Numbers are skipped, never converted: a long one would be rejected or rounded.
_DECODER = json.JSONDecoder(parse_int=bool, parse_float=bool, strict=False)
_OPENING = re.compile(r'\s*\{\s*(?=["}])')
_COLON = re.compile(r"\s*:\s*")
_SEPARATOR = re.compile(r'\s*(?:,\s*(?=")|(?=\}))')
_CLOSING = re.compile(r"\}\s*\Z")
_SPACES = re.compile(" *")


class Record(NamedTuple):
    """The text of a record, split around the value of a field.

    `value` is None for JSON's null. `line` is None for a header or a blank line.
    """

    before: str
    value: str | None
    after: str
    line: int | None = None
    keys: Container[str] = ()
    """The keys of a JSON object."""
    is_quoted: bool = False
    """Whether the CSV cell was in quotation marks."""


def iter_records(block: Block, field: str, new_field: str | None = None) -> Iterator[Record]:
    """Yield the records of `block`. Raise InputError at the first invalid one.

    With `new_field`, a record is split at that key or at a new last column instead, and its value
    is still that of `field`.
    """
    line = block.first_line
    try:
        if table := block.table:
            rows = read_rows([block.text], table.delimiter, block.source, line)
            for line, row in zip(block.get_line_numbers(), rows, strict=True):
                record = _split_row(row, line, table)
                yield _append_column(record, row, table, new_field) if new_field else record
        else:
            for line, text in enumerate(block.split_lines(), block.first_line):
                yield _split_object(text, line, field, new_field)
    except ValueError as problem:
        raise InputError.at(block.source, line, str(problem)) from None


def _split_row(row: Row, line: int, table: Table) -> Record:
    text = row.text.rstrip("\r\n")
    if line <= table.header_line or not is_filled(row.cells):
        return Record(text, None, "")
    if len(row.cells) <= table.column or is_filled(row.cells[len(table.names) :]):
        raise ValueError(
            f"{len(row.cells)} cells where the header has {len(table.names)}; give each column "
            f"a cell, and put quotes around a cell that holds {table.delimiter!r}"
        )
    start = end = -1
    is_quoted = False
    for cell in row.cells[: table.column + 1]:
        start = end = end + 1
        if not row.is_literal:  # the parser skipped leading spaces, and removed any quoting
            end = _skip_pattern(_SPACES, text, start)
            is_quoted = text.startswith('"', end)
        end += len(cell) + (cell.count('"') + 2 if is_quoted else 0)
    value = row.cells[table.column] if is_quoted else text[start:end]
    return Record(text[:start], value, text[end:], line, is_quoted=is_quoted)


def _append_column(record: Record, row: Row, table: Table, name: str) -> Record:
    text = row.text.rstrip("\r\n")
    if record.line is None:
        # The header is the only row before the records whose cells are the names.
        is_header = [cell.strip() for cell in row.cells] == table.names
        return Record(f"{text}{table.delimiter}{name}" if is_header else text, None, "")
    missing_count = len(table.names) - len(row.cells)
    text = text.rsplit(table.delimiter, max(0, -missing_count))[0]  # surplus cells are blank
    return Record(
        text + table.delimiter * (max(0, missing_count) + 1), record.value, "", record.line
    )


def _split_object(text: str, line: int, field: str, new_field: str | None) -> Record:
    """Raise ValueError, with a message for the user, unless `field` holds a string or null."""
    if not text.strip():
        return Record(text, None, "")
    spans = {}
    try:
        position = _skip_pattern(_OPENING, text, 0)
        while text[position] != "}":
            key, position = _DECODER.raw_decode(text, position)
            start = _skip_pattern(_COLON, text, position)
            value, end = _DECODER.raw_decode(text, start)
            spans[key] = start, value, end
            position = _skip_pattern(_SEPARATOR, text, end)
        _skip_pattern(_CLOSING, text, position)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"not a JSON object (see column {error.colno}); "
            "--field needs one object on each line, or a table with a header row"
        ) from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply; flatten the record") from None
    if field not in spans:
        names = ", ".join(map(quote_text, list(spans)[:10])) or "none"
        raise ValueError(
            f"no field {quote_text(field)}; give --field one that the record has: {names}"
        )
    start, value, end = spans[field]
    if value is None:
        return Record(text, None, "", line, spans)
    if not isinstance(value, str):
        raise ValueError(
            f"the field {quote_text(field)} is not a string; give --field one that holds text"
        )
    if new_field in spans:
        start, _, end = spans[new_field]
    elif new_field:
        before = f'{text[:position].rstrip()}, "{new_field}": '
        return Record(before, value, text[position:], line, spans)
    return Record(text[:start], value, text[end:], line, spans)


def _skip_pattern(pattern: re.Pattern[str], text: str, position: int) -> int:
    if match := pattern.match(text, position):
        return match.end()
    raise json.JSONDecodeError("unexpected text", text, position)
