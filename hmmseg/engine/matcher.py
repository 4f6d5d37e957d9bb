"""Find every occurrence of a list of words in a text."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Bools, Ints, concatenate_ranges, find_run_starts
from hmmseg.tables.hashing import HashTable, SpanHasher, compute_key_terms
from hmmseg.text.characters import CODE_POINTS, normalize_for_matching, pack_words, to_text
from hmmseg.text.ignorable import strip_ignorable
from hmmseg.text.variants import ANY, compute_variant_masks

_CHUNK_SIZE = 1 << 17  # larger than a chunk of the lattice with its margins
_MAX_SHORT_LENGTH = 2  # most matches are no longer
# Longer strings that normalize alike are taken to be the same word.
_MAX_AMBIGUOUS_LENGTH = 8
_FILTER_ITEMS_PER_ENTRY, _MAX_FILTER_BITS = 16, 21
_PAIR_MULTIPLIER = np.array(0x9E3779B1, np.uint32)


class Matches(NamedTuple):
    """Occurrences of entries that have one length."""

    length: int
    starts: Ints
    entries: Ints


class Matcher:
    """A trie that is stored as a hash table of prefixes, and traversed from all offsets at once.

    Text is normalized before matching. Of entries that normalize alike, the last one counts.
    """

    def __init__(self, words: list[str], *, keep_case: bool = False) -> None:
        self._normalize = partial(normalize_for_matching, keep_case=keep_case)
        if (stripped := strip_ignorable(words)) is not words:  # 米² must not become an entry for 米
            words = [new if len(new) > 1 else old for new, old in zip(stripped, words, strict=True)]
        self.words = words
        codes, starts, ends = pack_words([word + "\n" for word in words])
        lengths, normalized = ends - starts - 1, self._normalize(codes)
        self._max_length = int(lengths.max())
        prefix_ends, last_prefixes = concatenate_ranges(starts, lengths) + 1, lengths.cumsum() - 1
        keys = SpanHasher(normalized).compute_keys(starts.repeat(lengths), prefix_ends)
        entry_numbers = np.zeros(len(keys), np.uint32)
        entry_numbers[last_prefixes] = np.arange(1, len(words) + 1)

        order = keys.argsort()
        keys, entry_numbers = keys[order], entry_numbers[order]
        groups = find_run_starts(keys)
        # A prefix's value is twice its 1-based entry number, plus 1 if a longer entry has it.
        group_numbers = np.maximum.reduceat(entry_numbers, groups)
        values = group_numbers * 2 + (np.minimum.reduceat(entry_numbers, groups) == 0)
        self._table = HashTable.build(keys[groups], values.astype(np.uint64), quick=True)

        # Every offset needs these two look-ups, so they use no hash table.
        self._single_entry_numbers = None
        if len(singles := normalized[starts[lengths == 1]]):
            self._single_entry_numbers = np.zeros(CODE_POINTS, np.int32)
            self._single_entry_numbers[singles] = (
                self._table.get(compute_key_terms(singles, 1)) >> 1
            )
        filter_bits = min(_MAX_FILTER_BITS, (_FILTER_ITEMS_PER_ENTRY * len(words)).bit_length())
        self._pair_filter = np.zeros(1 << filter_bits, bool)
        """A Bloom filter of the entries' first two characters."""
        self._pair_filter[self._hash_pairs(normalized)[starts[lengths > 1]]] = True

        # Arrays with one item per entry have a last one for -1, which means no entry.
        prefix_entries = np.empty(len(keys), np.intp)
        prefix_entries[order] = group_numbers.repeat(np.diff(groups, append=len(keys)))
        prefix_entries -= 1
        self._lengths = np.append(lengths, 0).astype(np.min_scalar_type(self._max_length))
        self._longest_prefixes = _find_longest_prefixes(prefix_entries, last_prefixes, lengths)
        self._codes, self._starts = codes, starts
        self._merge_variant_masks(lengths, prefix_entries.take(last_prefixes))

    def _merge_variant_masks(self, lengths: Ints, effective_entries: Ints) -> None:
        """Give each effective entry the variant masks of all entries that normalize to it."""
        starts = self._starts
        self._variant_masks = merged = np.zeros(len(self._codes), np.uint8)
        masks = compute_variant_masks(self._codes, concatenate_ranges(starts, lengths))
        np.bitwise_or.at(merged, concatenate_ranges(starts.take(effective_entries), lengths), masks)
        is_ambiguous = np.logical_or.reduceat((merged != ANY) & (merged != 0), starts)
        is_ambiguous &= lengths <= _MAX_AMBIGUOUS_LENGTH
        self._is_ambiguous = np.append(is_ambiguous, False) if is_ambiguous.any() else None

    def create_lookup(self, codes: Ints) -> Callable[[Ints, Ints], Ints]:
        """Return a function from starts and ends in `codes` to their entry indices, or -1."""
        hasher = SpanHasher(self._normalize(codes))

        def find_entries(starts: Ints, ends: Ints) -> Ints:
            entries: Ints = (
                self._table.get(hasher.compute_keys(starts, ends)).view(np.intp) >> 1
            ) - 1
            if (is_compatible := self._mark_compatible(codes, starts, entries)) is not None:
                entries[~is_compatible] = -1
            return entries

        return find_entries

    def find_in_any_order(self, codes: Ints, min_length: int = 1) -> Iterator[Matches]:
        """Yield all matches, one chunk and length at a time."""
        for candidates in self._traverse_trie(codes, min_length):
            yield self._filter_compatible(codes, *candidates)

    def find(self, codes: Ints) -> Iterator[Matches]:
        """Yield the matches of each length, longest first, with their starts in order.

        One long match is held per start, since the others there are its prefixes. So nested
        entries take no more memory.
        """
        longest_entries = np.full(len(codes), -1, np.int32)
        short_matches: dict[int, list[Matches]] = {n: [] for n in range(_MAX_SHORT_LENGTH, 0, -1)}
        for candidates in self._traverse_trie(codes, 1):
            if candidates.length in short_matches:
                short_matches[candidates.length].append(self._filter_compatible(codes, *candidates))
            else:
                longest_entries[candidates.starts] = candidates.entries
        offsets = (longest_entries >= 0).nonzero()[0]
        pending = longest_entries.take(offsets)
        lengths = self._lengths.take(pending)
        while (length := int(lengths.max(initial=0))) > _MAX_SHORT_LENGTH:
            current = (lengths == length).nonzero()[0]
            starts, entries = offsets.take(current), pending.take(current)
            pending[current] = prefixes = self._longest_prefixes.take(entries)
            lengths[current] = self._lengths.take(prefixes)
            yield self._filter_compatible(codes, length, starts, entries)
        for length, chunks in short_matches.items():
            if chunks:
                yield Matches(length, *map(np.concatenate, [*zip(*chunks, strict=True)][1:]))

    def find_short(self, text: str, codes: Ints) -> list[tuple[int, int, int]]:
        """Return the start, end and entry of each match in a short `text`, in that order."""
        entry_indices, lengths_by_initial = self._string_tables
        normalized, matches = to_text(self._normalize(codes)), []
        for start, initial in enumerate(normalized):
            for length in lengths_by_initial.get(initial, ()):
                if (end := start + length) >= len(normalized):
                    break
                if (entry := entry_indices.get(normalized[start:end])) is not None and (
                    text.startswith(self.words[entry], start)
                    or self._is_compatible(codes, start, entry)
                ):
                    matches.append((start, end, entry))
        return matches

    @cached_property
    def _string_tables(self) -> tuple[dict[str, int], dict[str, list[int]]]:
        """The index of each normalized entry, and the entry lengths for each first character."""
        words = to_text(self._normalize(self._codes)).split("\n")[:-1]
        lengths: dict[str, list[int]] = {}
        for initial, length in sorted({(word[0], len(word)) for word in words}):
            lengths.setdefault(initial, []).append(length)
        return dict(zip(words, count(), strict=False)), lengths

    def _traverse_trie(self, codes: Ints, min_length: int) -> Iterator[Matches]:
        """No entry holds the newline that ends `codes`, so no traversal runs past it."""
        for first in range(0, len(codes), _CHUNK_SIZE):
            chunk = self._normalize(codes[first : first + _CHUNK_SIZE + self._max_length])
            if min_length == 1 and self._single_entry_numbers is not None:
                numbers = self._single_entry_numbers.take(chunk[:_CHUNK_SIZE], mode="wrap")
                if len(hits := (numbers > 0).nonzero()[0]):
                    yield Matches(1, hits + first, numbers.take(hits, mode="wrap") - 1)
            pairs = self._hash_pairs(chunk[: _CHUNK_SIZE + 1])
            starts = self._pair_filter.take(pairs, mode="wrap").nonzero()[0]
            keys, length = compute_key_terms(chunk.take(starts, mode="wrap"), 1), 1
            while len(starts):
                length += 1
                keys += compute_key_terms(chunk[length - 1 :].take(starts, mode="wrap"), length)
                values = self._table.get(keys).astype(np.int32)
                if length >= min_length and len(hits := (values > 1).nonzero()[0]):
                    entries = (values.take(hits, mode="wrap") >> 1) - 1
                    yield Matches(length, starts.take(hits, mode="wrap") + first, entries)
                active = (values & 1 != 0).nonzero()[0]
                starts, keys = starts.take(active, mode="wrap"), keys.take(active, mode="wrap")

    def _hash_pairs(self, codes: Ints) -> Ints:
        """Return the index in `_pair_filter` of each of `codes` with the one after it."""
        indices: Ints = codes[:-1] * _PAIR_MULTIPLIER
        indices += codes[1:]
        indices &= len(self._pair_filter) - 1
        return indices

    def _filter_compatible(self, codes: Ints, length: int, starts: Ints, entries: Ints) -> Matches:
        if (is_compatible := self._mark_compatible(codes, starts, entries)) is not None:
            starts, entries = starts[is_compatible], entries[is_compatible]
        return Matches(length, starts, entries)

    def _is_compatible(self, codes: Ints, start: int, entry: int) -> bool:
        if self._is_ambiguous is None or not self._is_ambiguous[entry]:
            return True
        is_compatible = self._mark_compatible(codes, np.array([start]), np.array([entry]))
        return is_compatible is None or bool(is_compatible[0])

    def _mark_compatible(self, codes: Ints, starts: Ints, entries: Ints) -> Bools | None:
        """Mark the matches that are not another word with the same normal form. None means all."""
        if self._is_ambiguous is None:
            return None
        if not len(ambiguous := self._is_ambiguous.take(entries).nonzero()[0]):
            return None
        lengths = self._lengths.take(entries.take(ambiguous)).astype(np.intp)
        in_entries = concatenate_ranges(self._starts.take(entries.take(ambiguous)), lengths)
        in_text = concatenate_ranges(starts.take(ambiguous), lengths)
        if not len(differing := (self._codes.take(in_entries) != codes.take(in_text)).nonzero()[0]):
            return None
        shared_masks = self._variant_masks.take(in_entries.take(differing))
        shared_masks &= compute_variant_masks(codes, in_text.take(differing))
        is_compatible = np.ones(len(starts), bool)
        is_compatible[ambiguous.repeat(lengths).take(differing)[shared_masks == 0]] = False
        return is_compatible


def _find_longest_prefixes(prefix_entries: Ints, last_prefixes: Ints, lengths: Ints) -> Ints:
    """Return the longest entry that is a proper prefix of each entry, or -1.

    `prefix_entries` has the entry that each prefix of each entry is, or -1. `last_prefixes` index
    the whole entries among them.
    """
    indices = np.where(prefix_entries >= 0, np.arange(len(prefix_entries)), -1)
    previous = np.append(-1, np.maximum.accumulate(indices)).take(last_prefixes)
    is_own = previous > last_prefixes - lengths
    entries: Ints = np.where(is_own, prefix_entries.take(previous), -1).astype(np.int32)
    return entries
