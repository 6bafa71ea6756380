"""Bug or rounding, and why, from a model's outputs alone."""

import numpy as np
import pytest
from onnx_models import noise, write

BLOCK = """(float[24,32] x) => (float[24,16] y) {
  square = Mul(x, x)
  mean = ReduceMean(square, last)
  padded = Add(mean, epsilon)
  root = Sqrt(padded)
  normal = Div(x, root)
  wide = MatMul(normal, up)
  active = Tanh(wide)
  turned = Transpose(active)
  back = Transpose(turned)
  narrow = MatMul(back, down)
  y = Sigmoid(narrow)
}"""
X, UP, DOWN = noise(24, 32, scale=0.1), noise(32, 96, scale=0.2), noise(96, 16, scale=0.2)


def half(x):
    return x.astype(np.float16).astype(np.float32)


def block(epsilon=1e-5, operand=lambda x: x, act=np.tanh):
    normal = X / np.sqrt((X * X).mean(-1, keepdims=True) + np.float32(epsilon))
    return 1 / (1 + np.exp(-(operand(act(operand(normal) @ operand(UP))) @ operand(DOWN))))


def command_for(project, y):
    write(project, BLOCK, last=[-1], epsilon=np.float32(1e-5), up=UP, down=DOWN)
    np.savez(project.folder / "inputs.npz", x=X)
    np.savez(project.folder / "dump.npz", y=y)
    return "run m.onnx --inputs inputs.npz --subject dump:dump.npz"


def test_a_constant_is_fitted_and_its_op_leads(project):
    words = command_for(project, block(epsilon=1e-6))
    said = project.run(f"{words} --report r.html", 1)
    assert "First divergence: %padded = onnx.Add" in said
    assert "the epsilon is 1e-06, not 1e-05" in said
    assert "hand over %padded" in said
    assert "--profile" not in said
    assert "<code>%padded = onnx.Add</code></a>" in project.read("r.html")
    detail = project.json("show run:1")["ops"][-1]["detail"]
    assert [x["value"] for x in detail["suspects"]] == ["padded"]


def test_an_unlisted_fault_gets_no_cause_but_is_located(project):
    words = command_for(project, block(act=lambda x: np.tanh(x) + 0.01 * np.exp(-x * x)))
    run = project.json(words, 1)
    detail = run["ops"][-1]["detail"]
    assert (detail["explanation"], run["trade"]) == (None, None)
    assert "active" in [x["value"] for x in detail["suspects"]]


def test_noise_is_charged_to_the_region_and_is_not_called_rounding(project):
    said = project.run(command_for(project, block() + noise(24, 16, scale=1e-4)), 1)
    assert "First divergence: in the 9 ops that end in %y = onnx.Sigmoid" in said
    assert "to narrow it down, hand over %" in said
    assert "rounding:" not in said


@pytest.mark.parametrize(
    ("y", "profile"),
    [(block(operand=half), "f16-inputs"), (half(block(operand=half)), "f16-storage")],
)
def test_a_trade_comes_first_and_its_profile_accepts_it(project, y, profile):
    words = command_for(project, y)
    lines = project.run(f"{words} --report r.html", 1).splitlines()
    assert lines[2].startswith("This is rounding: ")
    assert lines[3] == f"To accept that: --profile {profile}"
    assert "This is rounding: " in project.read("r.html")
    assert project.json("show run:1")["trade"]["profile"] == profile
    project.run(f"{words} --profile {profile}")
    said = project.run(f"{words} --profile flush-denormals", 1)
    assert f"--profile flush-denormals,{profile}" in said


def test_a_fault_under_a_trade_is_named_and_not_explained_away(project):
    said = project.run(command_for(project, block(epsilon=1e-3, operand=half)), 1)
    assert "the epsilon is 0.001, not 1e-05, and a far smaller error remains" in said
    assert "--profile" not in said


def test_one_bug_in_several_ops_is_one_finding(project):
    words = "fuzz --subject fault:avg-pool-ceil-divisor --op avg_pool2d --op mil.avg_pool"
    words += " --cases 3000"
    campaign = project.json(words, 1)
    assert len(campaign["bugs"]) < len(campaign["findings"])
    assert {x for bug in campaign["bugs"] for x in bug} == {x["id"] for x in campaign["findings"]}
    said = project.run("show campaign:1")
    assert said.count("\nFinding ") == len(campaign["bugs"])
    assert "it also shows as" in said
