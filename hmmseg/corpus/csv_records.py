"""Read CSV, TSV and `.xlsx` tables as blocks of whole records, and write their cells."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from hmmseg.corpus.files import BOM, MAX_LINE_CHARACTERS, Block, Table
from hmmseg.errors import InputError, quote_text
lazy from hmmseg.arrays import iter_size_batches
lazy from hmmseg.corpus.office_files import iter_sheets

_DELIMITERS = ",;\t"
_BLOCK_CHARACTERS = 1 << 18
_MAX_HEADER_ROW = 30
_MAX_HEAD_CHARACTERS = 100_000
_SEPARATOR_LINE = re.compile(r'"?sep=([^\r\n])"?[\r\n]', re.IGNORECASE)
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?[0-9]+(?:\.[0-9]+)?")


class Row(NamedTuple):
    """A record's cells, its source text and its first line. It may span several lines."""

    cells: list[str]
    text: str
    line: int
    is_literal: bool = False
    """True for a TSV line whose quotation marks are text, not CSV quoting."""


def read_rows(texts: Iterable[str], delimiter: str, source: str, line: int) -> Iterator[Row]:
    """Parse `texts`, which hold whole lines. `line` is the number of the first."""
    lines = chain.from_iterable(io.StringIO(text, newline="") for text in texts)
    row_lines: list[str] = []
    unread_lines: deque[str] = deque()

    def iter_lines() -> Iterator[str]:
        while text := unread_lines.popleft() if unread_lines else next(lines, ""):
            row_lines.append(text)
            yield text

    csv.field_size_limit(MAX_LINE_CHARACTERS)
    while True:
        reader = csv.reader(iter_lines(), delimiter=delimiter, strict=True, skipinitialspace=True)
        try:
            for cells in reader:
                yield Row(cells, "".join(row_lines), line)
                line += len(row_lines)
                row_lines.clear()
            return
        except csv.Error as error:
            if delimiter != "\t":
                raise build_csv_error(source, line, error) from None
        # Spreadsheets quote TSV cells, but plain TSV has no quoting at all.
        yield Row(row_lines[0].rstrip("\r\n").split("\t"), row_lines[0], line, is_literal=True)
        line += 1
        unread_lines.extendleft(reversed(row_lines[1:]))
        row_lines.clear()


def build_csv_error(source: str, line: int, error: csv.Error) -> InputError:
    """Convert `error` to an InputError with a remedy."""
    problem = f"not valid CSV ({error}); close each quoted cell, and double the quotes in it"
    return InputError.at(source, line, problem)


def is_filled(cells: Sequence[str]) -> bool:
    """Return whether any cell has text. Spreadsheets save an empty row as delimiters alone."""
    return any(map(str.strip, cells))


def escape_formula(cell: str) -> str:
    """Prefix a space to text that a spreadsheet would evaluate: "=1+1" gives " =1+1"."""
    return f" {cell}" if cell.startswith(_FORMULA_START) and not _NUMBER.fullmatch(cell) else cell


def quote_cell(cell: str, delimiter: str) -> str:
    """Quote `cell` if it holds `delimiter`, a quotation mark or a line end."""
    if delimiter in cell or '"' in cell or "\n" in cell or "\r" in cell:
        return '"' + cell.replace('"', '""') + '"'
    return cell


def read_table_blocks(blocks: Iterator[Block], field: str, has_bom: bool) -> Iterator[Block]:
    """Regroup raw `blocks` into whole records. The first block ends with the header."""
    head, source = "", ""
    for block in blocks:  # on a pipe, a title row may arrive before the header
        head, source = head + block.text, block.source
        delimiter = _detect_delimiter(head.removeprefix(BOM), field)
        if delimiter or len(head) > _MAX_HEAD_CHARACTERS or head.count("\n") > _MAX_HEADER_ROW:
            break
    has_bom, head = has_bom or head.startswith(BOM), head.removeprefix(BOM)
    if not head.strip():
        return
    delimiter = delimiter or max(_DELIMITERS, key=head[:_MAX_HEAD_CHARACTERS].count)
    head_rows = _parse_head(head, delimiter)
    if not (header := _find_header(head_rows, field)):
        raise _build_missing_column_error(source, head_rows, field)
    rows = read_rows(chain([head], (block.text for block in blocks)), delimiter, source, 1)
    preamble = [*islice(rows, header[0] + 1)]
    table = _create_table(source, preamble[-1], header[1], delimiter, has_bom)
    yield from _build_blocks(source, table, preamble, rows)


