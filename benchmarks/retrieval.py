"""How well each tokenizer's terms find passages: `python -m benchmarks.retrieval FILE`.

The file is gzipped JSON Lines, each with a `title`, a `passage` and a list of `questions`.
"""

import gzip
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import bm25s
import jieba

import hmmseg
import hmmseg.jieba
from benchmarks.measure import print_table

type Analyzer = Callable[[str], list[str]]


class Recipe(NamedTuple):
    name: str
    analyze_passage: Analyzer
    analyze_ranked_query: Analyzer
    analyze_required_query: Analyzer


def _normalize_tokens(cut: Callable[[str], Iterable[str]]) -> Analyzer:
    """Wrap `cut` so that its tokens are in lower case and without punctuation."""
    return lambda text: [word.lower() for word in cut(text) if any(map(str.isalnum, word))]


def _iter_recipes() -> Iterator[Recipe]:
    segmenter = hmmseg.Segmenter()
    terms = segmenter.search_terms
    yield Recipe("hmmseg `search_terms`, `required_terms`", terms, terms, segmenter.required_terms)
    words = _normalize_tokens(segmenter.cut)
    parts = _normalize_tokens(lambda text: (t.text for t in segmenter.cut_for_search(text)))
    yield Recipe("hmmseg `cut_for_search`, normalized", parts, parts, words)
    yield Recipe("hmmseg `cut`, normalized", words, words, words)

    jieba.setLogLevel("ERROR")
    for module in (hmmseg.jieba, jieba):
        name = f"{module.__name__} `lcut_for_search`, queries by `lcut`"
        words, parts = cache(module.lcut), cache(module.lcut_for_search)
        yield Recipe(f"{name}, unchanged", parts, words, words)
        words, parts = _normalize_tokens(words), _normalize_tokens(parts)
        yield Recipe(f"{name}, normalized", parts, words, words)
    yield Recipe("jieba `lcut`, normalized", words, words, words)


def _compute_top1_accuracy(
    records: list[dict], passage_terms: list[list[str]], analyze_query: Analyzer
) -> float:
    """Return the fraction of questions whose own passage ranks first, with bm25s's defaults."""
    expected = [index for index, record in enumerate(records) for _ in record["questions"]]
    queries = [analyze_query(question) for record in records for question in record["questions"]]
    index = bm25s.BM25()
    index.index(passage_terms, show_progress=False)
    best, _ = index.retrieve(queries, k=1, show_progress=False)
    return float((best[:, 0] == expected).mean())


def _evaluate_recipe(records: list[dict], recipe: Recipe) -> tuple[object, ...]:
    passage_terms = [recipe.analyze_passage(record["passage"]) for record in records]
    term_sets = [*map(set, passage_terms)]
    missed_title_count = sum(
        not terms.issuperset(recipe.analyze_required_query(record["title"]))
        for record, terms in zip(records, term_sets, strict=True)
        if record["title"] in record["passage"]
    )
    return (
        recipe.name,
        f"{_compute_top1_accuracy(records, passage_terms, recipe.analyze_ranked_query):.1%}",
        missed_title_count,
        f"{sum(map(len, term_sets)):,}",
        f"{len(set().union(*term_sets)):,}",
    )


def run(collection: Path) -> None:
    with gzip.open(collection, "rt", encoding="utf-8") as lines:
        records = [*map(json.loads, lines)]
    title_count = sum(record["title"] in record["passage"] for record in records)
    headings = ["terms", "right passage first", f"of {title_count} titles, not found"]
    rows = (_evaluate_recipe(records, recipe) for recipe in _iter_recipes())
    print_table([*headings, "postings", "distinct terms"], rows)


if __name__ == "__main__":
    run(Path(sys.argv[1]))
