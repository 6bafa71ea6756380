"""Where the C++ program is, and what it is started with."""

import os
import sys
from pathlib import Path

BUNDLED = Path(__file__).parent / "bin" / "difftest"
MISSING = "this copy of the package lacks the program; install the wheel, or set DIFFTEST_PROGRAM"


def find() -> Path | None:
    """The program that DIFFTEST_PROGRAM names, or else the wheel's."""
    if given := os.environ.get("DIFFTEST_PROGRAM"):
        return Path(given)
    return BUNDLED if BUNDLED.exists() else None


def environment() -> dict[str, str]:
    """This process's, with defaults for the program."""
    defaults = {"DIFFTEST_PYTHON": sys.executable}
    if find() == BUNDLED:
        # The wheel has no room for MKL's AVX-512 kernels, and MKL would go on to its slowest.
        defaults["MKL_ENABLE_INSTRUCTIONS"] = "AVX2"
    return defaults | dict(os.environ)
