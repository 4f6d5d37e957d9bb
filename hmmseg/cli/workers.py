"""Run a job on batches of text in worker processes, and return the results in input order.

Workers are used round-robin, each with its own pipes and shared buffers. A batch waits for a free
buffer, which bounds the memory. `concurrent.futures` would spend a tenth of the run in its queues.
"""

import os
import signal
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, nullcontext, suppress
from itertools import accumulate, chain, cycle, pairwise, product
from typing import Any, Protocol, Self
lazy import mmap
lazy import multiprocessing
lazy import pickle
lazy from multiprocessing.connection import Connection
lazy from queue import Empty, SimpleQueue
lazy from threading import Lock, Semaphore, Thread

import numpy as np

from hmmseg.cli.process import count_available_cores, enlarge_pipe, keep_freed_memory
from hmmseg.errors import HmmsegError
from hmmseg.text.characters import to_code_points, to_text

# The characters of plain segmenting that amortize the start of one worker. A spawned worker must
# first import numpy and build its tables.
_FORKED_WORKER_CHARACTERS = 150_000
_SPAWNED_WORKER_CHARACTERS = 4_000_000
MIN_PARALLEL_CHARACTERS = 2 * _FORKED_WORKER_CHARACTERS
_BYTES_PER_CHARACTER = 6  # twice the usual ratio, so that estimates from a size are conservative
ANNOTATION_COST = 3

_BUFFER_BYTES = 5 << 20  # holds the code points of a usual block, even if all are ASCII
_BUFFERS_PER_WORKER = 3  # so that a worker's next batch is already waiting
_WORKER_DIED = "a worker process died, so the output is incomplete; retry with -j 1"


class TextItem(Protocol):
    """A named tuple with a `text` field: a Block or a Document."""

    @property
    def text(self) -> str: ...
    def _replace(self, *, text: str) -> Self: ...


type Job[Item, Result] = Callable[[list[Item]], Iterable[Result]]
type _Payload = int | bytes
"""The number of bytes in a shared buffer, or the bytes themselves if they do not fit."""


def map_batches[Item: TextItem, Result](
    job: Job[Item, Result],
    batches: Iterable[list[Item]],
    jobs: int | None,
    input_bytes: int | None = None,
    relative_cost: int = ANNOTATION_COST,
) -> Generator[Result]:
    """Yield the results of `job` for each batch, in order and as soon as they are ready.

    Args:
        job: A picklable callable.
        jobs: The maximum number of workers; None means the available cores.
        input_bytes: The size of the input, if known. A large input gets workers sooner.
        relative_cost: The cost of `job` per character, in multiples of plain segmenting.
    """
    remaining, character_count = iter(batches), 0
    for batch in remaining:
        # The first batch always runs here, so that forked workers inherit the tables it builds.
        if character_count and jobs != 1:
            worker_count = _choose_worker_count(jobs, character_count, input_bytes, relative_cost)
            if worker_count > 1:
                with closing(_Pool()) as pool:
                    pool.start_workers(job, worker_count)
                    yield from pool.map_batches(chain([batch], remaining), input_bytes is None)
                return
        yield from job(batch)
        character_count += sum(len(item.text) for item in batch)


def run_job[Item: TextItem, Result](
    job: Job[Item, Result],
    batches: Iterable[list[Item]],
    consume: Callable[[Result], object],
    jobs: int | None,
    input_bytes: int | None = None,
) -> None:
    """Call `consume` with each result of `map_batches`."""
    with closing(map_batches(job, batches, jobs, input_bytes)) as results:
        for result in results:
            consume(result)


