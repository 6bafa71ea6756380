"""The backward pass of a call."""

import zlib
from typing import Any

import torch
from torch import Tensor

from . import _narrow
from ._tensors import snapshot


def label_of(source: str) -> str:
    return f"grad of {source}"


def is_label(label: str) -> bool:
    return label.startswith(label_of(""))


class Backward:
    """Both sides get the same random gradients for their results, by the reference's."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._upstream: dict[str, Tensor] = {}

    def upstream_for(self, results: dict[str, Tensor]) -> dict[str, Tensor]:
        """Draws them for the reference's results."""
        if not any(x.requires_grad for x in results.values()):
            why = "; leave inference mode" if torch.is_inference_mode_enabled() else ""
            raise ValueError(f"backward=True, but no result of the reference has a gradient{why}")
        # Also for one that only the subject may let a gradient through.
        for label, x in results.items():
            is_drawn = label in self._upstream and self._upstream[label].shape == x.shape
            if (x.is_floating_point() or x.is_complex()) and not is_drawn:
                generator = torch.Generator().manual_seed(self._seed ^ zlib.crc32(label.encode()))
                dtype = torch.float32 if x.dtype in _narrow.ALL else x.dtype
                self._upstream[label] = torch.randn(
                    x.shape, dtype=dtype, device="cpu", generator=generator
                )
        return self.copies_for(results)

    def copies_for(self, results: dict[str, Tensor]) -> dict[str, Tensor]:
        """A backward pass may write to what it is given."""
        fitting = {
            label: x for label, x in results.items() if x.requires_grad and label in self._upstream
        }
        return {
            label: snapshot(self._upstream[label]).to(x.device, x.dtype)
            for label, x in fitting.items()
            if x.shape == self._upstream[label].shape
        }


def of(
    results: dict[str, Tensor], upstream: dict[str, Tensor], sources: dict[str, Tensor]
) -> dict[str, Tensor]:
    """The gradients of those sources that get one. It leaves their `.grad` alone."""
    sources = {label: x for label, x in sources.items() if x.requires_grad}
    if not upstream or not sources:
        return {}
    outputs, inputs = [results[label] for label in upstream], list(sources.values())
    if _is_reentrant(outputs):
        found = _by_accumulating(outputs, inputs, list(upstream.values()))
    else:
        found = list(
            torch.autograd.grad(outputs, inputs, list(upstream.values()), allow_unused=True)
        )
    return {label_of(label): x for label, x in zip(sources, found, strict=True) if x is not None}


def _is_reentrant(outputs: list[Tensor]) -> bool:
    """Such a checkpoint refuses `autograd.grad`."""
    nodes = [x.grad_fn for x in outputs if x.grad_fn]
    seen = set(nodes)
    for node in nodes:
        following = {x for x, _ in node.next_functions if x is not None} - seen
        nodes += following
        seen |= following
    return any(node.name() == "CheckpointFunctionBackward" for node in nodes)


def _by_accumulating(
    outputs: list[Tensor], inputs: list[Tensor], upstream: list[Tensor]
) -> list[Any]:
    before = [x.grad for x in inputs]
    try:
        for x in inputs:
            x.grad = None
        torch.autograd.backward(outputs, upstream)
        return [x.grad for x in inputs]
    finally:
        for x, gradient in zip(inputs, before, strict=True):
            x.grad = gradient
