import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse

import mixrank
from mixrank import InputError, estimate_effects
from mixrank.core.steps.bioconductor import AssayRead, StoredDesignUnused

pytestmark = pytest.mark.r

HIGH = {"case": "high", "reference": "untreated"}
CONDITION = ["untreated", "low", "high"] * 6

CELLS = """
set.seed(2)
donor <- rep(1:6, each = 40)
state <- factor(rep(c("rest", "active"), 120), c("rest", "active"))
rate <- outer(rexp(120) + 0.5, rep(1, 240))
rate[1:10, state == "active"] <- 6 * rate[1:10, state == "active"]
umi <- matrix(rpois(length(rate), rate), 120, dimnames = list(paste0("g", 1:120), paste0("c", 1:240)))
sce <- SingleCellExperiment::SingleCellExperiment(
  list(counts = Matrix::Matrix(umi, sparse = TRUE), logcounts = Matrix::Matrix(log2(umi + 1), sparse = TRUE)),
  colData = data.frame(donor, state), reducedDims = list(PCA = cbind(1:240, 0.5))
)
"""


def assert_same_effects(got, expected):
    assert list(got.index) == list(expected.index)
    assert_allclose(got.estimate, expected.estimate, atol=1e-5)
    assert_allclose(got.se, expected.se, rtol=1e-5)


@pytest.mark.parametrize(
    ("code", "matrix"),
    [
        ("eset", "logs"),
        ("SummarizedExperiment::SummarizedExperiment(logs, colData = sheet)", "logs"),
        ("SummarizedExperiment::SummarizedExperiment(list(counts = counts), colData = sheet)", "counts"),
        ('new("EList", list(E = logs, targets = sheet))', "logs"),
        ("edgeR::DGEList(counts, samples = sheet)", "counts"),
        ("suppressMessages(DESeq2::DESeqDataSetFromMatrix(counts, sheet, ~ condition))", "counts"),
    ],
)
def test_a_container_gives_its_matrix(r, frame, code, matrix):
    expected = estimate_effects(frame(matrix), CONDITION, **HIGH)
    assert_same_effects(estimate_effects(r(code), "condition", **HIGH), expected)


@pytest.mark.parametrize(
    "code",
    [
        "logs",
        "as.data.frame(logs)",
        "Matrix::Matrix(logs, sparse = TRUE)",
        "DelayedArray::DelayedArray(logs)",
    ],
)
def test_matrices_take_labels_from_either_language(r, frame, code):
    expected = estimate_effects(frame("logs"), CONDITION, **HIGH)
    assert_same_effects(estimate_effects(r(code), CONDITION, **HIGH), expected)
    assert_same_effects(estimate_effects(r(code), r("sheet$condition"), **HIGH), expected)
    assert_same_effects(estimate_effects(r(code), "condition", samples=r("sheet[18:1, ]"), **HIGH), expected)


def test_names_of_labels_count_only_where_they_are_sample_names(r):
    expected = estimate_effects(r("logs"), CONDITION, **HIGH)
    looked_up = r('c(a = "untreated", b = "low", c = "high")[rep(1:3, 6)]')
    assert_same_effects(estimate_effects(r("logs"), looked_up, **HIGH), expected)
    reordered = r("rev(setNames(sheet$condition, rownames(sheet)))")
    assert_same_effects(estimate_effects(r("logs"), reordered, **HIGH), expected)


def test_the_first_level_of_a_factor_is_the_reference_but_text_has_none(r):
    assert estimate_effects(r("logs"), r('factor(rep(c("b", "a"), 9))')).comparison.reference == "a"
    assert estimate_effects(r("b_cell"), "mol.biol").comparison.reference == "BCR/ABL"
    for labels in (r('rep(c("b", "a"), 9)'), pd.Categorical(["b", "a"] * 9)):
        with pytest.raises(InputError, match="reference"):
            estimate_effects(r("logs"), labels)


@pytest.mark.filterwarnings("ignore::mixrank.SetAsideWarning")
@pytest.mark.parametrize("labels", ["rep(1:2, 9)", "rep(c(FALSE, TRUE), 9)", 'rep(c("a", "b"), 9)'])
def test_an_na_label_drops_its_sample(r, labels):
    r(f"labels <- {labels}")
    options = {"reference": r("labels[1]")}
    got = estimate_effects(r("logs"), r("replace(labels, 3, NA)"), **options)
    assert_same_effects(got, estimate_effects(r("logs[, -3]"), r("labels[-3]"), **options))


