import random
import re
import sqlite3

import bm25s
import pytest

import hmmseg
from hmmseg import Segmenter
from hmmseg.search import analyzer
from tests.conftest import SAMPLE
from tests.reference import random_text

ENTRIES = [
    "埃隆·馬斯克",
    "卡拉OK厅",
    "A股市场",
    "A股",
    "栖雾岭 hotel",
    "图书 0",
    "哈" * 20,
    "我，们",
]
TO_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
TO_TRADITIONAL = str.maketrans("们图书馆学习国华为运动机电脑", "們圖書館學習國華為運動機電腦")


def is_match(segmenter, query, passage):
    required = set(segmenter.required_terms(query))
    return bool(required) and required <= set(segmenter.search_terms(passage))


@pytest.mark.parametrize(
    ("queries", "passage"),
    [
        ("5g 4k 3d打印 4s店", "5G手机，4K屏幕，3D打印，4S店"),
        ("5G 4K 3D打印 4S店", "5g手机，4k屏幕，3d打印，4s店"),
        ("mate60 mate 60pro 华为mate60", "华为Mate60Pro"),
        ("iphone iphone15 promax IPHONE", "iPhone15ProMax"),
        ("iphone15", "iPhone 15"),
        ("1080 1920", "1920x1080"),
        ("lantern", "lantern2048"),
        ("userinfo getuser uSERINFO", "getUserInfo"),
        ("wifi wi-fi WiFi", "Wi-Fi"),
        ("example.com install", "https://example.com/docs/install"),
        ("zhangsan example.com", "zhangsan@example.com"),
        ("鞋 猫 赵", "男士运动鞋，小猫，赵磊"),
        ("café it's ii file", "cafe\u0301 it’s Ⅱ ﬁle"),
        ("13812345678 1234", "138-1234-5678"),
        ("string list<string>", "List<String>"),
        ("168.1 192.168", "192.168.1.1"),
        ("图书馆 nba", "ＮＢＡ圖\u200b書館"),
    ],
)
def test_queries_find_their_passage(queries, passage, segmenter):
    assert [query for query in queries.split() if not is_match(segmenter, query, passage)] == []


@pytest.mark.parametrize(
    ("query", "passage"),
    [
        ("C++", "C#和C"),
        ("3.5", "5.3和35"),
        ("35", "3.5"),
        ("phone", "microphone"),
        ("北京", "京北"),
    ],
)
def test_queries_miss_other_passages(query, passage, segmenter):
    assert not is_match(segmenter, query, passage)


def build_compound(rng):
    """Return a random identifier, and its sub-words with their offsets."""
    text, spans = "", []
    for _ in range(rng.randint(1, 5)):
        subword = rng.choice(["Get", "User", "Wi", "Fi", "Pro", "Café", "Жук", "15", "2048", "7"])
        needs_connector = text[-1:].isdigit() and subword.isdigit()
        text += rng.choice("-_./") if text and (needs_connector or rng.random() < 0.3) else ""
        spans.append((len(text), len(text := text + subword)))
    return text, spans


def test_adjacent_words_and_subwords_find_their_passage_in_any_form(segmenter, reviews):
    rng, reviews = random.Random(0), [line for line in reviews if "&" not in line]
    forms = [str, str.upper, str.lower, str.swapcase]
    forms += [lambda text: text.translate(TO_FULL_WIDTH), lambda t: t.translate(TO_TRADITIONAL)]
    for _ in range(150):
        compound, subwords = build_compound(rng)
        prefix = rng.choice(reviews)[:15] + rng.choice("用 ，")
        passage = (
            f"{prefix}{compound}{rng.choice('的 。')}我们在图书馆学习{rng.choice(reviews)[:15]}"
        )
        terms = set(segmenter.search_terms(passage))
        queries = re.findall("[一-龥]", passage)[::5]
        words = [token[1:3] for token in segmenter.tokenize(passage)]
        for text, spans in [(passage, words), (compound, subwords)] * 3:
            run = spans[(first := rng.randrange(len(spans))) : first + rng.randint(1, 4)]
            queries.append(text[run[0][0] : run[-1][1]])
            queries.append(" ".join(text[start:end] for start, end in run))
        for query in queries:
            query = rng.choice(forms)(query)
            required = set(segmenter.required_terms(query))
            assert required <= terms, (query, passage)
            assert required or not any(map(str.isalnum, query))


