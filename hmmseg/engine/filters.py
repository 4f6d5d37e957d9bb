"""Remove tokens: stop words, punctuation and unwanted parts of speech."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hmmseg.arrays import Bools, Ints
from hmmseg.engine.analyzer import TokenAnalyzer, TokenArrays
from hmmseg.engine.short_text import Span
from hmmseg.errors import OptionError
from hmmseg.text.characters import CHARACTER_CLASSES, mark_content_characters, to_code_points
lazy from hmmseg.engine.matcher import Matcher


@lru_cache(1 << 12)
def has_content(word: str) -> bool:
    """Return whether `word` holds more than punctuation and symbols."""
    codes = to_code_points(word)
    return bool(mark_content_characters(codes, CHARACTER_CLASSES.take(codes)).any())


class TokenFilter:
    """A stop word matches one token or several adjacent ones, as written or capitalized."""

    def __init__(
        self,
        analyzer: TokenAnalyzer,
        stop_words: list[str],
        keep_punctuation: bool,
        keep_pos: Sequence[str],
    ) -> None:
        self._analyzer, self._keep_punctuation = analyzer, keep_punctuation
        capitalized = [word[0].upper() + word[1:] for word in stop_words if word[0].islower()]
        self.stop_words = stop_words + capitalized
        self._matcher = Matcher(self.stop_words, keep_case=True) if stop_words else None
        self._tag_prefixes = tuple(keep_pos)

    def filter_words(self, words: TokenArrays) -> TokenArrays:
        """Filter all the `words` of a text. They need tags if `keep_pos` is set."""
        if self._matcher:
            words = words.compress(~_mark_matched_words(self._matcher, words))
        if self._tag_prefixes:
            assert words.tags is not None
            words = words.compress(np.array(self._mark_kept_tags(words.tag_names))[words.tags])
        return words if self._keep_punctuation else words.remove_punctuation()

    def filter_subwords(self, codes: Ints, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        """Remove the spans that are stop words."""
        if not self._matcher:
            return starts, ends
        kept = (self._matcher.create_lookup(codes)(starts, ends) < 0).nonzero()[0]
        return starts.take(kept), ends.take(kept)

    def filter_short_words(self, text: str, words: list[Span]) -> list[Span]:
        """Like `filter_words`, for a short `text`."""
        kept = words
        if self._tag_prefixes and words:
            tags = self._analyzer.tag_spans(to_code_points(text), *np.array(words).T)
            is_kept = self._mark_kept_tags(self._analyzer.tag_names)
            kept = [word for word, tag in zip(words, tags.tolist(), strict=True) if is_kept[tag]]
        if self._matcher and (matches := self._matcher.find_short(text, to_code_points(text))):
            starts, ends = {start for start, _ in words}, {end for _, end in words}
            matched: set[int] = set()
            for start, end, _ in matches:
                if start in starts and end in ends:
                    matched.update(range(start, end))
            kept = [word for word in kept if word[0] not in matched]
        if self._keep_punctuation:
            return kept
        return [(a, b) for a, b in kept if "一" <= text[a] <= "龥" or has_content(text[a:b])]

    def filter_short_subwords(self, text: str, spans: list[Span]) -> list[Span]:
        """Like `filter_subwords`, for a short `text`."""
        if not self._matcher:
            return spans
        matched = {match[:2] for match in self._matcher.find_short(text, to_code_points(text))}
        return [span for span in spans if span not in matched]

    def _mark_kept_tags(self, tag_names: Sequence[str]) -> list[bool]:
        return [name.startswith(self._tag_prefixes) for name in tag_names]

    def validate_keep_pos(self) -> None:
        """Raise `OptionError` for a prefix that no tag has, which would remove every word."""
        for prefix in self._tag_prefixes:
            if not any(name.startswith(prefix) for name in self._analyzer.tag_names):
                raise OptionError(
                    f"no tag of this model starts with {prefix!r}; for keep_pos (--keep-pos), "
                    f"choose from {', '.join(sorted(self._analyzer.tag_names))}"
                )


def find_word_runs(matcher: Matcher, words: TokenArrays) -> tuple[Ints, Ints]:
    """Return the first and last index of each run of `words` that spells an entry of `matcher`."""
    codes = words.segmentation.codes
    word_by_start, word_by_end = np.full((2, len(codes) + 1), -1, np.int32)
    word_by_start[words.starts] = word_by_end[words.ends] = np.arange(len(words.starts))
    runs = [np.empty((2, 0), np.int32)]
    for length, starts, _ in matcher.find_in_any_order(codes):
        runs.append(np.stack([word_by_start.take(starts), word_by_end[length:].take(starts)]))
    firsts, lasts = np.concatenate(runs, axis=1)
    aligned = ((firsts | lasts) >= 0).nonzero()[0]
    return firsts.take(aligned), lasts.take(aligned)


def _mark_matched_words(matcher: Matcher, words: TokenArrays) -> Bools:
    firsts, lasts = find_word_runs(matcher, words)
    size = len(words.starts) + 1
    depths = (np.bincount(firsts, minlength=size) - np.bincount(lasts + 1, minlength=size)).cumsum()
    is_matched: Bools = depths[:-1] > 0
    return is_matched
