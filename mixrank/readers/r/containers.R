# How to open each class that holds a genes x samples matrix. containers.py reads what this returns.

# Any container as one list: its `assays`, and what else it knows. `offsets` are whole, on the log scale;
# `lengths` and `library_sizes` are each a part of one. All three hold only up to a constant.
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
  } else if (is_tximport(x)) {
    c(list(assays = x[intersect(c("counts", "abundance"), names(x))]), imported_counts(x, x[["length"]]))
  } else if (is.matrix(x) || inherits(x, c("Matrix", "DelayedMatrix"))) {
    list(assays = list(values = x))
  } else {
    refuse(
      "Cannot rank an R ", class(x)[1L], ". Pass a matrix, tximport's list, an ExpressionSet, a SummarizedExperiment, ",
      "a SingleCellExperiment, a DGEList, a normalised EList, a limma fit, or the results of DESeq2 or edgeR.",
      if (is.list(x) && !is.object(x)) " Several studies go to mixRankMany() as a list, or to rank_many as a dict."
    )
  }
}

is_tximport <- function(x) is.list(x) && all(c("counts", "countsFromAbundance") %in% names(x))

# Counts that tximport made from abundances are free of transcript length already.
imported_counts <- function(record, lengths) {
  list(scale = "counts", lengths = if (identical(record[["countsFromAbundance"]], "no")) lengths)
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
    c(container, list(embeddings = as.list(SingleCellExperiment::reducedDims(x))))
  } else if (inherits(x, "DESeqDataSet")) {
    open_deseq_data(x, container)
  } else if ("counts" %in% names(assays) && !is.null(S4Vectors::metadata(x)[["countsFromAbundance"]])) {
    container$assays <- assays[union("counts", names(assays))]
    c(container, imported_counts(S4Vectors::metadata(x), assays[["length"]]))
  } else {
    container
  }
}

open_deseq_data <- function(x, container) {
  # DESeq() leaves its own estimates among the genes' annotations.
  estimates <- which(S4Vectors::mcols(container$genes)$type %in% c("intermediate", "results"))
  container$genes <- container$genes[setdiff(seq_along(container$genes), estimates)]
  # Normalisation factors hold both the lengths and the size factors, and DESeq2 prefers them.
  factors <- container$assays[["normalizationFactors"]]
  normalisation <- if (is.null(factors)) {
    list(lengths = container$assays[["avgTxLength"]], library_sizes = unname(DESeq2::sizeFactors(x)))
  } else {
    list(offsets = log(factors))
  }
  known <- list(design = DESeq2::design(x), scale = "counts", weights = container$assays[["weights"]])
  c(container, known, normalisation)
}

open_dge_list <- function(x) {
  counts <- x[["counts"]]
  samples <- x[["samples"]]
  # Not `$`, which would take offset.prior for offset. Each may be stored as one row.
  whole <- function(name) if (!is.null(x[[name]])) edgeR::expandAsMatrix(x[[name]], dim(counts))
  # Library sizes start as the totals, and stay a little above them when weak genes are dropped. If that is all
  # and the factors are still 1, nobody has normalised these counts.
  share <- colSums(counts, na.rm = TRUE) / samples$lib.size
  untouched <- isTRUE(all(samples$norm.factors == 1 & share > 0.95 & share < 1 + 1e-6))
  normalisation <- if (is.null(x[["offset"]])) {
    list(
      lengths = if (!is.null(x[["offset.prior"]])) exp(whole("offset.prior")),
      library_sizes = if (!untouched) samples$lib.size * samples$norm.factors
    )
  } else {
    list(offsets = whole("offset"))
  }
  c(normalisation, list(
    assays = list(counts = counts), samples = samples, genes = x[["genes"]], scale = "counts",
    design = x[["design"]], group = "group", weights = whole("weights")
  ))
}

extract_study <- function(container, layer, pseudobulk) {
  cells <- isTRUE(container[["cells"]])
  preferred <- if (pseudobulk) "counts" else if (cells) c("logcounts", "counts")
  chosen <- choose_assay(names(container$assays), layer, preferred)
  values <- container$assays[[chosen]]
  axes <- extract_axes(container, values)
  # What a container says of its scale, weights and normalisation holds for its first assay only.
  stated <- if (chosen == 1L) Filter(Negate(is.null), container)
  matrices <- lapply(stated[intersect(c("weights", "offsets", "lengths"), names(stated))], as.matrix)
  c(stated[intersect(c("scale", "library_sizes"), names(stated))], axes, list(
    kind = if (cells || pseudobulk) "cells" else "study",
    values = extract_matrix(values),
    matrices = lapply(matrices, extract_matrix),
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
