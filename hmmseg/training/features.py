"""The CRF's features. Each belongs to an n-gram, so its weights can be summed into that row.

A frequent n-gram of the corpus has weights of its own. N-grams also share weights, for being:

- an entry of a lexicon: by frequency bin, by bin and tag, and by composition
- a prefix, a suffix or an infix of a longer entry
- a reduplicated character
- a word elsewhere in the corpus, unless a lexicon is the larger vocabulary

Each lexicon has its own shared weights. The shared features of an n-gram or a symbol form its
feature group. A batch has few distinct groups, so many lexicons cost little more than one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import CHUNK_SIZE, Floats, Ints, reduce_by_key, sort_unique
from hmmseg.corpus.word_lists import WordList
from hmmseg.model.edge_scores import HINT_LENGTHS, get_word_edges
from hmmseg.tables.hashing import HashTable
from hmmseg.tables.ngrams import (
    CONTEXT,
    FIRST_CHARACTER,
    MAX_ORDER,
    Alphabet,
    compute_orders,
    get_ngram_keys,
    pack_keys,
)
from hmmseg.text.characters import CHARACTER_CLASSES, CharacterClass, pack_words
from hmmseg.training.counting import NgramCounts
from hmmseg.training.dataset import FOLDS, TrainingBatch, TrainingDataset
from hmmseg.training.lexicon_features import (
    AFFIX_MASK_COUNT,
    COMPOSITION_COUNT,
    FREQUENCY_BIN_COUNT,
    RARE_BIN,
    TAG_CLASS_COUNT,
    Lexicon,
    WordSpans,
)
from hmmseg.training.weights import NgramWeights

# By bit mask of folds: a word occurs in none, in one, in two or three, or in more.
_DISPERSION_BINS = np.searchsorted([0, 1, 3], [mask.bit_count() for mask in range(1 << FOLDS)])
_DISPERSION_BIN_COUNT = 4
# A lexicon's counts often come from the corpus itself, which overstates the corpus's rare words.
_DEMOTED_FRACTION = 0.2
_ORDER_COUNT = MAX_ORDER - 1

# The features of one lexicon and one order: the offset of each kind, and their total number.
_BIN_OFFSET, _BIN_TAG_OFFSET, _COMPOSITION_OFFSET, _AFFIX_OFFSET, _BLOCK_SIZE = np.cumsum(
    [
        0,
        FREQUENCY_BIN_COUNT,
        FREQUENCY_BIN_COUNT * TAG_CLASS_COUNT,
        COMPOSITION_COUNT,
        AFFIX_MASK_COUNT,
    ]
).tolist()
_COLUMNS_PER_LEXICON = 4
_REDUPLICATION_FEATURE = 1
_DISPERSION_OFFSET = 2
_LEXICON_OFFSET = _DISPERSION_OFFSET + _ORDER_COUNT * _DISPERSION_BIN_COUNT

# The record of an n-gram. All zeros stand for one without features.
_ENTRY = np.dtype([("own", "i4"), ("group", "i4"), ("demoted", "i4"), ("folds", "i4")])


class ActiveFeatures(NamedTuple):
    """The ids that are active at each character of a batch, as (slots, characters) arrays."""

    features: Ints
    groups: Ints


class _CorpusWords(NamedTuple):
    """The words of a dataset that are n-grams, and how often each symbol is a word by itself."""

    keys: Ints
    counts: Ints
    folds: Ints
    single_counts: Ints


class Features:
    """Assigns ids from 1. Feature 0 stands for no feature, and its weights stay 0."""

    def __init__(
        self,
        dataset: TrainingDataset,
        own_keys: Ints,
        word_lists: Sequence[WordList],
        alphabet: Alphabet,
        *,
        by_character_class: bool,
    ) -> None:
        """`own_keys` get weights of their own, and with `by_character_class` so does each class."""
        for word_list in word_lists:
            alphabet = alphabet.with_characters(pack_words(word_list.words)[0])
        self.alphabet = alphabet
        lexicons = [Lexicon(word_list, alphabet) for word_list in word_lists]
        symbols = alphabet.to_symbols(dataset.text.codes)
        words = _count_words(dataset, symbols, len(alphabet))
        self._uses_dispersion = all(len(lexicon.keys) < len(words.keys) for lexicon in lexicons)
        self.count = self._shared_count = (
            _LEXICON_OFFSET + len(lexicons) * _ORDER_COUNT * _BLOCK_SIZE
        )

        self.lexicon_frequencies, columns = _build_shared_features(lexicons, words, alphabet)
        shared_keys = self.lexicon_frequencies.keys
        self.keys = sort_unique(np.concatenate([own_keys, shared_keys, words.keys]))
        self._entries = np.zeros(len(self.keys) + 1, _ENTRY)
        entries = self._entries[1:]
        entries["own"][self.keys.searchsorted(own_keys)] = self._allocate_ids(
            np.arange(len(own_keys))
        )
        entries["folds"][self.keys.searchsorted(words.keys)] = words.folds

        shared = self.keys.searchsorted(shared_keys)
        is_demoted = np.random.default_rng(0).random(len(shared)) < _DEMOTED_FRACTION
        is_demoted &= entries["folds"][shared] != 0
        groups, inverse = _factorize_rows(columns)
        demoted_groups, demoted_inverse = _factorize_rows(_demote_bins(columns[is_demoted]))
        del columns
        entries["group"][shared] = entries["demoted"][shared] = len(alphabet) + inverse
        entries["demoted"][shared[is_demoted]] = len(alphabet) + len(groups) + demoted_inverse

        parts = (
            self._build_symbol_groups(lexicons, symbols, by_character_class),
            groups,
            demoted_groups,
        )
        width = max(part.shape[1] for part in parts)
        padded = [np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in parts]
        self.groups: Ints = np.concatenate(padded, dtype=np.int32)
        """(groups, width) feature ids. The first groups are those of the symbols."""
        self.groups[0] = 0
        self._index = HashTable.build(self.keys, np.arange(1, len(self.keys) + 1), quick=True)

    def extract(self, batch: TrainingBatch) -> ActiveFeatures:
        """Return the features of a batch of the dataset.

        A word counts as known only if it also occurs in another fold. Otherwise no word would be
        out of vocabulary, and the weights would not be trained for one.
        """
        symbols, length = self.alphabet.to_symbols(batch.text.codes), len(batch.text.codes)
        keys = get_ngram_keys(symbols, 0, length, MAX_ORDER).reshape(_ORDER_COUNT, length)
        entries = self._entries.take(self._index.get(keys).view(np.intp))
        folds = entries["folds"] & ~batch.folds
        features = [entries["own"]]
        if self._uses_dispersion:
            features.append(_compute_dispersion_ids(np.arange(2, MAX_ORDER + 1)[:, None], folds))
        groups = np.where(folds, entries["group"], entries["demoted"])
        return ActiveFeatures(np.concatenate(features), np.vstack([symbols[CONTEXT:], groups]))

    def sum_by_ngram(self, weights: Floats) -> NgramWeights:
        """Sum (features, 8) `weights` into one row for each symbol and for each n-gram."""
        by_group = sum_group_weights(weights, self.groups)
        rows = np.empty((len(self.keys), 8), np.float32)
        for first in range(0, len(rows), CHUNK_SIZE):
            chunk = slice(first, first + CHUNK_SIZE)
            entries = self._entries[1:][chunk]
            rows[chunk] = weights.take(entries["own"], 0) + by_group.take(entries["group"], 0)
            if self._uses_dispersion:
                ids = _compute_dispersion_ids(compute_orders(self.keys[chunk]), entries["folds"])
                rows[chunk] += weights.take(ids, axis=0)
        is_used = rows.any(axis=1)
        unigrams = by_group[: len(self.alphabet)].copy()
        return NgramWeights(self.alphabet, unigrams, self.keys[is_used], rows[is_used])

    def compute_hint_strengths(self, weights: Floats) -> Floats:
        """Return the margin of a well-attested word's last edge over its other edges, by length."""
        strengths, shared = np.empty(HINT_LENGTHS), weights[: self._shared_count]
        for order in range(HINT_LENGTHS):
            edge = get_word_edges(order + 2)[-1]
            margins = shared[:, edge] - np.delete(shared, edge, axis=1).mean(axis=1)
            blocks = margins[_LEXICON_OFFSET:].reshape(-1, _ORDER_COUNT, _BLOCK_SIZE)[:, order]
            kinds = np.split(
                blocks[:, :_AFFIX_OFFSET], [_BIN_TAG_OFFSET, _COMPOSITION_OFFSET], axis=1
            )
            by_lexicon = np.sum([kind.max(axis=1) for kind in kinds], axis=0)
            first = _DISPERSION_OFFSET + order * _DISPERSION_BIN_COUNT
            dispersion = margins[first : first + _DISPERSION_BIN_COUNT]
            strengths[order] = by_lexicon.max(initial=0) + dispersion.max()
        return strengths.clip(1, 8)

    def _allocate_ids(self, classes: Ints) -> Ints:
        """Map each class number to a new feature id."""
        first, self.count = self.count, self.count + int(classes.max(initial=0)) + 1
        ids: Ints = (first + classes).astype(np.int32)
        return ids

    def _build_symbol_groups(
        self, lexicons: list[Lexicon], symbols: Ints, by_character_class: bool
    ) -> Ints:
        """Return (symbols, features) ids for each symbol, its class, and its lexicon classes."""
        classes = CHARACTER_CLASSES[self.alphabet.characters] + 1
        classes = np.concatenate([np.arange(FIRST_CHARACTER), classes])
        counts = np.bincount(symbols, minlength=len(classes))
        listed = [each for lexicon in lexicons for each in lexicon.classify_symbols(counts)]
        columns: list[Ints] = [np.arange(len(classes)), *[classes] * by_character_class, *listed]
        return np.array([self._allocate_ids(column) for column in columns]).T


