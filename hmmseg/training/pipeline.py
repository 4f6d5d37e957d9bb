"""Train a model: from scratch, by adapting a base model, or by distilling a teacher."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hmmseg.corpus.files import Source, as_sources
from hmmseg.corpus.labeled_text import NO_TAG, EntityAnnotation, LabeledText
from hmmseg.corpus.reader import Corpora, SourceLocation, read_corpora
from hmmseg.corpus.word_lists import WordSource
from hmmseg.errors import OptionError
from hmmseg.model.character_hmm import Hmm
from hmmseg.model.idf import Idf
from hmmseg.model.storage import Model, pack_part
from hmmseg.model.terms import combine_terms
from hmmseg.progress import Progress, ignore_progress
from hmmseg.tables.ngrams import Alphabet
from hmmseg.tagging.hmm_training import WordCounts, count_words
from hmmseg.teacher.scores import TeacherScorer
from hmmseg.training.adaptation import adapt_weights
from hmmseg.training.contradictions import find_contradictions
from hmmseg.training.counting import CorpusFrequencies, CorpusStatistics, count_corpus
from hmmseg.training.dataset import TrainingDataset
from hmmseg.training.distillation import distil_weights
from hmmseg.training.entities import add_entities
from hmmseg.training.export import (
    IDF_FRACTION,
    Members,
    assemble_model,
    get_inherited_tagger,
    pack_hmm,
    pack_word_members,
)
from hmmseg.training.hmm_training import fit_hmm
from hmmseg.training.lexicon_features import read_lexicons
from hmmseg.training.options import TrainingOptions
from hmmseg.training.refinement import refine_hmm
from hmmseg.training.soft_labels import (
    CachedTeacher,
    build_distillation_data,
    iter_corpus_chunks,
    read_raw_text,
)
from hmmseg.training.weights import TrainingState
lazy from hmmseg.teacher.inference import Teacher

_MAX_ENTITY_BYTES, _ENTITY_FRACTION = 4e6, 1 / 6
# Bounds the time that learning entities adds to the training of a large tagged corpus.
_MAX_NAME_TAG_CHARACTERS = 4_000_000


class _Corpus(NamedTuple):
    statistics: CorpusStatistics
    texts: list[LabeledText]
    """The segmented text, if `TrainingOptions.is_multi_pass`."""
    entity_texts: list[LabeledText]
    info: dict[str, Any]
    """The part of the model's `info` that is known before fitting."""


def train(
    corpora: Corpora = (),
    *,
    ngram: int = 3,
    smoothing: str = "kneser-ney",
    format: str | None = None,
    field: str | None = None,
    encoding: str = "utf-8",
    join_names: bool = False,
    refine: bool = False,
    lexicon: WordSource | None = None,
    lexicon_encoding: str = "utf-8",
    raw: Source | Iterable[Source] = (),
    base: Source | Model | None = None,
    teacher: Source | None = None,
    guide: Source | Model | None = None,
    budget: float | None = None,
    labels: Source | None = None,
    max_size: float | None = None,
    tag_weights: Mapping[str, float] | None = None,
    terms: str | None = None,
    progress: Progress = ignore_progress,
) -> Model:
    """Train on segmented corpora. The same input always gives the same model.

    Args:
        corpora: A file or directory, or a collection of those and of sentences. "-" is standard
            input. A sentence is a list of words, or of (word, tag) pairs.
        ngram: How many characters an emission spans: 1, 2 or 3.
        smoothing: "kneser-ney", "good-turing" or "add-one".
        format: A name from docs/formats.md, such as "tagged". By default each file's is detected.
        field: The column or key that holds the segmented text, in a table or in JSON Lines.
        encoding: The encoding of the corpora and the raw text.
        join_names: Join a surname and a given name that the corpus tags separately.
        refine: Add CRF weights to the HMM's tables.
        lexicon: Word lists to use as evidence, which implies `refine`.
        lexicon_encoding: The encoding of the word lists.
        raw: Unsegmented text to learn from: through the teacher, or else by Baum-Welch.
        base: A model to adapt, or the name of an installed one. With a teacher, it needs no corpus.
        teacher: The directory of a neural teacher, which labels the raw text.
        guide: The model whose scores join the teacher's. By default, the one being trained.
        budget: The most that the teacher labels, in millions of characters.
        labels: A directory in which the teacher's scores are cached for later runs.
        max_size: The most that the model's file may take, in MB.
        tag_weights: Factors on the probabilities of B, M, E and S, to build into the model.
        terms: The terms of use to record, in addition to those that the model inherits.
        progress: Called with a stage's name, its progress and its total.
    """
    lexicons = read_lexicons(lexicon, lexicon_encoding)
    options = TrainingOptions(
        ngram=ngram,
        smoothing=smoothing,
        format=format,
        field=field,
        encoding=encoding,
        join_names=join_names,
        refine=(refine or bool(lexicons)) and base is None,
        lexicons=lexicons,
        raw=as_sources(raw),
        base=None if base is None else Model.load(base),
        teacher=teacher,
        guide=None if guide is None else Model.load(guide),
        budget=budget,
        labels=labels,
        max_size=max_size,
        tag_weights=dict(tag_weights or {}),
        terms=terms,
        progress=progress,
    )
    # An unusable teacher is reported before the corpus is read.
    scorer = None if teacher is None else _load_teacher(teacher, labels)
    corpus = _read_corpus(corpora, options)
    table_options, entity_bytes = _reserve_entity_bytes(corpus, options)
    if scorer:
        model = _distil_model(corpus, scorer, table_options)
    elif options.base:
        model = _adapt_model(corpus, options.base, table_options)
    else:
        model = _train_from_scratch(corpus, table_options)
    return add_entities(model, corpus.entity_texts, options.base, entity_bytes, progress)


