"""The engine's entry point: a model with its settings, which segments batches of texts."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from operator import length_hint
from typing import Any, NamedTuple
lazy from dataclasses import replace

import numpy as np

from hmmseg.arrays import Bools, Ints, concatenate_ranges, gather, iter_size_batches, iter_slices
from hmmseg.corpus.files import Block
from hmmseg.engine.decoder import Decoder, Segmentation
from hmmseg.model.storage import Model
from hmmseg.text import constraints
from hmmseg.text.characters import (
    CHARACTER_CLASSES,
    NEWLINE,
    CharacterClass,
    normalize_case,
    slice_spans,
    to_code_points,
    to_text,
)
from hmmseg.text.ignorable import IgnorableCharacters, find_ignorable
lazy from hmmseg.corpus.word_lists import WordList
lazy from hmmseg.engine.analyzer import SpanExpander, TokenAnalyzer, TokenArrays
lazy from hmmseg.engine.entity_recognizer import EntityRecognizer, merge_entities
lazy from hmmseg.engine.filters import TokenFilter, find_word_runs
lazy from hmmseg.engine.matcher import Matcher
lazy from hmmseg.engine.posteriors import Posteriors, find_likeliest_splits
lazy from hmmseg.engine.short_text import ShortTextDecoder
lazy from hmmseg.engine.word_lists import Dictionary, Hints, KnownWords
lazy from hmmseg.teacher.scores import TeacherScorer

_BATCH_CHARACTERS = 500_000

# A named tuple evaluates its annotations, which would trigger these lazy imports.
type _OptionalWordList = WordList | None
type _OptionalTeacher = TeacherScorer | None


class Settings(NamedTuple):
    """`Segmenter`'s arguments, with their files read."""

    dictionary: _OptionalWordList
    hints: _OptionalWordList
    stopwords: list[str]
    punctuation: bool
    tag_weights: dict[str, float]
    teacher: _OptionalTeacher
    keep_pos: tuple[str, ...]
    """Prefixes of the tags to keep. Empty keeps all."""
    synonyms: Mapping[str, list[str]]
    """The words that each entry stands for, the canonical one first."""


class Engine:
    """Holds no state between calls, so threads can share one."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.decoder = _build_decoder(model, settings)
        self.filters = bool(settings.stopwords or settings.keep_pos or not settings.punctuation)
        """Whether `token_filter` may remove tokens."""
        if settings.keep_pos:
            self.token_filter.validate_keep_pos()

    def __reduce__(self) -> tuple[Any, ...]:
        """For worker processes only. Stored pickles hold `Segmenter`'s plain state."""
        return Engine, (self.model, self.settings)

    def segment_batch(self, texts: list[str] | Block) -> SegmentedBatch:
        """Segment one or more texts, or the lines of a block."""
        text = texts.text if isinstance(texts, Block) else "\n".join([*texts, ""])
        codes = to_code_points(text)
        character_class = gather(CHARACTER_CLASSES, codes)
        if ignorable := find_ignorable(codes, character_class):
            return _RestoredBatch(self, texts, text, codes, character_class, ignorable)
        segmentation = self.decoder.decode_codes(text, codes, character_class)
        return SegmentedBatch(self, texts, text, segmentation)

    def tag_words(
        self, codes: Ints, starts: Ints, ends: Ints, lines: Ints | None = None
    ) -> list[str]:
        """Tag words that were segmented elsewhere. `lines` is needed if `codes` has no newlines."""
        tags = self.analyzer.tag_spans(codes, starts, ends, lines)
        return [*map(self.analyzer.tag_names.__getitem__, tags.tolist())]

    def mark_known_words(self, keys: Ints) -> Bools:
        """Mark the `SpanHasher` keys that are words of the model, the hints or the dictionary."""
        return self.known_words.mark_keys(keys)

    # These load on first use, so that plain segmenting starts without their modules.

    @cached_property
    def short(self) -> ShortTextDecoder:
        """The decoder for one short text."""
        return ShortTextDecoder(self.decoder)

    @cached_property
    def analyzer(self) -> TokenAnalyzer:
        """Adds tags and confidence."""
        return TokenAnalyzer(self.model, self.decoder)

    @cached_property
    def token_filter(self) -> TokenFilter:
        """Applies `stopwords`, `punctuation` and `keep_pos`."""
        settings = self.settings
        return TokenFilter(
            self.analyzer, settings.stopwords, settings.punctuation, settings.keep_pos
        )

    @cached_property
    def known_words(self) -> KnownWords:
        """The words of the model, the hints and the dictionary."""
        return KnownWords(self.model.vocabulary, self.decoder.word_lists)

    @cached_property
    def entity_recognizer(self) -> EntityRecognizer:
        """Finds named entities. Raises `ModelError` if the model has none."""
        return EntityRecognizer(self.model, self.decoder.dictionary)

    @cached_property
    def synonyms(self) -> dict[str, str]:
        """The canonical spelling of each synonym entry, keyed by its `normalize_case` form."""
        return {
            to_text(normalize_case(to_code_points(entry))): targets[0]
            for entry, targets in self.settings.synonyms.items()
        }

    @cached_property
    def synonym_matcher(self) -> Matcher | None:
        """Finds the keys of `settings.synonyms`."""
        return Matcher([*self.settings.synonyms]) if self.settings.synonyms else None


