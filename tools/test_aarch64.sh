#!/usr/bin/env bash
# Usage: test_aarch64.sh FOLDER [PYTEST ARGUMENTS]
# Cross-compiles a wheel for aarch64, and tests it on Debian's arm64 Python under qemu-user. Run it as root, with
# Python 3.11 as $PYTHON, and Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross, mmdebstrap and qemu-user.
set -euo pipefail
unset PYTHONPATH OPENBLAS_CORETYPE

mkdir -p "$1"
folder=$(realpath "$1")
shift
root=$folder/root
site=$folder/site
host=$folder/host/bin/python

install() {
    "$host" -m pip install --quiet --upgrade --target "$site" --only-binary :all: \
        --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 --platform linux_aarch64 "$@"
}

if [ ! -x "$folder/python" ]; then
    rm -rf "$root"
    mmdebstrap --quiet --variant=extract --arch=arm64 --include=python3,libpython3-dev,libstdc++6 bookworm "$root"
    "${PYTHON:-python3}" -m compileall -q "$root/usr/lib/python3.11"
    "${PYTHON:-python3}" -m venv "$folder/host"
    "$host" -m pip install --quiet --upgrade build setuptools Cython numpy scipy
    install numpy scipy narwhals threadpoolctl tqdm \
        pytest pytest-xdist hypothesis mpmath pandas polars pyarrow networkx scikit-learn hmmlearn

    # -0 makes this script sys.executable, so that child processes are emulated too.
    cat > "$folder/python" <<END
#!/bin/sh
export PYTHONHOME="$root/usr" PYTHONPATH="$site"
exec qemu-aarch64 -cpu neoverse-n1 -L "$root" -0 "\$0" "$root/usr/bin/python3.11" "\$@"
END
    chmod +x "$folder/python"
fi

# These folders come before the host's own on the compiler's command line.
headers="-I$root/usr/include/python3.11 -I$site/numpy/_core/include -idirafter $root/usr/include"
CC=aarch64-linux-gnu-gcc CFLAGS="-Werror $headers" LDSHARED="aarch64-linux-gnu-gcc -shared -L$site/numpy/random/lib" \
    SETUPTOOLS_EXT_SUFFIX=.cpython-311-aarch64-linux-gnu.so _PYTHON_HOST_PLATFORM=linux-aarch64 \
    "$host" -m build --no-isolation --outdir "$folder/built"
install --no-deps "$folder"/built/*.whl

"$folder/python" -W error tools/main_job.py
# Emulation is slow, so this keeps to the tests that run once per instruction set, and to their NEON cases.
"$folder/python" -m pytest -q -n auto -k baseline $(grep -lrw isa tests --include 'test_*.py') "$@"
