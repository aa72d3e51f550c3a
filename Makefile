# Each target installs what it needs into .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := $(abspath .venv/bin)
# An R without Bioconductor counts as none.
HAS_R := $(shell Rscript -e 'cat(find.package(c("ALL", "limma", "reticulate"))[1])' 2>/dev/null)
WITH_R := $(if $(HAS_R),.venv/r.stamp)

.PHONY: demo test lint docs bench accuracy clean
.PRECIOUS: .venv/%.stamp

demo: .venv/plain.stamp
	@"$(BIN)/mixrank" demo

test: .venv/test.stamp $(WITH_R)
	OPENBLAS_NUM_THREADS=1 "$(BIN)/python" -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: .venv/lint.stamp
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache

docs: .venv/docs.stamp
	$(if $(HAS_R),$(MAKE) -C r_bridge vignette PYTHON="$(BIN)/python")
	OPENBLAS_NUM_THREADS=1 "$(BIN)/python" -m sphinx -E -W --keep-going -q -c docs -d build/doctrees . build/site
	@echo "Open build/site/index.html"

bench: .venv/peers.stamp $(WITH_R)
	$(if $(HAS_R),-$(MAKE) -s -C r_bridge install PYTHON="$(BIN)/python")
	"$(BIN)/python" benchmarks/speed.py $(CASES)

accuracy: .venv/plain.stamp
	"$(BIN)/python" -m benchmarks.arena $(SUITES) $(if $(DATA),--data "$(DATA)")

clean:
	rm -rf .venv build r_bridge/build

.venv/plain.stamp: pyproject.toml
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --editable .
	@touch $@

# A peer that cannot be installed is reported as missing.
.venv/peers.stamp: .venv/test.stamp
	-"$(BIN)/python" -m pip install --quiet edgepython illico pylimma && touch $@

.venv/%.stamp: .venv/plain.stamp
	"$(BIN)/python" -m pip install --quiet --editable ".[$*]"
	@touch $@
