"""limma fits, DESeq2 and edgeR results, and .rds files."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixrank
from mixrank import InputError, estimate_effects
from mixrank.readers.r.objects import from_r

pytestmark = pytest.mark.r


@pytest.mark.parametrize(
    ("code", "reference"),
    [
        ("lmFit(logs, model)[, 3]", "eBayes(fit, trend = TRUE)"),
        ("eBayes(lmFit(logs, model))[, 3]", "fit"),
        ("eBayes(lmFit(logs, model), trend = TRUE, robust = FALSE)[, 3]", "fit"),
        ("contrasts.fit(lmFit(logs, model), c(0, -1, 1, 0))", "eBayes(fit, trend = TRUE)"),
        ("contrasts.fit(eBayes(lmFit(logs, model)), c(0, -1, 1, 0))", "eBayes(fit)"),
        ("treat(lmFit(logs, model), lfc = 1)[, 3]", "eBayes(fit)"),
    ],
)
def test_a_fit_is_moderated_once(r, code, reference):
    table = mixrank.rank(r(f"fit <- {code}; fit")).table
    r(f"expected <- {reference}")
    assert list(table.index) == list(r("rownames(logs)"))
    assert_allclose(table["effect"] / table["se"], r("expected$t[, 1]"), rtol=1e-6)
    assert_allclose(table["pvalue"], r("expected$p.value[, 1]"), rtol=1e-5)


def test_an_infinite_prior_df_is_read(r):
    r("set.seed(3); even <- t(scale(t(matrix(rnorm(1800), 100)))); fit <- eBayes(lmFit(even, model))")
    assert np.isinf(r("fit$df.prior")[0])
    assert_allclose(mixrank.rank(r("fit"), coef=2).table["pvalue"], r("fit$p.value[, 2]"))


def test_coefficients_count_from_one(r):
    fit = r("lmFit(logs, model)")
    assert_allclose(
        estimate_effects(fit, coef=3).estimate, estimate_effects(fit, coef="conditionhigh").estimate
    )
    assert estimate_effects(r("lmFit(logs, model[, c(1, 4)])")).comparison.label == "coefficient age.years"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say which coefficient.*'conditionhigh'"),
        ({"coef": 1}, "level of expression"),
        ({"coef": 0}, "counting from 1"),
        ({"coef": [2, 3]}, "one name"),
        ({"coef": "absent"}, "'absent'"),
        ({"coef": 2, "reference": "low"}, "does not apply to a limma fit"),
    ],
)
def test_a_fit_needs_one_clear_coefficient(r, options, message):
    with pytest.raises(InputError, match=message):
        estimate_effects(r("lmFit(logs, model)"), **options)


def test_a_group_mean_is_refused_but_a_mean_log_ratio_is_not(r):
    with pytest.raises(InputError, match=r"contrasts\.fit"):
        estimate_effects(r("lmFit(logs, model.matrix(~ 0 + condition, sheet))"), coef=3)
    r('ratios <- logs[, sheet$condition == "high"] - logs[, sheet$condition == "low"]')
    assert_allclose(estimate_effects(r("lmFit(ratios)")).estimate, r("rowMeans(ratios)"))


def test_a_fit_keeps_annotations_repeated_names_and_unusable_genes(r):
    r('logs[2, ] <- NA; rownames(logs)[3] <- "g1"')
    r("fit <- lmFit(logs, model); fit$genes <- data.frame(symbol = 1:300)")
    with pytest.warns(mixrank.SetAsideWarning):
        table = mixrank.rank(r("eBayes(fit)"), coef=3).table
    assert list(table.index[:3]) == ["g1", "g2", "g1"]
    assert table["pm"].isna().tolist()[:3] == [False, True, False]
    assert table["symbol"].tolist() == list(range(1, 301))


@pytest.fixture(scope="module")
def dds(evaluate):
    evaluate("dds <- DESeq2::DESeq(DESeq2::DESeqDataSetFromMatrix(counts, sheet, ~ condition), quiet = TRUE)")


@pytest.mark.usefixtures("dds")
@pytest.mark.parametrize("arguments", ["", ", lfcThreshold = 0.5"])
def test_deseq2_results(r, arguments):
    effects = estimate_effects(r(f"found <- DESeq2::results(dds{arguments}); found"))
    assert effects.usable.tolist() == list(r("!is.na(found$pvalue)"))
    assert_allclose(effects.estimate[effects.usable], r("found$log2FoldChange[!is.na(found$pvalue)]"))
    assert_allclose(effects.se[effects.usable], r("found$lfcSE[!is.na(found$pvalue)]"))
    given = estimate_effects(r("found"), df=19)
    assert effects.comparison.label == given.comparison.label == "condition high vs untreated"
    assert np.all(given.df == 19)


@pytest.mark.usefixtures("dds")
def test_shrunk_deseq2_results_are_refused(r):
    with pytest.raises(InputError, match="already shrunk"):
        estimate_effects(r('DESeq2::lfcShrink(dds, coef = 3, type = "normal", quiet = TRUE)'))


def test_edger_tests(r):
    r("y <- edgeR::DGEList(counts, group = sheet$condition)")
    r("test <- edgeR::glmLRT(edgeR::glmFit(y, model, dispersion = 0.3), 3)")
    for code in ("test", 'edgeR::topTags(test, Inf, sort.by = "none")'):
        effects = estimate_effects(r(code))
        assert_allclose((effects.estimate / effects.se) ** 2, r("test$table$LR"), atol=0.01)
    with pytest.raises(InputError, match="exactTest"):
        estimate_effects(r("edgeR::exactTest(y, dispersion = 0.3)"))


def test_a_top_table(r):
    r("fit <- eBayes(lmFit(logs, model))")
    effects = estimate_effects(r('topTable(fit, 3, Inf, sort.by = "none")'))
    assert_allclose(effects.se, estimate_effects(r("fit"), coef=3).se)


def test_the_command_reads_an_rds_file(r, tmp_path):
    path = tmp_path / 'fit"); stop("é.rds'
    fit = r("eBayes(lmFit(logs, model))")
    r("saveRDS")(fit, str(path))
    command = [sys.executable, "-m", "mixrank", "rank", path, "--coef", "3", "-o", tmp_path / "out.tsv"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    written = pd.read_csv(tmp_path / "out.tsv", sep="\t", index_col=0)
    assert_allclose(written["pm"], mixrank.rank(fit, coef=3).table["pm"][written.index], rtol=1e-5)


def test_files_that_hold_no_data_are_refused(r, tmp_path):
    path = tmp_path / "study.rds"
    path.write_text("gene,value\n")
    with pytest.raises(InputError, match="saveRDS"):
        mixrank.rank(path)
    r("saveRDS")("study.rds", str(path))
    with pytest.raises(InputError, match="holds an R character"):
        mixrank.rank(path)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("lmFit(counts, model)", "unlogged"),
        ("suppressWarnings(lmFit(logs, cbind(model[, 1:2], again = model[, 2])))", "confounded"),
    ],
)
def test_a_fit_that_holds_no_log_fold_changes_is_refused(r, code, message):
    with pytest.raises(InputError, match=message):
        estimate_effects(r(code), coef=3)


@pytest.mark.usefixtures("dds")
def test_deseq2s_own_estimates_are_not_annotations(r):
    r("SummarizedExperiment::rowData(dds)$symbol <- 1:300")
    assert list(estimate_effects(r("dds"), coef=3).annotations) == ["symbol"]


@pytest.mark.usefixtures("dds")
def test_deseq2s_own_names_choose_a_coefficient(r):
    assert (
        estimate_effects(r("dds"), coef=r('"condition_high_vs_untreated"')).comparison.label
        == "conditionhigh"
    )
    assert estimate_effects(r("dds"), coef="condition_low_vs_untreated").comparison.label == "conditionlow"


def test_the_command_reads_a_container_without_chatter_from_r(r, tmp_path):
    r("saveRDS")(r("eset"), str(tmp_path / "study.rds"))
    command = [sys.executable, "-m", "mixrank", "rank", tmp_path / "study.rds", "--group", "smoker"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr.startswith("No clear signal")


@pytest.mark.parametrize(
    "contrast", ["c(0, -1, 1, 0)", "c(conditionhigh = 1, conditionlow = -1)", "cbind(c(0, -1, 1, 0))"]
)
def test_a_fit_takes_a_contrast(r, contrast):
    got = estimate_effects(r("fit <- lmFit(logs, model); fit"), contrast=r(contrast))
    r("expected <- contrasts.fit(fit, c(0, -1, 1, 0))")
    assert_allclose(got.estimate, r("expected$coefficients[, 1]"))
    assert_allclose(got.se, r("expected$stdev.unscaled[, 1] * expected$sigma"))


def test_a_fits_coefficients_are_correlated_as_limma_says(r):
    r("fit <- lmFit(logs, model)")
    effect_set, _ = from_r(r("fit"), {"coef": [3, "conditionlow"]}, many=True)
    assert list(effect_set) == ["conditionhigh", "conditionlow"]
    assert_allclose(effect_set.correlation, np.array(r("cov2cor(solve(crossprod(model)))[3:2, 3:2]")))
    rankings = mixrank.rank_many(r("fit"))
    assert list(rankings) == ["conditionlow", "conditionhigh", "age.years"]
    assert list(r("function(x) x$age.years$pm")(mixrank.r.to_r(rankings))) == list(
        rankings.wide()["age.years"]
    )


@pytest.mark.parametrize("moderated", [False, True])
def test_a_mixed_model_has_degrees_of_freedom_for_each_coefficient(r, moderated):
    r("""
      setClass("MArrayLM2", contains = "MArrayLM", where = globalenv())
      fit <- unclass(lmFit(logs, model))
      fit$df.total <- fit$df.residual <- matrix(runif(1200, 3, 30), 300)
      sigma <- fit$sigma
    """)
    if moderated:
        r("fit$s2.post <- (sigma^2 + 0.4) / 2; sigma <- sqrt(fit$s2.post)")
        r("fit$df.total <- fit$df.residual + 4")
    effects = estimate_effects(r('setNames(new("MArrayLM2", fit), names(fit))'), coef=3)
    assert_allclose(effects.df, r("fit$df.total[, 3]"))
    assert_allclose(effects.se, r("fit$stdev.unscaled[, 3] * sigma"))
    assert effects.unscaled_se is None


@pytest.mark.usefixtures("dds")
@pytest.mark.parametrize(
    "code",
    [
        "DESeq2::results(DESeq2::nbinomWaldTest(dds, useT = TRUE, quiet = TRUE))",
        "DESeq2::results(DESeq2::nbinomLRT(dds, reduced = ~ 1, quiet = TRUE))",
        'DESeq2::results(dds, lfcThreshold = 1, altHypothesis = "lessAbs")',
        # A test that this DESeq2 lacks, such as greaterAbsUPSHOT, changes only the statistic and the p-value.
        "local({ x <- DESeq2::results(dds); x$pvalue <- sqrt(x$pvalue); x })",
    ],
)
def test_unshrunk_deseq2_results_are_ranked_whatever_the_test(r, code):
    effects = estimate_effects(r(f"found <- {code}; found"))
    assert effects.usable.sum() > 290
    assert_allclose(effects.se[effects.usable], np.array(r("found$lfcSE"))[effects.usable])


@pytest.mark.usefixtures("dds")
def test_deseq2_results_without_errors_are_ranked_from_a_statistic_of_one_coefficient(r):
    """As from fitType = "glmGamPoi"."""
    r("found <- DESeq2::results(dds); se <- found$lfcSE; found$lfcSE <- NA_real_; found$stat <- found$stat^2")
    r("found$pvalue <- pf(found$stat, 1, 20, lower.tail = FALSE)")
    effects = estimate_effects(r("found"))
    clear = np.array(r("found$stat > 1"), dtype=bool)
    assert_allclose(effects.se[clear], np.array(r("se"))[clear])
    assert_allclose(effects.df, 20, rtol=0.01)
    r("found$pvalue <- pf(found$stat, 2, 20, lower.tail = FALSE)")
    with pytest.raises(InputError, match="several coefficients"):
        estimate_effects(r("found"))


def test_edgers_empty_genes_are_set_aside(r):
    r("counts[1:30, ] <- 0L; test <- edgeR::glmLRT(edgeR::glmFit(counts, model, dispersion = 0.3), 3)")
    effects = estimate_effects(r("test"))
    assert effects.usable.tolist() == [False] * 30 + [True] * 270
    assert effects.comparison.n_replicates == 18
