"""Score keyword candidates with a logistic regression on a few interpretable features."""

from collections.abc import Mapping

import numpy as np

from hmmseg.arrays import Array, Bools, Floats, Ints
from hmmseg.keywords.candidates import (
    FOREIGN,
    MAX_WORDS,
    MODIFIER,
    NOUN,
    ROLE_COUNT,
    VERB,
    WEAK,
    WORD_OFFSETS,
    Phrases,
    TokenFeatures,
)

# `python -m benchmarks.keywords --fit` prints these. A light word is a one-character VERB or WEAK.
WEIGHTS = {
    "constant": 0.49,
    "log count": 0.98,
    "log document length": -0.86,
    "log offset": -0.25,
    "in a heading": 1.13,
    "two words": 0.18,
    "three words": -0.39,
    "four words": -1.06,
    "two characters": -1.14,
    "three characters": -0.31,
    "characters over five": -0.35,
    "capped IDF": 2.43,
    "IDF of a single word": 1.13,
    "starts with a light word": 0.15,
    "ends with a light word": -0.71,
    "starts with a verb": -0.42,
    "starts with a weak word": -0.43,
    "ends with a verb": -0.3,
    "ends with a modifier": -1.1,
    "ends with a weak word": -0.72,
    "ends with letters": -1.37,
    "only letters": -1.1,
    "log count of a phrase": 1.05,
    "repeats inside a longer phrase": -2.22,
    "follows a noun": -0.3,
    "follows one character": -0.46,
    "IDF of the previous word": -0.66,
    "precedes a noun": -0.22,
    "IDF of the next word": -0.66,
}
# The penalty for overlapping a better phrase: in log odds, and as a fraction of a corpus weight.
REDUNDANCY = 0.3
_CORPUS_REDUNDANCY = 0.8
_OFFSET_SCALE = np.array(20.0)
_IDF_CAP = np.array(0.6)
LENGTH_CAP = np.array(10)
_PHRASE_COUNT_CAP = np.array(5)
_ONE, _NEGATIVE_INFINITY = np.array(1), np.array(-np.inf)


