# How to get the numbers out of each R class. The R package and the rpy2 route both run this file;
# inputs.py reads what it returns. Nothing here is statistics.

refuse <- function(...) stop(errorCondition(paste0(...), class = c("mixrankInputError", "mixrankError")))

quoted <- function(names) paste0("'", names, "'", collapse = ", ")

# Everything that Python needs to estimate effects: the object, and the options that say how to read it.
extract_input <- function(x, options) {
  load_package_of(x)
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
  list(
    kind = "fit",
    coefficients = extract_frame(as.matrix(fit[["coefficients"]])),
    unscaled = extract_frame(as.matrix(fit[["stdev.unscaled"]])),
    moderated = moderated,
    sigma = as.double(if (moderated) sqrt(fit[["s2.post"]]) else fit[["sigma"]]),
    df = as.double(fit[[if (moderated) "df.total" else "df.residual"]]),
    mean = unname(fit[["Amean"]]),
    genes = extract_frame(fit[["genes"]]),
    n_samples = nrow(fit[["design"]])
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
  list(kind = "table", value = extract_frame(results), label = label)
}

extract_edger_test <- function(test) {
  table <- test[["table"]]
  genes <- test[["genes"]]
  columns <- c(if (!is.null(genes)) extract_frame(genes), table)
  label <- if (length(test[["comparison"]]) == 1L) as.character(test[["comparison"]])
  list(kind = "table", value = plain_frame(columns, nrow(table), row.names(table)), label = label)
}

# Containers ---------------------------------------------------------------------------------------

# Any container as one list: its `assays`, and what else it knows.
open_container <- function(x) {
  if (inherits(x, "ExpressionSet")) {
    names <- union("exprs", Biobase::assayDataElementNames(x))
    assays <- lapply(stats::setNames(nm = names), Biobase::assayDataElement, object = x)
    list(assays = assays, samples = Biobase::pData(x), genes = Biobase::fData(x), weights = assays[["weights"]])
  } else if (inherits(x, "SummarizedExperiment")) {
    open_experiment(x)
  } else if (inherits(x, "DGEList")) {
    open_dge_list(x)
  } else if (inherits(x, "EList")) {
    values <- as.matrix(x[["E"]])
    list(
      assays = list(E = values), samples = x[["targets"]], genes = x[["genes"]], design = x[["design"]], scale = "log",
      weights = if (!is.null(x[["weights"]])) limma::asMatrixWeights(x[["weights"]], dim(values))
    )
  } else if (is.matrix(x) || inherits(x, c("Matrix", "DelayedMatrix"))) {
    list(assays = list(values = x))
  } else {
    refuse(
      "Cannot rank an R ", class(x)[1L], ". Pass a matrix, an ExpressionSet, a SummarizedExperiment, a ",
      "SingleCellExperiment, a DGEList, a normalised EList, a limma fit, or the results of DESeq2 or edgeR."
    )
  }
}

open_experiment <- function(x) {
  assays <- as.list(SummarizedExperiment::assays(x))
  if (length(assays) == 0L) {
    refuse("This ", class(x), " holds no assay. Add the counts or the log expression.")
  }
  if (is.null(names(assays))) {
    names(assays) <- seq_along(assays)
  }
  # rowData() fails on a missing name.
  rownames(x) <- NULL
  container <- list(
    assays = assays, cells = inherits(x, "SingleCellExperiment"),
    samples = SummarizedExperiment::colData(x), genes = SummarizedExperiment::rowData(x)
  )
  if (container$cells) {
    container$embeddings <- as.list(SingleCellExperiment::reducedDims(x))
  }
  if (inherits(x, "DESeqDataSet")) {
    # DESeq() leaves its own estimates among the genes' annotations.
    estimates <- which(S4Vectors::mcols(container$genes)$type %in% c("intermediate", "results"))
    container$genes <- container$genes[setdiff(seq_along(container$genes), estimates)]
    container$design <- DESeq2::design(x)
    container$size_factors <- unname(DESeq2::sizeFactors(x))
    container$scale <- "counts"
    if (any(c("normalizationFactors", "avgTxLength") %in% names(assays))) {
      container$offsets <- "results(dds)"
    }
  }
  container
}

open_dge_list <- function(x) {
  samples <- x[["samples"]]
  # Until calcNormFactors() has run the factors are all 1, and mixrank normalises as it would a matrix.
  normalised <- any(samples$norm.factors != 1)
  list(
    assays = list(counts = x[["counts"]]), samples = samples, genes = x[["genes"]], scale = "counts",
    design = x[["design"]], group = "group",
    library_sizes = if (normalised) samples$lib.size * samples$norm.factors,
    offsets = if (!is.null(x[["offset"]])) "the result of glmQLFTest()"
  )
}

extract_study <- function(container, layer, pseudobulk) {
  if (!is.null(container[["offsets"]])) {
    refuse("mixrank cannot use these counts' offsets for each gene and sample. Pass ", container$offsets, ".")
  }
  cells <- isTRUE(container[["cells"]])
  preferred <- if (pseudobulk) "counts" else if (cells) c("logcounts", "counts")
  chosen <- choose_assay(names(container$assays), layer, preferred)
  values <- container$assays[[chosen]]
  axes <- extract_axes(container, values)
  # What a container says of its scale, weights and normalisation holds for its first assay only.
  stated <- if (chosen == 1L) container[intersect(c("scale", "library_sizes", "size_factors"), names(container))]
  weights <- if (chosen == 1L) container[["weights"]]
  c(stated, axes, list(
    kind = if (cells || pseudobulk) "cells" else "study",
    values = extract_matrix(values),
    weights = if (!is.null(weights)) extract_matrix(weights),
    layer = names(container$assays)[chosen],
    n_layers = length(container$assays),
    design = extract_option(container[["design"]], axes$samples),
    group = container[["group"]]
  ))
}

# The position of the assay asked for, or else of the first preferred one, or else 1.
choose_assay <- function(names, asked, preferred) {
  if (is.null(asked)) {
    asked <- c(intersect(preferred, names), names)[1L]
  }
  position <- match(asked, if (is.numeric(asked)) seq_along(names) else names)
  if (length(position) != 1L || is.na(position)) {
    refuse("There is no assay ", quoted(asked), ". The assays are ", quoted(names), ".")
  }
  position
}

# The whole of a container, for AnnData.
extract_container <- function(x) {
  load_package_of(x)
  if (!inherits(x, c("ExpressionSet", "SummarizedExperiment"))) {
    refuse("Cannot convert an R ", class(x)[1L], ". Pass an ExpressionSet or a SummarizedExperiment.")
  }
  container <- open_container(x)
  c(extract_axes(container, container$assays[[1L]]), list(
    assays = lapply(container$assays, extract_matrix),
    embeddings = lapply(container[["embeddings"]], function(embedding) extract_matrix(as.matrix(embedding)))
  ))
}

extract_axes <- function(container, values) {
  list(
    gene_names = rownames(values), sample_names = colnames(values),
    genes = extract_frame(container[["genes"]]), samples = extract_frame(container[["samples"]])
  )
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
