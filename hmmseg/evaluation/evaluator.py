"""Score a segmenter, or another tool's output, against a gold corpus."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, groupby, repeat, zip_longest
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from hmmseg.arrays import Bools, Ints, iter_size_batches
from hmmseg.corpus.document_readers import list_files
from hmmseg.corpus.files import Source, get_source_name
from hmmseg.corpus.formats import (
    EntitySpan,
    Sentence,
    build_sentence,
    join_split_names,
    restore_text,
)
from hmmseg.corpus.labeled_text import LabeledText
from hmmseg.corpus.reader import Corpus
from hmmseg.corpus.word_lists import WordSource, read_word_lists
from hmmseg.errors import InputError, OptionError, quote_text
from hmmseg.evaluation.entity_metrics import EntityAccumulator, EntityScores
from hmmseg.evaluation.metrics import (
    ComparisonAccumulator,
    MetricAccumulator,
    Scores,
    TaggedSpans,
    TextBatch,
)
from hmmseg.model.storage import Model
from hmmseg.model.vocabulary import normalize_words
from hmmseg.segmenter import Segmenter
from hmmseg.text.characters import NEWLINE, to_code_points
from hmmseg.text.ignorable import INVISIBLE

type _ModelSource = Segmenter | Model | Source | None
type _Batch = tuple[Sequence[_Line], Sequence[_Line] | None]
"""Gold lines, and another tool's lines for the same text if they are what is scored."""

_BATCH_CHARACTERS = 120_000
_DEFAULT_COMPARISON_MISTAKES = 10
_ENTITY_FORMATS_HINT = "use BIO labels, JSON Lines with entities, or the tags nr, ns and nt"
_INVISIBLE = re.compile(f"[{INVISIBLE}]")


class _Line(NamedTuple):
    """A sentence with at least one word. `text` is its words joined without whitespace."""

    corpus: Corpus
    sentence: Sentence
    text: str

    def build_error(self, problem: str) -> InputError:
        return InputError.at(self.corpus.name, self.sentence.line, problem)


@overload
def evaluate(
    gold: Source, model: _ModelSource = None, *, entities: Literal[True], **options: Any
) -> EntityScores: ...
@overload
def evaluate(
    gold: Source, model: _ModelSource = None, *, entities: Literal[False] = False, **options: Any
) -> Scores: ...
@overload
def evaluate(
    gold: Source, model: _ModelSource = None, *, entities: bool, **options: Any
) -> Scores | EntityScores: ...
def evaluate(  # type: ignore[misc]  # the overloads abbreviate the keyword parameters
    gold: Source,
    model: _ModelSource = None,
    *,
    baseline: _ModelSource = None,
    predicted: Source | None = None,
    words: WordSource | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    field: str | None = None,
    predicted_format: str | None = None,
    predicted_encoding: str | None = None,
    words_encoding: str = "utf-8",
    join_names: bool = False,
    pos: bool = False,
    entities: bool = False,
    errors: int = 0,
) -> Scores | EntityScores:
    """Compare words, or named entities, by their character spans.

    Args:
        gold: A file or a directory in any format that `train` reads.
        model: What segments the gold text. By default, the bundled model.
        baseline: What to compare with on the same lines, such as "default".
        predicted: Another tool's output for the same text, to score instead of the model's.
        words: The vocabulary that decides which words are OOV. By default, the model's.
        format: The format of both corpora. By default, each is detected.
        encoding: The encoding of `gold`.
        field: The table column, or the JSON Lines key, that holds the text of both corpora.
        predicted_format: The format of `predicted`, if it differs.
        predicted_encoding: The encoding of `predicted`, if it differs.
        words_encoding: The encoding of `words`.
        join_names: Join the surnames and given names that `gold` tags separately.
        pos: Score parts of speech too.
        entities: Score named entities instead of words, and return `EntityScores`.
        errors: How many of the most frequent mistakes to report.
    """
    if gold == predicted == "-":
        raise OptionError("only one of the gold and the predicted file can be standard input")
    if entities and (pos or words is not None):
        raise OptionError("--pos and --words apply to word scores; omit them with --entities")
    segmenter = _load_segmenter(model)
    baseline_segmenter = None if baseline is None else _load_segmenter(baseline)
    read_lines = partial(_read_lines, field=field, pos=pos, entities=entities)
    gold_lines = read_lines(gold, join_names, format=format, encoding=encoding)
    batches: Iterable[_Batch]
    if predicted is None:
        gold_batches = iter_size_batches(gold_lines, lambda line: len(line.text), _BATCH_CHARACTERS)
        batches = zip(gold_batches, repeat(None))
    else:
        predicted_lines = read_lines(
            predicted,
            False,
            format=predicted_format or format,
            encoding=predicted_encoding or encoding,
            flag="--pred-encoding",
            allow_unsegmented=True,
        )
        batches = _align_lines(gold_lines, gold, predicted_lines, predicted)
    if entities:
        return _score_entities(batches, segmenter, baseline_segmenter, errors)
    vocabulary = None if words is None else frozenset(read_word_lists(words, words_encoding).words)
    return _score_words(batches, segmenter, baseline_segmenter, vocabulary, pos, errors)


