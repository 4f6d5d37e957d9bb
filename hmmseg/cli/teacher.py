"""`hmmseg teacher`."""

import time
from typing import Any

import click

from hmmseg.cli import options
from hmmseg.cli.display import open_progress_bars
from hmmseg.cli.info import describe_teacher
from hmmseg.errors import escape_controls
lazy from hmmseg.teacher.training import train_teacher


@click.command("teacher")
@click.argument("corpora", nargs=-1, required=True, type=options.INPUT, metavar="CORPUS...")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, readable=False),
    metavar="DIR",
    help="The directory to write the teacher to.",
)
@click.option(
    "--encoder",
    default="google-bert/bert-base-chinese",
    metavar="NAME",
    help="A BERT-like model on the Hugging Face hub, or its directory. "
    "[default: google-bert/bert-base-chinese]",
)
@click.option(
    "--layers",
    type=click.IntRange(1),
    metavar="N",
    help="Keep only the encoder's first N layers: faster, and less accurate. [default: all]",
)
@click.option(
    "--epochs",
    type=click.IntRange(1),
    metavar="N",
    help="Passes over the corpus. [default: 1, or more for a small corpus]",
)
@options.join_names
@options.text_option("--terms", metavar="TEXT", help="Terms of use, which its students inherit.")
@options.corpus_format
@options.field
@options.encoding
def command(corpora: tuple[str, ...], output: str, **settings: Any) -> None:
    """Fine-tune a neural teacher on segmented text.

    It needs the extra hmmseg[neural]. Run the same command again to resume after an interruption.

    \b
    Examples:
      hmmseg teacher corpus.txt -o teacher
      hmmseg segment --teacher teacher input.txt
      hmmseg train --from default --teacher teacher --raw domain.txt -o adapted.npz
    """

    started = time.perf_counter()
    with open_progress_bars() as progress:
        run = train_teacher(corpora, output, progress=progress, **settings)
    click.echo(escape_controls(f"teacher: {describe_teacher(run)}"))
    click.echo(escape_controls(f"wrote: {output}, in {time.perf_counter() - started:.1f} s"))
