"""A first-order HMM's recurrences, for any emission model.

Every kernel takes natural logarithms, in which -inf is allowed:

- `log_start` (K,) and `log_transition` (K, K), from row to column
- `log_likelihoods` (N, K): of each step's observation, in each state
- `lengths`: optionally, the lengths of the independent sequences that make up the N steps
"""

from typing import NamedTuple

import numpy as np
lazy from numpy.typing import ArrayLike

from hmmseg.arrays import Array, Bools, Floats
from hmmseg.errors import InputError, OptionError
from hmmseg.lattice.forward_backward import (
    compute_backward_table,
    compute_log_likelihood_increments,
    iter_edge_posteriors,
)
from hmmseg.lattice.lanes import IMPOSSIBLE, Lattice
from hmmseg.lattice.viterbi import find_best_path


class Path(NamedTuple):
    """The likeliest states, and the log probability of them and the observations together."""

    states: Array
    """Their indices, or their names if a `DiscreteHmm` has names."""
    log_probability: float


class Expectations(NamedTuple):
    """The result of forward-backward."""

    posteriors: Floats
    """(N, K) probability of each state at each step."""
    starts: Floats
    """(K,) expected number of sequences that start in each state."""
    transitions: Floats
    """(K, K) expected number of each transition."""
    log_likelihood: float


class BackwardTable(NamedTuple):
    """The result of the backward algorithm."""

    log_beta: Floats
    """(N, K) log probability of the rest of the sequence, given each state at each step."""
    log_likelihood: float


class _Chain:
    """Validated arguments, and their lattice."""

    def __init__(
        self,
        start: ArrayLike,
        transition: ArrayLike,
        likelihoods: ArrayLike,
        lengths: ArrayLike | None,
    ) -> None:
        self.start, self.transition, self.likelihoods = (
            np.maximum(np.asarray(logs, np.float64), IMPOSSIBLE)
            for logs in (start, transition, likelihoods)
        )
        shapes = self.start.shape, self.transition.shape, self.likelihoods.shape
        state_count, step_count = self.start.size, self.likelihoods.size // max(1, self.start.size)
        if not step_count or shapes != (
            (state_count,),
            (state_count,) * 2,
            (step_count, state_count),
        ):
            raise OptionError(
                f"the shapes are {shapes}; expected (K,), (K, K) and (N, K), with N > 0"
            )
        if not all(
            np.isfinite(logs).all() for logs in (self.start, self.transition, self.likelihoods)
        ):
            raise OptionError("a log probability is NaN or +inf; use -inf for what is impossible")
        sizes = np.asarray([step_count] if lengths is None else lengths)
        if (
            sizes.ndim != 1
            or sizes.dtype.kind not in "iu"
            or sizes.sum() != step_count
            or sizes.min() < 1
        ):
            raise OptionError(f"lengths must be positive integers that add up to {step_count}")
        self.is_first: Bools = np.zeros(step_count, bool)
        self.is_first[sizes.cumsum() - sizes] = True
        self.lattice = Lattice(step_count, np.zeros((state_count, 1)), self._compute_edges)

    def _compute_edges(self, first: int, stop: int) -> Floats:
        transitions = np.where(self.is_first[first:stop, None, None], self.start, self.transition)
        edges: Floats = (transitions + self.likelihoods[first:stop, None])[:, :, None]
        return edges


def _sum_logs(logs: Floats) -> float:
    total = float(logs.sum())
    return total if logs.min() > IMPOSSIBLE / 2 else -np.inf


def _require_possible(total: float) -> float:
    if total == -np.inf:
        raise InputError("the observations have probability 0 under this model; smooth its tables")
    return total


def viterbi(
    log_start: ArrayLike,
    log_transition: ArrayLike,
    log_likelihoods: ArrayLike,
    lengths: ArrayLike | None = None,
) -> Path:
    """Find the likeliest sequence of states."""
    chain = _Chain(log_start, log_transition, log_likelihoods, lengths)
    states = find_best_path(chain.lattice).astype(np.intp)
    transitions = np.where(
        chain.is_first, chain.start[states], chain.transition[np.roll(states, 1), states]
    )
    return Path(
        states,
        _require_possible(
            _sum_logs(transitions + chain.likelihoods[np.arange(len(states)), states])
        ),
    )


def forward(
    log_start: ArrayLike,
    log_transition: ArrayLike,
    log_likelihoods: ArrayLike,
    lengths: ArrayLike | None = None,
) -> float:
    """Return the log-likelihood of the observations, which may be -inf."""
    return _sum_logs(
        compute_log_likelihood_increments(
            _Chain(log_start, log_transition, log_likelihoods, lengths).lattice
        )
    )


def backward(
    log_start: ArrayLike,
    log_transition: ArrayLike,
    log_likelihoods: ArrayLike,
    lengths: ArrayLike | None = None,
) -> BackwardTable:
    """Return the backward probabilities, which are 1 at the last step of each sequence."""
    chain = _Chain(log_start, log_transition, log_likelihoods, lengths)
    relative, increments = compute_backward_table(chain.lattice)
    log_likelihood = _require_possible(_sum_logs(increments))
    # Each row lacks the increments of the later steps of its own sequence.
    totals = increments.cumsum()
    sequence_totals = totals[np.roll(chain.is_first, -1)][chain.is_first.cumsum() - 1]
    log_beta = relative + (sequence_totals - totals)[:, None]
    return BackwardTable(np.where(log_beta > IMPOSSIBLE / 2, log_beta, -np.inf), log_likelihood)


def forward_backward(
    log_start: ArrayLike,
    log_transition: ArrayLike,
    log_likelihoods: ArrayLike,
    lengths: ArrayLike | None = None,
) -> Expectations:
    """Return the posterior of every state, and the expected counts that Baum-Welch needs."""
    chain = _Chain(log_start, log_transition, log_likelihoods, lengths)
    increments = np.empty(chain.lattice.steps)
    posteriors, transitions = np.empty_like(chain.likelihoods), np.zeros_like(chain.transition)
    first = 0
    for chunk in iter_edge_posteriors(chain.lattice, increments):
        edges, stop = chunk[:, :, 0], first + len(chunk)
        posteriors[first:stop] = edges.sum(axis=1)
        transitions += edges[~chain.is_first[first:stop]].sum(axis=0)
        first = stop
    return Expectations(
        posteriors,
        posteriors[chain.is_first].sum(axis=0),
        transitions,
        _require_possible(_sum_logs(increments)),
    )