class PhraseScorer:
    """Scores are linear in `weights`, so a weight of 1 for one feature alone yields its values.

    Each `score_` method is one elementwise term of the log odds, which `ShortTextRanker` tabulates.
    """

    def __init__(self, weights: Mapping[str, float] = WEIGHTS) -> None:
        self._weights = {name: np.array(weights.get(name, 0.0)) for name in WEIGHTS}
        token_types = np.arange(2 * ROLE_COUNT)
        is_single, roles = np.divmod(token_types, ROLE_COUNT)
        word_counts, lengths = np.arange(1, MAX_WORDS + 1), np.arange(LENGTH_CAP + 1)
        self.form_table = self._sum_features(
            _extract_form_features(*np.ix_(token_types, token_types, word_counts, lengths))
        )
        """By [first token's type, last token's type, word count - 1, capped length]."""
        self._word_idf_weights = self._sum_features({"IDF of a single word": word_counts == 1})
        self._previous_table = self._sum_features(
            {"follows a noun": roles == NOUN, "follows one character": is_single}
        )
        self._next_table = self._sum_features({"precedes a noun": roles == NOUN})

    def _sum_features(self, features: Mapping[str, Array]) -> Floats:
        return np.asarray(sum(self._weights[name] * values for name, values in features.items()))

    def score_idf(self, extra_words: Ints, idf: Floats) -> Floats:
        """Score a phrase of `extra_words` + 1 words by the lower `idf` of its two ends."""
        scores: Floats = self._word_idf_weights[extra_words] * idf
        scores += self._weights["capped IDF"] * np.minimum(idf, _IDF_CAP)
        return scores

    def score_neighbors(self, token_types: Ints, idf: Floats) -> tuple[Floats, Floats]:
        """Score a token that could extend a phrase at its start, and at its end."""
        return (
            self._previous_table[token_types] + self._weights["IDF of the previous word"] * idf,
            self._next_table[token_types] + self._weights["IDF of the next word"] * idf,
        )

    def score_cohesion(self, counts: Ints, is_phrase: Bools) -> Floats:
        """Words co-occur once by chance. A few repeats establish a phrase of several words."""
        capped_counts = np.minimum(counts, _PHRASE_COUNT_CAP)
        scores: Floats = self._weights["log count of a phrase"] * np.log(capped_counts) * is_phrase
        return scores

    def score_nesting(self, nested_repeats: Ints, counts: Ints) -> Floats:
        """Score a phrase by the repeats of a phrase that extends it."""
        scores: Floats = self._weights["repeats inside a longer phrase"] * (nested_repeats / counts)
        return scores

    def score_offsets(self, offsets: Ints) -> Floats:
        """Score the offset of a phrase's first run in its document."""
        scores: Floats = self._weights["log offset"] * np.log1p(offsets / _OFFSET_SCALE)
        return scores

    def score_counts(self, counts: Ints) -> Floats:
        """Score the number of a phrase's runs."""
        scores: Floats = self._weights["log count"] * np.log(counts)
        return scores

    def score_headings(self, in_heading: Bools) -> Floats:
        """Score whether any run of a phrase is in a heading."""
        scores: Floats = self._weights["in a heading"] * in_heading
        return scores

    def compute_log_odds(self, tokens: TokenFeatures, phrases: Phrases) -> Floats:
        """Return the log odds that each phrase is a keyword of its document."""
        token_counts = np.bincount(tokens.documents)[tokens.documents[phrases.firsts]]
        scores = self._compute_relative_log_odds(tokens, phrases)
        scores += self._weights["log document length"] * np.log(token_counts)
        scores += self._weights["constant"]
        return scores

    def _compute_relative_log_odds(self, tokens: TokenFeatures, phrases: Phrases) -> Floats:
        """Return the log odds without the terms that all phrases of a document share."""
        token_types = compute_token_types(tokens.roles, tokens.lengths)
        scores = self._score_form(tokens, token_types, phrases)
        scores += self._score_completeness(tokens, token_types, phrases)
        scores += self._score_prominence(tokens, phrases)
        return scores

    def compute_document_scores(self, tokens: TokenFeatures, phrases: Phrases) -> Floats:
        """Return scores to rank by, or -inf where a phrase's only run overlaps a better phrase."""
        scores = self._compute_relative_log_odds(tokens, phrases)
        overlap = compute_overlap_fraction(phrases, scores)
        scores -= REDUNDANCY * overlap
        scores[overlap >= phrases.counts] = _NEGATIVE_INFINITY  # both are 1
        return scores

    def compute_corpus_weights(self, tokens: TokenFeatures, phrases: Phrases) -> Floats:
        """Return weights that are proportional to counts, and so can be summed over texts."""
        token_types, idf = compute_token_types(tokens.roles, tokens.lengths), tokens.normalized_idf
        # Over many texts, frequency matters more than form.
        scores = self._score_form(tokens, token_types, phrases) / 2
        weights: Floats = np.exp(scores + self._score_completeness(tokens, token_types, phrases))
        weights *= phrases.counts * np.maximum(idf[phrases.firsts], idf[phrases.lasts])
        weights *= 1 - _CORPUS_REDUNDANCY * compute_overlap_fraction(phrases, weights)
        return weights

    def _score_form(self, tokens: TokenFeatures, token_types: Ints, phrases: Phrases) -> Floats:
        """Score the length, the roles at both ends, and the lower IDF of both ends."""
        firsts, lasts = phrases.firsts, phrases.lasts
        extra_words = lasts - firsts
        lengths = np.minimum(tokens.ends[lasts] - tokens.starts[firsts], LENGTH_CAP)
        scores: Floats = self.form_table[
            token_types[firsts], token_types[lasts], extra_words, lengths
        ]
        idf = np.minimum(tokens.normalized_idf[firsts], tokens.normalized_idf[lasts])
        scores += self.score_idf(extra_words, idf)
        return scores

    def _score_completeness(
        self, tokens: TokenFeatures, token_types: Ints, phrases: Phrases
    ) -> Floats:
        """Score the evidence that a phrase is, or is not, a fragment of a longer one."""
        links = phrases.links_next
        as_previous, as_next = self.score_neighbors(token_types, tokens.normalized_idf)
        # Item i is now for the gap after token i. The last gap is never linked, so [-1] is 0.
        as_previous *= links
        as_next[:-1] = as_next[1:]
        as_next *= links
        scores: Floats = phrases.average_runs(
            as_previous[phrases.run_firsts - _ONE] + as_next[phrases.run_lasts]
        )
        if phrases.has_repeats:
            scores += self.score_cohesion(phrases.counts, phrases.firsts != phrases.lasts)
            scores += self.score_nesting(_count_nested_repeats(phrases), phrases.counts)
        return scores

    def _score_prominence(self, tokens: TokenFeatures, phrases: Phrases) -> Floats:
        """Score how often, how early and where the document mentions a phrase."""
        offsets = tokens.starts[phrases.firsts]
        if len(tokens.document_starts) > 1:
            offsets -= tokens.document_starts[tokens.documents[phrases.firsts]]
        scores = self.score_offsets(offsets)
        if tokens.in_heading is not None:
            in_heading = phrases.average_runs(tokens.in_heading[phrases.run_firsts])
            scores += self.score_headings(in_heading.astype(bool))
        if phrases.has_repeats:
            scores += self.score_counts(phrases.counts)
        return scores


