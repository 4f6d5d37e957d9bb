"""`hmmseg score`."""

from collections.abc import Iterator
from functools import partial

import click

from hmmseg.cli import options
from hmmseg.cli.filters import run_filter
from hmmseg.cli.streams import Inputs, list_input_files
from hmmseg.output.renderer import LineRenderer
from hmmseg.segmenter import Segmenter
from hmmseg.text.characters import CHARACTER_CLASSES, CharacterClass

# Perplexity depends on the domain, but in every domain real text is far less likely in reverse.
_MIN_REVERSE_PERPLEXITY_RATIO = 1.5
_MAX_PALINDROME_LENGTH = 4


@click.command("score")
@options.files
@options.tree_output
@click.option(
    "--fluent", is_flag=True, help="Print just the lines that read as Chinese, without scores."
)
@options.unwrap
@options.model
@options.encoding
@options.jobs
def command(
    files: tuple[str, ...],
    output: str,
    fluent: bool,
    unwrap: bool,
    model: str | None,
    encoding: str,
    jobs: int | None,
) -> None:
    """Print each line's log probability and perplexity, then the line, as TSV.

    \b
    Examples:
      echo 我们在图书馆学习 | hmmseg score
      hmmseg score --fluent crawl.txt -o clean.txt
    """
    segmenter = options.make_segmenter(model)
    transform = partial(_filter_fluent if fluent else _format_scores, segmenter)
    renderer = LineRenderer(transform, drop_empty=fluent)
    inputs = Inputs(files, encoding, output, unwrap=unwrap)
    run_filter(renderer, inputs, list_input_files(segmenter, {}), jobs)


def _format_scores(segmenter: Segmenter, lines: list[str]) -> Iterator[str]:
    for (log_probability, perplexity), line in zip(segmenter.score_many(lines), lines, strict=True):
        yield f"{log_probability:.3f}\t{perplexity:.2f}\t{line}"


def _filter_fluent(segmenter: Segmenter, lines: list[str]) -> Iterator[str]:
    """Yield each line that reads as Chinese, and an empty string for each other line."""
    forward_scores = segmenter.score_many(lines)
    reverse_scores = segmenter.score_many([line[::-1] for line in lines])
    for line, (_, forward), (_, reverse) in zip(lines, forward_scores, reverse_scores, strict=True):
        is_fluent = reverse > _MIN_REVERSE_PERPLEXITY_RATIO * forward
        yield line if is_fluent or _is_short_palindrome(line) else ""


def _is_short_palindrome(line: str) -> bool:
    """好 and 谢谢 are the same in reverse, so the ratio says nothing about them."""
    word = line.strip()
    is_palindrome = 0 < len(word) <= _MAX_PALINDROME_LENGTH and word == word[::-1]
    return (
        is_palindrome and word.isalpha() and CHARACTER_CLASSES[ord(word[0])] == CharacterClass.HAN
    )
