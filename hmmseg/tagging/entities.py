"""The entity model: a linear-chain model that labels words with BIOES tags.

A cheap binary classifier, the filter, first selects the words that can be in an entity. Only these
candidates get the full features, and Viterbi decodes each run of adjacent candidates.

A feature selects one row of weights. With the T types PER and LOC, the columns of a row are:

    B-PER B-LOC  I-PER I-LOC  E-PER E-LOC  S-PER S-LOC  start+1  end-1  end-2

The label O always scores 0, and all legal transitions do too. The last three columns score
trimming an entity's first or last word by some characters, as for 美国 in 美国人.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np

from hmmseg.arrays import Array, Bools, Ints, gather
from hmmseg.corpus.formats import ENTITY_TYPE_BY_TAG
from hmmseg.tables.archive import get_validated_array
from hmmseg.tagging.entity_features import (
    FILTER_TEMPLATES,
    LABEL_TEMPLATES,
    EntityFeatures,
    WordClasses,
    compute_line_styles,
)
from hmmseg.tagging.features import PADDING, FeatureTemplates, TokenSequence, TokenSpans
from hmmseg.tagging.tables import TaggerTables
from hmmseg.text.characters import (
    CHARACTER_CLASSES,
    MIDDLE_DOT,
    NORMALIZED,
    UNNORMALIZED,
    WORD_CLASSES,
    CharacterClass,
    build_membership_table,
    to_code_points,
    to_text,
)

TRIM_COLUMN_COUNT = 3
MAX_RUN_LENGTH = 64
"""Longer runs of candidates are decoded in parts, which bounds the number of Viterbi steps."""

_BLOCK_SIZE = 1 << 14
# Below this many candidates, a Python loop costs less than the numpy calls of each step.
_MAX_SHORT_CANDIDATES = 64
_TAGGER_PREFIX = "tagger_"
_IMPOSSIBLE = -(1 << 28)
# The labels that a word, a closing parenthesis, other punctuation and a clause end may have.
_LABEL_SETS = "BIES", "IE", "I", ""
_IS_MIDDLE_DOT = build_membership_table("·" + to_text(UNNORMALIZED[NORMALIZED == MIDDLE_DOT]))
_PENALTY = -20_000  # with any sum of weights, this still fits in an int16


class WordSpans(NamedTuple):
    """Sorted, disjoint entities, by the indices of their first and last words."""

    firsts: Ints
    lasts: Ints
    types: Ints


_EMPTY = np.empty(0, np.intp)
NO_ENTITIES = _EMPTY, _EMPTY, WordSpans(_EMPTY, _EMPTY, _EMPTY)


@dataclass(frozen=True)
class EntityTables:
    """The weights of the entity model."""

    types: tuple[str, ...]
    filter_weights: Ints
    """(2 ** n,) int8. A word is a candidate if its sum exceeds `filter_threshold`."""
    filter_threshold: int
    label_weights: Ints
    """(2 ** m, 4 * types + TRIM_COLUMN_COUNT) int8."""
    units: float
    """Weight units in one nat."""
    word_classes: WordClasses
    tagger: TaggerTables | None = None
    """The tagger whose candidate tags the features read, if that is not the model's own."""

    @cached_property
    def aligned_label_weights(self) -> Ints:
        """`label_weights` with rows of a multiple of 16 bytes, which numpy gathers fastest."""
        return np.pad(self.label_weights, [(0, 0), (0, -self.label_weights.shape[1] % 16)])

    @cached_property
    def label_penalties(self) -> Ints:
        """For each of `_LABEL_SETS`, a row of scores that rules out the other labels of names.

        A corpus's own types are exempt, since a title or an amount may start with punctuation.
        """
        is_illegal = np.array([[label not in labels for label in "BIES"] for labels in _LABEL_SETS])
        penalties = np.zeros((len(_LABEL_SETS), self.aligned_label_weights.shape[1]), np.int16)
        is_name = np.isin(self.types, [*ENTITY_TYPE_BY_TAG.values()])
        penalties[:, : 4 * len(self.types)] = np.kron(is_illegal, is_name) * _PENALTY
        return penalties

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that `from_arrays` takes."""
        tagger = self.tagger.to_arrays() if self.tagger else {}
        return {
            "types": np.array(self.types, str),
            "filter_weights": self.filter_weights,
            "filter_threshold": np.array([self.filter_threshold], np.int16),
            "labels": self.label_weights,
            "units": np.array([self.units]),
            # Byte planes compress better than whole cells.
            "word_classes": self.word_classes.cells.astype("<u4")
            .view(np.uint8)
            .reshape(-1, 4)
            .T.copy(),
            **{_TAGGER_PREFIX + name: array for name, array in tagger.items()},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """The inverse of `to_arrays`."""
        types = tuple(map(str, arrays["types"]))
        width = 4 * len(types) + TRIM_COLUMN_COUNT
        filter_weights = get_validated_array(arrays, "filter_weights", "i1", None)
        label_weights = get_validated_array(arrays, "labels", "i1", None, width)
        planes = get_validated_array(arrays, "word_classes", "u1", 4, None)
        sizes = len(filter_weights), len(label_weights), planes.shape[1]
        if not types or any(size < 2 or size.bit_count() != 1 for size in sizes):
            raise ValueError(f"the entity model has {len(types)} types and table sizes {sizes}")
        tagger = {
            name.removeprefix(_TAGGER_PREFIX): arrays[name]
            for name in arrays
            if name.startswith(_TAGGER_PREFIX)
        }
        return cls(
            types,
            filter_weights,
            int(get_validated_array(arrays, "filter_threshold", "i2", 1)[0]),
            label_weights,
            float(get_validated_array(arrays, "units", "f8", 1)[0]),
            WordClasses(np.stack([*planes], axis=1).view("<u4")[:, 0]),
            TaggerTables.from_arrays(tagger) if tagger else None,
        )


def sum_weights(templates: FeatureTemplates, weights: Ints, attributes: Ints) -> Ints:
    """Sum the int8 `weights` of each token's features, as int16."""
    bits, token_count = len(weights).bit_length() - 1, attributes.shape[1]
    found = np.empty((templates.count, token_count, *weights.shape[1:]), np.int8)
    for rows in templates.split_rows(token_count):
        weights.take(templates.compute_indices(attributes, bits, rows), 0, found[rows], "wrap")
    sums: Ints = np.add.reduce(found, 0, np.int16)
    return sums


