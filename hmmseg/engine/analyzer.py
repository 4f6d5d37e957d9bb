"""The tokens of a batch as flat arrays, with their tags, confidence and filters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hmmseg.arrays import Bools, Floats, Ints, any_in_spans
from hmmseg.engine.decoder import Decoder, Segmentation
from hmmseg.engine.posteriors import REPORTED_INVERSE_TEMPERATURE_SCALE, Posteriors
from hmmseg.model.storage import Model
from hmmseg.text.characters import NEWLINE, mark_content_characters, slice_spans, to_text
lazy from hmmseg.engine.matcher import Matcher
lazy from hmmseg.tagging.tagger import tag_tokens
lazy from hmmseg.text.folding import fold_characters

type SpanExpander = Callable[[Segmentation, Ints, Ints], tuple[Ints, Ints]]
"""From the starts and ends of words to those of the additional tokens, such as sub-words."""


@dataclass(frozen=True)
class TokenArrays:
    """Spans of `segmentation.codes`, in order of start. `tags` index `tag_names`."""

    segmentation: Segmentation
    starts: Ints
    ends: Ints
    tags: Ints | None = None
    tag_names: Sequence[str] = ()
    confidence: Floats | None = None

    def slice_words(self) -> list[str]:
        """Return the tokens as strings."""
        codes = self.segmentation.codes
        return slice_spans(to_text(codes), codes, self.starts, self.ends)

    def list_spans(self) -> list[tuple[int, int]]:
        """Return the start and end of each token."""
        return [*zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def fold_text(self) -> TokenArrays:
        """Return the tokens in lower case, half width and simplified characters."""
        codes = fold_characters(self.segmentation.codes, self.segmentation.is_boundary)
        return replace(self, segmentation=self.segmentation._replace(codes=codes))

    def remove_punctuation(self) -> TokenArrays:
        """Return the tokens that hold more than punctuation and symbols."""
        segmentation = self.segmentation
        is_content = mark_content_characters(segmentation.codes, segmentation.character_class)
        return self.compress(any_in_spans(is_content, self.starts, self.ends))

    def compress(self, is_kept: Bools) -> TokenArrays:
        """Return the tokens that `is_kept` marks."""
        return self.take(is_kept.nonzero()[0])

    def take(self, indices: Ints) -> TokenArrays:
        """Return the tokens at `indices`."""
        return replace(
            self,
            starts=self.starts.take(indices),
            ends=self.ends.take(indices),
            tags=None if self.tags is None else self.tags.take(indices),
            confidence=None if self.confidence is None else self.confidence.take(indices),
        )


def compute_line_indices(starts: Ints, line_ends: Ints) -> Ints:
    """Return the line index of each token, given the offsets of the newlines."""
    counts = starts.searchsorted(line_ends)
    counts[1:] -= counts[:-1].copy()
    return np.arange(len(line_ends)).repeat(counts)


class TokenAnalyzer:
    """Adds tags, confidence and further spans to a decoder's tokens."""

    def __init__(self, model: Model, decoder: Decoder) -> None:
        self._model, self._decoder = model, decoder

    def add_tags(self, tokens: TokenArrays) -> TokenArrays:
        """Tag `tokens`, which must be all the words of their text."""
        tags = self.tag_spans(tokens.segmentation.codes, tokens.starts, tokens.ends)
        return replace(tokens, tags=tags, tag_names=self.tag_names)

    def add_confidence(self, tokens: TokenArrays) -> TokenArrays:
        """Add the posterior probability that each token is exactly one word."""
        scale = REPORTED_INVERSE_TEMPERATURE_SCALE
        posteriors = Posteriors(self._decoder, tokens.segmentation, scale)
        return replace(
            tokens, confidence=posteriors.compute_span_probabilities(tokens.starts, tokens.ends)
        )

    def add_spans(self, tokens: TokenArrays, starts: Ints, ends: Ints) -> TokenArrays:
        """Insert spans in order of start. At equal starts, they follow the existing token."""
        tags = tokens.tags
        if tags is not None:
            # A sub-word has no neighbours, so it is tagged as a line of its own.
            lines = np.arange(len(starts))
            tags = np.append(tags, self.tag_spans(tokens.segmentation.codes, starts, ends, lines))
        starts, ends = np.append(tokens.starts, starts), np.append(tokens.ends, ends)
        merged = replace(tokens, starts=starts, ends=ends, tags=tags)
        return merged.take(starts.argsort(kind="stable"))

    def tag_spans(self, codes: Ints, starts: Ints, ends: Ints, lines: Ints | None = None) -> Ints:
        """Return each span's index in `tag_names`. A tag from a word list overrides the model."""
        tables = self._model.tagger
        if lines is None:
            line_ends = (codes == NEWLINE).nonzero()[0]
            # A single line, short or huge, needs no index per token.
            is_single_line = len(line_ends) <= 1
            lines = (
                np.zeros(1, np.intp) if is_single_line else compute_line_indices(starts, line_ends)
            )
        if not self._entry_tags:
            return tag_tokens(tables, codes, starts, ends, lines)
        listed_tags = np.full(len(starts), -1)
        for matcher, entry_tags in self._entry_tags:
            matched_tags = entry_tags[matcher.create_lookup(codes)(starts, ends)]
            listed_tags = np.where(matched_tags >= 0, matched_tags, listed_tags)
        fixed_tags = np.where(listed_tags < len(tables.tags), listed_tags, -1)
        tags = tag_tokens(tables, codes, starts, ends, lines, fixed_tags)
        return np.where(listed_tags >= 0, listed_tags, tags)

    @cached_property
    def tag_names(self) -> list[str]:
        """The model's tags, then those that only the word lists have."""
        listed = (tag for each in self._decoder.word_lists for tag in each.entries.tags if tag)
        return list(dict.fromkeys([*self._model.tagger.tags, *listed]))

    @cached_property
    def _entry_tags(self) -> list[tuple[Matcher, Ints]]:
        """For each word list with tags: each entry's tag or -1, and a last -1 for no entry."""
        tag_indices = {tag: index for index, tag in enumerate(self.tag_names)}
        tables: list[tuple[Matcher, Ints]] = []
        for word_list in self._decoder.word_lists:
            if any(word_list.entries.tags):
                tags = np.array([*(tag_indices.get(tag, -1) for tag in word_list.entries.tags), -1])
                tags[:-1][word_list.banned] = -1
                tables.append((word_list.matcher, tags))
        return tables
