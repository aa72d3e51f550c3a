"""Run the command: check the paths, rank, write, and report trouble in one line."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import mixrank
from mixrank.cli import process, words
from mixrank.cli.arguments import build_parser, in_shell_terms, number_or_text
from mixrank.core.atomic import check_writable
from mixrank.core.errors import InputError

_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        process.set_up()
    parser, flags = build_parser()
    options = vars(parser.parse_args(argv))
    command = options.pop("command")

    told: set[str] = set()

    def tell(kind: str, message: object) -> None:
        told.add(str(message))
        print(f"mixrank: {kind}: {in_shell_terms(str(message), flags)}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: tell("warning", message)
            if command in ("rank", "rank-many"):
                lines = _rank(command == "rank-many", **options).splitlines()
                summary = "\n".join(line for line in lines if line not in told)
                print(in_shell_terms(summary, flags), file=sys.stderr)
            elif command == "demo":
                print(mixrank.rank(mixrank.datasets.leukemia(), "group", reference="NEG"))
            else:
                parser.print_help()
            print(end="", flush=True)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        process.drop_standard_output()
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        if isinstance(error, OSError) and argv is None:
            process.drop_standard_output()
        tell("error", str(error) or "Out of memory.")
        return _BAD_INPUT
    return 0


def _rank(
    many: bool,
    data: list[str],
    output: Sequence[str] = ("-",),
    report: str | None = None,
    hide_samples: bool = False,
    save_prior: str | None = None,
    sizes: list[str] | None = None,
    n: int | None = None,
    specific: Sequence[Sequence[str]] = (),
    **options: Any,
) -> str:
    """Rank, write every output, and return the summary."""
    from mixrank.results.export import table_format, write_table, write_text

    if "-" in output and sys.stdout is None:
        raise InputError("Standard output is closed. Name a file for the table with -o.")
    tables = [path for path in output if path != "-"]
    questions: list[tuple[str, tuple[str, ...], str]]
    questions = [(name, (), options.pop(name)) for name in ("shared", "anywhere") if name in options]
    questions += [("specific", (name,), path) for name, path in specific]
    studies = words.studies(data) if len(data) > 1 else {"": data[0]}
    written = [*tables, *(path for *_, path in questions)]
    _check_outputs(
        [path for path in (*written, report, save_prior) if path is not None],
        [
            *studies.values(),
            *(options[o] for o in ("samples", "prior") if o in options),
            *options.get("contrasts", ())[:1],
        ],
    )
    for path in written:
        if table_format(path) == ".rnk" and many:
            raise InputError(f"Cannot write {path}: a .rnk file holds one comparison. Use `mixrank rank`.")

    in_hdf5 = any(path.lower().endswith(".h5ad") for path in studies.values())
    with process.dying_on_interrupt() if in_hdf5 else nullcontext():
        rank = mixrank.rank_many if many else mixrank.rank
        result: Any = rank(studies if len(data) > 1 else data[0], **words.library_options(options))
    # All that can be refused comes before the first file.
    answers = {path: getattr(result, question)(*about) for question, about, path in questions}
    planned = list(map(number_or_text, words.listed(sizes))) if sizes else None
    plan = "" if sizes is None else _plan(result, planned, n)

    with process.unwinding_on_signals():
        for path in tables:
            result.save(path)
        for path, answer in answers.items():
            write_table(answer, path)
        if save_prior:
            result.prior.save(save_prior)
        if report:
            from mixrank.report import write_report

            write_report(result, report, hide_samples=hide_samples, sizes=planned, n=n)  # type: ignore[arg-type]
    if "-" in output:  # Last, so that a closed pipe costs no file.
        write_text(result.table, sys.stdout.buffer)
        sys.stdout.flush()
    return f"{result}{plan}"


def _plan(ranking: mixrank.Ranking, sizes: Any, n: int | None) -> str:
    from mixrank.results.plan import size_words

    table = ranking.plan(sizes, n=n).round().astype(int).reset_index().to_string(index=False)
    return (
        f"\n\nWhat to expect with more {size_words(ranking.effects.comparison)}: true top-{ranking.k} genes "
        f"in the list (hits), and confident genes.\n{table}"
    )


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
