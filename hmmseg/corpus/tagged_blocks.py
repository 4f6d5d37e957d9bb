"""Parse a block of `word/tag` lines with numpy, without a Python string per word.

A line is *regular* if each of its tokens is a word, a separator and a tag of at most eight
characters. The other lines, such as those with compounds, go through the general parser.
"""

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from hmmseg.arrays import Ints, concatenate_ranges
from hmmseg.corpus.files import BOM, Block
from hmmseg.corpus.formats import LINE_ID, TAG, Lines, Sentence
from hmmseg.corpus.labeled_text import LabeledText, SourceInfo, number_tags
from hmmseg.text.characters import NEWLINE, to_code_points

_WHITESPACE, _SEPARATOR, _IRREGULAR = 1, 2, 3
_LAST_WHITESPACE = 0x3000
_ROLES = np.zeros(ord(BOM) + 2, np.uint8)
_ROLES[[code for code in range(_LAST_WHITESPACE + 1) if chr(code).isspace()]] = _WHITESPACE
_ROLES[to_code_points("/_")] = _SEPARATOR
_ROLES[to_code_points(f"[]{{\0{BOM}")] = _IRREGULAR
_KEY_BYTES = 8
_KEY_MASKS = (255 * np.tri(_KEY_BYTES + 1, _KEY_BYTES, -1, np.uint8)).view(np.uint64).ravel()
_LEADING_LINE_ID = re.compile(rf"\n[^\S\n]*{LINE_ID}")


def parse_tagged_block(
    block: Block, source: SourceInfo, parse_lines: Callable[[Lines], Iterable[Sentence]]
) -> tuple[LabeledText, Ints]:
    """Return the lines of `block` that have words, and their line numbers."""
    codes = to_code_points(_LEADING_LINE_ID.sub("\n", f"\n{block.text}"))[1:]
    text, regular_lines, irregular_lines = _parse_regular_lines(codes, source)
    line_numbers = regular_lines + block.first_line
    if len(irregular_lines):
        lines = block.split_lines()
        numbered_lines = [(block.first_line + i, lines[i]) for i in irregular_lines.tolist()]
        sentences = [sentence for sentence in parse_lines(numbered_lines) if sentence.words]
        text = LabeledText.concatenate([text, LabeledText.from_sentences(sentences, source)])
        line_numbers = np.append(line_numbers, np.array([each.line for each in sentences], np.intp))
        order = line_numbers.argsort()
        starts, lengths = text.compute_line_spans()
        text = text.select(concatenate_ranges(starts[order], lengths[order]))
        line_numbers = line_numbers[order]
    return _order_tags(text), line_numbers


def _parse_regular_lines(codes: Ints, source: SourceInfo) -> tuple[LabeledText, Ints, Ints]:
    """Return the regular lines, their indices, and the indices of the irregular lines."""
    roles = _ROLES.take(codes, mode="clip")
    starts, ends = np.diff(roles == _WHITESPACE, prepend=True).nonzero()[0].reshape(-1, 2).T
    separators = np.append(-1, (roles == _SEPARATOR).nonzero()[0])
    word_ends = separators.take(separators.searchsorted(ends) - 1)
    tag_lengths = ends - word_ends - 1
    tag_lengths[(word_ends <= starts) | (tag_lengths > _KEY_BYTES)] = 0
    tags, tag_names = _factorize_tags(codes, word_ends + 1, tag_lengths)

    newlines = (codes == NEWLINE).nonzero()[0]
    token_counts = np.diff(starts.searchsorted(newlines), prepend=0)
    is_irregular = np.zeros(len(newlines), bool)
    is_irregular[newlines.searchsorted(starts[tags == 0])] = True
    is_irregular[newlines.searchsorted((roles == _IRREGULAR).nonzero()[0])] = True
    is_regular = ~is_irregular & (token_counts > 0)

    # Each regular line's newline becomes a word of length 1 without a tag.
    is_kept, line_ends = is_regular.repeat(token_counts), token_counts[is_regular].cumsum()
    lengths = np.insert((word_ends - starts)[is_kept], line_ends, 1)
    starts = np.insert(starts[is_kept], line_ends, newlines[is_regular])
    tags = np.insert(tags[is_kept], line_ends, 0).repeat(lengths)
    probabilities = np.zeros(len(tags), np.float16)
    probabilities[lengths.cumsum() - 1] = 1
    word_codes = codes.take(concatenate_ranges(starts, lengths))
    text = LabeledText(word_codes, probabilities, tags, tag_names, source)
    return text, is_regular.nonzero()[0], is_irregular.nonzero()[0]


def _factorize_tags(codes: Ints, starts: Ints, lengths: Ints) -> tuple[Ints, tuple[str, ...]]:
    """Return each span's tag index, which is 0 if the span is not a tag, and the tag names."""
    data = np.append(np.minimum(codes, 255).astype(np.uint8), np.zeros(_KEY_BYTES, np.uint8))
    # With a stride of one byte, item i holds the eight characters from offset i.
    windows = np.ndarray(len(codes), np.uint64, data, strides=1)
    keys = windows[starts] & _KEY_MASKS.take(lengths)
    distinct_keys = np.unique(keys)
    names = [
        key.to_bytes(_KEY_BYTES, sys.byteorder).rstrip(b"\0").decode("latin-1")
        for key in distinct_keys.tolist()
    ]
    tag_indices = number_tags(name for name in names if re.fullmatch(TAG, name))
    indices = np.array([tag_indices.get(name, 0) for name in names], np.uint8)
    return indices.take(distinct_keys.searchsorted(keys)), tuple(tag_indices)


def _order_tags(text: LabeledText) -> LabeledText:
    """Number the tags that occur in order of first occurrence, as `from_sentences` does."""
    data = text.tags.tobytes()
    offsets = {name: data.find(index) for index, name in enumerate(text.tag_names)}
    used = number_tags(
        sorted((name for name in offsets if offsets[name] >= 0), key=offsets.__getitem__)
    )
    tags = text.renumber_tags(dict.fromkeys(text.tag_names, 0) | used)
    return replace(text, tags=tags, tag_names=tuple(used))
