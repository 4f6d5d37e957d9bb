"""A model's terms of use, and their inheritance through base models, guides and teachers."""

from collections.abc import Iterator, Mapping
from typing import Any

RESEARCH_ONLY = "research only"
CC_BY_SA = "CC BY-SA 4.0, which allows commercial use"

# Corpora with known terms, by file name. They also identify the base of a model that was adapted
# before `info` recorded terms.
_CORPUS_TERMS = {"peoples_daily_199801.txt": RESEARCH_ONLY, "zh_gsd-ud-train.conllu": CC_BY_SA}


def combine_terms(*infos: Mapping[str, Any] | None) -> list[str]:
    """Return the distinct terms of models' `info` and teachers' `run` mappings, all of which apply.

    A mapping contributes its "terms", those of its known "sources", and those of its "base" and
    "teacher". The result is the value of `info["terms"]`. `RESEARCH_ONLY` comes first.
    """
    terms = dict.fromkeys(term for info in infos if info for term in _iter_terms(info))
    return sorted(terms, key=lambda term: term != RESEARCH_ONLY)


def format_terms(terms: list[str]) -> str:
    """Join terms for display."""
    return "; and also ".join(terms)


def _iter_terms(info: Mapping[str, Any]) -> Iterator[str]:
    declared = info.get("terms", [])
    yield from [declared] if isinstance(declared, str) else declared
    for source in info.get("sources", []):
        # A teacher's sources are the plain names of raw texts.
        if isinstance(source, Mapping) and source["name"] in _CORPUS_TERMS:
            yield _CORPUS_TERMS[source["name"]]
    yield from combine_terms(info.get("base"), info.get("teacher"))
