"""Time whole processes and calls, taking turns so that noise hits all of them alike."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

HERE = Path(__file__).parent
_SPAWNING = (
    "import multiprocessing; multiprocessing.set_start_method('spawn'); "
    "from hmmseg.cli.launch import run; run()"
)


class Cost(NamedTuple):
    seconds: float
    megabytes: float = 0

    def __str__(self) -> str:
        scale, unit = next(
            pair for pair in ((1, "s"), (1e3, "ms"), (1e6, "µs")) if self.seconds * pair[0] >= 1
        )
        memory = f", {self.megabytes:.0f} MB" if self.megabytes else ""
        return f"{self.seconds * scale:.3g} {unit}{memory}"


Job = Callable[[], Cost]


def create_process_job(*command: object, cores: int = 1, stdin: bytes = b"") -> Job:
    def job() -> Cost:
        launch = [sys.executable, "-S", HERE / "launch.py", cores, *command]
        done = subprocess.run([*map(str, launch)], input=stdin, stdout=subprocess.PIPE, check=True)
        seconds, size = map(float, done.stdout.split())
        return Cost(seconds, size / 1e6)

    return job


def create_hmmseg_job(
    *arguments: object, cores: int = 1, stdin: bytes = b"", spawning: bool = False
) -> Job:
    """The installed command, with the bundled model wherever it is run.

    With `spawning`, it starts its workers as it does on macOS and Windows.
    """
    installed = Path(sys.executable).with_name("hmmseg")
    command = [sys.executable, "-c", _SPAWNING] if spawning else [installed]
    model = [] if arguments[0] == "train" or "-m" in arguments else ["-m", "default"]
    return create_process_job(*command, *arguments, *model, cores=cores, stdin=stdin)


def create_peer_job(*arguments: object, stdin: bytes = b"") -> Job:
    return create_process_job(sys.executable, HERE / "peer.py", *arguments, stdin=stdin)


def create_call_job(function: Callable[[], object], times: int = 1) -> Job:
    """The cost of one of the `times` things that `function` does."""

    def job() -> Cost:
        started = time.perf_counter()
        function()
        return Cost((time.perf_counter() - started) / times)

    return job


def measure_jobs(jobs: Sequence[Job], rounds: int) -> list[Cost]:
    """Return each job's median time and its largest peak."""
    runs = zip(*([job() for job in jobs] for _ in range(rounds)), strict=True)
    return [Cost(median(c.seconds for c in run), max(c.megabytes for c in run)) for run in runs]


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, a row as soon as it is measured."""
    print("\n|", " | ".join(headers), "|\n|" + "---|" * len(headers))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
