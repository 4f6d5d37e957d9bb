import json
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from hmmseg import InputError, Segmenter, evaluate, train
from hmmseg.cli import eval as eval_command
from hmmseg.corpus.formats import restore_text
from hmmseg.corpus.reader import Corpus
from hmmseg.engine.entities import Entity
from hmmseg.evaluation.metrics import mark_crossing_words
from tests.conftest import SAMPLE, SAMPLE_GOLD, write


def score_texts(gold, predicted, **options):
    return evaluate(write("gold.txt", gold), predicted=write("pred.txt", predicted), **options)


def run_eval(*arguments):
    result = CliRunner().invoke(eval_command.command, map(str, arguments), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_words_count_by_span_not_by_spelling():
    scores = score_texts(
        "大 大人 人\n好 人", "大大 人 人\n\n好 人\r\n", words=["大", "好"], errors=5
    )
    assert (scores.correct_words, scores.gold_words, scores.predicted_words) == (3, 5, 5)
    assert (scores.oov_rate, scores.oov_recall, scores.iv_recall) == (3 / 5, 2 / 3, 1 / 2)
    assert scores.mistakes == ((1, "大 大人", "大大 人", "", "人", 1),)
    assert score_texts("人 大人", "人大 人").f1 == 0


def test_precision_and_recall_differ():
    scores = score_texts("我们 学习 中文", "我们 学 习 中文")
    assert (scores.precision, scores.recall, scores.f1) == (2 / 4, 2 / 3, pytest.approx(4 / 7))


def test_only_words_that_cut_across_are_crossing_errors():
    scores = score_texts("研究 生命 起源\n北京 大学 图书馆", "研究生 命 起源\n北京大学 图书 馆")
    assert (scores.crossing_errors, scores.crossing_rate) == (1, 1 / 6)
    partitions = [
        np.flatnonzero([*segmentation, 1]) + 1 for segmentation in product([0, 1], repeat=4)
    ]
    for gold, predicted in product(partitions, partitions):
        assert mark_crossing_words(gold, predicted).tolist() == [
            any(start < cut < end for cut in gold) and not {start, end} <= {0, *gold}
            for start, end in pairwise([0, *predicted])
        ]


def test_the_interval_narrows_as_the_square_root_of_the_lines():
    def compute_width(copies):
        low, high = score_texts(
            "我们 好\n他们 好\n" * copies, "我们 好\n他 们好\n" * copies
        ).f1_interval
        assert low < 0.5 < high
        return high - low

    assert compute_width(50) == pytest.approx(2 * 1.96 * 0.5 / 10, rel=0.15)
    assert compute_width(5000) == pytest.approx(2 * 1.96 * 0.5 / 100, rel=0.15)


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ("我 好\n他 坏\n", r"pred\.txt, line 2: character 2 starts '坏'"),
        ("我 好\n", r"gold\.txt, line 2: pred\.txt ends"),
        ("我 好\n他 好\n你\n", r"pred\.txt, line 3: gold\.txt ends"),
    ],
)
def test_different_text_is_an_error(predicted, message):
    with pytest.raises(InputError, match=message):
        score_texts("我 好\n他 好\n", predicted)


def test_parts_of_speech(sample_model):
    assert score_texts("我/r 爱/v 书/n", "我/r 爱/n 书/n", pos=True).joint_f1 == pytest.approx(
        2 / 3
    )
    assert evaluate(SAMPLE, sample_model, pos=True).pos_accuracy > 0.98
    with pytest.raises(InputError, match="no tags"):
        evaluate(SAMPLE_GOLD, pos=True)
    with pytest.raises(InputError, match="same tag set"):
        evaluate(write("gold.txt", "我/PRON 来/VERB"), pos=True)


def test_an_undecodable_prediction_names_its_own_option():
    with pytest.raises(InputError, match="--pred-encoding, such as gb18030"):
        evaluate(write("gold.txt", "我 好"), predicted=write("pred.txt", "我 好", "gbk"))