def find_entities(
    tables: EntityTables, features: EntityFeatures, sequence: TokenSequence, excluded: Ints | None
) -> tuple[Ints, Ints, WordSpans]:
    """Return the start and end offsets of the entities in `sequence`, and their words.

    No entity contains a token whose index is in `excluded`.
    """
    blocks = [*_score_candidates(tables, features, sequence)]
    if not blocks:
        return NO_ENTITIES
    tokens, scores = (
        blocks[0] if len(blocks) == 1 else map(np.concatenate, zip(*blocks, strict=True))
    )
    if excluded is not None:
        is_allowed = ~np.isin(tokens, excluded)
        tokens, scores = tokens[is_allowed], scores[is_allowed]
    return decode_candidates(tables, sequence, tokens, scores)


def decode_candidates(
    tables: EntityTables, sequence: TokenSequence | TokenSpans, tokens: Ints, scores: Ints
) -> tuple[Ints, Ints, WordSpans]:
    """Return what `find_entities` does, given the (tokens, columns) `scores` of the candidates."""
    label_count = 4 * len(tables.types)
    label_sets = _get_label_set_table().take(sequence.codes[sequence.starts[tokens]])
    if np.count_nonzero(label_sets):
        scores += tables.label_penalties.take(label_sets, 0)
    decode = decode_short_runs if len(tokens) < _MAX_SHORT_CANDIDATES else decode_runs
    firsts, lasts, types = decode(scores[:, :label_count], mark_run_starts(sequence, tokens))
    if not len(firsts):
        return NO_ENTITIES
    words = WordSpans(tokens[firsts], tokens[lasts], types)
    starts, ends = sequence.starts[words.firsts], sequence.ends[words.lasts]
    trim_scores = scores[lasts, label_count : label_count + TRIM_COLUMN_COUNT]
    trim_scores[:, 0] = scores[firsts, label_count]
    if np.count_nonzero(trim_scores > 0):
        _trim_spans(sequence, words, starts, ends, trim_scores[:, 0], trim_scores[:, 1:])
    # The segmenter may leave a dot on a word, as in 玛丽亚·“马伦”.
    if np.count_nonzero(has_dot := _IS_MIDDLE_DOT.take(sequence.codes[ends - 1], mode="clip")):
        ends -= has_dot & (ends - starts > 1)
    return starts, ends, words


