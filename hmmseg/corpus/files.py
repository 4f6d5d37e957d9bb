"""Read a file or standard input as blocks of decoded lines."""

import codecs
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, cast

from hmmseg.corpus.file_types import (
    DecompressionError,
    get_compression_suffix,
    identify_binary_format,
    is_spreadsheet,
    is_word_document,
    read_decompressed_chunks,
    strip_compression_suffix,
)
from hmmseg.errors import InputError, OptionError
lazy from hmmseg.corpus.office_files import read_paragraphs

type Source = str | os.PathLike[str]
"""A path, or "-" for standard input."""
type ByteCallback = Callable[[int], object]
"""Called with the size of each read."""

MAX_LINE_CHARACTERS = 50_000_000
BLOCK_BYTES = 1 << 20
FRAGMENT_CHARACTERS = 1 << 18
BOM = "\ufeff"
_COMMON_ENCODINGS = ("utf-8", "gb18030", "big5hkscs", "utf-16")
_BOM_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Table(NamedTuple):
    """The layout of a CSV, TSV or `.xlsx` file, and the index of the selected column."""

    delimiter: str
    names: list[str]
    column: int
    header_line: int
    has_bom: bool = False


class LinePiece(NamedTuple):
    """The part `text[start:stop]` of a long line. The rest of `text` is context."""

    start: int
    stop: int
    line_offset: int
    """The offset of `text[0]` in the line."""
    is_last: bool


class Block(NamedTuple):
    """Whole lines that each end in "\\n", the whole records of a `table`, or a `piece` of a line.

    The reading stages also pass on fragments: the start of a long line, with `line_count` 0.
    """

    text: str
    source: str
    first_line: int
    line_count: int
    table: Table | None = None
    is_continuation: bool = False
    """Whether an earlier block has the same source."""
    line_numbers: Sequence[int] | None = None
    """The source line of each line or record, where these do not count up from `first_line`."""
    unspaced_lines: Sequence[int] = ()
    """The indices of the sentences that the next sentence follows without whitespace."""
    piece: LinePiece | None = None
    lines_before: int = 0
    """The number of lines that precede this block in its output."""

    def split_lines(self) -> list[str]:
        """Return the lines, without the BOM that `cat` leaves at the start of each joined file."""
        return self.text.replace(f"\n{BOM}", "\n").removeprefix(BOM).split("\n")[:-1]

    def get_line_numbers(self) -> Sequence[int]:
        """Return the source line number of each line or record."""
        return self.line_numbers or range(self.first_line, self.first_line + self.line_count)


def get_source_name(source: Source) -> str:
    """Return the name of `source` for messages and document ids."""
    return "standard input" if source == "-" else os.fspath(source)


def as_sources(sources: Source | Iterable[Source]) -> list[Source]:
    """Convert one source or several to a list."""
    return [sources] if isinstance(sources, str | os.PathLike) else list(sources)


def get_file_size(source: Source) -> int | None:
    """Return the number of bytes that reading `source` will report, or None if it is unknown."""
    is_plain = source != "-" and os.path.isfile(source) and not get_compression_suffix(source)
    return os.path.getsize(source) if is_plain else None


def is_csv(source: Source) -> bool:
    """Return whether the name ends in `.csv`, before any compression suffix."""
    return strip_compression_suffix(source).endswith(".csv")


def read_blocks(
    source: Source,
    encoding: str = "utf-8",
    *,
    flag: str = "--encoding",
    on_bytes: ByteCallback | None = None,
    raw: bool = False,
    fragments: bool = False,
) -> Iterator[Block]:
    """Yield lines as soon as they arrive. The lines before an error are yielded before it.

    Args:
        flag: The option that a decoding error suggests.
        raw: Keep the BOM, CRLF and CR. By default the BOM is removed and lines end in LF.
        fragments: Yield the start of a long line before its end has been read.
    """
    name = get_source_name(source)
    pending: list[str] = []
    line_number, pending_size, is_line_open = 1, 0, False
    texts = _read_texts(source, encoding, on_bytes)
    try:
        for text in texts if raw else normalize_line_ends(texts):
            end = text.rfind("\n") + 1
            if raw:  # a final CR may be the first half of a CRLF
                end = max(end, text.rfind("\r", 0, -1) + 1)
            check_line_length(
                pending_size + (text.find("\n") if end else len(text)), name, line_number
            )
            if end:
                lines = "".join([*pending, text[:end]])
                pending, pending_size, is_line_open = [], 0, False
                yield (block := Block(lines, name, line_number, lines.count("\n")))
                line_number += block.line_count
                if raw:
                    line_number += lines.count("\r") - lines.count("\r\n")
            pending.append(text[end:])
            pending_size += len(text) - end
            if fragments and pending_size >= FRAGMENT_CHARACTERS:
                yield Block("".join(pending), name, line_number, 0)
                pending, pending_size, is_line_open = [], 0, True
    except UnicodeError as error:
        problem = f"not valid {encoding}; {_suggest_encoding(error, encoding, flag)}"
        raise InputError.at(name, line_number, problem) from None
    except DecompressionError as error:
        problem = f"the compressed data is truncated or corrupt ({error}); get a complete copy"
        raise InputError.at(name, line_number, problem) from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
    if pending_size or is_line_open:
        lines = "".join([*pending, "\n"])
        pending.clear()
        yield Block(lines, name, line_number, 1)


