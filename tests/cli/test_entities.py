import json

from tests.conftest import run
from tests.entity_corpus import train_entity_model, train_word_model

LINES = '王小明在美国卫生组织工作。\n\n"他是美国人。\n'


def test_each_line_gives_its_entities():
    train_entity_model().save("m.npz")
    output = run("entities", "-m", "m.npz", stdin=LINES).stdout
    assert output == "王小明/PER 美国卫生组织/ORG\n\n美国/LOC\n"


def test_json_lines_have_offsets():
    train_entity_model().save("m.npz")
    output = run("entities", "-m", "m.npz", "--format", "jsonl", stdin=LINES).stdout
    records = [*map(json.loads, output.splitlines())]
    assert [len(record["entities"]) for record in records] == [2, 0, 1]
    assert records[2]["entities"] == [{"text": "美国", "start": 3, "end": 5, "type": "LOC"}]


def test_a_model_without_entities_is_refused_even_on_empty_input():
    train_word_model().save("m.npz")
    assert "train" in run("entities", "-m", "m.npz", status=1).stderr
