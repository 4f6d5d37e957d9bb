"""Write words between delimiters, with their tags and confidence, without a string for each.

Each character gets a 4-byte slot of UTF-8, which numpy gathers and overwrites as one integer.
A delimiter goes into the last byte of a slot. Removing the padding gives the output:

    e4 b8 ad ff   e6 96 87 20   61 ff ff ff      "中文 a"

The padding byte is 0xFF, which UTF-8 never contains.
"""

from collections.abc import Iterator
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Floats, Ints, compute_run_offsets, concatenate_ranges
from hmmseg.engine.decoder import Segmentation
from hmmseg.text.characters import NEWLINE, CharacterClass, to_text
lazy from hmmseg.engine.analyzer import TokenArrays

_BMP_SIZE = 0x10000  # code points below this leave the last byte of their slot free
_PADDING = 0xFF
_EMPTY_SLOT = np.uint32(0xFFFFFFFF)
_DELIMITER_PLACEHOLDER = b"\xfe"  # UTF-8 never contains this either
_CHUNK_CHARACTERS = 1 << 17
_CHUNK_TOKENS = 1 << 15
_CONFIDENCE_STEPS = 10_000
_CHUNK_BYTES = 1 << 17  # the indices of this many bytes stay in the cache


def render_delimited(segmentation: Segmentation, delimiter: str) -> Iterator[bytes]:
    """Yield UTF-8 in chunks. Line ends are kept, and other whitespace between tokens is dropped."""
    is_line_end = segmentation.codes == NEWLINE
    is_space = segmentation.character_class == CharacterClass.SPACE
    dropped = (is_space & segmentation.is_boundary & ~is_line_end).nonzero()[0]
    has_delimiter = segmentation.is_boundary & ~is_line_end
    has_delimiter[:-1] &= ~is_line_end[1:]
    has_delimiter[dropped] = False
    last_tokens = (dropped - compute_run_offsets(dropped) - 1)[is_line_end.take(dropped + 1)]
    has_delimiter[last_tokens] = False

    encoded = delimiter.encode()
    delimiter_byte = encoded if len(encoded) == 1 else _DELIMITER_PLACEHOLDER
    # Subtracting this from a slot turns its last padding byte into `delimiter_byte`.
    difference = np.uint32((_PADDING - delimiter_byte[0]) << 24)
    for first in range(0, len(has_delimiter), _CHUNK_CHARACTERS):
        chunk = slice(first, first + _CHUNK_CHARACTERS)
        codes = segmentation.codes[chunk]
        slots, full = _encode_slots(codes)
        slots[dropped[slice(*dropped.searchsorted([first, chunk.stop]))] - first] = _EMPTY_SLOT
        differences = has_delimiter[chunk] * difference
        if len(full):  # a full slot is followed by an empty one for its delimiter
            slots = np.insert(slots, full + 1, _EMPTY_SLOT)
            differences = np.insert(differences, full, 0)
        slots -= differences
        data = _strip_padding(slots)
        yield data if len(encoded) == 1 else data.replace(_DELIMITER_PLACEHOLDER, encoded)


class _SuffixTable(NamedTuple):
    """Strings that follow a word."""

    slots: Ints
    """(slots of the longest string, strings)"""
    slot_counts: Ints


def render_annotated(tokens: TokenArrays, delimiter: str) -> Iterator[bytes]:
    """Yield `word/tag/confidence` in chunks, with the parts that `tokens` has."""
    characters, _ = _encode_slots(tokens.segmentation.codes)
    # Line i ends after this many tokens.
    line_ends = tokens.starts.searchsorted((tokens.segmentation.codes == NEWLINE).nonzero()[0])
    closing_tokens, line_end_counts = np.unique(line_ends - 1, return_counts=True)
    if closing_tokens[0] < 0:
        yield b"\n" * int(line_end_counts[0])
        closing_tokens, line_end_counts = closing_tokens[1:], line_end_counts[1:]
    suffixes = _choose_suffixes(tokens, closing_tokens, delimiter)
    blank_lines = closing_tokens.repeat(line_end_counts - 1)  # the token before each

    for first in range(0, len(tokens.starts), _CHUNK_TOKENS):
        chunk = slice(first, first + _CHUNK_TOKENS)
        counts = [table.slot_counts.take(rows[chunk], mode="wrap") for table, rows in suffixes]
        suffix_widths = reduce(np.add, counts)
        widths = tokens.ends[chunk] - tokens.starts[chunk] + suffix_widths
        # Each word is copied with extra slots after it, which its suffixes then overwrite.
        slots = characters.take(concatenate_ranges(tokens.starts[chunk], widths), mode="clip")
        positions = widths.cumsum() - suffix_widths
        for (table, rows), slot_counts in zip(suffixes, counts, strict=True):
            slots[positions] = table.slots[0].take(rows[chunk], mode="wrap")
            for offset in range(1, slot_counts.max()):
                long = (slot_counts > offset).nonzero()[0]
                slots[positions.take(long) + offset] = table.slots[offset].take(rows[chunk][long])
            positions += slot_counts
        if len(blanks := blank_lines[slice(*blank_lines.searchsorted([first, chunk.stop]))]):
            slots = np.insert(slots, positions[blanks - first], characters[-1])
        yield _strip_padding(slots)


