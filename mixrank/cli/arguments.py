"""The command's arguments. Nothing here imports the library, so that --help answers at once."""

from __future__ import annotations

import argparse
import re
from argparse import BooleanOptionalAction
from collections.abc import Callable
from typing import Any

from mixrank import __version__
from mixrank.cli import help_text

Add = Callable[..., None]
_LIST: dict[str, Any] = {"nargs": "+", "action": "extend"}
_FILES = (
    "a genes x samples matrix or a result table (csv, tsv, txt, gz, xlsx, parquet), a GEO series matrix, an "
    "AnnData (h5ad, zarr) or an R object (rds), with all genes of the study"
)


def build_parser() -> tuple[argparse.ArgumentParser, dict[str, list[str]]]:
    """The parser, and the flags that stand for each of the library's arguments."""
    parser = argparse.ArgumentParser(
        prog="mixrank",
        description="Which genes to follow up, and how sure that choice is.",
        epilog="Start with `mixrank demo`, then `mixrank rank --help`.",
    )
    parser.add_argument("--version", action="version", version=f"mixrank {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    style: dict[str, Any] = {
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "argument_default": argparse.SUPPRESS,  # The library's defaults are the only ones.
        "allow_abbrev": False,
    }
    one = commands.add_parser(
        "rank",
        help="rank the genes of a matrix or a result table",
        usage="mixrank rank FILE [options]",
        description=help_text.RANK,
        epilog=help_text.RANK_EXAMPLES,
        **style,
    )
    one.add_argument("data", metavar="FILE", nargs=1, help=_FILES)
    many = commands.add_parser(
        "rank-many",
        help="rank several comparisons or studies together",
        usage="mixrank rank-many FILE [FILE ...] [options]",
        description=help_text.RANK_MANY,
        epilog=help_text.RANK_MANY_EXAMPLES,
        **style,
    )
    studies = "Several are separate studies, each named after its file, or given as NAME=FILE"
    many.add_argument("data", metavar="FILE", nargs="+", help=f"{_FILES}. {studies}")
    about_demo = "rank a bundled leukemia study and print its top genes"
    commands.add_parser("demo", help=about_demo, description=about_demo)

    flags: dict[str, list[str]] = {}

    def section(command: argparse.ArgumentParser, title: str) -> Add:
        group = command.add_argument_group(title)

        def add(name: str, about: str, metavar: Any = None, **how: Any) -> None:
            action = group.add_argument(
                *name.split(), help=about, **how, **{"metavar": metavar} if metavar else {}
            )
            flags[action.dest] = [flag for flag in action.option_strings if flag.startswith("--")]

        return add

    _several(section(many, "which comparisons"))
    for command in (one, many):
        _comparison(section(command, "what to compare (not for result tables)"))
        _input(section(command, "how to read the file"))
        _cells(section(command, "an AnnData or an R container"))
        _ranking(section(command, "how to rank"))
        add = section(command, "what to write")
        _output(add)
        (_output_of_one if command is one else _output_of_many)(add)
    return parser, flags


def _several(add: Add) -> None:
    add(
        "--within", "compare within each level of this column; or what a result table is stacked by", "COLUMN"
    )
    add("--groups", "the groups to compare with the reference, if not all", "LABEL", **_LIST)
    add("--contrasts", 'each as "NAME = b - a"; or a file of coefficients x contrasts', "CONTRAST", **_LIST)
    add("--joint", "whether the comparisons learn from each other", action=BooleanOptionalAction)


def _comparison(add: Add) -> None:
    add("--samples", "a sample sheet, joined to the matrix by sample name", "FILE")
    add("--group", "the column that holds the groups, or a label for each sample: a,a,b,b", "COLUMN")
    add("--reference", "the baseline group; effects are case minus reference", "LABEL")
    add("--case", "the group to compare with it, if there are more than two", "LABEL")
    add("--covariates", "columns to adjust for", "COLUMN", **_LIST)
    add("--block", "the subjects, where each was sampled more than once", "COLUMN")
    add("--design", 'a formula such as "~ batch + condition"', "FORMULA")
    add("--contrast", 'COLUMN CASE REFERENCE, "b - a", or a weight for each coefficient', "WORD", nargs="+")
    add("--coef", "one coefficient of the design or the R fit, such as a slope", "NAME")


