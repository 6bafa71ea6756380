"""Models as PyTorch keeps them, and what was converted from them."""

import numpy as np
import onnx
import pytest
import torch
import transformers
from onnx import numpy_helper
from onnx_models import noise, write
from onnxruntime.transformers.float16 import convert_float_to_float16
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Of the older exporter.


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(64), nn.Linear(64, 256), nn.Linear(256, 64)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(Block(), Block(), Block())

    def forward(self, x):
        return self.blocks(x)


class Branch(nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, torch.tanh, torch.cos, (x,)).reshape(x.shape[0], 2, -1)


def save(project, module, x, name="m.pt2", **options):
    torch.export.save(torch.export.export(module.eval(), (x,), **options), project.folder / name)


@pytest.fixture(scope="module")
def exported(shared_project):
    torch.manual_seed(0)
    module, x = Stack().eval(), torch.randn(2, 16, 64)
    save(shared_project, module, x)
    for name, dtype in (("m.onnx", torch.float32), ("half.onnx", torch.float16)):
        arguments = module.to(dtype), (x.to(dtype),), shared_project.folder / name
        torch.onnx.export(*arguments, dynamo=False, opset_version=20)
    return shared_project


def node_of(model, name):
    (node,) = [node for node in model.graph.node if node.name.endswith(name)]
    return node


def other_epsilon(model):
    node = node_of(model, "blocks.1/norm/LayerNormalization")
    next(x for x in node.attribute if x.name == "epsilon").f = 1e-2


def other_gelu(model):
    node = node_of(model, "blocks.1/Gelu")
    del node.attribute[:]
    node.attribute.append(onnx.helper.make_attribute("approximate", "tanh"))


def shuffled_weight(model):
    name = node_of(model, "blocks.1/up/MatMul").input[1]
    weight = next(x for x in model.graph.initializer if x.name == name)
    weight.CopyFrom(numpy_helper.from_array(np.roll(numpy_helper.to_array(weight), 1, 0), name))


def altered(project, name, mistake):
    model = onnx.load(project.folder / name)
    mistake(model)
    onnx.save(model, project.folder / "wrong.onnx")
    return "run wrong.onnx --against m.pt2"


def test_a_saved_program_runs_in_its_own_dtype_on_its_own_inputs(project):
    save(project, Block().bfloat16(), torch.randn(2, 16, 64).bfloat16())
    run = project.json("run m.pt2")
    assert run["outputs"][0]["dtype"] == "bf16"
    assert not any("made up" in sentence for sentence in run["assumed"])
    assert any(row["origin"].startswith("up at test_conversions.py") for row in run["ops"])


def test_a_saved_program_keeps_its_branches_and_symbolic_sizes(project):
    save(project, Branch(), torch.ones(3, 8), dynamic_shapes=[{0: torch.export.Dim("n")}])
    for value, op in ((1, "aten.tanh"), (-1, "aten.cos")):
        run = project.json(f"run m.pt2 --input 5x8xf32={value}")
        assert run["outputs"][0]["shape"] == [5, 2, 4]
        assert op in [row["op"] for row in run["ops"]]


def test_a_fault_in_a_saved_program_is_reduced(project):
    save(project, nn.Sequential(nn.Tanh(), nn.Conv2d(3, 4, 1)), torch.randn(1, 3, 9, 9))
    project.run("run m.pt2 --subject fault:conv-bf16-filter", 1)
    assert "conv" in project.shell(project.printed("reduce")[0])


