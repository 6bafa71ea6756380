"""What whole numbers imply: indices, lengths and offsets have to fit the axes that they refer to.

Which axis that is cannot always be told, so they are kept within each one that they fit.
"""

import itertools
import math

import torch
from torch import Tensor

from . import patterns
from .patterns import Shape
from .shapes import Axis, Sizes
from .variation import Unfit


class Codes:
    """Quantized values, or others out of a few. Only the example's own are used."""

    def __init__(self, x: Tensor) -> None:
        self.x = x

    def drawn(self, shape: Shape, generator: torch.Generator) -> Tensor:
        return self.x.flatten()[torch.randint(self.x.numel(), shape, generator=generator)]


class Indices:
    """They stay as unique, sorted and consecutive as they are, and keep a mark such as -100."""

    def __init__(
        self, x: Tensor, own: list[Axis], axes: list[Axis], indexed: set[int], keeps_marks: bool
    ) -> None:
        """`indexed` has the sizes of what the reference is seen to index with them."""
        self.x = x = x.long()
        self._marks = x < 0 if keeps_marks and x.min() < 0 else None
        valid = x[x >= 0]
        self.top, self._low = int(valid.max()), 0 if indexed else min(int(valid.min()), 1)
        rows = x.reshape(-1, x.size(-1))
        has_rows = x.size(-1) > 1
        self._is_unique = len(valid.unique()) == len(valid) > 1
        ordered = rows.sort().values
        self._rows_are_unique = has_rows and bool(
            ((ordered.diff() > 0) | (ordered[:, 1:] < 0)).all()
        )
        self._rises = has_rows and bool((rows.diff() >= 0).all() and rows.diff().any())
        self._falls = x.size(-1) > 3 and bool((rows.diff() <= 0).all() and rows.diff().any())
        self._is_range = has_rows and bool((rows.diff() == 1).all())
        self._starts_at_zero = self._rises and not rows[:, 0].any()

        axes = sorted(axes, key=lambda axis: (axis.example, axis.dimension is None))
        fitting = [axis for axis in axes if axis.example >= self.top]
        self._limits = [a for a in fitting if a.example in indexed - {self.top}] or fitting
        self._areas = [] if indexed else self._areas_among(axes)
        is_offsets = self._starts_at_zero and not self._is_range and self.top in indexed
        sized = [axis for axis in axes if axis.example > 1 and (is_offsets or not indexed)]
        # A length that is a whole axis, or the last of some offsets. Or counts that add up to one.
        self._end = next((axis for axis in sized if axis.example == self.top), None)
        is_list = x.dim() == 1 and has_rows and not self._starts_at_zero
        self._total = next((a for a in sized if is_list and a.example == x.sum()), None)
        self._is_constant = len(valid.unique()) == 1 and not self._end and not self._total
        self._grows = self._may_grow(own, bool(indexed))

    def spans(self, x: Tensor) -> Tensor:
        """The lengths that such values stand for."""
        return x.diff() if self._starts_at_zero and x.size(-1) > 1 else x

    def fits(self, sizes: Sizes) -> bool:
        """Whether the example's values are still valid."""
        fixed = (axis for axis in (self._end, self._total) if axis)
        return self._high(sizes) >= self.top and all(a.size(sizes) == a.example for a in fixed)

    def drawn(self, shape: Shape, sizes: Sizes, generator: torch.Generator) -> Tensor:
        high = self._high(sizes)
        if self._total:
            x = self._counts(shape[0], self._total.size(sizes), generator)
        elif self._is_constant:
            x = torch.full(shape, min(self.top, high))
        elif self._is_range:
            starts = patterns.stretched(self.x[..., :1], (*shape[:-1], 1))
            x = starts.clamp(max=high - shape[-1] + 1) + torch.arange(shape[-1])
        else:
            x = self._random(shape, high, generator)
        if x.min() < self._low or (x.max() > high and not self._total):
            raise Unfit
        if self._marks is None:
            return x
        kept = patterns.resized_mask(~self._marks, shape, true_keeps=True)
        return x.masked_fill(~kept, int(self.x.min()))

    def _areas_among(self, axes: list[Axis]) -> list[tuple[Axis, Axis]]:
        """A length in a paged cache is bounded by a product: pages times their size."""
        if any(a.dimension and self.top <= a.example < 2 * self.top for a in axes):
            return []
        pairs = itertools.combinations((a for a in axes if 1 < a.example < self.top), 2)
        return [(a, b) for a, b in pairs if self.top <= a.example * b.example < 4 * self.top]

    def _may_grow(self, own: list[Axis], is_index: bool) -> bool:
        """Only with an axis that they come close to filling."""
        if not self._limits or not self._limits[0].dimension:
            return False
        nearest = self._limits[0]
        is_tied = any(a.example == nearest.example and not a.dimension for a in self._limits)
        is_ordered = self._rows_are_unique or self._rises
        is_nibbles = self.top in (3, 15, 255) and self.x.dim() > 1
        is_doubtful = not is_index and not is_ordered and (nearest in own or is_nibbles)
        return nearest.example <= 2 * (self.top + 1) and not is_tied and not is_doubtful

    def _high(self, sizes: Sizes) -> int:
        if self._end and self._end.dimension and self._starts_at_zero:
            return self._end.size(sizes)
        # A small static axis beside one that they fill is a width, and no table.
        limits = [a for a in self._limits if a.dimension or not self._grows or a.example > 256]
        highs = [axis.size(sizes) - (axis.example > self.top) for axis in limits]
        highs += [a.size(sizes) * b.size(sizes) for a, b in self._areas]
        return min(highs if self._grows else [*highs, self.top])

    def _random(self, shape: Shape, high: int, generator: torch.Generator) -> Tensor:
        low = self._low
        is_distinct = self._is_unique or self._rows_are_unique
        length = math.prod(shape) if self._is_unique or not is_distinct else shape[-1]
        if high - low + 1 < (length if is_distinct else 1):
            raise Unfit
        # Sorted draws that are moved apart are distinct.
        room = high - low + 1 - (length - 1) * is_distinct
        count = math.prod(shape) // length
        draws = torch.rand(count, length, dtype=torch.float64, generator=generator)
        x = (draws.sort().values * room).long().clamp(max=room - 1)
        to_low, to_high = (torch.rand(2, generator=generator) < 0.5).tolist()
        if to_low:
            x[:, 0] = 0
        if to_high or self._end:
            x[:, -1] = room - 1
        x = (x + low + torch.arange(length) * is_distinct).gather(1, draws.argsort()).view(shape)
        if self._rises or self._falls:
            x = x.sort(descending=self._falls).values
        if self._starts_at_zero:
            x[..., 0] = 0
        return x

    def _counts(self, count: int, total: int, generator: torch.Generator) -> Tensor:
        spare = total - count * self._low
        if spare < 0:
            raise Unfit
        cuts = torch.randint(spare + 1, (count - 1,), generator=generator).sort().values
        return cuts.diff(prepend=torch.tensor([0]), append=torch.tensor([spare])) + self._low
