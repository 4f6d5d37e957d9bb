"""The module that pickles from hmmseg 0.2.0 name for `WordList`."""

from hmmseg.corpus.word_lists import WordList

__all__ = ["WordList"]
