"""Hidden Markov models with any number of states, independent of text."""

from hmmseg.hmm.discrete import DiscreteHmm
from hmmseg.hmm.kernels import (
    BackwardTable,
    Expectations,
    Path,
    backward,
    forward,
    forward_backward,
    viterbi,
)

__all__ = [
    "BackwardTable",
    "DiscreteHmm",
    "Expectations",
    "Path",
    "backward",
    "forward",
    "forward_backward",
    "viterbi",
]
