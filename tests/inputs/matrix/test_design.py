import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixrank import InputError, SetAsideWarning, Study, estimate_effects

AS_GIVEN = {"normalize": False, "sample_weights": False}
TREATED = ("condition", "treated", "control")


def told(effects):
    return " ".join(step.summary() for step in effects.comparison.steps)


@pytest.fixture
def fit(logs, sheet):
    return lambda samples=sheet, **options: estimate_effects(logs, samples=samples, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"design": "condition + C(batch)", "contrast": list(TREATED)},
        {"design": "~ factor(Batch) + Condition", "group": "condition", "reference": "control"},
        {"design": "~ batch + C(condition, contr.sum)", "contrast": TREATED},
        {"design": "~ batch + C(condition, contr.treatment('treated'))", "contrast": TREATED},
        {"design": "~ batch + condition", "coef": "condition[T.treated]"},
        {"design": "~ batch + condition", "coef": "treated"},
        {"design": "~ batch + condition", "contrast": [0, 0, 0, 1]},
        {"design": "~ 0 + condition + batch", "contrast": np.array([-1, 1, 0, 0])},
        {"design": "~ 0 + condition + batch", "contrast": {"condition[treated]": 1, "conditioncontrol": -1}},
        {"covariates": "batch", "contrast": TREATED},
    ],
)
def test_every_way_to_ask_gives_the_same_answer(fit, assert_same, options):
    assert_same(fit(**options), fit(design="~ batch + condition", contrast=TREATED))


def test_a_model_matrix_serves_as_the_design(logs, sheet, fit, assert_same):
    matrix = pd.DataFrame({"one": 1, "batch": sheet.batch, "treated": sheet.condition == "treated"})
    expected = fit(design="~ I(batch) + condition", contrast=TREATED)
    assert_same(estimate_effects(logs, design=matrix[::-1], coef="treated"), expected)
    assert_same(estimate_effects(logs, design=matrix.to_numpy(dtype=float), contrast=[0, 0, 1]), expected)


def test_a_model_matrix_from_r_needs_no_names(logs, sheet, difference):
    matrix = pd.DataFrame(np.c_[np.ones(18), sheet.condition == "treated"], map(str, range(1, 19)), ["", ""])
    assert_allclose(estimate_effects(logs, design=matrix, contrast=[0, 1]).estimate, difference, atol=1e-12)


def test_a_foreign_formula_gets_columns_as_they_are_but_no_numbered_batches(sheet, fit, assert_same):
    class Foreign:
        def __init__(self, covariate):
            self.variables = [covariate, "condition"]

        def model_matrix(self, samples, at=None):
            at = samples if at is None else at
            return pd.DataFrame(
                {"1": 1, "x": at.iloc[:, 0], "treated": at.condition == "treated"}, dtype=float
            )

    assert_same(fit(design=Foreign("age"), contrast=TREATED), fit(covariates="age", contrast=TREATED))
    for name in ("batch", "visit"):
        with pytest.raises(InputError, match=rf"factor\({name}\)"):
            fit(sheet.assign(visit=sheet.batch), design=Foreign(name), contrast=TREATED)


def test_the_sheets_index_can_be_a_variable(sheet, fit, assert_same):
    effects = fit(sheet.set_index("genotype", append=True)[::-1], covariates="genotype", contrast=TREATED)
    assert_same(effects, fit(covariates="genotype", contrast=TREATED))


def test_pairs_give_the_paired_t_test(logs, fit):
    changes = logs.to_numpy()[:, 1::2] - logs.to_numpy()[:, ::2]
    effects = fit(design="~ pair + condition", contrast=TREATED)
    assert_allclose(effects.estimate, changes.mean(axis=1), atol=1e-12)
    assert_allclose(effects.se, changes.std(axis=1, ddof=1) / 3)


def test_levels_under_an_interaction_are_averaged_whatever_the_coding(logs, sheet, fit, assert_same):
    effects = fit(design="~ genotype * condition", contrast=TREATED)
    means = logs.T.groupby([sheet.condition, sheet.genotype]).mean()
    expected = (means.loc["treated"] - means.loc["control"]).T @ sheet.genotype.value_counts(normalize=True)
    assert_allclose(effects.estimate, expected, atol=1e-12)
    assert "averaged" in told(effects)
    releveled = sheet.assign(genotype=pd.Categorical(sheet.genotype, ["wt", "ko"]))
    assert_same(fit(releveled, design="~ genotype + genotype:condition", contrast=TREATED), effects)


def test_a_coefficient_says_what_it_is_measured_from(fit):
    effects = fit(design="~ genotype * condition", coef="condition[T.treated]")
    assert "genotype = ko, condition = control" in told(effects)


