"""Where a model at reduced precision loses its accuracy."""

import numpy as np
import pytest
from onnx_models import noise, write, write_samples

QUANTIZED = """(float[4,16] x) => (float[4,16] y) <int8 zero = {0}> {
  q0 = QuantizeLinear(x, s0, zero)  d0 = DequantizeLinear(q0, s0, zero)  a = MatMul(d0, w)
  q1 = QuantizeLinear(a, s1, zero)  d1 = DequantizeLinear(q1, s1, zero)  b = MatMul(d1, w)
  q2 = QuantizeLinear(b, s2, zero)  y = DequantizeLinear(q2, s2, zero)
}"""

# Its second layer's sums are far past 65504, and the next op brings them back.
OVERFLOWING = """(float[4,16] x) => (float[4,16] y) <float back = {3e4}> {
  a = MatMul(x, w)  large = MatMul(a, huge)  b = Div(large, back)  t = Tanh(b)  y = MatMul(t, w)
}"""
WEIGHT = noise(16, 16, scale=0.25)


def write_quantized(project, second_scale):
    scales = {f"s{i}": np.float32(x) for i, x in enumerate([0.04, second_scale, 0.04])}
    write(project, QUANTIZED, w=WEIGHT, **scales)
    write_samples(project, 3, 4, 16)


@pytest.mark.parametrize(("scale", "clips"), [(0.004, True), (1.0, False)])
def test_a_bad_scale_comes_first_and_restoring_it_recovers_the_output(project, scale, clips):
    write_quantized(project, scale)
    run = project.json("run m.onnx --inputs samples")
    assert run["verdict"] == "agree"
    loss = run["loss"]
    assert (loss["samples"], loss["made_up"]) == (3, False)
    first = loss["keep_in_float"][0]
    assert (first["value"], first["origin"]) == ("q1", "/q1/QuantizeLinear")
    assert first["share"] > 0.99
    assert loss["outputs"][0]["sqnr_db"] < 15
    assert first["sqnr_db"] > 33
    clipped = {x["value"]: x["clipped"] for x in run["precision"] if x["clipped"] is not None}
    assert list(clipped) == ["q0", "q1", "q2"]
    assert (clipped["q1"] > 0.5) == clips
    assert project.json("show run:1")["loss"] == loss


@pytest.mark.parametrize("subject", ["engine", "onnxruntime:none"])
def test_a_layer_that_overflows_comes_first_and_restoring_it_recovers_the_output(project, subject):
    write(project, OVERFLOWING, w=WEIGHT, huge=noise(16, 16, scale=1.5e4, seed=1))
    write_samples(project, 1, 4, 16)
    words = f"run m.onnx --inputs samples --dtype f16 --subject {subject} --min-sqnr 0"
    run = project.json(words, None)
    assert next(x["value"] for x in run["precision"] if x["overflowed"]) == "large"
    first, second = run["loss"]["keep_in_float"][:2]
    # The op that reads it cannot take it in f16 either.
    assert (first["value"], second["value"]) == ("large", "b")
    assert second["sqnr_db"] > 55
    assert "first at %large = onnx.MatMul (node /large/MatMul)" in project.run(words, None)


def test_a_model_that_is_stored_in_half_names_its_first_underflow(project):
    graph = """(float16[64] x) => (float16[64] y) {
      a = Mul(x, small)  b = Mul(a, small)  c = Div(b, small)  y = Div(c, small) }"""
    write(project, graph, small=np.float16(1e-4))
    output = project.run("run m.onnx", None)
    assert "underflow first at %b = onnx.Mul" in output
    assert "on made-up data these figures mean little" in output


def test_a_least_sqnr_fails_a_run_and_a_gate_and_leaves_the_verdict_alone(project):
    write_quantized(project, 1.0)
    project.run("run m.onnx --inputs samples --min-sqnr 5")
    output = project.run("run m.onnx --inputs samples --min-sqnr 30", 1)
    assert output.startswith("agree")
    assert "FAILS --min-sqnr 30" in output
    model = '[[model]]\npath = "../m.onnx"\ninputs = "../samples"\nmin_sqnr = '
    project.configure(model + "5")
    project.run("gate")
    project.configure(model + "30")
    assert "it loses most by %q1 = onnx.QuantizeLinear" in project.run("gate", 1)
    assert "nothing to measure" in project.run("run small.mlir --min-sqnr 30", 2)


def test_a_relu_that_the_quantizer_does_stays_in_the_float_model(project):
    graph = """(float[4,16] x) => (float[4,16] y) <float s = {0.02}, uint8 zero = {0}> {
      q = QuantizeLinear(x, s, zero)  y = DequantizeLinear(q, s, zero) }"""
    run = project.json(f"run {write(project, graph)}")
    assert run["loss"]["outputs"][0]["sqnr_db"] > 35
    assert run["precision"][0]["clipped"] == 0


@pytest.mark.parametrize("model", ["resnet18_int8.mlir", "resnet18.mlir --dtype bf16"])
def test_models_in_mlir_are_measured_too(project, model):
    loss = project.json(f"run models/{model} --shape 1x3x32x32 --min-sqnr 0")["loss"]
    assert 0 < loss["outputs"][0]["sqnr_db"] < 60
    gains = [x["sqnr_db"] - loss["outputs"][0]["sqnr_db"] for x in loss["keep_in_float"]]
    assert all(gain > 0 for gain in gains)
    assert gains or "int8" not in model
