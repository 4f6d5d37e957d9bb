"""Build UTF-8 output from columns of strings, without a Python loop over the rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Array, Bools, Ints, concatenate_ranges
from hmmseg.engine.analyzer import TokenArrays
from hmmseg.output.text import list_confidence_strings, quantize_confidence
from hmmseg.text.characters import NEWLINE, to_text

_WINDOW_TOKENS = 1 << 14
_CELL_BYTES = 32
_CELL_PADDING = np.zeros(_CELL_BYTES, np.uint8)


class Column(NamedTuple):
    """One slice of the UTF-8 bytes `data` for each row. A single slice applies to every row."""

    data: Ints
    starts: Ints
    lengths: Ints

    @staticmethod
    def from_strings(*strings: str) -> Column:
        """Create one row for each string."""
        encoded = [string.encode("utf-8", "surrogatepass") for string in strings]
        lengths = np.fromiter(map(len, encoded), np.intp, len(encoded))
        return Column(
            np.frombuffer(b"".join(encoded), np.uint8), lengths.cumsum() - lengths, lengths
        )

    @staticmethod
    def from_numbers(numbers: Ints, prefix: str = "", suffix: str = "", width: int = 1) -> Column:
        """Format non-negative numbers between two ASCII strings, zero-padded to `width`."""
        largest = int(numbers.max(initial=0))
        if largest + 1 < len(numbers):
            return Column.from_numbers(np.arange(largest + 1), prefix, suffix, width).take(numbers)
        max_digits = max(width, len(str(largest)))
        digit_end = len(prefix) + max_digits
        rows = np.empty((len(numbers), digit_end + len(suffix)), np.uint8)
        rows[:, digit_end:] = [*suffix.encode()]
        quotients = numbers
        for position in range(1, max_digits + 1):
            quotients, digits = np.divmod(quotients, 10)
            rows[:, digit_end - position] = digits + ord("0")
        digit_counts = np.maximum(
            (10 ** np.arange(max_digits)).searchsorted(numbers, "right"), width
        )
        skipped = max_digits - digit_counts
        for offset in range(max_digits if prefix else 0):
            rows[skipped == offset, offset : offset + len(prefix)] = [*prefix.encode()]
        row_bytes = rows.shape[1]
        return Column(rows.ravel(), np.arange(len(rows)) * row_bytes + skipped, row_bytes - skipped)

    @staticmethod
    def from_spans(codes: Ints, starts: Ints, ends: Ints, encode: Encoder | None = None) -> Column:
        """Encode the spans `codes[start:end]`."""
        low = int(starts.min()) if len(starts) else 0
        data, widths = (encode or encode_utf8)(codes[low : int(ends.max(initial=0))])
        offsets = np.zeros(len(widths) + 1, np.intp)
        offsets[1:] = widths
        offsets.cumsum(out=offsets)
        byte_starts = offsets.take(starts - low, mode="wrap")
        lengths = offsets.take(ends - low, mode="wrap") - byte_starts
        return Column(np.frombuffer(data, np.uint8), byte_starts, lengths)

    def take(self, indices: Ints | Bools) -> Column:
        """Select rows. False and True are rows 0 and 1."""
        indices = indices.astype(np.intp, copy=False)
        starts, lengths = (each.take(indices, mode="wrap") for each in (self.starts, self.lengths))
        return Column(self.data, starts, lengths)

    def mask(self, is_kept: Bools) -> Column:
        """Empty the rows where `is_kept` is False."""
        starts = np.broadcast_to(self.starts, is_kept.shape)
        return Column(self.data, starts, self.lengths * is_kept)


type Encoder = Callable[[Ints], tuple[bytes, Ints]]
"""Returns the bytes of some code points, and the number of bytes of each."""


def encode_utf8(codes: Ints) -> tuple[bytes, Ints]:
    """The default `Encoder`."""
    widths = np.ones(len(codes), np.uint8)
    for limit in (0x80, 0x800, 0x10000):
        widths += (codes >= limit).view(np.uint8)
    return to_text(codes).encode("utf-8", "surrogatepass"), widths


def iter_windows(tokens: TokenArrays, line_ends: Ints | None = None) -> Iterator[TokenWindow]:
    """Yield windows whose temporaries stay in the cache. `line_ends` defaults to the text's."""
    if line_ends is None:
        line_ends = (tokens.segmentation.codes == NEWLINE).nonzero()[0]
    character_bounds = np.append(-1, line_ends)
    token_bounds = np.append(0, tokens.starts.searchsorted(line_ends))
    for first in range(0, max(1, len(tokens.starts)), _WINDOW_TOKENS):
        yield TokenWindow(tokens, character_bounds, token_bounds, first)


