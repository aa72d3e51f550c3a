# A ranking as an S4Vectors DataFrame, from the parts that ranking.py sends.

ranking_frame <- function(parts) {
  table <- parts$table
  # A DataFrame allows repeated row names, but not missing ones.
  genes <- if (.row_names_info(table) > 0L) replace(row.names(table), is.na(row.names(table)), "")
  result <- S4Vectors::DataFrame(as.list(table), row.names = genes, check.names = FALSE)
  S4Vectors::mcols(result) <- S4Vectors::DataFrame(description = parts$descriptions)
  parts$metadata$state$table <- table
  S4Vectors::metadata(result) <- parts$metadata
  result
}
