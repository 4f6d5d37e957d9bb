"""The words behind jieba's interface: the model's vocabulary and the user's entries.

Both are held in dicts. The engine's tables would need a rebuild for each added word, and would add
numpy's overhead to each call.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from itertools import accumulate, compress, count, pairwise
from math import exp, log
from operator import add

import numpy as np

from hmmseg.arrays import Array
from hmmseg.engine.decoder import Decoder
from hmmseg.engine.posteriors import find_likeliest_splits
from hmmseg.keywords.extractor import get_idf
from hmmseg.model.idf import IDF_UNITS, hash_words
from hmmseg.model.storage import Model
from hmmseg.text.characters import get_normalization_string

type Span = tuple[int, int]
type Entry = tuple[str, int | None, str | None]
"""A word, its frequency and its tag."""

BASE_TOTAL = 60_101_967
"""The sum of the frequencies in jieba's dictionary, which users' frequencies are relative to."""
DEFAULT_FREQUENCY = 100

_MAX_KNOWN_LENGTH = 32
# The model's score that an entry may cost where it splits a token, in nats. A long entry seldom
# occurs by chance.
_BASE_ALLOWANCE = 9
_ALLOWANCE_PER_CHARACTER = 4
_KNOWN_TOKEN_PENALTY = 12
# A file with this many single characters describes the whole language, as jieba's dict.txt does.
_MIN_GENERAL_CHARACTERS = 1000


def normalize_text(text: str) -> str:
    """Return `text` in the form that the model's vocabulary is stored in."""
    return text.translate(get_normalization_string())


class WordFinder:
    """Words of two or more characters, indexed by their first two. Adding takes constant time."""

    def __init__(self) -> None:
        self._long_words: set[str] = set()
        self._lengths: dict[str, tuple[int, ...]] = {}

    def add(self, word: str) -> None:
        """Add `word`, unless it is a single character."""
        if len(word) > 2:
            self._long_words.add(word)
        if len(word) > 1 and len(word) not in (lengths := self._lengths.get(word[:2], ())):
            self._lengths[word[:2]] = tuple(sorted((*lengths, len(word))))

    def discard(self, word: str) -> None:
        """Remove `word` if it is present."""
        self._long_words.discard(word)
        if word in self._lengths:
            self._lengths[word] = tuple(length for length in self._lengths[word] if length > 2)

    def find_spans(self, text: str) -> list[Span]:
        """Return the start and end of every occurrence in `text`, in order."""
        if not self._lengths:
            return []
        spans, long_words, size = [], self._long_words, len(text)
        for start, lengths in enumerate(map(self._lengths.get, map(add, text, text[1:]))):  # noqa: B912
            if lengths:
                for length in lengths:
                    end = start + length
                    if length == 2 or (text[start:end] in long_words and end <= size):
                        spans.append((start, end))
        return spans


class ModelWords:
    """A model's normalized vocabulary, with frequencies estimated from its IDF table."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @cached_property
    def words(self) -> frozenset[str]:
        """The words of the training corpus and of the lexicons."""
        vocabulary = self._model.vocabulary
        return vocabulary.corpus_words.union(vocabulary.lexicon_text.split())

    @cached_property
    def finder(self) -> WordFinder:
        """Finds `words` in a text."""
        finder = WordFinder()
        for word in self.words:
            finder.add(word)
        return finder

    @cached_property
    def get_idf(self) -> Callable[[str], float]:
        """Returns the IDF of any word."""
        return lru_cache(1 << 16)(get_idf(self._model).get_word_value)

    @cached_property
    def idf_by_word(self) -> Mapping[str, float]:
        """The IDF of each of `words`."""
        words = sorted(self.words)
        return dict(
            zip(words, get_idf(self._model).get_values(hash_words(words)).tolist(), strict=True)
        )

    @cached_property
    def get_frequency(self) -> Callable[[str], int]:
        """Returns a word's frequency on the scale of `BASE_TOTAL`, or 0 if it is unknown."""
        scale = BASE_TOTAL / np.exp(get_idf(self._model).levels / -IDF_UNITS).sum()

        @lru_cache(1 << 16)
        def estimate_frequency(word: str) -> int:
            if normalize_text(word) not in self.words:
                return 0
            return max(1, round(scale * exp(-self.get_idf(word))))

        return estimate_frequency


