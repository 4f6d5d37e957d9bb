import numpy as np
import pytest

from hmmseg.tables.hashing import HashTable, SpanHasher


@pytest.mark.parametrize("count", [0, 1, 2, 7, 5000])
@pytest.mark.parametrize("shift", [0, 48])
def test_every_key_is_found_and_no_other(count, shift):
    keys = np.arange(1, 2 * count + 2, dtype=np.uint64) << np.uint64(shift)
    table = HashTable.build(keys[:count], np.arange(10, count + 10))
    assert table.get(keys).tolist() == [*range(10, count + 10)] + [0] * (count + 1)
    assert table.items()[0].tolist() == keys[:count].tolist()


def test_spans_share_a_key_exactly_when_they_are_equal():
    codes = np.random.default_rng(0).integers(0, 3, 60, dtype=np.uint32)
    starts, ends = np.triu_indices(61, 1)
    spans = [tuple(codes[start:end]) for start, end in zip(starts, ends, strict=True)]
    keys = SpanHasher(codes).compute_keys(starts, ends).tolist()
    assert len(set(spans)) == len(set(keys)) == len(set(zip(spans, keys, strict=True)))
