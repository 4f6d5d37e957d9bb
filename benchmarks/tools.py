"""How well tagging, scoring, confidence and the ways of adapting work."""

import random
import subprocess
import sys
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate, pairwise, permutations
from pathlib import Path
from statistics import mean, median

import hmmseg
from benchmarks.measure import print_table
from benchmarks.texts import DAILY, Texts, read_lines
from hmmseg.corpus.reader import Corpus

_LABELED_LINE_COUNT = 300
_BUDGET_CHARACTERS = 3000
_SHUFFLE_COUNT = 3
_TRAINING_LINE_COUNT = 17_535


def _read_sentences(gold: Path) -> list[str]:
    return ["".join(line.split()) for line in read_lines(gold)]


def _format_f1_change(gold: Path, before: object, after: object) -> str:
    return " → ".join(f"{100 * hmmseg.evaluate(gold, model).f1:.2f}" for model in (before, after))


class _AdaptationBenchmark:
    """What each step from raw text to an adapted model gains on one gold set, in points of F1."""

    def __init__(self, gold: Path, base: hmmseg.Model, texts: Texts) -> None:
        self._gold, self._base, self._texts = gold, base, texts
        self._lines = [list(each.words) for each in Corpus(gold) if each.words]

    def _compute_f1_gain(self, gold: Path, model: hmmseg.Model | hmmseg.Segmenter) -> float:
        return 100 * (hmmseg.evaluate(gold, model).f1 - hmmseg.evaluate(gold, self._base).f1)

    def _measure_adaptation(self, labeled: list[list[str]], others: list[list[str]]) -> float:
        gold = self._texts.write("others.txt", "\n".join(map(" ".join, others)))
        return self._compute_f1_gain(gold, hmmseg.train(labeled, base=self._base))

    def measure_discovery(self) -> str:
        found = hmmseg.discover(map("".join, self._lines), hmmseg.Segmenter(self._base))
        hinted = hmmseg.Segmenter(self._base, hints=[new.word for new in found])
        return f"{self._compute_f1_gain(self._gold, hinted):+.2f}"

    def measure_random_lines(self, count: int) -> str:
        gains = [
            self._measure_adaptation(lines[:count], lines[count:])
            for lines in _create_shuffles(self._lines)
        ]
        return f"{mean(gains):+.2f}; {min(gains):+.2f}"

    def measure_selection(self) -> str:
        """Alternate lines are the pool and the test, each way round."""
        selected_gains, random_gains = [], []
        for pool, test in permutations([self._lines[::2], self._lines[1::2]]):
            words = {"".join(line): line for line in pool}
            ranked = hmmseg.select(map("".join, pool), len(pool), hmmseg.Segmenter(self._base))
            selected_gains.append(
                self._measure_adaptation(
                    _truncate_to_budget([words[line] for line in ranked]), test
                )
            )
            random_gains += [
                self._measure_adaptation(_truncate_to_budget(lines), test)
                for lines in _create_shuffles(pool)
            ]
        return f"{mean(selected_gains):+.2f}; {mean(random_gains):+.2f}"


def _create_shuffles(lines: list[list[str]]) -> list[list[list[str]]]:
    return [random.Random(seed).sample(lines, len(lines)) for seed in range(_SHUFFLE_COUNT)]


def _truncate_to_budget(lines: list[list[str]]) -> list[list[str]]:
    return lines[: bisect([*accumulate(len("".join(line)) for line in lines)], _BUDGET_CHARACTERS)]


def _iter_adaptation_rows(
    texts: Texts, golds: list[Path], base: hmmseg.Model
) -> Iterator[list[str]]:
    benchmarks = [_AdaptationBenchmark(gold, base, texts) for gold in golds]
    yield [
        "`discover` fed to `--hints`",
        *(benchmark.measure_discovery() for benchmark in benchmarks),
    ]
    for count in (30, 100, 300):
        gains = (benchmark.measure_random_lines(count) for benchmark in benchmarks)
        yield [f"`--from` on {count} random lines: mean; worst", *gains]
    gains = (benchmark.measure_selection() for benchmark in benchmarks)
    yield [f"`--from` on {_BUDGET_CHARACTERS:,} characters: from `select`; random", *gains]


def _measure_confident_accuracy(gold: Path) -> str:
    segmenter, is_correct = hmmseg.Segmenter(), []
    for words in map(str.split, read_lines(gold)):
        spans = set(pairwise(accumulate(map(len, words), initial=0)))
        tokens = segmenter.tokenize("".join(words), confidence=True)
        is_correct += [(t.start, t.end) in spans for t in tokens if 0.85 <= t.confidence <= 0.95]
    return f"{mean(is_correct):.1%}"


