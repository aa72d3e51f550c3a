"""`Request`: the arguments for an AnnData, checked, and the comparisons that they ask for."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from mixrank.core.errors import InputError
from mixrank.core.labels import Finder, choose_levels, find, listing, match_level, spell, tidy_labels
from mixrank.design.contrasts import Levels, Weights, read_target, read_targets
from mixrank.design.scale import decide_scale
from mixrank.estimate.within import stratum_key
from mixrank.readers.cells.obs_columns import as_list, column, observations

if TYPE_CHECKING:
    from anndata import AnnData

_MOST_NUMBERED_GROUPS = 200
_OF_THE_MODEL = ("design", "covariates", "block", "contrast", "coef", "contrasts", "sample_weights")


class Others(Enum):
    """References that stand for all other groups: together, or one by one."""

    REST = "rest"
    EACH = "each"


class Pair(NamedTuple):
    """One comparison, among the cells of one stratum."""

    case: str
    reference: str | Others
    stratum: str | None = None

    def key(self, n_cases: int) -> str:
        return self.case if self.stratum is None else stratum_key(self.case, self.stratum, n_cases)


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    """Arguments that name a column of `obs` hold its exact name; labels that were passed are put there."""

    obs: pd.DataFrame
    group: Any = None
    reference: Any = None
    case: Any = None
    groups: Any = None
    within: Any = None
    sample: Any = None
    batch: Any = None
    block: Any = None
    covariates: Any = None
    design: Any = None
    contrast: Any = None
    coef: Any = None
    contrasts: Any = None
    layer: str | None = None
    use_raw: bool | None = None
    gene_symbols: str | None = None
    scale: Any = None
    replicates: str | None = None
    min_cells: int | None = None
    normalize: bool | None = None
    sample_weights: bool | None = None

    @classmethod
    def of(cls, adata: AnnData, options: dict[str, Any]) -> Request:
        obs = observations(adata)
        options = {name: value for name, value in options.items() if value is not None}
        if unused := sorted(options.keys() - {field.name for field in fields(cls)[1:]}):
            raise InputError(f"`{unused[0]}` does not apply to an AnnData. Leave it out.")
        for option in ("group", "within", "sample", "batch", "block"):
            if option in options:
                given = column(obs, options[option], option)
                options[option] = str(given.name)
                if obs.get(options[option]) is not given:
                    obs = obs.assign(**{options[option]: given.array})
        if "scale" in options:
            options["scale"] = decide_scale(np.empty(0), options["scale"])
        request = cls(obs=obs, **options)
        request._check()
        return request._with_levels_as_group()

    @property
    def model(self) -> dict[str, Any]:
        """What was passed that only a linear model of samples can use."""
        given = {name: getattr(self, name) for name in _OF_THE_MODEL}
        given["covariates"] = as_list(self.covariates) or None
        return {name: value for name, value in given.items() if value is not None}

    @property
    def fitting(self) -> dict[str, Any]:
        """The options for fitting samples, among which a batch is one more covariate."""
        options = self.model | {"group": self.group, "within": self.within, "normalize": self.normalize}
        if self.batch is not None:
            if self.design is not None:
                raise InputError(f"With a design, make {self.batch!r} a term of it, and leave out `batch`.")
            options["covariates"] = [*as_list(self.covariates), self.batch]
        return options

    def targets(self) -> dict[str, Any]:
        """What is asked of a design, by name."""
        one = {name: getattr(self, name) for name in ("case", "contrast", "coef")} | {"reference": None}
        return read_targets(
            self.obs, group=self.group, groups=None, contrasts=self.contrasts, many=False, **one
        )

    def of_design(self) -> dict[str, Pair]:
        """The contrasts in each stratum by their keys, with their names as the cases."""
        names = [name or spell(self.coef or self.contrast) for name in self.targets()]
        pairs = [Pair(name, "", stratum) for stratum in self.strata() for name in names]
        return {pair.key(len(names)): pair for pair in pairs}

    @property
    def target(self) -> Levels | Weights | None:
        asked = {name: getattr(self, name) for name in ("group", "case", "reference", "contrast", "coef")}
        return read_target(self.obs, **asked)

    @property
    def compares_groups(self) -> bool:
        """Whether it asks for levels of `group`, rather than for coefficients of a design."""
        return self.contrast is None and self.coef is None and self.contrasts is None

    def labels(self, option: str) -> pd.Series | None:
        name = getattr(self, option)
        return None if name is None else tidy_labels(self.obs[name])

    def one_pair(self) -> tuple[Request, Pair]:
        """The comparison of two groups, and this request with the groups' labels tidied."""
        given = self.obs[self.group]
        if (reference := self.others) is None:
            labels, case, named = choose_levels(given, self.case, self.reference)
            return self._with(labels), Pair(case, named)
        if self.case is None:
            raise InputError(
                "Name the group to compare with the others, with `case=`, or rank them all with `rank_many`."
            )
        labels = tidy_labels(given, [self.case])
        return self._with(labels), Pair(match_level(labels, self.case), reference)

    def all_pairs(self) -> tuple[Request, dict[str, Pair]]:
        """The comparisons by their keys, and this request with the groups' labels tidied."""
        given = self._of_labels("group")
        named = as_list(self.case if self.groups is None else self.groups)
        if self.groups is not None and not named:
            raise InputError("`groups` is empty. Name some groups, or leave it out to rank all.")
        others = self.others
        labels = tidy_labels(given, named if others or self.reference is None else [*named, self.reference])
        levels = list(labels.cat.categories)
        if len(levels) < 2:
            raise InputError(f"{given.name!r} holds {len(levels)} group(s). A comparison needs two.")
        reference: str | Others
        if others or self.reference is not None:
            reference = others or match_level(levels, self.reference)
        else:
            reference = Others.REST if len(levels) > 2 else choose_levels(given, self.case, None)[2]
        if isinstance(given.dtype, pd.CategoricalDtype):
            unused = map(spell, given.cat.categories.difference(given.dropna().unique(), sort=False))
            levels += [level for level in unused if level and find(levels, level) is None]
        asked = dict.fromkeys(map(Finder(levels).level, named)) if named else levels
        if not (cases := [case for case in asked if case != reference]):
            raise InputError(f"`groups` holds only the reference, {reference!r}. Name another group.")
        pairs = [Pair(case, reference, stratum) for stratum in self.strata() for case in cases]
        return self._with(labels), {pair.key(len(cases)): pair for pair in pairs}

    def strata(self) -> list[Any]:
        """The levels of `within`, or only None."""
        if self.within is None:
            return [None]
        if not (levels := list(tidy_labels(self._of_labels("within")).cat.categories)):
            raise InputError(f"No cell has a label in {self.within!r}.")
        return levels

    def params(self) -> dict[str, Any]:
        """What was asked, as plain values for people to read."""
        reference = self.others.value if self.others else self.reference
        named = {"groupby": self.group, "reference": None if reference is None else spell(reference)}
        named |= {name: getattr(self, name) for name in ("sample", "within", "batch", "design", "layer")}
        return {name: x for name, x in named.items() if isinstance(x, str)} | {"use_raw": bool(self.use_raw)}

    def _check(self) -> None:
        if self.replicates not in (None, "cells", "samples"):
            raise InputError(f'`replicates` must be "cells" or "samples"; got {self.replicates!r}.')
        if self.sample is not None and self.replicates == "cells":
            raise InputError('`sample` makes samples the replicates. Leave out `replicates="cells"`.')
        if (least := self.min_cells) is not None and not (isinstance(least, int | np.integer) and least >= 0):
            raise InputError(f"`min_cells` must be a whole number, 0 or more; got {least!r}.")
        if least is not None and self.sample is None and self.reference not in ("each", Others.EACH):
            raise InputError(
                "`min_cells` is the size of the smallest pseudobulk sample. Pass `sample=` with it."
            )
        if not self.compares_groups and self.groups is not None:
            raise InputError("`groups` chooses levels of `group`. Pass it without a contrast or `coef`.")
        if self.contrasts is not None and self.reference is not None:
            raise InputError("Pass `contrasts` or `reference`, not both.")
        if self.case is not None and self.groups is not None:
            raise InputError("`case` and `groups` both name what to rank. Pass one of them.")
        if self.target is None and self.contrasts is None:
            raise InputError(
                f"Say what to compare: pass `group`, one of the obs columns {listing(self.obs, 30)}."
            )

    def _with_levels_as_group(self) -> Request:
        """A contrast of two levels is the same as `group`, `case` and `reference`."""
        request = self
        if self.contrast is not None and isinstance(target := self.target, Levels):
            request = replace(
                self, group=target.column, case=target.case, reference=target.reference, contrast=None
            )
        roles = {"within": "the cell type", "sample": "donors", "batch": "the library"}
        for option, example in roles.items():
            if (name := getattr(self, option)) is not None and name == request.group:
                raise InputError(
                    f"`{option}` must name another column, such as {example}; {name!r} holds the groups."
                )
        return request

    @property
    def others(self) -> Others | None:
        """The reference, if it is all other groups. One that is itself named "rest" or "each" comes first."""
        if isinstance(self.reference, Others):
            return self.reference
        word = spell(self.reference)
        if (
            self.group is not None
            and word in ("rest", "each")
            and word not in map(spell, self.obs[self.group].dropna().unique())
        ):
            return Others(word)
        return None

    def _of_labels(self, option: str) -> pd.Series:
        """A column each of whose values gets a ranking, so not a measurement."""
        given = self.obs[getattr(self, option)]
        if given.dtype.kind in "iuf" and (count := given.nunique()) > _MOST_NUMBERED_GROUPS:
            raise InputError(
                f"Comparisons need labels, and {given.name!r} holds {count:,} different numbers. "
                'Bin them with pandas.cut or, if they are labels, convert them with astype("category").'
            )
        return given

    def _with(self, labels: pd.Series) -> Request:
        obs = self.obs.copy(deep=False)
        obs[self.group] = labels.array
        return replace(self, obs=obs)
