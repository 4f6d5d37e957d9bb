"""jieba's keyword rankers, and its analyzer for Whoosh. `Segmenter.keywords` also finds phrases."""

from hmmseg.corpus.files import Source
from hmmseg.jieba.analyse.textrank import TextRank
from hmmseg.jieba.analyse.tfidf import TFIDF
lazy from hmmseg.jieba.analyse.analyzer import ChineseAnalyzer as ChineseAnalyzer  # needs Whoosh

__all__ = [
    "TFIDF",
    "TextRank",
    "default_textrank",
    "default_tfidf",
    "extract_tags",
    "set_idf_path",
    "set_stop_words",
    "textrank",
    "tfidf",
]

default_tfidf = TFIDF()
default_textrank = TextRank()
# As in jieba, these two functions shadow the submodules of the same names.
extract_tags = tfidf = default_tfidf.extract_tags
textrank = default_textrank.textrank
set_idf_path = default_tfidf.set_idf_path


def set_stop_words(stop_words_path: Source) -> None:
    """Add the lines of a file to the stop words of both rankers."""
    default_tfidf.set_stop_words(stop_words_path)
    default_textrank.set_stop_words(stop_words_path)
