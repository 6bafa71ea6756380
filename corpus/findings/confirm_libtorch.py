"""Shows the LibTorch results of docs/reference/findings.md in PyTorch."""

import functools
import multiprocessing
from collections.abc import Callable
from typing import Any

import torch

# Each is given a function that makes a tensor of f16 values: as f16, and then as f64.
BUGS: dict[str, Callable[..., Any]] = {
    "add-alpha-rounds-twice": lambda x: torch.add(x([-2.3183594]), x([1.4277344]), alpha=7),
    "rsqrt-rounds-twice": lambda x: torch.rsqrt(x([1.375])),
    "floor-divide-in-half": lambda x: torch.floor_divide(x([2050, 2050]), x([3, 3])),
}


def verdict(given: torch.Tensor, right: torch.Tensor) -> str:
    if torch.equal(given, right):
        return "does not reproduce"
    return f"reproduces: {given.tolist()}, not {right.tolist()}"


def compare(call: Callable[..., Any]) -> str:
    given = call(lambda elements: torch.tensor(elements, dtype=torch.float16))
    right = call(lambda elements: torch.tensor(elements, dtype=torch.float16).double()).half()
    return verdict(given, right)


def antialias_to_one_column() -> str:
    """Its result is wrong in f64 too. Turned on its side, the image is resized rightly."""
    column = torch.tensor([0.0, 1.0]).reshape(1, 1, 2, 1)
    resize = functools.partial(torch.nn.functional.interpolate, mode="bilinear", antialias=True)
    return verdict(resize(column, (3, 1)).flatten(), resize(column.mT, (1, 3)).flatten())


def resize_floors_in_f32() -> str:
    """On a ramp, a linear resize gives its own positions. The fifth lies just below 1."""
    ramp, factor = torch.arange(4.0, dtype=torch.float64).reshape(1, 1, 4), 3.00000001
    got = torch.nn.functional.interpolate(ramp, scale_factor=factor, mode="linear")[0, 0, 4].item()
    position = 4.5 / factor - 0.5
    return f"reproduces: {got} for {position}" if got - position > 1e-12 else "does not reproduce"


def convolve_one_column() -> None:
    torch.set_num_threads(1)
    image = torch.ones(1, 4, 2, 1).contiguous(memory_format=torch.channels_last)
    torch.conv2d(image, torch.ones(2, 2, 1, 1), torch.ones(2), 2, (0, 1), (2, 3), groups=2)


def dies(call: Callable[[], None]) -> str:
    process = multiprocessing.get_context("spawn").Process(target=call)
    process.start()
    process.join()
    return f"reproduces: status {process.exitcode}" if process.exitcode else "does not reproduce"


if __name__ == "__main__":
    print("PyTorch", torch.__version__)
    for name, call in BUGS.items():
        print(f"{name}: {compare(call)}")
    print(f"antialias-to-one-column: {antialias_to_one_column()}")
    print(f"resize-floors-in-f32: {resize_floors_in_f32()}")
    print(f"grouped-conv-of-one-column: {dies(convolve_one_column)}")
