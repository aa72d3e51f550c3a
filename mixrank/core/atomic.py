"""Write a file whole or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mixrank.core.errors import InputError


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a path at which no file can be written."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Add a file name.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it first.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file. Choose another path.")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise InputError(f"Cannot write {path}: permission denied. Choose another path.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path of the same name, and move it to `path` if the block succeeds."""
    check_writable(path)
    target = Path(path).expanduser().resolve()
    # A folder beside the target: a rename is atomic only within one file system.
    with tempfile.TemporaryDirectory(prefix=".mixrank-", dir=target.parent) as folder:
        draft = Path(folder, Path(path).name)
        try:
            yield draft
        except OSError as error:  # Such as a full disk, which names no file or only the draft.
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
