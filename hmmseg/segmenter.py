"""The Python interface to segmenting."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any
lazy import hashlib
lazy import json
lazy from collections import Counter

from hmmseg.corpus.files import Source
from hmmseg.engine.pipeline import Engine, Settings, iter_batches, validate_text
from hmmseg.errors import ModelError, OptionError
from hmmseg.model.storage import Model
from hmmseg.text.characters import get_case_normalization_string
from hmmseg.text.rules import RULES_VERSION
lazy from hmmseg.corpus.stop_words import load_default_stop_words
lazy from hmmseg.corpus.word_lists import WordList, WordSource, read_word_lists
lazy from hmmseg.engine.entities import Entity, recognize_text, recognize_texts
lazy from hmmseg.engine.explanation import Step, explain
lazy from hmmseg.engine.likelihood import Likelihood, compute_likelihoods
lazy from hmmseg.engine.short_text import Span
lazy from hmmseg.engine.tokens import Token, build_short_tokens, build_tokens
lazy from hmmseg.keywords.extractor import Extractor
lazy from hmmseg.search.analyzer import ANALYZER_VERSION, SearchAnalyzer
lazy from hmmseg.search.synonyms import SynonymSource, read_synonyms
lazy from hmmseg.teacher.inference import Teacher
lazy from hmmseg.text.folding import has_ambiguous_characters
lazy from hmmseg.vectorization.document_term_matrix import (
    DocumentTermMatrix,
    build_document_term_matrix,
)
lazy from hmmseg.vectorization.word_counts import count_words

STATE_VERSION = 1
_DEFAULT_STOP_WORDS = "default"


class Segmenter:
    """A model with its word lists. It is immutable, so threads can share it, and it pickles.

    Args:
        model: A model, its path, or the name of an installed one. By default, "default".
        dictionary: Words that are always one token: a path, or a list of paths and entries.
        hints: Words as evidence that context may override, in the same forms.
        stopwords: Words to remove from the results, in the same forms. "default" is a bundled list.
        punctuation: False removes tokens that are only punctuation or symbols.
        keep_pos: The tags to keep, or prefixes of them, such as "n,v" or ["n", "v"].
        synonyms: Solr's synonym rules, for search terms, keywords and counts: a path, or a list
            of paths and rules.
        tag_weights: Factors on the probabilities of B, M, E and S, such as {"S": 0.8}.
        dictionary_encoding: The encoding of the word lists and the synonyms.
        teacher: The directory of a neural teacher, whose scores are added to the model's.
    """

    __module__ = "hmmseg"  # the only name that a pickle holds

    def __init__(
        self,
        model: Model | Source | None = None,
        *,
        dictionary: WordSource | None = None,
        hints: WordSource | None = None,
        stopwords: WordSource | None = None,
        punctuation: bool = True,
        keep_pos: str | Iterable[str] | None = None,
        synonyms: SynonymSource | None = None,
        tag_weights: Mapping[str, float] | None = None,
        dictionary_encoding: str = "utf-8",
        teacher: Source | None = None,
    ) -> None:
        self.model = Model.load(model)
        settings = Settings(
            _read_entries(dictionary, dictionary_encoding),
            _read_entries(hints, dictionary_encoding),
            _read_stop_words(stopwords, dictionary_encoding),
            bool(punctuation),
            {tag: float(weight) for tag, weight in (tag_weights or {}).items()},
            None if teacher is None else Teacher(teacher),
            _parse_tag_prefixes(keep_pos),
            {} if _is_unset(synonyms) else read_synonyms(synonyms or (), dictionary_encoding),
        )
        self.engine = Engine(self.model, settings)

    def cut(self, text: str) -> list[str]:
        """Return the words of `text`. Whitespace separates words and is not one."""
        engine = self.engine
        if not (short := engine.short.decode_text(validate_text(text))):
            return engine.segment_batch([text]).slice_words()[0]
        spans = engine.token_filter.filter_short_words(*short[:2]) if engine.filters else short[1]
        return [text[start:end] for start, end in spans]

    def cut_many(self, texts: Iterable[str]) -> Iterator[list[str]]:
        """Yield the words of each text. `texts` are read lazily, and segmented in large batches."""
        for batch in map(self.engine.segment_batch, iter_batches(texts)):
            yield from batch.split(*batch.slice_words())

    def tokenize(self, text: str, *, pos: bool = False, confidence: bool = False) -> list[Token]:
        """Return words with their offsets, and optionally their tags and probabilities."""
        engine, text = self.engine, validate_text(text)
        if pos or confidence or not (short := engine.short.decode_text(text)):
            batch = engine.segment_batch([text])
            tokens = batch.stripped.analyze_tokens(pos=pos, confidence=confidence)
            return next(build_tokens(batch, tokens))
        spans = engine.token_filter.filter_short_words(*short[:2]) if engine.filters else short[1]
        return build_short_tokens(text, spans)

    def tokenize_many(
        self, texts: Iterable[str], *, pos: bool = False, confidence: bool = False
    ) -> Iterator[list[Token]]:
        """Yield `tokenize` of each text, lazily and in batches."""
        for batch in map(self.engine.segment_batch, iter_batches(texts)):
            yield from build_tokens(
                batch, batch.stripped.analyze_tokens(pos=pos, confidence=confidence)
            )

    def cut_for_search(
        self, text: str, *, pos: bool = False, bigrams: bool = False, fold: bool = False
    ) -> list[Token]:
        """Like `tokenize`, with each word's sub-words after it. Tokens are in order of start.

        `bigrams` adds every Han character, every pair of adjacent ones, and one-character
        sub-words. `fold` gives texts in lower case, half width and simplified characters.
        """
        engine, text = self.engine, validate_text(text)
        if (
            pos
            or (fold and has_ambiguous_characters(text))
            or not (short := engine.short.decode_text(text))
        ):
            return next(self.cut_for_search_many([text], pos=pos, bigrams=bigrams, fold=fold))
        text, words, _, _ = short
        if engine.filters:
            words = engine.token_filter.filter_short_words(text, words)
        spans = self.search_analyzer.add_subwords(text, words, bigrams)
        if fold:
            text = text.translate(get_case_normalization_string())
        return build_short_tokens(text, spans)

    def cut_for_search_many(
        self, texts: Iterable[str], *, pos: bool = False, bigrams: bool = False, fold: bool = False
    ) -> Iterator[list[Token]]:
        """Yield `cut_for_search` of each text, lazily and in batches."""
        expand = self.search_analyzer.create_expander(bigrams)
        for batch in map(self.engine.segment_batch, iter_batches(texts)):
            yield from build_tokens(
                batch, batch.stripped.analyze_tokens(pos=pos, expand=expand), fold
            )

    def search_terms(self, text: str) -> list[str]:
        """Return the terms to index `text` by, or to rank by if it is a query.

        They are its words, sub-words, Han bigrams, Han characters and synonyms, all normalized.
        """
        engine = self.engine
        if not (short := engine.short.decode_text(validate_text(text))):
            return next(self.search_terms_many([text]))
        text, words, character_class, _ = short
        if engine.filters:
            words = engine.token_filter.filter_short_words(text, words)
        return self.search_analyzer.compute_terms(text, words, character_class)

    def search_terms_many(self, texts: Iterable[str]) -> Iterator[list[str]]:
        """Yield `search_terms` of each text, lazily and in batches."""
        for terms in self.search_analyzer.iter_batch_terms(texts):
            yield from terms.iter_lists()

    def required_terms(self, query: str) -> list[str]:
        """Return the `search_terms` that a passage must all have to match `query`."""
        engine = self.engine
        if short := engine.short.decode_text(validate_text(query)):
            text, words, _, _ = short
            if engine.filters:
                words = engine.token_filter.filter_short_words(text, words)
        else:
            batch = engine.segment_batch([query]).stripped
            text, words = batch.text, batch.analyze_tokens().list_spans()
        return self.search_analyzer.compute_required_terms(text, words)

    def find_matches(self, text: str, query: str) -> list[Span]:
        """Return the (start, end) of each part of `text` that has one of `query`'s required terms.

        The spans are in order and do not overlap, so they can be highlighted.
        """
        batch = self.engine.segment_batch([validate_text(text)])
        return self.search_analyzer.find_matches(batch, set(self.required_terms(query)))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides the terms: model, word lists, options and rule versions."""
        state = _encode_settings(self.engine.settings)
        if state["teacher"]:
            del state["teacher"]["directory"]
        versions = RULES_VERSION, ANALYZER_VERSION
        inputs = self.model.digest, versions, load_default_stop_words(), state
        return hashlib.blake2b(json.dumps(inputs).encode(), digest_size=8).hexdigest()

    def entities(self, text: str) -> list[Entity]:
        """Return the people, places and organizations in `text`."""
        return recognize_text(self.engine, text)

    def entities_many(self, texts: Iterable[str]) -> Iterator[list[Entity]]:
        """Yield `entities` of each text, lazily and in batches."""
        return recognize_texts(self.engine, texts)

    def keywords(self, text: str, n: int = 5) -> list[str]:
        """Return the `n` words and phrases that best describe `text`, best first."""
        return self.extractor.rank_document(validate_text(text), n)

    def keywords_many(self, texts: Iterable[str], n: int = 5) -> Iterator[list[str]]:
        """Yield the keywords of each text, lazily and in batches."""
        for batch in iter_batches(texts):
            yield from self.extractor.rank_documents(batch, n)

    def keyword_weights(self, texts: str | Iterable[str], n: int = 100) -> dict[str, float]:
        """Rank keywords over all `texts` together. The first has weight 1."""
        return self.extractor.rank_corpus(
            iter_batches([texts] if isinstance(texts, str) else texts), n
        )

    def count(
        self,
        texts: str | Iterable[str],
        *,
        pos: bool = False,
        fold: bool = False,
        phrases: bool = False,
    ) -> Counter[str]:
        """Count the words of `texts`, without punctuation. With `pos`, a key is "word/tag"."""
        texts = [texts] if isinstance(texts, str) else texts
        return count_words(self.engine, texts, pos=pos, fold=fold, phrases=phrases)

    def document_term_matrix(
        self,
        texts: Iterable[str],
        *,
        min_df: float = 1,
        max_df: float = 1.0,
        pos: bool = False,
        fold: bool = False,
        phrases: bool = False,
    ) -> DocumentTermMatrix:
        """Count the words of each text, as a CSR matrix with its vocabulary."""
        return build_document_term_matrix(
            self.engine, texts, min_df=min_df, max_df=max_df, pos=pos, fold=fold, phrases=phrases
        )

    def score(self, text: str) -> Likelihood:
        """Return the likelihood of `text` by the forward algorithm, ignoring its whitespace."""
        return next(self.score_many([text]))

    def score_many(self, texts: Iterable[str]) -> Iterator[Likelihood]:
        """Yield the likelihood of each text, lazily and in batches."""
        for batch in iter_batches(texts):
            yield from compute_likelihoods(self.model.hmm, batch)

    def explain(self, text: str) -> list[Step]:
        """Return each character's tag, and the probability and reason of a boundary after it."""
        return explain(self.engine, validate_text(text))

    @cached_property
    def search_analyzer(self) -> SearchAnalyzer:
        """Produces search tokens and terms. It loads on first use."""
        return SearchAnalyzer(self.engine)

    @cached_property
    def extractor(self) -> Extractor:
        """Finds keywords. It loads on first use."""
        return Extractor(self.engine)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": STATE_VERSION,
            "model": self.model.to_state(),
            "settings": _encode_settings(self.engine.settings),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "version" not in state:  # from 0.2.0: `engine/core.py` has rebuilt the engine
            self.model, self.engine = state["model"], state["engine"]
            return
        if state["version"] > STATE_VERSION:
            raise ModelError(
                f"the pickled Segmenter has version {state['version']}, and this hmmseg reads up "
                f"to {STATE_VERSION}; upgrade hmmseg"
            )
        self.model = Model.from_state(state["model"])
        self.engine = Engine(self.model, _decode_settings(state["settings"]))


