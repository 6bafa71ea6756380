# aten.slice_scatter on engine: in some elements, aten.slice_scatter is skipped: its result is its input
# the errors sit in column 3 of 4 (axis 2)
# 1 of 8 elements outside the bound
import torch

x0 = torch.tensor([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], dtype=torch.float32).reshape([1, 7])
x1 = torch.tensor([0.0, 1.0], dtype=torch.float32).reshape([1, 2, 1])

y0 = torch.ops.aten.unfold(x0, 1, 4, 3)
y1 = torch.ops.aten.slice_scatter(y0, x1, dim=2, start=0, end=1)

print("PyTorch gives", y1)

# Index, the engine's value, and the most that rounding can explain.
worst = [
    ([0, 0, 3], 0.0, 0),
]
for index, engine, bound in worst:
    right = y1[tuple(index)].item()
    print(f"at {index}: PyTorch {right}, the engine {engine}, rounding explains {bound}")
