"""`hmmseg segment`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from hmmseg.cli import options
from hmmseg.cli.filters import run_filter
from hmmseg.cli.streams import Inputs, list_input_files
from hmmseg.output.renderer import LineRenderer, Renderer
from hmmseg.segmenter import Segmenter
lazy from hmmseg.output.records import encode_json

_TOKEN_FLAGS = ("pos", "confidence", "search", "bigrams", "fold", "entities")


@click.command("segment")
@options.files
@options.tree_output
@options.delimiter(" ", r"What goes between words; \t is a TAB, \n a line end. [default: a space]")
@click.option(
    "--format",
    type=click.Choice(["text", "jsonl", "bmes", "conllu"]),
    default="text",
    help="The output format. [default: text]",
)
@click.option("--pos", is_flag=True, help="Add each word's part of speech.")
@click.option("--confidence", is_flag=True, help="Add each word's probability.")
@click.option(
    "--entities", is_flag=True, help="Keep each person, place and organisation as one token."
)
@click.option("--search", is_flag=True, help="Also give the parts of each word, for an index.")
@click.option(
    "--bigrams",
    is_flag=True,
    help="As --search, and add every pair of neighbouring Han characters, for ranked retrieval.",
)
@click.option(
    "--fold", is_flag=True, help="Give words in lower case, half width and simplified characters."
)
@click.option(
    "--terms",
    type=click.Choice(["index", "query"]),
    help="Give the terms to store in a search index, or those that a query requires.",
)
@options.synonyms
@options.stopwords
@options.keep_pos
@click.option("--no-punct", is_flag=True, help="Leave out punctuation and symbols.")
@options.sentences
@options.unwrap
@options.field
@options.segmenter_options
@options.encoding
@options.jobs
def command(
    files: tuple[str, ...],
    output: str,
    delimiter: str,
    format: str,
    terms: str | None,
    no_punct: bool,
    sentences: bool,
    unwrap: bool,
    field: str | None,
    encoding: str,
    jobs: int | None,
    **settings: Any,
) -> None:
    """Split each line of FILE, of the files in a directory, or of standard input into words.

    \b
    Examples:
      echo 我们在图书馆学习 | hmmseg segment
      hmmseg segment -u terms.txt --pos news.txt -o words.txt
      hmmseg segment reports -o segmented_reports
      hmmseg segment --field body articles.jsonl.gz
      hmmseg segment --field review shop.xlsx -o segmented.csv
    """
    flags = {name: settings.pop(name) for name in _TOKEN_FLAGS}
    if field is not None and (sentences or format == "bmes"):
        conflict = "--sentences" if sentences else "--format bmes"
        raise click.UsageError(f"--field keeps each record whole; leave out {conflict}")
    if terms and (any(flags.values()) or format in ("bmes", "conllu")):
        conflict = next((name for name in flags if flags[name]), f"format {format}")
        raise click.UsageError(f"--terms gives finished search terms; leave out --{conflict}")
    segmenter = options.make_segmenter(punctuation=not no_punct, **settings)
    renderer: Renderer | LineRenderer
    if terms:
        is_json = format == "jsonl"
        format_terms = partial(_format_terms, segmenter, terms, None if is_json else delimiter)
        renderer = LineRenderer(format_terms, "terms" if is_json else None)
    else:
        renderer = Renderer(segmenter, format, delimiter, **flags)
        renderer.check_options()
    jobs = options.limit_jobs(jobs, settings)
    inputs = Inputs(files, encoding, output, field, unwrap, sentences=sentences)
    run_filter(renderer, inputs, list_input_files(segmenter, settings), jobs)


def _format_terms(
    segmenter: Segmenter, kind: str, delimiter: str | None, texts: list[str]
) -> Iterator[str]:
    """Format each text's index or query terms: between delimiters, or else as a JSON list."""
    if kind == "index" and delimiter is not None:
        batches = segmenter.search_analyzer.iter_batch_terms(texts)
        return (line for terms in batches for line in terms.iter_joined(delimiter))
    if kind == "index":
        term_lists = segmenter.search_terms_many(texts)
    else:
        term_lists = map(segmenter.required_terms, texts)
    return map(encode_json if delimiter is None else delimiter.join, term_lists)
