"""Python source for values: literals where they have one, and imports for what has a name."""

import base64
import ctypes
import dataclasses
import enum
import functools
import inspect
import math
import sys
import types
import zlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _narrow, _trees
from .._pair import title_of
from .._tensors import snapshot

_LISTED = 64  # A tensor with more elements is packed.


def unpacked(text: str, dtype: torch.dtype, shape: tuple[int, ...]) -> torch.Tensor:
    data = bytearray(zlib.decompress(base64.b64decode(text)))
    return torch.frombuffer(data, dtype=dtype).view(shape)


def built(kind: type, fields: dict[str, object]) -> object:
    x: object = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(x, name, value)
    return x


@dataclasses.dataclass
class Code:
    """An expression that stands for a tensor."""

    text: str
    __dlpack__ = None  # So that an object which holds it is looked into, as it was before.


class Source:
    """It gathers what its expressions need."""

    def __init__(self) -> None:
        self.imports = {"import difftest", "import torch"}
        self.helpers: dict[str, str] = {}
        self.blanks: dict[str, str] = {}  # What the user has to fill in, by its variable.

    def call(self, helper: Callable[..., Any], *words: str, **keywords: object) -> str:
        """Of a function whose source is printed too."""
        self.helpers[helper.__name__] = inspect.getsource(helper)
        given = [f"{key}={self.of(x, key)}" for key, x in keywords.items()]
        return f"{helper.__name__}({', '.join([*words, *given])})"

    def of(self, x: Any, name: str) -> str:
        """`name` is for the variable that stands in, if it cannot be written."""
        if isinstance(x, Code):
            return x.text
        if isinstance(x, Tensor):
            return self._tensor(x)
        if isinstance(x, enum.Enum):
            return f"{self.of(type(x), name)}.{x.name}"
        if isinstance(x, float) and not math.isfinite(x):
            return f'float("{x}")'
        if type(x) in (int, float, bool, complex, str, bytes, slice, torch.dtype, type(None)):
            return repr(x)
        if isinstance(x, torch.device):
            return f'torch.device("{x}")'
        return self._composite(x, name) or self._imported(x) or self._blank(x, name)

    def _composite(self, x: Any, name: str) -> str | None:
        def listed(items: Any) -> list[str]:
            return [self.of(item, f"{name}_{i}") for i, item in enumerate(items)]

        def named(items: dict[str, Any]) -> list[str]:
            return [f"{key}={self.of(item, f'{name}_{key}')}" for key, item in items.items()]

        if type(x) is list:
            return f"[{', '.join(listed(x))}]"
        if type(x) in (tuple, torch.Size):
            return f"({', '.join(listed(x))}{',' * (len(x) == 1)})"
        if isinstance(x, dict):
            pairs = zip(listed(x), listed(x.values()), strict=True)
            return "{" + ", ".join(f"{key}: {item}" for key, item in pairs) + "}"
        if isinstance(x, functools.partial):
            self.imports.add("import functools")
            parts = [self.of(x.func, name), *listed(x.args), *named(x.keywords)]
            return f"functools.partial({', '.join(parts)})"
        is_record = dataclasses.is_dataclass(x) or isinstance(x, types.SimpleNamespace)
        if isinstance(x, tuple) or (is_record and not isinstance(x, type)):
            parts = listed(x) if isinstance(x, tuple) else named(_trees.fields(x))
            return f"{self.of(type(x), f'{name}_type')}({', '.join(parts)})"
        if not callable(x) and _trees.holds_array(_trees.fields(x)):
            return self.call(built, self.of(type(x), f"{name}_type"), fields=_trees.fields(x))
        return None

    def _imported(self, x: Any) -> str | None:
        """Only if that name gives this very object."""
        own = getattr(x, "__module__", None)
        for name in ("torch", "torch.nn.functional", own):
            module = sys.modules.get(name or "__main__")
            if module is None or name in (None, "__main__"):
                continue
            if found := [key for key, y in list(vars(module).items()) if y is x]:
                self.imports.add(f"import {name}")
                return f"{name}.{found[0]}"
        return None

    def _blank(self, x: object, name: str) -> str:
        code = getattr(x, "__code__", None)
        place = f" at {code.co_filename}:{code.co_firstlineno}" if code else ""
        self.blanks[name] = f"{title_of(x)}{place}"
        return name

    def _tensor(self, x: Tensor) -> str:
        x, shape = snapshot(x), tuple(x.shape)
        if x.numel() == 0:
            return f"torch.empty({shape}, dtype={x.dtype})"
        has_literals = not x.is_complex() and x.dtype != _narrow.PACKED
        if has_literals and (x == x.flatten()[0]).all():
            return f"torch.full({shape}, {self.of(x.flatten()[0].item(), '')}, dtype={x.dtype})"
        if x.numel() <= _LISTED and has_literals:
            return f"torch.tensor({self.of(x.tolist(), '')}, dtype={x.dtype})"
        self.imports |= {"import base64", "import zlib"}
        data = ctypes.string_at(x.data_ptr(), x.nbytes)
        text = base64.b64encode(zlib.compress(data)).decode()
        return self.call(unpacked, f'"{text}"', dtype=x.dtype, shape=shape)
