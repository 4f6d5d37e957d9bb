"""Rank the words of a text by TextRank. The module has jieba's name, because programs import it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hmmseg.arrays import Floats
from hmmseg.jieba.analyse.tfidf import KeywordExtractor as KeywordExtractor
from hmmseg.jieba.analyse.tfidf import select_top
from hmmseg.jieba.tokenizer import Text

_DAMPING = 0.85
_MAX_ITERATIONS = 30


class TextRank(KeywordExtractor):
    """PageRank on the graph that links words fewer than `span` tokens apart."""

    def __init__(self) -> None:
        super().__init__()
        self.tokenizer, self.span = self.postokenizer, 5

    def textrank(
        self,
        sentence: Text,
        topK: int | None = 20,
        withWeight: bool = False,
        allowPOS: Iterable[str] = ("ns", "n", "vn", "v"),
        withFlag: bool = False,
    ) -> list[Any]:
        """Return the words that have a link, best first; with `withFlag`, pairs.

        The first has weight 1.
        """
        flags = frozenset(allowPOS)
        candidates = [
            (item if withFlag else item.word)
            if item.flag in flags and self.is_candidate(item.word, allow_numbers=True)
            else None
            for item in self.tokenizer.cut(sentence)
        ]
        nodes: dict[Any, int] = {}
        links = [
            (nodes.setdefault(item, len(nodes)), nodes.setdefault(neighbor, len(nodes)))
            for index, item in enumerate(candidates)
            if item
            for neighbor in candidates[index + 1 : index + max(2, self.span)]
            if neighbor
        ]
        return select_top(nodes, _compute_page_ranks(links, len(nodes)), topK, withWeight)

    extract_tags = textrank


def _compute_page_ranks(links: list[tuple[int, int]], node_count: int) -> list[float]:
    """Return the rank of each node of an undirected graph. The highest rank is 1."""
    if not links:
        return []
    endpoints = np.array(links).T
    sources, targets = endpoints.ravel(), endpoints[::-1].ravel()
    weights = _DAMPING / np.bincount(sources).take(sources)
    ranks: Floats = np.ones(node_count)
    for _ in range(_MAX_ITERATIONS):
        previous = ranks
        ranks = np.bincount(targets, ranks.take(sources) * weights, node_count) + (1 - _DAMPING)
        if ranks.tobytes() == previous.tobytes():  # a small graph converges early
            break
    scaled: list[float] = (ranks / ranks.max()).tolist()
    return scaled
