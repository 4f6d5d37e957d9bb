"""Each way of calling hmmseg, beside its fastest peer."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import batched, cycle
from operator import attrgetter
from typing import Any

import jieba
import jieba.analyse
import jieba.posseg
import rjieba

import hmmseg
from benchmarks.measure import (
    Cost,
    Job,
    create_call_job,
    create_hmmseg_job,
    create_peer_job,
    measure_jobs,
    print_table,
)
from benchmarks.texts import Texts, read_lines
from hmmseg import jieba as our_jieba

_SHORT_LINE = 60
_LENGTHS = (8, 20, 200)
_SAMPLE_CHARACTERS = 16_000
_SENTENCE = "今天下午我们在图书馆讨论了中文分词的问题。\n".encode()

# The work, the peer, our job, the peer's job, and how many times the usual rounds it gets.
Row = tuple[str, str, Job, Job, float]
Call = Callable[[str], Any]


def _map_over(function: Call, texts: Iterable[str]) -> Callable[[], object]:
    return lambda: deque(map(function, texts), 0)


def _create_batch_job(function: Callable[[list[str]], Iterable[Any]], texts: list[str]) -> Job:
    return create_call_job(lambda: deque(function(texts), 0))


def _iter_command_rows(texts: Texts) -> Iterator[Row]:
    path = texts.get_sized_file(60)
    one_core, plain = ("segment", "-j", 1, path), create_peer_job("rjieba", path)
    yield "`segment -j 1`", "`rjieba.cut`", create_hmmseg_job(*one_core), plain, 1
    two_cores, by_line = create_hmmseg_job("segment", path, cores=2), create_peer_job("lines", path)
    yield "`segment`, two cores", "`rjieba.cut`", two_cores, plain, 1
    yield "`segment`, two cores", "`rjieba.cut`, line by line", two_cores, by_line, 1
    spawned = create_hmmseg_job("segment", path, cores=2, spawning=True)
    yield "`segment`, two cores, spawned workers", "`rjieba.cut`", spawned, plain, 1
    piped = create_hmmseg_job("segment", "-j", 1, stdin=path.read_bytes())
    yield "`segment -j 1` from a pipe", "`rjieba.cut`", piped, plain, 1
    echoed = (
        create_hmmseg_job("segment", stdin=_SENTENCE),
        create_peer_job("rjieba", "-", stdin=_SENTENCE),
    )
    yield "one sentence through `segment`", "`rjieba.cut`", *echoed, 6
    for options, name, work in (
        ("--pos", "`rjieba.tag`", "pos"),
        ("--search", "`rjieba.cut_for_search`", "search"),
        ("--format jsonl", "`rjieba.tokenize`, `json`", "jsonl"),
    ):
        jobs = create_hmmseg_job(*one_core, *options.split()), create_peer_job(work, path)
        yield f"`segment -j 1 {options}`", name, *jobs, 1
    words = texts.write_dictionary(300_000)
    jobs = create_hmmseg_job(*one_core, "-u", words), create_peer_job("jieba", path, words)
    yield "`segment -j 1 -u`, 300,000 words", "jieba, same words", *jobs, 0.4


def _iter_batch_rows(texts: Texts) -> Iterator[Row]:
    segmenter = hmmseg.Segmenter()
    for cut in (segmenter.search_terms, segmenter.keywords, jieba.lcut, rjieba.cut):
        cut("预热")

    short = [line for line in texts.lines if len(line) <= _SHORT_LINE]
    batched = _create_batch_job(segmenter.cut_many, short)
    yield (
        "`cut_many`, short lines",
        "`rjieba.cut` loop",
        batched,
        create_call_job(_map_over(rjieba.cut, short)),
        4,
    )

    long = [texts.get_sized_file(1).read_text("utf-8")]
    jobs = (
        create_call_job(_map_over(segmenter.cut, long)),
        create_call_job(_map_over(rjieba.cut, long)),
    )
    yield "`cut`, 1 MB", "`rjieba.cut`", *jobs, 6

    jobs = (
        _create_batch_job(segmenter.cut_for_search_many, short),
        create_call_job(_map_over(jieba.lcut_for_search, short)),
    )
    yield "`cut_for_search_many`, short lines", "`jieba.lcut_for_search` loop", *jobs, 0.4
    jobs = _create_batch_job(segmenter.search_terms_many, short), jobs[1]
    yield "`search_terms_many`, short lines", "`jieba.lcut_for_search` loop", *jobs, 0.4

    passages = _list_prefixes(texts, 300)[:500]
    loop = create_call_job(_map_over(jieba.analyse.extract_tags, passages))
    jobs = _create_batch_job(segmenter.keywords_many, passages), loop
    yield "`keywords_many`, 300 characters each", "`extract_tags` loop", *jobs, 1


def _list_prefixes(texts: Texts, length: int) -> list[str]:
    return [line[:length] for line in texts.lines if len(line) >= length]


def _iter_single_calls(texts: Texts) -> Iterator[tuple[str, str, Call, Call]]:
    segmenter = hmmseg.Segmenter()
    yield "`cut`", "`lcut`", segmenter.cut, jieba.lcut
    for name in ("cut_for_search", "search_terms", "required_terms"):
        yield f"`{name}`", "`lcut_for_search`", getattr(segmenter, name), jieba.lcut_for_search
    yield "`keywords`", "`extract_tags`", segmenter.keywords, jieba.analyse.extract_tags

    for name in "lcut lcut_for_search posseg.lcut analyse.extract_tags analyse.textrank".split():
        function = attrgetter(name)
        yield f"`hmmseg.jieba.{name}`", "the same", function(our_jieba), function(jieba)
    full_modes = (partial(module.lcut, cut_all=True) for module in (our_jieba, jieba))
    yield "`hmmseg.jieba.lcut`, full mode", "the same", *full_modes
    our_tokenizer, tokenizer = our_jieba.Tokenizer(), jieba.Tokenizer()
    for line in read_lines(texts.write_dictionary(5000)):
        for each in (our_tokenizer, tokenizer):
            each.add_word(line.split()[0])
    yield "`hmmseg.jieba.lcut`, 5,000 user words", "the same", our_tokenizer.lcut, tokenizer.lcut


def _measure_by_length(texts: Texts, rounds: int) -> Iterator[tuple[object, ...]]:
    samples = [_list_prefixes(texts, length)[: _SAMPLE_CHARACTERS // length] for length in _LENGTHS]
    for work, name, *calls in _iter_single_calls(texts):
        cells = []
        for sample in samples:
            jobs = [create_call_job(_map_over(each, sample), len(sample)) for each in calls]
            measure_jobs(jobs, 1)  # both load their tables at first use
            cells.append(_format_cell(*measure_jobs(jobs, rounds)))
        yield work, name, *cells
    yield _measure_new_texts(texts, rounds)


def _measure_new_texts(texts: Texts, rounds: int) -> tuple[object, ...]:
    """Time `keywords` on different texts in each round, so that some words are not yet cached."""
    cells = []
    for length in _LENGTHS:
        prefixes, count = _list_prefixes(texts, length), _SAMPLE_CHARACTERS // length
        samples = [*batched(prefixes, count, strict=False)][:-1]
        jobs = [
            create_call_job(partial(_map_next, call, cycle(samples)), count)
            for call in (hmmseg.Segmenter().keywords, jieba.analyse.extract_tags)
        ]
        measure_jobs(jobs, 1)
        cells.append(_format_cell(*measure_jobs(jobs, rounds)))
    return "`keywords`, new texts in each round", "`extract_tags`", *cells


def _map_next(function: Call, samples: Iterator[Iterable[str]]) -> None:
    deque(map(function, next(samples)), 0)


def _format_cell(own_cost: Cost, peer_cost: Cost) -> str:
    return f"{own_cost}, {peer_cost.seconds / own_cost.seconds:.2f}×"


def _measure_costs(texts: Texts, rounds: int) -> Iterator[tuple[object, ...]]:
    hints = texts.write_dictionary(5000)
    for work, megabytes in (
        ("segment -j 1 --confidence", 60),
        ("segment -j 1 --hints WORDS", 60),
        ("segment -j 1 --terms index", 60),
        ("segment -j 1 --sentences", 60),
        ("score -j 1", 60),
        ("keywords -j 1", 10),
        ("keywords --whole", 10),
        ("select", 10),
        ("discover", 10),
    ):
        path = texts.get_sized_file(megabytes)
        cost, plain = measure_jobs(
            [
                create_hmmseg_job(*work.replace("WORDS", str(hints)).split(), path),
                create_hmmseg_job("segment", "-j", 1, path),
            ],
            rounds,
        )
        yield f"`{work}`", f"{megabytes} MB", cost, f"{cost.seconds / plain.seconds:.1f}×"


def _measure_rows(rows: Iterable[Row], rounds: int) -> Iterator[tuple[object, ...]]:
    for work, name, our_job, peer_job, share in rows:
        own_cost, peer_cost = measure_jobs([our_job, peer_job], max(1, round(rounds * share)))
        yield work, own_cost, name, peer_cost, f"{peer_cost.seconds / own_cost.seconds:.2f}×"


def run(texts: Texts, rounds: int) -> None:
    jieba.setLogLevel("ERROR")
    for rows in (_iter_command_rows(texts), _iter_batch_rows(texts)):
        print_table(["work", "hmmseg", "peer", "peer's cost", "speed"], _measure_rows(rows, rounds))
    lengths = [f"{length} characters" for length in _LENGTHS]
    print_table(["one call", "against jieba's", *lengths], _measure_by_length(texts, rounds))
    print_table(
        ["work", "input", "cost", "against `segment -j 1`"], _measure_costs(texts, min(rounds, 3))
    )
