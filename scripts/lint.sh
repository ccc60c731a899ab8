#!/usr/bin/env bash
# Checks the format of all code, and runs clang-tidy, ruff, mypy and shellcheck.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$(readlink -f "$0")")/setup.sh"

need_packages clang-format-19 clang-tidy-19 git shellcheck
build_targets all tightlane_tests
need_python_packages "$root/scripts/requirements.txt"
cd "$root"

git ls-files -z '*.h' '*.cc' '*.cpp' '*.cu' '*.cuh' | xargs -0 clang-format-19 --dry-run --Werror
"$venv/bin/ruff" format --check
"$venv/bin/ruff" check
"$venv/bin/mypy"
shellcheck --external-sources scripts/*.sh bench/*.sh .ci/run
# Of the generated files, only those that join the tests.
run-clang-tidy-19 -p "$build" -quiet -j "$(nproc)" -checks=-bugprone-suspicious-include \
  "^(?!$build/)|/Unity/" >"$build/clang-tidy.log" 2>&1 ||
  { grep -A3 'error:' "$build/clang-tidy.log"; exit 1; }
echo "lint: clean"
