"""64-bit keys for words, and a perfect hash table that is built and probed in bulk.

A word's key is the sum of (code + 1) * BASE ** position, counting from 1. Two different words of
under 1,024 characters collide with a probability of about 1e-19.

A key selects a bucket, and the key plus its bucket's pilot selects a cell. The pilots fit in the
CPU cache, and a cell holds the key beside its value, so a probe has one cache miss.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np

from hmmseg.arrays import HASH_MULTIPLIER, Array, Ints, sort_unique
from hmmseg.tables.archive import get_validated_array

_UINT64_MAX = (1 << 64) - 1
_KEY, _INDEX = np.dtype(np.uint64), np.dtype(np.intp)
_LOAD_FACTOR = 0.88
_BUCKET_SIZE = 3

_BASE = 0xD1342543DE82EF95
_ONE = np.ones(1, np.uint64)
_powers: tuple[Ints, ...] = (np.empty(0, np.uint64),) * 2
_MAX_CACHED_POWERS = 1 << 20


def _compute_divisor(size: int) -> Ints:
    """Return the divisor that maps 64 bits onto range(size), for a size of 2 or more."""
    return np.array(_UINT64_MAX // size + 1, np.uint64)


def _claim_cells(requested: Ints, is_occupied: Array, claims: Ints) -> Ints:
    """Return the buckets whose (size, buckets) requested cells are all free, and occupy those."""
    free = np.flatnonzero(~is_occupied.take(requested).any(axis=0))
    requested = requested.take(free, axis=1)
    # Among the keys that request one cell, the last to write its claim ID gets it.
    claim_ids = np.arange(requested.size, dtype=np.int32)
    claims[requested.ravel()] = claim_ids
    accepted = np.flatnonzero(
        (claims.take(requested) == claim_ids.reshape(requested.shape)).all(axis=0)
    )
    is_occupied[requested.take(accepted, axis=1)] = True
    return free.take(accepted)


class HashTable:
    """Maps uint64 keys to 8-byte values. A missing key has the value 0. Key 0 cannot be stored."""

    def __init__(self, pilots: Ints, cells: Ints) -> None:
        """`pilots` is (buckets,) uint16, and `cells` is (size, 2) uint64."""
        self.pilots = pilots
        self.cells = cells
        self._bucket_divisor = _compute_divisor(len(pilots))
        self._cell_divisor = _compute_divisor(len(cells))

    @staticmethod
    def compute_capacity(size: int) -> int:
        """Return how many keys fit in `size` bytes."""
        return max(0, int((size - 200) / (16 / _LOAD_FACTOR + 2 / _BUCKET_SIZE)))

    @classmethod
    def build(cls, keys: Ints, values: Array, *, quick: bool = False) -> Self:
        """Store distinct keys. `values` has 8 bytes per key. A `quick` table is a third larger."""
        keys = keys.view(np.uint64)
        load_factor, bucket_size = (0.6, 2) if quick else (_LOAD_FACTOR, _BUCKET_SIZE)
        pilots = np.zeros(len(keys) // bucket_size + 2, np.uint16)
        size = int(len(keys) / load_factor) + 8
        while True:
            table = cls(pilots, np.zeros((size, 2), np.uint64))
            if (slots := table._assign_slots(keys)) is not None:
                break
            size += size // 16 + 1  # about one set of keys in 100,000 has no solution
        table.cells[slots, 0] = keys
        table.cells[slots, 1] = np.ascontiguousarray(values).view(np.uint64).reshape(-1)
        return table

    @classmethod
    def build_set(cls, keys: Ints) -> Self:
        """Map each of `keys`, which may repeat, to 1."""
        keys = sort_unique(keys)
        return cls.build(keys, np.ones(len(keys), np.uint64), quick=True)

    def _assign_slots(self, keys: Ints) -> Ints | None:
        """Choose every pilot, and return each key's cell index, or None on failure."""
        mixed = keys * HASH_MULTIPLIER
        buckets = (mixed // self._bucket_divisor).view(np.intp)
        order = mixed.argsort()  # by bucket; without ties, so the order is the same on every CPU
        sizes = np.bincount(buckets, minlength=len(self.pilots))
        starts = sizes.cumsum() - sizes
        is_occupied, claims = np.zeros(len(self.cells), bool), np.empty(len(self.cells), np.int32)
        for size in range(int(sizes.max()), 0, -1):  # large buckets need an empty table most
            pending = (sizes == size).nonzero()[0]
            members = keys.take(order.take(starts.take(pending) + np.arange(size)[:, None]))
            for pilot in range(1 << 16):
                if not len(pending):
                    break
                requested = self._compute_slots(
                    members, members * HASH_MULTIPLIER, np.uint64(pilot)
                )
                if len(accepted := _claim_cells(requested, is_occupied, claims)):
                    self.pilots[pending.take(accepted)] = pilot
                    remaining = np.delete(np.arange(len(pending)), accepted)
                    pending, members = pending.take(remaining), members.take(remaining, axis=1)
            else:
                return None
        return self._compute_slots(keys, mixed, self.pilots.take(buckets))

    def _compute_slots(self, keys: Ints, mixed: Ints, pilots: Ints | np.uint64) -> Ints:
        slots: Ints = keys + pilots
        slots *= mixed
        slots //= self._cell_divisor
        return slots.view(_INDEX)

    def get(self, keys: Ints) -> Ints:
        """Look up uint64 keys of any shape. The caller views the uint64 result in its own dtype."""
        mixed = keys * HASH_MULTIPLIER
        pilots = self.pilots[(mixed // self._bucket_divisor).view(_INDEX)]
        cells = self.cells.take(self._compute_slots(keys, mixed, pilots), 0, mode="wrap")
        values: Ints = (cells[..., 0] == keys).astype(_KEY)
        values *= cells[..., 1]
        return values

    def items(self) -> tuple[Ints, Ints]:
        """Return all keys, sorted, and their values."""
        used = self.cells[self.cells[:, 0] != 0]
        used = used[used[:, 0].argsort()]
        return used[:, 0].copy(), used[:, 1].copy()

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that `from_arrays` takes."""
        return {"pilots": self.pilots, "cells": self.cells}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Invert `to_arrays`."""
        return cls(
            get_validated_array(arrays, "pilots", "u2", None),
            get_validated_array(arrays, "cells", "u8", None, 2),
        )


def compute_key_terms(codes: Ints, position: int) -> Ints:
    """Return what each code adds to the key of a word that has it at `position`."""
    terms: Ints = codes + _ONE
    terms *= np.uint64(pow(_BASE, position, 1 << 64))
    return terms


def hash_word(word: str) -> int:
    """Return one word's key, for which numpy would be slow."""
    key = 0
    for character in reversed(word):
        key = (key + ord(character) + 1) * _BASE % (1 << 64)
    return key


class SpanHasher:
    """Keys for any spans of a sequence, computed from prefix sums in constant time each."""

    def __init__(self, codes: Ints) -> None:
        powers, self._inverse_powers = _get_powers(len(codes) + 1)
        self._sums = np.zeros(len(codes) + 1, np.uint64)
        terms = np.add(codes, _ONE, self._sums[1:])
        terms *= powers[: len(codes)]
        terms.cumsum(out=terms)

    def compute_keys(self, starts: Ints, ends: Ints) -> Ints:
        """Return the key of each span."""
        keys: Ints = self._sums.take(ends)
        keys -= self._sums.take(starts)
        keys *= self._inverse_powers.take(starts)
        return keys


def _get_powers(count: int) -> tuple[Ints, ...]:
    """Return BASE ** (i + 1) and BASE ** -i, modulo 2 ** 64, for at least `count` positions."""
    global _powers
    if count <= len((cached := _powers)[0]):
        return cached
    inverses = np.full(count + count // 8, pow(_BASE, -1, 1 << 64), np.uint64)
    inverses[0] = 1
    powers = np.full(len(inverses), _BASE, np.uint64).cumprod(), inverses.cumprod()
    if count <= _MAX_CACHED_POWERS:
        _powers = powers
    return powers
