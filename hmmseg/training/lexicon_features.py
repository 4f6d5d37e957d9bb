"""Lexicon features: a word list's evidence about n-grams and characters, as class numbers.

The CRF learns one row for each class, so what it learns generalizes to out-of-vocabulary words.
"""

import os
from collections import Counter
from dataclasses import dataclass

import numpy as np

from hmmseg.arrays import Bools, Floats, Ints, concatenate_ranges, find_sorted, sort_unique
from hmmseg.corpus.word_lists import NO_FREQUENCY, WordList, WordSource, read_word_lists
from hmmseg.tables.ngrams import (
    CONTEXT,
    MAX_ORDER,
    Alphabet,
    compute_orders,
    pack_keys,
    unpack_keys,
)
from hmmseg.text.characters import pack_words

_BIN_LIMITS = np.array([NO_FREQUENCY, 2, 3, 5, 10, 30, 100, 1000, 10_000])
FREQUENCY_BIN_COUNT = len(_BIN_LIMITS) + 1
RARE_BIN = 2
TAG_CLASS_COUNT = 13
COMPOSITION_COUNT = 16
PREFIX, SUFFIX, INFIX = 1, 2, 4
AFFIX_MASK_COUNT = 8

_COMMON_FREQUENCY = 30
_NAME_TAGS = ("nr", "nrt")  # Chinese and transliterated names


@dataclass(frozen=True)
class WordSpans:
    """Words in `Alphabet.to_symbols` output."""

    symbols: Ints
    ends: Ints
    lengths: Ints

    def _compute_keys(self, order: int, ends: Ints) -> Ints:
        return pack_keys(*(self.symbols[ends + (CONTEXT - order + i)] for i in range(order)))

    def compute_word_keys(self) -> tuple[Ints, Ints]:
        """Return the keys of the words that are n-grams, and those words' indices."""
        groups = [(n, (self.lengths == n).nonzero()[0]) for n in range(2, MAX_ORDER + 1)]
        keys = [self._compute_keys(order, self.ends[index]) for order, index in groups]
        return np.concatenate(keys), np.concatenate([index for _, index in groups])

    def compute_affix_keys(self) -> list[tuple[Ints, int, Ints]]:
        """Return the keys of longer words' affixes, their kind's mask, and the words' indices."""
        parts = []
        for order in range(2, MAX_ORDER + 1):
            index = (self.lengths > order).nonzero()[0]
            ends, lengths = self.ends[index], self.lengths[index]
            parts.append((self._compute_keys(order, ends - lengths + order), PREFIX, index))
            parts.append((self._compute_keys(order, ends), SUFFIX, index))
        inner = lengths - MAX_ORDER - 1
        inner_keys = self._compute_keys(MAX_ORDER, concatenate_ranges(ends - inner, inner))
        return [*parts, (inner_keys, INFIX, index.repeat(inner))]


class Lexicon:
    """One word list in a model's symbols. `alphabet` has its characters."""

    def __init__(self, entries: WordList, alphabet: Alphabet) -> None:
        usable = [
            index
            for index, word in enumerate(entries.words)
            if entries.frequencies[index] and word.split() == [word]
        ]
        codes, starts, ends = pack_words([entries.words[index] for index in usable])
        self.alphabet = alphabet
        self.spans = WordSpans(self.alphabet.to_symbols(codes), ends, ends - starts)
        self.frequencies: Ints = np.array(entries.frequencies, np.int64)[usable]
        self._tags = [entries.tags[index] for index in usable]

        keys, words = self.spans.compute_word_keys()
        commonest_first = (-self.frequencies[words]).argsort(kind="stable")
        self.keys, first = np.unique(keys[commonest_first], return_index=True)
        self.entries: Ints = words[commonest_first][first]
        """The entry index of each of the sorted `keys`: of several, the commonest."""

    def compute_frequency_bins(self) -> Ints:
        """Return each key's frequency bin."""
        return _BIN_LIMITS.searchsorted(self.frequencies[self.entries])

    def classify_tags(self) -> Ints:
        """Return each key's tag class. The commonest tags have one each, and the rest share one."""
        common = Counter(self._tags).most_common(TAG_CLASS_COUNT - 1)
        classes = {tag: rank for rank, (tag, _) in enumerate(common)}
        by_entry = np.array([classes.get(tag, TAG_CLASS_COUNT - 1) for tag in self._tags], int)
        tag_classes: Ints = by_entry.take(self.entries)
        return tag_classes

    def classify_compositions(self, corpus_words: Ints, single_counts: Ints) -> Ints:
        """Classify each key by which of its parts are words, which separates phrases from terms."""
        known = sort_unique(
            np.concatenate(
                [corpus_words, self.keys[self.frequencies[self.entries] > _COMMON_FREQUENCY]]
            )
        )
        symbols, orders = unpack_keys(self.keys).T, compute_orders(self.keys)
        single_bins = np.searchsorted([2, 30, 500], single_counts)[symbols]

        def is_word(start: int, end: int) -> Bools:
            found: Bools = find_sorted(known, pack_keys(*symbols[start:end])) < len(known)
            return found

        head = is_word(0, 2)
        pair = 4 * single_bins[0] + single_bins[1]
        triple = head + 2 * is_word(1, 3) + 4 * np.where(head, single_bins[2], single_bins[0])
        longer = head + 2 * is_word(2, 4) + 4 * is_word(0, 3) + 8 * is_word(1, 4)
        classes: Ints = np.select([orders == 2, orders == 3], [pair, triple], longer)
        return classes

    def classify_symbols(self, corpus_counts: Ints) -> list[Ints]:
        """Classify each symbol by how often it is word-initial, a word, or part of a name.

        Each class is split by the character's count in the corpus, since a lexicon matters most for
        rare characters.
        """
        size, spans = len(self.alphabet), self.spans
        symbols, starts = spans.symbols[CONTEXT:], spans.ends - spans.lengths

        def sum_by_symbol(weights: Ints | Bools, indices: Ints | None = None) -> Floats:
            if indices is None:
                return np.bincount(symbols, weights.repeat(spans.lengths), size)
            return np.bincount(symbols[indices], weights, size)

        long, mass = spans.lengths > 1, np.maximum(self.frequencies, 1)
        short = long & (spans.lengths < MAX_ORDER)
        initial, final = sum_by_symbol(short, starts), sum_by_symbol(short, spans.ends - 1)
        classes = [
            np.searchsorted([0.2, 0.35, 0.5, 0.65, 0.8], (initial + 1) / (initial + final + 2)),
            np.searchsorted(
                [0.02, 0.1, 0.25, 0.5, 0.75],
                sum_by_symbol(mass * ~long) / (sum_by_symbol(mass) + 5),
            ),
        ]
        for name in _NAME_TAGS:
            named = long & np.array([tag == name for tag in self._tags], bool)
            classes.append(
                np.searchsorted(
                    [0.01, 0.05, 0.15, 0.3, 0.5], sum_by_symbol(named) / (sum_by_symbol(long) + 3)
                )
            )
        count_bins = np.searchsorted([3, 30, 300], corpus_counts)
        return [4 * each + count_bins for each in classes]


def read_lexicons(sources: WordSource | None, encoding: str) -> list[WordList]:
    """Return a list for each file, and one for all the entries that were passed as strings."""
    lists, inline = [], WordList()
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources or ():
        entries = read_word_lists(source if source is sources else [source], encoding)
        if entries.sources:
            lists.append(entries)
        else:
            for entry in zip(entries.words, entries.frequencies, entries.tags, strict=True):
                inline.add(*entry)
    return [entries for entries in (*lists, inline) if entries.words]
