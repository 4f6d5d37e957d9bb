"""`launch.py CORES COMMAND...` prints the command's seconds and peak bytes.

A child starts with its parent's peak memory, so the parent must be as small as this.
"""

import os
import sys
import time

if __name__ == "__main__":
    cores, *command = sys.argv[1:]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(cores) :])
    discard = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    started = time.perf_counter()
    child = os.posix_spawn(command[0], command, os.environ, file_actions=discard)
    _, status, usage = os.wait4(child, 0)
    print(time.perf_counter() - started, usage.ru_maxrss * 1024)
    sys.exit(os.waitstatus_to_exitcode(status))
