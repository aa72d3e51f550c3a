# Rankings as S4Vectors objects, from the parts that result_frame.py sends.

gene_frame <- function(table, descriptions) {
  # A DataFrame allows repeated row names, but not missing ones.
  genes <- if (.row_names_info(table) > 0L) replace(row.names(table), is.na(row.names(table)), "")
  result <- S4Vectors::DataFrame(as.list(table), row.names = genes, check.names = FALSE)
  S4Vectors::mcols(result) <- if (!is.null(descriptions)) S4Vectors::DataFrame(description = descriptions)
  result
}

ranking_frame <- function(parts) {
  result <- gene_frame(parts$table, parts$descriptions)
  parts$metadata$state$table <- parts$table
  S4Vectors::metadata(result) <- parts$metadata
  result
}

rankings_list <- function(parts) {
  state <- parts$metadata$state
  frames <- Map(function(one, place) {
    # The comparisons of one study share one vector of values.
    one$metadata$state$values <- if (place > 0L) state$values[[place]]
    ranking_frame(one)
  }, parts$rankings, state$places)
  result <- S4Vectors::SimpleList(frames)
  S4Vectors::metadata(result) <- parts$metadata
  result
}
