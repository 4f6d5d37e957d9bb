"""The entity decoders and posteriors against enumeration of every legal labelling."""

import numpy as np
import pytest

from hmmseg.tagging.entities import decode_runs, decode_short_runs
from hmmseg.tagging.entity_features import WordClasses
from hmmseg.training.entities import compute_label_posteriors

TYPE_COUNT = 2


def enumerate_entities(first, stop):
    """Yield every list of disjoint (first word, last word, type) in the words `first:stop`."""
    if first == stop:
        yield []
        return
    yield from enumerate_entities(first + 1, stop)
    for last in range(first, stop):
        for rest in enumerate_entities(last + 1, stop):
            yield from ([(first, last, type_index), *rest] for type_index in range(TYPE_COUNT))


def encode_labels(entities, word_count):
    """Return the (words, 4 * types) indicators of the B, I, E and S labels."""
    labels = np.zeros((word_count, 4, TYPE_COUNT))
    for first, last, type_index in entities:
        positions = [3] if first == last else [0, *[1] * (last - first - 1), 2]
        labels[range(first, last + 1), positions, type_index] = 1
    return labels.reshape(word_count, -1)


def generate_runs(seed, limit):
    random = np.random.default_rng(seed)
    offsets = np.append(0, random.integers(1, 6, 4).cumsum())
    is_start = np.isin(np.arange(offsets[-1]), offsets)
    scores = random.integers(-limit, limit, (len(is_start), 4 * TYPE_COUNT)).astype(np.int16)
    return scores, is_start, [*zip(offsets[:-1].tolist(), offsets[1:].tolist(), strict=True)]


@pytest.mark.parametrize("decode", [decode_runs, decode_short_runs])
@pytest.mark.parametrize("seed", range(8))
def test_decoding_finds_the_best_labelling_of_each_run(decode, seed):
    scores, is_start, runs = generate_runs(seed, 4000)

    def compute_score(entities):
        return (encode_labels(entities, len(scores)) * scores).sum()

    expected = [
        entity for run in runs for entity in max(enumerate_entities(*run), key=compute_score)
    ]
    assert [*zip(*decode(scores, is_start), strict=True)] == expected


def test_both_decoders_break_ties_alike():
    for seed in range(200):
        scores, is_start, _ = generate_runs(seed, 2)
        np.testing.assert_equal(decode_short_runs(scores, is_start), decode_runs(scores, is_start))


@pytest.mark.parametrize("seed", range(4))
def test_posteriors_sum_over_all_labellings(seed):
    scores, is_start, runs = generate_runs(seed, 4)
    expected = np.zeros(scores.shape)
    for run in runs:
        labels = np.array([encode_labels(each, len(scores)) for each in enumerate_entities(*run)])
        weights = np.exp((labels * scores).sum(axis=(1, 2)))
        expected += np.average(labels, axis=0, weights=weights)
    posteriors = compute_label_posteriors(scores.astype(np.float32), is_start)
    np.testing.assert_allclose(posteriors, expected, atol=1e-5)


def test_word_classes_keep_the_first_of_colliding_words_and_seldom_invent_a_class():
    random = np.random.default_rng(0)
    keys, missing = random.integers(1 << 63, size=(2, 4000), dtype=np.uint64)
    classes = random.integers(1, 1 << 16, 4000)
    table = WordClasses.build(keys, classes)
    is_kept = table.get_classes(keys) == classes
    assert is_kept[:200].mean() > 0.98 > is_kept[-200:].mean() > 0.5
    assert np.count_nonzero(table.get_classes(missing)) < 20
