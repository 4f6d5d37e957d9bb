import numpy as np
import pytest

from hmmseg.lattice import lanes
from hmmseg.lattice.forward_backward import (
    compute_log_likelihood_increments,
    compute_scaled_forward_increments,
    iter_edge_posteriors,
)
from hmmseg.lattice.lanes import Lattice
from tests import reference
from tests.lattice.helpers import build_lattice


@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 1, 3)])
def test_forward_backward_equals_brute_force(shape):
    rng = np.random.default_rng(2)
    for steps in (1, 2, 5, 7):
        edges = rng.normal(size=(steps, *shape)) * 3
        lattice = build_lattice(edges)
        paths, scores = zip(*reference.path_scores(lattice.start, edges), strict=True)
        weights = np.exp(scores)
        for lane_steps in (None, 3):
            total = compute_log_likelihood_increments(lattice, lane_steps).sum()
            assert total == pytest.approx(np.log(weights.sum() / lattice.start.size))
        actual = np.concatenate(list(iter_edge_posteriors(lattice))).sum(axis=(1, 2))[:, 1]
        assert actual == pytest.approx(weights @ (np.array(paths) == 1) / weights.sum())


@pytest.mark.parametrize("switch_cost", [1, 6, 60])
def test_sums_in_lanes_and_chunks_equal_those_in_one_lane(switch_cost, monkeypatch):
    """The higher `switch_cost` is, the more often a lane's entry is estimated wrongly."""
    edges = np.random.default_rng(3).normal(size=(1501, 2, 1, 2)) / 4
    edges[:, 0, 0, 1] = edges[:, 1, 0, 0] = -switch_cost
    lattice = build_lattice(edges)
    with monkeypatch.context() as patch:
        patch.setattr(lanes, "_MAX_LANE_STATES", 0)
        total, expected = (
            compute_log_likelihood_increments(lattice).sum(),
            [*iter_edge_posteriors(lattice)],
        )
    monkeypatch.setattr(lanes, "_CHUNK_BYTES", 1 << 13)
    increments = np.empty(len(edges))
    actual = np.concatenate([*iter_edge_posteriors(lattice, increments)])
    assert actual == pytest.approx(np.concatenate(expected), abs=1e-9)
    assert (
        increments.sum() == pytest.approx(total) == compute_log_likelihood_increments(lattice).sum()
    )


@pytest.mark.parametrize("switch_cost", [0, 4, 60])
@pytest.mark.parametrize("chunk_bytes", [1 << 14, 1 << 23])
def test_scaled_probabilities_give_the_likelihood_of_log_space(
    switch_cost, chunk_bytes, monkeypatch
):
    edges = np.random.default_rng(5).normal(-30, 0.25, size=(1501, 2, 2, 2))
    edges[:, :, 0, 1] -= switch_cost
    edges[:, :, 1, 0] -= switch_cost
    expected = compute_log_likelihood_increments(build_lattice(edges), len(edges)).sum()
    monkeypatch.setattr(lanes, "_CHUNK_BYTES", chunk_bytes)
    lattice = Lattice(len(edges), np.full((2, 2), 0.25), lambda a, b: np.exp(edges[a:b]))
    assert compute_scaled_forward_increments(lattice).sum() == pytest.approx(expected, abs=1e-7)


def test_float32_posteriors_are_accurate_and_forbidden_edges_are_zero():
    rng = np.random.default_rng(6)
    edges = rng.normal(size=(5000, 2, 2, 2)) * 5
    forbidden = rng.integers(0, 8, len(edges))
    for label in (0, 1):
        edges[forbidden == label, :, :, label] -= 285
    expected, actual = (
        np.concatenate([*iter_edge_posteriors(build_lattice(edges.astype(dtype)))])
        for dtype in (np.float64, np.float32)
    )
    np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=1e-20)
    assert not actual[forbidden == 1, :, :, 1].any()
