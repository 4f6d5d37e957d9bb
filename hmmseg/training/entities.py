"""Train or adapt the entity model: its filter by logistic regression, and its labels as a CRF.

The texts are segmented by the model that will carry the entities, so that the features are those
that it computes later. Both classifiers learn together, in minibatches of shuffled lines.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hmmseg.adagrad import AdaGrad, IndexFactorizer
from hmmseg.arrays import HASH_MULTIPLIER, Array, Bools, Floats, Ints, concatenate_ranges
from hmmseg.corpus.labeled_text import EntitySpans, LabeledText
from hmmseg.engine.decoder import Decoder
from hmmseg.errors import OptionError
from hmmseg.model.storage import Model
from hmmseg.progress import Progress, ignore_progress
from hmmseg.tables.archive import pack_arrays
from hmmseg.tables.hashing import HashTable
from hmmseg.tables.ngrams import Alphabet
from hmmseg.tagging.entities import (
    TRIM_COLUMN_COUNT,
    EntityTables,
    find_entities,
    list_run_steps,
    mark_run_starts,
)
from hmmseg.tagging.entity_features import (
    FILTER_TEMPLATES,
    LABEL_TEMPLATES,
    EntityFeatures,
    WordClasses,
    compute_line_styles,
)
from hmmseg.tagging.features import (
    FeatureTemplates,
    TokenSequence,
    build_token_sequence,
    guess_candidates,
)
from hmmseg.tagging.tables import TaggerTables, compute_word_keys, count_unknown_word_rows
from hmmseg.text.characters import CHARACTER_CLASSES, NEWLINE, CharacterClass, to_text

MAX_BYTES = 4_000_000
_CHUNK_SIZE = 1 << 18
_MIN_BITS, _MAX_BITS = 10, 19
_COUNT_BITS = 22
# Weight units in one nat, from the finest. Coarser weights are more often 0, and compress better.
_UNITS = (16, 11, 8, 6, 4, 3, 2, 1)
# Most words are soon certain. Leaving them out of the update makes it several times cheaper.
_NEGLIGIBLE_ERROR = 0.01
_MIN_UPDATE_COUNT = 400
_LABEL_SHARING = 0.3


class Hyperparameters(NamedTuple):
    """The defaults were chosen on held-out news, Wikipedia and posts."""

    pass_count: int = 4
    learning_rate: float = 0.1
    l2_penalty: float = 0.01
    dropout: float = 0.2
    """The probability that a feature is left out of an example."""
    word_dropout: float = 1.0
    """A word that occurs n times is treated as unknown with probability this / (this + n)."""
    margin: float = 2.5
    """Added in training to the score of each wrong label, in nats."""
    recall_bias: float = 0.5
    """Subtracted in training from the score of every entity, in nats."""
    filter_log_odds: float = -3.0
    """The log odds of being in an entity above which a word is a candidate."""
    filter_margin: float = 0
    """Added to `filter_log_odds` after training. Fewer candidates make the model faster."""
    batch_size: int = 4096
    """The most words in a minibatch, unless one line has more."""


class _Corpus(NamedTuple):
    """Segmented lines. All arrays but `codes` have one item for each word."""

    codes: Ints
    starts: Ints
    lengths: Ints
    labels: Ints
    """0 for O, or else 1 + the column of the word's label."""
    trims: Ints
    """(words, 2) the characters at the word's start and end that are outside its entity."""
    line_lengths: Ints
    """(lines,) in words."""


class _Batch(NamedTuple):
    sequence: TokenSequence
    labels: Ints
    trims: Ints


