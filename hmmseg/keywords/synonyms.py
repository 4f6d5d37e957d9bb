"""Look up the canonical spelling of many words at once, by their hash keys."""

from collections.abc import Mapping

import numpy as np

from hmmseg.arrays import Ints
from hmmseg.model.idf import hash_words
from hmmseg.tables.hashing import HashTable
from hmmseg.text.characters import get_case_normalization_string


class SynonymTable:
    """`Engine.synonyms` as a hash table. `words` lists the distinct canonical spellings."""

    def __init__(self, synonyms: Mapping[str, str]) -> None:
        self.words = [*dict.fromkeys(synonyms.values())]
        self._synonyms, self._canonical_keys = synonyms, hash_words(self.words)
        numbers = {word: number for number, word in enumerate(self.words, 1)}
        keys, first_indices = np.unique(hash_words([*synonyms]), return_index=True)
        values = np.array([numbers[word] for word in synonyms.values()], np.uint64)
        self._table = HashTable.build(keys, values.take(first_indices), quick=True)

    def find_synonyms(self, keys: Ints) -> tuple[Ints, Ints]:
        """Return the indices of the listed `create_term_hasher` keys, and theirs in `words`."""
        numbers = self._table.get(keys).view(np.intp)
        indices = numbers.nonzero()[0]
        return indices, numbers.take(indices) - 1

    def replace_keys(self, keys: Ints) -> Ints:
        """Overwrite each synonym's key in `keys`, of any shape, with its canonical word's."""
        indices, words = self.find_synonyms(keys.ravel())
        keys.put(indices, self._canonical_keys[words])
        return keys

    def replace_words(self, words: list[str]) -> list[str]:
        """Return `words` with each synonym in its canonical spelling."""
        normalization = get_case_normalization_string()
        return [self._synonyms.get(word.translate(normalization), word) for word in words]
