"""Dumps as people make them: under the names that they have, and in the dtypes that numpy has."""

import csv
import re
import zipfile

import numpy as np
import onnx
import pytest
import torch
from onnx_models import network, noise, write
from safetensors.torch import load_file
from test_exports import export
from torch import nn

RUN = "run out/model.mlir --weights out/weights.safetensors --inputs out/inputs.safetensors"
X = torch.from_numpy(noise(4, 8))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.act = nn.LayerNorm(8), nn.Linear(8, 8), nn.Tanh()

    def forward(self, x):
        return x + self.act(self.up(self.act(self.norm(x))))


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks, self.head = nn.ModuleList([Block(), Block()]), nn.Linear(8, 3)

    def forward(self, x):
        return self.head(self.blocks[1](self.blocks[0](x)))


def hooked(module, x, prefix=""):
    """Each module's last output, as forward hooks give it."""
    values = {}
    for name, child in module.named_modules():
        child.register_forward_hook(
            lambda _module, _inputs, y, name=name: values.update({prefix + name: y.detach()})
        )
    module(x)
    del values[prefix]
    return values


def judge(project, values, status=0, run=RUN):
    np.savez(project.folder / "dump.npz", **values)
    return project.json(f"{run} --subject dump:dump.npz", status)


def failing(run):
    return [row["origin"].split(" at ")[0] for row in run["ops"] if row["verdict"] == "diverge"]


@pytest.fixture(scope="module")
def stack(shared_project):
    torch.manual_seed(0)
    module = Stack()
    export(shared_project, module, [X])
    return module


@pytest.mark.parametrize("name", ["output0", "output_0", "output", "arr_0"])
def test_an_output_goes_by_its_place(shared_project, stack, name):
    y = stack(X).detach()
    judge(shared_project, {name: y})
    judge(shared_project, {name: y * 1.01}, 1)


@pytest.mark.parametrize("prefix", ["", "model."])
def test_hooks_bind_by_module_and_find_the_wrong_one(shared_project, stack, prefix):
    run = judge(shared_project, hooked(stack, X, prefix))
    assert run["evidence"]["observed"] >= 3
    # It is called twice, and the hook does not say which call this is.
    assert f"{prefix}blocks.0.act may be" in "".join(run["warnings"])
    stack.blocks[1].norm.eps = 1e-2
    values = hooked(stack, X, prefix)
    stack.blocks[1].norm.eps = 1e-5
    assert failing(judge(shared_project, values, 1)) == ["blocks.1.norm"]


def test_a_stray_name_does_not_set_the_prefix(shared_project, stack):
    y = stack(X).detach()
    judge(shared_project, {"head": y, "teacher.head": y * 2})


def test_two_names_for_one_value_have_to_agree(shared_project, stack):
    y = stack(X).detach()
    judge(shared_project, {"head": y, "output0": y})
    for name in ("output0", "output"):
        np.savez(shared_project.folder / "dump.npz", head=y, **{name: y * 2})
        assert "both stand for" in shared_project.run(f"{RUN} --subject dump:dump.npz", 2)


def test_the_table_of_values_names_their_modules(shared_project, stack):
    shared_project.run(f"{RUN.replace('run', 'export')} --out device")
    rows = csv.DictReader(shared_project.read("device/values.tsv").splitlines(), delimiter="\t")
    assert {"blocks.0.norm", "blocks.1", "head"} <= {row["module"] for row in rows}


SHARED = nn.Tanh()
SEQUENCES = {
    "plain": [nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8), nn.Sigmoid()],
    "idle children": [nn.Flatten(), nn.Linear(8, 8), nn.Identity(), nn.Dropout(), nn.Linear(8, 4)],
    "no weights": [nn.Identity(), nn.Tanh(), nn.Dropout(), nn.Softmax(-1), nn.GELU()],
    "one shape": [nn.Softsign(), nn.Tanh()],
    "a shared child": [nn.Linear(8, 8), SHARED, nn.Linear(8, 8), SHARED, nn.Linear(8, 4)],
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_the_children_of_a_sequential_are_not_taken_for_numbered_values(project, name):
    module = nn.Sequential(*SEQUENCES[name]).eval()
    run = re.sub(r"--expect \S+", "", export(project, module, [X]))
    values, last = hooked(module, X), str(len(module) - 1)
    judge(project, values, run=run)
    assert failing(judge(project, {**values, last: values[last] * 1.01}, 1, run)) == [last]
    project.run(f"{run} --save own.safetensors")
    assert judge(project, load_file(project.folder / "own.safetensors"), run=run)["warnings"] == []


