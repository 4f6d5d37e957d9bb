"""`hmmseg entities`."""

from functools import partial
from typing import Any

import click

from hmmseg.cli import options
from hmmseg.cli.filters import run_filter
from hmmseg.cli.streams import Inputs, list_input_files
from hmmseg.output.entities import format_entities
from hmmseg.output.renderer import LineRenderer


@click.command("entities")
@options.files
@options.tree_output
@options.delimiter(" ", r"What goes between entities; \t is a TAB. [default: a space]")
@click.option(
    "--format",
    type=click.Choice(["text", "jsonl"]),
    default="text",
    help="The output format; jsonl has offsets. [default: text]",
)
@options.field
@options.unwrap
@options.segmenter_options
@options.encoding
@options.jobs
def command(
    files: tuple[str, ...],
    output: str,
    delimiter: str,
    format: str,
    field: str | None,
    unwrap: bool,
    encoding: str,
    jobs: int | None,
    **settings: Any,
) -> None:
    """Print the people (PER), places (LOC) and organisations (ORG) of each line.

    \b
    Examples:
      echo 王小明在北京大学读书 | hmmseg entities
      hmmseg entities --format jsonl news.txt -o names.jsonl
      hmmseg entities --field body articles.csv
    """
    segmenter = options.make_segmenter(**settings)
    _ = segmenter.engine.entity_recognizer  # fails before any output if the model has no entities
    as_json = format == "jsonl"
    formatter = partial(format_entities, segmenter, as_json, delimiter)
    renderer = LineRenderer(formatter, "entities" if as_json else None, keep_text=True)
    inputs = Inputs(files, encoding, output, field=field, unwrap=unwrap)
    jobs = options.limit_jobs(jobs, settings)
    run_filter(renderer, inputs, list_input_files(segmenter, settings), jobs)
