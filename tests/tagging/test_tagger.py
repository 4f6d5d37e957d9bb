import random

import numpy as np
import pytest

from hmmseg import Model, Segmenter, evaluate, train
from hmmseg.corpus.formats import Sentence
from hmmseg.corpus.labeled_text import LabeledText, SourceInfo
from hmmseg.tagging import context_training, features, tagger
from hmmseg.tagging.hmm_training import count_words
from hmmseg.text.characters import pack_words
from tests.conftest import SAMPLE, write


def get_tags(model, text, **settings):
    return [token.pos for token in Segmenter(model, **settings).tokenize(text, pos=True)]


def test_refining_reads_the_neighbouring_words():
    """The word before decides the tag, and every such word has the same tag itself."""
    rng, cues = random.Random(0), [chr(0xE000 + number) * 2 for number in range(300)]
    corpus = [
        [(cues[number], "n"), ("报告", "nv"[number % 2]), ("。", "w")]
        for number in rng.choices(range(300), k=9000)
    ]
    gold = write("gold.txt", [" ".join(map("/".join, line)) + "\n" for line in corpus[:300]])
    plain, refined = (evaluate(gold, train(corpus, refine=r), pos=True) for r in (False, True))
    assert plain.pos_accuracy < 0.95
    assert refined.pos_accuracy == 1


@pytest.mark.parametrize("number", ["1,299.00", "123456789012", "6.02E23", "0.000125%"])
def test_any_number_has_the_tag_of_numbers(number):
    assert get_tags("default", f"价格是 {number}")[-1] == "m"


def test_adapting_learns_tags_and_keeps_the_others():
    corpus = [[("布罗", "nr"), ("与", "p"), ("会晤", "nr"), ("握手", "v")]] * 40
    model = train(corpus, base="pku")
    assert get_tags("pku", "与 会晤 握手")[1] != "nr"
    assert get_tags(model, "布罗 与 会晤 握手") == ["nr", "p", "nr", "v"]
    assert get_tags(model, "我们在图书馆学习。") == ["r", "p", "n", "v", "w"]


def test_adapting_adds_a_tag(sample_model):
    corpus = [[("我们", "r"), ("喝", "v"), ("拿铁", "drink")]] * 10
    model, text = train(corpus, base=sample_model), "孩子们在公园里学习。"
    assert get_tags(model, "我们喝拿铁")[-1] == "drink"
    assert get_tags(model, text) == get_tags(sample_model, text)


def test_adapting_to_another_tag_set_gives_that_set():
    model = train([[("我们", "PRON"), ("学习", "VERB")]] * 5, base="pku")
    assert model.tagger.tags == ("PRON", "VERB", "PUNCT")


def test_adapting_without_tags_keeps_the_tagger():
    model = train([["我们", "学习"]], base="pku")
    np.testing.assert_equal(model.tagger.to_arrays(), Model.load("pku").tagger.to_arrays())


def test_untagged_lines_do_not_disturb_the_tagger(sample_model):
    mixed = train([SAMPLE, ["我们", "在", "学习"], ["中文"]]).tagger
    assert (mixed.transitions == sample_model.tagger.transitions).all()


def test_adapting_to_mostly_new_tags_keeps_the_tagger(sample_model):
    model = train([[("拿铁", "drink"), ("在", "p"), ("曼特宁", "bean")]] * 10, base=sample_model)
    assert get_tags(model, "拿铁 在 曼特宁") == ["drink", "p", "bean"]
    assert get_tags(model, "孩子们在公园里学习。") == get_tags(sample_model, "孩子们在公园里学习。")


def test_adapting_learns_the_tags_of_names():
    line = [("普京", "nr"), ("与", "p"), ("拜登", "nr"), ("会晤", "v")]
    assert get_tags(train([line] * 40, base="pku"), "普京与拜登会晤") == [tag for _, tag in line]


def test_tags_that_agree_with_the_tagger_leave_its_words_alone():
    line = [("我们", "r"), ("在", "p"), ("学校", "n"), ("学习", "v")]
    before, after = (m.tagger.words.items() for m in (Model.load("pku"), train([line], base="pku")))
    assert dict(zip(*before, strict=True)) == dict(zip(*after, strict=True))


