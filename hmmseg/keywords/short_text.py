"""Rank the phrases of one short line, for which a numpy call costs more than its work.

Roles and score terms come from the code for batches, as lookup tables. The terms are added in the
same order, so the keywords equal those of a batch, which the tests check.
"""

from collections.abc import Iterable
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from hmmseg.arrays import Bools, Ints, gather
from hmmseg.engine.pipeline import Engine
from hmmseg.engine.short_text import MAX_LENGTH, Span
from hmmseg.keywords.candidates import (
    DIGIT_SHAPE,
    MAX_WORDS,
    ROLE_COUNT,
    assign_roles,
    find_headings,
    get_shape_table,
)
from hmmseg.keywords.markup import has_markup, strip_markup
from hmmseg.keywords.scoring import LENGTH_CAP, REDUNDANCY, PhraseScorer, compute_token_types
from hmmseg.model.idf import IDF_UNITS, Idf
from hmmseg.tables.caching import StringCache
from hmmseg.text.characters import get_case_normalization_string, normalize_case

_MAX_CACHED_WORDS = 1 << 16
_MAX_CACHED_SHAPES = 1 << 12
_LENGTH_CAP = int(LENGTH_CAP)
_get_score = itemgetter(0)

type _Types = tuple[bytes, bytes]
"""A word's token type for each tag, or 0 if it is in no phrase: after no digit, and after one."""
type _Token = list[Any]
"""A list with the fields below, which is created and unpacked faster than an object."""
# _KEY is the normalized text. A run through this token that starts before _MIN_START holds a stop
# word. _BEFORE scores the token before a run that starts here, and _AFTER the token after a run
# that ends here. _NEXT is the next token if a run can continue to it, or else None.
_START, _END, _KEY, _TYPE, _IDF_LEVEL, _MIN_START, _BEFORE, _AFTER, _NEXT = range(9)
type _Run = tuple[float, int, int, float, float, _Token]
"""A run's score if its phrase has no other, its start and end, the terms for its form and its
neighbors, and its first token."""


