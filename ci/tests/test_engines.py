"""ONNX Runtime and IREE as subjects, and the bugs that the manual claims of them."""

import re
import sys

import numpy as np
import onnxruntime
import pytest
from conftest import OLD_RUNTIME, ROOT

# ONNX Runtime 1.24 fuses this into a normalization, whatever the exponent.
NO_NORM = """func.func @main(%x: !torch.vtensor<[2,8],f32>) -> !torch.vtensor {
  %w = torch.vtensor.literal(dense<1.5> : tensor<8xf32>) : !torch.vtensor<[8],f32>
  %one = torch.constant.int 1
  %four = torch.constant.int 4
  %last = torch.prim.ListConstruct %one : (!torch.int) -> !torch.list<int>
  %true = torch.constant.bool true
  %none = torch.constant.none
  %eps = torch.constant.float 1.0e-5
  %t = torch.aten.tanh %x : !torch.vtensor<[2,8],f32> -> !torch.vtensor
  %p = torch.aten.pow.Tensor_Scalar %t, %four : !torch.vtensor, !torch.int -> !torch.vtensor
  %m = torch.aten.mean.dim %p, %last, %true, %none : !torch.vtensor, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor
  %a = torch.aten.add.Scalar %m, %eps, %one : !torch.vtensor, !torch.float, !torch.int -> !torch.vtensor
  %r = torch.aten.sqrt %a : !torch.vtensor -> !torch.vtensor
  %n = torch.aten.div.Tensor %t, %r : !torch.vtensor, !torch.vtensor -> !torch.vtensor
  %s = torch.aten.mul.Tensor %n, %w : !torch.vtensor, !torch.vtensor<[8],f32> -> !torch.vtensor
  %y = torch.aten.neg %s : !torch.vtensor -> !torch.vtensor
  return %y : !torch.vtensor
}
"""  # noqa: E501


def test_a_faulty_rewrite_is_named_and_reduced_to_an_onnx_file(project):
    project.write("model.mlir", NO_NORM)
    project.run(f"run model.mlir --subject {OLD_RUNTIME},none")
    project.run(f"run model.mlir --subject {OLD_RUNTIME} --disable-pass SimplifiedLayerNormFusion")
    printed = project.run(f"run model.mlir --subject {OLD_RUNTIME} --report r.html", 1)
    assert "First divergence: %p = aten.pow.Tensor_Scalar" in printed
    assert "is 2, not 4" in printed
    assert "it shows in %s" in printed
    assert "it vanishes once %p is observed" in printed
    assert "--disable-pass SimplifiedLayerNormFusion" in printed
    assert "(1.24." in project.read("r.html")

    finding = project.json("reduce 1 --out bug")
    assert finding["ops"] == 6
    session = onnxruntime.InferenceSession(project.folder / "bug/case.onnx")
    (port,) = session.get_inputs()
    assert len(session.run(None, {port.name: np.ones(port.shape, np.float32)})) == 1
    project.run("replay 1", 1)
    project.run("replay 1 --subject engine")


def test_the_fuzzer_draws_opsets_and_a_case_keeps_its_own(project):
    campaign = project.json(f"fuzz --subject {OLD_RUNTIME} --op avg_pool2d --cases 400 --seed 1", 1)
    (old,) = [x for x in campaign["findings"] if x["attributes"] == ["ceil_mode"]]
    assert "opset = 17" in project.read(old["case"] + "/case.toml")
    project.run(f"replay {old['id']}", 1)
    project.run(f"replay {old['id']} --opset 22")


def test_iree_agrees_and_takes_flags(project):
    assert "agree: iree (3." in project.run("run small.mlir --subject iree")
    project.run("run small.mlir --subject iree:--iree-opt-level=O2")
    assert "--iree-no-such" in project.run("run small.mlir --subject iree:--iree-no-such", 2)
    assert "pip install" in project.shell(
        f"DIFFTEST_PYTHON={ROOT}/.env/bin/python ./difftest run small.mlir --subject iree", 2
    )


@pytest.mark.parametrize("engine", ["onnxruntime", "openvino", "inductor", "iree", "libtorch"])
def test_each_listed_bug_is_confirmed(project, engine):
    script = f"confirm_{engine}.py"
    project.shell(f"{sys.executable} {ROOT}/corpus/findings/{script}")
    confirmed = re.findall(
        r"^([\w-]+): (?:reproduces|needs a processor)", project.output, re.MULTILINE
    )
    sections = (ROOT / "docs/reference/findings.md").read_text().split("\n## ")
    (section,) = [text for text in sections if script in text]
    assert sorted(confirmed) == sorted(re.findall(r"^\| `([\w-]+)` \|", section, re.MULTILINE))


def test_the_python_guide_works_as_it_is_written(project):
    page = (ROOT / "docs/how-to/your-engine.md").read_text()
    guide = page.split("from Python\n")[1].split("\n## ")[0]
    (project.folder / "adapters").symlink_to(ROOT / "adapters")
    blocks = re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)
    commands = "".join(blocks).replace("python3", sys.executable).splitlines()
    printed = [
        project.shell(command, status)
        for command, status in zip(commands, [0, 0, 0, 1, 0, 0, 1], strict=True)
    ]
    assert "'alpha' is ignored" in printed[3]