@cache
def _get_label_set_table() -> Ints:
    """Return the index in `_LABEL_SETS` of a word that starts with each code point."""
    table = np.full(CharacterClass.COUNT, _LABEL_SETS.index("I"), np.uint8)
    table[[*WORD_CLASSES]] = _LABEL_SETS.index("BIES")
    label_sets: Ints = gather(table, CHARACTER_CLASSES)
    label_sets[_IS_MIDDLE_DOT.nonzero()] = _LABEL_SETS.index("I")
    label_sets[to_code_points(")）")] = _LABEL_SETS.index("IE")
    label_sets[to_code_points("。，；;！？<")] = _LABEL_SETS.index("")  # < starts markup
    return label_sets


def _score_candidates(
    tables: EntityTables, features: EntityFeatures, sequence: TokenSequence
) -> Iterator[tuple[Ints, Ints]]:
    """Yield the tokens that pass the filter, and their (tokens, columns) scores, in blocks."""
    styles = compute_line_styles(sequence)
    for first in range(0, len(sequence.starts), _BLOCK_SIZE):
        table, columns = features.compute_attributes(sequence, first, first + _BLOCK_SIZE)
        attributes = features.slice_attributes(FILTER_TEMPLATES, table)
        sums = sum_weights(FILTER_TEMPLATES, tables.filter_weights, attributes)
        if len(tokens := (sums.take(columns - PADDING) > tables.filter_threshold).nonzero()[0]):
            attributes = features.gather_label_attributes(
                table, columns.take(tokens), styles.take(tokens + first)
            )
            scores = sum_weights(LABEL_TEMPLATES, tables.aligned_label_weights, attributes)
            yield tokens + first, scores


def mark_run_starts(sequence: TokenSequence | TokenSpans, tokens: Ints) -> Bools:
    """Mark the ascending `tokens` that cannot continue an entity from the one before.

    An entity spans no line end, and no whitespace but one space between letters (Steve Jobs).
    """
    is_start = np.empty(len(tokens), bool)
    is_start[:1] = True
    if len(tokens) == 1:
        return is_start
    positions = sequence.positions[tokens]
    np.not_equal(positions[1:], positions[:-1] + 1, is_start[1:])
    starts, ends = sequence.starts[tokens[1:]], sequence.ends[tokens[:-1]]
    if len(spaced := ((starts != ends) > is_start[1:]).nonzero()[0]):
        starts, ends = starts.take(spaced), ends.take(spaced)
        is_latin = CHARACTER_CLASSES[sequence.codes[[ends - 1, starts]]] == CharacterClass.LETTER
        is_one_space = (starts - ends == 1) & (sequence.codes[ends] == ord(" "))
        is_start[spaced + 1] = ~(is_latin.all(axis=0) & is_one_space)
    if len(tokens) > MAX_RUN_LENGTH:
        indices = np.arange(len(tokens))
        is_start = (indices - np.maximum.accumulate(indices * is_start)) % MAX_RUN_LENGTH == 0
    return is_start


def list_run_steps(is_start: Bools) -> list[Ints]:
    """Group the items of runs by their offset: [1, 0, 0, 1, 0] gives [[0, 3], [1, 4], [2]]."""
    has_next = np.append(~is_start[1:], False)
    steps: list[Ints] = [is_start.nonzero()[0]]
    while len(following := steps[-1].compress(has_next.take(steps[-1])) + 1):
        steps.append(following)
    return steps


