"""Write a file atomically: it appears complete or not at all."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

_DESCRIPTOR_DIRECTORIES = ("/dev/fd", "/proc/self/fd", "/proc/thread-self/fd")
_MAX_SYMLINKS = 40
_BUFFER_BYTES = 1 << 13  # a small explicit size makes `open` cheaper, for trees of small files


@contextmanager
def open_atomic(path: str | os.PathLike[str], *, sync: bool = True) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` when the block succeeds.

    A replaced file keeps its mode and owner, and with `sync` the new content is on disk first.
    A path that names an open descriptor is written through that descriptor instead.
    """
    target, previous = os.fspath(path), None
    if os.path.lexists(target) or not os.path.basename(target):
        if (descriptor := find_descriptor(target)) is not None:
            with open(descriptor, "wb", closefd=False) as file:
                yield file
            return
        check_writable(target)
        target = os.path.realpath(target)
        previous = os.stat(target) if os.path.exists(target) else None
    temporary = os.path.join(os.path.dirname(target), f"hmmseg-{os.urandom(4).hex()}.tmp")
    try:
        with open(temporary, "xb", _BUFFER_BYTES) as file:
            if previous:
                _copy_permissions(previous, file.fileno())
            yield file
            if previous and sync:  # a power failure must not lose both versions
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.filename in (None, temporary):
            check_writable(path)  # its message names the cause
            error.filename = os.fspath(path)
        raise


def _copy_permissions(status: os.stat_result, descriptor: int) -> None:
    if os.name == "posix":
        # Only root may change the owner, but any member of a group may assign that group.
        for owner in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.fchown(descriptor, *owner)
    os.fchmod(descriptor, stat.S_IMODE(status.st_mode))


def find_descriptor(path: str) -> int | None:
    """Return the open descriptor that `path` names, such as 2 for "/dev/stderr", or None."""
    for _ in range(_MAX_SYMLINKS):
        directory, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(directory) in map(
            os.path.realpath, _DESCRIPTOR_DIRECTORIES
        ):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(directory, os.readlink(path))
    return None


def check_writable(path: str | os.PathLike[str], *, new_directories: bool = False) -> None:
    """Raise the OSError that replacing `path` would raise.

    With `new_directories`, missing parent directories are allowed.
    """
    name, target = os.fspath(path), os.path.realpath(path)
    directory = os.path.dirname(target)
    while new_directories and not os.path.exists(directory):
        if (parent := os.path.dirname(directory)) == directory:
            break
        directory = parent
    if os.path.isdir(target) or not os.path.basename(name):
        raise OSError(errno.EISDIR, "it names a directory; give a file name", name)
    if not os.path.isdir(directory):
        raise OSError(errno.ENOENT, f"there is no directory {directory}; create it first", name)
    for required in (directory, target):
        if os.path.exists(required) and not os.access(required, os.W_OK):
            raise OSError(errno.EACCES, f"{required} is read-only; choose another path", name)
