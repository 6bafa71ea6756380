#!/usr/bin/env python3
"""Pins the meaning of each MIL op with values that difftest did not compute.

Both sides could misread MIL in the same way. So each function of corpus/pinned/ops.mlmodelc comes
with its results: from coremltools, which evaluates most ops on constants; or from the PyTorch
module that coremltools converted into it.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import coremltools as ct
import numpy as np
import torch
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import Function, types
from mil_text import Writer
from numpy.typing import ArrayLike, DTypeLike, NDArray
from safetensors.numpy import save_file
from torch import nn
from torch.nn import functional

FOLDER = Path(__file__).resolve().parent.parent / "pinned"
IOS16, IOS18 = ct.target.iOS16, ct.target.iOS18
RANDOM = np.random.default_rng(0)
Array: TypeAlias = NDArray[Any]


def floats(*shape: int) -> Array:
    return RANDOM.normal(0, 2, shape).astype(np.float32)


def positive(*shape: int) -> Array:
    return np.abs(floats(*shape)) + np.float32(0.1)


def whole(dtype: DTypeLike, low: int, high: int, *shape: int) -> Array:
    return RANDOM.integers(low, high, shape, endpoint=True).astype(dtype)


def listed(results: object) -> list[Any]:
    return list(results) if isinstance(results, list | tuple) else [results]


class Pins:
    def __init__(self) -> None:
        self.writer = Writer(FOLDER / "ops.mlmodelc")
        self.inputs: dict[str, Any] = {}
        self.results: dict[str, Any] = {}
        self.count = 0

    def add(self, op: str, function: Function, inputs: list[Any], results: list[Any]) -> None:
        self.count += 1
        name = f"{op}_{self.count}"
        for i, (var, value) in enumerate(zip(function.inputs.values(), inputs, strict=True)):
            var.name = f"{name}_input_{i}"
            self.inputs[var.name] = np.ascontiguousarray(value)
        for i, (var, value) in enumerate(zip(function.outputs, results, strict=True)):
            var.name = f"{name}_result_{i}"
            dtype = np.dtype(types.nptype_from_builtin(var.dtype)).type
            self.results[var.name] = np.array(value, dtype=dtype, order="C")
        self.writer.add(name, function)

    def evaluate(self, op: str, opset: ct.target = IOS18, **arguments: ArrayLike) -> None:
        """Its `x` becomes the function's input. The other arguments stay constants."""

        def build(specs: dict[str, Any]) -> Function:
            with Function(specs, opset_version=opset) as function:
                function.set_outputs(listed(getattr(mb, op)(**{**arguments, **function.inputs})))
            return function

        outputs = build({}).outputs
        if op.startswith("constexpr_"):
            results = listed(outputs[0].op.materialized_val_inference())
        elif op == "dequantize":
            results = [outputs[0].op.materialized_val_inference()]
        else:
            results = [var.val for var in outputs]
        if any(result is None for result in results):
            raise ValueError(f"coremltools does not evaluate {op}")
        fed: dict[str, Array] = {
            name: arguments[name] for name in ("x", "input") if name in arguments
        }
        specs = {
            name: mb.placeholder(value.shape, types.numpy_type_to_builtin_type(value.dtype))
            for name, value in fed.items()
        }
        self.add(op, build(specs), list(fed.values()), results)

    def convert(self, op: str, compute: Callable[..., Any], *inputs: Array) -> None:
        tensors = tuple(map(torch.from_numpy, inputs))
        program = ct.convert(
            torch.jit.trace(compute, tensors),
            inputs=[ct.TensorType(shape=value.shape) for value in inputs],
            convert_to="milinternal",
            compute_precision=ct.precision.FLOAT32,
            minimum_deployment_target=IOS18,
        )
        function = program.functions["main"]
        if not function.find_ops(op_type=op):
            raise ValueError(f"the converter wrote no {op}:\n{program}")
        self.add(op, function, list(inputs), [y.numpy() for y in listed(compute(*tensors))])

    def state(self, op: str, compute: Callable[[Any], Any], x: Array, **arguments: object) -> None:
        """For forms that the converter never writes. PyTorch gives the values."""
        with Function({"x": mb.placeholder(x.shape)}, opset_version=IOS18) as function:
            function.set_outputs([getattr(mb, op)(x=function.inputs["x"], **arguments)])
        self.add(op, function, [x], [compute(torch.from_numpy(x)).numpy()])


