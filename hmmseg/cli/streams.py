"""The inputs and the output file of a command."""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import chain, groupby
from typing import Any, BinaryIO

import click

from hmmseg.arrays import iter_size_batches
from hmmseg.atomic_write import check_writable, find_descriptor, open_atomic
from hmmseg.cli.display import open_progress_bars, show_error
from hmmseg.cli.main import FAILED_SOURCES
from hmmseg.cli.process import enlarge_pipe
from hmmseg.cli.workers import TextItem
from hmmseg.corpus.document_readers import Document, DocumentReader, InputFile, list_files
from hmmseg.corpus.file_types import (
    SIGNATURE_BYTES,
    get_compression_suffix,
    identify_binary_format,
    is_spreadsheet,
    is_word_document,
    open_compressed,
)
from hmmseg.corpus.files import Source, get_codec_name, get_source_name
from hmmseg.errors import InputError, OptionError
from hmmseg.progress import create_byte_counter
from hmmseg.segmenter import Segmenter

_MIN_PROGRESS_BYTES = 20_000_000
_MIN_PROGRESS_FILES = 100
_SMALL_FILE_BYTES = 1 << 18
_BATCH_CHARACTERS = 1 << 18

type Write = Callable[[bytes | memoryview], None]
"""Writes immediately, and keeps no reference to its argument."""


class Inputs:
    """The files that a command reads: its arguments with directories expanded, or standard input.

    An unreadable file in a directory is reported and skipped, and makes the exit status 1.
    The subdirectories `output` and `exclude` are not read.
    """

    def __init__(
        self,
        files: Iterable[str],
        encoding: str,
        output: str,
        field: str | None = None,
        unwrap: bool = False,
        exclude: Iterable[Source] = (),
        *,
        sentences: bool = False,
    ) -> None:
        get_codec_name(encoding)
        self.arguments, self.output = [*files] or ["-"], output
        self.files = list_files(self.arguments, [output, *exclude])
        self.paths = [file.path for file in self.files if not file.problem]
        sizes = [file.size for file in self.files]
        self.size = None if None in sizes else sum(filter(None, sizes))
        """The total in bytes, unless a file is a stream or is compressed."""
        self.reader = DocumentReader(encoding, field, unwrap, sentences)
        self._context = click.get_current_context()
        self.failed_sources: set[str] = self._context.meta.setdefault(FAILED_SOURCES, set())
        self.directory_sources = {file.path for file in self.files if file.relative_path}
        """The paths that were found in a directory."""

    def read_batches[Item: TextItem](
        self, read_file: Callable[[DocumentReader, InputFile], Iterator[list[Item]]]
    ) -> Iterator[list[Item]]:
        """Yield the lists that `read_file` returns. Those of small files are merged."""
        reader = self.reader._replace(on_bytes=self._open_progress_bar())

        def read_group(files: Iterable[InputFile], is_small: bool) -> Iterator[list[Item]]:
            for file in files:
                try:
                    lists = read_file(reader, file)
                    # Nothing is used from a small file that is skipped.
                    yield from [*lists] if is_small and file.relative_path and file.size else lists
                except InputError as error:
                    self.report_failure(file.path, error)

        for is_small, files in groupby(self.files, _is_small):
            lists = read_group(files, is_small)
            if is_small:
                items = chain.from_iterable(lists)
                lists = iter_size_batches(items, lambda item: len(item.text), _BATCH_CHARACTERS)
            yield from filter(None, lists)

    def read_document_batches(self) -> Iterator[list[Document]]:
        """Yield batches that are large enough for one call of the engine."""
        return self.read_batches(DocumentReader.read_documents)

    def read_documents(self) -> Iterator[Document]:
        """Yield each file, in parts if it is large, or with `field` each record."""
        return chain.from_iterable(self.read_document_batches())

    def report_failure(self, source: str, error: InputError) -> None:
        """Print `error` if `source` is in a directory, and raise it otherwise."""
        if source not in self.directory_sources:
            raise error
        if source not in self.failed_sources:
            self.failed_sources.add(source)
            show_error(str(error))

    def _open_progress_bar(self) -> Callable[[int], None]:
        if "-" in self.arguments:
            enlarge_pipe(0)
        is_long = (
            len(self.files) >= _MIN_PROGRESS_FILES
            or sum(file.size or 0 for file in self.files) > _MIN_PROGRESS_BYTES
            or any(file.size is None and file.path != "-" for file in self.files)
        )
        is_shown = is_long and not (self.output == "-" and sys.stdout.isatty())
        # The bar closes when the command ends, even if another thread is still reading.
        progress = self._context.with_resource(open_progress_bars(is_shown))
        return create_byte_counter(progress, self.size)


