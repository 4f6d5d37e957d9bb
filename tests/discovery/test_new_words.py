import numpy as np
import pytest

from hmmseg import OptionError, Segmenter, discover, discover_for_review, train
from hmmseg.corpus.word_lists import read_word_lists
from hmmseg.discovery import new_words
from hmmseg.discovery.new_words import Candidates, iter_redundant_words
from tests.conftest import run, write

TEMPLATES = [
    "{}很好用。",
    "我想买{}，可是太贵。",
    "他把{}带回家。",
    "商店里有{}吗？",
    "没有{}也行。",
]
NEIGHBOURS = "春夏秋冬东西南北"


@pytest.fixture(scope="module")
def pku():
    return Segmenter("pku")


def fill_templates(text):
    return [template.format(text) for template in TEMPLATES] * 2


def surround(text, before=NEIGHBOURS, after=NEIGHBOURS):
    return [f"{a}{text}{b}" for a, b in zip(before, after, strict=True)]


def discover_words(lines, segmenter, **options):
    return [word for word, _ in discover(lines, segmenter, **options)]


def build_uncertain_segmenter(first_tag="n", last_tag="n", probability=0.3, word="甲乙"):
    """Return a segmenter that gives `word`, which it never saw whole, this `probability`."""
    first, last = word
    lines = [[(first, first_tag), (last, last_tag)]] * 4
    lines += [[(f"{first}丙", "n")], [(f"丙{last}", "n")]] * 4
    lines += [[(each, tag)] for each, tag in zip("之在我", "upr", strict=True)]
    model = train([[*line, ("。", "w")] for line in lines], ngram=1)
    # With its neighbours fixed, `word` has two paths, and the weight of B multiplies one.
    odds = 1 / Segmenter(model, dictionary=[*NEIGHBOURS]).explain(f"春{word}春")[1].probability - 1
    weights = {"B": probability / (1 - probability) / odds}
    return Segmenter(model, dictionary=[*NEIGHBOURS], tag_weights=weights)


def test_finds_a_new_word_and_counts_it(pku):
    assert discover(fill_templates("曼特宁"), pku) == [("曼特宁", 10)]
    assert discover(fill_templates("曼\u200b特宁"), pku) == [("曼特宁", 10)]


def test_leaves_out_what_is_known_or_rare(pku):
    assert discover(fill_templates("曼特宁"), Segmenter(pku.model, hints=["曼特宁"])) == []
    assert discover(fill_templates("曼特宁"), pku, min_count=11) == []
    assert discover(fill_templates("电脑"), pku) == []


@pytest.mark.parametrize("word", ["不乙", "还乙", "过乙", "甲的"])
def test_no_character_excludes_a_word(word):
    """Only tags and scores decide, so a noun may contain the character of a function word."""
    segmenter = build_uncertain_segmenter(word=word)
    assert word not in segmenter.model.vocabulary.corpus_words
    assert discover_words(surround(word), segmenter) == [word]


@pytest.mark.parametrize("phrase", ["这张", "新的电脑", "一本书", "三辆车", "红色杯子"])
def test_a_syntactic_phrase_is_no_word(phrase, pku):
    assert discover(fill_templates(phrase), pku) == []


def test_a_repeated_sentence_gives_no_fragments(pku):
    assert discover(["它历经了清王朝由鼎盛至衰亡的历史进程。"] * 20, pku) == []


def test_pieces_that_also_occur_apart_are_no_word():
    assert discover_words(surround("甲乙"), build_uncertain_segmenter()) == ["甲乙"]
    assert (
        discover_words(surround("甲乙") + ["甲。", "乙。"] * 200, build_uncertain_segmenter()) == []
    )


