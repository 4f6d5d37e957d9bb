from importlib import import_module

import pytest

from hmmseg.jieba import analyse
from hmmseg.jieba.posseg import pair
from tests.conftest import write

tfidf_module = import_module("hmmseg.jieba.analyse.tfidf")
textrank_module = import_module("hmmseg.jieba.analyse.textrank")
TEXT = "我们的医院和图书馆……图书馆在北京，The 图书馆"


def test_tf_idf_with_the_models_idf():
    words = analyse.extract_tags(TEXT)
    assert words[0] == "图书馆"
    assert sorted(words) == ["北京", "医院", "图书馆"]
    assert analyse.extract_tags(TEXT, topK=None) == words
    assert analyse.extract_tags(TEXT, allowPOS=["ns"]) == ["北京"]
    assert analyse.extract_tags(TEXT, 1, allowPOS=["ns"], withFlag=True) == [pair("北京", "ns")]
    assert analyse.extract_tags("") == analyse.textrank("") == analyse.textrank("。") == []


def test_tf_idf_with_files():
    ranker = analyse.TFIDF(write("idf.txt", "\ufeff图书馆 1\r\n\r\n医院\t10\r\n学校 5.0\r\n"))
    assert ranker.extract_tags(TEXT, withWeight=True) == [("医院", 2), ("北京", 1), ("图书馆", 0.6)]
    ranker.set_stop_words(write("stops.txt", "\ufeff医院 \r\nRedis\r\n"))
    assert ranker.extract_tags(TEXT + " redis") == ["北京", "图书馆"]
    assert "医院" in analyse.extract_tags(TEXT)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("医院 1\n学校\n", "line 2"),
        ("医院 高\n", "line 1"),
        ("医院 nan\n", "line 1"),
        ("\n", "empty"),
    ],
)
def test_a_bad_idf_file(content, message):
    with pytest.raises(ValueError, match=message):
        analyse.TFIDF(write("idf.txt", content))


def test_textrank_is_pagerank_on_nearby_words():
    text = "，，，，".join(f"{word}和图书馆" for word in ("医院", "学校", "公园"))
    (hub, top), *spokes = analyse.textrank(text, withWeight=True)
    assert (hub, top) == ("图书馆", 1)
    # A star: hub = 0.15 + 0.85 * 3 * spoke, and spoke = 0.15 + 0.85 * hub / 3.
    spoke = pytest.approx((1 + 0.85 / 3) / (1 + 0.85 * 3), abs=0.01)
    assert dict(spokes) == {"医院": spoke, "学校": spoke, "公园": spoke}
    assert analyse.textrank(text, 1, withFlag=True) == [pair("图书馆", "n")]


def test_textrank_omits_words_without_a_neighbor():
    assert sorted(analyse.textrank("医院和学校，，，，，图书馆")) == ["医院", "学校"]


def test_numbers_markup_and_english_function_words_are_not_keywords():
    assert analyse.extract_tags("4815 3.5% 2031-06-18 it One &nbsp;<br/>库存") == ["库存"]
    assert analyse.extract_tags("4815 库存", allowPOS=["m"]) == ["4815"]


@pytest.mark.parametrize("rank", [analyse.extract_tags, analyse.textrank])
def test_allow_pos_may_be_an_iterator(rank):
    assert rank(TEXT, allowPOS=iter(["ns", "n"])) == rank(TEXT, allowPOS=["ns", "n"]) != []


def test_jiebas_submodules_and_idf_attributes():
    assert tfidf_module.IDFLoader(write("idf.txt", "a 1\nb 2\nc 9")).get_idf()[1] == 2
    assert issubclass(textrank_module.TextRank, tfidf_module.KeywordExtractor)
    ranker = tfidf_module.TFIDF()
    expected = ranker.extract_tags(TEXT, withWeight=True)
    assert ranker.idf_freq["图书馆"] > ranker.idf_freq["我们"] > 0 < ranker.median_idf
    assert ranker.extract_tags(TEXT, withWeight=True) == expected
    ranker.idf_freq["医院"] = 1000
    assert ranker.extract_tags(TEXT, 1) == ["医院"]
