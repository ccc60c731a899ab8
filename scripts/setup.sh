# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds. It prints only to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
venv=$build/venv

fail() {
  echo "tightlane: $*" >&2
  exit 2
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { echo "$output" | tail -n 40 >&2; return 1; }
}

need_packages() {
  # Without dpkg there is no telling, and CMake will name the first thing that it lacks.
  command -v dpkg-query >/dev/null || return 0
  local installed package missing=() as_root=()
  # shellcheck disable=SC2016 # These variables are dpkg's.
  installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "tightlane: installing ${missing[*]}" >&2
  quietly "${as_root[@]}" apt-get update || true # One broken source need not stop the rest.
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install --yes --no-install-recommends "${missing[@]}" ||
    fail "cannot install what the build needs. As root, run: apt-get install ${missing[*]}"
}

mapfile -t build_packages < <(awk '!/^#/ { print $1 }' "$root/scripts/packages.txt")
build_packages+=(cmake ninja-build libgmock-dev libgtest-dev python3-dev)

# need_python_packages FILE [PIP_OPTION...]: installs requirements into the build's own environment.
need_python_packages() {
  local stamp
  stamp=$venv/$(basename "$1")
  cmp -s "$1" "$stamp" && return 0
  need_packages python3-venv
  echo "tightlane: installing the Python packages in $1" >&2
  { quietly python3 -m venv "$venv" && quietly "$venv/bin/pip" install --requirement "$@"; } ||
    fail "cannot install the Python packages in $1. They need Python 3.11 or later."
  cp "$1" "$stamp"
}

need_cuda() {
  if command -v nvcc >/dev/null || [[ -x /usr/local/cuda/bin/nvcc ]]; then return 0; fi
  need_python_packages "$root/scripts/requirements-cuda.txt"
  local toolkit
  toolkit=$(echo "$venv"/lib/python*/site-packages/nvidia/cu13)
  # The wheels lack the two links that nvcc and CMake look for.
  ln -sfn lib "$toolkit/lib64"
  ln -sfn libcudart.so.13 "$toolkit/lib/libcudart.so"
  export PATH=$toolkit/bin:$PATH
}

need_hip() {
  [[ -d /opt/rocm ]] || need_packages libamdhip64-dev rocm-device-libs
  need_packages clang-tools-19 lld-19 llvm-19
}

# The preset for the GPU of this machine, unless TIGHTLANE_PRESET names one.
preset() {
  if [[ -n ${TIGHTLANE_PRESET:-} ]]; then
    echo "$TIGHTLANE_PRESET"
  elif nvidia-smi --list-gpus >/dev/null 2>&1; then
    echo cuda
  elif [[ -e /dev/kfd ]]; then
    echo hip
  else
    echo cpu
  fi
}

build_targets() {
  local chosen
  chosen=$(preset)
  need_packages "${build_packages[@]}"
  need_python_packages "$root/scripts/requirements-build.txt"
  if [[ $chosen == cuda || $chosen == all ]]; then need_cuda; fi
  if [[ $chosen == hip || $chosen == all ]]; then need_hip; fi
  mkdir -p "$build"
  (
    flock 9 # Two builds in one folder spoil each other.
    export VIRTUAL_ENV=$venv # CMake takes its Python from there.
    if [[ ! -e $build/build.ninja || ! -e $build/preset-$chosen ]]; then
      echo "tightlane: building for the first time (preset $chosen); this takes a few minutes" >&2
      quietly cmake -S "$root" --preset "$chosen" ||
        fail "cannot configure. The build needs these, as Debian 12 names them: ${build_packages[*]}"
      touch "$build/preset-$chosen"
    fi
    quietly cmake --build "$build" --target "$@" || fail "the build failed"
  ) 9>"$build/lock" || exit 2
}
