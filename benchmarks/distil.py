"""`python -m benchmarks.distil CORPUS RAW` distils with a teacher that takes no time."""

import sys
from unittest.mock import patch

import numpy as np

import hmmseg
from hmmseg.teacher.scores import TeacherScores


class _Noise:
    """Random scores leave more for the tables to learn than a real teacher's do."""

    def __init__(self) -> None:
        self.tags, self.run, self._random = ["n", "v"], {}, np.random.default_rng(0)

    def predict_scores(self, codes: np.ndarray) -> TeacherScores:
        tags = -self._random.random((len(codes), 4), np.float32) * 4
        return TeacherScores(tags, self._random.integers(2, size=len(codes), dtype=np.int16))


if __name__ == "__main__":
    with patch("hmmseg.training.pipeline._load_teacher", return_value=_Noise()):
        hmmseg.train(sys.argv[1], refine=True, raw=sys.argv[2], teacher="noise", max_size=20)
