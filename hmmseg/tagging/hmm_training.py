"""Count words and tags, estimate the part-of-speech HMM from the counts, and extend one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress, count
from typing import Any, NamedTuple, Self

import numpy as np

from hmmseg.arrays import (
    Array,
    Counts,
    Floats,
    Ints,
    find_run_starts,
    find_sorted,
    reduce_by_key,
    sort_unique,
)
from hmmseg.corpus.labeled_text import LabeledText, number_tags
from hmmseg.tables.hashing import HashTable, SpanHasher
from hmmseg.tables.ngrams import CONTEXT, Alphabet
from hmmseg.tagging.tables import (
    CANDIDATES,
    COMMON_PUNCTUATION,
    MAX_LENGTH,
    TAG_UNITS,
    TaggerTables,
    compute_unknown_word_rows,
    compute_word_keys,
    count_unknown_word_rows,
    pack_single_state,
    select_best_two,
)
from hmmseg.text.characters import NEWLINE, pack_words, to_text
from hmmseg.text.rules import mark_rule_decided_words

_STATE_RADIX = 256
"""A state is counted as a byte: tags from 1 up, and lexicalized states from 255 down."""
_MAX_LEXICALIZED_STATES = 70
_MIN_LEXICALIZED_COUNT = 15
# A teacher's words and tags have more errors than human labels, and the errors are systematic.
_TEACHER_WEIGHT = 0.25

_WORD_BLOCK_SIZE = 1 << 13
"""The number of words whose counts for every state are in memory at once."""
_MAX_RARE_COUNT = 20
# The tag distribution that a word's characters predict counts as this many occurrences.
_GUESS_PSEUDOCOUNT = 0.4

# In adaptation, a known word's old candidates count as this many occurrences.
_KNOWN_PSEUDOCOUNT = 3
# The probability that a known word has a given tag that is neither of its candidates.
_OTHER_TAG_PROBABILITY = 0.02
# Divergences of new counts from old candidates, in nats. One such other tag gives about 4.
_LOW_DIVERGENCE, _HIGH_DIVERGENCE = 3, 4
# Two tag sets share a rare name or two by chance. A list of terms may be mostly new tags.
_MIN_SHARED_TAG_FRACTION = 0.2
# In nats: under 3% of the rare words of any length have the tag of a function word.
_CLOSED_CLASS_LOG_PROBABILITY = -3.5
_MIN_FUNCTION_WORD_FRACTION = 0.1


class WordCounts:
    """Streaming counts of words, of word-tag pairs and of state trigrams.

    A pair is a word's id * _STATE_RADIX + its tag's number. Words that the rules decide anyway,
    such as addresses and phone numbers, may be private, and are all counted as the empty word.
    """

    def __init__(self) -> None:
        self.word_ids: dict[str, int] = defaultdict(count().__next__)
        self.tag_ids = number_tags([])
        self.words, self.pairs, self.trigrams = Counts(), Counts(), Counts()
        self.lexicalized_pairs: Ints | None = None
        """The pairs that have states of their own, once any line has had tags."""

    @property
    def tags(self) -> tuple[str, ...]:
        """The names of the tags from number 1 up."""
        return tuple(self.tag_ids)[1:]

    def add(self, text: LabeledText) -> None:
        """Count whole lines."""
        self.tag_ids = number_tags([*self.tag_ids, *text.tag_names])
        weight = get_tag_weight(text)
        pairs = self.encode_pairs(text)
        self.words.add(pairs // _STATE_RADIX, weight)
        tagged = pairs % _STATE_RADIX > 0
        if not tagged.any():
            return
        self.pairs.add(pairs[tagged & (pairs // _STATE_RADIX != self.word_ids.get("", -1))], weight)
        if self.lexicalized_pairs is None:
            self.lexicalized_pairs = _choose_lexicalized_pairs(*self.pairs.compute_totals())
        # A tagged line keeps its line end, whose state is 0.
        states = np.append(
            [0, 0], self.encode_states(pairs[tagged | np.append(False, tagged[:-1])])
        )
        older = np.where(states[1:-1] == 0, 0, states[:-2])
        self.trigrams.add((older * _STATE_RADIX + states[1:-1]) * _STATE_RADIX + states[2:], weight)

    def encode_pairs(self, text: LabeledText) -> Ints:
        """Return the pair of each word of a text, whose tags are all known."""
        starts, ends = text.compute_word_spans()
        keys = SpanHasher(text.codes).compute_keys(starts, ends)
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        whole, spans = to_text(text.codes), (starts[first].tolist(), ends[first].tolist())
        words = [*map(whole.__getitem__, map(slice, *spans, strict=False))]
        if new := [index for index, word in enumerate(words) if word not in self.word_ids]:
            for index in compress(new, mark_rule_decided_words([words[index] for index in new])):
                words[index] = ""
        ids = np.fromiter(map(self.word_ids.__getitem__, words), np.int64, len(first))
        tags = text.renumber_tags(self.tag_ids)[starts] * (text.codes[starts] != NEWLINE)
        pairs: Ints = ids[inverse] * _STATE_RADIX + tags
        return pairs

    def encode_states(self, pairs: Ints) -> Ints:
        """Return each pair's state."""
        lexicalized = self.lexicalized_pairs if self.lexicalized_pairs is not None else pairs[:0]
        index = find_sorted(lexicalized, pairs)
        return np.where(index < len(lexicalized), _STATE_RADIX - 1 - index, pairs % _STATE_RADIX)


