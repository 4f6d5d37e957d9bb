"""Turn batches of text into integer term ids. No Python string is created for a token.

A term is what gets counted: a word, or "word/tag". `BatchEncoder` finds the distinct terms of one
batch, and can run in a worker process. `Vocabulary` numbers the terms of all batches.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import (
    HASH_MULTIPLIER,
    Bools,
    Ints,
    any_in_spans,
    concatenate_ranges,
    find_run_starts,
)
from hmmseg.engine.pipeline import Engine
from hmmseg.keywords.markup import strip_markup
from hmmseg.keywords.synonyms import SynonymTable
from hmmseg.model.idf import create_term_hasher
from hmmseg.tables.hashing import SpanHasher
from hmmseg.text.characters import (
    CHARACTER_CLASSES,
    NEWLINE,
    mark_content_characters,
    pack_words,
    to_text,
)
from hmmseg.text.folding import fold_characters

TAG_SEPARATOR = "/"
# `Vocabulary` merges its recent keys into the main array when they exceed this fraction of it.
_MAX_RECENT_FRACTION = 1 / 8


class Cells(NamedTuple):
    """The non-zero cells of a document-term matrix in coordinate form, in any order."""

    documents: Ints
    terms: Ints
    counts: Ints

    def take(self, indices: Ints) -> Cells:
        """Select cells."""
        return Cells(*(column.take(indices) for column in self))


class TokenSequence(NamedTuple):
    """The tokens of a batch in text order. Each array has shape (tokens,)."""

    documents: Ints
    terms: Ints
    touches_next: Bools
    """Whether the next token starts where this one ends."""


class EncodedBatch(NamedTuple):
    """The distinct terms of a batch, and where they occur. Documents and terms count from 0."""

    document_count: int
    continues: bool
    """Whether document 0 is the rest of the previous batch's last document."""
    keys: Ints
    """(terms,) uint64 hash keys, sorted."""
    first_tokens: Ints
    """(terms,) the index of each term's first token."""
    codes: Ints
    starts: Ints
    ends: Ints
    """(terms,) the span of `codes` that spells each term's word."""
    tags: Ints | None
    tag_names: Sequence[str]
    occurrences: Cells | TokenSequence

    def spell_terms(self, terms: Ints) -> tuple[list[str], Bools]:
        """Return the strings of some `terms`, and which have more than punctuation and symbols."""
        lengths = self.ends.take(terms) - (starts := self.starts.take(terms)) + 1
        codes, ends = self.codes.take(concatenate_ranges(starts, lengths)), lengths.cumsum()
        codes[ends - 1] = NEWLINE
        is_content = mark_content_characters(codes, CHARACTER_CLASSES.take(codes))
        strings = to_text(codes).split("\n")[:-1]
        if self.tags is not None:
            tags = map(self.tag_names.__getitem__, self.tags.take(terms).tolist())
            strings = [*map(TAG_SEPARATOR.join, zip(strings, tags, strict=True))]
        return strings, any_in_spans(is_content, ends - lengths, ends)


class BatchEncoder:
    """A picklable function from texts to an `EncodedBatch`.

    With `phrases`, a batch holds its `TokenSequence` instead of its `Cells`.
    """

    def __init__(
        self, engine: Engine, *, pos: bool = False, fold: bool = False, phrases: bool = False
    ) -> None:
        self._engine, self.pos, self._fold, self.phrases = engine, pos, fold, phrases

    def __call__(self, texts: list[str], continues: bool = False) -> EncodedBatch:
        """Segment `texts`, each a document. Addresses and markup become the empty term."""
        batch = self._engine.segment_batch(texts)
        batch = batch.stripped if self._fold else batch
        tokens = batch.analyze_tokens(pos=self.pos, fold=self._fold, synonyms=True)
        starts, ends = strip_markup(
            batch.text, batch.segmentation.boundary_constraints, tokens.starts, tokens.ends
        )
        documents = np.zeros(len(starts), np.int32)
        if len(texts) > 1:
            token_counts = np.diff(starts.searchsorted(batch.text_ends), prepend=0)
            documents = np.arange(len(texts), dtype=np.int32).repeat(token_counts)

        codes, word_starts, word_ends = self._replace_synonyms(
            tokens.segmentation.codes, starts, ends
        )
        keys = SpanHasher(codes).compute_keys(word_starts, word_ends)
        if tokens.tags is not None:
            keys += tokens.tags.astype(np.uint64) * HASH_MULTIPLIER
        order, group_starts = group_keys(keys)
        firsts = order.take(group_starts)

        occurrences: Cells | TokenSequence
        if self.phrases:
            terms, touches_next = np.empty(len(keys), np.intp), np.zeros(len(keys), bool)
            terms[order] = np.arange(len(firsts)).repeat(np.diff(group_starts, append=len(keys)))
            touches_next[:-1] = ends[:-1] == starts[1:]
            occurrences = TokenSequence(documents, terms, touches_next)
        else:
            occurrences = count_cells(documents, order, group_starts)
        return EncodedBatch(
            len(texts),
            continues,
            keys.take(firsts),
            firsts,
            codes,
            word_starts.take(firsts),
            word_ends.take(firsts),
            None if tokens.tags is None else tokens.tags.take(firsts),
            tokens.tag_names,
            occurrences,
        )

    def _replace_synonyms(self, codes: Ints, starts: Ints, ends: Ints) -> tuple[Ints, Ints, Ints]:
        """Append the canonical spellings to `codes`, and point the spans of synonyms at them."""
        if not self._engine.synonyms:
            return codes, starts, ends
        table, canonical_codes, canonical_starts, canonical_ends = self._canonical_spellings
        indices, words = table.find_synonyms(create_term_hasher(codes).compute_keys(starts, ends))
        starts, ends = starts.copy(), ends.copy()
        starts[indices] = canonical_starts.take(words) + len(codes)
        ends[indices] = canonical_ends.take(words) + len(codes)
        return np.concatenate([codes, canonical_codes]), starts, ends

    @cached_property
    def _canonical_spellings(self) -> tuple[SynonymTable, Ints, Ints, Ints]:
        table = SynonymTable(self._engine.synonyms)
        codes, starts, ends = pack_words([f"{word}\n" for word in table.words])
        if self._fold:
            codes = fold_characters(codes, (codes == NEWLINE) | np.roll(codes == NEWLINE, -1))
        return table, codes, starts, ends - 1


