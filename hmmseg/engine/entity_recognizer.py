"""Entities among segmented words: those that the model finds, and those of the dictionary."""

from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Ints, concatenate_ranges
from hmmseg.corpus.formats import ENTITY_TYPE_BY_TAG
from hmmseg.engine.analyzer import compute_line_indices
from hmmseg.engine.word_lists import Dictionary
from hmmseg.model.idf import hash_words
from hmmseg.model.storage import Model
from hmmseg.tagging.entities import find_entities
from hmmseg.tagging.entity_features import EntityFeatures
from hmmseg.tagging.features import TokenSequence, build_token_sequence
from hmmseg.text.characters import NEWLINE, to_text
lazy from hmmseg.tagging.short_text import MAX_WORDS, ShortTextTagger

TAG_BY_ENTITY_TYPE = {"PER": "nr", "LOC": "ns", "ORG": "nt"}
_COMMON_WORD_COUNT = 30_000
_EMPTY = np.empty(0, np.intp)
_SINGLE_LINE = np.zeros(1, np.intp)


class EntitySpans(NamedTuple):
    """Sorted, disjoint character spans. `types` indexes `EntityRecognizer.types` and `.tags`."""

    starts: Ints
    ends: Ints
    types: Ints


NO_SPANS = EntitySpans(_EMPTY, _EMPTY, _EMPTY)


class EntityRecognizer:
    """Threads can share one."""

    def __init__(self, model: Model, dictionary: Dictionary | None) -> None:
        """Raise ModelError if `model` has no entity model."""
        self._model, self._tables, self._dictionary = model, model.entities, dictionary
        self._features = EntityFeatures(
            self._tables.tagger or model.tagger, self._tables.word_classes
        )
        self.types = [*dict.fromkeys([*self._tables.types, *TAG_BY_ENTITY_TYPE])]
        self.tags = [TAG_BY_ENTITY_TYPE.get(name, name) for name in self.types]
        """The part of speech of each type."""
        self._entry_types = self._compute_entry_types(dictionary) if dictionary else _EMPTY

    def _compute_entry_types(self, dictionary: Dictionary) -> Ints:
        """Return each entry's type or -1, and a last -1 for a word that is no entry."""
        indices = {tag: self.types.index(name) for tag, name in ENTITY_TYPE_BY_TAG.items()}
        indices |= {name: index for index, name in enumerate(self.types)}
        entry_types = np.array([*map(indices.get, dictionary.entries.tags, repeat(-1)), -1])
        entry_types[:-1][dictionary.banned] = -1
        return entry_types

    def find_spans(
        self, codes: Ints, starts: Ints, ends: Ints, lines: Ints | None = None
    ) -> EntitySpans:
        """Find entities among all the words of a text. `lines` overrides their line numbers."""
        if not len(starts):
            return NO_SPANS
        return self.find_in_sequence(self.build_sequence(codes, starts, ends, lines))

    @cached_property
    def short_tagger(self) -> ShortTextTagger | None:
        """Finds the tags and the entities of one short line, if the model and settings allow it."""
        if self._dictionary or self._tables.tagger or self._features.tagger.context is None:
            return None
        return ShortTextTagger(self._tables, self._features, self._list_common_words)

    def _list_common_words(self) -> list[str]:
        """Return the words of the model's corpus that have the lowest IDF."""
        if not (idf := self._model.idf):
            return []
        words = self._model.vocabulary.corpus_text.split()
        order = idf.get_levels(hash_words(words)).argsort(kind="stable")
        return [words[index] for index in order[:_COMMON_WORD_COUNT].tolist()]

    def tag_short_line(
        self, codes: Ints, starts: Ints, ends: Ints
    ) -> tuple[Ints, EntitySpans] | None:
        """Return the model's tags and the entities, or None unless the words are one short line."""
        if not 0 < len(starts) <= MAX_WORDS or not (tagger := self.short_tagger):
            return None
        text, word_spans = to_text(codes), [*zip(starts.tolist(), ends.tolist(), strict=True)]
        if text.find("\n", 0, word_spans[-1][1]) >= 0:
            return None
        rows = tagger.join_rows([text[start:end] for start, end in word_spans])
        entity_starts, entity_ends, words = tagger.find_entities(rows, text, word_spans)
        spans = (
            EntitySpans(entity_starts, entity_ends, words.types) if len(words.types) else NO_SPANS
        )
        return np.array(tagger.choose_tags(rows)), spans

    def build_sequence(
        self, codes: Ints, starts: Ints, ends: Ints, lines: Ints | None = None
    ) -> TokenSequence:
        """Look up one or more words in the tagger that the entity features read."""
        if lines is None:
            line_ends = (codes == NEWLINE).nonzero()[0]
            lines = compute_line_indices(starts, line_ends) if len(line_ends) > 1 else _SINGLE_LINE
        return build_token_sequence(self._features.tagger, codes, starts, ends, lines)

    def find_in_sequence(self, sequence: TokenSequence) -> EntitySpans:
        """Find the entities in a result of `build_sequence`."""
        if not self._dictionary:
            starts, ends, words = find_entities(self._tables, self._features, sequence, None)
            return EntitySpans(starts, ends, words.types)

        entries = self._dictionary.matcher.create_lookup(sequence.codes)(
            sequence.starts, sequence.ends
        )
        listed = (self._entry_types[entries] >= 0).nonzero()[0]
        starts, ends, words = find_entities(self._tables, self._features, sequence, listed)
        # An entry stays whole, so trimming is undone in one.
        starts = np.where(entries[words.firsts] >= 0, sequence.starts[words.firsts], starts)
        ends = np.where(entries[words.lasts] >= 0, sequence.ends[words.lasts], ends)
        spans = np.append(
            [starts, ends, words.types],
            [sequence.starts[listed], sequence.ends[listed], self._entry_types[entries[listed]]],
            axis=1,
        )
        return EntitySpans(*spans[:, spans[0].argsort()])


def merge_entities(starts: Ints, ends: Ints, spans: EntitySpans) -> tuple[Ints, Ints, Ints]:
    """Return token starts, ends and types (-1 for no entity), with each entity as one token.

    A word that an entity starts or ends in is split there.
    """
    size = int(ends[-1]) + 1 if len(ends) else 0
    is_start, is_end = np.zeros((2, size), bool)
    is_start[starts], is_end[ends] = True, True
    is_end[spans.starts] |= ~is_start[spans.starts]
    is_start[spans.ends] |= ~is_end[spans.ends]
    is_start[spans.starts], is_end[spans.ends] = True, True
    interior = concatenate_ranges(spans.starts + 1, spans.ends - spans.starts - 1)
    is_start[interior], is_end[interior] = False, False
    starts, ends = is_start.nonzero()[0], is_end.nonzero()[0]
    types = np.full(len(starts), -1)
    types[starts.searchsorted(spans.starts)] = spans.types
    return starts, ends, types
