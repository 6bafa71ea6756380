"""A device that cannot be called: data goes out, and values come back."""

import json

import numpy as np
import pytest

MODEL = """func.func @main(%x: !torch.vtensor<[1,4,4,4],f32>) -> !torch.vtensor {
  %w = torch.vtensor.literal(dense_resource<__elided__> : tensor<4x1x1xf32>) : !torch.vtensor<[4,1,1],f32>
  %m = torch.aten.mul.Tensor %x, %w : !torch.vtensor<[1,4,4,4],f32>, !torch.vtensor<[4,1,1],f32> -> !torch.vtensor
  %r = torch.aten.relu %m : !torch.vtensor -> !torch.vtensor
  return %r : !torch.vtensor
}
"""  # noqa: E501


def only_tensor(path):
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    (entry,) = json.loads(data[8:start]).values()
    return np.frombuffer(data[start:], np.float32).reshape(entry["shape"])


@pytest.fixture
def device(project):
    """Gives the values, and a function that judges a dump by the command that `export` prints."""
    project.write("model.mlir", MODEL)
    project.run("export model.mlir --seed 3 --out data")
    (command,) = project.printed("run")
    assert "m\taten.mul.Tensor\t3\t1x4x4x4\tf32" in project.read("data/values.tsv")
    x, w = (only_tensor(project.folder / f"data/{x}.safetensors") for x in ("inputs", "weights"))

    def judge(tensors, options="", status=0):
        np.savez(project.folder / "dump.npz", **tensors)
        return project.shell(f"{command.replace('VALUES', 'dump.npz')} {options}", status)

    return {"m": x * w, "r": np.maximum(x * w, 0)}, judge


def test_values_come_back_as_npz_or_as_a_folder(project, device):
    values, judge = device
    assert "2 observed" in judge(values)
    assert "%m = aten.mul.Tensor" in judge({**values, "m": values["m"] * 2}, status=1)
    (project.folder / "arrays").mkdir()
    for key, x in values.items():
        np.save(project.folder / f"arrays/{key}.npy", x)
    assert "2 observed" in project.run("run model.mlir --subject dump:arrays --seed 3")
    assert "is not empty" in project.run("export model.mlir --out data", 2)


def test_a_gate_does_not_pass_a_dump_that_stops_short(project, device):
    values, judge = device
    project.configure('[[model]]\npath = "../model.mlir"\nseed = 3\nsubject = "dump:../dump.npz"\n')
    judge(values)
    project.run("gate")
    judge({"m": values["m"]}, status=3)
    assert "nothing conclusive was seen of its output" in project.run("gate", 3)


def test_a_missing_output_and_a_narrow_dump_are_pointed_out(device):
    values, judge = device
    assert "lacks the output" not in judge(values)
    assert "the dump lacks the output r" in judge({"m": values["m"]}, status=3)
    halves = {key: x.astype(np.float16) for key, x in values.items()}
    assert "give --dtype f16" in judge(halves, status=1)


@pytest.mark.parametrize(
    "names",
    [
        "layer 1\tm\nout\t%r\ngone\tx\n",
        "\ufeff# theirs, ours\r\nlayer 1, m\r\nout=r\r\ngone x\r\n",
        '{"layer 1": "m", "out": "r", "gone": "x"}',
    ],
)
def test_names_are_mapped_and_strays_are_reported(project, device, names):
    values, judge = device
    theirs = {"layer 1": values["m"], "out": values["r"], "extra": values["r"]}
    assert "--names maps" in judge(theirs, status=3)
    project.write("names", names)
    printed = judge(theirs, "--names names")
    assert "2 observed" in printed
    assert "the dump has no tensor called gone" in printed
    assert "the model computes no value called extra" in printed


def test_a_bad_name_map_names_its_line(project, device):
    values, judge = device
    project.write("names", "a m\nb\n")
    assert "names:2:1: a line needs two names" in judge(values, "--names names", 2)
    project.write("names", "r m\n")
    assert "would both be 'm'" in judge(values, "--names names", 2)


def test_a_channels_last_dump_is_recognised_even_in_the_same_shape(project, device):
    values, judge = device
    last = {key: x.transpose(0, 2, 3, 1) for key, x in values.items()}
    assert "the dump looks channels-last" in judge(last, status=1)
    assert "2 observed" in judge(last, "--channels-last")
    project.run("replay run:2")
    assert "channels-last" not in judge({"m": values["m"] * 2}, status=1)
