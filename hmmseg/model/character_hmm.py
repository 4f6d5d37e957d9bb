"""The HMM's normalized probability tables, which give a text its likelihood.

An event is a character with its edge and the two characters before it, as one integer:

    c[i-2] (16 bits)  c[i-1] (16)  b[i-2]  b[i-1]  |  c[i] (16)  b[i]
    ------------------ context ------------------  |  --- outcome ---

A shorter context is the same integer with its high bits masked off.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import exp
from typing import Any

import numpy as np

from hmmseg.arrays import Array, Floats, Ints, find_run_starts, find_sorted
from hmmseg.lattice.lanes import IMPOSSIBLE
from hmmseg.model.edge_scores import TAGS
from hmmseg.tables.archive import get_validated_array
from hmmseg.tables.caching import locked_cached_property
from hmmseg.tables.hashing import HashTable
from hmmseg.tables.ngrams import BOUNDARY, CONTEXT, Alphabet

OUTCOME_BITS = 17
LEVEL_MASKS = ((1 << 18) - 1, (1 << 35) - 1, (1 << 51) - 1)
"""Contexts b[i-1]; then c[i-1] and its tag; then c[i-2] too."""
# Below this many characters, binary search costs less than building the hash tables.
_MIN_HASHED_LENGTH = 2000
_EDGES = np.arange(8)
_EDGE_BITS = _EDGES >> 1 << OUTCOME_BITS | _EDGES & 1


def compute_character_events(symbols: Ints, first: int, stop: int) -> Ints:
    """Return the events of `Alphabet.to_symbols` output, with their edge bits 0."""
    window = symbols[first + CONTEXT - 2 : stop + CONTEXT].astype(np.int64)
    # A line is independent of the line before it.
    older = np.where(window[1:-1] == BOUNDARY, 0, window[:-2])
    events: Ints = older << 35 | window[1:-1] << 19 | window[2:] << 1
    return events


def spread_edge_bits(edge: Ints) -> Ints:
    """Move the bits of edge numbers to their positions in an event."""
    return _EDGE_BITS.take(edge)


def split_events(events: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Return c[i-2], c[i-1], c[i] and the edge number."""
    return events >> 35, events >> 19 & 0xFFFF, events >> 1 & 0xFFFF, _extract_edges(events)


def _extract_edges(events: Ints) -> Ints:
    return events >> 16 & 6 | events & 1


class Level:
    """P(outcome | context) = discounted probability + backoff weight * P(outcome | shorter)."""

    def __init__(self, events: Ints, discounted_probabilities: Floats) -> None:
        """`events` is sorted. Both tables get a last item for unseen keys: 0 and 1."""
        self.events = events
        self.discounted_probabilities = np.append(discounted_probabilities, np.float32(0))
        starts = find_run_starts(events >> OUTCOME_BITS)
        self.contexts = events[starts] >> OUTCOME_BITS
        seen_mass = np.add.reduceat(discounted_probabilities, starts, dtype=np.float64)
        self.backoff_weights = np.append(np.maximum(1 - seen_mass, 1e-9), 1)

    def get_backoff_weights(self, events: Ints) -> Floats:
        """Return the backoff weight of each event's context."""
        weights: Floats = self.backoff_weights[find_sorted(self.contexts, events >> OUTCOME_BITS)]
        return weights

    def compute_probabilities(self, events: Ints, lower: Floats | float) -> Floats:
        """Interpolate with the `lower` level's probabilities of the same events."""
        discounted = self.discounted_probabilities[find_sorted(self.events, events)]
        interpolated: Floats = discounted + self.get_backoff_weights(events) * lower
        return interpolated


class _EdgeRows:
    """Values of events, with the eight edges in one row so that one lookup finds them all."""

    def __init__(self, *tables: tuple[Ints, Floats]) -> None:
        """Each table has sorted events, and their values followed by the default value."""
        events = np.concatenate([events for events, _ in tables])
        edges, keys = _extract_edges(events), events & ~_EDGE_BITS[-1]
        order = keys.argsort(kind="stable")  # fast on nearly sorted keys
        starts = find_run_starts(keys := keys.take(order))
        row_indices = np.arange(1, len(starts) + 1)
        # Every event has a symbol, so no key is 0.
        self._row_indices = HashTable.build(keys.take(starts), row_indices, quick=True)
        indices = np.empty_like(order)
        indices[order] = row_indices.repeat(np.diff(starts, append=len(keys)))
        indices = indices * 8 + edges
        self.rows = [np.full((len(starts) + 1, 8), values[-1], np.float32) for _, values in tables]
        for rows, (events, values) in zip(self.rows, tables, strict=True):
            table_indices, indices = np.split(indices, [len(events)])
            rows.put(table_indices, values[:-1])

    def find_rows(self, events: Ints) -> Ints:
        """Return the row index of events whose edge bits are 0. Row 0 holds the default values."""
        return self._row_indices.get(events.view(np.uint64)).view(np.intp)


