#' Rank genes in several comparisons at once
#'
#' Each comparison learns from the others how effects are shared, and is an ordinary result of [mixRank()].
#' `mixStudy()` pairs one study of a list with the arguments that say how to read it.
#'
#' @param x Anything that [mixRank()] takes; a result table with its comparisons stacked; or a named list of
#'   separate studies, which are joined by gene. The other arguments apply to every study of a list; where they
#'   differ, give each its own with `mixStudy()`. Of a limma fit, every coefficient but the intercept is ranked,
#'   unless `coef` or `contrasts` chooses.
#' @param group One label for each sample, the name of a column of the samples, or a `design`. Every group is
#'   compared with `reference`.
#' @param ... How to read `x`, as in [mixRank()]. `coef` may name several coefficients.
#' @param within A column of the samples, such as the tissue: compare within each of its levels. For a stacked table,
#'   the column that names the comparisons.
#' @param contrasts A contrast matrix, as from [limma::makeContrasts()], or a named list of contrasts.
#' @param groups The groups to compare with the reference, if not all.
#' @param joint `FALSE` ranks each comparison on its own. So does any `prior` but the default.
#' @inheritParams mixRank
#' @return A [S4Vectors::SimpleList] with a result for each comparison, by name. `metadata()` holds a `summary` to
#'   pass to `cat()`, and the comparisons that were `skipped`, with the reasons.
#' @seealso [mixShared()] for questions across the comparisons. [mixPlot()], [mixReport()] and [mixSave()] take the
#'   whole list, or one comparison.
#' @examples
#' set.seed(1)
#' drug <- rep(c("vehicle", "low", "high"), each = 4)
#' values <- matrix(rnorm(12000, mean = 8), 1000, dimnames = list(paste0("gene", 1:1000), NULL))
#' values[1:50, ] <- values[1:50, ] + outer(rnorm(50, sd = 3), c(vehicle = 0, low = 0.5, high = 1)[drug])
#'
#' results <- mixRankMany(values, drug, reference = "vehicle")
#' cat(S4Vectors::metadata(results)$summary)
#' mixTop(results$high, 3)
#' head(mixShared(results), 3)
#' head(mixWide(results, "pm"), 3)
#' @export
mixRankMany <- function(x, group = NULL, ..., within = NULL, contrasts = NULL, groups = NULL, joint = NULL,
                        prior = NULL, direction = NULL, by = NULL, k = NULL, proportions = NULL) {
  settings <- model_settings(prior, joint = joint, direction = direction, by = by, k = k, proportions = proportions)
  several <- list(within = within, contrasts = contrasts, groups = groups)
  if (!is_list_of_studies(x)) {
    extracted <- extract_call(x, group = group, ..., within = within, contrasts = contrasts, groups = groups)
    return(core()$rankings_list(call_core("rank_many", extracted = extracted, settings = settings)))
  }
  if (length(x) == 0L || sum(nzchar(unique(names(x)))) < length(x)) {
    refuse("Give each study of the list its own name, as in list(first = ..., second = ...).")
  }
  studies <- lapply(x, function(study) {
    if (inherits(study, "mixStudy")) {
      unclass(study)
    } else if (inherits(study, "DataFrame") && !is.null(S4Vectors::metadata(study)[["state"]])) {
      list(state = stored_state(study))
    } else {
      extract_call(study, group = group, ...)
    }
  })
  core()$rankings_list(call_core("rank_studies", studies = studies, settings = c(settings, several)))
}

#' @rdname mixRankMany
#' @export
mixStudy <- function(x, group = NULL, ...) structure(extract_call(x, group = group, ...), class = "mixStudy")

is_list_of_studies <- function(x) {
  plain <- is.list(x) && !is.object(x) && !core()$is_tximport(x)
  plain || (inherits(x, "SimpleList") && !inherits(x, "DataFrame"))
}

#' Questions across several comparisons
#'
#' `mixShared()` ranks the genes that change the same way in most comparisons, which for separate studies is their
#' meta-analysis. `mixSpecific()` ranks those that change more in one comparison than in any other, and
#' `mixAnywhere()` those that change in any. `mixWide()` and `mixStack()` put the comparisons' tables together.
#'
#' @param x A result of [mixRankMany()]. All of its comparisons are used, even after some have been selected.
#' @param name One comparison.
#' @param column A column of the comparisons' tables; `"pm"` by default.
#' @param at_least In how many comparisons a gene must change the same way; by default, in more than half.
#' @return For the three questions, a [S4Vectors::DataFrame] of genes, best first. `pm` is the effect that
#'   answers the question, `error_prob` bounds the probability that the answer is false for that gene, and `svalue`
#'   is the mean of that over all genes at least as sure.
#'
#'   For `mixWide()`, a genes x comparisons matrix. For `mixStack()`, one `DataFrame` with a column `comparison`.
#' @seealso [mixRankMany()], for an example.
#' @export
mixShared <- function(x, at_least = NULL) as_gene_frame(ask_many(x, "shared", list(at_least = at_least)))

#' @rdname mixShared
#' @export
mixSpecific <- function(x, name) as_gene_frame(ask_many(x, "specific", list(name = name)))

#' @rdname mixShared
#' @export
mixAnywhere <- function(x) as_gene_frame(ask_many(x, "anywhere", list()))

#' @rdname mixShared
#' @export
mixWide <- function(x, column = NULL) as.matrix(as_gene_frame(ask_many(x, "wide", list(column = column))))

#' @rdname mixShared
#' @export
mixStack <- function(x) as_gene_frame(ask_many(x, "table", list()))
