"""jieba's `Tokenizer`: its inputs, its three modes and its dictionary methods."""

import os
import re
from collections.abc import Generator, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from math import exp
from typing import Any

from hmmseg.arrays import Array
from hmmseg.corpus.files import BOM, Source, iter_numbered_lines, read_blocks
from hmmseg.engine.short_text import SHORT_START
from hmmseg.errors import InputError, OptionError, quote_text
from hmmseg.jieba.dictionary import (
    DEFAULT_FREQUENCY,
    Entry,
    ModelWords,
    Span,
    UserWords,
    get_model_words,
    normalize_text,
)
from hmmseg.lattice.viterbi import find_short_binary_path
from hmmseg.model.edge_scores import EDGE_UNITS
from hmmseg.model.storage import Model
from hmmseg.segmenter import Segmenter
from hmmseg.text import constraints
from hmmseg.text.characters import CHARACTER_CLASSES, to_code_points
from hmmseg.text.numerals import has_han_decimal
from hmmseg.text.rules import CLASSES_WITH_RULES, REPEATED_CLASSES, compute_rule_constraints

type Text = str | bytes
type File = Source | Iterable[Text]
"""A path, an open file, or lines."""

_ENTRY = re.compile(r"(.+?)(?:\s+([0-9]{1,18}))?(?:\s+([a-z]+))?")
_LATIN_PHRASE = re.compile(r".*[A-Za-z]\s+(?!eng$)[a-z]{3,}")  # machine learning
_NAME_SEPARATOR = re.compile("[·・‧]")
# jieba splits between these pieces, where the engine may not: COVID-19, java.util, 2024年.
_PIECE = re.compile(r"\d+\.\d+|[A-Za-z\dÀ-ÖØ-öø-ӿ]+[+#]*|(?P<han>[^\W\0-ӿ]+)")
_CLASS_TABLE = CHARACTER_CLASSES.tobytes()
_JOINING_CLASS = re.compile(
    f"[{re.escape(bytes([*CLASSES_WITH_RULES, *REPEATED_CLASSES]).decode())}]"
)
_IS_JOINED = bytes(code >= constraints.JOINED for code in range(256))
_JOINED_RUN, _CRLF = re.compile(b"\1+\0"), re.compile("\r\n")


def decode_text(text: Text) -> str:
    """Return `text` as a str. Bytes must be UTF-8."""
    if isinstance(text, str):
        return text
    if not isinstance(text, bytes | bytearray):
        raise TypeError(
            f"expected a str or bytes, not {type(text).__name__}; convert or drop such values"
        )
    try:
        return text.decode()
    except UnicodeDecodeError:
        raise InputError("the bytes are not UTF-8; decode them first, as with gb18030") from None


def iter_nonblank_lines(file: File) -> Iterator[tuple[int, str]]:
    """Yield the number and the stripped text of each line of `file` that is not blank."""
    if isinstance(file, str | os.PathLike):
        os.stat(file)  # programs written for jieba catch FileNotFoundError
        lines = iter_numbered_lines(read_blocks(file, flag="open(path, encoding=...)"))
    else:
        texts = map(decode_text, file)
        lines = enumerate((line for text in texts for line in text.splitlines() or [""]), 1)
    for number, line in lines:
        if stripped := line.removeprefix(BOM).strip("\x1a").strip():
            yield number, stripped


def _parse_entry(line: str) -> Entry:
    """Parse `word [frequency] [tag]`, or TAB-separated columns. As in jieba, no line is invalid."""
    if "\t" in line:
        word, *cells = line.split("\t")
        fields = " ".join(cells).split()
        frequency = next((int(f) for f in fields if f.isdecimal() and len(f) <= 18), None)
        return (
            word.strip(),
            frequency,
            next((f for f in fields if f.isascii() and f.isalpha()), None),
        )
    if not (match := _ENTRY.fullmatch(line)) or (not match[2] and _LATIN_PHRASE.fullmatch(line)):
        return line, None, None
    return match[1], int(match[2]) if match[2] else None, match[3]