def add_entities(
    model: Model,
    texts: Sequence[LabeledText],
    base: Model | None = None,
    max_bytes: float = MAX_BYTES,
    progress: Progress = ignore_progress,
    hyperparameters: Hyperparameters | None = None,
    word_classes: Mapping[str, int] | None = None,
) -> Model:
    """Return `model` with an entity model of at most `max_bytes`, trained on `texts`.

    Texts that mark no entities are ignored. The entity model of `base`, if it has one, is the
    starting point, and keeps the types that `texts` lack. Without one, `word_classes` may
    give words, in order of priority, a number of two bytes, each of which is then a feature.
    An entity model that is only inherited is dropped if it cannot fit in `max_bytes`.
    """
    inherited = base.entities if base and "entities" in base.arrays else None
    texts = [text for text in texts if text.entity_annotation and len(text.codes)]
    marked_types = _list_marked_types(texts)
    tagger, is_own_tagger = _select_tagger(model, base, inherited)
    own_tagger = replace(tagger, context=None) if is_own_tagger else None
    if not marked_types:
        if base is None or inherited is None:
            return model
        if is_own_tagger == bool(inherited.tagger) and base.arrays["entities"].nbytes <= max_bytes:
            return model.replace(entities=base.arrays["entities"])

    types = tuple(dict.fromkeys([*(inherited.types if inherited else ()), *marked_types]))
    classes = inherited.word_classes if inherited else _build_word_classes(tagger, word_classes)
    settings, features = hyperparameters or Hyperparameters(), EntityFeatures(tagger, classes)
    corpus = None
    if marked_types:
        corpus = _build_corpus(model, texts, types, marked_types, inherited, features, progress)
    weights = _initialize_weights(types, inherited, len(corpus.starts) if corpus else 0, max_bytes)
    if corpus:
        _Trainer(features, *weights, settings).fit(corpus, progress)
    member = _pack_tables(types, *weights, classes, own_tagger, settings, max_bytes)
    if member.nbytes <= max_bytes:
        return model.replace(entities=member)
    if not corpus:
        return model  # a small model is what was asked for, and the corpus has no entities
    raise OptionError(
        f"the entity model needs {member.nbytes / 1e6:.2g} MB, but its share of the model is "
        f"{max_bytes / 1e6:.2g} MB; raise --max-size"
    )


def _list_marked_types(texts: Sequence[LabeledText]) -> list[str]:
    """Return the types that have at least one entity in `texts`, sorted."""
    spans = (text.find_entities() for text in texts)
    return sorted({each.type_names[index] for each in spans for index in np.unique(each.types)})


def _select_tagger(
    model: Model, base: Model | None, inherited: EntityTables | None
) -> tuple[TaggerTables, bool]:
    """Return the tagger that the features read, and whether the entity model must store it."""
    tagger = model.tagger if "tagger" in model.arrays else None
    if base and inherited:
        old = inherited.tagger or base.tagger
        # Inherited weights depend on the numbering of the tags and of the characters.
        is_extension = (
            tagger is not None
            and not inherited.tagger
            and tagger.tags[: len(old.tags)] == old.tags
            and np.array_equal(tagger.alphabet.characters, old.alphabet.characters)
        )
        if not is_extension:
            return old, True
    return (tagger, False) if tagger else (_create_empty_tagger(model.scores.alphabet), True)


def _build_word_classes(tagger: TaggerTables, classes: Mapping[str, int] | None) -> WordClasses:
    if not classes:
        return WordClasses()
    keys = compute_word_keys(tagger.alphabet, [*classes])
    return WordClasses.build(keys, np.fromiter(classes.values(), np.uint16))


def _create_empty_tagger(alphabet: Alphabet) -> TaggerTables:
    """Return a tagger with one tag and no words, for a model that has no parts of speech."""
    no_keys = np.empty(0, np.uint64)
    return TaggerTables(
        alphabet,
        ("x",),
        np.zeros(2, np.uint8),
        np.zeros((2, 2, 2), np.int8),
        np.zeros(2, np.int16),
        HashTable.build(no_keys, no_keys),
        np.zeros((count_unknown_word_rows(alphabet), 1), np.int16),
    )


