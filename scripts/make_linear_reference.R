# Writes simulated studies, and what limma, edgeR and lme4 make of them, for
# tests/inputs/matrix/test_reference.py.
# Run from the repository's root: Rscript scripts/make_linear_reference.R [folder]

suppressPackageStartupMessages(library(edgeR))
folder <- c(commandArgs(trailingOnly = TRUE), "tests/inputs/matrix/reference")[1]
dir.create(folder, showWarnings = FALSE)
keep <- function(table, name) {
  write.csv(table, file.path(folder, paste0(name, ".csv")), quote = FALSE, na = "")
}
digest <- function(fit, coef) {
  signif(cbind(
    estimate = fit$coefficients[, coef], se = fit$stdev.unscaled[, coef] * fit$sigma,
    unscaled_se = fit$stdev.unscaled[, coef], df = fit$df.residual, mean = fit$Amean
  ), 8)
}

set.seed(2010)
n <- 18
samples <- data.frame(
  condition = rep(c("control", "treated"), 9), pair = rep(1:9, each = 2), batch = rep(1:3, 6),
  genotype = rep(c("ko", "wt"), c(8, 10)), age = round(runif(n, 20, 70), 1), row.names = paste0("s", 1:n)
)
treated <- samples$condition == "treated"
named <- function(values) `dimnames<-`(values, list(paste0("g", seq_len(nrow(values))), rownames(samples)))
keep(samples, "samples")

genes <- 60
logs <- named(round(8 + matrix(rnorm(genes * n), genes) + outer(rnorm(genes), treated), 2))
logs[21:genes, ][runif(40 * n) < 0.15] <- NA
keep(logs, "logs")
cases <- list(
  groups = list(~condition, "conditiontreated"),
  adjusted = list(~ factor(batch) + age + condition, "conditiontreated"),
  paired = list(~ factor(pair) + condition, "conditiontreated"),
  slope = list(~ condition + age, "age"),
  interaction = list(~ genotype * condition, "genotypewt:conditiontreated")
)
for (name in names(cases)) {
  fit <- suppressWarnings(lmFit(logs, model.matrix(cases[[name]][[1]], samples)))
  keep(digest(fit, cases[[name]][[2]]), paste0("limma_", name))
}

# A tenth of the genes go up with treatment, so that library totals mislead.
genes <- 800
change <- outer(ifelse(seq_len(genes) %% 10 == 0, runif(genes, 0.5, 2.5), 0), treated)
batches <- matrix(rnorm(genes * 3, sd = 0.3), genes)[, samples$batch]
expected <- outer(rlnorm(genes, 4, 1.8), runif(n, 0.5, 2)) * 2^(change + batches)
counts <- named(matrix(rnbinom(genes * n, mu = expected, size = 15), genes))
keep(counts, "counts")

study <- calcNormFactors(DGEList(counts[rowSums(counts) >= 10, ]))
design <- model.matrix(~ factor(batch) + condition, samples)
quasi <- glmQLFit(estimateDisp(study, design), design)
tested <- glmQLFTest(quasi, 4)$table
tested$t <- sign(tested$logFC) * sqrt(pmax(tested$F, 0))
keep(signif(tested[c("logFC", "t")], 4), "edger_batch")

# Subjects with one to three samples. The arm differs between subjects, and the visit within them.
visits <- c(3, 3, 2, 2, 1, 3, 3, 2, 2, 1)
subject <- rep(seq_along(visits), visits)
repeated <- data.frame(
  subject = paste0("p", subject), arm = ifelse(subject > 5, "drug", "placebo"),
  visit = ifelse(sequence(visits) > 1, "later", "first"), row.names = paste0("r", seq_along(subject))
)
keep(repeated, "repeated_samples")
genes <- 150
own <- matrix(rnorm(genes * length(visits)), genes)[, subject] * rlnorm(genes, 0, 0.4)
logs <- round(8 + own + matrix(rnorm(genes * length(subject)), genes), 2)
dimnames(logs) <- list(paste0("g", seq_len(genes)), rownames(repeated))
keep(logs, "repeated_logs")
design <- model.matrix(~ arm + visit, repeated)
correlation <- duplicateCorrelation(logs, design, block = subject)$consensus.correlation
fit <- lmFit(logs, design, block = subject, correlation = correlation)
terms <- c(arm = "armplacebo", visit = "visitlater")
mixed <- lapply(asplit(logs, 1), function(y) {
  suppressMessages(lme4::lmer(y ~ arm + visit + (1 | subject), repeated))
})
for (name in names(terms)) {
  shared <- cbind(digest(fit, terms[[name]])[, 1:2], correlation = signif(correlation, 8))
  keep(shared, paste0("limma_block_", name))
  keep(signif(t(sapply(mixed, function(one) {
    found <- coef(summary(one))[terms[[name]], ]
    c(estimate = found[[1]], se = found[[2]], ratio = lme4::getME(one, "theta")[[1]]^2)
  })), 8), paste0("lme4_", name))
}

packages <- c("limma", "edgeR", "lme4")
versions <- paste(packages, sapply(packages, function(name) format(packageVersion(name))))
writeLines(c(R.version.string, versions), file.path(folder, "versions.txt"))
