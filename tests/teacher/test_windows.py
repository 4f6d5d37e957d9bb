import random

import numpy as np

from hmmseg.teacher.windows import WIDTH, Windows
from hmmseg.text.characters import to_code_points


def build_batches(text, size=200):
    windows = Windows(to_code_points(text))
    return [windows.build_batch(group) for group in windows.group_by_length(size)]


def list_windows(text):
    rows = (row[filled] for b in build_batches(text) for row, filled in zip(*b[:2], strict=True))
    return ["".join(text[i] for i in row) for row in sorted(rows, key=min)]


def test_each_character_is_owned_once_and_no_window_holds_two_lines():
    rng = random.Random(0)
    for _ in range(100):
        weights = [100, rng.choice([0, 9]), rng.choice([0, 3]), 2, rng.choice([0, 1])]
        text = "".join(rng.choices("字，。 \n", weights, k=rng.randrange(400))) + "\n"
        lines = np.cumsum([c == "\n" for c in text])
        owned = []
        for batch in build_batches(text):
            assert batch.positions.shape[1] <= WIDTH
            assert (lines[batch.positions] == lines[batch.positions[:, :1]])[batch.filled].all()
            owned += batch.positions[batch.owned].tolist()
        assert sorted(owned) == [i for i, c in enumerate(text) if not c.isspace()]


def test_a_sentence_end_is_a_better_break_than_a_later_comma():
    first, rest = "甲" * 30 + "。", "乙" * 20 + "，" + "丙" * 20
    assert list_windows(first + rest + "\n") == [first, rest]


def test_windows_overlap_where_there_is_no_punctuation():
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 100)))
    first, second = list_windows(text + "\n")
    assert first[-16:] == second[:16]
