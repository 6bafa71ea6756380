"""Shows each bug of docs/reference/findings.md on ONNX Runtime's own API, with no part of difftest.

    pip install onnx onnxruntime==1.24.2
    python confirm_onnxruntime.py [NAME...]

The right result is that of ONNX's reference evaluator, on a model that ONNX's checker has passed.
"""

import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator


@dataclass
class Bug:
    graph: str  # In ONNX's text syntax.
    inputs: list[Any]
    opset: int = 21
    entries: dict[str, str] = field(default_factory=dict)
    right: Any = None  # Where the evaluator has the same fault.


NORMALIZE = """
    <float p = {%s}, float e = {1e-5}, float[2] w = {1, 1}, float[2] b = {0, 0}> {
      %s  s = Pow(c, p)  v = ReduceMean<axes = [-1], keepdims = %d>(s)
      u = Add(v, e)  r = Sqrt(u)  n = Div(c, r)  %s }"""

BUGS = {
    "average-pool-end-padding": Bug(
        """(float[1,1,3,1] x) => (float[1,1,3,1] y) {
        y = AveragePool<kernel_shape = [3, 1], pads = [1, 0, 1, 0], count_include_pad = 1>(x) }""",
        [[3, 6, 9]],
    ),
    "average-pool-ceil-divisor": Bug(
        """(float[1,1,3] x) => (float[1,1,2] y) {
        y = AveragePool<kernel_shape = [2], strides = [2], ceil_mode = 1,
                        count_include_pad = 1>(x) }""",
        [[2, 4, 6]],
        opset=17,
        right=[[[3, 6]]],
    ),
    "resize-nearest-whole-position": Bug(
        """(float[1,1,1,14] x) => (float[1,1,1,2] y) <int64[4] s = {1, 1, 1, 2}> {
        y = Resize<nearest_mode = "floor",
                   coordinate_transformation_mode = "asymmetric">(x, , , s) }""",
        [range(14)],
    ),
    "quantized-softmax-int8": Bug(
        """(int8[1,2] x) => (int8[1,2] y) <float s = {1}, float t = {0.002}, int8 z = {-128}> {
        d = DequantizeLinear(x, s, z)  p = Softmax(d)  y = QuantizeLinear(p, t, z) }""",
        [[0, 0]],
    ),
    "casts-merged": Bug(
        "(float[2] x) => (bool[2] y) { t = Cast<to = 6>(x)  y = Cast<to = 9>(t) }", [[0.5, 2]]
    ),
    "identity-transpose-into-gemm": Bug(
        """(float[2,2] x) => (float[2,2] y) <float[2,2] w = {1, 0, 0, 1}> {
        t = Transpose<perm = [0, 1]>(x)  y = Gemm(t, w) }""",
        [[1, 2, 3, 4]],
        opset=17,
    ),
    "layer-norm-fusion-keepdims": Bug(
        "(float[2,2] x) => (float[2,2] y)"
        + NORMALIZE
        % (
            2,
            "m = ReduceMean<axes = [-1], keepdims = 0>(x)  c = Sub(x, m)",
            0,
            "k = Mul(n, w)  y = Add(k, b)",
        ),
        [[1, 3, 5, 11]],
        opset=17,
    ),
    "norm-fusion-exponent": Bug(
        "(float[1,2] c) => (float[1,2] y)" + NORMALIZE % (4, "", 1, "y = Mul(n, w)"),
        [[2, 2]],
        opset=17,
    ),
    "quantize-f16-truncates": Bug(
        """(float16[2] x, float16 s) => (int8[2] y) <int8 z = {0}> {
        y = QuantizeLinear(x, s, z) }""",
        [[0.375, 1.375], 0.5],
    ),
    "quantize-f16-infinity": Bug(
        "(float16 x, float16 s) => (int8 y) <int8 z = {0}> { y = QuantizeLinear(x, s, z) }",
        [np.inf, 1],
        right=127,
    ),
    "inserted-quantize-is-unsigned": Bug(
        """(int8[2] x) => (float[2,1] y) <float s = {0.5}, int64[2] to = {2, 1}> {
        t = DequantizeLinear(x, s)  y = Reshape(t, to) }""",
        [[-8, 6]],
    ),
    "transpose-optimizer-type-error": Bug(
        """(int8[1,2] x) => (float[2,1] y) <float[2] s = {1, 1}> {
        t = DequantizeLinear<axis = 1>(x, s)  y = Transpose<perm = [1, 0]>(t) }""",
        [[-1, 1]],
    ),
    "layer-norm-one-pass": Bug(
        """(float[1,3] x) => (float[1,3] y) <float[3] w = {1, 1, 1}> {
        y = LayerNormalization(x, w) }""",
        [[10000, 10001, 10002]],
    ),
    "reduce-max-drops-nan": Bug(
        "(float[3] x) => (float y) { y = ReduceMax<keepdims = 0>(x) }", [[1, np.nan, 3]]
    ),
    "reduce-max-int64": Bug(
        "(int64[1,4] x) => (int64[1] y) <int64[1] a = {1}> { y = ReduceMax<keepdims = 0>(x, a) }",
        [[0, 2**31, 0, 0]],
    ),
    "empty-buffer-reused": Bug(
        """(float16[2] x) => (float16[1] y, float16[0] s, float16[1] m) <float16[0] w = {}> {
        s = Softmax(w)  m = ReduceMean(x)  y = Identity(m) }""",
        [[0, 0]],
    ),
    "transpose-lost-before-vector": Bug(
        """(float[2,2] x) => (float[2] y) <float[2] w = {0, 1}> {
        t = Transpose<perm = [1, 0]>(x)  y = MatMul(t, w) }""",
        [[1, 2, 3, 4]],
    ),
    "transpose-before-vector-dies": Bug(
        """(float16[1,1,1] x) => (float16[?,?] y) <float16[1] w = {0}> {
        t = Transpose<perm = [1, 0, 2]>(x)  y = MatMul(t, w) }""",
        [2],
    ),
    "empty-constant-is-no-op": Bug(
        "(float[0] x) => (float[0] y) <float[0] w = {}> { y = Add(x, w) }", [[]]
    ),
    "matmul-empty-vector": Bug(
        # The first three nodes only leave numbers in the memory that the product gets.
        """(float[2] d, float[2,0] e, float[0] w) => (float[2] y) {
        a = Neg(d)  b = ReduceSum(a)  x = Add(e, b)  m = MatMul(x, w)  y = Abs(m) }""",
        [[5, 7], [], []],
    ),
    "matmul-no-rows-by-vector": Bug(
        "(float[0,1] x, float[1] w) => (float[0] y) { y = MatMul(x, w) }", [[], [1]]
    ),
    "matmul-integer-empty": Bug(
        """(int32[1,1] d, uint8[1,0] e, uint8[0,1] w) => (int32[1,1] y) {
        a = Neg(d)  b = Cast<to = 2>(a)  x = Add(e, b)  m = MatMulInteger(x, w)  y = Abs(m) }""",
        [5, [], []],
    ),
    "gemm-empty-ignores-beta": Bug(
        """(float[1,0] a, float[0,1] b, float c) => (float[1,1] y) {
        y = Gemm<beta = 0.5>(a, b, c) }""",
        [[], [], 1],
    ),
    "matmul-add-fusion-empty": Bug(
        """(float[1,0,1] x) => (float[1,0,1] y) <float[1,1] w = {1}, float[1] b = {1}> {
        t = MatMul(x, w)  y = Add(t, b) }""",
        [[]],
    ),
    "reduce-empty-negative-axis": Bug(
        "(float[0] x) => (float y) <int64[1] a = {-1}> { y = ReduceSum<keepdims = 0>(x, a) }", [[]]
    ),
    "relu-clip-fusion-int32": Bug(
        "(int32 x) => (int32 y) <int32 low = {1}> { t = Relu(x)  y = Clip(t, low) }", [0]
    ),
    "quick-gelu-fusion-f64": Bug("(double x) => (double y) { t = Sigmoid(x)  y = Mul(x, t) }", [1]),
    "transpose-fusion-f64": Bug(
        "(double[1,2] x) => (double[1,1] y) { t = Transpose<perm = [1, 0]>(x)  y = MatMul(x, t) }",
        [[1, 2]],
    ),
    "cast-to-f16-dropped": Bug(
        "(float x, float16 w) => (bool y) { t = Cast<to = 10>(x)  y = Less(w, t) }",
        [2049, 2048],
    ),
    "erf-of-nan": Bug("(float x) => (float y) { y = Erf(x) }", [np.nan]),
    "per-axis-fused-and-refused": Bug(
        """(uint8[2,1] x) => (float[2,1] y)
        <float[2] s = {1, 1}, uint8[2] z = {0, 0}, uint8[1,1] w = {1}, float one = {1}> {
        a = DequantizeLinear<axis = 0>(x, s, z)  b = DequantizeLinear(w, one)
        y = MatMul(a, b) }""",
        [[1, 2]],
    ),
    "per-axis-fused-dies": Bug(
        """(uint8[2] x) => (float y) <float[2] s = {1, 1}, uint8[2] w = {1, 1}, float one = {1}> {
        a = DequantizeLinear<axis = 0>(x, s)  b = DequantizeLinear(w, one)  y = MatMul(a, b) }""",
        [[1, 2]],
    ),
    "where-after-dequantize-dies": Bug(
        """(int8 x, bool c) => (float y) <float s = {1}, float other = {0}> {
        t = DequantizeLinear(x, s)  y = Where(c, t, other) }""",
        [1, True],
    ),
    "attention-one-query-not-causal": Bug(
        """(float[1,1,1,1] q, float[1,1,2,1] v) => (float[1,1,1,1] y) {
        y = Attention<is_causal = 1>(q, v, v) }""",
        [0, [1, 0]],
        opset=23,
    ),
    "blocked-quantize-overflows": Bug(
        """(float[1,2] x) => (uint8[1,2] y) <float[1,2] s = {1, 1}> {
        y = QuantizeLinear<axis = 0, block_size = 1>(x, s) }""",
        [[0, 1e10]],
        right=[[0, 255]],
    ),
    "one-block-refused": Bug(
        """(uint8[2] x) => (float[2] y) <float[1] s = {1}> {
        y = DequantizeLinear<axis = 0, block_size = 2>(x, s) }""",
        [[1, 2]],
    ),
    "transpose-after-default-axis": Bug(
        """(uint16[1,2] x) => (float[2,1] y) <float[2] s = {1, 1}> {
        t = DequantizeLinear(x, s)  y = Transpose(t) }""",
        [[1, 2]],
    ),
    "precise-mode-fails": Bug(
        """(float[1,1,1,1] x) => (float[1,1,1,1] y)
        <int8[1,1,1,1] w = {100}, float s = {1}> {
        f = DequantizeLinear(w, s)  y = Conv(x, f) }""",
        [1],
        entries={"session.x64quantprecision": "1"},
    ),
}


