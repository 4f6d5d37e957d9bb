"""`hmmseg eval`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from hmmseg.cli import options
from hmmseg.cli.display import format_percent, show_table
from hmmseg.evaluation.entity_metrics import EntityComparison, EntityScores
from hmmseg.evaluation.evaluator import evaluate
from hmmseg.evaluation.metrics import Comparison, Mistake, Scores

type _Row = tuple[str, str, str]
"""A label, a value and a note."""


@click.command("eval")
@click.argument("gold", type=options.INPUT)
@click.option(
    "--baseline",
    type=click.Path(readable=False),
    metavar="MODEL",
    help="Compare with this model, which runs without word lists, tag weights or a teacher.",
)
@click.option(
    "--pred", type=options.INPUT, metavar="FILE", help="Score this output of any tool instead."
)
@click.option(
    "--words",
    type=options.WORD_LIST,
    metavar="FILE",
    help="The vocabulary that decides which words are OOV. [default: the model's]",
)
@click.option("--pos", is_flag=True, help="Score parts of speech too.")
@click.option("--entities", is_flag=True, help="Score named entities instead of words.")
@click.option(
    "--errors",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Show the N most frequent mistakes.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@options.join_names
@options.segmenter_options
@options.corpus_format
@options.encoding
@options.field
@click.option(
    "--pred-format", type=options.CORPUS_FORMAT, help="The format of --pred. [default: --format]"
)
@click.option(
    "--pred-encoding", metavar="NAME", help="The encoding of --pred. [default: --encoding]"
)
def command(
    gold: str,
    baseline: str | None,
    pred: str | None,
    words: Path | None,
    pos: bool,
    entities: bool,
    errors: int,
    as_json: bool,
    join_names: bool,
    format: str | None,
    encoding: str,
    field: str | None,
    pred_format: str | None,
    pred_encoding: str | None,
    **settings: Any,
) -> None:
    """Report precision, recall and F1 against GOLD, a corpus file or directory.

    \b
    Examples:
      hmmseg eval gold.txt
      hmmseg eval -u terms.txt --errors 20 gold.txt
      hmmseg eval -m adapted.npz --baseline default gold.txt
      hmmseg eval --entities gold.bio
      hmmseg eval --json --pred other_tool.txt gold.txt
    """
    segmenter = options.make_segmenter(**settings)
    scores = evaluate(
        gold,
        segmenter,
        baseline=baseline,
        predicted=pred,
        words=words,
        format=format,
        encoding=encoding,
        field=field,
        predicted_format=pred_format,
        predicted_encoding=pred_encoding,
        words_encoding=settings["dictionary_encoding"],
        join_names=join_names,
        pos=pos,
        entities=entities,
        errors=errors,
    )
    name = pred or segmenter.model.name
    teacher = None if pred else settings["teacher"]
    if as_json:
        report = {"model": name, **({"teacher": teacher} if teacher else {}), "gold": gold}
        click.echo(json.dumps(report | scores.as_dict(), indent=2))
        return
    system = f"{name} with the teacher {teacher}" if teacher else name
    title = f"{system} on {gold} ({scores.format} format)"
    if isinstance(scores, EntityScores):
        _show_entity_scores(scores, title, str(baseline))
    else:
        _show_word_scores(scores, title, str(baseline))


def _show_word_scores(scores: Scores, title: str, baseline_name: str) -> None:
    rows, comparison = _build_score_rows(scores), scores.comparison
    rows += _build_comparison_rows(comparison, baseline_name) if comparison else []
    show_table(rows, title=title, right=[1])
    _show_mistakes(scores.mistakes, "gold", "ours")
    if comparison:
        _show_mistakes(comparison.fixed, "fixed", "baseline")
        _show_mistakes(comparison.broken, "broken", "ours")


def _show_entity_scores(scores: EntityScores, title: str, baseline_name: str) -> None:
    rows = [
        (
            name,
            *map(format_percent, (each.precision, each.recall, each.f1)),
            *map(
                "{:,}".format, (each.gold_entities, each.predicted_entities, each.correct_entities)
            ),
        )
        for name, each in [*scores.types.items(), ("all", scores)]
    ]
    headers = ["type", "precision", "recall", "F1", "gold", "predicted", "correct"]
    show_table(rows, headers=headers, title=title, right=range(1, len(headers)))
    click.echo()
    summary = [("F1", format_percent(scores.f1), _format_interval(scores.f1_interval))]
    summary += _build_difference_rows(scores.comparison, baseline_name) if scores.comparison else []
    show_table(summary, right=[1])
    _show_mistakes(scores.mistakes, "gold", "ours")


def _show_mistakes(mistakes: Sequence[Mistake], gold_header: str, predicted_header: str) -> None:
    if not mistakes:
        return
    rows = [
        (count, gold, predicted, line, f"{before}[{gold or predicted}]{after}")
        for count, gold, predicted, before, after, line in mistakes
    ]
    click.echo()
    show_table(
        rows, headers=["times", gold_header, predicted_header, "line", "context"], right=[0, 3]
    )


def _format_interval(interval: tuple[float, float]) -> str:
    return "95% interval {} to {}".format(*map(format_percent, interval))


def _build_difference_rows(comparison: Comparison | EntityComparison, name: str) -> list[_Row]:
    values = comparison.difference, *comparison.difference_interval
    difference, low, high = (f"{100 * value:+.2f}" for value in values)
    return [
        ("baseline F1", format_percent(comparison.baseline.f1), name),
        ("difference", difference, f"points, 95% interval {low} to {high}"),
    ]


def _build_comparison_rows(comparison: Comparison, name: str) -> list[_Row]:
    baseline = comparison.baseline
    tag_scores = [("POS accuracy", baseline.pos_accuracy), ("joint F1", baseline.joint_f1)]
    return [
        *_build_difference_rows(comparison, name),
        ("fixed", f"{comparison.fixed_words:,}", "gold words"),
        ("broken", f"{comparison.broken_words:,}", "gold words"),
        *(
            (f"baseline {label}", format_percent(value), "")
            for label, value in tag_scores
            if value is not None
        ),
    ]


def _build_score_rows(scores: Scores) -> list[_Row]:
    rows = [
        (
            "precision",
            scores.precision,
            f"{scores.correct_words:,} of {scores.predicted_words:,} predicted words",
        ),
        ("recall", scores.recall, f"{scores.correct_words:,} of {scores.gold_words:,} gold words"),
        ("F1", scores.f1, _format_interval(scores.f1_interval)),
        (
            "crossing",
            scores.crossing_rate,
            f"{scores.crossing_errors:,} in {scores.gold_words:,} gold words",
        ),
        ("OOV rate", scores.oov_rate, f"{scores.oov_words:,} of {scores.gold_words:,} gold words"),
        ("OOV recall", scores.oov_recall, ""),
        ("IV recall", scores.iv_recall, ""),
    ]
    if scores.pos_accuracy is not None:
        rows.append(("POS accuracy", scores.pos_accuracy, "given the gold words"))
    if scores.joint_f1 is not None:
        rows.append(("joint F1", scores.joint_f1, "span and tag both right"))
    return [(label, format_percent(value), note) for label, value, note in rows]
