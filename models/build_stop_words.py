"""Write hmmseg/data/stop_words.txt from tagged text.

`python -m models.build_stop_words DIRECTORY` reads the `word/tag` files `DIRECTORY/*.txt.gz`, one
per genre. A stop word has mostly grammatical tags and is frequent in most genres, so that a term
of one genre does not qualify through tagging errors.
"""

import gzip
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from hmmseg.corpus.stop_words import DEFAULT_STOP_WORDS_PATH
from hmmseg.text.characters import get_normalization_string

# Groups of Peking University's tags, and the minimum median frequency per million words.
MIN_FREQUENCIES = {
    ("u", "p", "c", "r", "y", "e"): 4,  # closed classes
    ("u", "p", "c", "r", "y", "e", "d"): 20,  # with adverbs
    ("u", "p", "c", "r", "y", "e", "d", "f", "m", "q"): 100,  # with locatives and quantities
}
MIN_TAG_FRACTION = 0.6
# Copulas, modals and light verbs are tagged `v` like other verbs. Only frequency identifies them.
MIN_VERB_FREQUENCY = 800
MIN_SPELLING_COUNT = 3
HAN_WORD = re.compile("[一-鿿]{1,4}")


def derive_stop_words(genres: Iterable[Counter[str]]) -> list[str]:
    """Return the sorted stop words in every attested script, given `word/tag` counts by genre."""
    normalization = get_normalization_string()
    tags: defaultdict[str, Counter[str]] = defaultdict(Counter)
    spellings: Counter[str] = Counter()
    frequencies: list[Counter[str]] = []
    for tokens in genres:
        frequencies.append(Counter())
        scale = 1e6 / tokens.total()
        for token, count in tokens.items():
            spelling, _, tag = token.rpartition("/")
            if HAN_WORD.fullmatch(spelling):
                word = spelling.translate(normalization)
                spellings[spelling] += count
                tags[word][tag] += count
                frequencies[-1][word] += count * scale

    def is_stop_word(word: str) -> bool:
        frequency = median(genre[word] for genre in frequencies)
        min_tag_count = MIN_TAG_FRACTION * tags[word].total()
        if frequency >= MIN_VERB_FREQUENCY and not any(
            tag[0] in "na" for tag, _ in tags[word].most_common(1)
        ):
            return True
        return any(
            frequency >= min_frequency and sum(tags[word][tag] for tag in group) >= min_tag_count
            for group, min_frequency in MIN_FREQUENCIES.items()
        )

    return sorted(
        spelling
        for spelling, count in spellings.items()
        if count >= MIN_SPELLING_COUNT and is_stop_word(spelling.translate(normalization))
    )


def count_tokens(path: Path) -> Counter[str]:
    """Count the `word/tag` tokens of a gzipped file."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return Counter(token for line in file for token in line.split())


if __name__ == "__main__":
    paths = sorted(Path(sys.argv[1]).glob("*.txt.gz")) if len(sys.argv) == 2 else []
    if not paths:
        sys.exit("usage: python -m models.build_stop_words DIRECTORY (with *.txt.gz files)")
    words = derive_stop_words(map(count_tokens, paths))
    Path(DEFAULT_STOP_WORDS_PATH).write_text("".join(f"{word}\n" for word in words), "utf-8")
