"""Weights and inputs that were given, and would not be used."""

import numpy as np
import pytest
from onnx_models import parse

MODEL = """util.global private @a = #stream.parameter.named<"model"::"FIRST"> : tensor<4x4xf32>
util.global private @b = #stream.parameter.named<"model"::"SECOND"> : tensor<4x4xf32>
func.func @main(%x: T, %mask: T) -> T {
  %ga = util.global.load @a : tensor<4x4xf32>
  %a = torch_c.from_builtin_tensor %ga : tensor<4x4xf32> -> T
  %gb = util.global.load @b : tensor<4x4xf32>
  %b = torch_c.from_builtin_tensor %gb : tensor<4x4xf32> -> T
  %p = torch.aten.mm %x, %a : T, T -> T
  %q = torch.aten.mm %p, %b : T, T -> T
  %y = torch.aten.mul.Tensor %q, %mask : T, T -> T
  return %y : T
}
func.func @half(%x: T) -> T {
  %ga = util.global.load @a : tensor<4x4xf32>
  %a = torch_c.from_builtin_tensor %ga : tensor<4x4xf32> -> T
  %p = torch.aten.mm %x, %a : T, T -> T
  return %p : T
}
""".replace(" T", " !torch.vtensor<[4,4],f32>")
RUN = "run m.mlir --function main"


def model(project, first="up.weight", second="down.weight"):
    project.write("m.mlir", MODEL.replace("FIRST", first).replace("SECOND", second))


def save(project, file, *names):
    random = np.random.default_rng(0)
    tensors = {name: random.standard_normal((4, 4), np.float32) for name in names}
    np.savez(project.folder / file, **tensors)
    return tensors


@pytest.mark.parametrize("command", ["run", "export", "fuzz --cases 20", "bench --repeat 1"])
def test_a_checkpoint_that_lacks_a_weight_needs_partial(project, command):
    model(project)
    save(project, "w.npz", "up.weight")
    words = f"{command} m.mlir --function main --weights w.npz"
    assert "w.npz: it lacks down.weight" in project.run(words, 2)
    project.run(f"{words} --partial")


def test_a_partial_run_says_what_it_made_up_and_is_repeated_as_such(project):
    model(project)
    save(project, "w.npz", "up.weight")
    run = project.json(f"{RUN} --weights w.npz --partial")
    assert run["warnings"] == ["w.npz: it lacks down.weight"]
    assert "1 weight (16 values) made up" in run["assumed"][0]
    project.run("replay run:1")
    entry = '[[model]]\npath = "../m.mlir"\nfunction = "main"\nweights = "../w.npz"\n'
    project.configure(entry)
    assert "it lacks down.weight" in project.run("gate", 2)
    project.configure(entry + "partial = true")
    project.run("gate")


def test_a_weight_that_is_not_read_may_be_missing(project):
    model(project)
    save(project, "w.npz", "up.weight")
    project.run("run m.mlir --function half --weights w.npz")


def test_a_misspelt_weight_is_named_with_a_map_that_mends_it(project):
    model(project)
    save(project, "w.npz", "up.weight", "Down_Wieght", "unrelated")
    printed = project.run(f"{RUN} --weights w.npz", 2)
    assert "did you mean 'Down_Wieght' for 'down.weight'?" in printed
    project.write("names", printed.split("--weight-names:\n")[1])
    run = project.json(f"{RUN} --weights w.npz --weight-names names")
    assert not any("weight" in line for line in run["assumed"])


def test_numbered_weights_of_one_shape_are_not_bound_by_order(project):
    model(project, "_param_constant0", "_param_constant1")
    up, down = save(project, "w.npz", "up", "down").values()
    x, mask = save(project, "in.npz", "x", "mask").values()
    np.savez(project.folder / "dump.npz", p=x @ up, q=x @ up @ down, y=x @ up @ down * mask)
    words = f"{RUN} --weights w.npz --inputs in.npz --subject dump:dump.npz"
    for option in ("", "--partial"):
        printed = project.run(f"{words} {option}", 2)
        assert printed.endswith("down = _param_constant0\nup = _param_constant1\n")
    project.write("names", "up = _param_constant0\ndown = _param_constant1")
    project.run(f"{words} --weight-names names")


def test_a_misspelt_replacement_does_not_leave_the_models_own_weight_in_use(project):
    ones = np.ones((4, 4), np.float32)
    graph = "(float[4,4] x) => (float[4,4] y) { p = MatMul(x, scale) y = Add(p, shift) }"
    (project.folder / "m.onnx").write_bytes(
        parse(graph, scale=ones, shift=ones).SerializeToString()
    )
    save(project, "w.npz", "scale")
    project.run("run m.onnx --weights w.npz")
    save(project, "w.npz", "scale", "shfit")
    assert "'shfit' for 'shift'" in project.run("run m.onnx --weights w.npz", 2)
    np.savez(project.folder / "w.npz", scale=ones, shfit=ones)
    project.run("run m.onnx --weights w.npz")


def test_an_input_may_be_missing_or_left_over_but_not_both(project):
    model(project)
    for names in (["x"], ["x", "mask", "labels"]):
        save(project, "in.npz", *names)
        project.run(f"{RUN} --inputs in.npz")
    save(project, "in.npz", "x", "labels")
    assert "it lacks mask, and holds labels" in project.run(f"{RUN} --inputs in.npz", 2)
    save(project, "in.npz", "x", "MASK")
    save(project, "dump.npz", "y")
    for option in ("", "--partial", "--subject dump:dump.npz"):
        assert "'MASK' for 'mask'" in project.run(f"{RUN} --inputs in.npz {option}", 2)


def test_a_clip_may_be_shorter_than_its_data_but_not_start_later(project):
    model(project)
    save(project, "in.npz", "mask@0", "mask@1", "mask@2")
    project.run(f"{RUN} --inputs in.npz --frames 2")
    save(project, "in.npz", "x", "mask@1", "mask@2")
    assert "it lacks mask@0, and holds mask@2" in project.run(
        f"{RUN} --inputs in.npz --frames 2", 2
    )


def test_no_output_is_guessed_to_replace_what_each_frame_was_given(project):
    model(project)
    save(project, "in.npz", "x@0", "x@1", "mask@0", "mask@1")
    assumed = project.json(f"{RUN} --inputs in.npz --frames 2")["assumed"]
    assert "main hands on none of its outputs (see --carry)" in assumed
