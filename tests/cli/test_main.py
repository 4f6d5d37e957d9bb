import gzip
import json
import os
import subprocess
from pathlib import Path

import pytest

import hmmseg
from tests.conftest import COMMAND, SAMPLE, SAMPLE_GOLD, run, write

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}


def test_the_three_commands_work_in_a_row():
    assert "tagged format, 30 lines" in run("train", SAMPLE).stdout
    result = run("segment", stdin="王小明在图书馆\n\n好")
    assert result.stdout == "王 小明 在 图书馆\n\n好\n"
    assert f"using {os.path.join('models', 'model.npz')}" in result.stderr
    assert run("segment", "-m", "default", stdin="好").stderr == ""
    assert os.path.join("models", "model.npz") in run("eval", SAMPLE_GOLD).stdout
    scores = json.loads(run("eval", "--json", SAMPLE_GOLD).stdout)
    assert scores["f1"] == hmmseg.evaluate(SAMPLE_GOLD, "models/model.npz").f1
    assert scores.keys() >= {
        "precision",
        "recall",
        "oov_rate",
        "oov_recall",
        "iv_recall",
        "gold_words",
    }


def test_which_model_is_used(sample_model):
    def get_name(*arguments, **env):
        return json.loads(run("info", "--json", *arguments, env=env).stdout)["name"]

    assert get_name() == "bundled model"
    for path in ("models/model.npz", "env.npz", "given.npz"):
        sample_model.save(path)
    assert get_name() == os.path.join("models", "model.npz")
    assert get_name(HMMSEG_MODEL="env.npz") == "env.npz"
    assert get_name("-m", "given.npz", HMMSEG_MODEL="env.npz") == "given.npz"
    assert get_name("-m", "default") == "bundled model"


def test_train_reads_standard_input_and_gzip():
    write("more.gz", gzip.compress(SAMPLE_GOLD.read_bytes()))
    summary = run("train", "-", "more.gz", stdin=SAMPLE.read_bytes()).stdout
    assert "standard input, tagged format" in summary
    assert "more.gz, words format" in summary


def test_encodings_under_an_ascii_locale():
    write("in.txt", "我們在圖書館\r\n", "big5")
    write("words.txt", "们在", "gbk")
    options = ["--encoding", "big5", "-u", "words.txt", "--dict-encoding", "gbk", "-d", "｜"]
    assert run("segment", "in.txt", *options, env=ASCII_LOCALE).stdout == "我｜們在｜圖書館\n"
    assert run("explain", "图书馆", env=ASCII_LOCALE).stdout.startswith("图书馆\n")


def test_bad_bytes_stop_the_run_after_earlier_lines():
    result = run("segment", stdin="我们学习\n".encode() + "中文\n".encode("gbk"), status=1)
    assert result.stdout == "我们 学习\n"
    assert "standard input, line 2" in result.stderr
    assert "--encoding" in result.stderr


def test_output_never_destroys_an_input(sample_model):
    write("in.txt", "我们学习")
    write("words.txt", "我们")
    sample_model.save("model.npz")
    os.link("in.txt", "link.txt")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for output in ("in.txt", "link.txt", "words.txt", "model.npz"):
        run("segment", "in.txt", "-u", "words.txt", "-m", "model.npz", "-o", output, status=2)
    run("segment", "missing.txt", "-o", "in.txt", status=1)
    run("segment", "words.txt", "--encoding", "klingon", "-o", "in.txt", status=2)
    run("train", SAMPLE, "-o", "in.txt", status=1)
    with open("in.txt") as stdin:
        assert subprocess.run([*COMMAND, "segment", "-o", "in.txt"], stdin=stdin).returncode == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("command", [["segment", SAMPLE_GOLD], ["eval", SAMPLE_GOLD]])
def test_a_full_disk_is_one_line(command):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [*COMMAND, *command], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (result.returncode, result.stderr) == (
        1,
        "Error: cannot write the output: No space left on device\n",
    )


def test_users_text_stays_text():
    gold = write("[bold]gold.txt", "[red]字 \x1b[31m好 :smile: 的\n")
    output = run("eval", gold, "--errors", 9).stdout + run("explain", "[/b]\x1b").stdout
    assert "\x1b" not in output
    assert all(text in output for text in ("[bold]gold.txt", "[red]字", r"\x1b[31m", ":smile:"))


def test_score_prints_tsv():
    rows = [
        line.split("\t")
        for line in run("score", stdin="我们在学习\n习在我学们\n").stdout.splitlines()
    ]
    assert [row[2] for row in rows] == ["我们在学习", "习在我学们"]
    assert float(rows[0][0]) > float(rows[1][0])
    assert float(rows[0][1]) < float(rows[1][1])


@pytest.mark.parametrize(
    "command", ["segment", "train", "teacher", "eval", "discover", "score", "explain", "info"]
)
def test_help_has_examples(command):
    assert f"hmmseg {command}" in run(command, "--help").stdout.partition("Examples:")[2]


def test_version_usage_errors_and_completion():
    assert run("--version").stdout == f"hmmseg {hmmseg.__version__}\n"
    run("segment", "--tag-weights", "S", status=2)
    completion = {
        "_HMMSEG_COMPLETE": "bash_complete",
        "COMP_WORDS": "hmmseg seg",
        "COMP_CWORD": "1",
    }
    assert run(env=completion).stdout == "plain,segment\n"


@pytest.mark.parametrize(("typed", "output"), [(r"\t", "学习\t中文\n"), (r"\n", "学习\n中文\n")])
def test_delimiter_escapes(typed, output):
    assert run("segment", "-d", typed, stdin="学习中文\n").stdout == output


def test_records_joined_by_cat_keep_no_bom():
    result = run("segment", "--field", "a", stdin='\ufeff{"a": "我们好"}\n' * 2)
    assert result.stdout == '{"a": "我们 好"}\n' * 2


def test_a_misspelled_command_gets_a_suggestion(invoke):
    assert "Did you mean 'segment'?" in invoke("segmnt", status=2).stderr
