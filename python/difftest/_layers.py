"""Two modules with children of the same names are compared at each of those."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch

from . import _trees
from ._origins import children_of
from ._outcome import Probe

# None takes back a value that was shown.
Listener = Callable[[Probe, torch.Tensor | None], None]
# While it is entered, the listener is shown values on the way to a side's results.
Probing = Callable[[Listener], contextlib.AbstractContextManager[object]]


def probings(subject: object, reference: object) -> tuple[Probing | None, Probing | None]:
    ours, theirs = children_of(subject), children_of(reference)
    names = [name for name in theirs if name in ours]
    if not names:
        return None, None
    of_subject, of_reference = ({name: side[name] for name in names} for side in (ours, theirs))
    emptied = {name for name in names if _is_empty(ours[name]) and not _is_empty(theirs[name])}
    return (
        functools.partial(_hooked, of_subject, emptied),
        functools.partial(_hooked, of_reference, set()),
    )


def _is_empty(layer: torch.nn.Module) -> bool:
    return isinstance(layer, torch.nn.Identity)


@contextlib.contextmanager
def _hooked(
    layers: dict[str, torch.nn.Module], emptied: set[str], listener: Listener
) -> Iterator[None]:
    """The work of a layer that a fusion has emptied is most likely done by the one before it."""
    calls: Counter[str] = Counter()
    latest: list[tuple[Probe, torch.Tensor]] = []  # Those that have shown the latest tensor.

    def show(name: str, _module: object, _inputs: object, output: Any) -> None:
        for leaf, x in _trees.leaves(output, ""):
            if not isinstance(x, torch.Tensor):
                continue
            latest[:] = [(probe, y) for probe, y in latest if y is x]
            for probe, _ in latest if name in emptied else []:
                listener(probe, None)
            latest.append((Probe(name, calls[name], leaf), x))
            listener(*latest[-1])
        calls[name] += 1

    with contextlib.ExitStack() as hooks:
        for name, layer in layers.items():
            hooks.enter_context(layer.register_forward_hook(functools.partial(show, name)))
        yield
