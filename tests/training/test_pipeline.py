import os
import random
from pathlib import Path

import numpy as np
import pytest

import hmmseg
from corpora.fetch import source_of
from hmmseg import HmmsegError, OptionError, Segmenter, evaluate, train
from hmmseg.corpus import reader
from hmmseg.corpus.reader import Corpus
from hmmseg.model.terms import RESEARCH_ONLY
from tests.conftest import SAMPLE, SAMPLE_GOLD, run, untagged, write
from tests.reference import mutated


def test_add_one_is_laplace():
    hmm = train(write("tiny.txt", "我们 好\n好 好"), ngram=1, smoothing="add-one").hmm
    good = hmm.alphabet.table[ord("好")]
    assert np.exp(hmm.emission[3, good]) == pytest.approx((3 + 1) / (3 + len(hmm.alphabet) - 1))
    assert np.exp(hmm.initial) == pytest.approx([0, 0, 0.5, 0.5])


def test_a_listed_pair_that_the_corpus_keeps_splitting_is_no_search_part():
    corpus = (
        [["他", "说", "图书"]] * 10 + [["我", "来"], ["图", "书"]] + [["图书"], ["图", "书"]] * 10
    )
    vocabulary = train(corpus, lexicon=["他說", "我来", "图书", "他说图"]).vocabulary
    assert set(vocabulary.lexicon_text.split()) == {"我来", "他说图"}
    assert "图书" in vocabulary.corpus_words


def test_batch_size_changes_no_probability(sample_model, monkeypatch):
    monkeypatch.setattr(reader, "_BATCH_CHARACTERS", 20)
    text = "学生们在图书馆准备考试"
    assert Segmenter(train(SAMPLE)).score(text) == pytest.approx(
        Segmenter(sample_model).score(text)
    )


def test_join_names_sets_the_standard(sample_model):
    assert Segmenter(sample_model).cut("王小明在北京")[:2] == ["王", "小明"]
    assert Segmenter(train(SAMPLE, join_names=True)).cut("王小明在北京")[0] == "王小明"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"refine": True},
        {"lexicon": ["中文"]},
        {"raw": SAMPLE_GOLD},
        {"raw": SAMPLE_GOLD, "refine": True, "max_size": 1},
    ],
)
def test_one_line_trains(options):
    model = train(write("tiny.txt", "我们/r 学习/v 中文/n 。/w"), **options)
    assert Segmenter(model).cut("我们学习中文。") == ["我们", "学习", "中文", "。"]


@pytest.mark.parametrize(
    "options",
    [
        {"ngram": 4},
        {"smoothing": "x"},
        {"max_size": 0},
        {"max_size": 0.001},
        {"format": "x"},
        {"base": "default", "ngram": 1},
    ],
)
def test_bad_options(options):
    with pytest.raises(OptionError):
        train(SAMPLE, **options)


def test_a_damaged_corpus_is_refused_or_trained_on_without_losing_a_character():
    rng, trained_count = random.Random(0), 0
    bmes = "中\tB\n国\tE\n\n大\tS\n".encode() * 9
    corpora = [b"".join(SAMPLE.read_bytes().splitlines(True)[:6]), SAMPLE_GOLD.read_bytes(), bmes]
    for _ in range(100):
        path = write("corpus.txt", mutated(rng, rng.choice(corpora)))
        try:
            model = train(path)
        except HmmsegError as error:
            assert "corpus.txt" in str(error)  # noqa: PT017
            continue
        lines = ["".join(sentence.words) for sentence in Corpus(path) if sentence.words]
        assert ["".join(words) for words in Segmenter(model).cut_many(lines)] == lines
        trained_count += 1
    assert trained_count


