"""Choose each token's part of speech from its two candidate states.

With context weights, a linear model decides each word alone, and `weights[index + tag]` is what
the feature at `index` adds to `tag`. Without them, Viterbi decodes the second-order HMM.
"""

from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Bools, Ints, gather
from hmmseg.lattice.lanes import Lattice
from hmmseg.lattice.viterbi import find_best_path
from hmmseg.tagging.features import (
    TOKEN_BLOCK_SIZE,
    FeatureTemplates,
    TokenSequence,
    build_token_sequence,
)
from hmmseg.tagging.tables import (
    CANDIDATES,
    SPARE_WEIGHTS,
    TAG_UNITS,
    WEIGHT_UNITS,
    TaggerTables,
    pack_single_state,
)

_OFFSETS = range(-2, 3)
_WINDOW = np.array(_OFFSETS)[:, None]
# w is a word, c its two candidate tags, and t the likelier of them. Offset 0 is the tagged word.
CONTEXT_TEMPLATES = FeatureTemplates(
    "w-2, w-1, w1, w2, w0 w1, c-1, c1, t-2 t-1, t-1 t1, t1 t2, w0 c-1, w0 c1, w-1 t1, "
    "first length, last length, odds c0",
    [f"{name}{offset}" for name in "wct" for offset in _OFFSETS]
    + ["first", "last", "odds", "length"],
)
# Lookup tables for `take(mode="clip")`. Each bin is doubled, to leave a bit for "known".
_ODDS_BINS = np.arange(41, dtype=np.int16) // 3 * 2
_LENGTH_BINS = np.arange(5, dtype=np.int16) * 2
# The context features repeat part of the evidence in the word's own log odds.
_PRIOR_ODDS_WEIGHT = 0.7
# The log odds from which context is ignored. It seldom overturns twenty to one for a known word.
_ODDS_LIMIT, _KNOWN_ODDS_LIMIT = 100 * TAG_UNITS, 3 * TAG_UNITS
_KNOWN_BIT = 1 << 32  # of packed CANDIDATES
_FILTER_BLOCK_SIZE = 2 * TOKEN_BLOCK_SIZE
_CONTEXT_BLOCK_SIZE = TOKEN_BLOCK_SIZE


class TagChoices(NamedTuple):
    """Tokens that have two candidate tags. The last axis has one item for each token."""

    attributes: Ints
    """(attributes, tokens) for CONTEXT_TEMPLATES."""
    tags: Ints
    """(2, tokens)"""
    log_odds: Ints
    """Of the first tag against the second, before context, in TAG_UNITS."""


def tag_tokens(
    tables: TaggerTables,
    codes: Ints,
    starts: Ints,
    ends: Ints,
    lines: Ints,
    given: Ints | None = None,
) -> Ints:
    """Return each token's index in `tables.tags`.

    `lines` holds each token's line number, ascending, or a single number for all. Where `given`
    is not -1, it fixes the tag.
    """
    if not len(starts):
        return np.empty(0, np.uint8)
    sequence = build_token_sequence(tables, codes, starts, ends, lines)
    if given is not None:
        fixed = (given >= 0).nonzero()[0]
        sequence.candidates[sequence.positions[fixed]] = pack_single_state(given[fixed])
    return tag_sequence(tables, sequence)


def tag_sequence(tables: TaggerTables, sequence: TokenSequence) -> Ints:
    """Return the index in `tables.tags` of each token of `sequence`."""
    if tables.context is None:
        # The first state of position i is byte 8 * i, and the second state is the next byte.
        states = sequence.candidates.view(np.uint8)
        best, overturned = states[::8].copy(), _decode_hmm(tables, sequence)
        best[overturned] = states[1::8][overturned]
        return gather(tables.state_tags, best.take(sequence.positions))

    tags = np.empty(len(sequence.positions), np.uint8)
    for first in range(0, len(tags), _FILTER_BLOCK_SIZE):
        block = slice(first, first + _FILTER_BLOCK_SIZE)
        candidates = sequence.candidates.take(sequence.positions[block], mode="wrap")
        tables.state_tags.take(candidates.astype(np.uint8), out=tags[block], mode="wrap")
        uncertain = mark_uncertain(tables, candidates).nonzero()[0] + first
        for start in range(0, len(uncertain), _CONTEXT_BLOCK_SIZE):
            tokens = uncertain[start : start + _CONTEXT_BLOCK_SIZE]
            tags[tokens] = _choose_tags(tables.context, extract_choices(tables, sequence, tokens))
    return tags


