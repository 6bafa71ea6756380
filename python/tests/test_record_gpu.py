"""ci/record-gpu.py, on the cases that a CPU can run."""

import subprocess
from pathlib import Path

import pytest
from conftest import IS_SAMPLE
from difftest import _program

pytest.importorskip("triton")
SCRIPT = Path(__file__).resolve().parents[2] / "ci/record-gpu.py"


def test_each_case_replays_with_the_verdict_in_its_name(python, tmp_path):
    said = python(SCRIPT, "cases", "--device", "cpu", DIFFTEST_PROGRAM="")
    assert "failed " not in said
    assert "skipped   agree-float8-mxfp4: it needs compute capability 10.0" in said

    cases = sorted(x.parent for x in tmp_path.glob("cases/*/case.toml"))
    assert len(cases) > 60
    for case in cases[:: 5 if IS_SAMPLE else 1]:
        command = [_program.find(), "replay", case]
        done = subprocess.run(command, capture_output=True, text=True, env=_program.environment())
        assert done.stdout.startswith(case.name.partition("-")[0]), done.stdout + done.stderr


@pytest.mark.skipif(IS_SAMPLE, reason="it starts Python three times")
def test_a_case_that_fails_does_not_stop_the_rest(python, tmp_path):
    taken = tmp_path / "cases/agree-atomics-normal"
    taken.mkdir(parents=True)
    (taken / "notes.txt").touch()
    said = python(SCRIPT, "cases", "--device", "cpu", "--only", "*-atomics-*")
    assert f"failed    {taken.name}: FileExistsError" in said and "2 of 3 cases" in said
