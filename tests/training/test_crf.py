import numpy as np
import pytest

from hmmseg.corpus.reader import read_corpora
from hmmseg.progress import ignore_progress
from hmmseg.training.crf import calibrate_scores, compute_validation_f1
from hmmseg.training.dataset import TrainingDataset


@pytest.mark.parametrize("overstated", [1, 2, 4])
def test_calibration_undoes_overstated_odds(overstated):
    """Three lines in four are one word, and the scores claim those odds to some power."""
    corpus = ([["甲乙"]] * 3 + [["甲", "乙"]]) * 25
    dataset = TrainingDataset(read_corpora(corpus, None, "utf-8", False, ignore_progress))
    batch = dataset.get_batch(np.arange(300))
    scores = np.zeros((300, 8), np.float32)
    scores[::3, 0::2] = overstated * np.log(3)
    assert calibrate_scores(scores, batch) == pytest.approx(1 / overstated, rel=0.08)
    assert compute_validation_f1(scores, batch) == pytest.approx(2 * 75 / (125 + 100))
