"""Find the strings that a corpus segments in two ways beside the same word.

A string may rightly be segmented in two ways, as 才能 is, but then its neighbors differ too.
"""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from hmmseg.arrays import HASH_MULTIPLIER, Bools, Ints, any_in_spans, find_run_starts
from hmmseg.corpus.labeled_text import LabeledText
from hmmseg.corpus.reader import SourceLocation
from hmmseg.tables.hashing import SpanHasher
from hmmseg.text.characters import NEWLINE, to_text
from hmmseg.text.rules import mark_rule_decided_words

_MAX_WORDS = 4
_MAX_LENGTH = 16
_MAX_REPORTED = 10
_MAX_LOCATIONS = 5


class _Runs(NamedTuple):
    """Every short run of words within a line, in the order of the text."""

    starts: Ints
    ends: Ints
    strings: Ints
    boundary_masks: Ints
    """A bit for each boundary inside the string."""
    neighbors: tuple[Ints, Ints]


class _Occurrence(NamedTuple):
    undisputed: bool
    line: int


def find_contradictions(text: LabeledText, locations: list[SourceLocation]) -> dict[str, Any]:
    """Return their count and the most severe ones. `locations` has one item for each line."""
    runs = _collect_runs(text)
    left, right = (
        _mark_disputed(runs.strings + HASH_MULTIPLIER * side, runs.boundary_masks)
        for side in runs.neighbors
    )
    disputed = left | right
    chosen = np.isin(runs.strings, runs.strings[disputed]).nonzero()[0]
    lines = (text.codes == NEWLINE).nonzero()[0].searchsorted(runs.starts)
    columns = (
        each[chosen].tolist()
        for each in (runs.starts, runs.ends, runs.boundary_masks, ~disputed, lines)
    )
    whole = to_text(text.codes)
    found: dict[str, dict[str, list[_Occurrence]]] = {}
    for start, end, boundary_masks, *occurrence in zip(*columns, strict=True):
        string = whole[start:end]
        words = "".join(
            " " * (boundary_masks >> offset & 1) + each for offset, each in enumerate(string)
        )
        found.setdefault(string, {}).setdefault(words, []).append(_Occurrence(*occurrence))

    def compute_severity(variants: dict[str, list[_Occurrence]]) -> tuple[int, int]:
        counts = sorted(
            sum(not occurrence.undisputed for occurrence in occurrences)
            for occurrences in variants.values()
        )
        return sum(counts[:-1]), counts[-1]

    # The result is stored in the model, which must hold no address or long number.
    public = compress(found.values(), ~mark_rule_decided_words([*found]))
    worst = sorted(public, key=compute_severity, reverse=True)[:_MAX_REPORTED]
    return {
        "count": len(found),
        "worst": [_describe_variants(variants, locations) for variants in worst],
    }


def _collect_runs(text: LabeledText) -> _Runs:
    starts, ends = text.compute_word_spans()
    first = np.arange(len(starts)).repeat(_MAX_WORDS)
    last = first + np.tile(np.arange(_MAX_WORDS), len(starts))
    first, last = first[last < len(starts)], last[last < len(starts)]
    lengths = ends[last] - starts[first]
    usable = (lengths > 1) & (lengths <= _MAX_LENGTH)
    usable &= ~any_in_spans(text.codes == NEWLINE, starts[first], ends[last])
    first, last = first[usable], last[usable]
    boundary_masks = np.zeros(len(first), np.int32)
    for word in range(_MAX_WORDS - 1):
        inner = (first + word < last).nonzero()[0]
        boundary_masks[inner] |= 1 << ends[first[inner] + word] - starts[first[inner]]
    hasher = SpanHasher(text.codes)
    words, spans = hasher.compute_keys(starts, ends), (starts[first], ends[last])
    return _Runs(
        *spans, hasher.compute_keys(*spans), boundary_masks, (words[first - 1], words[last + 1])
    )


def _mark_disputed(contexts: Ints, boundary_masks: Ints) -> Bools:
    """Mark the runs of each context whose runs differ, and have no boundary in common.

    With a boundary in common, the disagreement is over a shorter string, which is found too.
    """
    order = contexts.argsort()
    groups, boundary_masks = find_run_starts(contexts[order]), boundary_masks[order]
    some, common = (
        np.bitwise_or.reduceat(boundary_masks, groups),
        np.bitwise_and.reduceat(boundary_masks, groups),
    )
    marks = np.empty(len(order), bool)
    marks[order] = ((some != 0) & (common == 0)).repeat(np.diff(groups, append=len(order)))
    return marks


def _describe_variants(
    variants: dict[str, list[_Occurrence]], locations: list[SourceLocation]
) -> list[dict[str, Any]]:
    """Put the commonest variant first. Of its lines, show those in a disputed context first."""
    described = []
    for words, occurrences in sorted(variants.items(), key=lambda variant: -len(variant[1])):
        lines = [*dict.fromkeys(occurrence.line for occurrence in sorted(occurrences))]
        shown = [[*locations[line]] for line in sorted(lines[:_MAX_LOCATIONS])]
        described.append(
            {"words": words, "count": len(occurrences), "line_count": len(lines), "lines": shown}
        )
    return described
