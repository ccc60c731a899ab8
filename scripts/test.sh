#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test. Arguments go to ctest.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$(readlink -f "$0")")/setup.sh"

targets=(all tightlane_tests)
[[ ${TIGHTLANE_TEST_DEVICE:-} != cuda ]] || targets+=(tightlane_narrow_offsets_cuda)
build_targets "${targets[@]}"
need_python_packages "$root/scripts/requirements.txt"
need_python_packages "$root/scripts/requirements-engines.txt" --no-deps
exec ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error "$@"
