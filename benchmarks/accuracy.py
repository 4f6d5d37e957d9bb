"""Accuracy on each gold set and speed, for the peers, the bundled models and other trainings."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from jieba import posseg

import hmmseg
from benchmarks.measure import Job, create_hmmseg_job, create_peer_job, measure_jobs, print_table
from benchmarks.peer import create_converter
from benchmarks.texts import DAILY, JIEBA_WORDS, Texts
from hmmseg.corpus.formats import restore_text
from hmmseg.corpus.reader import Corpus

GOLD = {
    "PKU": "pku_test_gold.utf8",
    "novel": "novel_gold.txt",
    "medical": "medical_gold.txt",
    "CityU": "cityu_test_gold.utf8",
    "UD": "zh_gsdsimp-ud-test.conllu.gz",
}
HEADERS = [*GOLD, "crossing"]
_TAG_TEST_LINES = 1949

_TRAININGS: dict[str, dict[str, Any]] = {
    "`--ngram 1 --smoothing add-one`": {"ngram": 1, "smoothing": "add-one"},
    "`--ngram 2`": {"ngram": 2},
    "default": {},
    "`--refine`": {"refine": True},
    "`--lexicon`": {"lexicon": JIEBA_WORDS},
    **{f"`--lexicon --max-size {mb}`": {"lexicon": JIEBA_WORDS, "max_size": mb} for mb in (4, 16)},
}


class Result(NamedTuple):
    name: str
    scores: list[hmmseg.Scores]
    speed: float
    """Against rjieba, in MB a second of whole processes."""

    @property
    def f1s(self) -> list[float]:
        """Without UD's set, which has a standard of its own."""
        return [each.f1 for each in self.scores[:-1]]

    def format_cells(self) -> list[str]:
        return [self.name, *_format_scores(self.scores), f"{self.speed:#.2g}×"]


def _list_gold_files(texts: Texts) -> list[Path]:
    return [texts.data / "gold" / name for name in GOLD.values()]


def _format_scores(scores: list[hmmseg.Scores]) -> list[str]:
    crossing = 1000 * mean(each.crossing_rate for each in scores)
    return [*(f"{100 * each.f1:.2f}" for each in scores), f"{crossing:.2f}"]


def format_accuracy(texts: Texts, model: hmmseg.Segmenter | hmmseg.Model) -> list[str]:
    """F1 on each gold set, and the mean of crossing errors in 1,000 words."""
    return _format_scores([hmmseg.evaluate(gold, model) for gold in _list_gold_files(texts)])


class _Bench:
    def __init__(self, texts: Texts, rounds: int) -> None:
        self.texts, self.golds, self.rounds = texts, _list_gold_files(texts), rounds

    def measure_speed(self, job: Job, megabytes: int = 60, rounds: int | None = None) -> float:
        jobs = [job, create_peer_job("rjieba", self.texts.get_sized_file(60))]
        cost, rjieba = measure_jobs(jobs, rounds or self.rounds)
        return megabytes / 60 * rjieba.seconds / cost.seconds

    def score_model(self, name: str, model: Path | str) -> Result:
        scores = [hmmseg.evaluate(gold, model) for gold in self.golds]
        job = create_hmmseg_job("segment", "-j", 1, "-m", model, self.texts.get_sized_file(60))
        return Result(name, scores, self.measure_speed(job))

    def score_peer(self, name: str, megabytes: int) -> Result:
        """The slow peers get less text, but enough that starting up is a small part."""
        convert, scores = create_converter(name.lower()), []
        for gold in self.golds:
            predicted = self.texts.write("predicted.txt", convert(_read_gold_text(gold)))
            scores.append(hmmseg.evaluate(gold, predicted=predicted, predicted_format="words"))
        if name == "rjieba":
            return Result(name, scores, 1)
        job = create_peer_job(name.lower(), self.texts.get_sized_file(megabytes))
        return Result(name, scores, self.measure_speed(job, megabytes, 1))

    def iter_trainings(self) -> Iterator[list[str]]:
        path = self.texts.scratch / "trained.npz"
        for name, options in _TRAININGS.items():
            hmmseg.train(DAILY, **options).save(path)
            yield [*self.score_model(name, path).format_cells(), f"{path.stat().st_size / 1e6:.1f}"]


@cache
def _read_gold_text(gold: Path) -> str:
    """The text as `eval` gives it to hmmseg."""
    return "".join(f"{restore_text(sentence)}\n" for sentence in Corpus(gold) if sentence.words)


def _compare_tags() -> Iterator[tuple[str, str]]:
    """Compare the first letter of the tags, on the words that each segmenter cuts correctly."""
    sentences, segmenter = [*Corpus(DAILY)][-_TAG_TEST_LINES:], hmmseg.Segmenter()
    taggers = {
        "hmmseg": lambda text: [(t.text, t.pos) for t in segmenter.tokenize(text, pos=True)],
        "jieba": lambda text: [
            (word, "w" if tag == "x" else tag) for word, tag in posseg.cut(text)
        ],
    }
    for name, tag_text in taggers.items():
        agreements = []
        for sentence in sentences:
            gold = _index_by_span(zip(sentence.words, sentence.tags, strict=True))
            predicted = _index_by_span(tag_text("".join(sentence.words)))
            agreements += [
                predicted[span] == tag for span, tag in gold.items() if span in predicted
            ]
        yield name, f"{mean(agreements):.2%}"


def _index_by_span(tagged_words: Iterable[tuple[str, str]]) -> dict[tuple[int, int], str]:
    tags, start = {}, 0
    for word, tag in tagged_words:
        tags[start, start + len(word)] = tag[0].lower()
        start += len(word)
    return tags


def compare(texts: Texts, rounds: int) -> list[Result]:
    """The bundled models and the peers. Gives those that follow Peking University's standard."""
    bench = _Bench(texts, rounds)
    results = [
        bench.score_model("hmmseg", "default"),
        bench.score_peer("rjieba", 60),
        bench.score_peer("jieba", 20),
        bench.score_peer("THULAC", 3),
    ]
    others = (bench.score_model(f"hmmseg `-m {name}`", name) for name in ("pku", "ud"))
    rows = [results[0], *others, *results[1:]]
    print_table(["segmenter", *HEADERS, "speed"], (result.format_cells() for result in rows))
    print_table(["segmenter", "coarse tags that agree with People's Daily"], _compare_tags())
    return results


def compare_trainings(texts: Texts, rounds: int) -> None:
    """Models trained on People's Daily in other ways and at other sizes."""
    print_table(["training", *HEADERS, "speed", "MB"], _Bench(texts, rounds).iter_trainings())
