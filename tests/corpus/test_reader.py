import json
import random
from pathlib import Path

import numpy as np
import pytest

from hmmseg import InputError
from hmmseg.corpus.labeled_text import EntityAnnotation, LabeledText
from hmmseg.corpus.reader import Corpus, read_corpora
from hmmseg.progress import ignore_progress
from hmmseg.text.characters import to_text
from tests.conftest import write

ENTITY_RECORD = {
    "text": "吃 阿司匹林 at New York",
    "entities": [
        {"text": "New York", "start": 10, "end": 18, "type": "LOC"},
        {"text": "阿司匹林", "start": 2, "end": 6, "type": "DRUG"},
    ],
}


def read_text(corpora, *, join_names=False, locations=None, field=None):
    texts = read_corpora(
        corpora, None, "utf-8", join_names, ignore_progress, locations, field=field
    )
    return LabeledText.concatenate(texts)


def format_words(text):
    spans = zip(*text.compute_word_spans(), strict=True)
    return " ".join(to_text(text.codes[start:end]) for start, end in spans).replace(" \n", "|")


def format_entities(text):
    starts, ends, types, type_names = text.find_entities()
    spans = zip(starts, ends, types, strict=True)
    return " ".join(f"{to_text(text.codes[a:b])}/{type_names[index]}" for a, b, index in spans)


@pytest.mark.parametrize("join_names", [False, True])
@pytest.mark.parametrize(
    ("corpus", "annotation", "expected"),
    [
        ("我 爱 书", "NONE", ""),
        ("我/r 爱/v 书/n", "NONE", ""),
        (
            "李/nr 鹏/nr 王/nr 小明/nr 克林顿/nr 布莱尔/nr 到/v 北京/ns 上海/ns 老/h 王/nr\n"
            "钟/nr 见/v 钟/nrf 敬之/nrg 新华社/nt",
            "NAME_TAGS",
            "李鹏/PER 王小明/PER 克林顿/PER 布莱尔/PER 北京/LOC 上海/LOC 王/PER "
            "钟/PER 钟敬之/PER 新华社/ORG",
        ),
        (
            "王/nr 明/nr 在/p [中国/ns 银行/n]nt\n到/v 北京/ns\n"
            "[[南方/s 电网/n]/nt 研究院/nis]/nt [香港/ns 特区/n]ns [上海/ns 精神/n]nz [/w",
            "COMPOUNDS",
            "王明/PER 中国银行/ORG 北京/LOC 南方电网研究院/ORG 香港特区/LOC 上海/LOC",
        ),
    ],
)
def test_name_tags_and_compounds_give_entities(corpus, annotation, expected, join_names):
    text = read_text(write("in.txt", corpus), join_names=join_names)
    assert text.entity_annotation == EntityAnnotation[annotation]
    assert format_entities(text) == expected


@pytest.mark.parametrize(
    ("corpus", "words", "is_segmented", "expected"),
    [
        (
            "北 B-LOC\n京 I-LOC\n沪 B-LOC\n# O\n\n王 I-PER\n",
            "北京沪#| 王|",
            False,
            "北京/LOC 沪/LOC 王/PER",
        ),
        (
            "阿\tB-DRUG\n司\tM-DRUG\n林\tE-DRUG\n钙\tS-DRUG\n好\tO\n",
            "阿司林钙好|",
            False,
            "阿司林/DRUG 钙/DRUG",
        ),
        ("A B-nt\nB I-nt\n  O\nC O\n\u200b B-ns\n京 I-ns\n", "AB C京|", False, "AB/ORG 京/LOC"),
        (
            "-DOCSTART- O\n\n北京 ns B-NP B-ORG\n大学 n I-NP I-ORG\n好 a O O\n",
            "北京 大学 好|",
            True,
            "北京大学/ORG",
        ),
        ("# text = 去北京\n1\t去\tO\t-\t-\n2\t北京\tB-LOC\t-\tx\n", "去 北京|", True, "北京/LOC"),
        (json.dumps(ENTITY_RECORD), "吃 阿司匹林 at New York|", False, "阿司匹林/DRUG NewYork/LOC"),
        (
            '{"tokens": [{"text": "去", "start": 1, "end": 2, "pos": "ns"}, '
            '{"text": "北京", "start": 3, "end": 5, "pos": "ns"}], '
            '"entities": [{"start": 3, "end": 5, "type": "CITY"}]}',
            "去 北京|",
            True,
            "北京/CITY",
        ),
    ],
)
def test_explicit_entities(corpus, words, is_segmented, expected):
    text = read_text(write("in.txt", corpus))
    assert (format_words(text), text.source.is_segmented) == (words, is_segmented)
    assert text.entity_annotation == EntityAnnotation.EXPLICIT
    assert format_entities(text) == expected


