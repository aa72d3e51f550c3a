# Made by version 0.2 from the first 120 genes of helper-studies.R: `one` by mixRank(logs, sheet$condition, k = 10),
# and `many` by mixRankMany(logs, sheet$condition, within = sheet$batch, k = 10).
stored <- readRDS(test_path("result-0.2.rds"))

test_that("a result of format 2 is reranked as it was, and keeps its samples", {
  expect_identical(S4Vectors::metadata(stored$one)$state$format_version, 2L)
  expect_equal(mixRerank(stored$one, k = 5)$pm, stored$one$pm, tolerance = 1e-3)
  expect_identical(rownames(mixSamples(stored$one)), paste0("s", 1:12))
  expect_identical(readChar(mixPlot(stored$one, "heatmap", file = tempfile(fileext = ".pdf")), 4), "%PDF")
})

test_that("several results of format 2 still answer together", {
  expect_equal(mixRerank(stored$many[[1L]], k = 5)$pm, stored$many[[1L]]$pm, tolerance = 1e-3)
  expect_true(all(head(rownames(mixShared(stored$many)), 5) %in% paste0("g", 1:40)))
})
