import numpy as np
import pytest

import hmmseg
from hmmseg import ModelError, Segmenter
from hmmseg.engine.posteriors import REPORTED_INVERSE_TEMPERATURE_SCALE
from hmmseg.lattice import lanes
from hmmseg.model.edge_scores import EDGE_UNITS
from tests.conftest import SAMPLE_GOLD
from tests.reference import path_scores


def test_confidence_equals_brute_force(sample_model):
    segmenter, text = Segmenter(sample_model, dictionary=["研究生命起"]), "们图书研究生命起源，和"
    for sample in (text, "甲乙丙丁戊己学"):
        segmentation = segmenter.engine.decoder.decode_text(sample + "\n")
        lattice = segmenter.engine.decoder.build_lattice(
            segmentation.codes, segmentation.boundary_constraints
        )
        paths, scores = zip(
            *path_scores(lattice.start, lattice.compute_edges(0, lattice.steps)), strict=True
        )
        nats = (np.array(scores) - max(scores)) / EDGE_UNITS
        paths, weights = np.array(paths), np.exp(REPORTED_INVERSE_TEMPERATURE_SCALE * nats)
        for token in segmenter.tokenize(sample, confidence=True):
            whole = paths[:, token.start - 1] & paths[:, token.end - 1]
            whole &= ~paths[:, token.start : token.end - 1].any(axis=1)
            assert token.confidence == pytest.approx(weights @ whole / weights.sum(), abs=1e-4)


def test_explain_names_the_rule_or_entry():
    steps = Segmenter(dictionary=["石墨烯", "电池 0"]).explain("用石墨烯电池，3.5元")
    assert "".join(step.tag for step in steps[:7]) == "SBMESSS"
    assert [step.reason for step in steps[:9]] == [
        "edge of a dictionary entry: 石墨烯",
        *["inside a dictionary entry: 石墨烯"] * 2,
        "edge of a dictionary entry: 石墨烯",
        "dictionary entry with frequency 0: 电池",
        *["punctuation or symbol"] * 2,
        *["inside a number"] * 2,
    ]
    assert [round(step.probability) for step in steps] == [step.cut for step in steps]


def test_tags_follow_context_and_dictionaries():
    def format_tags(text, **options):
        tokens = Segmenter("pku", **options).tokenize(text, pos=True)
        return " ".join(f"{token.text}/{token.pos}" for token in tokens)

    assert (
        format_tags("发展经济，促进经济的发展") == "发展/v 经济/n ，/w 促进/v 经济/n 的/u 发展/vn"
    )
    assert format_tags("发展经济", dictionary=["经济 5 nz", "发展\t5\town"]) == "发展/own 经济/nz"


def test_a_model_without_tags_says_so():
    with pytest.raises(ModelError, match="no part-of-speech tagger"):
        Segmenter(hmmseg.train(SAMPLE_GOLD)).tokenize("我们", pos=True)


def test_unseen_symbols_are_tagged_as_punctuation():
    segmenter = Segmenter(dictionary=["<未知>"])
    tags = {t.text: t.pos for t in segmenter.tokenize('他说"你好"【新闻】😀<未知>', pos=True)}
    assert [tags[symbol] for symbol in '"【】😀'] == ["w"] * 4
    assert tags["<未知>"] != "w"


def test_the_last_gap_is_explained_as_the_end(segmenter):
    assert segmenter.explain("涨了3%")[-1].reason == "end of text"


def test_explain_names_a_hint():
    assert Segmenter(hints=["轻小说"]).explain("轻小说")[0].reason == "model, hint 轻小说"


def test_a_listed_tag_decides_the_tags_of_its_neighbours():
    def get_next_tag(tag):
        segmenter = Segmenter("pku", dictionary=[f"栖雾 5 {tag}"])
        return segmenter.tokenize("栖雾发展", pos=True)[1].pos

    assert (get_next_tag("u"), get_next_tag("d")) == ("vn", "v")


def test_confidence_and_tags_do_not_depend_on_chunks(segmenter, reviews, monkeypatch):
    text = "\n".join(reviews[:40]) + "卅⅔￠ 31415926.5"
    expected = segmenter.tokenize(text, pos=True, confidence=True)
    # Viterbi's lanes are kept whole, and the wider floats take them in two chunks.
    monkeypatch.setattr(lanes, "_CHUNK_BYTES", 20 * len(text))
    monkeypatch.setattr(lanes, "_LANE_STEPS", 7)
    actual = segmenter.tokenize(text, pos=True, confidence=True)
    assert [token[:4] for token in actual] == [token[:4] for token in expected]
    assert [t.confidence for t in actual] == pytest.approx([t[4] for t in expected], abs=1e-4)