def test_a_partial_dump_by_keys_is_not_taken_for_the_last_children(project):
    module = nn.Sequential(*SEQUENCES["plain"])
    export(project, module, [X])
    values = hooked(module, X)
    run = judge(project, {"2": values["0"], "3": values["1"]}, run=f"{RUN} --partial")
    assert "may be keys or modules, and are read as keys" in "".join(run["warnings"])


class LastState(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(8, 8)

    def forward(self, x):
        return self.rnn(x)[1].tanh()


def test_of_a_modules_outputs_only_the_one_that_is_read_is_judged(project):
    module = LastState()
    export(project, module, [X])
    with torch.no_grad():
        (steps, last), y = module.rnn(X), module(X)
    assert "rnn may be" in judge(project, {"rnn": steps, "output0": y})["warnings"][0]
    values = {"rnn[0]": steps, "rnn[1]": last, "output0": y}
    judge(project, values)
    for wrong in (last * 1.1, last.T):
        assert "rnn" in failing(judge(project, {**values, "rnn[1]": wrong}, 1))


def test_onnx_nodes_go_by_their_names(project):
    write(project, "(float[4] x) => (float[2] y) { a, b = Split<num_outputs=2>(x) y = Sub(a, b) }")
    values = {"/a/Split": [1, 2], "/a/Split:1": [4, 8], "/y/Sub": [-3, -6]}
    values = {name: np.float32(x) for name, x in values.items()}
    run = "run m.onnx --input '4xf32=1 2 4 8'"
    assert judge(project, values, run=run)["warnings"] == []
    assert failing(judge(project, {**values, "/y/Sub": np.float32([3, 6])}, 1, run)) == ["/y/Sub"]


def test_bf16_may_be_stored_as_f32_or_as_its_bits(project):
    onnx.save(network(), project.folder / "m.onnx")
    project.run("export m.onnx --dtype bf16 --out device")
    assert "1x5\tbf16" in project.read("device/values.tsv")
    (command,) = project.printed("run")
    run = command.removeprefix("./difftest ").replace("--subject dump:VALUES", "")
    project.run(f"{run} --save own.safetensors")
    own = load_file(project.folder / "own.safetensors")
    assert load_file(project.folder / "device/inputs.safetensors")["x"].dtype == torch.bfloat16
    for stored in (torch.Tensor.float, lambda x: x.view(torch.uint16)):
        values = {name: stored(x) for name, x in own.items()}
        assert "as bf16 from" in "".join(judge(project, values, run=run)["assumed"])
        judge(project, {**values, "y": stored(own["y"] * 1.05)}, 1, run)
    finer = judge(project, {"y": own["y"].float() * 1.0001}, 1, run)
    assert "more digits than half precision holds" in "".join(finer["warnings"])


class LogSumExp(nn.Module):
    def forward(self, x):
        return x.logsumexp(-1)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_pytorchs_own_logsumexp_agrees_in_half_precision(project, dtype):
    x = torch.from_numpy(noise(40, 500)).to(dtype)
    export(project, LogSumExp(), [x])
    run, y = "run out/model.mlir --inputs out/inputs.safetensors", x.logsumexp(-1).float()
    judge(project, {"output0": y}, run=run)
    judge(project, {"output0": x[:, :450].logsumexp(-1).float()}, 1, run)


def test_an_npz_may_be_in_zip64(project, monkeypatch):
    x = noise(4, 4)
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    np.savez_compressed(project.folder / "in.npz", x=x, y=x)
    assert b"PK\x06\x06" in (project.folder / "in.npz").read_bytes()
    assert project.json("run small.mlir --inputs in.npz")["assumed"] == []


def test_a_value_that_is_all_rounding_does_not_leave_the_run_undecided(project):
    graph = """(float[4,64] x) => (float[4,64] y) <int64[1] last = {-1}, float n = {64}>
      { s = ReduceSum(x, last)  m = Div(s, n)  y = Sub(x, m) }"""
    write(project, graph, opset=17)
    x = noise(4, 64) - noise(4, 64).mean(-1, keepdims=True)
    np.save(project.folder / "x.npy", x)
    m = x.mean(-1, keepdims=True)
    run = "run m.onnx --inputs x.npy"
    project.run(run)
    judge(project, {"s": m * 64, "m": m, "y": x - m}, run=run)
    judge(project, {"m": m + 1e-3, "y": x - (m + 1e-3)}, 1, run)
    judge(project, {"m": m, "y": (x - m) * 1.001}, 1, run)
