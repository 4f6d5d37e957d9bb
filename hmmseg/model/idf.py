"""Inverse document frequency (IDF): the stored table, and its estimation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from hmmseg.arrays import Array, Bools, Floats, Ints, find_run_starts, find_sorted, reduce_by_key
from hmmseg.tables.archive import get_validated_array
from hmmseg.tables.hashing import SpanHasher, hash_word
from hmmseg.text.characters import (
    CHARACTER_CLASSES,
    NEWLINE,
    get_case_normalization_string,
    normalize_case,
    pack_words,
    to_text,
)
from hmmseg.text.rules import mark_rule_decided_words

IDF_UNITS = 8
"""Stored units in one nat."""
_KEY_SHIFT = np.array(32, np.uint64)
_WORD_BYTES = 5.01  # deflate makes random keys slightly longer
_ARCHIVE_BYTES = 800
_CHUNK_LENGTH = 1 << 19
_MAX_UNMERGED_CHUNKS = 32
_MIN_IDENTIFIER_LENGTH = 4  # as in t.cn


def create_term_hasher(codes: Ints) -> SpanHasher:
    """Return a hasher whose keys ignore width, script and case."""
    return SpanHasher(normalize_case(codes))


def hash_words(words: list[str]) -> Ints:
    """Return the `create_term_hasher` key of each word."""
    codes, starts, ends = pack_words(words)
    return create_term_hasher(codes).compute_keys(starts, ends)


def truncate_keys(keys: Ints) -> Ints:
    """Keep the high 32 bits of each key. A rare collision costs only one wrong weight."""
    return (keys >> _KEY_SHIFT).astype(np.uint32)


@dataclass(frozen=True)
class Idf:
    """Words by their sorted `truncate_keys`. The words themselves are not stored."""

    keys: Ints
    levels: Ints
    """(words + 1,) uint8 log(documents / documents with the word). The last is for any other."""

    def get_levels(self, keys: Ints) -> Ints:
        """Return the IDF, in `IDF_UNITS`, of each `create_term_hasher` key."""
        return self.levels[find_sorted(self.keys, truncate_keys(keys))]

    def get_values(self, keys: Ints) -> Floats:
        """Return the IDF, in nats, of each `create_term_hasher` key."""
        values: Floats = self.get_levels(keys) / IDF_UNITS
        return values

    def get_word_value(self, word: str) -> float:
        """Return the IDF of one word, in nats."""
        return self.get_word_level(word) / IDF_UNITS

    def get_word_level(self, word: str) -> int:
        """Return the IDF of one word, in `IDF_UNITS`."""
        key = np.uint32(hash_word(word.translate(get_case_normalization_string())) >> 32)
        index = int(self.keys.searchsorted(key))
        is_listed = index < len(self.keys) and self.keys[index] == key
        return int(self.levels[index if is_listed else -1])

    @property
    def highest(self) -> float:
        """The IDF of a word that is not listed."""
        return int(self.levels[-1]) / IDF_UNITS

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that `from_arrays` takes."""
        return {"keys": self.keys, "levels": self.levels}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Invert `to_arrays`."""
        keys = get_validated_array(arrays, "keys", "u4", None)
        return cls(
            keys, get_validated_array(arrays, "levels", "u1", len(keys) + 1, within=(1, 255))
        )


def estimate_idf(texts: Iterable[tuple[Ints, Bools]], max_bytes: float) -> Idf:
    """Estimate from (codes, is_boundary) of whole lines, each of which is a document.

    The rarest words are dropped to fit `max_bytes`. An empty table still takes about 700 bytes.
    """
    partial_counts: list[tuple[Ints, Ints]] = [(np.empty(0, np.uint32), np.empty(0, np.intp))]
    document_count = 0
    for codes, is_boundary in texts:
        ends = (codes == NEWLINE).nonzero()[0] + 1
        document_count += int((np.diff(ends, prepend=0) > 1).sum())
        first = 0
        for stop in [*ends[find_run_starts(ends // _CHUNK_LENGTH)[1:] - 1], len(codes)]:
            partial_counts.append(_count_documents(codes[first:stop], is_boundary[first:stop]))
            first = stop
            if len(partial_counts) > _MAX_UNMERGED_CHUNKS:
                partial_counts = [_merge_counts(partial_counts)]
    keys, counts = _merge_counts(partial_counts)

    capacity = max(0, int(min(len(keys), (max_bytes - _ARCHIVE_BYTES) / _WORD_BYTES)))
    max_dropped_count = max(1, int(np.sort(counts)[-capacity - 1])) if capacity < len(keys) else 1
    is_kept = counts > max_dropped_count
    nats = np.log((document_count + 1) / np.append(counts[is_kept], max_dropped_count))
    return Idf(keys[is_kept], np.rint(nats * IDF_UNITS).clip(1, 255).astype(np.uint8))


def _count_documents(codes: Ints, is_boundary: Bools) -> tuple[Ints, Ints]:
    """Return the distinct words' truncated keys, and the number of lines that hold each."""
    ends = is_boundary.nonzero()[0] + 1
    starts, last_codes = np.append(0, ends)[:-1], codes.take(ends - 1)
    keys = truncate_keys(create_term_hasher(codes).compute_keys(starts, ends))
    pairs = keys.astype(np.uint64) << np.uint64(32)  # of a word and a line
    pairs += (last_codes == NEWLINE).cumsum(dtype=np.uint64)
    is_counted = CHARACTER_CLASSES.take(last_codes) > 0  # whitespace is class 0
    # A key reveals its word to anyone who hashes guesses, so identifiers get none.
    candidates = (ends - starts >= _MIN_IDENTIFIER_LENGTH).nonzero()[0]
    text, spans = to_text(codes), np.array([starts[candidates], ends[candidates]]).T.tolist()
    is_counted[candidates] &= ~mark_rule_decided_words([text[start:end] for start, end in spans])
    pairs = np.sort(pairs.compress(is_counted))
    keys = truncate_keys(pairs.take(find_run_starts(pairs)))
    firsts = find_run_starts(keys)
    return keys.take(firsts), np.diff(firsts, append=len(keys))


def _merge_counts(partial_counts: list[tuple[Ints, Ints]]) -> tuple[Ints, Ints]:
    keys, counts = zip(*partial_counts, strict=True)
    return reduce_by_key(np.concatenate(keys), np.concatenate(counts))
