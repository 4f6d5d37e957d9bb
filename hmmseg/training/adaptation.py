"""Adapt a trained model to labeled lines, with hyperparameters chosen by cross-validation."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hmmseg.arrays import Bools, Floats, Ints
from hmmseg.corpus.labeled_text import LabeledText
from hmmseg.evaluation.metrics import compute_f1_interval, compute_total_f1
from hmmseg.model.edge_scores import ScoreTable
from hmmseg.tables.ngrams import Alphabet
from hmmseg.text.characters import NEWLINE
from hmmseg.training.counting import CorpusStatistics, NgramCounts
from hmmseg.training.crf import (
    Crf,
    CrfHyperparameters,
    calibrate_scores,
    compute_table_scores,
    count_best_path_matches,
)
from hmmseg.training.dataset import TrainingBatch, TrainingDataset
from hmmseg.training.features import Features
from hmmseg.training.hmm_training import fit_hmm
from hmmseg.training.options import TrainingOptions
from hmmseg.training.refinement import MIN_NGRAM_COUNTS, refine_hmm
from hmmseg.training.weights import TrainingState


class _AdaptationPreset(NamedTuple):
    name: str
    pass_count: int
    hyperparameters: CrfHyperparameters
    updates_unigrams: bool
    """Unigram weights affect far more text than n-gram weights do."""


# In order of increasing change to the base model.
_PRESETS = (
    _AdaptationPreset("none", 0, CrfHyperparameters(), updates_unigrams=False),
    _AdaptationPreset(
        "careful",
        5,
        CrfHyperparameters(learning_rate=0.35, l2_penalty=0.05),
        updates_unigrams=False,
    ),
    _AdaptationPreset("broad", 5, CrfHyperparameters(learning_rate=0.2), updates_unigrams=True),
    _AdaptationPreset("bold", 5, CrfHyperparameters(learning_rate=0.5), updates_unigrams=True),
)
_DEFAULT_PRESET = 1
_FOLD_COUNT = 5
# Corrections share few weights, so a few large batches fit them as well as many small ones.
_MIN_BATCH_COUNT = 8
# From this many words, more folds add little, and a model trained from scratch is competitive.
_LARGE_WORD_COUNT = 20_000
_MIN_STANDARD_ERRORS = 1.5
# One corrected line and one broken line. Without them, a few unchanged lines would give a
# confidence interval of zero width.
_PSEUDOCOUNTS = np.array([[2, 2, 2], [0, 2, 1]])
_SCRATCH_WEIGHTS = {"mixed": 0.5, "scratch": 1.0}


def adapt_weights(
    base: ScoreTable,
    statistics: CorpusStatistics,
    dataset: TrainingDataset,
    options: TrainingOptions,
) -> TrainingState:
    """Train a CRF on top of `base` to correct its errors on `dataset`."""
    folds, scores_by_fold, counts_by_fold = [*_iter_folds(dataset)], [], []
    for number, fold in enumerate(folds):
        options.progress("cross-validating", number, len(folds))
        scores, batch = _score_fold(base, dataset, fold, statistics.alphabet, options)
        scores_by_fold.append(scores)
        counts_by_fold.append([count_best_path_matches(each, batch) for each in scores])
    counts = [np.concatenate(each) for each in zip(*counts_by_fold, strict=True)]
    index = _select_preset(counts) if folds else _DEFAULT_PRESET

    options.progress("adapting", 0, None)
    training_set = TrainingDataset([dataset.text], _MIN_BATCH_COUNT)
    features = _build_features(training_set, statistics.alphabet, options)
    crf, state = (
        _fit_preset(_PRESETS[index], features, training_set, base),
        TrainingState.from_table(base),
    )
    correction = crf.features.sum_by_ngram(crf.weights) * (1 / base.inverse_temperature)
    state = replace(
        state, weights=state.weights + correction, lexicon_frequencies=features.lexicon_frequencies
    )
    if not folds:
        scores_of_base = compute_table_scores(base, dataset.validation_batch.text.codes)
        return replace(state, validation_scores=scores_of_base)
    report = _build_report(_PRESETS[index].name, counts[0], counts[index])
    state = replace(state, validation_scores=scores_by_fold[0][index], reports={"adapt": report})
    if _count_words(dataset.text) < _LARGE_WORD_COUNT:
        return state
    scratch = refine_hmm(fit_hmm(statistics, dataset, options)[1], dataset, options)
    return _interpolate_states(state, scratch, dataset.validation_batch, counts_by_fold[0][0])


def _iter_folds(dataset: TrainingDataset) -> Iterator[Bools]:
    """Yield a mask of each fold's characters, starting with the dataset's held-out lines.

    Folds are contiguous: adjacent lines share words, which would inflate the measured gain.
    """
    if not dataset.held_out.any():
        return
    yield dataset.held_out
    starts, lengths = dataset.text.compute_line_spans()
    covered = dataset.held_out.copy()
    for lines in np.array_split((~dataset.held_out[starts]).nonzero()[0], _FOLD_COUNT - 1):
        if len(lines) and _count_words(dataset.text.select(covered)) < _LARGE_WORD_COUNT:
            fold = np.isin(np.arange(len(starts)), lines).repeat(lengths)
            covered |= fold
            yield fold


def _score_fold(
    base: ScoreTable,
    dataset: TrainingDataset,
    fold: Bools,
    alphabet: Alphabet,
    options: TrainingOptions,
) -> tuple[list[Floats], TrainingBatch]:
    """Return the edge scores of `fold` under each preset, trained on the other lines."""
    training_set = TrainingDataset([dataset.text.select(~fold)], _MIN_BATCH_COUNT)
    features = _build_features(training_set, alphabet, options)
    batch = dataset.get_batch(fold.nonzero()[0])
    batch = batch._replace(folds=np.zeros_like(batch.folds))  # it is in no fold of `training_set`
    base_scores = compute_table_scores(base, batch.text.codes)
    crfs = (_fit_preset(preset, features, training_set, base) for preset in _PRESETS)
    return [
        base_scores + crf.compute_scores(batch) / base.inverse_temperature for crf in crfs
    ], batch


def _count_words(text: LabeledText) -> int:
    return int(np.count_nonzero(text.is_boundary & (text.codes != NEWLINE)))


def _build_features(
    dataset: TrainingDataset, alphabet: Alphabet, options: TrainingOptions
) -> Features:
    keys = NgramCounts.from_symbols(alphabet.to_symbols(dataset.text.codes), MIN_NGRAM_COUNTS).keys
    return Features(dataset, keys, options.lexicons, alphabet, by_character_class=False)


def _fit_preset(
    preset: _AdaptationPreset, features: Features, dataset: TrainingDataset, base: ScoreTable
) -> Crf:
    if not preset.updates_unigrams:
        features = copy(features)
        features.groups = features.groups.copy()
        features.groups[: len(features.alphabet)] = 0
    crf = Crf(features, preset.hyperparameters, base)
    for _ in range(preset.pass_count):
        crf.run_pass(dataset)
    return crf


def _select_preset(counts: list[Ints]) -> int:
    """Select the default preset unless it lowers F1, and a later one only if significantly better.

    The maximum F1 would select by chance, and report that chance as a gain.
    """
    best = 0
    for index in range(1, len(counts)):
        if compute_total_f1(counts[index]) < compute_total_f1(counts[best]):
            continue
        gains = (counts[best] - counts[index]) @ [-2, 1, 1]  # false positives and negatives removed
        if index == _DEFAULT_PRESET or gains.sum() > _MIN_STANDARD_ERRORS * np.linalg.norm(gains):
            best = index
    return best


def _interpolate_states(
    adapted: TrainingState, scratch: TrainingState, batch: TrainingBatch, base_counts: Ints
) -> TrainingState:
    """Mix in a model trained from scratch, if that raises the F1 on `batch`."""
    assert adapted.validation_scores is not None
    assert scratch.validation_scores is not None
    adapted_counts = count_best_path_matches(adapted.validation_scores, batch)
    best, best_f1 = adapted, max(map(compute_total_f1, (adapted_counts, base_counts)))
    for name, weight in _SCRATCH_WEIGHTS.items():
        scratch_weight = weight * scratch.inverse_temperature / adapted.inverse_temperature
        scores = (
            1 - weight
        ) * adapted.validation_scores + scratch_weight * scratch.validation_scores
        counts = count_best_path_matches(scores, batch)
        if compute_total_f1(counts) > best_f1:
            best_f1 = compute_total_f1(counts)
            best = replace(
                adapted,
                weights=adapted.weights * (1 - weight) + scratch.weights * scratch_weight,
                inverse_temperature=calibrate_scores(scores, batch),
                validation_scores=scores,
                reports={"adapt": _build_report(name, base_counts, counts)},
            )
    return best


def _build_report(preset_name: str, before: Ints, after: Ints) -> dict[str, Any]:
    smoothed = np.vstack([after, _PSEUDOCOUNTS]), np.vstack([before, _PSEUDOCOUNTS[::-1]])
    return {
        "way": preset_name,
        "lines": len(after),
        "words": int(after[:, 1].sum()),
        "f1_before": compute_total_f1(before),
        "f1": compute_total_f1(after),
        "gain_interval": [*compute_f1_interval(*smoothed)],
    }
