import numpy as np
import pytest

import hmmseg
from hmmseg.model.character_hmm import OUTCOME_BITS, spread_edge_bits
from hmmseg.model.edge_scores import EDGE_UNITS
from hmmseg.text.characters import to_code_points
from tests.conftest import SAMPLE, write

each_method = pytest.mark.parametrize("smoothing", ["kneser-ney", "good-turing", "add-one"])


@pytest.fixture(params=["one word", "one line", "sample"])
def corpus(request):
    texts = {"one word": "好", "one line": "我们 学习 。"}
    return write("tiny.txt", texts[request.param]) if request.param in texts else SAMPLE


@each_method
@pytest.mark.parametrize("ngram", [2, 3])
def test_ngram_distributions_sum_to_one(corpus, ngram, smoothing):
    hmm = hmmseg.train(corpus, ngram=ngram, smoothing=smoothing).hmm
    contexts = np.concatenate([[12345 << 2], *(level.contexts for level in hmm.levels)])
    outcomes = np.arange(2, 2 * len(hmm.alphabet))
    probabilities = hmm.compute_probabilities(contexts[:, None] << OUTCOME_BITS | outcomes)
    assert probabilities.min() > 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)


@each_method
def test_textbook_distributions_sum_to_one(corpus, smoothing):
    hmm = hmmseg.train(corpus, ngram=1, smoothing=smoothing).hmm
    for table in (hmm.initial, hmm.transition, hmm.emission):
        np.testing.assert_allclose(np.exp(table).sum(axis=-1), 1, atol=1e-6)


@each_method
@pytest.mark.parametrize("ngram", [1, 2, 3])
def test_rows_rank_paths_as_the_hmm_does(ngram, smoothing):
    model = hmmseg.train(SAMPLE, ngram=ngram, smoothing=smoothing)
    codes = to_code_points("我们在陌生的图书馆学习了12天\n")
    symbols, count = model.hmm.alphabet.to_symbols(codes), len(codes)
    difference = model.scores.compute_edges(
        symbols, 0, count
    ) / EDGE_UNITS - model.hmm.compute_edges(symbols, 0, count)
    bits = np.random.default_rng(0).integers(0, 2, (200, count + 2))
    bits[:, :2] = bits[:, -2:] = 1
    edges = bits[:, :-2] * 4 + bits[:, 1:-1] * 2 + bits[:, 2:]
    assert difference[np.arange(count), edges].sum(axis=1).std() < 0.2  # rounding alone


def get_emission(hmm, character):
    """The probability of a word of one character, after a word and with no other context."""
    event = int(hmm.alphabet.table[ord(character)]) << 1 | spread_edge_bits(np.array([0b111]))
    return hmm.compute_probabilities(event, 1)[0]


def test_kneser_ney_backs_off_to_how_many_contexts_a_character_has():
    corpus = [["旧", "金"]] * 30 + [[before, "鱼"] for before in "大小红黑死活"]
    for smoothing, likelier in (("kneser-ney", "鱼"), ("good-turing", "金")):
        hmm = hmmseg.train(corpus, ngram=2, smoothing=smoothing).hmm
        assert max("金鱼", key=lambda character: get_emission(hmm, character)) == likelier


def test_good_turing_discounts_by_the_counts_of_counts():
    once, twice = [chr(0xE000 + n) for n in range(40)], [chr(0xE100 + n) for n in range(10)]
    hmm = hmmseg.train([once + twice * 2], ngram=1, smoothing="good-turing").hmm
    seen_once, unseen = np.exp(hmm.emission[3, hmm.alphabet.table[[ord(once[0]), ord("龘")]]])
    # c* = 2 N2 / N1, with a half added to each count of counts, out of 60 words.
    assert seen_once - unseen == pytest.approx(2 * 10.5 / 40.5 / 60, rel=1e-4)
