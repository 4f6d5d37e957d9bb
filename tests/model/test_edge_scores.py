import numpy as np

from hmmseg import Model
from hmmseg.model import edge_scores
from hmmseg.text.characters import to_code_points
from tests.conftest import SAMPLE, untagged


def test_lookups_filtered_by_flags_find_every_ngram(monkeypatch):
    table = Model.load("pku").scores
    text = "".join(f"{untagged(line)}\n" for line in SAMPLE.read_text("utf-8").splitlines()) * 2
    symbols = table.alphabet.to_symbols(to_code_points(text))
    filtered = table.compute_edges(symbols, 3, len(text))
    monkeypatch.setattr(edge_scores, "_MIN_FILTERED_LENGTH", len(text))
    np.testing.assert_array_equal(filtered, table.compute_edges(symbols, 3, len(text)))
