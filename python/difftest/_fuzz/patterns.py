"""Resizes masks and tables, so that they keep their structure."""

import torch
from torch import Tensor

from .variation import Unfit

Shape = tuple[int, ...]


def repeats(x: Tensor, axis: int) -> bool:
    """Whether it holds each value twice, as the tables of a rotary embedding do."""
    size = x.size(axis)
    return _has_pairs(x, axis) or (size >= 4 and size % 2 == 0 and torch.equal(*x.chunk(2, axis)))


def stretched(x: Tensor, shape: Shape) -> Tensor:
    """Order stays, and so do halves or neighbours that are equal."""
    for axis, size in enumerate(shape):
        width = 2 if size % 2 == 0 and x.dtype != torch.bool and _has_pairs(x, axis) else 1
        groups = torch.arange(size) // width * (x.size(axis) // width) // max(size // width, 1)
        x = x.index_select(axis, groups * width + torch.arange(size) % width)
    return x


def block_diagonal(x: Tensor, shape: Shape) -> Tensor:
    """Matrices stay as symmetric, definite, triangular and well conditioned as they are."""
    size = shape[-1]
    if shape[-2] != size:
        raise Unfit
    x = stretched(x, (*shape[:-2], *x.shape[-2:]))
    block, place = torch.arange(size) // x.size(-1), torch.arange(size) % x.size(-1)
    return x[..., place, :][..., place] * (block[:, None] == block)


def resized_mask(mask: Tensor, shape: Shape, true_keeps: bool = False) -> Tensor:
    """No row is newly masked as a whole, whichever value may mean that."""
    if mask.shape == shape:
        return mask
    if _band_of(mask) != (None, None):
        new = _banded(mask, shape)
    elif _band_of(~mask) != (None, None):
        new = ~_banded(~mask, shape)
    else:
        new = _runs_or_tiles(mask, shape)
    for before, after in [(mask, new)] if true_keeps else [(mask, new), (~mask, ~new)]:
        if before.any(-1).all() and not after.any(-1).all():
            raise Unfit
    return new


def two_valued(x: Tensor, shape: Shape) -> Tensor:
    """A mask of numbers. In one that is added, the higher value keeps."""
    low, high = x.min(), x.max()
    return torch.where(resized_mask(x == high, shape, true_keeps=bool(low < -1)), high, low)


def _has_pairs(x: Tensor, axis: int) -> bool:
    x = x.movedim(axis, 0)
    return len(x) >= 4 and torch.equal(x[::2], x[1::2])


def _runs_or_tiles(mask: Tensor, shape: Shape) -> Tensor:
    """Padding and documents are stretched. Anything finer, such as blocks, is repeated."""
    for axis, size in enumerate(shape):
        places, old = torch.arange(size), mask.size(axis)
        is_runs = bool((mask.diff(dim=axis).sum(axis) <= 2).all())
        ends_kept = (places * (old - 1) + (size - 1) // 2) // max(size - 1, 1)
        mask = mask.index_select(axis, ends_kept if is_runs else places % old)
    return mask


def _diagonals(shape: Shape) -> Tensor:
    return torch.arange(shape[-1]) - torch.arange(shape[-2])[:, None]


def _band_of(mask: Tensor) -> tuple[int | None, int | None]:
    """The lowest and the highest diagonal that is set, where that is an edge and no accident."""
    if mask.dim() < 2 or not mask.any():
        return None, None
    diagonals = _diagonals(mask.shape).expand(mask.shape)[mask]
    least = max(2, min(mask.shape[-2:]) // 3)
    low, high = (
        edge if mask.diagonal(edge, -2, -1).sum(-1).max() >= least else None
        for edge in (int(diagonals.min()), int(diagonals.max()))
    )
    return low, high


def _band(shape: Shape, low: int | None, high: int | None, shift: int = 0) -> Tensor:
    diagonals = _diagonals(shape) - shift
    return diagonals == diagonals.clamp(low, high)


def _banded(mask: Tensor, shape: Shape) -> Tensor:
    """A window keeps its width, and whatever else is masked is resized by itself."""
    low, high = _band_of(mask)
    band = _band(mask.shape, low, high)
    # Rows and columns that the band itself leaves empty are no padding.
    rows, columns = (mask.any(i, keepdim=True) | ~band.any(i, keepdim=True) for i in (-1, -2))
    rest = rows & columns if torch.equal(mask, band & rows & columns) else mask
    # Queries that follow a cache end at the last key.
    spare = mask.size(-1) - mask.size(-2)
    shift = shape[-1] - shape[-2] - spare if spare and high == spare else 0
    return _band(shape, low, high, shift) & _runs_or_tiles(rest, shape)
