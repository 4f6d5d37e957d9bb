"""The bundled stop word list, which `models/build_stop_words.py` derives from tagged text."""

import os

from hmmseg.text.characters import DATA_DIRECTORY

DEFAULT_STOP_WORDS_PATH = os.path.join(DATA_DIRECTORY, "stop_words.txt")


def load_default_stop_words() -> list[str]:
    """Return the Chinese function words, in simplified and traditional characters."""
    with open(DEFAULT_STOP_WORDS_PATH, encoding="utf-8") as file:
        return file.read().split()