def _train_from_scratch(corpus: _Corpus, options: TrainingOptions) -> Model:
    statistics, texts = corpus.statistics, corpus.texts if options.refine else []
    hmm, state = _fit_from_scratch(corpus, options)
    members = _pack_members(hmm, statistics.words, texts, statistics.idf, state, options)

    def count_frequencies() -> CorpusFrequencies:
        if texts:
            codes = np.concatenate([text.codes for text in texts])
            return CorpusFrequencies.from_text(codes, statistics.alphabet)
        return statistics.count_frequencies()

    chunks = iter_corpus_chunks(texts) if texts else None
    return assemble_model(
        state, members, {**corpus.info, **state.reports}, count_frequencies, chunks, options
    )


def _adapt_model(corpus: _Corpus, base: Model, options: TrainingOptions) -> Model:
    statistics, state = corpus.statistics, _fit_to_base(corpus, base, options)
    members = _pack_members(base, statistics.words, corpus.texts, base.idf, state, options)
    return assemble_model(
        state,
        members,
        {**corpus.info, **state.reports},
        statistics.count_frequencies,
        None,
        options,
    )


def _distil_model(corpus: _Corpus, teacher: TeacherScorer, options: TrainingOptions) -> Model:
    raw, base = read_raw_text(options.raw, options.encoding), options.base
    hmm, start = (
        (base, _fit_to_base(corpus, base, options)) if base else _fit_from_scratch(corpus, options)
    )
    guide = options.guide.scores if options.guide else start.build_table()
    data = build_distillation_data(
        raw, corpus.texts, teacher, guide, start.weights.alphabet, options
    )
    texts = corpus.texts + _drop_foreign_tags(data.labeled, corpus.statistics.words, base)
    state = distil_weights(start, TrainingDataset(texts), data.frequencies, options)
    idf = (
        base.idf
        if base
        else data.estimate_idf(state.build_table(), options.max_bytes * IDF_FRACTION)
    )
    members = _pack_members(hmm, count_words(texts), texts, idf, state, options)
    report = data.report | {"sources": [*map(os.path.basename, options.raw)]}
    info = {
        **corpus.info,
        **state.reports,
        "teacher": report,
        "terms": combine_terms(corpus.info, teacher.run),
    }
    return assemble_model(
        state, members, info, lambda: data.frequencies, data.iter_chunks(), options
    )


def _load_teacher(directory: Source, cache_directory: Source | None) -> TeacherScorer:
    teacher = Teacher(directory)
    return teacher if cache_directory is None else CachedTeacher(teacher, cache_directory)


