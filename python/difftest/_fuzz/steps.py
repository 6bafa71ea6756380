"""The steps that make a tensor. A reproducer prints their source, so they use only `torch`."""

import torch


def normal(shape: tuple[int, ...], mean: float, std: float, seed: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, dtype=torch.float64, generator=generator) * std + mean


def uniform(shape: tuple[int, ...], low: float, high: float, seed: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(seed)
    return torch.rand(shape, dtype=torch.float64, generator=generator) * (high - low) + low


def scaled(x: torch.Tensor, factor: float) -> torch.Tensor:
    return x.double() * factor


def shifted(x: torch.Tensor, offset: float) -> torch.Tensor:
    return x.double() + offset


def filled(x: torch.Tensor, value: float) -> torch.Tensor:
    return torch.full_like(x, value)


def signs(x: torch.Tensor, size: float) -> torch.Tensor:
    return torch.where(x < x.median(), -size, size).double()


def alternating(x: torch.Tensor, axis: int, size: float) -> torch.Tensor:
    y = torch.full_like(x, size)
    y.movedim(axis, 0)[1::2] = -size
    return y


def ramped(x: torch.Tensor, axis: int, first: float, last: float) -> torch.Tensor:
    ramp = torch.linspace(first, last, x.size(axis), dtype=torch.float64)
    return (x.movedim(axis, -1) + ramp).movedim(-1, axis)


def swelling(x: torch.Tensor, axis: int, first: float, last: float) -> torch.Tensor:
    ramp = torch.linspace(first, last, x.size(axis), dtype=torch.float64)
    return (x.movedim(axis, -1) * ramp).movedim(-1, axis)


def slice_scaled(x: torch.Tensor, axis: int, index: int, its: float, others: float) -> torch.Tensor:
    factors = torch.full([x.size(axis)], others, dtype=torch.float64)
    factors[index % x.size(axis)] = its
    return (x.movedim(axis, -1) * factors).movedim(-1, axis)


def spiked(x: torch.Tensor, share: float, value: float, others: float, seed: int) -> torch.Tensor:
    order = torch.randperm(x.numel(), generator=torch.Generator().manual_seed(seed))
    return (x.double() * others).masked_fill(order.view(x.shape) < share * x.numel(), value)


def within(x: torch.Tensor, low: float, high: float) -> torch.Tensor:
    return x.double().clamp(low, high)


def masked(x: torch.Tensor, where: torch.Tensor, value: float) -> torch.Tensor:
    return x.double().masked_fill(where, value)


def ordered(x: torch.Tensor, falls: bool) -> torch.Tensor:
    return x.sort(descending=falls).values


def normalized(x: torch.Tensor, axis: int, power: int) -> torch.Tensor:
    return x.double() / x.double().norm(power, axis, keepdim=True)


def log_normalized(x: torch.Tensor, axis: int) -> torch.Tensor:
    return x.double().log_softmax(axis)


def reinterpreted(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return x.view(dtype)


def placed(
    x: torch.Tensor,
    memory: torch.Tensor,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    offset: int,
) -> torch.Tensor:
    once = tuple(slice(None if stride else 1) for stride in strides)
    memory.as_strided(shape, strides, offset)[once] = x.to(memory).expand(shape)[once]
    return memory.as_strided(shape, strides, offset).detach()
