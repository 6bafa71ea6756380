"""Makes a case of a call of the subject and a trace of the reference."""

import dataclasses
from collections import Counter
from typing import NamedTuple

import torch
from torch import Tensor

from . import _assignments, _gpus, _gradients
from ._case import Case
from ._graph import Fact, Graph, Memory
from ._mlir import Program, program_of
from ._outcome import Outcome, Place, Probe, crash_of, differences, result_key
from ._pair import Pair, title_of
from ._tensors import DTYPES, same_bits, storage_id
from ._trace import Trace


@dataclasses.dataclass(frozen=True)
class Terms:
    """How a call is to be judged."""

    profile: tuple[str, ...] = ()  # Besides the device's.
    # As they were before the subject ran.
    switches: _gpus.Switches = dataclasses.field(default_factory=_gpus.Switches.now)
    remark: str = ""  # For the cause of whatever diverges.
    doubt: str = ""  # Why a divergence would prove nothing.
    decomposes: bool = True
    only: frozenset[Place] | None = None  # Of Outcome.outputs(), if not all are to be judged.
    titles: tuple[str, str] | None = None
    first_number: int = 0  # Of the values that have no name.
    is_own_reference: bool = False
    diagnoses: bool = True  # Finding a cause is slow, and decides no verdict.


def case_of(pair: Pair, trace: Trace, outcome: Outcome, terms: Terms) -> Case:
    return _Writeup(pair, trace, outcome, terms).case()


def device_profile(pair: Pair, trace: Trace, outcome: Outcome, terms: Terms) -> _gpus.Taken:
    devices, graph = pair.devices | outcome.devices, trace.graph
    if not devices:
        return _gpus.Taken()
    work = _gpus.Work(
        graph.has_f16_products, pair.has_recurrent_layers, graph.asks_for_fast_accumulation
    )
    return _gpus.profile_for(devices, terms.switches, work, terms.profile)


class _Write(NamedTuple):
    """The final bytes of a storage that the reference writes, and of the subject's like it."""

    place: Place
    by_subject: Tensor
    by_reference: Tensor


