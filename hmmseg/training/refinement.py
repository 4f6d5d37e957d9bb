"""Refine an HMM with CRF weights. Held-out lines select the pass count and the HMM's weight."""

from dataclasses import replace
from math import sqrt

import numpy as np

from hmmseg.arrays import Floats
from hmmseg.progress import Progress
from hmmseg.training.counting import NgramCounts
from hmmseg.training.crf import Crf, CrfHyperparameters, calibrate_scores, compute_validation_f1
from hmmseg.training.dataset import TrainingDataset
from hmmseg.training.features import Features
from hmmseg.training.options import TrainingOptions
from hmmseg.training.weights import TrainingState

MIN_NGRAM_COUNTS = (1, 2)
"""How often a bigram and a trigram must occur to get weights of their own."""

_MAX_PASSES = 7
_FINAL_PASSES = 3
# A large corpus converges in fewer passes: each phase reads about this many characters at most.
_MAX_CHARACTERS, _MAX_FINAL_CHARACTERS = 40_000_000, 20_000_000
_EARLY_STOPPING_ROUNDS = 2
# Held-out lines can favor 1.0, but it makes more crossing errors in other domains.
_HMM_WEIGHTS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.7)
_DEFAULT_HMM_WEIGHT = 0.3
# The HMM generalizes to other domains better than the CRF, so it wins ties within this F1.
_F1_TOLERANCE = 0.0005


def refine_hmm(
    state: TrainingState, dataset: TrainingDataset, options: TrainingOptions
) -> TrainingState:
    """Train a CRF independently, and add it to the HMM in `state`, which is scaled in place."""
    options.progress("extracting features", 0, None)
    alphabet, batch = state.weights.alphabet, dataset.validation_batch
    hmm_scores = state.validation_scores
    assert hmm_scores is not None
    keys = NgramCounts.from_symbols(alphabet.to_symbols(dataset.text.codes), MIN_NGRAM_COUNTS).keys
    features = Features(dataset, keys, options.lexicons, alphabet, by_character_class=True)
    # The shared weights of all lexicons are updated together, so their steps add up.
    shared_rate = CrfHyperparameters().shared_learning_rate / sqrt(max(1, len(options.lexicons)))
    crf = Crf(features, CrfHyperparameters(shared_learning_rate=shared_rate))
    pass_count = _fit_with_early_stopping(crf, dataset, hmm_scores, options.progress)

    crf_scores = crf.compute_scores(batch)
    f1s = {w: compute_validation_f1(crf_scores + w * hmm_scores, batch) for w in _HMM_WEIGHTS}
    hmm_weight = max(w for w, f1 in f1s.items() if f1 >= max(f1s.values()) - _F1_TOLERANCE)
    scores = crf_scores + hmm_weight * hmm_scores
    report = {
        "passes": pass_count,
        "hmm_weight": hmm_weight,
        "f1_before": compute_validation_f1(hmm_scores, batch),
        "f1": f1s[hmm_weight],
    }
    weights = _average_final_passes(crf, dataset, options.progress)
    hint_strengths, lexicon_frequencies = (
        features.compute_hint_strengths(weights),
        features.lexicon_frequencies,
    )
    del crf  # the next two steps are the peak of training's memory
    crf_weights = features.sum_by_ngram(weights)
    del features, weights
    for array in (state.weights.unigrams, state.weights.rows):
        array *= hmm_weight
    return replace(
        state,
        weights=state.weights + crf_weights,
        hint_strengths=hint_strengths,
        inverse_temperature=calibrate_scores(scores, batch),
        validation_scores=scores,
        lexicon_frequencies=lexicon_frequencies,
        reports={**state.reports, "refine": report},
    )


def _fit_with_early_stopping(
    crf: Crf, dataset: TrainingDataset, hmm_scores: Floats, progress: Progress
) -> int:
    """Train without the held-out lines, restore the best pass's weights, and return its number."""
    batch, max_passes = (
        dataset.validation_batch,
        _limit_passes(dataset, _MAX_PASSES, _MAX_CHARACTERS),
    )
    best_f1, best_pass, best_weights = -1.0, 0, np.empty_like(crf.weights)
    for number in range(1, max_passes + 1):
        progress("refining", number - 1, max_passes)
        crf.run_pass(dataset, dataset.held_out)
        scores = crf.compute_scores(batch) + _DEFAULT_HMM_WEIGHT * hmm_scores
        if (f1 := compute_validation_f1(scores, batch)) >= best_f1:
            best_f1, best_pass, best_weights[:] = f1, number, crf.weights
        elif number - best_pass >= _EARLY_STOPPING_ROUNDS:
            break
    crf.weights[:] = best_weights
    return best_pass


def _average_final_passes(crf: Crf, dataset: TrainingDataset, progress: Progress) -> Floats:
    """Train on all lines. Averaging the weights reduces the noise of the last batches."""
    pass_count = _limit_passes(dataset, _FINAL_PASSES, _MAX_FINAL_CHARACTERS)
    total = np.zeros_like(crf.weights)
    for number in range(pass_count):
        progress("refining on all lines", number, pass_count)
        crf.run_pass(dataset)
        total += crf.weights
    total /= pass_count
    return total


def _limit_passes(dataset: TrainingDataset, pass_count: int, max_characters: int) -> int:
    return min(pass_count, max(1, round(max_characters / len(dataset.text.codes))))
