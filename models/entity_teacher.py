"""Fine-tune a teacher on the labelled names, and let it mark the entities of open text.

The teacher treats each character as a word whose tag is its BIO label. It and its scores are
cached in the work directory, so an interrupted run resumes.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from hmmseg.arrays import Ints
from hmmseg.corpus.labeled_text import EntitySpans, LabeledText
from hmmseg.corpus.reader import read_corpora
from hmmseg.progress import Progress, ignore_progress
from hmmseg.teacher.inference import Teacher
from hmmseg.teacher.training import train_teacher
from hmmseg.text.characters import to_text
from hmmseg.training.soft_labels import CachedTeacher
from models.default_corpus import iter_sentences, read_tagged_lines
from models.entities import NAME_TAGS, read_labeled_names
from models.standardization import TaggedWord

_SOURCES = ("encyclopedia", "taiwan_articles", "dialogue", "taiwan_speech")
_MAX_NAME_COUNT = 2
_MAX_SENTENCE_WORDS = 80
_CHUNK_SIZE = 50_000
_OUTSIDE = "O"


def label_open_text(data: Path, work: Path, progress: Progress) -> list[LabeledText]:
    """Return open text with the entities that the teacher finds in it."""
    wikipedia, _ = read_labeled_names(data)
    sentences = [*_iter_labeled_lines(wikipedia)]
    train_teacher(sentences, work / "entity_teacher", epochs=2, progress=progress)
    teacher = CachedTeacher(Teacher(work / "entity_teacher"), work / "entity_scores")
    chunks, labeled = [*read_open_text(data)], []
    for number, chunk in enumerate(chunks):
        progress("labeling entities", number, len(chunks))
        labels = teacher.predict_scores(chunk.codes).parts_of_speech
        labeled.append(mark_entities(chunk, labels, teacher.tags))
    return labeled


def read_open_text(data: Path) -> Iterator[LabeledText]:
    """Yield chunks of the sentences that the teacher labels."""
    paths = [data / "teaching" / "labelled" / f"{name}.txt.gz" for name in _SOURCES]
    sentences = [*select_sentences(read_tagged_lines(paths))]
    for text in read_corpora(sentences, None, "utf-8", False, ignore_progress):
        yield from text.iter_chunks(_CHUNK_SIZE)


def select_sentences(lines: Iterable[list[TaggedWord]]) -> Iterator[list[TaggedWord]]:
    """Yield the sentences that have a name which is in under `_MAX_NAME_COUNT` earlier ones.

    The teacher is slow, and the entity model learns most from a name that it has seldom seen.
    """
    name_counts: Counter[str] = Counter()
    for sentence in iter_sentences(lines, _MAX_SENTENCE_WORDS):
        names = {word for word, tag in sentence if tag in NAME_TAGS and not word.isascii()}
        if any(name_counts[name] < _MAX_NAME_COUNT for name in names):
            name_counts.update(names)
            yield sentence


def _iter_labeled_lines(text: LabeledText) -> Iterator[list[tuple[str, str]]]:
    characters, labels = to_text(text.codes), [_OUTSIDE] * len(text.codes)
    starts, ends, types, type_names = text.find_entities()
    for start, end, index in zip(starts.tolist(), ends.tolist(), types.tolist(), strict=True):
        labels[start:end] = [f"B-{type_names[index]}"] + [f"I-{type_names[index]}"] * (
            end - start - 1
        )
    for start, stop in pairwise([*text.compute_line_spans()[0].tolist(), len(characters)]):
        yield [*zip(characters[start : stop - 1], labels[start : stop - 1], strict=True)]


def mark_entities(text: LabeledText, labels: Ints, label_names: list[str]) -> LabeledText:
    """Return `text` with the entities of `labels`: indices of BIO `label_names`, -1 at line ends.

    Each character is labelled on its own, so the labels of a word may disagree. They vote on its
    type, and a tie goes to an entity. An entity has the type of its last word.
    """
    names = [*label_names, _OUTSIDE]
    type_names = sorted({name[2:] for name in names} - {""})
    outside = len(type_names)
    types = np.array([[*type_names, ""].index(name[2:]) for name in names])[labels]
    word_starts, word_ends = text.compute_word_spans()
    word_types = np.add.reduceat(np.eye(outside + 1)[types], word_starts).argmax(axis=1)
    is_entity = word_types != outside
    continues = np.array([name.startswith("I-") for name in names])[labels][word_starts]
    continues &= is_entity & np.roll(is_entity, 1)
    lasts = (is_entity & ~np.roll(continues, -1)).nonzero()[0]
    starts, ends = word_starts[is_entity & ~continues], word_ends[lasts]
    ends = ends - ((types[ends - 1] == outside) & (ends - word_starts[lasts] > 2))  # 美国 in 美国人
    return text.with_entities(EntitySpans(starts, ends, word_types[lasts], tuple(type_names)))
