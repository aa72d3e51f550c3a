# The R sides of benchmarks/speed.py: Rscript sides.R SIDE ARGUMENT...
# Each prints its best time in seconds, and exits with 3 if a package is missing.
need <- function(...) {
  for (package in c(...)) if (!suppressMessages(requireNamespace(package, quietly = TRUE))) quit(status = 3)
}

best_time <- function(call, budget = 5) {
  times <- numeric()
  while (length(times) < 7 && sum(times) < budget) times <- c(times, system.time(call())[["elapsed"]])
  cat("\n", min(times), "\n", sep = "")
}

read_study <- function(folder) {
  list(
    values = as.matrix(read.delim(file.path(folder, "matrix.tsv"), row.names = 1)),
    samples = read.delim(file.path(folder, "samples.tsv"), row.names = 1, stringsAsFactors = TRUE)
  )
}

limma_table <- function(values, design) {
  limma::topTable(limma::eBayes(limma::lmFit(values, design), trend = TRUE), ncol(design), number = Inf)
}

sides <- list(
  ashr = function(file) {
    need("ashr")
    effects <- read.delim(file)
    best_time(function() ashr::ash(effects$estimate, effects$se, mixcompdist = "normal"))
  },
  limma = function(folder) {
    need("limma")
    study <- read_study(folder)
    best_time(function() limma_table(study$values, model.matrix(~group, study$samples)))
  },
  voom = function(folder) {
    need("limma", "edgeR")
    study <- read_study(folder)
    design <- model.matrix(~ batch + group, study$samples)
    best_time(function() {
      counts <- edgeR::DGEList(study$values)
      counts <- edgeR::calcNormFactors(counts[edgeR::filterByExpr(counts, design), , keep.lib.sizes = FALSE])
      limma_table(limma::voom(counts, design), design)
    })
  },
  limma_files = function(folder) {
    need("limma")
    study <- read_study(folder)
    table <- limma_table(study$values, model.matrix(~group, study$samples))
    write.table(table, file.path(folder, "limma.tsv"), sep = "\t", quote = FALSE)
  },
  mixrank = function(folder) {
    need("mixrank", "Biobase")
    study <- read_study(folder)
    eset <- Biobase::ExpressionSet(study$values, Biobase::AnnotatedDataFrame(study$samples))
    best_time(function() mixrank::mixRank(eset, "group", reference = "control"), budget = 10)
  },
  save_eset = function(folder) {
    need("Biobase")
    study <- read_study(folder)
    eset <- Biobase::ExpressionSet(study$values, Biobase::AnnotatedDataFrame(study$samples))
    best_time(function() saveRDS(eset, file.path(folder, "eset.rds"), compress = FALSE), budget = 1e-9)
  }
)

arguments <- commandArgs(trailingOnly = TRUE)
invisible(do.call(sides[[arguments[1]]], as.list(arguments[-1])))
