#!/bin/sh
# Chromium from the system's packages, and the library that drives it.
set -eu
"$(dirname "$0")/../../scripts/packages.sh" browser
"$VENV/bin/python" -m pip install --quiet 'playwright>=1.45'
