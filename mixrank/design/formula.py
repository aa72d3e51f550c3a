"""Ways to turn columns of the sample sheet into a model matrix."""

from __future__ import annotations

import ast
import math
import re
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats
from mixrank.core.errors import InputError
from mixrank.core.labels import find, match_column, spell

MAX_COLUMNS = 2_500
MAX_ENTRIES = 50_000_000
MAX_EXPANSION = 4 * MAX_COLUMNS
MAX_GROUPS = 20_000
MAX_GROUP_ENTRIES = 400_000_000
"""The groups to compare cost far less than other columns, since they share no sample."""


class Formula(Protocol):
    """`str()` gives the formula's text. An attribute `block` may name the subjects of a random effect."""

    @property
    def variables(self) -> list[Any]:
        """The columns of the sample sheet that it uses."""

    def model_matrix(self, samples: pd.DataFrame, at: pd.DataFrame | None = None) -> pd.DataFrame:
        """The rows for `at`, by default `samples`, with levels and knots learnt from `samples`."""


@dataclass(frozen=True)
class MainEffects:
    """A sum of columns, coded as formulaic would. Most designs are one, and it saves that import."""

    variables: list[Any]
    intercept: bool = True
    """False for the columns of a model matrix, which are taken as they are."""
    text: str = "a model matrix"
    block: str | None = None

    def __str__(self) -> str:
        return self.text

    def model_matrix(self, samples: pd.DataFrame, at: pd.DataFrame | None = None) -> pd.DataFrame:
        at = samples if at is None else at
        matrix, names = _encode({name: at[name].array for name in self.variables}, len(at), self.intercept)
        return pd.DataFrame(matrix, columns=names)

    def with_group_means(self, variables: dict[Any, Any], group: Any) -> tuple[Floats, list[str]]:
        """The same model with a mean for each level of `group` first, and the columns' names."""
        labels = variables[group]
        n_samples, n_means = len(labels), len(labels.categories)
        _check_size(n_samples, n_means, MAX_GROUPS, MAX_GROUP_ENTRIES)
        others, names = _encode({n: v for n, v in variables.items() if n != group}, n_samples, False)
        matrix = np.zeros((n_samples, n_means + len(names)), order="F")
        matrix[np.arange(n_samples), labels.codes] = 1
        matrix[:, n_means:] = others
        return matrix, [f"{group}[{level}]" for level in labels.categories] + names


def _encode(variables: dict[Any, Any], n_samples: int, intercept: bool) -> tuple[Floats, list[str]]:
    _check_size(n_samples, sum(map(_width, variables.values())))
    names: list[str] = ["Intercept"] * intercept
    columns = [np.ones((n_samples, len(names)))]
    for name, values in variables.items():
        if isinstance(values, pd.Categorical):
            names += [f"{name}[T.{level}]" for level in values.categories[1:]]
            columns.append(values.codes[:, None] == np.arange(1, len(values.categories)))
        else:
            names.append(str(name))
            columns.append(np.asarray(values, dtype=float)[:, None])
    return np.hstack(columns), names


def split_block(text: str) -> tuple[str, str | None]:
    """A formula without its term (1 | subject), and that subject."""
    found = list(
        re.finditer(r"(?:^|(?<=~)|\+)\s*\(\s*1\s*\|\s*(`[^`]+`|[^()|/:*+`]+?)\s*\)\s*(?=$|[+-])", text)
    )
    if len(found) == 1:
        fixed = (text[: found[0].start()].rstrip() + " " + text[found[0].end() :]).strip()
        fixed = re.sub(r"^(~?)\s*\+\s*", r"\1 ", fixed).strip()
    else:
        fixed = text
    if "|" in _QUOTED.sub("", fixed):
        raise InputError(
            f"Cannot fit the random effects of {text!r}. There can be one, an intercept for each subject, as "
            'in "~ condition + (1 | subject)". Write others, such as batches, as plain terms.'
        )
    return fixed + " 1" * (fixed in ("", "~")), found[0][1].strip("`") if found else None


