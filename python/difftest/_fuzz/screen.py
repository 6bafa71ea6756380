"""A plain call of the reference, which tells whether a case is fair to judge."""

import contextlib
import dataclasses
import math
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from .. import _narrow
from .._graph import flattened
from .._outcome import Outcome
from .._pair import Pair
from .._recorder import without_compiling
from .._tensors import why_unjudgeable

# A quarter of f16's largest. A right kernel may hold a value before it is scaled down.
_HEADROOM = 2**14


@dataclasses.dataclass
class Look:
    """What a call did that a variation must not change, and how much work it was."""

    hazards: set[str]
    effects: object  # The aliases of its results, and the arguments that it changed.
    counts: list[int]  # The elements of each tensor on the way.
    result_shapes: list[torch.Size]

    def why_unlike(self, example: "Look") -> str:
        if hazards := self.hazards - example.hazards:
            return min(hazards)
        # As with `reshape`, which copies only for some strides.
        return "" if self.effects == example.effects else "aliases or writes other arguments"


def look_at(pair: Pair) -> Look:
    """The pair's subject is the reference."""
    watcher = _Watcher()
    outcome = pair.run(around=watcher.watching())
    if outcome.error:
        return Look({f"raises {type(outcome.error).__name__}"}, None, [], [])
    written = {place for place in outcome.changes if isinstance(place, str)}
    counts = [x.numel() for x in pair.arguments.tensors.values()] + watcher.counts
    shapes = [x.shape for x in outcome.values.values()]
    return Look(watcher.hazards | hazards_in(outcome), (outcome.aliases, written), counts, shapes)


def hazards_in(outcome: Outcome) -> set[str]:
    return {f"gives {x}" for x in _extremes(outcome.values.values())}


def _extremes(tensors: Iterable[Tensor]) -> Iterator[str]:
    for x in tensors:
        is_float = x.is_floating_point() and x.dtype != _narrow.PACKED
        if why_unjudgeable(x) or not is_float or x.numel() == 0:
            continue
        x = _narrow.workable(x.detach())
        least, most = map(float, x.aminmax())
        if not math.isfinite(least + most):
            places = {"NaN": x.isnan(), "inf": x.isposinf(), "-inf": x.isneginf()}
            yield from (name for name, where in places.items() if where.any())
            least, most = map(float, x.nan_to_num(0, 0, 0).aminmax())
        if x.dtype == torch.float16:
            tests = {"high": most > _HEADROOM, "low": least < -_HEADROOM}
            yield from (f"values too {name} for f16" for name, holds in tests.items() if holds)


class _Watcher(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.hazards: set[str] = set()
        self.counts: list[int] = []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with without_compiling(), warnings.catch_warnings(), self:
            warnings.simplefilter("ignore")
            yield

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        results = func(*args, **(kwargs or {}))
        tensors = [x for x in flattened(results) if isinstance(x, Tensor)]
        self.counts += [x.numel() for x in tensors]
        if "attention" in func.__name__:  # Its scores are not seen, but are most of its work.
            self.counts.append(args[0].numel() // args[0].size(-1) * args[1].size(-2))
        # The others may hold memory that nothing has written yet.
        if not func.is_view and not func._schema.is_mutable and "empty" not in func.__name__:
            # Masks make -inf, at some sizes and not at others.
            self.hazards |= {f"computes {x}" for x in _extremes(tensors) if x != "-inf"}
        return results
