"""Distillation: fit n-gram weights to the soft labels that a teacher gave to raw text."""

from dataclasses import replace

import numpy as np

from hmmseg.training.counting import CorpusFrequencies, NgramCounts
from hmmseg.training.crf import (
    Crf,
    CrfHyperparameters,
    calibrate_scores,
    compute_table_scores,
    compute_validation_f1,
)
from hmmseg.training.dataset import TrainingDataset
from hmmseg.training.features import Features
from hmmseg.training.options import TrainingOptions
from hmmseg.training.weights import TrainingState

_PASSES = 2
# Soft labels need no margin, and are numerous enough for a high learning rate.
_HYPERPARAMETERS = CrfHyperparameters(
    learning_rate=0.45, l2_penalty=0.01, margin=0.0, shared_learning_rate=0.04
)
# A rarer n-gram would be pruned, after absorbing gradient that belongs to more frequent ones.
_MIN_NGRAM_COUNT, _MIN_NGRAM_FREQUENCY = 3, 1e-7
# Weights trained on the corpus alone are overconfident outside its domain.
_BASE_WEIGHT = 0.55
# Held-out lines cannot show a gain in other domains, so a new model may lose this much F1 on them.
# An adapted model is intended for their domain, and may lose none.
_MAX_F1_LOSS = 0.01
# A later pass has seen the teacher's labels more often, so it wins ties within this F1.
_F1_TOLERANCE = 0.002


def distil_weights(
    start: TrainingState,
    dataset: TrainingDataset,
    frequencies: CorpusFrequencies,
    options: TrainingOptions,
) -> TrainingState:
    """Train a CRF on top of `start`. `frequencies` cover all the text, labeled or not."""
    options.progress("extracting features", 0, None)
    features, batch = _build_features(dataset, frequencies, options), dataset.validation_batch
    base_weight, max_f1_loss = (1.0, 0.0) if options.base else (_BASE_WEIGHT, _MAX_F1_LOSS)
    table, crf_weight = start.build_table(), 1 / start.inverse_temperature
    start_scores = start.validation_scores
    if start_scores is None:
        start_scores = compute_table_scores(table, batch.text.codes)
    table = table._replace(inverse_temperature=base_weight * table.inverse_temperature)
    crf = Crf(features, _HYPERPARAMETERS, table)

    # Adding zero weights extends the alphabet to that of `frequencies`, which pruning requires.
    weights = start.weights + features.sum_by_ngram(crf.weights)
    best_scores, best_pass = start_scores, 0
    start_f1 = best_f1 = compute_validation_f1(start_scores, batch)
    for number in range(_PASSES):
        options.progress("distilling", number, _PASSES)
        crf.run_pass(dataset, dataset.held_out)
        scores = base_weight * start_scores + crf_weight * crf.compute_scores(batch)
        f1 = compute_validation_f1(scores, batch)
        if f1 >= start_f1 - max_f1_loss and (not best_pass or f1 >= best_f1 - _F1_TOLERANCE):
            weights = start.weights * base_weight + features.sum_by_ngram(crf.weights) * crf_weight
            best_scores, best_pass, best_f1 = scores, number + 1, f1
    report = {"passes": best_pass, "f1_before": start_f1, "f1": best_f1}
    return replace(
        start,
        weights=weights,
        inverse_temperature=calibrate_scores(best_scores, batch),
        validation_scores=best_scores,
        lexicon_frequencies=features.lexicon_frequencies,
        reports={**start.reports, "distil": report},
    )


def _build_features(
    dataset: TrainingDataset, frequencies: CorpusFrequencies, options: TrainingOptions
) -> Features:
    alphabet, ngram_counts, symbol_counts = frequencies
    keys = NgramCounts.from_symbols(alphabet.to_symbols(dataset.text.codes), (1, 1, 1)).keys
    min_count = max(_MIN_NGRAM_COUNT, _MIN_NGRAM_FREQUENCY * np.sum(symbol_counts))
    keys = keys[ngram_counts.get_counts(keys) >= min_count]
    return Features(dataset, keys, options.lexicons, alphabet, by_character_class=True)