def test_a_string_with_a_low_posterior_needs_more_occurrences():
    rare, common = (
        discover_for_review(surround("甲乙") * n, build_uncertain_segmenter())[0].score
        for n in (1, 9)
    )
    assert 0.5 <= rare < common < 1
    assert discover_words(surround("甲乙") * 9, build_uncertain_segmenter(probability=0.01)) == []


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_string_with_one_neighbour_is_a_fragment(side):
    assert discover_words(surround("甲乙", **{side: "春" * 8}), build_uncertain_segmenter()) == []


@pytest.mark.parametrize(
    ("first", "last", "words"),
    [("u", "v", []), ("r", "n", []), ("n", "f", []), ("q", "n", []), ("d", "v", ["甲乙"])],
)
def test_tags_identify_a_phrase(first, last, words):
    assert discover_words(surround("甲乙"), build_uncertain_segmenter(first, last)) == words


@pytest.mark.parametrize(
    ("word", "count", "evidence", "kept"),
    [
        ("于和伟", 9, {"phrase_fraction": 0.5, "name_fraction": 0.5}, True),
        ("于和伟", 9, {"phrase_fraction": 0.5}, False),
        ("肺功能", 9, {"probability": 0.15}, True),
        ("肺部功能", 9, {"probability": 0.15}, False),
        ("肺功能", 9000, {"probability": 0.02}, False),
    ],
)
def test_names_length_and_mere_repetition(word, count, evidence, kept, monkeypatch):
    defaults = {
        "probability": 0.5,
        "cohesion": 1,
        "neighbour_fraction": 0,
        "phrase_fraction": 0,
        "name_fraction": 0,
    }
    columns = {"starts": 0, "ends": len(word), "counts": count} | defaults | evidence
    candidates = Candidates(**{name: np.array([value]) for name, value in columns.items()})
    monkeypatch.setattr(
        "hmmseg.discovery.new_words.collect_candidates", lambda *_: (word, candidates)
    )
    assert discover([]) == [(word, count)] * kept


def test_a_model_without_tags_borrows_them():
    engine = Segmenter(train([["我们", "的", "学校"]])).engine
    segmentation = engine.segment_batch(["我们的学校"]).segmentation
    roles = new_words.compute_roles(engine, segmentation.codes, *segmentation.find_spans())
    assert new_words.mark_phrases(roles, np.array([1, 2]), np.array([2, 2])).tolist() == [
        True,
        False,
    ]


def test_fragments_and_rare_extensions_are_redundant():
    assert list(iter_redundant_words({"南锣": 10, "南锣鼓巷": 9})) == ["南锣"]
    assert list(iter_redundant_words({"南锣": 50, "南锣北": 3})) == ["南锣北"]


def test_no_text_and_bad_count():
    assert discover([]) == discover(["", " "]) == []
    with pytest.raises(OptionError):
        discover([], min_count=1)


def test_the_command_writes_a_word_list(reviews):
    run("discover", write("reviews.txt", "\n".join(reviews)), "-o", "new.txt", "-n", 20)
    with open("new.txt", encoding="utf-8") as file:
        words, counts = zip(*(line.split("\t") for line in file), strict=True)
    assert len(words) == 20
    assert [*map(int, counts)] == sorted(map(int, counts), reverse=True)
    assert run("segment", "-u", "new.txt", stdin="\n".join(words)).stdout.split() == list(words)


def test_a_review_shows_context_and_is_still_a_word_list():
    lines = [
        "好\n",
        '"a\t2 nr 的曼特宁，\x1b贵\n',
        *(f"{line}\n" for line in fill_templates("曼特宁")),
    ]
    output = run("discover", "--review", "-m", "pku", stdin="".join(lines)).stdout
    word, count, score, context = output.removesuffix("\n").split("\t")
    assert (word, count, context) == ("曼特宁", "11", '"a\u30002\u3000nr\u3000的[曼特宁]，\\x1b贵')
    assert 0.5 <= float(score) <= 1
    listed = read_word_lists(write("review.txt", output), "utf-8")
    assert (listed.words, listed.frequencies, listed.tags) == (["曼特宁"], [11], [""])
