"""Engines as child processes: the templates, and children that misbehave."""

import shlex
import sys
import time
from pathlib import Path

import pytest
from conftest import ROOT

TEMPLATE = (ROOT / "adapters/templates/numpy_engine.py").read_text()
RUN = '    values = load_file(request["tensors"])\n'
MODEL = """func.func @main(%x: !torch.vtensor<[4,4],f32>) -> !torch.vtensor {
  %two = torch.constant.int 2
  %r = torch.aten.relu %x : !torch.vtensor<[4,4],f32> -> !torch.vtensor
  %s = torch.aten.add.Tensor %r, %x, %two : !torch.vtensor, !torch.vtensor<[4,4],f32>, !torch.int -> !torch.vtensor
  %t = torch.aten.tanh %s : !torch.vtensor -> !torch.vtensor
  return %t : !torch.vtensor
}
"""  # noqa: E501
NO_ALPHA = ("np.float32(alpha) * other", "other")


def engine(project, *edits):
    """The option for the numpy template, with each (old, new) replaced."""
    text = TEMPLATE
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    project.write("engine.py", text)
    project.write("model.mlir", MODEL)
    return "--subject " + shlex.quote(f"exec:{sys.executable} engine.py")


def first(statement):
    return RUN, f"    {statement}\n{RUN}"


def declares(entries):
    return '"protocol": 1,', f'"protocol": 1, {entries},'


def verdicts(run):
    return {row["value"]: row["verdict"] for row in run["ops"]}


def test_the_templates_are_short():
    kernel = ROOT / "adapters/templates/kernel"
    assert len(TEMPLATE.splitlines()) < 100
    assert sum(len(path.read_text().splitlines()) for path in kernel.iterdir()) < 100


def test_the_numpy_template_agrees_and_the_fuzzer_keeps_to_its_ops(project):
    campaign = project.json(f"fuzz {engine(project)} --cases 1500")
    assert campaign["counts"]["agree"] > 1400
    assert campaign["counts"]["unsupported"] == 0
    assert len(campaign["ops"]) == 9
    assert campaign["subject_version"][0].isdigit()
    assert not any(name.startswith(("simd", "pass", "kernel")) for name in campaign["coverage"])


def test_a_bug_goes_from_a_run_to_a_cause_a_case_and_the_gate(project):
    subject = engine(project, NO_ALPHA)
    assert "'alpha' is ignored" in project.run(f"run model.mlir {subject} --report r.html", 1)
    assert "%s = aten.add.Tensor" in project.output
    assert "engine.py" in project.read("r.html")
    assert "reduced to 1 op" in project.shell(project.printed("reduce")[0])
    project.run(f"gate --init {subject} model.mlir")
    project.write("corpus/gate.toml", project.read("corpus/gate.toml").replace("5000", "200"))
    project.run("add 1")
    project.run("gate", 1)
    engine(project)
    project.run("gate")


def test_single_ops_are_judged_among_those_that_it_lacks(project):
    only_add = ('"ops": list(OPS)', '"ops": ["aten.add.Tensor"]')
    check = first('assert len(request["ops"]) == 1')
    edits = [only_add, check, declares('"single_ops": True')]
    run = project.json(f"run model.mlir {engine(project, *edits)}", 3)
    assert verdicts(run) == {"r": "unsupported", "s": "agree", "t": "unsupported"}
    assert project.json(f"run model.mlir {engine(project, *edits, NO_ALPHA)}", 1)


def test_what_it_declines_lacks_or_leaves_out_is_no_agreement(project):
    declined = engine(project, first('raise NotImplementedError("not today")'))
    assert "not today" in project.run(f"run model.mlir {declined}", 3)
    assert "aten.addmm" in project.run(f"run small.mlir {engine(project)}", 3)
    only_first = ('for name in request["outputs"]', 'for name in ["y0"]')
    run = project.json(f"run model.mlir {engine(project, only_first)}", 3)
    assert verdicts(run)["t"] == "unsupported"


def test_a_declared_profile_counts(project):
    rough = ("np.tanh(self)", "np.tanh(self) * np.float32(1 + 5e-6)")
    project.run(f"run model.mlir {engine(project, rough)}", 1)
    for profile in ('"fast-activations"', '{"activation_relative": 1e-5}'):
        subject = engine(project, rough, declares(f'"profile": {profile}'))
        assert "activation_relative = 1e-05" in project.run(f"run model.mlir {subject}")


def test_a_case_does_not_lend_one_engines_profile_to_another(project):
    loose = declares('"profile": {"activation_relative": 0.01}')
    gross = engine(project, ("np.tanh(self)", "np.tanh(self) * np.float32(1.5)"), loose)
    project.run(f"reduce model.mlir {gross}")
    slight = ("np.tanh(self)", "np.tanh(self) * np.float32(1.005)")
    project.run(f"replay 1 {engine(project, slight, loose)}")
    project.run(f"replay 1 {engine(project, slight)}", 1)


