"""`hmmseg discover`."""

from typing import Any

import click

from hmmseg.cli import options
from hmmseg.cli.streams import Inputs, list_input_files, open_output
from hmmseg.discovery.new_words import Finding, discover_for_review
from hmmseg.errors import escape_controls


@click.command("discover")
@options.files
@options.output
@click.option(
    "--min-count",
    type=click.IntRange(2),
    default=3,
    metavar="N",
    help="How often a word must occur. [default: 3]",
)
@click.option(
    "-n", "--top", type=click.IntRange(1), metavar="N", help="Print only the first N words."
)
@click.option("--review", is_flag=True, help="Add each word's score and a line of context.")
@options.unwrap
@options.field
@options.segmenter_options
@options.encoding
def command(
    files: tuple[str, ...],
    output: str,
    min_count: int,
    top: int | None,
    review: bool,
    unwrap: bool,
    field: str | None,
    encoding: str,
    **settings: Any,
) -> None:
    """Find the new words in raw text, and print them as a word list, commonest first.

    \b
    Examples:
      hmmseg discover novel.txt -o new_words.txt
      hmmseg discover --review -n 50 novel.txt
      hmmseg segment --hints new_words.txt novel.txt
    """
    segmenter = options.make_segmenter(**settings)
    inputs = Inputs(files, encoding, output, field, unwrap)
    with open_output(output, [*inputs.paths, *list_input_files(segmenter, settings)]) as write:
        texts = (document.text for document in inputs.read_documents())
        findings = discover_for_review(texts, segmenter, min_count=min_count)[:top]
        write("".join(_format_row(finding, review) for finding in findings).encode())


def _format_row(finding: Finding, review: bool) -> str:
    word, count, score, before, after = finding
    if not review:
        return f"{word}\t{count}\n"
    # With only full-width spaces, no part of the context reads as a word list's count or tag.
    context = escape_controls("\u3000".join(f"{before}[{word}]{after}".split()))
    return f"{word}\t{count}\t{score:.2f}\t{context}\n"
