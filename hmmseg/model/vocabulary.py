"""The words that a model knows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from hmmseg.arrays import Array
from hmmseg.tables.archive import get_validated_array
from hmmseg.tables.caching import locked_cached_property
from hmmseg.tables.hashing import HashTable, SpanHasher
from hmmseg.text.characters import normalize_characters, to_code_points, to_text


def normalize_words(words: list[str]) -> list[str]:
    """Apply `normalize_characters` to each word."""
    text = to_text(normalize_characters(to_code_points("\n".join(words))))
    return text.split("\n") if words else []


@dataclass(frozen=True)
class Vocabulary:
    """Normalized words, sorted, one per line."""

    corpus_text: str
    lexicon_text: str
    """The common words of the word lists that the corpus lacks."""

    @locked_cached_property
    def corpus_words(self) -> frozenset[str]:
        """The words of the training corpus."""
        return frozenset(self.corpus_text.split())

    @locked_cached_property
    def table(self) -> HashTable:
        """Maps the `SpanHasher` key of every word of two or more characters to 1."""
        codes = to_code_points(f"\n{self.corpus_text}\n{self.lexicon_text}\n")
        newlines = (codes == ord("\n")).nonzero()[0]
        multicharacter = (np.diff(newlines) > 2).nonzero()[0]
        starts, ends = newlines[multicharacter] + 1, newlines[multicharacter + 1]
        return HashTable.build_set(SpanHasher(codes).compute_keys(starts, ends))

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that `from_arrays` takes."""
        texts = {"corpus": self.corpus_text, "lexicon": self.lexicon_text}
        return {
            name: np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)
            for name, text in texts.items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Invert `to_arrays`."""
        texts = (
            get_validated_array(arrays, name, "u1", None).tobytes()
            for name in ("corpus", "lexicon")
        )
        return cls(*(text.decode("utf-8", "surrogatepass") for text in texts))
