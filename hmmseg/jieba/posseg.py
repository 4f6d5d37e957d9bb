"""Words with their parts of speech, under jieba's names."""

import unicodedata
from collections import ChainMap
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from hmmseg import jieba
from hmmseg.arrays import Ints
from hmmseg.engine.entities import tag_and_find_spans
from hmmseg.engine.pipeline import Engine
from hmmseg.jieba.dictionary import get_model_words
from hmmseg.jieba.tokenizer import Text
from hmmseg.text.characters import pack_words
from hmmseg.text.markup import is_markup

# Any other tag is jieba's once it is in lower case.
_FLAGS = {
    "w": "x", "nx": "nz", "Bg": "b", "Yg": "y",
    "NOUN": "n", "PROPN": "nz", "VERB": "v", "AUX": "v", "ADJ": "a", "ADV": "d", "ADP": "p",
    "CCONJ": "c", "SCONJ": "c", "CONJ": "c", "PRON": "r", "DET": "r", "NUM": "m", "PART": "k",
    "INTJ": "e", "PUNCT": "x", "SYM": "x", "X": "nz",
}  # fmt: skip
_PARTICLE_TAGS = ("u", "y", "PART", "AUX")
_PARTICLES = {
    "的": "uj", "了": "ul", "着": "uz", "著": "uz", "过": "ug", "過": "ug", "地": "uv", "得": "ud",
    **dict.fromkeys("之所等", "u"),
    **dict.fromkeys("吗嗎呢吧啊呀嘛啦", "y"),
}  # fmt: skip
_LAST_LATIN = "\u024f"


@dataclass(order=True, unsafe_hash=True, repr=False, slots=True)
class pair:
    """A word and its tag, which unpacks as `word, flag`."""

    word: str
    flag: str

    def __iter__(self) -> Iterator[str]:
        return iter((self.word, self.flag))

    def __repr__(self) -> str:
        return f"pair({self.word!r}, {self.flag!r})"

    def __str__(self) -> str:
        return f"{self.word}/{self.flag}"

    def encode(self, encoding: str) -> bytes:
        """Return `word/flag` as bytes."""
        return str(self).encode(encoding)


@lru_cache(1 << 16)
def _translate_tag(word: str, tag: str) -> str:
    """Return jieba's flag. As in jieba, a word that is not Chinese is tagged by its form alone."""
    if not any(map(str.isalnum, word)) or is_markup(word):
        return "x"
    letters = [*filter(str.isalpha, word)]
    if not letters:
        return "m"
    if max(unicodedata.normalize("NFKC", "".join(letters))) <= _LAST_LATIN:
        return "eng"
    if tag in _PARTICLE_TAGS and word in _PARTICLES:
        return _PARTICLES[word]
    return _FLAGS.get(tag, tag.lower())


def _tag_words(engine: Engine, codes: Ints, starts: Ints, ends: Ints) -> list[str]:
    """Return the model's tag for each word, or nr, ns or nt for a word inside an entity."""
    tag_indices, spans = tag_and_find_spans(engine, codes, starts, ends)
    tags = [*map(engine.analyzer.tag_names.__getitem__, tag_indices.tolist())]
    if len(spans.starts):
        # A word that an entity covers only in part, as 美国 does 美国人, keeps its own tag.
        firsts, stops = starts.searchsorted(spans.starts), ends.searchsorted(spans.ends, "right")
        for first, stop, entity_type in np.array([firsts, stops, spans.types]).T.tolist():
            tags[first:stop] = [engine.entity_recognizer.tags[entity_type]] * (stop - first)
    return tags


@lru_cache(4)
def _tag_vocabulary(engine: Engine) -> dict[str, str]:
    """Return the flag that each word of the model has without context."""
    words = sorted(get_model_words(engine.model).words)
    tags = engine.tag_words(*pack_words(words), np.arange(len(words)))
    return dict(zip(words, map(_translate_tag.__wrapped__, words, tags, strict=True), strict=True))


class POSTokenizer:
    """Tags the words of a `Tokenizer`, whose other methods it shares."""

    def __init__(self, tokenizer: jieba.Tokenizer | None = None) -> None:
        self.tokenizer = tokenizer or jieba.Tokenizer()

    def __repr__(self) -> str:
        return f"<POSTokenizer tokenizer={self.tokenizer!r}>"

    def __getattr__(self, name: str) -> Any:
        if name == "tokenizer" or name.startswith("_"):  # as while it is being unpickled
            raise AttributeError(name)
        return getattr(self.tokenizer, name)

    @property
    def word_tag_tab(self) -> ChainMap[str, str]:
        """The flags of the entries and of the model's words. Assigning one overrides the model."""
        tokenizer = self.tokenizer
        return ChainMap(tokenizer.user_word_tag_tab, _tag_vocabulary(tokenizer.segmenter.engine))

    def cut(self, sentence: Text, HMM: bool = True, use_paddle: bool = False) -> Generator[pair]:
        """Yield a pair for each word and each space."""
        yield from self.lcut(sentence)

    def lcut(self, sentence: Text, HMM: bool = True, use_paddle: bool = False) -> list[pair]:
        """Return `cut` as a list."""
        user, engine = self.tokenizer.user_words, self.tokenizer.segmenter.engine
        words = self.tokenizer.segment_text(sentence, user)
        codes, starts, ends = pack_words([*words, "\n"])
        nonblank = np.array([i for i, word in enumerate(words) if not word.isspace()], np.intp)
        tags = iter(_tag_words(engine, codes, starts.take(nonblank), ends.take(nonblank)))
        flags = [_translate_tag(word, "" if word.isspace() else next(tags)) for word in words]
        get_user_tag = user.tags.get
        return [pair(w, get_user_tag(w) or flag) for w, flag in zip(words, flags, strict=True)]


dt = POSTokenizer(jieba.dt)
cut = dt.cut
lcut = dt.lcut
initialize = jieba.initialize
