import math
import random
from collections import Counter

import numpy as np
import pytest

from hmmseg.corpus.reader import read_corpora
from hmmseg.model import idf as training
from hmmseg.model.idf import Idf, hash_words
from hmmseg.model.storage import pack_part
from hmmseg.progress import ignore_progress
from hmmseg.tables.archive import unpack_arrays


def learned(lines, max_bytes=math.inf, batch=70):
    batches = (
        text
        for first in range(0, len(lines), batch)
        for text in read_corpora(
            lines[first : first + batch], None, "utf-8", False, ignore_progress
        )
    )
    return training.estimate_idf(((text.codes, text.is_boundary) for text in batches), max_bytes)


def values(idf, words):
    return idf.get_values(hash_words(words))


@pytest.fixture(scope="module")
def lines():
    rng = random.Random(1)
    words = [f"词{number}" for number in range(3000)]
    weights = [1 / rank for rank in range(1, 3001)]
    return [[*rng.choices(words, weights, k=rng.randint(1, 30)), " "] for _ in range(1000)]


def test_a_word_counts_once_in_each_line(lines, monkeypatch):
    monkeypatch.setattr(training, "_CHUNK_LENGTH", 500)
    counts = Counter(word for line in lines for word in set(line) - {" "})
    expected = [math.log(1001 / count) for count in [*counts.values(), 1]]
    found = values(learned([*lines, [], []]), [*counts, "没见过"])
    assert found == pytest.approx(expected, abs=0.07)


def test_case_width_and_script_are_one_word():
    idf = learned([["NBA", "图书馆"], ["nba", "圖書館"], ["Ｎｂａ"], *[["的"]] * 8])
    assert values(idf, ["NbA", "图书馆"]) == pytest.approx(np.log([4, 6]), abs=0.07)


@pytest.mark.parametrize("limit", [800, 1000, 2000, 5000])
def test_the_commonest_words_stay_within_the_size(lines, limit):
    whole, packed = learned(lines), pack_part(learned(lines, limit))
    assert packed.nbytes <= limit < pack_part(whole).nbytes
    small = Idf.from_arrays(unpack_arrays(packed))
    kept = np.isin(whole.keys, small.keys)
    assert kept.any() == (limit > 800)
    assert whole.levels[:-1][kept].max(initial=0) <= whole.levels[:-1][~kept].min()
    assert small.levels[-1] == whole.levels[:-1][~kept].min()


def test_no_text_gives_a_usable_table():
    assert values(learned([]), ["词"]) > 0


def test_identifiers_have_no_entry():
    identifiers = ["13812345678", "１３９１２３４５６７８", "li@example.com"]
    idf = learned([["电话号码", "2024", *identifiers]] * 3 + [["其他"]] * 20)
    assert len(idf.keys) == 3
    assert np.all(values(idf, identifiers) == idf.highest)
