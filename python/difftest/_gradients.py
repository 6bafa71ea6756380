"""The backward pass of a call."""

import zlib

import torch
from torch import Tensor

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
        for label, x in results.items():
            if x.requires_grad and (
                label not in self._upstream or self._upstream[label].shape != x.shape
            ):
                generator = torch.Generator().manual_seed(self._seed ^ zlib.crc32(label.encode()))
                self._upstream[label] = torch.randn(
                    x.shape, dtype=x.dtype, device="cpu", generator=generator
                )
        if not self._upstream:
            raise ValueError("backward=True, but no result of the reference has a gradient")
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
    found = torch.autograd.grad(
        [results[label] for label in upstream],
        list(sources.values()),
        list(upstream.values()),
        allow_unused=True,
    )
    return {label_of(label): x for label, x in zip(sources, found, strict=True) if x is not None}
