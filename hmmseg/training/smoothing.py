"""From event counts to the HMM's probability tables.

Every method subtracts a discount from each count and assigns that mass to the next shorter
context, so every distribution sums to 1. Counts may be fractions, as Baum-Welch gives them.
"""

from collections.abc import Callable

import numpy as np

from hmmseg.arrays import Counts, Floats, Ints, find_run_starts, reduce_by_key
from hmmseg.lattice.lanes import IMPOSSIBLE
from hmmseg.model.character_hmm import (
    LEVEL_MASKS,
    OUTCOME_BITS,
    Hmm,
    Level,
    NgramHmm,
    TextbookHmm,
    split_events,
)
from hmmseg.tables.ngrams import BOUNDARY, Alphabet

_GOOD_TURING_LIMIT = 5


def _compute_kneser_ney_discounts(count_of_counts: Floats) -> Floats:
    """Chen and Goodman's discounts for counts of 1, 2, and 3 or more."""
    count = np.arange(1, 4)
    base = count_of_counts[1] / (count_of_counts[1] + 2 * count_of_counts[2])
    discounts: Floats = count - (count + 1) * base * count_of_counts[2:5] / count_of_counts[1:4]
    return discounts


def _compute_good_turing_discounts(count_of_counts: Floats) -> Floats:
    count = np.arange(1, _GOOD_TURING_LIMIT + 1)
    discounts: Floats = count - (count + 1) * count_of_counts[count + 1] / count_of_counts[count]
    return discounts


_DISCOUNTS: dict[str, Callable[[Floats], Floats] | None] = {
    "kneser-ney": _compute_kneser_ney_discounts,
    "good-turing": _compute_good_turing_discounts,
    "add-one": None,
}
METHODS = tuple(_DISCOUNTS)


def _estimate_level(events: Ints, counts: Floats, method: str, outcomes: int) -> Level:
    starts = find_run_starts(events >> OUTCOME_BITS)
    totals = np.add.reduceat(counts, starts).repeat(np.diff(starts, append=len(events)))
    estimate = _DISCOUNTS[method]
    if estimate is None:
        return Level(events, (counts / (totals + outcomes)).astype(np.float32))
    # A small corpus lacks some counts of counts; the half and the clamp keep discounts in range.
    bins = np.minimum(counts + 0.5, _GOOD_TURING_LIMIT + 2).astype(np.intp)
    discounts = estimate(np.bincount(bins, minlength=_GOOD_TURING_LIMIT + 2) + 0.5)
    steps = np.arange(len(discounts) + 1)
    clamped = np.append(0, discounts.clip(0.1, 0.95 * steps[1:]))
    return Level(events, ((counts - np.interp(counts, steps, clamped)) / totals).astype(np.float32))


def estimate_hmm(counts: Counts, alphabet: Alphabet, ngram: int, method: str) -> Hmm:
    """Estimate the HMM from the counts of `compute_labeled_events`."""
    events, weights = counts.compute_totals()
    if ngram == 1:
        return _estimate_textbook_hmm(events, weights, alphabet, method)
    levels: list[Level] = []
    for depth in reversed(range(ngram)):
        # At the start of a line, an event has no trigram; it passes down with its full count.
        full = (events > LEVEL_MASKS[1]) | (depth < 2)
        levels.insert(
            0, _estimate_level(events[full], weights[full], method, 2 * (len(alphabet) - 1))
        )
        if method == "kneser-ney":
            weights = np.where(full, np.minimum(weights, 1), weights)
        if depth:
            events, weights = reduce_by_key(events & LEVEL_MASKS[depth - 1], weights)
    return NgramHmm(alphabet, tuple(levels))


def _estimate_textbook_hmm(
    events: Ints, weights: Floats, alphabet: Alphabet, method: str
) -> TextbookHmm:
    _, before, character, edge = split_events(events)
    inside = character != BOUNDARY
    tag, weights = (edge & 3)[inside], weights[inside]

    def estimate_table(context: Ints, outcome: Ints, contexts: int, outcomes: int) -> Floats:
        level = _estimate_level(
            *reduce_by_key(context << OUTCOME_BITS | outcome, weights), method, outcomes
        )
        grid = np.arange(contexts)[:, None] << OUTCOME_BITS | np.arange(outcomes)
        return np.log(level.compute_probabilities(grid, 1 / outcomes))

    # Given the tag before it, or the start of a line (4), a tag is determined by its last bit.
    conditionals = estimate_table(np.where(before == BOUNDARY, 4, edge >> 1)[inside], tag & 1, 5, 2)
    initial, transition = np.full(4, IMPOSSIBLE), np.full((4, 4), IMPOSSIBLE)
    initial[2:] = conditionals[4]
    transition[np.arange(8) >> 1, np.arange(8) & 3] = conditionals[:4].ravel()
    emission = np.full((4, len(alphabet)), IMPOSSIBLE)
    emission[:, 1:] = estimate_table(tag, character[inside] - 1, 4, len(alphabet) - 1)
    return TextbookHmm(alphabet, initial, transition, emission)
