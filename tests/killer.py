"""Kills a training at random moments, and prints the result of each run that then finishes.

Each attempt is a fork of this process, which has imported everything and has not started JAX.
"""

import os
import random
import signal
import sys
import time
from pathlib import Path

import orbax.checkpoint  # noqa: F401

from tsfreq.cli import commands, flags, main  # noqa: F401
from tsfreq.training import checkpoints

checkpoints._SAVING_SHARE = 1e9  # Save at every chance, so that many kills land in a save.


def attempt(arguments, folder, delay):
    """Whether the run ended before `delay` seconds had passed since it began to write."""
    if not (child := os.fork()):
        os._exit(main.run([*arguments, "--out", str(folder)]))
    deadline = None
    while deadline is None or time.monotonic() < deadline:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            assert status == 0
            return True
        if (
            deadline is None
            and any(folder.glob(f"*/*/.partial-{child}-*"))
            or any(folder.glob(f".partial-{child}-[wm]*"))
        ):
            deadline = deadline or time.monotonic() + delay
        time.sleep(0.002)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    return False


random.seed(0)
attempt(sys.argv[1:], Path("whole"), 1e9)
kills = number = 0
while kills < 20:
    number += 1
    while not attempt(
        sys.argv[1:], Path(f"killed-{number}"), random.uniform(0, 0.25) if kills < 20 else 1e9
    ):
        kills += 1
