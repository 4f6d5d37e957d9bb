import pytest

from hmmseg import OptionError, Segmenter, select, train
from tests.conftest import run, write

CERTAIN = "我们学习中文"


@pytest.fixture(scope="module")
def uncertain_segmenter():
    """Equally uncertain of 甲乙, 丙丁 and 戊己, less so of 庚辛, and not of `CERTAIN`."""
    pairs = [words for pair in ("甲乙", "丙丁", "戊己") for words in ([pair], list(pair))]
    return Segmenter(train([["我们", "学习", "中文"], *pairs, ["庚辛"]] * 20 + [["庚", "辛"]] * 2))


def test_the_most_uncertain_line_comes_first(uncertain_segmenter):
    assert select([CERTAIN, CERTAIN, CERTAIN, "庚辛", "甲乙"], 1, uncertain_segmenter) == ["甲乙"]


def test_a_frequent_bigram_outranks_a_rare_one(uncertain_segmenter):
    for rare, common in (("甲乙", "丙丁"), ("丙丁", "甲乙")):
        assert select([rare, common, common], 1, uncertain_segmenter) == [common]


def test_a_selected_bigram_is_discounted(uncertain_segmenter):
    first, second = select(["丙丁 我们", "丙丁 学习", "甲乙 中文"], 2, uncertain_segmenter)
    assert (first[:2], second[:2]) == ("丙丁", "甲乙")


def test_a_short_line_outranks_a_long_one(uncertain_segmenter):
    assert select([f"甲乙 {CERTAIN} {CERTAIN}", "甲乙"], 1, uncertain_segmenter) == ["甲乙"]


def test_no_line_is_blank_or_repeated(uncertain_segmenter):
    assert sorted(select(["甲乙", "", " 甲乙", " ", "。", CERTAIN], 9, uncertain_segmenter)) == [
        "。",
        CERTAIN,
        "甲乙",
    ]
    assert select([], 3) == select([""], 3) == []
    with pytest.raises(OptionError):
        select(["好"], 0)


def test_the_command_writes_a_corpus(reviews):
    raw = write("raw.txt", "\n".join(reviews[:200]))
    run("select", raw, "--sentences", "--pos", "-n", 12, "-o", "chosen.txt")
    source = train("chosen.txt").info["sources"][0]
    assert (source["format"], source["lines"]) == ("tagged", 12)
    assert run("select", "--sentences", stdin="我们。我们。\n").stdout == "我们 。\n"
    assert run("select").stdout == ""


def test_corrected_lines_are_skipped():
    done = write("done.txt", "我/r 们/k 学习/v\n")
    assert run("select", "--skip", done, stdin="我们 学习\n中国\n").stdout == "中国\n"
