"""Find the words of a domain that the model does not know, from raw text alone.

A candidate is one token or a few adjacent ones. It is accepted if the model gives it a high enough
posterior where it occurs, its end tokens seldom occur apart, its neighbours vary, and its tags are
not those of a syntactic phrase.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hmmseg.arrays import Array, Bools, Counts, Floats, Ints, any_in_spans, find_sorted
from hmmseg.engine.pipeline import Engine, SegmentedBatch, iter_batches
from hmmseg.errors import OptionError
from hmmseg.segmenter import Segmenter
from hmmseg.tables.hashing import SpanHasher
from hmmseg.text.characters import CharacterClass, normalize_characters
from hmmseg.vectorization.collocations import MAX_PHRASE_LENGTH, compute_cohesion

CONTENT, FUNCTION, CLASSIFIER, LOCATIVE, NAME = range(5)

# Peking University's tags, then the universal ones.
_TAGS = {
    FUNCTION: "u p c r y e m k  PART ADP AUX CCONJ SCONJ PRON DET INTJ NUM",
    CLASSIFIER: "q",
    LOCATIVE: "f",
    NAME: "nr ns nz  PROPN",
}
_ROLES = {tag: role for role, tags in _TAGS.items() for tag in tags.split()}
_REQUIRED_TAG_SETS = ({"u", "p", "r"}, {"PART", "ADP", "PRON"})

_MAX_TOKENS = 4
_MIN_PROBABILITY = 1e-3
# One occurrence of a candidate, with the keys of its end tokens and its neighbouring characters.
_OCCURRENCE = np.dtype(
    [
        ("key", "i8"),
        ("first", "i8"),
        ("last", "i8"),
        ("before", "u4"),
        ("after", "u4"),
        ("start", "i8"),
        ("length", "i1"),
        ("probability", "f4"),
        ("is_phrase", "?"),
        ("is_name", "?"),
    ]
)

# These started from a logistic regression on segmented text, and were checked by the F1 of hints.
_BASE_ODDS = 3.3
_COUNT_EXPONENT = 0.5
_ODDS_EXPONENT = 0.8
_LONG_WORD_LENGTH, _LONG_WORD_ODDS = 4, 0.3
_COUNT_CAP = 20  # without it, any phrase becomes a word by repetition
_MIN_SCORE = 0.5
_MAX_NEIGHBOUR_FRACTION = 0.8
_TAG_FRACTION_THRESHOLD = 0.25
_MIN_NESTED_FRACTION = 0.8
_MAX_EXTENSION_FRACTION = 0.2
_CONTEXT_LENGTH = 12


class NewWord(NamedTuple):
    """A word, and how often it occurs."""

    word: str
    occurrences: int


class Finding(NamedTuple):
    """A new word, with the score and the context for a manual review."""

    word: str
    occurrences: int
    score: float
    """From 0.5 to 1. A higher one is likelier to be a word."""
    before: str
    """With `after`, the text around its first occurrence."""
    after: str


class Candidates(NamedTuple):
    """Each array has shape (candidates,). All but the first three are means over occurrences."""

    starts: Ints
    """The offset of the first occurrence."""
    ends: Ints
    counts: Ints
    probability: Floats
    """The model's posterior that the candidate is one word."""
    cohesion: Floats
    neighbour_fraction: Floats
    """How often it has its commonest neighbour, which is nearly always for a fragment."""
    phrase_fraction: Floats
    """How often its tags are those of a syntactic phrase."""
    name_fraction: Floats
    """How often it is one token, tagged as a name."""


def discover(
    texts: Iterable[str], segmenter: Segmenter | None = None, *, min_count: int = 3
) -> list[NewWord]:
    """Return the new words of `texts`, commonest first.

    Words that the segmenter's model, dictionary or hints already have are left out.
    """
    findings = discover_for_review(texts, segmenter, min_count=min_count)
    return [NewWord(finding.word, finding.occurrences) for finding in findings]


