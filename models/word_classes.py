"""Word classes for the entity model, which let it generalize beyond its few labelled sentences.

A word's class has two bytes. The low one is a cluster of words that occur in similar contexts, such
as countries, titles or kinds of buildings. The high one says what the word lists know of the word.
"""

import gzip
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from hmmseg.arrays import Ints
from hmmseg.model.vocabulary import normalize_words

_CLUSTER_COUNT = 255
_DIMENSION = 64
_MIN_COUNT = 4
_CONTEXT_WORD_COUNT = 4000
_CONTEXT_OFFSETS = (-2, -1, 1, 2)
# The technical sources have few names, and would fill the clusters with their own terms.
_SOURCES = "addresses dialogue encyclopedia regulations taiwan_articles taiwan_speech".split()
_JIEBA_CLASSES = {"nr": 1, "nrfg": 2, "nrt": 3, "ns": 4, "nt": 5, "nz": 6, "j": 7, "n": 8}
_OTHER_JIEBA_CLASS, _PLACE_CLASS, _PERSON_CLASS, _COMMON_WORD_FLAG = 9, 10, 11, 16
# The segmenter seldom produces a longer word.
_MAX_WORD_LENGTH = 6


def build_word_classes(data_directory: Path, jieba_dictionary: Path) -> dict[str, int]:
    """Return the class of each normalized word, with the most frequent words first."""
    corpora = [data_directory / "teaching" / "labelled" / f"{name}.txt.gz" for name in _SOURCES]
    classes = cluster_words(*read_word_indices(corpora))
    for word, list_class in read_list_classes(data_directory, jieba_dictionary).items():
        if len(word) <= _MAX_WORD_LENGTH:
            classes[word] = classes.get(word, 0) | list_class << 8
    return classes


def read_word_indices(corpora: list[Path]) -> tuple[list[str], Ints]:
    """Return the distinct normalized words, most frequent first, and the corpus as indices."""
    indices: dict[str, int] = {}
    parts = []
    for path in corpora:
        with gzip.open(path, "rt", encoding="utf-8") as file:
            tokens = (token for line in file for token in (*line.split(), "。/w"))
            parts.append(
                np.fromiter((indices.setdefault(t, len(indices)) for t in tokens), np.int32)
            )
    words, inverse = np.unique(
        np.array(normalize_words([token.rpartition("/")[0] for token in indices]), object),
        return_inverse=True,
    )
    text = inverse.astype(np.int32)[np.concatenate(parts)]
    order = np.argsort(-np.bincount(text), kind="stable")
    return words[order].tolist(), order.argsort().astype(np.int32)[text]


def cluster_words(words: list[str], text: Ints) -> dict[str, int]:
    """Cluster the frequent `words` by how much more often than chance each neighbor occurs."""
    word_count = int((np.bincount(text) >= _MIN_COUNT).sum())
    blocks = []
    for offset in _CONTEXT_OFFSETS:
        neighbors = np.roll(text, -offset)
        is_counted = (text < word_count) & (neighbors < _CONTEXT_WORD_COUNT)
        counts = sparse.coo_array(
            (np.ones(is_counted.sum(), np.float32), (text[is_counted], neighbors[is_counted])),
            (word_count, _CONTEXT_WORD_COUNT),
        )
        counts = counts.tocsr().tocoo()  # sums the duplicates
        # The power keeps rare neighbors from dominating.
        background = counts.sum(axis=0) ** 0.75
        expected = counts.sum(axis=1)[counts.row] * background[counts.col] / background.sum()
        counts.data = np.log1p(counts.data / expected) / abs(offset)
        blocks.append(counts)
    left, values, _ = randomized_svd(
        normalize(sparse.hstack(blocks, "csr")), _DIMENSION, n_iter=3, random_state=0
    )
    vectors = normalize(left * np.sqrt(values))
    clusters = KMeans(_CLUSTER_COUNT, max_iter=20, random_state=0).fit_predict(vectors)
    return dict(zip(words, (clusters + 1).tolist(), strict=False))


def read_list_classes(data_directory: Path, jieba_dictionary: Path) -> dict[str, int]:
    """Return the high byte of each listed word's class, with the most frequent words first."""

    def read_words(path: Path) -> list[str]:
        return normalize_words([row[0] for row in read_rows(path)])

    rows = sorted(read_rows(jieba_dictionary), key=lambda row: -int(row[1]))
    classes: dict[str, int] = {}
    for word, row in zip(normalize_words([row[0] for row in rows]), rows, strict=True):
        classes.setdefault(word, _JIEBA_CLASSES.get(row[2], _OTHER_JIEBA_CLASS))
    lists = data_directory / "teaching" / "lists"
    classes |= dict.fromkeys(read_words(lists / "THUOCL_lishimingren.txt.gz"), _PERSON_CLASS)
    classes |= dict.fromkeys(
        read_words(data_directory / "dictionaries" / "THUOCL_diming.txt"), _PLACE_CLASS
    )
    for word in read_words(lists / "android_pinyin.txt.gz"):
        classes[word] = classes.get(word, 0) | _COMMON_WORD_FLAG
    return classes


def read_rows(path: Path) -> list[list[str]]:
    """Return the fields of each line of a word list."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        return [row for row in map(str.split, file) if row]
