"""Writes a functional program of torch.export's as MLIR's torch dialect."""

import math
import operator
import re
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node

# Each with its name in MLIR, and PyTorch's own number for it.
DTYPES = {
    torch.uint8: ("ui8", 0),
    torch.int8: ("si8", 1),
    torch.int16: ("si16", 2),
    torch.int32: ("si32", 3),
    torch.int64: ("si64", 4),
    torch.float16: ("f16", 5),
    torch.float32: ("f32", 6),
    torch.float64: ("f64", 7),
    torch.complex64: ("complex<f32>", 9),
    torch.complex128: ("complex<f64>", 10),
    torch.bool: ("i1", 11),
    torch.bfloat16: ("bf16", 15),
    torch.float8_e5m2: ("f8E5M2", 23),
    torch.float8_e4m3fn: ("f8E4M3FN", 24),
    torch.float8_e5m2fnuz: ("f8E5M2FNUZ", 25),
    torch.float8_e4m3fnuz: ("f8E4M3FNUZ", 26),
}
CODES: dict[object, int] = {
    **{dtype: code for dtype, (_, code) in DTYPES.items()},
    torch.strided: 0,
    torch.contiguous_format: 0,
    torch.preserve_format: 1,
    torch.channels_last: 2,
    torch.channels_last_3d: 3,
}
# What computes with sizes. The overload is `int` or `float`, unless it is given.
ARITHMETIC: dict[object, str] = {
    **{getattr(operator, x): f"aten.{x}" for x in ("add", "sub", "mul", "floordiv", "neg")},
    **{getattr(operator, x): f"aten.{x}" for x in ("eq", "ne", "lt", "le", "gt", "ge")},
    operator.truediv: "aten.div",
    operator.mod: "aten.remainder",
    torch.sym_max: "prim.max",
    torch.sym_min: "prim.min",
    torch.sym_float: "aten.Float.Scalar",
    math.trunc: "aten.Int.Scalar",
    math.floor: "aten.floor",
    math.ceil: "aten.ceil",
}
RENAMED = {
    "aten.sym_size.int": "aten.size.int",
    "aten.sym_numel": "aten.numel",
    "aten._local_scalar_dense": "aten.item",
}


class Value(NamedTuple):
    name: str
    type: str


def quoted(text: str) -> str:
    return '"' + re.sub(r'["\\\x00-\x1f]', lambda x: f"\\{ord(x[0]):02X}", text) + '"'


def is_fixed(size: int | torch.SymInt) -> bool:
    return isinstance(size, int) or bool(size.node.expr.is_number)


def sizes_of(x: torch.Tensor) -> list[str]:
    return [str(size) if is_fixed(size) else "?" for size in x.shape]


def type_of(x: object) -> str:
    if isinstance(x, torch.Tensor):
        if x.dtype not in DTYPES:
            raise NotImplementedError(f"difftest lacks {x.dtype}")
        return f"!torch.vtensor<[{','.join(sizes_of(x))}],{DTYPES[x.dtype][0]}>"
    kinds = {"bool": bool | torch.SymBool, "int": int | torch.SymInt}
    return "!torch." + next((name for name, kind in kinds.items() if isinstance(x, kind)), "float")


def literal_of(x: object) -> tuple[str, str]:
    """The type of a constant, and its text."""
    if x is None:
        return "none", ""
    if isinstance(x, bool):
        return "bool", str(x).lower()
    if isinstance(x, float):
        return "float", "0x" + struct.pack(">d", x).hex().upper()
    if isinstance(x, str):
        return "str", quoted(x)
    if isinstance(x, torch.device):
        return "device", '"cpu"'
    if not isinstance(x, int) and x not in CODES:
        raise NotImplementedError(f"difftest lacks an operand such as {x!r}")
    return "int", str(x if isinstance(x, int) else CODES[x])


def listed(values: list[Value]) -> tuple[str, str]:
    return ", ".join(x.name for x in values), ", ".join(x.type for x in values)


def needed_by(roots: list[Any]) -> set[Node]:
    needed, pending = set(), [x for x in roots if isinstance(x, Node)]
    while pending:
        if (node := pending.pop()) not in needed:
            needed.add(node)
            pending += node.all_input_nodes
    return needed


