# Each target sets up the virtual environment that it needs, under .venvs/.
PYTHON ?= python3
COMPILED := pyproject.toml setup.py $(wildcard ckernels/*.[ch] ckernels/*/*.[ch] src/probkern/*/*.pyx src/probkern/*/*.pxd)
SOURCES := $(COMPILED) $(shell find src -name '*.py')

.PHONY: demo test lint bench bench-samplers accuracy coefficients clean
.PRECIOUS: .venvs/%/bin/python

demo: .venvs/demo/installed
	.venvs/demo/bin/python benchmarks/demo.py

test: .venvs/test/installed
	.venvs/test/bin/python -m pytest -q -n auto

# cython-lint looks for pycodestyle on the PATH.
lint: export PATH := $(CURDIR)/.venvs/test/bin:$(PATH)
lint: .venvs/test/installed
	.venvs/test/bin/ruff check .
	.venvs/test/bin/ruff format --check .
	.venvs/test/bin/cython-lint src
	.venvs/test/bin/mypy

bench: .venvs/bench/installed
	.venvs/bench/bin/python benchmarks/report.py $(ARGS)

bench-samplers: .venvs/bench/installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .venvs/bench/bin/python benchmarks/sampler_ratios.py $(ARGS)

accuracy: .venvs/test/installed
	.venvs/test/bin/python tests/sweep.py 3000

coefficients: .venvs/test/installed
	.venvs/test/bin/python ckernels/coefficients/make.py

clean:
	rm -rf .venvs build src/*.egg-info
	find src -name '*.so' -delete

.venvs/%/bin/python:
	$(PYTHON) -m venv .venvs/$*

.venvs/%/installed: .venvs/%/bin/python $(SOURCES)
	$< -m pip install --quiet --disable-pip-version-check '.[$*]'
	touch $@
