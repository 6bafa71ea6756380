"""Shows the LibTorch results of docs/findings.md in PyTorch, against the same call in f64."""

from collections.abc import Callable
from typing import Any

import torch

# Each is given a function that makes a tensor of f16 values: as f16, and then as f64.
BUGS: dict[str, Callable[..., Any]] = {
    "add-alpha-rounds-twice": lambda x: torch.add(x([-2.3183594]), x([1.4277344]), alpha=7),
    "rsqrt-rounds-twice": lambda x: torch.rsqrt(x([1.375])),
    "floor-divide-in-half": lambda x: torch.floor_divide(x([2050, 2050]), x([3, 3])),
}


def compare(call: Callable[..., Any]) -> str:
    given = call(lambda elements: torch.tensor(elements, dtype=torch.float16))
    right = call(lambda elements: torch.tensor(elements, dtype=torch.float16).double()).half()
    if torch.equal(given, right):
        return "does not reproduce"
    return f"reproduces: {given.tolist()}, not {right.tolist()}"


if __name__ == "__main__":
    print("PyTorch", torch.__version__)
    for name, call in BUGS.items():
        print(f"{name}: {compare(call)}")
