"""Draws variations. It deals from shuffled decks, so that few cases cover much."""

import random
from collections.abc import Iterator, Sequence
from typing import TypeVar

from . import changes
from .example import Example
from .floats import Reals, Table
from .integers import Codes
from .sizes import SizeRange
from .variation import Change, Variation

Card = TypeVar("Card")


class Plan:
    def __init__(self, example: Example, size_range: SizeRange, seed: int) -> None:
        self._example, self._range, self._rng = example, size_range, random.Random(seed)
        kinds = example.contents.kinds
        self._data = {x: kind for x, kind in kinds.items() if isinstance(kind, Reals | Codes)}
        self._drawable = [label for label, kind in kinds.items() if not isinstance(kind, Table)]
        self._sizes = {name: self._deck(sizes) for name, sizes in size_range.candidates.items()}
        self._leaders = self._deck(list(self._sizes))
        self._themes = self._deck(changes.themes_for(example.survey))
        self._turns: dict[changes.Theme, Iterator[list[str]]] = {}
        options = {label: example.layouts_for(label) for label in example.tensors}
        names = dict.fromkeys(name for names in options.values() for name in names)
        together = [{x: name for x in options if name in options[x]} for name in names]
        alone = [{label: name} for label in options for name in options[label]]
        self._layouts = self._deck(together, alone)

    def variations(self) -> Iterator[Variation]:
        """Without end. Some are empty, or do not fit."""
        rng = self._rng
        for name, sizes in self._range.candidates.items():
            size = self._example.shapes.dimensions[name].size
            yield Variation({name: min(sizes, key=lambda x: abs(x - size - 1))})
            yield Variation({name: sizes[0]})
        yield Variation({name: sizes[0] for name, sizes in self._range.candidates.items()})
        while True:
            has_sizes = bool(self._sizes) and rng.random() < 0.7
            has_changes = bool(self._data) and rng.random() < (0.7 if has_sizes else 0.95)
            yield Variation(
                sizes=self._next_sizes() if has_sizes else {},
                layouts=next(self._layouts, {}) if rng.random() < 0.35 else {},
                changes=self._next_changes() if has_changes else {},
                redrawn=frozenset(self._drawable if rng.random() < 0.5 else ()),
                seed=rng.randrange(2**31),
            )

    def _deck(self, *piles: Sequence[Card]) -> Iterator[Card]:
        while any(piles):
            for pile in piles:
                yield from self._rng.sample(pile, len(pile))

    def _next_sizes(self) -> dict[str, int]:
        """One dimension leads. The others give way where the case would be too large."""
        leader = next(self._leaders)
        others = [name for name in self._sizes if name != leader]
        self._rng.shuffle(others)
        least = {name: self._range.candidates[name][:3] for name in others}
        for _ in self._range.candidates[leader]:
            sizes = {leader: next(self._sizes[leader])}
            sizes |= {name: next(self._sizes[name]) for name in others if self._rng.random() < 0.6}
            for name in others:
                if not self._range.is_affordable(sizes):
                    sizes[name] = self._rng.choice(least[name])
            if self._range.is_affordable(sizes):
                return self._agreed(sizes)
        return {}

    def _agreed(self, sizes: dict[str, int]) -> dict[str, int]:
        """Dimensions that one integer may stand for move together."""
        dimensions = self._example.shapes.dimensions
        for axes in self._example.numbers.axes.values():
            names = [axis.dimension for axis in axes if axis.dimension in self._sizes]
            if chosen := [size for name, size in sizes.items() if name in names]:
                sizes |= {str(name): min(chosen) for name in names}
        is_allowed = all(dimensions[x].low <= y <= dimensions[x].high for x, y in sizes.items())
        return {x: y for x, y in sizes.items() if y != dimensions[x].size} if is_allowed else {}

    def _next_changes(self) -> dict[str, Change]:
        """A theme goes to all tensors the first time, and to one after another later."""
        rng, survey, labels = self._rng, self._example.survey, list(self._data)
        theme = next(self._themes)
        turns = self._turns.setdefault(theme, self._deck([labels], [[x] for x in labels]))
        chosen = next(turns)
        themes = dict.fromkeys(chosen, theme)
        if rng.random() < 0.4:
            is_exact = theme[0] in ("fill", "signs", "alternate", "sparse", "lone_slice")
            companions = changes.EXACT if is_exact else changes.themes_for(survey)
            themes = {label: rng.choice(companions) for label in labels} | themes
        seed = rng.random()  # The same axis and index for all, so that they meet.
        return {
            label: changes.change_for(self._data[label], x, survey, random.Random(seed))
            for label, x in themes.items()
        }
