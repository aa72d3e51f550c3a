# How to get the numbers out of each R class; extracted.py reads what this returns. Nothing here is statistics.
# The R package and rpy2 both run the R files of this folder, and each defines `refuse` to raise its own errors.

quoted <- function(names) paste0("'", names, "'", collapse = ", ")

# Everything that Python needs to estimate effects: the object, and the options that say how to read it.
extract_input <- function(x, options) {
  load_package_of(x)
  asked <- intersect(c("contrast", "contrasts"), names(Filter(Negate(is.null), options)))
  if (inherits(x, "MArrayLM") && length(asked) == 1L) {
    x <- apply_contrasts(x, options[[asked]])
    options[[asked]] <- NULL
  }
  if (inherits(x, "DESeqDataSet") && is.character(options[["coef"]])) {
    options$coef <- as_model_names(options[["coef"]], x)
  }
  data <- extract_object(x, options)
  group <- options[["group"]]
  # As in lmFit(), the second argument may be the design.
  is_design <- inherits(group, "formula") || (is.matrix(group) && is.numeric(group) && min(dim(group)) > 1L)
  if (is_design && is.null(options[["design"]])) {
    names(options)[names(options) == "group"] <- "design"
  }
  samples <- if (length(dim(options[["samples"]])) == 2L) extract_frame(options[["samples"]]) else data[["samples"]]
  list(data = data, options = lapply(options, extract_option, samples))
}

# DESeq() calls the coefficient conditionB "condition_B_vs_A".
as_model_names <- function(coef, dds) {
  if (!identical(attr(dds, "modelMatrixType"), "standard")) {
    return(coef)
  }
  names <- colnames(stats::model.matrix(DESeq2::design(dds), as.data.frame(SummarizedExperiment::colData(dds))))
  own <- DESeq2::resultsNames(dds)
  if (length(own) == length(names)) ifelse(coef %in% own, names[match(coef, own)], coef) else coef
}

read_rds <- function(path) {
  unreadable <- function(condition) {
    refuse("Cannot read ", path, ": ", conditionMessage(condition), ". Is it whole, and written by saveRDS()?")
  }
  if (!file.exists(path)) {
    refuse("There is no file ", path, ". Check the path.")
  }
  x <- tryCatch(readRDS(path), error = unreadable)
  load_package_of(x)
  if (!isS4(x) && !is.list(x) && is.null(dim(x))) {
    refuse(path, " holds an R ", class(x)[1L], ". Save a matrix, a container, a fit or a result table.")
  }
  x
}

extract_option <- function(value, samples) {
  if (inherits(value, "formula")) {
    extract_formula(value, samples)
  } else if (inherits(value, "python.builtin.object")) {
    value
  } else if (length(dim(value)) == 2L) {
    extract_frame(value)
  } else if (inherits(value, "Rle")) {
    S4Vectors::decode(value)
  } else {
    value
  }
}

extract_object <- function(x, options) {
  if (inherits(x, "python.builtin.object") || (is.character(x) && is.null(dim(x)) && length(x) == 1L)) {
    list(kind = "as is", value = x)
  } else if (inherits(x, "MArrayLM")) {
    extract_fit(x)
  } else if (inherits(x, "DESeqResults")) {
    extract_deseq_results(x)
  } else if (inherits(x, c("TopTags", "DGELRT", "DGEExact"))) {
    extract_edger_test(x)
  } else if (inherits(x, c("data.frame", "DataFrame"))) {
    list(kind = "table", value = extract_frame(x))
  } else {
    extract_study(open_container(x), options[["layer"]], pseudobulk = !is.null(options[["sample"]]))
  }
}

# An object read from a file arrives without the package that defines its class.
load_package_of <- function(x) {
  package <- attr(class(x), "package")
  known <- is.null(package) || package == ".GlobalEnv"
  if (!known && !suppressPackageStartupMessages(requireNamespace(package, quietly = TRUE))) {
    refuse("Reading this ", class(x), " needs the R package ", package, ". Install it.")
  }
}

# Results ------------------------------------------------------------------------------------------

