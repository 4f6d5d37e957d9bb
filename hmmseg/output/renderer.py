"""Convert batches of input blocks to the bytes that a command writes."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice, pairwise
from typing import NamedTuple
lazy import re

import numpy as np

from hmmseg.arrays import Bools, Ints, concatenate_ranges, iter_size_batches
from hmmseg.corpus.files import Block, LinePiece
from hmmseg.engine.pipeline import SegmentedBatch
from hmmseg.errors import InputError, OptionError, escape_controls
from hmmseg.output.text import render_annotated, render_delimited
from hmmseg.segmenter import Segmenter
from hmmseg.text.characters import NEWLINE
lazy from hmmseg.corpus.line_transforms import unwrap_text
lazy from hmmseg.engine.analyzer import TokenArrays
lazy from hmmseg.output.formats import (
    JSONL_CLOSING,
    JSONL_OPENING,
    render_bmes,
    render_conllu,
    render_jsonl,
)
lazy from hmmseg.output.records import add_identity, encode_json, rewrite_records

_PART_BYTES = 32 << 20  # more than the output of any block of ordinary lines


class Output(NamedTuple):
    """Rendered bytes of one source, and the error that ended them, if any."""

    source: str
    data: bytes
    error: InputError | None = None
    separator: bytes | None = None
    """Set for the tokens of a line piece: what goes between them and those of an earlier piece."""
    header: bytes = b""
    """What precedes the first non-empty `data` of a document."""


class LineRenderer(NamedTuple):
    """Writes one string for each line or field value, as returned by `transform`.

    With `json_key`, each string is a JSON value, and a line becomes an object with that one key.
    """

    transform: Callable[[list[str]], Iterable[str]]
    json_key: str | None = None
    drop_empty: bool = False
    """Whether an empty string gives no line at all."""
    keep_text: bool = False
    """With `json_key`: whether a line's object also has "text", and a record keeps its field."""

    @property
    def format(self) -> str:
        """The name of the output format, as in `Renderer`."""
        return "jsonl" if self.json_key else "text"

    def render_values(self, values: list[str]) -> Iterable[str]:
        """Return the replacement of each field value."""
        return self.transform(values)

    def render_blocks(self, blocks: list[Block]) -> Iterator[list[Output]]:
        """Yield the output of each block."""
        lines = [line for block in blocks for line in block.split_lines()]
        results = iter(self.transform(lines) if lines else ())
        if self.json_key:
            members = (f'"text": {encode_json(line)}, ' if self.keep_text else "" for line in lines)
            results = (
                f'{{{member}"{self.json_key}": {result}}}'
                for member, result in zip(members, results, strict=True)
            )
        groups = (islice(results, block.line_count) for block in blocks)
        texts = ("\n".join([*(filter(None, g) if self.drop_empty else g), ""]) for g in groups)
        yield [
            Output(block.source, text.encode("utf-8", "backslashreplace"))
            for block, text in zip(blocks, texts, strict=True)
        ]


