"""Produce index terms, query terms and search tokens.

A query requires only atoms, Han bigrams and single Han characters. An index has all of those,
however its text was segmented, and has each content word once more so that it ranks higher.
"""

import sys
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import chain
from operator import add, itemgetter

import numpy as np

from hmmseg.arrays import Bools, Ints, any_in_spans, concatenate_ranges, gather, sort_unique
from hmmseg.corpus.stop_words import load_default_stop_words
from hmmseg.engine.analyzer import SpanExpander
from hmmseg.engine.decoder import Segmentation
from hmmseg.engine.filters import has_content
from hmmseg.engine.pipeline import Engine, SegmentedBatch, iter_batches
from hmmseg.engine.short_text import Span
from hmmseg.search.subwords import (
    NOT_HAN,
    compute_shape,
    find_atoms,
    find_batch_subwords,
    find_han_ngrams,
    find_subwords,
    get_han_string,
    get_han_table,
    index_groups,
    is_segment_boundary,
    list_concatenations,
    normalize_term,
)
from hmmseg.search.term_spans import BatchTerms, TermSpans
from hmmseg.tables.caching import StringCache
from hmmseg.tables.hashing import HashTable, SpanHasher
from hmmseg.text.characters import (
    CharacterClass,
    build_membership_table,
    get_normalization_string,
    pack_words,
    slice_distinct_spans,
    to_code_points,
)

ANALYZER_VERSION = 1
"""Part of `Segmenter.fingerprint`. Increment it whenever the terms of a text change."""
_BATCH_CHARACTERS = 180_000  # the strings of this many characters' terms stay in the cache
_CODE_POINT_BITS = 21
_MAX_CACHED_WORDS = 1 << 17
_DIGIT_THEN_LETTER = bytes([CharacterClass.DIGIT, CharacterClass.LETTER])
_get_start = itemgetter(0)

type _Occurrence = tuple[str, int, int]
"""A term, with the start and end of the text that produced it."""
type _WordAnalysis = tuple[tuple[str, ...], tuple[str, ...], str, str]
"""A word's terms, its Han characters, and its first and last character, or "" if not Han."""


