"""Rewrite one field of JSON Lines or CSV records, and copy the text around it."""

import json
from collections.abc import Callable, Iterable, Iterator

from hmmseg.corpus.csv_records import escape_formula, quote_cell
from hmmseg.corpus.files import BOM, Block, Table
from hmmseg.corpus.records import Record, iter_records
from hmmseg.errors import InputError

encode_json = json.JSONEncoder(ensure_ascii=False).encode


def rewrite_records(
    blocks: list[Block],
    field: str,
    transform: Callable[[list[str]], Iterable[str]],
    *,
    as_json: bool = False,
    identify: bool = False,
    new_field: str | None = None,
) -> Iterator[tuple[bytes, InputError | None]]:
    """Yield each block's records up to its first invalid one, and the error for that one.

    Args:
        transform: Called once; returns a new value for each old one.
        as_json: The new values are JSON, not text.
        identify: Add the keys "path" and "line" to the JSON objects that have neither.
        new_field: Add the new values under this key or column, and keep `field`.
    """
    parsed = [_parse_block(block, field, new_field) for block in blocks]
    old_values = [r.value for records, _ in parsed for r in records if r.value is not None]
    values = iter(transform(old_values) if old_values else ())
    for block, (records, error) in zip(blocks, parsed, strict=True):
        table = block.table
        lines = [BOM] if table and table.has_bom and not block.is_continuation else []
        for record in records:
            if record.value is None:
                value = ""
            elif table:
                value = _format_cell(next(values), record, table)
            else:
                value = next(values) if as_json else encode_json(next(values))
            line = f"{record.before}{value}{record.after}\n"
            if identify and record.keys and "path" not in record.keys and "line" not in record.keys:
                line = add_identity(line, block.source, record.line or 0)
            lines.append(line)
        # Only a JSON escape can introduce a lone surrogate, and this writes it back as one.
        yield "".join(lines).encode("utf-8", "backslashreplace"), error


def add_identity(json_object: str, source: str, line: int) -> str:
    """Prepend the keys "path" and "line" to a non-empty JSON object."""
    return json_object.replace("{", f'{{"path": {encode_json(source)}, "line": {line}, ', 1)


def _parse_block(
    block: Block, field: str, new_field: str | None
) -> tuple[list[Record], InputError | None]:
    records: list[Record] = []
    try:
        records.extend(iter_records(block, field, new_field))
    except InputError as error:
        return records, error
    return records, None


def _format_cell(value: str, record: Record, table: Table) -> str:
    value = escape_formula(value)
    if not value and len(table.names) == 1:
        return '""'  # a blank line is no record
    if table.delimiter == "\t" and not record.is_quoted and value.isprintable():
        return value  # plain TSV has no quoting
    return quote_cell(value, table.delimiter)
