"""Segment texts and return their named entities."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Ints
from hmmseg.engine.entity_recognizer import NO_SPANS, EntityRecognizer, EntitySpans
from hmmseg.engine.pipeline import Engine, SegmentedBatch, iter_batches, validate_text
from hmmseg.tagging.tagger import tag_sequence
from hmmseg.text.characters import slice_spans, to_code_points


class Entity(NamedTuple):
    """A named entity and its offsets: `source[start:end] == text`."""

    text: str
    start: int
    end: int
    type: str


def tag_and_find_spans(
    engine: Engine, codes: Ints, starts: Ints, ends: Ints
) -> tuple[Ints, EntitySpans]:
    """Return what `engine.analyzer.tag_spans` does, and the entities, if the model has any.

    Where possible, each word is looked up only once.
    """
    model = engine.model
    if "entities" not in model.arrays or not len(starts):
        return engine.analyzer.tag_spans(codes, starts, ends), NO_SPANS
    recognizer, has_word_lists = engine.entity_recognizer, bool(engine.decoder.word_lists)
    if not has_word_lists and (result := recognizer.tag_short_line(codes, starts, ends)):
        return result
    sequence = recognizer.build_sequence(codes, starts, ends)
    spans = recognizer.find_in_sequence(sequence)
    if model.entities.tagger or has_word_lists:
        return engine.analyzer.tag_spans(codes, starts, ends), spans
    return tag_sequence(model.tagger, sequence), spans


def tag_with_entities(
    engine: Engine, codes: Ints, starts: Ints, ends: Ints
) -> tuple[Ints, Ints, Ints]:
    """Like `tag_and_find_spans`, with the indices of each entity's first and last word."""
    tags, spans = tag_and_find_spans(engine, codes, starts, ends)
    if spans is NO_SPANS:
        return tags, spans.starts, spans.ends
    return tags, ends.searchsorted(spans.starts, "right"), ends.searchsorted(spans.ends)


def find_batch_spans(recognizer: EntityRecognizer, batch: SegmentedBatch) -> EntitySpans:
    """Return the entities of `batch`, with offsets in `batch.text`."""
    segmentation = batch.stripped.segmentation
    starts, ends, types = recognizer.find_spans(segmentation.codes, *segmentation.find_spans())
    return EntitySpans(*batch.restore_spans(starts, ends), types)


def recognize_text(engine: Engine, text: str) -> list[Entity]:
    """Return the entities of `text`, in order."""
    recognizer = engine.entity_recognizer
    if not (short := engine.short.decode_text(validate_text(text))):
        return next(recognize_texts(engine, [text]))
    starts, ends = np.array(short[1], np.intp).reshape(-1, 2).T
    codes = to_code_points(short[0])
    tagged = recognizer.tag_short_line(codes, starts, ends)
    spans = tagged[1] if tagged else recognizer.find_spans(codes, starts, ends)
    return [
        Entity(text[start:end], start, end, recognizer.types[type_index])
        for start, end, type_index in zip(*(column.tolist() for column in spans), strict=True)
    ]


def recognize_texts(engine: Engine, texts: Iterable[str]) -> Iterator[list[Entity]]:
    """Yield the entities of each of `texts`, lazily and in batches."""
    recognizer = engine.entity_recognizer
    for batch in map(engine.segment_batch, iter_batches(texts)):
        starts, ends, types = find_batch_spans(recognizer, batch)
        origins = batch.compute_origins(starts)
        columns = (
            slice_spans(batch.text, batch.segmentation.codes, starts, ends),
            (starts - origins).tolist(),
            (ends - origins).tolist(),
            map(recognizer.types.__getitem__, types.tolist()),
        )
        yield from batch.split([*map(Entity._make, zip(*columns, strict=True))], starts)
