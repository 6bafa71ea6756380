"""Floats of 8 bits and fewer, for which PyTorch has hardly any arithmetic."""

import functools
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

FLOAT8 = (torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2, torch.float8_e5m2fnuz)
SCALE = torch.float8_e8m0fnu  # Powers of two.
PACKED = torch.float4_e2m1fn_x2  # Two codes in a byte, the first in its low half.
ALL = (*FLOAT8, SCALE, PACKED)


def workable(x: Tensor) -> Tensor:
    """The same in a dtype that has all ops: float8's values in f32, and float4's bytes."""
    if x.dtype == PACKED:
        return x.view(torch.uint8)
    return x.float() if x.dtype in ALL else x


def shrunk(x: Tensor, generator: torch.Generator) -> Tensor:
    """With each value smaller by up to half, at random. Signs, zeros and NaNs stay."""
    if x.dtype in FLOAT8:
        factors = torch.empty_like(x, dtype=torch.float32).uniform_(0.51, 1, generator=generator)
        return (x.float() * factors).to(x.dtype)

    def steps_down(may: Tensor) -> Tensor:
        return torch.empty_like(codes).random_(2, generator=generator) * may

    codes = x.view(torch.uint8)
    if x.dtype == SCALE:
        return (codes - steps_down((codes > 1) & (codes < 255))).view(x.dtype)
    return (codes - steps_down(codes & 7 > 1) - 16 * steps_down(codes >> 4 & 7 > 1)).view(x.dtype)


def from_numpy(array: Any) -> Tensor | None:
    """If it has one of these dtypes, as `ml_dtypes` defines them. Its float4 is not packed."""
    name = array.dtype.name
    if name == "float4_e2m1fn" and array.ndim > 0 and array.shape[-1] % 2 == 0:
        codes = torch.from_numpy(array.view("uint8"))
        return (codes[..., ::2] & 15 | codes[..., 1::2] << 4).view(PACKED)
    dtype = next((x for x in ALL if str(x) == f"torch.{name}"), None)
    return None if dtype is None else torch.from_numpy(array.view("uint8")).view(dtype)


@functools.cache
def saturates(source: torch.device, target: torch.device) -> bool:
    """Whether a cast to e4m3fn does. In older releases of PyTorch it gives NaN."""
    with _disable_current_modes():
        large = torch.full([1], 1e3, dtype=torch.float32, device=source)
        return not large.to(target, torch.float8_e4m3fn).float().isnan().item()
