"""Checks many variations of one example."""

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Mapping
from typing import Any

import torch

from .._graph import Fact
from .._recorder import one_at_a_time
from .._result import Result, announced
from .._verdicts import Profile, profile_of
from .._writeup import Terms
from . import summary
from .example import Call
from .reproducer import reproducer_of
from .runner import Invalid, Runner, Sides
from .search import FAILURES, FATES, Finding, Search
from .shrink import Shrinker


class Fuzzed(Result):
    """The result of the shrunk case that fails, or else that of the example."""

    def __init__(
        self, result: Result, lines: list[str], cases: dict[str, int], reproducer: str | None = None
    ) -> None:
        text = "\n".join([str(result), "", *lines])
        super().__init__(result._judged() | {"summary": text}, result._case)
        self.cases = cases  # How many "agreed", "failed", were "undecided", "refused" or "skipped".
        self.reproducer = reproducer  # The text of a pytest, if a case fails.


def fuzz(
    subject: Callable[..., Any],
    reference: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    cases: int = 100,
    profile: Profile = None,
    backward: bool = False,
    seed: int = 0,
) -> Fuzzed:
    """Runs `check` on the example, and then with other sizes, strides and data.

    What the example implies is kept, such as signs, ranges, masks and valid indices. A case that
    fails is shrunk, and the summary ends in a pytest that reproduces it.

    Args:
        dynamic_shapes: The sizes that may vary, as for `torch.export.export`. A string may stand
            for a `Dim`. Without it, all sizes stay.
        cases: How many cases to judge, with the example.
        seed: The same one gives the same cases. The other arguments are those of `check`.

    Returns:
        "agree" if the example agrees, no case fails, and enough of the others agree. A subject may
        raise on strides other than the example's, but not give wrong values.

    Raises:
        ValueError: If `dynamic_shapes` does not fit the arguments.
        JudgeError: As `check` does. What the reference raises on the example is passed on.
    """
    if cases < 2:
        raise ValueError(f"cases is {cases}, but it takes the example and at least one more")
    sides = Sides(subject, reference, Terms(profile_of(profile)), backward, seed)
    with one_at_a_time, _without_recompile_limit():
        result = _fuzzed(sides, (args, dict(kwargs or {})), dynamic_shapes, cases, profile)
    announced(result)
    return result


def _fuzzed(sides: Sides, call: Call, dynamic_shapes: Any, cases: int, profile: Profile) -> Fuzzed:
    of_example, hazards = sides.check_example(call)
    if of_example.verdict == "unsupported":
        return Fuzzed(of_example, [], dict.fromkeys(FATES, 0) | {"undecided": 1})
    runner = Runner(sides, call, dynamic_shapes, hazards)
    search = Search(runner, of_example, cases)
    search.run()
    finding = search.failure or search.of_strides
    return _failed(runner, search, finding, profile) if finding else _passed(runner, search)


def _without_recompile_limit() -> contextlib.AbstractContextManager[object]:
    """Past it a compiled subject would run eagerly, and agree."""
    limits = dict.fromkeys(("recompile_limit", "accumulated_recompile_limit"), sys.maxsize)
    patch: contextlib.AbstractContextManager[object] = torch._dynamo.config.patch(limits)
    return patch


def _passed(runner: Runner, search: Search) -> Fuzzed:
    result = search.of_example
    if result and result._case and (doubt := search.doubt()):
        # As a fact of the case, so that its report and its replay say the same.
        fact = vars(Fact("inconclusive", "cases", "fuzz", doubt)) | {"origin": ""}
        recording = result._case.recording | {"facts": [fact]}
        result = dataclasses.replace(result._case, recording=recording).judge()
    return Fuzzed(result, summary.of_search(search, runner.example), search.counts)


def _failed(runner: Runner, search: Search, finding: Finding, profile: Profile) -> Fuzzed:
    shrinker = Shrinker(runner, search.size_range, finding)
    essential, shrunk = shrinker.essential(), shrinker.smallest()
    lines = summary.of_search(search, runner.example)
    lines += summary.of_failure(search, runner.example, essential, shrunk)
    result = _diagnosed(runner, shrunk)
    if result is None:
        result = shrunk.result
        lines += summary.of_unsteady_case()
    elif result.verdict == "diverge" and not _is_explained(result) and shrunk is not essential:
        larger = _diagnosed(runner, essential)
        if larger is not None and _is_explained(larger):
            lines += summary.of_larger_case(larger)
    test = reproducer_of(runner, shrunk.variation, _device_profile(runner, shrunk), profile)
    return Fuzzed(result, lines + summary.of_test(test), search.counts, test)


def _device_profile(runner: Runner, finding: Finding) -> list[str]:
    """A test names it, since it may run under other switches."""
    assert finding.result._case
    own = (*runner.added_profile(finding.variation), *runner.sides.terms.profile)
    return [name for name in finding.result._case.recording["profile"] if name not in own]


def _diagnosed(runner: Runner, finding: Finding) -> Result | None:
    """None if it does not fail again."""
    with contextlib.suppress(Invalid):
        result = runner.judge(finding.variation, diagnoses=True)
        if result.verdict in FAILURES:
            return result
    return None


def _is_explained(result: Result) -> bool:
    return any(row["detail"] and row["detail"]["explanation"] for row in result.ops)
