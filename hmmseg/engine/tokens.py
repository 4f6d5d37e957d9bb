"""Tokens as the Python objects that callers receive."""

from collections.abc import Iterator
from itertools import islice, repeat
from typing import NamedTuple

from hmmseg.arrays import Ints
lazy from hmmseg.engine.analyzer import TokenArrays
lazy from hmmseg.engine.pipeline import SegmentedBatch
lazy from hmmseg.engine.short_text import Span

# Bypasses the Python-level constructor of a named tuple.
_create_tuple = tuple.__new__


class Token(NamedTuple):
    """A word and its offsets: `source[start:end] == text`."""

    text: str
    start: int
    end: int
    pos: str | None = None
    confidence: float | None = None


def build_tokens(
    batch: SegmentedBatch, stripped_tokens: TokenArrays, fold: bool = False
) -> Iterator[list[Token]]:
    """Yield the tokens of each text, from those of `batch.stripped`.

    With `fold`, their texts are folded and omit ignorable characters.
    """
    tokens = batch.restore_tokens(stripped_tokens)
    origins: Ints | int = batch.compute_origins(tokens.starts) if len(batch.text_ends) > 1 else 0
    get_tag_name = tokens.tag_names.__getitem__
    columns = (
        (stripped_tokens.fold_text() if fold else tokens).slice_words(),
        (tokens.starts - origins).tolist(),
        (tokens.ends - origins).tolist(),
        repeat(None) if tokens.tags is None else map(get_tag_name, tokens.tags.tolist()),
        repeat(None) if tokens.confidence is None else tokens.confidence.tolist(),
    )
    # A whole batch of tuples at once would leave the cache, and keep the garbage collector busy.
    rows = map(_create_tuple, repeat(Token), zip(*columns, strict=False))
    counts = batch.count_by_text(tokens.starts)
    return map(list, map(islice, repeat(rows), counts.tolist()))


def build_short_tokens(text: str, spans: list[Span]) -> list[Token]:
    """Return the tokens of a short `text`."""
    return [_create_tuple(Token, (text[start:end], start, end, None, None)) for start, end in spans]