class SearchAnalyzer:
    """Analyzes each distinct word once. Threads can share one.

    A method that takes `text` and `words` expects a text without ignorable characters that ends
    with a newline, and the spans that the filters keep.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, self._known_words, self._han = engine, engine.known_words, get_han_string()
        self._stop_words = frozenset(
            word.translate(get_normalization_string()) for word in engine.token_filter.stop_words
        )
        self._excluded_characters = {NOT_HAN, *(w for w in self._stop_words if len(w) == 1)}
        self._is_excluded_character = build_membership_table("".join(self._excluded_characters))
        self._function_words = frozenset(load_default_stop_words())
        self._terms = StringCache(self._compute_terms, _MAX_CACHED_WORDS)
        self._analyses = StringCache(self._analyze_word, _MAX_CACHED_WORDS)
        self._required_terms = StringCache(self._compute_required_terms, _MAX_CACHED_WORDS)
        # Indexed by `bigrams`.
        self._subwords = [
            StringCache(partial(self._find_subwords, bigrams), _MAX_CACHED_WORDS)
            for bigrams in (False, True)
        ]

    # One word

    def _find_subwords(self, bigrams: bool, word: str) -> tuple[Span, ...]:
        """Return the spans to add after `word`, by start and then longest first."""
        if not _is_searchable(word):
            return ()
        return tuple(find_subwords(word, compute_shape(word), self._known_words, bigrams))

    def _find_compound_terms(self, word: str) -> list[_Occurrence]:
        """Return the terms of a `word` that is not all Han, without single Han characters."""
        if not _is_searchable(word):
            return []
        shape = compute_shape(word)
        spans = dict.fromkeys(find_subwords(word, shape, self._known_words, True))
        parts = [(word[a:b], a, b) for a, b in spans if b - a > 1 or shape[a] != "H"]
        parts += list_concatenations(word, shape)
        if self._stop_words:
            parts = [part for part in parts if not self._is_stop_word(part[0])]
        # Twice, so that `iphone` ranks `iPhone` above `iPhone15`.
        return [(normalize_term(word), 0, len(word))] * 2 + [
            (normalize_term(part), start, end) for part, start, end in parts
        ]

    def _compute_terms(self, word: str) -> tuple[str, ...]:
        if NOT_HAN in (han := word.translate(self._han)):
            return tuple([term for term, _, _ in self._find_compound_terms(word)])
        # Interrogatives are rare in passages, so an extra term would mislead the ranking.
        terms = [] if han in self._function_words else [han]
        if len(han) > 1:
            terms += map(add, han, han[1:], strict=False)
            if han not in self._known_words.words:  # the segmentation is less certain
                terms += han
        if self._stop_words:
            terms = [term for term in terms if term not in self._stop_words]
        return tuple(terms)

    def _analyze_word(self, word: str) -> _WordAnalysis:
        han = [*map(sys.intern, word.translate(self._han))]
        characters = tuple({*han} - self._excluded_characters)
        return self._compute_terms(word), characters, han[0].strip(NOT_HAN), han[-1].strip(NOT_HAN)

    def _compute_required_terms(self, word: str) -> list[str]:
        if not _is_searchable(word):
            return []
        han, parts = word.translate(self._han), []
        for start, end in find_atoms(word):
            if han[start] == NOT_HAN or end - start == 1:
                parts.append(word[start:end])
            else:
                parts += (word[index : index + 2] for index in range(start, end - 1))
        if not parts:  # an emoji
            return [normalize_term(word)]
        return [normalize_term(part) for part in parts if not self._is_stop_word(part)]

    def _is_stop_word(self, part: str) -> bool:
        return part.translate(get_normalization_string()) in self._stop_words

    # One text

    def add_subwords(self, text: str, words: list[Span], bigrams: bool) -> list[Span]:
        """Return `words` with the spans that `create_expander` adds, in order of start."""
        subwords, min_length = self._subwords[bigrams], 2 if bigrams else 3
        parts: list[Span] = []
        for start, end in words:
            if end - start >= min_length:
                for first, stop in subwords[text[start:end]]:
                    parts.append((start + first, start + stop))
        if bigrams:
            han = text.translate(self._han)
            offsets = {offset for word in words for offset in word if offset}
            parts += [(i - 1, i + 1) for i in offsets if NOT_HAN not in han[i - 1 : i + 1]]
        if not parts:
            return words
        if self._stop_words:
            parts = self._engine.token_filter.filter_short_subwords(text, parts)
        return sorted(words + parts, key=_get_start)

    def compute_terms(self, text: str, words: list[Span], character_class: bytes) -> list[str]:
        """Return the index terms of one text: those of its words, then its distinct characters."""
        if _DIGIT_THEN_LETTER in character_class:
            words = _join_short_codes(words, character_class)
        analyses, stop_words = self._analyses, self._stop_words
        terms: list[str] = []
        characters: list[str] = []
        previous, previous_end = "", 0
        for start, end in words:
            word_terms, word_characters, first, last = analyses[text[start:end]]
            if start != previous_end:  # after whitespace or a removed word
                terms += self._list_edge_bigram(previous, text[previous_end])
                previous = self._han[ord(text[start - 1])].strip(NOT_HAN)
            if previous and first and (bigram := previous + first) not in stop_words:
                terms.append(bigram)
            terms += word_terms
            characters += word_characters
            previous, previous_end = last, end
        if previous and previous_end < len(text) - 1:
            terms += self._list_edge_bigram(previous, text[previous_end])
        # A character only has to be found. Counting its repeats would outweigh the words.
        terms += sorted({*characters})
        if self._engine.synonym_matcher:
            terms += [term for term, _, _ in self._expand_synonyms(text, self._match_short(text))]
        return terms

    def _list_edge_bigram(self, first: str, following: str) -> tuple[str, ...]:
        """Return the bigram of a word's Han character `first` and one that no word holds."""
        if not first or (second := self._han[ord(following)]) == NOT_HAN:
            return ()
        return () if first + second in self._stop_words else (first + second,)

    def compute_required_terms(self, text: str, words: list[Span]) -> list[str]:
        """Return the distinct terms that a passage must have to match the query `text`."""
        terms: list[str] = []
        matches = self._select_query_synonyms(text, words) if self._engine.synonym_matcher else {}
        replaced_end = 0
        for start, end in words:
            start = max(start, replaced_end)
            for index in range(start, end) if matches else ():
                if match := matches.get(index):
                    terms += self._required_terms[text[start:index]] if start < index else ()
                    start = replaced_end = match[0]
                    terms += self._synonym_terms[match[1]][1]
            if start < end:
                terms += self._required_terms[text[start:end]]
        return [*dict.fromkeys(terms)]

    def find_matches(self, batch: SegmentedBatch, terms: set[str]) -> list[Span]:
        """Return the spans of `batch.text` that produce one of `terms`, with overlaps merged."""
        text, words = batch.stripped.text, batch.stripped.analyze_tokens().list_spans()
        han, shape = text.translate(self._han), compute_shape(text)
        occurrences = [(han[start:end], start, end) for start, end in find_han_ngrams(shape)]
        for start, end in words:
            if NOT_HAN in han[start:end]:
                found = self._find_compound_terms(text[start:end])
                occurrences += [(term, start + first, start + stop) for term, first, stop in found]
        if self._engine.synonym_matcher:
            occurrences += self._expand_synonyms(text, self._match_short(text))
        merged: list[Span] = []
        for start, end in sorted((start, end) for term, start, end in occurrences if term in terms):
            if merged and start <= merged[-1][1]:
                start, end = merged[-1][0], max(end, merged.pop()[1])
            merged.append((start, end))
        starts, ends = batch.restore_spans(*np.array(merged, np.intp).reshape(-1, 2).T)
        return [*zip(starts.tolist(), ends.tolist(), strict=True)]

    # Batches

    def create_expander(self, bigrams: bool = False) -> SpanExpander:
        """Return the `expand` argument of `analyze_tokens` that adds search tokens."""
        return partial(self._expand_spans, bigrams)

    def _expand_spans(
        self, bigrams: bool, segmentation: Segmentation, starts: Ints, ends: Ints
    ) -> tuple[Ints, Ints]:
        codes = segmentation.codes

        def find_subwords_of(is_selected: Bools) -> tuple[Ints, Ints]:
            words = is_selected.nonzero()[0]
            words = words.compress(_mark_searchable(codes, starts.take(words), ends.take(words)))
            return find_batch_subwords(
                codes, starts.take(words), ends.take(words), self._known_words, bigrams
            )

        lengths = ends - starts
        if not bigrams:
            return find_subwords_of(lengths > 2)
        is_han = gather(get_han_table(), codes) != ord(NOT_HAN)
        # Most words are two Han characters, whose only sub-words are their bigram and characters.
        is_pair = (lengths == 2) & is_han.take(starts) & is_han[1:].take(starts)
        pairs = starts.compress(is_pair)
        part_starts, part_ends = find_subwords_of((lengths > 1) & ~is_pair)
        firsts = _find_bigrams(is_han, _mark_edges(len(codes), starts, ends))
        return (
            np.concatenate([part_starts, pairs, pairs, pairs + 1, firsts]),
            np.concatenate([part_ends, pairs + 2, pairs + 1, pairs + 2, firsts + 2]),
        )

    def iter_batch_terms(self, texts: Iterable[str]) -> Iterator[BatchTerms]:
        """Yield `compute_terms` of each of `texts`, one batch at a time."""
        for batch in map(self._engine.segment_batch, iter_batches(texts, _BATCH_CHARACTERS)):
            yield self._find_batch_terms(batch.stripped)

    def _find_batch_terms(self, batch: SegmentedBatch) -> BatchTerms:
        tokens, codes = batch.analyze_tokens(), batch.segmentation.codes
        starts, ends = _join_codes(tokens.starts, tokens.ends, batch.segmentation.character_class)
        han = gather(get_han_table(), codes)
        is_compound = any_in_spans(han == ord(NOT_HAN), starts, ends)
        compounds = is_compound.nonzero()[0]
        return BatchTerms(
            self._find_han_terms(han, starts, ends, (~is_compound).nonzero()[0]),
            self._find_batch_compound_terms(codes, starts.take(compounds), ends.take(compounds)),
            batch.text_ends,
            self._find_distinct_characters(han, starts, ends, batch.text_ends),
            self._iter_synonym_terms(batch) if self._engine.synonym_matcher else None,
        )

    def _find_batch_compound_terms(self, codes: Ints, starts: Ints, ends: Ints) -> TermSpans:
        words, word_indices = slice_distinct_spans(codes, starts, ends)
        groups = [*map(self._terms.__getitem__, words)]
        indices, counts = index_groups(groups, word_indices)
        codes, term_starts, term_ends = pack_words([*chain.from_iterable(groups)])
        positions = starts.repeat(counts)
        return TermSpans(codes, term_starts.take(indices), term_ends.take(indices), positions)

    def _find_han_terms(self, han: Ints, starts: Ints, ends: Ints, han_words: Ints) -> TermSpans:
        """Return `_compute_terms` of the `han_words`, and the bigrams at the edges of all words."""
        is_middle = _mark_edges(len(han), starts, ends)
        starts, ends, hasher = starts.take(han_words), ends.take(han_words), SpanHasher(han)
        keys, lengths = hasher.compute_keys(starts, ends), ends - starts
        content = (self._function_word_table.get(keys) == 0).nonzero()[0]
        long = (lengths > 1).nonzero()[0]
        is_middle[concatenate_ranges(starts.take(long) + 1, lengths.take(long) - 1)] = True
        bigrams = _find_bigrams(han != ord(NOT_HAN), is_middle)
        unknown = long.compress(~self._known_words.mark_keys(keys.take(long)))
        characters = concatenate_ranges(starts[unknown], lengths[unknown])
        # A word's characters follow its inner bigrams, and precede the bigram at its end.
        character_positions = (ends[unknown] - 1).repeat(lengths[unknown])
        starts, ends = starts.take(content), ends.take(content)
        positions = np.concatenate([starts, character_positions, bigrams])
        starts = np.concatenate([starts, characters, bigrams])
        ends = np.concatenate([ends, characters + 1, bigrams + 2])
        if self._stop_words:
            kept = (self._stop_word_table.get(hasher.compute_keys(starts, ends)) == 0).nonzero()[0]
            starts, ends, positions = starts.take(kept), ends.take(kept), positions.take(kept)
        return TermSpans(han, starts, ends, positions)

    @cached_property
    def _function_word_table(self) -> HashTable:
        return _build_word_table(self._function_words)

    @cached_property
    def _stop_word_table(self) -> HashTable:
        return _build_word_table(self._stop_words)

    def _find_distinct_characters(
        self, han: Ints, starts: Ints, ends: Ints, text_ends: Ints
    ) -> tuple[Ints, Ints]:
        """Return the sorted distinct Han characters of each text's words, and each text's stop."""
        is_kept = ~self._is_excluded_character.take(han, mode="clip")
        if self._engine.filters:
            in_words = np.zeros(len(han), bool)
            in_words[concatenate_ranges(starts, ends - starts)] = True
            is_kept &= in_words
        keys = (text_ends << _CODE_POINT_BITS).repeat(np.diff(text_ends, prepend=-1)) + han
        keys = sort_unique(keys.take(is_kept.nonzero()[0]))
        stops = keys.searchsorted(text_ends + 1 << _CODE_POINT_BITS)
        return keys & (1 << _CODE_POINT_BITS) - 1, stops

    def _iter_synonym_terms(self, batch: SegmentedBatch) -> Iterator[list[str]]:
        assert self._engine.synonym_matcher
        found = self._engine.synonym_matcher.find_in_any_order(batch.segmentation.codes)
        matches = sorted(
            (start, start + length, entry)
            for length, starts, entries in found
            for start, entry in zip(starts.tolist(), entries.tolist(), strict=True)
        )
        occurrences = [*self._expand_synonyms(batch.text, matches)]
        starts = np.array([start for _, start, _ in occurrences], np.intp)
        return batch.split([term for term, _, _ in occurrences], starts)

    # Synonyms are matched in the text, so that they do not depend on its segmentation.

    @cached_property
    def _synonym_terms(self) -> list[tuple[list[str], list[str]]]:
        """For each entry: the terms that an index adds, and those that a query requires."""
        synonyms = self._engine.settings.synonyms
        atoms = {
            entry: [normalize_term(entry[a:b]) for a, b in find_atoms(entry) or [(0, len(entry))]]
            for entry in synonyms
        }
        return [
            (
                [*dict.fromkeys(term for word in [entry, *targets] for term in atoms[word])],
                atoms[entry if entry in targets else targets[0]],
            )
            for entry, targets in synonyms.items()
        ]

    def _match_short(self, text: str) -> list[tuple[int, int, int]]:
        assert self._engine.synonym_matcher
        return self._engine.synonym_matcher.find_short(text, to_code_points(text))

    def _expand_synonyms(
        self, text: str, matches: Iterable[tuple[int, int, int]]
    ) -> Iterator[_Occurrence]:
        for start, end, entry in matches:
            if is_segment_boundary(text, start) and is_segment_boundary(text, end):
                yield from ((term, start, end) for term in self._synonym_terms[entry][0])

    def _select_query_synonyms(self, text: str, words: list[Span]) -> dict[int, tuple[int, int]]:
        """Return the end and entry of the leftmost longest matches, keyed by their start.

        A match covers whole words, or two or more Han characters inside one word.
        """
        starts, ends = {start for start, _ in words}, {end for _, end in words}
        han, selected, previous_end = text.translate(self._han), {}, 0
        for start, end, entry in sorted(self._match_short(text), key=lambda m: (m[0], -m[1])):
            is_inner = NOT_HAN not in han[start:end] and ends.isdisjoint(range(start + 1, end))
            is_aligned = start in starts and end in ends
            if start >= previous_end and (is_aligned or (is_inner and end - start > 1)):
                selected[start], previous_end = (end, entry), end
        return selected


