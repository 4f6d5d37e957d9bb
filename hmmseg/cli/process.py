"""Resources of the command's process: the allocator, the available cores and pipe buffers."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
lazy import fcntl

_PIPE_BYTES = 1 << 20


def keep_freed_memory() -> None:
    """Stop glibc from unmapping freed arrays, only to fault them in again for the next block.

    It keeps any allocation smaller than the largest that it has freed. This one is never touched,
    so it costs nothing.
    """
    bytes(30 << 20)


def count_available_cores(root: str = "/") -> int:
    """Return the number of usable cores, limited by a container's CPU quota."""
    return min([os.process_cpu_count() or 1, *map(math.ceil, _iter_cpu_quotas(root))])


def _iter_cpu_quotas(root: str) -> Iterator[float]:
    """Yield the quota, in cores, of each control group that contains this process."""
    for line in _read_file(root, "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        mount = os.path.join(root, "sys/fs/cgroup", controllers and "cpu")
        # A container mounts its own group at the top, so the host's part of `path` is missing.
        parts = [part for part in path.split("/") if part]
        while parts and not os.path.isdir(os.path.join(mount, *parts)):
            del parts[0]
        for depth in range(len(parts) + 1):
            directory = os.path.join(mount, *parts[:depth])
            limit = " ".join(_read_file(directory, name) for name in names).split()
            if len(limit) == 2 and limit[0].isdecimal():  # "max" and -1 mean no limit
                yield int(limit[0]) / int(limit[1])


def _read_file(directory: str, name: str) -> str:
    with suppress(OSError), open(os.path.join(directory, name), "rb") as file:
        return os.fsdecode(file.read())
    return ""


def enlarge_pipe(descriptor: int) -> None:
    """Raise a pipe's capacity from 64 KB: blocks that small take twice as long per character."""
    if sys.platform == "linux":
        with suppress(OSError):  # it is not a pipe, or the user's limit is reached
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
