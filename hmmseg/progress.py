"""Progress callbacks for long-running work."""

from collections.abc import Callable

type Progress = Callable[[str, int, int | None], object]
"""Called with a stage's name, its completed amount, and its total if that is known."""


def ignore_progress(stage: str, completed: int, total: int | None) -> None:
    """Report nothing."""


def create_byte_counter(progress: Progress, total: int | None) -> Callable[[int], None]:
    """Return a callback that takes the size of each read, and reports the running sum."""
    completed = 0

    def add_bytes(byte_count: int) -> None:
        nonlocal completed
        completed += byte_count
        progress("reading", completed, total)

    return add_bytes
