"""`hmmseg info`."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import click

from hmmseg.cli import options
from hmmseg.cli.display import format_megabytes, format_percent, show_table
from hmmseg.errors import ModelError
from hmmseg.model.registry import list_installed_names
from hmmseg.model.storage import Model, load_installed_model
from hmmseg.model.terms import format_terms
lazy from hmmseg.model.character_hmm import NgramHmm

_LISTED_EMISSION_COUNT = 10
_NO_TERMS = "none recorded; those of its training data apply"


@click.command("info")
@click.argument("path", required=False, type=click.Path(readable=False), metavar="[MODEL]")
@options.model
@click.option("--hmm", is_flag=True, help="Show the HMM's start, transition and emission tables.")
@click.option(
    "--list", "list_models", is_flag=True, help="List the installed models and their terms."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def command(
    path: str | None, model: str | None, hmm: bool, list_models: bool, as_json: bool
) -> None:
    """Describe a model: its terms of use, size, settings and sources.

    \b
    Examples:
      hmmseg info
      hmmseg info --list
      hmmseg info --json adapted.npz
      hmmseg info --hmm models/model.npz
    """
    if list_models and (path or model or hmm):
        raise click.UsageError("--list shows every installed model; leave out MODEL and --hmm")
    result: Any
    if list_models:
        result = [*map(_describe_installed_model, list_installed_names())]
    else:
        loaded = Model.load(options.find_model(path or model))
        result = _describe_hmm(loaded) if hmm else loaded.describe()
    if as_json:
        click.echo(json.dumps(result, indent=2))
    elif list_models:
        headers = ["name", "terms", "standard"]
        show_table([[row[key] for key in headers] for row in result], headers=headers)
    elif hmm:
        _show_hmm(result)
    else:
        _show_model(result)


def _describe_installed_model(name: str) -> dict[str, str]:
    try:
        model = load_installed_model(name)
        terms, standard = format_terms(model.terms) or _NO_TERMS, model.info.get("standard", "")
    except ModelError as error:  # one broken package must not hide the other models
        terms, standard = f"unknown: {error}", ""
    return {"name": name, "terms": terms, "standard": standard}


def _describe_hmm(model: Model) -> dict[str, Any]:
    hmm, notes = model.hmm, []
    if isinstance(hmm, NgramHmm):
        notes.append(
            f"This HMM emits {len(hmm.levels)}-grams. These tables are its lowest order, "
            "which smoothing backs off to."
        )
        hmm = hmm.compute_lowest_order()
    if model.info.keys() & {"refine", "adapt", "distil"}:
        notes.append("Segmenting also uses learned weights, which these tables do not show.")
    return {"name": model.name, "notes": notes, **hmm.describe(_LISTED_EMISSION_COUNT)}


def _show_hmm(description: Mapping[str, Any]) -> None:
    rows = {"start (π)": description["start"]}
    rows |= {f"after {tag}": row for tag, row in description["transitions"].items()}
    show_table(
        [[label, *(f"{value:.4f}" for value in row.values())] for label, row in rows.items()],
        headers=["", *description["start"]],
        title=f"{description['name']}: start and transition probabilities",
        right=range(1, 5),
    )
    click.echo()
    columns = [
        [f"{symbol} {probability:.4f}" for symbol, probability in row.items()]
        for row in description["emissions"].values()
    ]
    show_table(
        zip(*columns, strict=True),
        headers=list(description["emissions"]),
        title="likeliest emissions: P(character | tag)",
    )
    for note in description["notes"]:
        click.echo(note)


def _show_model(description: Mapping[str, Any]) -> None:
    settings = (f"{name} {value}" for name, value in description["settings"].items() if value)
    optional_rows = {
        "standard": description.get("standard"),
        "terms": description.get("terms"),
        "format version": description["version"],
        "size": format_megabytes(description["bytes"]),
        "characters": f"{description['characters']:,}",
        "n-grams": f"{description['ngrams']:,}",
        "words": f"{description['words']:,}",
        "parts of speech": " ".join(description["tags"]) or "none",
        "entities": " ".join(description["entity_types"]),
        "settings": ", ".join(settings),
    }
    rows = [(label, value) for label, value in optional_rows.items() if value]
    rows += describe_training(description)
    base = description
    while base := base.get("base", {}):
        rows += [(f"base {label}", text) for label, text in describe_training(base)]
    show_table(rows, title=description["name"])


def describe_training(info: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield (label, text) for each source of a model, and each training stage."""
    for source in info["sources"]:
        yield "corpus", "{name}, {format} format, {lines:,} lines, {words:,} words".format(**source)
    for name in info["lexicons"]:
        yield "lexicon", name
    if raw := info.get("raw"):
        yield (
            "raw text",
            f"{', '.join(raw['sources'])}, kept round {raw['round']}, {_format_gain(raw)}",
        )
    if report := info.get("refine"):
        yield "refined", f"{report['passes']} passes, {_format_gain(report)}"
    if report := info.get("adapt"):
        yield "adapted", _describe_adaptation(report)
    if teacher := info.get("teacher"):
        yield "teacher", describe_teacher(teacher)
        yield "raw text", ", ".join(teacher["sources"])
        outcome = _format_gain(info["distil"]) + (
            "" if info["sources"] else " on the teacher's labels"
        )
        if not info["distil"]["passes"]:
            outcome = "but the cuts stay as they were: the teacher's did worse on held-out text"
        size = "{labelled:,} of {characters:,} characters".format(**teacher)
        yield "distilled", f"{size}, {outcome}"


def _describe_adaptation(report: Mapping[str, Any]) -> str:
    size = "{lines:,} lines, {words:,} words".format(**report)
    if report["way"] == "none":
        return f"no, the cuts stay as they were: every way did worse on held-out text ({size})"
    low, high = (f"{100 * bound:+.2f}" for bound in report["gain_interval"])
    gain = _format_gain(report)
    return f"{report['way']}, {gain} on {size}; 95% interval of the gain {low} to {high}"


def describe_teacher(run: Mapping[str, Any]) -> str:
    """Summarize a teacher's training run."""
    return "{encoder}, {layers} layers, {epochs} epochs".format(**run)


def _format_gain(report: Mapping[str, Any]) -> str:
    return f"held-out F1 {format_percent(report['f1_before'])} to {format_percent(report['f1'])}"
