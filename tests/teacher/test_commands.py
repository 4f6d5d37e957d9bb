import json
import os
import pickle
import shutil

import hmmseg
from tests.conftest import ROOT, SAMPLE, SAMPLE_GOLD, run, untagged, write

LINES = [untagged(line) for line in SAMPLE.read_text("utf-8").splitlines()]


def test_a_teacher_improves_weak_tables(teacher):
    weak = hmmseg.train([["你", "好"], ["再见"]])
    alone = hmmseg.evaluate(SAMPLE, weak).f1
    assert hmmseg.evaluate(SAMPLE, hmmseg.Segmenter(weak, teacher=teacher)).f1 > alone + 0.3


def test_rules_dictionaries_and_offsets_hold_on_a_long_line(teacher):
    segmenter = hmmseg.Segmenter(teacher=teacher, dictionary=["馆学"])
    text = "我们在图书馆学习https://a.cn/b 98.6%👩‍👩‍👧图\u200b书" * 60
    tokens = pickle.loads(pickle.dumps(segmenter)).tokenize(text, pos=True, confidence=True)
    words = [token.text for token in tokens]
    assert words == [text[token.start : token.end] for token in tokens] == segmenter.cut(text)
    for whole in ("馆学", "https://a.cn/b", "98.6%", "👩‍👩‍👧"):
        assert words.count(whole) == 60
    assert all(token.pos and 0 < token.confidence <= 1 for token in tokens)
    assert list(segmenter.cut_many(["", " ", *LINES])) == [[], [], *map(segmenter.cut, LINES)]


def test_a_pickle_from_version_0_2_keeps_its_teacher(teacher):
    """The file holds `Segmenter("ud", teacher="teacher").cut`, with a relative path."""
    shutil.copytree(teacher, "teacher")
    cut = pickle.loads((ROOT / "tests" / "data" / "pickles" / "teacher.pickle").read_bytes())
    actual, expected, without_teacher = (
        segmenter.tokenize(LINES[0], confidence=True)
        for segmenter in (
            cut.__self__,
            hmmseg.Segmenter("ud", teacher=teacher),
            hmmseg.Segmenter("ud"),
        )
    )
    assert actual == expected != without_teacher


def test_from_a_corpus_to_a_distilled_model(encoder):
    made = run("teacher", SAMPLE, "-o", "t", "--encoder", encoder, "--epochs", 2, "--layers", 1)
    assert made.stdout.startswith(f"teacher: {encoder.name}, 1 layers, 2 epochs")
    assert made.stderr == ""
    cut = run("segment", "--teacher", "t", "-j", 2, "--pos", stdin="我们学习\n\n")
    assert cut.stdout == "我们/r 学习/v\n\n"
    assert json.loads(run("eval", "--teacher", "t", "--json", SAMPLE_GOLD).stdout)["f1"] > 0.8

    raw = ROOT / "corpora" / "sample_raw.txt"
    taught = run("train", "--from", "default", "--teacher", "t", "--raw", raw, "-o", "m.npz")
    assert "raw text: sample_raw.txt" in taught.stdout
    assert sorted(os.listdir()) == ["m.npz", "t"]
    write("torch.py", "raise SystemExit('torch was imported')")
    assert run("segment", "-m", "m.npz", stdin="我们学习").stdout == "我们 学习\n"