class Writer:
    """`origin_of` gives a node's file and line, if it has any."""

    def __init__(self, origin_of: Callable[[Node], tuple[str, int] | None]) -> None:
        self._origin_of = origin_of
        self.globals: list[str] = []
        self._arguments: list[str] = []
        self._lines: list[str] = []
        self._names: set[str] = set()
        self._symbols: set[str] = set()
        self._values: dict[Node, Value] = {}
        self._parts: dict[Node, list[Value]] = {}  # Of a node with several results.

    def add_weight(self, node: Node, name: str, x: torch.Tensor) -> None:
        tensor = self._values[node] = self._value(node.name, type_of(x))
        element = DTYPES[x.dtype][0].replace("si", "i")
        plain = self._value("", f"tensor<{'x'.join([*sizes_of(x), element])}>")
        symbol, source = f"@{node.name}", f'#stream.parameter.named<"model"::{quoted(name)}>'
        self.globals.append(f"util.global private {symbol} = {source} : {plain.type}")
        self._lines += [
            f"{plain.name} = util.global.load {symbol} : {plain.type}",
            f"{tensor.name} = torch_c.from_builtin_tensor {plain.name} : {plain.type} -> "
            + tensor.type,
        ]

    def add_same(self, node: Node, other: Node) -> None:
        self._values[node] = self._values[other]

    def add_constant(self, node: Node, x: object) -> None:
        self._values[node] = self._operand(x)

    def add_input(self, node: Node, ranges: dict[Any, Any] | None) -> None:
        """Without `ranges`, its open sizes may be any."""
        x = node.meta["val"]
        value = self._values[node] = self._value(node.name, type_of(x))
        self._arguments.append(f"{value.name}: {value.type}")
        sizes = [size.node.expr if isinstance(size, torch.SymInt) else size for size in x.shape]
        symbols = sorted({s for size in sizes for s in getattr(size, "free_symbols", ())}, key=str)
        if not symbols or ranges is None:
            return
        for symbol in (s for s in symbols if str(s) not in self._symbols):
            self._symbols.add(str(symbol))
            least, most = ranges[symbol].lower, min(ranges[symbol].upper, 2**63 - 1)
            self._lines.append(
                f'%{symbol}$ = torch.symbolic_int "{symbol}" '
                f"{{min_val = {least}, max_val = {most}}} : !torch.int"
            )
        places = {str(symbol): f"s{i}" for i, symbol in enumerate(symbols)}
        terms = re.sub(r"s\d+", lambda s: places[s[0]], ", ".join(map(str, sizes)))
        terms = re.sub(r"(\d+)\*(s\d+)", r"\2 * \1", terms)
        self._lines.append(
            f"torch.bind_symbolic_shape {value.name}, [{', '.join(f'%{s}$' for s in symbols)}], "
            f"affine_map<()[{', '.join(places.values())}] -> ({terms})> : {value.type}"
        )

    def text_of(self, name: str, graph: Graph, results: list[Node]) -> str:
        """A function, which needs the `globals`."""
        names, types = self._add_graph(graph, results)
        head = f"func.func @{name}({', '.join(self._arguments)}) -> ({types}) {{"
        return "\n".join([head, *self._lines, f"return {names} : {types}", "}"])

    def _value(self, wish: str, kind: str) -> Value:
        name = wish if wish and wish not in self._names else f"{wish}${len(self._names)}"
        self._names.add(name)
        return Value(f"%{name}", kind)

    def _operand(self, x: object) -> Value:
        if isinstance(x, Node):
            return self._values[x]
        if not isinstance(x, list | tuple):
            kind, literal = literal_of(x)
            value = self._value("", f"!torch.{kind.replace('device', 'Device')}")
            self._lines.append(f"{value.name} = torch.constant.{kind} {literal}")
            return value
        items = [self._operand(item) for item in x]
        kinds = {re.split("[.<]", item.type)[1] for item in items}
        element = next((kind for kind in ("vtensor", "float", "bool") if kind in kinds), "int")
        element = f"optional<{element}>" if "none" in kinds else element
        value, (names, types) = self._value("", f"!torch.list<{element}>"), listed(items)
        self._lines.append(
            f"{value.name} = torch.prim.ListConstruct {names} : ({types}) -> {value.type}"
        )
        return value

    def _add_graph(self, graph: Graph, results: list[Any]) -> tuple[str, str]:
        needed = needed_by(results)
        for node in graph.nodes:
            if node.op != "call_function" or node not in needed:
                continue
            if node.target is operator.getitem:
                self._values[node] = self._parts[node.args[0]][node.args[1]]
            elif node.target is torch.ops.higher_order.cond:
                self._add_branches(node, node.args)
            else:
                self._add_call(node)
        return listed([self._operand(x) for x in results])

    def _results_of(self, node: Node) -> list[Value]:
        """Those that nothing reads, such as a norm's statistics, have other types elsewhere."""
        example = node.meta["val"]
        if not isinstance(example, list | tuple):
            self._values[node] = self._value(node.name, type_of(example))
            return [self._values[node]]
        readers = {x.args[1]: x for x in node.users if x.target is operator.getitem}
        results = self._parts[node] = [
            self._value(readers[i].name, type_of(x))
            if i in readers
            else self._value(node.name, "!torch.vtensor")
            for i, x in enumerate(example)
        ]
        return results

    def _add_branches(self, node: Node, arguments: Sequence[Any]) -> None:
        condition, *branches, operands = arguments
        test = self._operand(condition)
        if test.type != "!torch.bool":
            tensor, test = test, self._value("", "!torch.bool")
            self._lines.append(
                f"{test.name} = torch.aten.Bool.Tensor {tensor.name} : {tensor.type} -> !torch.bool"
            )
        names, types = listed(self._results_of(node))
        self._lines.append(f"{names} = torch.prim.If {test.name} -> ({types}) {{")
        for branch, end in zip(branches, ("} else {", "}"), strict=True):
            graph = getattr(node.graph.owning_module, branch.target).graph
            for formal, x in zip(graph.find_nodes(op="placeholder"), operands, strict=True):
                self._values[formal] = self._operand(x)
            names, types = self._add_graph(graph, list(graph.output_node().args[0]))
            self._lines += [f"torch.prim.If.yield {names} : {types}", end]

    def _call_of(self, node: Node) -> tuple[str, list[Value]]:
        target = node.target
        if target in ARITHMETIC:
            operands = [self._operand(x) for x in node.args]
            name, kinds = ARITHMETIC[target], [x.type.removeprefix("!torch.") for x in operands]
            overload = "" if name.count(".") > 1 else "." + "_".join(dict.fromkeys(kinds))
            return name + overload, operands
        if not isinstance(target, torch._ops.OpOverload):
            raise NotImplementedError(f"difftest lacks {getattr(target, '__name__', target)}")
        formals = target._schema.arguments
        given = dict(zip((x.name for x in formals), node.args, strict=False)) | node.kwargs
        operands = [self._operand(given.get(x.name, x.default_value)) for x in formals]
        name = str(target).removesuffix(".default")
        if any(
            str(formal.type) == "Tensor" and "tensor" not in x.type
            for formal, x in zip(formals, operands, strict=True)
        ):
            name = name.replace(".Tensor", ".Scalar")
        return RENAMED.get(name, name), operands

    def _add_call(self, node: Node) -> None:
        name, operands = self._call_of(node)
        results = self._results_of(node)
        returns = getattr(getattr(node.target, "_schema", None), "returns", ())
        gives_list = any("List" in str(x.type) for x in returns)
        whole = [self._value("", "!torch.list<vtensor>")] if gives_list else results
        (names, types), (reads, read_types) = listed(whole), listed(operands)
        origin = self._origin_of(node)
        location = f" loc({quoted(origin[0])}:{origin[1]}:0)" if origin else ""
        self._lines.append(
            f'{names} = torch.operator "torch.{name}"({reads}) : ({read_types}) -> ({types})'
            + location
        )
        if gives_list:
            parts, part_types = listed(results)
            self._lines.append(f"{parts} = torch.prim.ListUnpack {names} : {types} -> {part_types}")
