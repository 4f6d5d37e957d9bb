"""Migration of pickles from hmmseg 0.2.0, which refer to both rankers in this module."""

from typing import Any

from hmmseg.jieba.analyse.textrank import TextRank
from hmmseg.jieba.analyse.tfidf import TFIDF as CurrentTFIDF

__all__ = ["TFIDF", "TextRank"]


class TFIDF(CurrentTFIDF):
    """Converts the pickled attributes, in which an empty `idf_freq` meant the model's IDF."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        idf_by_word, median_idf = state.pop("idf_freq", None), state.pop("median_idf", None)
        vars(self).update(state)
        if idf_by_word:
            self.idf_freq = idf_by_word
        if median_idf:
            self._default_idf = median_idf
