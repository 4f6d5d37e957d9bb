import pickle
import random
from collections import Counter

import numpy as np
import pytest

import hmmseg
from hmmseg.corpus.reader import read_corpora
from hmmseg.keywords import candidates, extractor
from hmmseg.model.idf import IDF_UNITS, Idf, hash_words, truncate_keys
from hmmseg.model.storage import pack_part
from hmmseg.progress import ignore_progress
from hmmseg.training.entities import add_entities
from tests.conftest import SAMPLE, SAMPLE_GOLD, write

NOTE = "垃圾分类是城市治理的难题。社区通过积分奖励推广垃圾分类，积分奖励也减少了浪费。"
EDGE_CASES = [
    *["", " ", "。", "好", "\n", "a\nb", "\ud800环境", "\0", "😀😀"],
    *["环\u200b境\u200b", "\u200b", "#", "@张三", "[捂脸]"],
]


def test_repeated_phrases_come_first(segmenter):
    assert set(segmenter.keywords(NOTE, 2)) == {"垃圾分类", "积分奖励"}


def test_a_phrase_that_occurs_once_is_not_repeated_in_parts(segmenter):
    keywords = segmenter.keywords("他研究环境保护政策。", 9)
    assert max(Counter("".join(keywords)).values()) == 1


def test_only_content_can_be_a_keyword(segmenter):
    text = "我们的 the 2024 3.5% https://example.com/a ，。😀 和他们 of 8月 &nbsp; <br/> 图书馆"
    assert segmenter.keywords(text, 20) == ["图书馆"]


@pytest.mark.parametrize("repeats", [1, 10])  # the short-text decoder, and the batch decoder
def test_post_markup_is_no_keyword(segmenter, repeats):
    post = "@美食博主：#图书馆# [捂脸][doge] http://t.cn/A6abc #AI#。"
    assert set(segmenter.keywords(post * repeats, 20)) == {"图书馆", "AI"}


@pytest.mark.parametrize("text", ["8点40分出发", "走3公里出发", "10号出发"])
def test_a_keyword_does_not_start_with_the_unit_of_a_number(text):
    assert hmmseg.Segmenter("pku").keywords(text, 9) == ["出发"]


def test_invisible_characters_change_nothing(segmenter):
    assert segmenter.keywords("\u200b".join(NOTE)) == segmenter.keywords(NOTE)


def test_spellings_count_as_one(segmenter):
    assert segmenter.keywords("医院，博物馆，圖書館，图书馆，图\u200b书馆。", 1) == ["圖書館"]
    assert segmenter.keywords("Nginx，Redis，ＲＥＤＩＳ，redis。", 9) == ["Redis", "Nginx"]


@pytest.mark.parametrize("layout", ["{title} {body}", "{body} {title}", "{title}\n{body}"])
@pytest.mark.parametrize("topic", ["博物馆", "图书馆"])
def test_a_heading_raises_the_rank(segmenter, layout, topic):
    text = layout.format(title=f"我们的{topic}在这里", body="这里有图书馆，也有博物馆。" * 2)
    assert segmenter.keywords(text, 1) == [topic]


@pytest.mark.parametrize("stop_word", ["分类", "分類", "垃圾分类"])
def test_no_keyword_contains_a_stop_word(stop_word):
    keywords = hmmseg.Segmenter(stopwords=[stop_word]).keywords(NOTE + "垃圾分类政策。" * 3, 50)
    assert "积分奖励" in keywords
    assert not [keyword for keyword in keywords if stop_word.replace("類", "类") in keyword]


def test_keep_pos_restricts_every_word_of_a_keyword():
    text = "学习图书馆，学习图书馆。"
    assert hmmseg.Segmenter("pku", keep_pos="n").keywords(text, 9) == ["图书馆"]
    assert hmmseg.Segmenter("pku", keep_pos="v").keywords(text, 9) == ["学习"]


def test_a_dictionary_word_is_a_candidate(segmenter):
    text = "他们和我们，他们和我们。"
    assert segmenter.keywords(text) == []
    assert hmmseg.Segmenter(dictionary=["他们和我们\tr"]).keywords(text) == ["他们和我们"]


def test_synonyms_are_counted_and_spelled_as_the_canonical_word():
    text = "博物馆，博物馆，博物馆，藏书楼，藏书楼，文献资料中心，書庫，书库。"
    with_synonyms = hmmseg.Segmenter(synonyms=["图书馆,藏书楼,文献资料中心,书库"])
    assert with_synonyms.keywords(text, 9) == ["图书馆", "博物馆"]
    assert "藏书楼" not in with_synonyms.keyword_weights(text)


@pytest.mark.parametrize("has_known_tags", [True, False])
def test_an_entity_is_never_cut_short(has_known_tags, monkeypatch):
    name = "国家卫生和计划生育委员会"
    text = f"{name}的图书馆，{name}。"
    pku = hmmseg.Model.load("pku")
    assert name not in hmmseg.Segmenter(pku).keywords(text, 20)
    monkeypatch.setattr(extractor, "is_supported_tag_set", lambda tags: has_known_tags)
    model = train_entities(pku, name)
    assert hmmseg.Segmenter(model).keywords(text, 20) == [name, "图书馆"]


