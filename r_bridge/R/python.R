# The one way into Python. The package carries the Python core in its folder `python`; see bootstrap.R. One that
# was built without it uses the mixrank that Python has installed.

session <- new.env()

refuse <- function(...) stop(errorCondition(paste0(...), class = c("mixrankInputError", "mixrankError")))

# NULL where the core is not carried.
python_needs <- function() {
  path <- system.file("python", "pyproject.toml", package = "mixrank")
  if (nzchar(path)) {
    project <- RcppTOML::parseTOML(path, escape = FALSE)$project
    list(packages = project$dependencies, version = project$`requires-python`)
  }
}

.onLoad <- function(libname, pkgname) {
  # A current reticulate makes an environment with what packages declare.
  needs <- if ("py_require" %in% getNamespaceExports("reticulate")) python_needs()
  if (!is.null(needs)) {
    py_require <- getExportedValue("reticulate", "py_require")
    # Once Python runs, one second requirement on a package would make reticulate drop them all.
    present <- if (reticulate::py_available()) py_require()$packages
    name <- function(requirements) sub("[^[:alnum:]_.-].*", "", requirements)
    py_require(needs$packages[!name(needs$packages) %in% name(present)], python_version = needs$version)
  }
}

stop_without_python <- function(cause) {
  needs <- python_needs()
  wanted <- if (is.null(needs)) "path/to/your/clone/of/mixrank" else shQuote(needs$packages, "cmd")
  python <- file.path("~/.virtualenvs/mixrank", if (.Platform$OS.type == "windows") "Scripts" else "bin", "python")
  message <- paste0(
    "mixrank needs ", paste(c("Python", needs$version), collapse = " "), " and some Python packages, but ",
    trimws(cause), "\n",
    "In a shell, run:\n",
    "  python3 -m venv ~/.virtualenvs/mixrank\n",
    "  ", python, " -m pip install ", paste(wanted, collapse = " "), "\n",
    "Then put RETICULATE_PYTHON=", python, " in ~/.Renviron, and restart R."
  )
  stop(errorCondition(message, class = c("mixrankPythonError", "mixrankError")))
}

check_python_version <- function(config, needed) {
  # reticulate 1.28 gives the version as text, and as text 3.9 comes after 3.11.
  if (numeric_version(as.character(config$version)) < sub(">=", "", needed, fixed = TRUE)) {
    stop_without_python(paste0(config$python, " is Python ", config$version, "."))
  }
}

start_service <- function() {
  config <- tryCatch(reticulate::py_config(), error = function(condition) {
    stop_without_python(paste("Python did not start:", conditionMessage(condition)))
  })
  needs <- python_needs()
  lacking <- function(condition) stop_without_python(paste0("in ", config$python, ": ", conditionMessage(condition)))
  if (is.null(needs)) {
    package <- tryCatch(reticulate::import("mixrank"), error = lacking)
  } else {
    check_python_version(config, needs$version)
    package <- reticulate::import_from_path("mixrank", system.file("python", package = "mixrank"))
  }
  if (package$`__version__` != utils::packageVersion("mixrank")) {
    stop(
      "Python has loaded mixrank ", package$`__version__`, ", which is not this package's version. ",
      "Install the R package from a clone, and restart R."
    )
  }
  tryCatch(reticulate::import("mixrank.r.service"), error = lacking)
}

# The core's own R functions, which it runs under rpy2 as well, and its Python `service`.
core <- function() {
  if (is.null(session$core)) {
    functions <- list2env(list(service = start_service(), refuse = refuse), parent = baseenv())
    for (path in functions$service$r_files()) {
      sys.source(path, functions)
    }
    session$core <- functions
  }
  session$core
}

# Runs a job of service.py, and raises its warnings and its error as R conditions.
call_core <- function(job, ...) {
  request <- core()$pack(list(job, list(...)))
  answer <- core()$unpack(core()$service$serve(request))
  for (raised in answer$warnings) {
    class <- c(if (raised$class == "SetAsideWarning") "mixrankSetAsideWarning", "mixrankWarning")
    warning(warningCondition(raised$message, class = class))
  }
  if (identical(answer$error$class, "ImportError")) {
    stop_without_python(paste0("in ", reticulate::py_config()$python, ": ", answer$error$message))
  }
  if (!is.null(answer$error)) {
    refuse(answer$error$message)
  }
  answer$value
}