@pytest.mark.parametrize(
    ("query", "whole", "part"),
    [
        ("猫", "猫", "熊猫"),
        ("数据", "数据", "数据库"),
        ("科学院", "科学院", "中国科学院"),
        ("iphone", "iPhone", "iPhone15"),
        ("5g", "5G", "g 5"),
        ("mate60", "Mate60", "Mate60Pro"),
    ],
)
def test_the_whole_word_ranks_first(query, whole, part, sample_model):
    segmenter = Segmenter(
        sample_model, dictionary=["熊猫", "数据", "数据库", "科学院", "中国科学院"]
    )
    index = bm25s.BM25(b=0)  # a shorter passage gets no advantage
    index.index([*segmenter.search_terms_many([part, whole, "其他"])], show_progress=False)
    scores = index.get_scores(segmenter.search_terms(query))
    assert scores[1] > scores[0] > scores[2]


def test_term_frequencies(sample_model):
    segmenter = Segmenter(sample_model, dictionary=["图书馆", "什么", "书"])
    assert " ".join(segmenter.search_terms("图书馆什么书。NBA")) == (
        "图书馆 图书 书馆 馆什 什么 么书 书 nba nba 么 书 什 图 馆"
    )


def test_search_tokens_are_in_order_of_start(sample_model):
    segmenter = Segmenter(sample_model, dictionary=["图书馆", "5月"])
    tokens = segmenter.cut_for_search("用spring-boot")
    assert [token[:2] for token in tokens] == [
        ("用", 0), ("spring-boot", 1), ("spring", 1), ("boot", 8),
    ]  # fmt: skip
    texts = [token.text for token in segmenter.cut_for_search("5月图书馆，好", bigrams=True)]
    assert " ".join(texts) == "5月 5 月 月图 图书馆 图书 图 书馆 书 馆 ， 好"


@pytest.mark.parametrize(("text", "end"), [("ＮＢＡ 圖書館", 7), ("NBA 图\u200b书馆", 8)])
def test_folded_tokens_keep_their_offsets(text, end, sample_model):
    segmenter = Segmenter(sample_model, dictionary=["图书馆"])
    tokens = segmenter.cut_for_search(text, fold=True)
    assert [token[:3] for token in tokens] == [("nba", 0, 3), ("图书馆", 4, end)]
    assert segmenter.required_terms(text + "。") == ["nba", "图书", "书馆"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"punctuation": False, "tag_weights": {"S": 0.001, "M": 30}},
        {"dictionary": ENTRIES, "hints": ["学习 0", "们在图"]},
        {"stopwords": ["的", "我们", "ab", "着", "年的", "书馆"], "keep_pos": "n,v,r,u,m"},
        {"dictionary": ["哈哈哈", "著作", "AB", "书馆学"], "hints": ["哈哈", "哈" * 7, "3年"]},
        {"synonyms": ["图书馆, 书, ab", "哈哈, 3年 => 著作"]},
    ],
)
def test_single_and_batch_calls_agree(options, reviews):
    rng, segmenter = random.Random(0), Segmenter(**options)
    pieces = [*ENTRIES, *"·‧-/.+3年的 𠮷著着作哈", "ab", "图书馆", "中华人民共和国", "T恤", "栖雾"]
    pieces += ["C++", "<b>", "&nbsp;", "😀"]
    texts = [line[:40] for line in reviews[:50]] + [random_text(rng, 8) for _ in range(70)]
    texts += ["".join(rng.choices(pieces, k=rng.randrange(5))) for _ in range(150)]
    assert list(segmenter.cut_many(texts)) == [*map(segmenter.cut, texts)]
    assert list(segmenter.tokenize_many(texts)) == [*map(segmenter.tokenize, texts)]
    term_lists = [*segmenter.search_terms_many(texts)]
    assert term_lists == [*map(segmenter.search_terms, texts)]
    (batch_terms,) = segmenter.search_analyzer.iter_batch_terms(texts)
    assert [*batch_terms.iter_joined("、 ")] == [*map("、 ".join, term_lists)]
    for extra in ({}, {"bigrams": True, "fold": True}):
        token_lists = [segmenter.cut_for_search(text, **extra) for text in texts]
        assert list(segmenter.cut_for_search_many(texts, **extra)) == token_lists
        for tokens in token_lists:
            assert tokens == sorted(tokens, key=lambda token: token.start)
    for text, terms in zip(texts, term_lists, strict=True):
        assert set(segmenter.required_terms(text)) <= set(terms), text
        assert " ".join(terms).split() == terms


