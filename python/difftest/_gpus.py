"""The profile that a call has by itself: that of its GPU, under PyTorch's switches."""

import dataclasses
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

# Each with its lowest compute capability. Turing's sums are nearest to Ampere's.
_GENERATIONS = {
    "volta": (7, 0),
    "ampere": (7, 5),
    "ada": (8, 9),
    "hopper": (9, 0),
    "blackwell": (10, 0),
}
_FIRST_WITH_TF32 = (8, 0)


@dataclasses.dataclass(frozen=True)
class Switches:
    """What PyTorch lets its CUDA kernels do."""

    tf32_products: bool
    tf32_convolutions: bool
    tf32_recurrences: bool
    f16_partial_sums: bool
    bf16_partial_sums: bool
    f16_accumulation: bool
    is_deterministic: bool

    @staticmethod
    def now() -> "Switches":
        def has_tf32(op: str) -> bool:
            # The older switches set this one too, and raise if they are read once it has been set.
            precision = torch._C._get_fp32_precision_getter("cuda", op)
            return bool(precision == "tf32") and os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"

        matmul, has_cudnn = torch.backends.cuda.matmul, torch._C._get_cudnn_enabled()
        return Switches(
            tf32_products=has_tf32("matmul"),
            tf32_convolutions=has_cudnn and has_tf32("conv"),
            tf32_recurrences=has_cudnn and has_tf32("rnn"),
            f16_partial_sums=matmul.allow_fp16_reduced_precision_reduction,
            bf16_partial_sums=matmul.allow_bf16_reduced_precision_reduction,
            f16_accumulation=matmul.allow_fp16_accumulation,
            is_deterministic=torch.are_deterministic_algorithms_enabled()
            and not torch.is_deterministic_algorithms_warn_only_enabled(),
        )


class Work(NamedTuple):
    """What a call does. Some switches hold only for such work, and their profiles for all."""

    has_f16_products: bool
    has_recurrent_layers: bool
    asks_for_fast_accumulation: bool


class Taken(NamedTuple):
    names: tuple[str, ...] = ()
    why: str = ""


def device_of(x: Tensor) -> torch.device:
    return x.device


def devices_of(tensors: Iterable[Tensor]) -> set[torch.device]:
    """Without the CPU."""
    return {device for device in map(device_of, tensors) if device.type not in ("cpu", "meta")}


def profile_for(
    devices: set[torch.device], switches: Switches, work: Work, given: tuple[str, ...]
) -> Taken:
    """It goes before the profile that the user has `given`, unless that replaces it."""
    if any(name in (*_GENERATIONS, "default") for name in given):
        return Taken()
    # Of several, the oldest has the coarsest sums.
    gpus = sorted(
        (torch.cuda.get_device_capability(x), torch.cuda.get_device_name(x))
        for x in devices
        if x.type == "cuda"
    )
    known = [] if torch.version.hip else [x for x in gpus if x[0] >= _GENERATIONS["volta"]]
    if not known:
        unknown = sorted({name for _, name in gpus} or {x.type for x in devices})
        return Taken((), f"no profile is known for {', '.join(unknown)}, so it is judged as a CPU")
    capability, title = known[0]
    generation = [name for name, lowest in _GENERATIONS.items() if capability >= lowest][-1]
    reasons = {generation: f"{title} (compute capability {capability[0]}.{capability[1]})"}
    reasons |= _of_switches(switches, work, capability >= _FIRST_WITH_TF32)
    why = "; ".join(f"{name} for {reason}" for name, reason in reasons.items())
    return Taken(tuple(reasons), f"the profile is {why}")


def _of_switches(switches: Switches, work: Work, has_tf32: bool) -> Iterator[tuple[str, str]]:
    if has_tf32 and switches.tf32_products:
        yield "tf32", 'cuda.matmul.fp32_precision="tf32"'
    elif has_tf32 and switches.tf32_recurrences and work.has_recurrent_layers:
        yield "tf32", 'cudnn.rnn.fp32_precision="tf32"'
    elif has_tf32 and switches.tf32_convolutions:
        yield "tf32-convolutions", 'cudnn.conv.fp32_precision="tf32"'
    if not switches.f16_partial_sums:
        yield "no-f16-partial-sums", "allow_fp16_reduced_precision_reduction=False"
    if not switches.bf16_partial_sums:
        yield "no-bf16-partial-sums", "allow_bf16_reduced_precision_reduction=False"
    if switches.f16_accumulation and work.has_f16_products:
        yield "f16-accumulator", "allow_fp16_accumulation=True"
    if work.asks_for_fast_accumulation:
        yield "fast-accumulation", "use_fast_accum=True"
    if switches.is_deterministic:
        yield "no-varying-order", "use_deterministic_algorithms(True)"