def mark_uncertain(tables: TaggerTables, candidates: Ints) -> Bools:
    """Mark the packed CANDIDATES whose tag the context decides."""
    log_odds = tables.pair_log_odds.take(candidates.astype(np.uint16), mode="wrap")
    log_odds += candidates.view("<i2")[1::4]
    is_unknown = candidates < _KNOWN_BIT
    is_uncertain: Bools = (log_odds < _KNOWN_ODDS_LIMIT) | is_unknown & (log_odds < _ODDS_LIMIT)
    return is_uncertain


def count_context_bits(weight_count: int) -> int:
    """Return the width of a feature index into a table of `weight_count` context weights."""
    return (weight_count - SPARE_WEIGHTS).bit_length() - 1


def extract_choices(tables: TaggerTables, sequence: TokenSequence, tokens: Ints) -> TagChoices:
    """Describe `tokens`, which index `sequence.positions`, for the linear model."""
    positions = sequence.positions.take(tokens, mode="wrap")
    starts, ends = (each.take(tokens, mode="wrap") for each in (sequence.starts, sequence.ends))
    attributes = np.empty((len(CONTEXT_TEMPLATES.attribute_names), len(tokens)), np.uint64)
    window = positions + _WINDOW
    sequence.keys.take(window, out=attributes[:5], mode="wrap")
    attributes[:5] >>= 20
    candidates = sequence.candidates.take(window, mode="wrap")
    _, margins, known, _ = candidates[2].view("<i2").reshape(-1, 4).T.copy()
    candidates &= 0xFFFF
    pairs = candidates.view(np.intp)
    log_odds = tables.pair_log_odds.take(pairs[2], mode="wrap")
    classes = tables.pair_classes.take(pairs, mode="wrap")
    attributes[5:10], attributes[10:15] = classes, classes >> 8
    attributes[15] = sequence.symbols.take(starts, mode="wrap")
    attributes[16] = sequence.symbols.take(ends - 1, mode="wrap")
    log_odds += margins
    attributes[17] = _ODDS_BINS.take(log_odds, mode="clip") + known
    attributes[18] = _LENGTH_BINS.take(ends - starts, mode="clip") + known
    tags = np.array([classes[2] >> 8, classes[2] & 255], np.intp)
    return TagChoices(attributes, tags, (log_odds * _PRIOR_ODDS_WEIGHT).astype(np.int16))


def _choose_tags(weights: Ints, choices: TagChoices) -> Ints:
    """Return the tag that the context `weights` prefer, the first in a tie."""
    attributes, tags, log_odds = choices
    bits = count_context_bits(len(weights))
    found = np.empty((2, CONTEXT_TEMPLATES.count, len(log_odds)), np.int8)
    tag_difference = tags[1] - tags[0]
    for rows in CONTEXT_TEMPLATES.split_rows(len(log_odds)):
        indices = CONTEXT_TEMPLATES.compute_indices(attributes, bits, rows)
        indices += tags[0]
        weights.take(indices, out=found[0, rows], mode="wrap")
        indices += tag_difference
        weights.take(indices, out=found[1, rows], mode="wrap")
    first, second = np.add.reduce(found, 1, np.int16)
    chosen: Ints = tags[0] + tag_difference * (first + log_odds * WEIGHT_UNITS < second)
    return chosen


def _decode_hmm(tables: TaggerTables, sequence: TokenSequence) -> Ints:
    """Return the positions at which the HMM's best path takes the second state."""
    candidates = sequence.candidates.view(CANDIDATES)
    states = np.array([candidates["first"], candidates["second"]])
    # A step whose three words are unambiguous adds the same score to every path, so it is skipped.
    is_ambiguous = states[0] != states[1]
    steps: Ints = (is_ambiguous[:-2] | is_ambiguous[1:-1] | is_ambiguous[2:]).nonzero()[0]
    if not len(steps):
        return steps
    lattice = _build_lattice(tables, states, candidates["margin"].copy(), steps)
    positions: Ints = steps.take(find_best_path(lattice).view(bool).nonzero()[0]) + 2
    return positions


def _build_lattice(tables: TaggerTables, states: Ints, margins: Ints, steps: Ints) -> Lattice:
    """Step t chooses between the two `states`, (2, positions), at position `steps[t] + 2`."""
    state_count = len(tables.state_tags)

    def compute_edges(first: int, stop: int) -> Ints:
        chosen = steps[first:stop]
        older, old, new = (states.take(chosen + i, axis=1).astype(np.int32) for i in range(3))
        history = (older[:, None] * state_count + old) * state_count
        scores = tables.transitions.take(history[:, :, None] + new, mode="wrap").astype(np.int16)
        scores[:, :, 1] -= margins[2:].take(chosen)
        return scores.transpose(3, 0, 1, 2)

    return Lattice(len(steps), np.zeros((2, 2), np.int16), compute_edges)
