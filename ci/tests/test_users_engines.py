"""The engines that the user has installed: ONNX Runtime, OpenVINO and PyTorch."""

import sys
from importlib.metadata import version

import numpy as np
import onnx
import pytest
import torch
from conftest import ROOT
from onnx_models import network, noise, write
from safetensors.torch import save_file

# It reads ONNX, and can be told to be wrong.
ADAPTER = """import json, sys
import onnxruntime
from safetensors.numpy import load_file, save_file
sys.stdin.readline()
print(json.dumps({"protocol": 1, "formats": ["onnx"], "profile": sys.argv[2]}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    session = onnxruntime.InferenceSession(request["model"])
    names = request["outputs"]
    values = dict(zip(names, session.run(names, load_file(request["tensors"]))))
    values[names[0]] *= float(sys.argv[1])
    save_file(values, request["reply"])
    print(json.dumps({"id": request["id"]}), flush=True)
"""
# It stores the result of each node in bf16.
ROUNDING_ADAPTER = """import json, sys
import ml_dtypes, onnx
from onnx.reference import ReferenceEvaluator
from safetensors.numpy import load_file, save_file
sys.stdin.readline()
profile = "half-steps,bf16-storage"
print(json.dumps({"protocol": 1, "formats": ["onnx"], "profile": profile}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    graph = onnx.load(request["model"]).graph
    values = load_file(request["tensors"])
    values |= {w.name: onnx.numpy_helper.to_array(w) for w in graph.initializer}
    for node in graph.node:
        (y,) = ReferenceEvaluator(node).run(None, {name: values[name] for name in node.input})
        if y.dtype == "float32":
            gain = float(sys.argv[1]) if node.op_type == "Exp" else 1
            gain *= request["id"] > int(sys.argv[2])
            y = (y * gain).astype(ml_dtypes.bfloat16).astype("float32")
        values[node.output[0]] = y
    save_file({name: values[name] for name in request["outputs"]}, request["reply"])
    print(json.dumps({"id": request["id"]}), flush=True)
"""
EXPM1 = """func.func @main(%x: !torch.vtensor<[256,256],f32>) -> !torch.vtensor {
  %y = torch.aten.expm1 %x : !torch.vtensor<[256,256],f32> -> !torch.vtensor
  return %y : !torch.vtensor
}
"""
WRITES = """func.func @main(%x: !torch.tensor<[4,6],f32>) -> !torch.tensor {
  %zero = torch.constant.int 0
  %one = torch.constant.int 1
  %t = torch.aten.transpose.int %x, %zero, %one : !torch.tensor<[4,6],f32>, !torch.int, !torch.int -> !torch.tensor
  %row = torch.aten.select.int %t, %zero, %one : !torch.tensor, !torch.int, !torch.int -> !torch.tensor
  %e = torch.aten.exp_ %row : !torch.tensor -> !torch.tensor
  %y = torch.aten.tanh %t : !torch.tensor -> !torch.tensor
  return %y : !torch.tensor
}
"""  # noqa: E501


def test_onnx_runtime_is_the_users_or_any_by_its_path(project):
    command = "run small.mlir --subject onnxruntime"
    assert f"({version('onnxruntime')})" in project.run(command)
    (older,) = (ROOT / ".env/lib").glob("libonnxruntime.so.1.*")
    assert f"({older.name.partition('.so.')[2]})" in project.run(f"{command}:library={older}")
    assert "no-such.so" in project.run(f"{command}:library=no-such.so", 2)
    assert "is not ONNX Runtime" in project.run(f"{command}:library={older.parent}/libz.so.1", 2)
    project.shell(f"DIFFTEST_PYTHON=false ./difftest {command}")


def test_a_provider_that_is_missing_is_not_passed_over(project):
    project.run("run small.mlir --subject onnxruntime:basic,provider=cpu")
    printed = project.run("run small.mlir --subject onnxruntime:provider=CUDA", 2)
    assert "has no provider 'CUDA'" in printed


@pytest.mark.parametrize("subject", ["onnxruntime", "openvino"])
def test_no_engine_reports_to_its_maker(project, subject):
    # Each would first make itself an identifier there.
    project.shell(
        "mkdir home; env -u ORT_DISABLE_TELEMETRY -u CI -u XDG_CACHE_HOME HOME=$PWD/home "
        f"./difftest run small.mlir --subject {subject}"
    )
    assert not [path for path in (project.folder / "home").rglob("*") if path.is_file()]


@pytest.mark.parametrize("profile", ["onnxruntime", "openvino,bf16-storage,bf16-inputs"])
@pytest.mark.parametrize("model", ["small.mlir", "m.onnx --shape 8x3x8x8"])
def test_an_engine_may_ask_for_onnx(project, model, profile):
    onnx.save(network(), project.folder / "m.onnx", save_as_external_data=True, size_threshold=0)
    project.write("adapter.py", ADAPTER)
    for gain, status in ((1, 0), (1.05, 1)):
        subject = f"'exec:{sys.executable} adapter.py {gain} {profile}'"
        project.run(f"run {model} --subject {subject}", status)


