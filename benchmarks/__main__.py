"""`python -m benchmarks`."""

import compileall
import tempfile
from pathlib import Path

import click

import hmmseg
from benchmarks import (
    accuracy,
    chart,
    counts,
    documents,
    entities,
    growth,
    keywords,
    retrieval,
    speed,
    tools,
    training,
)
from benchmarks.texts import Texts
lazy from benchmarks import teacher

_PARTS = [
    "speed",
    "training",
    "growth",
    "documents",
    "accuracy",
    "models",
    "tools",
    "tasks",
    "entities",
    "teacher",
]
_CHART = Path(__file__).parent.parent / "docs" / "accuracy_speed.svg"


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A directory with more text in raw/*.txt, and the other files of docs/benchmarks.md.",
)
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)
@click.option("--crfsuite", is_flag=True, help="Train python-crfsuite too, which takes minutes.")
def main(parts: tuple[str, ...], data: Path | None, rounds: int, crfsuite: bool) -> None:
    """Print the tables of docs/benchmarks.md. By default: the first four parts."""
    parts = parts or tuple(_PARTS[:4])
    compileall.compile_dir(hmmseg.__path__[0], quiet=1)  # as installing a wheel does
    with tempfile.TemporaryDirectory() as scratch:
        texts = Texts(data, Path(scratch))
        if set(_PARTS[4:]) & set(parts) and not texts.list_gold_sets():
            raise click.UsageError("there is no gold set; give --data a directory with gold/*gold*")
        if "speed" in parts:
            speed.run(texts, rounds)
        if "training" in parts:
            training.run(texts, rounds, crfsuite)
        if "growth" in parts:
            growth.run(texts, min(rounds, 3))
        if "documents" in parts:
            counts.run(texts, min(rounds, 3))
            documents.run(texts, min(rounds, 3))
        if "accuracy" in parts:
            chart.draw(accuracy.compare(texts, rounds), _CHART)
        if "models" in parts:
            accuracy.compare_trainings(texts, min(rounds, 3))
        if "tools" in parts:
            tools.run(texts)
        if "tasks" in parts:
            retrieval.run(data / "tasks" / "retrieval.jsonl.gz")
            keywords.run(data / "tasks" / "keywords.jsonl.gz", min(rounds, 3))
        if "entities" in parts:
            entities.run(data, min(rounds, 3))
        if "teacher" in parts:
            teacher.run(texts)


if __name__ == "__main__":
    main()
