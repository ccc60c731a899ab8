#!/usr/bin/env bash
# try_install.sh [WHEEL]: installs Tightlane into empty virtual environments outside the checkout,
# and uses it there. With no wheel it tries two, a full build each: one built from a clean clone of
# HEAD, and the checkout's git URL. On a GPU it borrows this python3's PyTorch and Triton.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
wheel=${1:+$(readlink -f "$1")}
trial=$(mktemp -d)
trap 'rm -rf "$trial"' EXIT
cp -r "$root/examples" "$trial"
cd "$trial"
unset PYTHONPATH TIGHTLANE_PYTHON
export XDG_CACHE_HOME=$trial/cache

# expect STATUS COMMAND...: prints the command, with its last lines only if it ends otherwise.
expect() {
  local wanted=$1 status=0 start=$SECONDS
  shift
  "$@" >output 2>&1 || status=$?
  printf '%4d s  exit %d  %s\n' $((SECONDS - start)) "$status" "$*"
  ((status == wanted)) || { tail -n 40 output; exit 1; }
}

# try NAME REQUIREMENT
try() (
  local outer_python
  outer_python=$(command -v python3)
  expect 0 python3 -m venv --without-pip "$1"
  expect 0 python3 -m pip --python "$1/bin/python" install "$2"
  PATH=$trial/$1/bin:$PATH
  expect 1 python -c 'import torch'
  expect 0 tightlane check --cases 100 --op 'kv_*' --op 'rms_*'
  expect 1 tightlane check --defect conv-mask-multiply
  expect 0 tightlane fuzz --op rms_norm --time 2s
  expect 0 tightlane check examples/numpy/*.py --cases 200

  expect 0 cmake -S examples/cmake -B "$1-project" -DCMAKE_PREFIX_PATH="$(tightlane --cmake-prefix)"
  expect 0 cmake --build "$1-project"
  expect 0 ctest --test-dir "$1-project" --output-on-failure
  grep 'Test *#' output

  if ! tightlane list devices | grep '^cuda *present'; then
    echo "not run, with no GPU: the CUDA and Triton examples"
    exit
  fi
  expect 0 tightlane check examples/cuda/rms_norm.cu --cases 1000
  tail -n 2 output
  "$outer_python" -c 'import torch; print(torch.__path__[0] + "/..")' \
    >"$(python -c 'import site; print(site.getsitepackages()[0])')/torch.pth"
  expect 0 tightlane check examples/triton/*.py --device cuda --cases 200
  tail -n 2 output
)

if [[ -n $wheel ]]; then
  try from-wheel "$wheel"
else
  expect 0 git clone "$root" clone
  expect 0 python3 -m pip wheel --no-deps --wheel-dir wheels ./clone
  rm -rf clone
  du -h wheels/*.whl
  try from-wheel wheels/*.whl
  try from-git "git+file://$root"
fi
echo "every step ended as it should"
