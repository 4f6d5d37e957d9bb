"""`hmmseg count`."""

import csv
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import click
import numpy as np

from hmmseg.arrays import Ints, sort_unique
from hmmseg.atomic_write import open_atomic
from hmmseg.cli import options
from hmmseg.cli.streams import Inputs, check_output, encode_lines, list_input_files, open_output
from hmmseg.cli.workers import run_job
from hmmseg.corpus.document_readers import Document
from hmmseg.corpus.file_types import strip_compression_suffix
from hmmseg.corpus.files import BOM
from hmmseg.errors import escape_controls
from hmmseg.vectorization.encoding import TAG_SEPARATOR, BatchEncoder, EncodedBatch
from hmmseg.vectorization.word_counts import WordCounter, WordCounts
lazy from hmmseg.cli.display import show_table
lazy from hmmseg.corpus.csv_records import escape_formula
lazy from hmmseg.output.matrix_market import iter_matrix_market
lazy from hmmseg.vectorization.document_term_matrix import DocumentTermMatrix, MatrixBuilder

_MATRIX_FILES = ("matrix.mtx", "vocabulary.txt", "documents.txt")
_COLUMN_NAMES = ("word", "count", "per_million", "documents", "pos")
_TERMINAL_ROW_COUNT = 20
_BAR_WIDTH = 30

type _Row = tuple[str, ...]


def _parse_document_limit(
    context: click.Context, parameter: click.Parameter, value: str | None
) -> float | None:
    try:
        return value if value is None else int(value) if value.isdecimal() else float(value)
    except ValueError:
        raise click.BadParameter(
            "expected a number of documents, such as 2, or a fraction, such as 0.9"
        ) from None


@click.command("count")
@options.files
@options.output
@click.option(
    "-n",
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help="Print only the N commonest words. [default: all, or 20 on a terminal]",
)
@click.option("--pos", is_flag=True, help="Count each word by its part of speech.")
@click.option(
    "--fold", is_flag=True, help="Count words in lower case, half width and simplified characters."
)
@click.option("--phrases", is_flag=True, help="Count frequent collocations as single words.")
@click.option("--per-line", is_flag=True, help="Treat each line as a document, not each file.")
@click.option(
    "--matrix",
    "matrix_directory",
    type=click.Path(file_okay=False, readable=False),
    metavar="DIRECTORY",
    help="Also write a document-term matrix, in Matrix Market format.",
)
@click.option(
    "--min-df",
    callback=_parse_document_limit,
    metavar="N",
    help="The matrix omits words in fewer than N documents. A decimal N is a fraction of all.",
)
@click.option(
    "--max-df",
    callback=_parse_document_limit,
    metavar="N",
    help="The matrix omits words in more than N documents. A decimal N is a fraction of all.",
)
@options.stopwords
@options.keep_pos
@options.synonyms
@options.field
@options.unwrap
@options.segmenter_options
@options.encoding
@options.jobs
def command(
    files: tuple[str, ...],
    output: str,
    top: int | None,
    pos: bool,
    fold: bool,
    phrases: bool,
    per_line: bool,
    matrix_directory: str | None,
    min_df: float | None,
    max_df: float | None,
    field: str | None,
    unwrap: bool,
    encoding: str,
    jobs: int | None,
    **settings: Any,
) -> None:
    """Count the words of files, directories or standard input, commonest first.

    The columns are word, count, count per million words, and number of documents.

    \b
    Examples:
      hmmseg count --stopwords default reports/
      hmmseg count --field answer survey.xlsx -o counts.csv
      hmmseg count --keep-pos n,v --matrix matrix/ --min-df 2 reports/
    """
    if matrix_directory is None and (min_df, max_df) != (None, None):
        raise click.UsageError("--min-df and --max-df apply to the matrix; add --matrix DIRECTORY")
    if per_line and field is not None:
        raise click.UsageError("--field makes each record a document; leave out --per-line")
    segmenter = options.make_segmenter(**settings)
    excluded = [] if matrix_directory is None else [matrix_directory]
    inputs = Inputs(files, encoding, output, field, unwrap, exclude=excluded)
    input_paths = [*inputs.paths, *list_input_files(segmenter, settings)]
    matrix_paths = [os.path.join(path, name) for path in excluded for name in _MATRIX_FILES]
    for path in matrix_paths:
        check_output(path, input_paths, new_directories=True)
        if os.path.realpath(path) == os.path.realpath(output):
            raise click.UsageError(f"--matrix also writes {path}; give -o another path")

    builder = None
    document_ids: list[str] = []
    if matrix_directory is not None:
        builder = MatrixBuilder(1 if min_df is None else min_df, 1.0 if max_df is None else max_df)
        os.makedirs(matrix_directory, exist_ok=True)  # `output` may be inside it
    encoder = BatchEncoder(segmenter.engine, pos=pos, fold=fold, phrases=phrases)
    counter = WordCounter(encoder, builder.add_cells if builder else None)
    with closing(counter), open_output(output, input_paths) as write:
        batches = inputs.read_document_batches()
        tasks = _iter_tasks(batches, per_line, document_ids if builder else None)
        jobs = options.limit_jobs(jobs, settings)
        run_job(partial(_encode_documents, encoder), tasks, counter.add_batch, jobs, inputs.size)
        counts = counter.finish()
        if builder:
            _write_matrix(matrix_paths, builder.build_matrix(counts), document_ids)
        if output == "-" and sys.stdout.isatty():
            _show_counts(counts, pos, top or _TERMINAL_ROW_COUNT)
        elif strip_compression_suffix(output).endswith(".csv"):
            write(_format_csv(_iter_rows(counts, pos, top), pos))
        else:
            write(encode_lines(map("\t".join, _iter_rows(counts, pos, top))))