def test_a_damaged_lexicon_is_refused_or_takes_effect(sample_model):
    rng, loaded_count = random.Random(0), 0
    for _ in range(100):
        damaged = mutated(rng, "心率 1 n\nC++ 3\n服务周到 9\n".encode())
        try:
            segmenter = Segmenter(
                sample_model, dictionary=write("words.txt", "用云计 5\n".encode() + damaged)
            )
        except HmmsegError as error:
            assert "words.txt" in str(error)  # noqa: PT017
            continue
        assert "用云计" in segmenter.cut("我用云计算")
        loaded_count += 1
    assert loaded_count


class TestPeoplesDaily:
    """Floors on lines that training never saw."""

    @pytest.fixture
    def small(self, daily_lines):
        return write("small.txt", daily_lines[:2500])

    def test_default_model_and_tagger(self, daily_split):
        scores = evaluate(daily_split[1], train(daily_split[0]), pos=True)
        assert scores.f1 >= 0.954
        assert scores.pos_accuracy >= 0.952

    def test_refined_with_a_word_list_and_pruned(self, daily_split):
        model = train(daily_split[0], lexicon=source_of("jieba_dict.txt"), max_size=11)
        model.save("model.npz")
        assert 9e6 < os.path.getsize("model.npz") <= 11e6
        assert evaluate(daily_split[1], model).f1 >= 0.972

    def test_refining_beats_counting(self, small, daily_split):
        counted, refined = (
            evaluate(daily_split[1], train(small, refine=refine)).f1 for refine in (False, True)
        )
        assert refined > counted + 0.003

    def test_a_tight_size_drops_characters(self, small, daily_split):
        whole, pruned = train(small), train(small, max_size=0.5)
        assert pruned.size <= 500_000
        assert len(pruned.scores.alphabet) < len(whole.scores.alphabet)
        assert evaluate(daily_split[1], pruned).f1 > evaluate(daily_split[1], whole).f1 - 0.05

    def test_raw_text_helps_scarce_labels(self, daily_lines, daily_split):
        labeled = write("labelled.txt", daily_lines[100:300])
        raw = write("raw.txt", [untagged(line) + "\n" for line in daily_lines[2000:5000]])
        model = train(labeled, raw=raw)
        assert model.info["raw"]["round"] > 0
        assert (
            evaluate(daily_split[1], model).f1 > evaluate(daily_split[1], train(labeled)).f1 + 0.015
        )

    def test_adapting_learns_a_standard_and_keeps_the_rest(self, daily_lines, daily_split):
        # The base joins names, and these lines do not.
        adapted = train(write("own.txt", daily_lines[:600]), base="pku")
        assert evaluate(daily_split[1], adapted).f1 > evaluate(daily_split[1], "pku").f1
        assert Segmenter(adapted).tokenize("图书馆", pos=True)[0].pos == "n"
        assert adapted.info["base"] == hmmseg.Model.load("pku").info


def test_an_adapted_model_reports_the_hmm_that_it_kept():
    base = hmmseg.train(SAMPLE, ngram=1, smoothing="add-one")
    settings = hmmseg.train(SAMPLE, base=base).info["settings"]
    assert (settings["ngram"], settings["smoothing"]) == (1, "add-one")


def test_sentences_in_memory_train_as_a_file_does(sample_model):
    model = train([*zip(each.words, each.tags, strict=True)] for each in Corpus(SAMPLE))
    assert model.info["sources"][0]["words"] == sample_model.info["sources"][0]["words"]
    for name in ("cells", "tagger", "vocabulary"):
        assert np.array_equal(model.arrays[name], sample_model.arrays[name])


@pytest.mark.parametrize("sentence", [[1], [("我", "r", "x")], None, [("我", "r"), "们"]])
def test_a_bad_sentence_is_named(sentence):
    with pytest.raises(hmmseg.InputError, match="sentence 2 "):
        train([["我们"], sentence])


@pytest.mark.parametrize(("weight", "words"), [(1e-3, ["图书馆"]), (1e6, ["图", "书", "馆"])])
def test_tag_weights_are_built_in(weight, words):
    model = train(SAMPLE, tag_weights={"S": weight})
    assert Segmenter(model).cut("图书馆") == words


