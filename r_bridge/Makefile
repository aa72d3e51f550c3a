# Check, install and document the R package. PYTHON is a Python that has mixrank's dependencies.
PYTHON ?= $(abspath ../.venv/bin/python)
export RETICULATE_PYTHON := $(PYTHON)
LIBRARY := $(abspath build/library)

.PHONY: check lint document install tarball vignette

# An empty repository keeps R CMD check off the network. It exits with 0 after warnings and notes.
check: lint tarball
	mkdir -p build/check/repository/src/contrib
	touch build/check/repository/src/contrib/PACKAGES
	echo 'options(repos = c(none = "file://$(abspath build/check/repository)"))' > build/check/profile
	cd build/check && R_PROFILE_USER=$$PWD/profile R CMD check --no-manual mixrank_*.tar.gz
	grep -F '[ FAIL 0' build/check/mixrank.Rcheck/tests/testthat.Rout | tail -n 1
	grep -x 'Status: OK' build/check/mixrank.Rcheck/00check.log

# A tarball in build/check that carries the Python core.
tarball:
	rm -rf build/check && mkdir -p build/check
	Rscript bootstrap.R
	(cd build/check && R CMD build $(CURDIR)); status=$$?; rm -rf inst/python; exit $$status

# The help pages must be what roxygen2 writes. The core's R files call each other, so lintr sees them as one.
lint: install
	rm -rf build/source && mkdir build/source
	cp -R .lintr DESCRIPTION NAMESPACE R bootstrap.R tests vignettes build/source
	Rscript -e 'roxygen2::roxygenise("build/source")'
	diff -r man build/source/man && diff NAMESPACE build/source/NAMESPACE
	cat ../mixrank/readers/r/*.R > build/source/R/core.R
	R_LIBS=$(LIBRARY) Rscript -e 'found <- lintr::lint_dir("build/source", pattern = "[.]R(md)?$$")' \
		-e 'print(found); quit(status = length(found) > 0)'

document:
	Rscript -e 'roxygen2::roxygenise()'

install:
	mkdir -p $(LIBRARY)
	R CMD INSTALL --library=$(LIBRARY) .

vignette: install
	mkdir -p build/vignette && cp vignettes/mixrank.Rmd build/vignette
	R_LIBS=$(LIBRARY) Rscript -e 'rmarkdown::render("build/vignette/mixrank.Rmd", output_options = list(keep_md = TRUE))'
