"""The columns of mixrank's table, and what each means. `SCORES` are those that every format stores."""

SCORES = {
    "effect": "plain estimate of the effect, case minus reference",
    "se": "standard error of the estimate",
    "pvalue": "two-sided p-value of the estimate",
    "pm": "posterior mean of the effect",
    "pm_sd": "posterior standard deviation of the effect",
    "pm_low": "lower end of the effect's 95% interval",
    "pm_high": "upper end of the effect's 95% interval",
    "ppde": "posterior probability of being differential in the ranked direction",
    "lfsr": "probability that the sign is wrong or the effect is zero",
    "svalue": "mean lfsr of all genes at least as sure",
    "rpm": "rank posterior mean; larger is nearer the top",
    "tpp": "tail-area posterior probability for the top k",
    "top_prob": "probability of truly being in the top k",
    "rank_low": "best position in the 90% interval of the true position",
    "rank_high": "worst position in the 90% interval of the true position",
    "rank": "position under the chosen score, 1 first",
}
COLUMNS = SCORES | {
    "padj": "p-value adjusted for the false discovery rate (Benjamini and Hochberg)",
    "avg_expr": "average log expression",
    "pct_case": "share of the case's cells that express the gene",
    "pct_reference": "share of the reference's cells that express the gene",
    "set_aside": "why the gene could not be ranked; empty if it was",
}
