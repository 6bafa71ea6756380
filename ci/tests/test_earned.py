"""Each way to reach exit 0 with something unchecked: hidden fusions, missing outputs, samples."""

import numpy as np
import onnx
import pytest
import torch
from onnx_models import noise, write, write_samples
from safetensors.numpy import load_file
from test_exec import engine, verdicts

MLP = """func.func @main(%x: !torch.vtensor<[32,32],f32>, %v: !torch.vtensor<[32,32],f32>, %w: !torch.vtensor<[32,32],f32>) -> !torch.vtensor {
  %p = torch.aten.mm %x, %v : !torch.vtensor<[32,32],f32>, !torch.vtensor<[32,32],f32> -> !torch.vtensor
  %h = torch.aten.tanh %p : !torch.vtensor -> !torch.vtensor
  %q = torch.aten.mm %h, %w : !torch.vtensor, !torch.vtensor<[32,32],f32> -> !torch.vtensor
  %y = torch.aten.relu %q : !torch.vtensor -> !torch.vtensor
  return %y : !torch.vtensor
}
"""  # noqa: E501
SAVE = "    save_file({name: values[name]"
LAYERS = "(float[8,16] x) => (float[8,16] y) { p = MatMul(x, w) h = Tanh(p) y = MatMul(h, w) }"


def as_it_ships(project, expression):
    """An engine whose result `y` is that, unless another value is asked for."""
    project.write("mlp.mlir", MLP)
    lines = (
        '    if len(request["outputs"]) == 1:\n'
        '        y = values[request["outputs"][0]]\n'
        f'        values[request["outputs"][0]] = {expression}\n'
    )
    return "run mlp.mlir " + engine(project, (SAVE, lines + SAVE))


def layers(project, x):
    w = noise(16, 16, scale=0.25)
    write(project, LAYERS, w=w)
    return {"p": x @ w, "h": np.tanh(x @ w), "y": np.tanh(x @ w) @ w}


def dump(project, **values):
    np.savez(project.folder / "dump.npz", **values)
    return "run m.onnx --inputs in.npz --subject dump:dump.npz"


@pytest.mark.parametrize("factor", [1.8, 1.0001])
def test_what_ships_is_not_excused_by_a_run_that_shows_more(project, factor):
    run = project.json(as_it_ships(project, f"y * np.float32({factor})"), 1)
    assert verdicts(run)["y"] == "diverge"
    assert "it vanishes once" in project.output


def test_what_ships_is_judged_too_where_it_only_rounds_otherwise(project):
    run = project.json(as_it_ships(project, "np.where(y > 0, np.nextafter(y, y + 1), y)"))
    assert [row["verdict"] for row in run["ops"] if row["op"] == "untouched program"] == ["agree"]
    assert "untouched" not in project.run(as_it_ships(project, "y") + " --json")


def test_an_output_that_is_left_out_does_not_blame_the_op_after_it(project):
    kind = "!torch.vtensor"
    both = MLP.replace(f"-> {kind} {{", f"-> ({kind}, {kind}) {{")
    project.write(
        "mlp.mlir", both.replace(f"return %y : {kind}", f"return %h, %y : {kind}, {kind}")
    )
    less = '    request["outputs"].remove(request["ops"][1]["results"][0])\n'
    run = project.json("run mlp.mlir " + engine(project, (SAVE, less + SAVE)), 3)
    assert verdicts(run) == {"p": "agree", "h": "unsupported", "q": "agree", "y": "agree"}


def test_a_run_says_how_sharp_it_is(project):
    run = project.json("run small.mlir")
    assert 0 < run["resolution"] < 1e-5
    assert run["resolution"] == max(row["resolution"] for row in run["ops"])
    assert project.json("show run:1")["resolution"] == run["resolution"]
    assert 2**-8 <= project.json("run small.mlir --dtype bf16")["resolution"] < 0.05


def test_a_dump_has_to_reach_the_outputs(project):
    np.savez(project.folder / "in.npz", x=noise(8, 16))
    values = layers(project, noise(8, 16))
    words = dump(project, p=values["p"], h=values["h"], Y=values["y"])
    assert project.json(words, 3)["wanted"] == ["y"]
    assert "to decide, hand over %y" in project.run("show run:1")
    project.run(f"{words} --partial")
    project.run(dump(project, Y=values["y"]) + " --partial", 3)
    project.run(dump(project, p=2 * values["p"]) + " --partial", 1)


def test_an_output_behind_an_undecided_value_is_undecided(project):
    # Adding 1e7 leaves only the whole part, unless the engine keeps more digits.
    graph = "(float[64] x) => (float[64] y) { a = Add(x, big) b = Sub(a, big) y = Relu(b) }"
    write(project, graph, big=np.float32(1e7))
    x = noise(64)
    np.savez(project.folder / "in.npz", x=x)
    a = x + np.float32(1e7)
    b = a - np.float32(1e7)
    run = project.json(dump(project, b=b, y=np.maximum(b, 0)), 3)
    assert (verdicts(run)["b"], verdicts(run)["y"]) == ("inconclusive", "agree")
    assert run["wanted"] == ["a"]
    project.run(dump(project, a=a, b=b, y=np.maximum(b, 0)))


def test_indices_behind_a_region_are_decided(project):
    graph = LAYERS.replace("float[8,16] y", "int64[8,1] i")
    y = layers(project, noise(8, 16))["y"]
    write(project, graph.replace("}", "i = ArgMax<axis = 1>(y) }"), w=noise(16, 16, scale=0.25))
    np.savez(project.folder / "in.npz", x=noise(8, 16))
    project.run(dump(project, i=y.argmax(1, keepdims=True)))
    project.run(dump(project, i=y.argmin(1, keepdims=True)), 1)


