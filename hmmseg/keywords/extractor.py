"""Rank the phrases of each document, or of many documents together."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Array, Floats, Ints
from hmmseg.engine.analyzer import TokenAnalyzer
from hmmseg.engine.entities import tag_with_entities
from hmmseg.engine.pipeline import Engine
from hmmseg.engine.short_text import MAX_LENGTH
from hmmseg.errors import OptionError
from hmmseg.keywords.candidates import (
    EXCLUDED,
    FUNCTION_WORDS,
    NOUN,
    Phrases,
    TokenFeatures,
    assign_roles,
    build_tag_roles,
    compute_run_keys,
    factorize_keys,
    find_phrases,
    get_shape_table,
    is_supported_tag_set,
    mark_headings,
)
from hmmseg.keywords.markup import strip_markup
from hmmseg.keywords.scoring import PhraseScorer
from hmmseg.keywords.synonyms import SynonymTable
from hmmseg.model.idf import Idf, hash_words
from hmmseg.model.storage import Model
from hmmseg.tables.hashing import HashTable, SpanHasher
from hmmseg.text import constraints
from hmmseg.text.characters import normalize_case, to_code_points
lazy from hmmseg.keywords.short_text import ShortTextRanker

MAX_DOCUMENT_LENGTH = 600_000
"""A longer document is ranked in chunks, as a corpus is, which bounds the memory."""
# Ranking a corpus keeps only this many of the highest-weighted phrases after each chunk.
_MAX_CORPUS_PHRASES = 100_000
_UNIFORM_IDF = Idf(np.empty(0, np.uint32), np.full(1, 96, np.uint8))
_FIRST_OFFSET = np.zeros(1, np.intp)


class Candidates(NamedTuple):
    """Some documents as one text, with its tokens and phrases."""

    text: str
    tokens: TokenFeatures
    phrases: Phrases


class _SegmentedText(NamedTuple):
    """Documents without ignorable characters, each followed by a newline."""

    text: str
    codes: Ints
    boundary_constraints: Ints
    starts: Ints
    ends: Ints
    document_starts: Ints


class _CorpusPhrases(NamedTuple):
    """The phrases of the chunks so far. Each array has shape (phrases,)."""

    keys: Ints
    weights: Floats
    spellings: Array


def get_idf(model: Model) -> Idf:
    """Return the IDF table of `model`, or the openly licensed default model's if it has none."""
    return model.idf or Model.load().idf or _UNIFORM_IDF


def _validate_keyword_count(n: int) -> None:
    if not isinstance(n, (int, np.integer)) or n < 1:
        raise OptionError(f"n={n!r} is not a valid number of keywords; pass 1 or more")


