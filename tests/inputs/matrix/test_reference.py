"""Effects and standard errors against limma, edgeR and lme4; reference/versions.txt has their versions."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixrank import estimate_effects
from mixrank.core.steps.estimation import SubjectsModelled
from mixrank.linear.basis import linear_model
from mixrank.linear.least_squares import Solver

TREATED = ("condition", "treated", "control")
AS_GIVEN = {"normalize": False, "sample_weights": False}


def as_table(effects):
    columns = ["estimate", "se", "unscaled_se", "df", "mean"]
    return pd.DataFrame({name: getattr(effects, name) for name in columns}, effects.index)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("groups", {"group": "condition", "reference": "control"}),
        ("adjusted", {"design": "~ batch + age + condition", "contrast": TREATED}),
        ("adjusted", {"group": "condition", "reference": "control", "covariates": ["batch", "age"]}),
        ("paired", {"design": "~ pair + condition", "contrast": TREATED}),
        ("slope", {"design": "~ condition + age", "coef": "age"}),
        ("interaction", {"design": "~ genotype * condition", "coef": "genotypewt:conditiontreated"}),
    ],
)
def test_logs_with_missing_values_match_limma(stored, sheet, name, options):
    effects = estimate_effects(stored("logs"), samples=sheet, **options, **AS_GIVEN)
    assert_allclose(as_table(effects), stored(f"limma_{name}"), rtol=1e-7, atol=1e-12)


def test_counts_agree_with_edger(stored, counts, sheet):
    expected = stored("edger_batch")
    effects = estimate_effects(counts, samples=sheet, design="~ batch + condition", contrast=TREATED)
    found = as_table(effects).dropna()
    assert list(found.index) == list(expected.index)
    assert np.corrcoef(found.estimate, expected.logFC)[0, 1] > 0.99
    # A tenth of the genes go up, which moves edgeR's trimmed mean a little.
    gaps = found.estimate - expected.logFC
    assert 0 < gaps.median() < 0.1
    assert np.median(np.abs(gaps - gaps.median()) / found.se) < 0.2
    assert np.corrcoef(found.estimate / found.se, expected.t)[0, 1] > 0.95


def mixed_fit(stored, term, values, subject_variance):
    sheet = stored("repeated_samples")
    design = np.column_stack([np.ones(len(sheet)), sheet.arm == "placebo", sheet.visit == "later"])
    model = linear_model(design, np.eye(3)[[1 if term == "arm" else 2]], pd.factorize(sheet.subject)[0])
    solver = Solver(model, np.ones((len(sheet), 1)), subject_variance)
    estimates, residuals = solver.solve(values.to_numpy().T)
    sigma = np.sqrt((solver.whitened(residuals) ** 2).sum(axis=0) / solver.df)
    return np.column_stack([estimates[0], sigma * solver.unscaled_se[0]])


@pytest.mark.parametrize("term", ["arm", "visit"])
def test_at_their_correlations_subjects_are_fitted_as_limma_and_lme4_fit_them(stored, term):
    logs, limma, lme4 = stored("repeated_logs"), stored(f"limma_block_{term}"), stored(f"lme4_{term}")
    correlation = limma.correlation.iloc[0]
    found = mixed_fit(stored, term, logs, correlation / (1 - correlation))
    assert_allclose(found, limma[["estimate", "se"]], rtol=1e-6, atol=1e-8)
    found = [mixed_fit(stored, term, logs.loc[[gene]], ratio)[0] for gene, ratio in lme4.ratio[:20].items()]
    assert_allclose(found, lme4[["estimate", "se"]][:20], rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("contrast", [("arm", "placebo", "drug"), ("visit", "later", "first")])
def test_repeated_measures_agree_with_limma_and_lme4(stored, contrast):
    limma, lme4 = (stored(f"{tool}_{contrast[0]}") for tool in ("limma_block", "lme4"))
    options = {"samples": stored("repeated_samples"), "design": "~ arm + visit + (1 | subject)", **AS_GIVEN}
    effects = estimate_effects(stored("repeated_logs"), contrast=contrast, **options)
    (step,) = (step for step in effects.comparison.steps if isinstance(step, SubjectsModelled))
    assert step.correlation == pytest.approx(limma.correlation.iloc[0], abs=0.05)
    assert np.max(np.abs(effects.estimate - limma.estimate) / limma.se) < 0.05
    assert np.median(np.abs(effects.estimate - lme4.estimate) / lme4.se) < 0.1
    ours, limma_s = (np.median(np.abs(np.log(se / lme4.se))) for se in (effects.se, limma.se))
    assert ours < min(limma_s, 0.15)


@pytest.mark.r
def test_the_stored_references_are_what_the_script_writes(stored, tmp_path):
    script = Path(__file__).parents[3] / "scripts" / "make_linear_reference.R"
    subprocess.run(["Rscript", script, tmp_path], check=True)
    for name in ("limma_paired", "edger_batch", "limma_block_arm"):
        assert_allclose(pd.read_csv(tmp_path / f"{name}.csv", index_col=0), stored(name), rtol=1e-6)