def decode_runs(scores: Ints, is_start: Bools) -> WordSpans:
    """Return the best entities, given (words, 4 * types) label scores. All runs advance together.

    Scores are relative to the best path that leaves no entity open, so that one always has 0.
    """
    begin, inside, end, single = scores.T.astype(np.int32, "C").reshape(4, -1, len(scores))
    steps = list_run_steps(is_start)
    # By type and word: the best entity that is still open after the word, and its first word.
    open_scores, open_firsts = np.empty_like(begin), np.empty(begin.shape, np.intp)
    # By word: the best entity that ends with it, and whether that beats the label O.
    firsts, types = np.empty((2, len(scores)), np.intp)
    is_entity = np.empty(len(scores), bool)
    for offset, words in enumerate(steps):
        opened, closed = begin.take(words, 1), single.take(words, 1)
        opened_firsts = closed_firsts = np.broadcast_to(words, opened.shape)
        if offset:
            previous, previous_firsts = (
                open_scores.take(words - 1, 1),
                open_firsts.take(words - 1, 1),
            )
            extended, ended = previous + inside.take(words, 1), previous + end.take(words, 1)
            opened_firsts = np.where(extended > opened, previous_firsts, words)
            closed_firsts = np.where(ended > closed, previous_firsts, words)
            opened, closed = np.maximum(opened, extended), np.maximum(closed, ended)
        gain = closed.max(axis=0, initial=0)
        types[words] = best = closed.argmax(axis=0)
        firsts[words], is_entity[words] = closed_firsts[best, np.arange(len(words))], gain > 0
        open_scores[:, words], open_firsts[:, words] = opened - gain, opened_firsts

    # Going backward, an entity hides those that end inside it.
    hidden_from = np.full(len(scores) + 1, len(scores))
    for words in reversed(steps):
        limit = hidden_from.take(words + 1)
        is_entity[words] = is_chosen = is_entity.take(words) & (words < limit)
        hidden_from[words] = np.where(is_chosen, firsts.take(words), limit)
    lasts = is_entity.nonzero()[0]
    return WordSpans(firsts.take(lasts), lasts, types.take(lasts))


def decode_short_runs(scores: Ints, is_start: Bools) -> WordSpans:
    """Return what `decode_runs` does, with fewer numpy calls."""
    count = scores.shape[1] // 4
    open_scores, open_firsts = [_IMPOSSIBLE] * count, [0] * count
    endings = []
    for word, (row, starts_run) in enumerate(zip(scores.tolist(), is_start.tolist(), strict=True)):
        if starts_run:
            open_scores, path_score = [_IMPOSSIBLE] * count, 0
        best_score, ending = path_score, None
        for type_index, previous in enumerate(open_scores):
            begin, inside, end, single = row[type_index::count]
            if path_score + single > best_score:
                best_score, ending = path_score + single, (word, word, type_index)
            if previous + end > best_score:
                best_score, ending = previous + end, (open_firsts[type_index], word, type_index)
            if previous + inside > path_score + begin:
                open_scores[type_index] = previous + inside
            else:
                open_scores[type_index], open_firsts[type_index] = path_score + begin, word
        path_score = best_score
        if ending:
            endings.append(ending)
    chosen, limit = [], len(scores)
    for ending in reversed(endings):
        if ending[1] < limit:
            chosen.append(ending)
            limit = ending[0]
    if not chosen:
        return NO_ENTITIES[2]
    return WordSpans(*np.array(chosen[::-1], np.intp).T)


def _trim_spans(
    sequence: TokenSequence | TokenSpans,
    words: WordSpans,
    starts: Ints,
    ends: Ints,
    start_scores: Ints,
    end_scores: Ints,
) -> None:
    """Move `starts` and `ends` inward in place, but only between two Han characters."""

    def mark_han_gaps(offsets: Ints) -> Bools:
        before, after = (CHARACTER_CLASSES[sequence.codes[offsets + i]] for i in (-1, 0))
        is_han: Bools = (before == CharacterClass.HAN) & (after == CharacterClass.HAN)
        return is_han

    moved = np.minimum(starts + (start_scores > 0), sequence.ends.take(words.firsts) - 1)
    np.copyto(starts, moved, where=mark_han_gaps(moved))
    moved = ends - (end_scores.argmax(axis=1) + 1) * (end_scores.max(axis=1) > 0)
    is_inside = moved > np.maximum(starts, sequence.starts.take(words.lasts))
    np.copyto(ends, moved, where=is_inside & mark_han_gaps(np.clip(moved, 1, ends - 1)))
