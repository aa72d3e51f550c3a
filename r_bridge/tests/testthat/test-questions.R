# A known prior and known errors give each gene the posterior N(b / 2, 1 / 2).
genes <- data.frame(b = c(seq(-6, 5, length.out = 199), NA), s = 1, row.names = paste0("g", 1:200))
conjugate <- function(genes, ...) {
  suppressWarnings(mixRank(genes, estimate = "b", se = "s", prior = list(weights = 1, means = 0, sds = 1), ...))
}
known <- conjugate(genes, direction = "up", k = 10)
result <- mixRank(logs, sheet$condition, k = 20)

test_that("probabilities follow the rows of a result, however it was sorted or cut", {
  expected <- stats::setNames(pnorm(1, genes$b / 2, sqrt(0.5), lower.tail = FALSE), rownames(genes))
  expect_equal(mixProbExceeds(known, 1), expected, tolerance = 1e-4)
  expect_equal(mixProbExceeds(known[c(200, 190, 150), ], 1), expected[c(200, 190, 150)], tolerance = 1e-4)
  expect_error(mixProbExceeds(known[1:3, "pm", drop = FALSE], 1), "`rank`", class = "mixrankInputError")
})

test_that("the confident list is the longest that keeps its rate", {
  wrong <- sort(stats::setNames(pnorm(0, genes$b / 2, sqrt(0.5)), rownames(genes)))
  expect_identical(rownames(mixConfident(known, 0.01)), names(which(cumsum(wrong) / seq_along(wrong) <= 0.01)))
  expect_identical(nrow(mixConfident(known, 0)), 0L)
  expect_identical(nrow(mixRerank(mixConfident(result), by = "svalue")), 300L)
  expect_false(is.unsorted(mixTop(mixRank(logs, sheet$condition, by = "svalue"))$svalue))
})

test_that("expected hits are the sum of top_prob, for a length, names or rows", {
  expect_equal(mixExpectedHits(result), sum(mixTop(result, 20)$top_prob))
  expected <- sum(mixTop(result, 3)$top_prob)
  for (list in list(3, rownames(mixTop(result, 3)), mixTop(result, 3))) {
    expect_equal(mixExpectedHits(result, list), expected)
  }
})

test_that("genes without names go by their rows, counted from 1", {
  rownames(genes) <- NULL
  unnamed <- conjugate(genes, direction = "up", k = 10)
  expect_identical(rownames(mixConfident(unnamed))[1:2], c("199", "198"))
  expect_equal(mixExpectedHits(unnamed, mixTop(unnamed, 1)), unnamed$top_prob[199])
  expect_identical(utils::read.delim(mixSave(unnamed, tempfile(fileext = ".rnk")), header = FALSE)[1, 1], 199L)
})

test_that("the selected rows and the added columns are saved", {
  result$symbol <- toupper(rownames(result))
  saved <- utils::read.csv(mixSave(mixTop(result, 4), tempfile(fileext = ".csv")))
  expect_identical(saved$symbol, mixTop(result, 4)$symbol)
  expect_equal(saved$pm, mixTop(result, 4)$pm, tolerance = 1e-5)
  expect_true("xl/workbook.xml" %in% utils::unzip(mixSave(result, tempfile(fileext = ".xlsx")), list = TRUE)$Name)
  ranked <- utils::read.delim(mixSave(result, tempfile(fileext = ".rnk")), header = FALSE)
  expect_identical(ranked[1, 1], rownames(result)[which.max(result$pm)])
})

test_that("a plan grows with the study, and a table must give its size", {
  plan <- mixPlan(result, c(6, 40))
  expect_identical(plan$samples, c(6L, 40L))
  expect_gt(plan$hits[2], plan$hits[1])
  expect_identical(mixPlan(result, c(6, 40)), plan)
  expect_error(mixPlan(known, 10), "`n`", class = "mixrankInputError")
  expect_identical(nrow(mixPlan(known, 10, n = 4)), 1L)
})

test_that("a noisy sample is flagged and weighted down, unless weights are off", {
  logs[, "s5"] <- logs[, "s5"] + rnorm(300, sd = 3)
  samples <- mixSamples(mixRank(logs, sheet$condition))
  expect_identical(as.character(samples$group), as.character(sheet$condition))
  expect_identical(rownames(samples)[nzchar(samples$flag)], "s5")
  expect_lt(samples["s5", "weight"], 0.3)
  as_given <- mixRank(logs, sheet$condition, normalize = FALSE, sample_weights = FALSE)
  expect_equal(as_given$effect, unname(limma::lmFit(logs, model.matrix(~condition, sheet))$coefficients[, 2]))
})

test_that("a stored result still shows its samples, unless they are hidden", {
  colnames(logs) <- paste0("patient-", LETTERS[1:12])
  stored <- unserialize(serialize(mixRerank(mixRank(logs, sheet$condition), k = 5), NULL))
  for (type in c("sample_map", "gene_values", "heatmap", "volcano")) {
    expect_identical(readChar(mixPlot(stored, type, file = tempfile(fileext = ".pdf")), 4), "%PDF")
  }
  page <- function(...) readLines(mixReport(stored, tempfile(fileext = ".html"), ...), warn = FALSE)
  named <- function(...) any(grepl("patient-C", page(...), fixed = TRUE))
  expect_true(named(sizes = 10))
  expect_false(named(sizes = 10, hide_samples = TRUE))
})

test_that("one family of columns is chosen", {
  table <- data.frame(logs, counts)
  names(table) <- paste(rep(c("Log", "Count"), each = 12), rownames(sheet))
  expect_equal(mixRank(table, "condition", samples = sheet, columns = "Log")$effect, result$effect)
})

test_that("the direction against the rest is Python's", {
  three <- rep(c("a", "b", "c"), 4)
  expect_identical(S4Vectors::metadata(mixRank(logs, three, case = "a", reference = "rest"))$direction, "up")
  expect_identical(S4Vectors::metadata(result)$direction, "both")
})
