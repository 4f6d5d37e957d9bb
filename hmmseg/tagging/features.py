"""Hashed features of words in context, for the part-of-speech tagger and the entity model.

An attribute is an integer that describes a word or one of its neighbors. A template names one or
two attributes, and hashes their values to an index in a weight table. The templates and the hash
are part of the model format.
"""

from typing import NamedTuple

import numpy as np

from hmmseg.arrays import (
    HASH_MULTIPLIER,
    Bools,
    Ints,
    any_in_spans,
    concatenate_ranges,
    gather,
    iter_size_batches,
)
from hmmseg.tables.hashing import SpanHasher
from hmmseg.tables.ngrams import CONTEXT
from hmmseg.tagging.tables import (
    TaggerTables,
    compute_unknown_word_rows,
    pack_single_state,
    select_best_two,
)
from hmmseg.text.characters import CHARACTER_CLASSES, CharacterClass, mark_word_characters

PADDING = 3
"""The number of line-end positions on each side of a line: the largest offset of an attribute."""
TOKEN_BLOCK_SIZE = 1 << 15
"""The temporaries of this many tokens stay in the cache."""


class FeatureTemplates:
    """Templates such as "w-1, w0 t1": commas separate templates, and a space joins a pair."""

    def __init__(self, templates: str, attribute_names: list[str] | None = None) -> None:
        """`attribute_names` orders the attribute rows. By default, first use orders them."""
        parsed = [template.split() for template in templates.split(", ")]
        self.attribute_names = attribute_names or [
            *dict.fromkeys(name for names in parsed for name in names)
        ]
        self.count = len(parsed)
        self.left, self.right = (
            np.array([self.attribute_names.index(names[side]) for names in parsed])
            for side in (0, -1)
        )
        self._is_pair = [len(names) == 2 for names in parsed]
        factors = np.full(3 * self.count, HASH_MULTIPLIER).cumprod().reshape(3, -1, 1)
        factors[1, ~np.array(self._is_pair)] = 0
        self.factors = factors
        """(3, templates, 1): multipliers of the `left` and `right` attributes, and a summand."""
        self._left_factors, self._right_factors, self._offsets = factors

    def compute_indices(self, attributes: Ints, bits: int, rows: slice = slice(None)) -> Ints:
        """Hash (attributes, n) uint64 values to (templates, n) indices below 2 ** `bits`."""
        indices = _multiply_rows(attributes, self.left[rows], self._left_factors[rows])
        if any(self._is_pair[rows]):
            indices += _multiply_rows(attributes, self.right[rows], self._right_factors[rows])
        indices += self._offsets[rows]
        indices >>= 64 - bits
        return indices.view(np.intp)

    def split_rows(self, token_count: int) -> list[slice]:
        """Group the templates so that each group's indices for `token_count` stay in the cache."""
        step = max(1, TOKEN_BLOCK_SIZE // 2 // max(1, token_count))
        return [slice(first, first + step) for first in range(0, self.count, step)]


def _multiply_rows(attributes: Ints, rows: Ints, factors: Ints) -> Ints:
    """Return `attributes[rows] * factors`. A single row is not copied first."""
    products: Ints = (attributes[rows[0]] if len(rows) == 1 else attributes.take(rows, 0)) * factors
    return products


class TokenSpans(NamedTuple):
    """The fields of a `TokenSequence` that locate its tokens."""

    positions: Ints
    codes: Ints
    starts: Ints
    ends: Ints


class TokenSequence(NamedTuple):
    """Words in order, with PADDING line ends around each line.

    The lines [a, b] and [c] have the layout `___ab___c___` and the `positions` [3, 4, 8].
    """

    candidates: Ints
    """(positions,) CANDIDATES, viewed as uint64."""
    keys: Ints
    """(positions,) the `SpanHasher` key of each word's symbols, or 0."""
    positions: Ints
    """(tokens,) each token's index in `candidates` and `keys`."""
    codes: Ints
    symbols: Ints
    starts: Ints
    """(tokens,) each token's offset in `codes` and `symbols`."""
    ends: Ints


def build_token_sequence(
    tables: TaggerTables, codes: Ints, starts: Ints, ends: Ints, lines: Ints
) -> TokenSequence:
    """Look up the candidate states of one or more tokens.

    `lines` holds each token's line number, ascending, or a single number for all.
    """
    symbols = tables.alphabet.to_symbols(codes)[CONTEXT:]
    positions = np.arange(PADDING, len(starts) + PADDING)
    if lines[-1]:
        positions += PADDING * lines
    candidates = tables.line_end_candidates.repeat(int(positions[-1]) + 1 + PADDING)
    keys = np.zeros(len(candidates), np.uint64)
    unknown_blocks: list[Ints] = []
    for first in range(0, len(starts), TOKEN_BLOCK_SIZE):
        block = slice(first, first + TOKEN_BLOCK_SIZE)
        block_starts, block_ends, block_positions = starts[block], ends[block], positions[block]
        if len(symbols) > TOKEN_BLOCK_SIZE:
            low = block_starts.min()
            hasher = SpanHasher(symbols[low : block_ends.max()])
            block_keys = hasher.compute_keys(block_starts - low, block_ends - low)
        else:
            block_keys = SpanHasher(symbols).compute_keys(block_starts, block_ends)
        keys[block_positions] = block_keys
        candidates[block_positions] = packed = tables.words.get(block_keys)
        unknown_blocks.append((packed == 0).nonzero()[0] + first)
    # Guessing takes many numpy calls, so it runs once for the few unknown words of many blocks.
    for blocks in iter_size_batches(unknown_blocks, len, TOKEN_BLOCK_SIZE):
        if len(unknown := np.concatenate(blocks)):
            candidates[positions.take(unknown)] = guess_candidates(
                tables, codes, symbols, starts.take(unknown), ends.take(unknown)
            )
    return TokenSequence(candidates, keys, positions, codes, symbols, starts, ends)


def guess_candidates(
    tables: TaggerTables, codes: Ints, symbols: Ints, starts: Ints, ends: Ints
) -> Ints:
    """Return packed CANDIDATES for unknown words, from their characters."""
    rows = compute_unknown_word_rows(tables.alphabet, symbols, starts, ends)
    first, last, length = tables.unknown_word_scores.take(rows, 0)
    guesses = select_best_two(first + last + length, tables.priors)
    guesses["known"] = 0
    packed: Ints = guesses.view(np.uint64)

    # The scores come from rare words, which are hardly ever punctuation or long numbers. A word
    # that starts with an ideograph is neither.
    if len(other := (codes.take(starts) - np.uint32(0x4E00) >= 0x5200).nonzero()[0]):
        is_punctuation, is_number = _classify_spans(codes, starts.take(other), ends.take(other))
        if tables.punctuation_tag is not None:
            packed[other[is_punctuation]] = pack_single_state(tables.punctuation_tag)
        if tables.number_tag is not None:
            packed[other[is_number]] = pack_single_state(tables.number_tag)
    return packed


def _classify_spans(codes: Ints, starts: Ints, ends: Ints) -> tuple[Bools, Bools]:
    """Mark the spans that are punctuation, and those that are numbers."""
    lengths = ends - starts
    span_codes, stops = codes[concatenate_ranges(starts, lengths)], lengths.cumsum()
    firsts, classes = stops - lengths, gather(CHARACTER_CLASSES, span_codes)
    is_punctuation = ~any_in_spans(mark_word_characters(span_codes, classes), firsts, stops)
    is_digit = classes == CharacterClass.DIGIT
    # A letter between digits is an exponent marker or a multiplication sign.
    is_between_digits = np.append(False, is_digit[:-1]) & is_digit[stops - 1].repeat(lengths)
    is_between_digits[firsts] = False
    is_alphabetic = (classes == CharacterClass.LETTER) & ~is_between_digits
    is_alphabetic |= classes == CharacterClass.HAN
    is_number = any_in_spans(is_digit, firsts, stops) & ~any_in_spans(is_alphabetic, firsts, stops)
    return is_punctuation, is_number
