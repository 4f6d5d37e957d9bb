"""Caches: for tables that are expensive to load or build, and for functions of a short string."""

from _thread import RLock  # importing `threading` would slow start-up
from collections.abc import Callable
from functools import cached_property
from typing import Any

_MAX_KEY_LENGTH = 64


class _LockedCachedProperty[Value](cached_property[Value]):
    def __init__(self, function: Callable[[Any], Value]) -> None:
        super().__init__(function)
        self._lock = RLock()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        # Only the first access gets here: afterwards the instance's attribute takes precedence.
        with self._lock:
            return super().__get__(instance, owner)


def locked_cached_property[Value](function: Callable[[Any], Value]) -> cached_property[Value]:
    """Like `cached_property`, but concurrent first accesses call `function` once."""
    return _LockedCachedProperty(function)


class StringCache[Value](dict[str, Value]):
    """Memoizes `compute`. A hit runs no Python code, and costs half as much as `lru_cache`'s.

    It is cleared when it has `max_size` entries. A long key is never stored.
    """

    def __init__(self, compute: Callable[[str], Value], max_size: int) -> None:
        self._compute, self._max_size = compute, max_size

    def __missing__(self, key: str) -> Value:
        value = self._compute(key)
        if len(key) <= _MAX_KEY_LENGTH:
            if len(self) >= self._max_size:
                self.clear()
            self[key] = value
        return value
