#!/usr/bin/env bash
# time_to_finding.sh [DEVICE [SEEDS]]: for each defect, the wall time of a whole `check` with no
# golden cases, and of `fuzz` from an empty corpus until it has printed a shrunk finding.
set -euo pipefail
device=${1:-cpu}
seeds=${2:-20}
tightlane=$(dirname "$0")/../build/bin/tightlane
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

# Prints the seconds until a line that starts with $1, or "missed".
seconds_until() {
  local mark=$1 start=$EPOCHREALTIME found=false line lines
  shift
  exec {lines}< <(exec "$tightlane" "$@" --device "$device" --out "$out" 2>/dev/null)
  while read -r -u "$lines" line; do
    [[ $line == FAIL* ]] && found=true
    [[ $line == "$mark"* ]] && break
  done
  if $found; then awk "BEGIN { printf \"%.2f\n\", $EPOCHREALTIME - $start }"; else echo missed; fi
  kill $! 2>/dev/null || true
  wait $! || true
  exec {lines}<&-
}

summary() {
  for ((seed = 1; seed <= seeds; ++seed)); do seconds_until "$@" --seed "$seed"; done | sort -g |
    awk '/missed/ { next } { t[++n] = $1 }
         END { printf "%3d/%d %7s %7s", n, NR, t[int((n + 1) / 2)], t[n] }'
}

printf '%-24s%-24s%s\n' "" "check (s)" "fuzz (s)"
printf '%-22s %6s %7s %7s  %6s %7s %7s\n' defect found median worst found median worst
for defect in $("$tightlane" list defects | cut -d' ' -f1); do
  printf '%-22s %s  %s\n' "$defect" "$(summary Report: check --no-golden --defect "$defect")" \
    "$(summary FAIL fuzz --time 30s --defect "$defect")"
done
