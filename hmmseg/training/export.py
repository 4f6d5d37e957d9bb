"""The last stage of training: pack the tables into a model, within the size limit if any."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hmmseg.arrays import Array, Counts
from hmmseg.corpus.labeled_text import LabeledText
from hmmseg.errors import OptionError
from hmmseg.model.character_hmm import Hmm, NgramHmm
from hmmseg.model.edge_scores import EDGE_UNITS, compute_tag_scores
from hmmseg.model.storage import Model, pack_part
from hmmseg.model.vocabulary import Vocabulary, normalize_words
from hmmseg.tables.archive import pack_arrays, unpack_arrays
from hmmseg.tables.ngrams import Alphabet
from hmmseg.tagging.context_training import compute_context_size, train_context_weights
from hmmseg.tagging.hmm_training import (
    WordCounts,
    estimate_tagger,
    extend_tagger,
    inherit_punctuation_tag,
    shares_tags,
)
from hmmseg.tagging.tables import TaggerTables
from hmmseg.text.characters import CODE_POINTS, normalize_characters
from hmmseg.text.rules import mark_rule_decided_words
from hmmseg.training.counting import CorpusFrequencies
from hmmseg.training.options import TrainingOptions
from hmmseg.training.pruning import prune_weights
from hmmseg.training.weights import TrainingState

type Members = dict[str, Array]

# The largest fraction of a model's size that each member may take. N-grams get the rest.
IDF_FRACTION = 1 / 30
_CONTEXT_FRACTION = 1 / 9
_WORDS_FRACTION = 1 / 4
_HMM_FRACTION = 1 / 3
_ALL_MEMBERS_FRACTION = 2 / 3

# A count of 0.5 is a word that occurs twice, in a teacher's labels only.
_MIN_COUNTS = (0.5, 1, 2, 4, 8, 16, 64, 256)
# Rarer lexicon entries are mostly phrases and noise, which would become false search terms.
_MIN_LEXICON_FREQUENCY = 5
_MIN_SPLIT_COUNT = 10
_HEADER_BYTES = 6000


def get_inherited_tagger(base: Model | None, counts: WordCounts) -> TaggerTables | None:
    """Return the tagger of `base`, if it has one and the tags in `counts` only extend its set."""
    tagger = base.tagger if base and "tagger" in base.arrays else None
    return tagger if tagger and shares_tags(tagger, counts) else None


def pack_word_members(
    counts: WordCounts, texts: Sequence[LabeledText], alphabet: Alphabet, options: TrainingOptions
) -> Members:
    """Pack the vocabulary and the tagger, which learns context weights from any `texts`."""
    options.progress("building the vocabulary and the tagger", 0, None)
    inherited = get_inherited_tagger(options.base, counts)
    phrases = _find_split_pairs(texts) if options.lexicons else set()

    def build_members(min_count: float) -> tuple[Members, TaggerTables | None, float]:
        members = {"vocabulary": pack_part(_build_vocabulary(counts, phrases, min_count, options))}
        tagger = (
            extend_tagger(inherited, counts, min_count)
            if inherited
            else estimate_tagger(counts, alphabet, min_count)
        )
        return members | ({"tagger": pack_part(tagger)} if tagger else {}), tagger, min_count

    members, tagger, min_count = _select_within_size(
        map(build_members, _MIN_COUNTS),
        lambda candidate: _sum_sizes(candidate[0]),
        options.max_bytes * _WORDS_FRACTION,
    )
    size = compute_context_size(texts, options.max_bytes * _CONTEXT_FRACTION)
    if tagger and not inherited:
        if size:
            tagger = train_context_weights(tagger, texts, counts, min_count, size, options.progress)
        if options.base and "tagger" in options.base.arrays:
            tagger = inherit_punctuation_tag(tagger, options.base.tagger)
        members["tagger"] = pack_part(tagger)
    return members


def pack_hmm(hmm: Hmm | Model, other_members: Members, options: TrainingOptions) -> Array:
    """Pack an HMM, or that of a base model, with as many levels as the size limit allows."""

    def iter_candidates() -> Iterator[Array]:
        yield hmm.arrays["hmm"] if isinstance(hmm, Model) else pack_part(hmm)
        full = hmm.hmm if isinstance(hmm, Model) else hmm
        if isinstance(full, NgramHmm):  # each truncation is still normalized
            for depth in reversed(range(1, len(full.levels))):
                yield pack_part(replace(full, levels=full.levels[:depth]))

    size = options.max_bytes
    limit = min(size * _HMM_FRACTION, size * _ALL_MEMBERS_FRACTION - _sum_sizes(other_members))
    return _select_within_size(iter_candidates(), len, limit)


def assemble_model(
    state: TrainingState,
    members: Members,
    info: Mapping[str, Any],
    count_frequencies: Callable[[], CorpusFrequencies],
    texts: Iterable[str] | None,
    options: TrainingOptions,
) -> Model:
    """Add the score table to `members`. Only pruning uses `count_frequencies` and `texts`."""
    options.progress("building the score table", 0, None)
    weights = state.weights
    if options.max_size is not None:
        members = {name: _recompress(member) for name, member in members.items()}
        size = options.max_bytes
        table_size = int(size) - _sum_sizes(members) - _HEADER_BYTES - len(str(info))
        if table_size < size / 10:
            raise OptionError(
                f"the vocabulary and the HMM alone take {(size - table_size) / 1e6:.2g} MB, which "
                "leaves too little for n-grams; raise --max-size well above that"
            )
        weights = prune_weights(state, count_frequencies(), texts, table_size)
    bias = compute_tag_scores(options.tag_weights).astype(np.float32) / EDGE_UNITS
    weights = replace(weights, unigrams=weights.unigrams + bias)
    return Model.assemble(info, replace(state, weights=weights).build_table(), **members)


def _find_split_pairs(texts: Sequence[LabeledText]) -> set[str]:
    """Return the character pairs that often span a boundary. Lexicons list some, such as 他说."""
    counts = Counts()
    for text in texts:
        codes = normalize_characters(text.codes).astype(np.int64)
        indices = text.is_boundary[:-1].nonzero()[0]
        counts.add(codes[indices] * CODE_POINTS + codes[indices + 1])
    keys, totals = counts.compute_totals()
    pairs = (divmod(key, CODE_POINTS) for key in keys[totals >= _MIN_SPLIT_COUNT].tolist())
    return {chr(first) + chr(second) for first, second in pairs}


def _build_vocabulary(
    counts: WordCounts, phrases: set[str], min_count: float, options: TrainingOptions
) -> Vocabulary:
    words, totals = list(counts.word_ids), counts.words.compute_totals()[1]
    known = {*normalize_words([words[i] for i in (totals >= min_count).nonzero()[0].tolist()])}
    min_frequency = _MIN_LEXICON_FREQUENCY * max(min_count, 1) ** 3
    entries = [
        word
        for lexicon in options.lexicons
        for word, frequency in zip(lexicon.words, lexicon.frequencies, strict=True)
        # An entry without a frequency is kept unless the size limit excludes rare words.
        if frequency >= min_frequency or (frequency < 0 and min_count <= 1)
    ]
    listed = {*normalize_words(entries)} - phrases
    if options.base:
        known |= options.base.vocabulary.corpus_words
        listed.update(options.base.vocabulary.lexicon_text.split("\n"))
    return Vocabulary(_join_public_words(known), _join_public_words(listed - known))


def _join_public_words(words: set[str]) -> str:
    """Sort words into lines, without addresses and long numbers: users share their models."""
    ordered = sorted(words - {""})
    is_private = mark_rule_decided_words(ordered).tolist()
    return "\n".join(word for word, private in zip(ordered, is_private, strict=True) if not private)


def _select_within_size[Candidate](
    candidates: Iterable[Candidate], get_size: Callable[[Candidate], int], limit: float
) -> Candidate:
    """Return the first candidate within `limit`, or else the first within 20% of the smallest."""
    rejected = []
    for candidate in candidates:
        if get_size(candidate) <= limit:
            return candidate
        rejected.append(candidate)
    return next(each for each in rejected if get_size(each) <= 1.2 * get_size(rejected[-1]))


def _recompress(member: Array) -> Array:
    """A higher level takes about a second, and frees space for a tenth more n-grams."""
    return np.frombuffer(pack_arrays(unpack_arrays(member), compression=7), np.uint8)


def _sum_sizes(members: Members) -> int:
    return sum(array.nbytes for array in members.values())
