import numpy as np
import pytest

from hmmseg import Model, train
from hmmseg.corpus.reader import read_corpora
from hmmseg.errors import OptionError
from hmmseg.progress import ignore_progress
from hmmseg.text.characters import to_text
from hmmseg.training import pipeline
from hmmseg.training.entities import add_entities
from tests.entity_corpus import (
    build_labeled_text,
    format_entities,
    generate_lines,
    split_words,
    train_entity_model,
    train_word_model,
)

TEXT, EXPECTED = "李建国在法国卫生组织工作。", "李建国/PER 法国卫生组织/ORG"


def test_training_is_deterministic_and_survives_saving():
    add_entities(train_word_model(), [build_labeled_text(generate_lines())]).save("m.npz")
    assert Model.load("m.npz").digest == train_entity_model().digest
    assert format_entities("m.npz", TEXT) == EXPECTED


def test_a_corpus_without_entities_adds_no_member():
    model = add_entities(train_word_model(), [build_labeled_text(["我们 工作"])])
    assert "entities" not in model.arrays


def test_a_model_without_a_tagger_learns_entities():
    lines = generate_lines()
    model = add_entities(train([*map(split_words, lines)]), [build_labeled_text(lines)])
    assert "tagger" not in model.arrays
    assert format_entities(model, TEXT) == EXPECTED


def test_adapting_adds_a_type_and_keeps_those_that_the_corpus_does_not_mark():
    base = train_entity_model()
    lines = generate_lines(["{person} 服用 [阿司 匹林]DRUG; 。", "{person} 在 {place} 工作 。"])
    model = add_entities(train_word_model(), [build_labeled_text(lines)], base)
    assert format_entities(model, "王小明在北京工作。") == "王小明/PER 北京/LOC"
    assert format_entities(model, "王小明服用阿司匹林。").endswith("阿司匹林/DRUG")
    assert format_entities(model, TEXT) == EXPECTED


def test_adapting_corrects_a_type():
    lines = generate_lines(["[{person}]PER; 在 [上海]ORG; 工作 。", "他 在 [北京]LOC; 。"])
    model = add_entities(train_word_model(), [build_labeled_text(lines)], train_entity_model())
    assert format_entities(model, "王小明在上海工作。") == "王小明/PER 上海/ORG"


@pytest.mark.parametrize("has_other_tags", [False, True])
def test_the_entities_of_a_base_model_are_inherited(has_other_tags):
    base, model = train_entity_model(), train_word_model()
    if has_other_tags:
        other = train([[("工作", "VERB"), ("我们", "PRON")]])
        model = model.replace(tagger=other.arrays["tagger"])
    model = add_entities(model, [], base)
    assert (model.entities.tagger is not None) == has_other_tags
    np.testing.assert_equal(model.entities.label_weights, base.entities.label_weights)
    assert format_entities(model, TEXT) == EXPECTED


def test_the_member_fits_its_size_limit():
    base = train_entity_model()
    limit = base.arrays["entities"].nbytes * 0.8
    model = add_entities(train_word_model(), [], base, limit)
    assert model.arrays["entities"].nbytes <= limit
    assert format_entities(model, TEXT) == EXPECTED
    assert "entities" not in add_entities(train_word_model(), [], base, 100).arrays
    with pytest.raises(OptionError, match="raise --max-size"):
        add_entities(train_word_model(), [build_labeled_text(["[王]PER;"])], base, 100)


@pytest.mark.parametrize(
    "line", ["[王]PER;", "[美]LOC;[法]LOC;", "志强[王小]PER;明 来了", "[。]X;"]
)
def test_a_tiny_corpus_teaches_its_types(line):
    model = add_entities(train_word_model(), [build_labeled_text([line])])
    assert model.entities.types == (line.rpartition("]")[2].partition(";")[0],)


def test_word_classes_carry_a_type_over_to_words_that_the_corpus_lacks():
    names = [chr(0x5100 + index) for index in range(120)]
    classes = {name: 1 + index % 2 for index, name in enumerate(names)}
    lines = [f"在 [{name}]{'AB'[classes[name] - 1]}; 。" for name in names[:100]]
    model = train([["在", name, "。"] for name in names])
    model = add_entities(model, [build_labeled_text(lines)], word_classes=classes)
    found = [format_entities(model, f"在{name}。") for name in names[100:]]
    assert (
        sum(
            each == f"{name}/{'AB'[classes[name] - 1]}"
            for each, name in zip(found, names[100:], strict=True)
        )
        >= 17
    )


def test_a_large_tagged_corpus_is_sampled_but_marked_entities_are_all_kept(monkeypatch):
    monkeypatch.setattr(pipeline, "_MAX_NAME_TAG_CHARACTERS", 40_000)
    sentences = [
        [(name, "nr"), ("在工作", "v")] for name in ("李建国", "王小明") for _ in range(11_000)
    ]
    tagged = [*read_corpora(sentences, None, "utf-8", False, ignore_progress)]
    marked = build_labeled_text(generate_lines())
    first, *sample = pipeline._sample_name_tag_texts([*tagged, marked])
    assert first is marked
    text = "".join(to_text(each.codes) for each in sample)
    assert len(text) == pytest.approx(40_000, abs=10)
    assert text.count("李建国") == pytest.approx(text.count("王小明"), abs=2)
