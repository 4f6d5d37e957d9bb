"""Rank the words of a text by TF-IDF. The module has jieba's name, because programs import it."""

from collections.abc import Iterable
from functools import cached_property
from math import isfinite
from operator import itemgetter
from statistics import median_high
from typing import Any

from hmmseg import jieba
from hmmseg.corpus.files import Source, get_source_name
from hmmseg.errors import InputError, quote_text
from hmmseg.jieba import posseg
from hmmseg.jieba.tokenizer import Text, iter_nonblank_lines
from hmmseg.keywords.candidates import FUNCTION_WORDS
from hmmseg.text.markup import is_markup


class KeywordExtractor:
    """The base class of both rankers."""

    STOP_WORDS = {*FUNCTION_WORDS, "it", "one"}  # noqa: RUF012

    def __init__(self) -> None:
        self.stop_words = set(self.STOP_WORDS)
        self.postokenizer = posseg.dt

    def set_stop_words(self, stop_words_path: Source) -> None:
        """Add the lines of a file to the stop words, which match in any case."""
        self.stop_words.update([line.lower() for _, line in iter_nonblank_lines(stop_words_path)])

    def is_candidate(self, word: str, allow_numbers: bool = False) -> bool:
        """Return False for single characters, stop words, symbols, markup and bare numbers."""
        if len(word) < 2 or word.lower() in self.stop_words:
            return False
        has_content = str.isalnum if allow_numbers else str.isalpha
        return word.isalpha() or (any(map(has_content, word)) and not is_markup(word))


def select_top(
    items: Iterable[Any], weights: Iterable[float], limit: int | None, with_weights: bool
) -> list[Any]:
    """Return the `limit` heaviest `items`, or all of them if `limit` is None or 0."""
    ranked = sorted(zip(items, weights, strict=True), key=itemgetter(1), reverse=True)
    ranked = ranked[: limit or None]
    return ranked if with_weights else [item for item, _ in ranked]


class IDFLoader:
    """Reads a file of `word idf` lines."""

    def __init__(self, idf_path: Source | None = None) -> None:
        self.path: Source = ""
        self.idf_freq: dict[str, float] = {}
        self.median_idf = 0.0
        if idf_path:
            self.set_new_path(idf_path)

    def set_new_path(self, new_idf_path: Source) -> None:
        """Replace the values with those of another file."""
        values, name = {}, get_source_name(new_idf_path)
        for number, line in iter_nonblank_lines(new_idf_path):
            try:
                word, value = line.rsplit(None, 1)
                values[word] = float(value)
                if not isfinite(values[word]):
                    raise ValueError(value)
            except ValueError:
                problem = f"{quote_text(line)} is not a word and its IDF, such as 图书馆 7.5"
                raise InputError.at(name, number, problem) from None
        if not values:
            raise InputError(f"{name} is empty; list a word and its IDF on each line")
        self.path, self.idf_freq = new_idf_path, values
        self.median_idf = median_high(values.values())

    def get_idf(self) -> tuple[dict[str, float], float]:
        """Return each word's IDF, and their median."""
        return self.idf_freq, self.median_idf


class TFIDF(KeywordExtractor):
    """Uses the model's IDF until a file or an assignment replaces it."""

    _default_idf: float | None = None

    def __init__(self, idf_path: Source | None = None) -> None:
        super().__init__()
        self.tokenizer = jieba.dt
        if idf_path:
            self.set_idf_path(idf_path)

    @cached_property
    def idf_freq(self) -> dict[str, float]:
        """Each word's IDF. The model's values are copied at first access, and may be changed."""
        return dict(self.tokenizer.model_words.idf_by_word)

    @property
    def median_idf(self) -> float:
        """The median of `idf_freq`. Once set, it is the IDF of the words that are not listed."""
        if self._default_idf is None:
            return median_high(self.idf_freq.values())
        return self._default_idf

    @median_idf.setter
    def median_idf(self, idf: float) -> None:
        self._default_idf = idf

    @cached_property
    def idf_loader(self) -> IDFLoader:
        """The source of `idf_freq` and `median_idf`."""
        loader = IDFLoader()
        loader.idf_freq, loader.median_idf = self.idf_freq, self.median_idf
        return loader

    def set_idf_path(self, idf_path: Source) -> None:
        """Read `word idf` lines. A word that they lack gets their median."""
        self.idf_loader = IDFLoader(idf_path)
        self.idf_freq, self.median_idf = self.idf_loader.get_idf()

    def extract_tags(
        self,
        sentence: Text,
        topK: int | None = 20,
        withWeight: bool = False,
        allowPOS: Iterable[str] = (),
        withFlag: bool = False,
    ) -> list[Any]:
        """Return words, best first. With `allowPOS` and `withFlag`, return pairs."""
        items: list[Any]
        if flags := frozenset(allowPOS or ()):
            items = [
                item if withFlag else item.word
                for item in self.postokenizer.cut(sentence)
                if item.flag in flags and self.is_candidate(item.word, allow_numbers=True)
            ]
        else:
            items = [*filter(self.is_candidate, self.tokenizer.cut(sentence))]
        counts: dict[Any, int] = {}
        for item in items:
            counts[item] = counts.get(item, 0) + 1
        listed, default_idf, weights = vars(self).get("idf_freq", {}), self._default_idf, []
        get_model_idf = self.tokenizer.model_words.get_idf
        for item, count in counts.items():
            word = item.word if flags and withFlag else item
            if (idf := listed.get(word, default_idf)) is None:
                idf = get_model_idf(word)
            weights.append(count * idf / len(items))
        return select_top(counts, weights, topK, withWeight)
