"""Effects and their fit as float columns and plain values: the form that an AnnData and R both store."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from mixrank.core.arrays import Floats, in_all_rows
from mixrank.core.comparison import Comparison
from mixrank.core.effects import Effects
from mixrank.core.errors import InputError
from mixrank.core.steps import Note, Step
from mixrank.core.steps import modelling as done
from mixrank.priors.catalogue import model_of
from mixrank.priors.fit import Fit
from mixrank.priors.mixture import MixturePrior
from mixrank.priors.model import Prepared, as_given
from mixrank.priors.posterior import Posterior

FORMAT_VERSION = 2
_COMPONENT_PARTS = ("weights", "means", "sds")


def split(effects: Effects, fit: Fit) -> tuple[dict[str, Floats], dict[str, Any]]:
    """A column is kept only where it cannot be derived from the others."""
    data, causes = fit.data, effects.causes
    per_gene = {f"input_{name}": getattr(data.plain, name) for name in ("estimate", "se", "df")}
    for name, values in vars(data.genes).items():
        if not np.array_equal(values, getattr(data.plain, name), equal_nan=True):
            per_gene[f"adjusted_{name}"] = values
    if posterior := fit.borrowed:
        per_gene["posterior_null"] = posterior.null
        for name in _COMPONENT_PARTS:
            per_gene |= {f"posterior_{name}_{i}": row for i, row in enumerate(getattr(posterior, name))}
    columns = {name: in_all_rows(values, data.usable) for name, values in per_gene.items()}
    if effects.mean is not None:
        columns["input_mean"] = effects.mean
    if effects.detected is not None:
        columns["input_pct_case"], columns["input_pct_reference"] = effects.detected.T
    if not data.usable.all():
        columns["input_set_aside"] = np.where(data.usable, 0.0, causes.codes)

    comparison = effects.comparison
    samples = None if effects.samples is None else effects.samples.rename(index=str)
    return columns, {
        "format_version": FORMAT_VERSION,
        "prior": fit.prior.to_dict(),
        "comparison": replace(comparison, moderated=comparison.moderated or _moderated(data)).to_dict(),
        "causes": list(causes.categories),
        "samples": None if samples is None else samples.to_dict("split"),
        "preparation": [step.to_dict() for step in data.steps],
        "steps": [step.to_dict() for step in fit.steps],
        "null_spread": data.null_spread,
        "spread_df": data.spread_df,
    }


def join(frame: pd.DataFrame, info: dict[str, Any], annotations: pd.DataFrame | None) -> tuple[Effects, Fit]:
    """The reverse of `split`. The effects come back as the table has them, with moderated standard errors."""
    if (version := info.get("format_version", 1)) > FORMAT_VERSION:
        raise InputError(f"This ranking has format {version}, from a later mixrank. Upgrade mixrank.")
    prior = MixturePrior.from_dict(info["prior"])
    if version == 1:
        info = _from_format_1(info)

    def column(name: str) -> Any:
        return frame[name].to_numpy(float) if name in frame else None

    codes, shares = column("input_set_aside"), ["input_pct_case", "input_pct_reference"]
    causes = np.array([*info["causes"], ""], dtype=object)
    effects = Effects(
        column("input_estimate"),
        column("input_se"),
        column("input_df"),
        frame.index,
        mean=column("input_mean"),
        set_aside=None if codes is None else causes[np.nan_to_num(codes, nan=-1).astype(int)],
        annotations=annotations,
        comparison=Comparison.from_dict(info["comparison"]),
        samples=None if info["samples"] is None else pd.DataFrame(**info["samples"]),
        detected=frame[shares].to_numpy(float) if shares[0] in frame else None,
    )
    usable, model = effects.usable, model_of(prior)
    plain = as_given(effects).plain
    names = (field.name for field in fields(plain))
    adjusted = {name: column(f"adjusted_{name}")[usable] for name in names if f"adjusted_{name}" in frame}
    if version == 1 and model.takes_values_as_given:
        adjusted = {"df": np.full(len(plain), np.inf)}
    preparation, steps = (tuple(map(Step.from_dict, info[name])) for name in ("preparation", "steps"))
    data = Prepared(
        usable, plain, replace(plain, **adjusted), preparation, info["null_spread"], info["spread_df"]
    )

    borrowed = None
    if "posterior_null" in frame:
        parts = [
            frame.filter(like=f"posterior_{name}_").to_numpy(float)[usable].T for name in _COMPONENT_PARTS
        ]
        weights, means, sds = parts
        borrowed = Posterior(column("posterior_null")[usable], weights, means, sds, np.zeros(len(weights)))
    return effects, Fit(model, data, prior, steps, borrowed)


def _moderated(data: Prepared) -> bool:
    return any(isinstance(step, done.Moderated) and not step.by_likelihood for step in data.steps)


def _from_format_1(info: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had sentences and tags where there now are steps."""
    tags, comparison = info["steps"], dict(info["comparison"])
    comparison["steps"] = [Note(text).to_dict() for text in comparison.pop("notes")]
    preparation: list[Step] = []
    if "moderated" in tags:
        preparation.append(done.Moderated("trend" in tags, by_likelihood=not comparison["moderated"]))
    if "residuals" in tags:
        preparation.append(done.SharedNoiseModelled())
    steps = [
        done.PriorFitted() if "fitted" in tags else done.PriorSupplied(),
        *(done.ProportionsSet(tag) for tag in tags if tag in ("storey", "fixed", "free", "dirichlet")),
    ]
    return info | {
        "comparison": comparison,
        "samples": None,
        "spread_df": 0.0,
        "preparation": [step.to_dict() for step in preparation],
        "steps": [step.to_dict() for step in steps],
    }
