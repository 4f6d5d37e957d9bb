import itertools
import multiprocessing
import os
import pickle
import pickletools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import hmmseg
from hmmseg import ModelError, Segmenter
from hmmseg import segmenter as segmenter_module
from hmmseg.teacher.scores import TeacherScores
from tests.conftest import ROOT, write

ALL_OPTIONS = {
    "dictionary": ["们在图 5 nz"],
    "hints": ["云原生"],
    "stopwords": ["的"],
    "punctuation": False,
    "keep_pos": "n,v",
    "synonyms": ["小组, 团队"],
    "tag_weights": {"S": 0.8},
}
TEXT = "他们在图书馆的云原生小组发表意见。"


def test_the_library_ignores_the_working_directory(sample_model):
    sample_model.save("models/model.npz")
    assert Segmenter().model.installed_name == "default"
    assert hmmseg.cut("我们在图书馆学习") == ["我们", "在", "图书馆", "学习"]


def test_cut_many_is_lazy(segmenter):
    endless = segmenter.cut_many(itertools.cycle(["我们学习", "", "一\n二"]))
    assert list(itertools.islice(endless, 3)) == [["我们", "学习"], [], ["一", "二"]]


@pytest.mark.parametrize("value", [None, b"abc", float("nan")])
def test_only_strings_are_text(value, segmenter):
    with pytest.raises(TypeError, match="expected a str"):
        segmenter.cut(value)
    with pytest.raises(TypeError, match="expected a str"):
        list(segmenter.cut_many([value]))


def test_threads_share_a_segmenter(reviews):
    segmenter = Segmenter(dictionary=["服务不错"], hints=["性价比"])
    texts = ["\n".join(reviews[start : start + 60]) for start in range(0, 1200, 60)]
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(lambda text: segmenter.tokenize(text, pos=True), texts))
    assert actual == [segmenter.tokenize(text, pos=True) for text in texts]


def test_pickles_with_its_dictionary_and_model(sample_model):
    sample_model.save("model.npz")
    segmenters = [Segmenter(model, dictionary=["们在图"]) for model in (None, "model.npz")]
    os.remove("model.npz")
    assert len(pickle.dumps(segmenters[0])) < 1000
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for segmenter in segmenters:
            assert "们在图" in pool.apply(segmenter.cut, ["我们在图书馆"])


def test_segmenting_loads_neither_training_nor_drawing():
    script = (
        "import sys; from hmmseg.cli.main import main;"
        "main(['segment'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], input=b"a", capture_output=True, check=True
    )
    modules = set(loaded.stdout.decode().split())
    assert "hmmseg.segmenter" in modules
    assert not modules & {
        "hmmseg.training",
        "hmmseg.corpus.word_lists",
        "hmmseg.search",
        "hmmseg.tagging.tagger",
        "rich",
        "tqdm",
    }


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_pickle_holds_one_public_name_and_plain_data(is_installed, sample_model):
    original = Segmenter(None if is_installed else sample_model, **ALL_OPTIONS)
    original.search_terms(TEXT)  # caches are not part of the state
    data = pickle.dumps(original, protocol=3)
    names = [argument for code, argument, _ in pickletools.genops(data) if code.name == "GLOBAL"]
    assert names == ["hmmseg Segmenter"]
    restored = pickle.loads(data)
    assert restored.fingerprint == original.fingerprint
    assert restored.search_terms(TEXT) == original.search_terms(TEXT)
    assert restored.tokenize(TEXT, pos=True) == original.tokenize(TEXT, pos=True)


def test_a_pickle_never_loads_another_model(segmenter):
    digest = segmenter.model.digest.encode()
    with pytest.raises(ModelError, match="default"):
        pickle.loads(pickle.dumps(segmenter).replace(digest, b"0" * len(digest)))


def test_a_pickle_from_a_later_version_is_refused(segmenter, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(segmenter_module, "STATE_VERSION", 99)
        data = pickle.dumps(segmenter)
    with pytest.raises(ModelError, match="upgrade hmmseg"):
        pickle.loads(data)


@pytest.mark.parametrize(
    ("name", "model", "expected"),
    [
        ("default", "pku", "他 们在图 书馆 云原生 小 组 发表 意见"),
        ("ud", "ud", "他们 在 图书 馆 的 云 原生 小组 发表 意见 。"),
        ("trained", None, "他们 在图 书馆 的云 原生 小组 发表 意见 。"),
    ],
)
def test_a_pickle_from_version_0_2_gives_the_same_words(name, model, expected):
    """Each file is the bound method `segmenter.cut`, as a fitted vectorizer holds it."""
    cut = pickle.loads((ROOT / "tests" / "data" / "pickles" / f"{name}.pickle").read_bytes())
    assert cut.__self__.model.installed_name == model
    assert cut(TEXT) == pickle.loads(pickle.dumps(cut))(TEXT) == expected.split()


def test_the_fingerprint_covers_every_input(segmenter, sample_model, monkeypatch):
    variants = [Segmenter(**{name: value}) for name, value in ALL_OPTIONS.items()]
    variants += [segmenter, Segmenter(sample_model), Segmenter(hints=ALL_OPTIONS["dictionary"])]
    variants += [Segmenter(dictionary=[entry]) for entry in ("们在图 0 nz", "们在图 5 v")]
    fingerprints = [variant.fingerprint for variant in variants]
    for name in ("RULES_VERSION", "ANALYZER_VERSION"):
        monkeypatch.setattr(segmenter_module, name, -1)
        fingerprints.append(Segmenter().fingerprint)
    assert len(set(fingerprints)) == len(fingerprints)


def test_the_fingerprint_ignores_paths_and_argument_forms(sample_model):
    sample_model.save("model.npz")
    from_files = Segmenter("model.npz", dictionary=write("a.txt", "云原生\n"), keep_pos="v,n")
    in_memory = Segmenter(sample_model, dictionary=["云原生"], hints=[], keep_pos=["n", "v"])
    assert from_files.fingerprint == in_memory.fingerprint


class NeutralTeacher:
    """Needs no torch. Its directory holds only the description of its training run."""

    def __init__(self, directory):
        self.directory, self.run = str(directory), {"id": Path(directory, "run").read_text()}

    def predict_scores(self, codes):
        return TeacherScores(np.zeros((len(codes), 4), np.float16), np.full(len(codes), -1))


def test_a_pickle_never_loads_a_retrained_teacher(sample_model, tmp_path, monkeypatch):
    monkeypatch.setitem(vars(segmenter_module), "Teacher", NeutralTeacher)
    write("run", "1")
    original = Segmenter(sample_model, teacher=tmp_path)
    data = pickle.dumps(original)
    assert pickle.loads(data).fingerprint == original.fingerprint
    assert original.fingerprint != Segmenter(sample_model).fingerprint
    write("run", "2")
    with pytest.raises(ModelError, match="retrained"):
        pickle.loads(data)
