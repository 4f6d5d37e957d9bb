"""Read corpora as a stream of sentences or of labeled text."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from hmmseg.arrays import iter_size_batches
from hmmseg.corpus import detection, formats
from hmmseg.corpus.document_readers import DocumentReader, InputFile, is_table, list_files
from hmmseg.corpus.files import Block, ByteCallback, Source, get_source_name, iter_numbered_lines
from hmmseg.corpus.formats import PARSERS, Lines, Sentence
from hmmseg.corpus.labeled_text import NO_TAG, LabeledText, SourceInfo
from hmmseg.corpus.records import iter_records
from hmmseg.corpus.tagged_blocks import parse_tagged_block
from hmmseg.errors import InputError, OptionError, quote_text
from hmmseg.progress import Progress, create_byte_counter
from hmmseg.text.characters import CHARACTER_CLASSES
from hmmseg.text.ignorable import find_ignorable

type Corpora = Source | Iterable[Source | Sequence[str] | Sequence[tuple[str, str]]]
"""A path, or a collection of paths and sentences: lists of words, or of (word, tag) pairs."""
type SourceLocation = tuple[str, int]
"""A source's name and a line number."""

_CHUNK_WORDS = 100_000
_BATCH_CHARACTERS = 600_000
_LINE_FORMATS = ("words", "tagged")
_IN_MEMORY_SOURCE = SourceInfo("sentences in memory", "list")


class _Chunk(NamedTuple):
    """Labeled text, with the file and the number of each of its lines."""

    text: LabeledText
    file_name: str
    line_numbers: list[int]


class Corpus:
    """One pass over the sentences of a file. A blank line may give a sentence without words.

    Args:
        format: A key of `PARSERS`. None detects the format, and rejects text that does not fit it.
        field: The column of a table, or the key of JSON Lines records, that holds the text.
        flag: The option that a decoding error suggests.
        allow_unsegmented: Accept lines without spaces, which another tool may have produced.
        on_bytes: Receives the size of each piece of the file that is read.
    """

    def __init__(
        self,
        source: Source | InputFile,
        *,
        format: str | None = None,
        encoding: str = "utf-8",
        field: str | None = None,
        flag: str = "--encoding",
        allow_unsegmented: bool = False,
        on_bytes: ByteCallback | None = None,
    ) -> None:
        if format is not None and format not in PARSERS:
            raise OptionError(f"unknown format {format!r}; use one of {', '.join(PARSERS)}")
        file = source if isinstance(source, InputFile) else InputFile(os.fspath(source), None)
        self.name = get_source_name(file.path)
        self._file_name = file.relative_path or os.path.basename(self.name)
        self._field = field
        blocks = DocumentReader(encoding, field, flag=flag, on_bytes=on_bytes).read_blocks(file)
        head, self._blocks = _peek_head(_extract_field(blocks, field) if field else blocks)
        self.format = _choose_format(head, file.path, format, field)
        self.is_segmented, self.marks_entities = True, False
        self._parse = PARSERS[self.format]
        self._must_be_segmented = self.format == "words" and not allow_unsegmented
        self._must_validate = format is None and self.format in _LINE_FORMATS
        if self._must_validate:
            detection.validate_head(head, self.name, self._must_be_segmented)
        elif self.format == "bio":
            self.is_segmented, self.marks_entities = not detection.is_by_character(head), True
            self._parse = partial(formats.parse_bio, by_character=not self.is_segmented)
        elif self.format == "jsonl":
            record = _parse_first_record(head, self.name, field)
            self.marks_entities = "entities" in record
            has_tokens = formats.get_token_records(record, field) is not None
            self.is_segmented = has_tokens or not self.marks_entities
            self._parse = partial(formats.parse_jsonl, field=field)

    def __iter__(self) -> Iterator[Sentence]:
        return self._parse_lines(iter_numbered_lines(self._blocks))

    def build_source_info(self, name: str) -> SourceInfo:
        """Describe this file as part of the corpus `name`."""
        return SourceInfo(name, self.format, False, self.is_segmented, self.marks_entities)

    def _iter_chunks(self, name: str, join_names: bool) -> Iterator[_Chunk]:
        source = self.build_source_info(name)
        if self.format != "tagged" or join_names or self._field:
            yield from _pack_sentences(self, source, self._file_name, join_names)
            return
        for block in self._blocks:
            text, line_numbers = parse_tagged_block(block, source, self._parse_lines)
            if len(line_numbers):
                yield _Chunk(text, self._file_name, line_numbers.tolist())

    def _parse_lines(self, lines: Lines) -> Iterator[Sentence]:
        if self._must_validate:
            lines = detection.validate_lines(lines, self.name, self.format, self._must_be_segmented)
        return self._parse(lines, self.name)


def _extract_field(blocks: Iterator[Block], field: str) -> Iterator[Block]:
    """Yield the text of `field` in each record, or whole JSON records that hold annotations."""
    blocks = chain([first_block := next(blocks)], blocks)
    if not first_block.table:
        head, blocks = _peek_head(blocks)
        record = _parse_first_record(head, first_block.source, field)
        if "entities" in record or isinstance(record.get(field), list):
            yield from blocks
            return
    for block in blocks:
        for each in iter_records(block, field) if block.text else ():
            if each.line is not None and each.value:
                for line in re.split("\r\n?|\n", each.value):
                    yield Block(f"{line}\n", block.source, each.line, 1)


