"""Keywords against the authors' own, and their speed, beside jieba's.

`python -m benchmarks.keywords FILE` reads JSON Lines with `text` and `keywords`. The weights in
`hmmseg/keywords/scoring.py` were fitted to the first half, so the second is the fair test.
"""

import gzip
import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import click
import numpy as np
lazy import jieba.analyse
lazy from sklearn.linear_model import LogisticRegression

import hmmseg
from benchmarks.measure import Cost, create_call_job, measure_jobs, print_table
from hmmseg.evaluation.metrics import compute_f1
from hmmseg.jieba import analyse, set_model
from hmmseg.keywords.scoring import WEIGHTS, PhraseScorer

_KEYWORD_COUNT = 5
_SINGLE_CALL_LENGTHS = (20, 200)

type Extract = Callable[[list[str]], Iterable[list[str]]]


def read_gold(path: Path) -> tuple[list[str], list[set[str]]]:
    """Return the texts, and their authors' keywords in lower case."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        records = [*map(json.loads, file)]
    return [r["text"] for r in records], [{k.lower() for k in r["keywords"]} for r in records]


def format_f1(predicted: list[list[str]], gold: list[set[str]]) -> str:
    """Score exact matches in any case, micro-averaged."""
    correct = sum(
        len({*map(str.lower, keywords)} & expected)
        for keywords, expected in zip(predicted, gold, strict=True)
    )
    return f"{100 * compute_f1(correct, sum(map(len, gold)), sum(map(len, predicted))):.1f}"


def _create_extractors(model: str | None) -> dict[str, Extract]:
    jieba.setLogLevel("ERROR")
    segmenter = hmmseg.Segmenter(model)
    set_model(model)
    single_calls = {
        "`Segmenter.keywords`": segmenter.keywords,
        "our `jieba.analyse.extract_tags`": analyse.extract_tags,
        "our `jieba.analyse.textrank`": analyse.textrank,
        "jieba's `extract_tags`": jieba.analyse.extract_tags,
        "jieba's `textrank`": jieba.analyse.textrank,
    }
    return {"`Segmenter.keywords_many`": partial(segmenter.keywords_many, n=_KEYWORD_COUNT)} | {
        name: partial(map, lambda text, extract=extract: extract(text, _KEYWORD_COUNT))
        for name, extract in single_calls.items()
    }


def _time_extractors(extractors: Iterable[Extract], texts: list[str], rounds: int) -> list[Cost]:
    return measure_jobs(
        [create_call_job(lambda e=extract: list(e(texts)), len(texts)) for extract in extractors],
        rounds,
    )


def run(path: Path, rounds: int, model: str | None = None) -> None:
    """Print F1 and time on whole texts, then the time of one call by text length."""
    texts, gold = read_gold(path)
    half, extractors = len(texts) // 2, _create_extractors(model)
    predictions = [list(extract(texts)) for extract in extractors.values()]  # also the warm-up
    costs = _time_extractors(extractors.values(), texts, rounds)
    rows = (
        (name, format_f1(predicted[half:], gold[half:]), format_f1(predicted, gold), cost)
        for name, predicted, cost in zip(extractors, predictions, costs, strict=True)
    )
    print_table(["top five by", "F1, second half", "F1, all", "time for a text"], rows)

    names, rows = ["`Segmenter.keywords`", "jieba's `extract_tags`"], []
    for length in _SINGLE_CALL_LENGTHS:
        prefixes = [text[:length] for text in texts if len(text) >= length]
        ours, theirs = _time_extractors(map(extractors.get, names), prefixes, rounds)
        rows.append((f"{length} characters", ours, theirs, f"{theirs.seconds / ours.seconds:.2f}×"))
    print_table(["one call on", *names, "relative speed"], rows)


def fit_weights(path: Path, model: str | None) -> dict[str, float]:
    """Return `scoring.WEIGHTS`, fitted to the first half of the file."""
    texts, gold = read_gold(path)
    extractor = hmmseg.Segmenter(model).extractor
    candidates = _, tokens, phrases = extractor.find_candidates(texts[: len(texts) // 2])
    documents = tokens.documents[phrases.firsts]
    spellings = extractor.spell_phrases(candidates, np.arange(len(documents)))
    labels = [phrase.lower() in gold[n] for phrase, n in zip(spellings, documents, strict=True)]
    features = [PhraseScorer({name: 1}).compute_log_odds(tokens, phrases) for name in WEIGHTS]
    regression = LogisticRegression(solver="newton-cholesky", fit_intercept=False)
    regression.fit(np.column_stack(features), labels)
    return dict(zip(WEIGHTS, regression.coef_[0].round(2).tolist(), strict=True))


@click.command()
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-m", "--model", help="A model file. [default: the bundled model]")
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@click.option("--fit", "fitting", is_flag=True, help="Print fitted weights instead.")
def main(path: Path, model: str | None, rounds: int, fitting: bool) -> None:
    """Score keywords on PATH, a .jsonl.gz file."""
    if fitting:
        print("WEIGHTS =", json.dumps(fit_weights(path, model), indent=4))
    else:
        run(path, rounds, model)


if __name__ == "__main__":
    main()
