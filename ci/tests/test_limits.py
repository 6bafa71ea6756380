"""A model is data: what it asks for is refused past a limit, and it gets no other file."""

import json
import os

import onnx
import pytest
from onnx_models import network, noise, write

# Far less than any of these would take if it were tried.
CAPS = "ulimit -t 20; ulimit -d 3000000;"


def function(body, argument="!torch.vtensor<[2],f32>"):
    return f"""func.func @main(%x: {argument}) -> !torch.vtensor {{
    %true = torch.constant.bool true
    {body}
    %y = torch.aten.neg %x : {argument} -> !torch.vtensor
    return %y : !torch.vtensor
    }}"""


def tensor(*sizes):
    return f"!torch.vtensor<[{','.join(map(str, sizes))}],f32>"


def nested(depth):
    opening = "torch.prim.If %true -> () {\n"
    closing = "torch.prim.If.yield\n} else {\ntorch.prim.If.yield\n}\n"
    return function(opening * depth + closing * depth)


def loop(trips):
    return function(f"""%n = torch.constant.int {trips}
    torch.prim.Loop %n, %true, init() {{
    ^bb0(%i: !torch.int):
      torch.prim.Loop.condition %true, iter()
    }} : (!torch.int, !torch.bool) -> ()""")


def calls(depth):
    """Each function calls the next twice."""
    call = "call @f{}() : () -> ()\n".format
    inner = [f"func.func private @f{i}() {{\n{call(i + 1) * 2}return }}\n" for i in range(depth)]
    return "".join(inner) + f"func.func private @f{depth}() {{ return }}\n" + function(call(0))


def ones(size):
    return function(f"""%n = torch.constant.int {size}
    %none = torch.constant.none
    %sizes = torch.prim.ListConstruct %n, %n : (!torch.int, !torch.int) -> !torch.list<int>
    %o = torch.aten.ones %sizes, %none, %none, %none, %none
      : !torch.list<int>, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor""")


TOO_MUCH = {
    "literal": (function("%w = arith.constant dense<1.0> : tensor<99999999999x9xf32>"), "elements"),
    "argument": (function("", tensor(99999999999, 9)), "elements"),
    "computed": (ones(1000000), "elements"),
    "axes": (function("", tensor(*[1] * 100000)), "rank"),
    "regions": (nested(100000), "nesting"),
    "chain": (calls(10000), "nesting"),
    "endless": (loop(2**62), "trips"),
    "doubling": (calls(100), "trips"),
    "weights": (function("%w = arith.constant dense<1.0> : tensor<1000000000xf32>"), "memory"),
    "values": (function("", tensor(30000, 30000)), "memory"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_too_much_is_refused_with_the_option_that_allows_it(project, name):
    text, limit = TOO_MUCH[name]
    project.write("m.mlir", text)
    printed = project.shell(f"{CAPS} ./difftest run m.mlir; test $(($? / 2)) = 1")
    assert f"--max {limit}=N raises it" in printed
    assert len(printed) < 2000


@pytest.mark.parametrize("shape", ["1x3x16000x16000", "1x3x4000x4000"], ids=["input", "values"])
def test_a_huge_shape_is_refused_before_it_is_allocated(project, shape):
    graph = "(float[1,3,h,w] x) => (float[] y) { c = Conv(x, filter)  y = Relu(c) }"
    write(project, graph, filter=noise(16, 3, 1, 1))
    printed = project.shell(f"ulimit -v 6000000; ./difftest run m.onnx --shape {shape}", 2)
    assert "at these sizes, its weights and inputs take" in printed
    assert "--max memory=N" in printed


def test_weights_count_toward_the_memory(project):
    write(project, "(float[500,4000] x) => (float[] y) { y = MatMul(x, w) }", w=noise(4000, 2000))
    assert "its weights and inputs take 40 MB" in project.run("run m.onnx --max memory=70", 3)


def test_the_threads_are_those_of_the_cores_that_are_allowed(project):
    project.shell(f"taskset -c {min(os.sched_getaffinity(0))} ./difftest run small.mlir --json")
    assert json.loads(project.output)["threads"] == 1


def test_an_endless_file_is_refused(project):
    project.shell("truncate -s 40G huge.mlir")
    assert "--max file=N" in project.shell(f"{CAPS} ./difftest run huge.mlir", 2)
    assert "--max pipe=N" in project.shell(f"{CAPS} yes | ./difftest run - --max pipe=50", 2)


@pytest.mark.parametrize(
    ("text", "option"),
    [
        (nested(900), "nesting=1000"),
        (function("", tensor(*[1] * 40)), "rank=64"),
        (loop(1500000), "trips=2e6"),
    ],
    ids=["nesting", "rank", "trips"],
)
def test_a_limit_can_be_raised(project, text, option):
    project.write("m.mlir", text)
    assert "raises it" in project.run("run m.mlir", None)
    project.run(f"run m.mlir --max {option}")
    project.run(f"replay run:{project.json('show')['id']}")


def test_a_limit_has_a_name_and_a_ceiling(project):
    project.write("m.mlir", function("", tensor(50000, 40000)))
    assert "50000" in project.run("inspect m.mlir --max elements=2e9")
    assert "the limits are file, pipe" in project.run("inspect m.mlir --max size=2", 2)
    assert "from 1 to 1000" in project.run("inspect m.mlir --max nesting=1e6", 2)


def test_external_data_is_not_read_through_a_link_out_of_the_folder(project):
    for folder in ("model", "blobs"):
        (project.folder / folder).mkdir()
    options = {"save_as_external_data": True, "location": "w.bin", "size_threshold": 0}
    onnx.save(network(), project.folder / "model/m.onnx", **options)
    project.shell("mv model/w.bin blobs/1 && ln -s ../blobs/1 model/w.bin")
    assert "'w.bin' is not inside the model's folder" in project.run("run model/m.onnx", 2)
    project.shell("ln -s ../blobs model/file")
    assert "is not inside" in project.run("run model/m.onnx", 2)
    # As Hugging Face's cache has it.
    project.shell("mv model/m.onnx blobs/2 && ln -s ../blobs/2 model/m.onnx")
    project.run("run model/m.onnx")
    assert "not a pipe" in project.shell("cat model/m.onnx | ./difftest run -", 2)


@pytest.mark.parametrize(
    "call",
    [
        'torch.operator "torch.aten.save"(%x, %path) : (!torch.vtensor, !torch.str) -> ()',
        """%r = torch.operator "torch.aten.from_file"
        (%path, %true, %two, %none, %none, %none, %none)
        : (!torch.str, !torch.bool, !torch.int, !torch.none, !torch.none, !torch.none, !torch.none)
        -> !torch.vtensor""",
    ],
    ids=["save", "from_file"],
)
def test_no_op_touches_a_file(project, call):
    constants = """%path = torch.constant.str "touched"
    %none = torch.constant.none
    %two = torch.constant.int 2
    """
    project.write("m.mlir", function(constants + call, "!torch.vtensor"))
    assert "unsupported" in project.run("run m.mlir --input 2xf32=1", 3)
    assert not (project.folder / "touched").exists()
