import numpy as np
import pytest

from hmmseg.keywords.candidates import factorize_keys


@pytest.mark.parametrize("count", [0, 30, 5000])
def test_keys_are_numbered_by_first_occurrence(count):
    # Many keys differ only in the low bits, which the fast sort replaces by indices.
    high, low = np.random.default_rng(0).integers(9, size=(2, count), dtype=np.uint64)
    keys = high << np.uint64(60) | low
    distinct = [*dict.fromkeys(keys.tolist())]
    first_indices, ids = factorize_keys(keys)
    assert first_indices.tolist() == [*map(keys.tolist().index, distinct)]
    assert ids.tolist() == [*map(distinct.index, keys.tolist())]
