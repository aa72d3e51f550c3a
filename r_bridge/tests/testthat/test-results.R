result <- mixRank(logs, sheet$condition)

test_that("the result describes itself", {
  expect_s4_class(result, "DataFrame")
  expect_identical(rownames(result), rownames(logs))
  expect_match(S4Vectors::mcols(result)["pm", "description"], "posterior mean")
  about <- S4Vectors::metadata(result)
  expect_identical(about$comparison[c("case", "reference")], list(case = "drug", reference = "untreated"))
  expect_equal(sum(about$prior$weights), 1)
  expect_match(about$summary, "drug vs untreated")
  expect_identical(mixTop(result, 5)$rank, 1:5)
})

test_that("every fitted prior can be passed back", {
  for (model in c("adaptive", "noma", "normal")) {
    fitted <- mixRank(logs, sheet$condition, prior = model)
    expect_same_table(mixRank(logs, sheet$condition, prior = S4Vectors::metadata(fitted)$prior), fitted)
  }
  held <- mixRank(logs, sheet$condition, prior = "noma", proportions = 0.8)
  expect_equal(S4Vectors::metadata(held)$prior$weights[1], 0.8)
})

test_that("one gene under a one-component prior gets the conjugate posterior", {
  gene <- data.frame(b = 2, s = 1, row.names = "only")
  ranked <- mixRank(gene, estimate = "b", se = "s", prior = list(weights = 1, means = 0, sds = 1))
  expect_identical(rownames(ranked), "only")
  expect_equal(c(ranked$pm, ranked$pm_sd), c(1, sqrt(0.5)), tolerance = 1e-4)
})

test_that("a stored result is reranked as a new fit would be", {
  stored <- unserialize(serialize(mixTop(result), NULL))
  orders <- c(pm = "up", rpm = "down", tpp = "both", top_prob = "up", ppde = "down")
  for (by in names(orders)) {
    expected <- mixRank(logs, sheet$condition, direction = orders[[by]], by = by, k = 10)
    expect_same_table(mixRerank(stored, direction = orders[[by]], by = by, k = 10), expected)
  }
})

test_that("odd names and missing annotations survive", {
  rownames(logs)[1:4] <- c("\u03b1-actin", "\u03b1-actin", "NA", NA)
  genes <- S4Vectors::DataFrame(id = c(NA, 2:300), coding = c(NA, logical(299)), symbol = c(NA, rep("NA", 299)))
  ranked <- mixRank(SummarizedExperiment::SummarizedExperiment(logs, rowData = genes), sheet$condition)
  expect_identical(rownames(ranked)[1:4], c("\u03b1-actin", "\u03b1-actin", "NA", ""))
  expect_identical(as.list(ranked[names(genes)]), as.list(genes))
  expect_null(rownames(mixRank(unname(logs), sheet$condition)))
})

test_that("Python's errors and warnings are R conditions", {
  refused <- function(call, words) expect_error(call, words, class = "mixrankInputError")
  refused(mixRank(logs, sheet$condition, reference = "absent"), "^There is no group 'absent'")
  refused(mixRank(logs, sheet$condition, refrence = "drug"), "^Unknown argument 'refrence'")
  refused(mixRank(logs, sheet$condition, by = "p"), "^`by` must be one of")
  refused(mixRank(logs, sheet$condition, "drug"), "Name every argument")
  refused(mixRank(logs, ~ log(condition), samples = sheet), "^R cannot build the design")
  refused(mixTop(as.data.frame(result)), "mixRank")
  logs[1, ] <- NA
  expect_warning(ranked <- mixRank(logs, sheet$condition), "1 ", class = "mixrankSetAsideWarning")
  expect_identical(ranked$pm[1], NA_real_)
  expect_identical(nrow(mixTop(ranked, Inf)), 299L)
})

test_that("plots reach the device, files and the report", {
  for (type in c("top_genes", "shrink", "prior", "fit_check", "rpm_comparison")) {
    path <- mixPlot(result, type, file = tempfile(fileext = ".pdf"))
    expect_identical(readChar(path, 4), "%PDF")
  }
  grDevices::pdf(NULL)
  mixPlot(result, "top_genes", n = 5)
  expect_s3_class(grid::grid.get(grid::getNames()), "rastergrob")
  grDevices::dev.off()
  page <- readLines(mixReport(result, tempfile(fileext = ".html")), warn = FALSE)
  expect_true(any(grepl(rownames(mixTop(result, 1)), page, fixed = TRUE)))
})

test_that("a prior may be a table, or have named weights", {
  prior <- list(weights = c(0.8, 0.2), means = c(0, 0), sds = c(0, 2))
  ranked <- function(prior) mixRank(logs, sheet$condition, prior = prior)
  expect_same_table(ranked(as.data.frame(prior)), ranked(prior))
  expect_same_table(ranked(lapply(prior, stats::setNames, c("null", "wide"))), ranked(prior))
  expect_error(ranked(result), "metadata(result)$prior", fixed = TRUE, class = "mixrankInputError")
})

test_that("added columns follow their genes, in any order of the rows", {
  result$symbol <- toupper(rownames(result))
  expect_identical(mixRerank(result, k = 5)$symbol, result$symbol)
  expect_identical(mixRerank(mixTop(result, Inf), k = 5)$symbol, result$symbol)
  page <- readLines(mixReport(mixTop(result), tempfile(fileext = ".html")), warn = FALSE)
  expect_true(any(grepl(paste0(">", mixTop(result, 1)$symbol, "<"), page, fixed = TRUE)))
  expect_error(mixPlot(result, file = tempfile()), "pdf", class = "mixrankInputError")
})
