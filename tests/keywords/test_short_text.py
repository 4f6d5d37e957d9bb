import random

import pytest

import hmmseg
from hmmseg.engine.short_text import MAX_LENGTH
from hmmseg.keywords.short_text import _select_phrases

PIECES = [
    *"，。  #@的3年.新学",
    *"ab AI Redis 圖書館 图书馆 垃圾 分类 政策 研究 城市 北京大学 王小明 a@b.cn [笑]".split(),
]
WORDS = "城市 垃圾 分类 政策 研究 图书馆 新 学".split()
OPTIONS = [
    {},
    {"stopwords": ["酒店", "不错的", "ＡＢ", "垃圾分类", "政策研究城市", "城市政策政策图书馆"]},
    {"keep_pos": "n,a"},
]


def generate_texts(reviews):
    rng = random.Random(0)
    yield "好" + "，好" * (MAX_LENGTH // 2 - 1)
    yield from (line[: rng.randrange(5, MAX_LENGTH)] for line in reviews[:200])
    yield from ("".join(rng.choices(PIECES, k=rng.randrange(30))) for _ in range(300))
    # Few words, so that phrases repeat, nest and overlap, in and outside of headings.
    for _ in range(300):
        pieces = [*rng.sample(WORDS, 3) * 3, "，", " "]
        yield "".join(rng.choices(pieces, k=rng.randrange(30)))


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("n", [2, 100])
def test_a_short_line_has_the_keywords_of_a_batch(options, n, reviews):
    segmenter, texts = hmmseg.Segmenter(**options), [*generate_texts(reviews)]
    ranker, ranked_count = segmenter.extractor._short_ranker, 0
    for text, expected in zip(texts, segmenter.keywords_many(texts, n), strict=True):
        assert segmenter.keywords(text, n) == expected, text
        ranked_count += ranker.rank_text(text, n) is not None
    assert ranked_count > 0.95 * len(texts)


@pytest.mark.parametrize(
    "options",
    [{}, {"dictionary": ["圾分"]}, {"hints": ["政策 100 p"]}, {"synonyms": ["政策, 研究"]}],
)
def test_several_lines_and_word_lists_have_the_keywords_of_a_batch(options):
    rng, segmenter = random.Random(0), hmmseg.Segmenter(**options)
    texts = ["".join(rng.choices([*PIECES, *"\n" * 4], k=rng.randrange(20))) for _ in range(200)]
    assert [*map(segmenter.keywords, texts)] == [*segmenter.keywords_many(texts)]


@pytest.mark.parametrize("word_count", [2, 3, 4])
def test_no_phrase_contains_a_stop_word_of_several_tokens(word_count):
    words = ["城市", "政策", "研究", "报告", "内容"]
    stop_word = "".join(words[1 : 1 + word_count])
    segmenter, text = hmmseg.Segmenter(stopwords=[stop_word]), f"{''.join(words)}，" * 2
    assert hmmseg.cut(text)[:5] == words
    keywords = segmenter.keywords(text, 100)
    assert "".join(words[:word_count]) in keywords
    assert not any(stop_word in keyword for keyword in keywords)


def test_overlapping_phrases_with_equal_scores_are_both_kept():
    spans = {"ab": (1.0, 0, 2), "abc": (1.0, 0, 3), "bc": (0.5, 1, 3)}
    phrases = {key: (*run, 0.0, 0.0, []) for key, run in spans.items()}
    assert _select_phrases(phrases, {}, 5) == [(0, 2), (0, 3)]