class TokenWindow:
    """Consecutive tokens and their lines. The last line is also the first of the next window.

    Line i of the text lies between `character_bounds[i]` and `character_bounds[i + 1]`, and holds
    the tokens from `token_bounds[i]` up to `token_bounds[i + 1]`.
    """

    def __init__(
        self, tokens: TokenArrays, character_bounds: Ints, token_bounds: Ints, first: int
    ) -> None:
        stop = min(first + _WINDOW_TOKENS, len(tokens.starts))
        self._tokens, self.rows = tokens, slice(first, stop)
        self._is_first, self._is_last = first == 0, stop == len(tokens.starts)
        self.starts, self.ends = tokens.starts[first:stop], tokens.ends[first:stop]
        low, high = token_bounds[:-1].searchsorted([first, stop], side="right").tolist()
        self.lines = slice(0 if self._is_first else low - 1, high)
        bounds = slice(self.lines.start, high + 1)
        character_bounds, token_bounds = character_bounds[bounds], token_bounds[bounds]
        self.line_starts, self.line_ends = character_bounds[:-1] + 1, character_bounds[1:]
        self.first_tokens, self.last_tokens = token_bounds[:-1], token_bounds[1:] - 1
        self.has_tokens = self.first_tokens <= self.last_tokens
        self.row_counts = np.diff(token_bounds.clip(first, stop))
        """The number of each line's tokens that are in the window."""
        self.closing_rows = self.last_tokens[self.has_tokens & (self.last_tokens < stop)] - first
        """The indices in the window of the tokens that end a line."""

    def repeat_per_token(self, line_values: Array) -> Array:
        """Convert one value for each line to one for each token."""
        return line_values.repeat(self.row_counts)

    def format_tags(self, format_tag: Callable[[str], str]) -> list[Column]:
        """Return one column if the tokens have tags, and none otherwise."""
        if self._tokens.tags is None:
            return []
        names = Column.from_strings(*map(format_tag, self._tokens.tag_names))
        return [names.take(self._tokens.tags[self.rows])]

    def format_confidence(self, prefix: str, suffix: str = "") -> list[Column]:
        """Return one column, with four decimals, if the tokens have confidence."""
        if self._tokens.confidence is None:
            return []
        steps = quantize_confidence(self._tokens.confidence[self.rows])
        return [_get_confidence_table(prefix, suffix).take(steps)]

    def join_columns(
        self,
        opening: Sequence[Column],
        columns: Sequence[Column],
        closing: Column,
        row_counts: Ints | None = None,
    ) -> bytes:
        """For each line, write its `opening`, the `columns` of each of its rows, and `closing`.

        There is one row for each token, unless `row_counts` gives the number in each line.
        """
        row_counts = self.row_counts if row_counts is None else row_counts
        lines = np.arange(len(row_counts))
        opening = [each.mask((lines > 0) | self._is_first) for each in opening]
        closing = closing.mask((lines < lines[-1]) | self._is_last)
        # The frame of a line fills whole rows, so that the slices form a (rows, columns) matrix.
        width, opening_rows = len(columns), -(-len(opening) // len(columns))
        line_rows = row_counts + opening_rows + 1
        line_stops = line_rows.cumsum()
        line_starts = line_stops - line_rows
        token_cells = concatenate_ranges(line_starts + opening_rows, row_counts) * width
        starts, lengths = np.zeros((2, line_stops[-1] * width), np.intp)
        pool, pool_size = [], 0
        for group, cells in (
            (opening, line_starts * width),
            (columns, token_cells),
            ([closing], (line_stops - 1) * width),
        ):
            for offset, column in enumerate(group):
                starts[offset:][cells] = column.starts + pool_size
                lengths[offset:][cells] = column.lengths
                pool.append(column.data)
                pool_size += len(column.data)
        return _concatenate_slices(np.concatenate([*pool, _CELL_PADDING]), starts, lengths)


def join_rows(columns: Sequence[Column]) -> bytes:
    """Concatenate `columns`, which have equally many rows, row by row."""
    data, starts, lengths = zip(*columns, strict=True)
    data_offsets = np.cumsum([0, *map(len, data[:-1])])
    return _concatenate_slices(
        np.concatenate([*data, _CELL_PADDING]),
        (np.column_stack(starts) + data_offsets).ravel(),
        np.column_stack(lengths).ravel(),
    )


@cache
def _get_confidence_table(prefix: str, suffix: str) -> Column:
    return Column.from_strings(*(prefix + text + suffix for text in list_confidence_strings()))


def _concatenate_slices(data: Ints, starts: Ints, lengths: Ints) -> bytes:
    """Join slices of `data`, which ends with `_CELL_PADDING`.

    Each slice is copied as one cell of `_CELL_BYTES`, which costs about as much as one byte. The
    copies run in order, so the next slice overwrites the excess:

        "学习" + excess
               "/v " + excess
                     "中文" + excess
    """
    offsets = np.zeros(len(lengths) + 1, np.intp)
    lengths.cumsum(out=offsets[1:])
    output = np.empty(offsets[-1] + _CELL_BYTES, np.uint8)
    source_cells, output_cells = _view_cells(data), _view_cells(output)
    output_cells[offsets[:-1]] = source_cells[starts]
    if len(long := (lengths > _CELL_BYTES).nonzero()[0]):
        # The other cells of a long slice are aligned to its end, so they have no excess.
        counts = (lengths[long] - 1) // _CELL_BYTES
        shifts = lengths[long].repeat(counts)
        shifts -= concatenate_ranges(np.ones_like(counts), counts) * _CELL_BYTES
        cells = source_cells[starts[long].repeat(counts) + shifts]
        output_cells[offsets[long].repeat(counts) + shifts] = cells
    return output[:-_CELL_BYTES].tobytes()


def _view_cells(data: Ints) -> Array:
    """Return a view whose item i is the `_CELL_BYTES` bytes from `data[i]` on."""
    return np.ndarray(len(data) - _CELL_BYTES + 1, f"V{_CELL_BYTES}", data, strides=(1,))
