"""The changes to data on which faults show, sized for one tensor."""

import math
import random
from functools import partial

import torch

from .. import _narrow
from . import steps
from .floats import Reals
from .integers import Codes
from .survey import Survey
from .variation import Change

# Each theme is a method of `_Changes` with its strength.
Theme = tuple[str, float]
_WITHOUT_TIES: list[Theme] = [
    *(("scale", x) for x in (2**-12, 2**-8, 2**-4, 4, 16, 2**7, 2**12)),
    *(("swell", x) for x in (8, 64)),
    *(("loud_slice", x) for x in (16, 2**10)),
    ("spikes", 0),
    ("quiet_slice", 2**-10),
]
_WITH_TIES: list[Theme] = [
    *(("offset", x) for x in (4, -4, 32, 2**10, -(2**10))),
    *(("ramp", x) for x in (16, 2**8, -(2**8))),
    *(("sparse", x) for x in (1 / 8, 1 / 64)),
    ("spikes", 1 / 64),
    ("quiet_slice", 0),
    ("lone_slice", -1),
    ("lone_slice", 0),
    ("fill", 1),
    ("signs", 1),
    ("alternate", 1),
]
EXACT: list[Theme] = [("fill", 1), ("fill", 1), ("signs", 1), ("sparse", 1 / 8)]


def themes_for(survey: Survey) -> list[Theme]:
    return _WITHOUT_TIES if survey.minds_ties else _WITHOUT_TIES + _WITH_TIES


def change_for(kind: Reals | Codes, theme: Theme, survey: Survey, rng: random.Random) -> Change:
    if isinstance(kind, Codes):  # Its extremes are what overflows a narrow sum.
        value = (kind.x.min() if theme[1] < 1 else kind.x.max()).item()
        return Change("fills", f"is all {value}", partial(steps.filled, value=value))
    change: Change = getattr(_Changes(kind, survey, rng), theme[0])(theme[1])
    return change


def _power_of_two(x: float) -> float:
    """Scaling by one rounds nothing."""
    return float(2.0 ** round(math.log2(x)))


class _Changes:
    def __init__(self, data: Reals, survey: Survey, rng: random.Random) -> None:
        self._data, self._rng = data, rng
        # Past 89 a bare exp overflows. Far past that, rounding its argument spoils a right one.
        ceiling = max(128.0 if survey.has_exponentials else 1024.0, 4 * data.peak)
        self._ceiling = min(ceiling, data.limit)
        self._unit = _power_of_two(data.rms)
        self._sign = 1 if data.high > 0 else -1
        self._axis = rng.choice([-1, -1, -2, -2, *range(-data.axes, 0)]) % data.axes

    def scale(self, factor: float) -> Change:
        factor = self._factor(factor)
        step = partial(steps.scaled, factor=factor)
        return Change("scales", f"is scaled by {factor:.3g}", step, factor > 1)

    def offset(self, deviations: float) -> Change:
        offset = self._distance(deviations)
        step = partial(steps.shifted, offset=offset)
        return Change("offsets", f"is offset by {offset:g}", step, True)

    def ramp(self, deviations: float) -> Change:
        last = self._distance(deviations)
        step = partial(steps.ramped, axis=self._axis, first=0.0, last=last)
        return Change("rising maxima", f"drifts by {last:g} along axis {self._axis}", step, True)

    def swell(self, factor: float) -> Change:
        last = self._factor(factor)
        step = partial(steps.swelling, axis=self._axis, first=0.25, last=last)
        return Change("rising maxima", f"grows {last:g}-fold along axis {self._axis}", step, True)

    def spikes(self, share: float) -> Change:
        value = self._distance(self._rng.choice([64, 2**10, 2**10, -(2**10)]))
        seed = self._rng.randrange(1000)
        step = partial(steps.spiked, share=share or 1e-9, value=value, others=1.0, seed=seed)
        words = f"has spikes of {value:g}" if share else f"has one spike of {value:g}"
        return Change("spikes", words, step, True)

    def loud_slice(self, factor: float) -> Change:
        return self._slice("spikes", self._factor(factor))

    def quiet_slice(self, factor: float) -> Change:
        return self._slice("scales", factor and self._factor(factor))

    def lone_slice(self, index: float) -> Change:
        step = partial(steps.slice_scaled, axis=self._axis, index=int(index), its=1.0, others=0.0)
        return Change("fills", f"vanishes but for index {index} of axis {self._axis}", step)

    def sparse(self, share: float) -> Change:
        value, seed = self._sign * self._unit, self._rng.randrange(1000)
        step = partial(steps.spiked, share=share, value=value, others=0.0, seed=seed)
        return Change("fills", f"vanishes but for {value:g} in 1 of {1 / share:g} places", step)

    def fill(self, units: float) -> Change:
        value = self._sign * self._unit * units
        return Change("fills", f"is all {value:g}", partial(steps.filled, value=value))

    def signs(self, units: float) -> Change:
        size = self._unit * units
        return Change("fills", f"has only two values, by {size:g}", partial(steps.signs, size=size))

    def alternate(self, units: float) -> Change:
        step = partial(steps.alternating, axis=self._axis, size=self._unit * units)
        return Change("fills", f"alternates along axis {self._axis}", step)

    def _slice(self, family: str, factor: float) -> Change:
        index = self._rng.choice([0, -1, -1, self._rng.randrange(256)])
        step = partial(steps.slice_scaled, axis=self._axis, index=index, its=factor, others=1.0)
        words = f"has one slice of axis {self._axis} scaled by {factor:.3g}"
        return Change(family, words, step, factor > 1)

    def _factor(self, wanted: float) -> float:
        """As near to that as keeps clear of overflow and of subnormals."""
        data = self._data
        floor = min(2**-10 if data.dtype == torch.float16 else 2**-14, data.rms / 4)
        if data.dtype in _narrow.FLOAT8:  # Its subnormals are ordinary data, but not all zeros.
            floor = max(floor, min(torch.finfo(data.dtype).tiny, data.rms))
        ceiling = min(self._ceiling, max(-data.low, data.high))
        return _power_of_two(min(max(wanted, floor / data.rms), ceiling / data.peak))

    def _distance(self, deviations: float) -> float:
        """In a direction in which there is room."""
        data = self._data
        size = min(abs(deviations) * data.std, self._ceiling, (data.high - data.low) / 2)
        sign = math.copysign(1, deviations) if data.low < 0 < data.high else self._sign
        return sign * min(_power_of_two(size), data.limit)
