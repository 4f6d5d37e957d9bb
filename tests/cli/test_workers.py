import os
import signal
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, Popen
from threading import Timer

import pytest

from hmmseg.cli import workers
from hmmseg.cli.workers import MIN_PARALLEL_CHARACTERS
from tests.conftest import COMMAND, run, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses signals and /proc")

TIMEOUT_SECONDS = 60


def build_patched_command(preparation):
    return [sys.executable, "-c", f"{preparation}\nfrom hmmseg.cli.launch import run; run()"]


SPAWN = "import multiprocessing; multiprocessing.set_start_method('spawn')"
EAGER_SPAWN_COMMAND = build_patched_command(
    f"{SPAWN}; from hmmseg.cli import workers; workers._SPAWNED_WORKER_CHARACTERS = 150_000"
)


@contextmanager
def start_command(*arguments, command=COMMAND):
    """Run the command on pipes. One that hangs is killed, which ends reads and fails the test."""
    with Popen(
        [*command, *arguments],
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        start_new_session=True,
        env=os.environ
        | {"PYTHONWARNINGS": "always::DeprecationWarning", "OPENBLAS_NUM_THREADS": "2"},
    ) as process:

        def kill():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        watchdog = Timer(TIMEOUT_SECONDS, kill)
        watchdog.start()
        try:
            yield process
            assert watchdog.is_alive(), "the command hung"
        finally:
            watchdog.cancel()
            kill()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def list_children(process):
    listed = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
    return [int(child) for child in listed.split()]


def skip_lines(process, text):
    for _ in range(text.count("\n")):
        assert process.stdout.readline()


@pytest.fixture(scope="module")
def long_text(reviews):
    text = "\n".join(reviews) + "\n"
    return text * (2 * MIN_PARALLEL_CHARACTERS // len(text) + 1)


def exchange_line(process, line, end="\n"):
    process.stdin.write((line + end).encode())
    process.stdin.flush()
    return process.stdout.readline().decode()


@pytest.fixture(params=[COMMAND, EAGER_SPAWN_COMMAND], ids=["fork", "spawn"])
def command(request):
    return request.param


@pytest.fixture
def running_pool(long_text, command):
    """A run that has started its workers, and waits on its pipe."""
    write("in.txt", long_text)
    with start_command("segment", "-j", "2", "in.txt", "-", command=command) as process:
        skip_lines(process, long_text)
        assert len(list_children(process)) >= 2
        yield process, list_children(process)


def test_a_line_alone_is_answered_at_once():
    with start_command("segment") as process:
        assert exchange_line(process, "我们学习", end="\r") == "我们 学习\n"
        assert exchange_line(process, "\n图书馆很大") == "图书馆 很 大\n"


def test_a_line_alone_is_answered_by_workers_too(running_pool):
    assert exchange_line(running_pool[0], "我们学习") == "我们 学习\n"


@pytest.mark.parametrize("options", [[], ["--format", "conllu"]])
def test_jobs_change_nothing_even_before_an_error(long_text, options):
    write("in.txt", 5 * long_text.encode() + b"\xff\n")
    one, three = (run("segment", "in.txt", "-j", jobs, *options, status=1) for jobs in (1, 3))
    assert (one.stdout, one.stderr) == (three.stdout, three.stderr)


@pytest.mark.parametrize("buffer_bytes", [1 << 20, 10])
def test_buffer_size_does_not_change_the_output(long_text, buffer_bytes):
    """There are many more blocks than buffers, and each block's output comes in several parts."""
    small = build_patched_command(
        "from hmmseg.cli import workers; from hmmseg.corpus import files; "
        "from hmmseg.output import renderer, text; "
        f"workers._BUFFER_BYTES = {buffer_bytes}; files.BLOCK_BYTES = 50_000; "
        "text._CHUNK_CHARACTERS = renderer._PART_BYTES = 5000"
    )
    write("in.txt", long_text)
    with start_command("segment", "-j", "2", "in.txt", command=small) as process:
        assert process.stdout.read().decode() == run("segment", "-j", 1, "in.txt").stdout


def test_a_dead_worker_fails_the_run(running_pool):
    process, worker_ids = running_pool
    for worker_id in worker_ids:
        os.kill(worker_id, signal.SIGKILL)
    _, errors = process.communicate("我们\n".encode(), timeout=60)
    assert process.returncode == 1
    assert errors.decode().startswith("Error: a worker process died")


def test_ctrl_c_is_quiet(running_pool):
    process, _ = running_pool
    os.killpg(process.pid, signal.SIGINT)
    assert (process.stderr.read(), process.wait(60)) == (b"", 130)


def test_workers_end_with_a_killed_parent(running_pool):
    process, _ = running_pool
    process.kill()
    assert process.communicate(timeout=60)[0] == b""


@pytest.mark.parametrize("read_bytes", [10, 4 * MIN_PARALLEL_CHARACTERS + 500_000])
def test_head_ends_quietly(long_text, read_bytes):
    write("in.txt", long_text * 2)
    with start_command("segment", "-j", "2", "in.txt") as process:
        process.stdout.read(read_bytes)
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 141)


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c_ends_a_run_whose_reader_has_stalled(long_text, jobs):
    write("in.txt", long_text * 3)
    with start_command("segment", "-j", jobs, "in.txt") as process:
        skip_lines(process, long_text)
        os.killpg(process.pid, signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"")


