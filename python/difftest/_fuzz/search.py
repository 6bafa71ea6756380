"""Runs cases until one fails, and counts what became of them."""

import itertools
from collections import Counter
from typing import NamedTuple

from .._result import Result
from .plan import Plan
from .runner import Invalid, Runner
from .sizes import SizeRange
from .variation import Unfit, Variation

FAILURES = ("diverge", "crash")
FATES = ("agreed", "failed", "undecided", "refused", "skipped")
_DRAWS_FOR_A_CASE = 5  # Cases that cannot be judged are replaced, but not for ever.


class Finding(NamedTuple):
    variation: Variation
    result: Result


class Search:
    def __init__(self, runner: Runner, of_example: Result, cases: int) -> None:
        self._runner, self._cases = runner, cases
        self.counts = dict.fromkeys(FATES, 0)
        self.skips: Counter[str] = Counter()  # By what the reference did.
        self.agreed: list[Variation] = []
        self.of_example = of_example
        self.failure: Finding | None = None
        self.of_strides: Finding | None = None  # One that passes with the example's strides.
        self._count(Variation(), self.of_example)
        self.size_range = SizeRange(runner)

    def run(self) -> None:
        example = self._runner.example
        if example.survey.read_by_subject_only:
            return
        variations = Plan(example, self.size_range, self._runner.sides.seed).variations()
        for variation in itertools.islice(variations, _DRAWS_FOR_A_CASE * self._cases):
            judged = sum(self.counts[x] for x in ("agreed", "failed", "undecided"))
            if self.failure or judged >= self._cases:
                return
            # Many kernels ignore strides. That must not hide their other faults.
            self._try(variation.without("layouts") if self.of_strides else variation)

    def doubt(self) -> str:
        """Why the cases that agreed are too few for the verdict "agree"."""
        example = self._runner.example
        if names := ", ".join(example.survey.read_by_subject_only):
            return (
                f"nothing was varied, since only the subject reads {names}, which may thus be "
                "derived from the other arguments; let the subject derive it"
            )
        tried = min(sum(self.counts.values()) - self.counts["refused"], self._cases) - 1
        if len(self.agreed) < max(tried / 5, 1):
            return f"only {len(self.agreed)} of the varied cases were decided"
        varied = {name for variation in self.agreed for name in variation.sizes}
        for name in self.size_range.candidates:
            if name not in varied:
                return f"no case was decided in which {name} has another size"
        return ""

    def _try(self, variation: Variation) -> None:
        result = self._judged(variation)
        if result is None:
            return
        if result.verdict not in FAILURES or not variation.layouts:
            self._count(variation, result)
            return
        plain = variation.without("layouts")
        of_plain = self._judged(plain)
        if of_plain is not None and of_plain.verdict in FAILURES:
            self._count(plain, of_plain)
        elif result.verdict == "diverge":
            self.counts["failed"] += 1
            self.of_strides = Finding(variation, result)
        else:  # A kernel that raises is not silently wrong.
            self.counts["refused"] += 1
            if of_plain is not None:
                self._count(plain, of_plain)

    def _judged(self, variation: Variation) -> Result | None:
        try:
            return self._runner.judge(variation) if variation else None
        except Unfit:
            why = ""
        except Invalid as error:
            why = str(error)
        self.counts["skipped"] += 1
        self.skips[why] += 1
        return None

    def _count(self, variation: Variation, result: Result) -> None:
        if result.verdict in FAILURES:
            self.counts["failed"] += 1
            self.failure = Finding(variation, result)
        elif result and self._runner.is_sharp(variation):
            self.counts["agreed"] += 1
            self.agreed += [variation] if variation else []
        else:
            self.counts["undecided"] += 1
