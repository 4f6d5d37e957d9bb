"""Chinese word segmentation by hidden Markov model.

>>> import hmmseg
>>> hmmseg.cut("我们在图书馆学习")
['我们', '在', '图书馆', '学习']

Names load on first use: segmenting never imports training, and `--help` never imports numpy.
"""

from hmmseg.errors import HmmsegError, InputError, ModelError, OptionError
lazy from hmmseg import hmm
lazy from hmmseg.corpus.sentences import split_sentences
lazy from hmmseg.discovery.active_learning import select
lazy from hmmseg.discovery.new_words import discover, discover_for_review
lazy from hmmseg.engine.entities import Entity
lazy from hmmseg.engine.tokens import Token
lazy from hmmseg.evaluation.entity_metrics import EntityScores
lazy from hmmseg.evaluation.evaluator import evaluate
lazy from hmmseg.evaluation.metrics import Scores
lazy from hmmseg.model.storage import Model
lazy from hmmseg.segmenter import Segmenter, cut
lazy from hmmseg.teacher.training import train_teacher as train_teacher
lazy from hmmseg.training.pipeline import train
lazy from hmmseg.vectorization.document_term_matrix import DocumentTermMatrix

__version__ = "0.3.0"
__all__ = [
    "DocumentTermMatrix",
    "Entity",
    "EntityScores",
    "HmmsegError",
    "InputError",
    "Model",
    "ModelError",
    "OptionError",
    "Scores",
    "Segmenter",
    "Token",
    "cut",
    "discover",
    "discover_for_review",
    "evaluate",
    "hmm",
    "select",
    "split_sentences",
    "train",
]


def __dir__() -> list[str]:
    """Omit `train_teacher`, as `__all__` does: listing the names must not import torch."""
    return __all__