def _input(add: Add) -> None:
    add("--scale", "what the values are, where they do not show it", choices=["log", "counts", "linear"])
    add("--columns", 'where each sample has several columns, the family to read: "LFQ intensity"', "FAMILY")
    add("--normalize", "whether to bring the samples to one level", action=BooleanOptionalAction)
    add("--sample-weights", "whether noisy samples count for less", action=BooleanOptionalAction)
    add("--sheet", "the sheet of a workbook, by name or by number from 1", "NAME")
    add("--estimate", "the estimates, in a result table of no known kind", "COLUMN")
    add("--se", "their standard errors", "COLUMN")
    add("--df", "their degrees of freedom: a column or one number", "COLUMN", type=number_or_text)


def _cells(add: Add) -> None:
    add("--sample", "single cells: the biological replicate to sum cells within", "COLUMN")
    add("--min-cells", "with --sample, leave out sums of fewer cells (default: 10)", "N", type=int)
    add("--batch", "single cells as replicates: compare them within these batches", "COLUMN")
    add("--replicates", "what an AnnData's rows are, where it does not show", choices=["cells", "samples"])
    add("--layer", "the layer of an AnnData, or the assay of an R container", "NAME")
    add("--use-raw", "read an AnnData's .raw", action="store_true")
    add("--gene-symbols", "the column of an AnnData's .var that names the genes", "COLUMN")


def _ranking(add: Add) -> None:
    add(
        "--direction",
        "default: both, by absolute effect; up for markers against the rest",
        choices=["both", "up", "down"],
        type=str.lower,
    )
    add(
        "--by",
        "pm, the expected effect (default); rpm, the expected rank; tpp or top_prob, the chance of being in "
        "the top K; ppde, the chance of any effect; svalue, the surest sign",
        "SCORE",
        choices=["pm", "rpm", "tpp", "top_prob", "ppde", "svalue"],
        type=str.lower,
    )
    add("-k --k", "how many genes you can follow up (default: 100)", type=int)
    add(
        "--prior",
        "adaptive (default); noma, the model of Noma et al. 2010; normal; or a file from --save-prior",
        "NAME",
    )
    add(
        "--proportions",
        "for --prior noma: storey (default), free, a fixed null share, or pseudo-counts NULL UP DOWN",
        "RULE",
        nargs="+",
    )


def _output(add: Add) -> None:
    add(
        "-o --output",
        "the table, as .tsv, .csv, .txt or, for one comparison, .rnk for GSEA (each also .gz), .xlsx or "
        ".parquet; may be repeated",
        "FILE",
        action="append",
    )
    add("--report", "a report with plots and a methods paragraph, as one .html file", "FILE")
    add("--hide-samples", "leave the samples' names and values out of the report", action="store_true")


def _output_of_one(add: Add) -> None:
    add("--save-prior", "the fitted prior, as .json", "FILE")
    add(
        "--plan",
        "what a study with this many samples a group would find: 5 10 20",
        "N",
        nargs="*",
        dest="sizes",
    )
    add("--n", "for the plan, the samples a group behind a result table", "N", type=int)


def _output_of_many(add: Add) -> None:
    add("--shared", "the genes that change alike in all or most comparisons, best first", "FILE")
    add("--anywhere", "the genes that change in any", "FILE")
    add("--specific", "the genes that change most in one", ("NAME", "FILE"), nargs=2, action="append")


def number_or_text(word: str) -> float | str:
    try:
        return float(word)
    except ValueError:
        return word


def in_shell_terms(message: str, flags: dict[str, list[str]]) -> str:
    """Rewrite the Python arguments that a message marks, such as `scale="log"`, as the command's options."""

    def as_option(match: re.Match[str]) -> str:
        if match["name"] not in flags:
            is_command = match["name"] in ("rank", "rank_many")
            return f"`mixrank {match['name'].replace('_', '-')}`" if is_command else match[0]
        own, value = flags[match["name"]], match["value"] or ""
        if value in ("True", "False"):
            return own[-1] if value == "False" else own[0]
        words = [a or b or c for a, b, c in re.findall(r""""([^"]*)"|'([^']*)'|([^\s,()\[\]]+)""", value)]
        return " ".join(
            [own[0], *(word if re.fullmatch(r"[\w./+-]+", word) else f'"{word}"' for word in words)]
        )

    return re.sub(r"`(?P<name>\w+)(=(?P<value>[^`]*))?`", as_option, message)
