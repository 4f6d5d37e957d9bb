"""The forward, backward and forward-backward algorithms on a lattice of floats.

Scores of any magnitude are summed in log space. Edges that are probabilities are multiplied
instead, with Rabiner's scaling, which needs no exponential and one logarithm a step.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from hmmseg.arrays import Bools, Floats
from hmmseg.lattice.lanes import (
    IMPOSSIBLE,
    SUM_CONVERGENCE_STEPS,
    Lattice,
    compute_exact_entries,
    flatten_lanes,
    record_scores,
    reduce_log_sum,
    run_lanes,
    run_until_consistent,
)

# Both passes need the edges. Those of this many chunks are cached, and the others recomputed.
_CACHED_CHUNKS = 4
_PROBABILITY_TOLERANCE_ULPS = 256

_record_log_sums = partial(record_scores, reduce=reduce_log_sum)


def compute_log_likelihood_increments(lattice: Lattice, lane_steps: int | None = None) -> Floats:
    """Return (N,) log weights that sum to the log-likelihood.

    So do the weights of any range bounded by steps with one possible state, as a line is.
    """
    entry, increments = lattice.start, []
    for step_count, edges in lattice.iter_chunks(lane_steps):
        history, entry = run_lanes(edges, entry, reduce_log_sum, _record_log_sums)
        # Between the chunk's two ends, the maximum over states substitutes for their sum.
        totals, last_step = history.max(axis=1), (step_count - 1) % len(edges) + 1
        totals[0, :1] = reduce_log_sum(history[0, :, :1])
        totals[last_step, -1:] = reduce_log_sum(history[last_step, :, -1:])
        increments.append(flatten_lanes(np.diff(totals, axis=0), step_count))
    return np.concatenate(increments)


def compute_scaled_forward_increments(lattice: Lattice, lane_steps: int | None = None) -> Floats:
    """Return (N,) log P(step | earlier steps), where `start` and the edges are probabilities.

    Every step must be possible from every state that the step before it allows.
    """
    entry, increments = lattice.start, []
    for step_count, edges in lattice.iter_chunks(lane_steps):
        edges[(step_count - 1) % len(edges) + 1 :, ..., -1] = 1  # zero padding would give 0 / 0
        history, entry = _propagate_probabilities(edges, entry, rescale=True)
        increments.append(flatten_lanes(np.log(history[1:, -1]), step_count))
    return np.concatenate(increments)


def compute_forward_table(lattice: Lattice) -> Floats:
    """Return the (N, states) log sums over the paths up to and including each step.

    The lattice runs as one lane, so that scores are absolute. This suits a short one.
    """
    edges = lattice.build_lanes(0, lattice.steps, lattice.steps)
    return _record_log_sums(edges, lattice.start.reshape(-1, 1))[0][1:, :, 0]


def compute_backward_table(lattice: Lattice) -> tuple[Floats, Floats]:
    """Return (N, states) log sums over the paths after each step, and (N,) increments.

    Each row is relative to its maximum, which is the sum of the later steps' increments.
    """
    tables, increments = [], []
    for (first, stop, _), _, history in _iter_backward_chunks(lattice):
        peaks = history.max(axis=(1, 2), keepdims=True)
        tables.append(flatten_lanes((history - peaks)[1:], stop - first).reshape(stop - first, -1))
        increments.append(flatten_lanes((peaks[:-1] - peaks[1:])[:, 0, 0], stop - first))
    return np.concatenate(tables[::-1]), np.concatenate(increments[::-1])


def iter_edge_posteriors(lattice: Lattice, increments: Floats | None = None) -> Iterator[Floats]:
    """Yield the probability of every edge given the whole lattice, in (n, K, M, K) chunks.

    In memory, steps are the last axis. (N,) `increments` receives terms of the log-likelihood.

    The posterior is a Markov chain whose transition probabilities follow from the backward scores,
    so the forward pass only propagates probabilities.
    """
    chunks = list(_iter_backward_chunks(lattice))
    start = lattice.start.reshape(-1, 1)
    start_scores = start + chunks[-1][2][0, ..., 0].reshape(-1, 1)
    start_total = reduce_log_sum(start_scores)
    entry = np.exp(start_scores - start_total)
    while chunks:
        (first, stop, lane_steps), edges, backward = chunks.pop()
        if increments is not None:
            totals = backward.max(axis=(1, 2))
            if first == 0:
                totals[0, :1] = start_total - reduce_log_sum(start)
            increments[first:stop] = flatten_lanes(totals[:-1] - totals[1:], stop - first)
        if edges is None:
            edges = lattice.build_lanes(first, stop, lane_steps)
        _, labels, middle, _, _ = edges.shape
        edges += backward[1:].reshape(lane_steps, 1, middle, labels, -1)
        _apply_softmax(np.moveaxis(edges, 3, 0))
        history, entry = _propagate_probabilities(edges, entry, rescale=False)
        edges *= history[:-1].reshape(lane_steps, labels, middle, 1, -1)
        by_edge = np.moveaxis(edges, 0, -1).reshape(labels, middle, labels, -1)
        yield np.moveaxis(by_edge[..., : stop - first], -1, 0)


def _iter_backward_chunks(
    lattice: Lattice,
) -> Iterator[tuple[tuple[int, int, int], Floats | None, Floats]]:
    """Yield each chunk's bounds, cached edges and backward scores, from the last chunk.

    The (S + 1, M, K, L) scores are those before each step and after the last, up to a constant
    for each lane.
    """
    labels, middle = lattice.start.shape
    entry = np.zeros_like(lattice.start)
    for index, bounds in reversed([*enumerate(lattice.compute_chunk_bounds())]):
        edges = lattice.build_lanes(*bounds)
        # The backward algorithm is the forward one on the mirrored lattice.
        mirrored = edges[::-1].swapaxes(1, 3)
        history, entry = run_lanes(mirrored, entry, reduce_log_sum, _record_log_sums, reverse=True)
        scores = history[::-1].reshape(len(history), labels, middle, -1).swapaxes(1, 2)
        yield bounds, edges if index < _CACHED_CHUNKS else None, scores


def _apply_softmax(scores: Floats) -> None:
    """Replace `scores` by their softmax over the first axis."""
    if len(scores) != 2:
        scores -= scores.max(axis=0)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=0)
        return
    # Two labels need one exponential. Odds of 0 and of infinity both give exact results.
    with np.errstate(over="ignore", divide="ignore"):
        odds = np.subtract(scores[1], scores[0])
        np.exp(odds, out=odds)
        np.divide(1, odds, out=scores[1])
        scores[0] = odds
        scores += 1
        np.divide(1, scores, out=scores)


def _propagate_probabilities(edges: Floats, start: Floats, rescale: bool) -> tuple[Floats, Floats]:
    """`run_lanes` for probabilities: return `_record_probabilities` of the true entries."""
    run = partial(_record_probabilities, rescale=rescale)
    entries = np.full((start.size, edges.shape[-1]), 1 / start.size, edges.dtype)
    entries[:, 0] = start.reshape(-1)
    if edges.shape[-1] > 1:
        entries[:, 1:] = run(edges[-SUM_CONVERGENCE_STEPS:, ..., :-1], entries[:, 1:])[1]
    if (result := run_until_consistent(edges, entries, run, _compare_probabilities)) is None:
        with np.errstate(divide="ignore"):
            log_edges, log_start = (np.maximum(np.log(each), IMPOSSIBLE) for each in (edges, start))
        entries = np.exp(compute_exact_entries(log_edges, log_start, reduce_log_sum))
        result = run(edges, entries / entries.sum(axis=0))
    history, exits = result
    return history, exits[:, -1] / exits[:, -1].sum()


def _record_probabilities(edges: Floats, entries: Floats, rescale: bool) -> tuple[Floats, Floats]:
    """Return the (S + 1, states, L) distributions before each step and after the last, and exits.

    With `rescale`, each step is divided by its sum, which is recorded as one more state.
    """
    step_count, labels, middle, _, lane_count = edges.shape
    state_count = labels * middle
    history = np.empty((step_count + 1, state_count + rescale, lane_count), edges.dtype)
    distributions = history[:, :state_count]
    distributions[0] = entries
    sources = distributions.reshape(-1, labels, middle, 1, lane_count)
    targets = distributions.reshape(-1, middle, labels, lane_count)
    products = np.empty(edges.shape[1:], edges.dtype)
    for step, edge in enumerate(edges, 1):
        np.multiply(sources[step - 1], edge, out=products)
        if labels == 2:
            np.add(products[0], products[1], out=targets[step])
        else:
            products.sum(axis=0, out=targets[step])
        if rescale:
            targets[step] /= distributions[step].sum(axis=0, out=history[step, -1])
    return history, distributions[-1]


def _compare_probabilities(entries: Floats, exits: Floats) -> tuple[Floats, Bools]:
    limits = np.finfo(exits.dtype)
    tolerance = _PROBABILITY_TOLERANCE_ULPS * limits.eps * exits + limits.smallest_normal
    return exits, abs(entries - exits) > tolerance
