# Values cross between R and Python as nested lists of raw vectors; wire.py is the other half.
# reticulate's and rpy2's own converters turn NA into -2147483648, TRUE or "NA", and reticulate 1.28
# cannot convert a matrix under numpy 2. Bytes are safe in both.
#
# A node is list(kind, part, ...), where a part is a raw vector or another node.

node <- function(kind, ...) list(charToRaw(kind), ...)

as_bytes <- function(x) writeBin(x, raw(), useBytes = TRUE)

# The C locale gives bytes past ASCII no meaning. They pass as they are, and Python reads them as UTF-8.
in_c_locale <- function() Sys.getlocale("LC_CTYPE") %in% c("C", "POSIX")

pack <- function(x) {
  if (is.null(x)) {
    node("null")
  } else if (inherits(x, "python.builtin.object")) {
    node("python", x)
  } else if (is.function(x)) {
    node("function", function(arguments) pack(attempt(do.call(x, unpack(arguments)))))
  } else if (is.raw(x)) {
    node("raw", x)
  } else if (is.data.frame(x)) {
    row_names <- if (.row_names_info(x) > 0L) row.names(x)
    node("frame", pack(row_names), pack(nrow(x)), pack(names(x)), pack(unname(as.list(x))))
  } else if (is.list(x)) {
    do.call(node, c(list("list", pack(names(x))), lapply(unname(x), pack)))
  } else if (!is.null(names(x))) {
    node("named", pack(names(x)), pack_vector(unname(x)))
  } else {
    pack_vector(x)
  }
}

pack_vector <- function(x) {
  if (is.factor(x)) {
    node("factor", pack(as.integer(x)), pack(levels(x)), pack(is.ordered(x)))
  } else if (is.numeric(x) && is.object(x)) {
    pack(as.double(x))
  } else if (is.numeric(x) || is.logical(x)) {
    node(typeof(x), as_bytes(as.vector(x)))
  } else {
    text <- as.character(x)
    if (in_c_locale()) {
      Encoding(text[Encoding(text) == "unknown"]) <- "UTF-8"
    }
    node("character", as_bytes(enc2utf8(text)), as_bytes(is.na(text)))
  }
}

unpack <- function(packed) {
  parts <- lapply(packed[-1L], function(part) if (is.raw(part)) part else unpack(part))
  read <- function(what, size, part = 1L) readBin(parts[[part]], what, length(parts[[part]]) %/% size)
  switch(rawToChar(packed[[1L]]),
    null = NULL,
    raw = parts[[1L]],
    integer = read("integer", 4L),
    logical = read("logical", 4L),
    double = {
      values <- read("double", 8L)
      replace(values, is.nan(values), NA)
    },
    character = {
      absent <- read("logical", 4L, part = 2L)
      text <- readBin(parts[[1L]], "character", length(absent))
      Encoding(text) <- if (in_c_locale()) "unknown" else "UTF-8"
      replace(text, absent, NA)
    },
    factor = structure(parts[[1L]], levels = parts[[2L]], class = c(if (parts[[3L]]) "ordered", "factor")),
    list = stats::setNames(parts[-1L], parts[[1L]]),
    frame = plain_frame(stats::setNames(parts[[4L]], parts[[3L]]), parts[[2L]], parts[[1L]])
  )
}

# Unlike data.frame(), this keeps repeated and missing names as they are.
plain_frame <- function(columns, n_rows, row_names = NULL) {
  structure(columns, class = "data.frame", row.names = if (is.null(row_names)) .set_row_names(n_rows) else row_names)
}

# An R condition must not unwind Python's stack, so it crosses as a value.
attempt <- function(expr) {
  warned <- character()
  keep <- function(condition) {
    warned <<- c(warned, conditionMessage(condition))
    invokeRestart("muffleWarning")
  }
  outcome <- tryCatch(
    list(value = withCallingHandlers(expr, warning = keep)),
    error = function(condition) list(error = conditionMessage(condition))
  )
  c(outcome, list(warnings = warned))
}

# For rpy2: the value as it is, and beside it any warnings and error, packed.
call_from_python <- function(f, arguments) {
  outcome <- attempt(do.call(f, arguments, quote = TRUE))
  list(outcome[["value"]], pack(outcome[names(outcome) != "value"]))
}
