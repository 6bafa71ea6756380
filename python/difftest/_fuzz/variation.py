"""How a case differs from the example, and how its tensors are made."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor

from .shapes import Sizes

Step = functools.partial[Tensor]  # Of a function in `steps`, with keywords.


class Unfit(Exception):
    """What the example implies cannot be kept at these sizes."""


class Change(NamedTuple):
    """Something that is done to the values of one tensor, whatever its sizes."""

    family: str
    words: str  # That follow the tensor's name.
    step: Step
    is_loud: bool = False  # It may make values far larger than the example's.


@dataclasses.dataclass(frozen=True)
class Variation:
    """Tensors go by their labels. An empty one is the example."""

    sizes: Sizes = dataclasses.field(default_factory=dict)
    layouts: Mapping[str, str] = dataclasses.field(default_factory=dict)
    changes: Mapping[str, Change] = dataclasses.field(default_factory=dict)
    redrawn: frozenset[str] = frozenset()  # They get other values like the example's.
    seed: int = 0

    def __bool__(self) -> bool:
        return bool(self.sizes or self.layouts or self.changes or self.redrawn)

    @property
    def is_loud(self) -> bool:
        return any(change.is_loud for change in self.changes.values())

    def without(self, field: str, *keys: str) -> "Variation":
        """With those as in the example. With all of the field, if none is named."""
        given = getattr(self, field)
        kept = [key for key in given if keys and key not in keys]
        rest = frozenset(kept) if field == "redrawn" else {key: given[key] for key in kept}
        return Variation(**vars(self) | {field: rest})


class Recipe(NamedTuple):
    """Values, in a form that is short to print."""

    start: Tensor | Step
    steps: tuple[Step, ...] = ()

    def values(self) -> Tensor:
        x = self.start if isinstance(self.start, Tensor) else self.start()
        for step in self.steps:
            x = step(x)
        return x
