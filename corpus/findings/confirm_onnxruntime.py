"""Shows each bug of docs/reference/findings.md on ONNX Runtime's own API, with no part of difftest.

pip install onnx onnxruntime==1.32.0
python confirm_onnxruntime.py [NAME...]
"""

import numpy as np
import onnxruntime
from onnx_bug import Bug, confirm

NORMALIZE = """
    <float p = {%s}, float e = {1e-5}, float[2] w = {1, 1}, float[2] b = {0, 0}> {
      %s  s = Pow(c, p)  v = ReduceMean<axes = [-1], keepdims = %d>(s)
      u = Add(v, e)  r = Sqrt(u)  n = Div(c, r)  %s }"""

BUGS = {
    "resize-nearest-whole-position": Bug(
        """(float[1,1,1,14] x) => (float[1,1,1,2] y) <int64[4] s = {1, 1, 1, 2}> {
        y = Resize<nearest_mode = "floor",
                   coordinate_transformation_mode = "asymmetric">(x, , , s) }""",
        [range(14)],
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
    "reduce-max-drops-nan": Bug(
        "(float[3] x) => (float y) { y = ReduceMax<keepdims = 0>(x) }", [[1, np.nan, 3]]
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
    "matmul-integer-empty": Bug(
        """(int32[1,1] d, uint8[1,0] e, uint8[0,1] w) => (int32[1,1] y) {
        a = Neg(d)  b = Cast<to = 2>(a)  x = Add(e, b)  m = MatMulInteger(x, w)  y = Abs(m) }""",
        [5, [], []],
    ),
    "relu-clip-fusion-int32": Bug(
        "(int32 x) => (int32 y) <int32 low = {1}> { t = Relu(x)  y = Clip(t, low) }", [0]
    ),
    "cast-to-f16-dropped": Bug(
        "(float x, float16 w) => (bool y) { t = Cast<to = 10>(x)  y = Less(w, t) }",
        [2049, 2048],
    ),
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
    "one-block-refused": Bug(
        """(uint8[2] x) => (float[2] y) <float[1] s = {1}> {
        y = DequantizeLinear<axis = 0, block_size = 2>(x, s) }""",
        [[1, 2]],
    ),
    "rms-norm-fusion-keepdims": Bug(
        "(float[2,2] c) => (float[2,2] y)" + NORMALIZE % (2, "", 0, "y = Mul(n, w)"),
        [[1, 2, 30, 40]],
        opset=17,
    ),
    "reduce-sum-int64": Bug("(int64[2] x) => (int64[1] y) { y = ReduceSum(x) }", [[2**60, 1]]),
    "inserted-quantize-type-error": Bug(
        """(int8[1,2] x) => (float[2,1] y) <float s = {1}, int8 z = {0}> {
        t = DequantizeLinear(x, s, z)  y = Transpose(t) }""",
        [[-4, 2]],
    ),
    "inserted-quantize-is-unsigned": Bug(
        """(int8[1,2] x) => (float[2] y) <float s = {1}, int64[1] to = {2}> {
        t = DequantizeLinear(x, s)  y = Reshape(t, to) }""",
        [[-4, 2]],
        opset=19,
    ),
    "cast-to-e5m2-overflows-to-nan": Bug(
        """(float[1] x) => (float[1] y) {
        t = Cast<to = 19, saturate = 0>(x)  y = Cast<to = 1>(t) }""",
        [61440],
    ),
    "quantized-add-overflows": Bug(
        """(uint8[1] x) => (uint8[1] y) <float s = {1}, float t = {1e-8}, uint8 z = {0}> {
        y = com.microsoft.QLinearAdd(x, s, z, x, s, z, t, z) }""",
        [100],
        right=[255],
    ),
    "quantized-pool-ceil-divisor": Bug(
        """(uint8[1,1,1,3] x) => (uint8[1,1,1,2] y) <float s = {1}, uint8 z = {0}> {
        y = com.microsoft.QLinearAveragePool<kernel_shape = [1, 2], strides = [1, 2],
            ceil_mode = 1, count_include_pad = 1>(x, s, z, s, z) }""",
        [[2, 4, 6]],
        right=[[[[3, 6]]]],
    ),
    "quantized-pool-refuses-scales": Bug(
        """(uint8[1,1,1,1] x) => (uint8[1,1,1,1] y) <float s = {256}, float t = {1}, uint8 z = {0}>
        { y = com.microsoft.QLinearGlobalAveragePool(x, s, z, t, z) }""",
        [0],
        right=[[[[0]]]],
    ),
    "causal-mask-is-finite": Bug(
        """(float[1,2,1] x, float[1,1,2,2] bias) => (float[1,2,1] y)
        <float[1,3] w = {0, 0, 1}, float[3] b = {0, 0, 0}> {
        y = com.microsoft.Attention<num_heads = 1, unidirectional = 1>(x, w, b, , , bias) }""",
        [[0, 1], [np.finfo(np.float32).min, 0, 0, 0]],
        right=[[[0], [0.5]]],
    ),
    "col2im-3d-with-dilations": Bug(
        """(float[1,6,6] x) => (float[1,1,5,3,1] y)
        <int64[3] image = {5, 3, 1}, int64[3] block = {3, 2, 1}> {
        y = Col2Im<dilations = [2, 2, 1], pads = [1, 0, 0, 1, 1, 0]>(x, image, block) }""",
        [range(36)],
    ),
    "dft-loses-digits": Bug(
        "(float[1,3000,1] x) => (float[1,3000,2] y) { y = DFT(x) }",
        [np.eye(1, 3000, 2999)],
        right=np.fft.fft(np.eye(1, 3000, 2999)).view(float).reshape(1, 3000, 2),
    ),
    "inverse-dft-scales-in-f32": Bug(
        "(double[1,3,1] x) => (double[1,3,2] y) { y = DFT<inverse = 1>(x) }",
        [[1, 0, 0]],
        right=[[[1 / 3, 0]] * 3],
        rtol=1e-12,
    ),
    "inverse-dft-keeps-extra-bins": Bug(
        """(float[6,2] x) => (float[9,1] y) <int64 n = {9}, int64 a = {0}> {
        y = DFT<inverse = 1, onesided = 1>(x, n, a) }""",
        [[1] + [0] * 9 + [1, 1]],
    ),
    "clip-before-float8-fails": Bug(
        """(float x) => (float8e4m3fn y) <float s = {1}, float8e4m3fn z = {0}> {
        c = Clip(x)  y = QuantizeLinear(c, s, z) }""",
        [1],
    ),
    "per-row-scales-fused-by-column": Bug(
        """(uint8[2] x) => (float[2] y) <float s = {1}, uint8[2,2] w = {0, 0, 1, 0},
        float[2] t = {1, 0.125}> { a = DequantizeLinear(x, s)  b = DequantizeLinear<axis = 0>(w, t)
        y = MatMul(a, b) }""",
        [[0, 1]],
    ),
}


def run(model: bytes, feeds: dict[str, np.ndarray]) -> np.ndarray:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options).run(None, feeds)[0]


if __name__ == "__main__":
    confirm(f"ONNX Runtime {onnxruntime.__version__}", BUGS, run)
