import json
import os
import pickle
import pickletools
import random
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import hmmseg
from hmmseg import Model, ModelError, Segmenter
from hmmseg.model import storage
from hmmseg.tables import archive
from hmmseg.tables.archive import open_archive, pack_arrays
from tests.conftest import ROOT, SAMPLE, write
from tests.reference import mutated

TEXT = "学生们在图书馆准备考试。"


def use_every_member(model):
    segmenter = Segmenter(model)
    segmenter.model.describe()
    segmenter.keywords(TEXT)
    return segmenter.tokenize(TEXT, pos=True), segmenter.score(TEXT), segmenter.cut_for_search(TEXT)


def test_round_trip_without_pickle(sample_model):
    sample_model.save("deep/model.npz")
    assert use_every_member("deep/model.npz") == use_every_member(sample_model)
    with np.load("deep/model.npz", allow_pickle=False) as members:
        assert json.loads(members["info"].tobytes())["sources"][0]["name"] == "sample.txt"


@pytest.mark.parametrize("options", [{}, {"refine": True}])
def test_the_same_text_gives_the_same_bytes(options):
    hmmseg.train(SAMPLE, **options).save("a.npz")
    resaved = write("sample.txt", "\ufeff" + SAMPLE.read_text("utf-8").replace("\n", " \r\n\r\n"))
    hmmseg.train(resaved, **options).save("b.npz")
    assert Path("a.npz").read_bytes() == Path("b.npz").read_bytes()


def test_a_version_1_file_opens_whole():
    tokens, likelihood, _ = use_every_member(ROOT / "tests/data/format_1.npz")
    assert (
        " ".join(f"{t.text}/{t.pos}" for t in tokens)
        == "学生/n 们/k 在/p 图书馆/n 准备/v 考试/vn 。/w"
    )
    assert likelihood.log_probability == pytest.approx(-34.846, abs=0.001)


def test_foreign_newer_and_missing_files(sample_model):
    np.savez("other.npz", weights=np.zeros(3))
    for path in ("other.npz", write("text.npz", "我 爱 书")):
        with pytest.raises(ModelError, match="not an hmmseg model"):
            Model.load(path)
    header = np.array([2], np.uint32)
    with pytest.raises(ModelError, match=r"version 2.*upgrade"):
        Model.load(write("new.npz", pack_arrays({"hmmseg": header})))
    with pytest.raises(ModelError, match="cannot open"):
        Model.load("missing.npz")


def test_a_corrupt_file_is_refused_or_gives_the_same_results(sample_model):
    rng, data = random.Random(0), pack_arrays(sample_model.arrays)
    expected, refused = use_every_member(sample_model), 0
    for _ in range(200):
        try:
            assert use_every_member(write("bad.npz", mutated(rng, data))) == expected
        except ModelError:
            refused += 1
    assert refused > 180


@pytest.mark.parametrize("change", ["replaced", "truncated", "deleted", "flipped"])
def test_a_lazily_read_member_is_that_of_the_opened_file(change, sample_model):
    sample_model.save("model.npz")
    model, data = Model(open_archive("model.npz"), "lazy"), Path("model.npz").read_bytes()
    assert use_every_member(Model(open_archive("model.npz"), "lazy")) == use_every_member(
        sample_model
    )
    if change == "replaced":
        hmmseg.train(SAMPLE, ngram=2).save("model.npz")
    elif change == "deleted":
        os.remove("model.npz")
    else:
        index = data.index(b"hmm.npy") + 1000
        rest = bytes([data[index] ^ 1]) + data[index + 1 :] if change == "flipped" else b""
        write("model.npz", data[:index] + rest)
    assert Segmenter(model).cut(TEXT) == Segmenter(sample_model).cut(TEXT)
    with pytest.raises(ModelError, match="has changed since it was opened"):
        Segmenter(model).score(TEXT)


def test_a_users_model_outlives_its_file(sample_model):
    sample_model.save("model.npz")
    model = Model.load("model.npz")
    os.remove("model.npz")
    assert use_every_member(model) == use_every_member(sample_model)


def test_an_invalid_array_is_refused(sample_model):
    for name, array in sample_model.arrays.items():
        for invalid in (array[:0], array.astype(np.complex64), array[None]):
            with pytest.raises(ModelError):
                use_every_member(
                    write("bad.npz", pack_arrays({**sample_model.arrays, name: invalid}))
                )