def _choose_worker_count(
    jobs: int | None, character_count: int, input_bytes: int | None, relative_cost: int
) -> int:
    """Return 1 until workers pay off. All start together, before any thread of the pool exists."""
    expected_count = (input_bytes or 0) // _BYTES_PER_CHARACTER
    if max(character_count, expected_count) < MIN_PARALLEL_CHARACTERS:
        return 1
    jobs = jobs or count_available_cores()
    worker_characters = _FORKED_WORKER_CHARACTERS
    if get_start_method() != "fork":
        worker_characters = _SPAWNED_WORKER_CHARACTERS // relative_cost
    if input_bytes is not None:
        return min(jobs, max(character_count, expected_count) // worker_characters)
    return jobs if character_count >= worker_characters * max(2, jobs // 2) else 1


def get_start_method() -> str:
    """Return "fork" on Linux, unless another method is set or the process has other threads."""
    if method := multiprocessing.get_start_method(allow_none=True):
        return method
    with suppress(OSError):
        if sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1:
            return "fork"
    return "spawn"


class _SharedBuffer:
    """Carries a batch to a forked worker and its result back, without the copies of a pipe."""

    def __init__(self, *, is_shared: bool) -> None:
        self._memory = mmap.mmap(-1, _BUFFER_BYTES) if is_shared else bytearray()

    def put(self, data: bytes | memoryview) -> _Payload:
        """Store `data`, and return what to send through the pipe."""
        if len(data) > len(self._memory):
            return bytes(data)
        self._memory[: len(data)] = data
        return len(data)

    def get(self, payload: _Payload) -> bytes | memoryview:
        """Return the data, which is valid until the next `put`."""
        return memoryview(self._memory)[:payload] if isinstance(payload, int) else payload


class _Worker:
    """The parent's handle of a process that answers each batch with its results, and then None."""

    def __init__(self, start_method: str, inherited_job: Job[Any, Any] | None) -> None:
        context: Any = multiprocessing.get_context(start_method)
        tasks, self._tasks = context.Pipe(duplex=False)
        self._results, results = context.Pipe(duplex=False)
        is_shared = start_method == "fork"
        self.buffers = [_SharedBuffer(is_shared=is_shared) for _ in range(_BUFFERS_PER_WORKER)]
        arguments = inherited_job, self.buffers, tasks, results
        self.process = context.Process(target=_run_worker, args=arguments, daemon=True)
        # The parent handles Ctrl-C. A worker must ignore it from its first instruction.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self.process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        for connection in (tasks, results):
            enlarge_pipe(connection.fileno())
            connection.close()  # so that the worker's death closes the pipe

    def send(self, message: object) -> None:
        try:
            self._tasks.send(message)
        except OSError:
            raise HmmsegError(_WORKER_DIED) from None

    def receive(self) -> _Payload | None:
        try:
            message: _Payload | Exception | None = self._results.recv()
        except EOFError, OSError:
            raise HmmsegError(_WORKER_DIED) from None
        if isinstance(message, Exception):
            raise message
        return message


type _Assignment = tuple[_Worker, _SharedBuffer]


class _Pool:
    def __init__(self) -> None:
        self._workers: list[_Worker] = []

    def close(self) -> None:
        for worker in self._workers:
            worker.process.kill()

    def start_workers(self, job: Job[Any, Any], count: int) -> None:
        """Start `count` workers, and wait until each is ready."""
        method = get_start_method()
        try:
            for _ in range(count):
                self._workers.append(_Worker(method, job if method == "fork" else None))
        except OSError as error:
            raise HmmsegError(f"cannot start {count} workers: {error.strerror}; lower -j") from None
        for worker in self._workers:
            worker.receive()
            if method != "fork":  # as an argument, `job` would serialize the workers' start-up
                worker.send(job)

    def map_batches[Item: TextItem](
        self, batches: Iterator[list[Item]], can_stall: bool
    ) -> Iterator[Any]:
        """A thread reads and dispatches, so that a stalled input delays no result and no error."""
        assignments: SimpleQueue[_Assignment | Exception | None] = SimpleQueue()
        slots = cycle(product(range(_BUFFERS_PER_WORKER), self._workers))
        free_buffers = Semaphore(_BUFFERS_PER_WORKER * len(self._workers))
        # Reading small files while others are written would pass the GIL at every system call.
        io_lock = nullcontext() if can_stall else Lock()

        def read_batch() -> list[Item] | None:
            with io_lock:
                return next(batches, None)

        def dispatch_batches() -> None:
            try:
                for batch, (index, worker) in zip(iter(read_batch, None), slots, strict=False):
                    texts = [item.text for item in batch]
                    # Code points convert many times faster than any encoding.
                    codes = to_code_points("".join(texts)).data.cast("B")
                    items = [item._replace(text="") for item in batch]
                    free_buffers.acquire()
                    worker.send(
                        (index, worker.buffers[index].put(codes), items, [*map(len, texts)])
                    )
                    assignments.put((worker, worker.buffers[index]))
            except Exception as failure:
                assignments.put(failure)  # raised after the results that precede it
            assignments.put(None)

        dispatcher = Thread(target=dispatch_batches, daemon=True)
        dispatcher.start()
        for worker, buffer in _iter_assignments(assignments):
            for payload in iter(worker.receive, None):
                with io_lock:
                    yield pickle.loads(buffer.get(payload))
            free_buffers.release()
        dispatcher.join()


def _iter_assignments(queue: SimpleQueue[_Assignment | Exception | None]) -> Iterator[_Assignment]:
    while True:
        try:
            assignment = queue.get(timeout=0.2)  # on Windows, Ctrl-C does not interrupt a wait
        except Empty:
            continue
        if assignment is None:
            return
        if isinstance(assignment, Exception):
            raise assignment
        yield assignment


def _run_worker(
    inherited_job: Job[Any, Any] | None,
    buffers: list[_SharedBuffer],
    tasks: Connection,
    results: Connection,
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows this is not inherited
    keep_freed_memory()
    Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):  # the parent has exited
        results.send(None)
        job = tasks.recv() if inherited_job is None else inherited_job
        while True:
            index, payload, items, lengths = tasks.recv()
            text = to_text(np.frombuffer(buffers[index].get(payload), np.uint32))
            spans = pairwise(accumulate(lengths, initial=0))
            batch = [item._replace(text=text[slice(*next(spans))]) for item in items]
            del payload, text
            try:
                for result_index, result in enumerate(job(batch)):
                    data = pickle.dumps(result)
                    results.send(data if result_index else buffers[index].put(data))
                results.send(None)
            except Exception as failure:
                results.send(failure)


def _exit_with_parent() -> None:
    """Exit when the parent does: an orphan would keep the pipeline's output open."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
