set.seed(2)
doses <- data.frame(
  dose = factor(rep(c("none", "low", "high"), 8), c("none", "low", "high")),
  tissue = rep(c("liver", "lung"), each = 12), row.names = paste0("s", 1:24)
)
values <- matrix(rnorm(9600, 8, 0.4), 400, dimnames = list(paste0("g", 1:400), rownames(doses)))
values[1:20, ] <- values[1:20, ] + outer(rep(c(-2, 2), 10), doses$dose != "none")
values[21:30, ] <- values[21:30, ] + outer(rep(c(-3, 3), 5), doses$dose == "high")
means <- model.matrix(~ 0 + dose, doses)
contrasts <- limma::makeContrasts(low = doselow - dosenone, high = dosehigh - dosenone, levels = means)
limma_effects <- limma::contrasts.fit(limma::lmFit(values, means), contrasts)$coefficients
results <- mixRankMany(values, doses$dose, reference = "none")

test_that("groups, a contrast matrix, a list of contrasts and a fit give limma's effects", {
  as_given <- function(...) mixRankMany(..., normalize = FALSE, sample_weights = FALSE)
  by_name <- list(low = c("dose", "low", "none"), high = c(dosehigh = 1))
  ways <- list(
    as_given(SummarizedExperiment::SummarizedExperiment(values, colData = doses), "dose", reference = "none"),
    as_given(values, means, contrasts = contrasts),
    as_given(values, ~ 0 + dose, samples = doses, contrasts = contrasts[3:1, ]),
    as_given(values, ~dose, samples = doses, contrasts = by_name),
    as_given(values, ~dose, samples = doses, coef = 2:3),
    mixRankMany(limma::lmFit(values, means), contrasts = contrasts),
    mixRankMany(limma::eBayes(limma::lmFit(values, model.matrix(~dose, doses))))
  )
  for (way in ways) {
    expect_identical(sub("dose", "", names(way)), c("low", "high"))
    expect_equal(mixWide(way, "effect"), limma_effects, tolerance = 1e-6, ignore_attr = TRUE)
  }
})

test_that("each comparison is an ordinary result", {
  expect_true(S4Vectors::metadata(results)$joint)
  expect_equal(mixRerank(results$high, direction = "up")$pm, results$high$pm)
  expect_equal(mixWide(results)[, "low"], stats::setNames(results$low$pm, rownames(values)), tolerance = 1e-4)
  expect_identical(as.vector(table(mixStack(results)$comparison)), c(400L, 400L))
  expect_identical(readChar(mixPlot(results$low, "heatmap", file = tempfile(fileext = ".pdf")), 4), "%PDF")
  apart <- mixRankMany(values, doses$dose, reference = "none", groups = "high", joint = FALSE)
  expect_same_table(apart$high, mixRank(values, doses$dose, case = "high", reference = "none"))
})

test_that("the questions across comparisons find the planted genes", {
  stored <- unserialize(serialize(results, NULL))
  expect_setequal(rownames(mixShared(stored))[1:20], paste0("g", 1:20))
  expect_setequal(rownames(mixSpecific(stored, "high"))[1:10], paste0("g", 21:30))
  expect_setequal(rownames(mixAnywhere(stored))[1:30], paste0("g", 1:30))
  expect_error(mixSpecific(stored, "absent"), "no comparison 'absent'", class = "mixrankInputError")
})

test_that("strata are compared within, under a formula too", {
  treated <- droplevels(doses[doses$dose != "low", ])
  within <- mixRankMany(values[, rownames(treated)], "dose", samples = treated, within = "tissue")
  expect_identical(names(within), c("liver", "lung"))
  expect_identical(S4Vectors::metadata(within$lung)$comparison$reference, "none")
  designed <- mixRankMany(values[, rownames(treated)], ~ tissue + dose, samples = treated, within = "tissue",
    contrast = c("dose", "high", "none")
  )
  expect_equal(mixWide(designed, "effect"), mixWide(within, "effect"))
})

test_that("a list of studies is joined by gene", {
  liver <- Biobase::ExpressionSet(values[, 1:12], Biobase::AnnotatedDataFrame(doses[1:12, ]))
  lung <- SummarizedExperiment::SummarizedExperiment(values[400:2, 13:24], colData = doses[13:24, ])
  ranked <- function(studies) mixRankMany(studies, "dose", case = "high", reference = "none")
  expect_warning(both <- ranked(list(liver = liver, lung = lung)), class = "mixrankSetAsideWarning")
  alone <- mixRank(lung, "dose", case = "high", reference = "none")
  expect_equal(both$lung[rownames(alone), "effect"], alone$effect)
  expect_identical(is.na(mixWide(both)["g1", ]), c(liver = FALSE, lung = TRUE))
  mixed <- suppressWarnings(ranked(list(liver = liver, lung = alone)))
  expect_equal(mixWide(mixed, "effect"), mixWide(both, "effect"))
  own <- mixStudy(SummarizedExperiment::assay(lung), toupper(lung$dose), case = "HIGH", reference = "NONE")
  expect_equal(mixWide(suppressWarnings(ranked(list(liver = liver, lung = own)))), mixWide(both))
  expect_error(ranked(list(liver, lung)), "own name", class = "mixrankInputError")
  expect_error(ranked(list(liver = liver, lung = values)), "^Study 'lung'", class = "mixrankInputError")
})

test_that("the whole list is plotted, saved and reported", {
  for (type in c("effects_heatmap", "sharing")) {
    expect_identical(readChar(mixPlot(results, type, file = tempfile(fileext = ".pdf")), 4), "%PDF")
  }
  parts <- utils::unzip(mixSave(results, tempfile(fileext = ".xlsx")), list = TRUE)$Name
  expect_gt(sum(startsWith(parts, "xl/worksheets/sheet")), 2)
  page <- readLines(mixReport(results, tempfile(fileext = ".html")), warn = FALSE)
  expect_true(any(grepl(paste0(">", rownames(mixShared(results))[1], "<"), page, fixed = TRUE)))
})

test_that("one result and many are not mistaken for each other", {
  expect_error(mixTop(results), "Choose one comparison", class = "mixrankInputError")
  expect_error(mixShared(results$low), "mixRankMany", class = "mixrankInputError")
  expect_error(mixRank(values, means, contrast = contrasts), "mixRankMany", class = "mixrankInputError")
})