def _read_corpus(corpora: Corpora, options: TrainingOptions) -> _Corpus:
    """Count the corpora in one pass, and keep only the text that a later stage reads."""
    texts: list[LabeledText] = []
    entity_texts: list[LabeledText] = []
    locations: list[SourceLocation] | None = [] if options.base else None
    # Name tags alone mark few organizations, and would slow the plain counting pass severalfold.
    min_annotation = EntityAnnotation.NAME_TAGS if options.refine else EntityAnnotation.COMPOUNDS

    def iter_texts() -> Iterator[LabeledText]:
        arguments = options.format, options.encoding, options.join_names, options.progress
        for text in read_corpora(corpora, *arguments, locations, field=options.field):
            if text.entity_annotation >= min_annotation:
                entity_texts.append(text)
            if options.is_multi_pass and text.source.is_segmented:
                texts.append(text)
            elif locations and not text.source.is_segmented:
                del locations[-len(text.compute_line_spans()[0]) :]
            yield text

    alphabet = options.base.scores.alphabet if options.base else Alphabet()
    statistics = count_corpus(
        iter_texts(), alphabet, options.ngram, options.max_bytes * IDF_FRACTION
    )
    if not (statistics.sources or (options.base and options.teacher is not None)):
        raise OptionError(
            "there is no corpus to train on; give at least one file, "
            "or --from with --teacher and --raw"
        )
    if not (options.base or any(source["words"] for source in statistics.sources)):
        raise OptionError(
            "the corpus marks entities but no word boundaries; add a segmented corpus, "
            "or take the words from a model with --from default"
        )
    info = _build_info(statistics, options)
    if locations:
        info["contradictions"] = find_contradictions(LabeledText.concatenate(texts), locations)
    return _Corpus(statistics, texts, _sample_name_tag_texts(entity_texts), info)


def _sample_name_tag_texts(texts: list[LabeledText]) -> list[LabeledText]:
    """Keep every text that marks entities, and an even sample of those with only name tags."""
    marked = [text for text in texts if text.entity_annotation > EntityAnnotation.NAME_TAGS]
    tagged = [text for text in texts if text.entity_annotation == EntityAnnotation.NAME_TAGS]
    step = -(-sum(len(text.codes) for text in tagged) // _MAX_NAME_TAG_CHARACTERS)
    if step <= 1:
        return texts
    return marked + [chunk for text in tagged for chunk in text.iter_chunks(20_000)][::step]


def _reserve_entity_bytes(
    corpus: _Corpus, options: TrainingOptions
) -> tuple[TrainingOptions, float]:
    """Split the size limit. Return the options for all other members, and the entities' limit."""
    entity_bytes = min(_MAX_ENTITY_BYTES, options.max_bytes * _ENTITY_FRACTION)
    inherits_entities = options.base and "entities" in options.base.arrays
    if options.max_size is not None and (corpus.entity_texts or inherits_entities):
        return replace(options, reserved_bytes=entity_bytes), entity_bytes
    return options, entity_bytes


def _fit_from_scratch(corpus: _Corpus, options: TrainingOptions) -> tuple[Hmm, TrainingState]:
    dataset = TrainingDataset(corpus.texts) if corpus.texts else None
    options.progress("estimating the HMM", 0, None)
    hmm, state = fit_hmm(corpus.statistics, dataset, options)
    return hmm, refine_hmm(state, dataset, options) if dataset and options.refine else state


def _fit_to_base(corpus: _Corpus, base: Model, options: TrainingOptions) -> TrainingState:
    if not corpus.texts:
        return TrainingState.from_table(base.scores)
    return adapt_weights(base.scores, corpus.statistics, TrainingDataset(corpus.texts), options)


def _pack_members(
    hmm: Hmm | Model,
    words: WordCounts,
    texts: Sequence[LabeledText],
    idf: Idf | None,
    state: TrainingState,
    options: TrainingOptions,
) -> Members:
    members = pack_word_members(words, texts, state.weights.alphabet, options)
    if idf is not None:
        members["idf"] = pack_part(idf)
    return {"hmm": pack_hmm(hmm, members, options)} | members


def _drop_foreign_tags(
    texts: list[LabeledText], words: WordCounts, base: Model | None
) -> list[LabeledText]:
    """Remove a teacher's tags from `texts` if the model being trained has another tag set."""
    inherited = get_inherited_tagger(base, words)
    model_tags = {*words.tags, *(inherited.tags if inherited else ())}
    teacher_tags = {name for text in texts for name in text.tag_names} - {NO_TAG}
    shared_count = len(teacher_tags & model_tags)
    if not model_tags or 2 * shared_count > min(len(teacher_tags), len(model_tags)):
        return texts
    return [replace(text, tags=np.zeros_like(text.tags), tag_names=(NO_TAG,)) for text in texts]


def _build_info(statistics: CorpusStatistics, options: TrainingOptions) -> dict[str, Any]:
    names = ("ngram", "smoothing", "join_names", "max_size", "tag_weights")
    info: dict[str, Any] = {
        "sources": statistics.sources,
        "lexicons": [name for lexicon in options.lexicons for name in lexicon.sources],
        "settings": {name: getattr(options, name) for name in names},
    }
    if base := options.base:  # its HMM is kept
        info["settings"] |= {name: base.info["settings"][name] for name in ("ngram", "smoothing")}
        info["base"] = base.info
    declared = {"terms": options.terms} if options.terms else None
    return info | {
        "terms": combine_terms(declared, info, options.guide.info if options.guide else None)
    }
