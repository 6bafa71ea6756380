"""What the values of a tensor of floats imply, and others that keep it."""

import math
from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import Tensor

from .. import _narrow
from . import patterns, steps
from .patterns import Shape
from .variation import Change, Recipe, Step, Unfit

_MASKING = -1e4  # The mildest number that is used in place of -inf.


class Table:
    """Its values mean something, so it is only resized."""

    def __init__(
        self, x: Tensor, resized: Callable[[Tensor, Shape], Tensor] = patterns.stretched
    ) -> None:
        self._x, self._resized = x, resized

    def recipe(self, shape: Shape) -> Recipe:
        if shape == self._x.shape:
            return Recipe(self._x)
        if self._x.numel() == 0:
            raise Unfit
        return Recipe(self._resized(self._x, shape))


class Reals:
    """Data, which keeps its signs, its range, its zeros and infinities, its order and its norm."""

    def __init__(self, x: Tensor, dtype: torch.dtype) -> None:
        """`x` may be held wider than its `dtype`."""
        self._x, self.dtype, self.axes = x, dtype, x.dim()
        # Data in float8 fills its range, so other data saturates there as a quantizer's would.
        self.limit = float(torch.finfo(dtype).max) if dtype in _narrow.FLOAT8 else math.inf
        self._holes = holes_of(x)
        data = without_holes(x).double()
        self._least, self._most = float(data.min()), float(data.max())
        self._mean, self.std = float(data.mean()), float(data.std())
        self.peak, self.rms = float(data.abs().max()), float(data.square().mean().sqrt())
        self.low, self.high = self._range()
        self._last_steps = _order_of(x) + _norm_of(x)
        self.is_free = not self._holes and not self._last_steps

    def recipe(self, shape: Shape, change: Change | None, is_redrawn: bool, seed: int) -> Recipe:
        if shape == self._x.shape and not change and not is_redrawn:
            return Recipe(self._x)
        fits = all(new <= old for new, old in zip(shape, self._x.shape, strict=True))
        start: Tensor | Step
        if fits and not is_redrawn and not self._holes:
            start = self._x[tuple(slice(size) for size in shape)]
        elif self.high - self.low == math.inf and self.low < 0 < self.high:
            mean, std = (float(f"{x:.2g}") for x in (self._mean, self.std))
            start = partial(steps.normal, shape=shape, mean=mean, std=std, seed=seed)
        else:
            start = partial(steps.uniform, shape=shape, low=self._least, high=self._most, seed=seed)
        after = [change.step] if change else []
        low, high = max(self.low, -self.limit), min(self.high, self.limit)
        if (change or self.limit < math.inf) and (low, high) != (-math.inf, math.inf):
            after.append(partial(steps.within, low=low, high=high))
        for value, where in self._holes:
            kept = patterns.resized_mask(~where, shape, true_keeps=True)
            after.append(partial(steps.masked, where=~kept, value=value))
        return Recipe(start, (*after, *self._last_steps))

    def _range(self) -> tuple[float, float]:
        if self._least < 0 < self._most:
            # Normal noise that happens to be this small does not fill the range so evenly.
            fills_unit = self.peak <= 1 and self.std > 0.45
            return (self._least, self._most) if fills_unit else (-math.inf, math.inf)
        nearest = min(abs(self._least), abs(self._most))
        near = min(nearest, max(self.peak * 2**-16, torch.finfo(self.dtype).tiny))
        far = math.inf
        if self.peak <= 1:
            # One that keeps away from 0, such as a decay, may have to.
            is_apart = nearest > self.peak / 4
            near, far = (nearest, self.peak) if is_apart else (near, max(self.peak, 0.99))
        return (near, far) if self._most > 0 else (-far, -near)


def holes_of(x: Tensor) -> list[tuple[float, Tensor]]:
    """The values that mask something, each with its places."""
    finite = x[x.isfinite()]
    values = [math.inf, -math.inf]
    if finite.numel() and (least := float(finite.min())) <= _MASKING * 0.99:
        values += [least] if (finite[finite != least].abs() < -least / 16).all() else []
    # A lone zero is an accident of rounding.
    if (x == 0).sum() >= max(2, min(x.size(-1), x.numel() // 100)):
        values.append(0.0)
    holes = [(value, x == value) for value in values] + [(math.nan, x.isnan())]
    return [(value, where) for value, where in holes if where.any()]


def without_holes(x: Tensor) -> Tensor:
    is_data = torch.ones_like(x, dtype=torch.bool)
    for _, where in holes_of(x):
        is_data &= ~where
    return x[is_data]


def table_of(x: Tensor, others: Iterable[Tensor], solves: bool) -> Table | None:
    """If its values have a structure that other data would break."""
    if x.dim() > 1 and x.size(-1) == x.size(-2) and (solves or _is_close(x, x.mT)):
        return Table(x, patterns.block_diagonal)
    halves = [x.tensor_split(2, -1), (x[..., ::2], x[..., 1::2])]
    pairs = [*halves, *((x, other) for other in others)]
    has_angles = any(
        a.shape == b.shape and a.numel() and _is_one(a**2 + b**2, x.dtype) for a, b in pairs
    )
    return Table(x) if has_angles or any(patterns.repeats(x, i) for i in range(x.dim())) else None


def _is_close(a: Tensor, b: Tensor) -> bool:
    peak = float(a.abs().nan_to_num(0, 0).max())
    return bool(torch.allclose(a, b, rtol=1e-4, atol=1e-6 * peak))


def _is_one(x: Tensor, dtype: torch.dtype) -> bool:
    """This only tells what kind of data it is, and decides no verdict."""
    return bool(((x - 1).abs() <= max(2 * torch.finfo(dtype).eps, 1e-4)).all())


def _order_of(x: Tensor) -> tuple[Step, ...]:
    rises, falls = bool((x.diff() >= 0).all()), bool((x.diff() <= 0).all())
    is_chance = (x.size(-1) - 1) * (x.numel() // x.size(-1)) < 4
    return (partial(steps.ordered, falls=falls),) if (rises or falls) and not is_chance else ()


def _norm_of(x: Tensor) -> tuple[Step, ...]:
    wide = x.double()
    for axis in (i for i in reversed(range(x.dim())) if x.size(i) > 1):
        if _is_one(wide.exp().sum(axis) ** 0.25, x.dtype):
            return (partial(steps.log_normalized, axis=axis),)
        for power in 1, 2:
            if _is_one(wide.norm(power, axis), x.dtype):
                return (partial(steps.normalized, axis=axis, power=power),)
    return ()
