"""Shows each bug of docs/reference/findings.md on OpenVINO's own API, with no part of difftest.

pip install onnx openvino==2026.5.1
python confirm_openvino.py [NAME...]
"""

import sys

import numpy as np
from onnx_bug import Bug, confirm

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

BUGS = {
    "constant-to-bf16-rounds-down": Bug(
        """(float[1] x) => (float[1] y) <float[1] w = {0.33333}> {
        b = Cast<to = 16>(w)  c = Cast<to = 1>(b)  y = Mul(c, x) }""",
        [1],
    ),
    "empty-constant-becomes-scalar": Bug(
        "(float x) => (float[0] y, float z) <float[0] w = {}> { y = Identity(w)  z = Neg(x) }", [1]
    ),
    "padded-conv-of-small-image": Bug(
        """(float[1,1,2,2] x, float[1,1,4,3] w) => (float[1,1,3,1] y) {
        y = Conv<pads = [2, 1, 2, 1], strides = [1, 2]>(x, w) }""",
        [range(1, 5), range(1, 13)],
        needs="avx512f",
    ),
    "resize-nearest-whole-position": Bug(
        """(float[1,1,14,1] x) => (float[1,1,16,1] y) <int64[4] s = {1, 1, 16, 1}> {
        y = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(x, , , s)
        }""",
        [range(14)],
        right=(np.arange(16) * 14 // 16).reshape(1, 1, 16, 1),
    ),
    "integer-product-in-f32": Bug(
        "(int32[1,1] x, int32[1,1] w) => (int32[1,1] y) { y = MatMul(x, w) }", [2**24 + 1, 1]
    ),
    "empty-batched-product-fails": Bug(
        "(float[2,0,1] x) => (float[2,0,1] y) <float[2,1,1] w = {0, 0}> { y = MatMul(x, w) }", [[]]
    ),
    "softmax-drops-nan": Bug("(float[2] x) => (float[2] y) { y = Softmax(x) }", [[np.nan, 0]]),
    "cast-to-e5m2-doubles": Bug(
        "(float x) => (float y) { e = Cast<to = 19, saturate = 0>(x)  y = Cast<to = 1>(e) }",
        [2**-15 * (1 - 2**-23)],
    ),
    "ceil-mode-pool-divisor": Bug(
        """(float[1,1,2] x) => (float[1,1,2] y) { y = AveragePool<kernel_shape = [3],
        pads = [1, 1], strides = [2], ceil_mode = 1, count_include_pad = 1>(x) }""",
        [[0, 1]],
        right=[[[1 / 3, 1 / 2]]],
    ),
    "nan-is-false": Bug("(float[1] x) => (bool[1] y) { y = Cast<to = 9>(x) }", [np.nan]),
    "expand-to-scalar": Bug("(float x) => (float y) <int64[0] s = {}> { y = Expand(x, s) }", [1]),
    "subtracting-zeros-loses-an-axis": Bug(
        """(float x) => (float[1] y) <int8 z = {0}, float s = {1}, float[1] w = {0}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s)  y = Sub(d, w) }""",
        [1],
    ),
    "softmax-fusion-keepdims": Bug(
        """(float[2,2] x) => (float[2,2] y) <int64[1] a = {-1}> {
        e = Exp(x)  s = ReduceSum<keepdims = 0>(e, a)  y = Div(e, s) }""",
        [[0, 0, 0, 1]],
    ),
    "max-pool-window-in-padding": Bug(
        """(float[1,1,1] x) => (float[1,1,1] y) {
        y = MaxPool<kernel_shape = [2], pads = [1, 1], strides = [2], ceil_mode = 1>(x) }""",
        [1],
        opset=22,
    ),
    "fewer-indices-refused": Bug(
        "(float[2,1] x, int64[1,1] i) => (float[1,1] y) { y = GatherElements<axis = 1>(x, i) }",
        [[1, 2], 0],
        right=[[1]],
    ),
    "max-drops-nan": Bug("(float[1] x, float[1] z) => (float[1] y) { y = Max(x, z) }", [np.nan, 0]),
    "zero-point-before-rounding": Bug(
        "(float x) => (int8 y) <float s = {1}, int8 z = {1}> { y = QuantizeLinear(x, s, z) }", [9.5]
    ),
    "folded-division-rounds": Bug(
        "(int8 x) => (int8 y) <int8 a = {-9}, int8 b = {-6}> { q = Div(a, b)  y = Add(q, x) }", [0]
    ),
    "reciprocal-overflows": Bug(
        "(float16 x) => (float16 y) <float16 w = {32}> { y = Div(x, w) }", [0]
    ),
    "fmod-is-inexact": Bug(
        "(float x, float w) => (float y) { y = Mod<fmod = 1>(x, w) }", [1e7, 0.7]
    ),
    "shift-saturates": Bug(
        """(uint8[1] x, uint8[1] n) => (uint8[1] y) { y = BitShift<direction = "LEFT">(x, n) }""",
        [3, 7],
    ),
    "dft-keeps-its-parts": Bug(
        "(float[1,1] x) => (float[1,2] y) <int64 a = {0}> { y = DFT<onesided = 1>(x, , a) }", [1]
    ),
    "column-major-indices-transposed": Bug(
        """(float[1,1,1,2] x) => (int64[1,1,1,2] i) {
        y, i = MaxPool<kernel_shape = [1, 1], storage_order = 1>(x) }""",
        [[1, 2]],
    ),
    "conv-zero-points-on-wrong-axis": Bug(
        """(int8[1,2,1,2] x) => (int8[1,2,1,2] y) <float s = {1}, int8 z = {0},
        int8[2,2,1,1] w = {0, 0, 0, 0}, float[2] t = {1, 1}, int8[2] u = {0, 1}> {
        y = QLinearConv(x, s, z, w, t, u, s, z) }""",
        [[0, 0, 3, 3]],
    ),
    "thresholded-relu-multiplies": Bug(
        "(float x) => (float y) { y = ThresholdedRelu(x) }", [-np.inf]
    ),
    "fused-gemm-ignores-activation": Bug(
        """(float[1,1] x) => (float[1,1] y) <float[1,1] w = {1}> {
        y = com.microsoft.FusedGemm<activation = "Tanh">(x, w) }""",
        [1],
        right=[[np.tanh(1)]],
    ),
    "quantized-where-wraps": Bug(
        """(int8 x) => (int8 y) <bool c = {1}, float s = {1}, float t = {0.5}, int8 z = {0}> {
        y = com.microsoft.QLinearWhere(c, x, s, z, x, s, z, t, z) }""",
        [127],
        right=127,
    ),
}


def run(model: bytes, feeds: dict[str, np.ndarray]) -> np.ndarray:
    core = openvino.Core()
    compiled = core.compile_model(
        core.read_model(model), "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )
    return compiled(list(feeds.values()))[0]


if __name__ == "__main__":
    confirm(f"OpenVINO {openvino.__version__}", BUGS, run)
