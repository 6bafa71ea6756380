# aten.conv2d on engine: its values are too low on average, by 1.1 times what rounding explains
# it agrees with --disable-pass fold-batch-norm
import torch

x0 = torch.tensor([
    -5.4833014e-20, 6.739853e-19, -4.8357127e-20, 0.0, 0.0, 3.187169e-19,
    3.6245496e-19, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -5.98716e-19,
    -2.6631377e-19, 5.0775556e-19, -6.906851e-20, -1.07740456e-19, 2.497401e-19,
    3.6142339e-19, 0.0, 0.0, 0.0, 0.0, -1.5585689e-19, -7.1144233e-19, 0.0,
    3.101779e-19,
], dtype=torch.float32).reshape([5, 2, 3])
w0 = torch.tensor([
    *[0.0] * 30, 4.2856458e-16, -2.2803493e-16, 1.3272011e-16, 0.0, 0.0,
    -1.5298962e-16, -8.0068675e-17, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
    2.0313523e-16, 6.934121e-17, -1.5857635e-16, 2.48234e-17, 1.1417591e-16,
    -3.7063157e-16, 5.474059e-17, 0.0, 0.0, 0.0, 0.0, -1.3333042e-17, 6.1858975e-17,
    -1.6769e-16, -1.7744918e-16,
], dtype=torch.float32).reshape([2, 5, 2, 3])
w1 = torch.tensor([0.0, 4.7647633e-09], dtype=torch.float32).reshape([2, 1, 1])

y0 = torch.ops.aten.conv2d(x0, w0)
y1 = torch.ops.aten.mul(y0, w1)

print("PyTorch gives", y1)

# Index, the engine's value, and the most that rounding can explain.
worst = [
    ([1, 0, 0], -3.17674361862436e-42, 4.93e-45),
]
for index, engine, bound in worst:
    right = y1[tuple(index)].item()
    print(f"at {index}: PyTorch {right}, the engine {engine}, rounding explains {bound}")
