"""Fit the character HMM: from labeled counts, and optionally by Baum-Welch on raw text."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from hmmseg.arrays import Counts
from hmmseg.corpus.labeled_text import LabeledText
from hmmseg.engine.decoder import Decoder
from hmmseg.engine.posteriors import compute_text_posteriors
from hmmseg.evaluation.metrics import compute_total_f1
from hmmseg.model.character_hmm import Hmm, compute_character_events, spread_edge_bits
from hmmseg.model.edge_scores import ScoreTable
from hmmseg.text.characters import to_code_points, to_text
from hmmseg.training.counting import CorpusStatistics, compute_labeled_events, get_event_mask
from hmmseg.training.crf import count_matches
from hmmseg.training.dataset import TrainingDataset
from hmmseg.training.options import TrainingOptions
from hmmseg.training.smoothing import estimate_hmm
from hmmseg.training.soft_labels import iter_text_chunks, read_raw_text
from hmmseg.training.weights import TrainingState, compute_hmm_weights

_MAX_ROUNDS = 8
_EARLY_STOPPING_ROUNDS = 2
_CHUNK_SIZE = 110_000
# Less probable edges would multiply the number of events, with a negligible effect.
_MIN_POSTERIOR = 0.1


def fit_hmm(
    statistics: CorpusStatistics, dataset: TrainingDataset | None, options: TrainingOptions
) -> tuple[Hmm, TrainingState]:
    """Estimate the HMM. `dataset` is the counted text, if any stage needs validation lines."""
    alphabet, events, reports = statistics.alphabet, statistics.events, {}

    def estimate(counts: Counts) -> Hmm:
        return estimate_hmm(counts, alphabet, options.ngram, options.smoothing)

    validation_scores = None
    if dataset:
        held_out = dataset.validation_batch.text
        training_events = Counts()
        for chunk in dataset.text.select(~dataset.held_out).iter_chunks(10 * _CHUNK_SIZE):
            training_events.add(compute_labeled_events(chunk, alphabet, options.ngram))
        if options.raw and options.teacher is None:
            raw = read_raw_text(options.raw, options.encoding)
            alphabet = alphabet.with_characters(to_code_points(raw))
            expected, reports["raw"] = _run_baum_welch(
                raw, training_events, held_out, estimate, options
            )
            alphabet = alphabet if reports["raw"]["round"] else statistics.alphabet
            events, training_events = events + expected, training_events + expected
        validation_scores = compute_hmm_weights(estimate(training_events)).score_text(
            held_out.codes
        )
        del training_events
    hmm = estimate(events)
    weights = compute_hmm_weights(hmm)
    return hmm, TrainingState(weights, validation_scores=validation_scores, reports=reports)


def _run_baum_welch(
    raw: str,
    labeled_events: Counts,
    held_out: LabeledText,
    estimate: Callable[[Counts], Hmm],
    options: TrainingOptions,
) -> tuple[Counts, dict[str, Any]]:
    """Return the expected counts of the round with the best F1 on `held_out`, and a report.

    The likelihood rises in every round, but accuracy soon falls. Round 0 has no expected counts.
    Each half of `raw` is scored with only the other half's counts: an n-gram model that has
    counted a line reproduces its own prediction for it.
    """
    # Whitespace ends a line, as it does for a model.
    chunks = [*iter_text_chunks(raw.replace(" ", "\n"), min(_CHUNK_SIZE, len(raw) // 2 - 1))]

    def build_table(expected: Counts) -> ScoreTable:
        return compute_hmm_weights(estimate(labeled_events + expected)).quantize()

    def compute_f1(expected: Counts) -> float:
        segmentation = Decoder(build_table(expected)).decode_text(to_text(held_out.codes))
        return compute_total_f1(count_matches(held_out, segmentation.is_boundary))

    halves, best = [Counts(), Counts()], Counts()
    f1s = [compute_f1(best)]
    while len(f1s) <= min(_MAX_ROUNDS, int(np.argmax(f1s)) + _EARLY_STOPPING_ROUNDS):
        options.progress("learning from raw text", len(f1s) - 1, _MAX_ROUNDS)
        for half in (0, 1):
            table = build_table(halves[1 - half])
            halves[half] = _compute_expected_counts(table, chunks[half::2], options.ngram)
        f1s.append(compute_f1(expected := halves[0] + halves[1]))
        if f1s[-1] > max(f1s[:-1]):
            best = expected
    sources = [*map(os.path.basename, options.raw)]
    return best, {
        "round": int(np.argmax(f1s)),
        "f1_before": f1s[0],
        "f1": max(f1s),
        "sources": sources,
    }


def _compute_expected_counts(table: ScoreTable, chunks: list[str], ngram: int) -> Counts:
    counts, decoder = Counts(), Decoder(table)
    for chunk in chunks:
        symbols = table.alphabet.to_symbols(to_code_points(chunk))
        events = compute_character_events(symbols, 0, len(chunk))
        posteriors = compute_text_posteriors(decoder, chunk)[0]
        indices, edges = (posteriors > _MIN_POSTERIOR).nonzero()
        keys = (events[indices] | spread_edge_bits(edges)) & get_event_mask(ngram)
        counts.add(keys, posteriors[indices, edges].astype(np.float64))
    return counts