def _read_entries(file: File) -> list[Entry]:
    return [_parse_entry(line) for _, line in iter_nonblank_lines(file)]


def _find_search_spans(word: str, model: ModelWords, user: UserWords) -> list[Span]:
    """Return the spans that search mode yields before `word`, shortest first.

    They are the known words of two or three characters in it, and the pieces of a compound.
    """
    normalized, listed, known, size = normalize_text(word), user.frequencies, model.words, len(word)
    is_han = min(normalized) >= "一" and normalized.isalpha()
    if is_han:
        pieces = [(0, size, True)]
    else:
        pieces = [(*piece.span(), bool(piece["han"])) for piece in _PIECE.finditer(normalized)]
    spans = []
    for length in range(2, min(size, 4)):
        for first, stop, is_han_piece in pieces:
            for start in range(first, stop - length + 1) if is_han_piece else ():
                end = start + length
                if listed.get(word[start:end], normalized[start:end] in known):
                    spans.append((start, end))
    if is_han:
        # jieba splits a rare name into fragments, and a ranking function scores each of them.
        # Kept whole, the name would weigh less than a query's 什么, so it is counted twice.
        if normalized not in known and word not in listed:
            spans.append((0, size))
        return spans
    spans += [(a, b) for a, b, _ in pieces if 1 < b - a < size and listed.get(word[a:b], True)]
    return sorted({*spans}, key=lambda span: (span[1] - span[0], span[0]))


def _find_all_words(text: str, model: ModelWords, user: UserWords) -> list[str]:
    """Return known words, runs that the rules join, and the remaining characters, by start."""
    spans = model.finder.find_spans(normalize_text(text))
    other_spans = [match.span() for match in _CRLF.finditer(text)] if "\r" in text else []
    if _JOINING_CLASS.search(text.translate(_CLASS_TABLE)) or has_han_decimal(text + "\n"):
        codes = to_code_points(text + "\n")
        rule_constraints = compute_rule_constraints(text + "\n", codes, CHARACTER_CLASSES[codes])
        is_joined = rule_constraints.tobytes().translate(_IS_JOINED)
        spans = [(a, b) for a, b in spans if not (is_joined[a - 1] or is_joined[b - 1])]
        other_spans += [run.span() for run in _JOINED_RUN.finditer(is_joined)]
    if listed := user.frequencies:
        other_spans += user.finder.find_spans(text)
        spans = [(start, end) for start, end in spans if listed.get(text[start:end], True)]
    words: list[str] = []
    covered = 0
    for start, end in sorted({*spans, *other_spans}) if other_spans else spans:
        if start > covered:
            words += text[covered:start]
        words.append(text[start:end])
        if end > covered:
            covered = end
    words += text[covered:]
    return words


def _split_at_name_separators(text: str, ends: list[int]) -> list[int]:
    """Return `ends` with each `·` as a token, as in jieba, so that a query matches part by part."""
    return sorted({*ends, *chain(*map(re.Match.span, _NAME_SEPARATOR.finditer(text)))} - {0})


