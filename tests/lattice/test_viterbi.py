import numpy as np
import pytest

from hmmseg.lattice import lanes
from hmmseg.lattice.lanes import EDGE_LIMIT, PENALTY
from hmmseg.lattice.viterbi import find_best_path
from tests import reference
from tests.lattice.helpers import build_lattice


@pytest.mark.parametrize(
    ("shape", "dtype"), [((2, 2, 2), np.int16), ((3, 1, 3), float), ((2, 1, 2), float)]
)
def test_viterbi_equals_brute_force_even_on_ties(shape, dtype):
    rng = np.random.default_rng(1)
    for _ in range(40):
        edges = rng.integers(-2, 3, (rng.integers(1, 8), *shape)).astype(dtype)
        lattice = build_lattice(edges)
        expected = reference.brute_force_path(lattice.start, edges)
        for lane_steps in (None, 2, 3, 16):
            assert find_best_path(lattice, lane_steps).tolist() == expected


def test_a_chain_that_never_mixes_is_decoded_exactly(monkeypatch):
    edges = np.full((3001, 2, 2, 2), -50, np.int16)
    edges[:, 0, 1, 0] = edges[:, 1, 0, 1] = 0
    edges[0, :, :, 1] += 1
    monkeypatch.setattr(lanes, "_CHUNK_BYTES", 1 << 14)
    for lane_steps in (None, 2, 7, 32):
        assert find_best_path(build_lattice(edges), lane_steps).tolist() == [1, 0] * 1500 + [1]


@pytest.mark.parametrize("run_length", [12, 40, 400])
def test_lanes_with_a_wrong_entry_estimate_are_rerun(run_length):
    """In each run, the labels alternate in whichever phase they had before it."""
    edges = np.random.default_rng(4).integers(-40, 40, (4000, 2, 2, 2)).astype(np.int16)
    for first in range(100, 3600, 450):
        alternating = edges[first : first + run_length]
        alternating[:] = -200
        alternating[:, 0, 1, 0] = alternating[:, 1, 0, 1] = 0
    expected = find_best_path(build_lattice(edges), len(edges)).tolist()
    for lane_steps in (9, 13, 39):
        assert find_best_path(build_lattice(edges), lane_steps).tolist() == expected


@pytest.mark.parametrize("seed", range(12))
def test_int16_scores_do_not_overflow_at_their_limits(seed):
    rng = np.random.default_rng(seed)
    high = [0.02, 0.5, 0.98][seed % 3]
    edges = np.where(rng.random((700, 2, 2, 2)) < high, EDGE_LIMIT, -EDGE_LIMIT).astype(np.int16)
    forbidden = rng.integers(0, 2 + seed % 4, 700)
    for label in (0, 1):
        edges[forbidden == label, :, :, label] -= PENALTY
    path = find_best_path(build_lattice(edges), 32).astype(int)
    assert (path != forbidden).all()
    best = max(
        sum(
            int(edge[a, b, c])
            for edge, a, b, c in zip(edges, labels, labels[1:], labels[2:], strict=False)
        )
        for labels in ([a, b, *path] for a in (0, 1) for b in (0, 1))
    )
    assert best == reference.sequential_best_score(np.zeros((2, 2)), edges)
