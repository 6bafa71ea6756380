"""pytest, the judging process, and saved cases."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import difftest
import pytest
import torch
from difftest import _program

SUITE = """
import difftest, pytest, torch

def plain(x):
    return (x * 2).softmax(-1)

@pytest.mark.parametrize("scale", [2, 2.1], ids=["right", "<b>wrong"])
def test_kernel(scale, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    difftest.assert_agrees(lambda x: (x * scale).softmax(-1), plain, (torch.randn(4, 50),))
"""
ONE_CHECK = """
import difftest, os, torch
run = lambda: difftest.check(torch.exp, torch.exp, (torch.ones(3),))
"""


def judges(parent):
    children = [
        x
        for task in Path(f"/proc/{parent}/task").iterdir()
        for x in (task / "children").read_text().split()
    ]
    return [int(x) for x in children if b"serve-python" in Path(f"/proc/{x}/cmdline").read_bytes()]


def is_running(process):
    stat = Path(f"/proc/{process}/stat")
    return stat.exists() and ") Z " not in stat.read_text()


def right():
    return difftest.check(torch.exp, torch.exp, (torch.randn(9),))


def wrong():
    return difftest.check(torch.expm1, lambda x: x.mul(1.0).exp(), (torch.randn(4, 9),))


@pytest.mark.parametrize("workers", ["0", "2"])
def test_pytest_gathers_a_whole_run(python, tmp_path, workers):
    (tmp_path / "test_mine.py").write_text(SUITE)
    # Only the wheel registers the plugin.
    plugin = [] if _program.BUNDLED.exists() else ["-p", "difftest.pytest_plugin"]
    options = ["--difftest-report", "all.html", "--difftest-db", "runs.sqlite", "-n", workers]
    printed = python("-m", "pytest", *plugin, *options, status=1)
    assert "First divergence: %y0 = aten.mul.Tensor in test_mine.py:5" in printed
    assert "the scale of the softmax's scores is 2.1, not 2" in printed
    assert "return (x * 2).softmax(-1)" in printed
    page = (tmp_path / "all.html").read_text()
    assert "test_kernel[right]" in page
    assert "test_kernel[&lt;b&gt;wrong]" in page
    store = sqlite3.connect(tmp_path / "runs.sqlite")
    assert sorted(store.execute("SELECT verdict FROM runs")) == [("agree",), ("diverge",)]
    store.close()
    for command in ("show", "replay"):
        assert "aten._softmax" in python(
            "-m", "difftest", command, "1", "--db", "runs.sqlite", status=int(command == "replay")
        )
    python("-m", "difftest", "replay", "run:1", "--db", "runs.sqlite", status=3)


def test_it_writes_no_file_and_leaves_no_child(python, tmp_path):
    script = ONE_CHECK + "run()\nprint(open(f'/proc/self/task/{os.getpid()}/children').read())"
    printed = python("-B", "-c", script, TMPDIR=str(tmp_path), HOME=str(tmp_path))
    assert not [x for x in tmp_path.rglob("*") if x.is_file()]
    assert not any(map(is_running, printed.split()[-1:]))


def test_the_judge_ends_when_python_is_killed_though_a_fork_lives_on():
    script = ONE_CHECK + "run()\nif os.fork():\n    print(flush=True)\ninput()"
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as client:
        client.stdout.readline()
        (judge,) = judges(client.pid)
        client.kill()
        deadline = time.monotonic() + 60
        while is_running(judge) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not is_running(judge)


def test_the_judge_is_started_once_and_again_after_its_death():
    right()
    (first,) = judges(os.getpid())
    assert right()
    assert judges(os.getpid()) == [first]
    os.kill(first, signal.SIGKILL)
    assert wrong().verdict == "diverge"
    assert judges(os.getpid()) != [first]


def test_a_judge_that_keeps_dying_gives_no_verdict(python):
    assert "JudgeError: the judging process died twice" in python(
        "-c", ONE_CHECK + "run()", status=1, DIFFTEST_PROGRAM="/bin/false"
    )


def test_a_result_has_the_fields_of_the_json(tmp_path):
    result = wrong()
    assert not result
    assert [(op["op"], op["verdict"]) for op in result.ops] == [
        ("aten.mul.Tensor", "inconclusive"),
        ("aten.exp", "diverge"),
    ]
    assert result.cause == result.ops[1]["cause"]
    assert repr(result).startswith("diverge: expm1 (PyTorch ")
    result.report(tmp_path / "report.html")
    assert "x.mul(1.0).exp()" in (tmp_path / "report.html").read_text()
    assert os.listdir(tmp_path) == ["report.html"]  # noqa: PTH208


def test_a_saved_case_replays_and_goes_into_a_gate(python, tmp_path):
    def command(*words, status=0):
        return python("-m", "difftest", *words, status=status)

    result = wrong()
    result.save(tmp_path / "bad")
    right().save(tmp_path / "good")
    replayed = json.loads(command("replay", "bad", "--json", status=1))
    assert [op["cause"] for op in replayed["ops"]] == [op["cause"] for op in result.ops]
    command("run", "good")
    assert "difftest's own engine" in command("run", "bad", "--subject", "engine")
    command("reduce", "bad", "--out", "small")
    command("run", "small", "--subject", "dump:small/values.safetensors", status=1)

    (tmp_path / "corpus/cases").mkdir(parents=True)
    (tmp_path / "corpus/gate.toml").write_text('format = 1\ncases = ["cases"]\n')
    command("add", "good")
    command("gate")
    command("add", "bad")
    command("gate", status=1)
    command("add", "bad", "--known", "Until the kernel is mended.")
    command("gate")
    right().save(tmp_path / "corpus/cases/bad")
    assert "it no longer diverges" in command("gate", status=1)


def test_a_fault_that_is_no_value_replays_too(python, tmp_path):
    difftest.check(torch.exp_, torch.exp, (torch.randn(3),)).save(tmp_path / "case")
    assert "changed the argument" in python("-m", "difftest", "replay", "case", status=1)
    assert "changed the argument" in python("-m", "difftest", "show", "1")


def test_saving_spoils_no_other_folder(tmp_path):
    (tmp_path / "case.mlir").write_text("mine")
    with pytest.raises(FileExistsError):
        right().save(tmp_path)
    assert (tmp_path / "case.mlir").read_text() == "mine"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:40], "recording.json: this recording is damaged"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "from a newer difftest"),
        (
            lambda text: text.replace('"facts": []', '"facts": [{"verdict": "agree"}]'),
            "only the judge",
        ),
    ],
)
def test_a_damaged_recording_is_bad_input(python, tmp_path, damage, message):
    right().save(tmp_path / "case")
    file = tmp_path / "case/recording.json"
    file.write_text(damage(file.read_text()))
    assert message in python("-m", "difftest", "replay", "case", status=2)


def test_the_client_alone_records_a_case(python, tmp_path, monkeypatch):
    reference = lambda x: torch.nn.functional.silu(x).var(-1)  # noqa: E731
    with monkeypatch.context() as alone:
        alone.setattr(_program, "find", lambda: None)
        difftest.record(tmp_path / "good", reference, reference, (torch.randn(4, 50),))
        difftest.record(tmp_path / "bad", lambda x: x.var(-1), reference, (torch.randn(4, 50),))
    python("-m", "difftest", "replay", "good")
    python("-m", "difftest", "replay", "bad", status=1)


def test_a_case_as_its_format_was_released_still_replays(python):
    case = Path(__file__).resolve().parents[2] / "corpus/formats/recording-1"
    assert "First divergence: %result = aten.mm" in python(
        "-m", "difftest", "replay", case, status=1
    )
