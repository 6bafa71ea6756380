"""A known divergence covers its own error, and neither a far larger one nor another op's."""

import numpy as np
from onnx_models import noise, write
from test_earned import MLP, SAVE
from test_exec import engine

MODEL = '[[model]]\npath = "../model.mlir"\n'
KNOWN = '[[known]]\nop = "tanh"\nreason = "It is approximate."\n'


def tanh_times(project, factor):
    return engine(project, ("np.tanh(self)", f"np.tanh(self) * np.float32({factor})"))


def test_an_entry_without_a_size_covers_nothing_gross(project):
    project.configure(MODEL + KNOWN)
    project.run(f"gate {tanh_times(project, 1.001)}")
    assert "write `size = 1` there" in project.run(f"gate {tanh_times(project, 0)}", 1)
    project.configure(MODEL + KNOWN + "size = 1")
    project.run(f"gate {tanh_times(project, 0)}")


def test_a_case_records_its_size(project):
    project.configure('cases = ["cases"]\n' + MODEL)
    project.run(f"reduce model.mlir {tanh_times(project, 1.0001)}")
    case = project.json("add 1 --known Later.")["case"]
    assert "\nsize = 0.0001" in project.read(f"{case}/case.toml")
    project.run(f"gate {tanh_times(project, 1.0002)}")
    assert "has a size of 0.0001" in project.run(f"gate {tanh_times(project, 1.01)}", 1)


def test_an_entry_does_not_cover_a_long_region_that_has_its_op(project):
    steps = "a = Tanh(x) b = MatMul(a, w) c = Relu(b) d = MatMul(c, w) y = Abs(d)"
    w = noise(8, 8)
    write(project, f"(float[8,8] x) => (float[8,8] y) {{ {steps} }}", w=w)
    x = noise(8, 8, seed=1)
    np.savez(project.folder / "in.npz", x=x)
    np.savez(
        project.folder / "d.npz", y=np.abs(np.maximum(np.tanh(x) @ w, 0) @ w) * np.float32(1.001)
    )
    entry = '[[model]]\npath = "../m.onnx"\ninputs = "../in.npz"\nsubject = "dump:../d.npz"\n'
    project.configure(entry + KNOWN.replace("tanh", "onnx.Tanh"))
    assert "it may lie in any of 5 ops" in project.run("gate", 3)


def test_an_entry_does_not_cover_far_worse_that_only_the_untouched_program_gives(project):
    project.write("mlp.mlir", MLP)
    project.configure(MODEL.replace("model.mlir", "mlp.mlir") + KNOWN + "size = 0.001")
    slight = ("np.tanh(self)", "np.tanh(self) * np.float32(1.001)")
    gross = '    if len(request["outputs"]) == 1:\n        values[request["outputs"][0]] *= 0\n'
    project.run(f"gate {engine(project, slight)}")
    project.run(f"gate {engine(project, slight, (SAVE, gross + SAVE))}", 1)


def test_a_wrong_index_is_gross_however_near(project):
    write(project, "(float[4,1000] x) => (int64[4,1] y) { y = ArgMax<axis = 1>(x) }")
    np.savez(project.folder / "in.npz", x=np.tile(np.arange(1000, dtype=np.float32), (4, 1)))
    np.savez(project.folder / "d.npz", y=np.full((4, 1), 998))
    entry = '[[model]]\npath = "../m.onnx"\ninputs = "../in.npz"\nsubject = "dump:../d.npz"\n'
    project.configure(entry + KNOWN.replace("tanh", "onnx.ArgMax"))
    assert "write `size = inf` there" in project.run("gate", 1)
