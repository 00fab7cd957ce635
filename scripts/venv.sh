#!/bin/sh
# Usage: venv.sh FOLDER REQUIREMENTS
#
# Makes FOLDER a Python environment with those packages. A copy of the list, left there after a
# successful install, makes later calls free.
set -eu

folder=$1
requirements=$2
installed=$folder/installed-$(printf %s "$requirements" | tr / -)

if [ -x "$folder/bin/python" ] && cmp -s "$requirements" "$installed"; then exit 0; fi
echo "Installing the Python packages of $requirements into $folder"
[ -x "$folder/bin/pip" ] && [ -x "$folder/bin/python" ] || "${PYTHON:-python3}" -m venv "$folder"
"$folder/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile \
    --requirement "$requirements"
cp "$requirements" "$installed"
