import random

import numpy as np

from hmmseg import Segmenter, evaluate, train
from hmmseg.cli.info import describe_training
from hmmseg.training import adaptation
from tests.conftest import SAMPLE, run, write


def list_contradictions(base, *lines):
    found = train([line.split() for line in lines], base=base).info["contradictions"]
    return [[(way["words"], way["count"]) for way in ways] for ways in found["worst"]]


def build_line_counts(*wrong):
    """Lines of ten words, of which so many are wrong."""
    return np.array([[10 - count, 10, 10] for count in wrong])


def test_corrections_are_learned_and_measured_on_every_line(sample_model):
    lines = [[word, "喝", "浅烘咖啡"] for word in ("我们", "学生", "孩子", "他", "老师")] * 2
    model = train(lines, base=sample_model)
    assert Segmenter(sample_model).cut("她喝浅烘咖啡")[1:] != lines[0][1:]
    assert Segmenter(model).cut("她喝浅烘咖啡")[1:] == lines[0][1:]
    report = model.info["adapt"]
    assert (report["lines"], report["words"]) == (10, 30)
    assert (
        report["f1_before"]
        == evaluate(write("gold.txt", [" ".join(line) + "\n" for line in lines]), sample_model).f1
    )
    low, high = report["gain_interval"]
    assert 0 < low <= report["f1"] - report["f1_before"] <= high


def test_a_line_is_never_validated_by_a_model_that_saw_it(sample_model):
    """No two lines share a character, so nothing carries over, although each is learned."""
    rng, characters = random.Random(0), iter(map(chr, range(0x9800, 0x9900)))
    lines = [
        ["".join(next(characters) for _ in range(rng.randint(1, 3))) for _ in range(6)]
        for _ in range(10)
    ]
    model = train(lines, base=sample_model)
    seen = evaluate(write("gold.txt", [" ".join(line) + "\n" for line in lines]), model).f1
    assert model.info["adapt"]["f1"] < 0.5 < seen


def test_a_model_that_measures_worse_is_not_kept():
    """Each line teaches the opposite of the other, and the base is right about one."""
    base = train([["甲乙"], ["甲", "乙"], ["甲乙"], ["。"]])
    whole = Segmenter(base).cut("甲乙")
    other = ["甲", "乙"] if whole == ["甲乙"] else ["甲乙"]
    model = train([[*other, "。"] * 9, [*whole, "。"] * 5], base=base)
    report = model.info["adapt"]
    assert (report["way"], report["f1"]) == ("none", report["f1_before"])
    assert Segmenter(model).cut("甲乙。" * 9) == Segmenter(base).cut("甲乙。" * 9)
    assert "stay as they were" in dict(describe_training(model.info))["adapted"]


def test_a_few_unchanged_lines_leave_the_gain_uncertain(sample_model):
    report = train([["我们"], ["学习"], ["北京"]], base=sample_model).info["adapt"]
    assert report["f1"] == report["f1_before"]
    assert report["gain_interval"][0] < 0 < report["gain_interval"][1]


def test_a_stronger_preset_needs_a_significant_gain():
    before, better = build_line_counts(*[3] * 8), build_line_counts(*[2] * 8)
    lucky, best = build_line_counts(0, *[2] * 7), build_line_counts(*[1] * 8)
    assert adaptation._select_preset([before, better, lucky]) == 1
    assert adaptation._select_preset([before, better, best]) == 2
    assert adaptation._select_preset([better, before, lucky]) == 0
    assert adaptation._select_preset([best, better, before]) == 0


def test_one_line_is_learned_but_not_measured(sample_model):
    model = train([["喝", "浅烘", "咖啡"]], base=sample_model)
    assert Segmenter(model).cut("喝浅烘咖啡") == ["喝", "浅烘", "咖啡"]
    assert "adapt" not in model.info


def test_a_large_corpus_does_not_lose_to_training_from_scratch(daily_lines):
    stubborn = train(SAMPLE, tag_weights={"S": 1e-3})
    corpus, test = write("own.txt", daily_lines[:450]), write("test.txt", daily_lines[-200:])
    adapted = train(corpus, base=stubborn)
    assert adapted.info["adapt"]["way"] in ("mixed", "scratch")
    assert evaluate(test, adapted).f1 >= evaluate(test, train(corpus)).f1


def test_contradictions_need_a_like_context(sample_model):
    assert list_contradictions(sample_model, "他 有 才能 吗", "努力 才 能 成功") == []
    assert list_contradictions(sample_model, "他 说道 好", "她 说 道 好", "我 说道 行") == [
        [("说道", 2), ("说 道", 1)]
    ]
    assert list_contradictions(sample_model, "在 研究 生命 吗", "正 在 研究生 命 呢") == [
        [("研究 生命", 1), ("研究生 命", 1)]
    ]
    assert list_contradictions(sample_model, "好", "人") == []


def test_the_command_gives_the_lines_of_a_contradiction(sample_model):
    sample_model.save("base.npz")
    one = write("one.txt", "他 说道 ： 好\n\n" * 6 + "她 说 道 ： 行\n")
    output = run("train", "--from", "base.npz", one, "-o", "new.npz").stdout
    assert (
        "contradiction: 说道 ×6 (lines 1, 3, 5, 7, 9, ...) against 说 道 ×1 (line 13)\n" in output
    )
    two = write("two.txt", "我 说 道 ： 走\n")
    output = run("train", "--from", "base.npz", one, two, "-o", "new.npz").stdout
    assert "(lines one.txt:13, two.txt:1)" in output