def _is_unset(sources: object) -> bool:
    """Plain segmenting, whose lists are None or empty, then imports no list reader."""
    return sources is None or (isinstance(sources, tuple | list) and not sources)


def _read_entries(sources: WordSource | None, encoding: str) -> WordList | None:
    return None if _is_unset(sources) else read_word_lists(sources, encoding)


def _read_stop_words(sources: WordSource | None, encoding: str) -> list[str]:
    if sources is None or _is_unset(sources):
        return []
    if isinstance(sources, str | os.PathLike):
        is_default = sources == _DEFAULT_STOP_WORDS
        return (
            [*load_default_stop_words()] if is_default else read_word_lists(sources, encoding).words
        )
    sources = [*sources]
    words = read_word_lists(
        [each for each in sources if each != _DEFAULT_STOP_WORDS], encoding
    ).words
    return [*load_default_stop_words(), *words] if _DEFAULT_STOP_WORDS in sources else words


def _parse_tag_prefixes(keep_pos: str | Iterable[str] | None) -> tuple[str, ...]:
    items = [keep_pos] if isinstance(keep_pos, str) else [*(keep_pos or ())]
    prefixes = {prefix for item in items for prefix in item.replace(",", " ").split()}
    if items and not prefixes:
        raise OptionError(
            f"keep_pos={keep_pos!r} names no tag; list tags such as 'n,v', or omit it"
        )
    return tuple(sorted(prefixes))


