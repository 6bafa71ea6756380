"""What ONNX Runtime's, IREE's and PyTorch's tools write runs as it is, and gives their values."""

import sys

import numpy as np
import onnx
import onnxruntime
import torch
from conftest import OLD_RUNTIME
from onnx_models import network, noise, write
from onnxruntime.transformers.float16 import convert_float_to_float16
from test_exports import assert_all_match, export
from test_onnx import SUBJECTS, write_test_data

SPELLED_NORM = """(float[4,8] x) => (float[4,8] y) <float two = {2}, float eps = {1e-5}> {
  m = ReduceMean<axes = [-1]>(x)  c = Sub(x, m)  p = Pow(c, two)  v = ReduceMean<axes = [-1]>(p)
  e = Add(v, eps)  s = Sqrt(e)  n = Div(c, s)  g = Mul(n, scale)  y = Add(g, bias) }"""


def write_norm(project, opset):
    return write(project, SPELLED_NORM, opset=opset, scale=noise(8), bias=noise(8, seed=1))


def import_into_iree(project, options=""):
    project.shell(f"{sys.executable} -m iree.compiler.tools.import_onnx m.onnx -o m.mlir {options}")


@SUBJECTS
def test_onnx_runtimes_optimizer(project, subject):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(project.folder / "fused.onnx")
    onnxruntime.InferenceSession(project.folder / write_norm(project, 14), options)
    data = write_test_data(project, "m.onnx", {"x": noise(4, 8)})
    run = project.json(f"run fused.onnx {data} --subject {subject}")
    assert [row["op"] for row in run["ops"]] == ["onnx.LayerNormalization"]


@SUBJECTS
def test_onnx_runtimes_converter_to_f16(project, subject):
    model = convert_float_to_float16(network(), keep_io_types=True)
    assert model.graph.node[0].op_type != "Cast"  # The cast of the input comes after its reader.
    onnx.save(model, project.folder / "m.onnx")
    data = write_test_data(project, "m.onnx", {"x": noise(1, 3, 8, 8)})
    project.run(f"run m.onnx {data} --subject {subject}")


@SUBJECTS
def test_hugging_faces_cache_of_links(project, subject):
    for folder in ("blobs", "snapshots/1/onnx"):
        (project.folder / folder).mkdir(parents=True)
    path = "snapshots/1/onnx/m.onnx"
    options = {"save_as_external_data": True, "location": "m.onnx_data", "size_threshold": 0}
    onnx.save(network(), project.folder / path, **options)
    data = write_test_data(project, path, {"x": noise(1, 3, 8, 8)})
    for name, blob in ((path, "a1"), (f"{path}_data", "b2")):
        project.shell(f"mv {name} blobs/{blob} && ln -s ../../../blobs/{blob} {name}")
    project.run(f"run {path} {data} --subject {subject}")


@SUBJECTS
def test_irees_importer_with_unsigned_parameters_in_a_file(project, subject):
    graph = """(float[1,200] x) => (float[1,1] y) <float step = {0.5}>
      { w = DequantizeLinear(codes, step)  y = MatMul(x, w) }"""
    write(project, graph, codes=np.full((200, 1), 200, np.uint8))
    import_into_iree(project, "--externalize-params --save-params-to w.irpa")
    np.save(project.folder / "y.npy", np.float32([[200 * 100]]))
    given = "--weights w.irpa --input 1x200xf32=1 --expect y.npy"
    project.run(f"run m.mlir {given} --subject {subject}")


def test_onnxs_dtype_rules_hold_in_mlir(project):
    write(project, "(float[2] x, float[2] z) => (float[2] y) { y = Add(x, z) }")
    import_into_iree(project)
    text = project.read("m.mlir")
    mixed = text.replace("%arg1: !torch.vtensor<[2],f32>", "%arg1: !torch.vtensor<[2],f64>")
    project.write("m.mlir", mixed.replace("f32>) ->", "f64>) ->"))
    assert "its 'A' is f32 and its 'B' is f64" in project.run("run m.mlir", 2)
    project.write("m.mlir", text.replace("f32", "i1"))
    assert "m.mlir:4:10: onnx.Add: in opset 21, its 'A' cannot be bool" in project.run(
        "run m.mlir", 2
    )


