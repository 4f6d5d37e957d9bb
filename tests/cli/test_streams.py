import bz2
import gzip
import lzma
import os
import subprocess
from compression import zstd
from pathlib import Path

import pytest

from hmmseg import OptionError
from hmmseg.atomic_write import open_atomic
from hmmseg.cli.streams import check_output
from tests.conftest import COMMAND, run, write

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and devices")


@pytest.mark.parametrize("command", ["segment", "score", "discover"])
@pytest.mark.parametrize("output", ["old.txt", "new.txt.gz"])
def test_a_failed_run_changes_no_file(command, output):
    old = write("old.txt", "old")
    run(command, "-o", output, stdin="我们学习\n".encode() + b"\xff\n", status=1)
    assert (os.listdir(), old.read_text()) == (["old.txt"], "old")


@posix
def test_a_file_piped_into_itself_loses_nothing():
    path = write("s.txt", "我们学习\n" * 300_000)
    script = 'cat s.txt | "$@" segment -j 1 -o s.txt'
    subprocess.run(["sh", "-c", script, "sh", *COMMAND], check=True, timeout=600)
    assert path.read_text("utf-8").splitlines() == ["我们 学习"] * 300_000


@posix
def test_a_replaced_file_keeps_its_link_and_mode():
    real = write("长" * 84, "old")
    real.chmod(0o640)
    os.symlink(real, "link.GZ")
    run("segment", "-o", "link.GZ", stdin="我们学习")
    assert gzip.decompress(real.read_bytes()).decode() == "我们 学习\n"
    assert (Path("link.GZ").is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)


@posix
def test_streams_are_written_in_place():
    log = write("log.txt", "old\n")
    with log.open("ab") as stdout:
        command = [*COMMAND, "segment", "-o", "/dev/stdout"]
        subprocess.run(command, input="好".encode(), stdout=stdout, check=True, timeout=600)
    assert log.read_text("utf-8") == "old\n好\n"
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    run("segment", "-o", "pipe", stdin="好")
    assert os.read(reader, 100).decode() == "好\n"
    os.close(reader)


@pytest.mark.parametrize(
    ("output", "message"), [("no/x.txt", "no directory"), (".", "names a directory")]
)
def test_the_output_is_checked_before_the_input_is_read(output, message):
    assert message in run("discover", "-o", output, stdin=b"\xff", status=1).stderr


def test_checking_an_output_makes_nothing(monkeypatch):
    source = str(write("in.txt", "好"))
    check_output("a/b/model.npz", [source], new_directories=True)
    assert os.listdir() == ["in.txt"]
    with pytest.raises(OSError, match="no directory"):
        check_output("in.txt/b/model.npz", [], new_directories=True)
    with pytest.raises(OptionError, match="also an input"):
        check_output(source, [source])
    monkeypatch.setattr(os, "access", lambda path, mode: not path.endswith(source))
    with pytest.raises(OSError, match="read-only"):
        check_output(source, [])


@posix
@pytest.mark.parametrize("template", ["/dev/fd/{}", "link"])
def test_a_path_that_names_a_descriptor_is_written_through_it(invoke, template):
    log = write("log.txt", "old\n")
    with log.open("ab") as file:
        os.symlink(f"/dev/fd/{file.fileno()}", "link")
        invoke("segment", write("in.txt", "好"), "-o", template.format(file.fileno()))
        with open_atomic(template.format(file.fileno())) as atomic_file:
            atomic_file.write(b"end")
    assert log.read_text("utf-8") == "old\n好\nend"


@posix
def test_standard_error_as_the_output_is_appended_to():
    log = write("log.txt", "old\n")
    with log.open("ab") as stderr:
        command = [*COMMAND, "segment", "-o", "/dev/stderr"]
        subprocess.run(command, input="好".encode(), stderr=stderr, check=True, timeout=600)
    assert log.read_text("utf-8") == "old\n好\n"


@pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="only root can change an owner")
def test_a_replaced_file_keeps_its_owner(invoke):
    os.chown(output := write("out.txt", "old"), 1234, 5678)
    invoke("segment", write("in.txt", "好"), "-o", output)
    assert (output.stat().st_uid, output.stat().st_gid, output.stat().st_size) == (1234, 5678, 4)


@pytest.mark.parametrize(
    ("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma), ("zst", zstd)]
)
def test_compressed_output_is_reproducible_and_readable(invoke, monkeypatch, suffix, module):
    write("in.txt", "好 书\n")
    for name, now in [("a", 1e9), ("b", 2e9)]:
        monkeypatch.setattr("time.time", lambda now=now: now)
        invoke("segment", "in.txt", "-o", f"{name}.{suffix}")
    data = Path(f"a.{suffix}").read_bytes()
    assert data == Path(f"b.{suffix}").read_bytes()
    assert module.decompress(data).decode() == invoke("segment", f"a.{suffix}").stdout == "好 书\n"
    for damaged in (data[:-5], b"plain text, not compressed"):
        write(f"a.{suffix}", damaged)
        assert "truncated or corrupt" in invoke("segment", f"a.{suffix}", status=1).stderr


@pytest.mark.parametrize("command", ["segment", "score", "select", "discover"])
def test_text_never_replaces_a_model(invoke, sample_model, command):
    sample_model.save("m.npz")
    before = Path("m.npz").read_bytes()
    assert "is a model" in invoke(command, write("in.txt", "好"), "-o", "m.npz", status=1).stderr
    assert Path("m.npz").read_bytes() == before
    assert ".csv" in invoke(command, "in.txt", "-o", "new.xlsx", status=2).stderr