def _encode_settings(settings: Settings) -> dict[str, Any]:
    """Return `settings` as plain data."""
    state = settings._asdict()
    for name in ("dictionary", "hints"):
        entries = state[name]
        has_entries = entries is not None and entries.words
        state[name] = (entries.words, entries.frequencies, entries.tags) if has_entries else None
    state["tag_weights"] = dict(sorted(settings.tag_weights.items()))
    if teacher := state["teacher"]:
        state["teacher"] = {"directory": teacher.directory, "run": teacher.run}
    return state


def _decode_settings(state: Mapping[str, Any]) -> Settings:
    """The inverse of `_encode_settings`."""
    values = dict(state)
    for name in ("dictionary", "hints"):
        values[name] = WordList(*state[name]) if state[name] else None
    if teacher := state["teacher"]:
        values["teacher"] = Teacher(teacher["directory"])
        if values["teacher"].run != teacher["run"]:
            raise ModelError(
                f"the teacher in {teacher['directory']} was retrained after this Segmenter was "
                "pickled; restore that directory, or build and pickle a new Segmenter"
            )
    return Settings(**values)


@cache
def _get_default_segmenter() -> Segmenter:
    return Segmenter()


def cut(text: str) -> list[str]:
    """Return the words of `text` under the default model."""
    return _get_default_segmenter().cut(text)
