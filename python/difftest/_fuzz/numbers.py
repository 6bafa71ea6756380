"""Python's integers among the arguments, which follow the sizes that they equal or lie within."""

import re
from typing import Any

from .contents import Contents
from .shapes import Shapes, Sizes
from .variation import Recipe, Unfit

# These equal a size only by chance, as a block of 64 does in an example of 64 tokens.
_SETTING = re.compile(
    r"block(?!s)|tile|chunk|page_size|window|group|split|warp|stage|heads|axis|top_?k|seed|"
    r"ignore|pad|bits|stride|offset|start|idx|index",
    re.IGNORECASE,
)
# A slice past the end is cut short in the reference, and reads on in a kernel.
_LENGTH = re.compile(r"(?i)^(?!.*(max|block|tile|chunk))(.*(len|valid|count|tokens)|end|stop|n$)")
_POSITION = re.compile(r"pos|start|offset|past|idx|^index", re.IGNORECASE)


class Numbers:
    """`dynamic_shapes` has the last word on each."""

    def __init__(self, leaves: dict[str, Any], shapes: Shapes, contents: Contents) -> None:
        self._indices = contents.indices
        self._given = {
            label: x
            for label, x in leaves.items()
            if type(x) is int and label not in shapes.numbers and _may_be_size(label, x)
        }
        dynamic = [axis for axis in shapes.all_axes() if axis.dimension]
        self.axes = {label: [axis] for label, axis in shapes.numbers.items()}
        for label, x in self._given.items():
            equal = [axis for axis in dynamic if axis.example == x]
            namesakes = [axis for axis in equal if str(axis.dimension).lower() == label.lower()]
            if equal:
                self.axes[label] = namesakes or equal
        static = {axis.example for axis in shapes.all_axes() if not axis.dimension}
        self._inside = {
            label: (x, [axis for axis in dynamic if axis.example > x])
            for label, x in leaves.items()
            if type(x) is int
            and (_POSITION.search(label) or (_LENGTH.search(label) and x not in static))
        }
        self._longest = {x: int(kind.spans(kind.x).max()) for x, kind in self._indices.items()}

    def values(self, sizes: Sizes, recipes: dict[str, Recipe]) -> dict[str, int]:
        longest = {
            label: int(kind.spans(recipes[label].values().long()).max())
            for label, kind in self._indices.items()
        }
        values = {
            label: min([x, *(axis.size(sizes) - bool(_POSITION.search(label)) for axis in axes)])
            for label, (x, axes) in self._inside.items()
        }
        for label, x in self._given.items():
            if equal := [longest[name] for name, old in self._longest.items() if old == x]:
                values[label] = max(equal)
            elif "max" in label.lower():
                below = [longest[name] for name, old in self._longest.items() if old < x]
                values[label] = max([x, *below])
        for label, axes in self.axes.items():
            values[label], *others = {axis.size(sizes) for axis in axes}
            if others:  # It cannot be told which of them it means.
                raise Unfit
        return values


def _may_be_size(label: str, x: int) -> bool:
    is_axis = label.startswith("dim") and x < 8
    return x > 1 and not is_axis and not _SETTING.search(label)
