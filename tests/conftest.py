import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import hmmseg
from corpora.fetch import source_of
from hmmseg.cli.main import main

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "corpora" / "sample.txt"
SAMPLE_GOLD = ROOT / "corpora" / "sample_gold.txt"
COMMAND = [sys.executable, "-m", "hmmseg"]

# A background job inherits an ignored SIGINT, which the commands under test would inherit in turn.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HMMSEG_MODEL", raising=False)


@pytest.fixture(scope="session")
def segmenter():
    return hmmseg.Segmenter()


@pytest.fixture(scope="session")
def sample_model():
    return hmmseg.train(SAMPLE)


@pytest.fixture(scope="session")
def daily_lines():
    return source_of("peoples_daily_199801.txt").read_text("utf-8").splitlines(keepends=True)


@pytest.fixture(scope="session")
def daily_split(daily_lines, tmp_path_factory):
    """People's Daily as its first 90% and its last 10%."""
    directory = tmp_path_factory.mktemp("daily")
    training_path = write(directory / "train.txt", daily_lines[:17535])
    return training_path, write(directory / "test.txt", daily_lines[17535:])


@pytest.fixture(scope="session")
def reviews():
    return source_of("reviews_positive.txt").read_text("utf-8").split("\n")[:3000]


@pytest.fixture
def invoke(capfdbinary):
    """Run a command in this process, which is quicker than `run`, and check its exit status."""

    def invoke_command(*arguments, status=0):
        with pytest.raises(SystemExit) as exit_request:
            main.main([*map(str, arguments)], "hmmseg")
        stdout, stderr = (data.decode() for data in capfdbinary.readouterr())
        assert exit_request.value.code == status, stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    return invoke_command


def write(path, content, encoding="utf-8"):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else "".join(content).encode(encoding))
    return path


def untagged(line):
    return "".join(token.rpartition("/")[0] for token in line.split())


def run(*arguments, stdin="", status=0, env=None):
    """Run the real command, and check its exit status."""
    data = stdin if isinstance(stdin, bytes) else stdin.encode()
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=data,
        capture_output=True,
        timeout=600,
        env=os.environ | (env or {}),
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result