def _encode_documents(encoder: BatchEncoder, documents: list[Document]) -> list[EncodedBatch]:
    return [encoder([document.text for document in documents], documents[0].is_continuation)]


def _iter_tasks(
    batches: Iterable[list[Document]], per_line: bool, document_ids: list[str] | None
) -> Iterator[list[Document]]:
    """Yield batches in which only the first document may be a continuation, and record the ids."""
    line = 0
    for batch in batches:
        documents: list[Document] = []
        for document in batch:
            if per_line:
                line *= document.is_continuation
                texts = document.text.split("\n")[:-1]
                documents += (Document(text, document.source, line := line + 1) for text in texts)
            elif documents and document.is_continuation:
                documents[-1] = documents[-1]._replace(text=documents[-1].text + document.text)
            else:
                documents.append(document)
        if document_ids is not None:
            document_ids += (each.id for each in documents if not each.is_continuation)
        if documents:
            yield documents


def _iter_rows(counts: WordCounts, pos: bool, top: int | None) -> Iterator[_Row]:
    """Return the rows that `_COLUMN_NAMES` describes. The last cell is present only with `pos`."""
    words, tags, total = counts.terms[:top], [], int(counts.counts.sum())
    if pos:
        parts = [term.rpartition(TAG_SEPARATOR) for term in words]
        words, tags = [part[0] for part in parts], [[part[2] for part in parts]]
    return zip(
        words,
        _format_numbers(counts.counts[:top], str),
        _format_numbers(counts.counts[:top], lambda count: f"{count * 1e6 / total:.2f}"),
        _format_numbers(counts.document_frequencies[:top], str),
        *tags,
        strict=True,
    )


def _format_numbers(numbers: Ints, format_number: Callable[[int], str]) -> list[str]:
    """Most words share a few small numbers, so each distinct one is formatted once."""
    distinct = sort_unique(numbers)
    strings = np.array([*map(format_number, distinct.tolist())], object)
    formatted: list[str] = strings.take(distinct.searchsorted(numbers)).tolist()
    return formatted


def _format_csv(rows: Iterable[_Row], pos: bool) -> bytes:
    """Excel needs the BOM to recognize UTF-8."""
    buffer = io.StringIO(newline="")
    writer = csv.writer(buffer)
    writer.writerow(_COLUMN_NAMES[: 4 + pos])
    writer.writerows(map(escape_formula, row) for row in rows)
    return (BOM + buffer.getvalue()).encode("utf-8", "backslashreplace")


def _show_counts(counts: WordCounts, pos: bool, top: int) -> None:
    if not counts.terms:
        click.echo("hmmseg: the input has no words to count", err=True)
        return
    bars = ("█" * max(1, round(_BAR_WIDTH * n / counts.counts[0])) for n in counts.counts[:top])
    rows = [(*row, bar) for row, bar in zip(_iter_rows(counts, pos, top), bars, strict=True)]
    headers = [*(name.replace("_", " ") for name in _COLUMN_NAMES[: 4 + pos]), ""]
    title = (
        f"{counts.counts.sum():,} words, {len(counts.terms):,} distinct, "
        f"in {counts.document_count:,} document{'s' * (counts.document_count != 1)}"
    )
    show_table(rows, headers=headers, title=title, right=(1, 2, 3))
    if len(rows) < len(counts.terms):
        click.echo("Use -n N for more rows, or -o counts.csv for all.")


def _write_matrix(paths: list[str], matrix: DocumentTermMatrix, document_ids: list[str]) -> None:
    """Write `_MATRIX_FILES`. None is replaced until all are written."""
    with ExitStack() as stack:
        cells, vocabulary, documents = (stack.enter_context(open_atomic(path)) for path in paths)
        cells.writelines(iter_matrix_market(matrix))
        vocabulary.write(encode_lines(matrix.vocabulary))
        documents.write(encode_lines(map(escape_controls, document_ids)))
