#' Rank genes by the posterior of their effects
#'
#' Learns the distribution of true effects from all genes at once, ranks each gene by its posterior, and says
#' how sure the ranking is. Pass all genes, not a selection.
#'
#' @param x A genes x samples matrix or data.frame of logs or counts; tximport's list; an `ExpressionSet`,
#'   `SummarizedExperiment`, `DESeqDataSet`, `SingleCellExperiment`, `DGEList` or `EList`; a limma fit, before or
#'   after `eBayes()`; `DESeqResults`, an edgeR test, or a data.frame of results; an AnnData held through
#'   reticulate; or the path of a file.
#' @param group One label for each sample, the name of a column of the samples, or a `design`.
#' @param ... How to read `x`:
#'   \describe{
#'     \item{`reference`, `case`}{The two groups to compare. Effects are `case` minus `reference`. The first
#'       level of a factor with two levels is its reference.}
#'     \item{`samples`}{A data.frame with one row for each sample, joined to a matrix by sample name.}
#'     \item{`covariates`}{Columns of the samples to adjust for.}
#'     \item{`design`}{A one-sided formula, which may hold `(1 | subject)`, or a model matrix.}
#'     \item{`block`}{For repeated measures: the column that names the subjects, or a subject for each sample.}
#'     \item{`contrast`}{What to rank in the design: `c("condition", "treated", "control")`, or a weight for each
#'       coefficient.}
#'     \item{`coef`}{One coefficient of the design or of a limma fit, by name or number.}
#'     \item{`scale`}{`"log"`, `"counts"` or `"linear"`, where the values do not show it.}
#'     \item{`normalize`, `sample_weights`}{`FALSE` takes the values as they are, or every sample as equally good.}
#'     \item{`columns`}{Which family of columns to read, where a table has several for each sample.}
#'     \item{`assay`}{The assay to read, by name or number; for an AnnData, the layer.}
#'     \item{`sample`}{The column that names biological replicates. Cells are summed within them.}
#'     \item{`estimate`, `se`, `df`}{The columns of a result table of no known kind.}
#'   }
#' @param prior `"adaptive"` (the default); `"noma"`, the model of Noma et al. (2010); `"normal"`, that paper's
#'   unimodal comparator; or a prior to use as it is: `metadata(result)$prior`, or a list of `weights`, `means`
#'   and `sds`.
#' @param direction `"both"` ranks by absolute effect; `"up"` and `"down"` by effect in that direction. The default
#'   is `"up"` against `reference = "rest"`, and otherwise `"both"`.
#' @param by The score that the `rank` column follows: `"pm"` (the default), `"rpm"`, `"tpp"`, `"top_prob"`,
#'   `"ppde"`, or `"svalue"`, which puts the surest genes first.
#' @param k The list length that `tpp` and `top_prob` refer to; 100 by default.
#' @param proportions How `prior = "noma"` sets its mixing proportions: `"storey"` (the default), a fixed null
#'   share, `"free"`, or three pseudo-counts for null, up and down.
#'
#' @return A [S4Vectors::DataFrame] with one row for each gene, in input order. `mcols()` describes its columns.
#'   `metadata()` holds the `prior`, the `comparison`, the `samples`, and a `summary` to pass to `cat()`.
#'
#'   Genes that cannot be used keep their rows, with `NA`, and are counted in one warning of class
#'   `mixrankSetAsideWarning`. Input that cannot be ranked raises a `mixrankInputError`, and a missing Python a
#'   `mixrankPythonError` that says what to install.
#'
#' @references Noma H, Matsui S, Omori T, Sato T (2010). Bayesian ranking and selection methods using
#'   hierarchical mixture models in microarray studies. *Biostatistics* 11, 281-289.
#' @seealso [mixTop()], [mixConfident()], [mixPlot()], [mixRankMany()], and `vignette("mixrank")`.
#' @examples
#' set.seed(1)
#' group <- factor(rep(c("control", "treated"), each = 5))
#' values <- matrix(rnorm(10000, mean = 8), 1000, dimnames = list(paste0("gene", 1:1000), NULL))
#' values[1:50, group == "treated"] <- values[1:50, group == "treated"] + rnorm(50, sd = 2)
#'
#' result <- mixRank(values, group)
#' cat(S4Vectors::metadata(result)$summary)
#' mixTop(result, 5)
#'
#' # Two batches, each of which holds both groups.
#' batch <- factor(rep(1:2, 5))
#' adjusted <- mixRank(values, design = ~ batch + group, coef = "grouptreated")
#' @importFrom methods setGeneric setMethod
#' @export
setGeneric("mixRank", function(x, group = NULL, ...) standardGeneric("mixRank"), signature = "x")

# One method serves every class, since extract.R tells them apart for rpy2 as well.
#' @rdname mixRank
#' @export
setMethod("mixRank", "ANY", function(x, group = NULL, ..., prior = NULL, direction = NULL, by = NULL, k = NULL,
                                     proportions = NULL) {
  settings <- model_settings(prior, direction = direction, by = by, k = k, proportions = proportions)
  core()$ranking_frame(call_core("rank", extracted = extract_call(x, group = group, ...), settings = settings))
})

extract_call <- function(.data, ...) {
  options <- named_options(...)
  names(options)[names(options) == "assay"] <- "layer"
  if (is.character(.data) && length(.data) == 1L && grepl("[.]rds$", .data, ignore.case = TRUE)) {
    .data <- core()$read_rds(.data)
  }
  # The anndata package for R wraps the Python object.
  if (inherits(.data, "AnnDataR6")) {
    .data <- reticulate::r_to_py(.data)
  }
  core()$extract_input(.data, options)
}

# NULL leaves a setting to Python, so that no default is written twice.
model_settings <- function(prior, ...) {
  list(prior = if (is.list(prior) || inherits(prior, "DataFrame")) lapply(prior, unname) else prior, ...)
}

named_options <- function(...) {
  options <- list(...)
  if (sum(nzchar(names(options))) < length(options)) {
    refuse("Name every argument after the second, as in reference = \"control\".")
  }
  options
}
