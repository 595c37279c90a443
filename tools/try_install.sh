#!/usr/bin/env bash
# Usage: try_install.sh PYTHON WHEEL|SDIST|URL
# Installs probkern into a new environment outside the checkout, then runs and type-checks a user's program there.
set -euo pipefail
unset PYTHONPATH

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
"$1" -m venv "$folder/venv"
python=$folder/venv/bin/python
"$python" -m pip install --quiet "$2"
cp "$(dirname "$0")/main_job.py" "$folder"

cd "$folder"
"$python" -W error main_job.py
"$python" -m pip install --quiet mypy
"$python" -m mypy --strict main_job.py
