"""`_scaled_mm` as a reference. A kernel stands in for the scales that only a GPU takes."""

import difftest
import pytest
import torch
import torch.nn.functional as F
from conftest import IS_SAMPLE, scaled
from difftest import _program
from float8_kernels import (
    E8M0,
    activations,
    in_blocks,
    plain_dynamic,
    plain_mxfp4,
    plain_mxfp8,
    plain_nvfp4,
    spread,
    unpacked,
)
from test_watch import kernels

Scaling, Swizzle = F.ScalingType, F.SwizzleType
RECIPES = {
    "tensor": (Scaling.TensorWise, Scaling.TensorWise),
    "row": (Scaling.RowWise, Scaling.RowWise),
    "blocks": (Scaling.BlockWise1x128, Scaling.BlockWise128x128),
    "mxfp8": (Scaling.BlockWise1x32, Scaling.BlockWise1x32),
    "mxfp4": (Scaling.BlockWise1x32, Scaling.BlockWise1x32),
    "nvfp4": (Scaling.BlockWise1x16, Scaling.BlockWise1x16),
}
SWIZZLED = ("mxfp8", "mxfp4", "nvfp4")


def swizzled(scales):
    """As cuBLAS has them: in tiles of 128 rows and 4 columns, whose rows are interleaved."""
    rows, columns = scales.shape
    padded = F.pad(scales.view(torch.uint8), (0, -columns % 4, 0, -rows % 128))
    tiles = padded.view(len(padded) // 128, 4, 32, -1, 4)
    return tiles.permute(0, 3, 2, 1, 4).flatten().view(scales.dtype)


def unswizzled(scales, rows, columns):
    tiles = scales.float().view(-(-rows // 128), -1, 32, 4, 4).permute(0, 3, 2, 1, 4)
    return tiles.flatten(0, 2).flatten(1)[:rows, :columns]


def operands(name):
    x, w = activations(40, 512), activations(256, 512)
    if name == "blocks":
        (a, a_scales), (b, b_scales) = in_blocks(x, 1), in_blocks(w, 128)
        return a, b.t(), a_scales.t().contiguous().t(), b_scales.t()
    quantize = {
        "tensor": lambda x: plain_dynamic(x, (0, 1)),
        "row": plain_dynamic,
        "mxfp8": plain_mxfp8,
        "mxfp4": plain_mxfp4,
        "nvfp4": lambda x: plain_nvfp4(x, 1.0),
    }[name]
    (a, a_scales), (b, b_scales) = quantize(x), quantize(w)
    if name in SWIZZLED:
        return a, b.t(), swizzled(a_scales), swizzled(b_scales)
    return a, b.t(), a_scales, b_scales.t()


def product(a, b, a_scales, b_scales):
    def dequantized(codes, scales):
        x = unpacked(codes)
        if scales.dim() == 1:
            scales = unswizzled(scales, len(x), x.size(1) // (32 if scales.dtype == E8M0 else 16))
        return x * spread(scales, len(x) // len(scales), x.size(1) // scales.size(1))

    return (dequantized(a, a_scales) @ dequantized(b.t(), b_scales.t()).t()).bfloat16()


def as_on_a_gpu(a, b, a_scales, b_scales, *_):
    if a.stride(1) != 1 or b.stride(0) != 1:
        raise ValueError("Only multiplication of row-major and column-major matrices is supported")
    return product(a, b, a_scales, b_scales)


def second_form(a, b, a_scales, _recipe, _swizzle, b_scales, *_):
    overall = (a_scales[1] * b_scales[1]).item() if len(a_scales) > 1 else 1
    return as_on_a_gpu(a, b, a_scales[0], b_scales[0]) * overall


@pytest.fixture
def stand_ins():
    with kernels(_scaled_mm=as_on_a_gpu, _scaled_mm_v2=second_form):
        yield


def reference_for(name, form):
    if form == 1:
        return lambda *x: torch._scaled_mm(*x, out_dtype=torch.bfloat16)
    swizzles = [Swizzle.SWIZZLE_32_4_4 if name in SWIZZLED else None] * 2
    of_a, of_b = RECIPES[name]
    return lambda a, b, x, y: F.scaled_mm(a, b, x, of_a, y, of_b, *swizzles)


FORMS = [(name, form) for name in RECIPES for form in (1, 2)]


@pytest.mark.usefixtures("stand_ins")
@pytest.mark.parametrize(("name", "form"), FORMS[::3] if IS_SAMPLE else FORMS)
def test_each_kind_of_scales(name, form):
    args, reference = operands(name), reference_for(name, form)
    result = difftest.check(product, reference, args)
    assert result, result
    assert [op["op"] for op in result.ops if "mm" in op["op"]] == [
        "aten._scaled_mm" + "_v2" * (form == 2)
    ]

    def shifted(a, b, a_scales, b_scales):
        return product(a, b, a_scales.view(torch.uint8).roll(4, 0).view(a_scales.dtype), b_scales)

    wrong = scaled(product, 1.02) if name in ("tensor", "blocks") else shifted
    assert difftest.check(wrong, reference, args).verdict == "diverge"


@pytest.mark.usefixtures("stand_ins")
def test_nvfp4_with_a_scale_for_the_whole_tensor():
    def reference(a, b, x, y, overall):
        recipe, swizzle = [Scaling.BlockWise1x16, Scaling.TensorWise], Swizzle.SWIZZLE_32_4_4
        swizzles = [[swizzle, Swizzle.NO_SWIZZLE]] * 2
        return F.scaled_mm(a, b, [x, overall], recipe, [y, overall], recipe, *swizzles)

    args = *operands("nvfp4"), torch.tensor([0.5])
    difftest.assert_agrees(lambda *x: product(*x[:4]) * x[4].item() ** 2, reference, args)
    assert difftest.check(lambda *x: product(*x[:4]) / 2, reference, args).verdict == "diverge"


@pytest.mark.usefixtures("stand_ins")
@pytest.mark.parametrize("name", ["blocks", "mxfp4"])
def test_watch_keeps_the_strides_that_a_gpu_needs(name):
    args = operands(name)
    with difftest.watch() as result:
        reference_for(name, 1)(*args)
    assert result and len(result.ops) == 1, result


@pytest.mark.usefixtures("stand_ins")
@pytest.mark.parametrize("name", ["row", "mxfp4"])
def test_fuzz_skips_the_strides_that_a_gpu_refuses(name):
    result = difftest.fuzz(product, reference_for(name, 1), operands(name), cases=10)
    assert result, result


def test_with_a_bias_and_into_an_argument():
    def reference(a, b, x, y, bias, out):
        torch._scaled_mm(a, b, x, y, bias, out_dtype=out.dtype, out=out)

    def kernel(a, b, x, y, bias, out):
        out.copy_(a.float() @ b.float() * x * y + bias)

    args = *operands("tensor"), torch.randn(256).bfloat16() * 50, activations(40, 256)
    difftest.assert_agrees(kernel, reference, args)
    assert not difftest.check(lambda *x: kernel(*x[:4], 0, x[5]), reference, args)


def test_it_is_recorded_whole_without_the_program(tmp_path, monkeypatch):
    monkeypatch.setattr(_program, "find", lambda: None)
    difftest.record(tmp_path / "case", product, reference_for("tensor", 1), operands("tensor"))
    text = (tmp_path / "case/case.mlir").read_text()
    assert text.count("torch.operator") == text.count('"torch.aten._scaled_mm"') == 1