def compute_token_types(roles: Ints, lengths: Ints) -> Ints:
    """Return each token's role, plus `ROLE_COUNT` if it has one character."""
    token_types: Ints = (lengths == _ONE) * ROLE_COUNT + roles
    return token_types


def _extract_form_features(
    first_types: Ints, last_types: Ints, word_counts: Ints, lengths: Ints
) -> dict[str, Array]:
    first_roles, last_roles = first_types % ROLE_COUNT, last_types % ROLE_COUNT
    light_types = [ROLE_COUNT + VERB, ROLE_COUNT + WEAK]
    return {
        "two words": word_counts == 2,
        "three words": word_counts == 3,
        "four words": word_counts == 4,
        "two characters": lengths == 2,
        "three characters": lengths == 3,
        "characters over five": np.maximum(lengths - 5, 0),
        "starts with a light word": np.isin(first_types, light_types),
        "ends with a light word": np.isin(last_types, light_types),
        "starts with a verb": first_roles == VERB,
        "starts with a weak word": first_roles == WEAK,
        "ends with a verb": last_roles == VERB,
        "ends with a modifier": last_roles == MODIFIER,
        "ends with a weak word": last_roles == WEAK,
        "ends with letters": (last_roles == FOREIGN) & (word_counts > 1),
        "only letters": (last_roles == FOREIGN) & (word_counts == 1),
    }


def _count_nested_repeats(phrases: Phrases) -> Ints:
    """Return the most repeats (count - 1) of any phrase that extends each phrase by one token."""
    # By [first token, word count - 1], flattened. The extra row serves the first token -1.
    width = MAX_WORDS + 1
    repeats = np.zeros((len(phrases.links_next) + 1) * width, np.intp)
    cells = phrases.run_firsts * MAX_WORDS + phrases.run_lasts
    repeats[cells] = phrases.counts[phrases.run_phrases] - _ONE
    cells += _ONE
    longer = np.maximum(repeats[cells], repeats[cells - width])
    most_repeats = np.zeros(len(phrases.counts), np.intp)
    np.maximum.at(most_repeats, phrases.run_phrases, longer)
    return most_repeats


def compute_overlap_fraction(phrases: Phrases, scores: Floats) -> Array:
    """Return the fraction of each phrase's runs that overlap a phrase with a higher score."""
    run_tokens = np.minimum(phrases.run_firsts + WORD_OFFSETS, phrases.run_lasts)
    run_scores = scores[phrases.run_phrases]
    best = np.empty(len(phrases.links_next))
    best.fill(-np.inf)
    np.maximum.at(best, run_tokens.ravel(), np.concatenate([run_scores] * MAX_WORDS))
    return phrases.average_runs(np.maximum.reduce(best[run_tokens]) > run_scores)