def _choose_format(head: Lines, path: str, format: str | None, field: str | None) -> str:
    """Return `format`, or else the detected one. Reject a table whose column is not named."""
    name = get_source_name(path)
    has_header = (not format or is_table(path)) and detection.has_table_header(head)
    if field or not has_header:
        chosen_format = format or detection.detect_format(head, name)
        if field or format or not is_table(path) or chosen_format not in _LINE_FORMATS:
            return chosen_format
    raise InputError(f"{name} is a table; name the column that holds the corpus with --field")


def _peek_head(blocks: Iterator[Block]) -> tuple[list[tuple[int, str]], Iterator[Block]]:
    """Return the first lines, and an iterator over all the blocks."""
    consumed: list[Block] = []

    def iter_recorded_blocks() -> Iterator[Block]:
        for block in blocks:
            consumed.append(block)
            yield block

    return detection.read_head(iter_numbered_lines(iter_recorded_blocks())), chain(consumed, blocks)


def _parse_first_record(head: Lines, source: str, field: str | None) -> dict[str, Any]:
    """Return the first JSON record whose `field` is not null, or an empty one."""
    records = (formats.parse_json_record(line, source, n) for n, line in head if line.strip())
    return next(
        (record for record in records if not field or record.get(field, "") is not None), {}
    )


def read_corpora(
    corpora: Corpora,
    format: str | None,
    encoding: str,
    join_names: bool,
    progress: Progress,
    locations: list[SourceLocation] | None = None,
    *,
    field: str | None = None,
) -> Iterator[LabeledText]:
    """Yield the text in batches, so that one pass needs little memory.

    A directory is one corpus of all its files. If `locations` is given,
    the location of each line that is yielded is appended to it.
    """
    items: Iterable[Any] = [corpora] if _is_path(corpora) else corpora  # type: ignore[assignment]
    for are_paths, group in groupby(items, _is_path):
        if not are_paths:
            sentences = (_build_sentence(item, number) for number, item in enumerate(group, 1))
            name = _IN_MEMORY_SOURCE.name
            chunks = _pack_sentences(sentences, _IN_MEMORY_SOURCE, name, join_names)
            yield from _merge_chunks(chunks, name, locations)
            continue
        for path in group:
            files, name = list_files(path), get_source_name(path)
            sizes = [file.size for file in files if file.size is not None]
            on_bytes = create_byte_counter(
                progress, sum(sizes) if len(sizes) == len(files) else None
            )
            open_corpus = partial(
                Corpus, format=format, encoding=encoding, field=field, on_bytes=on_bytes
            )
            base_name = os.path.basename(os.path.abspath(name))
            chunks = chain.from_iterable(
                open_corpus(file)._iter_chunks(base_name, join_names) for file in files
            )
            yield from _merge_chunks(chunks, name, locations)


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _build_sentence(items: Any, number: int) -> Sentence:
    """Convert a list of words or of (word, tag) pairs. A word is split at whitespace."""
    pairs: list[tuple[str, str]] = []
    for item in items if isinstance(items, Iterable) else [items]:
        match (item, NO_TAG) if isinstance(item, str) else item:
            case (str(word), str(tag)):
                pairs += [(part, tag) for part in word.split()]
            case _:
                raise InputError(
                    f"sentence {number} holds {quote_text(repr(item))}; "
                    "a sentence is a list of words, or of (word, tag) pairs"
                )
    tags = [tag for _, tag in pairs]
    if any(tags) and not all(tags):
        raise InputError(f"sentence {number} has words with and without tags; tag all or none")
    return Sentence([word for word, _ in pairs], tags if all(tags) else None, number)


def _pack_sentences(
    sentences: Iterable[Sentence], source: SourceInfo, file_name: str, join_names: bool
) -> Iterator[_Chunk]:
    sentences = (sentence for sentence in sentences if sentence.words)
    if join_names:
        sentences = map(formats.join_split_names, sentences)
    for batch in iter_size_batches(sentences, lambda sentence: len(sentence.words), _CHUNK_WORDS):
        line_numbers = [sentence.line for sentence in batch]
        yield _Chunk(LabeledText.from_sentences(batch, source), file_name, line_numbers)


def _merge_chunks(
    chunks: Iterable[_Chunk], name: str, locations: list[SourceLocation] | None
) -> Iterator[LabeledText]:
    """Concatenate the chunks of the corpus `name` into batches."""
    is_empty = True
    for _, run in groupby(chunks, lambda chunk: chunk.text.source):
        for batch in iter_size_batches(run, lambda chunk: len(chunk.text.codes), _BATCH_CHARACTERS):
            if locations is not None:
                locations += [(each.file_name, n) for each in batch for n in each.line_numbers]
            yield _strip_ignorable(LabeledText.concatenate(chunk.text for chunk in batch))
            is_empty = False
    if is_empty:
        raise InputError(f"{name} holds no words; give a segmented corpus")


def _strip_ignorable(text: LabeledText) -> LabeledText:
    """Remove the characters that a model never sees, and keep the boundaries after them."""
    if not (ignorable := find_ignorable(text.codes, CHARACTER_CLASSES.take(text.codes))):
        return text
    kept_indices = ignorable.remove(np.arange(len(text.codes)))
    probabilities = np.maximum.reduceat(text.probabilities, kept_indices)
    return replace(text.select(kept_indices), probabilities=probabilities)