def _load_segmenter(model: _ModelSource) -> Segmenter:
    return model if isinstance(model, Segmenter) else Segmenter(model)


def _read_lines(
    source: Source, join_names: bool, *, pos: bool, entities: bool, **corpus_options: Any
) -> Iterator[_Line]:
    """Yield the non-empty sentences of `source`, which must have what is to be scored."""
    is_empty = True
    for file in list_files(source):
        corpus = Corpus(file, **corpus_options)
        if not (corpus.is_segmented or entities):
            raise InputError(f"{corpus.name} marks entities but not words; pass --entities")
        sentences = map(join_split_names, corpus) if join_names else corpus
        for sentence in sentences if entities else map(_strip_invisible, sentences):
            if sentence.words:
                line = _Line(corpus, sentence, "".join(sentence.words))
                if pos and sentence.tags is None:
                    raise line.build_error("no tags to score; omit --pos")
                is_empty = False
                yield line
    if is_empty:
        raise InputError(f"{get_source_name(source)} holds no words; give a segmented file")


def _strip_invisible(sentence: Sentence) -> Sentence:
    """Tools treat invisible characters differently, so they count as part of no word."""
    if not _INVISIBLE.search("".join(sentence.words)):
        return sentence
    forms = (_INVISIBLE.sub("", word) for word in sentence.words)
    tags, space_after = sentence.tags or repeat(""), sentence.space_after or repeat(True)
    return build_sentence(zip(forms, tags, space_after, strict=False), sentence.line)


def _align_lines(
    gold_lines: Iterable[_Line], gold: Source, predicted_lines: Iterable[_Line], predicted: Source
) -> Iterator[_Batch]:
    """Yield batches of the lines of both corpora, which must have the same text."""
    remedy = "both files must hold the same lines of text"

    def validate_pair(expected: _Line | None, actual: _Line | None) -> tuple[_Line, _Line]:
        if expected is None or actual is None:
            shorter_name = get_source_name(gold if expected is None else predicted)
            line = next(filter(None, (expected, actual)))
            raise line.build_error(f"{shorter_name} ends before this line; {remedy}")
        if expected.text != actual.text:
            offset = [a == b for a, b in zip_longest(expected.text, actual.text)].index(False)
            raise actual.build_error(
                f"character {offset + 1} starts {quote_text(actual.text[offset:], 10)}, but line "
                f"{expected.sentence.line} of {expected.corpus.name} has "
                f"{quote_text(expected.text[offset:], 10)}; {remedy}"
            )
        return expected, actual

    pairs = (validate_pair(*pair) for pair in zip_longest(gold_lines, predicted_lines))
    for batch in iter_size_batches(pairs, lambda pair: len(pair[0].text), _BATCH_CHARACTERS):
        yield [pair[0] for pair in batch], [pair[1] for pair in batch]


def _score_words(
    batches: Iterable[_Batch],
    segmenter: Segmenter,
    baseline: Segmenter | None,
    vocabulary: frozenset[str] | None,
    pos: bool,
    mistake_limit: int,
) -> Scores:
    metrics, baseline_metrics = MetricAccumulator(mistake_limit), MetricAccumulator(0)
    comparison = ComparisonAccumulator(mistake_limit or _DEFAULT_COMPARISON_MISTAKES)
    for index, (lines, predicted_lines) in enumerate(batches):
        format, texts = lines[0].corpus.format, [line.text for line in lines]
        line_numbers = [line.sentence.line for line in lines]
        batch = TextBatch("".join(texts), np.cumsum([*map(len, texts)]), line_numbers)
        gold_words, gold = _flatten_words(lines, pos)
        if index == 0 and gold.tags is not None:
            for each in filter(None, [None if predicted_lines else segmenter, baseline]):
                _check_tag_set(gold.tags, each.model, lines[0].corpus.name)
        if predicted_lines:
            predicted = _flatten_words(predicted_lines, pos)[1]
        else:
            predicted = _segment_lines(segmenter, lines, batch, gold, metrics)
        metrics.add(batch, gold, predicted, _mark_oov(gold_words, vocabulary, segmenter.model))
        if baseline:
            spans = _segment_lines(baseline, lines, batch, gold, baseline_metrics)
            is_oov = _mark_oov(gold_words, vocabulary, baseline.model)
            baseline_metrics.add(batch, gold, spans, is_oov)
            comparison.add(batch, gold.ends, predicted.ends, spans.ends)
    scores = metrics.compute_scores(format)
    if not baseline:
        return scores
    return replace(
        scores, comparison=comparison.compute_comparison(metrics, baseline_metrics, format)
    )


