"""The values of docs/hmm.md, computed from the counts with fractions and by listing every path."""

import json
import random
from collections import Counter
from fractions import Fraction
from itertools import pairwise, product
from math import log, prod

import numpy as np
import pytest
from click.testing import CliRunner

import hmmseg
from hmmseg.cli import explain, info
from hmmseg.engine.trellis import compute_trellis
from hmmseg.model.edge_scores import TAGS
from tests.conftest import write

LINES = {"研究生命": "BEBE", "研究生的生活": "BMESBE", "我爱生活": "SSBE"}
CORPUS = [["研究", "生命"], ["研究生", "的", "生活"], ["我", "爱", "生活"]]
SUCCESSORS = {"^": "BS", "B": "ME", "M": "ME", "E": "BS", "S": "BS"}
TRANSITIONS = Counter(pair for tags in LINES.values() for pair in pairwise("^" + tags))
EMISSIONS = Counter(pair for text, tags in LINES.items() for pair in zip(tags, text, strict=True))
OUTCOME_COUNT = len(set("".join(LINES))) + 16


def smooth_counts(counts, context, outcome, outcome_count):
    total = sum(count for (key, _), count in counts.items() if key == context)
    return Fraction(counts[context, outcome] + 1, total + outcome_count)


def get_transition(source, tag):
    return smooth_counts(TRANSITIONS, source, tag, 2) if tag in SUCCESSORS[source] else 0


def get_emission(tag, character):
    return smooth_counts(EMISSIONS, tag, character, OUTCOME_COUNT)


def list_paths(text, source, is_final):
    """Return the probability of every path through `text` after the tag `source`."""
    return {
        tags: prod(
            get_transition(previous, tag) * get_emission(tag, character)
            for previous, tag, character in zip((source, *tags), tags, text, strict=False)
        )
        for tags in product("BMES", repeat=len(text))
        if not (is_final and tags and tags[-1] in "BM")
    }


@pytest.fixture(scope="module")
def model():
    return hmmseg.train(CORPUS, ngram=1, smoothing="add-one")


def test_info_shows_the_smoothed_tables(model):
    model.save("tiny.npz")
    tables = json.loads(CliRunner().invoke(info.command, ["tiny.npz", "--hmm", "--json"]).output)
    assert tables["notes"] == []
    for source, row in ({"^": tables["start"]} | tables["transitions"]).items():
        assert row == pytest.approx({tag: get_transition(source, tag) for tag in "BMES"})
    for tag, row in tables["emissions"].items():
        assert row == pytest.approx({symbol: get_emission(tag, symbol) for symbol in row})
        assert list(row.values()) == sorted(row.values(), reverse=True)
        assert row.keys() >= set("".join(LINES))


@pytest.mark.parametrize("text", ["研究生活", "我爱书", "的"])
def test_every_printed_cell_equals_the_sum_or_maximum_over_paths(text, model):
    model.save("tiny.npz")
    output = CliRunner().invoke(explain.command, ["--trellis", "-m", "tiny.npz", text]).output
    *rows, footer = output.splitlines()[3:]
    complete = list_paths(text, "^", True)
    total, best_path = sum(complete.values()), max(complete, key=complete.get)
    assert float(footer.split()[-1]) == pytest.approx(total, rel=6e-4)
    for row, (index, tag) in zip(rows, product(range(len(text)), "BMES"), strict=True):
        prefixes = list_paths(text[: index + 1], "^", index == len(text) - 1)
        prefixes = {path: value for path, value in prefixes.items() if path[-1] == tag and value}
        beta = sum(list_paths(text[index + 1 :], tag, True).values())
        fields = row.split()[1 + (tag == "B") :]
        assert (fields[0] == "*") == (best_path[index] == tag)
        delta, *pointer, alpha, printed_beta, posterior = fields[fields[0] == "*" :]
        expected = [max(prefixes.values(), default=0), sum(prefixes.values()), beta]
        assert [*map(float, (delta, alpha, printed_beta))] == pytest.approx(expected, rel=6e-4)
        assert pointer == ([("start", *max(prefixes, key=prefixes.get))[-2]] if prefixes else [])
        through = sum(value for path, value in complete.items() if path[index] == tag)
        assert float(posterior) == pytest.approx(through / total, abs=6e-5)


def test_the_score_and_the_f1(model):
    segmenter, probability = (
        hmmseg.Segmenter(model),
        sum(list_paths("研究生活", "^", True).values()),
    )
    expected = log(probability), probability ** (-1 / 4)
    assert tuple(segmenter.score("研究生活")) == pytest.approx(expected)
    assert segmenter.cut("研究生命") + segmenter.cut("我爱书") == ["研究", "生命", "我", "爱书"]
    scores = hmmseg.evaluate(write("gold.txt", "研究 生命\n我 爱 书\n"), segmenter)
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx((3 / 4, 3 / 5, 2 / 3))


@pytest.mark.parametrize(
    ("options", "is_exact"),
    [
        ({}, True),
        ({"dictionary": ["生的"]}, True),
        ({"hints": ["生的"]}, False),
        ({"tag_weights": {"S": 0.5}}, False),
        ({"model": "pku"}, False),
    ],
)
def test_the_back_pointers_trace_the_segmentation(options, is_exact, model):
    rng, segmenter = random.Random(0), hmmseg.Segmenter(**{"model": model} | options)
    exact_count = 0
    for _ in range(100):
        text = "".join(rng.choices([*"研究生命的活我爱书， ", "3.5", "\u200b"], k=12)) + "生的"
        trellis = compute_trellis(segmenter.engine, text)
        tags = [step.tag for step in segmenter.explain(trellis.text)]
        assert [TAGS[tag] for tag in trellis.best_tags] == tags
        pointers = trellis.back_pointers[np.arange(len(tags)), trellis.best_tags]
        assert [TAGS[tag] for tag in pointers[1:]] == tags[:-1]
        np.testing.assert_allclose(trellis.posteriors.sum(axis=1), 1)
        exact_count += trellis.is_exact
    assert exact_count >= 85 if is_exact else exact_count == 0


def test_a_long_text_does_not_underflow(model):
    model.save("tiny.npz")
    result = CliRunner().invoke(explain.command, ["--trellis", "-m", "tiny.npz", "书" * 230])
    assert int(result.output.split("paths: ")[1].split()[0].partition("e")[2]) < -324
