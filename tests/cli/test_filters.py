import json
import os
import random
from pathlib import Path

import conllu
import docx
import pytest

from hmmseg.engine.pipeline import Engine
from tests.conftest import write
from tests.reference import random_text


def read_tree(directory):
    paths = (path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes().decode() for path in paths}


@pytest.fixture
def names():
    """Write seeded random files under `in`, and return their names in reading order."""
    rng = random.Random(0)
    names = sorted(f"{rng.choice(['a', 'b/c', 'b/d'])}/{index:02}.txt" for index in range(16))
    for name in names:
        sizes = rng.choices([0, 1, 5, 40], k=rng.randrange(4))
        write(f"in/{name}", "\n \n".join(random_text(rng, size) for size in sizes))
    return names


@pytest.mark.parametrize(
    "arguments",
    [
        "segment",
        r"segment --pos --no-punct -d \n",
        "segment --format jsonl --sentences",
        "segment --format bmes --unwrap",
        "segment --format conllu --sentences",
        "segment --terms index",
        "score --fluent",
    ],
)
def test_a_tree_holds_the_output_of_each_file_alone(invoke, names, arguments):
    invoke(*arguments.split(), "in", "-o", "out")
    expected = {name: invoke(*arguments.split(), f"in/{name}").stdout for name in names}
    assert read_tree("out") == expected


def test_one_output_holds_the_files_in_order(invoke, names):
    invoke("segment", "in", "-o", "all.txt")
    expected = "".join(invoke("segment", f"in/{name}").stdout for name in names)
    assert Path("all.txt").read_bytes().decode() == expected


@pytest.mark.usefixtures("names")
def test_small_files_share_one_call_of_the_engine(invoke, monkeypatch):
    calls, original = [], Engine.segment_batch
    monkeypatch.setattr(
        Engine, "segment_batch", lambda *values: calls.append(1) or original(*values)
    )
    invoke("segment", "in", "-o", "out")
    assert len(calls) == 1


@pytest.mark.parametrize("block_bytes", [100, 1 << 20])
def test_an_unreadable_file_is_named_and_skipped(invoke, monkeypatch, block_bytes):
    monkeypatch.setattr("hmmseg.corpus.files.BLOCK_BYTES", block_bytes)
    monkeypatch.setattr("hmmseg.cli.streams._SMALL_FILE_BYTES", block_bytes)
    write("in/a.txt", "好")
    write("in/b.txt", "好\n".encode() * 99 + b"\xff")
    write("in/c.pdf", "%PDF-1.4")
    write("in/d.txt", "书")
    write("out/b.txt", "old")
    stderr = invoke("segment", "in", "-o", "out", status=1).stderr
    assert all(text in stderr for text in ["b.txt, line 100", "c.pdf is a PDF", "2 of the files"])
    assert read_tree("out") == {"a.txt": "好\n", "b.txt": "old", "d.txt": "书\n"}


def test_each_table_of_a_tree_has_its_header_or_no_output(invoke):
    write("in/a.csv", "body\n好！\n")
    write("in/b.csv", "body\n好\n好,书\n")
    write("in/c.jsonl", '{"body": "书！"}')
    assert "b.csv, line 3" in invoke("segment", "--field", "body", "in", "-o", "o", status=1).stderr
    assert read_tree("o") == {"a.csv": "body\n好 ！\n", "c.jsonl": '{"body": "书 ！"}\n'}


def test_an_output_directory_inside_the_input_is_never_read(invoke):
    write("in/a.txt", "好")
    for _ in range(2):
        invoke("segment", "in", "-o", "in/out")
    assert read_tree("in") == {"a.txt": "好", "out/a.txt": "好\n"}


@pytest.mark.parametrize("output", ["in", "in/a.txt", "."])
def test_a_tree_never_replaces_an_input(invoke, output):
    write("in/a.txt", "好")
    write("in/in/a.txt", "书")
    assert "also an input" in invoke("segment", "in", "-o", output, status=2).stderr
    assert read_tree("in") == {"a.txt": "好", "in/a.txt": "书"}


def test_several_arguments_each_get_an_entry(invoke):
    write("x/a.txt", "好")
    write("y/x/a.txt", "书")
    document = docx.Document()
    document.add_paragraph("来")
    document.save("b.docx")
    invoke("segment", "x", "y/", "b.docx", "-o", "out.d/")
    assert read_tree("out.d") == {"x/a.txt": "好\n", "y/x/a.txt": "书\n", "b.docx.txt": "来\n"}
    assert "would both" in invoke("segment", "x", "y/x", "-o", "out", status=2).stderr


@pytest.mark.parametrize(
    ("option", "lines"), [("--sentences", [1, 1, 2, 3, 4]), ("--unwrap", [1, 4])]
)
def test_json_lines_give_the_path_and_the_source_line(invoke, option, lines):
    write("in/a.txt", "好。书。\n来\n\n去")
    write("in/好.txt", "好")
    output = invoke("segment", "in", "--format", "jsonl", option).stdout
    assert [(each["path"], each["line"]) for each in map(json.loads, output.splitlines())] == [
        *((os.path.join("in", "a.txt"), line) for line in lines),
        (os.path.join("in", "好.txt"), 1),
    ]


def test_records_of_several_files_give_their_path_and_line(invoke):
    paths = write("a", '\n{"t": ""}'), write("b", '{"t": "", "line": "mine"}')
    assert invoke("segment", *paths, "--field", "t", "--format", "jsonl").stdout == (
        '\n{"path": "a", "line": 2, "t": []}\n{"t": [], "line": "mine"}\n'
    )


def test_conllu_names_each_document(invoke):
    def list_ids(*arguments):
        sentences = conllu.parse(invoke("segment", "--format", "conllu", *arguments).stdout)
        return [(each.metadata.get("newdoc id"), each.metadata["sent_id"]) for each in sentences]

    paths = write("a", "\n好\n书"), write("b", " "), write("c", "来")
    assert list_ids(*paths) == [("a", "2"), (None, "3"), ("c", "5")]
    assert list_ids("c") == [(None, "1")]
    table = write("t.csv", 'body\n"好\r\n书"\n来\n')
    assert list_ids(table, "--field", "body") == [("t.csv:2", "1"), (None, "2"), ("t.csv:4", "3")]
