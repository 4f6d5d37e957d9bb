"""Regroup the lines of one source: into paragraphs, sentences, or pieces of bounded size."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
lazy import unicodedata

lazy import numpy as np

from hmmseg.corpus import files
from hmmseg.corpus.files import Block, LinePiece, check_line_length
lazy from hmmseg.arrays import Ints
lazy from hmmseg.corpus.sentences import split_line

# Cuts, tags and word lists all depend on far less context than this.
_CONTEXT_CHARACTERS = 2000
# The last position at which the rules force a boundary: between punctuation or whitespace and a
# word, where no number or URL can continue.
_LAST_FORCED_BOUNDARY = (
    r"(?s).*(?:[。！？；、\s](?=[一-鿿A-Za-z0-9])|[一-鿿][，,.;:!?：](?=[一-鿿]))"
)


def unwrap_text(text: str) -> str:
    """Join the hard-wrapped lines of `text`, so that each paragraph is one line."""
    lines = re.split(r"\r\n?|\n", text)
    blocks = unwrap_blocks([Block("\n".join([*lines, ""]), "", 1, len(lines))])
    return "".join(block.text for block in blocks).removesuffix("\n")


def unwrap_blocks(blocks: Iterable[Block], *, fragments: bool = False) -> Iterator[Block]:
    """Put each paragraph on one line. A blank line, which is dropped, or an indent starts one.

    With `fragments`, the start of a long paragraph is yielded before its end has been read.
    """
    parts: list[str] = []
    size, first_line, source = 0, 0, ""
    last_character = ""  # of the current paragraph; empty between paragraphs
    for block in blocks:
        paragraphs, line_numbers, source = [], [], block.source
        for line_number, line in enumerate(block.split_lines(), block.first_line):
            line = line.lstrip("\f").rstrip()  # a form feed starts a page; it is no indent
            if last_character and (not line or line[0].isspace()):
                paragraphs.append("".join([*parts, "\n"]))
                line_numbers.append(first_line)
                parts, size, last_character = [], 0, ""
            if not line:
                continue
            if not last_character:
                first_line = line_number
            elif _needs_space(last_character, line[0]):
                parts.append(" ")
            parts.append(line)
            size, last_character = size + len(line), line[-1]
        if paragraphs:
            text = "".join(paragraphs)
            yield Block(text, source, line_numbers[0], len(paragraphs), line_numbers=line_numbers)
        if fragments and size >= files.FRAGMENT_CHARACTERS:
            yield Block("".join(parts), source, first_line, 0)
            parts, size = [], 0
        check_line_length(size, source, first_line)
    if last_character:
        yield Block("".join([*parts, "\n"]), source, first_line, 1)


def _needs_space(left: str, right: str) -> bool:
    """Return whether a line break between `left` and `right` stands for a space."""
    return left not in "-/\u00ad" and not (_is_unspaced(left) or _is_unspaced(right))


def _is_unspaced(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WFH" or character in "—…·"


def split_blocks_into_sentences(blocks: Iterable[Block]) -> Iterator[Block]:
    """Put each sentence on a line of its own. A blank line stays. `blocks` may be fragments."""
    pending, unsettled_size = "", 0
    for block in blocks:
        pending += block.text
        if not block.line_count and len(pending) < 2 * unsettled_size:
            continue  # rescanning an endless sentence at every fragment would take quadratic time
        block, pending = block._replace(text=pending), ""
        lines = block.split_lines() if block.line_count else [block.text]
        pieces_by_line = [*map(split_line, lines)]
        pieces = [*chain.from_iterable(pieces_by_line)]
        counts = np.fromiter(map(len, pieces_by_line), np.intp)
        line_numbers = np.repeat(block.get_line_numbers() or [block.first_line], counts)
        count = len(pieces) if block.line_count else _count_settled_sentences(pieces)
        if pending := "".join(pieces[count:]).lstrip():
            check_line_length(len(pending), block.source, block.first_line)
        unsettled_size = len(pending)
        if count:
            yield block._replace(
                text="\n".join([*map(str.strip, pieces[:count]), ""]),
                line_count=count,
                line_numbers=line_numbers[:count].tolist(),
                unspaced_lines=_find_unspaced_sentences(pieces[: count + 1], line_numbers),
            )


def _find_unspaced_sentences(pieces: list[str], line_numbers: Ints) -> list[int]:
    """Return the indices of the `pieces` that the next piece of their line directly follows."""
    indices = (np.diff(line_numbers[: len(pieces)]) == 0).nonzero()[0].tolist()
    return [i for i in indices if not (pieces[i][-1].isspace() or pieces[i + 1][0].isspace())]


def _count_settled_sentences(pieces: list[str]) -> int:
    """Count the sentences of a fragment that the rest of the line cannot change.

    Splitting resumes after them, so it prefers a position outside straight quotation marks.
    """
    remaining = sum(map(len, pieces))
    count = balanced_count = quote_count = 0
    for piece in pieces:
        if (remaining := remaining - len(piece)) < _CONTEXT_CHARACTERS:
            break
        count += 1
        quote_count += piece.count('"')
        if quote_count % 2 == 0:
            balanced_count = count
    return balanced_count or count


def cut_long_lines(blocks: Iterable[Block]) -> Iterator[Block]:
    """Convert fragments to pieces that end at forced boundaries, with context on both sides."""
    pending: list[str] = []
    pending_size = start = line_offset = 0
    for block in blocks:
        if not block.line_count:
            pending.append(block.text)
            # The next piece ends in the new text, which keeps the search linear.
            limit = max(0, len(block.text) - _CONTEXT_CHARACTERS)
            if not (match := re.compile(_LAST_FORCED_BOUNDARY).match(block.text, 0, limit)):
                pending_size += len(block.text)
                check_line_length(pending_size, block.source, block.first_line)
                continue
            text, stop = "".join(pending), pending_size + match.end()
            piece = LinePiece(start, stop, line_offset, is_last=False)
            yield block._replace(text=f"{text[: stop + _CONTEXT_CHARACTERS]}\n", piece=piece)
            dropped_size = max(0, stop - _CONTEXT_CHARACTERS)
            pending, pending_size = [text[dropped_size:]], len(text) - dropped_size
            start, line_offset = stop - dropped_size, line_offset + dropped_size
        elif pending:
            end = block.text.index("\n") + 1
            text = "".join([*pending, block.text[:end]])
            piece = LinePiece(start, len(text), line_offset, is_last=True)
            pending, pending_size, start, line_offset = [], 0, 0, 0
            yield Block(text, block.source, block.first_line, 1, piece=piece)
            if numbers := block.get_line_numbers()[1:]:
                text = block.text[end:]
                yield Block(text, block.source, numbers[0], len(numbers), line_numbers=numbers)
        else:
            yield block
