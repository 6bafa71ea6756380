"""ONNX files as they are: reading them, and every command on them."""

import sys

import numpy as np
import onnx
import onnx.inliner
import onnxruntime
import pytest
from conftest import OLD_RUNTIME
from onnx import numpy_helper
from onnx_models import network, noise, parse, write, write_samples
from onnxruntime import quantization

SUBJECTS = pytest.mark.parametrize("subject", ["engine", "onnxruntime"])

BRANCHES = """(float[2,3] x, bool c) => (float[2,3] y) {
  t = local.Twice(x)
  y = If(c) <
    then_branch = a() => (float[2,3] u) { u = Sub(t, x) },
    else_branch = b() => (float[2,3] u) { e = Exp(t)  u = Celu<alpha = 2.0>(e) }>
}"""
TWICE = '<domain: "local", opset_import: ["" : 21]> Twice (a) => (b) { b = Add(a, a) }'


def write_test_data(project, name, feeds):
    """With ONNX Runtime's outputs."""
    session = onnxruntime.InferenceSession(project.folder / name)
    folder = project.folder / "test_data_set_0"
    folder.mkdir(exist_ok=True)
    for kind, arrays in (("input", feeds.values()), ("output", session.run(None, feeds))):
        for i, x in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(x), folder / f"{kind}_{i}.pb")
    return "--inputs test_data_set_0 --expect test_data_set_0"


@SUBJECTS
@pytest.mark.parametrize("condition", [True, False])
def test_local_functions_and_branches_give_onnx_runtimes_outputs(project, subject, condition):
    name = write(project, BRANCHES, functions=TWICE)
    data = write_test_data(project, name, {"x": noise(2, 3), "c": np.array(condition)})
    run = project.json(f"run {name} {data} --subject {subject}")
    assert run["expected"][0]["subject_error"] < 1e-5
    assert ("onnx.Sub" in [row["op"] for row in run["ops"]]) == condition


def test_the_ops_of_an_old_opset_keep_their_old_meaning(project):
    graph = """(float[2,3,4] x) => (float[?,?,?,?] y) <float[4] by = {1, 1, 2, 3}> {
      s = Softmax(x)  c = Clip<min = 0.05>(s)  d = Slice<starts = [1], ends = [9], axes = [2]>(c)
      p = Pad<pads = [0, 1, 0, 0, 0, 1], value = 2.0>(d)  n = ReduceL2<axes = [0]>(p)
      u = Unsqueeze<axes = [0]>(n)  y = Upsample(u, by) }"""
    name = write(project, graph, opset=9)
    project.run(f"run {name} {write_test_data(project, name, {'x': noise(2, 3, 4)})}")


@SUBJECTS
def test_external_data_is_read_from_beside_the_model(project, subject):
    (project.folder / "there").mkdir()
    path = project.folder / "there/m.onnx"
    onnx.save(network(), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    run = project.json(f"run there/m.onnx --shape 2x3x8x8 --subject {subject}")
    assert run["outputs"][0]["shape"] == [2, 5]
    assert [row["origin"] for row in run["ops"]][:2] == ["/c/Conv", "/r/Relu"]


@pytest.mark.parametrize(
    ("location", "kept", "cause"),
    [
        ("gone.bin", None, "its external data, gone.bin, is missing"),
        ("w.bin", 100, "its external data, w.bin, is cut short"),
        ("../w.bin", None, "is not inside the model's folder"),
        ("/w.bin", None, "is not inside the model's folder"),
    ],
)
def test_bad_external_data_is_named(project, location, kept, cause):
    model, data = network(), project.folder / "w.bin"
    path = project.folder / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    data.write_bytes(data.read_bytes()[:kept])
    model.graph.initializer[0].external_data[0].value = location
    path.write_bytes(model.SerializeToString())
    output = project.run("run m.onnx", 2)
    assert "m.onnx: initializer 'filter': " in output
    assert cause in output


@pytest.mark.parametrize("kept", [0, 2, 700, -3])
def test_a_model_that_is_cut_short_is_refused(project, kept):
    (project.folder / "m.onnx").write_bytes(network().SerializeToString()[:kept])
    assert "cut short" in project.run("run m.onnx", 2)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y = Add(x, z)", "node /y/Add: nothing gives 'z'"),
        ("a = Neg(y)  y = Neg(a)", "or the nodes form a cycle"),
        ("y = Relu<slope = 1>(x)", "node '/y/Relu', in opset 21: Unrecognized attribute: slope"),
        ("y = Add(x, i)", "inconsistent type"),
        ("y = Reshape(x, i)", "node /y/Reshape: onnx.Reshape: "),
    ],
)
def test_an_invalid_model_is_refused_by_its_node(project, nodes, cause):
    write(project, f"(float[2] x) => (float[2] y) <int64[1] i = {{3}}> {{ {nodes} }}")
    assert cause in project.run("run m.onnx", 2)