def test_a_noisy_list_does_not_spoil_a_good_one(daily_lines, daily_split):
    corpus = write("small.txt", daily_lines[100:500])
    test = write("test.txt", daily_lines[-300:])
    lines = daily_lines[100:500] + daily_lines[-300:]
    words = {token.rpartition("/")[0] for line in lines for token in line.split()}
    text = "".join(map(untagged, lines))
    noise = {text[start : start + 2] for start in range(0, len(text), 3)} - words
    good, noisy = ([f"{w}\t\n" for w in sorted(each) if w.isalpha()] for each in (words, noise))
    apart = train(corpus, lexicon=[write("good.txt", good), write("noisy.txt", noisy)])
    mixed = train(corpus, lexicon=write("mixed.txt", good + noisy))
    assert evaluate(test, apart).f1 > evaluate(test, mixed).f1 + 0.03


def test_invisible_characters_are_not_learned():
    clean = train([["我", "喜欢", "浅烘", "咖啡"]])
    copied = train([["\u200b我", "\u200b", "喜欢", "浅\u200b烘\u00ad", "咖啡"]])
    for name in ("cells", "vocabulary"):
        assert np.array_equal(copied.arrays[name], clean.arrays[name])


def test_raw_text_must_hold_some():
    with pytest.raises(hmmseg.InputError, match="holds no text"):
        train(SAMPLE, raw=write("blank.txt", " \n\n"))


def test_terms_are_declared_and_inherited():
    own = train(SAMPLE, terms="internal use")
    assert own.terms == ["internal use"]
    assert train([["他", "来"]], base=own, terms="MIT").terms == ["MIT", "internal use"]
    assert train([["他", "来"]], base="pku").terms == [RESEARCH_ONLY]
    assert train(SAMPLE).terms == []


def test_no_member_stores_an_address_or_a_long_number():
    private = ["13812345678", "zhang@example.com", "11010519491231002X"]
    corpus = [[("联系", "v"), (word, "m"), (other, "n")] for word in private for other in "他你"]
    corpus.append([("联系", "v"), ("138", "m"), ("12345678", "m"), ("他", "n")])
    base = train(corpus, lexicon=["13900001111"])
    for model in (base, train(corpus, base=base)):
        stored = f"{model.vocabulary.corpus_text}{model.vocabulary.lexicon_text}{model.info}"
        assert "联系" in stored
        assert not [word for word in [*private, "13900001111", "12345678"] if word in stored]


def test_the_default_output_path_keeps_every_previous_model():
    contents = []
    for corpus in ("我们 学习", "他们 学习", "你们 学习"):
        output = run("train", write("corpus.txt", corpus)).stdout
        contents.append(Path("models/model.npz").read_bytes())
    assert "kept: the previous model, as models/model.2.npz" in output
    assert [Path(f"models/model.{number}.npz").read_bytes() for number in (1, 2)] == contents[:2]


def test_help_lists_everyday_options_before_those_for_a_teacher():
    text = run("train", "--help").stdout.partition("Options:")[2]
    assert (
        text.index("--from")
        < text.index("--ngram")
        < text.index("neural teacher:")
        < text.index("--budget")
    )


def test_entities_without_word_boundaries_need_a_base():
    corpus = write("drugs.bio", "服 O\n用 O\n布 B-DRUG\n洛 I-DRUG\n芬 I-DRUG\n\n" * 20)
    with pytest.raises(OptionError, match="--from default"):
        train(corpus)
    model = train(corpus, base="pku")
    assert [(each.text, each.type) for each in Segmenter(model).entities("服用布洛芬")] == [
        ("布洛芬", "DRUG")
    ]
    assert Segmenter(model).cut("服用布洛芬的人") == Segmenter("pku").cut("服用布洛芬的人")
