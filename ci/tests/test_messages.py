"""What cannot be run is named, with the way on."""

import pytest
from onnx_models import noise, write


@pytest.mark.parametrize(
    ("name", "contents", "advice"),
    [
        ("m.tflite", b"\x1c\0\0\0TFL3\0\0", "tf2onnx.convert --tflite"),
        ("m.onnx", b"\x1c\0\0\0TFL3\0\0", "this is a TFLite model"),
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("m.ort", b"\x14\0\0\0ORTM\0\0", "give the .onnx file"),
        ("m.gguf", b"GGUF\3\0\0\0", "a GGUF file runs on a text"),
        ("m.xml", b'<?xml version="1.0"?>\n<net name="m">', "OpenVINO's IR"),
        ("m.h5", b"\x89HDF\r\n", "Keras"),
        ("m.mlmodel", b"\x08\x04\x12\0", "coremlcompiler"),
        ("m.safetensors", b"\2\0\0\0\0\0\0\0{}", "--weights or --inputs"),
        ("m.mlpackage/Manifest.json", b"{}", "coremlcompiler"),
        ("m/saved_model.pb", b"\x08\x01", "tf2onnx.convert --saved-model"),
        ("m/config.json", b"{}", "hf:FOLDER"),
    ],
)
def test_another_format_is_named(project, name, contents, advice):
    project.write(name, "")
    (project.folder / name).write_bytes(contents)
    assert advice in project.run(f"run {name.split('/')[0]}", 2)


def test_a_shape_error_says_that_the_sizes_were_made_up(project):
    graph = "(float[n,k] x) => (float[n,2] y) { f = Reshape(x, s)  y = MatMul(f, w) }"
    write(project, graph, s=[-1, 7], w=noise(7, 2))
    assert "were made up, as --shape x=1x16" in project.run("run m.onnx", 2)
    project.run("run m.onnx --shape x=1x7")
    assert "made up, as" not in project.run("run m.onnx --shape x=1x8", 2)


@pytest.mark.parametrize(
    "words",
    [
        "run small.mlir --db kept/new/results.sqlite",
        "run small.mlir --report kept/r.html",
        "export small.mlir --out kept/device",
    ],
)
def test_a_read_only_folder_is_called_that(project, words):
    mount = "mkdir kept; mount --bind -o ro kept kept"
    assert "kept: this folder is read-only" in project.with_mounts(
        f"{mount}; ./difftest {words}", 2
    )
