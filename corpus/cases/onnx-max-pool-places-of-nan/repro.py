# onnx.MaxPool on engine: before shrinking, the errors sit at the top border, 1 pixel deep
# 1 of 1 elements outside the bound
from math import inf, nan

from pathlib import Path

import numpy as np
import onnxruntime as ort

x0 = np.array([nan], dtype=np.float32).reshape([1, 1, 1, 1])

options = ort.SessionOptions()
options.intra_op_num_threads = 1
session = ort.InferenceSession(Path(__file__).with_name("case.onnx"), options)
outputs = dict(zip((y.name for y in session.get_outputs()), session.run(None, {"x0": x0})))
print("ONNX Runtime", ort.__version__, "gives", outputs)
y = outputs["y1"]

# Index, the value by ONNX's specification, and the most that rounding can explain.
worst = [
    ([0, 0, 0, 0], -1.0, 0),
]
for index, right, bound in worst:
    got = float(y[tuple(index)])
    print(f"at {index}: ONNX Runtime gives {got}, and {right} is right")
    assert np.isclose(got, right, rtol=0, atol=bound, equal_nan=True), "that is more than rounding"
