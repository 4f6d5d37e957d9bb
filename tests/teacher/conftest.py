import pytest
import torch
import transformers

from hmmseg.teacher.training import train_teacher
from tests.conftest import SAMPLE, write


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A BERT of two small layers with random weights, which knows the sample's characters."""
    directory = tmp_path_factory.mktemp("encoder")
    characters = sorted(set(SAMPLE.read_text("utf-8").lower() + '",') - set(" \n“”"))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    write(directory / "vocab.txt", "\n".join(tokens))
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=96,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=96,
        max_position_embeddings=64,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(directory)
    return directory


@pytest.fixture(scope="session")
def teacher(encoder, tmp_path_factory):
    directory = tmp_path_factory.mktemp("teacher")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "hmmseg.teacher.training._LEARNING_RATE", 2e-3
        )  # this encoder starts from nothing
        train_teacher([SAMPLE] * 20, directory, encoder=encoder, epochs=25)
    return directory