class TextFormula:
    """A formula such as "~ batch + genotype * treatment", encoded by formulaic.

    formulaic evaluates names as Python, so it only ever sees stand-ins for the sheet's column names.
    """

    def __init__(self, text: str, samples: pd.DataFrame) -> None:
        self.text = "~ " + text.strip().removeprefix("~").strip()
        self.variables: list[Any] = []
        if "~" in _QUOTED.sub("", self.text[2:]):
            raise InputError(f"The design {text!r} has a left side. Write only what follows the ~.")
        fixed, self.block = split_block(self.text[2:])
        self._code = _name_pattern(samples).sub(lambda found: self._stand_in(found, samples), fixed).strip()
        check_expansion(self._code, text)

    def simplest(self) -> Formula:
        """The same formula, as `MainEffects` if it is only a sum of columns."""
        if all(_STAND_IN.fullmatch(term.strip()) for term in self._code.split("+")):
            return MainEffects(self.variables, text=self.text, block=self.block)
        return self

    def __str__(self) -> str:
        return self.text

    def model_matrix(self, samples: pd.DataFrame, at: pd.DataFrame | None = None) -> pd.DataFrame:
        import formulaic
        from formulaic.transforms import TRANSFORMS

        context = {"factor": TRANSFORMS["C"]}
        data = self._renamed(samples)
        try:
            formula = formulaic.Formula(self._code)
            widths = (
                math.prod(_width(data[name].array) for name in set(_STAND_IN.findall(str(term))))
                for term in formula
            )
            _check_size(len(data), sum(widths))
            with np.errstate(all="ignore"):
                matrix = formula.get_model_matrix(data, context=context, na_action="ignore", output="numpy")
                if at is not None:
                    matrix = matrix.model_spec.get_model_matrix(self._renamed(at), context=context)
        except (formulaic.errors.FormulaicError, SyntaxError) as error:
            cause = self._restored(str(error).splitlines()[0])
            raise InputError(f"Cannot read the design {self.text!r}: {cause}") from None
        names = [self._restored(name) for name in matrix.model_spec.column_names]
        return pd.DataFrame(np.asarray(matrix, dtype=float), columns=names)

    def _stand_in(self, found: re.Match[str], samples: pd.DataFrame) -> str:
        name = found["quoted"] or found["column"] or found["word"]
        if name is None or (found["word"] in _CONSTANTS and find(samples.columns, name) is None):
            return found[0]
        column = match_column(samples, name)
        if column not in self.variables:
            self.variables.append(column)
        return f"_column{self.variables.index(column)}_"

    def _renamed(self, samples: pd.DataFrame) -> pd.DataFrame:
        stand_ins = [f"_column{number}_" for number in range(len(self.variables))]
        return samples[self.variables].set_axis(stand_ins, axis=1).reset_index(drop=True)

    def _restored(self, text: str) -> str:
        names = {f"_column{number}_": str(name) for number, name in enumerate(self.variables)}
        return _STAND_IN.sub(lambda found: names.get(found[0], found[0]), text)


_QUOTED = re.compile(r"`[^`]*`|'[^']*'|\"[^\"]*\"")
_STAND_IN = re.compile(r"_column\d+_")
_CONSTANTS = ("True", "False", "None", "in", "contr.sum", "contr.treatment", "contr.helmert", "contr.poly")


def _name_pattern(samples: pd.DataFrame) -> re.Pattern[str]:
    """Finds string literals, to skip them, and names that are no function or keyword argument."""
    # A name that holds one of the formula's own operators needs backticks.
    plain = [name for name in map(spell, samples.columns) if re.fullmatch(r"[^+*:~`]*[^\W\d][^+*:~`]*", name)]
    columns = "|".join(map(re.escape, sorted(plain, key=len, reverse=True))) or "(?!)"
    bare = rf"(?<![\w.])(?:(?P<column>{columns})|(?P<word>[^\W\d][\w.]*))(?![\w.]|\s*\(|\s*=[^=])"
    return re.compile(rf"`(?P<quoted>[^`]+)`|{bare}|'[^']*'|\"[^\"]*\"", re.IGNORECASE)


def check_expansion(code: str, text: str) -> None:
    """Refuse a formula whose terms would take long even to list. `text` is how the user wrote it."""
    if _expansion(code) > MAX_EXPANSION:
        raise InputError(
            f"The design {text!r} expands to thousands of terms, and the limit is {MAX_COLUMNS:,}. Join its "
            "variables with +, and keep * for the interactions that you ask about."
        )


def _expansion(code: str) -> float:
    """At most how many terms a formula has before repeats are merged, found without writing them out."""

    def count(node: ast.AST) -> float:
        if not isinstance(node, ast.BinOp):
            return count(node.operand) if isinstance(node, ast.UnaryOp) else 1
        left, right = count(node.left), count(node.right)
        if isinstance(node.op, ast.Pow) and isinstance(power := getattr(node.right, "value", 0), int):
            return min(max(left, 2) ** min(power, 20), 1e9)
        terms = {ast.Mult: left + right + left * right, ast.MatMult: left * right}
        return min(terms.get(type(node.op), left + right), 1e9)

    try:  # Python's operators bind in nearly the same order as a formula's.
        return count(ast.parse(re.sub(":|%in%", "@", code).replace("^", "**"), mode="eval").body)
    except (SyntaxError, RecursionError):
        return 2.0 ** min(code.count("*"), 30)


def _width(values: Any) -> int:
    return max(len(values.categories) - 1, 1) if isinstance(values, pd.Categorical) else 1


def _check_size(
    n_samples: int, n_columns: int, widest: int = MAX_COLUMNS, largest: int = MAX_ENTRIES
) -> None:
    if n_columns > widest or n_samples * n_columns > largest:
        raise InputError(
            f"The design has about {n_columns:,} columns for {n_samples:,} samples. The limits are "
            f"{widest:,} columns and {largest:,} entries. Leave out the terms with most levels."
        )
