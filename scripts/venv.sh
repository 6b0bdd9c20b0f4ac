#!/bin/sh
# Usage: scripts/venv.sh FOLDER TARGET. Installs the checkout there, unless that is up to date.
set -eu
cd "$(dirname "$0")/.."
if ! cmp -s pyproject.toml "$1/installed.toml"; then
    "${PYTHON:-python3}" -m venv "$1"
    "$1/bin/python" -m pip install --quiet --editable "$2"
    cp pyproject.toml "$1/installed.toml"
fi
