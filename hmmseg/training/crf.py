"""Fit and validate CRF weights, with the lattice and the algorithms that inference uses."""

from typing import NamedTuple

import numpy as np

from hmmseg.adagrad import AdaGrad, IndexFactorizer
from hmmseg.arrays import Bools, Floats, Ints
from hmmseg.corpus.labeled_text import LabeledText
from hmmseg.engine.decoder import CONSTRAINT_PENALTIES, START
from hmmseg.engine.posteriors import compute_edge_posteriors
from hmmseg.evaluation.metrics import compute_total_f1, count_by_line
from hmmseg.lattice.forward_backward import compute_log_likelihood_increments
from hmmseg.lattice.lanes import Lattice
from hmmseg.lattice.viterbi import find_best_path
from hmmseg.model.edge_scores import EDGE_UNITS, ScoreTable
from hmmseg.text.characters import NEWLINE
from hmmseg.training.dataset import TrainingBatch, TrainingDataset
from hmmseg.training.features import ActiveFeatures, Features, sum_group_weights

# Most characters soon have a smaller gradient. Skipping them makes an update five times cheaper.
_MIN_GRADIENT = 0.005
_PENALTIES = CONSTRAINT_PENALTIES / np.float32(EDGE_UNITS)
_START = START / np.float32(EDGE_UNITS)
_INVERSE_TEMPERATURES = np.geomspace(0.2, 1.5, 16)


class CrfHyperparameters(NamedTuple):
    """The settings of the loss and of AdaGrad."""

    learning_rate: float = 0.15
    l2_penalty: float = 0.03
    margin: float = 1.0
    """The softmax margin: nats added to the score of each wrong label."""
    shared_learning_rate: float = 0.15
    """For grouped features. Dozens are updated together, so with many lexicons they overshoot."""


class Crf:
    """Weights for `features`, trained on top of the calibrated scores of `base`, if given."""

    def __init__(
        self,
        features: Features,
        hyperparameters: CrfHyperparameters,
        base: ScoreTable | None = None,
    ) -> None:
        self.features, self._hyperparameters, self._base = features, hyperparameters, base
        self.weights: Floats = np.zeros((features.count, 8), np.float32)
        self._optimizer = AdaGrad(self.weights)
        self._factorizer = IndexFactorizer(max(features.count, len(features.groups)))
        self._random = np.random.default_rng(0)

    def compute_scores(self, batch: TrainingBatch) -> Floats:
        """Return the (characters, 8) edge scores of the weights, without those of the base."""
        return self._sum_weights(self.features.extract(batch))

    def run_pass(self, dataset: TrainingDataset, excluded: Bools | None = None) -> None:
        """Update on each line once, in a seeded random order, except on `excluded` characters."""
        for batch in dataset.iter_batches(self._random, excluded):
            self._update_weights(batch)

    def _sum_weights(self, active: ActiveFeatures) -> Floats:
        groups, inverse = self._factorizer.factorize(active.groups)
        group_scores = sum_group_weights(self.weights, self.features.groups.take(groups, 0))
        scores: Floats = self.weights.take(active.features, 0).sum(axis=0)
        scores += group_scores.take(inverse, 0).sum(axis=0)
        return scores

    def _update_weights(self, batch: TrainingBatch) -> None:
        learning_rate, l2_penalty, margin, shared_learning_rate = self._hyperparameters
        active, labels = self.features.extract(batch), batch.text.probabilities.astype(np.float32)
        scores = self._sum_weights(active)
        if base := self._base:
            scale = np.float32(base.inverse_temperature)
            scores += scale * compute_table_scores(base, batch.text.codes)
        scores[:, 1::2] += (margin * (1 - 2 * labels))[:, None]
        gradient = compute_edge_posteriors(_build_lattice(scores, batch)).T
        gradient -= compute_edge_probabilities(labels)
        indices = (gradient.min(axis=0) < -_MIN_GRADIENT).nonzero()[0]
        gradient = gradient.take(indices, axis=1)

        own = self._sum_gradients(active.features.take(indices, axis=1), gradient)
        groups, by_group = self._sum_gradients(active.groups.take(indices, axis=1), gradient)
        shared = self._sum_gradients(self.features.groups.take(groups, axis=0).T, by_group)
        for (rows, sums), rate in ((own, learning_rate), (shared, shared_learning_rate)):
            self._optimizer.apply_gradient(rows, sums.T, rate, l2_penalty)

    def _sum_gradients(self, ids: Ints, gradient: Floats) -> tuple[Ints, Floats]:
        """Sum an (8, n) gradient by the non-zero items of (slots, n) `ids`."""
        slots, columns = ids.nonzero()
        return self._factorizer.sum_by_index(ids[slots, columns], gradient.take(columns, axis=1))


def compute_table_scores(table: ScoreTable, codes: Ints) -> Floats:
    """Return the (characters, 8) edge scores of `table`, in nats before calibration."""
    return table.compute_edges(table.alphabet.to_symbols(codes), 0, len(codes)) / np.float32(
        EDGE_UNITS
    )


def compute_edge_probabilities(boundary_probabilities: Floats) -> Floats:
    """Return (8, characters) edge probabilities, assuming that boundaries are independent."""
    padded = np.append(np.ones(2, np.float32), boundary_probabilities)
    both = np.stack([1 - padded, padded])
    edges: Floats = both[:, None, None, :-2] * both[:, None, 1:-1] * both[:, 2:]
    return edges.reshape(8, -1)


def count_matches(text: LabeledText, is_boundary: Bools) -> Ints:
    """Return the `count_by_line` of another segmentation of `text`, without the line ends."""
    masks = text.is_boundary, is_boundary, text.codes == NEWLINE
    return count_by_line(*(mask.nonzero()[0] + 1 for mask in masks)) - 1


def count_best_path_matches(scores: Floats, batch: TrainingBatch) -> Ints:
    """Return the `count_matches` of the best path through (characters, 8) `scores`."""
    return count_matches(batch.text, find_best_path(_build_lattice(scores, batch)).view(bool))


def compute_validation_f1(scores: Floats, batch: TrainingBatch) -> float:
    """Return the word F1 of the best path through (characters, 8) `scores`."""
    return compute_total_f1(count_best_path_matches(scores, batch))


def calibrate_scores(scores: Floats, batch: TrainingBatch) -> float:
    """Return the inverse temperature that maximizes the likelihood of the labels of `batch`."""
    labels = compute_edge_probabilities(batch.text.probabilities)
    label_score = (scores * labels.T).sum(dtype=np.float64)

    def compute_log_likelihood(factor: float) -> float:
        lattice = _build_lattice(scores * np.float32(factor), batch)
        log_partition = compute_log_likelihood_increments(lattice).sum(dtype=np.float64)
        return float(factor * label_score - log_partition)

    return round(float(max(_INVERSE_TEMPERATURES, key=compute_log_likelihood)), 2)


def _build_lattice(scores: Floats, batch: TrainingBatch) -> Lattice:
    edges = (scores + _PENALTIES.take(batch.boundary_constraints, axis=0)).reshape(-1, 2, 2, 2)
    return Lattice(len(edges), _START, lambda first, stop: edges[first:stop])