class Extractor:
    """Holds no state between calls, so threads can share one."""

    def __init__(self, engine: Engine) -> None:
        model = engine.model
        self._engine, self._idf, self._scorer = engine, get_idf(model), PhraseScorer()
        has_tags = "tagger" in model.arrays and is_supported_tag_set(model.tagger.tags)
        self._analyzer = (
            engine.analyzer if has_tags else TokenAnalyzer(Model.load(), engine.decoder)
        )
        # An entity has the tag of its last word plus the number of tags, and is always a noun.
        tags = self._analyzer.tag_names
        self._tag_roles = np.append(build_tag_roles(tags), [NOUN] * len(tags))
        kept_prefixes = engine.settings.keep_pos or ""
        self._is_kept_tag = np.array([tag.startswith(kept_prefixes) for tag in tags] * 2)
        self._synonyms = SynonymTable(engine.synonyms) if engine.synonyms else None
        self._stop_word_list = [*FUNCTION_WORDS, *engine.settings.stopwords]
        keys = hash_words(self._stop_word_list)
        keys = self._synonyms.replace_keys(keys) if self._synonyms else keys
        self._stop_words = HashTable.build_set(keys)

    @cached_property
    def _short_ranker(self) -> ShortTextRanker | None:
        """The ranker of one short line, if the model and the settings allow it."""
        engine = self._engine
        if self._synonyms or engine.decoder.word_lists or self._analyzer is not engine.analyzer:
            return None
        if "entities" not in engine.model.arrays or not engine.entity_recognizer.short_tagger:
            return None
        return ShortTextRanker(
            engine,
            self._scorer,
            self._idf,
            self._stop_word_list,
            self._tag_roles,
            self._is_kept_tag,
        )

    def rank_document(self, document: str, n: int) -> list[str]:
        """Return the `n` best phrases of `document`, best first. A tie goes to the earlier one."""
        _validate_keyword_count(n)
        if len(document) > MAX_DOCUMENT_LENGTH:
            return [*self.rank_corpus([[document]], n)]
        ranker = self._short_ranker if len(document) < MAX_LENGTH else None
        if ranker and (keywords := ranker.rank_text(document, n)) is not None:
            return keywords
        candidates = self.find_candidates([document])
        scores = self._scorer.compute_document_scores(candidates.tokens, candidates.phrases)
        best = (-scores).argsort(kind="stable")[:n]
        return self.spell_phrases(candidates, best[np.isfinite(scores[best])])

    def rank_documents(self, documents: list[str], n: int) -> list[list[str]]:
        """Return `rank_document` of each of `documents`."""
        _validate_keyword_count(n)
        candidates = self.find_candidates(
            [document if len(document) <= MAX_DOCUMENT_LENGTH else "" for document in documents]
        )
        scores = self._scorer.compute_document_scores(candidates.tokens, candidates.phrases)
        phrase_documents = candidates.tokens.documents[candidates.phrases.firsts]
        order, document_indices = (
            np.lexsort((-scores, phrase_documents)),
            np.arange(len(documents) + 1),
        )
        first_phrases = phrase_documents.searchsorted(document_indices)
        ranks = np.arange(len(order)) - first_phrases[phrase_documents]
        best = order[(ranks < n) & np.isfinite(scores[order])]
        keywords = self.spell_phrases(candidates, best)
        offsets = phrase_documents[best].searchsorted(document_indices).tolist()
        return [
            keywords[start:end]
            if len(document) <= MAX_DOCUMENT_LENGTH
            else self.rank_document(document, n)
            for document, (start, end) in zip(documents, pairwise(offsets), strict=True)
        ]

    def rank_corpus(self, batches: Iterable[list[str]], n: int) -> dict[str, float]:
        """Return the `n` best phrases over all `batches`, with weights of at most 1."""
        _validate_keyword_count(n)
        corpus = _CorpusPhrases(np.empty(0, np.uint64), np.empty(0), np.empty(0, object))
        for chunk in _iter_chunks(batches):
            corpus = self._add_chunk(corpus, chunk, max(_MAX_CORPUS_PHRASES, 10 * n))
        best = (-corpus.weights).argsort(kind="stable")[:n]
        weights = corpus.weights[best] / corpus.weights.max(initial=0)
        return dict(zip(corpus.spellings[best].tolist(), weights.tolist(), strict=True))

    def _add_chunk(self, corpus: _CorpusPhrases, chunk: str, max_phrases: int) -> _CorpusPhrases:
        candidates = self.find_candidates([chunk])
        keys = np.append(corpus.keys, candidates.phrases.keys)
        chunk_weights = self._scorer.compute_corpus_weights(candidates.tokens, candidates.phrases)
        indices, ids = factorize_keys(keys)
        weights: Array = np.bincount(ids, np.append(corpus.weights, chunk_weights))
        if len(indices) > max_phrases:
            kept = np.sort(weights.argpartition(-max_phrases)[-max_phrases:])
            indices, weights = indices[kept], weights[kept]
        old, new = np.split(indices, [indices.searchsorted(len(corpus.keys))])
        spellings = np.array(self.spell_phrases(candidates, new - len(corpus.keys)), object)
        return _CorpusPhrases(keys[indices], weights, np.append(corpus.spellings[old], spellings))

    def find_candidates(self, documents: list[str]) -> Candidates:
        """Segment and tag `documents`, and find the phrases that may be keywords."""
        text, codes, boundary_constraints, starts, ends, document_starts = self._segment(documents)
        starts, ends, tags = self._tag(codes, starts, ends)
        starts, ends = strip_markup(text, boundary_constraints, starts, ends)
        lengths, normalized = ends - starts, normalize_case(codes)
        shapes = get_shape_table().take(normalized)
        roles = assign_roles(self._tag_roles[tags], shapes, starts, lengths)
        if self._engine.decoder.dictionary:
            roles[(boundary_constraints[starts] == constraints.ENTRY) & (lengths > 0)] = NOUN
        if self._engine.settings.keep_pos:
            roles[~self._is_kept_tag[tags]] = EXCLUDED
        lasts, keys = compute_run_keys(SpanHasher(normalized), starts, ends, self._synonyms)
        tokens = TokenFeatures(
            starts,
            ends,
            lengths,
            document_starts[1:].searchsorted(starts, "right"),
            document_starts,
            roles,
            self._idf.get_values(keys[0]) / self._idf.highest,
            mark_headings(shapes, starts),
        )
        return Candidates(text, tokens, find_phrases(tokens, lasts, keys, self._stop_words))

    def _segment(self, documents: list[str]) -> _SegmentedText:
        engine = self._engine
        # The short-text decoder reports the rules' constraints, but not the dictionary's.
        is_single = len(documents) == 1
        if (
            is_single
            and not engine.decoder.dictionary
            and (short := engine.short.decode_text(documents[0]))
        ):
            text, spans, _, rule_constraints = short
            offsets = np.fromiter(chain.from_iterable(spans), np.intp)
            starts, ends = offsets[::2], offsets[1::2]
            boundary_constraints = np.frombuffer(rule_constraints, np.uint8)
            return _SegmentedText(
                text, to_code_points(text), boundary_constraints, starts, ends, _FIRST_OFFSET
            )
        # Ignorable characters would split phrases and hide their repeats.
        batch = engine.segment_batch(documents).stripped
        segmentation = batch.segmentation
        return _SegmentedText(
            batch.text,
            segmentation.codes,
            segmentation.boundary_constraints,
            *segmentation.find_spans(),
            _FIRST_OFFSET if is_single else np.append(0, batch.text_ends[:-1] + 1),
        )

    def _tag(self, codes: Ints, starts: Ints, ends: Ints) -> tuple[Ints, Ints, Ints]:
        """Return starts, ends and tags. Each entity becomes one token, so none is cut short."""
        if self._analyzer is self._engine.analyzer:
            tags, firsts, lasts = tag_with_entities(self._engine, codes, starts, ends)
        else:
            tags, firsts, lasts = (
                self._analyzer.tag_spans(codes, starts, ends),
                starts[:0],
                starts[:0],
            )
            if "entities" in self._engine.model.arrays:
                spans = self._engine.entity_recognizer.find_spans(codes, starts, ends)
                firsts, lasts = ends.searchsorted([spans.starts + 1, spans.ends])
        if not len(firsts):
            return starts, ends, tags
        tags = tags.astype(np.intp)
        tags[lasts] += len(self._analyzer.tag_names)
        # Token i is inside an entity if the next entity to end at i or later starts before i.
        indices = np.arange(len(starts) + 1)
        starts_token = (
            np.concatenate([firsts, indices[-1:]])[lasts.searchsorted(indices)] >= indices
        )
        ends_token = starts_token[1:]
        return starts[starts_token[:-1]], ends[ends_token], tags[ends_token]

    def spell_phrases(self, candidates: Candidates, indices: Ints) -> list[str]:
        """Return the phrases at `indices` as first written, or as their canonical synonym."""
        text, tokens, phrases = candidates
        starts, ends = tokens.starts[phrases.firsts[indices]], tokens.ends[phrases.lasts[indices]]
        spellings = [text[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        if self._synonyms:
            spellings = self._synonyms.replace_words(spellings)
        return spellings


def _iter_chunks(batches: Iterable[list[str]]) -> Iterator[str]:
    for text in map("\n".join, batches):
        for start in range(0, len(text), MAX_DOCUMENT_LENGTH):
            yield text[start : start + MAX_DOCUMENT_LENGTH]
