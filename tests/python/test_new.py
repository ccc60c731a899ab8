"""`tightlane new` writes files that run at once, and that pass only if they conform."""

import os
import subprocess

import pytest

import tightlane


def program(*words, folder):
    command = [os.path.abspath(os.environ["TIGHTLANE"]), *words]  # noqa: PTH100
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def starters(folder, language, ops=None):
    ops = ops or [
        line.split()[0] for line in program("list", "ops", folder=folder).stdout.splitlines()
    ]
    for op in ops:
        assert program("new", op, "--for", language, folder=folder).returncode == 0
    return sorted(folder.glob("my_*"))


def test_every_numpy_starter_conforms(tmp_path):
    files = starters(tmp_path, "numpy")
    results = tightlane.check(files, cases=12, checks=["values", "padding"], jobs=1, out=tmp_path)
    assert results.findings == [], results
    assert [each.verdict for each in results.kernels] == ["passed"] * len(files)


def test_every_triton_starter_loads(tmp_path):
    pytest.importorskip("triton")
    files = starters(tmp_path, "triton")
    listed = program("list", "kernels", *files, folder=tmp_path)
    assert len(listed.stdout.splitlines()) == len(files), listed.stderr


def test_an_empty_cpp_starter_for_the_host_is_no_pass(tmp_path):
    files = starters(tmp_path, "cuda", ["pad_batch"])  # The tutorial has one with a launch.
    results = tightlane.check(files, cases=10, device="cpu", jobs=1, out=tmp_path)
    assert any(
        "was not written" in each.message or "is still" in each.message for each in results.findings
    )


def test_it_shows_each_argument_and_never_overwrites(tmp_path):
    (file,) = starters(tmp_path, "numpy", ["rms_norm"])
    assert "residual,  # updates [T, D] act; may be absent" in file.read_text()
    file.write_text("mine")
    again = program("new", "rms_norm", folder=tmp_path)
    assert again.returncode == 2 and "my_rms_norm.py exists" in again.stderr
    assert file.read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rms_nrom"], "did you mean `rms_norm`"),
        (["rms_norm", "a.cu", "--for", "triton"], "goes in a .py file"),
        (["rms_norm", "absent/a.py"], "cannot write absent/a.py"),
    ],
)
def test_bad_usage_writes_nothing(tmp_path, words, message):
    ran = program("new", *words, folder=tmp_path)
    assert ran.returncode == 2 and message in ran.stderr
    assert not list(tmp_path.iterdir())
