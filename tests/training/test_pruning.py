import numpy as np
import pytest

from hmmseg.tables.ngrams import Alphabet, pack_keys
from hmmseg.text.characters import to_code_points
from hmmseg.training.counting import CorpusFrequencies, NgramCounts
from hmmseg.training.pruning import (
    estimate_importance,
    mark_cost_effective_rows,
    measure_importance,
    prune_weights,
)
from hmmseg.training.weights import NgramWeights, TrainingState


def pack_ngrams(ngrams):
    return np.concatenate([pack_keys(*np.array([[*ngram.encode()]]).T) for ngram in ngrams])


def get_kept_ngrams(importance, counts):
    order = pack_ngrams(counts).argsort()
    frequencies = NgramCounts(pack_ngrams(counts)[order], np.array([*counts.values()])[order])
    marks = mark_cost_effective_rows(
        pack_ngrams(importance), np.array([*importance.values()]), frequencies
    )
    return {ngram for ngram, mark in zip(importance, marks, strict=True) if mark}


@pytest.mark.parametrize(
    ("counts", "lost"),
    [
        ({"bc": 20, "ab": 20, "abc": 20}, set()),
        ({"abc": 10_000}, {"xabc"}),
        ({"bc": 10_000}, {"abc", "dbc", "xabc"}),
        ({"ab": 10_000}, {"abc", "xabc"}),
    ],
)
def test_unimportant_rows_are_dropped_only_with_a_frequent_subgram(counts, lost):
    importance = dict.fromkeys(["ab", "bc", "abc", "dbc", "xabc"], 0.001)
    assert get_kept_ngrams(importance, counts) == importance.keys() - lost


def test_one_row_that_matters_pays_for_the_look_up_of_all():
    assert get_kept_ngrams({"abc": 0.001, "dbc": 500.0}, {"bc": 10_000}) == {"abc", "dbc"}


def test_a_row_that_decides_matters_more_than_one_that_repeats_a_rule():
    """Both rows join their two characters, but a rule always cuts before a full stop."""
    text = "甲乙。\n" * 20
    frequencies = CorpusFrequencies.from_text(to_code_points(text), Alphabet())
    first, second, stop = frequencies.alphabet.table[to_code_points("甲乙。")]
    keys = pack_keys(np.array([first, second]), np.array([second, stop]))
    joining = np.tile(np.float32([3, 3, 0, 0, 3, 3, 0, 0]), (2, 1))
    rows = NgramWeights(
        frequencies.alphabet,
        np.zeros((len(frequencies.alphabet), 8), np.float32),
        np.sort(keys),
        joining,
    )
    state, order = TrainingState(rows), keys.argsort().argsort()
    estimated = estimate_importance(state, frequencies.ngrams)[order]
    measured = measure_importance(state, frequencies.ngrams, [text])[order]
    assert estimated[0] == estimated[1]
    assert measured[0] > 1
    assert measured[1] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(("reliable_count", "expected"), [(24_000_000, "丙丁"), (1, "甲乙")])
def test_a_short_text_does_not_displace_the_common_words_of_a_lexicon(
    reliable_count, expected, monkeypatch
):
    monkeypatch.setattr("hmmseg.training.pruning._RELIABLE_CHARACTER_COUNT", reliable_count)
    text = "甲乙。\n" * 20
    alphabet = Alphabet().with_characters(to_code_points("甲乙丙丁。"))
    frequencies = CorpusFrequencies.from_text(to_code_points(text), alphabet)
    keys = pack_keys(*(alphabet.table[to_code_points(pair)] for pair in ("丙甲", "丁乙")))
    rows = np.zeros((2, 8), np.float32)
    rows[:, 0b101] = 4
    weights = NgramWeights(alphabet, np.zeros((len(alphabet), 8), np.float32), keys, rows)
    state = TrainingState(weights, lexicon_frequencies=NgramCounts(keys[:1], np.array([1e5])))
    pruned = prune_weights(state, frequencies, [text], 490)  # bytes for one row
    assert (
        pruned.keys.tolist()
        == pack_keys(*pruned.alphabet.table[to_code_points(expected)][:, None]).tolist()
    )
