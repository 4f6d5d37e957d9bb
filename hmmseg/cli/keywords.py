"""`hmmseg keywords`."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import click

from hmmseg.arrays import iter_size_batches
from hmmseg.cli import options
from hmmseg.cli.filters import run_filter
from hmmseg.cli.streams import Inputs, encode_lines, list_input_files, open_output
from hmmseg.cli.workers import run_job
from hmmseg.corpus.document_readers import Document
from hmmseg.errors import escape_controls
from hmmseg.output.renderer import LineRenderer
from hmmseg.segmenter import Segmenter

_BATCH_CHARACTERS = 300_000


@click.command("keywords")
@options.files
@options.output
@click.option(
    "-n",
    "--top",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="The number of keywords. [default: 5, or 100 with --whole]",
)
@click.option(
    "--per-file/--per-line",
    default=None,
    help="Rank each file and print its path first, or rank each line. "
    "[default: --per-file for a directory]",
)
@click.option("--whole", is_flag=True, help="Rank over the whole input, and print weights.")
@options.delimiter("\t", r"What goes between keywords. [default: \t, a TAB]")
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
    per_file: bool | None,
    whole: bool,
    delimiter: str,
    field: str | None,
    unwrap: bool,
    encoding: str,
    jobs: int | None,
    **settings: Any,
) -> None:
    """Print the keywords of each line of FILE, or of each file of a directory, best first.

    \b
    Examples:
      hmmseg keywords -n 10 abstracts.txt
      hmmseg keywords reports/
      hmmseg keywords --whole --field body reviews.csv
    """
    if whole and per_file is not None:
        raise click.UsageError("--whole ranks all input together; drop --per-file or --per-line")
    if per_file is None:
        per_file = field is None and any(map(os.path.isdir, files))
    segmenter = options.make_segmenter(**settings)
    inputs = Inputs(files, encoding, output, field, unwrap)
    segmenter_paths = list_input_files(segmenter, settings)
    ranker, jobs = _Ranker(segmenter, top or 5, delimiter), options.limit_jobs(jobs, settings)
    if not (whole or per_file):
        run_filter(LineRenderer(ranker.format_texts), inputs, segmenter_paths, jobs)
        return
    with open_output(output, [*inputs.paths, *segmenter_paths]) as write:
        if whole:
            texts = (document.text for document in inputs.read_documents())
            weights = segmenter.keyword_weights(texts, top or 100).items()
            write(encode_lines(f"{keyword}{delimiter}{weight:.4g}" for keyword, weight in weights))
        else:
            documents = _join_files(inputs.read_documents())
            batches = iter_size_batches(documents, lambda each: len(each.text), _BATCH_CHARACTERS)
            run_job(ranker.format_files, batches, write, jobs, inputs.size)


class _Ranker(NamedTuple):
    """The picklable jobs of the command."""

    segmenter: Segmenter
    keyword_count: int
    delimiter: str

    def format_texts(self, texts: list[str]) -> Iterator[str]:
        return map(self.delimiter.join, self.segmenter.keywords_many(texts, self.keyword_count))

    def format_files(self, documents: list[Document]) -> list[bytes]:
        paths = (escape_controls(document.source) for document in documents)
        keywords = self.format_texts([document.text for document in documents])
        return [encode_lines(map("\t".join, zip(paths, keywords, strict=True)))]


def _join_files(documents: Iterable[Document]) -> Iterator[Document]:
    """Yield one document per file, from its pieces or its records."""
    for source, pieces in groupby(documents, attrgetter("source")):
        yield Document("\n".join(piece.text.removesuffix("\n") for piece in pieces), source)
