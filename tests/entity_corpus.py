"""A small generated corpus with entities, and a model that is trained on it."""

import random
import re
from functools import cache

import hmmseg
from hmmseg.corpus.formats import Sentence
from hmmseg.corpus.labeled_text import LabeledText, SourceInfo
from hmmseg.training.entities import add_entities

_MARKUP = re.compile(r"\[(.+?)\](\w+?);")
_TAGS = dict.fromkeys("在 和".split(), "p") | dict.fromkeys("工作 来了 见到 服用 是".split(), "v")
PEOPLE = [surname + given for surname in "王李张刘" for given in ("小明", "建国", "丽华", "志强")]
PLACES = "北京 上海 美国 法国".split()
TEMPLATES = [
    "[{person}]PER; 在 [{place}]LOC; 工作 。",
    "[{person}]PER; 在 [{place} 卫生 组织]ORG; 工作 。",
    "我们 见到 [{person}]PER; 和 [{other}]PER; 。",
    "他 是 [{place}]LOC;人 。",
    "卫生 工作 在 [{place}]LOC; 。",
    "[Steve Jobs]PER; 来了 。",
    "我们 在 组织 工作 。",
]


def generate_lines(templates=TEMPLATES, count=200):
    """Return lines of words, in which `[words]TYPE;` marks an entity."""
    choose = random.Random(0).choice
    return [
        choose(templates).format(person=choose(PEOPLE), other=choose(PEOPLE), place=choose(PLACES))
        for _ in range(count)
    ]


def split_words(line):
    return _MARKUP.sub(r"\1", line).split()


def build_labeled_text(lines):
    sentences = []
    for line in lines:
        packed, removed, entities = line.replace(" ", ""), 0, []
        for match in _MARKUP.finditer(packed):
            start = match.start() - removed
            entities.append((start, start + len(match[1]), match[2]))
            removed += len(match[0]) - len(match[1])
        sentences.append(Sentence(split_words(line), None, 1, entities=entities))
    return LabeledText.from_sentences(sentences, SourceInfo("lines", "bio", marks_entities=True))


@cache
def train_word_model():
    """Return a model with a tagger and without entities."""
    lines = generate_lines([*TEMPLATES, "[{person}]PER; 服用 阿司 匹林 。"])
    return hmmseg.train([[(word, _TAGS.get(word, "n")) for word in split_words(x)] for x in lines])


@cache
def train_entity_model():
    return add_entities(train_word_model(), [build_labeled_text(generate_lines())])


def format_entities(model, text, **settings):
    entities = hmmseg.Segmenter(model, **settings).entities(text)
    return " ".join(f"{entity.text}/{entity.type}" for entity in entities)