def test_every_sample_is_judged_and_reduced(project):
    project.write(
        "m.mlir",
        """func.func @main(%x: !torch.vtensor<[4,8],f32>) -> !torch.vtensor {
  %one = torch.constant.int 1
  %none = torch.constant.none
  %y = torch.aten.softmax.int %x, %one, %none : !torch.vtensor<[4,8],f32>, !torch.int, !torch.none -> !torch.vtensor
  return %y : !torch.vtensor
}""",  # noqa: E501
    )
    write_samples(project, 3, 4, 8)
    words = "m.mlir --inputs samples --subject fault:softmax-without-maximum"
    project.run(f"run {words}")
    np.savez(project.folder / "samples/1.npz", x=noise(4, 8) + 200)
    assert "on the sample 1.npz" in project.run(f"run {words}", 1)
    assert "reduced to 1 op" in project.run("reduce 1")


def test_a_dump_is_one_sample(project):
    write_samples(project, 2, 8, 16)
    words = dump(project, **layers(project, noise(8, 16))).replace("in.npz", "samples")
    assert "the first of 2" in project.run(words, 3)
    project.run(f"{words} --partial")


def test_every_expected_set_is_judged(project):
    def save(number, factor):
        folder = project.folder / f"sets/test_data_set_{number}"
        folder.mkdir(parents=True, exist_ok=True)
        x = noise(8, 16, seed=number)
        for name, value in (("input", x), ("output", layers(project, x)["y"] * np.float32(factor))):
            onnx.save_tensor(onnx.numpy_helper.from_array(value), folder / f"{name}_0.pb")

    for number in range(3):
        save(number, 1)
    project.run("run m.onnx --inputs sets --expect sets")
    save(2, 1.01)
    assert "test_data_set_2" in project.run("run m.onnx --inputs sets --expect sets", 1)


def test_ops_are_ranked_only_when_asked_or_when_much_is_lost(project):
    assert project.json("run small.mlir --dtype bf16")["loss"]["keep_in_float"] == []
    assert project.json("run small.mlir --dtype bf16 --min-sqnr 0")["loss"]["keep_in_float"]


def test_an_output_is_not_handed_over_by_what_it_is_a_view_of(project):
    write(project, "(float[2,3] x) => (float[3,2] y) { n = Neg(x)  y = Transpose(n) }")
    np.savez(project.folder / "in.npz", x=noise(2, 3))
    assert "lacks the output y" in project.run(dump(project, n=-noise(2, 3)), 3)
    project.run(dump(project, n=-noise(2, 3), y=-noise(2, 3).T))
    project.write("t.mlir", MLP.replace("aten.relu %q", "aten.t %q"))
    project.run("run t.mlir --save all.safetensors")
    values = load_file(project.folder / "all.safetensors")
    np.savez(project.folder / "dump.npz", q=values["q"])
    project.run("run t.mlir --seed 0 --subject dump:dump.npz", 3)


def test_a_value_that_libtorch_gets_wrong_too_is_given_no_other_cause(project):
    kind = "!torch.vtensor<[1],f16>"
    project.write(
        "m.mlir",
        f"""func.func @main(%x: {kind}) -> {kind} {{
          %y = torch.aten.rsqrt %x : {kind} -> {kind}
          return %y : {kind} }}""",
    )
    np.save(project.folder / "y.npy", torch.tensor([1.375], dtype=torch.float16).rsqrt())
    printed = project.run("run m.mlir --input 1xf16=1.375 --subject dump:y.npy", 1)
    assert "LibTorch gives the same values" in printed


def verdicts_in_bf16(project, x, results):
    """Of each result as a dump of an engine that keeps all in bf16."""
    np.savez(project.folder / "in.npz", x=x)
    for y in results:
        words = dump(project, y=in_bf16(y)) + " --profile openvino,bf16-storage,bf16-inputs"
        yield project.json(words, None)["verdict"]


def in_bf16(x):
    return torch.tensor(x, dtype=torch.float32).bfloat16().float().numpy()


def test_an_integer_product_that_is_split_into_steps_may_not_lose_a_term(project):
    x, w = np.random.default_rng(0).integers(-128, 128, (2, 768, 768), np.int8)
    s, t = np.float32(0.013), np.float32(0.0071)
    graph = "{ y = com.microsoft.MatMulIntegerToFloat(x, w, s, t) }"
    write(project, f"(int8[64,768] x) => (float[64,768] y) {graph}", w=w, s=s, t=t)
    a, b = in_bf16(x[:64] * s), in_bf16(w * t)
    found = verdicts_in_bf16(project, x[:64], [a @ b, a[:, :-1] @ b[:-1], 1.03 * a @ b])
    assert list(found) == ["agree", "diverge", "diverge"]


def test_a_late_zero_point_of_wide_codes_may_not_be_wrong(project):
    x, s = np.random.default_rng(0).integers(-3000, 3000, (256, 768), np.int16), np.float32(0.013)
    graph = "{ d = DequantizeLinear(x, s, z) y = Relu(d) }"
    write(project, f"(int16[256,768] x) => (float[256,768] y) {graph}", s=s, z=np.int16(128))
    found = verdicts_in_bf16(project, x, [np.maximum((x - z) * s, 0) for z in (128.0, 120.0)])
    assert list(found) == ["agree", "diverge"]
