"""Tensors as bytes in memory."""

import dataclasses
import sys
from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch.utils.dlpack import from_dlpack

from . import _narrow


@dataclasses.dataclass(frozen=True)
class DType:
    """A dtype that the judge knows, by its other names."""

    code: int  # In ATen's schemas.
    mlir: str
    safetensors: str = ""  # A complex tensor is stored as pairs.


DTYPES = {
    torch.uint8: DType(0, "ui8", "U8"),
    torch.int8: DType(1, "si8", "I8"),
    torch.int16: DType(2, "si16", "I16"),
    torch.int32: DType(3, "si32", "I32"),
    torch.int64: DType(4, "si64", "I64"),
    torch.float16: DType(5, "f16", "F16"),
    torch.float32: DType(6, "f32", "F32"),
    torch.float64: DType(7, "f64", "F64"),
    torch.complex64: DType(9, "complex<f32>"),
    torch.complex128: DType(10, "complex<f64>"),
    torch.bool: DType(11, "i1", "BOOL"),
    torch.bfloat16: DType(15, "bf16", "BF16"),
    torch.float8_e5m2: DType(23, "f8E5M2", "F8_E5M2"),
    torch.float8_e4m3fn: DType(24, "f8E4M3FN", "F8_E4M3"),
    torch.float8_e5m2fnuz: DType(25, "f8E5M2FNUZ", "F8_E5M2FNUZ"),
    torch.float8_e4m3fnuz: DType(26, "f8E4M3FNUZ", "F8_E4M3FNUZ"),
    torch.uint16: DType(27, "ui16", "U16"),
    torch.uint32: DType(28, "ui32", "U32"),
    torch.uint64: DType(29, "ui64", "U64"),
    torch.float8_e8m0fnu: DType(44, "f8E8M0FNU", "F8_E8M0"),
    torch.float4_e2m1fn_x2: DType(0, "ui8", "U8"),  # The judge takes its bytes.
}


@dataclasses.dataclass(frozen=True)
class Layout:
    """How a tensor reads its storage."""

    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    is_conj: bool = False
    is_neg: bool = False

    @staticmethod
    def of(x: Tensor) -> "Layout":
        offset = int(x.storage_offset())
        return Layout(x.dtype, tuple(x.shape), x.stride(), offset, x.is_conj(), x.is_neg())

    @staticmethod
    def flat(dtype: torch.dtype, size: int) -> "Layout":
        """All of a storage of so many bytes."""
        return Layout(dtype, (size // dtype.itemsize,), (1,))

    def over(self, raw: Tensor) -> Tensor:
        """The tensor that reads these bytes so."""
        if self.dtype == _narrow.PACKED:  # Deterministic mode cannot allocate it.
            return dataclasses.replace(self, dtype=torch.uint8).over(raw).view(self.dtype)
        x = torch.empty(0, dtype=self.dtype, device=raw.device)
        x.set_(raw.untyped_storage(), self.offset, self.shape, self.strides)
        torch._C._set_conj(x, self.is_conj)
        torch._C._set_neg(x, self.is_neg)
        return x


def is_plain(x: Tensor) -> bool:
    """Whether its elements lie in one storage, under strides."""
    is_wrapper = type(x).__torch_dispatch__ is not Tensor.__torch_dispatch__
    is_special = x.is_meta or x.is_quantized or x.is_nested or x.layout != torch.strided
    return not is_wrapper and not is_special and not is_lazy(x) and torch._C._has_storage(x)


def why_unjudgeable(x: Tensor) -> str | None:
    if not is_plain(x):
        return (
            "only dense tensors can be judged, not sparse, nested or quantized ones or subclasses"
        )
    return None if x.dtype in DTYPES else f"tensors of {x.dtype} cannot be judged"


def storage_id(x: Tensor) -> int:
    return int(x.untyped_storage()._cdata)


def raw_bytes(x: Tensor) -> Tensor:
    """All of its storage, in place."""
    return torch.empty(0, dtype=torch.uint8, device=x.device).set_(x.untyped_storage())


def snapshot(x: Tensor) -> Tensor:
    """Its present values, row-major, on the CPU."""
    x = x.detach() if x.layout == torch.strided else x.detach().to_dense()
    if x.dtype == _narrow.PACKED:  # PyTorch cannot transpose it, nor always allocate it.
        return snapshot(x.view(torch.uint8)).view(x.dtype)
    return torch.empty(x.shape, dtype=x.dtype, device="cpu").copy_(x)


def same_bits(a: Tensor, b: Tensor) -> bool:
    if a.dtype != b.dtype or a.shape != b.shape:
        return False
    if a.numel() == 0:
        return True
    if a.dtype == _narrow.PACKED:
        a, b = a.view(torch.uint8), b.view(torch.uint8)
    word = torch.int64 if a.nbytes % 8 == 0 else torch.uint8
    x, y = (z.cpu().contiguous().as_strided([z.numel()], [1]).view(torch.uint8) for z in (a, b))
    return bool(torch.equal(x.view(word), y.view(word)))


def share_elements(a: Tensor, b: Tensor) -> bool:
    """By address, since numpy and DLPack give the same memory another storage."""
    if not (is_plain(a) and is_plain(b)) or a.device != b.device or 0 in (a.numel(), b.numel()):
        return False
    starts, ends = zip(_span(a), _span(b), strict=True)
    if max(starts) >= min(ends) or starts[0] == starts[1]:
        return starts[0] == starts[1]
    # They may be interleaved, as the columns of one matrix are.
    taken = torch.zeros(max(ends) - min(starts), dtype=torch.bool, device="cpu")

    def bytes_of(x: Tensor) -> Tensor:
        strides = [stride * x.itemsize for stride in x.stride()]
        return taken.as_strided([*x.shape, x.itemsize], [*strides, 1], x.data_ptr() - min(starts))

    bytes_of(a).fill_(True)
    return bool(bytes_of(b).any())


def _span(x: Tensor) -> tuple[int, int]:
    last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return x.data_ptr(), x.data_ptr() + (last + 1) * x.itemsize


def as_tensor(x: Any) -> Tensor | None:
    """A number, or an array of any library, in its own memory where that can be. Else None."""
    numpy: Any = sys.modules.get("numpy")
    if isinstance(x, Tensor):
        return x
    if numpy and isinstance(x, numpy.ndarray | numpy.generic):
        array = numpy.asarray(x)
        if not array.flags.writeable or min(array.strides, default=0) < 0:
            array = array.copy()
        if array.dtype.name == "bfloat16":
            return torch.from_numpy(array.view("int16")).view(torch.bfloat16)
        if array.dtype.type.__module__ != "numpy":
            return _narrow.from_numpy(array)
        return torch.from_numpy(array) if array.dtype.kind in "biufc" else None
    if isinstance(x, float | complex) or (isinstance(x, int) and -(2**63) <= x < 2**63):
        dtypes = {bool: torch.bool, int: torch.int64, float: torch.float64}
        dtype = next((v for k, v in dtypes.items() if isinstance(x, k)), torch.complex128)
        return torch.tensor(x, dtype=dtype, device="cpu")
    return from_dlpack(x) if hasattr(x, "__dlpack__") else None
