"""Run a recurrence over a long lattice as many parallel lanes, with the sequential result.

A lattice gives each step one of K labels. Its edges have shape (N, K, M, K): `edges[t, a, m, b]`
is the log score of moving from state (a, m) to state (m, b). M is 1 in a first-order chain,
where a state is the last label, and K in a second-order chain, where it is the last two.

N steps are split into L lanes of S steps, and the lane axis goes last, so one numpy call advances
every lane. A lane's entry scores depend on all lanes before it. They are estimated, then verified.
If that does not converge, the lanes' transfer matrices are multiplied.
"""

from collections import deque
from collections.abc import Callable, Iterator
from math import ceil, isqrt

import numpy as np

from hmmseg.arrays import Array, Bools

# Finite, so that differences of impossible scores are never NaN.
IMPOSSIBLE = -1e30

# An int16 lattice keeps its edges within ±EDGE_LIMIT, less PENALTY on labels that it forbids.
# A label is part of three edges, so no path gains over 6 * EDGE_LIMIT by violating a constraint.
# After rebasing, scores lie within 2 * PENALTY + 8 * EDGE_LIMIT of zero; they drift by at most
# EDGE_LIMIT a step, and one more edge is added before the maximum: 27,100 at worst.
EDGE_LIMIT = 760
PENALTY = 6 * EDGE_LIMIT + 1
_REBASE_INTERVAL = 8

# In text, the best paths to all states nearly always merge within this many steps.
MAX_CONVERGENCE_STEPS = 8
# Sums over paths depend on the entry state for longer.
SUM_CONVERGENCE_STEPS = 12
_TOLERANCE_ULPS = 4  # scores that differ by at most this many units in the last place are equal

# Lane lengths are odd: strides that are powers of two evict each other from the cache.
_LANE_STEPS = 39
_TRANSPOSE_STEPS = 40_000
_TILE_LANES = 256  # a cache line from each of these lanes fits in the L1 cache
_CHUNK_BYTES = 1 << 23
# Transfer matrices cost one sweep for each state, which cancels the gain above this many.
_MAX_LANE_STATES = 16

type Reduction = Callable[[Array], Array]
type LaneRunner = Callable[[Array, Array], tuple[Array, Array]]
"""Maps lanes' edges and (states, L) entries to a (..., L) record and their (states, L) exits."""


