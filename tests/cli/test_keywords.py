import json
import os

import pytest

from tests.conftest import run, write

NOTE = "社区的垃圾分类很难，但垃圾分类很重要。"


def test_the_command_matches_python(segmenter, reviews):
    lines = [*reviews[:20], "", NOTE]
    path = write("text.txt", "\r\n".join(lines))
    expected = ["\t".join(keywords) for keywords in segmenter.keywords_many(lines, 3)]
    assert run("keywords", "-n", 3, path).stdout.split("\n") == [*expected, ""]
    rows = [row.split("\t") for row in run("keywords", "--whole", path).stdout.splitlines()]
    weights = segmenter.keyword_weights(lines)
    assert {word: float(weight) for word, weight in rows} == pytest.approx(weights, rel=1e-3)


def test_a_directory_is_ranked_per_file(segmenter, reviews):
    os.mkdir("notes")
    texts = {"a.txt": "\n".join(reviews[:400]), "b.txt": "", "c.txt": f"{NOTE}\n{NOTE}"}
    expected = ""
    for name, text in texts.items():
        expected += f"{write(f'notes/{name}', text)}\t{','.join(segmenter.keywords(text, 3))}\n"
    assert run("keywords", "-n", 3, "-d", ",", "notes").stdout == expected
    assert run("keywords", "--per-file", "-n", 1, "notes/c.txt").stdout == "notes/c.txt\t垃圾分类\n"


def test_the_command_reads_fields_and_stop_words():
    table = write("notes.csv", f'id,body,other\n1,"{NOTE}\n",医院\n')
    output = run("keywords", "--field", "body", "-n", 1, table).stdout
    assert output == "id,body,other\n1,垃圾分类,医院\n"
    record, stop_words = json.dumps({"body": NOTE}), write("stop_words.txt", "垃圾\n")
    options = "--field", "body", "--whole", "-n", 1, "--stopwords", stop_words
    assert run("keywords", *options, stdin=record).stdout == "分类\t1\n"
    failed = run("keywords", "--field", "body", "-n", 1, stdin=f"{record}\n{{}}\n", status=1)
    assert json.loads(failed.stdout)["body"] == "垃圾分类"
    assert "line 2" in failed.stderr