def count_words(texts: Iterable[LabeledText]) -> WordCounts:
    """Count the words of some texts."""
    counts = WordCounts()
    for text in texts:
        counts.add(text)
    return counts


def get_tag_weight(text: LabeledText) -> float:
    """Return the weight of each word and tag of `text`."""
    return _TEACHER_WEIGHT if text.source.by_teacher else 1.0


def _choose_lexicalized_pairs(pairs: Ints, counts: Floats) -> Ints:
    """Select, from the first batch, the pairs of the most frequent and most ambiguous words."""
    if not len(pairs):
        return pairs
    starts = find_run_starts(pairs // _STATE_RADIX)
    total = np.add.reduceat(counts, starts)
    priority = (total + 10 * (total - np.maximum.reduceat(counts, starts))).repeat(
        np.diff(starts, append=len(pairs))
    )
    eligible = (counts >= _MIN_LEXICALIZED_COUNT).nonzero()[0]
    best = (-priority[eligible]).argsort(kind="stable")[:_MAX_LEXICALIZED_STATES]
    selected: Ints = np.sort(pairs[eligible[best]])
    return selected


class _TaggedWords(NamedTuple):
    """The words of some pairs. Those that differ only in digits, letters or script are one."""

    keys: Ints
    unknown_word_rows: Ints
    totals: Floats
    pair_words: Ints
    """Each pair's word."""

    @classmethod
    def from_pairs(
        cls, counts: WordCounts, pairs: Ints, pair_counts: Floats, alphabet: Alphabet
    ) -> Self:
        """Group `pairs`, whose frequencies are `pair_counts`."""
        codes, starts, ends = pack_words(list(counts.word_ids))
        symbols = alphabet.to_symbols(codes)[CONTEXT:]
        starts, ends = starts[pairs // _STATE_RADIX], ends[pairs // _STATE_RADIX]
        keys, example, index = np.unique(
            SpanHasher(symbols).compute_keys(starts, ends), return_index=True, return_inverse=True
        )
        rows = compute_unknown_word_rows(alphabet, symbols, starts[example], ends[example])
        return cls(keys, rows, np.bincount(index, pair_counts).astype(float), index)


def estimate_tagger(
    counts: WordCounts, alphabet: Alphabet, min_count: float, excluded: Counts | None = None
) -> TaggerTables | None:
    """Return the tagger for `counts` less the `excluded` pairs, or None if no word has a tag.

    Words with a count below `min_count` are not stored, and are tagged as unknown words.
    """
    pairs, pair_counts = counts.pairs.compute_totals()
    if excluded:
        keys, excluded_counts = excluded.compute_totals()
        pair_counts = pair_counts - np.append(excluded_counts, 0)[find_sorted(keys, pairs)]
        pairs, pair_counts = pairs[pair_counts > 0], pair_counts[pair_counts > 0]
    if counts.lexicalized_pairs is None or not len(pairs):
        return None
    tags, lexicalized_count = counts.tags, len(counts.lexicalized_pairs)
    state_count = len(tags) + lexicalized_count + 1
    renumber = np.zeros(_STATE_RADIX, np.intp)
    renumber[
        [
            *range(1, len(tags) + 1),
            *range(_STATE_RADIX - 1, _STATE_RADIX - 1 - lexicalized_count, -1),
            0,
        ]
    ] = range(state_count)
    state_tags = np.concatenate(
        [np.arange(len(tags)), counts.lexicalized_pairs % _STATE_RADIX - 1, [0]]
    )

    keys, trigram_counts = counts.trigrams.compute_totals()
    trigrams = np.zeros((state_count, state_count, state_count), np.float32)
    trigrams[tuple(renumber[keys // _STATE_RADIX**digit % _STATE_RADIX] for digit in (2, 1, 0))] = (
        trigram_counts
    )
    log_priors, transitions = _estimate_transitions(trigrams)
    priors = _quantize(log_priors, np.int16)

    words = _TaggedWords.from_pairs(counts, pairs, pair_counts, alphabet)
    rare = words.totals[words.pair_words] <= _MAX_RARE_COUNT
    rows = words.unknown_word_rows[:, words.pair_words[rare]]
    weights = np.minimum(pair_counts[rare], 1)
    unknown_word_scores = _estimate_unknown_word_scores(
        rows, pairs[rare] % _STATE_RADIX - 1, weights, count_unknown_word_rows(alphabet), len(tags)
    )

    kept = words.totals >= min_count
    rank, rows, counted = (
        kept.cumsum() - 1,
        words.unknown_word_rows[:, kept],
        kept[words.pair_words],
    )
    cells: Ints = rank[words.pair_words] * state_count + renumber[counts.encode_states(pairs)]
    cells, cell_counts = reduce_by_key(cells[counted], pair_counts[counted])
    candidates = [np.empty(0, np.uint64)]
    for first in range(0, rows.shape[1], _WORD_BLOCK_SIZE):
        state_counts = _compute_pseudocounts(
            unknown_word_scores, rows[:, first : first + _WORD_BLOCK_SIZE], state_count
        )
        inside = slice(
            *cells.searchsorted([first * state_count, (first + _WORD_BLOCK_SIZE) * state_count])
        )
        state_counts.reshape(-1)[cells[inside] - first * state_count] += cell_counts[inside]
        candidates.append(_select_candidates(state_counts, priors).view(np.uint64))
    return TaggerTables(
        alphabet,
        tags,
        state_tags.astype(np.uint8),
        _quantize(transitions, np.int8),
        priors,
        HashTable.build(words.keys[kept], np.concatenate(candidates), quick=bool(excluded)),
        _quantize(unknown_word_scores, np.int8).astype(np.int16),
    )


def _compute_pseudocounts(unknown_word_scores: Floats, rows: Ints, states: int) -> Floats:
    """Return the (words, states) pseudocounts that the words' characters predict."""
    guess = np.exp(unknown_word_scores[rows].sum(axis=0))
    state_counts = np.full((len(guess), states), 1e-12, np.float32)
    state_counts[:, : unknown_word_scores.shape[1]] += (
        _GUESS_PSEUDOCOUNT * guess / guess.sum(axis=1, keepdims=True)
    )
    return state_counts


def _select_candidates(state_counts: Floats, priors: Ints) -> Array:
    """Return CANDIDATES from (words, states) counts. The last state is the line end's."""
    posteriors = _quantize(np.log(state_counts), np.int16)
    posteriors[:, -1] = -100 * TAG_UNITS
    return select_best_two(posteriors, priors)


def _estimate_transitions(trigrams: Floats) -> tuple[Floats, Floats]:
    """Return log P(s) and log P(s | two states), interpolated as Witten and Bell do."""

    def interpolate(counts: Floats, lower: Floats, strength: float) -> Floats:
        backoff_mass = (
            np.float32(strength) * (counts > 0).sum(axis=-1, keepdims=True, dtype=np.float32) + 1e-6
        )
        mixed: Floats = (counts + backoff_mass * lower) / (
            counts.sum(axis=-1, keepdims=True) + backoff_mass
        )
        return mixed

    bigrams = trigrams.sum(axis=0)
    unigrams = bigrams.sum(axis=0) + 0.5
    priors = unigrams / unigrams.sum()
    return np.log(priors), np.log(interpolate(trigrams, interpolate(bigrams, priors, 3), 5))


def _estimate_unknown_word_scores(
    rows: Ints, tags: Ints, weights: Floats, row_count: int, tag_count: int
) -> Floats:
    """Naive Bayes over rare words, which unknown words resemble. 0.8 discounts correlation."""
    counts = np.zeros((row_count, tag_count), np.float32)
    np.add.at(counts, (rows, tags), np.broadcast_to(weights, rows.shape))
    prior = np.bincount(tags, weights, tag_count) + 0.01
    prior /= prior.sum()
    unknown_word_scores: Floats = 0.8 * np.log(
        (counts / prior + 3) / (counts.sum(axis=1, keepdims=True) + 3)
    )
    unknown_word_scores[-MAX_LENGTH:] += np.log(prior)  # every word has exactly one length row
    return unknown_word_scores.astype(np.float32)


def _quantize(scores: Floats, dtype: type[np.signedinteger[Any]]) -> Ints:
    limits = np.iinfo(dtype)
    rounded: Ints = np.rint(scores * TAG_UNITS).clip(limits.min, limits.max).astype(dtype)
    return rounded


def shares_tags(tables: TaggerTables, counts: WordCounts) -> bool:
    """Whether the counted words add to the tagger's tag set, and do not show a whole other one."""
    pairs, pair_counts = counts.pairs.compute_totals()
    shared = np.isin(counts.tags, tables.tags)[pairs % _STATE_RADIX - 1]
    if pair_counts[shared].sum() >= _MIN_SHARED_TAG_FRACTION * pair_counts.sum():
        return True
    # Only running text can stand for a tag set. A list of terms has no function words.
    words = _TaggedWords.from_pairs(counts, pairs, pair_counts, tables.alphabet)
    old = tables.words.get(words.keys).view(CANDIDATES)
    closed = (
        tables.unknown_word_scores[-MAX_LENGTH:].max(axis=0)
        < _CLOSED_CLASS_LOG_PROBABILITY * TAG_UNITS
    )
    function_words = closed[tables.state_tags[old["first"]]] & (old["known"] > 0)
    return bool(
        words.totals[function_words].sum() < _MIN_FUNCTION_WORD_FRACTION * pair_counts.sum()
    )


def extend_tagger(tables: TaggerTables, counts: WordCounts, min_count: float) -> TaggerTables:
    """Add the counted words to those of a tagger that `shares_tags` with them."""
    pairs, pair_counts = counts.pairs.compute_totals()
    if not len(pairs):
        return tables
    tables = _add_tags(tables, [tag for tag in counts.tags if tag not in tables.tags])
    words = _TaggedWords.from_pairs(counts, pairs, pair_counts, tables.alphabet)
    tags = np.array([tables.tags.index(tag) for tag in counts.tags])[pairs % _STATE_RADIX - 1]
    old = tables.words.get(words.keys).view(CANDIDATES)
    # A tag keeps the lexicalized state that it had with this word.
    states = tags
    for rank in ("second", "first"):
        old_states = old[rank][words.pair_words]
        states = np.where(
            (tables.state_tags[old_states] == tags) & (old["known"][words.pair_words] > 0),
            old_states,
            states,
        )

    new = []
    for first in range(0, len(old), _WORD_BLOCK_SIZE):
        block = slice(first, first + _WORD_BLOCK_SIZE)
        state_counts = _compute_pseudocounts(
            tables.unknown_word_scores / TAG_UNITS,
            words.unknown_word_rows[:, block],
            len(tables.priors),
        )
        counted = np.zeros_like(state_counts)
        inside = (words.pair_words >= first) & (words.pair_words < first + _WORD_BLOCK_SIZE)
        np.add.at(counted, (words.pair_words[inside] - first, states[inside]), pair_counts[inside])
        new.append(
            _update_candidates(old[block], state_counts, counted, tables.priors).view(np.uint64)
        )
    kept = words.totals >= min_count
    keys, values = tables.words.items()
    others = ~np.isin(keys, words.keys[kept])
    keys = np.append(keys[others], words.keys[kept])
    values = np.append(values[others], np.concatenate(new)[kept])
    return replace(tables, words=HashTable.build(keys, values))


def inherit_punctuation_tag(tables: TaggerTables, base: TaggerTables) -> TaggerTables:
    """Give punctuation the tag that it has in `base`, if the corpus of `tables` had none."""
    if tables.punctuation_tag is not None or base.punctuation_tag is None:
        return tables
    is_universal = not {"NOUN", "VERB"}.isdisjoint(tables.tags)
    name = "PUNCT" if is_universal else base.tags[base.punctuation_tag]
    tables = _add_tags(tables, [name] * (name not in tables.tags))
    keys, values = tables.words.items()
    new_keys = sort_unique(compute_word_keys(tables.alphabet, COMMON_PUNCTUATION))
    new_values = pack_single_state(tables.tags.index(name)).repeat(len(new_keys))
    new_values.view(CANDIDATES)["known"] = 1
    return replace(
        tables, words=HashTable.build(np.append(keys, new_keys), np.append(values, new_values))
    )


def _update_candidates(old: Array, guessed: Floats, counted: Floats, priors: Ints) -> Array:
    """Return new CANDIDATES from the old ones and (words, states) counts.

    The more a known word's counts diverge from its old candidates, the less those weigh. Below
    _LOW_DIVERGENCE they are unchanged, since they were estimated from far more text.
    """
    known = old["known"].nonzero()[0]
    first, second, margin = (old[name][known] for name in ("first", "second", "margin"))
    first_probability = 0.5 + 0.5 * np.tanh(
        (margin + priors[first] - priors[second]) / TAG_UNITS / 2
    )
    expected, rows = np.full_like(guessed[known], 1e-12), np.arange(len(known))
    expected[rows, first] += first_probability
    expected[rows, second] += 1 - first_probability
    pair_counts = counted[known]
    observed = (pair_counts + 1e-12) / pair_counts.sum(axis=1, keepdims=True)
    divergence = (pair_counts * np.log(observed / (expected + _OTHER_TAG_PROBABILITY))).sum(axis=1)
    old_weight = np.exp(-np.clip(divergence - _HIGH_DIVERGENCE, 0, 20))
    # Context weights were not trained on a new word, and would too often favor the guessed tag.
    guessed *= _OTHER_TAG_PROBABILITY
    guessed[known] = expected * _KNOWN_PSEUDOCOUNT * old_weight[:, None] + 1e-12
    candidates = _select_candidates(guessed + counted, priors)
    unchanged = known[divergence < _LOW_DIVERGENCE]
    candidates[unchanged] = old[unchanged]
    return candidates


def _add_tags(tables: TaggerTables, names: list[str]) -> TaggerTables:
    """Add tags with the transitions of rare words' commonest tag. No unknown word gets them."""
    if not names:
        return tables
    count, added = len(tables.tags), len(names)
    tags = tuple(number_tags([*tables.tags, *names]))[1:]
    template_tag = int(tables.unknown_word_scores[-MAX_LENGTH + 1].argmax())
    states = np.insert(np.arange(len(tables.priors)), [count] * added, template_tag)
    keys, values = tables.words.items()
    for rank in ("first", "second"):
        column = values.view(CANDIDATES)[rank]
        column[column >= count] += added
    return replace(
        tables,
        tags=tags,
        state_tags=np.insert(tables.state_tags, [count] * added, range(count, count + added)),
        transitions=tables.transitions[np.ix_(states, states, states)],
        priors=tables.priors[states],
        words=HashTable.build(keys, values),
        unknown_word_scores=np.pad(
            tables.unknown_word_scores, [(0, 0), (0, added)], constant_values=-127
        ),
    )
