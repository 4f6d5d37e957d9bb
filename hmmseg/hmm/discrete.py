"""An HMM whose observations come from a finite set of symbols."""

from bisect import bisect
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any, Self

import numpy as np
lazy from numpy.typing import ArrayLike

from hmmseg.arrays import Array, Floats, Ints
from hmmseg.errors import OptionError
from hmmseg.hmm import kernels

type _Names = tuple[str, ...] | None


class DiscreteHmm:
    """Probabilities `start` (K,), `transition` (K, K) and `emission` (K, symbols).

    `states` and `symbols` optionally name the rows and the columns of `emission`. Methods take and
    return those names, or else indices. `lengths` splits observations into independent sequences.
    """

    def __init__(
        self,
        start: ArrayLike,
        transition: ArrayLike,
        emission: ArrayLike,
        *,
        states: Iterable[str] | None = None,
        symbols: Iterable[str] | None = None,
    ) -> None:
        self.start = _validate_distributions("start", start, 1)
        self.transition = _validate_distributions("transition", transition, 2)
        self.emission = _validate_distributions("emission", emission, 2)
        count = len(self.start)
        if self.transition.shape != (count, count) or len(self.emission) != count:
            raise OptionError(
                f"transition is {self.transition.shape} and emission is {self.emission.shape}; "
                f"{count} states need ({count}, {count}) and ({count}, symbols)"
            )
        self.states = _validate_names("states", states, count)
        self.symbols = _validate_names("symbols", symbols, self.emission.shape[1])
        self._symbol_indices = {name: index for index, name in enumerate(self.symbols or ())}

    @classmethod
    def from_mappings(
        cls,
        start: Mapping[str, float],
        transition: Mapping[str, Mapping[str, float]],
        emission: Mapping[str, Mapping[str, float]],
    ) -> Self:
        """Create a model from probabilities keyed by name. A missing probability is 0.

        States and symbols are in the order of their first appearance in `emission`.
        """
        states = list(emission)
        symbols = list(dict.fromkeys(name for row in emission.values() for name in row))
        targets = (name for row in transition.values() for name in row)
        if unknown := {*start, *transition, *targets}.difference(states):
            raise OptionError(f"emission has no row for the state {min(unknown)!r}; add one")
        return cls(
            [start.get(state, 0) for state in states],
            [[transition.get(source, {}).get(state, 0) for state in states] for source in states],
            [[emission[state].get(symbol, 0) for symbol in symbols] for state in states],
            states=states,
            symbols=symbols,
        )

    def viterbi(self, observations: ArrayLike, lengths: ArrayLike | None = None) -> kernels.Path:
        """Find the likeliest sequence of states."""
        path = kernels.viterbi(*self._prepare_arguments(observations), lengths)
        return path._replace(states=_decode_indices(path.states, self.states))

    def forward(self, observations: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """Return the log-likelihood of the observations."""
        return kernels.forward(*self._prepare_arguments(observations), lengths)

    def backward(
        self, observations: ArrayLike, lengths: ArrayLike | None = None
    ) -> kernels.BackwardTable:
        """Return the backward probabilities, and the log-likelihood computed from them."""
        return kernels.backward(*self._prepare_arguments(observations), lengths)

    def forward_backward(
        self, observations: ArrayLike, lengths: ArrayLike | None = None
    ) -> kernels.Expectations:
        """Return the posterior of every state, and expected counts."""
        return kernels.forward_backward(*self._prepare_arguments(observations), lengths)

    def baum_welch(
        self,
        observations: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        rounds: int = 100,
        tolerance: float = 1e-6,
    ) -> tuple[DiscreteHmm, list[float]]:
        """Return a re-estimated model, and the log-likelihood at the start of each round.

        It stops early when a round gains less than `tolerance`.
        """
        model, history, indices = self, list[float](), self._encode_observations(observations)
        symbol_count = self.emission.shape[1]
        for _ in range(rounds):
            expected = kernels.forward_backward(*model._compute_log_tables(indices), lengths)
            emission_counts = np.array(
                [np.bincount(indices, state, symbol_count) for state in expected.posteriors.T]
            )
            model = DiscreteHmm(
                _normalize_rows(expected.starts, model.start),
                _normalize_rows(expected.transitions, model.transition),
                _normalize_rows(emission_counts.astype(float), model.emission),
                states=self.states,
                symbols=self.symbols,
            )
            history.append(expected.log_likelihood)
            if len(history) > 1 and history[-1] - history[-2] < tolerance:
                break
        return model, history

    def sample(self, steps: int, *, seed: int | None = None) -> tuple[Array, Array]:
        """Draw one sequence, and return its observations and its states."""
        if steps < 1:
            raise OptionError(f"steps is {steps}; ask for at least 1")
        state_draws, symbol_draws = np.random.default_rng(seed).random((2, steps))
        # The start distribution is one more row, at which the random walk begins.
        rows = _accumulate_rows(np.vstack([self.transition, self.start])).tolist()
        walk = accumulate(
            state_draws.tolist(), lambda row, draw: bisect(rows[row], draw), initial=-1
        )
        states = np.fromiter(walk, np.intp)[1:]
        observations = np.empty(steps, np.intp)
        for state, row in enumerate(_accumulate_rows(self.emission)):
            observations[states == state] = row.searchsorted(symbol_draws[states == state], "right")
        return _decode_indices(observations, self.symbols), _decode_indices(states, self.states)

    def _prepare_arguments(self, observations: ArrayLike) -> tuple[Floats, Floats, Floats]:
        return self._compute_log_tables(self._encode_observations(observations))

    def _compute_log_tables(self, indices: Ints) -> tuple[Floats, Floats, Floats]:
        with np.errstate(divide="ignore"):
            return np.log(self.start), np.log(self.transition), np.log(self.emission).T[indices]

    def _encode_observations(self, observations: Any) -> Ints:
        if self.symbols:
            names = observations.tolist() if isinstance(observations, np.ndarray) else observations
            try:
                observations = [self._symbol_indices[name] for name in names]
            except KeyError as error:
                raise OptionError(f"the observation {error} is not one of the symbols") from None
        indices, symbol_count = np.asarray(observations), self.emission.shape[1]
        are_integers = indices.ndim == 1 and indices.dtype.kind in "iu" and indices.size
        if not (are_integers and 0 <= indices.min() <= indices.max() < symbol_count):
            expected = "symbols" if self.symbols else f"integers from 0 to {symbol_count - 1}"
            raise OptionError(f"observations must be a flat, non-empty list of {expected}")
        return indices


def _validate_distributions(name: str, values: ArrayLike, dimensions: int) -> Floats:
    if isinstance(values, Mapping):
        raise OptionError(f"{name} is a mapping; use DiscreteHmm.from_mappings")
    table = np.array(values, np.float64)
    if table.ndim != dimensions or not ((table >= 0).all() and np.allclose(table.sum(axis=-1), 1)):
        raise OptionError(
            f"{name} must have {dimensions} dimension(s), and rows of probabilities that sum to 1"
        )
    return table


def _validate_names(parameter: str, values: Iterable[str] | None, count: int) -> _Names:
    if values is None:
        return None
    names = tuple(values)
    if not len(names) == len(set(names)) == count:
        raise OptionError(f"{parameter} must be {count} distinct names, to match the tables")
    return names


def _decode_indices(indices: Ints, names: _Names) -> Array:
    return np.fromiter(names, object).take(indices) if names else indices


def _normalize_rows(counts: Floats, previous: Floats) -> Floats:
    """A state that was never visited keeps its `previous` row."""
    totals = counts.sum(axis=-1, keepdims=True)
    rows: Floats = np.divide(counts, totals, out=previous.copy(), where=totals > 0)
    return rows


def _accumulate_rows(rows: Floats) -> Floats:
    sums = rows.cumsum(axis=1)
    cumulative: Floats = sums / sums[:, -1:]
    return cumulative