class Lstm(nn.LSTM):
    def forward(
        self, x: torch.Tensor, h: torch.Tensor, c: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        output, state = super().forward(x, (h, c))
        return output, *state


def pin_elementwise(pins: Pins) -> None:
    ties = np.float32([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 2.3, -2.7])
    for op in ("abs", "exp", "identity", "relu", "sigmoid", "square", "tanh"):
        pins.evaluate(op, x=floats(2, 5))
    for op in ("ceil", "floor", "round"):
        pins.evaluate(op, x=ties)
    pins.evaluate("sqrt", x=positive(6))
    for op in ("inverse", "rsqrt"):
        pins.evaluate(op, x=positive(6) / 1000)
        pins.evaluate(op, x=positive(6), epsilon=0.5)
    pins.evaluate("log", x=positive(6))
    pins.convert("silu", nn.SiLU(), floats(2, 5))
    pins.evaluate("clip", x=floats(9), alpha=-1.0, beta=0.5)
    pins.evaluate("cast", x=ties, dtype="int32")
    pins.evaluate("cast", x=floats(7), dtype="fp16")
    for op in ("add", "sub", "mul", "real_div", "floor_div", "maximum", "minimum"):
        pins.evaluate(op, x=floats(2, 1, 3), y=floats(4, 1))
    pins.evaluate("floor_div", x=np.int32([7, -7, 7, -7, 6]), y=np.int32([2, 2, -2, -2, 3]))
    pins.evaluate("pow", x=floats(5), y=2.0)
    pins.evaluate("pow", x=positive(5), y=floats(5))
    for op in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"):
        pins.evaluate(op, x=np.float32([1, 2, 3]), y=2.0)
    flags = np.array([False, False, True, True])
    pins.evaluate("logical_not", x=flags)
    for op in ("logical_and", "logical_or"):
        pins.evaluate(op, x=flags, y=flags[[0, 2, 0, 2]])
    pins.evaluate("select", cond=flags, a=floats(2, 4), b=floats(1))


def pin_tensors(pins: Pins) -> None:
    x = floats(2, 3, 5)
    on, off = True, False
    for bounds in (
        {"begin": [0, 1, -4], "end": [2, 9, -1]},
        {"begin": [1, 2, 1], "end": [0, 0, 5], "stride": [1, 1, 2], "end_mask": [on, on, off]},
        {"begin": [1, 2, 3], "end": [2, 3, 0], "stride": [1, 1, -2], "begin_mask": [on, off, off]},
        {"begin": [0, -1, 9], "end": [2, 0, 0], "stride": [1, -1, -1], "end_mask": [off, on, on]},
        {"begin": [-1, 0, 2], "end": [0, 2, 9], "squeeze_mask": [on, off, on]},
    ):
        pins.evaluate("slice_by_index", x=x, **bounds)
    pins.evaluate("concat", values=[floats(2, 3), floats(2, 1)], axis=-1)
    # Its evaluation ignores `interleave`, so this is the example in its documentation.
    rows = np.arange(1, 13, dtype=np.float32).reshape(6, 2)
    with Function({}, opset_version=IOS18) as function:
        function.set_outputs([mb.concat(values=[rows[:3], rows[3:]], axis=0, interleave=True)])
    pins.add("concat", function, [], [rows[[0, 3, 1, 4, 2, 5]]])
    pins.evaluate("stack", values=[floats(2, 3), floats(2, 3)], axis=-1)
    pins.evaluate("split", x=floats(2, 6), num_splits=3, axis=1)
    pins.evaluate("split", x=x, split_sizes=[1, 4], axis=-1)
    for shape in ([5, -1], [3, 2, 0], [-1, 0], [0, 0, 0, 0]):
        pins.evaluate("reshape", x=x, shape=shape)
    pins.evaluate("transpose", x=x, perm=[-1, 0, 1])
    pins.evaluate("expand_dims", x=x, axes=[-1, 1])
    pins.evaluate("squeeze", x=floats(1, 3, 1))
    pins.evaluate("squeeze", x=floats(1, 3, 1), axes=[-1])
    pins.evaluate("pad", x=x, pad=[0, 1, 2, 3], mode="constant", constant_val=7.0)
    for mode in ("reflect", "replicate"):
        pins.evaluate("pad", x=x, pad=[2, 1, 0, 3], mode=mode)
    pins.evaluate("tile", x=floats(2, 3), reps=[2, 3])
    pins.evaluate("gather", x=x, indices=[[2, 0], [1, 1]], axis=1)
    pins.evaluate("gather", IOS16, x=x, indices=[-1, 0], axis=-1)
    pins.evaluate("gather_along_axis", x=x, indices=whole(np.int32, 0, 2, 2, 4, 5), axis=1)
    pins.evaluate("shape", x=x)
    pins.evaluate("range_1d", start=7, end=-2, step=-3)


def pin_layers(pins: Pins) -> None:
    x = floats(2, 3, 5)
    pins.evaluate("linear", x=x, weight=floats(4, 5), bias=floats(4))
    pins.evaluate("matmul", x=x, y=floats(5, 4))
    pins.evaluate("matmul", x=x, y=floats(2, 4, 3), transpose_x=True, transpose_y=True)
    pins.evaluate(
        "einsum", values=[floats(2, 3, 2, 4), floats(2, 4, 2, 5)], equation="bchk,bkhq->bchq"
    )
    pins.evaluate("einsum", values=[floats(3, 2, 4), floats(4, 2, 5)], equation="chw,whr->chr")
    for op in ("reduce_max", "reduce_mean", "reduce_sum"):
        pins.evaluate(op, x=x, axes=[0, -1], keep_dims=True)
        pins.evaluate(op, x=x)
    pins.evaluate("reduce_argmax", x=x, axis=1, keep_dims=True)
    pins.evaluate("reduce_argmin", x=x)
    pins.evaluate("topk", x=x, k=3)
    pins.evaluate("topk", x=x, k=2, axis=1, ascending=True)
    pins.evaluate("softmax", x=x, axis=1)
    pins.evaluate(
        "layer_norm", x=x, axes=[1, 2], gamma=floats(3, 5), beta=floats(3, 5), epsilon=0.1
    )
    pins.evaluate("layer_norm", x=x, axes=[1])
    pins.convert("lstm", Lstm(3, 4).eval(), floats(3, 2, 3), floats(1, 2, 4), floats(1, 2, 4))


def pin_images(pins: Pins) -> None:
    x = floats(1, 4, 6, 7)
    for conv in (
        nn.Conv2d(4, 6, (3, 2), stride=(2, 1), padding=(2, 1), dilation=(1, 2), groups=2),
        nn.Conv2d(4, 4, 3, padding=1, groups=4, bias=False),
        nn.Conv2d(4, 2, (2, 4), padding="same"),
        nn.Sequential(nn.ZeroPad2d((0, 1, 2, 0)), nn.Conv2d(4, 2, 3, stride=2)),
    ):
        pins.convert("conv", conv.eval(), x)
    pins.convert("conv", nn.Conv1d(3, 2, 3, stride=2, padding=1).eval(), floats(2, 3, 8))
    pins.convert("max_pool", nn.MaxPool2d((3, 2), (2, 3), (1, 0)), x)
    pins.convert("max_pool", nn.MaxPool2d(3, 2, 1, ceil_mode=True), x)
    pins.convert("max_pool", nn.MaxPool1d(2), floats(2, 3, 7))
    for counts_padding in (False, True):
        pins.convert("avg_pool", nn.AvgPool2d(3, 2, 1, count_include_pad=counts_padding), x)
    pins.convert("avg_pool", nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False), x)
    for scale in (2, (3, 2)):
        pins.convert("upsample_nearest_neighbor", nn.Upsample(scale_factor=scale), x)
        for corners in (False, True):
            bilinear = nn.Upsample(scale_factor=scale, mode="bilinear", align_corners=corners)
            pins.convert("upsample_bilinear", bilinear, x)
    resize = functools.partial(functional.interpolate, size=(9, 10), mode="bilinear")
    pins.state(
        "upsample_bilinear",
        resize,
        x,
        scale_factor_height=1.5,
        scale_factor_width=1.5,
        align_corners=False,
    )

    weight = floats(2, 4, 3, 2)
    pins.state(
        "conv",
        lambda x: functional.conv2d(
            functional.pad(x, (1, 0, 1, 0)), torch.tensor(weight), stride=2
        ),
        x,
        weight=weight,
        strides=[2, 2],
        pad_type="same_lower",
    )
    window = {"kernel_sizes": [2, 2], "strides": [2, 2], "pad_type": "same"}
    pins.state("max_pool", nn.MaxPool2d(2, ceil_mode=True), x, **window)
    pins.state(
        "avg_pool", nn.AvgPool2d(2, ceil_mode=True), x, **window, exclude_padding_from_average=True
    )
    pins.state("avg_pool", nn.Sequential(nn.ZeroPad2d((0, 1, 0, 0)), nn.AvgPool2d(2)), x, **window)


