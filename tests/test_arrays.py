import itertools

import pytest

from hmmseg.arrays import iter_size_batches


def test_a_batch_closes_when_it_reaches_the_limit():
    batches = iter_size_batches(["ab", "c", "defg", "h", "i"], len, 3)
    assert list(batches) == [["ab", "c"], ["defg"], ["h", "i"]]


def test_empty_items_fill_a_batch():
    assert next(iter_size_batches(itertools.repeat(""), len, 3)) == [""] * 3


def test_the_items_before_an_error_are_yielded_first():
    batches = iter_size_batches(map(int, "12x"), abs, 100)
    assert next(batches) == [1, 2]
    with pytest.raises(ValueError, match="invalid literal"):
        next(batches)
