"""Merge adjacent words that a corpus shows to be one phrase, such as 乡村 振兴.

The statistics need the whole corpus, so its token ids are spooled to a temporary file and read
once for each round of merging. Memory follows the number of distinct pairs.
"""

import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import HASH_MULTIPLIER, Array, Bools, Counts, Floats, Ints, find_sorted
from hmmseg.corpus.stop_words import load_default_stop_words
from hmmseg.vectorization.encoding import (
    TAG_SEPARATOR,
    Cells,
    TokenSequence,
    count_cells,
    group_keys,
)

MAX_PHRASE_LENGTH = 8
"""In characters."""
_MIN_COUNT = 5
_MIN_COHESION = 0.3
# A very common word is the neighbour of some rare words by chance.
_MIN_COMMON_WORD_FRACTION = 0.05
_ROUND_COUNT = 2  # each round joins pairs, so a phrase has up to four words
_CONTENT_WORD = re.compile("[㐀-鿿\U00020000-\U0003ffff]{2,}")
_ID_BITS = 32


def compute_cohesion(counts: Array, first_counts: Array, last_counts: Array) -> Floats:
    """Return the fraction of its rarer end token's occurrences that each sequence accounts for."""
    cohesion: Floats = np.minimum(counts / np.minimum(first_counts, last_counts), 1)
    return cohesion


class _Merges(NamedTuple):
    """The pairs that one round joins. Each array has shape (pairs,)."""

    pair_keys: Ints
    """Sorted `_encode_pairs` keys."""
    counts: Array
    phrase_ids: Ints


class CollocationMerger:
    """Stores token sequences, and counts them once all have been added."""

    def __init__(self) -> None:
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._sequence_count = 0

    def close(self) -> None:
        """Delete the temporary file."""
        self._spool.close()

    def add_sequence(self, sequence: TokenSequence) -> None:
        """Store a batch's tokens, as indices into the `terms` that `iter_cells` will receive."""
        pickle.dump(sequence, self._spool, pickle.HIGHEST_PROTOCOL)
        self._sequence_count += 1

    def iter_cells(self, terms: list[str], has_tags: bool) -> Iterator[Cells]:
        """Append the collocations to `terms`, and yield each sequence's cells with them merged."""
        rounds: list[_Merges] = []
        for _ in range(_ROUND_COUNT):
            rounds.append(_select_merges(self._read_sequences(rounds), terms, has_tags))
        for sequence in self._read_sequences(rounds):
            order, starts = group_keys(sequence.terms.astype(np.uint64) * HASH_MULTIPLIER)
            cells = count_cells(sequence.documents, order, starts)
            yield cells._replace(terms=sequence.terms.take(order.take(starts)).take(cells.terms))

    def _read_sequences(self, rounds: list[_Merges]) -> Iterator[TokenSequence]:
        self._spool.seek(0)
        for _ in range(self._sequence_count):
            yield reduce(_apply_merges, rounds, pickle.load(self._spool))


def _encode_pairs(sequence: TokenSequence, firsts: Ints) -> Ints:
    """Return one key for each token of `firsts` with the token after it."""
    terms = sequence.terms
    keys: Ints = terms.take(firsts).astype(np.int64) << _ID_BITS | terms.take(firsts + 1)
    return keys


def _select_merges(sequences: Iterable[TokenSequence], terms: list[str], has_tags: bool) -> _Merges:
    """Choose the frequent and cohesive pairs of content words, and add them to `terms`."""
    words = [term.rpartition(TAG_SEPARATOR)[0] for term in terms] if has_tags else terms
    is_content = _mark_content_words(words)
    term_counts, pair_counts = np.zeros(len(terms), np.intp), Counts()
    for sequence in sequences:
        np.add.at(term_counts, sequence.terms, 1)
        content = is_content.take(sequence.terms)
        firsts = (sequence.touches_next[:-1] & content[:-1] & content[1:]).nonzero()[0]
        pair_counts.add(_encode_pairs(sequence, firsts))

    pair_keys, counts = pair_counts.compute_totals()
    pairs = np.array(np.divmod(pair_keys, 1 << _ID_BITS))
    end_counts, lengths = term_counts.take(pairs), np.fromiter(map(len, words), np.intp)
    is_selected = (counts >= _MIN_COUNT) & (pairs[0] != pairs[1])
    is_selected &= compute_cohesion(counts, *end_counts) >= _MIN_COHESION
    is_selected &= counts >= _MIN_COMMON_WORD_FRACTION * end_counts.max(axis=0)
    is_selected &= lengths.take(pairs).sum(axis=0) <= MAX_PHRASE_LENGTH

    # A phrase has its last word's tag. The model may already have given it as one word elsewhere.
    ids = {term: index for index, term in enumerate(terms)}
    phrases = [words[first] + terms[last] for first, last in pairs.T[is_selected].tolist()]
    phrase_ids = np.array([ids.setdefault(phrase, len(ids)) for phrase in phrases], np.intp)
    terms[:] = ids
    return _Merges(pair_keys[is_selected], counts[is_selected], phrase_ids)


def _mark_content_words(words: list[str]) -> Bools:
    stop_words = set(load_default_stop_words())
    return np.array(
        [word not in stop_words and bool(_CONTENT_WORD.fullmatch(word)) for word in words], bool
    )


def _apply_merges(sequence: TokenSequence, merges: _Merges) -> TokenSequence:
    """Join the pairs. Of two that overlap, the more frequent wins, and then the earlier."""
    firsts = sequence.touches_next.nonzero()[0]
    pair_indices = find_sorted(merges.pair_keys, _encode_pairs(sequence, firsts))
    is_listed = pair_indices < len(merges.pair_keys)
    firsts, pair_indices = firsts[is_listed], pair_indices[is_listed]
    counts = np.zeros(len(sequence.terms))  # the last token starts no pair, so [-1] is 0
    counts[firsts] = merges.counts.take(pair_indices)
    wins = (counts[firsts] > counts[firsts - 1]) & (counts[firsts] >= counts[firsts + 1])
    terms = sequence.terms.copy()
    terms[firsts[wins] + 1] = merges.phrase_ids.take(pair_indices[wins])
    kept = np.delete(np.arange(len(terms)), firsts[wins])
    return TokenSequence(sequence.documents[kept], terms[kept], sequence.touches_next[kept])
