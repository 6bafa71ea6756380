"""Where in the user's Python an op comes from."""

import contextlib
import linecache
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import NamedTuple

import torch

_LIBRARIES = (f"{Path(torch.__file__).parent}/", f"{Path(__file__).parent}/", contextlib.__file__)


class Origin(NamedTuple):
    file: str = ""
    line: int = 0
    module: str = ""

    @property
    def place(self) -> str:
        return f"{Path(self.file).name}:{self.line}" if self.file else ""

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        return " at ".join(filter(None, (self.module, self.place)))


def is_users(file: str) -> bool:
    return not file.startswith(_LIBRARIES)


class Origins:
    """Follows a call, so as to tell the origin of its present op."""

    def __init__(self) -> None:
        self.given: Origin | None = None  # For code that stands for other code, as a graph does.
        self._modules: list[str] = []
        self._forward: dict[int, Origin] = {}  # By the number of autograd's node.

    def current(self) -> Origin:
        if (node := torch._C._current_autograd_node()) is not None:
            forward = self._forward.get(node._sequence_nr(), Origin())
            return forward._replace(module=f"the backward of {forward.module or node.name()}")
        frame: FrameType | None = sys._getframe()
        while frame and not is_users(frame.f_code.co_filename):
            frame = frame.f_back
        module = self._modules[-1] if self._modules else ""
        found = Origin(frame.f_code.co_filename, frame.f_lineno, module) if frame else Origin()
        origin = self.given or found
        self._forward.setdefault(torch._C._autograd._get_sequence_nr() - 1, origin)
        return origin

    @contextlib.contextmanager
    def following(self, function: object) -> Iterator[None]:
        """Meanwhile, an origin names the child of that module in which it lies."""
        with contextlib.ExitStack() as hooks:
            for name, child in children_of(function).items():
                enter = lambda *_, name=name: self._modules.append(name)  # noqa: E731
                hooks.enter_context(child.register_forward_pre_hook(enter))
                hooks.enter_context(child.register_forward_hook(self._leave, always_call=True))
            yield

    def _leave(self, *_: object) -> None:
        self._modules.pop()


def children_of(module: object, prefix: str = "") -> dict[str, torch.nn.Module]:
    """Those at any depth that take hooks. A hook inside compiled code would be compiled into it."""
    children: dict[str, torch.nn.Module] = {}
    if isinstance(module, torch.nn.Module) and not _is_compiled(module):
        for name, child in module.named_children():
            if not isinstance(child, torch.jit.ScriptModule) and not child._compiled_call_impl:
                children |= {prefix + name: child} | children_of(child, f"{prefix}{name}.")
    return children


def _is_compiled(module: torch.nn.Module) -> bool:
    is_wrapped = any(hasattr(x, "_torchdynamo_orig_callable") for x in (module, module.forward))
    return is_wrapped or module._compiled_call_impl is not None
