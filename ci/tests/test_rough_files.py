"""Files as people really have them give what the clean file gives."""

import shlex

import numpy as np
import onnx
import pytest
from conftest import MODEL
from onnx_models import network, noise

MIL = """program(1.3)
{
  func main<ios18>(tensor<fp32, [2, 3]> x) {
    tensor<fp32, [2, 3]> y = tanh(x = x)[name = string("y")];
  } -> (y);
}
"""

FORMS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "report": lambda text: f"# Résumé 🐛\n\n```mlir\n{text}```\nThanks!\n".encode("utf-16"),
    "log": lambda text: f"[INFO] café\n{text}[INFO] done in 3 s\n".encode("latin-1"),
}


def rows(run):
    return [(row["value"], row["verdict"], row["ratio"], row["cause"]) for row in run["ops"]]


@pytest.mark.parametrize(
    ("text", "options", "status"),
    [(MODEL, "--subject fault:sub-alpha", 1), (MIL, "", 0)],
    ids=["mlir", "mil"],
)
def test_any_form_of_a_text_gives_the_same_run(project, text, options, status):
    project.write("clean", text)
    clean = rows(project.json(f"run clean {options}", status))
    for form, encode in FORMS.items():
        name = f"mes modèles/l'été {form}.txt"
        project.write(name, "")
        (project.folder / name).write_bytes(encode(text))
        assert rows(project.json(f"run {shlex.quote(name)} {options}", status)) == clean, form
    assert rows(project.json(f"run - {options} < clean", status)) == clean


def test_a_model_may_come_through_a_pipe(project):
    (project.folder / "wide.mlir").write_bytes(FORMS["powershell"](MODEL))
    fault = "--subject fault:sub-alpha"
    project.shell(f"cat wide.mlir | ./difftest run - {fault} --report r.html", 1)
    assert "%d = torch.aten.sub.Tensor %r, %y, %two" in project.read("r.html")
    assert "1 op" in project.shell("cat wide.mlir | ./difftest reduce 1")
    project.shell(f"bash -c './difftest run <(cat wide.mlir) {fault}'", 1)
    project.shell("cat wide.mlir | ./difftest fuzz - --cases 20")
    onnx.save(network(), project.folder / "m.onnx")
    project.shell("cat m.onnx | ./difftest run - --subject onnxruntime")


def test_a_log_of_passes_asks_which_dump(project):
    header = "// -----// IR Dump After {} //----- //\n"
    harmless = MODEL.replace("constant.int 2", "constant.int 1")
    project.write(
        "log", header.format("Inliner (inline)") + MODEL + header.format("CSE (cse)") + harmless
    )
    asked = project.run("run log", 2)
    assert "--module" in asked
    assert "   2  line 11: IR Dump After CSE (cse)\n" in asked
    project.run("run log --module last --subject fault:sub-alpha")
    assert "at log:6" in project.run("run log --module inline --subject fault:sub-alpha", 1)
    project.run("reduce 1")
    project.configure('[[model]]\npath = "../log"\nmodule = "2"\n')
    project.run("gate")


def test_arrays_are_read_in_any_order_of_axes_and_bytes(project):
    x = noise(4, 4)
    np.save(project.folder / "y.npy", x)
    runs = []
    for array in (x, np.asfortranarray(x), x.astype(">f4"), np.asfortranarray(x.astype(">f4"))):
        np.save(project.folder / "x.npy", array)
        runs.append(project.json("run small.mlir --input @x.npy --input @y.npy")["ops"])
    assert runs == [runs[0]] * 4
    for array, named in ((x.astype(np.int32), "4x4 i32"), (x[:3], "3x4 f32")):
        np.save(project.folder / "x.npy", array)
        assert named in project.run("run small.mlir --input @x.npy --input @y.npy", 2)


@pytest.mark.parametrize("form", ["bom", "powershell", "tabs"])
def test_settings_may_be_saved_any_way_and_a_slip_is_named(project, form):
    project.configure("")
    settings = project.folder / "corpus/gate.toml"
    settings.write_bytes(FORMS[form]('format = 1\n[[model]]\npath = "../small.mlir"\n'))
    project.run("gate")
    settings.write_bytes(FORMS[form]('format = 1\n[[model]]\npath = "../small.mlir"\nsed = 1\n'))
    assert "gate.toml:4:7: 'sed' is no setting here; did you mean 'seed'?" in project.run("gate", 2)
