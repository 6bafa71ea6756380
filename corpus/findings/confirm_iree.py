"""Shows each bug of docs/reference/findings.md on IREE's own API, with no part of difftest.

    pip install iree-base-compiler==3.14.0 iree-base-runtime==3.14.0 torch
    python confirm_iree.py [NAME...]

The right result is PyTorch's, which is what the torch dialect means.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from iree import compiler, runtime

NAMES = {
    "uint8": "ui8",
    "int8": "si8",
    "int32": "si32",
    "int64": "si64",
    "float32": "f32",
    "bool": "i1",
}


@dataclass
class Bug:
    op: str
    arguments: list[Any]
    call: Callable[..., Any]
    is_constant: bool = False  # Its first tensor, in f32.


def floats(*elements: object) -> torch.Tensor:
    return torch.tensor(elements, dtype=torch.float32)


def codes(*elements: int) -> torch.Tensor:
    return torch.tensor(elements, dtype=torch.uint8)


BUGS = {
    "unsigned-read-as-signed": Bug("mul.Tensor", [codes(200), floats(1)], torch.mul),
    "unsigned-max-pool": Bug(
        "max_pool2d",
        [codes(255, 0).view(1, 1, 1, 2), [1, 2], [1, 1], [0, 0], [1, 1], False],
        torch.max_pool2d,
    ),
    "unsigned-sum": Bug("sum", [codes(200), None], lambda x, _: x.sum()),
    "bytes-with-a-number-die": Bug("mul.Scalar", [codes(1), 2], torch.mul),
    "negative-factor-folded": Bug("mul.Scalar", [floats(1), -1], torch.mul, is_constant=True),
    "clamp-drops-nan": Bug("clamp", [floats(np.nan), None, 1.0], torch.clamp),
    "maximum-drops-nan": Bug("maximum", [floats(np.nan, 0), floats(0, np.nan)], torch.maximum),
    "quantize-i32-wraps": Bug(
        "quantized_decomposed.quantize_per_tensor",
        [floats(3e9), 1.0, 0, -(2**31), 2**31 - 1, 3],
        lambda x, _scale, _zero_point, low, high, _dtype: x.double().clamp(low, high).int(),
    ),
    "constant-comparison-dies": Bug("ge.Scalar", [floats(1, 0), 1], torch.ge, is_constant=True),
    "empty-product-dies": Bug("mm", [floats([]), floats([]).T], torch.mm),
    "empty-view-dies": Bug("view", [floats(), [0, 1, 1, 1]], torch.Tensor.view),
}


def type_of(x: object) -> str:
    if isinstance(x, torch.Tensor):
        return f"!torch.vtensor<{list(x.shape)},{NAMES[str(x.dtype).removeprefix('torch.')]}>"
    kinds = {bool: "bool", int: "int", float: "float", list: "list<int>", type(None): "none"}
    return f"!torch.{kinds[type(x)]}"


def program_of(bug: Bug, result: torch.Tensor) -> str:
    parameters, lines = [], []
    for i, x in enumerate(bug.arguments):
        if isinstance(x, list):
            lines += [f"%n{i}_{k} = torch.constant.int {item}" for k, item in enumerate(x)]
            items = ", ".join(f"%n{i}_{k}" for k in range(len(x)))
            types = ", ".join(map(type_of, x))
            lines.append(f"%x{i} = torch.prim.ListConstruct {items} : ({types}) -> {type_of(x)}")
        elif not isinstance(x, torch.Tensor):
            lines.append(
                f"%x{i} = torch.constant.{type_of(x)[7:]} {'' if x is None else str(x).lower()}"
            )
        elif bug.is_constant:
            literal = f"dense<{x.tolist()}> : tensor<{len(x)}xf32>"
            lines.append(f"%x{i} = torch.vtensor.literal({literal}) : {type_of(x)}")
        else:
            parameters.append(f"%x{i}: {type_of(x)}")
    operands = ", ".join(f"%x{i}" for i in range(len(bug.arguments)))
    types = ", ".join(map(type_of, bug.arguments))
    name = bug.op if bug.op.startswith("quantized") else f"aten.{bug.op}"
    lines.append(f"%y = torch.{name} {operands} : {types} -> {type_of(result)}")
    lines.append(f"return %y : {type_of(result)}")
    body = "\n".join(lines)
    return f"func.func @main({', '.join(parameters)}) -> {type_of(result)} {{\n{body}\n}}"


def compare(bug: Bug) -> str:
    right = bug.call(*bug.arguments)
    flags = ["--iree-llvmcpu-target-cpu=generic"]
    try:
        module = compiler.compile_str(
            program_of(bug, right), target_backends=["llvm-cpu"], extra_args=flags
        )
    except compiler.CompilerToolError as error:
        status = str(error).partition("Error code: ")[2].split()[0]
        if int(status) >= 0:
            raise
        return f"reproduces: iree-compile dies of signal {-int(status)}"
    tensors = [x.numpy() for x in bug.arguments if isinstance(x, torch.Tensor)]
    main = runtime.load_vm_flatbuffer(module, driver="local-sync").main
    given = main(*([] if bug.is_constant else tensors)).to_host()
    if np.array_equal(given, right.numpy(), equal_nan=True):
        return "does not reproduce"
    return f"reproduces: {given.tolist()}, not {right.tolist()}"


if __name__ == "__main__":
    print("IREE", version("iree-base-compiler"))
    for name in sys.argv[1:] or BUGS:
        print(f"{name}: {compare(BUGS[name])}", flush=True)
