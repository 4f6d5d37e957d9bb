"""Word counts and the document-term matrix on one core, beside rjieba."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain

import rjieba
from sklearn.feature_extraction.text import CountVectorizer

import hmmseg
from benchmarks.measure import (
    Job,
    create_call_job,
    create_hmmseg_job,
    create_process_job,
    measure_jobs,
    print_table,
)
from benchmarks.texts import Texts, read_lines

_MEGABYTES = 60
_DOCUMENT_LINES = 20
# Like `hmmseg count`, this prints the counts. rjieba is fastest on about 4,096 characters a call.
_PEER_PROGRAM = r"""
import collections, sys, rjieba
counts = collections.Counter()
with open(sys.argv[1], encoding="utf-8") as file:
    while text := file.read(4096) + file.readline():
        counts.update(rjieba.cut(text))
sys.stdout.buffer.write("".join(f"{w}\t{n}\n" for w, n in counts.most_common()).encode())
"""


def _iter_comparisons(texts: Texts) -> Iterator[tuple[str, str, Job, Job]]:
    path, segmenter = texts.get_sized_file(_MEGABYTES), hmmseg.Segmenter()
    lines = read_lines(path)
    documents = [
        "\n".join(lines[start : start + _DOCUMENT_LINES])
        for start in range(0, len(lines), _DOCUMENT_LINES)
    ]
    segmenter.count(rjieba.cut(lines[0]))  # loads both
    yield (
        "`count -j 1`",
        "`Counter` over `rjieba.cut`",
        create_hmmseg_job("count", "-j", 1, path),
        create_process_job(sys.executable, "-c", _PEER_PROGRAM, path),
    )
    yield (
        "`Segmenter.count`",
        "`Counter` over `rjieba.cut`",
        create_call_job(lambda: segmenter.count(documents)),
        create_call_job(lambda: Counter(chain.from_iterable(map(rjieba.cut, documents)))),
    )
    yield (
        "`Segmenter.document_term_matrix`",
        "`CountVectorizer` with `rjieba.cut`",
        create_call_job(lambda: segmenter.document_term_matrix(documents)),
        create_call_job(lambda: CountVectorizer(analyzer=rjieba.cut).fit_transform(documents)),
    )


def run(texts: Texts, rounds: int) -> None:
    """Print one row for each comparison."""

    def measure_row(name: str, peer_name: str, *jobs: Job) -> tuple[object, ...]:
        cost, peer_cost = measure_jobs(jobs, rounds)
        return name, cost, peer_name, peer_cost, f"{peer_cost.seconds / cost.seconds:.1f}×"

    headers = [f"{_MEGABYTES} MB", "time", "against", "its time", "speed"]
    print_table(headers, (measure_row(*comparison) for comparison in _iter_comparisons(texts)))
