import json

import pytest

from hmmseg import Segmenter, train
from tests.conftest import write

LINES = ["ＮＢＡ在圖書\u200b館用TCP/IP。", "", "我的电脑是iPhone15ProMax", "埃隆·马斯克来了"]


@pytest.mark.parametrize(
    ("kind", "method"), [("index", "search_terms"), ("query", "required_terms")]
)
def test_terms_are_those_of_python(invoke, kind, method):
    synonyms = write("synonyms.txt", "电脑 => 计算机")
    segmenter = Segmenter(synonyms=synonyms, stopwords="default")
    expected = [*map(getattr(segmenter, method), LINES)]
    arguments = ["segment", write("in.txt", "\n".join(LINES)), "--terms", kind]
    arguments += ["--synonyms", synonyms, "--stopwords", "default"]
    assert invoke(*arguments).stdout.splitlines() == [*map(" ".join, expected)]
    output = invoke(*arguments, "--format", "jsonl").stdout
    assert [json.loads(line)["terms"] for line in output.splitlines()] == expected
    assert expected[2] != getattr(Segmenter(stopwords="default"), method)(LINES[2])


def test_filters_are_those_of_python(invoke):
    stopwords = write("stop.txt", "电脑")
    segmenter = Segmenter(stopwords=["default", stopwords], keep_pos="n,v")
    options = ["--stopwords", "default", "--stopwords", stopwords, "--keep-pos", "n,v"]
    output = invoke("segment", write("in.txt", "\n".join(LINES)), *options).stdout
    assert output.splitlines() == [" ".join(segmenter.cut(line)) for line in LINES]
    assert "电脑" not in output
    assert output.strip()


@pytest.mark.parametrize(
    "options",
    [
        "--fold --format conllu",
        "--terms index --pos",
        "--field a --sentences",
        "--keep-pos n --format bmes",
    ],
)
def test_conflicting_options_are_refused(invoke, options):
    invoke("segment", write("in.txt", ""), *options.split(), status=2)


def test_entities_are_single_tagged_tokens(invoke):
    corpus = write("corpus.txt", "王明/nr 在/p [北京/ns 大学/n]nt 学习/v\n" * 20)
    train(corpus).save("model.npz")
    arguments = ["segment", "-m", "model.npz", "--pos", write("in.txt", "王明在北京大学学习")]
    assert invoke(*arguments).stdout == "王明/nr 在/p 北京/ns 大学/n 学习/v\n"
    assert invoke(*arguments, "--entities").stdout == "王明/nr 在/p 北京大学/nt 学习/v\n"


def test_fold_keeps_words_that_are_correct_in_simplified_characters(invoke):
    output = invoke("segment", "--fold", write("in.txt", "乾隆的著作，看著圖書館")).stdout
    assert "".join(output.split()) == "乾隆的著作,看着图书馆"
