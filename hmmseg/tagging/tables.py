"""The tables of the part-of-speech tagger: a second-order HMM over words.

A state is a tag, or a lexicalized state: a tag together with one frequent word, which has its own
transitions. Each word keeps its two likeliest states, so tagging uses the same two-label lattice
as segmentation. A refined tagger decides by weights on the neighboring words instead.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from hmmseg.arrays import Array, Ints
from hmmseg.tables.archive import get_validated_array
from hmmseg.tables.hashing import HashTable, SpanHasher
from hmmseg.tables.ngrams import CONTEXT, Alphabet
from hmmseg.text.characters import pack_words

TAG_UNITS = 8
"""Score units in one nat."""
MAX_LENGTH = 5
"""Longer words share the statistics of this length."""
WEIGHT_UNITS = 2
"""Units of a context weight in one score unit."""
SPARE_WEIGHTS = 256
"""Context weights past the last feature index, because a tag's index is added to that."""
COMMON_PUNCTUATION = list("。，、！？")

_MAX_CANDIDATE_GAP = 4 * TAG_UNITS
_MAX_MARGIN = 40 * TAG_UNITS
_UNAMBIGUOUS_LOG_ODDS = 1000 * TAG_UNITS
_LINE_END_TAG = 255

# A word's two states, the first's lead in emission score, and 1 for a word that is in the table.
CANDIDATES = np.dtype([("first", "u1"), ("second", "u1"), ("margin", "<i2"), ("known", "<u4")])


@dataclass(frozen=True)
class TaggerTables:
    """The first len(tags) states are the plain tags, and the last is the line end."""

    alphabet: Alphabet
    tags: tuple[str, ...]
    state_tags: Ints
    """(states,) the index of each state's tag."""
    transitions: Ints
    """(state_count, state_count, state_count) int8 log P(s[i] | s[i-2], s[i-1])."""
    priors: Ints
    """(states,) int16 log P(s)."""
    words: HashTable
    """CANDIDATES by the `SpanHasher` key of a word's symbols."""
    unknown_word_scores: Ints
    """(rows, tags) int16. A word's `compute_unknown_word_rows` sum to log P(tag | word)."""
    context: Ints | None = None
    """int8 weights for `tagger.CONTEXT_TEMPLATES`: a power of two, plus SPARE_WEIGHTS."""

    @cached_property
    def line_end_candidates(self) -> Ints:
        """(1,) the packed CANDIDATES of a line end."""
        return pack_single_state(len(self.state_tags) - 1)

    @cached_property
    def pair_classes(self) -> Ints:
        """256 * first tag + second tag, indexed by the first two bytes of CANDIDATES."""
        tags = np.full(256, _LINE_END_TAG, "<u2")
        tags[: len(self.state_tags) - 1] = self.state_tags[:-1]
        classes: Ints = (tags[:, None] + (tags << 8)).ravel()
        return classes

    @cached_property
    def pair_log_odds(self) -> Ints:
        """The first state's prior log odds against the second, indexed as `pair_classes` is."""
        priors = np.pad(self.priors, (0, 256 - len(self.priors)))
        log_odds: Ints = priors - priors[:, None]
        np.fill_diagonal(log_odds, _UNAMBIGUOUS_LOG_ODDS)
        return log_odds.ravel()

    @cached_property
    def punctuation_tag(self) -> int | None:
        """The index of the tag that the corpus gave to common punctuation, if it had any."""
        return self._find_usual_tag(COMMON_PUNCTUATION)

    @cached_property
    def number_tag(self) -> int | None:
        """The index of the tag that the corpus gave to short numbers, if it had any."""
        return self._find_usual_tag(["10", "100", "1", "1.5"])

    def _find_usual_tag(self, words: list[str]) -> int | None:
        found = self.words.get(compute_word_keys(self.alphabet, words)).view(CANDIDATES)
        states = found["first"][found["known"] != 0]
        return int(self.state_tags[states[0]]) if len(states) else None

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that `from_arrays` takes."""
        return {
            "characters": self.alphabet.characters,
            "tags": np.array(self.tags, str),
            "state_tags": self.state_tags,
            "transitions": self.transitions,
            "priors": self.priors,
            "clues": self.unknown_word_scores.astype(np.int8),
            **self.words.to_arrays(),
            **({} if self.context is None else {"context": self.context}),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """The inverse of `to_arrays`."""
        alphabet, tags = Alphabet.from_arrays(arrays), tuple(map(str, arrays["tags"]))
        state_tags = get_validated_array(
            arrays, "state_tags", "u1", None, within=(0, len(tags) - 1)
        )
        state_count = len(state_tags)
        context = (
            get_validated_array(arrays, "context", "i1", None) if "context" in arrays else None
        )
        if context is not None and max(0, len(context) - SPARE_WEIGHTS).bit_count() != 1:
            raise ValueError(
                f"context has {len(context)} weights; expected 2 ** n + {SPARE_WEIGHTS}"
            )
        return cls(
            alphabet,
            tags,
            state_tags,
            get_validated_array(arrays, "transitions", "i1", state_count, state_count, state_count),
            get_validated_array(arrays, "priors", "i2", state_count),
            HashTable.from_arrays(arrays),
            get_validated_array(
                arrays, "clues", "i1", count_unknown_word_rows(alphabet), len(tags)
            ).astype(np.int16),
            context,
        )


def compute_word_keys(alphabet: Alphabet, words: list[str]) -> Ints:
    """Return the key that each of `words` has in `TaggerTables.words`."""
    codes, starts, ends = pack_words(words)
    return SpanHasher(alphabet.to_symbols(codes)[CONTEXT:]).compute_keys(starts, ends)


def count_unknown_word_rows(alphabet: Alphabet) -> int:
    """Return the exclusive upper bound of `compute_unknown_word_rows`."""
    return 4 * len(alphabet) + MAX_LENGTH


def compute_unknown_word_rows(alphabet: Alphabet, symbols: Ints, starts: Ints, ends: Ints) -> Ints:
    """Return the (3, words) rows for each word's first character, last character and length."""
    rows = _get_row_offsets(len(alphabet)).take(ends - starts, 1, mode="clip")
    rows[0] += symbols.take(starts)
    rows[1] += symbols.take(ends - 1)
    return rows