def test_an_empty_gold_file_is_an_error():
    with pytest.raises(InputError, match="holds no words"):
        evaluate(write("gold.txt", "\n \n"))


def test_latin_words_and_numbers_keep_their_spaces():
    gold = write("gold.txt", "用 Visual Studio 写\n3 15 ， MP3 ｐｌａｙｅｒ")
    assert evaluate(gold).f1 == 1
    assert evaluate(gold, Segmenter(dictionary=["Visual Studio"])).f1 == 1
    assert evaluate(write("gold.txt", "图书 馆"), Segmenter(dictionary=["图书馆"])).f1 == 0


@pytest.mark.parametrize(
    ("misc", "text", "correct"),
    [
        (["_", "SpaceAfter=No", "SpaceAfter=No", "_"], "图书 馆ab", 2),
        (["_", "_", "_", "_"], "图书馆a b", 4),  # no spacing is recorded, so none is revealed
    ],
)
def test_conllu_keeps_its_own_spacing(misc, text, correct):
    rows = enumerate(zip(["图书", "馆", "a", "b"], misc, strict=True), 1)
    gold = write("gold.conllu", [f"{n}\t{w}\t_\t_\t_\t_\t_\t_\t_\t{m}\n" for n, (w, m) in rows])
    assert [*map(restore_text, Corpus(gold))] == [text]
    assert evaluate(gold, Segmenter(dictionary=["图书", "馆"])).correct_words == correct


def test_the_format_reaches_the_prediction():
    assert score_texts("元/kg 米/s", "元/kg 米/s", format="words").f1 == 1
    assert score_texts("我/r 来/v", "我 来", format="tagged", predicted_format="words").f1 == 1


def test_invisible_characters_are_ignored():
    gold = "我们/r \u200b/w \ufeff学习/v\n"
    assert score_texts(gold, "我们/r 学\xad习/v", pos=True).joint_f1 == 1
    assert evaluate(write("gold.txt", gold), Segmenter(dictionary=["我们", "学习"])).f1 == 1


def test_a_baseline_gives_what_was_fixed_and_broken():
    baseline = train([["甲", "乙", "丙丁", "戊己"]])
    gold, predicted = "甲乙 丙丁 戊己\n甲乙 丙丁\n", "甲乙 丙 丁 戊己\n甲乙 丙丁\n"
    scores = score_texts(gold, predicted, baseline=baseline)
    comparison = scores.comparison
    assert comparison.baseline == evaluate("gold.txt", baseline)
    assert comparison.difference == pytest.approx(8 / 11 - 6 / 12)
    assert (comparison.fixed_words, comparison.broken_words) == (2, 1)
    assert comparison.fixed == ((2, "甲乙", "甲 乙", "", "丙丁戊己", 1),)
    assert comparison.broken == ((1, "丙丁", "丙 丁", "甲乙", "戊己", 1),)
    assert scores.as_dict()["comparison"]["broken"][0]["predicted"] == "丙 丁"


def test_the_interval_of_a_difference_is_paired():
    """Lines differ widely, and the gain on each is small and consistent."""
    baseline = train([["甲", "乙", "丙", "。"]])
    gold = [f"甲乙 {('丙 。 ', '丙。 ')[line % 2] * 15}\n" for line in range(20)]
    scores = score_texts(gold, [line.replace("丙。", "丙 。") for line in gold], baseline=baseline)
    low, high = scores.comparison.difference_interval
    assert 0 < low < scores.comparison.difference < high < 0.1
    assert scores.f1_interval[1] - scores.f1_interval[0] > 0.2
    assert evaluate("gold.txt", baseline, baseline=baseline).comparison.difference_interval == (
        0,
        0,
    )


