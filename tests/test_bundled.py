import pickle

import pytest

from hmmseg import Model, Segmenter, train
from hmmseg.model.terms import CC_BY_SA
from tests.conftest import run
from tests.text.test_rules import CASES, passes_case

OPEN_SOURCES = """
addresses computing dialogue encyclopedia food_health_games regulations science taiwan_articles
taiwan_law taiwan_speech
""".split()


@pytest.mark.parametrize(("group", "min_pass_rate"), [("today", 0.9), ("language", 0.6)])
def test_the_default_model_passes_most_cases(group, min_pass_rate):
    results = [passes_case(case) for case in CASES if case["group"] == group]
    assert sum(results) >= min_pass_rate * len(results) > 0


@pytest.mark.parametrize(
    ("model", "name_tags", "number_tag"),
    [("default", {"nr", "nz", "nt"}, "m"), ("ud", {"PROPN"}, "NUM")],
)
def test_modern_names_and_numbers(model, name_tags, number_tag):
    tokens = Segmenter(model).tokenize("拜登和泽连斯基参观了比亚迪和腾讯，花了1,299.00元", pos=True)
    tags = {token.text: token.pos for token in tokens}
    assert sum(tags.get(name) in name_tags for name in ("拜登", "泽连斯基", "比亚迪", "腾讯")) >= 3
    assert tags["1,299.00"] == number_tag


@pytest.mark.parametrize(("name", "megabytes"), [("default", 24), ("ud", 16)])
def test_each_model_is_complete_and_small(name, megabytes):
    model = Model.load(name)
    assert model.size <= megabytes * 1e6
    assert model.idf is not None
    assert model.tagger.context is not None
    assert len(pickle.dumps(model)) < 300
    assert model.terms == [CC_BY_SA]


def test_ud_learned_nothing_from_research_only_sources():
    info = Model.load("ud").info
    assert {source["format"] for source in info["sources"]} == {"conllu"}
    assert not any("jieba" in name for name in info["lexicons"])
    assert {name.partition(".")[0] for name in info["teacher"]["sources"]} == {*OPEN_SOURCES}


def test_the_default_model_learned_only_from_open_sources():
    info = Model.load().info
    assert {source["name"].partition(".")[0] for source in info["sources"]} <= {
        *OPEN_SOURCES,
        "word_lists",
        "generated_names",
    }
    assert not info.keys() & {"base", "teacher", "raw"}


def test_ud_writes_universal_tags_and_adapts():
    rows = run("segment", "-m", "ud", "--pos", "--format", "conllu", stdin="他学习中文。").stdout
    tags = [row.split("\t")[3] for row in rows.splitlines() if row[:1].isdigit()]
    assert (tags[0], tags[1], tags[-1]) == ("PRON", "VERB", "PUNCT")
    assert train([["他", "学习"]], base="ud").tagger.tags == Model.load("ud").tagger.tags
