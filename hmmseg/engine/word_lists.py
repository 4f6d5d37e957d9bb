"""Apply word lists: a dictionary as constraints, hints as scores, and both as known words."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from hmmseg.arrays import Bools, Floats, Ints
from hmmseg.engine.matcher import Matcher, Matches
from hmmseg.lattice.lanes import EDGE_LIMIT
from hmmseg.model.edge_scores import HINT_LENGTHS, get_word_edges
from hmmseg.text import constraints
from hmmseg.text.characters import NEWLINE, normalize_case, to_code_points, to_text
from hmmseg.text.variants import REACH
lazy from hmmseg.corpus.word_lists import WordList
lazy from hmmseg.model.vocabulary import Vocabulary

_ENTRY_CONSTRAINT = bytes([constraints.ENTRY])
_MIDDLE_EDGE = 0b000
# A larger bonus is clipped to the same score.
_MAX_BONUS = 2 * EDGE_LIMIT


def filter_aligned_matches(
    matches: Iterator[Matches], boundary_constraints: Ints
) -> Iterator[Matches]:
    """Remove the matches that start or end where a boundary is forbidden, as inside a number."""
    allows_boundary = np.append(True, boundary_constraints < constraints.JOINED)
    for length, starts, entries in matches:
        is_aligned = allows_boundary.take(starts) & allows_boundary[length:].take(starts)
        kept = slice(None) if is_aligned.all() else is_aligned.nonzero()[0]
        yield Matches(length, starts[kept], entries[kept])


def _find_aligned_short_matches(
    matcher: Matcher, text: str, codes: Ints, boundary_constraints: bytes
) -> list[tuple[int, int, int]]:
    """Return the start, end and entry of each aligned match in a short `text`."""
    return [
        match
        for match in matcher.find_short(text, codes)
        if boundary_constraints[match[0] - 1] < constraints.JOINED
        and boundary_constraints[match[1] - 1] < constraints.JOINED
    ]


class Dictionary:
    """Entries that are always one token, and banned entries, which never are."""

    def __init__(self, entries: WordList, matcher: Matcher, split_offsets: Ints) -> None:
        """`split_offsets` has, for each banned entry, the character to split after, or -1."""
        self.entries, self.matcher = entries, matcher
        self.banned = entries.mark_banned()
        self._has_banned = bool(self.banned.any())
        # -1 for the other entries, and for the last item, which stands for no entry.
        self._split_offsets = np.full(len(entries.words) + 1, -1, np.int16)
        self._split_offsets[:-1][self.banned] = split_offsets

    def constrain_boundaries(self, codes: Ints, boundary_constraints: Ints) -> None:
        """Write matches into `boundary_constraints`. The longest wins, then the leftmost."""
        is_covered = np.zeros(len(codes), bool)
        matches = filter_aligned_matches(self.matcher.find(codes), boundary_constraints)
        for length, starts, entries in matches:
            # An earlier match is at least as long, so an overlap covers one end of this match.
            is_free = ~(is_covered.take(starts) | is_covered[length - 1 :].take(starts))
            if self._has_banned:
                is_free &= ~self.banned.take(entries)
            if not len(starts := starts.take(is_free.nonzero()[0])):
                continue
            starts = starts.take(_select_leftmost(starts, length))
            boundary_constraints[starts - 1] = constraints.ENTRY_END
            boundary_constraints[length - 1 :][starts] = constraints.ENTRY_END
            for offset in range(length - 1):
                boundary_constraints[offset:][starts] = constraints.ENTRY
            for offset in range(length):
                is_covered[offset:][starts] = True

    def constrain_short(self, text: str, codes: Ints, rule_constraints: bytes) -> bytes | None:
        """Like `constrain_boundaries`, for a short `text`. None if it has a banned entry."""
        matches = _find_aligned_short_matches(self.matcher, text, codes, rule_constraints)
        if not matches:
            return rule_constraints
        if self._has_banned and any(self.banned[entry] for _, _, entry in matches):
            return None
        result, is_covered = bytearray(rule_constraints), bytearray(len(rule_constraints))
        for start, end, _ in sorted(matches, key=lambda match: match[0] - match[1]):
            if not (is_covered[start] or is_covered[end - 1]):
                is_covered[start:end] = b"\1" * (end - start)
                result[start : end - 1] = _ENTRY_CONSTRAINT * (end - 1 - start)
                result[start - 1] = result[end - 1] = constraints.ENTRY_END
        return bytes(result)

    def split_banned_words(
        self, codes: Ints, boundary_constraints: Ints, is_boundary: Bools
    ) -> bool:
        """Split each token that is a banned entry, recursively. Returns whether any was."""
        if not self._has_banned:
            return False
        find_entries, ends = self.matcher.create_lookup(codes), is_boundary.nonzero()[0] + 1
        starts, has_split = np.append(0, ends[:-1]), False
        while len(starts):
            offsets = self._split_offsets.take(find_entries(starts, ends))
            allows_boundary = boundary_constraints.take(starts + offsets) < constraints.JOINED
            banned = ((offsets >= 0) & allows_boundary).nonzero()[0]
            starts, ends = starts.take(banned), ends.take(banned)
            middles = starts + offsets.take(banned) + 1
            boundary_constraints[middles - 1], is_boundary[middles - 1] = constraints.BANNED, True
            starts, ends = np.append(starts, middles), np.append(middles, ends)
            has_split |= len(banned) > 0
        return has_split


def _select_leftmost(starts: Ints, length: int) -> Ints:
    """Index the spans that a left-to-right scan keeps: [0, 1, 2, 5] of length 2 gives [0, 2, 3]."""
    is_kept = np.ones(len(starts) + 1, bool)
    np.greater_equal(np.diff(starts), length, out=is_kept[1:-1])
    if not is_kept.all():
        # Only overlapping spans need the scan, which pointer jumping does in log n rounds.
        overlapping = (~(is_kept[:-1] & is_kept[1:])).nonzero()[0]
        is_reached, starts = np.append(is_kept[overlapping], True), starts[overlapping]
        successors = np.append(starts.searchsorted(starts + length), len(overlapping))
        while not is_reached[targets := successors[is_reached.nonzero()[0]]].all():
            is_reached[targets] = True
            successors = successors[successors]
        is_kept[overlapping] = is_reached[:-1]
    return is_kept[:-1].nonzero()[0]


class Hints:
    """Each match raises the edges that would make it a word; frequency 0 lowers them."""

    def __init__(self, entries: WordList, strengths: Ints) -> None:
        self.entries = entries
        self.matcher = Matcher(entries.words)
        self.banned = entries.mark_banned()
        lengths = np.fromiter(map(len, self.matcher.words), np.intp)
        weights = strengths.take(lengths.clip(2, HINT_LENGTHS + 1) - 2)
        # An edge outside the middle of a word gets one bonus per length, and the sum is int16.
        weights = np.minimum(weights, (np.iinfo(np.int16).max - EDGE_LIMIT) // int(lengths.max()))
        self._weights = np.where(self.banned, -weights, weights)
        self._margin = int(lengths.max()) + 1 + REACH

    def compute_bonuses(
        self, codes: Ints, boundary_constraints: Ints, first: int, stop: int
    ) -> Ints:
        """Return what to add to the (stop - first, 8) edges of these positions."""
        # The margins hold every match that overlaps the positions.
        low, high = max(0, first - self._margin), min(len(codes), stop + self._margin)
        window = np.append(codes[low:high], np.uint32(NEWLINE))
        window_constraints = np.append(boundary_constraints[low:high], np.uint8(constraints.SPACE))
        bonuses = np.zeros((len(window), 8), np.int16)
        flat_bonuses, middle_deltas = bonuses.ravel(), np.zeros(len(window), np.int32)
        matches = self.matcher.find_in_any_order(window, min_length=2)
        for length, starts, entries in filter_aligned_matches(matches, window_constraints):
            weights, edges, rows = self._weights.take(entries), get_word_edges(length), starts * 8
            np.add.at(flat_bonuses[8 + edges[0] :], rows, weights)
            if length > 2:
                np.add.at(flat_bonuses[8 * (length - 1) + edges[-1] :], rows, weights)
            if length > 3:  # a difference array keeps nested entries linear
                middle_deltas[2:][starts] += weights
                middle_deltas[length - 1 :][starts] -= weights
        middle_deltas.cumsum(out=middle_deltas)
        bonuses[:, _MIDDLE_EDGE] = middle_deltas.clip(-_MAX_BONUS, _MAX_BONUS)
        return bonuses[first - low : stop - low]

    def add_short(self, text: str, codes: Ints, boundary_constraints: bytes, edges: Floats) -> bool:
        """Add the bonuses of a short `text` to its flat `edges`. Returns whether it has any."""
        matches = _find_aligned_short_matches(self.matcher, text, codes, boundary_constraints)
        scores = edges.data
        for start, end, entry in matches:
            if end - start > 1:
                weight = self._weights.item(entry)
                for index, edge in enumerate(get_word_edges(end - start), start + 1):
                    scores[8 * index + edge] += weight
        return bool(matches)


class KnownWords:
    """The words of a model and its word lists, less the banned ones, in `normalize_case` form."""

    def __init__(self, vocabulary: Vocabulary, word_lists: Iterable[Hints | Dictionary]) -> None:
        is_banned: dict[str, bool] = {}
        for word_list in word_lists:
            words = _normalize_text("\n".join(word_list.matcher.words)).split("\n")
            is_banned.update(zip(words, word_list.banned.tolist(), strict=True))
        self.banned = frozenset(word for word, banned in is_banned.items() if banned)
        model_words = _normalize_text(f"{vocabulary.corpus_text}\n{vocabulary.lexicon_text}")
        self._all = Vocabulary(model_words, "\n".join(is_banned))
        self._banned = Vocabulary("\n".join(self.banned), "")

    @cached_property
    def words(self) -> frozenset[str]:
        """The words as strings."""
        words = frozenset(f"{self._all.corpus_text}\n{self._all.lexicon_text}".split("\n"))
        return words - self.banned if self.banned else words

    def mark_keys(self, keys: Ints) -> Bools:
        """Mark the `SpanHasher` keys of known words of two or more characters."""
        is_known: Bools = self._all.table.get(keys) != 0
        if self.banned:
            is_known &= self._banned.table.get(keys) == 0
        return is_known


def _normalize_text(text: str) -> str:
    return to_text(normalize_case(to_code_points(text)))
