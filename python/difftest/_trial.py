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

_UNWRITTEN = (
    "it depends on what fresh memory holds, so something is left unwritten or uninitialized"
)
_STALE = "other data gave the very same bits, so it is a stale result, kept from the last call"
_LATER = "its first call did not raise, and this later one did"
_UNSTEADY = (
    "its first call did not diverge, so it may have a race, or keep something from call to call"
)


class _Suspect(NamedTuple):
    """A later call that the judge should see."""

    trace: Trace
    outcome: Outcome
    terms: Terms


class Trial:
    """The first call is the one that the user would have made. The others can only fail it."""

    def __init__(self, pair: Pair, terms: Terms, seed: int) -> None:
        self._pair, self._terms, self.seed = pair, terms, seed
        self._probing, of_reference = _layers.probings(pair.subject, pair.reference)
        self._trace = trace(pair, probing=of_reference)
        self.first = Outcome() if self._trace.graph.gaps else pair.run()
        # Further calls on the same data, which only served to compare bits.
        self._others: list[Outcome] = []

    @property
    def expected(self) -> Outcome:
        return self._trace.outcome

    def verdict(self) -> Result:
        first = self.first
        if self._trace.graph.gaps or first.error:
            return case_of(self._pair, self._trace, first, self._terms).judge()
        # Compiled code allocates past the poison.
        poisoned = None if original_of(self._pair.subject) is not None else self._call_with_poison()
        later = self._later_call(poisoned)
        unwritten, is_certain = self._if_poison_matters(poisoned, later)
        on_other_data = self._call_on_other_data()
        self._pair.close()

        if later.error:
            return case_of(self._pair, *self._suspect(later, _LATER)).judge()
        is_steady = first.is_same_as(later)
        result = judged(self._pair, self._trace, later if is_steady else first, self._terms)
        # What a layer has rounded may blur a later value that the outputs alone decide.
        if result.verdict == "inconclusive" and is_steady and later.probes:
            result = judged(self._pair, self._trace, first, self._terms)
        diverges = result.verdict == "diverge"
        suspects = []
        if not is_steady and (later.probes or not diverges):
            suspects.append(self._suspect(later, "" if diverges else _UNSTEADY))
        if unwritten and (is_certain or not diverges):
            leads = is_steady or diverges or unwritten.has_nans_beyond(first)
            suspects.insert(0 if leads else 1, self._suspect(unwritten, _UNWRITTEN))
        if not diverges:
            suspects += [self._suspect(x, _UNSTEADY) for x in self._unseen(suspects)]
        # A result that is merely constant has a better cause.
        if on_other_data and (
            not diverges or (first.has_variety() and first.is_same_as(on_other_data[1]))
        ):
            suspects += self._stale(*on_other_data)
        failures = (self._failure(suspect) for suspect in suspects)
        return next((failure for failure in failures if failure is not None), result)

    def _suspect(self, outcome: Outcome, remark: str) -> _Suspect:
        return _Suspect(self._trace, outcome, dataclasses.replace(self._terms, remark=remark))

    def _unseen(self, suspects: list[_Suspect]) -> list[Outcome]:
        """Bits may change from call to call, as atomic sums do, but each call has to be right."""
        seen = [self.first, *(x.outcome for x in suspects)]
        count = len(seen)
        for outcome in self._others:
            if not outcome.error and not any(x.is_same_as(outcome) for x in seen):
                seen.append(outcome)
        return seen[count:]

    def _failure(self, suspect: _Suspect) -> Result | None:
        result = judged(self._pair, *suspect)
        return result if result.verdict in ("diverge", "crash") else None

    def _run(self, **how: Any) -> Outcome:
        """What only the subject keeps stays, since that is what is looked for."""
        of_its_own = (place for place in self.first.changes if isinstance(place, int))
        if self._trace.keeps_state or any(place in self._trace.memories for place in of_its_own):
            self._pair.state.restore()
        self._pair.state.randomness.restore()
        return self._pair.run(**how)

    def _call_with_poison(self) -> Outcome:
        contents = _poison.in_output_arguments(self._trace)
        outcome = self._run(contents=contents, around=_poison.in_fresh_memory(True))
        if _poison.has_failed(outcome.error):
            outcome = self._run(contents=contents, around=_poison.in_fresh_memory_with_float4())
        if _poison.has_failed(outcome.error):  # In an op of its own.
            outcome = self._run(contents=contents)
        # What it has left alone has changed all the same.
        for label, raw in contents.items():
            if raw is not self._trace.contents[label]:
                outcome.changes.setdefault(label, raw)
        return self.first if self.first.is_same_as(outcome) else outcome

    def _later_call(self, poisoned: Outcome | None) -> Outcome:
        """One like the first, with the layers' values."""
        if poisoned is self.first and not self._probing:
            return self.first
        later = self._run(probing=self._probing)
        # Something has changed the bits, and that may be every other call, as with two buffers.
        if poisoned not in (None, self.first) and self.first.is_same_as(later):
            later = self._run(probing=self._probing)
        return self.first if self.first.is_same_as(later) and not later.probes else later

    def _if_poison_matters(
        self, poisoned: Outcome | None, later: Outcome
    ) -> tuple[Outcome | None, bool]:
        """That call had other settings too, so it is compared with one that has just those.

        If the two are the same, it is not certain. The second may have got the first one's poison.
        """
        if poisoned is None or poisoned is self.first or later.error:
            return None, False
        control = self._run(around=_poison.in_fresh_memory(False))
        if control.error:
            return None, False
        self._others.append(control)
        if control.is_same_as(poisoned):
            return poisoned, False
        if poisoned.error or poisoned.has_nans_beyond(control):
            return poisoned, True
        # Poison has the same effect each time. A race or an order of atomic sums does not.
        again = self._call_with_poison()
        if again.is_same_as(poisoned):
            return poisoned, True
        self._others += [poisoned, again]
        return None, False

    def _call_on_other_data(self) -> tuple[Contents, Outcome] | None:
        """In the same memory. Gives that data and its outcome, if anything has stayed the same."""
        contents = self._pair.arguments.other_contents(self.seed)
        if contents is None:
            return None
        outcome = self._run(contents=contents)
        has_output = any(outcome.outputs()[key].numel() for key in self.first.repeated_in(outcome))
        has_row = any(rows.any() for rows in self.first.rows_repeated_in(outcome).values())
        return (contents, outcome) if has_output or has_row else None

    def _stale(self, contents: Contents, outcome: Outcome) -> list[_Suspect]:
        """Only the outputs with a row that has stayed the same where the reference's has not."""
        try:
            other = trace(self._pair, contents)
        except Exception:  # The other data is not valid after all.
            return []
        same = self.first.repeated_in(outcome) - self._trace.outcome.repeated_in(other.outcome)
        theirs = self._trace.outcome.rows_repeated_in(other.outcome)
        for key, rows in self.first.rows_repeated_in(outcome).items():
            if key in theirs and rows.shape == theirs[key].shape and (rows & ~theirs[key]).any():
                same.add(key)
        terms = dataclasses.replace(self._terms, remark=_STALE, only=frozenset(same))
        return [_Suspect(other, outcome, terms)] if same else []
