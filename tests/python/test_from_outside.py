"""The program against other libraries and compilers: safetensors, ml_dtypes and plain C."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors import safe_open

ROOT = Path(__file__).parents[2]
DEVICES = [os.environ.get("TIGHTLANE_TEST_DEVICE", "cpu"), "cpu64"]


def tightlane(folder, *arguments):
    command = [os.environ["TIGHTLANE"], *arguments, "--out", folder]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    return ran, json.loads((folder / "results.json").read_text()) if ran.returncode < 2 else None


def write_golden(*arguments):
    subprocess.run([sys.executable, "-m", "golden", *arguments], check=True)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.safetensors")}


def test_the_golden_cases_are_what_the_script_writes(tmp_path):
    write_golden(tmp_path)
    assert contents(tmp_path) == contents(ROOT / "golden")


@pytest.mark.parametrize("device", DEVICES)
def test_fp8_conversion_agrees_with_ml_dtypes_on_every_bit_pattern(tmp_path, device):
    write_golden("--exhaustive", tmp_path)
    paths = sorted(tmp_path.rglob("*.safetensors"))
    assert len(paths) == 2 * 4 * 2  # bf16 and fp16, four formats, saturating and not
    for path in paths:
        # Replay holds ml_dtypes' bytes to the reference, and then the kernel's.
        ran, results = tightlane(tmp_path / "out", "replay", path, "--device", device)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        assert results["kernels"][0]["judged_elements"] == 65536


def test_a_finding_opens_with_safetensors_alone(tmp_path):
    _, results = tightlane(tmp_path, "check", "--defect", "verify-pad-first-only")
    with safe_open(results["findings"][0]["case"], "np") as file:
        case = json.loads(file.metadata()["tightlane"])
        slots = file.get_tensor(case["steps"][0]["arguments"]["slots"]["data"])
    assert case["format"] == 1
    assert slots.tolist() == [-1, -1]


def test_the_op_manual_is_what_the_program_prints():
    command = [os.environ["TIGHTLANE"], "explain", "all"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == (ROOT / "docs/ops.md").read_text(), "run: tightlane explain all >docs/ops.md"
