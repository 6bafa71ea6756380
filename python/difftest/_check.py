"""The functions that check one call."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from . import _causes, _compiled
from ._gradients import Backward
from ._pair import Function, Pair
from ._recorder import one_at_a_time
from ._result import Result, announced
from ._trace import trace
from ._trial import Trial
from ._verdicts import Profile, profile_of
from ._writeup import Terms, case_of


def check(
    subject: Callable[..., Any],
    reference: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any] | None = None,
    *,
    profile: Profile = None,
    backward: bool = False,
    seed: int = 0,
) -> Result:
    """Judges `subject(*args, **kwargs)` against `reference(*args, **kwargs)`.

    The tolerance of each element is derived from the reference's ops and the data. Both sides get
    copies of the arguments, and the user's tensors and random state are as they were afterwards.
    The subject is called several times, also on other data, to see whether it keeps a result or
    leaves one unwritten.

    Args:
        subject: The kernel or module under test. It may return numpy, or anything with DLPack.
        reference: What it should compute, written with PyTorch's ops.
        args: The positional arguments, as a tuple. They may be nested.
        kwargs: The keyword arguments.
        profile: What the subject trades for speed: names such as "tf32", or TOML files.
        backward: Whether to judge the gradients too: of the arguments that require them, or of all
            floats if none does, and of parameters.
        seed: For the other data, and for the gradients that the results are given.

    Returns:
        The verdict with its cause. If the subject raises, that is "crash".

    Raises:
        JudgeError: If the judging process fails. Whatever the reference raises is passed on.
    """
    return _checked(subject, reference, args, kwargs, profile, backward, seed)[0]


def assert_agrees(
    subject: Callable[..., Any],
    reference: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any] | None = None,
    *,
    profile: Profile = None,
    backward: bool = False,
    seed: int = 0,
) -> None:
    """Raises AssertionError with the summary, unless `check` gives the verdict "agree"."""
    __tracebackhide__ = True
    result, error = _checked(subject, reference, args, kwargs, profile, backward, seed)
    if not result:
        raise AssertionError(str(result)) from error


def record(
    folder: str | os.PathLike[str],
    subject: Callable[..., Any],
    reference: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any] | None = None,
    *,
    profile: Profile = None,
    backward: bool = False,
    seed: int = 0,
) -> None:
    """Saves one call of each side as a case, for `difftest replay FOLDER` to judge elsewhere.

    It works where the program is missing. The other arguments are those of `check`.
    """
    terms = Terms(profile_of(profile))
    with pair_of(subject, reference, args, kwargs, backward, seed) as pair:
        case_of(pair, trace(pair), pair.run(), terms).save(Path(folder))


@contextlib.contextmanager
def pair_of(
    subject: Function,
    reference: Function,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any] | None,
    backward: bool,
    seed: int,
) -> Iterator[Pair]:
    if not isinstance(args, tuple | list):
        raise TypeError(f"args must be a tuple, such as (x,), and not a {type(args).__name__}")
    if not callable(subject) or not callable(reference):
        raise TypeError("the subject and the reference must be functions or modules, not results")
    with one_at_a_time:
        pair = Pair(
            subject,
            reference,
            tuple(args),
            dict(kwargs or {}),
            Backward(seed) if backward else None,
        )
        with contextlib.closing(pair):
            yield pair


def _checked(
    subject: Function,
    reference: Function,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any] | None,
    profile: Profile,
    backward: bool,
    seed: int,
) -> tuple[Result, Exception | None]:
    terms = Terms(profile_of(profile))
    with pair_of(subject, reference, args, kwargs, backward, seed) as pair:
        trial = Trial(pair, terms, seed)
        result = concluded(trial, pair, terms)
    return announced(result), trial.first.error


def concluded(trial: Trial, pair: Pair, terms: Terms) -> Result:
    """Its verdict, with a fault of `torch.compile` at its op, and any other cause tested."""
    result = trial.verdict()
    if result.verdict != "diverge" or not terms.diagnoses:
        return result
    located = _compiled.located(pair, terms, result)
    return _causes.examined(pair, terms, result, trial.seed) if located is None else located