get_model_words = lru_cache(4)(ModelWords)


class UserWords:
    """A user dictionary in jieba's sense. Entries match exactly as they are written.

    The model segments first. As in jieba, an entry then replaces the tokens that it overlaps if
    that raises the product of the words' relative frequencies. An entry that would split a token
    must also cost the model little: 台中 leaves 平台|中 unchanged.

    The entries of a general dictionary are weaker, because the model has already weighed the
    common words in their context. They only join tokens into long words that the model lacks.
    """

    def __init__(self) -> None:
        self.frequencies: dict[str, int] = {}
        self.tags: dict[str, str] = {}
        self.total = BASE_TOTAL
        self.finder = WordFinder()
        self._always_joined: set[str] = set()
        self._general: set[str] = set()
        self._part_lengths: dict[str, list[int]] = {}
        """For each word of frequency 0, the lengths of its parts; empty until they are needed."""

    def add(
        self, word: str, frequency: int | None, tag: str | None = None, parts: Iterable[str] = ()
    ) -> None:
        """Add an entry. Frequency None joins any tokens that spell `word`.

        Frequency 0 bans `word`, which is then split into `parts` if they are given.
        """
        if tag:
            self.tags[word] = tag
        if frequency is None:
            frequency = max(self.frequencies.get(word, 0), DEFAULT_FREQUENCY)
            self._always_joined.add(word)
        else:
            self._always_joined.discard(word)
        self._general.discard(word)
        self.frequencies[word] = frequency
        self.total += frequency
        self._part_lengths.pop(word, None)
        if frequency:
            self.finder.add(word)
        elif len(word) > 1:
            self.finder.discard(word)
            self._part_lengths[word] = [len(part) for part in parts if part]

    def add_file(self, entries: list[Entry]) -> None:
        """Add the `entries` of one dictionary file."""
        for entry in entries:
            self.add(*entry)
        counted = [word for word, frequency, _ in entries if frequency]
        if sum(len(word) == 1 for word in counted) >= _MIN_GENERAL_CHARACTERS:
            self._general.update(counted)

    def get_frequency(self, word: str, model: ModelWords) -> int:
        """Return the user's frequency for `word`, else the model's, else 0."""
        frequency = self.frequencies.get(word)
        if frequency is None:
            return model.get_frequency(word)
        if word in self._always_joined:
            return max(frequency, model.get_frequency(word))
        return frequency

    def score_words(self, words: Iterable[str], model: ModelWords) -> float:
        """Return the log probability of `words`. An unknown word counts as its characters."""
        score, total = 0.0, self.total
        for word in words:
            if frequency := self.get_frequency(word, model):
                score += log(frequency / total)
            else:
                score += self.score_words(word, model) if len(word) > 1 else -log(total) * len(word)
        return score

    def apply_entries(
        self,
        text: str,
        spans: list[Span],
        ends: list[int],
        model: ModelWords,
        get_edges: Callable[[], Array],
        nats_per_unit: float,
    ) -> list[int]:
        """Return the token `ends` of `text`, changed by the entries that occur at `spans`.

        `get_edges` returns the model's edge scores; it is called at most once.
        """
        offsets, ranked, edges = [0, *ends], [], None
        is_boundary = bytearray(ends[-1])
        for end in ends:
            is_boundary[end - 1] = 1
        for start, end in spans:
            entry = text[start:end]
            if entry in self._general and (end - start == 2 or model.get_frequency(entry)):
                continue
            overlapped = offsets[bisect_right(offsets, start) - 1 : bisect_left(offsets, end) + 1]
            if overlapped == [start, end]:
                continue
            gain, allowance = self._evaluate_entry(text, start, end, overlapped, model)
            if gain <= 0 or allowance <= 0:
                continue
            if allowance < np.inf:
                edges = get_edges() if edges is None else edges
                if _compute_loss(edges, is_boundary, start, end) * nats_per_unit >= allowance:
                    continue
            ranked.append((-gain, start, end))
        if not ranked:
            return ends
        is_taken = bytearray(len(is_boundary))
        for _, start, end in sorted(ranked):
            if is_taken.find(1, start, end) < 0:
                is_taken[start:end] = b"\1" * (end - start)
                is_boundary[start:end] = bytes(end - start)
                is_boundary[start - 1] = is_boundary[end - 1] = 1
        return [*compress(count(1), is_boundary)]

    def _evaluate_entry(
        self, text: str, start: int, end: int, offsets: list[int], model: ModelWords
    ) -> tuple[float, float]:
        """Return the unigram gain of the entry `text[start:end]`, and the nats it may cost.

        `offsets` delimit the tokens that it overlaps.
        """
        entry = text[start:end]
        if offsets[0] == start and offsets[-1] == end:
            tokens = [text[first:stop] for first, stop in pairwise(offsets)]
            gain = self.score_words([entry], model) - self.score_words(tokens, model)
            if entry in self._general:
                return gain, _ALLOWANCE_PER_CHARACTER * (len(entry) - 2)
            return (max(gain, 1e-9) if entry in self._always_joined else gain), np.inf
        if entry in self._general:
            return 0, 0
        old_words: list[str] = []
        new_words, allowance = (
            [entry],
            _BASE_ALLOWANCE + _ALLOWANCE_PER_CHARACTER * (len(entry) - 2.0),
        )
        for first, stop in pairwise(offsets):
            if stop - first <= _MAX_KNOWN_LENGTH and self.get_frequency(text[first:stop], model):
                old_words.append(text[first:stop])
                if first < start or stop > end:
                    new_words += text[first:start], text[end:stop]
                    allowance -= _KNOWN_TOKEN_PENALTY
            else:  # the characters outside the entry count the same before and after
                old_words += text[max(first, start) : min(stop, end)]
        gain = self.score_words(new_words, model) - self.score_words(old_words, model)
        allowance += log((self.frequencies[entry] + DEFAULT_FREQUENCY) / (2 * DEFAULT_FREQUENCY))
        return gain, allowance

    def split_banned(self, words: list[str], decoder: Decoder) -> list[str]:
        """Split each banned word of `words`, by default where the model is least certain."""
        if not self._part_lengths or self._part_lengths.keys().isdisjoint(words):
            return words
        parts = []
        for word in words:
            if (lengths := self._part_lengths.get(word)) is None:
                parts.append(word)
                continue
            if len(lengths) < 2:
                first_length = find_likeliest_splits(decoder, [word]).item() + 1
                lengths[:] = first_length, len(word) - first_length
            spans = pairwise(accumulate(lengths, initial=0))
            parts += self.split_banned([word[start:end] for start, end in spans], decoder)
        return parts


def _compute_loss(edges: Array, is_boundary: bytearray, start: int, end: int) -> float:
    """Return the model's score that is lost by making a token of the span from `start` to `end`.

    If that needs a new boundary, the span's inner boundaries may stay, whichever costs less.
    """
    first, stop = max(0, start - 1), min(len(is_boundary), end + 2)
    rows = edges[first:stop].reshape(-1, 8).tolist()
    old = (b"\1\1" + is_boundary[max(0, first - 2) : first])[-2:] + is_boundary[first:stop]

    def score_path(path: bytes | bytearray) -> float:
        total, edge = 0.0, 2 * path[0] + path[1]
        for row, bit in zip(rows, path[2:], strict=True):
            total += row[edge := edge % 4 * 2 + bit]
        return total

    before, last = start - first + 1, end - first + 1
    separated = bytearray(old)
    separated[before] = separated[last] = 1
    joined = separated[: before + 1] + bytes(last - before - 1) + separated[last:]
    return score_path(old) - max(
        map(score_path, [joined] if separated == old else [joined, separated])
    )
