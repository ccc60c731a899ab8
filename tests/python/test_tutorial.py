"""Follows docs/tutorial.md word for word, from after its install."""

import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_each_command_prints_what_the_page_shows(tmp_path):
    text = TUTORIAL.read_text()
    if os.environ.get("TIGHTLANE_TEST_DEVICE") != "cuda":
        text = text.partition("## Triton")[0]
    folders = [Path(os.environ["TIGHTLANE"]).absolute().parent, Path(sys.executable).parent]
    variables = {"PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]])}
    if not importlib.metadata.entry_points(group="pytest11", name="tightlane"):
        variables["PYTEST_PLUGINS"] = "tightlane.pytest_plugin"  # As an install would have it.

    steps = re.findall(r"```sh\n([^`]*)```\n\n```text\n([^`]*)```", text)
    assert len(steps) == text.count("```sh") - 1
    for commands, shown in steps:
        ran = subprocess.run(
            ["bash", "-c", commands],
            cwd=tmp_path,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        is_fault = re.search("FAIL|AssertionError|not written", shown) is not None
        assert ran.returncode == is_fault and ("FAIL " in ran.stdout) <= is_fault, ran.stdout
        for line in shown.splitlines():
            assert line.strip() == "..." or line in ran.stdout, ran.stdout
