"""Makes a case that fails plainer and smaller, while it fails in the same way."""

import dataclasses

from .floats import Reals
from .runner import Invalid, Runner
from .search import Finding
from .sizes import SizeRange
from .variation import Unfit, Variation

_CHECKS = 200


class Shrinker:
    def __init__(self, runner: Runner, size_range: SizeRange, finding: Finding) -> None:
        self._runner, self._range, self._checks = runner, size_range, 0
        self._best = finding
        if runner.example.survey.read_by_subject_only:  # Any other case may fail unfairly.
            self._checks = _CHECKS

    def essential(self) -> Finding:
        """With all that does not matter as it is in the example."""
        for field in "layouts", "changes", "redrawn", "sizes", "changes", "redrawn":
            keys = sorted(getattr(self._best.variation, field))
            if keys and not self._adopts(self._best.variation.without(field)) and len(keys) > 1:
                for key in keys:
                    self._adopts(self._best.variation.without(field, key))
        return self._best

    def smallest(self) -> Finding:
        """Also in what does not matter."""
        # Drawn data takes one line to print, where the example's takes all of its values.
        example = self._runner.example
        large = [
            label
            for label, kind in example.contents.kinds.items()
            if isinstance(kind, Reals) and example.tensors[label].numel() > 64
        ]
        if not self._redraws(large):
            for label in large:
                self._redraws([label])
        names = list(self._range.candidates)
        tied = [[str(x.dimension) for x in axes] for axes in example.numbers.axes.values()]
        for group in [*(x for x in tied if len(x) > 1), *([name] for name in names * 2)]:
            self._lower([name for name in group if name in names])
        return self._best

    def _redraws(self, labels: list[str]) -> bool:
        best = self._best.variation
        other = dataclasses.replace(best, redrawn=best.redrawn | set(labels))
        return other == best or self._adopts(other)

    def _lower(self, names: list[str]) -> None:
        best, dimensions = self._best.variation, self._runner.example.shapes.dimensions
        now = min((best.sizes.get(name, dimensions[name].size) for name in names), default=0)
        for size in range(max((dimensions[name].low for name in names), default=0), now):
            if size in self._range.candidates[names[0]]:
                sizes = {**best.sizes, **dict.fromkeys(names, size)}
                if self._adopts(dataclasses.replace(best, sizes=sizes)):
                    return

    def _adopts(self, variation: Variation) -> bool:
        self._checks += 1
        if self._checks > _CHECKS or not self._range.is_affordable(variation.sizes):
            return False
        try:
            result = self._runner.judge(variation)
        except (Unfit, Invalid):
            return False
        if result.verdict != self._best.result.verdict:
            return False
        self._best = Finding(variation, result)
        return True
