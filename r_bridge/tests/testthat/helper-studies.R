set.seed(1)
sheet <- data.frame(
  condition = factor(rep(c("untreated", "drug"), 6), c("untreated", "drug")),
  batch = rep(1:3, each = 4), age.years = sample(20:70, 12), row.names = paste0("s", 1:12)
)
logs <- matrix(rnorm(3600, 8, runif(300, 0.3, 1)), 300, dimnames = list(paste0("g", 1:300), rownames(sheet)))
logs[1:40, ] <- logs[1:40, ] + outer(rnorm(40, 0, 2), sheet$condition == "drug")
counts <- matrix(rpois(3600, 2^logs), 300, dimnames = dimnames(logs))

expect_same_table <- function(result, expected) {
  # Cells add the shares that express each gene.
  result <- result[setdiff(names(result), c("pct_case", "pct_reference"))]
  testthat::expect_equal(as.data.frame(result), as.data.frame(expected), tolerance = 1e-6)
}
