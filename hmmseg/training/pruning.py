"""Prune n-gram weights to a file size, and to the look-ups that affect the result."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hmmseg.arrays import CHUNK_SIZE, Bools, Floats, Ints, find_sorted, reduce_by_key
from hmmseg.engine.decoder import Decoder
from hmmseg.engine.posteriors import compute_text_posteriors
from hmmseg.tables.hashing import HashTable
from hmmseg.tables.ngrams import (
    FIRST_CHARACTER,
    MAX_ORDER,
    Alphabet,
    get_ngram_keys,
    iter_required_subgrams,
    unpack_keys,
)
from hmmseg.text.characters import to_code_points
from hmmseg.training.counting import DISCOUNT, CorpusFrequencies, NgramCounts
from hmmseg.training.weights import NgramWeights, TrainingState

# Expected counts of n-grams that the text lacks, which come from a lexicon or a base model.
_UNSEEN_COUNT = 0.2
_LEXICON_WEIGHT = 0.2
_SINGLETON_DISCOUNT = 0.9
# Each of two redundant rows has a measured importance near 0, so the estimate is added to it.
_ESTIMATE_WEIGHT = 0.002
# A shorter text lacks most of a lexicon's n-grams, so the estimate weighs proportionally more.
_RELIABLE_CHARACTER_COUNT = 24_000_000
# A model is overconfident on its training text, where few rows would seem to matter.
_INVERSE_TEMPERATURE_SCALE = 0.5
# A code point and a row.
_CHARACTER_BYTES = 12
# In the nats of measured importance. A higher cost gains little speed, and changes boundaries.
_LOOKUP_COST = 0.01
# A rarer subgram costs no measurable time, and gives too little evidence about its rows.
_FREE_LOOKUPS = 30
# Measuring needs a table of all candidates, so only this multiple of the capacity is measured.
_CANDIDATE_FACTOR = 4


def prune_weights(
    state: TrainingState, frequencies: CorpusFrequencies, texts: Iterable[str] | None, size: int
) -> NgramWeights:
    """Return the weights that fit in `size` bytes.

    With `texts`, which `frequencies` counted, importance is measured as well as estimated.
    """
    weights, importance = state.weights, estimate_importance(state, frequencies.ngrams)
    if texts is not None:
        candidate_count = _CANDIDATE_FACTOR * HashTable.compute_capacity(size)
        candidates = np.sort((-importance).argsort(kind="stable")[:candidate_count])
        weights, importance = weights.select(candidates), importance[candidates]
        importance *= max(1, _RELIABLE_CHARACTER_COUNT / int(frequencies.symbols.sum()))
        scale = _INVERSE_TEMPERATURE_SCALE * state.inverse_temperature
        softened = replace(state, weights=weights, inverse_temperature=scale)
        importance += measure_importance(softened, frequencies.ngrams, texts)
        is_kept = mark_cost_effective_rows(weights.keys, importance, frequencies.ngrams)
        weights, importance = weights.select(is_kept), importance[is_kept]
    return _select_by_importance(weights, importance, frequencies.symbols, size)


def estimate_importance(state: TrainingState, counts: NgramCounts) -> Floats:
    """Estimate the loss without each row, from its expected count and its variance."""
    keys = state.weights.keys
    expected = _UNSEEN_COUNT + np.maximum(counts.get_counts(keys) - _SINGLETON_DISCOUNT, 0)
    if state.lexicon_frequencies:
        expected += _LEXICON_WEIGHT * np.sqrt(state.lexicon_frequencies.get_counts(keys))
    chunks = np.array_split(state.weights.rows, len(keys) // CHUNK_SIZE + 1)
    importance: Floats = (
        _ESTIMATE_WEIGHT * expected * np.concatenate([each.var(axis=1) for each in chunks])
    )
    return importance


def measure_importance(state: TrainingState, counts: NgramCounts, texts: Iterable[str]) -> Floats:
    """Sum the KL divergence of the posterior without each row, over its occurrences in `texts`."""
    keys, decoder = state.weights.keys, Decoder(state.build_table())
    row_numbers = HashTable.build(keys, np.arange(1, len(keys) + 1), quick=True)
    totals = np.zeros(len(keys))
    for text in texts:
        symbols = decoder.table.alphabet.to_symbols(to_code_points(text))
        numbers = row_numbers.get(get_ngram_keys(symbols, 0, len(text), MAX_ORDER)).view(np.intp)
        occurrences = numbers.nonzero()[0]
        indices = numbers.take(occurrences) - 1
        rows = state.weights.rows.take(indices, axis=0) * np.float32(state.inverse_temperature)
        posteriors = np.ascontiguousarray(compute_text_posteriors(decoder, text)[0])
        posteriors = posteriors.take(occurrences % len(text), axis=0)
        divergences = np.log(np.einsum("ij,ij->i", posteriors, np.exp(-rows)))
        divergences += np.einsum("ij,ij->i", posteriors, rows)
        np.add.at(totals, indices, divergences.astype(float))
    importance: Floats = totals * (1 - DISCOUNT / np.maximum(counts.get_counts(keys), 1))
    return importance


def mark_cost_effective_rows(keys: Ints, importance: Floats, counts: NgramCounts) -> Bools:
    """Mark the rows whose importance exceeds the cost of the look-ups that they cause.

    Each occurrence of a required subgram causes a look-up of a longer n-gram. The rows that share
    a subgram are therefore kept or dropped together.
    """
    is_kept = np.ones(len(keys), bool)
    for suffixes in (True, False):
        pairs = [item[:2] for item in iter_required_subgrams(keys) if item[2] == suffixes]
        indices, subgrams = map(np.concatenate, zip(*pairs, strict=True))
        distinct, totals = reduce_by_key(subgrams, (importance * is_kept)[indices])
        is_dropped = totals < _LOOKUP_COST * (counts.get_counts(distinct) - _FREE_LOOKUPS)
        is_kept[indices[is_dropped[distinct.searchsorted(subgrams)]]] = False
    return is_kept


def _select_by_importance(
    weights: NgramWeights, importance: Floats, symbol_counts: Ints, size: int
) -> NgramWeights:
    # Characters get up to a fifth of the size. The rarest fall back to the row of their class.
    symbol_counts = np.pad(symbol_counts, (0, len(weights.alphabet) - len(symbol_counts)))
    ranked = FIRST_CHARACTER + (-symbol_counts[FIRST_CHARACTER:]).argsort(kind="stable")
    # In order of frequency, so that the rows of common characters share cache lines.
    characters = ranked[: size // 5 // _CHARACTER_BYTES]
    symbols = np.concatenate([np.arange(FIRST_CHARACTER), characters])
    eligible = np.flatnonzero(np.isin(unpack_keys(weights.keys), symbols).all(axis=1))

    capacity = HashTable.compute_capacity(size - _CHARACTER_BYTES * len(symbols))
    ranked_keys = weights.keys[eligible[(-importance[eligible]).argsort(kind="stable")][:capacity]]
    # A required subgram occupies a cell even if its own row is not among the most important.
    required: list[tuple[Ints, Ints]] = [(np.arange(len(ranked_keys)), ranked_keys)]
    required += [item[:2] for item in iter_required_subgrams(ranked_keys)]
    ranks, cells = map(np.concatenate, zip(*required, strict=True))
    cells, best_ranks = reduce_by_key(cells, ranks, np.minimum)
    if capacity < len(cells):
        cells = cells[best_ranks < np.sort(best_ranks)[capacity]]
    kept = find_sorted(weights.keys, cells)
    kept = kept[kept < len(weights.keys)]

    new_symbols = np.zeros(len(weights.alphabet), "<u2")
    new_symbols[symbols] = np.arange(len(symbols))
    keys: Ints = new_symbols[unpack_keys(weights.keys[kept])].view("<u8")[:, 0]
    alphabet = Alphabet(weights.alphabet.characters[characters - FIRST_CHARACTER])
    order = keys.argsort()
    return NgramWeights(alphabet, weights.unigrams[symbols], keys[order], weights.rows[kept[order]])
