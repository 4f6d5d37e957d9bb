"""The speed of a teacher, and the accuracy of the bundled models together with one."""

import sys
import time
from collections.abc import Iterator

import hmmseg
from benchmarks.accuracy import HEADERS, format_accuracy
from benchmarks.measure import create_process_job, print_table
from benchmarks.texts import DAILY, Texts, read_lines
from hmmseg.training.soft_labels import read_raw_text
from models.build import WORK

_SAMPLE_LINES = 300


def run(texts: Texts) -> None:
    """Time a short fine-tuning, some labeling and a large distillation. Score any built teacher."""
    sample = texts.write("sample.txt", "\n".join(read_lines(DAILY)[:_SAMPLE_LINES]))
    directory, events = texts.scratch / "teacher", []
    hmmseg.train_teacher(
        sample, directory, epochs=1, progress=lambda *s: events.append((time.time(), *s))
    )
    steps = [moment for moment, stage, _, _ in events if stage == "fine-tuning"]
    characters = sum(len(token.rpartition("/")[0]) for token in sample.read_text("utf-8").split())
    training_rate = characters / len(steps) * (len(steps) - 2) / (steps[-1] - steps[1])

    segmenter, text = hmmseg.Segmenter(teacher=directory), "\n".join(texts.lines)[:50_000]
    started = time.time()
    segmenter.cut(text)
    labeling_rate = len(text) / (time.time() - started)

    raw = read_raw_text([texts.data / "teaching" / "open"], "utf-8")[:20_000_000]
    command = sys.executable, "-m", "benchmarks.distil", DAILY, texts.write("raw.txt", raw)
    cost = create_process_job(*command, cores=2)()
    print_table(
        ["work", "cost"],
        [
            ("fine-tuning", f"{training_rate:,.0f} characters a second"),
            ("segmenting or labelling", f"{labeling_rate:,.0f} characters a second"),
            ("People's Daily and 20 million labelled characters, without the teacher", cost),
        ],
    )
    print_table(["segmenter", *HEADERS], iter_teacher_rows(texts))


def iter_teacher_rows(texts: Texts) -> Iterator[list[str]]:
    """Score each bundled model with the teacher that `make models` left for it, if any."""
    for name, directory in (("default", WORK / "word_teacher"), ("ud", WORK / "ud_teacher")):
        if directory.exists():
            cells = format_accuracy(texts, hmmseg.Segmenter(name, teacher=directory))
            yield [f"`{name}` with `--teacher`", *cells]
