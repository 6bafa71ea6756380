#!/usr/bin/env python3
"""Pins PyTorch's quantization ops with PyTorch's own results.

The reference composes these ops, and does not call them. Each function of
corpus/pinned/quantization.mlir is one call, or one round trip through a quantized tensor.
"""

from pathlib import Path

import torch
import torch.ao.quantization.fx._decomposed  # Registers the quantized_decomposed ops.
from safetensors.torch import save_file

FOLDER = Path(__file__).resolve().parent.parent / "pinned"
# Each dtype's name in MLIR, and its number as an operand.
DTYPES = {
    torch.uint8: ("ui8", 0),
    torch.int8: ("si8", 1),
    torch.int16: ("si16", 2),
    torch.int32: ("si32", 3),
    torch.int64: ("si64", 4),
    torch.float16: ("f16", 5),
    torch.float32: ("f32", 6),
    torch.float64: ("f64", 7),
    torch.bool: ("i1", 11),
    torch.qint8: ("!torch.qint8", 12),
    torch.quint8: ("!torch.quint8", 13),
    torch.qint32: ("!torch.qint32", 14),
}


def type_of(value: object) -> str:
    if isinstance(value, torch.Tensor):
        return f"!torch.vtensor<[{','.join(map(str, value.shape))}],{DTYPES[value.dtype][0]}>"
    if value is None:
        return "!torch.none"
    return "!torch.float" if isinstance(value, float) else "!torch.int"


class Pins:
    def __init__(self) -> None:
        self.functions: list[str] = []
        self.inputs: dict[str, torch.Tensor] = {}
        self.results: dict[str, torch.Tensor] = {}

    def add(self, op: str, *operands: object, then: str | None = None, **named: object) -> None:
        """`then` is an op that is applied to the result."""
        name = f"{op.split('.')[1]}_{len(self.functions)}"
        arguments, lines = [], []
        uses = [(f"%{name}_{i}", x) for i, x in enumerate([*operands, *named.values()])]
        for use, x in uses:
            if isinstance(x, torch.Tensor):
                arguments.append(f"{use}: {type_of(x)}")
                self.inputs[use[1:]] = x.clone()
            else:
                text = "" if x is None else f" {DTYPES[x][1] if isinstance(x, torch.dtype) else x}"
                lines.append(f"{use} = torch.constant.{type_of(x).removeprefix('!torch.')}{text}")

        for step, call in enumerate([op] if then is None else [op, then]):
            target = torch.ops
            for part in call.split("."):
                target = getattr(target, part)
            made = target(*operands, **named) if step == 0 else target(uses[0][1])
            values = made if isinstance(made, tuple) else (made,)
            results = [(f"%{name}_result_{step}_{i}", y) for i, y in enumerate(values)]
            lines.append(
                f'{names(results)} = torch.operator "torch.{call}"({names(uses)})'
                f" : ({types(uses)}) -> ({types(results)})"
            )
            uses = results
        self.results |= {use[1:]: y.contiguous() for use, y in results}
        body = "".join(f"  {line}\n" for line in [*lines, f"return {names(uses)} : {types(uses)}"])
        self.functions.append(
            f"func.func @{name}({', '.join(arguments)}) -> ({types(uses)}) {{\n{body}}}\n"
        )


def names(values: list[tuple[str, object]]) -> str:
    return ", ".join(name for name, _ in values)


def types(values: list[tuple[str, object]]) -> str:
    return ", ".join(type_of(value) for _, value in values)


def pin(pins: Pins) -> None:
    # The first row lies on ties for a scale of 1/2, and saturates at both ends.
    x = torch.randn(3, 8) * 3
    x[0] = torch.tensor([-300, -1.25, -0.75, -0.25, 0.25, 0.75, 1.25, 300])
    scales = torch.tensor([0.5, 0.013, 0.1])
    zero_points = torch.tensor([3, -20, 0])
    codes = torch.randint(-128, 128, (3, 8), dtype=torch.int8)
    int8 = (-128, 127, torch.int8)
    uint8 = (0, 255, torch.uint8)
    int4 = (-8, 7, torch.int8)

    to_codes = "quantized_decomposed.quantize_per_"
    from_codes = "quantized_decomposed.dequantize_per_"
    pins.add(to_codes + "tensor", x, 0.5, 3, *int8)
    pins.add(to_codes + "tensor", x, 0.031, 255, *uint8)
    pins.add(to_codes + "tensor", x.half(), 0.5, 0, *int4)
    pins.add(to_codes + "tensor", x, 0.001, -7, -(2**15), 2**15 - 1, torch.int16)
    pins.add(to_codes + "tensor.tensor", x, torch.tensor(0.5), torch.tensor(3), *int8)
    pins.add(to_codes + "channel", x, scales, zero_points, 0, *int8)
    pins.add(to_codes + "channel", x.T.contiguous(), scales.double(), zero_points, 1, *int8)
    pins.add(from_codes + "tensor", codes, 0.031, 127, *int8)
    pins.add(
        from_codes + "tensor", codes.view(torch.uint8), 0.25, 200, *uint8, out_dtype=torch.half
    )
    pins.add(from_codes + "tensor.tensor", codes, torch.tensor(0.031), torch.tensor(-5), *int8)
    pins.add(from_codes + "channel", codes, scales, zero_points, 0, *int8)
    pins.add(from_codes + "channel", codes, scales.double(), None, 0, *int8)
    group_scales = torch.tensor([[0.5, 0.5], [0.7, 1.1], [0.3, 0.9]])
    group_zero_points = torch.tensor([[1, -3], [0, 2], [-8, 7]], dtype=torch.int8)
    groups = (group_scales, group_zero_points, *int4, 4)
    pins.add(to_codes + "channel_group", x, *groups)
    pins.add(from_codes + "channel_group", codes // 16, *groups, torch.float32)

    for suffix in ("", "_cachemask"):
        pins.add("aten.fake_quantize_per_tensor_affine" + suffix, x, 0.5, 3, -8, 7)
        per_channel = (scales, zero_points.int(), 0, -128, 127)
        pins.add("aten.fake_quantize_per_channel_affine" + suffix, x, *per_channel)
    tensors = (torch.tensor([0.031]), torch.tensor([9], dtype=torch.int32))
    pins.add("aten.fake_quantize_per_tensor_affine.tensor_qparams", x, *tensors, 0, 255)

    for then in ("aten.int_repr", "aten.dequantize.self"):
        for dtype in (torch.qint8, torch.quint8, torch.qint32):
            pins.add("aten.quantize_per_tensor", x, 0.5, 3, dtype, then=then)
        pins.add("aten.quantize_per_channel", x, scales, zero_points, 0, torch.qint8, then=then)
    tensors = (torch.tensor(0.5), torch.tensor(3))
    pins.add(
        "aten.quantize_per_tensor.tensor_qparams", x, *tensors, torch.qint8, then="aten.int_repr"
    )
    real = "aten.dequantize.self"
    pins.add("aten._make_per_tensor_quantized_tensor", codes, 0.031, -100, then=real)
    pins.add(
        "aten._make_per_channel_quantized_tensor", codes, scales.double(), zero_points, 0, then=real
    )


def main() -> None:
    torch.manual_seed(0)
    pins = Pins()
    pin(pins)
    (FOLDER / "quantization.mlir").write_text("\n".join(pins.functions))
    save_file(pins.inputs, FOLDER / "quantization.inputs.safetensors")
    save_file(pins.results, FOLDER / "quantization.results.safetensors")
    print(f"{len(pins.functions)} functions")


if __name__ == "__main__":
    main()
