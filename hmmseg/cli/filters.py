"""Run a command that writes one result for each line or record, to one file or to a tree."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, groupby
from operator import attrgetter

from hmmseg.cli.streams import Inputs, Write, check_distinct, open_output, open_output_file
from hmmseg.cli.workers import ANNOTATION_COST, map_batches
from hmmseg.corpus.document_readers import DocumentReader, InputFile
from hmmseg.corpus.file_types import is_spreadsheet, is_word_document
from hmmseg.corpus.files import Block, Source, normalize_line_ends
from hmmseg.errors import OptionError
from hmmseg.output.renderer import LineRenderer, Output, Renderer, RenderJob
lazy from hmmseg.corpus.csv_records import TableJoiner


class _SourceFailedError(Exception):
    """Discards the partial output file of a source whose failure has been reported."""


def run_filter(
    renderer: Renderer | LineRenderer,
    inputs: Inputs,
    other_inputs: Iterable[Source],
    jobs: int | None,
) -> None:
    """Render `inputs` to `inputs.output`, which may replace none of them or of `other_inputs`."""
    field, is_tree = inputs.reader.field, _is_output_directory(inputs)
    has_several = len(inputs.files) > 1 or bool(inputs.directory_sources)
    identify = (has_several and not is_tree) or (field is not None and renderer.format == "conllu")
    job = RenderJob(renderer, field, inputs.reader.unwrap, identify)
    batches = inputs.read_batches(_BlockReader(renderer, is_tree).read_file)
    cost = 1 if isinstance(renderer, Renderer) and renderer.is_plain else ANNOTATION_COST
    with closing(map_batches(job.render_batch, batches, jobs, inputs.size, cost)) as results:
        outputs = chain.from_iterable(results)
        if is_tree:
            paths = _map_output_paths(inputs)
            if os.path.exists(inputs.output):
                check_distinct(paths.values(), [*inputs.paths, *other_inputs])
            _write_tree(outputs, inputs, paths)
        else:
            with open_output(inputs.output, [*inputs.paths, *other_inputs]) as write:
                _write_outputs(outputs, inputs, write)


class _BlockReader:
    """Reads the blocks of each file in the form that `renderer` needs, and numbers their lines."""

    def __init__(self, renderer: Renderer | LineRenderer, is_tree: bool) -> None:
        self._renderer, self._is_tree = renderer, is_tree
        self._line_count = 0
        self._joiner: TableJoiner | None = None

    def read_file(self, reader: DocumentReader, file: InputFile) -> Iterator[list[Block]]:
        if self._renderer.format == "conllu":
            return self._read_numbered_blocks(reader, file)
        blocks = reader._replace(pieces=isinstance(self._renderer, Renderer)).read_blocks(file)
        if reader.field is not None and not self._is_tree:
            self._joiner = self._joiner or TableJoiner()
            blocks = self._joiner.join_blocks(blocks)
        return ([block] for block in blocks)

    def _read_numbered_blocks(
        self, reader: DocumentReader, file: InputFile
    ) -> Iterator[list[Block]]:
        if self._is_tree:
            self._line_count = 0
        if reader.field is None:
            yield from ([self._number_block(block)] for block in reader.read_blocks(file))
            return
        yield [Block("", file.path, 1, 0)] if self._is_tree else []  # a file may have no records
        for documents in reader.read_documents(file):
            blocks = []
            for text, source, line, _ in documents:
                text = next(normalize_line_ends([f"{text}\n"]))
                blocks.append(self._number_block(Block(text, source, line or 1, text.count("\n"))))
            yield blocks

    def _number_block(self, block: Block) -> Block:
        self._line_count += block.line_count
        return block._replace(lines_before=self._line_count - block.line_count)


def _is_output_directory(inputs: Inputs) -> bool:
    """With a directory as input, an output is a directory unless it looks like a file."""
    output = inputs.output
    if output == "-" or not inputs.directory_sources:
        return False
    return os.path.isdir(output) if os.path.exists(output) else not os.path.splitext(output)[1]


def _map_output_paths(inputs: Inputs) -> dict[str, str]:
    """Return the output path of each source. Several arguments each get an entry of their own."""
    if "-" in inputs.arguments:
        raise OptionError("standard input has no name in an output directory; save it as a file")
    sources_by_path: dict[str, str] = {}
    for source, _, relative_path, _ in inputs.files:
        name = relative_path or os.path.basename(source)
        if relative_path and len(inputs.arguments) > 1:
            directory = os.path.abspath(source.removesuffix(relative_path))
            name = os.path.join(os.path.basename(directory), name)
        suffix = ".csv" if is_spreadsheet(name) else ".txt" if is_word_document(name) else ""
        path = os.path.join(inputs.output, name + suffix)
        if path in sources_by_path:
            raise OptionError(
                f"{sources_by_path[path]} and {source} would both be written to {path}; rename one"
            )
        sources_by_path[path] = source
    if len(paths := {source: path for path, source in sources_by_path.items()}) < len(inputs.files):
        raise OptionError("a file is in more than one argument; name each file or directory once")
    return paths


def _write_tree(outputs: Iterable[Output], inputs: Inputs, paths: dict[str, str]) -> None:
    directories = set()
    for source, group in groupby(outputs, attrgetter("source")):
        if (directory := os.path.dirname(paths[source])) not in directories:
            os.makedirs(directory, exist_ok=True)
            directories.add(directory)
        # Syncing thousands of files would take longer than segmenting them.
        with suppress(_SourceFailedError), open_output_file(paths[source], sync=False) as write:
            _write_outputs(group, inputs, write)
            # The group ends only after the reader has finished with `source`, or failed on it.
            if source in inputs.failed_sources:
                raise _SourceFailedError


def _write_outputs(outputs: Iterable[Output], inputs: Inputs, write: Write) -> None:
    header, source, failed_source, has_piece_tokens = b"", None, None, False
    for output in outputs:
        if output.source == failed_source:
            continue
        if has_piece_tokens and output.source != source:
            write(b"\n")  # the previous source failed inside a long line
        data, source = output.data, output.source
        if output.separator is None:
            has_piece_tokens = False
        elif data:
            data, has_piece_tokens = output.separator + data if has_piece_tokens else data, True
        if data and output.header != header:
            header = output.header
            data = header + data
        write(data)
        if output.error:
            inputs.report_failure(output.source, output.error)
            failed_source = output.source