def test_a_slope_is_the_same_in_any_units(logs, sheet, fit):
    effects = fit(coef="age")
    assert_allclose(effects.estimate, np.polyfit(sheet.age, logs.T, 1)[0])
    assert effects.comparison.label == "slope of age"
    assert effects.comparison.units.endswith("per unit of age")
    for scale, shift in ((1e-9, 0), (3e7, 1.7e12)):
        other = fit(sheet.assign(age=sheet.age * scale + shift), design="~ age", contrast="age")
        assert_allclose(other.se * scale, effects.se)


@pytest.mark.parametrize("name", ["batch", "DonorID"])
@pytest.mark.parametrize("codes", [(1, 2, 3), (1244.0, 101.0, 1016.0), ("1", "2", "3")])
def test_numbered_batches_are_categories(sheet, fit, assert_same, name, codes):
    effects = fit(sheet.assign(**{name: codes * 6}), design=f"~ {name} + condition", contrast=TREATED)
    assert_same(effects, fit(sheet.assign(batch=list("abc") * 6), covariates="batch", contrast=TREATED))
    assert "3 categories" in told(effects)


@pytest.mark.parametrize(
    ("term", "options"),
    [
        ("dose", {"contrast": TREATED}),
        ("I(batch)", {"contrast": TREATED}),
        ("np.log(abs(batch))", {"contrast": TREATED}),
        ("unrepeated", {"contrast": TREATED}),
        ("batch", {"coef": "batch"}),
    ],
)
def test_measurements_stay_numbers(sheet, fit, term, options):
    sheet = sheet.assign(dose=sheet.batch / 4, unrepeated=np.arange(18) ** 2)
    assert_allclose(fit(sheet, design=f"~ {term} + condition", **options).df, 15)


@pytest.mark.parametrize("name", ["x", "dose", "age", "age_of_patient", "patient_age"])
def test_recurring_whole_numbers_get_a_question_that_can_be_answered(sheet, fit, assert_same, name):
    sheet = sheet.assign(**{name: sheet.batch})
    with pytest.raises(InputError, match=rf"write factor\({name}\) for labels, or I\({name}\)"):
        fit(sheet, covariates=name, contrast=TREATED)
    for answer in ("factor({})", "I({})"):
        expected = fit(design=f"~ {answer.format('batch')} + condition", contrast=TREATED)
        assert_same(fit(sheet, covariates=[answer.format(name)], contrast=TREATED), expected)


def test_numbers_that_count_off_pairs_are_pairs_under_any_name(sheet, fit, assert_same):
    expected = fit(covariates="factor(pair)", contrast=TREATED)
    assert_same(fit(sheet.assign(x=sheet.pair), covariates="x", contrast=TREATED), expected)


@pytest.mark.parametrize("n", [40, 80, 1000])
def test_ages_are_a_slope_but_numbered_subjects_never_are(n):
    rng = np.random.default_rng(n)
    values, labels = rng.normal(size=(3, n)), rng.random(n) < 0.5

    def fit(name, numbers):
        samples = pd.DataFrame({name: numbers, "case": labels})
        return estimate_effects(values, "case", samples=samples, covariates=name, **AS_GIVEN)

    for name in ("age", "age_of_patient", "x"):
        assert (fit(name, rng.normal(55, 10, n).round()).df == n - 3).all()
    visits = np.repeat(np.arange(n), rng.integers(2, 5, n))[:n]
    for codes in (
        np.arange(n) // 2 + 101,
        visits + 101,
        rng.permutation(9000)[visits],
        rng.integers(1, 13, n),
    ):
        with pytest.raises(InputError, match="labels"):
            fit("x", codes)


def test_a_subjects_age_counts_once(sheet, fit):
    ages = sheet.assign(age=sheet.pair**2 + 20)
    assert "fitted as a slope" in told(fit(ages, covariates="age", block="pair", contrast=TREATED))


@pytest.mark.parametrize(
    "design",
    ["~ age + genotype + (1 | pair)", "(1|pair) + age + genotype", "~ I(age) + (1|`Pair`) + genotype"],
)
def test_a_random_intercept_is_a_block(logs, sheet, fit, assert_same, design):
    options = {"group": "genotype", "reference": "wt"}
    expected = fit(covariates="age", block="pair", **options)
    assert not np.allclose(expected.se, fit(covariates="age", **options).se)
    assert_same(fit(design=design, **options), expected)
    assert_same(fit(covariates="age", block=list(sheet.pair), **options), expected)
    assert_same(estimate_effects(Study(logs, sheet, block="pair"), covariates="age", **options), expected)


