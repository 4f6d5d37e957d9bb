from collections import defaultdict
from math import exp, log, log1p
from statistics import fmean

import numpy as np
import pytest

from hmmseg.keywords.candidates import FOREIGN, MODIFIER, NOUN, VERB, WEAK
from hmmseg.keywords.scoring import WEIGHTS, PhraseScorer

PROMINENCE_FEATURES = {"constant", "log count", "log document length", "log offset", "in a heading"}
COMPLETENESS_FEATURES = {*list(WEIGHTS)[list(WEIGHTS).index("log count of a phrase") :]}


@pytest.fixture(scope="module")
def candidates(segmenter, reviews):
    documents = [
        "城市垃圾分类政策研究 " + "城市垃圾分类很难，推广垃圾分类政策要用Redis。" * 6,
        "分布式缓存Redis很快，电子显微镜实验室管理规章。",
        *reviews[:15],
    ]
    return segmenter.extractor.find_candidates(documents)[1:]


def list_runs(phrases):
    """Return the (first token, last token) runs of each phrase."""
    runs = defaultdict(list)
    for phrase, *run in zip(
        phrases.run_phrases, phrases.run_firsts, phrases.run_lasts, strict=True
    ):
        runs[phrase].append(tuple(map(int, run)))
    return list(runs.values())


def extract_reference_features(tokens, phrases):
    all_runs = list_runs(phrases)
    run_counts = {run: len(runs) for runs in all_runs for run in runs}
    return [describe_phrase(tokens, phrases.links_next, runs, run_counts) for runs in all_runs]


def describe_phrase(tokens, links_next, runs, run_counts):
    (first, last), count = runs[0], len(runs)
    roles, idf, document = tokens.roles, tokens.normalized_idf, tokens.documents[first]
    word_count, length = last - first + 1, tokens.ends[last] - tokens.starts[first]
    is_light = (tokens.lengths == 1) & np.isin(roles, [VERB, WEAK])
    longer = (run for a, b in runs for run in ((a - 1, b), (a, b + 1)))

    def average_previous(values):
        return fmean(values[a - 1] if a and links_next[a - 1] else 0 for a, _ in runs)

    def average_next(values):
        return fmean(values[b + 1] if links_next[b] else 0 for _, b in runs)

    return {
        "constant": 1,
        "log count": log(count),
        "log document length": log((tokens.documents == document).sum()),
        "log offset": log1p((tokens.starts[first] - tokens.document_starts[document]) / 20),
        "in a heading": any(tokens.in_heading[a] for a, _ in runs),
        "two words": word_count == 2,
        "three words": word_count == 3,
        "four words": word_count == 4,
        "two characters": length == 2,
        "three characters": length == 3,
        "characters over five": min(max(length - 5, 0), 5),
        "capped IDF": min(idf[first], idf[last], 0.6),
        "IDF of a single word": idf[first] * (word_count == 1),
        "starts with a light word": is_light[first],
        "ends with a light word": is_light[last],
        "starts with a verb": roles[first] == VERB,
        "starts with a weak word": roles[first] == WEAK,
        "ends with a verb": roles[last] == VERB,
        "ends with a modifier": roles[last] == MODIFIER,
        "ends with a weak word": roles[last] == WEAK,
        "ends with letters": roles[last] == FOREIGN and word_count > 1,
        "only letters": roles[last] == FOREIGN and word_count == 1,
        "log count of a phrase": log(min(count, 5)) * (word_count > 1),
        "repeats inside a longer phrase": (max(run_counts.get(r, 1) for r in longer) - 1) / count,
        "follows a noun": average_previous(roles == NOUN),
        "follows one character": average_previous(tokens.lengths == 1),
        "IDF of the previous word": average_previous(idf),
        "precedes a noun": average_next(roles == NOUN),
        "IDF of the next word": average_next(idf),
    }


def compute_reference_overlap(phrases, scores):
    all_runs = list_runs(phrases)
    for runs, score in zip(all_runs, scores, strict=True):
        better = [run for other in np.flatnonzero(scores > score) for run in all_runs[other]]
        yield fmean(any(a <= d and c <= b for c, d in better) for a, b in runs)


def test_each_feature_matches_the_reference(candidates):
    features = extract_reference_features(*candidates)
    for name in WEIGHTS:
        values = PhraseScorer({name: 1}).compute_log_odds(*candidates)
        assert values.tolist() == pytest.approx([float(each[name]) for each in features]), name


def test_overlapping_a_better_phrase_lowers_the_score(candidates):
    scorer, phrases = PhraseScorer(), candidates[1]
    shared = "constant", "log document length"  # equal within a document
    log_odds = PhraseScorer(WEIGHTS | dict.fromkeys(shared, 0)).compute_log_odds(*candidates)
    overlap = np.array([*compute_reference_overlap(phrases, log_odds)])
    assert (overlap[phrases.counts > 1] > 0).any()
    expected = np.where((overlap > 0) & (phrases.counts == 1), -np.inf, log_odds - 0.3 * overlap)
    assert scorer.compute_document_scores(*candidates) == pytest.approx(expected)


def test_corpus_weights_match_the_reference(candidates):
    (tokens, phrases), weights = candidates, []
    for features, runs in zip(
        extract_reference_features(*candidates), list_runs(phrases), strict=True
    ):
        score = sum(
            WEIGHTS[name] * value * (1 if name in COMPLETENESS_FEATURES else 0.5)
            for name, value in features.items()
            if name not in PROMINENCE_FEATURES
        )
        weights.append(exp(score) * len(runs) * tokens.normalized_idf[list(runs[0])].max())
    weights = np.round(weights, 12)
    expected = weights * (1 - 0.8 * np.array([*compute_reference_overlap(phrases, weights)]))
    assert PhraseScorer().compute_corpus_weights(*candidates) == pytest.approx(expected)
