# Each target sets up the virtual environment that it needs, under $(VENVS), and installs a wheel built from the sdist.
# Another Python or compiler needs a folder of its own: make test PYTHON=python3.15 VENVS=.venvs/3.15
PYTHON ?= python3
VENVS ?= .venvs
SOURCES := pyproject.toml setup.py MANIFEST.in $(shell find ckernels src -name '*.[ch]' -o -name '*.py' -o -name '*.py[ix]' -o -name '*.pxd')
BUILT := $(VENVS)/built
INSTALL := -m pip install --quiet --no-compile --disable-pip-version-check
PYTEST := -m pytest -q -n auto
# The stubs leave out what only Cython code uses.
STUBTEST := --mypy-config-file pyproject.toml --allowlist tools/stubtest_allowlist.txt --ignore-missing-stub --ignore-disjoint-bases

.PHONY: demo test lint docs bench bench-samplers bench-random bench-limits bench-deployment accuracy coefficients clean
.PHONY: dist test-wheel test-sdist test-git test-clang test-aarch64
.PRECIOUS: $(VENVS)/%/bin/python

demo: $(VENVS)/demo/installed
	$(<D)/bin/python benchmarks/demo.py

test: $(VENVS)/test/installed
	$(<D)/bin/python $(PYTEST) $(ARGS)

# cython-lint looks for pycodestyle on the PATH.
lint: export PATH := $(abspath $(VENVS))/test/bin:$(PATH)
lint: $(VENVS)/test/installed
	$(<D)/bin/ruff check .
	$(<D)/bin/ruff format --check .
	$(<D)/bin/cython-lint src
	$(<D)/bin/mypy
	$(<D)/bin/python -m mypy.stubtest $(STUBTEST) $(subst /,.,$(patsubst src/%.pyi,%,$(filter %.pyi,$(SOURCES))))

bench: $(VENVS)/bench/installed
	$(<D)/bin/python benchmarks/report.py $(ARGS)

bench-samplers: $(VENVS)/bench/installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(<D)/bin/python benchmarks/sampler_ratios.py $(ARGS)

bench-random: $(VENVS)/bench/installed
	cd benchmarks && $(abspath $(<D))/bin/python -m lottery $(ARGS)

bench-limits bench-deployment: bench-%: $(VENVS)/bench/installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(<D)/bin/python benchmarks/$*.py

docs: $(VENVS)/test/installed
	for script in docs/make_reference.py docs/make_gallery.py benchmarks/chart.py; do $(<D)/bin/python $$script || exit; done

accuracy: $(VENVS)/test/installed
	$(<D)/bin/python tests/sweep.py 3000

coefficients: $(VENVS)/test/installed
	$(<D)/bin/python ckernels/coefficients/make.py

clean:
	rm -rf $(VENVS) build dist src/*.egg-info
	find src -name '*.so' -delete

# ---- Packages and platforms: see docs/platforms.md ----

# auditwheel looks for patchelf on the PATH.
dist: export PATH := $(abspath $(VENVS))/build/bin:$(PATH)
dist: $(BUILT)
	$(VENVS)/build/bin/python $(INSTALL) auditwheel patchelf
	rm -rf dist
	$(VENVS)/build/bin/auditwheel repair --strip --wheel-dir dist $(BUILT)/*.whl
	cp $(BUILT)/*.tar.gz dist
	$(PYTHON) tools/check_contents.py dist/*.tar.gz dist/*.whl

test-wheel: dist
	tools/try_install.sh $(PYTHON) dist/*.whl

test-sdist: $(BUILT)
	tools/try_install.sh $(PYTHON) $(BUILT)/*.tar.gz

test-git:
	tools/try_install.sh $(PYTHON) git+file://$(CURDIR)

test-clang:
	CC=clang CFLAGS="-Werror $(CFLAGS)" $(MAKE) test VENVS=$(VENVS)/clang

test-aarch64:
	PYTHON=$(PYTHON) tools/test_aarch64.sh $(VENVS)/aarch64 $(ARGS)

# ---- Environments ----

$(VENVS)/%/bin/python:
	$(PYTHON) -m venv $(VENVS)/$*

$(BUILT): $(VENVS)/build/bin/python $(SOURCES)
	$< $(INSTALL) build
	rm -rf $@ src/*.egg-info
	$< -m build --outdir $@ > $@.log 2>&1 || { tail -n 50 $@.log; rm -rf $@; false; }

# The first command replaces an earlier build of the same version.
$(VENVS)/%/installed: $(VENVS)/%/bin/python $(BUILT)
	$< $(INSTALL) --force-reinstall --no-deps $(BUILT)/*.whl
	$< $(INSTALL) "$$(echo $(BUILT)/*.whl)[$*]"
	touch $@

# ---- Robustness ----
.PHONY: sanitize fuzz

SANITIZED := build/sanitize
COMPILED := setup.py $(filter %.c %.h %.pyx %.pxd,$(SOURCES))
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer -fno-wrapv
FUZZ_SECONDS ?= 600
FUZZING := -max_total_time=$(FUZZ_SECONDS) -timeout=20 -rss_limit_mb=2048 -artifact_prefix=build/fuzz/

$(SANITIZED)/built: $(COMPILED) | $(VENVS)/test/installed
	$(VENVS)/test/bin/python $(INSTALL) setuptools Cython
	CC=gcc CFLAGS="$(SANITIZERS)" $(VENVS)/test/bin/python setup.py -q build_ext -t $(SANITIZED)/temp -b $(SANITIZED)/lib
	touch $@

# Python itself is not instrumented, so GCC's runtime is preloaded, with the C++ library whose exceptions it hooks.
# pytest's usual capture would swallow the reports. The limit on allocations stands in for the tests' cap on memory.
sanitize: $(SANITIZED)/built
	$(VENVS)/test/bin/python setup.py -q build_py -d $(SANITIZED)/lib
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=1024 UBSAN_OPTIONS=print_stacktrace=1 \
	PYTHONPATH=$(CURDIR)/$(SANITIZED)/lib $(VENVS)/test/bin/python $(PYTEST) --capture=sys $(ARGS)

fuzz: $(VENVS)/test/installed
	$(VENVS)/test/bin/python $(INSTALL) atheris
	mkdir -p build/fuzz
	for suffix in bif bifxml net xdsl uai; do \
	    $(VENVS)/test/bin/python tests/fuzz/network_files.py $$suffix $(FUZZING)$$suffix- -max_len=4096 || exit; \
	done
	$(VENVS)/test/bin/python tests/fuzz/model_file.py $(FUZZING)model- -max_len=128