def discover_for_review(
    texts: Iterable[str], segmenter: Segmenter | None = None, *, min_count: int = 3
) -> list[Finding]:
    """Like `discover`, with each word's score and context."""
    if min_count < 2:
        raise OptionError(f"min_count={min_count} is too small to compare contexts; pass 2 or more")
    text, candidates = collect_candidates(texts, (segmenter or Segmenter()).engine, min_count)
    scores = _compute_scores(candidates)
    accepted = (scores >= _MIN_SCORE) & (candidates.neighbour_fraction <= _MAX_NEIGHBOUR_FRACTION)
    # A name may contain any character, so it is tagged as a phrase wherever the model splits it.
    accepted &= (candidates.phrase_fraction < _TAG_FRACTION_THRESHOLD) | (
        candidates.name_fraction >= _TAG_FRACTION_THRESHOLD
    )
    columns = (candidates.starts, candidates.ends, candidates.counts, scores)
    findings = [
        Finding(
            text[start:end],
            count,
            score,
            text[max(0, start - _CONTEXT_LENGTH) : start].rpartition("\n")[2],
            text[end : end + _CONTEXT_LENGTH].partition("\n")[0],
        )
        for start, end, count, score in zip(*(c[accepted].tolist() for c in columns), strict=True)
    ]
    redundant = set(iter_redundant_words({each.word: each.occurrences for each in findings}))
    kept = (each for each in findings if each.word not in redundant)
    return sorted(kept, key=lambda each: (-each.occurrences, each.word))


def _compute_scores(candidates: Candidates) -> Floats:
    """Adjust the model's odds by corpus statistics, which the model cannot observe."""
    factor = _BASE_ODDS * np.minimum(candidates.counts, _COUNT_CAP) ** _COUNT_EXPONENT
    factor *= candidates.cohesion
    factor *= np.where(candidates.ends - candidates.starts < _LONG_WORD_LENGTH, 1, _LONG_WORD_ODDS)
    word_odds = factor * candidates.probability**_ODDS_EXPONENT
    scores: Floats = word_odds / (word_odds + (1 - candidates.probability) ** _ODDS_EXPONENT)
    return scores


def iter_redundant_words(counts: dict[str, int]) -> Iterator[str]:
    """Yield the fragments of other words, and the rare extensions of other words."""
    for word, count in counts.items():
        for length in range(2, len(word)):
            for part in (word[:length], word[-length:]):
                if part in counts and count >= _MIN_NESTED_FRACTION * counts[part]:
                    yield part
                elif part in counts and count <= _MAX_EXTENSION_FRACTION * counts[part]:
                    yield word


def collect_candidates(
    texts: Iterable[str], engine: Engine, min_count: int
) -> tuple[str, Candidates]:
    """Return `texts` joined, and their unknown token runs that occur at least `min_count` times."""
    batch_texts: list[str] = []
    chunks, token_counts, offset = [np.empty(0, _OCCURRENCE)], Counts(), 0
    for group in iter_batches(texts):
        batch = engine.segment_batch(group).stripped
        batch_texts.append(batch.text)
        chunks += _iter_occurrences(engine, batch, offset, token_counts)
        offset += len(batch.text)
    occurrences = _select_frequent(chunks, min_count)
    _, first_indices, ids, counts = np.unique(
        occurrences["key"], return_index=True, return_inverse=True, return_counts=True
    )

    def average_occurrences(values: Array) -> Floats:
        means: Floats = np.bincount(ids, values) / counts
        return means

    neighbour_counts = (
        _count_commonest_neighbours(ids, occurrences[side], len(counts))
        for side in ("before", "after")
    )
    starts = occurrences["start"][first_indices]
    return "".join(batch_texts), Candidates(
        starts,
        starts + occurrences["length"][first_indices],
        counts,
        average_occurrences(occurrences["probability"]),
        average_occurrences(_compute_occurrence_cohesion(occurrences, ids, token_counts)),
        np.maximum(*neighbour_counts) / counts,
        average_occurrences(occurrences["is_phrase"]),
        average_occurrences(occurrences["is_name"]),
    )