@pytest.mark.parametrize(
    ("shape", "node"),
    [
        ("", "Pad(x, none, , zero)"),
        ("", "ReduceMax(x, zero)"),
        ("[2,2]", "Slice(x, zeros, ones, zeros)"),
        ("[2,2]", "CenterCropPad<axes = [0, 0]>(x, ones)"),
        ("[1,1,3]", "ConvTranspose<output_padding = [-1]>(x, x)"),
    ],
)
def test_an_invalid_node_is_not_blamed_on_the_subject(project, shape, node):
    constants = (
        "int64[0] none = {}, int64[1] zero = {0}, int64[2] zeros = {0,0}, int64[2] ones = {1,1}"
    )
    write(project, f"(float{shape} x) => (float[] y) <{constants}> {{ y = {node} }}")
    assert "node /y/" in project.run("run m.onnx", 2)


def test_a_model_that_crashes_libonnx_is_refused(project):
    write(project, f"(float[1,4,2,2] x) => (float y) {{ y = DepthToSpace<blocksize={2**62}>(x) }}")
    assert "libonnx crashes at one of its DepthToSpace nodes" in project.run("run m.onnx", 2)


def test_a_valid_model_that_crashes_libonnx_is_read(project):
    nodes = "g = com.microsoft.Inverse(x)  y = EyeLike<dtype = 1>(g)"
    write(project, f"(float[2,2] x) => (float y) {{ {nodes} }}")
    assert "Inverse (node /g/Inverse)" in project.run("run m.onnx", 3)


def test_a_group_norm_is_right_on_a_large_mean(project):
    graph = """(float[1,4,1] x) => (float[1,4,1] y) {
      y = GroupNormalization<num_groups = 1>(x, s, b) }"""
    write(project, graph, s=np.ones(4, np.float32), b=np.zeros(4, np.float32))
    np.save(project.folder / "y.npy", np.float32([-1, 1, -1, 1]).reshape(1, 4, 1) / 1.000005)
    project.run("run m.onnx --input '1x4x1xf32=9999 10001 9999 10001' --expect y.npy")


def test_a_batch_norm_takes_a_vector_for_one_channel(project):
    constants = "<float[1] s = {3}, float[1] b = {1}, float[1] m = {2}, float[1] v = {4}>"
    node = "y = BatchNormalization<epsilon = 0.0>(x, s, b, m, v)"
    write(project, f"(float[2] x) => (float[2] y) {constants} {{ {node} }}")
    np.save(project.folder / "y.npy", np.float32([4, -2]))
    project.run("run m.onnx --input '2xf32=4 0' --expect y.npy")


def test_an_op_of_another_domain_is_kept_from_libonnxs_rules(project):
    graph = """(float[2] x) => (int64[2] y) { g = com.microsoft.FastGelu(x)
      y = ai.onnx.ml.LabelEncoder<keys_floats = [1.0], values_int64s = [1]>(g) }"""
    model = parse(graph)
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 4))
    onnx.save(model, project.folder / "m.onnx")
    assert "LabelEncoder (node /y/LabelEncoder)" in project.run("run m.onnx", 3)


def test_each_node_that_lacks_an_op_is_named(project):
    model = parse("(float[2,2] x) => (float y, float z) { y = Det(x)  z = Det(x) }")
    model.graph.node[0].name, model.graph.node[1].name = "/block/Det", "/Det"
    onnx.save(model, project.folder / "m.onnx")
    assert "onnx.Det (node /block/Det, /Det)" in project.run("run m.onnx", 3)


def test_all_that_is_missing_is_named_at_once(project):
    write(project, "(float[2,2] x) => (float y) { g = com.microsoft.Inverse(x)  y = Det(g) }")
    output = project.run("run m.onnx", 3)
    assert "onnx.com.microsoft.Inverse (node /g/Inverse)" in output
    assert "onnx.Det (node /y/Det)" in output


@SUBJECTS
def test_weights_of_four_bits_are_unpacked(project, subject):
    graph = """(float[1,3] x) => (float[1,2] y) {
      w = DequantizeLinear<axis = 0, block_size = 2>(codes, scales)  y = MatMul(x, w) }"""
    model = parse(graph, scales=np.float32([[1, 2], [3, 4]]))
    codes = onnx.helper.make_tensor("codes", onnx.TensorProto.INT4, [3, 2], [-8, 7, 1, -1, 2, 3])
    model.graph.initializer.append(codes)
    onnx.save(model, project.folder / "m.onnx")
    np.save(project.folder / "y.npy", np.float32([[-8 + 1 + 6, 14 - 2 + 12]]))
    project.run(f"run m.onnx --input 1x3xf32=1 --expect y.npy --subject {subject}")


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.rest = iter([{"x": noise(1, 3, 8, 8, seed=i)} for i in range(3)])

    def get_next(self):
        return next(self.rest, None)


