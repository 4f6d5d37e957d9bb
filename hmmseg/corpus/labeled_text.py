"""Labeled text as flat arrays: word boundaries, parts of speech and named entities."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from hmmseg.arrays import Bools, Floats, Ints, concatenate_ranges
from hmmseg.corpus.formats import ENTITY_TYPE_BY_TAG, Sentence, is_split_name
from hmmseg.errors import InputError
from hmmseg.text.characters import NEWLINE, pack_words, to_text

MAX_TAGS = 180
MAX_ENTITY_TYPES = 120
NO_TAG = ""
"""The tag of newlines and untagged words. Its index is 0."""

_HELD_OUT_RUN_COUNT = 5


class SourceInfo(NamedTuple):
    """The corpus that a text was read from."""

    name: str
    format: str
    by_teacher: bool = False
    is_segmented: bool = True
    """False if the only known word boundaries are whitespace, as in character-level BIO."""
    marks_entities: bool = False
    """True if the corpus labels all its entities, so that unlabeled text is not an entity."""


class EntityAnnotation(IntEnum):
    """Where the entities of a text come from, in order of reliability."""

    NONE = 0
    NAME_TAGS = 1
    """Derived from parts of speech such as `nr`, so an entity of several words is missed."""
    COMPOUNDS = 2
    """Name tags, and bracketed compounds such as `[中国/ns 政府/n]nt`."""
    EXPLICIT = 3


class EntitySpans(NamedTuple):
    """Sorted, disjoint character spans. `types` holds indices into `type_names`."""

    starts: Ints
    ends: Ints
    types: Ints
    type_names: tuple[str, ...]


@dataclass(frozen=True)
class LabeledText:
    """Lines without spaces, each ending in a newline. The arrays have one item per character."""

    codes: Ints
    probabilities: Floats
    """The probability of a word boundary after the character. A corpus gives 0 or 1."""
    tags: Ints
    """The index in `tag_names` of the part of speech of the character's word."""
    tag_names: tuple[str, ...]
    source: SourceInfo
    entity_labels: Ints | None = None
    """0 outside marked entities. Type index t gives 2t + 1 at the start, then 2t + 2."""
    entity_types: tuple[str, ...] = ()

    @classmethod
    def from_sentences(cls, sentences: Iterable[Sentence], source: SourceInfo) -> Self:
        """Pack sentences, each of which has at least one word."""
        words: list[str] = []
        tags: list[str] = []
        entities: list[tuple[int, int, int, str]] = []
        for sentence in sentences:
            if sentence.entities:
                entities += [(len(words), *entity) for entity in sentence.entities]
            words += sentence.words
            words.append("\n")
            tags += sentence.tags or [NO_TAG] * len(sentence.words)
            tags.append(NO_TAG)
        codes, starts, ends = pack_words(words)
        probabilities = np.zeros(len(codes), np.float16)
        probabilities[ends - 1] = 1
        tag_indices = number_tags(tags)
        word_tags = np.fromiter(map(tag_indices.__getitem__, tags), np.uint8, len(tags))
        text = cls(codes, probabilities, word_tags.repeat(ends - starts), (*tag_indices,), source)
        if not entities:
            return text
        first_words, entity_starts, entity_ends, names = zip(*entities, strict=True)
        type_names, types = np.unique(names, return_inverse=True)
        offsets = starts.take(first_words)
        return text._store_entities(
            EntitySpans(
                offsets + entity_starts, offsets + entity_ends, types, (*type_names.tolist(),)
            )
        )

    @classmethod
    def concatenate(cls, texts: Iterable[LabeledText]) -> Self:
        """Concatenate texts. The result has the `source` of the first."""
        parts = list(texts)
        tag_indices = number_tags(name for part in parts for name in part.tag_names)
        types = tuple(dict.fromkeys(name for part in parts for name in part.entity_types))
        return cls(
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.renumber_tags(tag_indices) for part in parts]),
            tuple(tag_indices),
            parts[0].source,
            np.concatenate([part._renumber_entities(types) for part in parts]) if types else None,
            types,
        )

    @cached_property
    def is_boundary(self) -> Bools:
        """Whether a word boundary after each character is more likely than not."""
        return self.probabilities > 0.5

    def renumber_tags(self, tag_indices: dict[str, int]) -> Ints:
        """Return `tags` in the numbering `tag_indices`, which has all of `tag_names`."""
        return np.array([tag_indices[name] for name in self.tag_names], np.uint8)[self.tags]

    def compute_edges(self) -> Ints:
        """Return each character's edge index: its boundary bit and the two before it."""
        bits = np.append([True, True], self.is_boundary).view(np.uint8)
        edges: Ints = bits[:-2] * 4 + bits[1:-1] * 2 + bits[2:]
        return edges

    def compute_word_spans(self) -> tuple[Ints, Ints]:
        """Return each word's start and end. A newline is a word."""
        ends = self.is_boundary.nonzero()[0] + 1
        return np.append(0, ends[:-1]), ends

    def compute_line_spans(self) -> tuple[Ints, Ints]:
        """Return each line's start, and its length including the newline."""
        ends = (self.codes == NEWLINE).nonzero()[0] + 1
        lengths = np.diff(ends, prepend=0)
        return ends - lengths, lengths

    def mark_held_out(self) -> Bools:
        """Mark the characters of the validation lines.

        They form a few long runs, because adjacent lines share words, which inflates scores.
        """
        starts, lengths = self.compute_line_spans()
        line_count = len(starts)
        period = 100 if line_count > 100_000 else 20 if line_count > 5000 else 5
        run_indices = np.arange(line_count) * period * _HELD_OUT_RUN_COUNT // line_count
        is_held_out = run_indices % period == period - 1
        is_held_out[-1] |= line_count > 1
        mask = np.zeros(len(self.codes), bool)
        mask[concatenate_ranges(starts[is_held_out], lengths[is_held_out])] = True
        return mask

    def select(self, index: Bools | Ints | slice) -> Self:
        """Keep the characters at `index`, which must form whole lines."""
        return replace(
            self,
            codes=self.codes[index],
            probabilities=self.probabilities[index],
            tags=self.tags[index],
            entity_labels=None if self.entity_labels is None else self.entity_labels[index],
        )

    def iter_chunks(self, size: int) -> Iterator[Self]:
        """Yield runs of whole lines, of about `size` characters each."""
        starts, _ = self.compute_line_spans()
        offsets = [0, *starts[1:][np.diff(starts // size) > 0].tolist(), len(self.codes)]
        return (self.select(slice(start, end)) for start, end in pairwise(offsets))

    @property
    def entity_annotation(self) -> EntityAnnotation:
        """Where `find_entities` takes its spans from."""
        if self.source.marks_entities:
            return EntityAnnotation.EXPLICIT
        if ENTITY_TYPE_BY_TAG.keys().isdisjoint(self.tag_names):
            return EntityAnnotation.NONE
        return EntityAnnotation.COMPOUNDS if self.entity_types else EntityAnnotation.NAME_TAGS

    def find_entities(self) -> EntitySpans:
        """Return the marked entities. Unless they are EXPLICIT, add those that name tags imply."""
        type_names = self.entity_types
        labels = self._renumber_entities(type_names)
        if EntityAnnotation.NONE < self.entity_annotation < EntityAnnotation.EXPLICIT:
            type_names = tuple(dict.fromkeys([*type_names, *ENTITY_TYPE_BY_TAG.values()]))
            labels = np.where(labels, labels, self._label_name_tags(type_names))
        # An entity's first character may have been removed, as an ignorable one is.
        types = (labels + 1) // 2
        is_start = (labels & 1).astype(bool) | (types != np.roll(types, 1))
        starts = is_start.nonzero()[0]
        ends = np.append(starts, len(labels))[1:]
        is_entity = labels[starts] > 0
        starts, ends = starts[is_entity], ends[is_entity]
        return EntitySpans(starts, ends, types[starts].astype(np.intp) - 1, type_names)

    def with_entities(self, entities: EntitySpans) -> Self:
        """Return a copy in which `entities` are the EXPLICIT entities."""
        source = self.source._replace(marks_entities=True)
        return replace(self._store_entities(entities), source=source)

    def _store_entities(self, entities: EntitySpans) -> Self:
        starts, ends, types, type_names = entities
        _check_entity_type_count(type_names)
        labels = np.zeros(len(self.codes), np.uint8)
        labels[concatenate_ranges(starts, ends - starts)] = (2 * types + 2).repeat(ends - starts)
        labels[starts] -= 1
        return replace(self, entity_labels=labels, entity_types=type_names)

    def _renumber_entities(self, type_names: tuple[str, ...]) -> Ints:
        """Return `entity_labels` in the numbering `type_names`, which has all of `entity_types`."""
        _check_entity_type_count(type_names)
        if self.entity_labels is None:
            return np.zeros(len(self.codes), np.uint8)
        labels = [2 * type_names.index(name) + i for name in self.entity_types for i in (1, 2)]
        return np.array([0, *labels], np.uint8)[self.entity_labels]

    def _label_name_tags(self, type_names: tuple[str, ...]) -> Ints:
        """Label each word with a name tag as an entity, and a split personal name as one."""
        names = [ENTITY_TYPE_BY_TAG.get(tag) for tag in self.tag_names]
        inside_labels = [2 * type_names.index(name) + 2 if name else 0 for name in names]
        labels: Ints = np.array(inside_labels, np.uint8)[self.tags]
        starts, ends = self.compute_word_spans()
        is_name = labels[starts] > 0
        starts, ends = starts[is_name], ends[is_name]
        labels[starts] -= 1
        is_person = labels[starts] == 2 * type_names.index("PER") + 1
        firsts = ((ends[:-1] == starts[1:]) & is_person[:-1] & is_person[1:]).nonzero()[0]
        previous_end = 0
        for start, middle, end in np.stack([starts[firsts], ends[firsts], ends[firsts + 1]], 1):
            first, second = (
                (to_text(self.codes[a:b]), self.tag_names[self.tags[a]])
                for a, b in ((start, middle), (middle, end))
            )
            if start >= previous_end and is_split_name(*first, *second):
                labels[middle] += 1
                previous_end = end
        return labels


def number_tags(tags: Iterable[str]) -> dict[str, int]:
    """Number tags in order of first occurrence, after NO_TAG."""
    names = {NO_TAG: None} | dict.fromkeys(tags)
    if len(names) > MAX_TAGS + 1:
        raise InputError(
            f"the corpus has over {MAX_TAGS} distinct tags; map them onto a smaller set"
        )
    return {name: index for index, name in enumerate(names)}


def _check_entity_type_count(type_names: Sequence[str]) -> None:
    if len(type_names) > MAX_ENTITY_TYPES:
        raise InputError(
            f"the corpus has over {MAX_ENTITY_TYPES} entity types; map them onto a smaller set"
        )