def test_a_saved_program_that_is_cut_short_is_refused(exported):
    whole = (exported.folder / "m.pt2").read_bytes()
    (exported.folder / "short.pt2").write_bytes(whole[: len(whole) // 2])
    assert "short.pt2" in exported.run("run short.pt2", 2)


def test_a_folder_of_hugging_faces_runs_in_its_own_dtype(project):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=50, num_hidden_layers=1, **sizes)
    transformers.LlamaForCausalLM(config).bfloat16().save_pretrained(project.folder / "tiny")
    (output,) = project.json("run hf:tiny --shape input_ids=1x5")["outputs"]
    assert (output["dtype"], output["shape"]) == ("bf16", [1, 5, 50])


@pytest.mark.parametrize("name", ["m.onnx", "half.onnx"])
def test_a_right_conversion_agrees(exported, name):
    against = exported.json(f"run {name} --against m.pt2")["against"]
    assert against["paired"] == against["values"] >= 15


def test_a_converter_may_keep_tiny_weights_from_zero(project):
    module, x = nn.LayerNorm(64), torch.randn(4, 64)
    module.weight.data[5] = 1e-30
    save(project, module, x)
    torch.onnx.export(module, (x,), project.folder / "m.onnx", dynamo=False, opset_version=17)
    half = convert_float_to_float16(onnx.load(project.folder / "m.onnx"), keep_io_types=True)
    onnx.save(half, project.folder / "half.onnx")
    project.run("run half.onnx --against m.pt2")


def test_steps_that_overflow_in_half_do_not_pass(project):
    module, x = nn.LayerNorm(64), 300 * torch.randn(4, 64)
    save(project, module, x)
    graph = """(float16[4,64] x) => (float16[4,64] y) {
      m = ReduceMean<axes = [-1]>(x)  c = Sub(x, m)  s = Mul(c, c)  v = ReduceMean<axes = [-1]>(s)
      r = Sqrt(v)  n = Div(c, r)  y = Mul(n, w) }"""
    write(project, graph, opset=17, w=np.ones(64, np.float16))
    assert "overflow  first at %s" in project.run("run m.onnx --against m.pt2", 3)


@pytest.mark.parametrize(
    ("name", "mistake", "place"),
    [
        ("m.onnx", other_epsilon, "blocks.1.norm"),
        ("m.onnx", other_gelu, "aten.gelu (blocks.1"),
        ("m.onnx", shuffled_weight, "blocks.1.up"),
        ("half.onnx", other_epsilon, "blocks.1.norm"),
        ("half.onnx", shuffled_weight, "blocks.1.up"),
    ],
)
def test_a_wrong_conversion_is_placed(exported, name, mistake, place):
    rows = exported.json(altered(exported, name, mistake), 1)["ops"]
    (row,) = [row for row in rows if row["verdict"] != "agree"]
    assert row["op"] == "conversion"
    assert place in row["cause"]


LOGITS = """(float[4,32] x) => (int64[4] y) {{
  m = MatMul(x, w)  {}  y = ArgMax<axis = 1, keepdims = 0>(h) }}"""
OUTPUTS = "(float[4,32] x) => ({}) {{ a = Relu(x)  b = Tanh(x)  c = Sigmoid(x)  {} }}"


@pytest.mark.parametrize(
    ("head", "gain", "status"),
    [("h = Add(m, b)", 1, 0), ("h = Identity(m)", 1, 3), ("h = Add(m, b)", 1.03, 1)],
)
def test_labels_that_stay_the_same_vouch_for_nothing(project, head, gain, status):
    w, b = noise(32, 10), noise(10, scale=0.01)
    write(project, LOGITS.format("h = Add(m, b)"), "source.onnx", w=w, b=b)
    write(project, LOGITS.format(head), w=gain * w, b=b)
    project.run("run m.onnx --against source.onnx", status)


@pytest.mark.parametrize(
    ("outputs", "nodes", "status"),
    [
        ("ba", "", 0),
        ("pq", "p = Identity(a)  q = Identity(c)", 0),
        ("pq", "p = Identity(b)  q = Identity(a)", 1),
    ],
)
def test_outputs_are_paired_by_name_or_in_order(project, outputs, nodes, status):
    def ports(names):
        return ", ".join(f"float[4,32] {name}" for name in names)

    write(project, OUTPUTS.format(ports("abc"), ""), "source.onnx")
    write(project, OUTPUTS.format(ports(outputs), nodes))
    project.run("run m.onnx --against source.onnx", status)


@pytest.mark.parametrize(
    ("graph", "status"),
    [
        ("(int32[8] x) => (int64[8] y) { y = Cast<to = 7>(x) }", 0),
        ("(int32[8] x) => (int64[8] y) { c = Cast<to = 7>(x)  y = Add(c, w) }", 1),
        ("(float[8] x) => (int64[8] y) { y = Cast<to = 7>(x) }", 2),
    ],
)
def test_only_the_width_of_an_input_or_an_output_may_change(project, graph, status):
    write(project, "(int64[8] x) => (uint8[8] y) { y = Cast<to = 2>(x) }", "source.onnx")
    write(project, graph, w=np.int64(256))
    dtype = "f32" if graph.startswith("(float") else "i32"
    project.run(f"run m.onnx --against source.onnx --input 8x{dtype}=3", status)


def test_a_wrong_conversion_is_stored_and_fails_a_gate(exported):
    exported.run(altered(exported, "m.onnx", other_epsilon), 1)
    assert "blocks.1.norm" in exported.shell(exported.printed("show")[0])
    exported.shell(exported.printed("replay")[0], 1)
    exported.configure('[[model]]\npath = "../wrong.onnx"\nagainst = "../m.pt2"\n')
    assert "conversion" in exported.run("gate", 1)