def _compare_with_shuffled(gold: Path) -> tuple[str, str]:
    rng, segmenter = random.Random(0), hmmseg.Segmenter()
    sentences = [sentence for sentence in _read_sentences(gold) if len(sentence) >= 10]
    real, shuffled = (
        [likelihood.perplexity for likelihood in segmenter.score_many(texts)]
        for texts in (sentences, ["".join(rng.sample(text, len(text))) for text in sentences])
    )
    win_rate = mean(a < b for a, b in zip(real, shuffled, strict=True))
    return f"{win_rate:.2%}", f"{median(real):,.0f}; {median(shuffled):,.0f}"


def _measure_fluent_filter(gold: Path) -> str:
    rng, real, kept_fractions = random.Random(0), _read_sentences(gold), []
    for lines in (real, ["".join(rng.sample(line, len(line))) for line in real]):
        command = [sys.executable, "-m", "hmmseg", "score", "--fluent", "-m", "default"]
        kept = subprocess.check_output(command, input="\n".join(lines).encode())
        kept_fractions.append(f"{len(kept.splitlines()) / len(lines):.1%}")
    return "; ".join(kept_fractions)


def _iter_gold_set_rows(texts: Texts) -> Iterator[list[str]]:
    golds, daily = texts.list_gold_sets(), read_lines(DAILY)
    test_paths, models = [], []
    for gold in golds:
        lines = read_lines(gold)
        first = texts.write("first.txt", "\n".join(lines[:_LABELED_LINE_COUNT]))
        test_paths.append(texts.write(f"rest_{gold.name}", "\n".join(lines[_LABELED_LINE_COUNT:])))
        models.append(hmmseg.train(first, base="default"))
    for gold, model in zip(golds, models, strict=True):
        name = gold.name.split("_")[0]
        changes = (_format_f1_change(rest, None, model) for rest in test_paths)
        yield [f"F1 with `--from default` on {name}", *changes]

    unsegmented = ("".join(t.rpartition("/")[0] for t in row.split()) for row in daily[2000:10_000])
    raw = texts.write("raw.txt", "\n".join(unsegmented))
    few = texts.write("few.txt", "\n".join(daily[100:300]))
    for name, corpus in (("200 lines", few), ("all lines", DAILY)):
        plain, with_raw = hmmseg.train(corpus), hmmseg.train(corpus, raw=raw)
        yield [
            f"F1 with `--raw`, {name} labelled",
            *(_format_f1_change(g, plain, with_raw) for g in golds),
        ]

    yield ["right, of words with confidence 0.85 to 0.95", *map(_measure_confident_accuracy, golds)]
    win_rate, perplexities = zip(*map(_compare_with_shuffled, golds), strict=True)
    yield ["lines that `score --fluent` keeps: real; shuffled", *map(_measure_fluent_filter, golds)]
    yield ["lines that score better than when shuffled", *win_rate]
    yield ["median perplexity: real; shuffled", *perplexities]


def run(texts: Texts) -> None:
    names = [gold.name.split("_")[0] for gold in texts.list_gold_sets()]
    print_table(["measure", *names], _iter_gold_set_rows(texts))
    golds = [*texts.list_gold_sets(), *(texts.data.glob("gold/*.conllu.gz") if texts.data else [])]
    header = ["gain in F1", *(gold.name.split("_")[0] for gold in golds)]
    print_table(header, _iter_adaptation_rows(texts, golds, hmmseg.Model.load()))
    daily = read_lines(DAILY)
    first = texts.write("first.txt", "\n".join(daily[:_TRAINING_LINE_COUNT]))
    rest = texts.write("rest.txt", "\n".join(daily[_TRAINING_LINE_COUNT:]))
    taggers = [
        ("`train`", rest, hmmseg.train(first)),
        ("`train --refine`", rest, hmmseg.train(first, refine=True)),
        *(("`ud`", gold, "ud") for gold in golds if gold.name.endswith(".conllu.gz")),
    ]
    print_table(
        ["model", "F1", "POS accuracy", "joint F1"], (_score_tagging(*each) for each in taggers)
    )


def _score_tagging(name: str, gold: Path, model: hmmseg.Model | str) -> list[str]:
    scores = hmmseg.evaluate(gold, model, pos=True)
    return [name, *(f"{100 * f:.2f}" for f in (scores.f1, scores.pos_accuracy, scores.joint_f1))]