class Tokenizer:
    """A model with a mutable user dictionary. `HMM` and `use_paddle` are ignored."""

    # jieba's cache settings, which have no effect here.
    tmp_dir: Source | None = None
    cache_file: Source | None = None

    def __init__(
        self, dictionary: Source | None = None, *, model: Model | Source | None = None
    ) -> None:
        self.dictionary, self._model = dictionary, model
        self.user_words = UserWords()
        """`set_dictionary` replaces this object, so each call reads the attribute only once."""
        self.FREQ = _Frequencies(self)
        if dictionary is not None:
            self.set_dictionary(dictionary)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_user" in state:  # a pickle from hmmseg 0.2.0
            state["user_words"] = state.pop("_user").migrate()
            state["user_words"].tags = state.pop("user_word_tag_tab")
            if state["_model"] in (None, "default"):
                state["_model"] = "pku"
        vars(self).update(state)

    def __repr__(self) -> str:
        return f"<Tokenizer dictionary={self.dictionary!r}>"

    @cached_property
    def segmenter(self) -> Segmenter:
        """The segmenter, whose model is loaded at first use."""
        return Segmenter(self._model)

    @property
    def model_words(self) -> ModelWords:
        """The vocabulary of the current model."""
        return get_model_words(self.segmenter.model)

    @property
    def user_word_tag_tab(self) -> dict[str, str]:
        """The tag of each entry that has one."""
        return self.user_words.tags

    @user_word_tag_tab.setter
    def user_word_tag_tab(self, tags: dict[str, str]) -> None:
        self.user_words.tags = tags

    @property
    def total(self) -> int:
        """The sum that frequencies are relative to."""
        return self.user_words.total

    @total.setter
    def total(self, total: int) -> None:
        self.user_words.total = max(1, total)

    @property
    def initialized(self) -> bool:
        """Whether the model is loaded. As in jieba, assigning False discards the added words."""
        return "segmenter" in vars(self)

    @initialized.setter
    def initialized(self, is_initialized: bool) -> None:
        if is_initialized:
            self.initialize()
        else:
            self._replace_entries(self.dictionary)
            vars(self).pop("segmenter", None)

    def initialize(self, dictionary: Source | None = None) -> None:
        """Load the model now."""
        if dictionary and dictionary != self.dictionary:
            self.set_dictionary(dictionary)
        _ = self.segmenter

    check_initialized = initialize

    def set_model(self, model: Model | Source | None) -> None:
        """Use another of hmmseg's models. Added words are kept."""
        self.segmenter, self._model = Segmenter(model), model

    def cut(
        self, sentence: Text, cut_all: bool = False, HMM: bool = True, use_paddle: bool = False
    ) -> Generator[str]:
        """Yield words and whitespace. `cut_all` yields every known word, though they overlap."""
        yield from self.lcut(sentence, cut_all)

    def lcut(
        self, sentence: Text, cut_all: bool = False, HMM: bool = True, use_paddle: bool = False
    ) -> list[str]:
        """Return `cut` as a list."""
        if cut_all:
            return _find_all_words(decode_text(sentence), self.model_words, self.user_words)
        return self.segment_text(sentence, self.user_words)

    def cut_for_search(self, sentence: Text, HMM: bool = True) -> Generator[str]:
        """Like `cut`, with the words inside a long word placed before it."""
        yield from self.lcut_for_search(sentence)

    def lcut_for_search(self, sentence: Text, HMM: bool = True) -> list[str]:
        """Return `cut_for_search` as a list."""
        user, model, terms = self.user_words, self.model_words, []
        known = model.words
        for word in self.segment_text(sentence, user):
            if len(word) > 2 or (len(word) == 2 and word not in known):
                for start, end in _find_search_spans(word, model, user):
                    terms.append(word[start:end])
            terms.append(word)
        return terms

    def tokenize(
        self, unicode_sentence: Text, mode: str = "default", HMM: bool = True
    ) -> Generator[tuple[str, int, int]]:
        """Yield (word, start, end). Any `mode` but the default is that of `cut_for_search`."""
        user, offset = self.user_words, 0
        model = None if mode == "default" else self.model_words
        for word in self.segment_text(unicode_sentence, user):
            if model and (len(word) > 2 or (len(word) == 2 and word not in model.words)):
                for start, end in _find_search_spans(word, model, user):
                    yield word[start:end], offset + start, offset + end
            yield word, offset, (offset := offset + len(word))

    def add_word(self, word: Text, freq: int | str | None = None, tag: str | None = None) -> None:
        """Add an entry. Without `freq` it joins any words that spell it; `freq=0` bans it."""
        word, frequency = decode_text(word), None if freq is None else int(freq)
        if frequency and frequency < 0:
            raise OptionError(f"freq={freq} for {quote_text(word)} is negative; use 0 or more")
        self.user_words.add(word, frequency, tag)

    def del_word(self, word: Text) -> None:
        """Ban a word."""
        self.add_word(word, 0)

    def suggest_freq(self, segment: Text | Iterable[Text], tune: bool = False) -> int:
        """Return a frequency that joins a word, or splits one given in parts. `tune` sets it."""
        user = self.user_words
        if isinstance(segment, str | bytes):
            parts: tuple[str, ...] = (decode_text(segment),)
        else:
            parts = tuple(map(decode_text, segment))
        word, model = "".join(parts), self.model_words
        if len(parts) > 1:
            if tune:
                user.add(word, 0, parts=parts)
            return 0
        frequency = max(DEFAULT_FREQUENCY, user.get_frequency(word, model))
        for rival in (self.segment_text(word, user), word):  # its tokens, and its characters
            if len(rival) > 1:
                frequency = max(
                    frequency, int(exp(user.score_words(rival, model)) * user.total) + 2
                )
        if tune:
            user.frequencies[word] = frequency
            user.add(word, None)
        return frequency

    def load_userdict(self, f: File) -> None:
        """Add the entries of a path or an open file: `word [freq] [tag]` on each line."""
        self.user_words.add_file(_read_entries(f))

    def set_dictionary(self, dictionary_path: Source) -> None:
        """Replace all entries with those of a file. The model's vocabulary is unaffected."""
        self._replace_entries(dictionary_path)

    def _replace_entries(self, path: Source | None) -> None:
        user = UserWords()
        if path is not None:
            user.add_file(_read_entries(path))
        self.dictionary, self.user_words = path, user

    def segment_text(self, sentence: Text, user: UserWords) -> list[str]:
        """Return the tokens of jieba's default mode, with the entries of `user`."""
        text, engine = decode_text(sentence), self.segmenter.engine
        if short := engine.short.compute_edges(text):
            ends = find_short_binary_path(SHORT_START, short[1])
        else:
            segmentation = engine.segment_batch([text]).segmentation
            ends = (segmentation.is_boundary.nonzero()[0] + 1).tolist()
        if "·" in text or "・" in text or "‧" in text:
            ends = _split_at_name_separators(text, ends)
        if entry_spans := user.finder.find_spans(text):

            def get_edges() -> Array:
                if short:
                    return short[1]
                codes = segmentation.codes
                lattice = engine.decoder.build_lattice(codes, segmentation.boundary_constraints)
                return lattice.compute_edges(0, len(codes))

            nats_per_unit = engine.model.scores.inverse_temperature / EDGE_UNITS
            model = get_model_words(engine.model)
            ends = user.apply_entries(text, entry_spans, ends, model, get_edges, nats_per_unit)
        ends.pop()  # the closing line end
        if "\r\n" in text:
            ends = [end for end in ends if text[end - 1 : end + 1] != "\r\n"]
        words, start = [], 0
        for end in ends:
            words.append(text[start : (start := end)])
        return user.split_banned(words, engine.decoder)


class _Frequencies(Mapping[str, int]):
    """A read-only view of the user's frequencies and of the model's estimated ones."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def __getitem__(self, word: str) -> int:
        user = self._tokenizer.user_words
        frequency = user.get_frequency(word, self._tokenizer.model_words)
        if not frequency and word not in user.frequencies:
            raise KeyError(word)
        return frequency

    def __iter__(self) -> Iterator[str]:
        tokenizer = self._tokenizer
        words = chain(tokenizer.user_words.frequencies, sorted(tokenizer.model_words.words))
        return iter(dict.fromkeys(words))

    def __len__(self) -> int:
        return len(self._tokenizer.model_words.words.union(self._tokenizer.user_words.frequencies))
