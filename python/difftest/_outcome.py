"""What one call gave and did, and how that differs from another's where no rounding is involved."""

import dataclasses
import enum
import itertools
import traceback
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from . import _gpus, _narrow
from ._graph import Fact
from ._origins import Origin
from ._tensors import DTYPES, as_tensor, same_bits, share_elements, snapshot

# A storage: an argument's label, or the id of one that the function has by itself.
Place = str | int


class Probe(NamedTuple):
    """A value on the way to the results."""

    layer: str
    call: int = 0
    leaf: str = ""  # Of what the layer returned, such as "[0]".


def result_key(label: str) -> Place:
    """Among an outcome's outputs, where an argument may have the same label."""
    return f"={label}"


@dataclasses.dataclass(eq=False)
class Outcome:
    values: dict[str, Tensor] = dataclasses.field(default_factory=dict)  # Results and gradients.
    foreign: set[str] = dataclasses.field(default_factory=set)  # Those that were not PyTorch's.
    texts: dict[str, str] = dataclasses.field(default_factory=dict)  # The other results.
    aliases: set[tuple[str, str]] = dataclasses.field(default_factory=set)  # Result and argument.
    twins: set[frozenset[str]] = dataclasses.field(default_factory=set)  # Results that overlap.
    changes: dict[Place, Tensor] = dataclasses.field(default_factory=dict)  # The new bytes.
    probes: dict[Probe, Tensor] = dataclasses.field(default_factory=dict)
    unpaired: set[str] = dataclasses.field(default_factory=set)  # State that the subject lacks.
    strangers: set[str] = dataclasses.field(default_factory=set)  # Results of no known kind.
    devices: set[torch.device] = dataclasses.field(default_factory=set)  # Of its results.
    error: Exception | None = None

    def add_value(self, label: str, leaf: object) -> Tensor | None:
        """Gives it as a tensor, if it can be one."""
        x = as_tensor(leaf)
        if x is not None:
            self.values[label] = snapshot(x)
            self.devices |= _gpus.devices_of([x])
            self.foreign |= set() if x is leaf else {label}
        elif isinstance(leaf, str | bytes | int | enum.Enum | torch.dtype):
            self.texts[label] = repr(leaf)
        elif leaf is not None:
            self.strangers.add(label)
        return x

    def add_results(
        self, leaves: dict[str, object], arguments: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        """Gives the tensors among them, in the memory in which they were returned."""
        added = {label: self.add_value(label, leaf) for label, leaf in leaves.items()}
        tensors = {label: x for label, x in added.items() if x is not None}
        self.aliases = {
            (a, b)
            for a, b in itertools.product(tensors, arguments)
            if share_elements(tensors[a], arguments[b])
        }
        self.twins = {
            frozenset((a, b))
            for a, b in itertools.combinations(tensors, 2)
            if share_elements(tensors[a], tensors[b])
        }
        return tensors

    def without(self, labels: set[str]) -> "Outcome":
        values = {label: x for label, x in self.values.items() if label not in labels}
        texts = {label: x for label, x in self.texts.items() if label not in labels}
        return dataclasses.replace(self, values=values, texts=texts)

    def outputs(self) -> dict[Place, Tensor]:
        return {result_key(label): x for label, x in self.values.items()} | self.changes

    def repeated_in(self, other: "Outcome") -> set[Place]:
        """The outputs that have the same bits in both."""
        theirs = other.outputs()
        return {
            key for key, x in self.outputs().items() if key in theirs and same_bits(x, theirs[key])
        }

    def is_same_as(self, other: "Outcome") -> bool:
        return (
            other.error is None
            and self.outputs().keys() == other.outputs().keys() == self.repeated_in(other)
        )

    def rows_repeated_in(self, other: "Outcome") -> dict[Place, Tensor]:
        """Of each result: whether each of its rows has the same values in both."""
        pairs = {label: (x, other.values.get(label)) for label, x in self.values.items()}
        return {
            result_key(label): (_narrow.workable(x) == _narrow.workable(y)).all(-1)
            for label, (x, y) in pairs.items()
            if y is not None and x.shape == y.shape and x.dim() > 1 and x.size(-1) >= 4
        }

    def has_nans_beyond(self, other: "Outcome") -> bool:
        """Whether a result has a NaN where the other's has none."""
        pairs = ((x, other.values.get(label)) for label, x in self.values.items())
        return any(
            y is not None and x.shape == y.shape and (_is_nan(x) & ~_is_nan(y)).any()
            for x, y in pairs
        )

    def has_variety(self) -> bool:
        values = map(_narrow.workable, self.values.values())
        return any(x.numel() > 1 and (x != x.flatten()[0]).any() for x in values)

    def value_like(self, label: str, wanted: Tensor) -> Tensor:
        """numpy has no bf16, and Python one kind of float, so theirs may be stored wider."""
        x = self.values[label]
        if (
            label not in self.foreign
            or x.is_floating_point() != wanted.is_floating_point()
            or x.is_complex() != wanted.is_complex()
            or _narrow.PACKED in (x.dtype, wanted.dtype)
        ):
            return x
        narrowed = x.to(wanted.dtype)
        return narrowed if bool(((narrowed.to(x.dtype) == x) | (x != x)).all()) else x


def _is_nan(x: Tensor) -> Tensor:
    return _narrow.workable(x).isnan()


def crash_of(error: Exception, remark: str) -> Fact:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    origin = Origin(frame.filename, frame.lineno or 0)
    said = f"{type(error).__name__}: {error}".strip().splitlines()[0]
    return Fact("crash", "", "", "; ".join(filter(None, [f"{said}, at {origin}", remark])), origin)


def differences(subject: Outcome, reference: Outcome) -> list[Fact]:
    """In what is returned, or else in the memory that it lies in."""
    of_form = [Fact("diverge", x, "return", cause) for x, cause in _of_form(subject, reference)]
    return of_form or [
        Fact("diverge", x, "alias", why) for x, why in _of_memory(subject, reference)
    ]


def _of_form(subject: Outcome, reference: Outcome) -> Iterator[tuple[str, str]]:
    ours, theirs = (
        {**dict.fromkeys(x.values, "a tensor"), **x.texts} for x in (subject, reference)
    )
    for label in theirs:
        if label not in ours:
            yield label, f"the reference gives {label}, and the subject does not"
        elif ours[label] != theirs[label]:
            yield label, f"it is {ours[label]}, and should be {theirs[label]}"
        elif label in subject.values:
            given, wanted = subject.values[label].dtype, reference.values[label].dtype
            # The judge cannot tell packed float4 from bytes, which are all that numpy has for it.
            is_hidden = _narrow.PACKED in (given, wanted) and label not in subject.foreign
            if given not in DTYPES or (is_hidden and given != wanted):
                yield label, f"it is of {given}, and should be of {wanted}"
    for label in sorted(ours.keys() - theirs.keys()):
        yield label, f"the subject gives {label}, and the reference does not"


def _of_memory(subject: Outcome, reference: Outcome) -> Iterator[tuple[str, str]]:
    for result, argument in sorted(subject.aliases - reference.aliases):
        yield result, f"{result} is an alias of the argument {argument}, and the reference's is not"
    for result, argument in sorted(reference.aliases - subject.aliases):
        if result not in subject.foreign:
            cause = (
                f"{result} is a copy, and the reference's is an alias of the argument {argument}"
            )
            yield result, f"{cause}; if a copy is meant, let the reference clone it"
    for first, second in sorted(map(sorted, subject.twins - reference.twins)):
        yield second, f"{second} is an alias of {first}, and the reference's is not"
