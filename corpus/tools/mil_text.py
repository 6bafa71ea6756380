"""Writes coremltools' programs as a compiled Core ML folder, which otherwise takes a Mac."""

import shutil
from pathlib import Path

import numpy as np
from coremltools.converters.mil.mil import Function, Operation, Var, types
from coremltools.libmilstoragepython import _BlobStorageWriter

BLOB = "weights/weight.bin"
# Apple's compiler too leaves shorter constants in the text.
LEAST_BLOB_SIZE = 4
BLOB_TYPES = {"fp16", "fp32", "int4", "int8", "int32", "uint1", "uint2", "uint4", "uint8"}


def dtype_name(var: Var) -> str:
    name = str(types.builtin_to_string(var.dtype))
    return "string" if name == "str" else name


def name_of(var: Var) -> str:
    return f"var_{var.name}" if var.name[0].isdigit() else str(var.name)


def type_text(var: Var) -> str:
    if var.rank == 0:
        return dtype_name(var)
    sizes = ", ".join(
        str(size) if isinstance(size, int | np.integer) else "?" for size in var.shape
    )
    return f"tensor<{dtype_name(var)}, [{sizes}]>"


def elements_text(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(elements_text, value))}]"
    if isinstance(value, str):
        return f'"{value}"'
    return str(value).lower()


class Writer:
    def __init__(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        (folder / BLOB).parent.mkdir(parents=True)
        self.folder = folder
        self.blob = _BlobStorageWriter(str(folder / BLOB))
        self.lines = ["program(1.3)", "{"]

    def value_text(self, var: Var) -> str:
        value = np.asarray(var.val)
        dtype = dtype_name(var)
        if value.size < LEAST_BLOB_SIZE or dtype not in BLOB_TYPES:
            return f"{type_text(var)}({elements_text(value.tolist())})"
        flat = value.flatten().view(np.uint16) if dtype == "fp16" else value.flatten()
        offset = getattr(self.blob, f"write_{'float' if dtype == 'fp32' else dtype}_data")(flat)
        reference = f'BLOBFILE(path = string("@model_path/{BLOB}"), offset = uint64({offset}))'
        return f"{type_text(var)}({reference})"

    def statement(self, op: Operation) -> str:
        results = ", ".join(f"{type_text(var)} {name_of(var)}" for var in op.outputs)
        if op.op_type == "const":
            return f"{results} = const()[val = {self.value_text(op.outputs[0])}];"
        arguments = ", ".join(
            f"{name} = {name_of(given)}"
            if isinstance(given, Var)
            else f"{name} = ({', '.join(map(name_of, given))})"
            for name, given in sorted(op.inputs.items())
        )
        return f"{results} = {op.op_type}({arguments});"

    def add(self, name: str, function: Function) -> None:
        arguments = ", ".join(
            f"{type_text(var)} {name_of(var)}" for var in function.inputs.values()
        )
        self.lines.append(f"    func {name}<{function.opset_version.name.lower()}>({arguments}) {{")
        self.lines += [f"        {self.statement(op)}" for op in function.operations]
        self.lines.append(f"    }} -> ({', '.join(map(name_of, function.outputs))});")

    def close(self) -> None:
        del self.blob  # It writes its header as it goes out of scope.
        (self.folder / "model.mil").write_text("\n".join([*self.lines, "}", ""]))
