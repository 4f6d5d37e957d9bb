"""A model stands in for the teacher here, so these need no torch."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from hmmseg import Model, OptionError, Segmenter, evaluate, train
from hmmseg.corpus.reader import read_corpora
from hmmseg.progress import ignore_progress
from hmmseg.tables.ngrams import Alphabet
from hmmseg.teacher.scores import TeacherScores
from hmmseg.text.characters import to_code_points, to_text
from hmmseg.training import distillation, pipeline, pruning, soft_labels
from hmmseg.training.counting import CorpusFrequencies
from hmmseg.training.crf import Crf, compute_edge_probabilities
from hmmseg.training.dataset import TrainingDataset
from hmmseg.training.soft_labels import select_clauses
from tests.conftest import SAMPLE, untagged, write


class FakeTeacher:
    def __init__(self, model="pku", words=()):
        self._segmenter = Segmenter(model, dictionary=list(words))
        self.tags = list(self._segmenter.model.tagger.tags)
        self.run = {"encoder": "stand-in", "layers": 0, "epochs": 0}
        self.characters = 0

    def predict_scores(self, codes):
        self.characters += len(codes)
        tags, parts = np.zeros((len(codes), 4), np.float16), np.full(len(codes), -1, np.int16)
        for _, start, end, pos, _ in self._segmenter.tokenize(to_text(codes), pos=True):
            at = np.arange(start, end)
            tags[at], parts[at] = -12, self.tags.index(pos)
            tags[at, 2 * (at == start) + (at == end - 1)] = 0
        return TeacherScores(tags, parts)


@pytest.fixture
def teach(monkeypatch):
    monkeypatch.setitem(vars(pipeline), "Teacher", lambda teacher: teacher)
    return train


@pytest.fixture
def raw(daily_lines):
    return write("raw.txt", [untagged(line) + "\n" for line in daily_lines[2000:3500]])


def test_tables_learn_from_a_teacher(teach, raw, daily_lines, daily_split):
    corpus = write("labelled.txt", daily_lines[100:300])
    plain, taught = train(corpus, refine=True), teach(corpus, teacher=FakeTeacher(), raw=raw)
    before, after = (
        evaluate(daily_split[1], m, pos=True, join_names=True) for m in (plain, taught)
    )
    assert after.f1 > before.f1 + 0.07
    assert after.pos_accuracy > before.pos_accuracy + 0.05
    assert after.oov_rate < before.oov_rate - 0.05
    assert taught.info["distil"]["f1"] > taught.info["distil"]["f1_before"]
    assert taught.idf.keys.size > 3 * plain.idf.keys.size


def test_raw_text_alone_adapts_a_model_and_names_a_new_word(teach, reviews):
    lines = [f"{line[:12]}，我用吉布拉克达做饭\n" for line in reviews[:60]]
    teacher = FakeTeacher(words=["布拉克达 5 nz", "吉"])
    model = teach(base="pku", teacher=teacher, raw=write("raw.txt", lines))
    assert "布拉克达" not in Segmenter("pku").cut("他用吉布拉克达")
    last = Segmenter(model).tokenize("他用吉布拉克达", pos=True)[-1]
    assert (last.text, last.pos) == ("布拉克达", "nz")
    assert "布拉克达" in model.vocabulary.corpus_words
    assert model.tagger.tags == Model.load("pku").tagger.tags


def test_a_teacher_with_another_tag_set_gives_only_cuts(teach, raw):
    corpus = [[("我们", "PRON"), ("学习", "VERB")]] * 3
    assert teach(corpus, teacher=FakeTeacher(), raw=raw, budget=0.01).tagger.tags == (
        "PRON",
        "VERB",
    )


def test_an_interrupted_run_labels_only_what_is_left(teach, raw, monkeypatch):
    monkeypatch.setattr(soft_labels, "_LABELING_CHUNK_SIZE", 4000)
    settings, teacher, fresh = {"raw": raw, "budget": 0.02}, FakeTeacher(), FakeTeacher()

    def stop(stage, done, total):
        if stage == "labelling" and done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        teach(SAMPLE, teacher=teacher, labels="labels", progress=stop, **settings)
    assert os.listdir("labels")
    resumed = teach(SAMPLE, teacher=teacher, labels="labels", **settings)
    whole = teach(SAMPLE, teacher=fresh, **settings)
    assert 19_000 < teacher.characters <= fresh.characters < 23_000
    assert np.array_equal(resumed.scores.ngrams.cells, whole.scores.ngrams.cells)


def test_the_budget_goes_to_what_is_common_and_uncertain(sample_model):
    known, doubtful = "我们在图书馆学习。", "蒸馏釜馏分冷凝器。"
    text = f"{known}\n" * 200 + f"{doubtful}\n" * 200
    frequencies = CorpusFrequencies.from_text(to_code_points(text), sample_model.scores.alphabet)
    assert (
        select_clauses(text, 105, sample_model.scores, frequencies, ignore_progress)
        == [doubtful] * 10
    )


def test_the_budget_is_not_spent_twice_on_one_clause(sample_model, monkeypatch):
    monkeypatch.setattr("hmmseg.training.soft_labels._BLOCK_CLAUSES", 40)
    common, rarer = "蒸馏釜馏分冷凝器。", "铆钉垫圈螺栓扳手。"
    text = f"{common}\n" * 300 + f"{rarer}\n" * 100
    frequencies = CorpusFrequencies.from_text(to_code_points(text), sample_model.scores.alphabet)
    chosen = select_clauses(text, 200, sample_model.scores, frequencies, ignore_progress)
    assert 4 <= chosen.count(rarer) < chosen.count(common)


def test_validation_uses_teacher_labels_only_without_a_corpus(sample_model):
    human = list(read_corpora(SAMPLE, None, "utf-8", False, ignore_progress))
    taught = list(
        soft_labels.generate_soft_labels(
            "甲乙丙\n" * 500, FakeTeacher(), sample_model.scores, ignore_progress
        )
    )
    for texts, by_teacher in ((taught + human, False), (taught, True)):
        dataset = TrainingDataset(texts)
        validation_batch = set(to_text(dataset.validation_batch.text.codes))
        assert (validation_batch <= set("甲乙丙\n")) == by_teacher


def test_edge_probabilities():
    edges = compute_edge_probabilities(np.array([0, 0.25], np.float32)).T
    assert edges[0].tolist() == np.eye(8)[0b110].tolist()
    assert edges[1].tolist() == [0, 0, 0, 0, 0.75, 0.25, 0, 0]


def test_frequencies_counts_repeated_ngrams_within_lines():
    frequencies = CorpusFrequencies.from_text(to_code_points("甲乙丙\n甲乙\n甲乙丙\n"), Alphabet())
    first, second, third = frequencies.alphabet.table[to_code_points("甲乙丙")].tolist()
    keys = [first | second << 16, first | second << 16 | third << 32, second | first << 16]
    assert frequencies.ngrams.get_counts(np.array(keys, np.uint64)).tolist() == [3, 2, 0]


@pytest.mark.parametrize(
    "options",
    [
        {"teacher": "directory"},
        {"base": "default", "raw": SAMPLE},
        {"budget": 1},
        {"teacher": "directory", "raw": SAMPLE, "budget": 0},
    ],
)
def test_options_that_do_not_go_together(options):
    with pytest.raises(OptionError):
        train(SAMPLE, **options)


@pytest.mark.parametrize("command", [["segment", "--teacher", "t"], ["teacher", "-", "-o", "t"]])
def test_a_missing_extra_names_the_install_command(command):
    program = "import sys; sys.modules['torch'] = None; from hmmseg.cli.launch import run; run()"
    done = subprocess.run([sys.executable, "-c", program, *command], input=b"", capture_output=True)
    assert done.returncode == 1
    assert b"pip install '.[neural]'" in done.stderr
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize("base", [None, "pku"])
def test_a_teacher_that_does_worse_on_the_corpus_changes_no_cut(teach, base, raw, daily_lines):
    corpus = write("characters.txt", [" ".join(untagged(line)) + "\n" for line in daily_lines[:40]])
    settings = {"format": "words", "base": base, "max_size": 19}
    model = teach(corpus, teacher=FakeTeacher(), guide="pku", raw=raw, **settings)
    assert model.info["distil"]["passes"] == 0
    assert evaluate(corpus, model, format="words").f1 > 0.9  # the rules keep numbers whole


def test_a_size_limit_also_drops_the_rows_that_are_not_worth_their_time(teach, raw, monkeypatch):
    def rows():
        return teach(SAMPLE, teacher=FakeTeacher(), raw=raw, max_size=50).describe()["ngrams"]

    fewer = rows()
    monkeypatch.setattr(pruning, "_LOOKUP_COST", 0)
    assert fewer < rows()


def test_a_tag_of_the_corpus_does_not_cost_the_teachers(teach):
    corpus, raw = (
        [[("阿司匹林", "drug"), ("药", "n")]],
        write("raw.txt", "我用吉布拉克达做饭\n" * 60),
    )
    model = teach(corpus, base="pku", teacher=FakeTeacher(words=["吉布拉克达 5 nz"]), raw=raw)
    assert (
        Segmenter(model, dictionary=["吉布拉克达"]).tokenize("吉布拉克达", pos=True)[0].pos == "nz"
    )


def test_distillation_never_trains_on_the_held_out_lines(teach, monkeypatch):
    """Each line has a character of its own, which identifies it in a batch."""
    corpus = [[chr(0x9800 + index), "学习"] for index in range(50)]
    trained, datasets = set(), []
    run_pass, update_weights = Crf.run_pass, Crf._update_weights

    def record_pass(crf, dataset, *arguments):
        datasets.append(dataset)
        run_pass(crf, dataset, *arguments)

    def record_batch(crf, batch):
        trained.update(to_text(batch.text.codes))
        update_weights(crf, batch)

    monkeypatch.setattr(Crf, "run_pass", record_pass)
    monkeypatch.setattr(Crf, "_update_weights", record_batch)
    teach(corpus, teacher=FakeTeacher(), raw=write("raw.txt", "我们学习\n" * 20))
    own = {line[0] for line in corpus}
    held_out = own & set(to_text(datasets[0].validation_batch.text.codes))
    assert len(held_out) == 10
    assert own - trained == held_out


def test_the_distilled_weights_are_those_that_were_validated(teach, raw, monkeypatch):
    """Scoring the held-out lines with the final weights reproduces the validation scores."""
    results = []

    def distil_weights(start, dataset, *arguments):
        start = replace(start, validation_scores=None)
        results.extend([distillation.distil_weights(start, dataset, *arguments), dataset])
        return results[0]

    monkeypatch.setattr(pipeline, "distil_weights", distil_weights)
    monkeypatch.setattr(distillation, "_MAX_F1_LOSS", 1)
    teach(SAMPLE, teacher=FakeTeacher(), raw=raw, budget=0.005)
    state, dataset = results
    difference = (
        state.weights.score_text(dataset.validation_batch.text.codes) - state.validation_scores
    )
    # Quantization may shift a whole row, which changes no path's rank.
    assert np.median(np.ptp(difference, axis=1)) < 0.15


def test_the_terms_of_a_teacher_and_of_a_guide_are_inherited(teach):
    teacher, raw = FakeTeacher(), write("raw.txt", "我们学习\n" * 20)
    teacher.run["terms"] = ["internal use"]
    model = teach(SAMPLE, teacher=teacher, guide="pku", raw=raw)
    assert model.terms == ["research only", "internal use"]
