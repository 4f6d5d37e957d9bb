import random
import tracemalloc

import numpy as np
import pytest

from hmmseg import Segmenter
from hmmseg.engine import matcher
from hmmseg.lattice.lanes import EDGE_LIMIT
from hmmseg.model.edge_scores import get_word_edges
from hmmseg.text import constraints
from tests.conftest import write
from tests.reference import find_winning_entries, random_text, solid


def build_segmenter(model, words, **options):
    return Segmenter(
        model, dictionary=write("words.txt", "".join(f"{w}\t{n}\n" for w, n in words)), **options
    )


def test_winners_equal_the_reference(sample_model, monkeypatch):
    monkeypatch.setattr(matcher, "_CHUNK_SIZE", 16)
    rng, plain = random.Random(0), Segmenter(sample_model)
    for _ in range(150):
        letters = rng.choice(["哈", "哈嘿", "哈嘿呵a1。"])
        words = [
            "".join(rng.choices(letters, k=rng.randint(1, 5))) for _ in range(rng.randint(1, 6))
        ]
        text = "".join(rng.choices(letters, k=70))
        allows_boundary = (
            plain.engine.decoder.decode_text(text + "\n").boundary_constraints < constraints.JOINED
        )
        segmenter = build_segmenter(sample_model, [(word, 1) for word in words])
        spans = {(token.start, token.end) for token in segmenter.tokenize(text)}
        assert spans >= set(find_winning_entries(text, words, allows_boundary))
        assert next(segmenter.cut_many([text])) == segmenter.cut(text)


def test_arbitrary_lists_lose_no_text(sample_model):
    rng = random.Random(1)
    for _ in range(120):
        text = random_text(rng, rng.choice([5, 60, 700]))
        pieces = (
            text[start : start + rng.randint(1, 6)] for start in rng.choices(range(len(text)), k=12)
        )
        words = [
            (w.strip(), rng.choice([0, 5]))
            for w in pieces
            if w.strip(" \ufeff").strip() and not set(w) & set("\r\n\t")
        ]
        segmenter = build_segmenter(sample_model, words, hints="words.txt")
        tokens = segmenter.tokenize(text, pos=True, confidence=True)
        assert solid(token.text for token in tokens) == solid(text)
        assert all(text[t.start : t.end] == t.text == t.text.strip() for t in tokens)
        assert all(text[t.start : t.end] == t.text for t in segmenter.cut_for_search(text))
        assert len(segmenter.explain(text)) == len(text)


@pytest.mark.parametrize(
    ("entry", "text", "word", "whole"),
    [
        ("A股涨", "今天Ａ股涨了", "Ａ股涨", True),
        ("A股涨", "今天B股涨了", "B股涨", False),
        ("學習計劃書", "交学习计划书", "学习计划书", True),
        ("machine learning", "学machine\u3000learning吧", "machine\u3000learning", True),
        ("machine learning", "学machine\nlearning吧", "machine\nlearning", False),
        ("35元", "共47.35元", "35元", False),
        ("C++", "用C++写", "C++", True),
        ("𠮷野家的", "去𠮷野家的路", "𠮷野家的", True),
        ("卡拉ok厅里", "在卡拉OK厅里", "卡拉OK厅里", True),
        ("CAFÉ里的", "在ｃａｆé里的人", "ｃａｆé里的", True),
        ("GPT", "用GPT-4o", "GPT", False),
        ("们在\u200b图", "我们\xad在图书馆", "们\xad在图", True),
        ("葛\U000e0100城的", "去葛\U000e0100城的路", "葛\U000e0100城的", True),
        ("列夫·托尔斯泰", "读列夫•托尔斯泰", "列夫•托尔斯泰", True),
        ("列夫・托尔斯泰", "读列夫．托尔斯泰", "列夫．托尔斯泰", True),
        ("米²", "买大米", "米", False),
    ],
)
def test_matching(entry, text, word, whole):
    assert (word in Segmenter(dictionary=[entry]).cut(text)) == whole


@pytest.mark.parametrize(
    ("entries", "text", "found"),
    [
        ("著作", "他拿着作业", False),
        ("著作", "這本著作", True),
        ("著作", "这本著作", True),
        ("乾隆", "树干隆起", False),
        ("乾隆", "樹幹隆起", False),
        ("接着", "迎接著名歌手", False),
        ("接着", "他接著說", True),
        ("接着", "迎接著名\n說", False),
        ("隨著", "随着", True),
        ("頭髮", "石頭發光", False),
        ("頭髮", "头发", True),
        ("头发", "頭髮", True),
        ("麵包", "裡面包括", False),
        ("麵包", "买面包", True),
        ("臺灣", "台灣", True),
        ("干燥 乾燥", "很干燥", True),
    ],
)
def test_folding_matches_no_other_word(entries, text, found, sample_model):
    decoder = Segmenter(sample_model, dictionary=entries.split()).engine.decoder
    segmentation = decoder.decode_text(text + "\n")
    assert (constraints.ENTRY in segmentation.boundary_constraints) == found
    assert bool(decoder.dictionary.matcher.find_short(text + "\n", segmentation.codes)) == found


def test_a_banned_word_is_split_where_the_model_would():
    for left, right in [("我们", "学习"), ("在", "图书馆"), ("图书馆", "的")]:
        word = left + right
        options = {"hints": [word] * 2, "tag_weights": {"S": 1e-6, "M": 20}}
        steps = Segmenter("pku", **options).explain(word)
        assert not any(step.cut for step in steps[:-1])
        assert Segmenter("pku", dictionary=[f"{word} 0"], **options).cut(word) == [left, right]


