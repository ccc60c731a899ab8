#!/usr/bin/env bash
# Installs what is missing, builds, and runs `tightlane ARGS`.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$(readlink -f "$0")")/setup.sh"

build_targets all
exec "$build/bin/tightlane" "$@"
