"""Settings that suit a short run, and that a library has no right to make."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


def set_up() -> None:
    # Collecting garbage while modules load and unload, and starting BLAS threads, cost more than they save.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A stream that the shell closed is None, and `print` would then mix the summary into the table.
    sys.stderr = sys.stderr or io.StringIO()


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Let a kill or a closed terminal unwind as Ctrl-C does, which removes a half-written draft.

    Only for the time of writing: a handler cannot run while a library such as HDF5 is busy.
    """
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    with _handling(numbers, signal.SIG_DFL, lambda number, _: sys.exit(128 + number)):
        yield


@contextmanager
def dying_on_interrupt() -> Iterator[None]:
    """Let Ctrl-C end the process at once, whatever is busy."""
    with _handling([signal.SIGINT], signal.default_int_handler, signal.SIG_DFL):
        yield


def drop_standard_output() -> None:
    """After a failed write, keep Python from trying again, and complaining, when it exits."""
    with suppress(OSError, AttributeError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _handling(numbers: list[int], usual: Any, handler: Any) -> Iterator[None]:
    # A signal that nohup or a caller has seen to is left alone.
    in_main = threading.current_thread() is threading.main_thread()
    ours = [number for number in numbers if in_main and signal.getsignal(number) == usual]
    for number in ours:
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, usual)
