"""Edge scores in floating point: the output of every trainer, which a `ScoreTable` quantizes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hmmseg.arrays import CHUNK_SIZE, Bools, Floats, Ints, find_sorted, reduce_by_key, sort_unique
from hmmseg.model.character_hmm import (
    LEVEL_MASKS,
    OUTCOME_BITS,
    Hmm,
    NgramHmm,
    TextbookHmm,
    split_events,
    spread_edge_bits,
)
from hmmseg.model.edge_scores import (
    EDGE_UNITS,
    ENDS_LONGER,
    HINT_LENGTHS,
    STARTS_LONGER,
    ScoreTable,
)
from hmmseg.tables.hashing import HashTable
from hmmseg.tables.ngrams import (
    BOUNDARY,
    CONTEXT,
    MAX_ORDER,
    Alphabet,
    compute_orders,
    get_ngram_keys,
    iter_required_subgrams,
    pack_keys,
)
from hmmseg.training.counting import NgramCounts

# In nats, for a plain HMM: about the effect of two occurrences of a word.
DEFAULT_HINT_STRENGTHS = np.full(HINT_LENGTHS, 4.0)
_CHUNK_EVENTS = 1 << 20  # bounds the temporary arrays


@dataclass(frozen=True)
class NgramWeights:
    """Eight scores in nats for each symbol, and for each n-gram of the sorted `keys`."""

    alphabet: Alphabet
    unigrams: Floats
    keys: Ints
    rows: Floats

    @classmethod
    def from_table(cls, table: ScoreTable) -> Self:
        """The inverse of `quantize`."""
        keys, values = table.ngrams.items()
        unit = np.float32(1 / EDGE_UNITS)
        return cls(
            table.alphabet, table.unigrams * unit, keys, values.view(np.int8).reshape(-1, 8) * unit
        )

    def __mul__(self, weight: float) -> Self:
        factor = np.float32(weight)
        return replace(self, unigrams=self.unigrams * factor, rows=self.rows * factor)

    def __add__(self, other: NgramWeights) -> NgramWeights:
        """`other`'s alphabet must extend this one's."""
        # A character that is new to these weights has the row of its class.
        symbols = np.arange(len(other.alphabet))
        known = len(self.alphabet)
        symbols[known:] = self.alphabet.table[
            other.alphabet.characters[len(self.alphabet.characters) :]
        ]
        keys = sort_unique(np.concatenate([self.keys, other.keys]))
        rows = np.zeros((len(keys), 8), np.float32)
        rows[keys.searchsorted(self.keys)] = self.rows
        for first in range(0, len(other.keys), CHUNK_SIZE):  # `+=` copies the selected rows
            chunk = slice(first, first + CHUNK_SIZE)
            rows[keys.searchsorted(other.keys[chunk])] += other.rows[chunk]
        return NgramWeights(other.alphabet, self.unigrams[symbols] + other.unigrams, keys, rows)

    def select(self, index: Ints | Bools) -> Self:
        """Keep some n-grams. Integer indices must be sorted."""
        return replace(self, keys=self.keys[index], rows=self.rows[index])

    def score_text(self, codes: Ints) -> Floats:
        """Return (characters, 8) edge scores, without the cost of building a hash table."""
        symbols = self.alphabet.to_symbols(codes)
        scores: Floats = self.unigrams.take(symbols[CONTEXT:], axis=0)
        for keys in get_ngram_keys(symbols, 0, len(codes), MAX_ORDER).reshape(-1, len(codes)):
            indices = find_sorted(self.keys, keys)
            is_found = indices < len(self.keys)
            scores[is_found] += self.rows[indices[is_found]]
        return scores

    def quantize(
        self, hint_strengths: Floats = DEFAULT_HINT_STRENGTHS, inverse_temperature: float = 1.0
    ) -> ScoreTable:
        """Round to int8 and build the hash table."""
        keys, values = _add_lookup_flags(self.keys, _quantize_rows(self.rows).view(np.uint64)[:, 0])
        return ScoreTable(
            self.alphabet,
            _quantize_rows(self.unigrams).astype(np.int16),
            HashTable.build(keys, values),
            int(compute_orders(keys).max(initial=2)),
            np.rint(hint_strengths * EDGE_UNITS).astype(np.int16),
            inverse_temperature,
        )


def _add_lookup_flags(keys: Ints, values: Ints) -> tuple[Ints, Ints]:
    """Drop empty rows, and flag the n-grams that lead to longer ones, adding any missing."""
    keys, values = keys[values != 0], values[values != 0]
    if compute_orders(keys).max(initial=0) < MAX_ORDER:
        return keys, values
    all_keys, all_values = [keys], [values & ~np.uint64(ENDS_LONGER | STARTS_LONGER)]
    for _, subgrams, is_suffix in iter_required_subgrams(keys):
        all_keys.append(sort_unique(subgrams))
        all_values.append(np.full_like(all_keys[-1], ENDS_LONGER if is_suffix else STARTS_LONGER))
    return reduce_by_key(np.concatenate(all_keys), np.concatenate(all_values), np.bitwise_or)


def _quantize_rows(rows: Floats) -> Ints:
    """A constant added to a row changes no path's rank, so a row that is too wide is shifted."""
    scaled = rows * np.float32(EDGE_UNITS)
    wide = (np.abs(scaled) > 127).view(np.uint64)[:, 0].nonzero()[0]
    scaled[wide] += 127 - scaled[wide].max(axis=1, keepdims=True)
    rounded: Ints = np.rint(scaled.clip(-127, 127, out=scaled), out=scaled).astype(np.int8)
    return rounded