def test_a_block_with_nothing_to_add_changes_nothing(logs, sheet, fit, assert_same):
    assert_same(fit(block=list(range(18)), contrast=TREATED), fit(contrast=TREATED))
    paired = fit(covariates="pair", contrast=TREATED)
    assert_same(fit(covariates="pair", block=list(sheet.pair), contrast=TREATED), paired)
    study = Study(logs, sheet, block="pair")
    assert_same(estimate_effects(study, covariates="pair", contrast=TREATED), paired)


@pytest.mark.parametrize("text", [" * ".join, lambda names: f"({' + '.join(names)})^20"])
def test_a_formula_of_a_million_terms_is_refused_unexpanded(sheet, fit, monkeypatch, text):
    monkeypatch.setitem(sys.modules, "formulaic", None)
    names = [f"x{number}" for number in range(20)]
    with pytest.raises(InputError, match="thousands of terms"):
        fit(sheet.assign(**dict.fromkeys(names, sheet.age)), design=text(names), coef="x0")


def test_two_values_of_a_numeric_column_can_be_compared(logs, sheet, fit):
    means = logs.T.groupby(sheet.batch).mean()
    assert_allclose(fit(design="~ batch", contrast=("batch", 3, "1")).estimate, means.loc[3] - means.loc[1])


@pytest.mark.parametrize(
    "name", ["cell type", "mol.biol", "age (years)", "class", "C", "np", "2nd-run", "größe", "1/0"]
)
def test_awkward_column_names_work(sheet, fit, assert_same, name):
    expected = fit(design="~ genotype + C(condition)", contrast=TREATED)
    sheet = sheet.rename(columns={"genotype": name})
    for written in {f"`{name}`", name} - {"1/0"}:
        assert_same(fit(sheet, design=f"~ {written} + C(condition)", contrast=TREATED), expected)


def test_names_and_labels_are_never_run_as_code(sheet, fit, assert_same, tmp_path):
    code = f"open('{tmp_path}/ran', 'w')"
    expected = fit(covariates="genotype", contrast=TREATED)
    sheet = sheet.replace({"wt": code}).rename(columns={"genotype": code})
    assert_same(fit(sheet, covariates=[code], contrast=TREATED), expected)
    assert_same(fit(sheet, design=f"~ C(`{code}`) + condition", contrast=TREATED), expected)
    assert not list(tmp_path.iterdir())


def test_samples_that_lack_a_covariate_are_dropped(logs, sheet, fit, assert_same):
    options = {"design": "~ bs(age, df=3) + condition", "contrast": TREATED}
    expected = estimate_effects(logs.iloc[:, 1:], samples=sheet[1:], **options)
    with pytest.warns(SetAsideWarning, match="no value for 'age': 's1'"):
        assert_same(fit(sheet.assign(age=["NA", *sheet.age[1:].astype(str)]), **options), expected)


def test_redundant_covariates_do_no_harm(sheet, fit, assert_same):
    effects = fit(sheet.assign(lab="one"), design="~ lab + genotype + pair + condition", contrast=TREATED)
    assert_same(effects, fit(design="~ pair + condition", contrast=TREATED))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "~ age + copy + condition", "contrast": TREATED}, "confounded with 'copy',"),
        (
            {"design": "~ pair + genotype", "contrast": ("genotype", "ko", "wt")},
            "confounded with 'pair',.*block=",
        ),
        ({"design": "~ pair + genotype", "coef": "genotype[T.wt]"}, "confounded with 'pair',"),
        (
            {"design": "~ part * condition", "contrast": TREATED},
            "no sample has condition = treated with part = a",
        ),
        ({"design": "~ pair * condition", "contrast": TREATED}, "no residual degrees of freedom"),
        ({"design": "~ bacth + condition", "contrast": TREATED}, "no column 'bacth'"),
        ({"design": "~ batch", "contrast": TREATED}, "lacks 'condition'"),
        ({"design": "~ batch + condition"}, "Say what to compare"),
        ({"design": "~ condition", "coef": "condition"}, "reference="),
        ({"design": "~ condition", "coef": "dose"}, r"no coefficient 'dose'.*condition\[T.treated\]"),
        ({"design": "~ condition", "coef": 1}, "name"),
        ({"design": "~ condition", "contrast": [1, 0, -1]}, "3 weights.*2 coefficients"),
        ({"design": "~ condition", "contrast": [0, 0]}, "not all zero"),
        ({"design": "~ condition", "contrast": ("treated", "control")}, "must be"),
        ({"design": "~ condition +* (", "contrast": TREATED}, "Cannot read the design"),
        ({"design": "~ unknown(age) + condition", "contrast": TREATED}, "Cannot read the design"),
        ({"design": "y ~ condition", "contrast": TREATED}, "left side"),
        ({"design": "~ condition + (age|pair)", "contrast": TREATED}, "random effects"),
        ({"design": "~ condition + (1|pair) + (1|batch)", "contrast": TREATED}, "There can be one"),
        ({"design": "~ condition + (1|pair)", "contrast": TREATED, "block": "batch"}, "one random effect"),
        ({"design": "~ pair + condition", "contrast": TREATED, "block": "pair"}, "both the block and a term"),
        ({"contrast": TREATED, "block": "copy"}, "only one subject"),
        ({"design": "~ log(batch - 1) + condition", "contrast": TREATED}, "not finite"),
        ({"covariates": "weight", "contrast": TREATED}, "text among its numbers: '>90'"),
        ({"design": "~ condition", "covariates": "age", "contrast": TREATED}, "not both"),
        ({"contrast": TREATED, "reference": "treated"}, "go with `group`"),
    ],
)
def test_bad_designs_name_their_cause(sheet, fit, options, message):
    sheet = sheet.assign(copy=sheet.condition, part=["a"] + ["b"] * 17, weight=[">90", *sheet.age[1:]])
    with pytest.raises(InputError, match=message):
        fit(sheet, **options)


