test_that("Python's version is compared as a version, whether it comes as one or as text", {
  for (kind in list(as.character, numeric_version)) {
    check <- function(version) check_python_version(list(python = "python3", version = kind(version)), ">=3.11")
    expect_error(check("3.9"), "is Python 3.9", class = "mixrankPythonError")
    expect_silent(check("3.11"))
    expect_silent(check("3.100"))
  }
})
