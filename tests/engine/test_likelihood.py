import random

import numpy as np
import pytest

import hmmseg
from hmmseg import Segmenter, train
from tests.conftest import SAMPLE
from tests.reference import path_scores


@pytest.mark.parametrize("ngram", [1, 2, 3])
def test_likelihood_is_the_sum_over_segmentations(ngram):
    model, text = hmmseg.train(SAMPLE, ngram=ngram), "我们在图书馆"
    symbols = model.hmm.alphabet.to_symbols(np.array([*map(ord, text)]))
    edges = model.hmm.compute_edges(symbols, 0, len(text)).reshape(-1, 2, 2, 2)
    start = np.array([[-1e9, -1e9], [-1e9, 0]])
    total = np.log(sum(np.exp(score) for path, score in path_scores(start, edges) if path[-1]))
    scores = list(Segmenter(model).score_many(["书", "", "我们 在图书馆"]))
    assert scores[1:] == [(0, 1), pytest.approx((total, np.exp(-total / 6)))]


def test_real_sentences_are_likelier_than_shuffled_and_garbled_ones(segmenter, reviews):
    rng = random.Random(0)
    real = [line for line in reviews if len(set(line)) >= 10][:500]
    shuffled = ["".join(rng.sample(line, len(line))) for line in real]
    garbled = [line.encode().decode("latin-1") for line in real]
    for other in (shuffled, garbled):
        pairs = zip(segmenter.score_many(real), segmenter.score_many(other), strict=True)
        assert sum(a.perplexity < b.perplexity for a, b in pairs) >= 0.97 * len(real)


def test_a_rare_letter_is_less_likely_than_an_ascii_one(segmenter):
    assert segmenter.score("我们é").log_probability < segmenter.score("我们e").log_probability


@pytest.mark.parametrize("ngram", [1, 2, 3])
def test_a_batch_scores_as_its_lines_do(ngram, reviews):
    """A long batch goes through hash tables, and a line through the sorted events."""
    segmenter, lines = Segmenter(train(SAMPLE, ngram=ngram)), reviews[:150]
    lines += SAMPLE.read_text("utf-8").splitlines()[:30]
    together = np.array([*segmenter.score_many(lines)])
    assert together == pytest.approx(np.array([*map(segmenter.score, lines)]), rel=1e-6)
