"""The program runs this to get workers for Python kernels."""

import sys
from pathlib import Path

home = Path(__file__).parent
# A build tree has the package here. A wheel's is installed.
sys.path[0] = str(home / "python")

try:
    from tightlane._worker import main
except ImportError as cause:
    sys.exit(f"{sys.executable} cannot import this build of Tightlane: {cause}")

main(home)
