"""The `tightlane` command and `python -m tightlane`, which become the bundled program."""

import os
import shutil
import signal
import sys
from pathlib import Path


def main(command: str = sys.argv[0]) -> None:
    os.environ["TIGHTLANE_PYTHON"] = sys.executable  # Python kernels run where their packages are.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # The program would inherit Python's choice.
    # Replay commands start with this name.
    name = "tightlane" if shutil.which("tightlane") == command else command
    os.execv(Path(__file__).parent / "bin" / "tightlane", [name, *sys.argv[1:]])


if __name__ == "__main__":
    main("tightlane")
