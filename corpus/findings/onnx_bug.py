"""What the scripts for engines that read ONNX have in common.

The right result is that of ONNX's reference evaluator, on a model that ONNX's checker has passed.
"""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

# From a model's bytes and its inputs to its first output.
Engine = Callable[[bytes, dict[str, np.ndarray]], np.ndarray]


@dataclass
class Bug:
    graph: str  # In ONNX's text syntax.
    inputs: list[Any]
    opset: int = 21
    right: Any = None  # Where the evaluator lacks the op.
    rtol: float = 1e-3
    needs: str = ""  # A flag of the processor's, as Linux names it.


def compare(bug: Bug, engine: Engine) -> str:
    if bug.needs and bug.needs not in Path("/proc/cpuinfo").read_text():
        return f"needs a processor with {bug.needs}"
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {bug.opset}, "com.microsoft" : 1]> main {bug.graph}'
    )
    for weight in model.graph.initializer:  # As bytes, which is how exporters write them.
        weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight), weight.name))
    onnx.checker.check_model(model, full_check=True)
    feeds = {}
    for port, elements in zip(model.graph.input, bug.inputs, strict=True):
        declared = port.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        shape = [size.dim_value for size in declared.shape.dim]
        feeds[port.name] = np.array(elements, dtype).reshape(shape)
    right = bug.right
    if right is None:
        right = ReferenceEvaluator(model).run(None, feeds)[0]
    right = np.asarray(right)

    try:
        given = engine(model.SerializeToString(), feeds)
    except Exception as error:
        return "reproduces: it fails with ..." + " ".join(str(error).split())[-90:]
    is_alike = given.shape == right.shape and np.allclose(given, right, bug.rtol, 0, equal_nan=True)
    if is_alike and (given.dtype.kind == "f" or (given == right).all()):
        return "does not reproduce"
    shown = [f"{x.ravel()[:4].tolist()} of shape {list(x.shape)}" for x in (given, right)]
    return f"reproduces: {shown[0]}, not {shown[1]}"


def confirm(title: str, bugs: dict[str, Bug], engine: Engine) -> None:
    if len(sys.argv) == 2:
        print(compare(bugs[sys.argv[1]], engine))
        return
    print(title)
    for name in sys.argv[1:] or bugs:  # Each in a process of its own, since some end it.
        command = [sys.executable, sys.argv[0], name]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        died = f"reproduces: it dies of signal {-done.returncode}"
        print(f"{name}: {died if done.returncode < 0 else done.stdout.strip()}", flush=True)