@pytest.mark.parametrize("ngram", [1, 2, 3])
def test_short_texts_agree_at_every_order(ngram, reviews):
    segmenter = Segmenter(hmmseg.train(SAMPLE, ngram=ngram))
    texts = [line[:15] for line in reviews[:200]]
    assert list(segmenter.cut_many(texts)) == [segmenter.cut(text) for text in texts]


@pytest.mark.parametrize("texts", [[""], ["。", " "]])
def test_a_batch_may_have_no_terms(texts, segmenter):
    (batch_terms,) = segmenter.search_analyzer.iter_batch_terms(texts)
    assert [*batch_terms.iter_lists()] == [[]] * len(texts)
    assert [*batch_terms.iter_joined(" ")] == [""] * len(texts)


def test_required_terms_do_not_depend_on_the_segmentation(sample_model):
    terms = Segmenter(sample_model, dictionary=["天竺", "鲷鱼类"]).search_terms("天竺鲷鱼类")
    required = Segmenter(sample_model, dictionary=["天竺鲷"]).required_terms("天竺鲷")
    assert required == ["天竺", "竺鲷"]
    assert set(required) <= set(terms)


def test_terms_omit_stop_words(sample_model):
    stop_words = ["的", "书馆", "of", "不是"]
    segmenter = Segmenter(
        sample_model, dictionary=["图书馆", "目的", "不是 0"], stopwords=stop_words
    )
    text = "图书馆的目的不是 out-of-box 😀"
    assert segmenter.required_terms(text) == ["图书", "目的", "out", "box", "😀"]
    assert set(segmenter.search_terms(text)).isdisjoint([*stop_words, "不", "是"])


def test_a_subword_is_tagged_as_if_it_were_alone(segmenter, reviews):
    text = "\n".join(reviews[:60])
    subwords = {*segmenter.cut_for_search(text, pos=True)} - {*segmenter.tokenize(text, pos=True)}
    assert subwords
    for subword in subwords:
        alone = segmenter.tokenize(subword.text, pos=True)
        assert len(alone) > 1 or alone[0].pos == subword.pos


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("图书馆", ["圖\u200b書館"]),
        ("iphone 鞋", ["iPhone", "鞋"]),
        ("wifi", ["Wi-Fi"]),
        ("电脑", ["计算机"]),
        ("北京。", []),
    ],
)
def test_find_matches(query, expected):
    text = "在圖\u200b書館用iPhone15和计算机连Wi-Fi买运动鞋。"
    spans = Segmenter(synonyms=["电脑, 计算机"]).find_matches(text, query)
    assert [text[start:end] for start, end in spans] == expected


def test_the_word_cache_is_bounded(sample_model, monkeypatch):
    monkeypatch.setattr(analyzer, "_MAX_CACHED_WORDS", 4)
    segmenter = Segmenter(sample_model)
    assert segmenter.search_terms("a b c d e f a") == [*"aabbccddeeffaa"]
    assert len(segmenter.search_analyzer._terms) <= 4


def test_the_fts5_recipe_keeps_every_term_whole(segmenter):
    page = (SAMPLE.parent.parent / "docs" / "search.md").read_text("utf-8")
    db, rng = sqlite3.connect(":memory:"), random.Random(0)
    names = {"db": db}
    for statement in re.findall(r"^>>> (import string|marks = .*|tokenizer = .*)", page, re.M):
        exec(statement, names)
    db.execute(f"CREATE VIRTUAL TABLE docs USING fts5(terms, tokenize = {names['tokenizer']})")
    db.execute("CREATE VIRTUAL TABLE vocabulary USING fts5vocab(docs, row)")
    text = "https://a.cn/b?c=d&e[0]=(f)~g!$*;|h it's C++ C# 9.5% a@b.cn " + random_text(rng, 300)
    terms = segmenter.search_terms(re.sub("[\0-\x1f\x7f]", "", text))
    db.execute("INSERT INTO docs VALUES (?)", [" ".join(terms)])
    assert {term for (term,) in db.execute("SELECT term FROM vocabulary")} == set(terms)
    db.close()