def compare(bug: Bug) -> str:
    if "session.x64quantprecision" in bug.entries and "vnni" in Path("/proc/cpuinfo").read_text():
        return "needs a processor without VNNI, on which that setting does something"
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {bug.opset}]> main {bug.graph}'
    )
    onnx.checker.check_model(model, full_check=True)
    feeds = {}
    for port, elements in zip(model.graph.input, bug.inputs, strict=True):
        declared = port.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        shape = [size.dim_value for size in declared.shape.dim]
        feeds[port.name] = np.array(elements, dtype).reshape(shape)
    right = bug.right
    if right is None:
        right = ReferenceEvaluator(model).run(None, feeds)[0]
    right = np.asarray(right)

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    for key, value in bug.entries.items():
        options.add_session_config_entry(key, value)
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        given = session.run(None, feeds)[0]
    except Exception as error:
        return "reproduces: it fails with ..." + str(error).strip()[-90:]
    if given.shape == right.shape and np.allclose(given, right, 1e-3, 0, equal_nan=True):
        return "does not reproduce"
    shown = [f"{x.ravel()[:4].tolist()} of shape {list(x.shape)}" for x in (given, right)]
    return f"reproduces: {shown[0]}, not {shown[1]}"


def main() -> None:
    if len(sys.argv) == 2:
        print(compare(BUGS[sys.argv[1]]))
        return
    print("ONNX Runtime", onnxruntime.__version__)
    for name in sys.argv[1:] or BUGS:  # Each in a process of its own, since some end it.
        done = subprocess.run([sys.executable, __file__, name], stdout=subprocess.PIPE, text=True)
        died = f"reproduces: it dies of signal {-done.returncode}"
        print(f"{name}: {died if done.returncode < 0 else done.stdout.strip()}", flush=True)


if __name__ == "__main__":
    main()
