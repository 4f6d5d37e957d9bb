"""An analyzer for the Whoosh search library, which must be installed."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from whoosh import analysis  # type: ignore
from whoosh.lang.porter import stem  # type: ignore

from hmmseg import jieba

STOP_WORDS = analysis.STOP_WORDS | {"的", "了", "和"}


class ChineseTokenizer(analysis.Tokenizer):  # type: ignore[misc]
    """The words of jieba's search mode, without punctuation and lone letters or digits."""

    def __call__(self, text: str, **settings: Any) -> Iterator[Any]:
        """A token's position is its offset, as jieba has it, since parts overlap their word."""
        token = analysis.Token()  # Whoosh's tokenizers reuse one
        for word, start, end in jieba.tokenize(text, "search"):
            if any(map(str.isalnum, word)) and (len(word) > 1 or not word.isascii()):
                token.text = token.original = word
                token.pos, token.startchar, token.endchar = start, start, end
                yield token


def ChineseAnalyzer(
    stoplist: Collection[str] | None = STOP_WORDS,
    minsize: int = 1,
    stemfn: Callable[[str], str] = stem,
    cachesize: int = 50000,
) -> Any:
    """Tokenize, lowercase, remove stop words, and stem English."""
    return analysis.CompositeAnalyzer(
        ChineseTokenizer(),
        analysis.LowercaseFilter(),
        analysis.StopFilter(stoplist, minsize),
        analysis.StemFilter(stemfn, cachesize=cachesize),
    )
