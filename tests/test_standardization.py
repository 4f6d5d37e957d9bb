"""The rules that map the default model's corpus to one standard."""

import pytest

from models.standardization import Dictionaries, Standardizer

DICTIONARIES = Dictionaries(
    headwords=frozenset("零件 经济 发展 看见 图书馆 跌停 看看 一帆风顺".split()),
    idioms=frozenset(["一帆风顺"]),
    tags={"经济": "n", "发展": "vn", "不": "d", "是": "v", "看": "v", "懂": "v", "朋友": "n"},
    frequencies={},
)


def parse_line(line):
    return [tuple(token.split("/")) for token in line.split()]


def standardize_text(line, corpus=()):
    standardizer = Standardizer(map(parse_line, [line, *corpus]), DICTIONARIES)
    return " ".join(map("/".join, standardizer.standardize_line(parse_line(line))))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("三个/m", "三/m 个/q"),
        ("三個/m", "三/m 個/q"),
        ("一个人/n", "一个/m 人/n"),
        ("零件/n", "零件/n"),
        ("不是/v", "不/d 是/v"),
        ("看不懂/v", "看/v 不/d 懂/v"),
        ("朋友们/n", "朋友/n 们/k"),
        ("第/m 三/m", "第三/m"),
        ("30/m 万/m", "30万/m"),
        ("2024/m 年/q 3/m 月/n", "2024年/t 3月/t"),
        ("30/m 年/q", "30/m 年/q"),
        ("可靠/a 性/n", "可靠性/n"),
        ("图书/n 馆/n", "图书馆/n"),
        ("图书/n 店/n", "图书/n 店/n"),
        ("看/v 看/v", "看看/v"),
        ("一帆风顺/v", "一帆风顺/i"),
    ],
)
def test_rules_split_phrases_and_join_fragments(line, expected):
    assert standardize_text(line) == expected


def test_a_compound_is_split_only_if_both_parts_are_common():
    assert standardize_text("经济发展/n", ["经济/n 发展/vn"] * 20) == "经济/n 发展/vn"
    assert standardize_text("经济发展/n", ["经济/n 发展/vn"] * 19) == "经济发展/n"


def test_a_listed_pair_is_joined_if_the_corpus_often_joins_it():
    assert standardize_text("跌/v 停/v", ["跌停/v"]) == "跌停/v"
    assert standardize_text("跌/v 停/v", ["跌停/v", *["跌/v 停/v"] * 10]) == "跌/v 停/v"