def train_entities(base, name):
    rows = [f"{character}\t{'I' if index else 'B'}-ORG\n" for index, character in enumerate(name)]
    contexts = ["的图书馆，", "。", "的学校。"] * 10
    sentences = ["".join([*rows, *(f"{each}\tO\n" for each in text), "\n"]) for text in contexts]
    texts = list(
        read_corpora(write("entities.bio", sentences), None, "utf-8", False, ignore_progress)
    )
    return add_entities(base, texts, None, 1e6, ignore_progress)


def test_a_batch_gives_what_single_calls_do(segmenter, reviews):
    texts = [*reviews[:60], *EDGE_CASES, "\n".join(reviews[60:63])]
    random.Random(0).shuffle(texts)
    keywords = list(segmenter.keywords_many(texts, 4))
    assert keywords == [segmenter.keywords(text, 4) for text in texts]
    assert keywords == list(hmmseg.Segmenter(punctuation=False).keywords_many(texts, 4))
    assert max(map(len, keywords)) == 4


def test_phrase_counts_match_a_loop(segmenter, reviews):
    documents = [review for review in reviews[:80] if not any(map(str.isupper, review))]
    result = text, tokens, phrases = segmenter.extractor.find_candidates(documents)
    expected = Counter()
    for first, document in enumerate(tokens.documents):
        for last in range(first, min(first + candidates.MAX_WORDS, len(tokens.starts))):
            phrase = text[tokens.starts[first] : tokens.ends[last]]
            is_spaced = last > first and tokens.starts[last] != tokens.ends[last - 1]
            if tokens.roles[last] == candidates.EXCLUDED or is_spaced:
                break
            tails = (text[start : tokens.ends[last]] for start in tokens.starts[first : last + 1])
            if set(tails) & set(candidates.FUNCTION_WORDS):
                break
            if len(phrase) > 1:
                expected[document, phrase] += 1
    spellings = segmenter.extractor.spell_phrases(result, np.arange(len(phrases.keys)))
    keys = zip(tokens.documents[phrases.firsts], spellings, strict=True)
    assert dict(zip(keys, phrases.counts, strict=True)) == expected


def test_weights_are_summed_over_batches(segmenter, monkeypatch):
    texts = ["博物馆。"] * 30 + ["图书馆。"] * 10 + ["图书馆。", "Redis。"] * 10
    weights = segmenter.keyword_weights(texts)
    assert list(weights) == ["博物馆", "图书馆", "Redis"]
    assert weights["博物馆"] == 1
    assert segmenter.keyword_weights("\n".join(texts)) == weights
    batch_weights = segmenter.extractor.rank_corpus(([text] for text in texts), 100)
    assert batch_weights == pytest.approx(weights)
    monkeypatch.setattr(extractor, "MAX_DOCUMENT_LENGTH", 50)
    long_and_short = segmenter.keywords_many(["\n".join(texts), "医院"], 2)
    assert list(long_and_short) == [["博物馆", "图书馆"], ["医院"]]


def test_the_lowest_weights_are_evicted_first(segmenter, reviews, monkeypatch):
    batches = [reviews[:100], reviews[100:200]]
    expected = list(segmenter.extractor.rank_corpus(batches, 3))
    monkeypatch.setattr(extractor, "_MAX_CORPUS_PHRASES", 200)
    assert list(segmenter.extractor.rank_corpus(batches, 3)) == expected
    assert segmenter.keyword_weights([]) == segmenter.keyword_weights("。") == {}


@pytest.mark.parametrize(("common", "rare"), [("图书馆", "博物馆"), ("博物馆", "图书馆")])
def test_the_idf_of_the_model_decides(segmenter, common, rare):
    idf = Idf(truncate_keys(hash_words([common])), np.array([IDF_UNITS, 12 * IDF_UNITS], np.uint8))
    model = segmenter.model.replace(idf=pack_part(idf))
    assert hmmseg.Segmenter(model).keywords("图书馆，博物馆。") == [rare, common]


@pytest.mark.parametrize("tag_set", ["none", "universal", "unknown"])
def test_other_models_borrow_only_from_the_default(tag_set, monkeypatch):
    universal = {"n": "NOUN", "v": "VERB", "w": "PUNCT", "u": "PART", "p": "ADP", "r": "PRON"}

    def convert_token(token):
        word, _, tag = token.rpartition("/")
        return f"{word}/{universal.get(tag[0], 'ADV') if tag_set == 'universal' else f'Q{tag}'}"

    lines = SAMPLE.read_text("utf-8").splitlines()
    converted = [" ".join(map(convert_token, line.split())) + "\n" for line in lines]
    model = hmmseg.train(SAMPLE_GOLD if tag_set == "none" else write("corpus.txt", converted))
    segmenter, load, loaded_names = hmmseg.Segmenter(model), hmmseg.Model.load, set()

    def record_load(*arguments):
        loaded_names.add((loaded := load(*arguments)).installed_name)
        return loaded

    monkeypatch.setattr(hmmseg.Model, "load", record_load)
    assert segmenter.keywords("他在图书馆，我在图书馆。", 9) == ["图书馆"]
    assert loaded_names == (set() if tag_set == "universal" else {"default"})
    monkeypatch.undo()
    assert pickle.loads(pickle.dumps(segmenter)).keywords("在图书馆") == ["图书馆"]


@pytest.mark.parametrize("n", [0, -1, None, 2.5])
def test_an_invalid_keyword_count_is_refused(segmenter, n):
    for method in (segmenter.keywords, segmenter.keyword_weights):
        with pytest.raises(hmmseg.OptionError, match="1 or more"):
            method(NOTE, n)
