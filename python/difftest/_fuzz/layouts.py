"""Strides: the example's at other sizes, and others."""

import dataclasses
import itertools
from collections.abc import Sequence

from .._tensors import Layout
from .patterns import Shape

# In elements. It keeps the alignment to 16 bytes without which a GPU's vector loads fault.
_PADDING = 16

WORDS = {
    "contiguous": "is contiguous",
    "transposed": "has its last two axes swapped in memory",
    "permuted": "has two outer axes swapped in memory",
    "channels last": "has its second axis last in memory",
    "padded": "has gaps between its rows",
    "stepped": "has gaps between its elements",
    "offset": "starts inside its storage",
    "broadcast": "has a stride of 0 in its first axis",
}


def names_for(example: Layout, may_repeat: bool) -> list[str]:
    rank = len(example.shape)
    applies = {
        "contiguous": not is_plain(example),
        "transposed": rank >= 2,
        "permuted": rank >= 3,
        "channels last": rank >= 4,
        "padded": rank >= 2,
        "stepped": rank >= 1,
        "offset": True,
        "broadcast": rank >= 2 and may_repeat,
    }
    return [name for name in WORDS if applies[name]]


def named(name: str, example: Layout, shape: Shape) -> Layout:
    order, extents = list(range(len(shape))), list(shape)  # The outermost axis is first.
    if name == "transposed":
        order[-2:] = order[-1], order[-2]
    elif name == "permuted":
        order[-3:-1] = order[-2], order[-3]
    elif name == "channels last":
        order.append(order.pop(1))
    elif name == "padded":
        extents[-1] += _PADDING
    strides = _dense(extents, order, step=2 if name == "stepped" else 1)
    if name == "broadcast":
        strides = (0, *strides[1:])
    return Layout(example.dtype, shape, strides, _PADDING if name == "offset" else 0)


def like(example: Layout, shape: Shape) -> Layout:
    """With the same order of axes and the same gaps, so that views of one tensor stay that."""
    if shape == example.shape:
        return dataclasses.replace(example, is_conj=False, is_neg=False)
    if is_plain(example):
        return named("contiguous", example, shape)
    sizes, old = example.shape, example.strides
    order = sorted((i for i in range(len(shape)) if old[i]), key=lambda i: (old[i], sizes[i], -i))
    if not order:
        return dataclasses.replace(example, shape=shape)

    def grown(count: int, axis: int) -> int | None:
        """A multiple of an axis stays one, as where q, k and v lie side by side."""
        return count // sizes[axis] * shape[axis] if count % sizes[axis] == 0 else None

    strides = [0] * len(shape)
    strides[order[0]] = old[order[0]]
    for inner, outer in itertools.pairwise(order):
        extent = max(old[outer] // old[inner], sizes[inner])
        strides[outer] = strides[inner] * (
            grown(extent, inner) or extent - sizes[inner] + shape[inner]
        )
    offset, rest = 0, example.offset
    for axis in reversed(order):
        start, rest = divmod(rest, old[axis])
        offset += strides[axis] * (grown(start, axis) or start)
    return Layout(example.dtype, shape, tuple(strides), offset + rest)


def is_plain(layout: Layout) -> bool:
    dense = _dense(layout.shape, range(len(layout.shape)))
    axes = zip(layout.shape, layout.strides, dense, strict=True)
    return layout.offset == 0 and all(size == 1 or ours == theirs for size, ours, theirs in axes)


def room_for(layout: Layout) -> int:
    """In elements. A kernel that takes it for contiguous reads no memory but this."""
    last = sum((size - 1) * x for size, x in zip(layout.shape, layout.strides, strict=True))
    count = _dense((1, *layout.shape), range(len(layout.shape) + 1))[0]
    return layout.offset + max(last + 1, count)


def _dense(extents: Sequence[int], order: Sequence[int], step: int = 1) -> tuple[int, ...]:
    strides = [0] * len(extents)
    for axis in reversed(order):
        strides[axis], step = step, step * max(extents[axis], 1)
    return tuple(strides)
