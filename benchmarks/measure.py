"""Time one side of a case in a process of its own, so that its peak memory is its own too."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
MISSING = 3
"""The exit status of a side whose package is not installed."""


@dataclass(frozen=True)
class Figure:
    seconds: float
    peak_mb: float


def best_time(call: Callable[[], object], budget: float = 5.0) -> float:
    """The best of up to seven calls, as many as fit into `budget` seconds. sides.R does the same."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def in_python(side: str, *arguments: object) -> Figure | None:
    """Run a function of sides.py."""
    return _self_timed([sys.executable, FOLDER / "sides.py", side, *arguments])


def in_r(side: str, *arguments: object, rscript: str = "Rscript") -> Figure | None:
    """Run a function of sides.R."""
    return _self_timed([rscript, FOLDER / "sides.R", side, *arguments])


def from_the_shell(*command: object) -> Figure | None:
    """Time a whole process, start-up included."""
    if (first := _run(list(command))) is None:
        return None
    return Figure(best_time(lambda: _run(list(command)), budget=15), first[1])


def _self_timed(command: list[object]) -> Figure | None:
    done = _run(command)
    return done and Figure(json.loads(done[0].splitlines()[-1]), done[1])


def _run(command: list[object]) -> tuple[str, float] | None:
    """Return the output and the peak memory in MB, or None if the program or a package is missing."""
    if not shutil.which(str(command[0])):
        return None
    with subprocess.Popen(
        map(str, command), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    status = os.waitstatus_to_exitcode(status)
    if status not in (0, MISSING):
        raise RuntimeError(f"{command} failed:\n{output}")
    return None if status else (output, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024))
