"""Generate soft labels: select raw text, score it with a teacher, and cache the scores."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from glob import escape, glob
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from hmmseg.arrays import Array, Bools, Floats, Ints, concatenate_ranges, find_sorted
from hmmseg.atomic_write import check_writable, open_atomic
from hmmseg.corpus.document_readers import read_documents
from hmmseg.corpus.files import Source, get_source_name
from hmmseg.corpus.labeled_text import NO_TAG, LabeledText, SourceInfo
from hmmseg.engine.decoder import Decoder
from hmmseg.engine.posteriors import Posteriors, compute_text_posteriors, sum_boundary_posteriors
from hmmseg.errors import InputError, OptionError
from hmmseg.model.edge_scores import TAGS, ScoreTable
from hmmseg.model.idf import Idf, estimate_idf
from hmmseg.progress import Progress
from hmmseg.tables.archive import pack_arrays, unpack_arrays
from hmmseg.tables.hashing import SpanHasher
from hmmseg.tables.ngrams import Alphabet, get_ngram_keys
from hmmseg.teacher.scores import TeacherScorer, TeacherScores
from hmmseg.text import constraints
from hmmseg.text.characters import (
    CHARACTER_CLASSES,
    NEWLINE,
    CharacterClass,
    to_code_points,
    to_text,
)
from hmmseg.text.ignorable import strip_ignorable
from hmmseg.training.counting import DISCOUNT, CorpusFrequencies
from hmmseg.training.options import TrainingOptions

TEACHER_SOURCE = SourceInfo("teacher", "model-labelled", by_teacher=True)

# About 30 seconds of inference on one core, which is the most that an interruption loses.
_LABELING_CHUNK_SIZE = 1 << 16
_CLAUSES_PER_LINE = 4
# The network splits new words too finely, and tables that learn from it split them more.
_TAG_WEIGHTS = {"S": 0.41}
# Shorter clauses would give the teacher too little context.
CLAUSE = re.compile(r"[^\n]{6,}?[，。；！？：、]+[”’」』）]*(?=[^\n]{4}|\n)|[^\n]+")
_BLOCK_CLAUSES = 10_000
_SPECIAL_TOKEN_COUNT = 2
# The model is overconfident on out-of-vocabulary words: flatten its posteriors and add a floor.
_INVERSE_TEMPERATURE_SCALE = 0.6
_MIN_UNCERTAINTY = 0.01
_CACHE_SUFFIX = ".readings.npz"
_CHUNK_SIZE = 1 << 17


def read_raw_text(sources: Iterable[Source], encoding: str) -> str:
    """Return the non-blank lines of `sources`, with one space for each run of whitespace."""
    parts = []
    for source in sources:
        documents = read_documents([source], encoding)
        stripped = (line for each in documents for line in strip_ignorable(each.text.split("\n")))
        lines = (" ".join(line.split()) for line in stripped)
        parts.append("".join(f"{line}\n" for line in lines if line))
        if not parts[-1]:
            raise InputError(f"{get_source_name(source)} holds no text; give --raw a file of text")
    return "".join(parts)


def iter_text_chunks(text: str, size: int) -> Iterator[str]:
    """Yield runs of whole lines, of about `size` characters each."""
    start = 0
    while start < len(text):
        yield text[start : (start := text.index("\n", min(start + size, len(text) - 1)) + 1)]


def iter_corpus_chunks(texts: Iterable[LabeledText]) -> Iterator[str]:
    """Yield the characters of `texts`, in chunks of whole lines."""
    return (to_text(chunk.codes) for text in texts for chunk in text.iter_chunks(_CHUNK_SIZE))


def generate_soft_labels(
    text: str, teacher: TeacherScorer, table: ScoreTable, progress: Progress
) -> Iterator[LabeledText]:
    """Yield the lines with the boundary posteriors of teacher and table, and the teacher's tags."""
    decoder, done = Decoder(table, tag_weights=_TAG_WEIGHTS, teacher=teacher), 0
    for lines in iter_text_chunks(text, _LABELING_CHUNK_SIZE):
        progress("labelling", done, len(text))
        segmentation = decoder.decode_text(lines)
        assert segmentation.teacher_scores
        # Whitespace ends a line, as it does for a table.
        codes = np.where(
            segmentation.character_class == CharacterClass.SPACE,
            np.uint32(NEWLINE),
            segmentation.codes,
        )
        probabilities = (
            Posteriors(decoder, segmentation).compute_boundary_probabilities().astype(np.float16)
        )
        tags = (segmentation.teacher_scores.parts_of_speech + 1).astype(np.uint8)
        labeled = LabeledText(codes, probabilities, tags, (NO_TAG, *teacher.tags), TEACHER_SOURCE)
        # Where the network would split a word, its last part is mostly the head.
        starts, ends = labeled.compute_word_spans()
        yield replace(labeled, tags=tags[ends - 1].repeat(ends - starts))
        done += len(lines)