class Codes(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("codes", torch.tensor([1, 127, 128, 255], dtype=torch.uint8))

    def forward(self, x):
        return x * self.codes


def test_the_export_of_an_unsigned_buffer(project):
    assert_all_match(project.json(export(project, Codes(), [torch.ones(4)])))


def test_a_global_that_turbine_leaves_uninitialized(project):
    project.write(
        "m.mlir",
        """util.global private mutable @kept = #util.uninitialized : tensor<2xf32>
        func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
          util.global.store %x, @kept : tensor<2xf32>
          %y = util.global.load @kept : tensor<2xf32>
          return %y : tensor<2xf32> }""",
    )
    np.save(project.folder / "y.npy", np.float32([3, 4]))
    assert project.json("run m.mlir --input '2xf32=3 4' --expect y.npy")["assumed"] == []


X = torch.tensor([[-1.5, 0.5, 2.0], [0.25, -0.75, 1.0]])
WHOLE = torch.tensor([[0, 2, 1], [1, 3, 2]])
CALLS = {
    "absolute": (X,),
    "arctan2": (X, X.flip(0)),
    "broadcast_to": (X, [2, 2, 3]),
    "clip": (X, -1, 1),
    "divide.Tensor": (X, X.flip(0)),
    "fix": (X,),
    "greater_equal.Tensor": (X, X.flip(0)),
    "moveaxis.int": (X[None], 0, 2),
    "multiply.Scalar": (X, 3),
    "mT": (X,),
    "numpy_T": (X,),
    "permute_copy": (X, [1, 0]),
    "special_expit": (X,),
    "subtract.Tensor": (X, X.flip(0), 2),
    "swapaxes": (X, 0, 1),
    "true_divide.Tensor": (WHOLE, WHOLE + 1),
    "bitwise_left_shift.Tensor": (WHOLE, WHOLE),
    "__rshift__.Scalar": (-WHOLE, 1),
    "fmax": (X.sqrt(), X.flip(0)),
    "logaddexp": (X, X.flip(0)),
    "one_hot": (WHOLE, 4),
}


def type_of(x):
    if not isinstance(x, torch.Tensor):
        return "!torch.list<int>" if isinstance(x, list) else "!torch.int"
    dtype = {torch.float32: "f32", torch.int64: "si64", torch.bool: "i1"}[x.dtype]
    return f"!torch.vtensor<[{','.join(map(str, x.shape))}],{dtype}>"


def test_aliases_and_rarer_ops_give_pytorchs_values(project):
    inputs, outputs = {}, {}
    lines = [f"%n{n} = torch.constant.int {n}" for n in range(-1, 5)]
    for name, arguments in CALLS.items():
        operands = []
        for x in arguments:
            operands.append(f"%n{x}" if isinstance(x, int) else f"%x{len(lines)}_{len(operands)}")
            if isinstance(x, list):
                items, types = ", ".join(f"%n{n}" for n in x), ", ".join(map(type_of, x))
                kind = f"({types}) -> {type_of(x)}"
                lines.append(f"{operands[-1]} = torch.prim.ListConstruct {items} : {kind}")
            elif isinstance(x, torch.Tensor):
                inputs[operands[-1][1:]] = x
        op = getattr(torch.ops.aten, name.split(".")[0])
        y = op(*arguments[:2], alpha=2) if name == "subtract.Tensor" else op(*arguments)
        outputs[result := f"y{len(outputs)}"] = y
        kind = f"({', '.join(map(type_of, arguments))}) -> {type_of(y)}"
        call = f'torch.operator "torch.aten.{name}"({", ".join(operands)})'
        lines.append(f"%{result} = {call} : {kind}")
    formals = ", ".join(f"%{name}: {type_of(x)}" for name, x in inputs.items())
    types = ", ".join(map(type_of, outputs.values()))
    lines.append(f"return {', '.join(f'%{name}' for name in outputs)} : {types}")
    project.write("m.mlir", "\n".join([f"func.func @main({formals}) -> ({types}) {{", *lines, "}"]))
    np.savez(project.folder / "in.npz", **inputs)
    np.savez(project.folder / "out.npz", **outputs)
    run = project.json("run m.mlir --inputs in.npz --expect out.npz")
    assert_all_match(run)
    assert len(run["expected"]) == len(CALLS)


def test_a_copy_is_not_taken_for_a_view_where_a_write_tells_them_apart(project):
    kind = "!torch.vtensor<[2],f32>"
    project.write(
        "m.mlir",
        f"""func.func @main(%x: {kind}) -> {kind} {{
          %y = torch.aten.neg %x : {kind} -> {kind}
          %kept = torch.aten.alias_copy %y : {kind} -> {kind}
          %written = torch.aten.exp_ %y : {kind} -> {kind}
          %z = torch.aten.abs %kept : {kind} -> {kind}
          return %z : {kind} }}""",
    )
    for z, status in ((1, 0), (np.exp(-1), 1)):
        np.save(project.folder / "z.npy", np.full(2, z, np.float32))
        project.run("run m.mlir --input 2xf32=1 --subject dump:z.npy", status)


def test_irees_importer_with_constants_that_are_spelled_out(project):
    graph = """(float[2] x) => (float[2,1] y) {
      s = Constant<value_ints = [2, 1]>()  a = Constant<value_float = 0.5>()
      b = Constant<value_floats = [1.0, 2.0]>()
      p = Mul(x, a)  q = Add(p, b)  y = Reshape(q, s) }"""
    write(project, graph)
    import_into_iree(project)
    np.save(project.folder / "y.npy", np.float32([[3], [6]]))
    for model in ("m.onnx", "m.mlir"):
        project.run(f"run {model} --input '2xf32=4 8' --expect y.npy")


def test_irees_importer_with_a_value_of_unknown_rank(project):
    graph = """(float[2,3] x) => (float[3,2] y)
      { s = Shape(x)  n = Abs(s)  r = Reshape(x, n)  y = Transpose(r) }"""
    write(project, graph)
    import_into_iree(project)
    project.write("m.mlir", project.read("m.mlir").replace("[?,?]", "[]"))
    assert "vtensor<[],f32>" in project.read("m.mlir")
    project.run(f"run m.mlir {write_test_data(project, 'm.onnx', {'x': noise(2, 3)})}")


def test_core_mls_true_division_of_integers_goes_toward_zero(project):
    project.write(
        "m.mil",
        """program(1.3) { func main<ios18>(tensor<int32, [2]> a, tensor<int32, [2]> b) {
          tensor<int32, [2]> q = real_div(x = a, y = b)[name = string("q")];
        } -> (q); }""",
    )
    np.save(project.folder / "q.npy", np.int32([3, -3]))
    project.run("run m.mil --input '2xi32=7 -7' --input 2xi32=2 --expect q.npy")


def test_a_pass_that_onnx_runtime_runs_twice_is_switched_off_in_both(project):
    # Its fused norm takes the variance in one pass, which fails on a large mean.
    write_norm(project, 17)
    np.save(project.folder / "x.npy", noise(4, 8) + 10000)
    run = f"run m.onnx --inputs x.npy --subject {OLD_RUNTIME}"
    assert "--disable-pass LayerNormFusion" in project.run(run, 1)
    for name in ("LayerNormFusion", "LayerNormFusionL1"):
        project.run(f"{run} --disable-pass {name} --disable-pass SimplifiedLayerNormFusion")


def test_every_optimizer_that_onnx_runtime_logs_is_known(project):
    onnx.save(network(), project.folder / "m.onnx")
    script = "import onnxruntime as r; r.set_default_logger_severity(0); o = r.SessionOptions(); "
    script += 'o.log_severity_level = 0; r.InferenceSession("m.onnx", o)'
    log = project.shell(f"{sys.executable} -c '{script}'")
    names = {
        line.split("GraphTransformer ")[1].split()[0]
        for line in log.splitlines()
        if "] GraphTransformer " in line
    }
    # These hold others, or put in what a run needs.
    names -= {f"Level{n}_RuleBasedTransformer" for n in (1, 2)}
    names -= {"EnsureUniqueDQForNodeUnit", "CastFloat16Transformer", "MemcpyTransformer"}
    names -= {"RemoveDuplicateCastTransformer"}
    assert len(names) > 30
    project.run(
        "run m.onnx --subject onnxruntime " + " ".join(f"--disable-pass {n}" for n in names)
    )
