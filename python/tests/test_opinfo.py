"""A sample of PyTorch's OpInfo. opinfo.py judges all of it."""

import pytest
from conftest import IS_SAMPLE

pytest.importorskip("expecttest")
import opinfo


@pytest.mark.filterwarnings("ignore::UserWarning")  # Some entries are deprecated.
@pytest.mark.parametrize("dtype", opinfo.DTYPES)
def test_ops_agree_with_themselves_and_not_with_results_that_are_off(dtype):
    ops = [op for op, own in opinfo.entries() if own == dtype][:: 4 if IS_SAMPLE else 1]
    judged = [entry for op in ops if (entry := opinfo.judge(op, dtype, 3)).verdict]
    assert [entry for entry in judged if entry.verdict in ("diverge", "crash", "error")] == []
    assert sum(entry.verdict == "agree" for entry in judged) >= 0.9 * len(judged) > 90
    when_off = [entry.when_off for entry in judged if entry.verdict == "agree" and entry.when_off]
    assert when_off.count("diverge") >= 0.95 * len(when_off) > 80