class ShortTextRanker:
    """For an engine that has a `ShortTextTagger`, and no word lists. Threads can share one."""

    def __init__(
        self,
        engine: Engine,
        scorer: PhraseScorer,
        idf: Idf,
        stop_words: Iterable[str],
        tag_roles: Ints,
        is_kept_tag: Bools,
    ) -> None:
        """The second half of `tag_roles` and `is_kept_tag` is for entities, by their last tag."""
        assert engine.entity_recognizer.short_tagger
        self._decoder, self._tagger = engine.short, engine.entity_recognizer.short_tagger
        self._scorer, self._idf = scorer, idf
        self._tag_roles, self._is_kept_tag = tag_roles, is_kept_tag
        self._normalization, self._shapes = get_case_normalization_string(), _get_shape_string()
        self._stop_words = frozenset(word.translate(self._normalization) for word in stop_words)
        self._stop_word_suffixes = {w[i:] for w in self._stop_words for i in range(1, len(w))}
        self._words = StringCache(self._analyze_word, _MAX_CACHED_WORDS)
        self._types = StringCache(self._compute_types, _MAX_CACHED_SHAPES)
        self._repeat_terms = lru_cache(_MAX_CACHED_SHAPES)(self._compute_repeat_terms)

        idf_values = np.arange(idf.levels.max().item() + 1) / IDF_UNITS / idf.highest
        self._form_scores = scorer.form_table.tolist()
        self._idf_scores = scorer.score_idf(np.arange(MAX_WORDS)[:, None], idf_values).tolist()
        neighbor_scores = scorer.score_neighbors(np.arange(2 * ROLE_COUNT)[:, None], idf_values)
        self._previous_scores, self._next_scores = (each.tolist() for each in neighbor_scores)
        offset_scores = scorer.score_offsets(np.arange(MAX_LENGTH))
        self._offset_scores = offset_scores.tolist()
        self._heading_scores = (offset_scores + scorer.score_headings(np.array(True))).tolist()

    def _analyze_word(self, word: str) -> tuple[_Types, str, int, bool]:
        """Return the types, the key and the IDF level of `word`, and if it may end a stop word."""
        normalized = word.translate(self._normalization)
        shapes = "" if normalized in self._stop_words else word.translate(self._shapes)
        level = self._idf.get_word_level(word)
        return self._types[shapes], normalized, level, normalized in self._stop_word_suffixes

    def _compute_types(self, shapes: str) -> _Types:
        starts, lengths = np.array([1]), np.full(len(self._tag_roles), len(shapes))
        types = []
        for previous in (" ", chr(DIGIT_SHAPE)):
            context = np.frombuffer(f"{previous}{shapes}\n".encode(), np.uint8)
            roles = assign_roles(self._tag_roles, context, starts, lengths) * self._is_kept_tag
            types.append(bytes((compute_token_types(roles, lengths) * (roles > 0)).tolist()))
        return types[0], types[1]

    def _compute_repeat_terms(self, count: int, nested: int, is_phrase: bool) -> list[float]:
        counts, scorer = np.array([count]), self._scorer
        return [
            scorer.score_cohesion(counts, np.array(is_phrase)).item(),
            scorer.score_nesting(np.array(nested), counts).item(),
            scorer.score_counts(counts).item(),
        ]

    def rank_text(self, text: str, n: int) -> list[str] | None:
        """Return the `n` best phrases of `text`, or None unless it is one short line."""
        if "\n" in text.rstrip() or not (short := self._decoder.decode_text(text)):
            return None
        text, spans, _, rule_constraints = short
        if not spans:
            return []
        shapes = text.translate(self._shapes).encode()
        tokens = self._link_tokens(shapes, *self._tag_words(text, spans, rule_constraints))
        headings, prominence = find_headings(shapes), self._offset_scores
        if headings:
            prominence = prominence.copy()
            for start, end in headings:
                prominence[start:end] = self._heading_scores[start:end]
        phrases, repeats = self._score_runs(tokens, prominence)
        if repeats:
            self._score_repeated_phrases(phrases, repeats, headings)
        return [text[start:end] for start, end in _select_phrases(phrases, repeats, n)]

    def _tag_words(
        self, text: str, spans: list[Span], rule_constraints: bytes
    ) -> tuple[list[Span], list[str], list[int]]:
        """Return spans, words and tags without markup. Each entity becomes one token."""
        words = [text[start:end] for start, end in spans]
        rows = self._tagger.join_rows(words)
        tags = self._tagger.choose_tags(rows)
        _, _, (firsts, lasts, _) = self._tagger.find_entities(rows, text, spans)
        if len(firsts):
            for first, last in zip(firsts.tolist()[::-1], lasts.tolist()[::-1], strict=True):
                start, end, entity = spans[first][0], spans[last][1], slice(first, last + 1)
                spans[entity], words[entity] = [(start, end)], [text[start:end]]
                tags[entity] = [tags[last] + len(self._tag_roles) // 2]
        if has_markup(text, rule_constraints):
            constraints = np.frombuffer(rule_constraints, np.uint8)
            starts, ends = strip_markup(text, constraints, *np.array([*zip(*spans, strict=True)]))
            spans = [*zip(starts.tolist(), ends.tolist(), strict=True)]
            words = [text[start:end] for start, end in spans]
        return spans, words, tags

    def _link_tokens(
        self, shapes: bytes, spans: list[Span], words: list[str], tags: list[int]
    ) -> list[_Token]:
        """Return the tokens that may be in a phrase."""
        analyses = self._words
        previous_scores, next_scores = self._previous_scores, self._next_scores
        tokens: list[_Token] = []
        previous: _Token = []
        previous_end, as_previous = -1, 0.0
        for (start, end), word, tag in zip(spans, words, tags, strict=True):
            types, key, level, may_end_stop_word = analyses[word]
            if token_type := types[shapes[start - 1] == DIGIT_SHAPE][tag]:
                min_start = self._find_min_start(tokens, key, start) if may_end_stop_word else 0
                token = [start, end, key, token_type, level, min_start, 0.0, 0.0, None]
                if start == previous_end and min_start < start:
                    token[_BEFORE] = as_previous
                    previous[_AFTER], previous[_NEXT] = next_scores[token_type][level], token
                previous, previous_end, as_previous = token, end, previous_scores[token_type][level]
                tokens.append(token)
        return tokens

    def _find_min_start(self, tokens: list[_Token], key: str, start: int) -> int:
        """Return the least start of a run in which the token `key` ends no stop word."""
        for token in tokens[:-MAX_WORDS:-1]:
            if (key := token[_KEY] + key) in self._stop_words:
                return start
            start = token[_START]
        return 0

    def _score_runs(
        self, tokens: list[_Token], prominence: list[float]
    ) -> tuple[dict[str, _Run], dict[str, list[_Run]]]:
        """Return the first run of each phrase, and all runs of each phrase that has several."""
        form_scores, idf_scores = self._form_scores, self._idf_scores
        phrases: dict[str, _Run] = {}
        repeats: dict[str, list[_Run]] = {}
        for first in tokens:
            start, end, key, last_type, level, _, before, after, following = first
            forms, first_level, extra_words = form_scores[last_type], level, 0
            while True:
                if (length := end - start) > 1:
                    form = forms[last_type][extra_words][length if length < _LENGTH_CAP else -1]
                    form += idf_scores[extra_words][level if level < first_level else first_level]
                    neighbors = before + after
                    run = form + neighbors + prominence[start], start, end, form, neighbors, first
                    if key in phrases:
                        repeats.setdefault(key, [phrases[key]]).append(run)
                    else:
                        phrases[key] = run
                if not following or (extra_words := extra_words + 1) == MAX_WORDS:
                    break
                _, end, word, last_type, level, min_start, _, after, following = following
                if start < min_start:
                    break
                key += word
        return phrases, repeats

    def _score_repeated_phrases(
        self, phrases: dict[str, _Run], repeats: dict[str, list[_Run]], headings: list[Span]
    ) -> None:
        """Correct the scores of the phrases that repeat, and of those inside them."""
        for key, nested_count in _count_nested_repeats(repeats).items():
            _, start, end, form, _, first = phrases[key]
            runs = repeats.get(key) or [phrases[key]]
            neighbors, prominence = 0.0, self._offset_scores
            for _, run_start, _, _, run_neighbors, _ in runs:
                neighbors += run_neighbors
                for heading_start, heading_end in headings:
                    if heading_start <= run_start < heading_end:
                        prominence = self._heading_scores
            count = len(runs)
            cohesion, nesting, frequency = self._repeat_terms(
                count, nested_count, first[_END] < end
            )
            score = (
                form + (neighbors / count + cohesion + nesting) + (prominence[start] + frequency)
            )
            phrases[key] = score, start, end, form, neighbors, first


def _count_nested_repeats(repeats: dict[str, list[_Run]]) -> dict[str, int]:
    """Map `repeats` and their parts to the most repeats of a phrase that is one token longer."""
    nested = dict.fromkeys(repeats, 0)
    for key, runs in repeats.items():
        for _, start, end, _, _, first in runs:
            if (last := first)[_END] < end:
                while last[_END] < end:
                    last = last[_NEXT]
                for part in (key[first[_END] - start :], key[: last[_START] - start]):
                    if len(part) > 1 and nested.get(part, 0) < len(runs):
                        nested[part] = len(runs) - 1
    return nested


def _select_phrases(phrases: dict[str, _Run], repeats: dict[str, list[_Run]], n: int) -> list[Span]:
    """Return the `n` best phrases, after the penalty for overlapping a better phrase."""
    runs_by_span = {runs[0][1:3]: runs for runs in repeats.values()}
    ranked: list[tuple[float, int, int]] = []
    # Bit i is set if character i is in a phrase so far, or in one with a higher score.
    covered = better = unpenalized_count = 0
    previous_score = None
    for score, start, end, _, _, _ in sorted(phrases.values(), key=_get_score, reverse=True):
        if score != previous_score:
            better, previous_score = covered, score
        if runs := runs_by_span and runs_by_span.get((start, end)):
            overlap_count = 0
            for run in runs:
                covered |= (mask := (1 << run[2]) - (1 << run[1]))
                overlap_count += better & mask > 0
            if overlap_count:
                ranked.append((REDUNDANCY * (overlap_count / len(runs)) - score, start, end))
                continue
        else:
            covered |= (mask := (1 << end) - (1 << start))
            if better & mask:
                continue
        ranked.append((-score, start, end))
        if (unpenalized_count := unpenalized_count + 1) == n:
            break
    ranked.sort()
    return [(start, end) for _, start, end in ranked[:n]]


@cache
def _get_shape_string() -> str:
    """Return the shape of each code point, as a `str.translate` table."""
    shapes = get_shape_table()
    normalized = normalize_case(np.arange(len(shapes), dtype=np.uint32))
    return gather(shapes, normalized).tobytes().decode()
