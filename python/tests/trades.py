"""Right kernels that trade accuracy for speed, and small faults that such a trade could hide."""

import torch
import torch.nn.functional as F


def cut(x, bits, bias):
    last = 1 << (23 - bits)
    return ((x.contiguous().view(torch.int32) + int(bias * last)) & -last).view(torch.float32)


ROUNDINGS = {
    "f16": lambda x: x.half().float(),
    "bf16": lambda x: x.bfloat16().float(),
    "tf32": lambda x: cut(x, 10, 0.5),
    "truncated tf32": lambda x: cut(x, 10, 0),
    "truncated bf16": lambda x: cut(x, 7, 0),
}


def mlp(x, a, b, c, product=torch.matmul, act=F.gelu):
    h = F.layer_norm(x, x.shape[-1:])
    return product(act(product(h, a)), b) + product(x, c)


def attention(q, k, v, product=torch.matmul):
    return product((product(q, k.mT) / 8).softmax(-1), v)


def single(x, w, product=torch.matmul):
    return product(x, w)


def inputs_of(model, dtype=torch.float32):
    shapes = {
        mlp: [(64, 128), (128, 512), (512, 128), (128, 128)],
        attention: [(4, 96, 64)] * 3,
        single: [(64, 512), (512, 96)],
    }[model]
    scales = [1] + [1 if model is attention else shape[0] ** -0.5 for shape in shapes[1:]]
    return tuple(
        (torch.randn(x) * scale).to(dtype) for x, scale in zip(shapes, scales, strict=True)
    )


def with_inputs(model, narrow):
    return lambda *xs: model(*xs, product=lambda a, b: narrow(a) @ narrow(b))


def run_in(model, dtype):
    return lambda *xs: model(*(x.to(dtype) for x in xs)).to(xs[0].dtype)


def summed_in(model, dtype, block):
    def product(a, b):
        total = 0
        for left, right in zip(a.split(block, -1), b.split(block, -2), strict=True):
            total = (total + left.float() @ right.float()).to(dtype)
        return total.to(a.dtype)

    return lambda *xs: model(*xs, product=product)


def noisy(model, size, is_relative):
    def run(*xs):
        y = model(*(x.float() for x in xs))
        noise = torch.randn(y.shape, generator=torch.Generator().manual_seed(1))
        return (y + size * noise * (y if is_relative else y.std())).to(xs[0].dtype)

    return run


def spoilt(model, spoil):
    """Its first product is wrong."""

    def run(*xs):
        calls = []

        def product(a, b):
            calls.append(None)
            return spoil(a, b) if len(calls) == 1 else a @ b

        return model(*(x.float() for x in xs), product=product).to(xs[0].dtype)

    return run