def sum_group_weights(weights: Floats, groups: Ints) -> Floats:
    """Return (groups, 8) sums. One gather of all columns would need many times the memory."""
    sums = np.zeros((len(groups), 8), np.float32)
    for column in groups.T:
        sums += weights.take(column, axis=0)
    return sums


def _compute_dispersion_ids(orders: Ints, folds: Ints) -> Ints:
    ids: Ints = (
        _DISPERSION_OFFSET + (orders - 2) * _DISPERSION_BIN_COUNT + _DISPERSION_BINS.take(folds)
    )
    ids *= folds != 0
    return ids


def _count_words(dataset: TrainingDataset, symbols: Ints, symbol_count: int) -> _CorpusWords:
    starts, ends = dataset.text.compute_word_spans()
    single_counts = np.bincount(
        symbols[CONTEXT:][starts[ends - starts == 1]], minlength=symbol_count
    )
    keys, indices = WordSpans(symbols, ends, ends - starts).compute_word_keys()
    del starts
    distinct, folds = reduce_by_key(keys, dataset.compute_folds(ends[indices] - 1), np.bitwise_or)
    return _CorpusWords(distinct, np.unique(keys, return_counts=True)[1], folds, single_counts)


def _build_shared_features(
    lexicons: list[Lexicon], words: _CorpusWords, alphabet: Alphabet
) -> tuple[NgramCounts, Ints]:
    """Return the n-grams that share weights with their lexicon counts, and (n-grams, width) ids."""
    han = (
        FIRST_CHARACTER
        + (CHARACTER_CLASSES[alphabet.characters] == CharacterClass.HAN).nonzero()[0]
    )
    reduplicated = pack_keys(han, han)
    affixes = [
        [*each.spans.compute_affix_keys(), (each.keys, 0, each.entries)] for each in lexicons
    ]
    keys = sort_unique(np.concatenate([reduplicated, *(a[0] for group in affixes for a in group)]))
    # This is the largest array of training, so its type is the narrowest that holds every id.
    id_type = np.min_scalar_type(
        -_LEXICON_OFFSET - (len(lexicons) + 1) * _ORDER_COUNT * _BLOCK_SIZE
    )
    columns = np.zeros((len(keys), len(lexicons) * _COLUMNS_PER_LEXICON + 1), id_type)
    columns[keys.searchsorted(reduplicated), -1] = _REDUPLICATION_FEATURE
    frequencies, orders = np.zeros(len(keys), np.float32), compute_orders(keys)
    for number, (lexicon, group) in enumerate(zip(lexicons, affixes, strict=True)):
        offsets = _LEXICON_OFFSET + (number * _ORDER_COUNT + orders - 2) * _BLOCK_SIZE
        own_columns = columns[:, number * _COLUMNS_PER_LEXICON :]
        listed, bins = keys.searchsorted(lexicon.keys), lexicon.compute_frequency_bins()
        compositions = lexicon.classify_compositions(
            words.keys[words.counts > 1], words.single_counts
        )
        classes = (
            _BIN_OFFSET + bins,
            _BIN_TAG_OFFSET + bins * TAG_CLASS_COUNT + lexicon.classify_tags(),
            _COMPOSITION_OFFSET + compositions,
        )
        own_columns[listed, :3] = offsets[listed, None] + np.stack(classes, axis=1)
        masks = np.zeros(len(keys), np.uint8)
        for affix_keys, mask, entries in group:
            masks[indices := keys.searchsorted(affix_keys)] |= mask
            counts = np.maximum(lexicon.frequencies[entries], 1).astype(np.float32)
            np.add.at(frequencies, indices, counts)
        indices = masks.nonzero()[0]
        own_columns[indices, 3] = offsets[indices] + _AFFIX_OFFSET + masks[indices]
    return NgramCounts(keys, frequencies), columns


def _demote_bins(columns: Ints) -> Ints:
    """Move each lexicon entry to `RARE_BIN`, in place, unless its bin is lower."""
    bin_ids = columns[:, :-1:_COLUMNS_PER_LEXICON]
    drop = np.maximum((bin_ids - _LEXICON_OFFSET) % _BLOCK_SIZE - RARE_BIN, 0) * (bin_ids != 0)
    bin_ids -= drop
    columns[:, 1:-1:_COLUMNS_PER_LEXICON] -= drop * TAG_CLASS_COUNT
    return columns


def _factorize_rows(rows: Ints) -> tuple[Ints, Ints]:
    """`np.unique` along axis 0 with its inverse, by 64-bit hashes, which is ten times as fast."""
    factors = np.random.default_rng(0).integers(1 << 63, size=rows.shape[1])
    chunks = (rows[first : first + CHUNK_SIZE] for first in range(0, len(rows) + 1, CHUNK_SIZE))
    hashes = np.concatenate([chunk @ factors for chunk in chunks])
    _, first_indices, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return rows[first_indices], inverse