def test_openvino_declares_the_precision_that_it_has(project):
    command = "run small.mlir --subject openvino"
    project.run(command)
    assert 'storage = "f32"' in project.run(f"{command}:CPU,EXECUTION_MODE_HINT=ACCURACY")
    assert "NO_SUCH" in project.run(f"{command}:CPU,NO_SUCH=1", 2)


def test_openvino_may_show_the_steps_of_what_it_fuses(project):
    graph = """(float[64,64] x) => (float[64,64] y) <float r = {1.4142135}, float one = {1},
      float half = {0.5}> { d = Div(x, r)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)
      y = Mul(m, half) }"""
    np.savez(project.folder / "x.npz", x=noise(64, 64, scale=3))
    project.run(f"run {write(project, graph)} --inputs x.npz --subject openvino")


def test_openvino_gets_an_input_that_it_passes_on(project):
    graph = "(float[8] x) => (float[8] y) { y = Dropout(x) }"
    project.run(f"run {write(project, graph)} --subject openvino")


@pytest.mark.parametrize(("gain", "status"), [(1, 0), (1.01, 1)])
def test_a_reciprocal_in_half_is_a_trade_and_no_more(project, gain, status):
    graph = "(float16[999] x) => (float16[999] y) { y = Div(x, w) }"
    x, w = noise(999).astype(np.float16), np.float16(1.7)
    np.savez(project.folder / "x.npz", x=x)
    np.savez(project.folder / "y.npz", y=x * np.float16(gain / w))
    command = f"run {write(project, graph, w=w)} --inputs x.npz --subject dump:y.npz"
    project.run(command, 1)
    project.run(f"{command} --profile half-steps", status)


def test_the_rounding_of_our_translation_is_not_the_engines_fault(project):
    project.write("m.mlir", EXPM1)
    project.write("adapter.py", ROUNDING_ADAPTER)
    command = f"run m.mlir --subject 'exec:{sys.executable} adapter.py {{}} {{}}'"
    assert "its translation to ONNX loses more" in project.run(command.format(1, 0), 3)
    project.run(command.format(1.03, 0), 1)
    project.run(command.format(1, 1), 1)  # Its first result is all zeros.


@pytest.mark.parametrize("subject", ["torch", "inductor:cpu,dynamic"])
def test_pytorch_agrees_on_a_write_through_views(project, subject):
    project.write("m.mlir", WRITES)
    rows = project.json(f"run m.mlir --subject {subject}")["ops"]
    assert [row["evidence"] for row in rows if row["op"] == "aten.exp_"] == ["observed"]


def test_a_recurrent_layer_in_bf16_may_store_its_steps_and_no_more(project):
    torch.manual_seed(0)
    layer, x = torch.nn.GRU(256, 256).bfloat16(), torch.randn(8, 4, 256).bfloat16()
    torch.export.save(torch.export.export(layer, (x,)), project.folder / "m.pt2")
    for factor, status in ((1, 0), (0, 1)):
        layer.bias_hh_l0.data *= factor
        outputs = {f"output{i}": y.detach().clone() for i, y in enumerate(layer(x))}
        save_file(outputs, project.folder / "y.safetensors")
        project.run("run m.pt2 --subject dump:y.safetensors", status)


def test_a_write_that_misses_its_view_diverges(project):
    project.write("m.mlir", WRITES)
    project.write(
        "wrong.py",
        f"""import sys
sys.path.insert(0, "{ROOT}/adapters")
import torch_adapter
line_of = torch_adapter.line_of
torch_adapter.line_of = lambda step: line_of(step).replace("select.int", "select_copy.int")
torch_adapter.main()
""",
    )
    project.run(f"run m.mlir --subject 'exec:{sys.executable} -B wrong.py'", 1)


def test_microsofts_ops_mean_what_onnx_runtime_computes(project):
    ops = "Gelu BiasGelu FastGelu QuickGelu FusedGemm FusedMatMul FusedConv RotaryEmbedding "
    ops += "MultiHeadAttention GroupQueryAttention QAttention EmbedLayerNormalization MatMulNBits "
    ops += "SkipLayerNormalization SkipSimplifiedLayerNormalization GatherBlockQuantized QGemm "
    ops += "DynamicQuantizeMatMul MatMulIntegerToFloat QLinearSigmoid QLinearSoftmax QLinearConcat"
    choice = " ".join(f"--op com.microsoft.{op}" for op in ops.split())
    counts = project.json(f"fuzz --subject onnxruntime {choice} --cases 1500")["counts"]
    assert counts["agree"] > 1300
