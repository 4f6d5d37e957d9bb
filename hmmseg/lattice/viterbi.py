"""The Viterbi algorithm on a lattice.

Of equally good paths it returns the one with the lowest labels, read from the end, so the
result never depends on how the lattice is split into lanes.
"""

from functools import partial
from struct import Struct

import numpy as np

from hmmseg.arrays import Array, Floats, Ints
from hmmseg.lattice.lanes import (
    MAX_CONVERGENCE_STEPS,
    Lattice,
    flatten_lanes,
    record_scores,
    reduce_max,
    run_lanes,
    sweep_lanes,
)

# Below this many steps, numpy's overhead per call exceeds Python's cost per step.
_MIN_VECTORIZED_STEPS = 500
_TWO = np.array(2, np.uint8)
_EIGHT_FLOATS = Struct("8d")
type _LinkedPath = tuple[int, _LinkedPath] | None


def find_best_path(lattice: Lattice, lane_steps: int | None = None) -> Ints:
    """Return the best label of each step, as (N,) unsigned integers."""
    labels, middle = lattice.start.shape
    binary = labels == middle == 2
    if binary and lattice.steps < _MIN_VECTORIZED_STEPS and lane_steps is None:
        edges, bits = (
            lattice.compute_edges(0, lattice.steps).astype(float, "C"),
            bytearray(lattice.steps),
        )
        for stop in find_short_binary_path(lattice.start.tolist(), edges):
            bits[stop - 1] = 1
        return np.frombuffer(bits, np.uint8)

    scores, chunks = lattice.start.reshape(-1), []
    for count, edges in lattice.iter_chunks(lane_steps):
        pointers, scores = run_lanes(
            edges, scores, reduce_max, partial(_compute_back_pointers, binary=binary)
        )
        chunks.append((count, pointers))

    last_label, middle_label = divmod(int(scores.reshape(middle, labels).T.argmax()), middle)
    state, stop = middle_label * labels + last_label, lattice.steps
    path = np.empty(stop, np.min_scalar_type(labels - 1))
    for count, pointers in reversed(chunks):
        states, state = _trace_back(pointers, state, labels * middle, binary)
        path[stop - count : stop] = flatten_lanes(states & 1 if binary else states % labels, count)
        stop -= count
    return path


def compute_viterbi_table(lattice: Lattice) -> tuple[Floats, Ints]:
    """Return the best score of each state after each step, and its back pointer: (N, states) each.

    The float `lattice` runs as one lane, so that scores are absolute. This suits a short one.
    """
    edges = lattice.build_lanes(0, lattice.steps, lattice.steps)
    entries = lattice.start.reshape(-1, 1)
    pointers, _ = _compute_back_pointers(edges, entries, binary=False)
    return record_scores(edges, entries, reduce_max)[0][1:, :, 0], pointers[..., 0]


def _compute_back_pointers(edges: Array, entries: Array, binary: bool) -> tuple[Array, Array]:
    """Return each state's best predecessor, (S, states, L), and the scores after the last step."""
    steps, labels, middle, _, lanes = edges.shape
    states = labels * middle
    dropped_labels = np.empty(
        (steps, middle, labels, 1, lanes), bool if binary else np.min_scalar_type(states)
    )
    scores = entries[:, None]
    for choice, step in zip(dropped_labels, sweep_lanes(edges, scores, reduce_max), strict=True):
        candidates, scores = step
        if binary:
            np.greater(candidates[1], candidates[0], out=choice)
        else:
            choice[...] = candidates.argmax(axis=0)
    choices = dropped_labels.reshape(steps, states, lanes)
    if binary:
        # Four choices in one byte, which `_trace_back` reads with a shift instead of a gather.
        pointers = np.zeros((steps, lanes), np.uint8)
        for state in reversed(range(states)):
            pointers += choices[:, state].view(np.uint8)
            pointers += pointers  # numpy adds bytes faster than it shifts them
    else:
        pointers = choices * middle + (np.arange(states, dtype=choices.dtype) // labels)[:, None]
    return pointers, scores[:, 0]


def _trace_back(pointers: Array, last_state: int, states: int, binary: bool) -> tuple[Array, int]:
    """Follow pointers back from `last_state`. Returns (S, L) states and the state before them."""
    lanes = pointers.shape[-1]
    follow = _follow_bit_pointers if binary else _follow_index_pointers

    def find_origins(steps: Array) -> Array:
        """Return [s, j]: the entry state of lane j, if `steps` end in state s."""
        state = np.arange(states, dtype=pointers.dtype)[:, None].repeat(steps.shape[-1], axis=1)
        for step in steps[::-1]:
            state = follow(step, state)
        return state

    exits = np.full(lanes, last_state, pointers.dtype)
    if lanes > 1:
        # Paths merge within a few steps in most lanes. Pointer doubling resolves the rest.
        origin = find_origins(pointers[:MAX_CONVERGENCE_STEPS])
        if len(pending := (origin != origin[0]).any(axis=0).nonzero()[0]):
            origin[:, pending] = find_origins(pointers.take(pending, axis=-1))
        origin[:, -1], span = origin[last_state, -1], 1
        while len(pending := (origin != origin[0]).any(axis=0).nonzero()[0]):
            origin[:, pending] = origin[origin[:, pending + span], pending]
            span *= 2
        exits[:-1] = origin[0, 1:]

    path, state = np.empty((len(pointers), lanes), pointers.dtype), exits
    for visited, step in zip(path[::-1], pointers[::-1], strict=True):
        visited[...] = state
        state = follow(step, state)
    return path, int(state[0])


def _follow_index_pointers(step: Array, state: Array) -> Array:
    earlier: Array = step[state, np.arange(step.shape[-1])]
    return earlier


def _follow_bit_pointers(step: Array, state: Array) -> Array:
    """The earlier state is the chosen label, then this state's high bit."""
    earlier: Array = step >> state
    earlier &= _TWO
    earlier += (state >= _TWO).view(np.uint8)
    return earlier


def find_short_binary_path(start: list[list[float]], edges: Floats) -> list[int]:
    """The same recurrence unrolled for two labels, in floats, which Python adds fastest.

    Returns the steps that are labelled 1, counting from 1. A path is a linked list of those.
    """
    (s00, s01), (s10, s11) = start
    p00: _LinkedPath = None
    p01 = p10 = p11 = p00
    steps = enumerate(_EIGHT_FLOATS.iter_unpack(edges.tobytes()), 1)
    for step, (e000, e001, e010, e011, e100, e101, e110, e111) in steps:
        e000 += s00
        e001 += s00
        e010 += s01
        e011 += s01
        e100 += s10
        e101 += s10
        e110 += s11
        e111 += s11
        if e001 < e101:
            s01, next_p01 = e101, (step, p10)
        else:
            s01, next_p01 = e001, (step, p00)
        if e000 < e100:
            s00, p00 = e100, p10
        else:
            s00 = e000
        if e010 < e110:
            s10, p10 = e110, p11
        else:
            s10, p10 = e010, p01
        if e011 < e111:
            s11, p11 = e111, (step, p11)
        else:
            s11, p11 = e011, (step, p01)
        p01 = next_p01
    if s00 < s10:
        s00, p00 = s10, p10
    if s01 < s11:
        s01, p01 = s11, p11
    node, path = p01 if s00 < s01 else p00, []
    while node:
        step, node = node
        path.append(step)
    path.reverse()
    return path
