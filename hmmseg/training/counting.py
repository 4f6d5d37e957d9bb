"""Count the HMM events, words and n-grams of labeled text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from hmmseg.arrays import (
    Array,
    Bools,
    Counts,
    Ints,
    find_run_starts,
    find_sorted,
    reduce_by_key,
    sort_unique,
)
from hmmseg.corpus.labeled_text import LabeledText, SourceInfo
from hmmseg.model.character_hmm import (
    LEVEL_MASKS,
    compute_character_events,
    split_events,
    spread_edge_bits,
)
from hmmseg.model.idf import Idf, estimate_idf
from hmmseg.tables.ngrams import (
    BOUNDARY,
    CONTEXT,
    MAX_ORDER,
    SYMBOL_BITS,
    Alphabet,
    get_window_keys,
    pack_keys,
    unpack_keys,
)
from hmmseg.tagging.hmm_training import WordCounts
from hmmseg.text.characters import NEWLINE

DISCOUNT = 0.7
"""An n-gram seen n times is expected about n - DISCOUNT times in as much new text."""


def compute_labeled_events(text: LabeledText, alphabet: Alphabet, ngram: int) -> Ints:
    """Return each character's event, with as much context as the model uses."""
    events = compute_character_events(alphabet.to_symbols(text.codes), 0, len(text.codes))
    return (events | spread_edge_bits(text.compute_edges().astype(np.int64))) & get_event_mask(
        ngram
    )


def get_event_mask(ngram: int) -> int:
    """The textbook model needs the character before too, to detect where a line starts."""
    return LEVEL_MASKS[max(ngram, 2) - 1]


class NgramCounts(NamedTuple):
    """Sorted n-gram keys, and their counts. No n-gram spans a line end."""

    keys: Ints
    counts: Array

    @classmethod
    def from_symbols(cls, symbols: Ints, min_counts: tuple[int, ...]) -> Self:
        """Count `Alphabet.to_symbols` output. `min_counts` has one item for each order from 2."""
        groups = []
        for order, minimum in enumerate(min_counts, 2):
            keys = get_window_keys(symbols, 0, len(symbols) - CONTEXT)
            keys >>= np.uint64(SYMBOL_BITS * (MAX_ORDER - order))
            keys.sort()
            if minimum > 1:  # most occur once, and dropping them first halves the memory
                keys = keys[1:][keys[1:] == keys[:-1]]
            starts = find_run_starts(keys)
            keys, counts = keys[starts], np.diff(starts, append=len(keys)) + (minimum > 1)
            inside = (unpack_keys(keys)[:, 1 : order - 1] != BOUNDARY).all(axis=1)
            kept = inside & (counts >= minimum)
            groups.append((keys[kept], counts[kept].astype(np.int32)))
        return cls(*map(np.concatenate, zip(*groups, strict=True)))

    def get_counts(self, keys: Ints) -> Array:
        """Return the counts of keys, or 0. Sorted keys are several times faster."""
        counts: Array = np.pad(self.counts, (0, 1)).take(find_sorted(self.keys, keys))
        return counts


class CorpusFrequencies(NamedTuple):
    """The counts of n-grams and of the symbols of `alphabet`, in labeled and raw text."""

    alphabet: Alphabet
    ngrams: NgramCounts
    symbols: Ints

    @classmethod
    def from_text(cls, codes: Ints, alphabet: Alphabet) -> Self:
        """Extend `alphabet` with a text, and count the n-grams that it repeats."""
        alphabet = alphabet.with_characters(sort_unique(codes))
        symbols = alphabet.to_symbols(codes)
        return cls(alphabet, NgramCounts.from_symbols(symbols, (2, 2, 2)), np.bincount(symbols))


class CorpusStatistics(NamedTuple):
    """The result of the counting pass. It grows with the number of distinct n-grams and words."""

    alphabet: Alphabet
    events: Counts
    words: WordCounts
    idf: Idf
    sources: list[dict[str, Any]]

    def count_frequencies(self) -> CorpusFrequencies:
        """Derive the counts of bigrams, trigrams and symbols from those of the events."""
        events, counts = self.events.compute_totals()
        older, newer, newest, _ = split_events(events)
        keys = np.concatenate(
            [pack_keys(newer, newest), pack_keys(older, newer, newest)[older > 0]]
        )
        ngrams = NgramCounts(*reduce_by_key(keys, np.concatenate([counts, counts[older > 0]])))
        return CorpusFrequencies(self.alphabet, ngrams, np.bincount(newest, counts).astype(np.intp))


def count_corpus(
    texts: Iterable[LabeledText], alphabet: Alphabet, ngram: int, idf_bytes: float
) -> CorpusStatistics:
    """Count texts, extending `alphabet` with their characters."""
    events, words = Counts(), WordCounts()
    sizes: dict[SourceInfo, Counter[str]] = {}

    def iter_documents() -> Iterator[tuple[Ints, Bools]]:
        nonlocal alphabet
        for text in texts:
            line_count = int(np.count_nonzero(text.codes == NEWLINE))
            size = sizes.setdefault(text.source, Counter(lines=0, words=0))
            size["lines"] += line_count
            if not text.source.is_segmented:
                continue
            size["words"] += int(np.count_nonzero(text.is_boundary)) - line_count
            alphabet = alphabet.with_characters(text.codes)
            events.add(compute_labeled_events(text, alphabet, ngram))
            words.add(text)
            yield text.codes, text.is_boundary

    idf = estimate_idf(iter_documents(), idf_bytes)
    sources = [{"name": o.name, "format": o.format, **size} for o, size in sizes.items()]
    return CorpusStatistics(alphabet, events, words, idf, sources)