class _Writeup:
    def __init__(self, pair: Pair, trace: Trace, outcome: Outcome, terms: Terms) -> None:
        self._pair, self._trace, self._outcome, self._terms = pair, trace, outcome, terms
        self._facts: list[Fact] = []
        self._assumed: list[str] = []

    def case(self) -> Case:
        trace, outcome, only = self._trace, self._outcome, self._terms.only
        self._facts += trace.graph.gaps or (
            [crash_of(outcome.error, self._terms.remark)] if outcome.error else []
        )
        if self._facts:
            return self._assembled(program_of(Graph(), [], [], set(), False), {}, {})

        self._note_stray_writes()
        given, wanted = self._with_same_state(*self._with_same_gradients())
        self._facts += differences(given, wanted)
        if wanted.strangers:
            self._assumed.append(
                "these are no tensors or numbers, so they are not judged: "
                + ", ".join(sorted(wanted.strangers))
            )
        # The subject may assign what the reference writes in place.
        assigned = [trace.values[x].memory for x in wanted.values if x in trace.unassigned.values]
        writes = {
            x: write
            for x, write in self._writes().items()
            if x not in assigned or not self._holds_one_tensor(write.place)
        }
        labels = [x for x in wanted.values if x in given.values and given.values[x].dtype in DTYPES]
        if only is not None:
            labels = [label for label in labels if result_key(label) in only]
            writes = {memory: write for memory, write in writes.items() if write.place in only}
            self._facts.clear()
        # A layer's value may be in another layout than the result that it becomes.
        returned = {trace.values[label]: given.values[label] for label in labels}
        probes = [
            x
            for x in self._shared_probes()
            if same_bits(given.probes[x], returned.get(trace.probes[x], given.probes[x]))
        ]
        program = program_of(
            trace.graph,
            results=[trace.values[label] for label in labels],
            observed=[trace.probes[probe] for probe in probes],
            written=set(writes),
            decomposes=self._terms.decomposes,
            first_number=self._terms.first_number,
            declares_types=not self._terms.is_own_reference,
        )

        both = {
            f"output{i}": (given.value_like(label, wanted.values[label]), wanted.values[label])
            for i, label in enumerate(labels)
        }
        for key, (memory, layout) in program.written.items():
            write = writes[memory]
            both[key] = layout.over(write.by_subject), layout.over(write.by_reference)
        for probe in probes:
            both[program.keys[trace.probes[probe]]] = given.probes[probe], wanted.probes[probe]
        ours = {key: x for key, (x, _) in both.items()}
        theirs = {key: y for key, (x, y) in both.items() if not same_bits(x, y)}
        return self._assembled(program, ours, theirs)

    def _assembled(
        self, program: Program, ours: dict[str, Tensor], theirs: dict[str, Tensor]
    ) -> Case:
        terms, pair = self._terms, self._pair
        subject, reference = terms.titles or (title_of(pair.subject), title_of(pair.reference))
        escapes = {program.keys[x] for x in self._trace.graph.escapes if x in program.keys}
        taken = device_profile(pair, self._trace, self._outcome, terms)
        recording = {
            "format": 1,
            "subject": subject,
            "reference": reference,
            "pytorch": str(torch.__version__),
            "profile": [*taken.names, *terms.profile],
            "is_own_reference": terms.is_own_reference,
            "facts": [vars(fact) | {"origin": str(fact.origin)} for fact in self._facts],
            "last_views": program.last_views,
            "escapes": sorted(escapes),
            "doubt": terms.doubt,
            "remark": terms.remark,
            "assumed": [taken.why] * bool(taken.why) + self._assumed,
            "lines": {x.place: x.text for x in sorted(program.origins) if x.text},
        }
        return Case(program.text, program.inputs, ours, theirs, recording, terms.diagnoses)

    def _with_same_gradients(self) -> tuple[Outcome, Outcome]:
        """No gradient is as good as one of zeros. The subject need not have the same parameters."""
        pair, ours, theirs = self._pair, self._outcome, self._trace.outcome
        unpaired = [
            _gradients.label_of(name)
            for name, x in pair.parameters.items()
            if not pair.is_subjects(x)
        ]
        unpaired = [x for x in unpaired if x in theirs.values and x not in ours.values]
        if unpaired:
            self._assumed.append(
                f"the subject has other parameters, so these are not judged: {', '.join(unpaired)}"
            )
            if all(x in unpaired for x in theirs.values if _gradients.is_label(x)):
                cause = "no gradient is judged, since the two sides have no parameter in common"
                self._facts.append(Fact("inconclusive", "gradients", "return", cause))

        def without_spare(side: Outcome, other: Outcome) -> Outcome:
            lone = [x for x in side.values if _gradients.is_label(x) and x not in other.values]
            return side.without({x for x in lone if x in unpaired or not side.values[x].any()})

        return without_spare(ours, theirs), without_spare(theirs, ours)

    def _with_same_state(self, ours: Outcome, theirs: Outcome) -> tuple[Outcome, Outcome]:
        """What only the subject has assigned is compared with what the reference has left there."""
        left = self._trace.unassigned
        if unpaired := sorted(ours.unpaired):
            self._assumed.append(
                f"the subject keeps other state, so these are not judged: {', '.join(unpaired)}"
            )
        given = {*ours.values, *ours.texts}
        known = {*theirs.values, *theirs.texts, *left.values, *left.texts}
        own = {
            x
            for x in given - known
            if (path := _assignments.path_of(x)) and not path.endswith(".grad")
        }
        both = dataclasses.replace(
            theirs,
            values=theirs.values | {x: y for x, y in left.values.items() if x in given},
            texts=theirs.texts | {x: y for x, y in left.texts.items() if x in given},
        )
        return ours.without(own | ours.unpaired), both.without(ours.unpaired)

    def _holds_one_tensor(self, place: Place) -> bool:
        return list(self._pair.arguments.storage_of.values()).count(str(place)) <= 1

    def _writes(self) -> dict[Memory, _Write]:
        pair, trace, changes = self._pair, self._trace, self._outcome.changes
        writes = {}
        for place, memory in trace.memories.items():
            if not memory.writes or memory.contents is None:
                continue
            ours = place
            if isinstance(place, int):
                x = pair.counterpart(pair.state.tensors[place])
                ours = storage_id(x)
                if ours not in changes and not pair.is_subjects(x):
                    self._note_unpaired_write(pair.names.get(id(x)), memory)
                    continue
            by_reference = trace.outcome.changes.get(place, memory.contents)
            writes[memory] = _Write(ours, changes.get(ours, memory.contents), by_reference)
        return writes

    def _note_unpaired_write(self, name: str | None, memory: Memory) -> None:
        """A module's buffer is its own. Any other tensor may be one that the subject forgets."""
        if name:
            self._assumed.append(
                f"the subject lacks {name}, so what is written to it is not judged"
            )
        elif not any(value.memory is memory for value in self._trace.values.values()):
            cause = "only the reference writes this tensor, which is no argument; pass it to both"
            origin = next(step.origin for step in self._trace.graph.steps if step.written is memory)
            self._facts.append(Fact("inconclusive", "state", "mutated input", cause, origin))

    def _note_stray_writes(self) -> None:
        """To what the reference only reads. Whatever else the subject holds is its own business."""
        pair = self._pair
        for place, after in self._outcome.changes.items():
            memory = self._trace.memories.get(place)
            if (
                memory is None
                or memory.writes
                or memory.contents is None
                or memory.size != len(after)
                or memory in self._trace.replaced
            ):
                continue
            x = (
                pair.arguments.tensors[place]
                if isinstance(place, str)
                else pair.state.tensors[place]
            )
            name = (
                place
                if isinstance(place, str)
                else pair.names.get(id(x), "a tensor that both sides read")
            )
            what = f"the argument {name}" if isinstance(place, str) else name
            count = len(
                torch.unique_consecutive((after != memory.contents).nonzero() // x.itemsize)
            )
            cause = (
                f"the subject changed {what}, which the reference leaves alone; "
                f"{count} of the elements in its storage are others now"
            )
            self._facts.append(Fact("diverge", name, "mutated input", cause))

    def _shared_probes(self) -> list[Probe]:
        """Those that both sides have alike. A layer that is called more often may mean others."""
        ours, theirs = self._outcome.probes, self._trace.outcome.probes
        our_calls, their_calls = (
            Counter((x.layer, x.leaf) for x in side) for side in (ours, theirs)
        )
        return [
            x
            for x in self._trace.probes
            if x in ours
            and our_calls[x.layer, x.leaf] == their_calls[x.layer, x.leaf]
            and (ours[x].dtype, ours[x].shape) == (theirs[x].dtype, theirs[x].shape)
        ]