@dataclass(frozen=True)
class NgramHmm:
    """P(c[i], t[i] | c[i-2], c[i-1], t[i-1]), interpolated down to a uniform distribution."""

    alphabet: Alphabet
    levels: tuple[Level, ...]

    def compute_probabilities(self, events: Ints, depth: int | None = None) -> Floats:
        """Return the probability of each event under the first `depth` levels."""
        probabilities = np.full(events.shape, 1 / (2 * (len(self.alphabet) - 1)))
        for level, mask in zip(self.levels[:depth], LEVEL_MASKS, strict=False):
            probabilities = level.compute_probabilities(events & mask, probabilities)
        return probabilities

    def compute_edge_probabilities(self, symbols: Ints, first: int, stop: int) -> Floats:
        """Return the (stop - first, 8) probabilities of `Alphabet.to_symbols` output."""
        if len(symbols) < _MIN_HASHED_LENGTH:
            events = compute_character_events(symbols, first, stop)
            return self.compute_probabilities(events[:, None] | _EDGE_BITS)
        window = symbols[first + CONTEXT - 2 : stop + CONTEXT].astype(np.intp)
        probabilities = self._unigrams.take(window[2:], 0, mode="wrap")
        if len(self.levels) > 1:
            # The bigram that ends at one character is the context of the next.
            bigram_events = window[:-1] << 19 | window[1:] << 1
            bigram_rows = self._bigrams.find_rows(bigram_events)
            probabilities *= self._unigram_backoff_weights.take(window[1:-1], 0, mode="wrap")
            probabilities += self._bigrams.rows[0].take(bigram_rows[1:], 0, mode="wrap")
        if len(self.levels) > 2:
            probabilities *= self._bigrams.rows[1].take(bigram_rows[:-1], 0, mode="wrap")
            # A trigram was seen only if both of its bigrams were.
            is_seen = bigram_rows != 0
            candidates = (is_seen[:-1] & is_seen[1:]).nonzero()[0]
            events = window.take(candidates) << 35 | bigram_events[1:].take(candidates)
            trigram_rows = np.zeros(stop - first, np.intp)
            trigram_rows[candidates] = self._trigrams.find_rows(events)
            probabilities += self._trigrams.rows[0].take(trigram_rows, 0, mode="wrap")
        return probabilities

    def compute_edges(self, symbols: Ints, first: int, stop: int) -> Floats:
        """Return (stop - first, 8) log probabilities."""
        return np.log(self.compute_edge_probabilities(symbols, first, stop))

    def compute_lowest_order(self) -> TextbookHmm:
        """Factor the first level, P(c[i], b[i] | b[i-1]), given that c[i] is not whitespace."""
        joint = self._unigrams[BOUNDARY + 1 :, :4].T.astype(np.float64)
        tag_totals = joint.sum(axis=1)
        emission = np.full((4, len(self.alphabet)), IMPOSSIBLE)
        emission[:, BOUNDARY + 1 :] = np.log(joint / tag_totals[:, None])
        by_previous_bit = tag_totals.reshape(2, 2)
        log_tags = np.log(by_previous_bit / by_previous_bit.sum(axis=1, keepdims=True)).ravel()
        transition = np.full((4, 4), IMPOSSIBLE)
        transition[_EDGES >> 1, _EDGES & 3] = log_tags[_EDGES & 3]
        return TextbookHmm(self.alphabet, transition[-1], transition, emission)  # as after an S

    @locked_cached_property
    def _unigrams(self) -> Floats:
        """(symbols, 8) probabilities under the first level."""
        events = np.arange(len(self.alphabet))[:, None] << 1 | _EDGE_BITS
        return self.compute_probabilities(events, depth=1).astype(np.float32)

    @locked_cached_property
    def _unigram_backoff_weights(self) -> Floats:
        """(symbols, 8) backoff weights of the second level, by the preceding symbol."""
        events = np.arange(len(self.alphabet))[:, None] << 19 | _EDGE_BITS
        return self.levels[1].get_backoff_weights(events).astype(np.float32)

    @locked_cached_property
    def _bigrams(self) -> _EdgeRows:
        """The second level's discounted probabilities, and the third's backoff weights."""
        tables = [(self.levels[1].events, self.levels[1].discounted_probabilities)]
        for level in self.levels[2:]:
            older, newer, _, edge = split_events(level.contexts << OUTCOME_BITS)
            events = older << 19 | newer << 1 | spread_edge_bits(edge)
            for_both_outcomes = np.append(level.backoff_weights[:-1], level.backoff_weights)
            tables.append((np.append(events, events | 1), for_both_outcomes))
        return _EdgeRows(*tables)

    @locked_cached_property
    def _trigrams(self) -> _EdgeRows:
        return _EdgeRows((self.levels[2].events, self.levels[2].discounted_probabilities))

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that `load_hmm` takes."""
        arrays: dict[str, Array] = {"characters": self.alphabet.characters}
        for depth, level in enumerate(self.levels):
            # Differences of sorted keys, one byte plane after another, compress to a fifth.
            deltas = np.diff(level.events, prepend=0).astype("<i8")
            arrays[f"events{depth}"] = deltas.view(np.uint8).reshape(-1, 8).T
            arrays[f"shares{depth}"] = level.discounted_probabilities[:-1]
        return arrays


@dataclass(frozen=True)
class TextbookHmm:
    """P(t[i] | t[i-1]) P(c[i] | t[i]), as log tables with tags in the order of `TAGS`."""

    alphabet: Alphabet
    initial: Floats
    """(4,)"""
    transition: Floats
    """(4, 4)"""
    emission: Floats
    """(4, symbols). Unknown characters share the symbol of their character class."""

    def compute_edges(self, symbols: Ints, first: int, stop: int) -> Floats:
        """Return (stop - first, 8) log probabilities."""
        tag = _EDGES & 3
        window = symbols[first + CONTEXT - 1 : stop + CONTEXT]
        initial = np.where(tag >= 2, self.initial[tag], 0)  # the preceding boundary forbids M and E
        transitions = np.where(
            window[:-1, None] == BOUNDARY, initial, self.transition[_EDGES >> 1, tag]
        )
        edges: Floats = transitions + self.emission[tag].T[window[1:]]
        edges[window[1:] == BOUNDARY] = 0
        return edges

    def compute_edge_probabilities(self, symbols: Ints, first: int, stop: int) -> Floats:
        """Return the (stop - first, 8) probabilities of `Alphabet.to_symbols` output."""
        return np.exp(self.compute_edges(symbols, first, stop))

    def describe(self, emission_count: int) -> dict[str, Any]:
        """Return probabilities keyed by tag, with each tag's `emission_count` likeliest symbols."""
        tags = {tag: TAGS.index(tag) for tag in "BMES"}
        names = self.alphabet.get_symbol_names()
        # Among equally likely symbols, characters come before classes.
        symbols = np.roll(
            np.arange(BOUNDARY + 1, len(self.alphabet)), len(self.alphabet.characters)
        )

        def describe_tags(row: Floats) -> dict[str, float]:
            return {tag: exp(row[index]) for tag, index in tags.items()}

        def describe_emissions(row: Floats) -> dict[str, float]:
            likeliest = symbols[(-row[symbols]).argsort(kind="stable")[:emission_count]]
            return {names[symbol]: exp(row[symbol]) for symbol in likeliest}

        return {
            "start": describe_tags(self.initial),
            "transitions": {tag: describe_tags(self.transition[i]) for tag, i in tags.items()},
            "emissions": {tag: describe_emissions(self.emission[i]) for tag, i in tags.items()},
        }

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that `load_hmm` takes."""
        return {
            "characters": self.alphabet.characters,
            "initial": self.initial,
            "transition": self.transition,
            "emission": self.emission,
        }


type Hmm = NgramHmm | TextbookHmm


def load_hmm(arrays: Mapping[str, Array]) -> Hmm:
    """Invert the `arrays` method of either HMM."""
    alphabet = Alphabet.from_arrays(arrays)
    if "emission" in arrays:
        shapes = {"initial": (4,), "transition": (4, 4), "emission": (4, len(alphabet))}
        tables = (get_validated_array(arrays, name, "f8", *shape) for name, shape in shapes.items())
        return TextbookHmm(alphabet, *tables)
    levels = []
    for depth in range(len(LEVEL_MASKS)):
        if f"events{depth}" in arrays:
            planes = get_validated_array(arrays, f"events{depth}", "u1", 8, None)
            events = planes.T.copy().view("<i8").cumsum()
            discounted_probabilities = get_validated_array(
                arrays, f"shares{depth}", "f4", len(events), within=(0, 1)
            )
            levels.append(Level(events, discounted_probabilities))
    return NgramHmm(alphabet, tuple(levels))
