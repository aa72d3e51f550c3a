"""Time one side of a case in a process of its own, so that its peak memory is its own too."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

FOLDER = Path(__file__).resolve().parent
MISSING = 3
"""The exit status of a side whose package is not installed."""


@dataclass(frozen=True)
class Figure:
    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.peak_mb:,.0f} MB"


Outcome = Figure | Literal["missing", "failed"]


def best_time(call: Callable[[], object]) -> float:
    """The best of two to seven calls in about 1.5 s, or one call of over 5 s. sides.R does the same."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < (5 if len(times) < 2 else 1.5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def in_python(side: str, *arguments: object) -> Outcome:
    """Run a function of sides.py."""
    return _run([sys.executable, FOLDER / "sides.py", side, *arguments])


def in_r(side: str, *arguments: object, rscript: str = "Rscript") -> Outcome:
    """Run a function of sides.R."""
    return _run([rscript, FOLDER / "sides.R", side, *arguments])


def from_the_shell(*command: object) -> Outcome:
    """Time a whole process, start-up included."""
    outcomes: list[Outcome] = []
    seconds = best_time(lambda: outcomes.append(_run(list(command), timed=False)))
    return Figure(seconds, outcomes[0].peak_mb) if isinstance(outcomes[0], Figure) else outcomes[0]


def _run(command: list[object], *, timed: bool = True) -> Outcome:
    """A `timed` command prints its own seconds. One that fails does not end the others' run."""
    if not shutil.which(str(command[0])):
        return "missing"
    with subprocess.Popen(
        map(str, command), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    status = os.waitstatus_to_exitcode(status)
    if status == MISSING:
        return "missing"
    if status:
        print(f"{command} failed:\n{output}", file=sys.stderr)
        return "failed"
    peak_mb = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    return Figure(float(re.findall(r"^seconds (\S+)", output, re.MULTILINE)[-1]) if timed else 0, peak_mb)
