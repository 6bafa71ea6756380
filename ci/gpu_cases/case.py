"""What the cases of record-gpu.py are made of."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

Function = Callable[..., Any]
Arguments = tuple[Tensor, ...]
Switch = tuple[object, str, object]  # An attribute of `torch.backends`, with its value.

# Compute capabilities.
CPU, VOLTA, AMPERE, ADA, HOPPER, BLACKWELL = (0, 0), (7, 0), (8, 0), (8, 9), (9, 0), (10, 0)
F16, BF16, F32, E4M3 = torch.float16, torch.bfloat16, torch.float32, torch.float8_e4m3fn
DTYPES = {"f16": F16, "bf16": BF16, "f32": F32}
DATA = {"normal": torch.randn, "unit": torch.rand}
MATMUL = torch.backends.cuda.matmul
TF32: Switch = (MATMUL, "fp32_precision", "tf32")


@dataclasses.dataclass
class Case:
    """Its reference runs on the CPU where it can, so that the GPU is not its own measure."""

    name: str
    subject: Function
    reference: Function
    arguments: Callable[[], Arguments]
    needs: tuple[int, int] = CPU
    switches: tuple[Switch, ...] = ()  # For the whole recording.
    profile: str | None = None
    backward: bool = False
    is_reference_on_device: bool = False


@contextlib.contextmanager
def switched(*switches: Switch) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for owner, name, value in switches:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def drawn(data: str, dtype: torch.dtype, *shapes: tuple[int, ...]) -> Callable[[], Arguments]:
    return lambda: tuple(DATA[data](shape).to(dtype) for shape in shapes)


def factors(data: str, dtype: torch.dtype, size: int, terms: int) -> Callable[[], Arguments]:
    return drawn(data, dtype, (size, terms), (terms, size))


def widened_product(a: Tensor, b: Tensor) -> Tensor:
    return a.float() @ b.float()
