# aten.sinh on engine: it is wrong only where its input is 710 or more in size
# 1 of 16 elements outside the bound
import torch

x0 = torch.tensor([0.0, 0.0, -710.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], dtype=torch.float64)

y0 = torch.ops.aten.sinh(x0)

print("PyTorch gives", y0)

# Index, the engine's value, and the most that rounding can explain.
worst = [
    ([2], -1.1169973830808557e+308, 0),
]
for index, engine, bound in worst:
    right = y0[tuple(index)].item()
    print(f"at {index}: PyTorch {right}, the engine {engine}, rounding explains {bound}")
