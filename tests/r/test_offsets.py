"""Offsets, weights and library sizes that a container holds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mixrank
from mixrank import InputError, estimate_effects

pytestmark = pytest.mark.r

# No gene changes, but half of them switch to a longer or a shorter isoform.
SWITCH = """
set.seed(4)
arms <- data.frame(arm = factor(rep(c("a", "b"), each = 4)), row.names = paste0("s", 1:8))
lengths <- 1500 * 2^outer(c(rep(1, 150), rep(-1, 50), rep(0, 200)), arms$arm == "b")
depth <- c(1, 2, 1, 1.5, 3, 2, 2.5, 3)
expected <- runif(400, 0.2, 2) * t(t(lengths) * depth)
reads <- matrix(rnbinom(3200, mu = expected, size = 100), 400)
dimnames(lengths) <- dimnames(reads) <- list(paste0("g", 1:400), rownames(arms))
txi <- list(abundance = reads / lengths, counts = reads + 0.25, length = lengths, countsFromAbundance = "no")
dds <- suppressMessages(DESeq2::DESeqDataSetFromTximport(txi, arms, ~ arm))
se <- SummarizedExperiment::SummarizedExperiment(txi[c(2, 1, 3)], colData = arms, metadata = txi[4])
y <- edgeR::DGEList(reads, samples = arms)
put <- function(x, name, value) { x[[name]] <- value; x }
relative <- log(lengths) - rowMeans(log(lengths))
"""


@pytest.fixture(scope="module")
def _switch(evaluate):
    evaluate(SWITCH)


@pytest.fixture
def effects(r, _switch):
    return lambda code, **options: estimate_effects(r(code), r("arms$arm"), **options)


@pytest.mark.parametrize(
    "code",
    [
        "txi",
        "se",
        "dds",
        "DESeq2::estimateSizeFactors(dds, quiet = TRUE)",
        "edgeR::scaleOffset(y, log(expected))",
        'put(y, "offset.prior", relative)',
        'put(edgeR::DGEList(reads, lib.size = depth), "offset.prior", relative)',
    ],
)
def test_a_switch_of_isoform_is_no_change(effects, code):
    got = effects(code)
    for genes in (slice(150), slice(150, 200), slice(200, None)):
        assert abs(got.estimate[genes].mean()) < 0.06
    assert len(mixrank.rank(got).confident()) <= 2


def test_without_the_lengths_the_switch_would_pass_for_a_change(effects):
    assert len(mixrank.rank(effects("reads")).confident()) > 150


def test_offsets_give_the_fold_changes_of_edger(r, effects):
    got = effects('shifted <- put(y, "offset", log(expected) + rnorm(3200, sd = 0.05)); shifted')
    r("fit <- edgeR::glmFit(shifted, model.matrix(~ arm, arms), dispersion = 0.01)")
    assert_allclose(got.estimate, r("fit$coefficients[, 2] / log(2)"), atol=0.08)


@pytest.mark.parametrize(
    "code",
    [
        'put(txi, "countsFromAbundance", "lengthScaledTPM")',
        'S4Vectors::`metadata<-`(se, value = list(countsFromAbundance = "scaledTPM"))',
        'put(txi, "length", 0 * lengths)',
    ],
)
def test_lengths_that_are_allowed_for_already_or_unknown_change_nothing(effects, code):
    assert_allclose(effects(code).estimate, effects("txi$counts", scale="counts").estimate, atol=1e-3)


def test_tximport_as_it_reads_salmons_files(r, effects, tmp_path):
    r("folder <- NULL")
    r("function(path) folder <<- path")(str(tmp_path))
    r("""
      files <- setNames(file.path(folder, paste0(rownames(arms), ".sf")), rownames(arms))
      for (j in 1:8) write.table(sep = "\\t", row.names = FALSE, file = files[j], data.frame(
        Name = rownames(reads), Length = 2000, EffectiveLength = lengths[, j], TPM = txi$abundance[, j],
        NumReads = txi$counts[, j]
      ))
      imported <- suppressMessages(
        tximport::tximport(files, "salmon", txOut = TRUE, dropInfReps = TRUE, importer = read.delim)
      )
    """)
    assert_allclose(effects("imported").estimate, effects("txi").estimate, atol=1e-6)


@pytest.mark.parametrize(
    "code",
    [
        "edgeR::DGEList(reads, lib.size = 1e6 * spikes)",
        "edgeR::DGEList(reads, lib.size = spikes / 10)",
        'put(y, "offset", log(spikes))',
        'put(y, "offset", edgeR::makeCompressedMatrix(log(spikes), dim(y)))',
    ],
)
def test_sizes_that_the_user_set_are_used(r, effects, code):
    r('spikes <- depth * ifelse(arms$arm == "b", 0.25, 1)')
    assert np.mean(effects(code).estimate[200:]) == pytest.approx(2, abs=0.05)


def test_dropping_weak_genes_from_a_dgelist_sets_no_sizes(effects):
    assert_allclose(effects("y[-(1:2), ]").estimate, effects("reads[-(1:2), ]").estimate)


@pytest.mark.parametrize(
    "code",
    [
        'put(edgeR::DGEList(spoilt), "weights", weights)',
        "SummarizedExperiment::`assay<-`(DESeq2::DESeqDataSetFromMatrix(spoilt, arms, ~ arm), 'weights', "
        "value = weights)",
    ],
)
def test_weights_are_used(r, effects, code):
    r("spoilt <- reads; spoilt[301:310, 8] <- 30L * spoilt[301:310, 8]")
    r("weights <- 1 + 0 * reads; weights[301:305, 8] <- 0; weights[306:310, 8] <- 1e-6")
    clean = effects("reads").estimate[300:310]
    assert_allclose(effects(code).estimate[300:310], clean, atol=0.2)
    assert (effects("spoilt", sample_weights=False).estimate[300:310] > clean + 0.8).all()


def test_offsets_follow_the_samples_that_are_left(r, effects):
    with pytest.warns(mixrank.SetAsideWarning):
        got = estimate_effects(r("txi"), r("replace(arms$arm, 2, NA)"))
    assert abs(got.estimate[:150].mean()) < 0.06


@pytest.mark.usefixtures("_switch")
def test_offsets_are_never_dropped_in_silence(r):
    with pytest.raises(InputError, match=r"lengths.*block="):
        estimate_effects(r("se$lane <- rep(1:4, each = 2); se"), "arm", sample="lane")
    with pytest.raises(InputError, match="same genes"):
        estimate_effects(r('put(txi, "counts", reads[-1, ])'), r("arms$arm"))