def join_clauses(clauses: LabeledText) -> LabeledText:
    """Join clauses at their punctuation, so that training also sees what follows a comma."""
    ends = (clauses.codes == NEWLINE).nonzero()[0][:-1]
    punctuated = np.isin(
        CHARACTER_CLASSES[clauses.codes[ends - 1]],
        (CharacterClass.STOP, CharacterClass.COMMA, CharacterClass.COLON),
    )
    kept: Bools = np.ones(len(clauses.codes), bool)
    kept[ends[punctuated & (np.arange(len(ends)) % _CLAUSES_PER_LINE > 0)]] = False
    return clauses.select(kept)


def select_clauses(
    text: str,
    budget: float,
    table: ScoreTable,
    frequencies: CorpusFrequencies,
    progress: Progress,
) -> list[str]:
    """Return about `budget` characters of a text that ends with a line end.

    A position's utility is its uncertainty times the frequency of the n-grams across it, divided
    by the square of their selection count. Each block of clauses contributes the same fraction.
    """
    alphabet, ngram_counts, _ = frequencies
    clauses = CLAUSE.findall(text)
    order = np.random.default_rng(0).permutation(len(clauses))
    expected = np.append(ngram_counts.counts, np.int32(1)).astype(np.float32) - np.float32(DISCOUNT)
    selection_counts = np.zeros(len(expected), np.float32)
    decoder, selected, allowance = Decoder(table), [], 0.0
    for first in range(0, len(order), _BLOCK_CLAUSES):
        progress("selecting text", first, len(order))
        block = [clauses[index] for index in order[first : first + _BLOCK_CLAUSES].tolist()]
        joined, lengths = "\n".join(block) + "\n", np.fromiter(map(len, block), np.intp)
        # Shifted by one, the bigram and the trigram end just after each gap.
        keys = get_ngram_keys(
            alphabet.to_symbols(to_code_points(joined + "\n")), 1, len(joined) + 1, 3
        )
        distinct, inverse = np.unique(keys, return_inverse=True)
        ngrams = find_sorted(ngram_counts.keys, distinct).take(inverse).reshape(2, -1)
        gains = (expected.take(ngrams) / (1 + selection_counts.take(ngrams)) ** 2).sum(axis=0)
        # The root keeps one very common n-gram from selecting every clause that has it.
        utility = np.sqrt(gains) * _compute_boundary_uncertainty(decoder, joined)
        utility = np.add.reduceat(utility, (lengths + 1).cumsum() - lengths - 1)
        ranked = (-utility / (lengths + _SPECIAL_TOKEN_COUNT)).argsort(kind="stable")

        allowance += budget * lengths.sum() / len(text)
        best = ranked[lengths[ranked].cumsum() <= allowance]
        allowance -= lengths[best].sum()
        selected += [block[index] for index in np.sort(best).tolist()]
        taken = np.isin(np.arange(len(block)), best).repeat(lengths + 1)
        np.add.at(selection_counts, ngrams[:, taken].ravel(), np.float32(1))
        selection_counts[-1] = 0  # it stands for every n-gram that occurs once
    return selected


def _compute_boundary_uncertainty(decoder: Decoder, text: str) -> Floats:
    """Return min(p, 1 - p) + _MIN_UNCERTAINTY for each character of `text`.

    p is the posterior probability of a boundary after it. Constrained positions return 0.
    """
    edges, rule_constraints = compute_text_posteriors(decoder, text, _INVERSE_TEMPERATURE_SCALE)
    probabilities = sum_boundary_posteriors(edges)
    uncertainty: Floats = np.minimum(probabilities, 1 - probabilities) + _MIN_UNCERTAINTY
    uncertainty[rule_constraints != constraints.FREE] = 0
    return uncertainty


