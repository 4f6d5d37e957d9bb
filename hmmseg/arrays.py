"""Array types, operations on flat batches, and counts by integer key."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]
type Bools = np.ndarray[Any, np.dtype[np.bool_]]
type Ints = np.ndarray[Any, np.dtype[np.integer[Any]]]
type Floats = np.ndarray[Any, np.dtype[np.floating[Any]]]

HASH_MULTIPLIER = np.array(0x9E3779B97F4A7C15, np.uint64)
"""Multiplying by this distributes a key over the high bits."""
CHUNK_SIZE = 1 << 18
"""A very long line is processed in chunks of this many characters, to bound temporary arrays."""
_CACHED_INDEX_COUNT = 1 << 15  # this many indices stay in the cache


def iter_size_batches[Item](
    items: Iterable[Item], get_size: Callable[[Item], int], limit: int
) -> Iterator[list[Item]]:
    """Yield consecutive items, closing each batch once its total size reaches `limit`.

    An empty item counts as 1. If `items` raises, the items before the error are yielded first.
    """
    batch: list[Item] = []
    size = 0
    try:
        for item in items:
            size += get_size(item) or 1
            batch.append(item)
            if size >= limit:
                yield batch
                batch, size = [], 0
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def iter_slices[Items: (str, list[Any])](items: Items, stops: Ints) -> Iterator[Items]:
    """Yield consecutive slices: "abc" with the stops [1, 1, 3] gives "a", "" and "bc"."""
    first = 0
    for stop in stops.tolist():
        yield items[first:stop]
        first = stop


def concatenate_ranges(starts: Ints, lengths: Ints) -> Ints:
    """Concatenate ranges: starts [5, 0] and lengths [2, 3] give [5, 6, 0, 1, 2]."""
    # Steps of 1, with a larger one to each start. Summing them is faster than `repeat`.
    deltas = starts - 1
    deltas[1:] -= deltas[:-1] + lengths[:-1]
    steps = np.ones(int(lengths.sum()) + 1, np.intp)
    np.add.at(steps, lengths.cumsum() - lengths, deltas)
    indices: Ints = steps.cumsum(out=steps)[:-1]
    return indices


def any_in_spans(marks: Bools, starts: Ints, ends: Ints) -> Bools:
    """Mark the spans that hold a mark: [0, 1, 0] with starts [0, 2], ends [2, 3] gives [1, 0]."""
    prefix_sums = np.append(0, marks.cumsum())
    has_mark: Bools = prefix_sums[ends] > prefix_sums[starts]
    return has_mark


def gather(table: Array, index: Ints) -> Array:
    """`table.take(index)`, which would first copy a whole long index to 8 bytes an item."""
    if len(index) <= _CACHED_INDEX_COUNT:
        return table.take(index)
    values = np.empty(len(index), table.dtype)
    for first in range(0, len(index), _CACHED_INDEX_COUNT):
        chunk = slice(first, first + _CACHED_INDEX_COUNT)
        table.take(index[chunk], out=values[chunk], mode="wrap")
    return values


def find_run_starts(values: Array) -> Ints:
    """Find where each run of equal values starts: [7, 7, 9] gives [0, 2]."""
    first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return first.nonzero()[0]


def compute_run_offsets(positions: Ints) -> Ints:
    """Count along each run of consecutive integers: [3, 4, 5, 9] gives [0, 1, 2, 0]."""
    rank = np.arange(len(positions))
    starts = find_run_starts(positions - rank)
    offsets: Ints = rank - starts.repeat(np.diff(starts, append=len(positions)))
    return offsets


def reduce_by_key(keys: Ints, values: Array, add: np.ufunc = np.add) -> tuple[Ints, Array]:
    """Sum `values` (N, ...) over equal keys. Returns the sorted distinct keys and their sums."""
    order = keys.argsort(kind="stable")
    keys = keys[order]
    starts = find_run_starts(keys)
    return keys[starts], add.reduceat(values[order], starts, axis=0)


def find_sorted(table: Ints, keys: Ints) -> Ints:
    """Return each key's index in the sorted `table`, or len(table) where it is missing."""
    index = table.searchsorted(keys)
    if len(table):
        index[table.take(index, mode="clip") != keys] = len(table)
    return index


def sort_unique(values: Ints) -> Ints:
    """`np.unique`, whose hashing is ten times slower than sorting on many distinct values."""
    values = np.sort(values)
    return values[find_run_starts(values)]


def select_representative_rows(*columns: Ints) -> tuple[Ints, Ints]:
    """Deduplicate rows: [9, 7, 9] gives the row indices [1, 2] and the inverse [1, 0, 1].

    This is several times faster than sorting, but hash collisions leave a few duplicates.
    """
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes += column
        hashes ^= hashes >> np.uint64(32)
        hashes *= HASH_MULTIPLIER
    bits, inverse = min(len(hashes).bit_length(), 18), np.arange(len(hashes))
    slots = (hashes >> np.uint64(64 - bits)).view(np.intp)
    last_in_slot = np.empty(1 << bits, np.intp)
    last_in_slot[slots] = inverse
    representatives = last_in_slot.take(slots)
    for column in columns:
        collisions = (column.take(representatives) != column).nonzero()[0]
        representatives[collisions] = collisions
    rows = (representatives == inverse).nonzero()[0]
    inverse[rows] = np.arange(len(rows))
    return rows, inverse.take(representatives)


class Counts:
    """Counts by key, as sorted runs that merge once the new ones exceed the first: O(n log n)."""

    def __init__(self) -> None:
        self._runs: list[tuple[Ints, Floats]] = [(np.empty(0, np.int64), np.empty(0))]

    def add(self, keys: Ints, weights: Floats | float = 1.0) -> Counts:
        """Count each key by its weight."""
        if isinstance(weights, float):
            distinct, counts = np.unique(keys, return_counts=True)
            self._runs.append((distinct, counts * weights))
        else:
            self._runs.append(reduce_by_key(keys, weights))
        if sum(len(keys) for keys, _ in self._runs[1:]) > len(self._runs[0][0]):
            self.compute_totals()
        return self

    def compute_totals(self) -> tuple[Ints, Floats]:
        """Return the sorted distinct keys and their counts."""
        if len(self._runs) > 1:
            keys, counts = zip(*self._runs, strict=True)
            self._runs = [reduce_by_key(np.concatenate(keys), np.concatenate(counts))]
        return self._runs[0]

    def __add__(self, other: Counts) -> Counts:
        total = Counts()
        total._runs = [self.compute_totals(), other.compute_totals()]
        return total
