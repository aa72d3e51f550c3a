"""What --help says around the options."""

RANK = """\
Rank genes by the posterior of their effects, and say how sure the ranking is.

The table has a row for each gene, in input order; its `rank` column gives the
order. It goes to -o or to standard output. The summary goes to standard error."""

RANK_MANY = """\
Rank genes in several comparisons, each of which learns from the others.

A workbook (-o FILE.xlsx) has a sheet for each comparison. Any other table
stacks them, with their names in the column `comparison`. The summary goes to
standard error."""

_ENDING = """

main columns:
  effect, se           the plain estimate, case minus reference, and its error
  pm, pm_low, pm_high  the effect to expect, and its 95% interval
  svalue               share of wrong signs among genes at least this sure
  top_prob             probability of truly being in the top K
  rank_low, rank_high  90% interval of the gene's true position

exit status: 0 on success, 2 for bad input."""

RANK_EXAMPLES = f"""\
examples:
  Two groups, from log values or raw counts:
    mixrank rank counts.tsv --samples samples.tsv --group condition \\
        --reference control -o ranked.tsv

  The same with no sample sheet:
    mixrank rank counts.tsv --group wt,wt,wt,ko,ko,ko --reference wt -o out.xlsx

  Adjusted for batch, for a follow-up of 30 raised genes, with a report:
    mixrank rank counts.tsv --samples samples.tsv --design "~ batch + condition" \\
        --contrast condition treated control --direction up -k 30 \\
        -o ranked.tsv --report report.html

  All genes' results from DESeq2, limma, GEO2R or edgeR, and a list for GSEA:
    mixrank rank deseq2_results.csv -o ranked.csv -o ranked.rnk

  Single cells, summed within each donor:
    mixrank rank cells.h5ad --group condition --reference ctrl --sample donor{_ENDING}"""

RANK_MANY_EXAMPLES = f"""\
examples:
  Every treatment against one control:
    mixrank rank-many counts.tsv --samples samples.tsv --group treatment \\
        --reference vehicle -o ranked.xlsx --report report.html

  One comparison in each tissue, and the genes that change alike in all:
    mixrank rank-many counts.tsv --samples samples.tsv --group condition \\
        --reference ctrl --within tissue -o ranked.tsv --shared shared.tsv

  Named contrasts:
    mixrank rank-many counts.tsv --samples samples.tsv --design "~ 0 + group" \\
        --contrasts "early = ko1 - wt1" "change = (ko2 - wt2) - (ko1 - wt1)"

  Separate studies, joined by gene; or a table that stacks its comparisons:
    mixrank rank-many cohort_a.csv cohort_b.csv -o ranked.xlsx
    mixrank rank-many msstats.csv --within Label -o ranked.xlsx

  The markers of every cluster:
    mixrank rank-many cells.h5ad --group leiden -o markers.xlsx{_ENDING}"""