def _mark_oov(words: list[str], vocabulary: frozenset[str] | None, model: Model) -> Bools:
    if vocabulary is None:
        words, vocabulary = normalize_words(words), model.vocabulary.corpus_words
    return ~np.fromiter(map(vocabulary.__contains__, words), bool)


def _check_tag_set(gold_tags: Sequence[str], model: Model, gold_name: str) -> None:
    if set(gold_tags).isdisjoint(model.tagger.tags):
        raise InputError(
            f"{gold_name} has tags such as {quote_text(gold_tags[0])}, and {model.name} has none "
            "of them; use a model trained on the same tag set, or omit --pos"
        )


def _flatten_words(lines: Sequence[_Line], pos: bool) -> tuple[list[str], TaggedSpans]:
    words = [*chain.from_iterable(line.sentence.words for line in lines)]
    tags = [*chain.from_iterable(line.sentence.tags or () for line in lines)] if pos else None
    return words, TaggedSpans(np.fromiter(map(len, words), np.intp).cumsum(), tags)


def _segment_lines(
    segmenter: Segmenter,
    lines: Sequence[_Line],
    batch: TextBatch,
    gold: TaggedSpans,
    metrics: MetricAccumulator,
) -> TaggedSpans:
    """Segment `lines`. If `gold` has tags, also count the model's tags for the gold words."""
    segmentation = segmenter.engine.segment_batch(
        [restore_text(line.sentence) for line in lines]
    ).segmentation
    is_space = (segmentation.codes == NEWLINE) | (segmentation.codes == ord(" "))
    # An entry with a space counts as its parts, as it does in a gold file.
    ends = (segmentation.is_boundary | np.roll(is_space, -1))[~is_space].nonzero()[0] + 1
    if gold.tags is None:
        return TaggedSpans(ends)
    metrics.add_tags(gold.tags, _tag_words(segmenter, batch, gold.ends))
    return TaggedSpans(ends, _tag_words(segmenter, batch, ends))


def _tag_words(segmenter: Segmenter, batch: TextBatch, ends: Ints) -> Sequence[str]:
    codes, starts = to_code_points(batch.text), np.append(0, ends[:-1])
    return segmenter.engine.tag_words(codes, starts, ends, batch.line_ends.searchsorted(ends))


def _score_entities(
    batches: Iterable[_Batch], segmenter: Segmenter, baseline: Segmenter | None, mistake_limit: int
) -> EntityScores:
    metrics, baseline_metrics = EntityAccumulator(mistake_limit), EntityAccumulator(0)
    for lines, predicted_lines in batches:
        corpus, gold = lines[0].corpus, _find_labeled_entities(lines)
        predicted = (
            _find_labeled_entities(predicted_lines)
            if predicted_lines
            else _recognize_entities(segmenter, lines)
        )
        for line, expected, actual in zip(lines, gold, predicted, strict=True):
            metrics.add(line.text, line.sentence.line, expected, actual)
        if baseline:
            for line, *spans in zip(lines, gold, _recognize_entities(baseline, lines), strict=True):
                baseline_metrics.add(line.text, line.sentence.line, *spans)
    if not metrics.counts[:, 1].any():
        raise InputError(f"{corpus.name} marks no entities; {_ENTITY_FORMATS_HINT}")
    return metrics.compute_scores(corpus.format, baseline_metrics if baseline else None)


def _find_labeled_entities(lines: Sequence[_Line]) -> list[list[EntitySpan]]:
    """Return the entities of each line, as `train` reads them."""
    entities: list[list[EntitySpan]] = []
    for corpus, group in groupby(lines, lambda line: line.corpus):
        sentences = [line.sentence for line in group]
        if not (corpus.marks_entities or any(sentence.tags for sentence in sentences)):
            raise InputError(f"{corpus.name} marks no entities; {_ENTITY_FORMATS_HINT}")
        text = LabeledText.from_sentences(sentences, corpus.build_source_info(corpus.name))
        starts, ends, types, type_names = text.find_entities()
        line_starts, _ = text.compute_line_spans()
        indices = line_starts.searchsorted(starts, "right") - 1
        offsets, first_index = line_starts[indices], len(entities)
        entities += [[] for _ in sentences]
        rows = np.stack([first_index + indices, starts - offsets, ends - offsets, types], axis=1)
        for index, start, end, type_index in rows.tolist():
            entities[index].append(EntitySpan(start, end, type_names[type_index]))
    return entities


def _recognize_entities(segmenter: Segmenter, lines: Sequence[_Line]) -> Iterator[list[EntitySpan]]:
    """Yield the model's entities for each line, with offsets that do not count spaces."""
    texts = [restore_text(line.sentence) for line in lines]
    for text, entities in zip(texts, segmenter.entities_many(texts), strict=True):
        offsets = [*accumulate((character != " " for character in text), initial=0)]
        yield [EntitySpan(offsets[each.start], offsets[each.end], each.type) for each in entities]
