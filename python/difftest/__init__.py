"""Checks a kernel against a plain PyTorch reference, with a tolerance derived from the data.

    difftest.assert_agrees(my_flash_attention, plain_attention, (q, k, v))

This package records the reference's ATen calls and runs the subject. The `difftest` program, which
it starts once, does the judging on a LibTorch of its own.
"""

import importlib
from typing import TYPE_CHECKING

from ._judge import JudgeError
from ._result import Result

if TYPE_CHECKING:
    from ._check import assert_agrees, check, record
    from ._fuzz import fuzz
    from ._watch import watch

__all__ = ["JudgeError", "Result", "assert_agrees", "check", "fuzz", "record", "watch"]

# The command and the pytest plugin start without PyTorch, which may not even be installed.
_NEEDING_TORCH = {
    "assert_agrees": "._check",
    "check": "._check",
    "fuzz": "._fuzz",
    "record": "._check",
    "watch": "._watch",
}


def __getattr__(name: str) -> object:
    if name not in _NEEDING_TORCH:
        raise AttributeError(f"module 'difftest' has no attribute '{name}'")
    return getattr(importlib.import_module(_NEEDING_TORCH[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
