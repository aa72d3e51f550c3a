"""R formulas, against what limma makes of the same formula."""

from functools import partial

import pytest
from numpy.testing import assert_allclose

import mixrank
from mixrank import InputError

pytestmark = pytest.mark.r

estimate_effects = partial(mixrank.estimate_effects, normalize=False, sample_weights=False)

HIGH = ("condition", "high", "untreated")


def assert_matches_limma(r, effects, formula, column, keep="TRUE"):
    r(f"fit <- lmFit(logs[, {keep}], model.matrix({formula}, droplevels(sheet[{keep}, ])))")
    assert_allclose(effects.estimate, r(f"fit$coefficients[, {column!r}]"), atol=1e-9)
    assert_allclose(effects.se, r(f"fit$stdev.unscaled[, {column!r}] * fit$sigma"), rtol=1e-7)


@pytest.mark.parametrize(
    ("formula", "coef"),
    [
        ("~ factor(batch) + condition", "conditionhigh"),
        ("~ dose + smoker", 2),
        ("~ age.years + I(age.years^2)", "I(age.years^2)"),
        ('~ relevel(condition, "high")', 2),
        ("~ `tissue type` * condition", "`tissue type`lung:conditionhigh"),
        ("~ poly(age.years, 2) + log(dose + 1)", "log(dose + 1)"),
        ("~ ordered(dose)", "ordered(dose).L"),
        ("~ smoker + day", "smokerTRUE"),
        ("~ smoker + day", "day"),
        ("~ I(batch) + condition", 4),
    ],
)
def test_a_coefficient_means_what_it_does_in_r(r, formula, coef):
    assert_matches_limma(r, estimate_effects(r("eset"), design=r(formula), coef=coef), formula, coef)


@pytest.mark.parametrize(
    ("formula", "contrast"),
    [
        ("~ age.years + condition", HIGH),
        ("~ 0 + condition + scale(age.years)", HIGH),
        ("~ 0 + condition + age.years", [-1, 0, 1, 0]),
        ('~ relevel(condition, "low") + age.years', HIGH),
        ('~ relevel(factor(dose), "1") + age.years', ("dose", 10, 0)),
        ("~ C(condition, contr.sum) + age.years", HIGH),
    ],
)
def test_a_contrast_does_not_depend_on_the_coding(r, formula, contrast):
    effects = estimate_effects(r("eset"), design=r(formula), contrast=contrast)
    assert_matches_limma(r, effects, "~ age.years + condition", "conditionhigh")


def test_a_factor_keeps_its_own_contrasts(r):
    r("contrasts(sheet$condition) <- contr.sum(3); pData(eset) <- sheet")
    effects = estimate_effects(r("eset"), design=r("~ condition"), coef="condition1")
    assert_allclose(effects.estimate, r("lmFit(logs, model.matrix(~ condition, sheet))$coefficients[, 2]"))


def test_vectors_are_found_beside_the_formula(r):
    r("treatment <- sheet$condition; years <- sheet$age.years; degree <- 2")
    effects = estimate_effects(r("logs"), r("~ poly(years, degree) + treatment"), coef="treatmenthigh")
    assert_matches_limma(r, effects, "~ poly(age.years, 2) + condition", "conditionhigh")
    with pytest.raises(InputError, match="years is not a column"):
        estimate_effects(r("logs"), r("~ years + condition"), samples=r("sheet[18:1, ]"), contrast=HIGH)


@pytest.mark.filterwarnings("ignore::mixrank.SetAsideWarning")
def test_samples_with_a_missing_covariate_are_dropped(r):
    r("eset$age.years <- replace(as.integer(eset$age.years), 2, NA)")
    effects = estimate_effects(r("eset"), design=r("~ age.years + condition"), contrast=HIGH)
    assert_matches_limma(r, effects, "~ age.years + condition", "conditionhigh", keep="-2")


@pytest.mark.parametrize("model", ["model", "with(sheet, model.matrix(~ condition + age.years))"])
def test_a_model_matrix_serves_as_a_design(r, model):
    effects = estimate_effects(r("logs"), design=r(model), coef=3)
    assert_matches_limma(r, effects, "~ condition + age.years", "conditionhigh")


def test_make_contrasts_serves_as_a_contrast(r):
    contrast = r("suppressWarnings(makeContrasts(conditionhigh, levels = model))")
    effects = estimate_effects(r("voom(counts, model)"), contrast=contrast)
    assert_allclose(effects.estimate, r("lmFit(voom(counts, model))$coefficients[, 3]"), atol=1e-9)