class Renderer(NamedTuple):
    """Writes tokens in one of the formats of `hmmseg segment`."""

    segmenter: Segmenter
    format: str = "text"
    delimiter: str = " "
    pos: bool = False
    confidence: bool = False
    search: bool = False
    bigrams: bool = False
    fold: bool = False
    entities: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether the output is every word and nothing else."""
        is_annotated = self.pos or self.confidence or self.entities
        return self.format == "text" and not (is_annotated or self._changes_characters)

    @property
    def _changes_characters(self) -> bool:
        return self.search or self.bigrams or self.fold or self.segmenter.engine.filters

    def check_options(self) -> None:
        """Raise an error if the options conflict, or need a member that the model lacks."""
        if self.format in ("bmes", "conllu") and self._changes_characters:
            raise OptionError(
                f"--format {self.format} holds each character once, so it conflicts with "
                "--search, --bigrams, --fold, --stopwords, --keep-pos and --no-punct; "
                "use --format text or jsonl"
            )
        if self.format == "bmes" and self.confidence:
            raise OptionError("--format bmes has no column for --confidence; use --format jsonl")
        if self.pos:
            _ = self.segmenter.model.tagger
        if self.entities:
            _ = self.segmenter.model.entities

    def render_values(self, values: list[str]) -> Iterator[str]:
        """Yield the replacement of each field value: delimited words, or a JSON list of tokens."""
        if self.format == "jsonl":
            batch = self.segmenter.engine.segment_batch(values)
            tokens = self._analyze(batch)
            yield from _decode_lines(render_jsonl(tokens, batch.text_ends, "[", "]"))
            return
        # Even items are lines and odd items are their line ends, which stay as they are.
        split_values = [*map(re.compile(r"(\r\n?|\n)").split, values)]
        batch = self.segmenter.engine.segment_batch(
            [line for parts in split_values for line in parts[::2]]
        )
        # The delimiter is inserted last, because it may itself be a line end.
        lines = iter(_decode_lines(self._render_text(batch, "\r")))
        for parts in split_values:
            parts[::2] = [next(lines).replace("\r", self.delimiter) for _ in parts[::2]]
            yield "".join(parts)

    def render_blocks(self, blocks: list[Block]) -> Iterator[list[Output]]:
        """Yield the output of each block. Several blocks share one call of the engine."""
        first = blocks[0]
        if first.piece:
            yield self._render_piece(first, first.piece)
        elif len(blocks) > 1:
            yield self._render_many(blocks)
        else:
            # One write for a usual block, and bounded memory for a long sentence in CoNLL-U.
            chunks, _ = self._render_lines(blocks, self.delimiter)
            for part in iter_size_batches(chunks, len, _PART_BYTES):
                yield [Output(first.source, b"".join(part))]

    def _analyze(self, batch: SegmentedBatch) -> TokenArrays:
        expand = None
        if self.search or self.bigrams:
            expand = self.segmenter.search_analyzer.create_expander(self.bigrams)
        # Folded text is for an index, which must not hold ignorable characters.
        return (batch.stripped if self.fold and self.format == "text" else batch).analyze_tokens(
            pos=self.pos,
            confidence=self.confidence,
            entities=self.entities,
            fold=self.fold,
            expand=expand,
        )

    def _render_text(self, batch: SegmentedBatch, delimiter: str) -> Iterator[bytes]:
        if self.is_plain:
            return render_delimited(batch.segmentation, delimiter)
        return render_annotated(self._analyze(batch), delimiter)

    def _render_lines(self, blocks: list[Block], delimiter: str) -> tuple[Iterable[bytes], Bools]:
        """Return the output, and a mask of the input lines that have a record in it."""
        line_counts = np.array([block.line_count for block in blocks])
        has_record = np.ones(line_counts.sum(), bool)
        if not (text := "".join([block.text for block in blocks])):
            return [b""], has_record
        batch = self.segmenter.engine.segment_batch(blocks[0]._replace(text=text))
        if self.format == "text":
            return self._render_text(batch, delimiter), has_record
        tokens = self._analyze(batch)
        if self.format != "conllu":
            return (render_jsonl if self.format == "jsonl" else render_bmes)(tokens), has_record
        first_ids = np.array([block.lines_before + 1 for block in blocks])
        is_unspaced = np.zeros_like(has_record)
        for block, offset in zip(blocks, line_counts.cumsum() - line_counts, strict=True):
            is_unspaced[offset:][[*block.unspaced_lines]] = True
        model_tags = self.segmenter.model.tagger.tags if self.pos else ()
        sentence_ids = concatenate_ranges(first_ids, line_counts)
        has_record = batch.count_by_text(tokens.starts) > 0
        return render_conllu(tokens, sentence_ids, is_unspaced, model_tags), has_record

    def _render_many(self, blocks: list[Block]) -> list[Output]:
        """Render the blocks as one text, and split the result at the ends of its records."""
        delimiter = self.delimiter.replace("\n", "\r")
        chunks, has_record = self._render_lines(blocks, delimiter)
        data = b"".join(chunks)
        line_offsets = np.cumsum([0, *(block.line_count for block in blocks)])
        ends: Ints = (np.frombuffer(data, np.uint8) == NEWLINE).nonzero()[0] + 1
        if self.format in ("bmes", "conllu"):  # a record ends with a blank line
            ends = ends[np.diff(ends, prepend=0) == 1]
        offsets = np.append(0, ends)[np.append(0, has_record.cumsum())[line_offsets]]
        parts = [data[start:stop] for start, stop in pairwise(offsets.tolist())]
        if self.format == "text" and delimiter != self.delimiter:
            parts = [part.replace(delimiter.encode(), self.delimiter.encode()) for part in parts]
        return [Output(block.source, part) for block, part in zip(blocks, parts, strict=True)]

    def _render_piece(self, block: Block, piece: LinePiece) -> list[Output]:
        batch = self.segmenter.engine.segment_batch(block)
        tokens = self._analyze(batch)
        starts = tokens.starts
        if len(tokens.segmentation.codes) < len(block.text):
            starts, _ = batch.restore_spans(starts, tokens.ends)
        tokens = tokens.take(((piece.start <= starts) & (starts < piece.stop)).nonzero()[0])
        opening, separator, closing = "", "", "\n"
        if self.format == "jsonl":
            opening, separator, closing = JSONL_OPENING, ", ", f"{JSONL_CLOSING}\n"
            chunks = render_jsonl(tokens, None, "", "", piece.line_offset)
        elif self.format == "bmes":
            chunks = render_bmes(tokens)
        else:
            separator = self.delimiter
            chunks = render_annotated(tokens, self.delimiter)
        outputs = [Output(block.source, b"".join(chunks)[:-1], separator=separator.encode())]
        if piece.line_offset + piece.start == 0:
            outputs.insert(0, Output(block.source, opening.encode()))
        if piece.is_last:
            outputs.append(Output(block.source, closing.encode()))
        return outputs


def _decode_lines(chunks: Iterable[bytes]) -> list[str]:
    return b"".join(chunks).decode("utf-8", "surrogatepass").split("\n")


class RenderJob(NamedTuple):
    """A picklable job that renders a batch of blocks, in a worker process or in the parent."""

    renderer: Renderer | LineRenderer
    field: str | None = None
    unwrap: bool = False
    identify: bool = False
    """Whether several documents share the output, so that each must be identified."""

    def render_batch(self, blocks: list[Block]) -> Iterator[list[Output]]:
        """Yield the outputs in input order."""
        format = self.renderer.format
        if self.field is not None and format != "conllu":
            yield self._render_records(blocks, self.field)
            return
        for is_piece, group in groupby(blocks, lambda block: block.piece is not None):
            for batch in ([block] for block in group) if is_piece else [[*group]]:
                results = self.renderer.render_blocks(batch)
                if self.identify and format == "jsonl":
                    results = _identify_lines(batch, results)
                elif self.identify and format == "conllu":
                    results = self._identify_documents(batch, results)
                yield from results

    def _render_records(self, blocks: list[Block], field: str) -> list[Output]:
        def transform(values: list[str]) -> Iterable[str]:
            return self.renderer.render_values(
                [*map(unwrap_text, values)] if self.unwrap else values
            )

        as_json = self.renderer.format == "jsonl"
        renderer = self.renderer
        results = rewrite_records(
            blocks,
            field,
            transform,
            as_json=as_json,
            identify=self.identify and as_json,
            new_field=renderer.json_key
            if isinstance(renderer, LineRenderer) and renderer.keep_text
            else None,
        )
        return [Output(b.source, *result) for b, result in zip(blocks, results, strict=True)]

    def _identify_documents(
        self, blocks: list[Block], results: Iterable[list[Output]]
    ) -> Iterator[list[Output]]:
        ids = (b.source if self.field is None else f"{b.source}:{b.first_line}" for b in blocks)
        headers = [f"# newdoc id = {escape_controls(id)}\n".encode() for id in ids]
        for outputs in results:
            yield [o._replace(header=h) for o, h in zip(outputs, headers, strict=True)]


def _identify_lines(blocks: list[Block], results: Iterable[list[Output]]) -> Iterator[list[Output]]:
    """Add "path" and "line" to each JSON object."""
    outputs = [output for outputs in results for output in outputs]
    if len(blocks) == 1 and not blocks[0].piece:
        outputs = [Output(blocks[0].source, b"".join(output.data for output in outputs))]
    for index, block in enumerate(blocks):
        # Of a long line, only the opening is changed: the first output of its first piece.
        if outputs[index].separator is None:
            lines = outputs[index].data.decode("utf-8", "surrogatepass").split("\n")
            for row, line_number in enumerate(block.get_line_numbers() or [block.first_line]):
                lines[row] = add_identity(lines[row], block.source, line_number)
            data = "\n".join(lines).encode("utf-8", "backslashreplace")
            outputs[index] = Output(block.source, data)
    yield outputs
