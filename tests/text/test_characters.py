import random

import numpy as np
import pytest

from hmmseg.text.characters import slice_spans, to_code_points


@pytest.mark.parametrize("alphabet", ["\0\1a中", "\0\1\ufffe\uffff\U00010000\U00010001\ud800"])
def test_shared_strings_equal_plain_slices(alphabet):
    rng = random.Random(0)
    text = "".join(rng.choices(alphabet, k=3000)) + "\n"
    starts = np.array(rng.choices(range(2990), k=5000))
    ends = starts + rng.choices(range(1, 8), k=5000)
    expected = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    assert slice_spans(text, to_code_points(text), starts, ends) == expected
