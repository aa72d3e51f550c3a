# R formulas keep their R meaning because R builds the model matrix. Python decides which samples take
# part (after joining a sheet, dropping unlabelled samples or summing cells), and then calls `encode`.

extract_formula <- function(formula, samples = NULL) {
  text <- deparse1(formula)
  if (length(formula) != 2L) {
    refuse("The design ", text, " has a left-hand side. Start it with ~, as in ~ batch + condition.")
  }
  names <- all.vars(formula)
  if (any(c("$", "[[") %in% all.names(formula))) {
    refuse("The design ", text, " uses $ or [[. Name the samples' columns alone, as in ~ batch + condition.")
  }
  # As in lm(), a name that is not a column may be a vector where the formula was written.
  nearby <- lapply(stats::setNames(nm = names), get0, envir = environment(formula))
  nearby <- Filter(function(value) is.atomic(value) && is.null(dim(value)) && length(value) > 1L, nearby)
  originals <- c(as.list(samples), nearby)
  # Listing the terms of a long product takes R hours, so Python asks for them only once it has checked the text.
  read <- function() {
    parts <- split_block(formula, text)
    list(text = sub("^~", "~ ", deparse1(parts$fixed)), names = all.vars(parts$fixed), block = parts$block)
  }
  encode <- function(samples, at) {
    fixed <- split_block(formula, text)$fixed
    withCallingHandlers(
      extract_frame(model_rows(fixed, restore_classes(samples, originals), restore_classes(at, originals))),
      error = function(condition) refuse("R cannot build the design ", text, ": ", conditionMessage(condition))
    )
  }
  list(text = text, names = names, nearby = lapply(nearby, unname), read = read, encode = encode)
}

# The formula without its (1 | subject), and the column that names the subjects.
split_block <- function(formula, text) {
  terms <- stats::terms(formula, allowDotAsName = TRUE)
  if (!is.null(attr(terms, "offset"))) {
    refuse("The design ", text, " has an offset(), which is not supported. Leave it out.")
  }
  labels <- attr(terms, "term.labels")
  random <- vapply(labels, function(label) any(c("|", "||") %in% all.names(str2lang(label))), logical(1L))
  if (!any(random)) {
    return(list(fixed = formula))
  }
  block <- all.vars(str2lang(labels[random][1L]))[1L]
  if (sum(random) > 1L || !identical(str2lang(labels[random]), call("|", 1, as.name(block)))) {
    refuse("The design ", text, " may have one random effect, an intercept for one column, as in (1 | subject).")
  }
  fixed <- c(if (attr(terms, "intercept") == 0L) "0" else if (all(random)) "1", labels[!random])
  list(fixed = stats::reformulate(fixed, env = environment(formula)), block = block)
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
