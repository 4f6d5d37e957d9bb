"""The likelihood of a text under the HMM, summed over all of its segmentations."""

from functools import cache
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Floats, Ints, gather
from hmmseg.lattice.forward_backward import compute_scaled_forward_increments
from hmmseg.lattice.lanes import Lattice
from hmmseg.tables.ngrams import BOUNDARY, CONTEXT, FIRST_CHARACTER
from hmmseg.text.characters import (
    CHARACTER_CLASSES,
    NEWLINE,
    CharacterClass,
    normalize_characters,
    to_code_points,
)
from hmmseg.text.ignorable import find_ignorable
lazy from hmmseg.model.character_hmm import Hmm

# float64 keeps a text's result independent of its batch.
_START = np.array([[0.0, 0.0], [0.0, 1.0]])
# A newline has a boundary on both sides, with probability 1.
_NEWLINE_EDGES = (np.arange(8) & 3 == 3).astype(float)
_ASCII_PROBABILITY = 0.9


class Likelihood(NamedTuple):
    """The likelihood of a text under the HMM."""

    log_probability: float
    """Natural logarithm."""
    perplexity: float
    """Per character. Garbled text has a high one."""


def compute_likelihoods(hmm: Hmm, texts: list[str]) -> list[Likelihood]:
    """Return each text's likelihood, ignoring its whitespace."""
    codes, ends = _pack_without_whitespace(texts)
    symbols = hmm.alphabet.to_symbols(codes)

    def compute_edges(first: int, stop: int) -> Floats:
        emitted = symbols[CONTEXT + first : CONTEXT + stop]
        edges = hmm.compute_edge_probabilities(symbols, first, stop)
        class_symbols = ((emitted > BOUNDARY) & (emitted < FIRST_CHARACTER)).nonzero()[0]
        members = normalize_characters(codes[first + class_symbols])
        edges[class_symbols] *= _compute_member_probabilities(members)[:, None]
        edges[(emitted == BOUNDARY).nonzero()[0]] = _NEWLINE_EDGES
        return edges.reshape(-1, 2, 2, 2)

    increments = compute_scaled_forward_increments(Lattice(len(codes), _START, compute_edges))
    lengths = ends - (starts := np.concatenate([[0], ends[:-1] + 1]))
    totals = np.where(lengths, np.add.reduceat(increments, starts), 0)
    perplexities = np.exp(-totals / np.maximum(lengths, 1))
    return [*map(Likelihood._make, zip(totals.tolist(), perplexities.tolist(), strict=True))]


def _pack_without_whitespace(texts: list[str]) -> tuple[Ints, Ints]:
    """Return one line per text, without whitespace or ignorable characters, and the line ends."""
    codes = to_code_points("\n".join([*texts, ""]))
    character_class = gather(CHARACTER_CLASSES, codes)
    is_kept = character_class != CharacterClass.SPACE
    if ignorable := find_ignorable(codes, character_class):
        is_kept[ignorable.indices] = False
    is_kept[(np.fromiter(map(len, texts), np.intp, len(texts)) + 1).cumsum() - 1] = True
    codes = codes[is_kept]
    return codes, (codes == NEWLINE).nonzero()[0]


def _compute_member_probabilities(codes: Ints) -> Floats:
    """Return P(character | its class), for characters that the HMM emits as a class symbol.

    Without this factor, mojibake would be as likely as any other run of letters.
    """
    ascii_sizes, sizes = _count_class_members()
    character_class = CHARACTER_CLASSES[codes]
    has_ascii = np.isin(character_class, (CharacterClass.DIGIT, CharacterClass.LETTER))
    is_ascii = has_ascii & (codes < 128)
    probabilities: Floats = np.where(has_ascii, 1 - _ASCII_PROBABILITY, 1) / sizes[character_class]
    probabilities[is_ascii] = _ASCII_PROBABILITY / ascii_sizes[character_class[is_ascii]]
    return probabilities


@cache
def _count_class_members() -> tuple[Ints, Ints]:
    """Return the size of each character class in ASCII, and in the BMP plus 1."""
    ascii_sizes = np.bincount(CHARACTER_CLASSES[:128], minlength=CharacterClass.COUNT)
    return ascii_sizes, np.bincount(CHARACTER_CLASSES[:0x10000]) + 1
