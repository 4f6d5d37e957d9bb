import pytest

from hmmseg.corpus.reader import read_corpora
from hmmseg.progress import ignore_progress
from models.entity_teacher import mark_entities, select_sentences
from models.generated_names import iter_lines

LABEL_NAMES = ["B-LOC", "I-LOC", "B-PER", "I-PER", "O"]
LABEL_INDICES = {"L": 0, "l": 1, "P": 2, "p": 3, ".": 4}


@pytest.mark.parametrize(
    ("words", "labels", "expected"),
    [
        ("浙江 杭州 王明 来", "Ll Ll Pp .", "浙江/LOC 杭州/LOC 王明/PER"),
        ("在 浙江 杭州", ". Ll ll", "浙江杭州/LOC"),
        ("香港 华尔街", "L. L..", "香港/LOC"),
        ("来 新加坡", ". pll", "新加坡/LOC"),
        ("美国人 来", "Ll. .", "美国/LOC"),
    ],
)
def test_the_labels_of_characters_give_entities_of_words(words, labels, expected):
    [text] = read_corpora([words.split()], None, "utf-8", False, ignore_progress)
    indices = [*(LABEL_INDICES[label] for label in labels.replace(" ", "")), -1]
    [line] = iter_lines(mark_entities(text, indices, LABEL_NAMES))
    assert " ".join("/".join(piece) for piece in line if piece[1]) == expected


def test_a_sentence_is_selected_for_a_name_that_is_still_rare():
    lines = [
        "王明/nr 来/v 。/w 他/r 走/v 。/w 王明/nr 去/v",
        "王明/nr 见/v Tom/nr 。/w 王明/nr 在/p 杭州/ns",
    ]
    tagged = [[tuple(token.split("/")) for token in line.split()] for line in lines]
    selected = ["".join(word for word, _ in words) for words in select_sentences(tagged)]
    assert selected == ["王明来。", "王明去", "王明在杭州"]
