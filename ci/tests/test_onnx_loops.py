"""Loops, scans, branches and sequences: their meaning, and seeing inside them."""

import numpy as np
import onnxruntime
import pytest
from onnx_models import noise, write

MODELS = {
    "for": """(float[2,3] x) => (float[2,3] last, float[4,2,3] all) <int64 n = {4}> {
      last, all = Loop(n, , x) <body = b(int64 i, bool c, float[2,3] s)
          => (bool go, float[2,3] next, float[2,3] seen) {
        go = Identity(c)  f = Cast<to = 1>(i)  t = Tanh(s)  next = Add(t, f)  seen = Mul(s, x) }>
    }""",
    "while": """(float[2,3] x) => (float[?,3] y) <bool yes = {1}, int64 most = {20}> {
      grown = Loop(, yes, x)
        <body = b(int64 i, bool c, float[?,3] s) => (bool go, float[?,3] next) {
        t = Sin(s)  next = Concat<axis = 0>(s, t)  size = Size(next)  go = Less(size, most) }>
      y = Exp(grown)
    }""",
    "scan": """(float[2,3] x) => (float[2] last, float[2,3] all) <float[2] zero = {0, 0}> {
      last, all = Scan(zero, x) <num_scan_inputs = 1, scan_input_axes = [1],
          scan_input_directions = [1], scan_output_axes = [-1], scan_output_directions = [1],
          body = b(float[2] s, float[2] column) => (float[2] next, float[2] seen) {
        t = Tanh(s)  next = Add(t, column)  seen = Exp(next) }>
    }""",
    "branch": """(float[2,3] x) => (float[2,3] y) <bool no = {0}> {
      y = If(no) <then_branch = a() => (float[2,3] u) { u = Neg(x) },
                  else_branch = b() => (float[2,3] v) { t = Tanh(x)  v = Exp(t) }>
    }""",
    "sequences": """(float[2,3] x) => (float[?,?] y, float[2] one, int64 count)
        <int64 n = {2}, bool yes = {1}, int64 first = {0}, int64 back = {-2}> {
      columns = SplitToSequence<axis = 1, keepdims = 0>(x)
      rest = SequenceErase(columns, first)
      more = Loop(n, yes, rest)
        <body = b(int64 i, bool c, seq(float) s) => (bool go, seq(float) next) {
        go = Identity(c)  e = SequenceAt(s, i)  t = Tanh(e)  next = SequenceInsert(s, t) }>
      y = ConcatFromSequence<axis = 1, new_axis = 1>(more)
      one = SequenceAt(more, back)
      none = SequenceEmpty()  single = SequenceInsert(none, one, first)
      pair = SequenceConstruct(one, one)
      a = SequenceLength(single)  b = SequenceLength(pair)  count = Add(a, b)
    }""",
}


def write_with_outputs(project, kind):
    name = write(project, MODELS[kind])
    session = onnxruntime.InferenceSession(project.folder / name)
    names = [port.name for port in session.get_outputs()]
    outputs = dict(zip(names, session.run(None, {"x": noise(2, 3)}), strict=True))
    np.savez(project.folder / "x.npz", x=noise(2, 3))
    np.savez(project.folder / "y.npz", **outputs)
    return f"run {name} --inputs x.npz", outputs


@pytest.mark.parametrize("subject", ["engine", "onnxruntime"])
@pytest.mark.parametrize("kind", MODELS)
def test_both_sides_give_onnx_runtimes_outputs(project, kind, subject):
    command, outputs = write_with_outputs(project, kind)
    run = project.json(f"{command} --expect y.npz --subject {subject}")
    assert len(run["expected"]) == len(outputs)


@pytest.mark.parametrize("kind", MODELS)
def test_each_output_is_judged(project, kind):
    command, outputs = write_with_outputs(project, kind)
    project.run(f"{command} --subject dump:y.npz")
    for name, y in outputs.items():
        wrong = y * 1.001 if y.dtype == np.float32 else y + 1
        np.savez(project.folder / "wrong.npz", **{**outputs, name: wrong})
        project.run(f"{command} --subject dump:wrong.npz", 1)


@pytest.mark.parametrize(("kind", "turns"), [("for", 4), ("scan", 3), ("branch", 1)])
def test_an_outside_engine_shows_what_is_inside(project, kind, turns):
    command, _ = write_with_outputs(project, kind)
    rows = project.json(f"{command} --subject onnxruntime")["ops"]
    assert [row["evidence"] for row in rows if row["op"] == "onnx.Tanh"] == ["observed"] * turns


def test_a_loop_without_end_meets_the_limit(project):
    graph = """(float[1] x) => (float[1] y) <bool yes = {1}> {
      y = Loop(, yes, x) <body = b(int64 i, bool c, float[1] s) => (bool c, float[1] s) {}> }"""
    np.savez(project.folder / "y.npz", y=noise(1))
    printed = project.run(f"run {write(project, graph)} --seed 0 --subject dump:y.npz", 2)
    assert "too many times" in printed
