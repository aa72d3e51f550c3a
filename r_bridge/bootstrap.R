# Copies the Python core of this clone, with the pyproject.toml that says what it needs, into the R package.
# `configure` names the installed package. With no argument it goes to inst, for a tarball: devtools, remotes and
# pak run this file by themselves before they build one.

if (file.exists("../mixrank/__init__.py")) {
  # An earlier copy there would be installed over this one.
  unlink("inst/python", recursive = TRUE)
  folder <- file.path(c(commandArgs(trailingOnly = TRUE), "inst")[1L], "python")
  files <- file.path("mixrank", list.files("../mixrank", recursive = TRUE))
  files <- c("pyproject.toml", grep("__pycache__", files, value = TRUE, invert = TRUE, fixed = TRUE))
  for (path in unique(dirname(file.path(folder, files)))) {
    dir.create(path, recursive = TRUE, showWarnings = FALSE)
  }
  stopifnot(file.copy(file.path("..", files), file.path(folder, files), overwrite = TRUE))
}
