"""Both sides share one reader, so each way to misread a node is pinned by a right value."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_models import noise, parse, write

ROW = "(float[1,2] x) => (float[1,2] y)"


def assert_gives(project, x, y, options=""):
    np.savez(project.folder / "in.npz", x=np.float32(x))
    np.save(project.folder / "y.npy", np.float32(y))
    project.run(f"run m.onnx --inputs in.npz --expect y.npy {options}")


def write_tensors(project, **files):
    """Each is a name and an array."""
    (project.folder / "set").mkdir(exist_ok=True)
    for file, (name, x) in files.items():
        tensor = numpy_helper.from_array(np.float32(x), name)
        onnx.save_tensor(tensor, project.folder / f"set/{file}.pb")
    return "run m.onnx --inputs set --expect set"


BY_OPSET = {
    "a norm that is newer than its opset keeps its bias": (
        14,
        f"""{ROW} <float[2] s = {{2, 3}}, float[2] b = {{10, 20}}>
        {{ y = LayerNormalization<epsilon = 0.0>(x, s, b) }}""",
        [[1, 3]],
        [[8, 23]],
    ),
    "the second input of an old sum starts at its axis": (
        6,
        """(float[2,2] x) => (float[2,2] y) <float[2] b = {10, 20}>
        { y = Add<broadcast = 1, axis = 0>(x, b) }""",
        [[1, 2], [3, 4]],
        [[11, 12], [23, 24]],
    ),
    "old slopes are for the channels": (
        6,
        "(float[1,2,2] x) => (float[1,2,2] y) <float[2] s = {2, 3}> { y = PRelu(x, s) }",
        [[[-1, -1], [-1, 1]]],
        [[[-2, -2], [-3, 1]]],
    ),
    "newer slopes broadcast": (
        9,
        "(float[1,2,2] x) => (float[1,2,2] y) <float[2] s = {2, 3}> { y = PRelu(x, s) }",
        [[[-1, -1], [-1, 1]]],
        [[[-2, -3], [-2, 1]]],
    ),
    "the first Concat joins columns": (
        1,
        "(float[1,2] x) => (float[1,4] y) { y = Concat(x, x) }",
        [[1, 2]],
        [[1, 2, 1, 2]],
    ),
    "a hint on buffers changes nothing": (
        1,
        f"{ROW} {{ y = Relu<consumed_inputs = [0]>(x) }}",
        [[-1, 2]],
        [[0, 2]],
    ),
    "the first Resize rounds up where it shrinks": (
        10,
        "(float[1,4] x) => (float[1,2] y) <float[2] s = {1, 0.6}> { y = Resize(x, s) }",
        [[1, 2, 3, 4]],
        [[1, 3]],
    ),
    "and down where it grows": (
        10,
        "(float[1,2] x) => (float[1,5] y) <float[2] s = {1, 2.5}> { y = Resize(x, s) }",
        [[1, 2]],
        [[1, 1, 1, 2, 2]],
    ),
    "an output shape may have the batch and the channels": (
        11,
        """(float[1,1,2] x) => (float[] y) <float[1,1,2] w = {1, 10}>
        { y = ConvTranspose<strides = [2], output_shape = [1, 1, 4]>(x, w) }""",
        [[[1, 2]]],
        [[[1, 10, 2, 20]]],
    ),
    "in ceil mode a window may be larger than the input": (
        12,
        """(float[1,1,2] x) => (float[] y)
        { y = MaxPool<kernel_shape = [3], strides = [2], ceil_mode = 1>(x) }""",
        [[[1, 2]]],
        [[[2]]],
    ),
    "an old Constant may be an integer": (
        7,
        """(float[1,2] x) => (float[2,1] y)
        { s = Constant<value = int64[2] {2, 1}>()  y = Reshape(x, s) }""",
        [[1, 2]],
        [[1], [2]],
    ),
    "nodes may come in any order": (
        21,
        f"{ROW} {{ y = Sub(b, a)  b = Mul(a, a)  a = Neg(x) }}",
        [[1, 2]],
        [[2, 6]],
    ),
}


@pytest.mark.parametrize("name", BY_OPSET)
def test_a_node_has_the_meaning_of_its_opset(project, name):
    opset, graph, x, y = BY_OPSET[name]
    write(project, graph, opset=opset)
    assert_gives(project, x, y)


@pytest.mark.parametrize(
    ("opset", "node", "cause"),
    [
        (14, "LayerNormalization<simplified = 1>(x, x)", "does not understand its 'simplified'"),
        (14, "HardSigmoid(x)  z = Mish<gain = 2.0>(x)", "gain"),
        (21, 'Gelu<approximate = "sigmoid">(x)', "does not understand its approximate 'sigmoid'"),
        (21, "Swoosh(x)", "onnx.Swoosh"),
        (1, "Selu(x)", "onnx.Selu-1"),
        (6, "Dropout(x)", "random in training"),
    ],
)
def test_what_is_not_understood_is_not_skipped(project, opset, node, cause):
    write(project, f"{ROW} {{ y = {node} }}", opset=opset)
    assert cause in project.run("run m.onnx", 3)


@pytest.mark.parametrize(("opset", "status"), [(10, 0), (12, 1)])
def test_a_dropouts_mask_is_open_until_opset_12(project, opset, status):
    write(project, "(float[2] x) => (float[2] y) { y, mask = Dropout(x) }", opset=opset)
    np.savez(project.folder / "in.npz", x=noise(2))
    np.savez(project.folder / "dump.npz", y=noise(2), mask=np.zeros(2, bool))
    project.run("run m.onnx --inputs in.npz --subject dump:dump.npz", status)


def function(text, opset=21):
    return f'<domain: "local", opset_import: ["" : {opset}, "local" : 1]> {text}\n'


LEAK = function("Leak <slope: float = 0.5> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }")


@pytest.mark.parametrize(
    ("call", "slope"),
    [("Leak", 0.5), ("Leak<slope = 0.25>", 0.25), ("Outer", 0.5), ("Outer<by = 2.0>", 2)],
)
def test_a_functions_attribute_has_its_default(project, call, slope):
    outer = function("Outer <by> (a) => (b) { b = local.Leak<slope: float = @by>(a) }")
    write(project, f"{ROW} {{ y = local.{call}(x) }}", functions=LEAK + outer)
    assert_gives(project, [[-4, 1]], [[-4 * slope, 1]])


def test_a_function_of_another_opset_keeps_its_meaning_or_is_refused(project):
    mean = function("Mean (a) => (b) { b = ReduceMean<axes = [1]>(a) }", opset=17)
    write(project, "(float[2,2] x) => (float[2,1] y) { y = local.Mean(x) }", functions=mean)
    assert_gives(project, [[1, 3], [5, 7]], [[2], [6]])
    old = function("Pick (a) => (b) { b = Hardmax(a) }", opset=11)
    write(project, f"{ROW} {{ y = local.Pick(x) }}", functions=old)
    assert "is of opset 11, where Hardmax is another op" in project.run("run m.onnx", 3)


def test_a_function_out_of_order_reads_its_own_values_and_keeps_its_calls_name(project):
    late = function("Late (p) => (q) { q = Relu(a)  a = Neg(p) }")
    write(project, f"{ROW} {{ a = Abs(x)  y = local.Late(x) }}", functions=late)
    assert_gives(project, [[-1, 2]], [[1, 0]])
    np.savez(project.folder / "dump.npz", **{"/y/Late": np.float32([[1, 2]])})
    project.run("run m.onnx --inputs in.npz --subject dump:dump.npz", 1)


def test_the_last_state_of_no_steps_is_open(project):
    graph = (
        """(float[2,20,1] x) => (float[] y) { all, y = RNN<hidden_size = 1>(x, w, w, , n, h) }"""
    )
    lengths = np.int32([0] + [2] * 19)
    write(project, graph, w=noise(1, 1, 1), n=lengths, h=noise(1, 20, 1))
    project.run("run m.onnx")
    project.run("run m.onnx --subject onnxruntime")


PAIR = "(float[1] a, float[1] b) => (float[1] d, float[1] s) { d = Sub(a, b)  s = Add(a, b) }"


@pytest.mark.parametrize(("names", "d"), [("basd", -4), (["", "", "", ""], 4), ("pqrt", 4)])
def test_test_data_goes_by_its_names_if_it_has_the_models(project, names, d):
    write(project, PAIR)
    outputs = [[6], [d]] if names == "basd" else [[d], [6]]
    files = ["input_0", "input_1", "output_0", "output_1"]
    tensors = zip(names, [[5], [1], *outputs], strict=True)
    project.run(write_tensors(project, **dict(zip(files, tensors, strict=True))))


def test_test_data_with_a_slip_in_a_name_is_refused(project):
    write(project, PAIR)
    run = write_tensors(project, input_0=("b", [1]), input_1=("A", [5]), output_0=("d", [4]))
    assert "'A'" in project.run(run, 2)


@pytest.mark.parametrize("subject", ["engine", "onnxruntime"])
def test_an_initializer_that_is_an_input_is_only_its_default(project, subject):
    model = parse("(float[1] x, float[1] w) => (float[1] y) { y = Mul(x, w) }", w=np.float32([2]))
    onnx.save(model, project.folder / "m.onnx")
    assert_gives(project, [3], [6], f"--subject {subject}")
    run = write_tensors(project, input_0=("x", [3]), input_1=("w", [5]), output_0=("y", [15]))
    project.run(f"{run} --subject {subject}")
    unnamed = write_tensors(project, input_0=("", [3]), input_1=("", [5]))
    assert "give them the names of the inputs" in project.run(unnamed, 2)