def pin_compression(pins: Pins) -> None:
    ties = np.float32([[-200, -1.25, -0.75, -0.25], [0.25, 0.75, 1.25, 200]])
    pins.evaluate("quantize", input=ties, scale=0.5, zero_point=np.int8(3), output_dtype="int8")
    pins.evaluate(
        "quantize",
        input=floats(2, 3),
        scale=positive(3) / 50,
        zero_point=np.uint8([0, 128, 200]),
        axis=-1,
        output_dtype="uint8",
    )
    codes = whole(np.int8, -128, 127, 4, 6)
    pins.evaluate("dequantize", input=codes, scale=positive(4), zero_point=codes[:, 0], axis=0)
    pins.evaluate("dequantize", input=codes.view(np.uint8), scale=np.float16(0.013))
    for dtype in (np.float16, np.float32):
        scale = positive(6).astype(dtype)
        pins.evaluate(
            "constexpr_affine_dequantize",
            IOS16,
            quantized_data=codes,
            zero_point=codes[0],
            scale=scale,
            axis=1,
        )
    pins.evaluate(
        "constexpr_cast", IOS16, source_val=floats(5).astype(np.float16), output_dtype="fp32"
    )
    for bits in (1, 2, 4, 6, 8):
        packed = whole(np.uint8, 0, 255, (15 * bits + 7) // 8)
        pins.evaluate(
            "constexpr_lut_to_dense",
            IOS16,
            indices=packed,
            lut=floats(1 << bits),
            shape=np.uint32([3, 5]),
        )
    pins.evaluate(
        "constexpr_sparse_to_dense",
        IOS16,
        mask=np.uint8([0b10010001, 0b10]),
        nonzero_data=floats(4),
        shape=np.uint32([2, 5]),
    )

    int4, uint1, uint2, uint4 = (
        types.np_int4_dtype,
        types.np_uint1_dtype,
        types.np_uint2_dtype,
        types.np_uint4_dtype,
    )
    blocks = {"scale": positive(2, 3).astype(np.float16), "offset": whole(int4, -8, 7, 2, 3)}
    pins.evaluate("constexpr_blockwise_shift_scale", data=whole(int4, -8, 7, 4, 6), **blocks)
    pins.evaluate(
        "constexpr_blockwise_shift_scale",
        data=whole(uint4, 0, 15, 3, 5),
        scale=positive(3, 1),
        offset=floats(3, 1),
    )
    pins.evaluate(
        "constexpr_lut_to_dense", indices=whole(uint2, 0, 3, 4, 6), lut=floats(2, 3, 4, 1)
    )
    pins.evaluate(
        "constexpr_lut_to_dense",
        indices=whole(uint2, 0, 3, 4, 3),
        lut=floats(2, 1, 4, 2),
        vector_axis=0,
    )
    mask = whole(uint1, 0, 1, 4, 6)
    count = int(mask.sum())
    pins.evaluate("constexpr_sparse_to_dense", mask=mask, nonzero_data=floats(count))
    pins.evaluate(
        "constexpr_sparse_blockwise_shift_scale",
        data_mask=mask,
        nonzero_data=whole(int4, -8, 7, count),
        **blocks,
    )
    pins.evaluate(
        "constexpr_lut_to_sparse",
        indices_mask=mask,
        indices_nonzero_data=whole(uint2, 0, 3, count),
        lut=floats(1, 2, 4, 2),
        vector_axis=1,
    )


def main() -> None:
    torch.manual_seed(0)
    pins = Pins()
    with torch.no_grad():
        for pin in (pin_elementwise, pin_tensors, pin_layers, pin_images, pin_compression):
            pin(pins)
    pins.writer.close()
    save_file(pins.inputs, FOLDER / "ops.inputs.safetensors")
    save_file(pins.results, FOLDER / "ops.results.safetensors")
    print(f"{pins.count} functions")


if __name__ == "__main__":
    main()