def test_an_integer_na_in_the_matrix_is_missing(r, frame):
    r("whole <- round(logs); storage.mode(whole) <- 'integer'; whole[1, 3] <- NA")
    got = estimate_effects(r("whole"), CONDITION, scale="log", **HIGH)
    assert_same_effects(got, estimate_effects(frame("whole"), CONDITION, scale="log", **HIGH))
    assert np.isnan(got.values[0]).nonzero()[0].tolist() == [2]


def test_voom_weights_and_design_are_used(r):
    r("v <- voom(counts, model); fit <- lmFit(v)")
    got = estimate_effects(r("v"), coef=3, normalize=False, sample_weights=False)
    assert_same_effects(got, estimate_effects(r("fit"), coef=3))


def test_a_containers_own_normalisation_is_used(r):
    r("y <- edgeR::DGEList(counts, group = sheet$condition)")
    r("dds <- suppressMessages(DESeq2::DESeqDataSetFromMatrix(counts, sheet, ~ condition))")

    def mean_effects(factor):
        r(f'factors <- ifelse(sheet$condition == "high", {factor}, 1.01)')
        r("y$samples$norm.factors <- factors; DESeq2::sizeFactors(dds) <- factors")
        both = estimate_effects(r("y"), **HIGH), estimate_effects(r("dds"), coef="conditionhigh")
        return np.array([np.nanmean(effects.estimate) for effects in both])

    assert_allclose(mean_effects(1) - mean_effects(2), 1, atol=0.01)


def test_a_stored_design_is_used_or_said_not_to_be(r):
    dds = r("suppressMessages(DESeq2::DESeqDataSetFromMatrix(counts, sheet, ~ smoker + condition))")
    expected = estimate_effects(r("counts"), "condition", samples=r("sheet"), covariates="smoker", **HIGH)
    assert_same_effects(estimate_effects(dds, "condition", **HIGH), expected)
    r("y <- edgeR::DGEList(counts, group = sheet$condition); y$design <- model")
    got = estimate_effects(r("y"), contrast=("group", "high", "untreated"))
    assert_same_effects(got, estimate_effects(r("counts"), CONDITION, **HIGH))
    assert StoredDesignUnused() in got.comparison.steps


def test_an_assay_is_chosen_by_name_and_reported(r):
    se = r("SummarizedExperiment::SummarizedExperiment(list(counts = counts, vst = logs), colData = sheet)")
    got = estimate_effects(se, "condition", layer="vst", **HIGH)
    assert_same_effects(got, estimate_effects(r("eset"), "condition", **HIGH))
    assert AssayRead("vst") in got.comparison.steps
    with pytest.raises(InputError, match="'counts', 'vst'"):
        estimate_effects(se, "condition", layer='x"); stop("ran', **HIGH)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ('new("EListRaw", list(E = 2^logs))', "normalised EList"),
        ("lm(logs[1, ] ~ 1)", "Cannot rank an R lm"),
        ('quote(stop("ran"))', "Cannot rank an R call"),
        ("format(logs)", "character values"),
        ("SummarizedExperiment::SummarizedExperiment()", "no assay"),
        ("list(a = logs, b = logs)", "Several studies"),
    ],
)
def test_refusals_name_the_cause(r, code, message):
    with pytest.raises(InputError, match=message):
        estimate_effects(r(code), CONDITION, **HIGH)


def test_sparse_cells_are_summed_within_donors(r):
    r(CELLS)
    r("key <- paste(donor, state); sums <- t(rowsum(t(umi), key)); first <- match(colnames(sums), key)")
    r("bulk <- data.frame(donor = factor(donor), state)[first, ]; rownames(bulk) <- colnames(sums)")
    expected = estimate_effects(r("sums"), "state", samples=r("bulk"), block="donor")
    assert_same_effects(estimate_effects(r("sce"), "state", sample="donor"), expected)
    for target in ({"group": "state"}, {"coef": "stateactive"}):
        got = estimate_effects(r("sce"), sample="donor", design=r("~ donor + state"), **target)
        bulk = estimate_effects(r("sums"), samples=r("bulk"), design=r("~ donor + state"), **target)
        assert_same_effects(got, bulk)


