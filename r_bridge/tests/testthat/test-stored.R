# Made by version 0.1: a result under each of two priors, and three columns of
# mixRerank(result, direction = "down", by = "rpm", k = 5).
stored <- readRDS(test_path("result-0.1.rds"))

test_that("a result of format 1 keeps its numbers and is reranked as it was", {
  for (old in stored) {
    expect_identical(S4Vectors::metadata(old$result)$state$format_version, 1L)
    path <- mixSave(old$result, tempfile(fileext = ".tsv"))
    saved <- utils::read.delim(path, row.names = 1L)[rownames(old$result), names(old$result)]
    expect_same_table(saved, old$result)
    expect_equal(mixTop(old$result, 5)$rank, 1:5)
    down <- mixRerank(old$result, direction = "down", by = "rpm", k = 5)
    expect_equal(down$pm, old$down$pm, tolerance = 1e-3)
    expect_lt(max(abs(down$tpp - old$down$tpp), na.rm = TRUE), 0.01)
    expect_identical(order(down$rank)[1:10], order(old$down$rank)[1:10])
    expect_identical(down$symbol, old$result$symbol)
    expect_match(S4Vectors::metadata(down)$summary, "each gene uses the samples that it has")
  }
})

test_that("a result of format 1 is asked, plotted and reported", {
  old <- stored$adaptive$result
  expect_setequal(rownames(mixConfident(old)), rownames(old)[which(old$svalue <= 0.05)])
  expect_equal(mixExpectedHits(old), sum(mixTop(old, 10)$top_prob))
  expect_null(mixSamples(old))
  expect_identical(readChar(mixPlot(old, labels = "symbol", file = tempfile(fileext = ".pdf")), 4), "%PDF")
  expect_error(mixPlot(old, "heatmap", file = tempfile(fileext = ".pdf")), "values", class = "mixrankInputError")
  page <- readLines(mixReport(old, tempfile(fileext = ".html")), warn = FALSE)
  expect_true(any(grepl(paste0(">", mixTop(old, 1)$symbol, "<"), page, fixed = TRUE)))
})

test_that("the prior of a result of format 1 can be passed back", {
  old <- stored$noma$result[1:119, ]
  again <- mixRank(as.data.frame(old)[c("effect", "se")], estimate = "effect", se = "se",
    prior = S4Vectors::metadata(old)$prior
  )
  expect_equal(again$pm, old$pm, tolerance = 1e-3)
})

test_that("a later format is refused", {
  later <- stored$adaptive$result
  S4Vectors::metadata(later)$state$format_version <- 99L
  expect_error(mixRerank(later), "later version", class = "mixrankInputError")
})
