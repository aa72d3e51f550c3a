"""Ways to turn columns of the sample sheet into a model matrix."""

from __future__ import annotations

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
MAX_GROUPS = 20_000
MAX_GROUP_ENTRIES = 400_000_000
"""The groups to compare cost far less than other columns, since they share no sample."""


class Formula(Protocol):
    """`str()` gives the formula's text."""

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

    def __str__(self) -> str:
        return "~ " + " + ".join(map(str, self.variables)) if self.intercept else "a model matrix"

    def model_matrix(self, samples: pd.DataFrame, at: pd.DataFrame | None = None) -> pd.DataFrame:
        matrix, names = self._columns(samples if at is None else at, self.variables, self.intercept)
        return pd.DataFrame(matrix, columns=names)

    def with_group_means(self, samples: pd.DataFrame, group: Any) -> tuple[Floats, list[str]]:
        """The same model with a mean for each level of `group` first, and the columns' names."""
        labels = samples[group].array
        others, names = self._columns(samples, [name for name in self.variables if name != group], False)
        n_means = len(labels.categories)
        _check_size(len(samples), n_means, MAX_GROUPS, MAX_GROUP_ENTRIES)
        matrix = np.zeros((len(samples), n_means + len(names)))
        matrix[np.arange(len(samples)), labels.codes] = 1
        matrix[:, n_means:] = others
        return matrix, [f"{group}[{level}]" for level in labels.categories] + names

    @staticmethod
    def _columns(samples: pd.DataFrame, variables: list[Any], intercept: bool) -> tuple[Floats, list[str]]:
        _check_size(len(samples), sum(_width(samples[name]) for name in variables))
        names: list[str] = ["Intercept"] * intercept
        columns = [np.ones((len(samples), len(names)))]
        for name in variables:
            values = samples[name].array
            if isinstance(values, pd.Categorical):
                names += [f"{name}[T.{level}]" for level in values.categories[1:]]
                columns.append(values.codes[:, None] == np.arange(1, len(values.categories)))
            else:
                names.append(str(name))
                columns.append(values.to_numpy()[:, None])
        return np.hstack(columns), names


class TextFormula:
    """A formula such as "~ batch + genotype * treatment", encoded by formulaic.

    formulaic evaluates names as Python, so it only ever sees stand-ins for the sheet's column names.
    """

    def __init__(self, text: str, samples: pd.DataFrame) -> None:
        self.text = "~ " + text.strip().removeprefix("~").strip()
        self.variables: list[Any] = []
        operators = re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"", "", self.text[2:])
        if "~" in operators:
            raise InputError(f"The design {text!r} has a left side. Write only what follows the ~.")
        if "|" in operators:
            raise InputError(
                f"The design {text!r} has a random effect. Write pairs or blocks as a plain term, "
                'as in "~ donor + condition".'
            )
        self._code = _name_pattern(samples).sub(lambda found: self._stand_in(found, samples), self.text[2:])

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
                math.prod(_width(data[name]) for name in set(_STAND_IN.findall(str(term))))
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


_STAND_IN = re.compile(r"_column\d+_")
_CONSTANTS = ("True", "False", "None", "in", "contr.sum", "contr.treatment", "contr.helmert", "contr.poly")


def _name_pattern(samples: pd.DataFrame) -> re.Pattern[str]:
    """Finds string literals, to skip them, and names that are no function or keyword argument."""
    # A name that holds one of the formula's own operators needs backticks.
    plain = [name for name in map(spell, samples.columns) if re.fullmatch(r"[^+*:~`]*[^\W\d][^+*:~`]*", name)]
    columns = "|".join(map(re.escape, sorted(plain, key=len, reverse=True))) or "(?!)"
    bare = rf"(?<![\w.])(?:(?P<column>{columns})|(?P<word>[^\W\d][\w.]*))(?![\w.]|\s*\(|\s*=[^=])"
    return re.compile(rf"`(?P<quoted>[^`]+)`|{bare}|'[^']*'|\"[^\"]*\"", re.IGNORECASE)


def _width(column: pd.Series) -> int:
    return max(len(column.cat.categories) - 1, 1) if isinstance(column.dtype, pd.CategoricalDtype) else 1


def _check_size(
    n_samples: int, n_columns: int, widest: int = MAX_COLUMNS, largest: int = MAX_ENTRIES
) -> None:
    if n_columns > widest or n_samples * n_columns > largest:
        raise InputError(
            f"The design has about {n_columns:,} columns for {n_samples:,} samples. The limits are "
            f"{widest:,} columns and {largest:,} entries. Leave out the terms with most levels."
        )