class Lattice:
    """A chain whose edges are computed on demand, so that a long one is never whole in memory."""

    def __init__(self, steps: int, start: Array, edges: Callable[[int, int], Array]) -> None:
        """`start` is the (K, M) log scores of the states before step 0, in the lanes' dtype.

        `edges(first, stop)` returns the (stop - first, K, M, K) edges of those steps.
        """
        self.steps, self.start, self.compute_edges = steps, start, edges

    def iter_chunks(self, lane_steps: int | None = None) -> Iterator[tuple[int, Array]]:
        """Yield each chunk's step count and its edges as (S, K, M, K, L) lanes."""
        for first, stop, steps in self.compute_chunk_bounds(lane_steps):
            yield stop - first, self.build_lanes(first, stop, steps)

    def compute_chunk_bounds(self, lane_steps: int | None = None) -> list[tuple[int, int, int]]:
        """Return each chunk's first step, its stop, and the length of its lanes."""
        max_steps = _CHUNK_BYTES // (self.start.nbytes * len(self.start))
        if self.start.size > _MAX_LANE_STATES:
            size = lane_steps = max(1, min(self.steps, max_steps, 256))
        else:
            size = ceil(self.steps / ceil(self.steps / max_steps))  # a small last chunk is slow
            lane_steps = lane_steps or max(4, min(_LANE_STEPS, isqrt(size) // 4)) | 1
            size = ceil(size / lane_steps) * lane_steps
        firsts = range(0, self.steps, size)
        return [(first, min(first + size, self.steps), lane_steps) for first in firsts]

    def build_lanes(self, first: int, stop: int, lane_steps: int) -> Array:
        """Transpose the edges in tiles that stay in the cache. Zeros pad the last lane."""
        shape = lane_steps, *self.start.shape, len(self.start)
        lanes = np.empty((*shape, ceil((stop - first) / lane_steps)), self.start.dtype)
        by_lane = np.moveaxis(lanes, -1, 0)
        group_size = max(1, _TRANSPOSE_STEPS // lane_steps)
        for lane in range(0, len(by_lane), group_size):
            start = first + lane * lane_steps
            edges = self.compute_edges(start, min(start + group_size * lane_steps, stop))
            full_lane_count, remainder = divmod(len(edges), lane_steps)
            source = edges[: len(edges) - remainder].reshape(full_lane_count, *shape)
            target = by_lane[lane : lane + full_lane_count]
            for tile in range(0, full_lane_count, _TILE_LANES):
                target[tile : tile + _TILE_LANES] = source[tile : tile + _TILE_LANES]
            if remainder:
                by_lane[-1, :remainder], by_lane[-1, remainder:] = edges[-remainder:], 0
        return lanes


class CachedLattice(Lattice):
    """Caches its lanes if they form one chunk, so that a second algorithm reuses them."""

    _cached_lanes: Array | None = None

    def build_lanes(self, first: int, stop: int, lane_steps: int) -> Array:
        """Return lanes that the caller must not modify."""
        if self._cached_lanes is not None and len(self._cached_lanes) == lane_steps:
            return self._cached_lanes[..., first // lane_steps : ceil(stop / lane_steps)]
        lanes = super().build_lanes(first, stop, lane_steps)
        if stop - first == self.steps:
            self._cached_lanes = lanes
        return lanes


class ScaledLattice(Lattice):
    """Another lattice's scores times `factor`, in the dtype of `factor`."""

    def __init__(self, source: Lattice, factor: np.floating) -> None:
        start = source.start * factor
        super().__init__(source.steps, start, lambda *steps: source.compute_edges(*steps) * factor)
        self._source, self._factor = source, factor

    def build_lanes(self, first: int, stop: int, lane_steps: int) -> Array:
        """Scale the source's lanes."""
        lanes = self._source.build_lanes(first, stop, lane_steps).astype(self._factor.dtype)
        lanes *= self._factor
        return lanes


def flatten_lanes(values: Array, count: int) -> Array:
    """Convert (S, ..., L) `values` to (count, ...) in step order, dropping the padding."""
    return np.moveaxis(values, -1, 0).reshape(-1, *values.shape[1:-1])[:count]


def reduce_max(scores: Array) -> Array:
    """Maximum over the first axis: the sum of the Viterbi recurrence."""
    best: Array = np.maximum(scores[0], scores[1]) if len(scores) == 2 else scores.max(axis=0)
    return best


def reduce_log_sum(scores: Array) -> Array:
    """log(sum(exp)) over the first axis: the sum of the forward recurrence."""
    peak = reduce_max(scores)
    if len(scores) == 2:  # the larger term is 1, which saves half of the exponentials
        total: Array = np.minimum(scores[0], scores[1])
        total -= peak
        np.exp(total, out=total)
        total += 1
    else:
        total = np.exp(scores - peak).sum(axis=0)
    np.log(total, out=total)
    total += peak
    return total


def sweep_lanes(edges: Array, scores: Array, reduce: Reduction) -> Iterator[tuple[Array, Array]]:
    """Advance (states, E, L) scores through (S, K, M, K, L) edges, for E entries at once.

    Yields each step's candidates (K, M, K, E, L), by the label that drops out of the state,
    and its new scores. The candidates' buffer is reused.
    """
    _, labels, middle, _, lane_count = edges.shape
    shape = scores.shape
    candidates = np.empty((labels, middle, labels, *shape[1:]), edges.dtype)
    source_shape = (labels, middle, 1, *shape[1:])
    is_integer = edges.dtype.kind == "i"
    for step, edge in enumerate(edges[:, :, :, :, None], 1):
        np.add(scores.reshape(source_shape), edge, out=candidates)
        scores = np.ascontiguousarray(reduce(candidates))
        if is_integer and step % _REBASE_INTERVAL == 0:
            scores -= scores.reshape(-1, lane_count).max(axis=0)
        yield candidates, scores.reshape(shape)


def record_scores(edges: Array, entries: Array, reduce: Reduction) -> tuple[Array, Array]:
    """Return the (S + 1, states, L) scores before each step and after the last, and the exits."""
    history = np.empty((len(edges) + 1, len(entries), 1, entries.shape[-1]), edges.dtype)
    history[0, :, 0] = entries
    for step, (_, scores) in enumerate(sweep_lanes(edges, history[0], reduce), 1):
        history[step] = scores
    return history[:, :, 0], history[-1, :, 0]


def run_lanes(
    edges: Array, start: Array, reduce: Reduction, run: LaneRunner, *, reverse: bool = False
) -> tuple[Array, Array]:
    """Return what `run` records given each lane's true entry, and the scores after the last step.

    In text, scores soon cease to depend on the entry, so each entry is estimated from the last
    steps of the preceding lane. With `reverse`, the lanes follow each other from right to left.
    """
    order, preceding, following = _get_lane_slices(reverse)
    entries = np.zeros((start.size, edges.shape[-1]), edges.dtype)
    entries[:, order][:, 0] = start.reshape(-1)
    if edges.shape[-1] > 1:
        step_count = MAX_CONVERGENCE_STEPS if reduce is reduce_max else SUM_CONVERGENCE_STEPS
        suffixes = edges[-step_count:, ..., preceding]
        entries[:, following] = _compute_exits(suffixes, entries[:, None, following], reduce)[:, 0]
    entries -= entries.max(axis=0)
    record, exits = run_until_consistent(edges, entries, run, _compare_scores, reverse) or run(
        edges, compute_exact_entries(edges[..., order], start, reduce)[:, order]
    )
    return record, exits[:, order][:, -1]


def run_until_consistent(
    edges: Array,
    entries: Array,
    run: LaneRunner,
    compare: Callable[[Array, Array], tuple[Array, Bools]],
    reverse: bool = False,
) -> tuple[Array, Array] | None:
    """Rerun each lane whose entry differs from the preceding lane's exit, until none does.

    `compare(entries, exits)` returns the entries that `exits` imply, and where `entries` differ.
    The result is that of `run`, or None once the reruns cost as much as `compute_exact_entries`.
    """
    _, preceding, following = _get_lane_slices(reverse)
    record, exits = run(edges, entries)
    for _ in range(2 * len(entries)):
        expected, differs = compare(entries[:, following], exits[:, preceding])
        if not len(mismatches := differs.any(axis=0).nonzero()[0]):
            return record, exits
        lanes = mismatches + following.start
        entries[:, lanes] = expected[:, mismatches]
        record[..., lanes], exits[:, lanes] = run(edges.take(lanes, -1), entries.take(lanes, 1))
    return None


def compute_exact_entries(edges: Array, start: Array, reduce: Reduction) -> Array:
    """Return the (states, L) entries of a slowly mixing chain, each up to a constant."""
    start = start.reshape(-1, 1) - start.max()
    transfer = _compute_transfer_matrices(edges[..., :-1], reduce)
    transfer[..., :1] = reduce(transfer[..., :1].swapaxes(0, 1) + start[:, None])[:, None]
    _multiply_prefixes(transfer, reduce)
    exits = transfer.max(axis=1)
    return np.hstack([start, exits - exits.max(axis=0)]).astype(edges.dtype)


def _get_lane_slices(reverse: bool) -> tuple[slice, slice, slice]:
    """Return the order of the lanes, those that precede another, and those that follow them."""
    left, right = slice(0, -1), slice(1, None)
    return (slice(None, None, -1), right, left) if reverse else (slice(None), left, right)


def _compare_scores(entries: Array, exits: Array) -> tuple[Array, Bools]:
    expected, tolerance = exits - exits.max(axis=0), 0
    if exits.dtype.kind == "f":
        tolerance = _TOLERANCE_ULPS * np.finfo(exits.dtype).eps * (1 + abs(exits) - expected)
    return expected, abs(entries - expected) > tolerance


def _compute_exits(edges: Array, entries: Array, reduce: Reduction) -> Array:
    [(_, exits)] = deque(sweep_lanes(edges, entries, reduce), maxlen=1)
    return exits


def _compute_transfer_matrices(edges: Array, reduce: Reduction) -> Array:
    """Return the (exit, entry, L) score of crossing each lane from each state to each state."""
    state_count, is_integer = edges.shape[1] * edges.shape[2], edges.dtype.kind == "i"
    shape = state_count, state_count, edges.shape[-1]
    start = np.full(shape, -PENALTY if is_integer else IMPOSSIBLE, edges.dtype)
    start[range(state_count), range(state_count)] = 0
    transfer = _compute_exits(edges, start, reduce)
    return transfer.astype(np.int32) if is_integer else transfer


def _mark_entry_dependent(transfer: Array) -> Array:
    """Mark the lanes whose exit scores depend on the entry state by more than a constant."""
    tolerance = 0 if transfer.dtype.kind == "i" else 256 * np.finfo(transfer.dtype).eps
    relative = transfer - transfer.max(axis=0)
    is_dependent: Array = np.abs(relative - relative[:, :1]).max(axis=(0, 1)) > tolerance
    return is_dependent


def _multiply_prefixes(transfer: Array, reduce: Reduction) -> None:
    """Multiply each lane's matrix by those before it, doubling their number in each round."""
    span = 1
    while span < transfer.shape[-1]:
        if not len(pending := _mark_entry_dependent(transfer[..., span:]).nonzero()[0]):
            break
        earlier, later = transfer.take(pending, axis=-1), transfer.take(pending + span, axis=-1)
        product = reduce(earlier[:, None] + later.swapaxes(0, 1)[:, :, None])
        transfer[..., pending + span] = product - product.max(axis=(0, 1))
        span *= 2
