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

# ---- Robustness ----
.PHONY: sanitize fuzz

SANITIZED := build/sanitize
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer -fno-wrapv
FUZZ_SECONDS ?= 600
FUZZING := -max_total_time=$(FUZZ_SECONDS) -timeout=20 -rss_limit_mb=2048 -artifact_prefix=build/fuzz/

$(SANITIZED)/built: $(COMPILED) | .venvs/test/installed
	.venvs/test/bin/python -m pip install --quiet --disable-pip-version-check 'setuptools>=77' 'Cython>=3.1'
	CC=gcc CFLAGS="$(SANITIZERS)" .venvs/test/bin/python setup.py -q build_ext -t $(SANITIZED)/temp -b $(SANITIZED)/lib
	touch $@

# Python itself is not instrumented, so GCC's runtime is preloaded, with the C++ library whose exceptions it hooks.
# pytest's usual capture would swallow the reports. The limit on allocations stands in for the tests' cap on memory.
sanitize: $(SANITIZED)/built
	.venvs/test/bin/python setup.py -q build_py -d $(SANITIZED)/lib
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=1024 UBSAN_OPTIONS=print_stacktrace=1 \
	PYTHONPATH=$(CURDIR)/$(SANITIZED)/lib .venvs/test/bin/python -m pytest -q -n auto --capture=sys $(ARGS)

fuzz: .venvs/test/installed
	.venvs/test/bin/python -m pip install --quiet --disable-pip-version-check atheris
	mkdir -p build/fuzz
	for suffix in bif bifxml net xdsl uai; do \
	    .venvs/test/bin/python tests/fuzz/network_files.py $$suffix $(FUZZING)$$suffix- -max_len=4096 || exit; \
	done
	.venvs/test/bin/python tests/fuzz/model_file.py $(FUZZING)model- -max_len=128