def test_saving_replaces_only_models(sample_model):
    with pytest.raises(ModelError, match="will not be replaced"):
        sample_model.save(write("notes.txt", "mine"))
    assert Path("notes.txt").read_text() == "mine"
    sample_model.save("model.npz")
    sample_model.save("model.npz")
    assert sorted(os.listdir()) == ["model.npz", "notes.txt"]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_save_leaves_the_old_model(failure, sample_model, monkeypatch):
    sample_model.save("model.npz")
    before = Path("model.npz").read_bytes()

    def fail(descriptor):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        hmmseg.train(SAMPLE, ngram=1).save("model.npz")
    assert os.listdir() == ["model.npz"]
    assert Path("model.npz").read_bytes() == before


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("step", [1, -1])
def test_a_model_resaved_by_numpy_opens_and_is_replaceable(save, step, sample_model):
    arrays = {name: np.asfortranarray(array) for name, array in sample_model.arrays.items()}
    save("resaved.npz", **dict(list(arrays.items())[::step]))
    assert use_every_member("resaved.npz") == use_every_member(sample_model)
    assert Model.load("resaved.npz").digest == sample_model.digest
    assert open_archive("resaved.npz").keys() == arrays.keys()
    sample_model.save("resaved.npz")


def test_a_compressed_archive_may_not_expand_past_the_limit(sample_model, monkeypatch):
    np.savez_compressed("large.npz", **sample_model.arrays, padding=np.zeros(10**6, np.uint8))
    monkeypatch.setattr(archive, "MAX_BYTES", 10**6)
    with pytest.raises(ModelError, match="expand"):
        Model.load("large.npz")


def test_a_saved_model_opens_without_zipfile(sample_model, monkeypatch):
    sample_model.save("model.npz")
    monkeypatch.delattr(zipfile, "ZipFile")
    assert use_every_member("model.npz") == use_every_member(sample_model)


def test_the_digest_is_that_of_the_content(sample_model):
    sample_model.save("model.npz")
    lazy_model = Model(open_archive("model.npz"), "lazy")
    assert Model.load("model.npz").digest == sample_model.digest
    os.remove("model.npz")  # the digest reads no member
    assert lazy_model.digest == sample_model.digest
    unigrams = sample_model.arrays["unigrams"].copy()
    unigrams[-1, -1] += 1
    assert sample_model.replace(unigrams=unigrams).digest != sample_model.digest


@pytest.mark.parametrize("member", ["hmm", "vocabulary", "idf", "tagger"])
def test_concurrent_first_accesses_load_a_member_once(member, sample_model, monkeypatch):
    model, barrier, calls = sample_model.replace(), threading.Barrier(2), []

    def unpack_after_barrier(data):
        calls.append(data)
        with suppress(threading.BrokenBarrierError):  # only a second loader would arrive
            barrier.wait(0.05)
        return archive.unpack_arrays(data)

    monkeypatch.setattr(storage, "unpack_arrays", unpack_after_barrier)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(getattr, [model] * 2, [member] * 2)
    assert first is second
    assert len(calls) == 1


@pytest.mark.parametrize("name", [None, "default", "pku"])
def test_a_pickle_names_only_the_public_class(name, sample_model):
    model = Model.load(name or sample_model)
    data = pickle.dumps(model, 2)
    names = {value for opcode, value, _ in pickletools.genops(data) if opcode.name == "GLOBAL"}
    assert names - {"__builtin__ getattr", "_codecs encode"} == {"hmmseg Model"}
    assert pickle.loads(data).digest == model.digest
    assert (len(data) < 300) == bool(name)


def test_a_pickled_model_keeps_its_results(sample_model):
    restored = pickle.loads(pickle.dumps(sample_model))
    assert use_every_member(restored) == use_every_member(sample_model)


def test_a_state_resolves_by_digest_or_fails_with_the_remedy():
    state = Model.load("pku").to_state()
    write("pku", "a file does not shadow the pickled model")
    assert Model.from_state(state).installed_name == "pku"
    assert Model.from_state(state | {"name": "default"}).installed_name == "pku"
    for change, message in [
        ({"digest": "0" * 16}, "install the release that wrote the pickle"),
        ({"name": "other", "digest": "0" * 16}, "other is not installed"),
        ({"version": 2}, "upgrade hmmseg"),
    ]:
        with pytest.raises(ModelError, match=message):
            Model.from_state(state | change)
