"""Judges one variation of the example."""

import contextlib
import dataclasses
from typing import Any, NamedTuple

from .._check import concluded, pair_of
from .._judge import JudgeError
from .._pair import Function, Pair
from .._result import Result
from .._trial import Trial
from .._writeup import Terms
from . import screen
from .example import Call, Example
from .variation import Variation

# On large arguments a right `exp2(x * log2(e))` is many ulps off, and tiny results are flushed.
_FOR_LOUD_DATA = ("fast-activations", "flush-denormals")
# Where attention saturates, its fused backward pass cancels more than the plain formula does.
_FOR_LOUD_GRADIENTS = ("bf16-accumulator",)


class Invalid(Exception):
    """The reference does not take this case well. The text says what it does."""


class Sides(NamedTuple):
    """What all cases share."""

    subject: Function
    reference: Function
    terms: Terms
    backward: bool
    seed: int

    def pair(self, call: Call) -> contextlib.AbstractContextManager[Pair]:
        return pair_of(self.subject, self.reference, *call, self.backward, self.seed)

    def look(self, call: Call) -> screen.Look:
        with pair_of(self.reference, self.reference, *call, self.backward, self.seed) as pair:
            return screen.look_at(pair)

    def check_example(self, call: Call) -> tuple[Result, set[str]]:
        """Also gives the hazards in the reference's results and gradients."""
        terms = dataclasses.replace(self.terms, diagnoses=False)
        with self.pair(call) as pair:
            trial = Trial(pair, terms, self.seed)
            return trial.verdict(), screen.hazards_in(trial.expected)


class Runner:
    def __init__(self, sides: Sides, call: Call, dynamic_shapes: Any, hazards: set[str]) -> None:
        self.sides, self._hazards = sides, hazards
        with sides.pair(call) as pair:
            self.example = Example(pair, sides.terms, dynamic_shapes)
        self.example_look = sides.look(call)

    def added_profile(self, variation: Variation) -> tuple[str, ...]:
        """It goes before the user's, which thus has the last word."""
        if not variation.is_loud:
            return ()
        saturates = self.sides.backward and self.example.survey.has_attention
        return _FOR_LOUD_DATA + _FOR_LOUD_GRADIENTS if saturates else _FOR_LOUD_DATA

    def is_sharp(self, variation: Variation) -> bool:
        """Whether it means much that the case passes."""
        return _FOR_LOUD_GRADIENTS[0] not in self.added_profile(variation)

    def look(self, call: Call) -> screen.Look:
        """Raises Invalid."""
        look = self.sides.look(call)
        if why := look.why_unlike(self.example_look):
            raise Invalid(why)
        return look

    def judge(self, variation: Variation, diagnoses: bool = False) -> Result:
        """Raises Unfit or Invalid."""
        call = self.example.varied(variation)
        self.look(call)
        profile = self.added_profile(variation) + self.sides.terms.profile
        terms = dataclasses.replace(self.sides.terms, profile=profile, diagnoses=diagnoses)
        with self.sides.pair(call) as pair:
            try:
                trial = Trial(pair, terms, self.sides.seed)
            except JudgeError:
                raise
            except Exception as error:  # In its backward pass, which is not screened.
                raise Invalid(f"raises {type(error).__name__}") from error
            if hazards := screen.hazards_in(trial.expected) - self._hazards:
                raise Invalid(min(hazards))
            return concluded(trial, pair, terms)
