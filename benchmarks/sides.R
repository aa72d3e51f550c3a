# The R sides of benchmarks/speed.py: Rscript sides.R SIDE ARGUMENT...
# Each prints its best time in seconds, and exits with 3 if a package is missing.
need <- function(...) {
  for (package in c(...)) if (!suppressMessages(requireNamespace(package, quietly = TRUE))) quit(status = 3)
}

best_time <- function(call) {
  times <- numeric()
  while (length(times) < 7 && sum(times) < (if (length(times) < 2) 5 else 1.5)) {
    times <- c(times, system.time(call())[["elapsed"]])
  }
  cat("\nseconds ", min(times), "\n", sep = "")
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

libraries <- function(values, design) {
  counts <- edgeR::DGEList(values)
  edgeR::calcNormFactors(counts[edgeR::filterByExpr(counts, design), , keep.lib.sizes = FALSE])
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
    best_time(function() limma_table(limma::voom(libraries(study$values, design), design), design))
  },
  voom_lm_fit = function(folder) {
    need("limma", "edgeR", "statmod")
    study <- read_study(folder)
    design <- model.matrix(~ time + group, study$samples)
    best_time(function() {
      counts <- libraries(study$values, design)
      fit <- edgeR::voomLmFit(counts, design, block = study$samples$subject, sample.weights = TRUE)
      limma::topTable(limma::eBayes(fit), ncol(design), number = Inf)
    })
  },
  mashr = function(folder) {
    need("mashr")
    read <- function(name) as.matrix(read.delim(file.path(folder, name)))
    data <- mashr::mash_set_data(read("estimate.tsv"), read("se.tsv"))
    best_time(function() {
      strong <- order(-apply(abs(data$Bhat / data$Shat), 1, max))[1:300]
      learnt <- mashr::cov_ed(data, mashr::cov_pca(data, 3, subset = strong), subset = strong)
      mashr::mash(data, c(mashr::cov_canonical(data), learnt), verbose = FALSE)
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
    rank <- function() mixrank::mixRank(eset, "group", reference = "control")
    rank() # The first call starts Python.
    best_time(rank)
  },
  save_eset = function(folder) {
    need("Biobase")
    study <- read_study(folder)
    eset <- Biobase::ExpressionSet(study$values, Biobase::AnnotatedDataFrame(study$samples))
    best_time(function() saveRDS(eset, file.path(folder, "eset.rds"), compress = FALSE))
  }
)

arguments <- commandArgs(trailingOnly = TRUE)
invisible(do.call(sides[[arguments[1]]], as.list(arguments[-1])))
