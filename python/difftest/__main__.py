"""The `difftest` command."""

import os
import signal
import sys
from typing import NoReturn

from . import _program


def main() -> NoReturn:
    """Replaces this process with the program."""
    program = _program.find()
    if program is None:
        print(f"error: {_program.MISSING}", file=sys.stderr)
        sys.exit(2)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    os.execve(program, ["difftest", *sys.argv[1:]], _program.environment())


if __name__ == "__main__":
    main()
