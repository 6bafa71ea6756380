"""`watch`: each eager op is its own subject."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from . import _gpus, _judge, _rewrites, _schemas, _trees
from ._origins import Origins
from ._outcome import Outcome
from ._pair import Pair, results_in
from ._recorder import one_at_a_time, without_compiling
from ._result import Result, announced
from ._schemas import Arguments, Op, named, stem_of, tensors_in
from ._tensors import Layout, is_plain, raw_bytes, same_bits, snapshot
from ._trace import trace
from ._verdicts import Profile, judged, profile_of
from ._writeup import Terms, case_of, device_profile

_WITH_WORKSPACE = (
    "aten._thnn_fused_gru_cell",
    "aten._thnn_fused_lstm_cell",
    "aten.mkldnn_rnn_layer",
)


@contextlib.contextmanager
def watch(*, profile: Profile = None) -> Iterator[Result]:
    """Judges each op that the block runs, from that op's own operands, as its device computes it.

    The result is there once the block has ended. An error is charged to the op that made it and to
    no later one. Compiled functions run eagerly meanwhile. Views, allocations, random ops and those
    that give no tensor are not judged.

        with difftest.watch() as result:
            model(x)
        assert result, result

    Args:
        profile: What the device trades for speed, as for `check`.
    """
    watcher, result = _Watcher(profile_of(profile)), Result()
    try:
        with one_at_a_time, without_compiling(), watcher:
            yield result
    finally:
        watcher.conclude(result)
    announced(result)


class _Watcher(TorchDispatchMode):
    def __init__(self, profile: tuple[str, ...]) -> None:
        super().__init__()
        self._terms = Terms(
            profile, titles=("eager PyTorch", "the watched block"), is_own_reference=True
        )
        self._origins = Origins()
        self._runs: list[_judge.Json] = []
        self._values = 0
        self._random: set[str] = set()
        self._taken: dict[_gpus.Taken, _judge.Json] = {}  # Each device profile, with its first run.
        self._worst: dict[bool, Result] = {}  # The first that fails, by whether it diverges.

    def conclude(self, result: Result) -> None:
        if not self._runs:
            pair = Pair(tuple, tuple, (), {})
            self._runs.append(case_of(pair, trace(pair), Outcome(), self._terms).judge().json)
        assumed = [x.why for x in self._taken]
        assumed += [f"{x} draws random numbers, so it is not judged" for x in sorted(self._random)]
        # The whole has the settings of its first run, which may have been on the CPU.
        if run := next((run for x, run in self._taken.items() if x.names), None):
            self._runs[0]["profile"] = run["profile"]
        result._reply = _judge.ask("join", runs=self._runs, assumed=assumed)
        result._case = self._worst[max(self._worst)]._case if self._worst else None

    def __torch_dispatch__(
        self, func: Op, types: Any, args: tuple[Any, ...] = (), kwargs: Arguments | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if kernel := _schemas.composite_kernel(func):
            with self:
                return kernel(*args, **kwargs)
        if not _computes(func):
            return func(*args, **kwargs)
        if _schemas.draws_random_numbers(func, named(func, args, kwargs)):
            self._random.add(_schemas.name_of(func))
            return func(*args, **kwargs)

        operands = tensors_in([args, [*kwargs.values()]])
        copy = _strided_copy if _minds_strides(func) else _dense_copy
        copies = {id(x): copy(x) for x in operands}
        returned = func(*args, **kwargs)
        with contextlib.closing(
            self._pair_for(func, *_trees.with_leaves((args, kwargs), copies))
        ) as pair:
            self._judge(
                pair, _defined(func, args, kwargs, returned), [(copies[id(x)], x) for x in operands]
            )
        return returned

    def _pair_for(self, op: Op, args: tuple[Any, ...], kwargs: Arguments) -> Pair:
        def reference(*args: Any, **kwargs: Any) -> Any:
            return _defined(op, args, kwargs, op(*args, **kwargs))

        pair = Pair(op, reference, args, kwargs)
        pair.origins.given = self._origins.current()
        return pair

    def _judge(self, pair: Pair, returned: object, operands: list[tuple[Tensor, Tensor]]) -> None:
        """`operands` are the copies from before the call, each with the tensor as it is now."""
        recorded = trace(pair)
        op: Op = pair.subject
        labels = {id(x): label for label, x in pair.arguments.tensors.items()}
        outcome = Outcome()
        outcome.add_results(
            results_in(returned), {labels[id(before)]: now for before, now in operands}
        )
        # The schema says what may be an alias. The copies share no memory, and are resized alike.
        may_alias = op._schema.is_mutable or "unsafe" in stem_of(op)
        recorded.outcome.aliases = outcome.aliases if may_alias else set()
        recorded.outcome.twins = outcome.twins
        recorded.outcome.values = {
            label: x for label, x in recorded.outcome.values.items() if label.startswith("result")
        }
        scratch = named(op, *pair.arguments.tree).get("workspace")
        for before, now in operands:
            if (
                before is not scratch
                and is_plain(before)
                and before.shape == now.shape
                and not same_bits(before, after := snapshot(now))
            ):
                raw = snapshot(raw_bytes(now)) if _minds_strides(op) else raw_bytes(after)
                outcome.changes[labels[id(before)]] = raw

        terms = dataclasses.replace(
            self._terms, switches=_gpus.Switches.now(), first_number=self._values
        )
        result = judged(pair, recorded, outcome, terms)
        self._runs.append(result.json)
        if (taken := device_profile(pair, recorded, outcome, terms)).why:
            self._taken.setdefault(taken, result.json)
        self._values += 2 * len(result.ops)
        if not result:
            self._worst.setdefault(result.verdict == "diverge", result)


def _computes(op: Op) -> bool:
    gives_tensors = op._schema.is_mutable or any(
        "Tensor" in str(x.type) for x in op._schema.returns
    )
    is_view = op.is_view or torch.Tag.inplace_view in op.tags or stem_of(op) == "aten._unsafe_view"
    return gives_tensors and not is_view and "empty" not in stem_of(op)


def _dense_copy(x: Tensor) -> Tensor:
    """On its device, whose own ops the reference may have to run. A subclass is read out."""
    if x.layout != torch.strided or x.is_nested or x.is_quantized or x.is_meta:
        return x
    return snapshot(x).to(x.device) if is_plain(x) else snapshot(x)


def _minds_strides(op: Op) -> bool:
    """A GPU's scaled products take their factors and scales in one order only."""
    return stem_of(op).startswith("aten._scaled_") and "mm" in stem_of(op)


def _strided_copy(x: Tensor) -> Tensor:
    return Layout.of(x).over(raw_bytes(x).clone()) if is_plain(x) else _dense_copy(x)


def _defined(op: Op, args: tuple[Any, ...], kwargs: Arguments, results: Any) -> Any:
    """The further results of a device's attention and recurrent cells are its own business."""
    if _rewrites.attention_operands(op, named(op, args, kwargs)):
        return results[0]
    return results[:-1] if stem_of(op) in _WITH_WORKSPACE else results
