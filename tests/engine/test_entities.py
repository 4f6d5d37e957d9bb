import random

import numpy as np
import pytest

from hmmseg import Segmenter
from hmmseg.engine.entities import tag_with_entities
from hmmseg.engine.entity_recognizer import EntitySpans, merge_entities
from hmmseg.errors import ModelError
from hmmseg.tagging import entities, short_text
from hmmseg.training.entities import add_entities
from tests.entity_corpus import (
    build_labeled_text,
    format_entities,
    generate_lines,
    split_words,
    train_entity_model,
    train_word_model,
)
from tests.reference import random_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("王小明在美国卫生组织工作。", "王小明/PER 美国卫生组织/ORG"),
        ("王小明在美國衛生組織工作。", "王小明/PER 美國衛生組織/ORG"),
        ("王小\u200b明在北京工作。", "王小\u200b明/PER 北京/LOC"),
        ("他是美国人。", "美国/LOC"),
        ("Steve Jobs来了。", "Steve Jobs/PER"),
        ("我们在组织工作。", ""),
        ("", ""),
        (" \n", ""),
    ],
)
def test_entities_of_a_sentence(text, expected):
    assert format_entities(train_entity_model(), text) == expected


@pytest.mark.parametrize("separator", ["\n", " ", "\t", "\r"])
def test_an_entity_spans_no_whitespace_between_han_characters(separator):
    segmenter = Segmenter(train_entity_model())
    found = segmenter.entities(f"王小明在美国{separator}卫生组织工作。")
    assert found
    assert all(separator not in entity.text for entity in found)


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("[《 卫生 组织 》]ORG;", "卫生组织/ORG"),
        ("[《 卫生 组织 》]BOOK;", "《卫生组织》/BOOK"),
        ("[卫生 组织 （ 北京 ）]ORG;", "卫生组织（北京）/ORG"),
        ("[北京 · 上海]LOC;", "北京·上海/LOC"),
        ("[北京 ·]LOC;", "北京/LOC"),
        ("[・ 北京]LOC;", "北京/LOC"),
        ("[北京 ， 上海]LOC;", "北京/LOC 上海/LOC"),
    ],
)
def test_a_name_has_no_clause_end_and_no_punctuation_at_its_edges(marked, expected):
    lines = [f"我们 见到 {marked} 。", "我们 在 [卫生 组织]ORG; 。", "[北京]LOC; 和 [上海]LOC; 。"]
    model = add_entities(train_word_model(), [build_labeled_text(lines * 20)])
    assert format_entities(model, "".join(split_words(lines[0]))) == expected


def test_the_style_of_a_line_decides_between_conflicting_labels():
    lines = [
        "[美国 北京]LOC; 我们 在 组织 工作 。",
        "[美国]LOC; [北京]LOC; 我们 在 组织 工作",
        "美国 北京 我们 在 组织 工作 ！",
    ]
    segmenter = Segmenter(add_entities(train_word_model(), [build_labeled_text(lines * 20)]))
    found = segmenter.entities_many("".join(split_words(line)) for line in lines)
    assert [[e.text for e in each] for each in found] == [["美国北京"], ["美国", "北京"], []]


def test_batches_and_blocks_do_not_change_the_result(monkeypatch):
    generator, segmenter = random.Random(0), Segmenter(train_entity_model())
    words = [word for line in generate_lines() for word in split_words(line)] + [" ", "\n"] * 40
    offsets = generator.choices(range(len(words)), k=150)
    texts = ["".join(words[first : first + generator.randrange(12)]) for first in offsets]
    texts += ["".join(generator.choices(words, k=count)) for count in range(80)]
    expected = [*map(segmenter.entities, texts)]
    assert sum(map(len, expected)) > 200
    assert all(
        t[e.start : e.end] == e.text for t, es in zip(texts, expected, strict=True) for e in es
    )
    monkeypatch.setattr(entities, "_BLOCK_SIZE", 7)
    assert [*segmenter.entities_many(texts)] == expected


