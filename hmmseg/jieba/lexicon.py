"""Migration of pickles from hmmseg 0.2.0, which refer to `WordFinder` in this module."""


class WordFinder:
    """Receives the pickled index, which is discarded and rebuilt from the entries."""
