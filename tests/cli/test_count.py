import csv
import os
import random
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from scipy.io import mmread

from hmmseg.corpus.word_lists import read_word_lists
from tests.conftest import COMMAND, run, write


def read_lines(path):
    return Path(path).read_text("utf-8").split("\n")[:-1]


def read_matrix(directory):
    """Return the word counts of each document id."""
    rows = mmread(f"{directory}/matrix.mtx", spmatrix=False).toarray()
    vocabulary = read_lines(f"{directory}/vocabulary.txt")
    counts = (+Counter(dict(zip(vocabulary, row.tolist(), strict=True))) for row in rows)
    return dict(zip(read_lines(f"{directory}/documents.txt"), counts, strict=True))


@pytest.mark.parametrize(
    ("seed", "options"),
    [(0, ["-j", 2]), (1, ["--unwrap", "--fold", "--stopwords", "default", "-j", 1])],
)
def test_counts_and_the_matrix_agree_with_segment(reviews, seed, options):
    rng = random.Random(seed)
    lines = [text for text in reviews if not set(text) & set("@#[.&<＠＃")]
    os.makedirs("in/sub")
    # The large file spans several batches, and starts the workers.
    for index, line_count in enumerate([3, 0, 7000 if seed == 0 else 30, 1, 20]):
        text = "\n".join(rng.choices([*lines, *[""] * 300], k=line_count))
        write(f"in/{rng.choice(['', 'sub/'])}{index}.txt", text)
    run("segment", "in", "--no-punct", *options, "-o", "out")
    expected = {
        str(path): Counter(Path("out", *path.parts[1:]).read_text("utf-8").split())
        for path in sorted(Path("in").rglob("*.txt"))
    }

    output = run("count", "in", *options, "--matrix", "in/matrix").stdout
    totals = sum(expected.values(), Counter())
    assert output.splitlines() == [
        f"{word}\t{count}\t{count * 1e6 / totals.total():.2f}\t"
        f"{sum(word in counts for counts in expected.values())}"
        for word, count in totals.most_common()
    ]
    assert list(read_matrix("in/matrix").items()) == list(expected.items())
    if seed:  # the matrix of the first run is not input to the second
        assert run("count", "in", *options, "--matrix", "in/matrix").stdout == output


def test_records_and_lines_are_documents():
    table = write("a.csv", "id,body\n1,猫 猫 狗 鱼\n2,\n3,猫 狗\n4,猫\n")
    options = "--matrix", "m", "--min-df", 2, "--max-df", 0.5, "-n", 1
    assert run("count", "--field", "body", table, *options).stdout == "猫\t4\t571428.57\t3\n"
    assert read_matrix("m") == {
        "a.csv:2": {"狗": 1}, "a.csv:3": {}, "a.csv:4": {"狗": 1}, "a.csv:5": {},
    }  # fmt: skip
    files = write("a.txt", "猫\n\n狗\n"), write("b.txt", "鱼")
    run("count", "--per-line", *files, "--matrix", "m")
    assert read_matrix("m") == {
        "a.txt:1": {"猫": 1}, "a.txt:2": {}, "a.txt:3": {"狗": 1}, "b.txt:1": {"鱼": 1},
    }  # fmt: skip


@pytest.mark.parametrize("name", ["counts.txt", "counts.csv"])
@pytest.mark.parametrize("pos", [False, True])
def test_the_output_is_a_word_list(segmenter, name, pos):
    text = "图书馆 图书馆 2024 3.5% 1,000 😀 C++ word count 我们在学习。"
    run("count", "-o", name, *["--pos"] * pos, stdin=text)
    entries = read_word_lists(Path(name), "utf-8")
    terms = map("/".join, zip(entries.words, entries.tags, strict=True)) if pos else entries.words
    assert dict(zip(terms, entries.frequencies, strict=True)) == segmenter.count(text, pos=pos)


def test_csv_output_suits_excel():
    dictionary = write("words.txt", "=SUM\n")
    run("count", "-u", dictionary, "-o", "counts.csv", stdin="=SUM 1,000 1,000 1,000")
    assert Path("counts.csv").read_bytes().startswith(b"\xef\xbb\xbfword,count,per_million,")
    _, first, second = csv.reader(read_lines("counts.csv"))
    assert first == ["1,000", "3", "750000.00", "1"]
    assert second[0][1:] == "=SUM"


def test_a_terminal_shows_a_table_with_bars():
    pty = pytest.importorskip("pty")
    parent, child = pty.openpty()
    text = " ".join(["猫"] * 4 + ["狗"] * 2 + [f"w{index}" for index in range(30)])
    subprocess.run([*COMMAND, "count", "-n", "2", write("a.txt", text)], stdout=child, check=True)
    os.close(child)
    with open(parent, "rb") as terminal:
        output = terminal.read1().decode()
    assert "36 words, 32 distinct, in 1 document" in output
    assert [line.count("█") for line in output.splitlines() if "█" in line] == [30, 15]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--min-df", 2], "add --matrix"),
        (["--matrix", "m", "--max-df", "x"], "expected a number of documents"),
        (["--matrix", "m", "-o", "m/vocabulary.txt"], "give -o another path"),
    ],
)
def test_conflicting_options_are_refused(options, message):
    assert message in run("count", *options, stdin="学习", status=2).stderr
    assert not os.listdir()
