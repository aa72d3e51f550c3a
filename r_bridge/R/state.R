# A result keeps what Python needs to rebuild it in metadata(x)$state, so every method of Python's can be asked.

ask <- function(state, name, arguments) call_core("ask", state = state, name = name, arguments = arguments)

ask_many <- function(x, name, arguments) ask(own_state(x, "SimpleList"), name, arguments)

as_gene_frame <- function(parts) core()$gene_frame(parts$table, parts$descriptions)

own_state <- function(x, class) {
  # A DataFrame is a SimpleList too.
  found <- if (inherits(x, "DataFrame")) "DataFrame" else if (inherits(x, "SimpleList")) "SimpleList"
  state <- if (any(found == class)) S4Vectors::metadata(x)[["state"]]
  if (is.null(state)) {
    maker <- c(DataFrame = "mixRank()", SimpleList = "mixRankMany()")[class]
    refuse(
      "Expected what ", paste(maker, collapse = " or "), " returned, with its metadata(); got a ", class(x)[1L], ".",
      if (identical(found, "SimpleList") && !found %in% class) " Choose one comparison, as in x[[1]]."
    )
  }
  state
}

stored_state <- function(x, class = "DataFrame") {
  state <- own_state(x, class)
  if (inherits(x, "DataFrame")) {
    state$table <- with_added_columns(state$table, x)
  }
  state
}

# Where the rows of `x` are in the whole table. It may be sorted or cut, so `rank` finds them. A gene that was set
# aside has no rank, and goes by its name.
stored_rows <- function(x, table) {
  if (is.null(x[["rank"]])) {
    refuse("The column `rank` tells which genes these rows are. Keep it when you select columns.")
  }
  if (identical(x[["rank"]], table$rank)) {
    return(seq_len(nrow(table)))
  }
  rows <- match(x[["rank"]], table$rank, incomparables = NA)
  if (!is.null(rownames(x))) {
    unranked <- which(is.na(table$rank))
    rows[is.na(rows)] <- unranked[match(rownames(x)[is.na(rows)], row.names(table)[unranked])]
  }
  rows
}

# Columns that the user has added, such as symbols.
with_added_columns <- function(table, x) {
  added <- core()$extract_frame(x[setdiff(names(x), names(table))])
  rows <- if (length(added) > 0L) match(seq_len(nrow(table)), stored_rows(x, table))
  genes <- if (.row_names_info(table) > 0L) row.names(table)
  core()$plain_frame(c(table, lapply(added, `[`, rows)), nrow(table), genes)
}
