import numpy as np
import pytest

import hmmseg
from hmmseg.model.edge_scores import TAGS
from hmmseg.progress import ignore_progress
from hmmseg.teacher.scores import TeacherScores
from models import word_teacher
from models.word_teacher import correct_line, label_clauses, sample_sentences


def parse_line(line):
    return [tuple(token.split("/")) for token in line.split()]


def build_labels(*clauses):
    return {
        "".join(word for word, _ in words): [
            label for word, tag in words for label in [*[None] * (len(word) - 1), tag]
        ]
        for words in map(parse_line, clauses)
    }


@pytest.mark.parametrize(
    ("line", "clause", "expected"),
    [
        (
            "我们/r 研究生/n 命/n 起源/n",
            "我们/x 研究/v 生命/x 起源/x",
            "我们/r 研究/v 生命/x 起源/n",
        ),
        (
            "他/r 昨天/t 来/v 了/u 北京/ns ，/w 要/v 买/v 连衣/n 裙/n",
            "要/x 买/x 连衣裙/nz",
            "他/r 昨天/t 来/v 了/u 北京/ns ，/w 要/v 买/v 连衣裙/nz",
        ),
        (
            "用/v New/nz York/nz 2024年/t 地/n 图/n",
            "用/x NewYork/x 2024/x 年/x 地图/n",
            "用/v New/nz York/nz 2024年/t 地图/n",
        ),
        ("连衣/n 裙/n", "连衣裙/n 好/a", "连衣/n 裙/n"),
    ],
)
def test_a_labelled_clause_changes_only_boundaries_between_han_characters(line, clause, expected):
    assert correct_line(parse_line(line), build_labels(clause)) == parse_line(expected)


def test_a_joined_word_has_the_teachers_tag_at_the_end_of_a_clause_and_before_a_digit():
    line = parse_line("小/a 王/n 3/m 连衣/n 裙/q")
    corrected = correct_line(line, build_labels("小王/nr 3/x 连衣裙/n"))
    assert corrected == parse_line("小王/nr 3/m 连衣裙/n")


class CharacterTeacher:
    """Gives each character a fixed boundary tag and part of speech."""

    tags = ("n", "v")

    def predict_scores(self, codes):
        labels = [{"研": "Bn", "究": "Ev", "生": "Bv", "命": "En"}.get(chr(c), "Sv") for c in codes]
        scores = [[0 if tag == label[0] else -12 for tag in TAGS] for label in labels]
        parts = [self.tags.index(label[1]) for label in labels]
        return TeacherScores(np.array(scores, np.float16), np.array(parts, np.int16))


def test_each_clause_gets_the_teachers_boundaries_and_tags(monkeypatch):
    monkeypatch.setattr(word_teacher, "_CHUNK_SIZE", 6)
    table = hmmseg.train([["我们", "学", "中文"]]).scores
    labels = label_clauses("研究生命\n看生命\n研究\n", CharacterTeacher(), table, ignore_progress)
    assert labels == build_labels("研究/v 生命/n", "看/v 生命/n", "研究/v")


def test_the_sample_has_whole_sentences_of_the_listed_sources(tmp_path, monkeypatch):
    monkeypatch.setattr(word_teacher, "_SAMPLE_SIZES", {"prose": 1})
    for name, word in (("prose", "学习"), ("tables", "表格")):
        (tmp_path / f"{name}.txt").write_text(f"我/r {word}/v 。/w " * 400 + "\n", "utf-8")
    sample = [*sample_sentences(sorted(tmp_path.iterdir()))]
    assert sample == [parse_line("我/r 学习/v 。/w")] * 250