def test_a_case_keeps_the_profile_that_the_user_gave(project):
    gross = engine(project, ("np.tanh(self)", "np.tanh(self) * np.float32(1.5)"))
    project.run(f"reduce model.mlir {gross} --profile fast-activations")
    assert "activation_relative = 1e-05" in project.run("replay 1 --subject engine")


def test_a_dumps_case_keeps_its_profile_for_that_dump_alone(project):
    loose = declares('"profile": {"activation_relative": 0.01}')
    gross = engine(project, ("np.tanh(self)", "np.tanh(self) * np.float32(1.5)"), loose)
    project.run(f"run model.mlir {gross} --save theirs.safetensors --db other.db", 1)
    project.run("reduce model.mlir --subject dump:theirs.safetensors")
    assert "activation_relative" in project.run("replay 1", 1)
    assert "activation_relative" not in project.run("replay 1 --subject engine")


def test_repeat_finds_what_changes(project):
    jitter = ("np.tanh(self)", "np.tanh(self) * np.float32(1 + next(STEPS) * 2**-23)")
    steps = ("Array = Any", "import itertools\nSTEPS = itertools.cycle([0, 1])\nArray = Any")
    subject = engine(project, jitter, steps)
    project.run(f"run model.mlir {subject}")
    assert "changes from run to run" in project.run(f"run model.mlir {subject} --repeat 3", 1)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("import os; os.abort()", "signal 6"),
        ('sys.exit("giving up")', "exited with status 1; it last printed: giving up"),
        ("1 / 0", "ZeroDivisionError"),
        ('print("thinking", flush=True); import time; time.sleep(99)', "last printed: thinking"),
        ('while True: print("x" * 999)', "ran for more than 1 s"),
        ("import os, time; os.close(1); time.sleep(99)", "ran for more than 1 s"),
        ("""print('{"id": 1, oops', flush=True)""", "its reply is not JSON"),
        ("""print('{"id": 77}', flush=True)""", "has the id 77"),
        ('Path(request["reply"]).write_text("garbage"); return', "neither a safetensors"),
        ("return", "file cannot be read"),
        ('x = b"1" * 2**30; import time; time.sleep(99)', "took more than 900 MB"),
    ],
)
def test_a_child_that_fails_is_a_finding(project, statement, cause):
    limit = "--memory 900" if "MB" in cause else "--timeout 1"
    run = project.json(f"run model.mlir {engine(project, first(statement))} {limit}", 1)
    assert run["verdict"] == "crash"
    assert cause in run["ops"][0]["cause"]


def test_a_campaign_shrinks_a_crash_and_goes_on(project):
    dies = ("np.tanh(self)", "np.tanh(self) if self.size < 40 else __import__('os').abort()")
    campaign = project.json(f"fuzz {engine(project, dies)} --op tanh,relu --cases 90 --kind op", 1)
    assert campaign["cases"] == 90
    assert [(x["op"], x["kind"], x["ops"]) for x in campaign["findings"]] == [
        ("aten.tanh", "crash", 1)
    ]


def test_stray_prints_are_shown_and_harm_nothing(project):
    noise = 'print(request); print(json.dumps(request)); print("\\x1b[2J{ half", end="")'
    printed = project.run(f"run model.mlir {engine(project, first(noise))} --json")
    assert "subject: {'id': 1" in printed
    assert "\x1b" not in printed
    assert project.output.startswith("{")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (('"protocol": 1', '"protocol": 2'), "it speaks protocol 2"),
        (declares('"singleops": True'), "did you mean 'single_ops'"),
        (("list(OPS)", '["relu"]'), "did you mean 'aten.relu'"),
        (('["f32"]', '["float"]'), "'dtypes' has 'float'"),
        (declares('"profile": {"inputs": "fp8"}'), "'inputs'"),
        (("import numpy", "import numpie"), "No module named 'numpie'"),
    ],
)
def test_a_bad_handshake_is_a_clear_error(project, edit, message):
    assert message in project.run(f"run model.mlir {engine(project, edit)}", 2)


def test_nothing_outlives_a_harness_that_is_killed(project):
    stay = 'import os, time; Path("left").write_text(f"{os.getpid()} {request[\'reply\']}")'
    subject = engine(project, first(f"{stay}; time.sleep(99)"))
    project.shell(
        f"./difftest run model.mlir {subject} & "
        "for i in $(seq 300); do [ -s left ] || sleep 0.1; done; kill -9 $!"
    )
    child, reply = project.read("left").split()

    def is_left():
        state = Path(f"/proc/{child}/stat")
        return Path(reply).parent.exists() or (state.exists() and ") Z" not in state.read_text())

    for _ in range(100):
        time.sleep(0.1 * is_left())
    assert not is_left()


def test_a_store_cannot_bring_a_command_of_its_own(project):
    subject = engine(project, NO_ALPHA)
    project.run(f"run model.mlir {subject}", 1)
    project.shell("rm -r state")
    assert "a command that you have not run here" in project.run("replay 1", 2)
    project.run(f"replay 1 {subject}", 1)
    project.run("replay 1", 1)