def test_a_dot_means_every_column(r):
    effects = estimate_effects(r("logs"), design=r("~ ."), samples=r("sheet[c(1, 4)]"), contrast=HIGH)
    assert_matches_limma(r, effects, "~ condition + age.years", "conditionhigh")


def test_row_numbers_left_by_a_subset_are_not_sample_names(r):
    r("rownames(sheet) <- NULL; kept <- sheet[-2, ]")
    for options in (
        {"design": r("model.matrix(~ condition, kept)")},
        {"design": r("~ condition"), "samples": r("kept[1]")},
    ):
        effects = estimate_effects(r("logs[, -2]"), coef=3, **options)
        assert_matches_limma(r, effects, "~ condition", "conditionhigh", keep="-2")


def test_digits_in_text_are_levels(r):
    r("eset$plate <- as.character(c(1, 5, 20)[sheet$batch])")
    effects = estimate_effects(r("eset"), design=r("~ plate + age.years"), coef="age.years")
    assert_matches_limma(r, effects, "~ factor(batch) + age.years", "age.years")


def test_labels_are_never_run(r):
    r("""eset$odd <- rep(c('a`); stop("ran"); (`', "b"), 9)""")
    effects = estimate_effects(r("eset"), design=r("~ odd"), contrast=("odd", "b", 'a`); stop("ran"); (`'))
    assert_matches_limma(r, effects, "~ `tissue type`", 2)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("dose ~ condition", "left-hand side"),
        ("~ " + " * ".join("abcdefghijklmnopqrst"), "thousands of terms"),
        ("~ condition + absent", "absent"),
        ("~ condition + sheet$batch", "columns alone"),
        ("~ condition + (dose | batch)", "one random effect"),
        ("~ condition + (1 | batch) + (1 | smoker)", "one random effect"),
        ("~ condition * (1 | batch)", "one random effect"),
        ("~ condition + offset(dose)", "offset"),
        ("~ condition + batch", r"factor\(batch\)"),
        ("~ condition + model", "model is not a column"),
        ('~ I(scale(condition == "high") + 0)', "all samples at once"),
    ],
)
def test_refusals_name_the_cause(r, formula, message):
    with pytest.raises(InputError, match=message):
        estimate_effects(r("eset"), design=r(formula), contrast=HIGH)


@pytest.mark.parametrize("design", ["means[, 3:1]", "~ 0 + relevel(condition, 'high')"])
def test_make_contrasts_is_matched_by_name(r, design):
    r("means <- model.matrix(~ 0 + relevel(condition, 'high'), sheet)")
    contrast = r("matrix(c(0, -1, 1), dimnames = list(colnames(means)[c(3, 2, 1)], 'high'))")
    effects = estimate_effects(r("eset"), design=r(design), contrast=contrast)
    assert_matches_limma(r, effects, "~ condition", "conditionhigh")
    shuffled = r("matrix(c(1, -1, 0), dimnames = list(colnames(means), 'high'))")
    effects = estimate_effects(r("eset"), design=r(design), contrast=shuffled)
    assert_matches_limma(r, effects, "~ condition", "conditionhigh")


def test_a_model_matrix_may_come_second_as_in_lmfit(r):
    effects = estimate_effects(r("logs"), r("model"), coef=r("c(mine = 3)"))
    assert_matches_limma(r, effects, "~ condition + age.years", "conditionhigh")


@pytest.mark.parametrize(
    ("design", "block"),
    [
        ("~ condition + (1 | subject)", None),
        ("~ (1 | subject) + condition - 1", None),
        ("~ 0 + (1 | mouse) + condition", None),
        ("~ condition + (1 | subject)", '"subject"'),
        ("~ condition", "mouse"),
        ("~ condition", "rev(setNames(mouse, colnames(eset)))"),
    ],
)
def test_a_random_intercept_is_a_block(r, design, block):
    r("set.seed(5); eset$subject <- mouse <- c(1:9, 1:9)")
    r("exprs(eset) <- logs + matrix(rnorm(2700), 300)[, mouse]")
    expected = estimate_effects(r("eset"), design="~ condition", block="subject", contrast=HIGH)
    got = estimate_effects(r("eset"), design=r(design), block=block and r(block), contrast=HIGH)
    assert_allclose(got.estimate, expected.estimate, atol=1e-6)
    assert_allclose(got.se, expected.se, rtol=1e-5)
    assert got.se.mean() > 1.1 * estimate_effects(r("eset"), contrast=HIGH).se.mean()


def test_two_kinds_of_subject_are_refused(r):
    with pytest.raises(InputError, match="Give one"):
        estimate_effects(r("eset"), design=r("~ condition + (1 | batch)"), block="smoker", contrast=HIGH)