def test_a_few_lines_that_agree_overrule_the_tagger():
    model = train([[("我", "r"), ("很", "d"), ("头痛", "symptom")]] * 3, base="pku")
    assert get_tags(model, "他 很 头痛 ，") == ["r", "d", "symptom", "w"]


@pytest.mark.parametrize("base", ["default", "ud"])
def test_a_list_of_terms_with_a_new_tag_keeps_the_tagger(base):
    model, text = train([[("阿司匹林", "drug"), ("布洛芬", "drug")]] * 9, base=base), "我们在学习。"
    assert get_tags(model, text) == get_tags(base, text)
    assert get_tags(model, "布洛芬") == ["drug"]


def test_untagged_text_takes_nothing_from_the_context_weights(daily_lines):
    tagged = write("tagged.txt", daily_lines[:400])
    words = [[token.rpartition("/")[0] for token in line.split()] for line in daily_lines[400:4000]]
    alone, mixed = (train(corpora, refine=True).tagger for corpora in (tagged, [tagged, *words]))
    assert np.count_nonzero(mixed.context) > 0.9 * np.count_nonzero(alone.context) > 0


def test_block_size_does_not_change_the_tags(monkeypatch, reviews):
    engine = Segmenter("pku").engine
    expected = engine.segment_batch(reviews[:60]).analyze_tokens(pos=True).tags
    monkeypatch.setattr(features, "TOKEN_BLOCK_SIZE", 97)
    monkeypatch.setattr(tagger, "TOKEN_BLOCK_SIZE", 97)
    monkeypatch.setattr(tagger, "_CONTEXT_BLOCK_SIZE", 13)
    np.testing.assert_equal(
        engine.segment_batch(reviews[:60]).analyze_tokens(pos=True).tags, expected
    )


def test_a_released_model_keeps_its_tags():
    """The context weights decide these, so they pin the templates and the hash."""
    expected = "r d v r vn u vn w c p n v v n w p n v u vn d a w".split()
    assert (
        get_tags("pku", "他们正在研究这项研究的发展，并把报告报告给领导；为人民服务的服务很重要。")
        == expected
    )


def test_context_examples_beyond_the_limit_are_sampled_from_the_whole_corpus(monkeypatch):
    monkeypatch.setattr(context_training, "_MAX_EXAMPLE_COUNT", 1500)
    corpus = [
        [(chr(0xE000 + half * 20 + index) * 2, "n"), ("报告", "nv"[index % 2]), ("。", "w")]
        for half in range(2)
        for index in random.Random(0).choices(range(20), k=3000)
    ]
    lines = corpus[:50] + corpus[-50:]
    gold = write("gold.txt", [" ".join(map("/".join, line)) + "\n" for line in lines])
    assert evaluate(gold, train(corpus, refine=True), pos=True).pos_accuracy == 1


@pytest.mark.parametrize(
    ("base", "tags", "expected"),
    [("pku", ("PRON", "VERB"), "PUNCT"), ("pku", ("PN", "VV"), "w"), ("ud", ("r", "v"), "PUNCT")],
)
def test_punctuation_keeps_a_tag_of_its_own_after_adapting_without_any(base, tags, expected):
    model = train([[*zip(("我们", "学习"), tags, strict=True)]] * 5, base=base)
    assert get_tags(model, "我们，学习；。") == [tags[0], expected, tags[1], expected, expected]


def test_word_counts_hold_no_address_or_long_number():
    words = ["请", "拨", "13812345678", "或", "写信", "a.b@example.com", "2024"]
    sentence = Sentence(words, ["v", "v", "m", "c", "v", "x", "m"], 1)
    counts = count_words(
        [LabeledText.from_sentences([sentence] * 2, SourceInfo("lines", "tagged"))]
    )
    assert {*counts.word_ids} == {"请", "拨", "或", "写信", "2024", "", "\n"}
    assert len(counts.pairs.compute_totals()[0]) == 5
    assert len(counts.words.compute_totals()[0]) == len(counts.word_ids)


def test_an_unknown_word_is_classified_without_the_unknown_word_before_it():
    tables, words = Model.load("pku").tagger, ["1234567890123456789", "x1,000,000,000,000"]
    tags = tagger.tag_tokens(tables, *pack_words(words), np.arange(2))
    assert [tag == tables.number_tag for tag in tags] == [True, False]
