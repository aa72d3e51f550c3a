"""Scores of one ranking, and their summary over a suite. benchmarks/README.md defines them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from benchmarks.arena.trials import Trial

EARLIER = "mixrank 0.1"  # frozen beside the peers, but not one of them
FLOORS = ("power", "coverage", "worst coverage")  # every other target is a ceiling


def score(
    trial: Trial,
    comparison: str,
    position: np.ndarray,
    estimate: np.ndarray,
    error_rate: np.ndarray | None = None,
) -> dict[str, float]:
    """Score a ranking: the `k` genes of lowest `position`, each with its `estimate`'s sign.

    Also score the list that `error_rate` promises is 95% right. Against an estimated truth, its true calls
    are those that agree in sign less those that do not, which a list of pure noise brings to zero.
    """
    truth = trial.truth[comparison].to_numpy()
    found = np.sign(np.nan_to_num(estimate)) * truth
    scores = {}
    if truth.any():
        picks = np.argsort(position, kind="stable")[: trial.k]
        best = np.sort(np.abs(truth))[-trial.k :].sum()
        scores["captured"] = 100 * found[picks].sum() / best
        scores["claimed"] = 100 * np.nansum(np.abs(estimate[picks])) / best
        scores["wrong"] = 100 * np.mean(found[picks] <= 0)
    if error_rate is not None:
        called = found[error_rate < 0.05]
        if trial.exact:
            scores["false_calls"] = 100 * np.mean(called <= 0) if len(called) else 0.0
            scores["false_genes"] = float(np.sum(called <= 0))
        scores["true_calls"] = float(np.sum(called > 0) if trial.exact else np.sign(called).sum())
    return scores


def score_table(trial: Trial, name: str, table: pd.DataFrame) -> dict[str, float]:
    scores = score(trial, name, *(table[column].to_numpy(float) for column in ("rank", "pm", "svalue")))
    truth = trial.truth[name]
    if trial.exact and truth.any():  # hold the top genes' intervals and probabilities against the truth
        top = table.assign(truth=truth.to_numpy()).nsmallest(trial.k, "rank")
        largest = truth[table["rank"].notna().to_numpy()].abs().nlargest(trial.k)  # among the ranked genes
        scores["coverage"] = 100 * top["truth"].between(top["pm_low"], top["pm_high"]).mean()
        if largest.is_unique and largest.all():
            scores["top_gap"] = 100 * (top["top_prob"].mean() - (top["truth"].abs() >= largest.min()).mean())
    return scores


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """Reduce per-scenario scores to one row for each method."""
    scores = scores.reindex(columns=[*scores.columns.union(["coverage", "top_gap", "false_genes"])])
    wide = {column: scores[column].unstack() for column in scores}
    no_effect = wide["captured"].isna().all(axis=1)
    peers = wide["captured"].columns.difference(["mixrank", EARLIER])
    regret = wide["captured"].rsub(wide["captured"][peers].max(axis=1), axis=0)
    # Only a peer that keeps its own promise sets the pace. On a real split that can't be seen, so limma does.
    honest = wide["true_calls"][peers].where(wide["false_calls"][peers] <= 8).max(axis=1)
    pace = honest.fillna(
        wide["true_calls"]
        .filter(regex="limma t$|wilcoxon")
        .max(axis=1)
        .where(wide["false_calls"].isna().all(axis=1))
    )
    power = np.log((wide["true_calls"].clip(lower=0) + 10).div(pace.clip(lower=0) + 10, axis=0))[~no_effect]
    return pd.DataFrame(
        {
            "captured": wide["captured"].mean(),
            "regret": regret.mean(),
            "worst regret": regret.max(),
            "misclaim": (wide["claimed"] - wide["captured"]).abs().mean(),
            "power": 100 * np.exp(power.mean()),
            "false calls": wide["false_calls"][~no_effect].mean(),
            "worst false calls": wide["false_calls"][~no_effect].max(),
            "alarms": wide["false_calls"][no_effect].mean(),
            "alarm size": wide["false_genes"][no_effect].mean(),
            "coverage": wide["coverage"].mean(),
            "worst coverage": wide["coverage"].min(),
            "top-k error": wide["top_gap"].abs().mean(),
        }
    ).sort_values("regret")


def by_scenario(scores: pd.DataFrame) -> pd.DataFrame:
    """mixrank's own scores, beside the peer that captures most."""
    columns = ["captured", "true_calls", "false_calls", "false_genes", "coverage"]
    ours = scores.xs("mixrank", level="method").reindex(columns=columns)
    peers = scores["captured"].unstack().drop(columns=["mixrank", EARLIER], errors="ignore").dropna(how="all")
    ours.insert(1, "best peer", peers.max(axis=1))
    ours.insert(2, "who", peers.idxmax(axis=1))
    return ours


def missed(got: pd.Series, targets: pd.Series) -> list[str]:
    """The targets that a row of the summary misses. A score that is absent misses its target."""
    return [
        f"{name} {got[name]:.1f} ({limit:g})"
        for name, limit in targets.dropna().items()
        if not (got[name] >= limit if name in FLOORS else got[name] <= limit)
    ]
