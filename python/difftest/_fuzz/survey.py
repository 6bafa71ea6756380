"""What the reference does with the example, which tells which other data is fair."""

import dataclasses
import re

from .._arguments import Contents
from .._graph import Memory, values_in
from .._outcome import Outcome
from .._pair import Pair
from .._tensors import Layout
from .._trace import Trace, trace
from .._verdicts import are_same_program, judged
from .._writeup import Terms

_INDEXING = {"index", "index_select", "gather", "embedding", "_embedding_bag", "take"}
_INDEXING |= {"index_put", "index_add", "index_copy", "index_fill", "nll_loss_forward"}
_INDEXING |= {"scatter", "scatter_add", "scatter_reduce", "_embedding_bag_forward_only"}
_EXPONENTIAL = re.compile(r"softmax|exp(?!and)|attention")
_SOLVING = re.compile(r"linalg_(?!vector_norm|cross)|cholesky|triangular_solve")
# Among equal values, any choice is right.
_RANKING = {"topk", "sort", "argsort", "kthvalue", "median", "nanmedian", "mode"}
# At a tie or at zero, so is any subgradient.
_KINKED = {"amax", "amin", "max", "min", "maximum", "minimum", "abs", "relu", "leaky_relu", "where"}
_KINKED |= {"clamp", "clamp_min", "clamp_max", "hardtanh", "cummax", "linalg_vector_norm"}
_KINKED |= {"max_pool2d_with_indices", "hardswish", "hardsigmoid", "elu", "_prelu_kernel"}


class Survey:
    """Tensors go by their labels."""

    def __init__(self, pair: Pair, terms: Terms) -> None:
        recorded = trace(pair)
        storages = pair.arguments.storage_of
        memories = {x: recorded.memories[y] for x, y in storages.items() if y in recorded.memories}
        ops = {_stem(step.op) for step in recorded.graph.steps}
        self.has_exponentials = any(map(_EXPONENTIAL.search, ops))
        has_products = any(op.endswith(("mm", "mm_v2")) or "attention" in op for op in ops)
        self.has_attention = self.has_exponentials and has_products
        self.solves = any(map(_SOLVING.search, ops))
        self.minds_ties = bool(ops & _RANKING or (pair.backward and ops & _KINKED))
        self.written = {label for label, memory in memories.items() if memory.writes}
        self.held_sizes = {size for x in pair.state.tensors.values() for size in x.shape}
        indexed = _indexed_sizes(recorded)
        self.indexed = {label: indexed.get(memory, set()) for label, memory in memories.items()}
        used = _used_memories(recorded)
        ignored = [
            label
            for label, memory in memories.items()
            if memory not in used and not _matters_to_reference(pair, label, recorded)
        ]
        self.unread = {
            label
            for label, memory in memories.items()
            if label in ignored or Layout.of(pair.arguments.tensors[label]) in memory.overwritten
        }
        self.read_by_subject_only = [
            x for x in ignored if _matters_to_subject(pair, x, recorded, terms)
        ]


def _stem(op: str) -> str:
    return op.split(".")[1].rstrip("_")


def _indexed_sizes(recorded: Trace) -> dict[Memory, set[int]]:
    """For each tensor of indices, the sizes of what it indexes."""
    sizes: dict[Memory, set[int]] = {}
    for step in reversed(recorded.graph.steps):
        operands, stem = values_in(step.operands), _stem(step.op)
        if stem in _INDEXING:
            indices = operands[1:2] if "bag" in stem else operands[1:]
            for x in (x for x in indices if not x.layout.dtype.is_floating_point):
                sizes.setdefault(x.memory, set()).update(operands[0].layout.shape)
        elif stem in ("_to_copy", "clone"):
            of_copy = sizes.get(values_in(step.results)[0].memory, set())
            sizes.setdefault(operands[0].memory, set()).update(of_copy)
    return sizes


def _used_memories(recorded: Trace) -> set[Memory]:
    operands = values_in([step.operands for step in recorded.graph.steps])
    results = [x for label, x in recorded.values.items() if label in recorded.outcome.values]
    return {x.memory for x in (*operands, *recorded.graph.escapes, *results)}


def _with_zeros(pair: Pair, label: str) -> Contents:
    storage, contents = pair.arguments.storage_of[label], pair.arguments.contents
    return contents | {storage: contents[storage].new_zeros(len(contents[storage]))}


def _matters_to_reference(pair: Pair, label: str, recorded: Trace) -> bool:
    """What only Python reads, as with `tolist()`, is in no op."""
    try:
        other = trace(pair, _with_zeros(pair, label))
    except Exception:
        return True
    # Atomic sums change the bits of the same program.
    return not recorded.outcome.is_same_as(other.outcome) and not are_same_program(recorded, other)


def _matters_to_subject(pair: Pair, label: str, recorded: Trace, terms: Terms) -> bool:
    def run(contents: Contents) -> Outcome:
        outcome = pair.run(contents)
        outcome.changes.pop(pair.arguments.storage_of[label], None)  # It may be a workspace.
        pair.state.restore()
        return outcome

    as_given, with_zeros = run(pair.arguments.contents), run(_with_zeros(pair, label))
    if as_given.is_same_as(with_zeros):
        return False
    # Where the bits change by themselves, only the judge can tell.
    is_steady = as_given.is_same_as(run(pair.arguments.contents))
    terms = dataclasses.replace(terms, diagnoses=False)
    return is_steady or not judged(pair, recorded, with_zeros, terms)
