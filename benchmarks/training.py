"""What each kind of training costs, and python-crfsuite's cost for the same corpus."""

import sys

from benchmarks.measure import (
    HERE,
    create_hmmseg_job,
    create_process_job,
    measure_jobs,
    print_table,
)
from benchmarks.texts import DAILY, JIEBA_WORDS, Texts


def run(texts: Texts, rounds: int, crfsuite: bool) -> None:
    train = ("train", DAILY, "-o", texts.scratch / "trained.npz")
    [default] = measure_jobs([create_hmmseg_job(*train)], rounds)
    rows = [
        ("`train`", default),
        ("`train --refine`", create_hmmseg_job(*train, "--refine")()),
        ("`train --lexicon`, jieba's words", create_hmmseg_job(*train, "--lexicon", JIEBA_WORDS)()),
    ]
    if crfsuite:
        job = create_process_job(sys.executable, HERE / "crf_peer.py", DAILY, texts.scratch / "crf")
        rows.append(("python-crfsuite", job()))
    print_table(
        ["work", "cost", "against `train`"],
        [(work, cost, f"{cost.seconds / default.seconds:.0f}×") for work, cost in rows],
    )