def test_the_baseline_runs_without_the_word_lists():
    gold, terms = write("gold.txt", "我们学习 中文\n"), write("terms.txt", "我们学习\n")
    output = run_eval(gold, "-m", "pku", "-u", terms, "--baseline", "pku")
    assert "+60.00" in output
    assert "我们 学习" in output


def test_a_table_is_scored_by_its_field():
    gold, predicted = "id,text\n1,我们 学习\n", "id,text\n1,我们 学 习\n"
    scores = score_texts(gold, predicted, field="text")
    assert (scores.gold_words, scores.correct_words) == (2, 1)
    with pytest.raises(InputError, match="--field"):
        score_texts(gold, predicted)


def test_a_directory_is_scored_as_its_files():
    Path("gold").mkdir()
    write("gold/b.txt", "他/r 来/v")
    write("gold/a.txt", "我们 学习")
    scores = evaluate("gold", predicted=write("pred.txt", "我们 学习\n他来"))
    assert (scores.lines, scores.gold_words, scores.correct_words) == (2, 4, 2)


def test_the_heading_names_the_teacher(monkeypatch, segmenter):
    monkeypatch.setattr(eval_command.options, "make_segmenter", lambda **settings: segmenter)
    arguments = [write("gold.txt", "我 来"), "--teacher", "bert"]
    assert "with the teacher bert on gold.txt" in run_eval(*arguments)
    assert json.loads(run_eval(*arguments, "--json"))["teacher"] == "bert"


def test_an_entity_needs_its_exact_span_and_type():
    gold = "王/nr 明/nr 在/p [北京/ns 大学/n]nt\n去/v 上海/ns 和/c 香港/ns\n好/a"
    predicted = "王明/nr 在/p 北京/ns 大学/n\n去/v 上海/ns 和/c 香港/nr\n好/ns"
    scores = score_texts(gold, predicted, entities=True, errors=5)
    assert (scores.precision, scores.recall, scores.f1) == (2 / 5, 2 / 4, 4 / 9)
    assert {name: (each.precision, each.recall) for name, each in scores.types.items()} == {
        "LOC": (1 / 3, 1 / 2),
        "ORG": (None, 0),
        "PER": (1 / 2, 1),
    }
    assert scores.mistakes == (
        (1, "北京大学/ORG", "北京/LOC", "王明在", "", 1),
        (1, "香港/LOC", "香港/PER", "去上海和", "", 2),
        (1, "", "好/LOC", "", "", 3),
    )
    output = run_eval("gold.txt", "--pred", "pred.txt", "--entities")
    assert ["all", "40.00%", "50.00%", "44.44%", "4", "5", "2"] in map(
        str.split, output.split("\n")
    )
    assert json.loads(json.dumps(scores.as_dict()))["types"]["PER"]["correct_entities"] == 1


def test_model_entities_are_compared_without_spaces(monkeypatch):
    def find_entities(segmenter, texts):
        for text in texts:
            start = text.find("北京")
            is_found = start >= 0 and segmenter is model
            yield [Entity("北京", start, start + 2, "LOC")] * is_found

    model = Segmenter()
    monkeypatch.setattr(Segmenter, "entities_many", find_entities)
    gold = write("gold.bio", "a O\n  O\nb O\n北 B-LOC\n京 I-LOC\n\n沪 B-LOC\n")
    scores = evaluate(gold, model, baseline=Segmenter(), entities=True)
    assert (scores.precision, scores.recall, scores.comparison.difference) == (1, 1 / 2, 2 / 3)


@pytest.mark.parametrize(
    ("gold", "entities", "message"),
    [
        ("北 B-LOC\n京 I-LOC\n好 O", False, "pass --entities"),
        ("北京 好", True, "marks no entities"),
        ("我/r 好/a", True, "marks no entities"),
    ],
)
def test_the_gold_file_must_have_what_is_scored(gold, entities, message):
    with pytest.raises(InputError, match=message):
        score_texts(gold, gold, entities=entities)
