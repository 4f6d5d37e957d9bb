"""The options of one training run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

from hmmseg.corpus.files import Source
from hmmseg.corpus.word_lists import WordList
from hmmseg.errors import OptionError
from hmmseg.model.edge_scores import compute_tag_scores
from hmmseg.model.storage import Model
from hmmseg.progress import Progress
from hmmseg.training.smoothing import METHODS


@dataclass(frozen=True)
class TrainingOptions:
    """The validated arguments of `train`, which documents each, with models and lists loaded."""

    ngram: int
    smoothing: str
    format: str | None
    field: str | None
    encoding: str
    join_names: bool
    refine: bool
    lexicons: Sequence[WordList]
    raw: Sequence[Source]
    base: Model | None
    teacher: Source | None
    guide: Model | None
    budget: float | None
    labels: Source | None
    max_size: float | None
    tag_weights: Mapping[str, float]
    terms: str | None
    progress: Progress
    reserved_bytes: float = 0
    """The part of `max_size` that is set aside for a member that is added last."""

    def __post_init__(self) -> None:
        compute_tag_scores(self.tag_weights)  # raises for invalid weights before any long stage
        if self.ngram not in (1, 2, 3):
            raise OptionError(f"ngram is {self.ngram!r}; use 1, 2 or 3")
        if self.smoothing not in METHODS:
            raise OptionError(f"unknown smoothing {self.smoothing!r}; use {', '.join(METHODS)}")
        if self.max_size is not None and not 0 < self.max_size < inf:
            raise OptionError(f"max_size is {self.max_size}; give a positive number of MB")
        if self.budget is not None and not self.budget > 0:
            raise OptionError(f"budget is {self.budget}; give a positive number of millions")
        if self.base and (self.ngram, self.smoothing) != (3, METHODS[0]):
            raise OptionError(
                "--from keeps the HMM of the model that it adapts; "
                "leave out --ngram and --smoothing"
            )
        if self.teacher is not None:
            if not self.raw:
                raise OptionError("--teacher needs unsegmented text to label; give it with --raw")
        elif self.base and self.raw:
            raise OptionError("--from learns from --raw text only through a --teacher; add one")
        elif (self.guide, self.budget, self.labels) != (None, None, None):
            raise OptionError("--guide, --budget and --labels are for a --teacher; add one")

    @property
    def max_bytes(self) -> float:
        """The limit on the size of the model's file, less `reserved_bytes`."""
        return inf if self.max_size is None else self.max_size * 1e6 - self.reserved_bytes

    @property
    def is_multi_pass(self) -> bool:
        """Whether a stage after counting reads the corpus, which must then stay in memory."""
        return bool(self.refine or self.raw or self.base)