def check_line_length(character_count: int, source: str, line_number: int) -> None:
    """Raise InputError if `character_count` characters are too many to buffer for one line."""
    if character_count > MAX_LINE_CHARACTERS:
        problem = f"longer than {MAX_LINE_CHARACTERS:,} characters; split it into lines"
        raise InputError.at(source, line_number, problem)


def normalize_line_ends(texts: Iterable[str]) -> Iterator[str]:
    """Remove a leading BOM, and convert CRLF and CR to LF without waiting for the next text."""
    prefix = BOM
    for text in texts:
        text, prefix = text.removeprefix(prefix), "\n" if text.endswith("\r") else ""
        yield text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def iter_numbered_lines(blocks: Iterable[Block]) -> Iterator[tuple[int, str]]:
    """Yield each line's number and its text, without the line end."""
    for block in blocks:
        yield from enumerate(block.split_lines(), block.first_line)


def get_codec_name(encoding: str) -> str:
    """Return Python's canonical name for `encoding`, or raise OptionError."""
    try:
        "a".encode(encoding)  # unlike codecs.lookup, this rejects codecs that are not for text
    except LookupError, ValueError:
        raise OptionError(
            f"unknown encoding {encoding!r}; try one of {', '.join(_COMMON_ENCODINGS)}"
        ) from None
    return codecs.lookup(encoding).name


def _suggest_encoding(error: UnicodeError, encoding: str, flag: str) -> str:
    data = error.object[error.start :] if isinstance(error, UnicodeDecodeError) else b""
    for bom, name in _BOM_ENCODINGS.items():
        if data.startswith(bom) and name != get_codec_name(encoding):
            return f"it has a {name.upper()} byte order mark, so pass {flag} {name}"
    others = ", ".join(other for other in _COMMON_ENCODINGS if other != get_codec_name(encoding))
    return f"name the file's encoding with {flag}, such as {others}"


def _read_texts(source: Source, encoding: str, on_bytes: ByteCallback | None) -> Iterator[str]:
    """Yield non-empty pieces of text, up to the first byte that does not decode."""
    decoder = codecs.getincrementaldecoder(get_codec_name(encoding))()
    if is_word_document(source):
        yield from filter(None, ["".join(f"{text}\n" for text in read_paragraphs(source))])
        if on_bytes:
            on_bytes(os.path.getsize(source))
        return
    for index, data in enumerate(_read_chunks(source)):
        if index == 0:
            _check_not_binary(source, data)
        state, failure = decoder.getstate(), None
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            failure = error
            decoder.setstate(state)
            text = decoder.decode(data[: max(0, len(data) - len(error.object) + error.start)])
        if on_bytes:
            on_bytes(len(data))
        if text:
            yield text
        if failure:
            raise failure


def _check_not_binary(source: Source, head: bytes) -> None:
    if binary_format := identify_binary_format(head):
        description, remedy = binary_format
        if is_spreadsheet(source):
            description, remedy = "an Excel workbook", "name the column to read with --field"
        raise InputError(f"{get_source_name(source)} is {description}, not text; {remedy}")


def _read_chunks(source: Source) -> Iterator[bytes]:
    """Yield the bytes that a pipe holds now, or blocks of a file, and then an empty chunk."""
    with _open_source(source) as file:
        if suffix := get_compression_suffix(source):
            yield from read_decompressed_chunks(file, suffix, BLOCK_BYTES)
        else:
            size = BLOCK_BYTES // 16 + 1  # worker processes start only after the first block
            while data := file.read1(size):
                yield data
                size = BLOCK_BYTES if len(data) == size else size
    yield b""


def _open_source(source: Source) -> AbstractContextManager[io.BufferedIOBase]:
    if source != "-":
        return open(source, "rb")
    if sys.stdin is None:
        raise OSError("it is closed")
    return nullcontext(cast(io.BufferedIOBase, sys.stdin.buffer))
