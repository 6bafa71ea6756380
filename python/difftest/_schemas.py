"""What PyTorch's dispatcher says of an op."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ._graph import flattened

Op = Any  # A torch._ops.OpOverload.
Arguments = dict[str, Any]


def name_of(op: Op) -> str:
    """As a program spells it: "aten.add.Tensor"."""
    return str(op).removesuffix(".default")


def stem_of(op: Op) -> str:
    """The same without its overload."""
    return str(op._schema.name).replace("::", ".")


def named(op: Op, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
    """All of the op's arguments, in order and with the defaults."""
    arguments = op._schema.arguments
    return {
        x.name: args[i] if i < len(args) else kwargs.get(x.name, x.default_value)
        for i, x in enumerate(arguments)
    }


def tensors_in(items: Any) -> list[Tensor]:
    items = [*items.values()] if isinstance(items, dict) else items
    return [x for x in flattened(items) if isinstance(x, Tensor)]


def written_by(op: Op) -> list[str]:
    return [x.name for x in op._schema.arguments if x.alias_info and x.alias_info.is_write]


def draws_random_numbers(op: Op, given: Arguments) -> bool:
    if torch.Tag.nondeterministic_seeded not in op.tags:
        return False
    switches = ("dropout_p", "dropout", "train", "training")
    return all(given.get(name) is None or given[name] for name in switches)


def _kernel(op: Op, key: str) -> Callable[..., Any] | None:
    has_it = torch._C._dispatch_has_kernel(
        op.name()
    ) and torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key)
    return functools.partial(op._op_dk, getattr(torch._C.DispatchKey, key)) if has_it else None


@functools.cache
def composite_kernel(op: Op) -> Callable[..., Any] | None:
    """For an op that on every device only calls others. Autograd runs it, unless that is off."""
    return None if _kernel(op, "CPU") else _kernel(op, "CompositeImplicitAutograd")


@functools.cache
def definition_of(op: Op) -> Callable[..., Any] | None:
    """Code of PyTorch's own that is the op, and only calls others."""
    if op.namespace == "prims" and hasattr(op, "impl_aten"):
        return functools.partial(op.impl_aten)
    is_foreach = stem_of(op).startswith("aten._foreach_")
    return _kernel(op, "CompositeExplicitAutograd") if is_foreach else composite_kernel(op)


@functools.cache
def functional_form(op: Op) -> Op | None:
    """The op that returns what this one writes, after its other results."""

    def signature(candidate: Op) -> list[tuple[str, str]]:
        return [(x.name, str(x.type)) for x in candidate._schema.arguments if not x.is_out]

    stem = op._schema.name.split("::")[1]
    plain = f"__{stem[3:]}" if stem.startswith("__i") else stem.removesuffix("_")
    for name in (plain, f"{plain}_functional"):
        packet = getattr(getattr(torch.ops, op.namespace), name, None)
        for overload in packet.overloads() if packet else []:
            candidate = getattr(packet, overload)
            if not candidate._schema.is_mutable and signature(candidate) == signature(op):
                return candidate
    return None