class SegmentedBatch:
    """["我们", "学习"] has the `text` "我们\\n学习\\n" and the `text_ends` [2, 5].

    Every offset counts the characters of `text`. Each line of a `Block` is a text.
    """

    ignorable: IgnorableCharacters | None = None

    def __init__(
        self, engine: Engine, texts: list[str] | Block, text: str, segmentation: Segmentation
    ) -> None:
        self._engine, self._texts = engine, texts
        self.text, self.segmentation = text, segmentation

    @property
    def stripped(self) -> SegmentedBatch:
        """The batch without ignorable characters, which is what the model scored."""
        return self

    @cached_property
    def text_ends(self) -> Ints:
        """The offset of the newline that follows each text."""
        ends: Ints = (self.segmentation.codes == NEWLINE).nonzero()[0]
        if not isinstance(self._texts, Block) and len(ends) > len(self._texts):
            # Some texts hold newlines of their own.
            ends = ends.take(np.cumsum([text.count("\n") + 1 for text in self._texts]) - 1)
        return ends

    @cached_property
    def posteriors(self) -> Posteriors:
        """The probability of any boundary or span of `stripped`."""
        return Posteriors(self._engine.decoder, self.stripped.segmentation)

    def slice_words(self) -> tuple[list[str], Ints]:
        """Return the words that the filters keep, and their starts."""
        if self._engine.filters:
            starts, ends = (tokens := self.analyze_tokens()).starts, tokens.ends
        else:
            starts, ends = self.segmentation.find_spans()
        return slice_spans(self.text, self.segmentation.codes, starts, ends), starts

    def analyze_tokens(
        self,
        *,
        pos: bool = False,
        confidence: bool = False,
        entities: bool = False,
        synonyms: bool = False,
        fold: bool = False,
        expand: SpanExpander | None = None,
    ) -> TokenArrays:
        """Return the tokens that the filters keep.

        `entities` and `synonyms` make one token of each entity and of each synonym entry.
        `expand` adds spans, such as sub-words.
        """
        engine, segmentation = self._engine, self.stripped.segmentation
        tokens = words = TokenArrays(segmentation, *segmentation.find_spans())
        needs_tags = pos or bool(engine.settings.keep_pos)
        if synonyms and engine.synonym_matcher:
            tokens = _merge_word_runs(tokens, *find_word_runs(engine.synonym_matcher, tokens))
        if entities:
            tokens = _merge_entity_tokens(engine, tokens, needs_tags)
        elif needs_tags:
            tokens = engine.analyzer.add_tags(tokens)
        if engine.filters:
            tokens = engine.token_filter.filter_words(tokens)
        if needs_tags and not pos:
            tokens = TokenArrays(segmentation, tokens.starts, tokens.ends)
        if expand:
            spans = _expand_tokens(tokens, words if entities else None, expand)
            spans = engine.token_filter.filter_subwords(segmentation.codes, *spans)
            tokens = engine.analyzer.add_spans(tokens, *spans)
        if confidence:
            tokens = engine.analyzer.add_confidence(tokens)
        tokens = self.restore_tokens(tokens)
        return tokens.fold_text() if fold else tokens

    def restore_spans(self, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        """Convert offsets in `stripped` to offsets in this batch."""
        return self.ignorable.restore_spans(starts, ends) if self.ignorable else (starts, ends)

    def restore_tokens(self, tokens: TokenArrays) -> TokenArrays:
        """Convert tokens of `stripped` to tokens of this batch."""
        if not self.ignorable:
            return tokens
        starts, ends = self.restore_spans(tokens.starts, tokens.ends)
        return replace(tokens, segmentation=self.segmentation, starts=starts, ends=ends)

    def count_by_text(self, starts: Ints) -> Ints:
        """Return how many of the ascending `starts` each text holds."""
        return np.diff(starts.searchsorted(self.text_ends), prepend=0)

    def compute_origins(self, starts: Ints) -> Ints:
        """Return the offset of the text that holds each of `starts`."""
        return np.append(0, self.text_ends[:-1] + 1).repeat(self.count_by_text(starts))

    def split[Item](self, items: list[Item], starts: Ints) -> Iterator[list[Item]]:
        """Yield the `items` of each text, given the start of each item."""
        return iter_slices(items, starts.searchsorted(self.text_ends))


class _RestoredBatch(SegmentedBatch):
    """A batch with ignorable characters, which is decoded and analyzed without them."""

    def __init__(
        self,
        engine: Engine,
        texts: list[str] | Block,
        text: str,
        codes: Ints,
        character_class: Ints,
        ignorable: IgnorableCharacters,
    ) -> None:
        stripped_text = to_text(stripped_codes := ignorable.remove(codes))
        stripped = engine.decoder.decode_codes(
            stripped_text, stripped_codes, ignorable.remove(character_class)
        )
        self.ignorable = ignorable
        self._stripped = SegmentedBatch(engine, texts, stripped_text, stripped)
        segmentation = _restore_segmentation(stripped, ignorable, codes, character_class)
        super().__init__(engine, texts, text, segmentation)

    @property
    def stripped(self) -> SegmentedBatch:
        return self._stripped


def _restore_segmentation(
    stripped: Segmentation, ignorable: IgnorableCharacters, codes: Ints, character_class: Ints
) -> Segmentation:
    """Reinsert the `ignorable` characters. An invisible one between words becomes whitespace."""
    rule_constraints = ignorable.spread(stripped.rule_constraints)
    boundary_constraints = ignorable.spread(stripped.boundary_constraints)
    is_boundary = ignorable.spread(stripped.is_boundary)
    bases = ignorable.indices[ignorable.is_attached] - 1
    rule_constraints[bases] = boundary_constraints[bases] = constraints.MARK
    is_boundary[bases] = False
    separators = ignorable.indices[~ignorable.is_attached & is_boundary[ignorable.indices]]
    rule_constraints[separators] = boundary_constraints[separators] = constraints.SPACE
    character_class[separators] = CharacterClass.SPACE
    return Segmentation(codes, character_class, rule_constraints, boundary_constraints, is_boundary)


def _merge_word_runs(words: TokenArrays, firsts: Ints, lasts: Ints) -> TokenArrays:
    """Make one token of each run of `words`. Of overlapping runs, the leftmost longest wins."""
    is_continuation, previous_last = np.zeros(len(words.starts) + 1, bool), -1
    firsts, lasts = firsts[lasts > firsts], lasts[lasts > firsts]
    order = np.lexsort((-lasts, firsts))
    for first, last in zip(firsts[order].tolist(), lasts[order].tolist(), strict=True):
        if first > previous_last:
            is_continuation[first + 1 : last + 1], previous_last = True, last
    starts, ends = words.starts[~is_continuation[:-1]], words.ends[~is_continuation[1:]]
    return TokenArrays(words.segmentation, starts, ends)


def _merge_entity_tokens(engine: Engine, words: TokenArrays, needs_tags: bool) -> TokenArrays:
    """Make one token of each entity, with the tag of its type if `needs_tags`."""
    recognizer, segmentation = engine.entity_recognizer, words.segmentation
    spans = recognizer.find_spans(segmentation.codes, words.starts, words.ends)
    starts, ends, types = merge_entities(words.starts, words.ends, spans)
    if not needs_tags:
        return TokenArrays(segmentation, starts, ends)
    tag_names = [*dict.fromkeys([*engine.analyzer.tag_names, *recognizer.tags])]
    type_tags = np.array([*map(tag_names.index, recognizer.tags)])
    word_tags = engine.analyzer.tag_spans(segmentation.codes, starts, ends)
    tags = np.where(types >= 0, type_tags[types], word_tags)
    return TokenArrays(segmentation, starts, ends, tags, tag_names)


def _expand_tokens(
    tokens: TokenArrays, words: TokenArrays | None, expand: SpanExpander
) -> tuple[Ints, Ints]:
    """Return the spans to add. Tokens that were merged from `words` get those as parts."""
    if words is None or not len(tokens.starts):
        return expand(tokens.segmentation, tokens.starts, tokens.ends)
    # Each token intersects a range of words; clipping them to the token gives its parts.
    firsts = words.ends.searchsorted(tokens.starts, "right")
    counts = words.starts.searchsorted(tokens.ends) - firsts
    indices = concatenate_ranges(firsts, counts)
    starts = np.maximum(words.starts.take(indices), tokens.starts.repeat(counts))
    ends = np.minimum(words.ends.take(indices), tokens.ends.repeat(counts))
    is_part = (counts > 1).repeat(counts)
    subword_starts, subword_ends = expand(tokens.segmentation, starts, ends)
    return np.append(starts[is_part], subword_starts), np.append(ends[is_part], subword_ends)


def _build_decoder(model: Model, settings: Settings) -> Decoder:
    table, entries, hint_entries = model.scores, settings.dictionary, settings.hints
    hints = None
    if hint_entries and hint_entries.words:
        hints = Hints(hint_entries, table.hint_strengths)
    decoder = Decoder(table, None, hints, settings.tag_weights, settings.teacher)
    if not (entries and entries.words):
        return decoder
    matcher = Matcher(entries.words)
    banned_words = [matcher.words[index] for index in entries.mark_banned().nonzero()[0]]
    dictionary = Dictionary(entries, matcher, find_likeliest_splits(decoder, banned_words))
    return Decoder(table, dictionary, hints, settings.tag_weights, settings.teacher)


def validate_text(text: str) -> str:
    """Return `text`, or raise `TypeError` if it is not a str."""
    if not isinstance(text, str):
        remedy = "decode it first" if isinstance(text, bytes) else "convert or drop such values"
        raise TypeError(f"expected a str, not {type(text).__name__}; {remedy}")
    return text


def iter_batches(texts: Iterable[str], size: int | None = None) -> Iterator[list[str]]:
    """Group `texts` into validated batches of `size` characters, or of the default size."""
    if isinstance(texts, str):
        raise TypeError("expected several texts, not one str; put it in a list")
    # `length_hint` accepts any object, so the types can be checked once per batch.
    for batch in iter_size_batches(texts, length_hint, size or _BATCH_CHARACTERS):
        yield batch if set(map(type, batch)) == {str} else [*map(validate_text, batch)]
