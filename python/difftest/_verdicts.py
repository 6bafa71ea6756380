"""Asks the judge about one call of the subject."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from ._mlir import program_of
from ._outcome import Outcome
from ._pair import Pair
from ._result import Result
from ._tensors import same_bits
from ._trace import Trace, trace
from ._writeup import Terms, case_of

Profile = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None


def profile_of(profile: Profile) -> tuple[str, ...]:
    """Names, and the text of files, so that a case needs nothing beside it."""
    parts: list[str] = []
    for item in [profile] if isinstance(profile, str | os.PathLike) else profile or []:
        parts += map(str.strip, item.split(",")) if isinstance(item, str) else [os.fspath(item)]
    return tuple(
        Path(x).read_text("utf-8-sig") + "\n" if "." in x or "/" in x else x for x in parts if x
    )


def judged(pair: Pair, recorded: Trace, outcome: Outcome, terms: Terms) -> Result:
    result = case_of(pair, recorded, outcome, terms).judge()
    # A kernel may round where its decomposition does not. The ensemble then goes by LibTorch's.
    if not result and recorded.graph.has_decompositions and not recorded.graph.gaps:
        undecomposed = dataclasses.replace(terms, decomposes=False)
        other = case_of(pair, recorded, outcome, undecomposed).judge()
        if other or (other.verdict == "diverge" and result.verdict != "diverge"):
            result, terms = other, undecomposed
    if result.verdict == "diverge" and (doubt := _why_unsteady(pair, recorded)):
        return case_of(pair, recorded, outcome, dataclasses.replace(terms, doubt=doubt)).judge()
    return result


def _why_unsteady(pair: Pair, recorded: Trace) -> str:
    """Python's own state and random numbers reach a recording as constants."""
    pair.state.restore()
    again = trace(pair, recorded.contents)
    if again.has_drawn:
        return "the reference draws random numbers outside PyTorch, and the subject may draw others"
    # Atomic sums and uninitialized memory change the bits of the same program.
    if recorded.outcome.is_same_as(again.outcome) or are_same_program(
        again, trace(pair, recorded.contents)
    ):
        return ""
    return "the reference computes something else in each call"


def are_same_program(*traces: Trace) -> bool:
    a, b = (
        program_of(x.graph, [*x.values.values()], [], {*x.memories.values()}, False) for x in traces
    )
    return a.text == b.text and all(same_bits(x, b.inputs[key]) for key, x in a.inputs.items())
