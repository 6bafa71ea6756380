"""Writes one case as a pytest that needs nothing of the fuzzer."""

import keyword
import os
import re

import torch
from torch import Tensor

from .. import _trees
from .._pair import title_of
from .._verdicts import Profile
from . import layouts, steps
from .example import Draft, gap_for
from .runner import Runner
from .source import Code, Source
from .variation import Recipe, Variation

_TAKEN = {*vars(steps), "difftest", "functools", "subject", "reference", "args", "kwargs", "memory"}


def reproducer_of(
    runner: Runner, variation: Variation, of_device: list[str], profile: Profile
) -> str:
    example, source = runner.example, Source()
    sides = (
        source.of(runner.sides.subject, "subject"),
        source.of(runner.sides.reference, "reference"),
    )
    taken = _TAKEN | {line.split()[1].partition(".")[0] for line in source.imports}
    names: dict[str, str] = {}
    for label in example.tensors:
        names[label] = _identifier(label, taken | {*names.values()})
    draft = example.draft(variation)
    body = [
        line
        for labels in example.storages
        for line in _storage({x: example.tensors[x] for x in labels}, draft, names, source)
    ]
    for label, x in example.tensors.items():
        body += _dressing(x, names[label])
    for label, x in example.tensors.items():
        if x.is_leaf and x.grad is not None:
            body.append(f"{names[label]}.grad = {names[example.labels[id(x.grad)]]}")

    def written(label: str, leaf: object) -> object:
        is_ours = isinstance(leaf, Tensor) and id(leaf) in example.labels
        return Code(names[example.labels[id(leaf)]]) if is_ours else draft.numbers.get(label, leaf)

    trees = [_trees.mapped(tree, name, written) for name, tree in example.arguments.items()]
    count = len(example.call[0])
    words = [*sides, source.of(tuple(trees[:count]), "args")]
    if kwargs := dict(zip(example.call[1], trees[count:], strict=True)):
        words.append(source.of(kwargs, "kwargs"))
    given = [profile] if isinstance(profile, str | os.PathLike) else profile or []
    profiles = [*of_device, *runner.added_profile(variation), *(os.fspath(x) for x in given)]
    options = {"profile": profiles, "backward": runner.sides.backward, "seed": runner.sides.seed}
    words += [f"{name}={x!r}" for name, x in options.items() if x]
    body.append(f"difftest.assert_agrees({', '.join(words)})")

    blanks = [f"{name} = ...  # Fill in: {what}" for name, what in source.blanks.items()]
    title = re.sub(r"\W+", "_", title_of(runner.sides.subject)).strip("_")
    test = "\n    ".join([f"def test_{title}():", *blanks, *body])
    parts = ["\n".join(sorted(source.imports)), *source.helpers.values(), test]
    return "\n\n\n".join(part.strip() for part in parts) + "\n"


def _identifier(label: str, taken: set[str]) -> str:
    name = re.sub(r"\W+", "_", label).strip("_") or "x"
    name = f"x{name[4:]}" if name.startswith(("args_", "kwargs_")) else name
    while name in taken or keyword.iskeyword(name):
        name += "_"
    return name


def _storage(
    tensors: dict[str, Tensor], draft: Draft, names: dict[str, str], source: Source
) -> list[str]:
    """The lines that make the tensors of one storage."""
    first = next(iter(tensors.values()))
    device = "" if first.is_cpu else f', device="{first.device}"'
    room = max(layouts.room_for(draft.layouts[label]) for label in tensors)
    gap, dtype = gap_for(first)
    memory = f"memory = torch.full([{room}], {gap}, dtype={dtype}{device})"
    memory += "" if dtype == first.dtype else f".view({first.dtype})"
    lines = []
    for label in tensors:
        name, recipe, layout = names[label], draft.recipes[label], draft.layouts[label]
        values = _values(recipe, name, source)
        is_dense = layout == layouts.named("contiguous", layout, layout.shape)
        if len(tensors) == 1 and is_dense and _shape_of(recipe) == layout.shape:
            if device or recipe.steps or getattr(recipe.start, "dtype", None) != layout.dtype:
                values[-1] += f".to(dtype={layout.dtype}{device})"
            values[-1] += ".contiguous()" if recipe.steps else ""
            return [f"{name} = {x}" for x in values]
        where = {"shape": layout.shape, "strides": layout.strides, "offset": layout.offset}
        values.append(source.call(steps.placed, name, "memory", **where))
        lines += [f"{name} = {x}" for x in values]
    return [memory, *lines]


def _values(recipe: Recipe, name: str, source: Source) -> list[str]:
    """Expressions, each of which goes on from the one before."""
    start = recipe.start
    if isinstance(start, Tensor):
        first = source.of(start, name)
    else:
        first = source.call(start.func, **start.keywords)
    return [first, *(source.call(step.func, name, **step.keywords) for step in recipe.steps)]


def _shape_of(recipe: Recipe) -> tuple[int, ...]:
    start = recipe.start
    return tuple(start.shape if isinstance(start, Tensor) else start.keywords["shape"])


def _dressing(given: Tensor, name: str) -> list[str]:
    if isinstance(given, torch.nn.Parameter):
        return [f"{name} = torch.nn.Parameter({name}, {given.requires_grad})"]
    if given.requires_grad and not given.is_leaf:
        return [f"{name}.copy_({name}.clone().requires_grad_())"]
    return [f"{name}.requires_grad_()"] if given.requires_grad else []
