"""`hmmseg train`."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import click

from hmmseg.atomic_write import open_atomic
from hmmseg.cli import options
from hmmseg.cli.display import format_megabytes, open_progress_bars
from hmmseg.cli.info import describe_training
from hmmseg.cli.streams import check_output
from hmmseg.corpus.document_readers import list_files
from hmmseg.errors import escape_controls
from hmmseg.model.storage import check_replaceable
from hmmseg.training.pipeline import train
from hmmseg.training.soft_labels import remove_cached_scores

_OPTION_SECTIONS = {
    "Options of the HMM": ("ngram", "smoothing", "tag_weights", "raw"),
    "Options for a neural teacher": ("teacher", "guide", "budget", "labels"),
}


class _SectionedCommand(click.Command):
    """Lists the everyday options first, and then each of `_OPTION_SECTIONS`."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {
            p.name: record for p in self.get_params(ctx) if (record := p.get_help_record(ctx))
        }
        sections = {title: [*map(records.pop, names)] for title, names in _OPTION_SECTIONS.items()}
        for title, rows in {"Options": [*records.values()], **sections}.items():
            with formatter.section(title):
                formatter.write_dl(rows)


@click.command("train", cls=_SectionedCommand)
@click.argument("corpora", nargs=-1, type=options.INPUT, metavar="[CORPUS]...")
@click.option(
    "-o",
    "--output",
    type=click.Path(readable=False),
    metavar="MODEL",
    help="Where to write the model. [default: models/model.npz]",
)
@click.option(
    "--from",
    "base",
    type=click.Path(readable=False),
    metavar="MODEL",
    help='Adapt this model to the corpus: a file, or a name such as "default".',
)
@click.option("--refine", is_flag=True, help="Add CRF weights: slower to train, more accurate.")
@click.option(
    "--lexicon",
    type=options.WORD_LIST,
    multiple=True,
    metavar="FILE",
    help="A word list to use as evidence; implies --refine. Repeatable.",
)
@click.option("--max-size", type=float, metavar="MB", help="Prune the model to this size.")
@options.join_names
@options.text_option("--terms", metavar="TEXT", help="Terms of use to record in the model.")
@options.corpus_format
@options.field
@options.encoding
@options.dictionary_encoding
@click.option(
    "--ngram",
    type=click.IntRange(1, 3),
    default=3,
    metavar="1|2|3",
    help="How many characters an emission spans; 1 is the textbook HMM. [default: 3]",
)
@click.option(
    "--smoothing",
    type=click.Choice(["kneser-ney", "good-turing", "add-one"]),
    default="kneser-ney",
    help="How unseen n-grams get a probability. [default: kneser-ney]",
)
@options.tag_weights
@click.option(
    "--raw",
    type=options.INPUT,
    multiple=True,
    metavar="FILE",
    help="Unsegmented text to learn from. Repeatable.",
)
@click.option(
    "--teacher",
    type=click.Path(readable=False),
    metavar="DIR",
    help="A neural teacher, which labels the --raw text for the model to learn from.",
)
@click.option(
    "--guide",
    type=click.Path(readable=False),
    metavar="MODEL",
    help="The model whose scores join the teacher's. [default: the one being trained]",
)
@click.option(
    "--budget",
    type=float,
    metavar="MILLIONS",
    help="Label only this many characters of the --raw text, the most useful. [default: all]",
)
@click.option(
    "--labels",
    type=click.Path(file_okay=False, readable=False),
    metavar="DIR",
    help="Cache the teacher's scores here for later runs. [default: beside the model, until done]",
)
def command(
    corpora: tuple[str, ...], output: str | None, dictionary_encoding: str, **settings: Any
) -> None:
    """Train a model on segmented text.

    \b
    Examples:
      hmmseg train corpus.txt -o model.npz
      hmmseg train --lexicon words.txt --max-size 10 corpus.txt -o small.npz
      hmmseg train --from default labelled.txt -o adapted.npz
      hmmseg train --from default --teacher teacher --raw domain.txt -o adapted.npz
    """
    started = time.perf_counter()
    if output == "-":
        raise click.BadParameter("a model is written to a file; give its path", param_hint="-o")
    keeps_previous, output = output is None, output or options.LOCAL_MODEL
    check_replaceable(output)
    inputs = [file.path for file in list_files([*corpora, *settings["raw"]])]
    check_output(output, [*inputs, *settings["lexicon"]], new_directories=True)
    if temporary_labels := settings["teacher"] and not settings["labels"]:
        settings["labels"] = f"{output}.labels"
    with open_progress_bars() as progress:
        model = train(corpora, lexicon_encoding=dictionary_encoding, progress=progress, **settings)
    previous = _keep_previous_model(output) if keeps_previous else None
    model.save(output)
    if temporary_labels:
        remove_cached_scores(settings["labels"])
    summary = f"{output}, {format_megabytes(model.size)}, in {time.perf_counter() - started:.1f} s"
    lines = [
        *describe_training(model.info),
        *_describe_contradictions(model.info),
        ("wrote", summary),
    ]
    if previous:
        lines.append(("kept", f"the previous model, as {previous}"))
    for label, text in lines:
        click.echo(escape_controls(f"{label}: {text}"))


def _keep_previous_model(path: str) -> str | None:
    """Copy any file at `path` to the first free name such as `model.1.npz`, and return that."""
    if not os.path.exists(path):
        return None
    stem, suffix = os.path.splitext(path)
    names = (f"{stem}.{number}{suffix}" for number in count(1))
    name = next(name for name in names if not os.path.lexists(name))
    with open(path, "rb") as source, open_atomic(name) as target:
        shutil.copyfileobj(source, target)
    return name


def _describe_contradictions(info: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    def describe_variant(variant: Mapping[str, Any]) -> str:
        named = len(info["sources"]) > 1
        lines = [f"{name}:{line}" if named else str(line) for name, line in variant["lines"]]
        lines += ["..."] * (variant["line_count"] > len(lines))
        noun = "lines" if len(lines) > 1 else "line"
        return f"{variant['words']} ×{variant['count']} ({noun} {', '.join(lines)})"

    if found := info.get("contradictions"):
        for variants in found["worst"]:
            yield "contradiction", " against ".join(map(describe_variant, variants))
        if rest := found["count"] - len(found["worst"]):
            yield "contradiction", f"and {rest:,} more"