def _build_corpus(
    model: Model,
    texts: Sequence[LabeledText],
    types: tuple[str, ...],
    marked_types: list[str],
    inherited: EntityTables | None,
    features: EntityFeatures,
    progress: Progress,
) -> _Corpus:
    """Segment and label `texts`. `inherited` labels the types that they do not mark."""
    decoder, parts, offset = Decoder(model.scores), [], 0
    total = sum(len(text.codes) for text in texts)
    is_unmarked = np.array([name not in marked_types for name in types])
    for chunk in (chunk for text in texts for chunk in text.iter_chunks(_CHUNK_SIZE)):
        progress("segmenting for entities", offset, total)
        entities = chunk.find_entities()
        indices = [types.index(name) if name in types else -1 for name in entities.type_names]
        entities = EntitySpans(*entities[:2], np.array(indices, np.intp)[entities.types], types)
        starts, ends = _segment_text(decoder, chunk, entities)
        lines = (chunk.codes == NEWLINE).nonzero()[0].searchsorted(starts)
        if inherited and is_unmarked.any() and len(starts):
            sequence = build_token_sequence(features.tagger, chunk.codes, starts, ends, lines)
            entities = _add_predicted_entities(entities, inherited, features, sequence, is_unmarked)
        labels, trims = _label_words(starts, ends, entities)
        lengths, line_lengths = (ends - starts).astype(np.int32), np.bincount(lines)
        starts = (starts + offset).astype(np.min_scalar_type(-total))
        parts.append((chunk.codes, starts, lengths, labels, trims, line_lengths[line_lengths > 0]))
        offset += len(chunk.codes)
    return _Corpus(*map(np.concatenate, zip(*parts, strict=True)))


def _segment_text(decoder: Decoder, text: LabeledText, entities: EntitySpans) -> tuple[Ints, Ints]:
    """Return the spans of the model's words, split where trimming cannot give `entities`."""
    is_boundary = decoder.decode_text(to_text(text.codes)).is_boundary.copy()
    # `text` has lost its spaces, without which adjacent Latin words would be one.
    is_han = CHARACTER_CLASSES.take(text.codes) == CharacterClass.HAN
    is_boundary[:-1] |= text.is_boundary[:-1] & ~is_han[:-1] & ~is_han[1:]

    offsets = np.append(0, is_boundary.nonzero()[0] + 1)
    word_starts = offsets[offsets.searchsorted(entities.starts, "right") - 1]
    word_ends = offsets[offsets.searchsorted(entities.ends)]
    shares_word = np.append(word_starts[1:] < word_ends[:-1], False)[: len(word_ends)]
    is_split = shares_word | np.roll(shares_word, 1)
    is_split |= (entities.starts - word_starts > 1) | (word_ends - entities.ends > 2)
    is_boundary[entities.starts[is_split] - 1] = is_boundary[entities.ends[is_split] - 1] = True

    ends = is_boundary.nonzero()[0] + 1
    starts = np.append(0, ends[:-1])
    is_word = CHARACTER_CLASSES.take(text.codes[starts]) != CharacterClass.SPACE
    return starts[is_word], ends[is_word]


def _add_predicted_entities(
    entities: EntitySpans,
    tables: EntityTables,
    features: EntityFeatures,
    sequence: TokenSequence,
    is_unmarked: Bools,
) -> EntitySpans:
    """Add what `tables` finds of the unmarked types, so that adaptation does not unlearn them."""
    is_marked = _label_words(sequence.starts, sequence.ends, entities)[0] > 0
    starts, ends, words = find_entities(tables, features, sequence, is_marked.nonzero()[0])
    is_added = is_unmarked[words.types]
    columns = [
        np.append(marked, predicted[is_added])
        for marked, predicted in zip(entities[:3], (starts, ends, words.types), strict=True)
    ]
    order = columns[0].argsort()
    return EntitySpans(columns[0][order], columns[1][order], columns[2][order], entities.type_names)


