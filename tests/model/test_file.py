"""Pickles as hmmseg 0.2.0 and earlier wrote them."""

import pickle

import pytest

from hmmseg import Model, ModelError

LOAD = b"c__builtin__\ngetattr\n(chmmseg.model.file\nModel\nVload\ntR"


@pytest.mark.parametrize(
    ("arguments", "expected"), [(b"(Vdefault\nt", "pku"), (b"(t", "pku"), (b"(Vud\nt", "ud")]
)
def test_a_bundled_name_means_the_model_that_had_it(arguments, expected):
    assert pickle.loads(LOAD + arguments + b"R.") is Model.load(expected)


def test_the_old_default_never_becomes_the_new_one(no_entry_points):
    with pytest.raises(ModelError, match=r"earlier hmmseg.*pip install \./models/pku"):
        pickle.loads(LOAD + b"(Vdefault\ntR.")


def test_a_trained_model_opens_whole(sample_model):
    arguments = pickle.dumps((dict(sample_model.arrays), "mine"), 0).removesuffix(b".")
    model = pickle.loads(b"chmmseg.model.file\nModel\n" + arguments + b"R.")
    assert type(model) is Model
    assert (model.name, model.digest) == ("mine", sample_model.digest)
