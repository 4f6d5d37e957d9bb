"""Posterior probabilities of edges, boundaries and tokens, by forward-backward."""

import numpy as np

from hmmseg.arrays import Floats, Ints, concatenate_ranges, find_run_starts
from hmmseg.engine.decoder import Decoder, Segmentation
from hmmseg.lattice.forward_backward import iter_edge_posteriors
from hmmseg.lattice.lanes import Lattice, ScaledLattice
from hmmseg.model.edge_scores import EDGE_UNITS
from hmmseg.text.characters import CHARACTER_CLASSES, pack_words, to_code_points
from hmmseg.text.rules import compute_rule_constraints

REPORTED_INVERSE_TEMPERATURE_SCALE = 0.8
"""Flattens the posteriors that users see. A model is calibrated on its own corpus, where this
costs 3% of log loss; on other text it is overconfident."""


def scale_to_nats(lattice: Lattice, inverse_temperature: float = 1.0) -> Lattice:
    """Convert an int16 lattice to float32 nats, multiplied by `inverse_temperature`."""
    return ScaledLattice(lattice, np.float32(inverse_temperature / EDGE_UNITS))


def compute_edge_posteriors(lattice: Lattice) -> Floats:
    """Return the (steps, 8) edge posteriors of a float lattice. Each column is contiguous."""
    edges, first = np.empty((8, lattice.steps), lattice.start.dtype), 0
    for chunk in iter_edge_posteriors(lattice):
        edges[:, first : (first := first + len(chunk))] = chunk.reshape(-1, 8).T
    return edges.T


def compute_text_posteriors(
    decoder: Decoder, text: str, inverse_temperature_scale: float = 1.0
) -> tuple[Floats, Ints]:
    """Return the calibrated (characters, 8) edge posteriors of `text`, and its rule constraints.

    `text` ends with a newline. No best path is decoded, and no dictionary or teacher applies.
    """
    codes = to_code_points(text)
    rule_constraints = compute_rule_constraints(text, codes, CHARACTER_CLASSES.take(codes))
    inverse_temperature = inverse_temperature_scale * decoder.table.inverse_temperature
    lattice = scale_to_nats(decoder.build_lattice(codes, rule_constraints), inverse_temperature)
    return compute_edge_posteriors(lattice), rule_constraints


def sum_boundary_posteriors(edges: Floats) -> Floats:
    """Return the probability of a boundary after each character, from (characters, 8) `edges`."""
    probabilities: Floats = edges.T[1::2].sum(axis=0).clip(0, 1)
    return probabilities


class Posteriors:
    """Posterior probabilities in the lattice from which `segmentation` was decoded."""

    def __init__(
        self, decoder: Decoder, segmentation: Segmentation, inverse_temperature_scale: float = 1.0
    ) -> None:
        table, teacher_scores = decoder.table, segmentation.teacher_scores
        inverse_temperature = inverse_temperature_scale * (
            teacher_scores.compute_inverse_temperature(table)
            if teacher_scores
            else table.inverse_temperature
        )
        lattice = segmentation.lattice or decoder.build_lattice(
            segmentation.codes, segmentation.boundary_constraints, teacher_scores
        )
        self._edges = compute_edge_posteriors(scale_to_nats(lattice, inverse_temperature))

    def compute_boundary_probabilities(self) -> Floats:
        """Return the probability of a boundary after each character."""
        return sum_boundary_posteriors(self._edges)

    def compute_span_probabilities(self, starts: Ints, ends: Ints) -> Floats:
        """Return the probability that each span is exactly one token.

        The posterior is a Markov chain on tags, so this is P(the first character's tag) times
        P(edge | the tag before) for each later character: B E, or B M ... M E.
        """
        edges, epsilon = self._edges.T, np.float32(1e-30)
        lengths = ends - starts
        probability: Floats = np.where(
            lengths == 1,
            edges[0b011].take(starts) + edges[0b111].take(starts),
            edges[0b101].take(starts + 1, mode="clip"),
        )
        if len(long := (lengths > 2).nonzero()[0]):
            starts, lengths = starts.take(long), lengths.take(long) - 2
            offsets, lasts = concatenate_ranges(starts + 2, lengths), lengths.cumsum() - 1
            continues, terminates = edges[0b000].take(offsets), edges[0b001].take(offsets)
            totals = continues + terminates + epsilon
            continues[lasts] = terminates.take(lasts)
            ratios = (continues + epsilon) / totals
            inner = np.multiply.reduceat(ratios, lasts - lengths + 1, dtype=np.float64)
            probability[long] = edges[0b100].take(starts + 1) * inner
        return probability.clip(0, 1).astype(np.float64)


def find_likeliest_splits(decoder: Decoder, words: list[str]) -> Ints:
    """Return the offset in each word that a boundary most likely follows; -1 for one character."""
    if not words:
        return np.empty(0, np.intp)
    lines = [word + "\n" for word in words]
    probability = Posteriors(
        decoder, decoder.decode_text("".join(lines))
    ).compute_boundary_probabilities()
    _, starts, ends = pack_words(lines)
    line = np.arange(len(lines)).repeat(ends - starts)
    probability[ends - 1] = probability[ends - 2] = -1
    best = np.lexsort((-probability, line))[find_run_starts(line)]
    offsets: Ints = np.where(probability[best] < 0, -1, best - starts)
    return offsets