extract_fit <- function(fit) {
  if (is.null(fit[["coefficients"]]) || is.null(fit[["stdev.unscaled"]]) || is.null(fit[["sigma"]])) {
    refuse("This limma fit lacks its coefficients or their standard errors. Pass what lmFit() or eBayes() returned.")
  }
  # contrasts.fit() drops `t` but keeps `s2.post`, so that is the mark of eBayes() and treat().
  moderated <- !is.null(fit[["s2.post"]])
  coefficients <- as.matrix(fit[["coefficients"]])
  # A mixed model from dream() has degrees of freedom for each gene and coefficient.
  for_each <- function(values) extract_matrix(matrix(as.double(values), nrow(coefficients), ncol(coefficients)))
  list(
    kind = "fit",
    coefficients = extract_frame(coefficients),
    unscaled = for_each(fit[["stdev.unscaled"]]),
    moderated = moderated,
    mixed = inherits(fit, "MArrayLM2"),
    sigma = for_each(if (moderated) sqrt(fit[["s2.post"]]) else fit[["sigma"]]),
    df = for_each(fit[[if (moderated) "df.total" else "df.residual"]]),
    covariance = extract_frame(fit[["cov.coefficients"]]),
    mean = unname(fit[["Amean"]]),
    genes = extract_frame(fit[["genes"]]),
    n_samples = nrow(fit[["design"]])
  )
}

apply_contrasts <- function(fit, contrasts) {
  if (inherits(fit, "MArrayLM2")) {
    refuse("A fit from dream() takes its contrasts as `L` when it is made. Then choose among them with `coef`.")
  }
  if (!is.numeric(contrasts)) {
    refuse("The contrasts of a limma fit must be numbers, as from makeContrasts(), and an R object.")
  }
  weights <- as.matrix(contrasts)
  names <- colnames(fit[["coefficients"]])
  rows <- match(sub("^Intercept$", "(Intercept)", rownames(weights)), names)
  if (length(rows) > 0L && !anyNA(rows) && !anyDuplicated(rows)) {
    named <- weights
    weights <- matrix(0, length(names), ncol(named), dimnames = list(names, colnames(named)))
    weights[rows, ] <- named
  }
  withCallingHandlers(
    limma::contrasts.fit(fit, weights),
    error = function(condition) refuse(conditionMessage(condition), ". The coefficients are ", quoted(names), ".")
  )
}

extract_deseq_results <- function(results) {
  descriptions <- S4Vectors::mcols(results)$description
  effect <- grep("^log2 fold change", descriptions, value = TRUE)
  if (any(DESeq2::priorInfo(results)$type != "none") || any(grepl("^log2 fold change \\((MAP|MMSE)\\)", effect))) {
    refuse(
      "These DESeq2 results are already shrunk, so lfcSE is not a standard error. ",
      "Pass results(dds), without lfcShrink() or betaPrior = TRUE."
    )
  }
  label <- if (length(effect) == 1L) sub("^[^:]*: ", "", effect)
  list(kind = "results", tool = "DESeq2", value = extract_frame(results), label = label)
}

extract_edger_test <- function(test) {
  table <- test[["table"]]
  genes <- test[["genes"]]
  columns <- c(if (!is.null(genes)) extract_frame(genes), table)
  label <- if (length(test[["comparison"]]) == 1L) as.character(test[["comparison"]])
  value <- plain_frame(columns, nrow(table), row.names(table))
  list(kind = "results", value = value, label = label, n_samples = nrow(test[["design"]]))
}

# Matrices and tables ------------------------------------------------------------------------------

# A sparse or delayed matrix may be too large to make dense.
extract_matrix <- function(x) {
  if (inherits(x, c("sparseMatrix", "DelayedMatrix"))) {
    loadNamespace("Matrix")
    x <- methods::as(methods::as(methods::as(x, "CsparseMatrix"), "generalMatrix"), "dMatrix")
    return(list(dim = dim(x), values = x@x, rows = x@i, starts = x@p))
  }
  x <- as.matrix(x)
  if (!is.numeric(x) && !is.logical(x)) {
    refuse("The matrix holds ", typeof(x), " values, not numbers. Leave out any annotation columns.")
  }
  list(dim = dim(x), values = as.vector(x))
}

# A data.frame, DataFrame or matrix as plain columns. Lists and nested tables are left out.
extract_frame <- function(x) {
  if (is.null(x)) {
    return(NULL)
  }
  if (is.null(dim(x))) {
    x <- data.frame(ID = x)
  }
  columns <- if (is.matrix(x)) lapply(seq_len(ncol(x)), function(j) x[, j]) else as.list(x)
  names(columns) <- if (is.null(colnames(x))) seq_along(columns) else colnames(x)
  columns <- lapply(columns, function(column) if (inherits(column, "Rle")) S4Vectors::decode(column) else column)
  plain <- vapply(columns, function(column) is.atomic(column) && length(column) == nrow(x), logical(1L))
  numbered <- is.data.frame(x) && .row_names_info(x) < 0L
  plain_frame(lapply(columns[plain], unname), nrow(x), if (!numbered) rownames(x))
}