def group_keys(keys: Ints) -> tuple[Ints, Ints]:
    """Return the stable sort order of uint64 `keys`, and the start of each group of equal keys.

    [9, 7, 9] gives the order [1, 0, 2] and the starts [0, 1].
    """
    # Sorting keys that carry their index in the low bits is several times faster than `argsort`.
    index_bits = np.uint64(len(keys).bit_length())
    index_mask = (np.uint64(1) << index_bits) - np.uint64(1)
    packed = keys & ~index_mask
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    order = (packed & index_mask).view(np.intp)
    group_starts = find_run_starts(keys.take(order, mode="wrap"))
    prefixes = packed.take(group_starts) >> index_bits
    if (prefixes[1:] == prefixes[:-1]).any():  # distinct keys have the same high bits
        order = keys.argsort(kind="stable")
        group_starts = find_run_starts(keys.take(order))
    return order, group_starts


def count_cells(documents: Ints, order: Ints, group_starts: Ints) -> Cells:
    """Count the tokens of each `group_keys` group by document. `documents` is ascending."""
    if not len(order) or documents[0] == documents[-1]:
        counts = np.diff(group_starts, append=len(order))
        return Cells(documents[: len(counts)], np.arange(len(counts)), counts)
    documents = documents.take(order, mode="wrap")
    starts_group = np.zeros(len(order), bool)
    starts_group[group_starts] = True
    starts_cell = starts_group.copy()
    starts_cell[1:] |= documents[1:] != documents[:-1]
    cell_starts = starts_cell.nonzero()[0]
    return Cells(
        documents.take(cell_starts),
        starts_group.take(cell_starts).cumsum() - 1,
        np.diff(cell_starts, append=len(order)),
    )


class Vocabulary:
    """Numbers terms in order of first occurrence. `terms[id]` is a term's string.

    Punctuation has ids too, so that each term is examined once, and not in every batch.
    """

    def __init__(self) -> None:
        self.terms: list[str] = []
        self.punctuation_ids: list[int] = []
        # Sorted (keys, ids) in two levels, so that a batch does not copy the whole vocabulary.
        self._main: tuple[Ints, Ints] = np.empty(0, np.uint64), np.empty(0, np.intp)
        self._recent: tuple[Ints, Ints] = self._main

    def add_batch(self, batch: EncodedBatch) -> Ints:
        """Return the id of each term of `batch`."""
        ids, missing = np.empty(len(batch.keys), np.intp), np.arange(len(batch.keys))
        for known_keys, known_ids in (self._main, self._recent):
            if len(known_keys):
                keys = batch.keys.take(missing)
                indices = known_keys.searchsorted(keys)
                ids[missing] = known_ids.take(indices, mode="clip")
                missing = missing.compress(known_keys.take(indices, mode="clip") != keys)
        in_text_order = missing.take(batch.first_tokens.take(missing).argsort())
        ids[in_text_order] = np.arange(len(self.terms), len(self.terms) + len(missing))
        strings, is_word = batch.spell_terms(in_text_order)
        self.terms += strings
        self.punctuation_ids += ids[in_text_order[~is_word]].tolist()
        self._recent = _insert_sorted(*self._recent, batch.keys.take(missing), ids[missing])
        if len(self._recent[0]) > _MAX_RECENT_FRACTION * len(self._main[0]):
            self._main = _insert_sorted(*self._main, *self._recent)
            self._recent = self._recent[0][:0], self._recent[1][:0]
        return ids


def _insert_sorted(keys: Ints, ids: Ints, new_keys: Ints, new_ids: Ints) -> tuple[Ints, Ints]:
    """Insert `new_keys` into `keys`, with their ids. Both are sorted."""
    indices = keys.searchsorted(new_keys)
    return np.insert(keys, indices, new_keys), np.insert(ids, indices, new_ids)
