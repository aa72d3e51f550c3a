#' Plot a result, write its report, or save its table
#'
#' `mixPlot()` draws one of the Python package's plots on the current device, or writes it to a file.
#' `mixReport()` writes one self-contained web page for a colleague. `mixSave()` writes the table as csv, tsv, xlsx,
#' parquet, or rnk for GSEA, by the suffix of `file`.
#'
#' The report holds the samples' names and their values of the top genes, unless `hide_samples = TRUE`.
#'
#' @param x A result of [mixRank()] or [mixRankMany()]. Plots and the report use all of its genes, even after rows
#'   have been selected; `mixSave()` writes the selected rows.
#' @param type For one comparison: `"top_genes"` (the default), `"gene_values"`, `"heatmap"`, `"volcano"`,
#'   `"sample_map"`, `"plan"`, `"shrinkage"`, `"prior"`, `"fit_check"` or `"rpm_comparison"`. For several:
#'   `"effects_heatmap"` (the default) or `"sharing"`.
#' @param ... The arguments of Python's function. Plots of genes take `n`, the number of genes, and `labels`, the
#'   column to name them by, which may be one that you added to `x`. The report takes `hide_samples`. It and the plot
#'   `"plan"` take `sizes` and `n`, as [mixPlan()] does.
#' @param file The file to write. For a plot, its suffix chooses the format: png, pdf or svg.
#' @return `file`, invisibly.
#' @examples
#' set.seed(1)
#' genes <- data.frame(error = runif(500, 0.5, 1), row.names = paste0("gene", 1:500))
#' genes$beta <- rnorm(500, sd = 1.5) + rnorm(500, sd = genes$error)
#' result <- mixRank(genes, estimate = "beta", se = "error")
#' mixPlot(result, "top_genes", n = 10)
#' mixReport(result, tempfile(fileext = ".html"))
#' mixSave(mixConfident(result), tempfile(fileext = ".xlsx"))
#' @export
mixPlot <- function(x, type = NULL, ..., file = NULL) {
  state <- stored_state(x, c("DataFrame", "SimpleList"))
  options <- named_options(...)
  save <- function(path, inches = NULL) {
    call_core("plot", state = state, name = type, options = options, path = path.expand(path), inches = inches)
  }
  if (is.null(file)) {
    picture <- tempfile(fileext = ".png")
    on.exit(unlink(picture))
    save(picture, grDevices::dev.size("in"))
    grid::grid.newpage()
    grid::grid.raster(png::readPNG(picture, native = TRUE))
  } else {
    save(file)
  }
  invisible(file)
}

#' @rdname mixPlot
#' @export
mixReport <- function(x, file, ...) {
  state <- stored_state(x, c("DataFrame", "SimpleList"))
  call_core("report", state = state, path = path.expand(file), options = named_options(...))
  invisible(file)
}

#' @rdname mixPlot
#' @export
mixSave <- function(x, file) {
  state <- stored_state(x, c("DataFrame", "SimpleList"))
  rows <- if (inherits(x, "DataFrame")) stored_rows(x, state$table)
  selected <- !is.null(rows) && !identical(rows, seq_len(nrow(state$table)))
  call_core("save", state = state, rows = if (selected) rows[!is.na(rows)], path = path.expand(file))
  invisible(file)
}
