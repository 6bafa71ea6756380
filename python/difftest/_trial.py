"""The calls of the subject that one check takes, and which of them has the last word."""

import dataclasses
from typing import Any, NamedTuple

from . import _layers, _poison
from ._arguments import Contents
from ._compiled import original_of
from ._outcome import Outcome
from ._pair import Pair
from ._result import Result
from ._trace import Trace, trace
from ._verdicts import judged
from ._writeup import Terms, case_of

_UNWRITTEN = "output is left unwritten, or computed from uninitialized memory: it holds its poison"
_STALE = "other data gave the very same bits, so it is a stale result, kept from the last call"
_UNSTEADY = "its first call did not diverge, so it may keep something from call to call"


class _Suspect(NamedTuple):
    """A later call that the judge should see."""

    trace: Trace
    outcome: Outcome
    terms: Terms


class Trial:
    """The first call is the one that the user would have made. The others can only fail it."""

    def __init__(self, pair: Pair, terms: Terms, seed: int) -> None:
        self._pair, self._terms, self._seed = pair, terms, seed
        self._probing, of_reference = _layers.probings(pair.subject, pair.reference)
        self._trace = trace(pair, probing=of_reference)
        self.first = Outcome() if self._trace.graph.gaps else pair.run()

    def verdict(self) -> Result:
        first = self.first
        if self._trace.graph.gaps or first.error:
            return case_of(self._pair, self._trace, first, self._terms).judge()
        on_other_data = self._call_on_other_data()
        later, unwritten = self._later_calls()
        self._pair.close()

        if (
            unwritten
            and (failure := self._failure(self._suspect(unwritten, _UNWRITTEN))) is not None
        ):
            return failure
        is_steady = first.is_same_as(later)
        result = judged(self._pair, self._trace, later if is_steady else first, self._terms)
        # What a layer has rounded may blur a later value that the outputs alone decide.
        if result.verdict == "inconclusive" and is_steady and later.probes:
            result = judged(self._pair, self._trace, first, self._terms)
        diverges = result.verdict == "diverge"
        suspects = []
        if not is_steady and not later.error and (later.probes or not diverges):
            suspects.append(self._suspect(later, "" if diverges else _UNSTEADY))
        # Zeros stay the same on any data too, and have a better cause.
        if on_other_data and (not diverges or first.has_variety()):
            suspects += self._stale(*on_other_data)
        failures = (self._failure(suspect) for suspect in suspects)
        return next((failure for failure in failures if failure is not None), result)

    def _suspect(self, outcome: Outcome, remark: str) -> _Suspect:
        return _Suspect(self._trace, outcome, dataclasses.replace(self._terms, remark=remark))

    def _failure(self, suspect: _Suspect) -> Result | None:
        result = judged(self._pair, *suspect)
        return result if result.verdict == "diverge" else None

    def _run(self, **how: Any) -> Outcome:
        """What only the subject keeps stays, since that is what is looked for."""
        of_its_own = (place for place in self.first.changes if isinstance(place, int))
        if self._trace.keeps_state or any(place in self._trace.memories for place in of_its_own):
            self._pair.state.restore()
        self._pair.state.randomness.restore()
        return self._pair.run(**how)

    def _call_on_other_data(self) -> tuple[Contents, Outcome] | None:
        """In the same memory. Gives that data and its outcome, if an output has stayed the same."""
        contents = self._pair.arguments.other_contents(self._seed)
        if contents is None:
            return None
        outcome = self._run(contents=contents)
        same = self.first.repeated_in(outcome)
        return (contents, outcome) if any(outcome.outputs()[key].numel() for key in same) else None

    def _later_calls(self) -> tuple[Outcome, Outcome | None]:
        """A call like the first, with the layers' values; and one whose poison shows, if any."""
        unwritten = None
        # Compiled code allocates past the poison.
        if not original_of(self._pair.subject):
            contents = _poison.in_output_arguments(self._trace)
            poisoned = self._run(contents=contents, around=_poison.in_fresh_memory())
            if self.first.is_same_as(poisoned) and not self._probing:
                return self.first, None
            unwritten = _poison.if_it_shows(poisoned, contents, self.first, self._trace)
        later = self._run(probing=self._probing)
        return self.first if self.first.is_same_as(later) and not later.probes else later, unwritten

    def _stale(self, contents: Contents, outcome: Outcome) -> list[_Suspect]:
        """Only the outputs that have stayed the same, where the reference's have not."""
        try:
            other = trace(self._pair, contents)
        except Exception:  # The other data is not valid after all.
            return []
        same = self.first.repeated_in(outcome) - self._trace.outcome.repeated_in(other.outcome)
        terms = dataclasses.replace(self._terms, remark=_STALE, only=frozenset(same))
        return [_Suspect(other, outcome, terms)] if same else []
