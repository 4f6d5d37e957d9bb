"""`hmmseg explain`."""

from collections.abc import Iterator
from decimal import Decimal
from math import inf
from typing import Any

import click

from hmmseg.cli import options
from hmmseg.cli.display import show_table
from hmmseg.engine.explanation import Step
from hmmseg.engine.trellis import Trellis, compute_trellis
from hmmseg.model.edge_scores import EDGE_UNITS, TAGS


@click.command("explain")
@click.argument("text")
@click.option(
    "--trellis", is_flag=True, help="Show the Viterbi, forward and backward tables instead."
)
@options.segmenter_options
def command(text: str, trellis: bool, **settings: Any) -> None:
    """Show each character's tag, and why the gap after it was or was not cut.

    \b
    Examples:
      hmmseg explain 他说的确实在理
      hmmseg explain -u terms.txt 石墨烯电池
      hmmseg explain --trellis 研究生命
    """
    segmenter, text = options.make_segmenter(**settings), options.decode_argument(text)
    title = " ".join(segmenter.cut(text))
    if trellis:
        _show_trellis(compute_trellis(segmenter.engine, text), title)
    else:
        _show_steps(segmenter.explain(text), title)


def _show_steps(steps: list[Step], title: str) -> None:
    rows = [
        (step.character, step.tag, "cut" * step.cut, f"{step.probability:.3f}", step.reason)
        for step in steps
    ]
    headers = ["character", "tag", "gap", "P(cut)", "decided by"]
    show_table(rows, headers=headers, title=title, right=[3])


def _show_trellis(trellis: Trellis, title: str) -> None:
    headers = [
        "character",
        "tag",
        "best",
        "Viterbi δ",
        "from",
        "forward α",
        "backward β",
        "posterior",
    ]
    show_table(_iter_trellis_rows(trellis), headers=headers, title=title, right=[3, 5, 6, 7])
    click.echo(f"sum over all paths: {_format_exponential(trellis.log_total)}")
    if not trellis.is_exact:
        click.echo(
            f"These are the model's stored scores, whose logarithms are rounded to 1/{EDGE_UNITS}. "
            "Only the posteriors are normalized."
        )


def _iter_trellis_rows(trellis: Trellis) -> Iterator[list[str]]:
    for index, character in enumerate(trellis.text):
        for tag in "BMES":
            cell = index, TAGS.index(tag)
            previous_tag = TAGS[trellis.back_pointers[cell]] if index else "start"
            yield [
                character if tag == "B" else "",
                tag,
                "*" if trellis.best_tags[index] == cell[1] else "",
                _format_exponential(trellis.log_delta[cell]),
                previous_tag if trellis.log_delta[cell] > -inf else "",
                _format_exponential(trellis.log_alpha[cell]),
                _format_exponential(trellis.log_beta[cell]),
                f"{trellis.posteriors[cell]:.4f}",
            ]


def _format_exponential(logarithm: float) -> str:
    """Format exp(`logarithm`) to four digits. A float would underflow on a long text."""
    return "0" if logarithm == -inf else f"{Decimal(logarithm).exp():.3e}"
