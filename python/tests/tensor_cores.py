"""A model of the sums of NVIDIA's tensor cores, after Khattak and Mikaitis."""

import numpy as np
import torch

# The terms of a block of f16 or bf16, and the fraction bits that they keep once they are aligned.
HALF = {"volta": (4, 23), "ampere": (8, 24), "ada": (8, 24), "hopper": (16, 25)}
HALF["blackwell"] = HALF["hopper"]
FLOAT8 = {"ada": (16, 13), "hopper": (32, 13)}


def exponents(x, dtype):
    least = np.log2(torch.finfo(dtype).tiny)
    return np.where(x == 0, -1000, np.maximum(np.frexp(x)[1] - 1, least))


def product(a, b, gpu, promoted_every=None):
    """`a @ b` in f32. Every so many terms, the sum may be moved to an ordinary one in f32."""
    if promoted_every:
        parts = zip(a.split(promoted_every, 1), b.split(promoted_every), strict=True)
        return sum(product(x, y, gpu) for x, y in parts)
    terms, bits = (FLOAT8 if a.itemsize == 1 else HALF)[gpu]
    left, right = a.double().numpy()[:, None], b.double().numpy().T[None]
    of_left, of_right = exponents(left, a.dtype), exponents(right, b.dtype)
    total = np.zeros((len(a), b.size(1)))
    for start in range(0, len(b), terms):
        block = np.s_[..., start : start + terms]
        top = np.maximum(
            (of_left[block] + of_right[block]).max(-1), exponents(total, torch.float32)
        )
        unit = 2.0 ** (np.maximum(top, -300) - bits)
        aligned = np.trunc(left[block] * right[block] / unit[..., None])
        total = (aligned.sum(-1) + np.trunc(total / unit)) * unit
        unit = 2.0 ** (np.frexp(total)[1] - 1 - min(bits, 23))
        total = np.trunc(total / unit) * unit
    return torch.from_numpy(total).float()