@cache
def _get_row_offsets(symbol_count: int) -> Ints:
    """Return (3, MAX_LENGTH + 1) offsets by word length. One-character words have their own."""
    lengths = np.arange(MAX_LENGTH + 1)
    first = (lengths == 1) * symbol_count
    return np.stack([first, first + 2 * symbol_count, 4 * symbol_count + lengths - 1])


def pack_single_state(states: Ints | int) -> Ints:
    """Return packed CANDIDATES whose two states are both `states`."""
    packed: Ints = np.atleast_1d(states).astype(np.uint64) * np.uint64(0x101)
    return packed


def select_best_two(posteriors: Array, priors: Array) -> Array:
    """Return CANDIDATES from (words, states) scaled log P(state | word), which it overwrites."""
    scores = posteriors.reshape(-1)
    offsets = np.arange(0, len(scores), posteriors.shape[1])
    first = posteriors.argmax(axis=1)
    gap = scores.take(first + offsets)
    scores[first + offsets] = gap - 1000 * TAG_UNITS
    second = posteriors.argmax(axis=1)
    gap -= scores.take(second + offsets)
    margin = gap - priors.take(first) + priors.take(second)
    # A second state that context could hardly ever choose would only cost cache misses.
    is_dominated = gap > _MAX_CANDIDATE_GAP
    margin[is_dominated] = _MAX_MARGIN
    candidates = np.empty(len(first), CANDIDATES)
    candidates["first"], candidates["second"] = first, np.where(is_dominated, first, second)
    candidates["margin"] = np.maximum(np.minimum(margin, _MAX_MARGIN), -_MAX_MARGIN)
    candidates["known"] = 1
    return candidates