def _label_words(starts: Ints, ends: Ints, entities: EntitySpans) -> tuple[Ints, Ints]:
    """Return `_Corpus.labels` and `_Corpus.trims` for the words with the given spans."""
    firsts = ends.searchsorted(entities.starts, "right")
    lasts = starts.searchsorted(entities.ends) - 1
    counts, type_count = lasts - firsts + 1, len(entities.type_names)
    labels, trims = np.zeros(len(starts), np.int16), np.zeros((len(starts), 2), np.int8)
    begin, inside, end, single = (1 + entities.types + type_count * index for index in range(4))
    labels[concatenate_ranges(firsts, counts)] = inside.repeat(counts)
    labels[firsts] = begin
    labels[lasts] = np.where(counts > 1, end, single)
    trims[firsts, 0], trims[lasts, 1] = (
        entities.starts - starts[firsts],
        ends[lasts] - entities.ends,
    )
    return labels, trims.clip(0, [1, 2]).astype(np.int8)


def _initialize_weights(
    types: tuple[str, ...], inherited: EntityTables | None, word_count: int, max_bytes: float
) -> tuple[Floats, Floats]:
    """Return the (rows, 1) weights of the filter and the (rows, columns) weights of the labels."""
    width = 4 * len(types) + TRIM_COLUMN_COUNT
    if inherited is None:
        # Deflate halves the weights at the least.
        max_bits = int(np.log2(max(1, 2 * min(max_bytes, MAX_BYTES) / width)))
        bits = max(_MIN_BITS, min(_MAX_BITS, max_bits, (16 * word_count).bit_length()))
        return np.zeros((1 << bits, 1), np.float32), np.zeros((1 << bits, width), np.float32)
    old_columns = np.arange(width - TRIM_COLUMN_COUNT).reshape(4, -1)[:, : len(inherited.types)]
    label_weights = np.zeros((len(inherited.label_weights), width), np.float32)
    label_weights[:, [*old_columns.ravel(), *range(-TRIM_COLUMN_COUNT, 0)]] = (
        inherited.label_weights
    )
    label_weights /= inherited.units
    return inherited.filter_weights[:, None] / np.float32(inherited.units), label_weights


