"""Read documents: the files of a directory, or one field of each record in a file."""

import os
import stat
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from hmmseg.corpus.file_types import (
    get_compression_suffix,
    is_spreadsheet,
    strip_compression_suffix,
)
from hmmseg.corpus.files import (
    BOM,
    Block,
    ByteCallback,
    Source,
    as_sources,
    get_codec_name,
    get_file_size,
    get_source_name,
    normalize_line_ends,
    read_blocks,
)
from hmmseg.errors import InputError
lazy from hmmseg.corpus.csv_records import read_spreadsheet_blocks, read_table_blocks
lazy from hmmseg.corpus.line_transforms import (
    cut_long_lines,
    split_blocks_into_sentences,
    unwrap_blocks,
    unwrap_text,
)
lazy from hmmseg.corpus.records import iter_records

type FileId = tuple[int, int]
"""A device number and an inode number."""

# Dot files, and the files that Office, Windows and macOS archives hide by other means.
_HIDDEN_PREFIXES = (".", "~$")
_HIDDEN_NAMES = frozenset(["Thumbs.db", "desktop.ini", "__MACOSX"])
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


class InputFile(NamedTuple):
    """A source to read. `size` is in bytes, and is None for a stream or a compressed file."""

    path: str
    size: int | None
    relative_path: str | None = None
    """The path below the directory in which the file was found."""
    problem: str | None = None
    """Why a directory entry cannot be read."""


class Document(NamedTuple):
    """A file or a record. A large file is several consecutive documents of whole lines."""

    text: str
    source: str
    line: int | None = None
    """The line of a record."""
    is_continuation: bool = False
    """Whether `text` continues the previous document."""

    @property
    def id(self) -> str:
        """The path of a file, or "path:line" for a record."""
        return self.source if self.line is None else f"{self.source}:{self.line}"


def list_files(
    sources: Source | Iterable[Source], exclude: Iterable[Source] = ()
) -> list[InputFile]:
    """Replace each directory by its files, recursively, in sorted order and without hidden ones.

    The subdirectories in `exclude` are skipped.
    """
    excluded = {_get_file_id(os.stat(path)) for path in exclude if os.path.isdir(path)}
    files = []
    for path in (os.fspath(source) for source in as_sources(sources)):
        if path == "-" or not os.path.isdir(path):
            files.append(InputFile(path, get_file_size(path)))
        elif found := [*_walk_directory(path, "", {*excluded, _get_file_id(os.stat(path))})]:
            files += found
        else:
            raise InputError(f"the directory {path} has no files; name one that holds text files")
    return files


def _get_file_id(status: os.stat_result) -> FileId:
    return status.st_dev, status.st_ino


def _walk_directory(path: str, relative_path: str, visited: set[FileId]) -> Iterator[InputFile]:
    """`visited` holds the directories to skip, which ends cycles of symbolic links."""
    try:
        names = sorted(os.listdir(path))
    except OSError as error:
        yield InputFile(path, 0, relative_path or os.curdir, error.strerror)
        return
    prefix, relative_prefix = os.path.join(path, ""), os.path.join(relative_path, "")
    for name in names:
        if name.startswith(_HIDDEN_PREFIXES) or name in _HIDDEN_NAMES:
            continue
        child, relative_child = prefix + name, relative_prefix + name
        try:
            status = os.stat(child)
        except OSError as error:
            yield InputFile(child, 0, relative_child, error.strerror)
            continue
        if stat.S_ISREG(status.st_mode):
            size = None if get_compression_suffix(name) else status.st_size
            yield InputFile(child, size, relative_child)
        elif not stat.S_ISDIR(status.st_mode):  # opening a FIFO would block
            yield InputFile(child, 0, relative_child, "it is not a regular file")
        elif (file_id := _get_file_id(status)) not in visited:
            visited.add(file_id)
            yield from _walk_directory(child, relative_child, visited)


def is_table(source: Source) -> bool:
    """Return whether the name is that of a CSV, TSV or Excel file."""
    return strip_compression_suffix(source).endswith((".csv", ".tsv")) or is_spreadsheet(source)


class DocumentReader(NamedTuple):
    """The options with which each file is read."""

    encoding: str = "utf-8"
    field: str | None = None
    unwrap: bool = False
    sentences: bool = False
    pieces: bool = False
    """Whether a long line may be cut into pieces."""
    flag: str = "--encoding"
    on_bytes: ByteCallback | None = None

    def read_blocks(self, file: InputFile) -> Iterator[Block]:
        """Yield the lines or the records of `file`. An empty file gives one empty block."""
        if file.problem:
            raise InputError(f"cannot read {file.path}: {file.problem}")
        if self.field is None:
            blocks = self._read_lines(file)
        else:
            blocks = self._read_records(file.path, self.field)
        yield next(blocks, None) or Block("", get_source_name(file.path), 1, 0)
        for block in blocks:
            yield block._replace(is_continuation=True)

    def read_documents(self, file: InputFile) -> Iterator[list[Document]]:
        """Yield the documents of each block: a part of `file`, or with `field` its records."""
        for block in self.read_blocks(file):
            if self.field is None:
                yield [Document(block.text, block.source, None, block.is_continuation)]
                continue
            convert = unwrap_text if self.unwrap else str
            yield [
                Document(convert(record.value or ""), block.source, record.line)
                for record in iter_records(block, self.field)
                if record.line is not None
            ]

    def _read_lines(self, file: InputFile) -> Iterator[Block]:
        fragments = self.pieces or self.sentences
        blocks = read_blocks(
            file.path,
            self.encoding,
            flag=self.flag,
            on_bytes=self.on_bytes,
            fragments=fragments and not self.unwrap,
        )
        if self.unwrap:
            blocks = unwrap_blocks(blocks, fragments=fragments)
        if self.sentences:
            return split_blocks_into_sentences(blocks)
        return cut_long_lines(blocks) if self.pieces else blocks

    def _read_records(self, path: str, field: str) -> Iterator[Block]:
        if is_spreadsheet(path):
            yield from read_spreadsheet_blocks(path, field)
            if self.on_bytes:
                self.on_bytes(os.path.getsize(path))
            return
        blocks = read_blocks(path, self.encoding, flag=self.flag, on_bytes=self.on_bytes, raw=True)
        head, first_character = [], ""
        while not first_character and (block := next(blocks, None)):
            head.append(block)
            first_character = block.text.lstrip(f"{BOM} \t\r\n")[:1]
        blocks = chain(head, blocks)
        is_json = first_character in "{[" or strip_compression_suffix(path).endswith(_JSON_SUFFIXES)
        if is_table(path) or not is_json:
            # Output is UTF-8, which Excel recognizes only by a BOM.
            yield from read_table_blocks(blocks, field, get_codec_name(self.encoding) != "utf-8")
            return
        for block in blocks:
            text = next(normalize_line_ends([block.text]))
            yield block._replace(text=text, line_count=text.count("\n"))


def read_documents(
    sources: Source | Iterable[Source],
    encoding: str = "utf-8",
    *,
    field: str | None = None,
    unwrap: bool = False,
    flag: str = "--encoding",
    on_bytes: ByteCallback | None = None,
) -> Iterator[Document]:
    """Yield the documents of files and directories. An unreadable file raises InputError."""
    reader = DocumentReader(encoding, field, unwrap, flag=flag, on_bytes=on_bytes)
    for file in list_files(sources):
        yield from chain.from_iterable(reader.read_documents(file))
