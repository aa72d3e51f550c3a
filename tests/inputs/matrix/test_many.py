import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixrank import InputError, estimate_effects
from mixrank.design.formula import MainEffects
from mixrank.readers.dispatch import read_effect_set

AS_GIVEN = {"normalize": False, "sample_weights": False}


@pytest.fixture
def sheet(sheet):
    return sheet.assign(drug=["none", "a", "b", "c", "none", "a"] * 3, half=np.repeat(["early", "late"], 9))


@pytest.fixture
def many(logs, sheet):
    return lambda samples=sheet, **options: read_effect_set(logs, {"samples": samples, **AS_GIVEN, **options})


@pytest.fixture
def means(logs, sheet):
    return logs.T.groupby(sheet.drug).mean()


@pytest.mark.parametrize(
    "model", [{}, {"covariates": "age"}, {"design": "~ log(age) + drug"}, {"design": "~ drug * age"}]
)
def test_each_level_is_what_one_comparison_gives(logs, sheet, many, assert_same, model):
    found = many(group="drug", reference="none", **model)
    assert list(found) == ["a", "b", "c"]
    for case, effects in found.items():
        options = {"samples": sheet, "reference": "none", "case": case, **model, **AS_GIVEN}
        assert_same(effects, estimate_effects(logs, "drug", **options))
        assert effects.comparison.label == f"{case} vs none"


def test_a_transformed_covariate_is_adjusted_for(logs, sheet, many):
    columns = [np.ones(18), np.log(sheet.age), *(sheet.drug == level for level in "abc")]
    expected = np.linalg.lstsq(np.column_stack(columns).astype(float), logs.T)[0][2:]
    found = many(group="drug", reference="none", design="~ log(age) + drug")
    assert_allclose([effects.estimate for effects in found.values()], expected, atol=1e-10)


@pytest.mark.parametrize("design", [None, "~ C(drug)"])
def test_the_rest_is_all_other_samples(logs, sheet, many, design):
    found = many(group="drug", reference="rest", design=design)
    assert list(found) == ["a", "b", "c", "none"]
    for case, effects in found.items():
        own = (sheet.drug == case).to_numpy()
        assert_allclose(effects.estimate, logs.T[own].mean() - logs.T[~own].mean(), atol=1e-10)
        assert (effects.comparison.n_reference, effects.comparison.against_rest) == ((~own).sum(), True)
    one = estimate_effects(logs, sheet.drug, case="b", reference="rest", **AS_GIVEN)
    assert_allclose(one.estimate, found["b"].estimate)


def test_a_group_named_rest_is_a_group(sheet, many, means):
    found = many(sheet.replace("none", "rest"), group="drug", reference="rest", groups=["C", "a"])
    assert list(found) == ["c", "a"]
    assert_allclose(found["c"].estimate, means.loc["c"] - means.loc["none"])


@pytest.mark.parametrize("model", [{"design": "~ 0 + drug"}, {"group": "drug"}])
def test_named_contrasts_take_every_form(many, means, model):
    matrix = pd.DataFrame({"one": [1, 0, 0, -1], "mean": [0.5, 0.5, 0, -1]}, ["a", "b", "c", "none"])
    mixed = {"one": ("drug", "a", "none"), "mean": {"a": 0.5, "b": 0.5, "none": -1}}
    for contrasts in (matrix, matrix[::-1], mixed):
        found = many(contrasts=contrasts, **model)
        assert list(found) == ["one", "mean"]
        assert_allclose([effects.estimate for effects in found.values()], matrix.T @ means, atol=1e-10)


def test_a_contrast_that_cannot_be_estimated_is_skipped(sheet, many):
    found = many(sheet.assign(lab=sheet.drug == "c"), group="drug", reference="none", covariates="lab")
    assert list(found) == ["a", "b"]
    assert "confounded with 'lab'" in found.skipped["c"]


def test_each_stratum_is_fitted_on_its_own(logs, sheet, many, assert_same):
    found = many(group="condition", reference="control", within="half")
    assert (list(found), found.correlation) == (["early", "late"], None)
    alone = estimate_effects(logs.iloc[:, 9:], sheet.condition[9:], reference="control", **AS_GIVEN)
    assert_same(found["late"], alone)
    assert found["late"].comparison.stratum == "late"
    assert found["late"].comparison.label == "treated vs control in late"


def test_keys_follow_what_was_asked_and_not_what_was_answered(sheet, many):
    sheet = sheet.assign(half=["lone", *sheet.half[1:]])
    sheet.loc[(sheet.half == "late") & (sheet.drug == "b"), "drug"] = "a"
    found = many(sheet, group="drug", reference="none", groups=["a", "b"], within="half")
    assert list(found) == ["a in early", "b in early", "a in late"]
    assert list(found.skipped) == ["b in late", "a in lone", "b in lone"]
    assert "No sample of 'b'" in found.skipped["b in late"]


def test_a_coefficient_keeps_its_baseline_in_every_stratum(sheet, many):
    sheet.loc[(sheet.half == "late") & (sheet.drug == "a"), "drug"] = "b"
    for design in ("~ drug", "~ C(drug)"):
        found = many(sheet, design=design, coef="c", within="half")
        assert (list(found), list(found.skipped)) == (["early"], ["late"])


@pytest.mark.parametrize("paired", [False, True])
def test_subjects_that_recur_across_strata_correlate_them(paired):
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame([(t, s) for t in "xyz" for s in range(24)], columns=["tissue", "unit"])
    sheet["arm"] = sheet.unit % 2 == 1
    sheet["subject"] = sheet.unit // (1 + paired) + 100 * (sheet.tissue == "z")
    shared = rng.normal(size=(3000, 48))[:, sheet.unit + 24 * (sheet.tissue == "z")]
    values = 8 + shared + rng.normal(size=shared.shape)
    options = {"samples": sheet, "group": "arm", "within": "tissue", "block": "subject", **AS_GIVEN}
    found = read_effect_set(values, options)
    observed = np.corrcoef([effects.estimate for effects in found.values()])
    assert observed[0, 1] > 0.45
    assert_allclose(found.correlation, observed, atol=0.06)


def test_hundreds_of_groups_share_one_model_matrix(monkeypatch):
    monkeypatch.delattr(MainEffects, "model_matrix")
    labels = np.repeat(np.arange(600), 2)
    values = np.random.default_rng(0).normal(8, 1, (20, 1200))
    found = read_effect_set(values, {"group": labels, "reference": 0, **AS_GIVEN})
    assert len(found) == 599
    assert_allclose(found["599"].estimate, values[:, -2:].mean(axis=1) - values[:, :2].mean(axis=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "drug"}, "reference="),
        ({"group": "drug", "reference": "none", "groups": ["d"]}, "no group 'd'"),
        ({"group": "drug", "reference": "none", "within": "drug"}, "within itself"),
        ({"group": "drug", "reference": "none", "within": "age"}, "No stratum can be compared"),
        ({"design": "~ drug", "contrasts": {"x": "d"}}, "no coefficient 'd'"),
        ({"design": "~ drug", "contrasts": {}}, "one contrast or more"),
        ({"design": "~ drug", "contrasts": {"x": "b"}, "coef": "b"}, "not both"),
        ({"design": "~ drug", "coef": "b", "groups": ["b"]}, "chooses levels"),
    ],
)
def test_bad_requests_name_their_cause(many, options, message):
    with pytest.raises(InputError, match=message):
        many(**options)