class CachedTeacher:
    """A teacher that first looks each line up in a directory. Files hold hashes, and no text."""

    def __init__(self, teacher: TeacherScorer, directory: Source) -> None:
        self.tags, self.run, self._teacher = teacher.tags, teacher.run, teacher
        name = _compute_digest(json.dumps(teacher.run, sort_keys=True).encode())
        self._prefix = os.path.join(directory, name)
        check_writable(self._prefix, new_directories=True)
        files = [
            _load_cache_file(path)
            for path in sorted(glob(f"{escape(self._prefix)}-*{_CACHE_SUFFIX}"))
        ]
        keys, lengths, tags, parts = (
            np.concatenate([empty, *(file[name] for file in files)])
            for name, empty in _to_arrays(
                np.empty(0, np.uint64), np.empty(0, int), _allocate_scores(0)
            ).items()
        )
        order = keys.argsort(kind="stable")  # deterministic if a line is cached twice
        self._keys, self._starts = keys[order], (lengths.cumsum() - lengths)[order]
        self._stored = TeacherScores(tags, parts)

    def predict_scores(self, codes: Ints) -> TeacherScores:
        """Score a text that ends with a line end, and cache the scores of its new lines."""
        ends = (codes == NEWLINE).nonzero()[0] + 1
        lengths = np.diff(ends, prepend=0)
        keys = SpanHasher(codes).compute_keys(ends - lengths, ends)
        index = find_sorted(self._keys, keys)
        known, teacher_scores = index < len(self._keys), _allocate_scores(len(codes))
        old = known.repeat(lengths)
        stored = concatenate_ranges(self._starts[index[known]], lengths[known])
        for target, source in zip(teacher_scores, self._stored, strict=True):
            target[old] = source[stored]
        if not known.all():
            new = self._teacher.predict_scores(codes[~old])
            for target, source in zip(teacher_scores, new, strict=True):
                target[~old] = source
            os.makedirs(os.path.dirname(self._prefix), exist_ok=True)
            with open_atomic(
                f"{self._prefix}-{_compute_digest(keys[~known].tobytes())}{_CACHE_SUFFIX}"
            ) as file:
                file.write(pack_arrays(_to_arrays(keys[~known], lengths[~known], new)))
        return teacher_scores


def remove_cached_scores(directory: str) -> None:
    """Delete the cached scores, and then the directory unless it holds something else."""
    for path in glob(os.path.join(escape(directory), f"*{_CACHE_SUFFIX}")):
        os.remove(path)
    with suppress(OSError):
        os.rmdir(directory)


def _allocate_scores(length: int) -> TeacherScores:
    return TeacherScores(np.empty((length, len(TAGS)), np.float16), np.empty(length, np.int16))


def _to_arrays(keys: Ints, lengths: Ints, teacher_scores: TeacherScores) -> dict[str, Array]:
    return {"keys": keys, "lengths": lengths, **teacher_scores._asdict()}


def _compute_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _load_cache_file(path: str) -> dict[str, Array]:
    try:
        return unpack_arrays(np.fromfile(path, np.uint8))
    except ValueError as error:
        raise InputError(f"{path} is truncated or corrupt ({error}); delete it") from None


class DistillationData(NamedTuple):
    """The text that a run learns from when it has a teacher."""

    corpus: Sequence[LabeledText]
    raw: str
    labeled: list[LabeledText]
    """The part of `raw` that the teacher labelled."""
    frequencies: CorpusFrequencies
    report: dict[str, Any]

    def iter_chunks(self) -> Iterator[str]:
        """Yield all the text, in runs of whole lines."""
        return chain(iter_corpus_chunks(self.corpus), iter_text_chunks(self.raw, _CHUNK_SIZE))

    def estimate_idf(self, table: ScoreTable, max_bytes: float) -> Idf:
        """Estimate IDF from all the text, with the raw text segmented by `table`."""
        raw = map(Decoder(table).decode_text, iter_text_chunks(self.raw, _CHUNK_SIZE))
        documents = chain(
            ((t.codes, t.is_boundary) for t in self.corpus), ((c.codes, c.is_boundary) for c in raw)
        )
        return estimate_idf(documents, max_bytes)


def build_distillation_data(
    raw: str,
    corpus: Sequence[LabeledText],
    teacher: TeacherScorer,
    guide: ScoreTable,
    alphabet: Alphabet,
    options: TrainingOptions,
) -> DistillationData:
    """Label `raw`, or the most informative part within the budget, by `teacher` with `guide`."""
    budget, progress = options.budget, options.progress
    progress("counting raw text", 0, None)
    frequencies = CorpusFrequencies.from_text(
        np.concatenate([*(t.codes for t in corpus), to_code_points(raw)]), alphabet
    )
    if budget is None or budget * 1e6 >= len(raw):
        labeled = list(generate_soft_labels(raw, teacher, guide, progress))
    else:
        clauses = select_clauses(raw, budget * 1e6, guide, frequencies, progress)
        if not clauses:
            raise OptionError(
                f"budget={budget:g} (million characters) is too small to select a clause; "
                "increase --budget"
            )
        text = "".join(f"{clause}\n" for clause in clauses)
        labeled = list(map(join_clauses, generate_soft_labels(text, teacher, guide, progress)))
    sizes = {"characters": len(raw), "labelled": sum(len(text.codes) for text in labeled)}
    return DistillationData(corpus, raw, labeled, frequencies, teacher.run | sizes)
