import pytest

from hmmseg import jieba


@pytest.fixture
def tokenizer():
    """The `pku` model never changes, so tests may assert its exact words."""
    return jieba.Tokenizer(model="pku")
