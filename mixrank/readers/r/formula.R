# R formulas keep their R meaning because R builds the model matrix. Python decides which samples take
# part (after joining a sheet, dropping unlabelled samples or summing cells), and then calls `encode`.

extract_formula <- function(formula, samples = NULL) {
  text <- deparse1(formula)
  if (length(formula) != 2L) {
    refuse("The design ", text, " has a left-hand side. Start it with ~, as in ~ batch + condition.")
  }
  names <- all.vars(formula)
  parts <- split_block(formula[[2L]])
  formula[[2L]] <- if (is.null(parts$fixed)) 1 else parts$fixed
  if (any(c("|", "||") %in% all.names(formula)) || length(parts$blocks) > 1L) {
    refuse("The design ", text, " may have one random effect, an intercept for one column, as in (1 | subject).")
  }
  if (any(c("$", "[[") %in% all.names(formula))) {
    refuse("The design ", text, " uses $ or [[. Name the samples' columns alone, as in ~ batch + condition.")
  }
  # As in lm(), a name that is not a column may be a vector where the formula was written.
  nearby <- lapply(stats::setNames(nm = names), get0, envir = environment(formula))
  nearby <- Filter(function(value) is.atomic(value) && is.null(dim(value)) && length(value) > 1L, nearby)
  originals <- c(as.list(samples), nearby)
  encode <- function(samples, at) {
    withCallingHandlers(
      extract_frame(model_rows(formula, restore_classes(samples, originals), restore_classes(at, originals))),
      error = function(condition) refuse("R cannot build the design ", text, ": ", conditionMessage(condition))
    )
  }
  list(
    formula = sub("^~", "~ ", deparse1(formula)), names = all.vars(formula), block = parts$blocks,
    nearby = lapply(nearby, unname), encode = encode
  )
}

# A sum of terms without those like (1 | subject), and the columns that they name.
split_block <- function(term) {
  calls <- function(x, name) is.call(x) && identical(x[[1L]], as.name(name))
  inner <- if (calls(term, "(")) term[[2L]]
  if (calls(inner, "|") && identical(inner[[2L]], 1) && is.name(inner[[3L]])) {
    return(list(fixed = NULL, blocks = as.character(inner[[3L]])))
  }
  if (length(term) != 3L || !(calls(term, "+") || calls(term, "-"))) {
    return(list(fixed = term, blocks = NULL))
  }
  sides <- list(split_block(term[[2L]]), if (calls(term, "+")) split_block(term[[3L]]) else list(fixed = term[[3L]]))
  kept <- Filter(Negate(is.null), lapply(sides, `[[`, "fixed"))
  fixed <- if (length(kept) == 2L || calls(term, "-")) as.call(c(term[[1L]], kept)) else c(kept, list(NULL))[[1L]]
  list(fixed = fixed, blocks = unlist(lapply(sides, `[[`, "blocks")))
}

# The model matrix of `samples`, or its rows for the samples `at`.
model_rows <- function(formula, samples, at) {
  frame <- stats::model.frame(formula, samples, na.action = stats::na.pass, drop.unused.levels = TRUE)
  terms <- attr(frame, "terms")
  for (variable in as.list(attr(terms, "variables"))[-1L]) {
    if (!any(all.vars(variable) %in% names(samples))) {
      stop(deparse1(variable), " is not a column of the samples. Add it to them.")
    }
  }
  if (!is.null(attr(terms, "offset"))) {
    stop("offset() is not supported. Leave it out.")
  }
  # R cannot code a factor of one level, as the stratum is within itself. It is a constant.
  constant <- vapply(frame, function(x) (is.factor(x) || is.character(x)) && nlevels(factor(x)) == 1L, logical(1L))
  levels <- stats::.getXlevels(terms, frame)
  frame[constant] <- 1
  model <- stats::model.matrix(terms, frame)
  if (is.null(at)) {
    return(model)
  }
  # `at` may hold one level only, so terms such as relevel(factor(x), "a") must see `samples` too.
  both <- lapply(stats::setNames(nm = names(samples)), function(name) join_columns(samples[[name]], at[[name]]))
  # model.frame() warns that it drops the factors' contrasts, which `contrasts.arg` puts back.
  frame <- suppressWarnings(stats::model.frame(terms, both, na.action = stats::na.pass, xlev = levels))
  frame[constant] <- 1
  rows <- stats::model.matrix(terms, frame, contrasts.arg = attr(model, "contrasts"))
  own <- seq_len(nrow(model))
  if (!isTRUE(all.equal(as.vector(rows[own, ]), as.vector(model)))) {
    stop("one of its terms depends on all samples at once. Compute that term as a column, or name a `coef`.")
  }
  rows[-own, , drop = FALSE]
}

join_columns <- function(first, second) {
  if (is.factor(first)) {
    factor(c(as.character(first), as.character(second)), levels(first), ordered = is.ordered(first))
  } else {
    c(first, if (is.factor(second)) as.character(second) else second)
  }
}

# Dates, and a factor's own contrasts, do not survive the way through Python. Their labels find them again.
restore_classes <- function(samples, originals) {
  for (name in intersect(names(samples), names(originals))) {
    labels <- samples[[name]]
    found <- match(labels, as.character(originals[[name]]))
    if (!is.numeric(originals[[name]]) && !anyNA(found[!is.na(labels)])) {
      samples[[name]] <- originals[[name]][found]
    }
  }
  samples
}