def _iter_occurrences(
    engine: Engine, batch: SegmentedBatch, offset: int, token_counts: Counts
) -> Iterator[Array]:
    """Yield the token runs that are Han, unknown and at least `_MIN_PROBABILITY` likely."""
    codes, is_han = (
        batch.segmentation.codes,
        batch.segmentation.character_class == CharacterClass.HAN,
    )
    token_starts, token_ends = batch.segmentation.find_spans()
    roles = compute_roles(engine, codes, token_starts, token_ends)
    normalized = normalize_characters(codes)
    hasher, neighbours = SpanHasher(normalized), normalized * is_han
    token_keys = hasher.compute_keys(token_starts, token_ends).view(np.int64)
    token_counts.add(token_keys)
    non_han_counts = np.append(0, (~is_han).cumsum())
    for extra_tokens in range(min(_MAX_TOKENS, len(token_starts))):
        starts, ends = token_starts[: len(token_starts) - extra_tokens], token_ends[extra_tokens:]
        is_possible = (ends - starts > 1) & (ends - starts <= MAX_PHRASE_LENGTH)
        firsts = (is_possible & (non_han_counts[starts] == non_han_counts[ends])).nonzero()[0]
        probabilities = batch.posteriors.compute_span_probabilities(starts[firsts], ends[firsts])
        keys = hasher.compute_keys(starts[firsts], ends[firsts])
        is_kept = (probabilities >= _MIN_PROBABILITY) & ~engine.mark_known_words(keys)
        firsts = firsts[is_kept]
        starts, ends, lasts = starts[firsts], ends[firsts], firsts + extra_tokens
        fields = [
            keys[is_kept].view(np.int64),
            token_keys[firsts],
            token_keys[lasts],
            neighbours[starts - 1],
            neighbours[ends],
            starts + offset,
            ends - starts,
            probabilities[is_kept],
            mark_phrases(roles, firsts, lasts),
            (roles[firsts] == NAME) & (extra_tokens == 0),
        ]
        yield np.rec.fromarrays(fields, _OCCURRENCE)


def compute_roles(engine: Engine, codes: Ints, starts: Ints, ends: Ints) -> Ints:
    """Return each token's role. The openly licensed default model tags for an unknown tag set."""
    tags = set(engine.model.tagger.tags if "tagger" in engine.model.arrays else ())
    tagger = engine if any(each <= tags for each in _REQUIRED_TAG_SETS) else Segmenter().engine
    roles = np.array([_ROLES.get(tag, CONTENT) for tag in tagger.analyzer.tag_names], np.uint8)
    return roles[tagger.analyzer.tag_spans(codes, starts, ends)]


def mark_phrases(roles: Ints, firsts: Ints, lasts: Ints) -> Bools:
    """Mark the token runs that are syntactic phrases, such as 所 述, 张 照片 or 图 中."""
    is_phrase: Bools = any_in_spans(roles == FUNCTION, firsts, lasts + 1)
    is_phrase |= (roles[firsts] == CLASSIFIER) | (roles[lasts] == LOCATIVE)
    return is_phrase


def _select_frequent(chunks: list[Array], min_count: int) -> Array:
    """Consume `chunks`, and return the occurrences whose key has at least `min_count`."""
    key_counts = Counts()
    for chunk in chunks:
        key_counts.add(chunk["key"])
    keys, counts = key_counts.compute_totals()
    keys, selected = keys[counts >= min_count], []
    while chunks:
        chunk = chunks.pop()
        selected.append(chunk[find_sorted(keys, chunk["key"]) < len(keys)])
    return np.concatenate(selected[::-1])


def _compute_occurrence_cohesion(occurrences: Array, ids: Ints, token_counts: Counts) -> Floats:
    """Return the cohesion of each occurrence, which is 1 where the model gave one token."""
    keys, totals = token_counts.compute_totals()
    end_counts = (totals[keys.searchsorted(occurrences[end])] for end in ("first", "last"))
    is_split = occurrences["key"] != occurrences["first"]
    return np.where(is_split, compute_cohesion(np.bincount(ids, is_split)[ids], *end_counts), 1)


def _count_commonest_neighbours(ids: Ints, neighbours: Ints, candidate_count: int) -> Floats:
    """Return the count of each candidate's commonest neighbour, other than 0."""
    pairs, counts = np.unique(
        (ids.astype(np.int64) << 32 | neighbours)[neighbours != 0], return_counts=True
    )
    max_counts = np.zeros(candidate_count)
    np.maximum.at(max_counts, pairs >> 32, counts)
    return max_counts
