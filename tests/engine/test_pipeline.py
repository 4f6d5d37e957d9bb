import random

import numpy as np
import pytest

from hmmseg import Segmenter
from hmmseg.engine.entity_recognizer import EntitySpans


def test_ignorable_characters_change_only_offsets(segmenter, reviews):
    rng, texts = random.Random(0), reviews[:30]
    marked = ["".join(c + "\u200b" * (rng.random() < 0.2) for c in text) for text in texts]
    options = {"pos": True, "confidence": True}
    expected = segmenter.tokenize_many(texts, **options)
    for text, tokens in zip(marked, segmenter.tokenize_many(marked, **options), strict=True):
        assert all(text[token.start : token.end] == token.text for token in tokens)
        stripped = [(token.text.replace("\u200b", ""), *token[3:]) for token in tokens]
        assert stripped == [(token.text, *token[3:]) for token in next(expected)]


def test_each_batch_has_one_coordinate_system(sample_model):
    engine = Segmenter(sample_model, dictionary=["图书"]).engine
    batch = engine.segment_batch(["\ufeff图\u200b书\n", "好\u200b"])
    assert (batch.text_ends.tolist(), batch.stripped.text_ends.tolist()) == ([5, 8], [3, 5])
    assert batch.stripped.text == "图书\n\n好\n"
    assert batch.stripped.analyze_tokens().list_spans() == [(0, 2), (4, 5)]
    assert batch.analyze_tokens().list_spans() == [(1, 4), (6, 7)]
    assert np.array_equal(batch.segmentation.find_spans(), [[1, 6], [4, 7]])


class FixedRecognizer:
    """Marks 世界卫生组织, and 美国 inside 美国人."""

    tags = ("nt", "PLACE")

    def find_spans(self, codes, starts, ends):
        return EntitySpans(np.array([0, 7]), np.array([6, 9]), np.array([0, 1]))


@pytest.fixture
def entity_segmenter(sample_model):
    entries = ["世界 5 n", "卫生 5 n", "组织 5 n", "的 5 u", "美国人 5 n"]
    segmenter = Segmenter(sample_model, dictionary=entries, stopwords=["的"])
    segmenter.engine.entity_recognizer = FixedRecognizer()
    return segmenter


def test_an_entity_is_one_token(entity_segmenter):
    tokens = entity_segmenter.engine.segment_batch(["世界卫\u200b生组织的美国人"]).analyze_tokens(
        entities=True, pos=True
    )
    assert tokens.slice_words() == ["世界卫\u200b生组织", "美国", "人"]
    assert [tokens.tag_names[tag] for tag in tokens.tags[:2]] == ["nt", "PLACE"]


def test_the_words_of_an_entity_are_its_subwords(entity_segmenter):
    expand = entity_segmenter.search_analyzer.create_expander()
    batch = entity_segmenter.engine.segment_batch(["世界卫生组织的美国人"])
    words = batch.analyze_tokens(entities=True, expand=expand).slice_words()
    assert words == ["世界卫生组织", "世界", "卫生", "组织", "美国", "人"]
