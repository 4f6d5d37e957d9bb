import os
import subprocess
import sys
from pathlib import Path

import click
import pytest

from hmmseg.cli import options
from hmmseg.cli.options import expand_paths
from hmmseg.cli.process import count_available_cores
from tests.conftest import COMMAND, write


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "max 100000\n"}, 16),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "800000 100000"}, 3),
        ("3:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": "500", "cpu/cpu.cfs_period_us": "1000"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, 16),
        # A container's mount omits the host's part of the path.
        (
            "3:cpu:/docker/id/job",
            {"cpu/job/cpu.cfs_quota_us": "2000", "cpu/job/cpu.cfs_period_us": "1000"},
            2,
        ),
        ("", {}, 16),
    ],
)
def test_a_cpu_quota_limits_the_cores(monkeypatch, groups, files, cores):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 16)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        write(name, text)
    assert count_available_cores(".") == cores


def test_on_windows_paths_expand_and_text_does_not():
    @click.command()
    @click.argument("files", nargs=-1, type=options.INPUT)
    @click.option("-u", type=options.WORD_LIST, multiple=True)
    @click.option("-d")
    @options.output
    def command(**values):
        return values

    for name in ("a.txt", "b.txt", "[a].txt"):
        write(name, "")
    expand_paths(command)
    arguments = ["?.txt", "[a].txt", "-", "-u", "b.*", "-d", "*", "-o", "~"]
    assert command.main(arguments, standalone_mode=False, windows_expand_args=False) == {
        "files": ("a.txt", "b.txt", "[a].txt", "-"),
        "u": (Path("b.txt"),),
        "d": "*",
        "output": os.path.expanduser("~"),
    }


@pytest.mark.parametrize("arguments", [["--help"], ["--version"]])
def test_help_does_not_import_numpy(arguments):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imported
    assert "numpy" not in imported


def test_plain_segment_imports_no_optional_module():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "segment", write("in.txt", "好")]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "hmmseg.output.text" in imported
    assert not imported & {
        *("csv", "docx", "gzip", "json", "multiprocessing", "openpyxl", "rich", "tqdm"),
        *("hmmseg.corpus.sentences", "hmmseg.output.formats"),
    }