def test_cells_as_replicates_use_logcounts_in_log2(r):
    r(CELLS)
    got = estimate_effects(r("sce"), "state")
    expected = r('log2(rowMeans(umi[, state == "active"]) / rowMeans(umi[, state == "rest"]))')
    assert_allclose(got.estimate, expected, atol=0.02)
    assert "'logcounts'" in got.comparison.source
    assert got.comparison.replicates == "cells"


def test_an_expression_set_becomes_an_anndata(r, frame, tmp_path):
    mixrank.r.to_anndata(r("ALL[1:50, ]")).write_h5ad(tmp_path / "all.h5ad")
    adata = anndata.read_h5ad(tmp_path / "all.h5ad")
    assert_frame_equal(adata.to_df().T, frame("exprs(ALL)[1:50, ]"))
    assert list(adata.obs["mol.biol"].cat.categories) == list(r("levels(ALL$mol.biol)"))
    assert adata.obs.isna().sum().tolist() == list(r("colSums(is.na(pData(ALL)))"))


def test_a_single_cell_experiment_becomes_an_anndata(r, frame):
    r(CELLS)
    adata = mixrank.r.to_anndata(r("sce"))
    assert sparse.issparse(adata.X)
    assert_frame_equal(adata.to_df().T, frame("umi"))
    assert_allclose(adata.layers["logcounts"].toarray().T, np.log2(frame("umi") + 1))
    assert adata.obsm["X_pca"][-1].tolist() == [240, 0.5]
    adata.X[0, 0] = 99
    assert r("SummarizedExperiment::assay(sce)[1, 1] == umi[1, 1]")[0]


def test_a_ranking_becomes_a_dataframe(r):
    names = ["é", "é", None, *map(str, range(97))]
    estimate = np.r_[np.nan, np.linspace(-4, 4, 99)]
    symbols = pd.DataFrame({"symbol": [None, *"x" * 99]})
    with pytest.warns(mixrank.SetAsideWarning):
        ranking = mixrank.rank(mixrank.Effects(estimate, np.ones(100), names=names, annotations=symbols))
    result = mixrank.r.to_r(ranking)

    def of(code):
        return list(r(f"function(x) {code}")(result))

    assert of("rownames(x)[1:4]") == ["é", "é", "", "0"]
    assert of("colnames(x)") == list(ranking.table)
    assert of("c(is.na(x$symbol[1]), is.na(x$pm[1]), !is.nan(x$pm[1]))") == [True] * 3
    assert of("x$pm[-1]") == ranking.table["pm"].tolist()[1:]
    assert of("S4Vectors::metadata(x)$prior$weights") == ranking.prior.weights.tolist()


def test_logs_are_in_base_two_in_any_assay_and_after_conversion(r):
    r(CELLS)
    expected = estimate_effects(r("sce"), "state")
    adata = mixrank.r.to_anndata(r("sce"))
    got = estimate_effects(adata, "state", reference="rest", layer="logcounts", replicates="cells")
    assert_same_effects(got, expected)
    r("SummarizedExperiment::assayNames(sce)[2] <- 'corrected'")
    assert_same_effects(estimate_effects(r("sce"), "state", layer="corrected"), expected)


def test_numbered_donors_count_as_levels_when_coef_is_a_number(r):
    r(CELLS)
    effects = estimate_effects(r("sce"), sample="donor", design=r("~ donor + state"), coef=7)
    assert effects.comparison.label == "stateactive"


def test_cells_may_have_missing_gene_names_but_no_sheet(r):
    r(CELLS)
    r("rownames(sce)[2] <- NA")
    assert list(estimate_effects(r("sce"), "state").index[:3]) == ["g1", "", "g3"]
    with pytest.raises(InputError, match="colData"):
        estimate_effects(r("umi"), "state", samples=r("data.frame(donor, state)"), sample="donor")


def test_a_reference_may_carry_a_name(r):
    r("labels <- setNames(as.character(sheet$smoker), rownames(sheet))")
    effects = estimate_effects(r("logs"), r("labels"), reference=r("labels[1]"))
    assert effects.comparison.reference.upper() == r("labels")[0]


def test_natural_logs_from_seurat_are_told_from_bioconductors(r):
    r(CELLS)
    r("scaled <- t(t(umi) / colSums(umi)) * 1e4")
    estimates = []
    for logs in ("log2(scaled + 1)", "log1p(scaled)"):
        r(f"SingleCellExperiment::logcounts(sce) <- Matrix::Matrix({logs}, sparse = TRUE)")
        estimates.append(estimate_effects(r("sce"), "state").estimate)
    assert_allclose(*estimates, atol=1e-4)