def compute_hmm_weights(hmm: Hmm) -> NgramWeights:
    """Rewrite an HMM's log probabilities as a sum of rows."""
    return _convert_textbook_hmm(hmm) if isinstance(hmm, TextbookHmm) else _convert_ngram_hmm(hmm)


def _convert_textbook_hmm(hmm: TextbookHmm) -> NgramWeights:
    symbols = np.arange(BOUNDARY + 1, len(hmm.alphabet))
    # Each symbol once after a line end, and once after itself.
    sequence = np.stack([np.full_like(symbols, BOUNDARY), symbols, symbols], axis=1).ravel()
    edges = hmm.compute_edges(np.append([BOUNDARY] * 3, sequence), 0, len(sequence)).astype(
        np.float32
    )
    unigrams = np.append(np.zeros((BOUNDARY + 1, 8), np.float32), edges[2::3], axis=0)
    keys = pack_keys(np.full_like(symbols, BOUNDARY), symbols)
    return NgramWeights(hmm.alphabet, unigrams, keys, edges[1::3] - edges[2::3])


def _convert_ngram_hmm(hmm: NgramHmm) -> NgramWeights:
    """log P = log P(shorter) + log backoff + log(1 + discounted / (backoff * P(shorter))).

    The last term is 0 for events that were never seen, and belongs to the event's n-gram. The
    middle one depends on the context alone, so it goes in the context's row, one step earlier.
    """
    grid = np.arange(len(hmm.alphabet))[:, None] << 1 | spread_edge_bits(np.arange(8))
    unigrams = np.log(hmm.compute_probabilities(grid, 1)).astype(np.float32)
    terms = []
    for depth, level in enumerate(hmm.levels[1:], 1):
        for first in range(0, len(level.events), _CHUNK_EVENTS):
            terms.append(_compute_event_terms(hmm, depth, slice(first, first + _CHUNK_EVENTS)))
        older, newer, _, edges = split_events(level.contexts << OUTCOME_BITS)
        log_backoffs = np.log(level.backoff_weights[:-1]).astype(np.float32)
        for earlier_edges in (edges >> 1, edges >> 1 | 4):
            if depth == 1:
                unigrams[newer, earlier_edges] += log_backoffs
            else:
                terms.append(
                    (pack_keys(older, newer), earlier_edges.astype(np.uint8), log_backoffs)
                )

    keys = sort_unique(np.concatenate([term[0] for term in terms]))
    rows = np.zeros((len(keys), 8), np.float32)
    while terms:
        term_keys, edges, values = terms.pop()
        order = term_keys.argsort()  # a search for sorted keys is several times faster
        rows[keys.searchsorted(term_keys[order]), edges[order]] += values[order]
    return NgramWeights(hmm.alphabet, unigrams, keys, rows)


def _compute_event_terms(hmm: NgramHmm, depth: int, chunk: slice) -> tuple[Ints, Ints, Floats]:
    """Return the n-gram key, the edge and the last term above for some events of one level."""
    level = hmm.levels[depth]
    events = level.events[chunk]
    shorter, inverse = np.unique(events & LEVEL_MASKS[depth - 1], return_inverse=True)
    lower = hmm.compute_probabilities(shorter, depth)[inverse]
    lower *= level.backoff_weights[level.contexts.searchsorted(events >> OUTCOME_BITS)]
    values = np.log1p(level.discounted_probabilities[:-1][chunk] / lower).astype(np.float32)
    *characters, edges = split_events(events)
    return pack_keys(*characters[2 - depth :]), edges.astype(np.uint8), values


@dataclass(frozen=True)
class TrainingState:
    """The input and the output of each fitting stage."""

    weights: NgramWeights
    hint_strengths: Floats = field(default_factory=DEFAULT_HINT_STRENGTHS.copy)
    inverse_temperature: float = 1.0
    validation_scores: Floats | None = None
    """The edge scores of the held-out lines, from weights that were not trained on them."""
    lexicon_frequencies: NgramCounts | None = None
    reports: Mapping[str, Any] = field(default_factory=dict)
    """The report of each stage, for the model's `info`."""

    @classmethod
    def from_table(cls, table: ScoreTable) -> Self:
        """The inverse of `build_table`."""
        return cls(
            NgramWeights.from_table(table),
            table.hint_strengths / EDGE_UNITS,
            table.inverse_temperature,
        )

    def build_table(self) -> ScoreTable:
        """Quantize the weights, and build their hash table."""
        return self.weights.quantize(self.hint_strengths, self.inverse_temperature)
