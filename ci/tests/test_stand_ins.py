"""An op that has no reference does not stop a run, and does not let it pass."""

import numpy as np
import onnxruntime
import pytest
from onnx_models import noise, write

UNKNOWN = """(float[3,3] x) => (float[3,3] y) {
  t = Tanh(x)  i = com.microsoft.Inverse(t)  y = Sin(i) }"""
# The draw decides a shape, as the lengths of its sounds do in a voice.
RANDOM = """(float[64] x) => (float[?] y) <float zero = {0}> {
  r = RandomNormalLike(x)  keep = Greater(r, zero)  t = Tanh(x)  y = Compress(t, keep) }"""


def verdicts(run):
    return {row["op"].split(".")[-1]: row["verdict"] for row in run["ops"]}


@pytest.fixture
def values(project):
    write(project, UNKNOWN)
    np.savez(project.folder / "x.npz", x=noise(3, 3))
    t = np.tanh(noise(3, 3))
    return {"t": t, "i": np.linalg.inv(t), "y": np.sin(np.linalg.inv(t))}


@pytest.mark.parametrize("subject", ["onnxruntime", "dump:d.npz"])
def test_the_ops_around_an_unknown_one_are_judged(project, values, subject):
    np.savez(project.folder / "d.npz", **values)
    run = project.json(f"run m.onnx --inputs x.npz --subject {subject}", 3)
    assert verdicts(run) == {"Tanh": "agree", "Inverse": "unsupported", "Sin": "agree"}


@pytest.mark.parametrize("name", ["t", "y"])
def test_a_fault_before_or_after_it_diverges(project, values, name):
    np.savez(project.folder / "d.npz", **{**values, name: values[name] * 1.001})
    printed = project.run("run m.onnx --inputs x.npz --subject dump:d.npz", 1)
    assert f"First divergence: %{name} " in printed


def test_expected_values_check_the_unknown_op_too(project, values):
    command = "run m.onnx --inputs x.npz --subject onnxruntime --expect y.npy"
    np.save(project.folder / "y.npy", values["y"])
    project.run(command, 3)
    for wrong in (np.sin(values["i"].T), values["y"][:2]):
        np.save(project.folder / "y.npy", wrong)
        assert "an op that has no reference is off" in project.run(command, 1)


@pytest.mark.parametrize("subject", ["engine", "onnxruntime", "onnxruntime --repeat 3"])
def test_all_but_a_random_op_is_judged(project, subject):
    name = write(project, RANDOM)
    np.savez(project.folder / "x.npz", x=noise(64))
    (y,) = onnxruntime.InferenceSession(project.folder / name).run(None, {"x": noise(64)})
    np.save(project.folder / "y.npy", y)
    found = verdicts(
        project.json(f"run {name} --inputs x.npz --expect y.npy --subject {subject}", 3)
    )
    assert (found["RandomNormalLike"], found["Compress"]) == ("unsupported", "agree")
    assert "diverge" not in found.values()


def test_a_dump_without_the_draw_is_not_blamed(project):
    np.savez(project.folder / "d.npz", y=noise(30))
    printed = project.run(f"run {write(project, RANDOM)} --seed 0 --subject dump:d.npz", 3)
    assert "it is random, and the subject does not show its value" in printed