def test_a_long_run_of_names_is_decoded_in_bounded_steps():
    is_start = entities.mark_run_starts
    recognizer = Segmenter(train_entity_model()).engine.entity_recognizer
    starts = np.arange(200)
    sequence = recognizer.build_sequence(np.full(200, ord("王"), np.uint32), starts, starts + 1)
    assert is_start(sequence, starts).nonzero()[0].tolist() == [0, 64, 128, 192]


@pytest.mark.parametrize(
    ("entry", "text", "expected"),
    [
        ("我们 nt", "我们在北京工作。", "我们/ORG 北京/LOC"),
        ("北京 nr", "王小明在北京工作。", "王小明/PER 北京/PER"),
        ("美国人 n", "他是美国人。", "美国人/LOC"),
    ],
)
def test_dictionary_entries_are_entities_by_their_tags_and_stay_whole(entry, text, expected):
    assert format_entities(train_entity_model(), text, dictionary=[entry]) == expected


def test_a_tagged_entry_is_never_part_of_a_longer_entity():
    found = format_entities(
        train_entity_model(), "王小明在美国卫生组织工作。", dictionary=["卫生 ns"]
    )
    assert "卫生/LOC" in found.split()
    assert found.count("卫生") == 1


def test_merging_joins_the_words_of_an_entity_and_splits_a_word_that_one_ends_in():
    starts, ends = np.array([[0, 2, 5, 7, 10], [2, 4, 7, 10, 13]])
    spans = EntitySpans(*np.array([[0, 5, 11], [4, 9, 13], [2, 0, 1]]))
    merged = np.transpose(merge_entities(starts, ends, spans)).tolist()
    assert merged == [[0, 4, 2], [5, 9, 0], [9, 10, -1], [10, 11, -1], [11, 13, 1]]


@pytest.mark.parametrize("dictionary", [None, ["工作 job"]])
def test_tagging_with_entities_gives_the_usual_tags(dictionary):
    engine = Segmenter(train_entity_model(), dictionary=dictionary).engine
    segmentation = engine.segment_batch(["王小明在美国卫生组织工作。", "他是美国人。"]).segmentation
    arguments = segmentation.codes, *segmentation.find_spans()
    tags, firsts, lasts = tag_with_entities(engine, *arguments)
    np.testing.assert_equal(tags, engine.analyzer.tag_spans(*arguments))
    assert (firsts.tolist(), lasts.tolist()) == ([0, 2, 9], [0, 4, 9])


def test_a_short_line_has_the_tags_and_entities_of_a_batch(segmenter, reviews, monkeypatch):
    monkeypatch.setattr(short_text, "_MAX_CACHED_WORDS", 500)
    engine, rng = Segmenter(segmenter.model).engine, random.Random(0)
    recognizer, entity_count = engine.entity_recognizer, 0
    lines = ["Steve Jobs和王小明在美国卫生组织工作，他是美国人。", "a" * 40, "好，" * 256]
    lines += [line[:200] for line in reviews[:300]]
    lines += [f"中{random_text(rng, 12)}".replace("\n", "") for _ in range(100)]
    for line in lines:
        segmentation = engine.segment_batch([line]).stripped.segmentation
        arguments = segmentation.codes, *segmentation.find_spans()
        expected = engine.analyzer.tag_spans(*arguments), recognizer.find_spans(*arguments)
        np.testing.assert_equal(recognizer.tag_short_line(*arguments), expected)
        entity_count += len(expected[1].starts)
    assert entity_count > 20
    assert len(recognizer.short_tagger._cached_rows) < 500 + short_text.MAX_WORDS


def test_common_words_are_cached_after_many_misses(segmenter, monkeypatch):
    monkeypatch.setattr(short_text, "_MISSES_BEFORE_PRELOAD", 2)
    segmenter = Segmenter(segmenter.model)
    cache = segmenter.engine.entity_recognizer.short_tagger._cached_rows
    segmenter.entities("你好")
    assert "我们" not in cache
    segmenter.entities("北京")
    assert "我们" in cache


def test_a_model_without_entities_says_how_to_get_them():
    with pytest.raises(ModelError, match=r"entit.*train"):
        Segmenter(train_word_model()).entities("王小明")
