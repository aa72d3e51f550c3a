test_that("a matrix gives the t test's effects and p-values under the paper's model", {
  result <- mixRank(logs, sheet$condition, prior = "noma")
  test <- t.test(logs[1, ] ~ sheet$condition, var.equal = TRUE)
  expect_equal(result$effect[1], unname(diff(test$estimate)))
  expect_equal(result$pvalue[1], test$p.value)
})

test_that("containers give the table of their matrix", {
  from_logs <- mixRank(logs, sheet$condition)
  from_counts <- mixRank(counts, sheet$condition)
  expect_same_table(mixRank(as.data.frame(logs), "condition", samples = sheet[12:1, ]), from_logs)
  expect_same_table(mixRank(Biobase::ExpressionSet(logs, Biobase::AnnotatedDataFrame(sheet)), "condition"), from_logs)
  experiment <- SummarizedExperiment::SummarizedExperiment(list(counts = counts, vst = logs), colData = sheet)
  expect_same_table(mixRank(experiment, "condition"), from_counts)
  expect_same_table(mixRank(experiment, "condition", assay = "vst"), from_logs)
  expect_same_table(mixRank(edgeR::DGEList(counts, group = sheet$condition)), from_counts)
})

test_that("formulas, model matrices and limma's objects agree", {
  model <- model.matrix(~ factor(batch) + I(age.years / 10) + condition, sheet)
  fit <- limma::eBayes(limma::lmFit(logs, model), trend = TRUE)
  design <- ~ factor(batch) + I(age.years / 10) + condition
  as_given <- function(...) mixRank(..., normalize = FALSE, sample_weights = FALSE)
  results <- list(
    mixRank(fit, coef = 5),
    mixRank(limma::lmFit(logs, model), coef = "conditiondrug"),
    mixRank(limma::topTable(fit, 5, Inf, sort.by = "none")),
    as_given(methods::new("EList", list(E = logs, design = model)), coef = 5),
    as_given(logs, design = model, contrast = c(0, 0, 0, 0, 1)),
    as_given(logs, design = model, contrast = c(conditiondrug = 1)),
    as_given(logs, design, samples = sheet, coef = 5),
    as_given(logs, design = design, samples = sheet, contrast = c("condition", "drug", "untreated")),
    as_given(logs, "condition", design = design, samples = sheet)
  )
  for (result in results) {
    expect_equal(result$effect / result$se, unname(fit$t[, 5]), tolerance = 1e-6)
  }
})

test_that("DESeq2's results are read unless they are shrunk", {
  dds <- DESeq2::DESeq(DESeq2::DESeqDataSetFromMatrix(counts, sheet, ~condition), fitType = "mean", quiet = TRUE)
  expect_equal(mixRank(DESeq2::results(dds))$se, DESeq2::results(dds)$lfcSE)
  shrunk <- DESeq2::lfcShrink(dds, coef = 2, type = "normal", quiet = TRUE)
  expect_error(mixRank(shrunk), "already shrunk", class = "mixrankInputError")
})

test_that("cells are summed within samples, from a sparse SingleCellExperiment and from an AnnData", {
  owner <- rep(1:12, each = 20)
  umi <- matrix(rpois(300 * 240, counts[, owner] / 100), 300, dimnames = list(rownames(counts), seq_along(owner)))
  expected <- mixRank(t(rowsum(t(umi), owner)), sheet$condition)
  cells <- SingleCellExperiment::SingleCellExperiment(
    list(counts = Matrix::Matrix(umi, sparse = TRUE)),
    colData = data.frame(condition = sheet$condition[owner], owner)
  )
  expect_same_table(mixRank(cells, "condition", sample = "owner"), expected)

  packed <- core()$pack(core()$extract_container(cells))
  parts <- reticulate::import("mixrank.readers.r.wire", convert = FALSE)$unpack(packed)
  adata <- reticulate::import("mixrank.readers.r.containers", convert = FALSE)$whole_anndata(parts)
  expect_same_table(mixRank(adata, "condition", sample = "owner"), expected)
  expect_same_table(mixRank(adata, "condition", design = ~condition, sample = "owner"), expected)
  path <- tempfile(fileext = ".h5ad")
  adata$write_h5ad(path)
  expect_same_table(mixRank(path, "condition", design = ~condition, sample = "owner", case = "drug"), expected)
})

test_that("ALL's missing ages drop their patients", {
  utils::data("ALL", package = "ALL", envir = environment())
  study <- ALL[1:500, ALL$mol.biol %in% c("BCR/ABL", "NEG")]
  adjusted <- function(x) mixRank(x, "mol.biol", reference = "NEG", covariates = "age")
  expect_true(anyNA(study$age))
  expect_same_table(suppressWarnings(adjusted(study)), adjusted(study[, !is.na(study$age)]))
})

test_that("a file is read", {
  path <- tempfile(fileext = ".csv")
  utils::write.csv(logs, path)
  expect_same_table(mixRank(path, sheet$condition), mixRank(logs, sheet$condition))
  path <- tempfile(fileext = ".rds")
  saveRDS(logs, path)
  expect_same_table(mixRank(path, sheet$condition), mixRank(logs, sheet$condition))
  expect_false(reticulate::py_eval("'rpy2' in __import__('sys').modules"))
})
