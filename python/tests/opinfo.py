"""Judges each op of PyTorch's OpInfo as its own subject, and again with its results 3% off.

python opinfo.py [--samples N] [--shard I/N] [--backward] [NAME...]
"""

import argparse
import dataclasses
import itertools
import warnings
from collections import Counter

import difftest
import torch
from conftest import scaled
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
WORST_FIRST = ["error", "crash", "diverge", "unsupported", "inconclusive", "agree"]


@dataclasses.dataclass
class Entry:
    """An entry has the worst verdict of its samples. One that is not deterministic has none."""

    name: str
    dtype: str
    verdict: str | None = None
    cause: str = ""
    when_off: str | None = None  # None if no result has a float that 3% would change.


def entries(names=()):
    for op, dtype in itertools.product(op_db, DTYPES):
        if DTYPES[dtype] in op.supported_dtypes("cpu") and (not names or op.full_name in names):
            yield op, dtype


def changes(results):
    floats = [
        x
        for x in tree_leaves(results)
        if torch.is_tensor(x) and (x.is_floating_point() or x.is_complex())
    ]
    return any(x.layout == torch.strided and bool((x.isfinite() & (x != 0)).any()) for x in floats)


def judge(op, dtype, count, backward=False):
    entry = Entry(op.full_name, dtype)
    torch.manual_seed(0)
    samples = list(op.sample_inputs("cpu", DTYPES[dtype], requires_grad=backward))
    for sample in samples[:: -(-len(samples) // count) or 1]:
        args, kwargs = (sample.input, *sample.args), sample.kwargs
        try:
            with warnings.catch_warnings(action="ignore"):
                result = difftest.check(op.op, op.op, args, kwargs, backward=backward)
            verdict, cause = result.verdict, result.cause
        except Exception as error:
            if "has a gradient" in str(error) or "only supported on CUDA" in str(error):
                continue
            verdict, cause = "error", f"{type(error).__name__}: {error}"
        is_open = getattr(op, "has_nondeterministic_output", "empty" in op.name)
        if is_open or "draws random numbers" in (cause or ""):
            return Entry(op.full_name, dtype)
        if entry.verdict is None or WORST_FIRST.index(verdict) < WORST_FIRST.index(entry.verdict):
            entry.verdict, entry.cause = verdict, cause
        if (
            verdict == "agree"
            and entry.when_off in (None, "diverge")
            and changes(op.op(*args, **kwargs))
        ):
            off = difftest.check(scaled(op.op, 1.03), op.op, args, kwargs)
            entry.when_off = off.verdict
            entry.cause = entry.cause or (f"at a resolution of {off.resolution:.1%}" if off else "")
    return entry


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--samples", type=int, default=3, help="at most so many of each entry")
    parser.add_argument("--shard", default="1/1")
    parser.add_argument("--backward", action="store_true")
    given = parser.parse_args()
    shard, shards = map(int, given.shard.split("/"))
    counts = Counter()
    for op, dtype in list(entries(given.names))[shard - 1 :: shards]:
        if given.backward and DTYPES[dtype] not in op.supported_backward_dtypes("cpu"):
            continue
        entry = judge(op, dtype, given.samples, given.backward)
        counts[dtype, entry.verdict or "not deterministic"] += 1
        if entry.verdict == "agree":
            counts[dtype, f"3% off: {entry.when_off or 'no change'}"] += 1
        if entry.verdict not in (None, "agree"):
            print(entry.name, dtype, entry.verdict, " ".join(entry.cause.split())[:170], flush=True)
        elif entry.when_off not in (None, "diverge"):
            print(entry.name, dtype, "3% off:", entry.when_off, entry.cause, flush=True)
    for (dtype, what), count in sorted(counts.items()):
        print(f"{count:6} {dtype} {what}")


if __name__ == "__main__":
    main()
