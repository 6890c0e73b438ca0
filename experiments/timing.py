"""Running a command, and measuring its time and its peak memory."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

PEER_PYTHON = flags.DEFINE_string("peer_python", None, "A Python that has neuralforecast.")


class Timed(NamedTuple):
    seconds: float
    gigabytes: float
    last_line: str

    @property
    def result(self) -> Any:
        return json.loads(self.last_line)


def timed(command: list[str], cache: Path | None = None) -> Timed:
    """Without `cache`, nothing compiled is at hand."""
    with (
        tempfile.TemporaryDirectory() as empty,
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as err,
    ):
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache or empty)}
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=err, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        out.seek(0)
        err.seek(0)
        if status:
            sys.exit(f"{shlex.join(command)} failed:\n{err.read()[-2000:]}")
        unit = 1 if sys.platform == "darwin" else 1024
        return Timed(seconds, usage.ru_maxrss * unit / 1e9, ["", *out.read().splitlines()][-1])


def command(arguments: str, cache: Path | None = None) -> Timed:
    return timed([sys.executable, "-m", "tsfreq", *shlex.split(arguments)], cache)


def probe(name: str, **arguments: Any) -> Timed:
    return timed([sys.executable, "-m", "experiments.probes", name, json.dumps(arguments)])


def peer(name: str, **arguments: Any) -> Timed | None:
    if not PEER_PYTHON.value:
        return None
    return timed([PEER_PYTHON.value, "-m", "experiments.peer", name, json.dumps(arguments)])