def test_a_bad_record_is_reported_while_input_stays_open(command):
    records = '{"a": "我们在图书馆学习"}\n' * (MIN_PARALLEL_CHARACTERS // 8)
    write("in.jsonl", records)
    with start_command(
        "segment", "-j", "2", "--field", "a", "in.jsonl", "-", command=command
    ) as process:
        skip_lines(process, records)
        assert list_children(process)
        assert exchange_line(process, "[]") == ""
        assert process.wait() == 1
        assert process.stderr.read().startswith(b"Error: standard input, line 1: not a JSON")


@pytest.mark.parametrize(
    ("method", "character_count", "input_bytes", "expected"),
    [
        ("fork", 20_000, 1_000_000, 1),
        ("fork", 20_000, 3_000_000, 3),
        ("fork", 20_000, 100_000_000, 16),
        ("fork", 1_000_000, None, 1),
        ("fork", 1_200_000, None, 16),
        ("spawn", 20_000, 40_000_000, 1),
        ("spawn", 20_000, 100_000_000, 4),
    ],
)
def test_the_worker_count_follows_the_input_size(
    monkeypatch, method, character_count, input_bytes, expected
):
    monkeypatch.setattr(workers, "get_start_method", lambda: method)
    assert workers._choose_worker_count(16, character_count, input_bytes, 1) == expected


@pytest.mark.parametrize(
    ("preparation", "expected"),
    [
        ("sys.stderr.isatty = lambda: True; open_progress_bars().__enter__()", "fork"),
        ("threading.Thread(target=threading.Event().wait, daemon=True).start()", "spawn"),
    ],
)
def test_only_a_process_without_threads_forks(preparation, expected):
    script = (
        "import sys, threading; from hmmseg.cli.launch import _configure_process; "
        "_configure_process(); from hmmseg.cli.display import open_progress_bars; "
        f"from hmmseg.cli.workers import get_start_method; {preparation}; print(get_start_method())"
    )
    with start_command(command=[sys.executable, "-c", script]) as process:
        assert process.stdout.read().decode() == f"{expected}\n"


def test_workers_write_a_tree_of_small_and_large_files(reviews):
    texts = {f"{index:03}.txt": "\n".join(reviews[index::200]) for index in range(200)}
    texts["100.large"] = "\n".join(reviews) * 5
    for name, text in texts.items():
        write(f"in/{name}", text)
    write("in/150.broken", texts["100.large"].encode() + b"\n\xff")
    for jobs in (1, 2):
        assert "150.broken" in run("segment", "in", "-o", jobs, "-j", jobs, status=1).stderr
    assert sorted(os.listdir("2")) == sorted(texts)
    for name, text in texts.items():
        output = Path("2", name).read_text("utf-8")
        assert output == Path("1", name).read_text("utf-8")
        assert output.count("\n") == text.count("\n") + 1


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM)]
)
def test_a_stopped_run_leaves_only_the_old_file(number, status):
    old = write("out.txt", "old")
    with start_command("segment", "-o", old) as process:
        process.stdin.write("我们学习\n".encode())
        process.stdin.flush()
        wait_until(lambda: any(path.stat().st_size for path in Path().glob("*.tmp")))
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (status, b"")
    assert (os.listdir(), old.read_text()) == (["out.txt"], "old")


@pytest.mark.parametrize("module", ["click", "numpy"])
def test_ctrl_c_during_start_up_is_quiet(module):
    interrupt = f"""
import signal, sys
def interrupt(event, arguments):
    if event == "import" and arguments[0] == "{module}":
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("as C extensions do") from None
sys.addaudithook(interrupt)"""
    with start_command("segment", command=build_patched_command(interrupt)) as process:
        assert (process.wait(), process.stderr.read()) == (130, b"")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("segment in.txt >&-", 1, b"Error: cannot write the output: Bad file descriptor\n"),
        ("--version >&-", 1, b"Error: cannot write the output: Bad file descriptor\n"),
        ("segment in.txt -o out.txt <&- >&- 2>&-", 0, b""),
    ],
)
def test_closed_streams(arguments, status, message):
    write("in.txt", "我们学习")
    with start_command(*COMMAND, command=["sh", "-c", f'exec "$@" {arguments}', "sh"]) as process:
        assert (process.wait(), process.stderr.read()) == (status, message)
    assert status or Path("out.txt").read_text("utf-8") == "我们 学习\n"


def test_a_closed_pipe_as_windows_reports_it():
    preparation = """
from hmmseg.cli import filters
def fail(*arguments):
    raise OSError(22, "Invalid argument")
filters.run_filter = fail"""
    with start_command("segment", command=build_patched_command(preparation)) as process:
        assert (process.wait(), process.stderr.read()) == (141, b"")
