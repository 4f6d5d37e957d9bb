import pytest

from hmmseg import InputError, OptionError, Segmenter
from hmmseg.search.synonyms import read_synonyms
from tests.conftest import write

RULES = ["电脑, 计算机, PC", "西红柿, 洋柿子 => 番茄", "New York, 纽约", "狗, 犬", "Wi-Fi, 无线网"]


@pytest.fixture(scope="module")
def synonym_segmenter():
    return Segmenter(synonyms=RULES)


def test_solr_format():
    lines = (
        "\ufeff# 注释\r\n\r\n电脑，计算机 , pc,\r\n a\\,b,c\\=>d => e  f, g\r\n電腦, PC, 微机\r\n"
    )
    assert read_synonyms(write("synonyms.txt", lines)) == {
        "电脑": ["电脑", "计算机", "pc", "微机"],
        "计算机": ["电脑", "计算机", "pc"],
        "pc": ["电脑", "计算机", "pc", "微机"],
        "微机": ["电脑", "pc", "微机"],
        "a,b": ["e f", "g"],
        "c=>d": ["e f", "g"],
        "e f": ["e f"],
        "g": ["g"],
    }


def test_paths_and_rules_mix():
    write("synonyms.txt", "电脑,计算机\n", "gbk")
    assert [*read_synonyms(["synonyms.txt", "狗 => 犬"], "gbk")] == ["电脑", "计算机", "狗", "犬"]
    with pytest.raises(OptionError, match="paths or rules"):
        read_synonyms([("狗", "犬")])


@pytest.mark.parametrize(
    "line",
    [
        "电脑",
        "电脑 计算机",
        "a\tb, c",
        "甲、乙, 丙",
        "a =>",
        "a => b => c",
        "a, b # c",
        '"a","b"',
        "a, !",
    ],
)
def test_a_malformed_rule_is_refused_with_its_line(line):
    with pytest.raises(InputError, match=r"synonyms\.txt, line 2: "):
        read_synonyms(write("synonyms.txt", f"狗, 犬\n{line}\n"))


@pytest.mark.parametrize(
    ("query", "passage", "expected"),
    [
        ("电脑", "这台计算机", True),
        ("計算機", "这台电脑", True),
        ("pc", "笔记本电脑", True),
        ("电脑", "myPc", True),
        ("电脑", "upcoming", False),
        ("笔记本电脑", "笔记本计算机", True),
        ("计算", "这台计算机", True),
        ("计算", "这台电脑", False),
        ("西红柿", "番茄", True),
        ("西红柿", "洋柿子", True),
        ("番茄", "西红柿", True),
        ("纽约", "在new york", True),
        ("NEW YORK", "在纽约", True),
        ("犬", "一只狗", True),
        ("Wi-Fi", "WiFi", True),
        ("Wi-Fi", "无线网", True),
    ],
)
def test_queries_find_synonyms(query, passage, expected, synonym_segmenter):
    terms = set(synonym_segmenter.search_terms(passage))
    assert (set(synonym_segmenter.required_terms(query)) <= terms) == expected


def test_a_mapping_has_one_direction():
    segmenter = Segmenter(synonyms=["苹果 => 水果"])
    assert "水果" in segmenter.search_terms("苹果")
    assert "苹果" not in segmenter.search_terms("水果")


def test_synonyms_do_not_change_words(segmenter, synonym_segmenter):
    text = "New York的洋柿子和无线网"
    assert synonym_segmenter.cut(text) == segmenter.cut(text)
    assert synonym_segmenter.cut_for_search(text) == segmenter.cut_for_search(text)


def test_an_entry_of_several_words_can_be_one_token(sample_model):
    engine = Segmenter(sample_model, synonyms=["New York, 纽约, new york city, city hall"]).engine
    tokens = engine.segment_batch(["New York City hall new", "York"]).analyze_tokens(synonyms=True)
    assert tokens.slice_words() == ["New York City", "hall", "new", "York"]
    assert engine.synonyms["new york city"] == "New York"


def test_an_empty_file_is_refused():
    with pytest.raises(InputError, match="is empty"):
        read_synonyms(write("synonyms.txt", ""))


def test_the_empty_rows_of_a_spreadsheet_are_skipped(tmp_path):
    (path := tmp_path / "synonyms.csv").write_text("电脑,计算机,\n,,\n手机,电话,\n", "utf-8")
    assert read_synonyms(path) == read_synonyms(["电脑,计算机", "手机,电话"])