def test_entities_survive_concatenation_and_selection():
    paths = [write("a.bio", "钙 B-DRUG\n好 O\n"), write("b.bio", "去 O\n沪 B-LOC\n\n钙 B-DRUG\n")]
    text = read_text(paths)
    assert format_entities(text) == "钙/DRUG 沪/LOC 钙/DRUG"
    assert [*map(format_entities, text.iter_chunks(1))] == ["钙/DRUG", "沪/LOC", "钙/DRUG"]
    copy = read_text([["钙好"], ["去沪"], ["钙"]]).with_entities(text.find_entities())
    assert format_entities(copy) == format_entities(text)


def test_the_numpy_parser_agrees_with_the_general_parser():
    rng = random.Random(0)
    common = [
        "我/r",
        "学习/vn",
        "1/3/m",
        "//w",
        "中国_NR",
        "a_b/x",
        "𠮷/nr",
        "书/abcdefgh",
        "钱/PRP$",
    ]
    rare = ["[中国/ns 政府/n]nt", "上{shang4}/f", "书/abcdefghi", "[笑]/n", "New York/ns", "]/w"]
    lines = [
        rng.choice(["", "", " ", "\ufeff", "19980101-01-001-001/m  "])
        + rng.choice([" ", "  ", "\t", "\u3000"]).join(
            rng.choice(rare if rng.random() < 0.1 else common) for _ in range(rng.randrange(5))
        )
        + "\n"
        for _ in range(300)
    ]
    locations = []
    actual = read_text(path := write("in.txt", lines), locations=locations)
    sentences = [sentence for sentence in Corpus(path) if sentence.words]
    expected = LabeledText.from_sentences(sentences, actual.source)
    assert locations == [("in.txt", sentence.line) for sentence in sentences]
    assert actual.tag_names == expected.tag_names
    for name in ("codes", "probabilities", "tags", "entity_labels"):
        assert np.array_equal(getattr(actual, name), getattr(expected, name))


def test_the_numpy_parser_rejects_a_missing_tag():
    with pytest.raises(InputError, match="line 301: '了' is not in word/tag form"):
        read_text(write("in.txt", "我/r 来/v\n" * 300 + "他/r 来/v 了\n"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.csv", 'id,body\n1,我们 学习\n2,\n3,"他 来\n好"\n'),
        ("in.tsv", "body\tid\n我们/r 学习/v\t1\n他/r 来/v\t2\n好/a\t3\n"),
        ("in.jsonl", '{"body": null}\n{"body": "我们 学习"}\n{"body": "他 来\\n好"}\n'),
    ],
)
def test_field_selects_the_corpus_in_records(name, content):
    assert format_words(read_text(write(name, content), field="body")) == "我们 学习| 他 来| 好|"
    with pytest.raises(InputError, match="--field"):
        read_text(name)


def test_field_may_hold_tokens_or_the_text_of_entities():
    tokens = [{"text": "我们", "start": 0, "end": 2}, {"text": "来", "start": 2, "end": 3}]
    assert (
        format_words(read_text(write("a", json.dumps({"正文": tokens})), field="正文"))
        == "我们 来|"
    )
    record = {"body": ENTITY_RECORD["text"], "entities": ENTITY_RECORD["entities"]}
    text = read_text(write("b", json.dumps(record)), field="body")
    assert format_entities(text) == "阿司匹林/DRUG NewYork/LOC"


def test_a_directory_is_one_corpus_in_sorted_order():
    Path("corpus/a").mkdir(parents=True)
    files = {"b.txt": "\n他 来", "a/z.txt": "我 去", "c.txt": "", ".hidden": "不 读", "d": "好/a"}
    for name, content in files.items():
        write(f"corpus/{name}", content)
    locations = []
    text = read_text("corpus/", locations=locations)
    assert (format_words(text), text.source.name) == ("我 去| 他 来| 好|", "corpus")
    assert locations == [("a/z.txt", 1), ("b.txt", 2), ("d", 1)]
