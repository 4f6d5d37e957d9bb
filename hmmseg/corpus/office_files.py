"""Read `.docx` and `.xlsx` files with the libraries of the extra `hmmseg[documents]`."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time

lazy import docx
lazy import openpyxl
lazy from docx.oxml.ns import qn

from hmmseg.errors import InputError

# Deleted and moved text, the pinyin above a character, and the second copy of each text box,
# which Word stores as a fallback for old versions.
_UNREAD_PATH = ".//w:del | .//w:moveFrom | .//w:rt | .//*[local-name() = 'Fallback']"


def read_paragraphs(path: str | os.PathLike[str]) -> list[str]:
    """Return the paragraphs of a Word document in order, including those in tables."""
    with _report_failure(path, ".docx"), open(path, "rb") as file:
        body = docx.Document(file).element.body
    if body.xpath(".//w:altChunk"):
        raise InputError(
            f"{os.fspath(path)} embeds its text as HTML or another format; "
            "open it in Word and save it again as .docx"
        )
    for element in body.xpath(_UNREAD_PATH):
        element.clear()
    for page_break in body.xpath(".//w:br[@w:type]"):  # python-docx would join the text around it
        page_break.attrib.clear()
    # Runs nest to any depth in links, fields and insertions. A text box has its own paragraphs.
    texts: dict[object, list[str]] = {paragraph: [] for paragraph in body.iter(qn("w:p"))}
    for run in body.iter(qn("w:r"), qn("m:t")):
        texts.get(next(run.iterancestors(qn("w:p")), None), []).append(run.text or "")
    return ["".join(parts).strip("\n") for parts in texts.values()]


def iter_sheets(path: str | os.PathLike[str]) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Yield each visible sheet's title and rows of text. A formula gives its stored value."""
    with (
        _report_failure(path, ".xlsx"),
        open(path, "rb") as file,
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook,
    ):
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                # Some exporters store wrong dimensions, which would hide rows.
                sheet.reset_dimensions()  # type: ignore[union-attr, attr-defined, unused-ignore]
                yield sheet.title, _format_rows(path, iter(sheet.iter_rows(values_only=True)))


def _format_rows(
    path: str | os.PathLike[str], rows: Iterator[tuple[object, ...]]
) -> Iterator[list[str]]:
    with _report_failure(path, ".xlsx"):
        for row in rows:
            yield [*map(_format_cell, row)]


def _format_cell(value: object) -> str:
    if isinstance(value, str):
        # openpyxl leaves the escape with which Excel stores a CR.
        return value.replace("_x000D_", "\r")
    if isinstance(value, datetime) and value.time() == time.min:
        return value.date().isoformat()
    return "" if value is None else str(value)


@contextmanager
def _report_failure(path: str | os.PathLike[str], suffix: str) -> Iterator[None]:
    name = os.fspath(path)
    try:
        yield
    except ImportError:
        raise InputError(
            f"reading {name} needs the extra `documents`; run pip install '.[documents]' "
            "in hmmseg's directory"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
    except Exception as error:  # the ZIP and XML layers raise many unrelated types
        raise InputError(
            f"{name} is not a valid {suffix} file ({error}); "
            f"save it again as {suffix}, without a password"
        ) from None
