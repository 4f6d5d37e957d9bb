import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from hmmseg import ModelError, OptionError
from hmmseg.corpus.reader import Corpus
from hmmseg.teacher import inference
from hmmseg.teacher.inference import Teacher
from hmmseg.teacher.network import read_header, read_tensors
from hmmseg.teacher.training import train_teacher
from hmmseg.text.characters import to_code_points
from tests.conftest import SAMPLE, SAMPLE_GOLD, write

FILE = "teacher.safetensors"


def test_it_learns_cuts_and_parts_of_speech(teacher):
    reader, sentences = Teacher(teacher), list(Corpus(SAMPLE))
    pairs = [pair for s in sentences for pair in zip(s.words, s.tags, strict=True)]
    codes = to_code_points("".join("".join(s.words) + "\n" for s in sentences))
    tags, parts = (column[codes != ord("\n")] for column in reader.predict_scores(codes))
    expected = "".join("S" if len(w) == 1 else "B" + "M" * (len(w) - 2) + "E" for w, _ in pairs)
    assert np.mean([a == "MEBS"[b] for a, b in zip(expected, tags.argmax(1), strict=True)]) > 0.85
    expected = [tag for word, tag in pairs for _ in word]
    assert np.mean([a == reader.tags[b] for a, b in zip(expected, parts, strict=True)]) > 0.7


def test_integers_read_as_floats_do(teacher, monkeypatch):
    codes, probabilities = to_code_points("我们在图书馆学习中文。\n孩子们在公园里\n"), []
    for integers in (True, False):
        monkeypatch.setattr(inference, "has_integer_instructions", lambda use=integers: use)
        probabilities.append(np.exp(Teacher(teacher).predict_scores(codes).tags.astype(float)))
    assert 0 < np.abs(probabilities[0] - probabilities[1]).max() < 0.05


def test_an_interrupted_run_resumes_to_the_same_weights(encoder):
    settings, steps = {"encoder": encoder, "epochs": 6}, []

    def stop(stage, done, total):
        if stage == "fine-tuning" and done == 3:
            raise KeyboardInterrupt

    def note(stage, done, total):
        steps.extend([done] * (stage == "fine-tuning"))

    train_teacher(SAMPLE, "whole", **settings)
    with pytest.raises(KeyboardInterrupt):
        train_teacher(SAMPLE, "stopped", progress=stop, **settings)
    with pytest.raises(ModelError, match="no finished teacher"):
        Teacher("stopped")
    for _ in range(2):  # the second run finds it finished
        train_teacher(SAMPLE, "stopped", progress=note, **settings)
    assert steps == [3, 4, 5]
    assert os.listdir("stopped") == [FILE]
    whole, resumed = (read_tensors(f"{directory}/{FILE}") for directory in ("whole", "stopped"))
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)

    # The checkpoint of another corpus is of no use.
    with pytest.raises(KeyboardInterrupt):
        train_teacher(SAMPLE, "other", progress=stop, **settings)
    train_teacher(SAMPLE_GOLD, "other", progress=note, **settings)
    assert steps[3] == 0
    assert Teacher("other").tags == []


def test_a_corpus_of_single_characters_trains_only_the_labels(encoder):
    sentences = [[*zip("我们在北京", ["O", "O", "O", "B-LOC", "I-LOC"], strict=True)]]
    train_teacher(sentences, "labels", encoder=encoder, epochs=3)
    weights = read_tensors(f"labels/{FILE}")["heads.weight"]
    assert not weights[:4].any()
    assert weights[4:].any()


def test_the_header_has_fallback_tokens_and_no_path(encoder):
    run = train_teacher([["我们", "学习"]], "small", encoder=encoder, layers=1, epochs=1)
    header = read_header(f"small/{FILE}")
    assert (run["layers"], run["encoder"]) == (1, encoder.name)
    assert str(encoder.parent) not in str(header)
    assert header["tokens"]["“"] == header["tokens"]['"']
    assert header["tokens"]["N"] == header["tokens"]["n"]


def test_the_hosts_random_numbers_stay_as_they_were(encoder, teacher):
    before = torch.get_rng_state()
    train_teacher(SAMPLE, "small", encoder=encoder, epochs=1)
    Teacher(teacher)
    assert torch.equal(torch.get_rng_state(), before)


def test_bad_settings_and_files(encoder, teacher):
    with pytest.raises(OptionError, match="has 2 layers"):
        train_teacher(SAMPLE, "small", encoder=encoder, layers=3)
    Path("empty").mkdir()
    with pytest.raises(ModelError, match="cannot load the encoder"):
        train_teacher(SAMPLE, "small", encoder="empty")
    write(f"empty/{FILE}", (teacher / FILE).read_bytes()[:-100])
    with pytest.raises(ModelError, match="truncated or corrupt"):
        Teacher("empty")


def test_an_encoder_with_other_tensor_names_is_refused(encoder):
    weights = Path(shutil.copytree(encoder, "renamed"), "model.safetensors")
    save_file({f"other.{name}": tensor for name, tensor in load_file(weights).items()}, weights)
    with pytest.raises(ModelError, match="has no weights for"):
        train_teacher(SAMPLE, "teacher", encoder="renamed")


def test_an_encoder_without_tokenizer_files_is_refused(encoder):
    shutil.copytree(encoder, "bare", ignore=shutil.ignore_patterns("vocab.txt"))
    with pytest.raises(ModelError, match="tokenizer"):
        train_teacher(SAMPLE, "teacher", encoder="bare")


@pytest.mark.parametrize("architecture", ["DistilBert", "ModernBert"])
def test_other_architectures_train_and_load_with_fewer_layers(encoder, architecture):
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    settings = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
    settings |= {"hidden_dim" if architecture == "DistilBert" else "intermediate_size": 32}
    ids = dict.fromkeys([f"{name}_token_id" for name in ("pad", "bos", "eos", "cls", "sep")], 0)
    config = getattr(transformers, f"{architecture}Config")(
        vocab_size=len(tokenizer), **settings, **ids
    )
    transformers.AutoModel.from_config(config).save_pretrained("encoder")
    tokenizer.save_pretrained("encoder")
    assert train_teacher(SAMPLE, "teacher", encoder="encoder", layers=2, epochs=2)["layers"] == 2
    scores = Teacher("teacher").predict_scores(to_code_points("我们学习\n")).tags[:-1]
    assert np.exp(scores.astype(float)).sum(axis=1) == pytest.approx(1, abs=0.01)
    assert np.ptp(scores) > 0


def test_new_terms_are_recorded_without_training_again(encoder):
    stages = []
    train_teacher(SAMPLE, "teacher", encoder=encoder, epochs=1)
    settings = {"terms": "internal use", "progress": lambda stage, *_: stages.append(stage)}
    train_teacher(SAMPLE, "teacher", encoder=encoder, epochs=1, **settings)
    assert "fine-tuning" not in stages
    assert Teacher("teacher").run["terms"] == ["internal use"]
