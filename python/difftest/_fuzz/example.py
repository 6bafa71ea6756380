"""The user's arguments, and those of any variation of them."""

import itertools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _narrow, _trees
from .._arguments import derive
from .._pair import Pair
from .._tensors import Layout, share_elements, storage_id, why_unjudgeable
from .._writeup import Terms
from . import layouts, steps
from .contents import Contents
from .floats import Reals
from .marks import marks_in
from .numbers import Numbers
from .shapes import Shapes
from .survey import Survey
from .variation import Recipe, Unfit, Variation

Call = tuple[tuple[Any, ...], dict[str, Any]]


class Draft(NamedTuple):
    """All that a case is built from, or printed from. By label."""

    recipes: dict[str, Recipe]
    layouts: dict[str, Layout]
    numbers: dict[str, int]


class Example:
    def __init__(self, pair: Pair, terms: Terms, dynamic_shapes: Any) -> None:
        self.call: Call = pair.arguments.tree
        self.arguments = pair.arguments.by_name(*self.call)
        leaves: dict[str, Any] = {}
        for name, tree in self.arguments.items():
            _trees.mapped(tree, name, leaves.setdefault)
        self.shapes = Shapes(leaves, marks_in(dynamic_shapes, pair))
        self.survey = Survey(pair, terms)
        for label, x in list(leaves.items()):
            if isinstance(x, Tensor) and x.is_leaf and x.grad is not None:
                leaves[f"{label}.grad"] = x.grad
                self.shapes.axes[f"{label}.grad"] = self.shapes.axes[label]
        # One that is passed twice goes by its first label.
        self.labels = {
            id(x): label
            for label, x in reversed(leaves.items())
            if isinstance(x, Tensor) and not why_unjudgeable(x)
        }
        self.tensors = {x: leaves[x] for x in leaves if x in self.labels.values()}
        with torch.device("cpu"):
            self.contents = Contents(self.tensors, self.shapes, self.survey)
        self.numbers = Numbers(leaves, self.shapes, self.contents)
        storages: dict[object, list[str]] = {}
        for label, x in self.tensors.items():
            storages.setdefault((storage_id(x), x.dtype), []).append(label)
        self.storages = list(storages.values())

    def layouts_for(self, label: str) -> list[str]:
        """Views of one storage keep their strides, so that they stay views of it."""
        if [label] not in self.storages or self.tensors[label].numel() == 0:
            return []
        kind, survey = self.contents.kinds[label], self.survey
        may_repeat = isinstance(kind, Reals) and kind.is_free and not survey.minds_ties
        layout = Layout.of(self.tensors[label])
        return layouts.names_for(layout, may_repeat and label not in survey.written)

    def draft(self, variation: Variation) -> Draft:
        with torch.device("cpu"):
            recipes = self.contents.recipes(variation)
            numbers = self.numbers.values(variation.sizes, recipes)
        return Draft(recipes, {x: self._layout(x, variation) for x in self.tensors}, numbers)

    def varied(self, variation: Variation) -> Call:
        """Raises Unfit."""
        if not variation:
            return self.call
        draft = self.draft(variation)
        tensors = self._tensors(draft)

        def replaced(label: str, leaf: object) -> object:
            is_ours = isinstance(leaf, Tensor) and id(leaf) in self.labels
            return tensors[self.labels[id(leaf)]] if is_ours else draft.numbers.get(label, leaf)

        trees = [_trees.mapped(tree, name, replaced) for name, tree in self.arguments.items()]
        count = len(self.call[0])
        return tuple(trees[:count]), dict(zip(self.call[1], trees[count:], strict=True))

    def _layout(self, label: str, variation: Variation) -> Layout:
        given, shape = Layout.of(self.tensors[label]), self.shapes.of(label, variation.sizes)
        name = variation.layouts.get(label)
        return layouts.named(name, given, shape) if name else layouts.like(given, shape)

    def _tensors(self, draft: Draft) -> dict[str, Tensor]:
        tensors = {}
        for labels in self.storages:
            first = self.tensors[labels[0]]
            room = max(layouts.room_for(draft.layouts[label]) for label in labels)
            gap, dtype = gap_for(first)
            memory = torch.full([room], gap, dtype=dtype, device=first.device).view(first.dtype)
            for label in labels:
                with torch.device("cpu"):
                    values, layout = draft.recipes[label].values(), draft.layouts[label]
                x = steps.placed(values, memory, layout.shape, layout.strides, layout.offset)
                if not _is_finite(x) and _is_finite(self.tensors[label]):
                    raise Unfit
                tensors[label] = x
        for a, b in itertools.combinations(tensors, 2):
            overlapped = share_elements(self.tensors[a], self.tensors[b])
            if share_elements(tensors[a], tensors[b]) != overlapped:
                raise Unfit
        tensors = {label: _dressed_as(self.tensors[label], x) for label, x in tensors.items()}
        for label, given in self.tensors.items():
            if given.is_leaf and given.grad is not None:
                tensors[label].grad = tensors[self.labels[id(given.grad)]]
        return tensors


def gap_for(x: Tensor) -> tuple[int, torch.dtype]:
    """What lies between elements: a valid index, or a float that shows if it is read."""
    if x.dtype == _narrow.PACKED:
        return 0x55, torch.uint8
    return 3 if x.is_floating_point() else 0, x.dtype


def _is_finite(x: Tensor) -> bool:
    return bool(_narrow.workable(x).isfinite().all())


def _dressed_as(given: Tensor, x: Tensor) -> Tensor:
    if isinstance(given, torch.nn.Parameter):
        x = torch.nn.Parameter(x, requires_grad=False)
    if given.requires_grad and given.is_leaf:
        x.requires_grad_()
    elif given.requires_grad:
        derive(x)
    vars(x).update(vars(given))
    return x
