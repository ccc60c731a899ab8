"""python worker.py DEVICE SOURCE...: how the program starts a worker for Python kernels."""

import sys
from pathlib import Path

home = Path(__file__).parent
# A build tree has the package here. A wheel's is installed.
sys.path[0] = str(home / "python")

from tightlane._worker import main  # noqa: E402

main(home, sys.argv[1], sys.argv[2:])