def test_hints_raise_their_words_and_frequency_zero_lowers_them():
    def compute_probability(**lists):
        return Segmenter("pku", **lists).explain("他写了云原生")[3].probability

    assert (
        compute_probability(hints=["云原生 5"])
        < compute_probability()
        < compute_probability(hints=["云原生 0"])
    )


def test_hint_bonuses_equal_the_reference(sample_model):
    rng = random.Random(2)
    for _ in range(30):
        words = {
            "".join(rng.choices("哈嘿", k=rng.randint(1, 7))): rng.randrange(2) for _ in "123456"
        }
        text = "".join(rng.choices("哈哈嘿", k=90)) + "\n"
        decoder = Segmenter(
            sample_model, hints=[f"{w} {n}" for w, n in words.items()]
        ).engine.decoder
        expected = np.zeros((len(text), 8), int)
        for word, frequency in words.items():
            strength = decoder.table.hint_strengths[min(len(word), 4) - 2] * (2 * frequency - 1)
            for start in range(len(text)):
                if len(word) > 1 and text.startswith(word, start):
                    expected[range(start + 1, start + len(word)), get_word_edges(len(word))] += (
                        strength
                    )
        segmentation = decoder.decode_text(text)
        assert (
            decoder.hints.compute_bonuses(
                segmentation.codes, segmentation.boundary_constraints, 30, 60
            )
            == expected[30:60]
        ).all()
        short_bonuses = np.zeros(expected.size)
        decoder.hints.add_short(
            text, segmentation.codes, segmentation.boundary_constraints.tobytes(), short_bonuses
        )
        assert (short_bonuses == expected.ravel()).all()


@pytest.mark.parametrize(
    ("use", "column"), [("dictionary", ""), ("dictionary", " 0"), ("hints", "")]
)
def test_nested_entries_take_no_memory_for_each_match(use, column, sample_model):
    segmenter = Segmenter(sample_model, **{use: ["哈" * n + column for n in range(2, 201)]})
    text = "哈" * 20_000
    tracemalloc.start()
    segmenter.cut(text)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 500 * len(text)  # each character starts 199 matches


def test_frequency_zero_splits_a_word_but_not_a_longer_one(segmenter):
    text = "图书馆里有图书"
    assert segmenter.cut(text) == ["图书馆", "里", "有", "图书"]
    assert Segmenter(dictionary=["图书 0"]).cut(text) == ["图书馆", "里", "有", "图", "书"]
    words = Segmenter(dictionary=["图书馆 0", "图书 0", "书馆 0"]).cut(text)
    assert words[:3] == ["图", "书", "馆"]


def test_the_last_entry_for_a_word_counts():
    assert "图书馆" in Segmenter(dictionary=["图书馆 0", "图书馆 5"]).cut("去图书馆")
    assert "图书馆" not in Segmenter(dictionary=["图书馆 5", "图书馆 0"]).cut("去图书馆")


def test_context_overrides_hints():
    segmenter, hinted = Segmenter("pku"), Segmenter("pku", hints=["云原生", "中的"])
    assert "云原生" not in segmenter.cut("他喜欢云原生")
    assert "云原生" in hinted.cut("他喜欢云原生")
    assert hinted.cut("会议中的发言") == ["会议", "中", "的", "发言"]


def test_segmenters_share_no_state(segmenter):
    before = segmenter.cut("我们在图书馆学习")
    assert Segmenter(dictionary=["们在图"]).cut("我们在图书馆学习") != before
    assert Segmenter().cut("我们在图书馆学习") == before


def test_a_ban_splits_no_number_or_latin_word():
    assert Segmenter(dictionary=["hello 0"]).cut("说hello") == ["说", "hello"]


def test_overlapping_hints_never_override_a_rule(sample_model):
    hints = [("哈" * left + "，" + "哈" * right) for left in range(1, 21) for right in range(1, 21)]
    segmenter, text = Segmenter(sample_model, hints=hints), "哈" * 20 + "，" + "哈" * 20
    assert "，" in segmenter.cut(text)
    assert "，" in next(segmenter.cut_many([text]))


def test_hints_read_the_script_of_text_outside_their_window(sample_model):
    decoder = Segmenter(sample_model, hints=["接着"]).engine.decoder
    segmentation = decoder.decode_text("說" + "他" * 10 + "接著\n")
    assert decoder.hints.compute_bonuses(
        segmentation.codes, segmentation.boundary_constraints, 12, 13
    ).any()


@pytest.mark.parametrize(
    ("hint", "entries", "tag"),
    [("nz", [], "nz"), ("event", ["双方 j"], "event"), ("nz", ["会晤 5 b"], "b")],
)
def test_a_hints_tag_counts_unless_the_dictionary_has_one(hint, entries, tag):
    segmenter = Segmenter(hints=[f"会晤\t5\t{hint}"], dictionary=entries)
    assert segmenter.tokenize("双方会晤", pos=True)[-1].pos == tag


def test_nested_hints_do_not_overflow(sample_model):
    hints = ["哈" * length for length in range(2, 201)]
    decoder = Segmenter(sample_model, hints=hints).engine.decoder
    segmentation = decoder.decode_text("哈" * 400 + "\n")
    edges = segmentation.lattice.compute_edges(0, 400).reshape(-1, 8)
    assert edges[1, 0b100] == edges[200, 0b000] == edges[399, 0b001] == EDGE_LIMIT
