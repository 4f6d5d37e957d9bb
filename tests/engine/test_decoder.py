import random

import pytest

from hmmseg import OptionError, Segmenter
from hmmseg.lattice import lanes
from tests.reference import random_text


@pytest.fixture(scope="module")
def lines(reviews):
    rng = random.Random(0)
    return reviews[:150] + ["哈" * 901, "", "研究生命"] + [random_text(rng, 30) for _ in range(100)]


@pytest.mark.parametrize(
    "lists", [{}, {"dictionary": ["哈哈哈", "不错 0"], "hints": ["很好", "哈哈哈哈哈"]}]
)
def test_lanes_and_block_sizes_change_nothing(lines, lists, monkeypatch):
    decoder, text = Segmenter(**lists).engine.decoder, "\n".join(lines) + "\n"
    expected = decoder.decode_text(text).is_boundary
    monkeypatch.setattr(lanes, "_CHUNK_BYTES", 1 << 14)
    monkeypatch.setattr(lanes, "_TRANSPOSE_STEPS", 777)
    for lane_steps in (2, 5, 32, 100):
        assert (decoder.decode_text(text, lane_steps).is_boundary == expected).all()


def test_neighbouring_lines_change_nothing(lines, segmenter):
    alone = [segmenter.cut(line) for line in lines]
    assert list(segmenter.cut_many(lines)) == alone
    assert list(segmenter.cut_many(lines[::-1])) == alone[::-1]
    tags = [token.pos for line in lines for token in segmenter.tokenize(line, pos=True)]
    assert [token.pos for token in segmenter.tokenize("\n".join(lines), pos=True)] == tags


def test_tag_weights_set_the_granularity(reviews):
    text = "\n".join(reviews[:200])
    counts = [len(Segmenter(tag_weights={"S": weight}).cut(text)) for weight in (0.2, 0.8, 1, 5)]
    assert counts == sorted(set(counts))


@pytest.mark.parametrize("weights", [{"X": 1}, {"S": 0}, {"S": float("nan")}, {"BM": 2}])
def test_bad_tag_weights(weights):
    with pytest.raises(OptionError):
        Segmenter(tag_weights=weights)
