"""Report which rule, dictionary entry or model decided each boundary of a text."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hmmseg.engine.decoder import Decoder, Segmentation
from hmmseg.engine.matcher import Matcher
from hmmseg.engine.pipeline import Engine
from hmmseg.engine.posteriors import REPORTED_INVERSE_TEMPERATURE_SCALE, Posteriors
from hmmseg.engine.word_lists import filter_aligned_matches
from hmmseg.model.edge_scores import TAGS
from hmmseg.text import constraints


class Step(NamedTuple):
    """One character, and the possible boundary after it."""

    character: str
    tag: str
    """B, M, E or S."""
    cut: bool
    probability: float
    """The posterior probability of a boundary."""
    reason: str
    """"model", or the rule or dictionary entry that decided it."""


def explain(engine: Engine, text: str) -> list[Step]:
    """Return a step for each character."""
    batch = engine.segment_batch([text])
    stripped = batch.stripped.segmentation
    reasons = _list_reasons(engine.decoder, stripped)
    posteriors = Posteriors(engine.decoder, stripped, REPORTED_INVERSE_TEMPERATURE_SCALE)
    probabilities = posteriors.compute_boundary_probabilities()
    if ignorable := batch.ignorable:
        probabilities = ignorable.spread(probabilities)
        reasons = ignorable.spread(np.array(reasons, object)).tolist()
        for base in (ignorable.indices[ignorable.is_attached] - 1).tolist():
            probabilities[base], reasons[base] = 0, constraints.REASONS[constraints.MARK]
    if text:
        reasons[len(text) - 1] = "end of text"
    # Index -1 is the final line end, whose boundary also serves as the one before the text.
    bits = batch.segmentation.is_boundary.tolist()
    return [
        Step(character, TAGS[2 * bits[i - 1] + bits[i]], bits[i], probabilities.item(i), reasons[i])
        for i, character in enumerate(text)
    ]


def _list_reasons(decoder: Decoder, segmentation: Segmentation) -> list[str]:
    is_boundary, codes = segmentation.is_boundary, segmentation.boundary_constraints.tolist()
    reasons = [constraints.REASONS.get(code, "model") for code in codes]
    if hints := decoder.hints:
        for start, end, entry in _iter_matches(hints.matcher, segmentation):
            for index in range(start, end - 1):
                if codes[index] == constraints.FREE:
                    reasons[index] += f", hint {hints.entries.words[entry]}"
    if dictionary := decoder.dictionary:
        for start, end, entry in _iter_matches(dictionary.matcher, segmentation):
            inner_codes = codes[start : end - 1]
            if dictionary.banned[entry]:
                decided = [
                    i for i, code in enumerate(inner_codes, start) if code == constraints.BANNED
                ]
            else:
                is_token = is_boundary[start - 1] and is_boundary[end - 1]
                is_applied = is_token and set(inner_codes) <= {constraints.ENTRY}
                decided = list(range(start - 1, end)) if is_applied else []
            for index in decided:
                reasons[index] += ", " if ": " in reasons[index] else ": "
                reasons[index] += dictionary.entries.words[entry]
    return reasons


def _iter_matches(matcher: Matcher, segmentation: Segmentation) -> Iterator[tuple[int, int, int]]:
    """Yield (start, end, entry index) of each match that the rules allow."""
    matches = matcher.find(segmentation.codes)
    for length, starts, entries in filter_aligned_matches(matches, segmentation.rule_constraints):
        for start, entry in zip(starts.tolist(), entries.tolist(), strict=True):
            yield start, start + length, entry
