"""Fine-tune a teacher on a sample of the corpus, and let it correct the most uncertain clauses.

The labellers' vote is noisy on rare words, and the teacher's pretrained encoder corrects part of
that noise. The teacher and its scores are cached, so an interrupted run resumes.
"""

import random
import re
from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise
from pathlib import Path

from hmmseg.engine.decoder import Decoder
from hmmseg.model.edge_scores import ScoreTable
from hmmseg.progress import Progress
from hmmseg.teacher.inference import Teacher
from hmmseg.teacher.scores import TeacherScorer
from hmmseg.teacher.training import train_teacher
from hmmseg.text.characters import to_code_points
from hmmseg.training.counting import CorpusFrequencies
from hmmseg.training.soft_labels import CLAUSE, CachedTeacher, iter_text_chunks, select_clauses
from models.default_corpus import iter_sentences, read_tagged_lines, write_lines
from models.standardization import TaggedWord

# Thousands of characters from each source. Prose is favored over technical text.
_SAMPLE_SIZES = {
    "addresses": 4,
    "computing": 20,
    "dialogue": 70,
    "encyclopedia": 130,
    "food_health_games": 25,
    "regulations": 20,
    "science": 16,
    "taiwan_articles": 70,
    "taiwan_speech": 25,
}
_MAX_SENTENCE_WORDS = 60
_CORRECTED_SOURCES = (
    "dialogue encyclopedia food_health_games regulations taiwan_articles taiwan_speech".split()
)
_CORRECTED_CHARACTERS = 2_600_000
_CHUNK_SIZE = 20_000
_HAN_PAIR = re.compile("[一-鿿]{2}")

type ClauseLabels = list[str | None]
"""For each character, the part of speech of the word that ends with it, or None."""


def correct_corpus(
    corpus: list[Path], table: ScoreTable, work: Path, progress: Progress
) -> list[Path]:
    """Return `corpus` with corrected copies of its prose. `table` was trained on `corpus`."""
    sources = [path for path in corpus if path.stem in _CORRECTED_SOURCES]
    outputs = {path: work / "corrected" / path.name for path in sources}
    if not all(path.exists() for path in outputs.values()):
        sample = [*sample_sentences(corpus)]
        train_teacher(sample, work / "word_teacher", epochs=1, progress=progress)
        teacher = CachedTeacher(Teacher(work / "word_teacher"), work / "word_scores")
        labels = label_clauses(choose_clauses(sources, table, progress), teacher, table, progress)
        (work / "corrected").mkdir(exist_ok=True)
        for source, output in outputs.items():
            lines = (correct_line(line, labels) for line in read_tagged_lines([source]))
            write_lines(output, (map("/".join, line) for line in lines))
    return [outputs.get(path, path) for path in corpus]


def sample_sentences(corpus: list[Path]) -> Iterator[list[TaggedWord]]:
    """Yield random sentences of each source, up to its size in `_SAMPLE_SIZES`."""
    for path in corpus:
        if remaining := 1000 * _SAMPLE_SIZES.get(path.stem, 0):
            sentences = [*iter_sentences(read_tagged_lines([path]), _MAX_SENTENCE_WORDS)]
            random.Random(0).shuffle(sentences)
            while remaining > 0:
                yield (sentence := sentences.pop())
                remaining -= sum(len(word) for word, _ in sentence)


def choose_clauses(sources: list[Path], table: ScoreTable, progress: Progress) -> str:
    """Return the distinct clauses of `sources` that the teacher labels, one on each line."""
    text = "".join(f"{_join_words(line)}\n" for line in read_tagged_lines(sources))
    frequencies = CorpusFrequencies.from_text(to_code_points(text), table.alphabet)
    clauses = select_clauses(text, _CORRECTED_CHARACTERS, table, frequencies, progress)
    return "".join(f"{clause}\n" for clause in dict.fromkeys(clauses))


def label_clauses(
    text: str, teacher: TeacherScorer, table: ScoreTable, progress: Progress
) -> dict[str, ClauseLabels]:
    """Label each line of `text` by the sum of the scores of `teacher` and `table`."""
    decoder, labels, done = Decoder(table, teacher=teacher), {}, 0
    for chunk in iter_text_chunks(text, _CHUNK_SIZE):
        progress("correcting labels", done, len(text))
        segmentation, start = decoder.decode_text(chunk), 0
        assert segmentation.teacher_scores
        tags = segmentation.teacher_scores.parts_of_speech.tolist()
        chunk_labels = [
            teacher.tags[tag] if is_boundary else None
            for tag, is_boundary in zip(tags, segmentation.is_boundary.tolist(), strict=True)
        ]
        for clause in chunk.split("\n")[:-1]:
            labels[clause] = chunk_labels[start : start + len(clause)]
            start += len(clause) + 1
        done += len(chunk)
    return labels


def correct_line(line: list[TaggedWord], labels: Mapping[str, ClauseLabels]) -> list[TaggedWord]:
    """Take the boundaries between Han characters from `labels`. An unchanged word keeps its tag.

    Other boundaries follow the rules, or stand for spaces that the corpus does not keep.
    """
    text, offsets = _join_words(line), [0, *accumulate(len(word) for word, _ in line)]
    old_tags = {span: tag for span, (_, tag) in zip(pairwise(offsets), line, strict=True)}
    tags_by_end = {end: tag for (_, end), tag in old_tags.items()}
    for match in CLAUSE.finditer(text + "\n"):
        for end, tag in enumerate(labels.get(match[0], []), match.start() + 1):
            is_correctable = _HAN_PAIR.match(text, end - 1)
            if tag and (is_correctable or end in tags_by_end):
                tags_by_end[end] = tag
            elif is_correctable:
                tags_by_end.pop(end, None)
    spans = pairwise([0, *sorted(tags_by_end)])
    return [(text[start:end], old_tags.get((start, end), tags_by_end[end])) for start, end in spans]


def _join_words(line: list[TaggedWord]) -> str:
    return "".join([word for word, _ in line])
