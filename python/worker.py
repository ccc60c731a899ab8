"""The program runs this to get workers for Python kernels."""

import sys
from pathlib import Path

home = Path(__file__).parent
# A build tree has the package here. A wheel's is installed.
sys.path[0] = str(home / "python")
# And the packages that it was built with, for an interpreter that lacks even NumPy.
sys.path.append(str(home / "site-packages"))

try:
    from tightlane._worker import main
except ImportError as cause:
    sys.exit(f"{sys.executable} cannot import this build of Tightlane: {cause}")

main(home)