def read_spreadsheet_blocks(path: str, field: str) -> Iterator[Block]:
    """Yield the rows of every sheet that has the column `field`, converted to one CSV table.

    Line numbers are row numbers, which continue from one sheet to the next.
    """
    table, first_head, row_count = None, None, 0

    def convert_rows(rows: Iterable[list[str]], column: int = -1, width: int = 0) -> Iterator[Row]:
        nonlocal row_count
        for cells in rows:
            row_count += 1
            cells += [""] * (width - len(cells))
            texts = (
                cell if index == column else escape_formula(cell)
                for index, cell in enumerate(cells)
            )
            yield Row(cells, ",".join(quote_cell(text, ",") for text in texts) + "\n", row_count)

    for _, rows in iter_sheets(path):
        head = [*islice(rows, _MAX_HEADER_ROW)]
        first_head = first_head or head
        if not (header := _find_header(head, field)):
            continue
        preamble = [*convert_rows(head[: header[0] + 1])]
        sheet_table = _create_table(path, preamble[-1], header[1], ",", has_bom=True)
        if table and sheet_table.names != table.names:
            raise InputError(
                f"{path} has the column {quote_text(field)} in sheets with different headers; "
                "save each sheet as a file of its own"
            )
        preamble, table = ([], table) if table else (preamble, sheet_table)
        records = convert_rows(chain(head[header[0] + 1 :], rows), table.column, len(table.names))
        yield from _build_blocks(path, table, preamble, records)
    if first_head and not table:
        raise _build_missing_column_error(path, first_head, field)


class TableJoiner:
    """Joins the records of several files under the header of the first."""

    def __init__(self) -> None:
        self._first: Block | None = None

    def join_blocks(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Drop a repeated header. Raise InputError if the layout is not the first file's."""
        for block in blocks:
            if not block.text:
                continue
            first = self._first = self._first or block
            if _get_layout(block) != _get_layout(first):
                problem = (
                    f"the header or format differs from that of {first.source}; "
                    "run once for each layout"
                )
                raise InputError.at(block.source, block.first_line, problem)
            if block is first or not block.table or block.is_continuation:
                yield block


def _get_layout(block: Block) -> tuple[str, list[str]] | None:
    return block.table and (block.table.delimiter, [*map(str.casefold, block.table.names)])


def _detect_delimiter(head: str, field: str) -> str | None:
    """Return the delimiter that Excel's `sep=` line declares, or one that reveals `field`."""
    declared = _SEPARATOR_LINE.match(head)
    headers = {
        delimiter: len(rows[header[0]])
        for delimiter in (declared[1] if declared else _DELIMITERS)
        if (header := _find_header(rows := _parse_head(head, delimiter), field))
    }
    return max(headers, key=headers.__getitem__, default=None)


def _parse_head(head: str, delimiter: str) -> list[list[str]]:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    lines = io.StringIO(head[:_MAX_HEAD_CHARACTERS], newline="")
    return [*islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), _MAX_HEADER_ROW)]


def _find_header(rows: list[list[str]], field: str) -> tuple[int, int] | None:
    """Return the (row, column) indices of the first cell that is `field` in any letter case."""
    for row_index, cells in enumerate(rows):
        names = [cell.strip() for cell in cells]
        for normalize in (str, str.casefold):
            if (name := normalize(field.strip())) in (candidates := [*map(normalize, names)]):
                return row_index, candidates.index(name)
    return None


def _create_table(source: str, header: Row, column: int, delimiter: str, has_bom: bool) -> Table:
    names = [cell.strip() for cell in header.cells]
    if names.count(names[column]) > 1:
        problem = f"more than one column {quote_text(names[column])}; rename the others"
        raise InputError.at(source, header.line, problem)
    return Table(delimiter, names, column, header.line, has_bom)


def _build_missing_column_error(source: str, rows: list[list[str]], field: str) -> InputError:
    # A title has fewer cells than the header, so the first of the widest rows is reported.
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in rows[:5]]
    index = widths.index(max(widths))
    names = ", ".join(quote_text(cell.strip()) for cell in rows[index][:10])
    problem = f"no column {quote_text(field)}; give --field a name from the header row: {names}"
    return InputError.at(source, index + 1, problem)


def _build_blocks(
    source: str, table: Table, preamble: list[Row], records: Iterable[Row]
) -> Iterator[Block]:
    batches = iter_size_batches(records, lambda row: len(row.text), _BLOCK_CHARACTERS)
    for rows in filter(None, chain([preamble], batches)):
        text, line_numbers = "".join(row.text for row in rows), [row.line for row in rows]
        yield Block(text, source, rows[0].line, len(rows), table, line_numbers=line_numbers)
