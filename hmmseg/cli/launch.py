"""The start and end of the `hmmseg` process."""

import gc
import io
import os
import sys
lazy import signal

from hmmseg.cli.process import keep_freed_memory
lazy from hmmseg.cli.main import main

_SIGINT_STATUS = 130
_received_signals: list[int] = []


def run() -> None:
    """Set the process up, and run the command line."""
    status = 0
    try:
        _unwind_on_signals()
        _configure_process()

        # Click would expand `-d "*"` too. `options.expand_paths` expands only paths.
        main(prog_name="hmmseg", windows_expand_args=False)
    except SystemExit as exit_request:
        status = int(exit_request.code or 0)
    except KeyboardInterrupt:
        status = _SIGINT_STATUS
    except Exception:
        if not _received_signals:  # an interrupted import can fail with an error of any kind
            raise
    if _received_signals:
        status = 128 + _received_signals[0]
        if status != _SIGINT_STATUS:  # a service manager expects death by its own signal
            signal.signal(_received_signals[0], signal.SIG_DFL)
            signal.raise_signal(_received_signals[0])
    # Output is flushed by now. Tearing numpy down would add a twentieth to a short run.
    os._exit(status)


def _unwind_on_signals() -> None:
    """Raise where the signal arrives, so that temporary files are removed on the way out."""

    def raise_exit(number: int, frame: object) -> None:
        _received_signals.append(number)
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, raise_exit)


def _configure_process() -> None:
    # numpy multiplies no large matrices here. BLAS threads would add a tenth to a short run, and
    # a process with threads cannot fork its workers safely.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Importing makes many objects and no garbage; so does everything that we do afterwards.
    gc.set_threshold(200_000)
    keep_freed_memory()
    sys.stdout = sys.stdout or _open_null_stream(1, os.O_RDONLY)  # so that writes fail
    sys.stderr = sys.stderr or _open_null_stream(2, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def _open_null_stream(descriptor: int, mode: int) -> io.TextIOWrapper:
    """Fill a closed descriptor, which the next opened file would otherwise take."""
    if (null := os.open(os.devnull, mode)) != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    return open(descriptor, "w", closefd=False)
