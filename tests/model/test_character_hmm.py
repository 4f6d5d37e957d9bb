import json

import numpy as np
import pytest
from click.testing import CliRunner

import hmmseg
from hmmseg.cli import info
from hmmseg.model.character_hmm import compute_character_events, spread_edge_bits
from hmmseg.text.characters import to_code_points
from tests.conftest import SAMPLE, untagged


@pytest.mark.parametrize("ngram", [2, 3])
def test_hashed_lookups_equal_binary_search(ngram):
    hmm = hmmseg.train(SAMPLE, ngram=ngram).hmm
    text = "".join(f"{untagged(line)}\n" for line in SAMPLE.read_text("utf-8").splitlines())
    symbols = hmm.alphabet.to_symbols(to_code_points((text + text[::-1] + "鑫a1") * 3))
    events = compute_character_events(symbols, 5, 2500)[:, None] | spread_edge_bits(np.arange(8))
    actual = hmm.compute_edge_probabilities(symbols, 5, 2500)
    np.testing.assert_allclose(actual, hmm.compute_probabilities(events), rtol=1e-5)


def test_the_lowest_order_of_an_ngram_model():
    hmmseg.train([["研究", "生命", "的"], ["研究生", "的"]], ngram=2, smoothing="add-one").save(
        "m.npz"
    )
    tables = json.loads(CliRunner().invoke(info.command, ["m.npz", "--hmm", "--json"]).output)
    assert "lowest order" in tables["notes"][0]
    # B, M, E and S occur 3, 1, 3 and 2 times, plus 1 for each of 5 characters and 15 classes.
    after_boundary = {"B": 23 / 45, "M": 0, "E": 0, "S": 22 / 45}
    assert tables["start"] == tables["transitions"]["E"] == pytest.approx(after_boundary)
    assert tables["transitions"]["B"] == pytest.approx({"B": 0, "M": 21 / 44, "E": 23 / 44, "S": 0})
    assert next(iter(tables["emissions"]["S"].items())) == ("的", pytest.approx(3 / 22))
