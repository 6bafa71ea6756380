"""Finds the op at which `torch.compile` goes wrong, by compiling its graphs with more outputs."""

import contextlib
import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, fx

from ._layers import Listener
from ._origins import Origin, Origins, is_users
from ._outcome import Probe
from ._pair import Function, Pair, title_of
from ._result import Result
from ._trace import trace
from ._verdicts import judged
from ._writeup import Terms

_FUSED = "it shows only while these ops are compiled together"

# The last is told of each graph that runs.
_observers: list[Callable[[fx.GraphModule, tuple[Any, ...]], None]] = []


def original_of(subject: Any) -> Any:
    """What `torch.compile` was given, if the subject is what that returned. Else None."""
    if _backend_of(subject) is None:
        return None
    return getattr(subject, "_orig_mod", subject._torchdynamo_orig_callable)


def located(pair: Pair, terms: Terms, of_outputs: Result) -> Result | None:
    """The same divergence at its op. None if the subject is not compiled, or no graph shows one."""
    backend = _backend_of(pair.subject)
    if backend is None or not any(
        op["verdict"] == "diverge" and op["worst"] for op in of_outputs.ops
    ):
        return None
    # Inductor goes on from a value as it was before it was rounded to be shown.
    titles = title_of(pair.subject), title_of(pair.reference)
    terms = dataclasses.replace(terms, profile=(*terms.profile, "excess-precision"), titles=titles)
    graphs: list[_Exposure] = []
    _observers.append(lambda graph, inputs: graphs.append(_Exposure(graph, inputs, backend, terms)))
    try:
        pair.state.restore()
        bound = pair.bind(pair.arguments.contents)
        observed = torch.compile(original_of(pair.subject), backend=_observing, dynamic=False)
        observed(*bound.args, **bound.kwargs)
        return next((result for graph in graphs if (result := graph.search()) is not None), None)
    except Exception:  # The verdict stands, whatever becomes of this.
        return None
    finally:
        _observers.pop()


def _backend_of(subject: Any) -> Any:
    if not hasattr(subject, "_torchdynamo_orig_callable"):
        return None
    context = getattr(subject, "dynamo_ctx", None)
    if context is None and inspect.isfunction(subject):
        context = inspect.getclosurevars(subject).nonlocals.get("self")
    callback: Any = getattr(context, "callback", None)
    return torch._dynamo.eval_frame.innermost_backend(callback) if callable(callback) else None


def _observing(graph: fx.GraphModule, _examples: object) -> Function:
    """One backend for all checks, since each further one would use up a function's recompiles."""

    def run(*inputs: Any) -> Any:
        _observers[-1](graph, inputs)
        return graph(*inputs)

    return run


def _origin_of(node: fx.Node) -> Origin:
    frames = re.findall(r'File "([^"]+)", line (\d+),', node.meta.get("stack_trace") or "")
    file, line = ([frame for frame in frames if is_users(frame[0])] or frames or [("", "0")])[-1]
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()] or [""]
    module = re.sub(r"\._modules\['(.*?)'\]", r".\1", paths[-1]).partition(".")[2]
    return Origin(file, int(line), module)


def _kept(x: Any) -> Any:
    if not isinstance(x, Tensor):
        return x
    return x.detach().clone().requires_grad_(x.requires_grad and x.is_leaf)


class _Exposure:
    """One of Dynamo's graphs: interpreted as the reference, and compiled as the subject."""

    def __init__(
        self, graph: fx.GraphModule, inputs: tuple[Any, ...], backend: Function, terms: Terms
    ) -> None:
        self._graph, self._backend, self._terms = graph, backend, terms
        self._inputs = tuple(map(_kept, inputs))
        calls = [node for node in graph.graph.nodes if node.op.startswith("call_")]
        self._names = [x.name for x in calls if isinstance(x.meta.get("example_value"), Tensor)]
        self._listener: Listener = lambda *_: None

    def search(self) -> Result | None:
        """A fusion's fault goes once its values are shown. Then the fewest are kept hidden."""
        if (result := self._divergence(range(0))) is not None:
            return result
        count = len(self._names)
        if (result := self._divergence(range(count))) is None:
            return None
        start, result = self._bisect(0, count, result, lambda edge: range(edge, count))
        return self._bisect(count, start, result, lambda edge: range(start, edge))[1]

    def _bisect(
        self, diverging: int, cured: int, result: Result, hidden: Callable[[int], range]
    ) -> tuple[int, Result]:
        """Moves one edge of the hidden values as near to `cured` as still diverges."""
        while abs(cured - diverging) > 1:
            middle = (diverging + cured) // 2
            if (found := self._divergence(hidden(middle))) is None:
                cured = middle
            else:
                diverging, result = middle, found
        return diverging, result

    def _divergence(self, hidden: range) -> Result | None:
        shown = self._names[: hidden.start] + self._names[hidden.stop :]
        compiled = torch.compile(
            self._exposing(shown).forward, backend=self._backend, dynamic=False
        )

        def subject(*inputs: Any) -> Any:
            results, values = compiled(*inputs)
            for name, x in zip(shown, values, strict=True):
                self._listener(Probe(name), x)
            return results

        def reference(*inputs: Any) -> Any:
            return _Interpreter(self._graph, pair.origins, self._listener).run(*inputs)

        terms = dataclasses.replace(self._terms, remark=_FUSED if hidden else "")
        with contextlib.closing(Pair(subject, reference, self._inputs, {})) as pair:
            recorded = trace(pair, probing=self._probing)
            result = judged(pair, recorded, pair.run(probing=self._probing), terms)
        return result if result.verdict == "diverge" else None

    @contextlib.contextmanager
    def _probing(self, listener: Listener) -> Iterator[None]:
        self._listener = listener
        yield
        self._listener = lambda *_: None

    def _exposing(self, names: list[str]) -> fx.GraphModule:
        graph = fx.Graph()
        copies: dict[fx.Node, fx.Node] = {}
        shown: list[fx.Node] = []
        for node in self._graph.graph.nodes:
            if node.op == "output":
                graph.output((fx.map_arg(node.args[0], copies.__getitem__), shown))
                break
            copies[node] = graph.node_copy(node, copies.__getitem__)
            if node.name in names:  # A later op may write to it.
                shown.append(graph.call_method("clone", (copies[node],)))
        return fx.GraphModule(self._graph, graph)


class _Interpreter(fx.Interpreter):
    def __init__(self, graph: fx.GraphModule, origins: Origins, listener: Listener) -> None:
        super().__init__(graph)
        self._origins, self._listener = origins, listener

    def run_node(self, n: fx.Node) -> Any:
        self._origins.given = _origin_of(n)
        result = super().run_node(n)
        if n.op.startswith("call_") and isinstance(result, Tensor):
            self._listener(Probe(n.name), result)
        return result
