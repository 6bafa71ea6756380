"""The sizes that are worth trying, and how large a case may get."""

import contextlib
import math

from .runner import Invalid, Runner
from .screen import Look
from .shapes import Dimension, Sizes
from .variation import Unfit, Variation

# Tiles end at powers of two. Some sizes are whole tiles of no common width.
_EDGES = [1, 2, 3, 7, 48, 100, 192, 200, 384, 513]
_EDGES += [tile + step for tile in (16, 32, 64, 128, 256) for step in (-1, 0, 1)]
# A lost term, a second block or a narrow counter may take a long axis.
_LONG = [1000, 1025, 2049, 4097]
# The elements in any one tensor on the way, and in all of them, unless the example is larger.
_ELEMENTS, _ALL_ELEMENTS = 2**19, 2**23


class SizeRange:
    """By the name of each dimension that the reference lets vary."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._shapes = runner, runner.example.shapes
        counts = [1, *runner.example_look.counts]
        self._most_growth = max(2, min(_ELEMENTS / max(counts), _ALL_ELEMENTS / sum(counts)))
        self.candidates: dict[str, list[int]] = {}
        self._powers: dict[str, int] = {}
        for name, dimension in self._shapes.dimensions.items():
            probe = self._probe(name, dimension)
            candidates = self._candidates(name, dimension, self._may_be_long(name, probe))
            if candidates and (probe or not dimension.is_optional):
                self.candidates[name] = candidates
                self._powers[name] = self._power(*probe) if probe else 2

    def is_affordable(self, sizes: Sizes) -> bool:
        dimensions = self._shapes.dimensions
        growth = math.prod(
            (size / max(dimensions[name].size, 1)) ** self._powers[name]
            for name, size in sizes.items()
        )
        return growth <= self._most_growth

    def _probe(self, name: str, dimension: Dimension) -> tuple[float, Look] | None:
        """The reference at another size, with its ratio to the example's."""
        size = dimension.size
        # A size of 1 proves nothing, since it is broadcast.
        for other in 2 * size, size + 1, size - 1, size // 2:
            if max(dimension.low, 2) <= other <= dimension.high and size > 0:
                with contextlib.suppress(Unfit, Invalid):
                    call = self._runner.example.varied(Variation({name: other}))
                    return other / size, self._runner.look(call)
        return None

    def _power(self, ratio: float, look: Look) -> int:
        """Of that size in the work, such as 2 for attention."""
        before = self._runner.example_look.counts
        if len(look.counts) != len(before):  # It loops in Python, and each op costs.
            return 2
        growths = [new / old for new, old in zip(look.counts, before, strict=True) if new and old]
        return max([1, *(round(math.log(x, ratio)) for x in growths)])

    def _may_be_long(self, name: str, probe: tuple[float, Look] | None) -> bool:
        """More rows are only more of the same, unless they are reduced."""
        users = [[axis.dimension for axis in axes] for axes in self._shapes.axes.values()]
        widest = max((names for names in users if name in names), key=len, default=[name])
        is_reduced = probe and probe[1].result_shapes == self._runner.example_look.result_shapes
        return bool(is_reduced) or name in widest[1:] or len(widest) == 1

    def _candidates(self, name: str, dimension: Dimension, may_be_long: bool) -> list[int]:
        size, low, high = dimension.size, dimension.low, dimension.high
        sizes = {1, 2, 3, size - 1, size + 1, 2 * size, low, low + 1}
        if high <= (_ELEMENTS if may_be_long else max(*_EDGES, 2 * size)):
            sizes |= {high - 1, high}
        if low > 128:
            sizes |= {-(-low // 256) * 256 + step for step in (-1, 0, 1)}
        axes = [*self._shapes.all_axes(), *self._shapes.numbers.values()]
        for axis in (axis for axis in axes if axis.dimension == name):
            edges = [(edge - axis.shift) / axis.factor for edge in _EDGES + _LONG * may_be_long]
            sizes |= {*map(math.floor, edges), *map(math.ceil, edges)}
        return sorted(x for x in sizes if low <= x <= high and x != size)
