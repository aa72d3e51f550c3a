"""Run the command: check the paths, rank, write, and report trouble in one line."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mixrank
from mixrank.cli.arguments import build_parsers, in_shell_terms, number_or_text
from mixrank.core.atomic import check_writable
from mixrank.core.errors import InputError

_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        _set_up_process()
    parser, rank_parser = build_parsers()
    options = vars(parser.parse_args(argv))
    command = options.pop("command")

    told: set[str] = set()

    def tell(kind: str, message: object) -> None:
        told.add(str(message))
        print(f"mixrank: {kind}: {in_shell_terms(str(message), rank_parser)}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: tell("warning", message)
            if command == "rank":
                lines = str(_rank(**options)).splitlines()
                summary = "\n".join(line for line in lines if line not in told)
                print(in_shell_terms(summary, rank_parser), file=sys.stderr)
            elif command == "demo":
                print(mixrank.rank(mixrank.datasets.leukemia(), "group", reference="NEG"))
            else:
                parser.print_help()
            print(end="", flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        tell("error", str(error) or "Out of memory.")
        return _BAD_INPUT
    return 0


def _set_up_process() -> None:
    """Settings that suit a short run, and that a library has no right to make."""
    # Collecting garbage while modules load and unload, and starting BLAS threads, cost more than they save.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A stream that the shell closed is None, and `print` would then mix the summary into the table.
    sys.stderr = sys.stderr or io.StringIO()
    # A scheduler's kill unwinds as Ctrl-C does, which removes a half-written draft.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _rank(
    data: str,
    output: Sequence[str] = ("-",),
    report: str | None = None,
    save_prior: str | None = None,
    **options: Any,
) -> mixrank.Ranking:
    from mixrank.results.export import table_format, write_text

    if "-" in output and sys.stdout is None:
        raise InputError("Standard output is closed. Name a file for the table with -o.")
    tables = [path for path in output if path != "-"]
    _check_outputs(
        [path for path in (*tables, report, save_prior) if path is not None],
        inputs=[data, *(options[name] for name in ("samples", "prior") if name in options)],
    )
    for path in tables:
        table_format(path)

    ranking = mixrank.rank(data, **_library_options(options))
    for path in tables:
        ranking.save(path)
    if save_prior:
        ranking.prior.save(save_prior)
    if report:
        from mixrank.report import write_report

        write_report(ranking, report)
    if "-" in output:  # Last, so that a closed pipe costs no file.
        write_text(ranking.table, sys.stdout.buffer)
        sys.stdout.flush()
    return ranking


def _check_outputs(outputs: list[str], inputs: list[str]) -> None:
    for i, path in enumerate(outputs):
        check_writable(path)
        if any(_same_file(path, other) for other in inputs):
            raise InputError(f"Will not write over {path}: it is an input. Choose another name.")
        if any(_same_file(path, other) for other in outputs[:i]):
            raise InputError(f"{path} is named as two outputs. Give each its own name.")


def _same_file(one: str, other: str) -> bool:
    a, b = (Path(path).expanduser().resolve() for path in (one, other))
    return a.samefile(b) if a.exists() and b.exists() else a == b


def _library_options(options: dict[str, Any]) -> dict[str, Any]:
    """Turn typed words into the lists, numbers and objects that `rank` takes."""
    options = dict(options)
    if "," in options.get("group", "") and "samples" not in options:
        options["group"] = [label.strip() or None for label in options["group"].split(",")]
    if "covariates" in options:
        options["covariates"] = _words(options["covariates"])
    if "contrast" in options:
        words = _words(options["contrast"])
        weights = list(map(number_or_text, words))
        options["contrast"] = weights if all(isinstance(w, float) for w in weights) else tuple(words)
    if "proportions" in options:
        values = tuple(map(number_or_text, _words(options["proportions"])))
        options["proportions"] = values[0] if len(values) == 1 else values
    if "prior" in options:
        options["prior"] = _prior(options["prior"])
    return options


def _words(words: list[str]) -> list[str]:
    """A list typed with spaces, or as one word with commas."""
    return [word.strip() for word in words[0].split(",")] if len(words) == 1 else words


def _prior(word: str) -> str | mixrank.MixturePrior:
    from mixrank.priors.catalogue import MODELS

    if word.lower() in MODELS:
        return word.lower()
    if not Path(word).expanduser().exists():
        raise InputError(f"`prior` must be {', '.join(MODELS)} or a file from `save_prior`; got {word!r}.")
    return mixrank.MixturePrior.load(word)
