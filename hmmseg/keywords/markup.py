"""The parts of a post or a web page that are neither keywords nor counted words.

They are addresses, HTML tokens, @mentions, [emoticons] and the marks around a #hashtag#.
"""

import numpy as np

from hmmseg.arrays import Ints, concatenate_ranges
from hmmseg.text import constraints
from hmmseg.text.scanning import iter_matches

# A mark after a letter or a digit belongs to an address or a name: a@b.cn, C#.
_MENTION = r"{0}(?<![A-Za-z0-9]{0})[\w-]{{1,30}}"
_HASHTAG = r"{0}(?<![A-Za-z0-9&]{0})\w(?:[^\s#＃，。；]{{0,63}}{0})?"
_EMOTICON = r"\[(?:[A-Za-z]{0,4}[一-鿿]{1,5}[A-Za-z]{0,4}|[A-Za-z]{2,8})\]"
_EXCLUDED_PATTERNS = {"[": _EMOTICON} | {mark: _MENTION.format(mark) for mark in "@＠"}
_HASHTAG_PATTERNS = {mark: _HASHTAG.format(mark) for mark in "#＃"}
_INITIALS = *_EXCLUDED_PATTERNS, *_HASHTAG_PATTERNS
_EXCLUDED_CONSTRAINTS = constraints.ADDRESS, constraints.MARKUP


def has_markup(text: str, constraint_bytes: bytes) -> bool:
    """Return whether `strip_markup` may change a span, given the boundary constraints of `text`."""
    return any(map(text.__contains__, _INITIALS)) or any(
        map(constraint_bytes.__contains__, _EXCLUDED_CONSTRAINTS)
    )


def strip_markup(
    text: str, boundary_constraints: Ints, starts: Ints, ends: Ints
) -> tuple[Ints, Ints]:
    """Return the token spans without hashtag marks. An address or markup becomes an empty span."""
    constraint_bytes = boundary_constraints.tobytes()
    if not has_markup(text, constraint_bytes):
        return starts, ends
    # The rules may join a mark to a Latin word: "#我爱AI#" ends with the token `AI#`.
    marks = [
        offset
        for start, end in _find_spans(_HASHTAG_PATTERNS, text)
        for offset in (start, end - 1)
        if text[offset] in _HASHTAG_PATTERNS
    ]
    if marks and len(starts):
        starts, ends = starts.copy(), ends.copy()
        starts[_find_tokens(starts, ends, starts, np.array(marks))] += 1
        ends[_find_tokens(starts, ends, ends, np.array(marks) + 1)] -= 1

    excluded = []
    if spans := _find_spans(_EXCLUDED_PATTERNS, text):
        firsts, stops = starts.searchsorted(np.array(spans).T)
        excluded.append(concatenate_ranges(firsts, stops - firsts))
    present = [each for each in _EXCLUDED_CONSTRAINTS if each in constraint_bytes]
    for constraint in present if len(starts) else ():
        offsets = (boundary_constraints == constraint).nonzero()[0]
        excluded.append(_find_tokens(starts, ends, starts, offsets))
    if excluded:
        tokens, ends = np.concatenate(excluded), ends.copy()
        ends[tokens] = starts[tokens]
    return starts, ends


def _find_spans(patterns: dict[str, str], text: str) -> list[tuple[int, int]]:
    """Return the matches of `patterns`, whose keys are their first characters."""
    return [
        match.span()
        for initial, pattern in patterns.items()
        if initial in text
        for match in iter_matches(pattern, initial, text)
    ]


def _find_tokens(starts: Ints, ends: Ints, edges: Ints, offsets: Ints) -> Ints:
    """Return the tokens of several characters whose item in `edges` is one of `offsets`."""
    tokens = np.minimum(edges.searchsorted(offsets), len(edges) - 1)
    found: Ints = tokens[(edges[tokens] == offsets) & (ends[tokens] - starts[tokens] > 1)]
    return found
