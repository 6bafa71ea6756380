"""What the adapters that are built into difftest have in common: the protocol and its files."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

Message = dict[str, Any]


class Raw(NamedTuple):
    """A tensor as safetensors has it."""

    dtype: str
    shape: list[int]
    data: bytes


def read_tensors(path: str) -> dict[str, Raw]:
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    tensors = {}
    for name, entry in json.loads(data[8:start]).items():
        begin, end = entry["data_offsets"]
        tensors[name] = Raw(entry["dtype"], entry["shape"], data[start + begin : start + end])
    return tensors


def write_tensors(path: str, tensors: dict[str, Raw]) -> None:
    header, offset = {}, 0
    for name, (dtype, shape, data) in tensors.items():
        header[name] = {
            "dtype": dtype,
            "shape": shape,
            "data_offsets": [offset, offset + len(data)],
        }
        offset += len(data)
    text = json.dumps(header).encode()
    with Path(path).open("wb") as file:
        file.writelines(
            [len(text).to_bytes(8, "little"), text, *(x.data for x in tensors.values())]
        )


def ask_to_install(missing: ImportError, packages: str) -> NoReturn:
    sys.exit(
        f"{sys.executable} lacks {missing.name}: pip install {packages}, "
        "or set DIFFTEST_PYTHON to a Python that has that"
    )


def serve(handshake: Message, answer: Callable[[Message], Message]) -> None:
    sys.stdin.readline()
    print(json.dumps({"protocol": 1, **handshake}), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps({"id": request["id"], **answer(request)}), flush=True)