def _is_small(file: InputFile) -> bool:
    """Return whether `file` may wait for others to fill a batch, which a stream must not."""
    return bool(file.relative_path) if file.size is None else file.size < _SMALL_FILE_BYTES


def open_output(output: str, inputs: Iterable[Source]) -> AbstractContextManager[Write]:
    """Check that `output` destroys nothing, and open it. A file appears if the block succeeds."""
    check_distinct([output], inputs)
    return open_output_file(output)


@contextmanager
def open_output_file(path: str, *, sync: bool = True) -> Iterator[Write]:
    """Open standard output for "-", a descriptor or a device in place, and a file atomically."""
    if is_spreadsheet(path) or is_word_document(path):
        raise OptionError(f"the output {path} would be plain text; end its name in .csv or .txt")
    suffix = get_compression_suffix(path)
    with (
        _open_binary(path, sync) as file,
        open_compressed(file, suffix, "wb") if suffix else nullcontext(file) as encoder,
    ):

        def write(data: bytes | memoryview) -> None:
            remaining = memoryview(data)
            while remaining:
                if (count := encoder.write(remaining)) is None:
                    raise BlockingIOError(None, "it is non-blocking and full; write to a file")
                remaining = remaining[count:]
            file.flush()

        yield write


def _open_binary(path: str, sync: bool) -> AbstractContextManager[BinaryIO]:
    # Streams are unbuffered, or closing one after Ctrl-C would wait for a stalled reader.
    if path == "-" or os.path.exists(path):
        if (descriptor := 1 if path == "-" else find_descriptor(path)) is not None:
            return open(descriptor, "wb", buffering=0, closefd=False)
        if not (os.path.isfile(path) or os.path.isdir(path)):
            return open(path, "wb", buffering=0)
        _check_text_file(path)
    return open_atomic(path, sync=sync)


def _check_text_file(path: str) -> None:
    head = b""
    with suppress(OSError), open(path, "rb") as file:
        head = file.read(SIGNATURE_BYTES)
    if not get_compression_suffix(path) and identify_binary_format(head):
        raise InputError(
            f"{path} is a model or another binary file, so it will not be replaced by text; "
            "choose another output path"
        )


def check_output(output: str, inputs: Iterable[Source], *, new_directories: bool = False) -> None:
    """Raise, before long work, if `output` is an input or cannot be written."""
    check_distinct([output], inputs)
    check_writable(output, new_directories=new_directories)


def check_distinct(outputs: Iterable[str], inputs: Iterable[Source]) -> None:
    """Raise if an output is one of `inputs`, or if an input is missing."""
    output_ids = set()
    for output in outputs:
        try:
            status = os.stat(1 if output == "-" else output)
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode):
            output_ids.add((status.st_dev, status.st_ino))
    for source in inputs:
        try:
            status = os.stat(0 if source == "-" else source)
        except OSError as error:
            raise InputError(f"cannot read {get_source_name(source)}: {error.strerror}") from None
        if (status.st_dev, status.st_ino) in output_ids:
            raise OptionError(
                f"the output is also an input ({get_source_name(source)}); write to another file"
            )


def list_input_files(segmenter: Segmenter, settings: Mapping[str, Any]) -> list[Source]:
    """Return the paths of the model and the word lists that `segmenter` was built from."""
    lists = (settings.get(name, ()) for name in ("dictionary", "hints", "stopwords", "synonyms"))
    paths = [path for path in chain.from_iterable(lists) if isinstance(path, os.PathLike)]
    return [*filter(None, [segmenter.model.path]), *paths]


def encode_lines(lines: Iterable[str]) -> bytes:
    """Encode `lines` as UTF-8, each with a newline. Lone surrogates, as in paths, are escaped."""
    return "\n".join([*lines, ""]).encode("utf-8", "backslashreplace")