class _Trainer:
    """Updates the weights that it is given in place."""

    def __init__(
        self,
        features: EntityFeatures,
        filter_weights: Floats,
        label_weights: Floats,
        settings: Hyperparameters,
    ) -> None:
        self._features, self._settings = features, settings
        self._filter, self._labeler = AdaGrad(filter_weights), AdaGrad(label_weights)
        self._factorizer = IndexFactorizer(max(len(filter_weights), len(label_weights)))
        self._random = np.random.default_rng(0)
        self._word_counts = np.zeros(1 << _COUNT_BITS, np.float32)

    def fit(self, corpus: _Corpus, progress: Progress) -> None:
        """Run the passes, and more on a corpus that is too small for _MIN_UPDATE_COUNT updates."""
        word_count = len(corpus.starts)
        batch_size = min(self._settings.batch_size, max(64, word_count // 200))
        batch_count = min(-(-word_count // batch_size), len(corpus.line_lengths))
        pass_count = max(self._settings.pass_count, min(30, _MIN_UPDATE_COUNT // batch_count))
        for sequence, _, _ in self._iter_batches(corpus, _CHUNK_SIZE // 4):
            np.add.at(self._word_counts, _hash_words(sequence), np.float32(1))
        remaining = total = pass_count * word_count
        for pass_index in range(pass_count):
            progress("learning entities", pass_index, pass_count)
            for batch in self._iter_batches(corpus, batch_size):
                self._hide_rare_words(batch.sequence)
                # A decaying rate leaves less noise from the last minibatches in the weights.
                self._update(batch, self._settings.learning_rate * min(1, 2 * remaining / total))
                remaining -= len(batch.labels)

    def _iter_batches(self, corpus: _Corpus, batch_size: int) -> Iterator[_Batch]:
        order = self._random.permutation(len(corpus.line_lengths))
        line_firsts = corpus.line_lengths.cumsum() - corpus.line_lengths
        splits = np.diff(corpus.line_lengths[order].cumsum() // batch_size).nonzero()[0] + 1
        for lines in np.split(order, splits):
            words = concatenate_ranges(line_firsts[lines], corpus.line_lengths[lines])
            lengths = corpus.lengths.take(words).astype(np.intp)
            codes = corpus.codes.take(concatenate_ranges(corpus.starts[words].astype(int), lengths))
            ends, line_indices = lengths.cumsum(), np.arange(len(lines))
            sequence = build_token_sequence(
                self._features.tagger,
                codes,
                ends - lengths,
                ends,
                line_indices.repeat(corpus.line_lengths[lines]),
            )
            yield _Batch(sequence, corpus.labels.take(words), corpus.trims.take(words, axis=0))

    def _hide_rare_words(self, sequence: TokenSequence) -> None:
        """Make some rare words unknown, as the names in unseen text mostly are."""
        counts, rate = self._word_counts.take(_hash_words(sequence)), self._settings.word_dropout
        hidden = (self._random.random(len(counts)) * (counts + rate) < rate).nonzero()[0]
        _, keys, positions, codes, symbols, starts, ends = sequence
        sequence.candidates[positions[hidden]] = guess_candidates(
            self._features.tagger, codes, symbols, starts[hidden], ends[hidden]
        )
        keys[positions[hidden]] = self._random.integers(1 << 63, size=len(hidden))

    def _update(self, batch: _Batch, learning_rate: float) -> None:
        sequence, labels, trims = batch
        table, columns = self._features.compute_attributes(sequence, 0, len(labels))
        attributes = self._features.gather_attributes(FILTER_TEMPLATES, table, columns)
        indices, scores = self._score(FILTER_TEMPLATES, self._filter, attributes, 0)
        errors = 0.5 + 0.5 * np.tanh(scores / 2) - (labels > 0)[:, None]
        self._descend(self._filter, indices, errors, learning_rate)

        tokens = ((scores[:, 0] > self._settings.filter_log_odds) | (labels > 0)).nonzero()[0]
        if not len(tokens):
            return
        styles, dropout = compute_line_styles(sequence)[tokens], self._settings.dropout
        attributes = self._features.gather_label_attributes(table, columns[tokens], styles)
        indices, scores = self._score(LABEL_TEMPLATES, self._labeler, attributes, dropout)
        is_start = mark_run_starts(sequence, tokens)
        errors = _compute_errors(scores, is_start, labels[tokens], trims[tokens], self._settings)
        self._descend(self._labeler, indices, errors, learning_rate)

    def _score(
        self, templates: FeatureTemplates, optimizer: AdaGrad, attributes: Ints, dropout: float
    ) -> tuple[Ints, Floats]:
        """Return the (templates, tokens) feature indices, and the (tokens, columns) scores.

        A dropped feature has the index 0, whose weights stay 0.
        """
        indices = templates.compute_indices(attributes, len(optimizer.weights).bit_length() - 1)
        if dropout:
            indices *= self._random.random(indices.shape, np.float32) > dropout
        return indices, optimizer.weights.take(indices, 0).sum(axis=0) / np.float32(1 - dropout)

    def _descend(
        self, optimizer: AdaGrad, indices: Ints, errors: Floats, learning_rate: float
    ) -> None:
        """Apply the (tokens, columns) gradient of the loss with respect to the scores."""
        tokens = (np.abs(errors).max(axis=1) > _NEGLIGIBLE_ERROR).nonzero()[0]
        rows, sums = self._factorizer.sum_by_index(
            indices.take(tokens, axis=1).ravel(),
            np.tile(errors.T.take(tokens, axis=1).astype(float), len(indices)),
        )
        optimizer.apply_gradient(rows, sums.T, learning_rate, self._settings.l2_penalty)
        optimizer.weights[0] = 0


def _hash_words(sequence: TokenSequence) -> Ints:
    """Return each token's index in a table of 2 ** _COUNT_BITS counts."""
    keys = sequence.keys.take(sequence.positions) * HASH_MULTIPLIER
    indices: Ints = (keys >> 64 - _COUNT_BITS).view(np.intp)
    return indices


def _compute_errors(
    scores: Floats, is_start: Bools, labels: Ints, trims: Ints, settings: Hyperparameters
) -> Floats:
    """Return the gradient of the negative log-likelihood with respect to `scores`."""
    label_count = scores.shape[1] - TRIM_COLUMN_COUNT
    type_count = label_count // 4
    expected = labels[:, None] == np.arange(1, label_count + 1)
    # Relative to O: the margin favors every label of a word whose label is O, and O over the
    # correct label of any other word.
    margins = np.float32(settings.margin) * ((labels == 0)[:, None] * 1 - expected)
    label_scores = scores[:, :label_count] + margins
    label_scores[:, 2 * type_count :] -= settings.recall_bias
    errors = np.empty_like(scores)
    label_errors = compute_label_posteriors(label_scores, is_start) - expected
    # Labels of one type, or of one position, share part of each update, which helps rare features.
    grid = label_errors.reshape(-1, 4, type_count)
    shared = grid.sum(axis=1, keepdims=True) + grid.sum(axis=2, keepdims=True)
    grid = (grid + _LABEL_SHARING * shared) / (1 + 2 * _LABEL_SHARING)
    errors[:, :label_count] = grid.reshape(-1, label_count)

    position = (labels - 1) // type_count  # -1 for O, then B, I, E and S
    for side, columns, positions in ((0, slice(-3, -2), (0, 3)), (1, slice(-2, None), (2, 3))):
        odds = np.exp(np.minimum(scores[:, columns], 30))
        probabilities = odds / (1 + odds.sum(axis=1, keepdims=True))
        probabilities -= trims[:, side, None] == np.arange(1, odds.shape[1] + 1)
        is_edge = (position == positions[0]) | (position == positions[1])
        errors[:, columns] = probabilities * is_edge[:, None]
    return errors


def compute_label_posteriors(scores: Floats, is_start: Bools) -> Floats:
    """Return the probabilities of the labels that have (words, 4 * types) `scores`."""
    begin, inside, end, single = scores.T.reshape(4, -1, len(scores))
    before = _sum_open_paths(begin, inside, end, single, is_start)
    # Read backward, a run has the same grammar with B and E exchanged.
    is_end = np.append(is_start[1:], True)
    backward = end[:, ::-1], inside[:, ::-1], begin[:, ::-1], single[:, ::-1]
    after = _sum_open_paths(*backward, is_end[::-1])[:, ::-1]
    totals = np.concatenate([begin + after, before + inside + after, before + end, single])
    peak = totals.max(axis=0, initial=0)
    odds = np.exp(totals - peak)
    posteriors: Floats = (odds / (np.exp(-peak) + odds.sum(axis=0))).T
    return posteriors


def _sum_open_paths(
    begin: Floats, inside: Floats, end: Floats, single: Floats, is_start: Bools
) -> Floats:
    """Return (types, words) log odds that an entity is open before each word, given those words."""
    scores = np.stack([begin, single, inside, end])
    log_odds = np.full(begin.shape, -np.inf)
    steps = list_run_steps(is_start)
    for words in steps[1:]:
        previous = scores.take(words - 1, axis=2)
        opened, closed = np.logaddexp(previous[:2], previous[2:] + log_odds[:, words - 1])
        log_odds[:, words] = opened - np.logaddexp.reduce(closed, axis=0, initial=0)
    return log_odds


def _pack_tables(
    types: tuple[str, ...],
    filter_weights: Floats,
    label_weights: Floats,
    word_classes: WordClasses,
    tagger: TaggerTables | None,
    settings: Hyperparameters,
    max_bytes: float,
) -> Array:
    """Return the member with the finest quantization within `max_bytes`, or the coarsest."""
    for units in _UNITS:
        filter_table, label_table = (
            np.rint(weights * units).clip(-127, 127).astype(np.int8)
            for weights in (filter_weights[:, 0], label_weights)
        )
        threshold = round((settings.filter_log_odds + settings.filter_margin) * units)
        tables = EntityTables(
            types, filter_table, threshold, label_table, float(units), word_classes, tagger
        )
        if len(packed := pack_arrays(tables.to_arrays(), compression=4)) <= max_bytes:
            break
    return np.frombuffer(packed, np.uint8)