@SUBJECTS
@pytest.mark.parametrize(
    ("form", "op"),
    [("QDQ", "QuantizeLinear"), ("QOperator", "QLinearConv"), ("dynamic", "MatMulInteger")],
)
def test_what_onnx_runtimes_quantizer_writes_agrees(project, subject, form, op):
    source, target = project.folder / "float.onnx", project.folder / "m.onnx"
    onnx.save(network(), source)
    # Weights of seven bits cannot saturate on a processor without VNNI.
    if form == "dynamic":
        quantization.quantize_dynamic(source, target, reduce_range=True)
    else:
        style = quantization.QuantFormat[form]
        quantization.quantize_static(source, target, Samples(), style, reduce_range=True)
    write_samples(project, 3, 1, 3, 8, 8)
    run = project.json(f"run m.onnx --inputs samples --float-model float.onnx --subject {subject}")
    assert f"onnx.{op}" in [row["op"] for row in run["ops"]]
    assert 25 < run["loss"]["outputs"][0]["sqnr_db"] < 50


@pytest.mark.parametrize("condition", [1, 0])
def test_what_irees_importer_writes_takes_the_same_path(project, condition):
    model = onnx.inliner.inline_local_functions(parse(BRANCHES, functions=TWICE))
    onnx.save(model, project.folder / "m.onnx")
    project.shell(f"{sys.executable} -m iree.compiler.tools.import_onnx m.onnx -o m.mlir")
    data = write_test_data(project, "m.onnx", {"x": noise(2, 3), "c": np.array(condition, bool)})
    project.run(f"run m.mlir {data}")
    project.run(f"run m.mlir {data} --subject onnxruntime")


def test_the_other_commands_take_it_too(project):
    onnx.save(network(), project.folder / "m.onnx")
    assert "1 onnx.Conv" in project.run("inspect m.onnx")
    project.run("export m.onnx --out device")
    project.run("bench m.onnx --repeat 2")
    project.run("run m.onnx --subject iree")
    project.run("run m.onnx --dtype f16 --subject onnxruntime")
    project.run("run m.onnx --save dump.safetensors")
    project.run("run m.onnx --subject dump:dump.safetensors")
    campaign = project.json("fuzz m.onnx --cases 300")
    assert campaign["counts"]["agree"] > 280
    assert len(campaign["ops"]) == 5


def test_a_bug_of_onnx_runtime_is_reduced_to_a_file_and_a_script_for_its_tracker(project):
    graph = """(float[1,3,3,16] x) => (float[?,?,?,?] y) <int64[4] s = {1, 4, 1, 2}> {
      c = Conv(x, w)
      p = Resize<nearest_mode = "floor", coordinate_transformation_mode = "asymmetric">(c, , , s)
      y = Tanh(p) }"""
    write(project, graph, w=noise(4, 3, 3, 3))
    output = project.run("run m.onnx --subject onnxruntime", 1)
    assert "%p = onnx.Resize at m.onnx, node /p/Resize" in output
    project.run("reduce 1 --out bug")
    (node,) = onnx.load(project.folder / "bug/case.onnx").graph.node
    assert node.op_type == "Resize"
    onnx.checker.check_model(project.folder / "bug/case.onnx", full_check=True)
    assert "that is more than rounding" in project.shell(f"{sys.executable} bug/repro.py", 1)

    (project.folder / "bug/case.mlir").unlink()
    project.run("run bug --subject onnxruntime", 1)
    project.run("run bug")
    campaign = project.json("fuzz m.onnx --subject onnxruntime --cases 60", 1)
    assert "onnx.Resize" in [finding["op"] for finding in campaign["findings"]]


@pytest.mark.parametrize(
    ("subject", "status"), [("engine", 0), (OLD_RUNTIME, 1)], ids=["ours", "old"]
)
def test_a_tie_that_sizes_give_has_one_right_pixel(project, subject, status):
    graph = """(float[1,14] x) => (float[1,1] y) <int64[2] s = {1, 1}> {
      y = Resize<nearest_mode = "round_prefer_ceil">(x, , , s) }"""
    np.save(project.folder / "x.npy", np.arange(14, dtype=np.float32)[None])
    run = project.json(f"run {write(project, graph)} --inputs x.npy --subject {subject}", status)
    assert run["ops"][0]["worst"]["expected"] == 7
