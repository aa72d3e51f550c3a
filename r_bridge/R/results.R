#' The top of a ranking, and the same fit in another order
#'
#' `mixTop()` gives the first `n` genes, best first. `mixRerank()` changes the list length, direction or order
#' with no new fit.
#'
#' @param x A result of [mixRank()]. `mixRerank()` uses all of its genes, even after rows have been selected.
#' @param n The number of genes.
#' @param k,direction,by As in [mixRank()]. `NULL` keeps the ranking's own.
#' @return A [S4Vectors::DataFrame], as from [mixRank()].
#' @examples
#' set.seed(1)
#' genes <- data.frame(error = runif(500, 0.5, 1))
#' genes$beta <- rnorm(500, sd = 1.5) + rnorm(500, sd = genes$error)
#' result <- mixRank(genes, estimate = "beta", se = "error")
#' mixTop(result, 3)
#' mixTop(mixRerank(result, direction = "down", by = "rpm"), 3)
#' @export
mixTop <- function(x, n = 30L) {
  own_state(x, "DataFrame")
  x[utils::head(order(x[["rank"]], na.last = NA), n), ]
}

#' @rdname mixTop
#' @export
mixRerank <- function(x, k = NULL, direction = NULL, by = NULL) {
  core()$ranking_frame(ask(stored_state(x), "rerank", list(k = k, direction = direction, by = by)))
}

#' How sure is a ranking?
#'
#' `mixConfident()` gives the longest list in which at most a share of the signs is expected to be wrong.
#' `mixProbExceeds()` gives each gene's probability that its true effect exceeds a size, in the ranked direction.
#' `mixExpectedHits()` gives the expected number of true top-`k` genes in a list. `mixSamples()` lists the samples,
#' each with its group, its weight, and a flag that names any doubt.
#'
#' @param x A result of [mixRank()]. `mixConfident()` and `mixExpectedHits()` use all of its genes, even after rows
#'   have been selected.
#' @param false_sign_rate The share of wrong signs to allow; 0.05 by default.
#' @param size An effect, such as a log2 fold change.
#' @param genes Gene names, rows of the result, or the length of a list taken from the top; `k` by default.
#' @return For `mixConfident()`, rows of the result, best first. For `mixProbExceeds()`, a number for each row of
#'   `x`. For `mixExpectedHits()`, one number. For `mixSamples()`, a data.frame, or `NULL` if the input had no
#'   samples.
#' @examples
#' set.seed(1)
#' genes <- data.frame(error = runif(500, 0.5, 1))
#' genes$beta <- rnorm(500, sd = 1.5) + rnorm(500, sd = genes$error)
#' result <- mixRank(genes, estimate = "beta", se = "error", k = 30)
#' nrow(mixConfident(result, 0.01))
#' result$over_one <- mixProbExceeds(result, 1)
#' mixExpectedHits(result, 10)
#' @export
mixConfident <- function(x, false_sign_rate = NULL) {
  result <- as_gene_frame(ask(stored_state(x), "confident", list(false_sign_rate = false_sign_rate)))
  S4Vectors::metadata(result) <- S4Vectors::metadata(x)
  result
}

#' @rdname mixConfident
#' @export
mixProbExceeds <- function(x, size) {
  state <- stored_state(x)
  stats::setNames(ask(state, "prob_exceeds", list(size = size))[stored_rows(x, state$table)], rownames(x))
}

#' @rdname mixConfident
#' @export
mixExpectedHits <- function(x, genes = NULL) {
  state <- stored_state(x)
  if (inherits(genes, "DataFrame")) {
    genes <- row.names(state$table)[stored_rows(genes, state$table)]
    # Genes without names go by their rows.
    genes <- as.list(if (.row_names_info(state$table) < 0L) as.integer(genes) else genes)
  }
  ask(state, "expected_hits", list(genes = unname(genes)))
}

#' @rdname mixConfident
#' @export
mixSamples <- function(x) {
  own_state(x, "DataFrame")
  S4Vectors::metadata(x)[["samples"]]
}

#' What would a larger study give?
#'
#' Predicts, from this study's own effects and noise, what another number of samples would find.
#'
#' @param x A result of [mixRank()].
#' @param sizes Numbers of samples a group.
#' @param n The present number of samples a group. A result table needs it.
#' @param seed The seed of the simulation, which is fixed by default. R's own seed plays no part.
#' @return A data.frame with a row for each size: `samples`; `hits`, the expected number of true top-`k` genes in
#'   the list; and `confident`, the expected number of confident genes. Each has a range, from `_low` to `_high`.
#' @examples
#' set.seed(1)
#' genes <- data.frame(error = runif(500, 0.5, 1))
#' genes$beta <- rnorm(500, sd = 1.5) + rnorm(500, sd = genes$error)
#' mixPlan(mixRank(genes, estimate = "beta", se = "error", k = 30), c(10, 20), n = 5)
#' @export
mixPlan <- function(x, sizes, n = NULL, seed = NULL) {
  table <- ask(stored_state(x), "plan", list(sizes = as.list(unname(sizes)), n = n, seed = seed))$table
  data.frame(samples = as.integer(row.names(table)), table, row.names = NULL)
}
