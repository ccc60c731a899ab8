#!/usr/bin/env bash
# Installs what is missing, builds, and runs `tightlane ARGS`.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$(readlink -f "$0")")/setup.sh"

build_targets all
# Python kernels run in the user's own Python, where their packages are, if that has NumPy.
python3 -c 'import numpy' 2>/dev/null || export TIGHTLANE_PYTHON=${TIGHTLANE_PYTHON:-$venv/bin/python}
exec "$build/bin/tightlane" "$@"
