"""A teacher's scores for each character, and their weight against a model's scores."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from hmmseg.arrays import Floats, Ints
from hmmseg.model.edge_scores import EDGE_UNITS, ScoreTable

# Both weights are on calibrated log probabilities. The two are correlated, so they sum to about 1.
_TABLE_WEIGHT = 0.5
_NETWORK_WEIGHT = 0.6
# A floor on log probabilities, so that the table can override a confident network.
_MIN_LOG_PROBABILITY = -12


class TeacherScores(NamedTuple):
    """A teacher's output for each character of a text."""

    tags: Floats
    """(N, 4) log probabilities of `TAGS`; zeros at whitespace."""
    parts_of_speech: Ints
    """(N,) indices of the teacher's `tags`, or -1."""

    def compute_edge_scores(self, table: ScoreTable, first: int, stop: int) -> Ints:
        """Return (stop - first, 8) edge scores, in the units of the table that they join."""
        tags = np.maximum(self.tags[first:stop], _MIN_LOG_PROBABILITY).astype(np.float32)
        weight = EDGE_UNITS * _NETWORK_WEIGHT / self.compute_inverse_temperature(table)
        return np.tile(np.rint(tags * weight).astype(np.int16), 2)

    def compute_inverse_temperature(self, table: ScoreTable) -> float:
        """Return the factor that calibrates the sum of both scores."""
        return _TABLE_WEIGHT * table.inverse_temperature


class TeacherScorer(Protocol):
    """A teacher, as the code that needs no torch sees it."""

    tags: list[str]
    run: dict[str, Any]

    def predict_scores(self, codes: Ints) -> TeacherScores:
        """Score a text that ends with a line end."""
