"""Sparse AdaGrad, for the segmenter's CRF, the part-of-speech tagger and the entity model."""

import numpy as np

from hmmseg.arrays import Floats, Ints


class IndexFactorizer:
    """Groups equal indices below `size` in linear time, where `np.unique` would sort them."""

    def __init__(self, size: int) -> None:
        self._positions = np.empty(size, np.int32)

    def factorize(self, indices: Ints) -> tuple[Ints, Ints]:
        """Return the distinct `indices`, unsorted, and the inverse, in the shape of `indices`."""
        flat = indices.astype(np.intp).ravel()
        # Of the positions written for equal indices, exactly one survives.
        self._positions[flat] = positions = np.arange(len(flat), dtype=np.int32)
        distinct = flat.take((self._positions.take(flat) == positions).nonzero()[0])
        self._positions[distinct] = positions[: len(distinct)]
        return distinct, self._positions.take(flat).astype(np.intp).reshape(indices.shape)

    def sum_by_index(self, indices: Ints, values: Floats) -> tuple[Ints, Floats]:
        """Sum (width, n) `values` over equal (n,) `indices`. Return those and (width, distinct)."""
        distinct, inverse = self.factorize(indices)
        sums = [np.bincount(inverse, column, len(distinct)) for column in values]
        return distinct, np.array(sums, np.float32)


class AdaGrad:
    """Updates (rows, width) float32 `weights` in place, a few rows at a time."""

    def __init__(self, weights: Floats, initial_accumulator: float = 1.0) -> None:
        self.weights = weights
        self._accumulators = np.full_like(weights, initial_accumulator)

    def apply_gradient(
        self, rows: Ints, gradient: Floats, learning_rate: float, l2_penalty: float = 0.0
    ) -> None:
        """Descend the (len(rows), width) `gradient` of a loss. `rows` must be distinct.

        `l2_penalty` applies only to `rows`, so frequent features are penalized more often.
        """
        weights = self.weights.take(rows, axis=0)
        gradient = gradient + np.float32(l2_penalty) * weights
        accumulators = self._accumulators.take(rows, axis=0) + gradient**2
        self._accumulators[rows] = accumulators
        self.weights[rows] = weights - np.float32(learning_rate) * gradient / np.sqrt(accumulators)