def _choose_suffixes(
    tokens: TokenArrays, closing_tokens: Ints, delimiter: str
) -> list[tuple[_SuffixTable, Ints]]:
    """Return the tables of what follows a word, in order, and each token's row in each table."""
    suffixes: list[tuple[_SuffixTable, Ints]] = []
    labels, rows = [""], np.zeros(len(tokens.starts), np.intp)
    if tokens.tags is not None:
        labels, rows = [f"/{name}" for name in tokens.tag_names], tokens.tags.astype(np.intp)
    if tokens.confidence is not None:
        if tokens.tags is not None:
            suffixes.append((_build_suffix_table(labels), rows))
        suffixes.append((_get_confidence_table(), quantize_confidence(tokens.confidence)))
        labels, rows = [""], np.zeros_like(rows)
    # Most tags share one slot with the delimiter or the line end that follows them.
    rows[closing_tokens] += len(labels)
    endings = [label + ending for ending in (delimiter, "\n") for label in labels]
    return [*suffixes, (_build_suffix_table(endings), rows)]


def _build_suffix_table(strings: list[str]) -> _SuffixTable:
    encoded = [string.encode() for string in strings]
    slot_counts = np.array([max(1, -(-len(data) // 4)) for data in encoded])
    row_bytes = 4 * int(slot_counts.max())
    padded = b"".join(data.ljust(row_bytes, b"\xff") for data in encoded)
    slots = np.frombuffer(padded, "<u4").reshape(len(encoded), -1)
    return _SuffixTable(np.ascontiguousarray(slots.T), slot_counts)


@cache
def _get_confidence_table() -> _SuffixTable:
    return _build_suffix_table([f"/{text}" for text in list_confidence_strings()])


def quantize_confidence(probabilities: Floats) -> Ints:
    """Return indices into `list_confidence_strings()`: 0.95 gives 9500."""
    steps: Ints = np.rint(probabilities * _CONFIDENCE_STEPS).astype(np.intp)
    return steps


def list_confidence_strings() -> list[str]:
    """Return "0.0000" to "1.0000"."""
    return [f"{step / _CONFIDENCE_STEPS:.4f}" for step in range(_CONFIDENCE_STEPS + 1)]


def _encode_slots(codes: Ints) -> tuple[Ints, Ints]:
    """Return each character's slot, and the indices of the slots that have no padding."""
    slots, full = _get_slot_table().take(codes, mode="wrap"), (codes >= _BMP_SIZE).nonzero()[0]
    slots[full] = np.frombuffer(to_text(codes[full]).encode(), "<u4")
    return slots, full


def _strip_padding(slots: Ints) -> bytes:
    data = slots.view(np.uint8)
    chunks = (data[first : first + _CHUNK_BYTES] for first in range(0, len(data), _CHUNK_BYTES))
    return b"".join(
        [chunk.take((chunk != _PADDING).nonzero()[0], mode="wrap").data for chunk in chunks]
    )


@cache
def _get_slot_table() -> Ints:
    slots = np.full((_BMP_SIZE, 4), _PADDING, np.uint8)
    for width, (first, stop) in enumerate([(0, 0x80), (0x80, 0x800), (0x800, _BMP_SIZE)], 1):
        data = to_text(np.arange(first, stop)).encode("utf-8", "surrogatepass")
        slots[first:stop, :width] = np.frombuffer(data, np.uint8).reshape(-1, width)
    return slots.view("<u4")[:, 0]
