"""A tiny engine on difftest's protocol. Copy it, and put yours in its place.

difftest fuzz --subject 'exec:python3 numpy_engine.py'
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Array = Any


def softmax(self: Array, dim: int, **_: object) -> Array:
    powers = np.exp(self - self.max(axis=dim, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axis=dim, keepdims=True)


# Each takes its arguments under the names that PyTorch gives them.
OPS: dict[str, Callable[..., Array]] = {
    "aten.add.Tensor": lambda self, other, alpha: self + np.float32(alpha) * other,
    "aten.linear": lambda input, weight, bias: input @ weight.T + (0 if bias is None else bias),
    "aten.mm": lambda self, mat2: self @ mat2,
    "aten.mul.Tensor": lambda self, other: self * other,
    "aten.permute": lambda self, dims: self.transpose(dims),
    "aten.relu": lambda self: np.maximum(self, 0),
    "aten.softmax.int": softmax,
    "aten.tanh": lambda self: np.tanh(self),
    "aten.view": lambda self, size: self.reshape(size),
}


# These two stand in for safetensors.numpy's load_file and save_file, in f32 only.
def load_file(path: str) -> dict[str, Array]:
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.frombuffer(data[start:][slice(*x["data_offsets"])], "<f4").reshape(x["shape"])
        for name, x in json.loads(data[8:start]).items()
    }


def save_file(tensors: dict[str, Array], path: str) -> None:
    header, data = {}, b""
    for name, x in tensors.items():
        span = [len(data), len(data) + 4 * x.size]
        header[name] = {"dtype": "F32", "shape": x.shape, "data_offsets": span}
        data += x.astype("<f4").tobytes()
    text = json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)


def run(request: dict[str, Any]) -> None:
    values = load_file(request["tensors"])

    def resolve(argument: object) -> object:
        if not isinstance(argument, dict):
            return argument
        return values[argument["tensor"]] if "tensor" in argument else float(argument["float"])

    for op in request["ops"]:
        arguments = {name: resolve(value) for name, value in op["arguments"].items()}
        values[op["results"][0]] = np.asarray(OPS[op["op"]](**arguments))
    save_file({name: values[name] for name in request["outputs"]}, request["reply"])


def main() -> None:
    np.seterr(all="ignore")  # The fuzzer's data overflows on purpose.
    sys.stdin.readline()
    handshake = {"protocol": 1, "version": np.__version__, "ops": list(OPS), "dtypes": ["f32"]}
    print(json.dumps(handshake), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        reply = {"id": request["id"]}
        try:
            run(request)
        except NotImplementedError as reason:
            reply["unsupported"] = str(reason)
        except Exception as error:
            reply["error"] = repr(error)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
