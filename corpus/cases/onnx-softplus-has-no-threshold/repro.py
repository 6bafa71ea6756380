# onnx.Softplus on engine: 1 of 1 elements outside the bound
from math import inf, nan

from pathlib import Path

import numpy as np
import onnxruntime as ort

x0 = np.array([31.0], dtype=np.float64).reshape([])

options = ort.SessionOptions()
options.intra_op_num_threads = 1
session = ort.InferenceSession(Path(__file__).with_name("case.onnx"), options)
outputs = dict(zip((y.name for y in session.get_outputs()), session.run(None, {"x0": x0})))
print("ONNX Runtime", ort.__version__, "gives", outputs)
y = outputs["y0"]

# Index, the value by ONNX's specification, and the most that rounding can explain.
worst = [
    ([], 31.0, 0),
]
for index, right, bound in worst:
    got = float(y[tuple(index)])
    print(f"at {index}: ONNX Runtime gives {got}, and {right} is right")
    assert np.isclose(got, right, rtol=0, atol=bound, equal_nan=True), "that is more than rounding"
