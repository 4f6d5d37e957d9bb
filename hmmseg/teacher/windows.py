"""Split text of any length into the short windows that an encoder reads, and batch them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Bools, Ints
from hmmseg.text.characters import (
    CHARACTER_CLASSES,
    NEWLINE,
    CharacterClass,
    normalize_characters,
    to_code_points,
)

WIDTH = 62
"""With the encoder's two special tokens, a window has at most 64 tokens."""

# Where no punctuation offers a break, neighbors share this much, so each has context.
_OVERLAP = 8
_SENTENCE_ENDS, _CLAUSE_ENDS = to_code_points("。!?;"), to_code_points(",、:”)》")


class WindowBatch(NamedTuple):
    """Windows of similar length. Each array is (windows, longest)."""

    positions: Ints
    """Where each character is in the text."""
    filled: Bools
    """False in the padding."""
    owned: Bools
    """True for each character in exactly one window."""


class Windows:
    """The windows of a text that ends with a line end. They leave out whitespace."""

    def __init__(self, codes: Ints) -> None:
        self._positions = (CHARACTER_CLASSES.take(codes) != CharacterClass.SPACE).nonzero()[0]
        folded = normalize_characters(codes.take(self._positions))
        breaks = np.isin(folded, _SENTENCE_ENDS) * np.uint8(2) + np.isin(folded, _CLAUSE_ENDS)
        line_ends = self._positions.searchsorted((codes == NEWLINE).nonzero()[0]).tolist()
        spans = [
            span
            for start, end in zip([0, *line_ends], line_ends, strict=False)
            for span in _iter_window_spans(breaks, start, end)
        ]
        self._spans = np.array(spans, np.intp).reshape(-1, 4)

    def group_by_length(self, size: int, random: np.random.Generator | None = None) -> list[Ints]:
        """Sort the windows by length into groups of about `size` characters, or shuffle those."""
        lengths = self._spans[:, 1] - self._spans[:, 0]
        order = random.permutation(len(lengths)) if random else np.arange(len(lengths))
        order = order[lengths[order].argsort(kind="stable")]
        # Special tokens count, or a batch of one-character lines would be three times too big.
        breaks = np.diff((lengths[order] + 2).cumsum() // size).nonzero()[0] + 1
        groups: list[Ints] = list(np.split(order, breaks))
        if random:
            random.shuffle(groups)
        return groups if len(order) else []

    def build_batch(self, group: Ints) -> WindowBatch:
        """Lay out one group of `group_by_length`."""
        starts, ends, own_starts, own_ends = self._spans[group].T[:, :, None]
        index = starts + np.arange((ends - starts).max())
        owned = (own_starts <= index) & (index < own_ends)
        return WindowBatch(self._positions.take(index, mode="clip"), index < ends, owned)


def _iter_window_spans(breaks: Ints, start: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield each window's start and end, then those of the part that it owns."""
    own = start
    while end - start > WIDTH:
        late = breaks[start + WIDTH // 3 : start + WIDTH][::-1]
        if late.any():
            stop = start + WIDTH - int(late.argmax())
            yield start, stop, own, stop
            start = own = stop
        else:
            stop = start + WIDTH - _OVERLAP
            yield start, start + WIDTH, own, stop
            start, own = stop - _OVERLAP, stop
    if own < end:
        yield start, end, own, end
