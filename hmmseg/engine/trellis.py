"""The Viterbi, forward and backward tables of one text, for `explain --trellis`."""

from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Floats, Ints
from hmmseg.engine.decoder import Segmentation
from hmmseg.engine.pipeline import Engine
from hmmseg.lattice.forward_backward import compute_backward_table, compute_forward_table
from hmmseg.lattice.lanes import EDGE_LIMIT, IMPOSSIBLE, Lattice
from hmmseg.lattice.viterbi import compute_viterbi_table
from hmmseg.model.edge_scores import EDGE_UNITS

# A text starts in the state S: after a line end, which has a boundary on both sides.
_START = np.array([[IMPOSSIBLE, IMPOSSIBLE], [IMPOSSIBLE, 0]])
# Makes the decoder's path win exact ties, which floating-point error would otherwise decide.
_TIE_BREAK = 1e-6
# An edge of a counted model is the sum of two rounded rows: up to one unit off, either way.
_MAX_ROUNDING_SPREAD = 2 / EDGE_UNITS


class Trellis(NamedTuple):
    """Tables of shape (characters, 4), with tags in the order of `TAGS`. -inf is impossible."""

    text: str
    """The text without its ignorable characters."""
    best_tags: Ints
    log_delta: Floats
    back_pointers: Ints
    log_alpha: Floats
    log_beta: Floats
    posteriors: Floats
    log_total: float
    """The sum over all paths that the constraints allow."""
    is_exact: bool
    """Whether the edges are a textbook HMM's probabilities, rather than the stored scores."""


def compute_trellis(engine: Engine, text: str) -> Trellis:
    """Run the decoder's recurrences, under its constraints, on the lattice of `text`.

    The stored scores are rounded. If they are those of a textbook HMM, its exact probabilities
    replace them, so that the tables can be computed by hand, unless rounding decided the best path.
    """
    batch = engine.segment_batch([text]).stripped
    segmentation = batch.segmentation
    lattice = segmentation.lattice or engine.decoder.build_lattice(
        segmentation.codes, segmentation.boundary_constraints, segmentation.teacher_scores
    )
    scores = lattice.compute_edges(0, lattice.steps).reshape(-1, 8)
    edges = np.where(scores >= -EDGE_LIMIT, scores / EDGE_UNITS, IMPOSSIBLE)
    bits = np.append([1, 1], segmentation.is_boundary)
    best_edges = 4 * bits[:-2] + 2 * bits[1:-1] + bits[2:]
    exact_edges = _find_exact_edges(engine, segmentation, edges)
    if exact_edges is not None and _is_best_path(exact_edges, best_edges):
        edges = exact_edges

    float_lattice = _build_lattice(edges)
    log_delta, _ = compute_viterbi_table(float_lattice)
    _, back_pointers = compute_viterbi_table(_build_lattice(_favor_path(edges, best_edges)))
    log_alpha = compute_forward_table(float_lattice)
    relative_beta, increments = compute_backward_table(float_lattice)
    log_beta = relative_beta + (increments.sum() - increments.cumsum())[:, None]
    log_total = float(log_alpha[-1].max())  # the final line end has one possible state
    log_delta, log_alpha, log_beta = (
        np.where(table > IMPOSSIBLE / 2, table, -np.inf)[:-1]
        for table in (log_delta, log_alpha, log_beta)
    )
    return Trellis(
        text=batch.text[:-1],
        best_tags=best_edges[:-1] & 3,
        log_delta=log_delta,
        back_pointers=back_pointers[:-1],
        log_alpha=log_alpha,
        log_beta=log_beta,
        posteriors=np.exp(log_alpha + log_beta - log_total),
        log_total=log_total,
        is_exact=edges is exact_edges,
    )


def _find_exact_edges(engine: Engine, segmentation: Segmentation, edges: Floats) -> Floats | None:
    """Return the textbook HMM's log probabilities, if `edges` are those after rounding.

    They are not after refinement or adaptation, or with hints, tag weights or a teacher.
    """
    if engine.model.info["settings"]["ngram"] != 1:
        return None
    hmm, is_allowed = engine.model.hmm, edges > IMPOSSIBLE / 2
    exact_edges = hmm.compute_edges(hmm.alphabet.to_symbols(segmentation.codes), 0, len(edges))
    # Rounding may also add a constant to a row, so that it fits in int8.
    spreads = np.ma.masked_array(edges - exact_edges, ~is_allowed).ptp(axis=1)
    if spreads.max() > _MAX_ROUNDING_SPREAD:
        return None
    return np.where(is_allowed, exact_edges, IMPOSSIBLE)


def _is_best_path(edges: Floats, path_edges: Ints) -> bool:
    log_delta, _ = compute_viterbi_table(_build_lattice(edges))
    path_score = edges[np.arange(len(edges)), path_edges].sum()
    return bool(path_score >= log_delta[-1].max() - _TIE_BREAK)


def _favor_path(edges: Floats, path_edges: Ints) -> Floats:
    favored: Floats = edges + _TIE_BREAK * (np.arange(8) == path_edges[:, None])
    return favored


def _build_lattice(edges: Floats) -> Lattice:
    return Lattice(len(edges), _START, lambda first, stop: edges[first:stop].reshape(-1, 2, 2, 2))