def test_designs_past_the_limits_are_refused():
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame({"a": np.arange(900) // 3, "b": rng.permutation(900) // 3, "age": rng.random(900)})
    values = rng.normal(size=(5, 900))
    with pytest.raises(InputError, match="2,500 columns"):
        estimate_effects(values, samples=sheet, design="~ C(a) * C(b) + age", coef="age")
    values[0, 0] = np.nan
    with pytest.raises(InputError, match="limit is 200"):
        estimate_effects(values, samples=sheet, design="~ C(a) + C(b) + age", coef="age")


def test_groups_and_covariates_load_no_heavy_package():
    script = (
        "import sys, mixrank\n"
        "mixrank.estimate_effects(mixrank.datasets.leukemia(), 'group', reference='NEG', covariates='sex')\n"
        "print([name for name in ('formulaic', 'scipy.sparse', 'scipy.stats') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(("design", "coef"), [("~ 0 + condition", "treated"), ("~ condition", "Intercept")])
def test_a_groups_mean_is_no_effect(logs, counts, sheet, design, coef):
    for values in (logs, counts):
        with pytest.raises(InputError, match="not a difference"):
            estimate_effects(values, samples=sheet, design=design, coef=coef)


def test_the_mean_of_log_ratios_is_an_effect():
    ratios = np.random.default_rng(0).normal(size=(50, 5))
    effects = estimate_effects(ratios, design=np.ones((5, 1)), contrast=[1])
    np.testing.assert_allclose(effects.estimate, ratios.mean(axis=1))


def test_a_model_matrix_has_no_groups(logs, sheet):
    with pytest.raises(InputError, match="no groups to name"):
        estimate_effects(logs, samples=sheet, design=np.ones((18, 1)), contrast=("condition", "a", "b"))


def test_covariates_are_names_and_not_values(logs, sheet):
    with pytest.raises(TypeError, match="names of columns"):
        estimate_effects(logs, "condition", samples=sheet, reference="control", covariates=sheet[["age"]])


def test_a_control_listed_second_is_not_made_the_case(logs, sheet):
    with pytest.raises(InputError, match="baseline"):
        estimate_effects(logs, pd.Categorical(sheet.condition, ["treated", "control"]))


def test_labels_do_not_replace_a_covariate_of_their_name(logs, sheet):
    with pytest.raises(InputError, match="would replace that covariate"):
        estimate_effects(logs, sheet.age > sheet.age.median(), samples=sheet, covariates="age")


@pytest.mark.parametrize(
    ("labels", "reference"), [((0.5, 1.0), "0.50"), ((2.0, 1.0), "2.0"), (("FALSE", "TRUE"), None)]
)
def test_labels_as_a_file_spells_them(logs, sheet, difference, labels, reference):
    group = np.where(sheet.condition == "control", *labels)
    np.testing.assert_allclose(estimate_effects(logs, group, reference=reference).estimate, difference)


def test_no_name_turns_a_slope_into_categories():
    values = np.random.default_rng(0).normal(size=(30, 12))
    sheet = pd.DataFrame({"group": list("ab") * 6, "subject": np.repeat(list("uvwxyz"), 2)})
    numbers = np.repeat([3, 8, 5, 9, 4, 3], 2)

    def fit(name):
        options = {"reference": "a", "covariates": name, "block": "subject"}
        return estimate_effects(values, "group", samples=sheet.assign(**{name: numbers}), **options)

    assert "fitted as a slope" in told(fit("visits"))
    with pytest.raises(InputError, match="factor"):
        fit("batch")
