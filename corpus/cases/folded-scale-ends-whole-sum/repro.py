# aten.mm on engine: 1 of 2 elements outside the bound that reruns with a right engine's errors give
# it agrees with --disable-pass fold-batch-norm
import torch

x0 = torch.tensor([
    -3.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 4.0, 4.0, -4.0,
    -1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, -1.0, -3.0,
    -1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
    -4.0, 3.0, 1.0, 4.0, -2.0, 0.0, 3.0, 0.0, -4.0, 4.0, *[0.0] * 45, -4.0, -3.0,
    -2.0, 0.0, 4.0, -2.0, -4.0,
], dtype=torch.float32).reshape([1, 110])
w0 = torch.tensor([
    4.0, 3.0, 0.0, 2.0, -3.0, -3.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
    0.0, 0.0, 0.0, 0.0, -3.0, 2.0, -2.0, 2.0, -1.0, 3.0, -1.0, -3.0, 4.0, 3.0, 4.0,
    -1.0, 3.0, -2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 4.0, -1.0, -4.0, -4.0, 2.0,
    0.0, -2.0, -3.0, 2.0, 1.0, 0.0, -2.0, -3.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
    -3.0, 2.0, -2.0, 4.0, -1.0, -4.0, 1.0, *[0.0] * 28, 2.0, 2.0, 1.0, -1.0, 4.0, 1.0,
    -4.0, 1.0, -4.0, 2.0, 3.0, -4.0, -1.0, -1.0, -4.0, 4.0, -4.0, 4.0, 2.0, -4.0,
    *[0.0] * 90, -2.0, 4.0, 1.0, -3.0, -3.0, -2.0, 4.0, 4.0, 1.0, -3.0, 2.0, 4.0,
    -4.0, 3.0,
], dtype=torch.float32).reshape([110, 2])
w1 = torch.tensor([0.0, 0.0], dtype=torch.float32)
w2 = torch.tensor([0.0, 1.0], dtype=torch.float32)

y0 = torch.ops.aten.mm(x0, w0)
y1, t0, t1 = torch.ops.aten._native_batch_norm_legit_no_training(y0, None, None, w1, w2, 0.1, 1e-05)

print("PyTorch gives", y1)

# Index, the engine's value, and the most that rounding can explain.
worst = [
    ([0, 0], 316.22607421875, 0.000444),
]
for index, engine, bound in worst:
    right = y1[tuple(index)].item()
    print(f"at {index}: PyTorch {right}, the engine {engine}, rounding explains {bound}")