def _is_searchable(word: str) -> bool:
    """A markup tag counts as punctuation, but `<String>` in `List<String>` must be found."""
    return word[:1].isalnum() or has_content(word.strip("</>") or word)


def _mark_searchable(codes: Ints, starts: Ints, ends: Ints) -> Bools:
    """Like `_is_searchable`, with Python calls only where the first character does not decide."""
    is_searchable = np.strings.isalnum(codes.take(starts).view("U1"))
    others = (~is_searchable).nonzero()[0]
    words, indices = slice_distinct_spans(codes, starts.take(others), ends.take(others))
    is_searchable[others] = np.fromiter(map(_is_searchable, words), bool).take(indices)
    return is_searchable


def _build_word_table(words: Iterable[str]) -> HashTable:
    """Return a table that maps the `SpanHasher` key of each word to 1."""
    codes, starts, ends = pack_words([*words])
    return HashTable.build_set(SpanHasher(codes).compute_keys(starts, ends))


def _mark_edges(size: int, starts: Ints, ends: Ints) -> Bools:
    is_edge = np.zeros(size, bool)
    is_edge[starts] = is_edge[ends] = True
    return is_edge


def _find_bigrams(is_han: Bools, is_middle: Bools) -> Ints:
    """Return the starts of the Han bigrams whose second character `is_middle` marks."""
    return (is_middle[1:] & is_han[1:] & is_han[:-1]).nonzero()[0]


def _join_codes(starts: Ints, ends: Ints, character_class: Ints) -> tuple[Ints, Ints]:
    """Join each word that ends in a digit to an adjacent one that starts with a letter.

    The model separates a number from its unit depending on their case and context.
    """
    is_joined = (character_class.take(ends[:-1] - 1) == CharacterClass.DIGIT) & (
        character_class.take(starts[1:]) == CharacterClass.LETTER
    )
    joined = (is_joined & (ends[:-1] == starts[1:])).nonzero()[0]
    return np.delete(starts, joined + 1), np.delete(ends, joined)


def _join_short_codes(words: list[Span], character_class: bytes) -> list[Span]:
    """Like `_join_codes`, for one text."""
    joined: list[Span] = []
    for start, end in words:
        if (
            character_class[start - 1 : start + 1] == _DIGIT_THEN_LETTER
            and joined
            and joined[-1][1] == start
        ):
            start = joined.pop()[0]
        joined.append((start, end))
    return joined
