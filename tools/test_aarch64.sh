#!/usr/bin/env bash
# Usage: test_aarch64.sh FOLDER [PYTEST ARGUMENTS]
# Cross-compiles a wheel for aarch64, and tests it on conda-forge's Python under qemu-user. It needs micromamba, and
# Debian's g++-aarch64-linux-gnu and qemu-user.
set -euo pipefail
unset PYTHONPATH OPENBLAS_CORETYPE

mkdir -p "$1"
folder=$(realpath "$1")
shift
root=$folder/root
site=$folder/site
host=$folder/host/bin/python
version=$("${PYTHON:-python3}" -c 'import sysconfig; print(sysconfig.get_python_version())')

install() {
    "$host" -m pip install --quiet --upgrade --target "$site" --only-binary :all: \
        --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 --platform linux_aarch64 "$@"
}

# These folders come before the host's own on the compiler's command line.
cross() {
    local flags="-I$root/include/python$version -I$site/numpy/_core/include $1"
    shift
    CC=aarch64-linux-gnu-gcc CFLAGS=$flags LDSHARED="aarch64-linux-gnu-gcc -shared -L$site/numpy/random/lib" \
        CXX=aarch64-linux-gnu-g++ CXXFLAGS=$flags LDCXXSHARED="aarch64-linux-gnu-g++ -shared" \
        SETUPTOOLS_EXT_SUFFIX=.cpython-${version/./}-aarch64-linux-gnu.so _PYTHON_HOST_PLATFORM=linux-aarch64 "$host" "$@"
}

if [ ! -x "$folder/python" ]; then
    rm -rf "$root"
    micromamba create --quiet --yes --prefix "$root" --platform linux-aarch64 --channel conda-forge "python=$version"
    "${PYTHON:-python3}" -m venv "$folder/host"
    "$host" -m compileall -q "$root/lib/python$version"
    "$host" -m pip install --quiet --upgrade build setuptools Cython numpy scipy pybind11 setuptools_scm
    install numpy scipy narwhals threadpoolctl tqdm \
        pytest pytest-xdist hypothesis mpmath pandas polars pyarrow networkx scikit-learn
    # hmmlearn has no wheel for this Python.
    cross -O1 -m pip wheel --quiet --no-deps --no-build-isolation --no-cache-dir --wheel-dir "$folder/peers" hmmlearn
    install --no-deps "$folder"/peers/*.whl

    # -0 makes this script sys.executable, so that child processes are emulated too.
    cat > "$folder/python" <<END
#!/bin/sh
export PYTHONHOME="$root" PYTHONPATH="$site"
exec qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -0 "\$0" "$root/bin/python$version" "\$@"
END
    chmod +x "$folder/python"
fi

cross -Werror -m build --no-isolation --outdir "$folder/built"
install --no-deps "$folder"/built/*.whl

"$folder/python" -W error tools/main_job.py
# Emulation is slow, so this keeps to the tests that run once per instruction set, and to their NEON cases.
"$folder/python" -m pytest -q -n auto -k baseline $(grep -lrw isa tests --include 'test_*.py') "$@"
