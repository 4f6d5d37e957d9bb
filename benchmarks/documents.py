"""The cost of input that is not one file of ordinary lines: many small files, and one long line."""

import shutil
import tempfile
from pathlib import Path

from benchmarks.measure import (
    Cost,
    Job,
    create_hmmseg_job,
    create_process_job,
    measure_jobs,
    print_table,
)
from benchmarks.texts import Texts, read_lines

_FILE_COUNT = 10_000
_FILE_CHARACTERS = 680  # 2 KB of UTF-8
_LONG_LINE_MEGABYTES = 93


def _remove_after(job: Job, directory: Path) -> Job:
    def run_and_remove() -> Cost:
        cost = job()
        shutil.rmtree(directory)
        return cost

    return run_and_remove


def run(texts: Texts, rounds: int) -> None:
    """Print one table for the small files and one for the long line."""
    with tempfile.TemporaryDirectory() as name:
        tree, output, joined, long_line = (
            Path(name, each) for each in ("in", "out", "all", "line")
        )
        source = texts.get_sized_file(_LONG_LINE_MEGABYTES)
        lines = read_lines(source)
        long_line.write_text("".join(lines), "utf-8")
        text = "\n".join(lines)[: _FILE_COUNT * _FILE_CHARACTERS]
        joined.write_text(text, "utf-8")
        for index, start in enumerate(range(0, len(text), _FILE_CHARACTERS)):
            path = tree / f"{index // 100:02}" / f"{index}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text[start : start + _FILE_CHARACTERS], "utf-8")

        def measure_tree(cores: int) -> tuple[object, ...]:
            jobs = [
                _remove_after(
                    create_hmmseg_job("segment", tree, "-o", output, cores=cores), output
                ),
                _remove_after(create_process_job(shutil.which("cp"), "-r", tree, output), output),
                create_hmmseg_job("segment", joined, cores=cores),
            ]
            cost, copy_cost, file_cost = measure_jobs(jobs, rounds)
            ratio = cost.seconds / (copy_cost.seconds + file_cost.seconds)
            return cores, cost, copy_cost, file_cost, f"{ratio:.2f}×"

        print_table(
            ["cores", f"{_FILE_COUNT:,} files of 2 KB", "`cp -r`", "as one file", "against both"],
            map(measure_tree, (1, 2)),
        )
        costs = measure_jobs(
            [create_hmmseg_job("segment", "-j", 1, path) for path in (source, long_line)], rounds
        )
        print_table(
            [f"{_LONG_LINE_MEGABYTES} MB", "`segment -j 1`"],
            zip(["in lines", "without line breaks"], costs, strict=True),
        )
