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

Listener = Callable[[Probe, torch.Tensor], None]
# While it is entered, the listener is shown values on the way to a side's results.
Probing = Callable[[Listener], contextlib.AbstractContextManager[object]]


def probings(subject: object, reference: object) -> tuple[Probing | None, Probing | None]:
    ours, theirs = children_of(subject), children_of(reference)
    # What a fusion has emptied, another layer now computes.
    names = [
        name for name in theirs if name in ours and not isinstance(ours[name], torch.nn.Identity)
    ]
    if not names:
        return None, None
    of_subject, of_reference = ({name: side[name] for name in names} for side in (ours, theirs))
    return functools.partial(_hooked, of_subject), functools.partial(_hooked, of_reference)


@contextlib.contextmanager
def _hooked(layers: dict[str, torch.nn.Module], listener: Listener) -> Iterator[None]:
    calls: Counter[str] = Counter()

    def show(name: str, _module: object, _inputs: object, output: Any) -> None:
        for leaf, x in _trees.leaves(output, ""):
            if isinstance(x, torch.Tensor):
                listener(Probe(name, calls[name], leaf), x)
        calls[name] += 1

    with contextlib.ExitStack() as hooks:
        for name, layer in layers.items():
            hooks.enter_context(layer.register_forward_hook(functools.partial(show, name)))
        yield
