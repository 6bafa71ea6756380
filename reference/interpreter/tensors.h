#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

#include "ir/tensor.h"

// Between our tensors and LibTorch's, with copies put off until someone writes. The older
// dialects copy at every step, and doing so eagerly would make the baseline slower than PyTorch.
namespace difftest::reference {

std::optional<DType> DTypeOf(const at::Tensor& x);
at::ScalarType ScalarTypeOf(DType dtype);

// Whether both are floats, and a cast between them rounds nothing.
bool CastsExactly(at::ScalarType from, at::ScalarType to);

// Complex numbers are judged as pairs along a further axis. Any other tensor stays as it is.
at::Tensor AsReal(const at::Tensor& x);
at::Tensor AsComplex(const at::Tensor& pairs);

// Shares `x`'s memory, and never writes to it.
at::Tensor Borrow(const Tensor& x);

// `x`'s present contents. Throws UnsupportedError if they have no DType.
Tensor Export(const at::Tensor& x);

// `x`'s present contents under its own strides, in a storage of their own.
at::Tensor Snapshot(const at::Tensor& x);

// The same, row-major.
at::Tensor CopyOf(const at::Tensor& x);

// Of `x`'s shape and dtype, with the memory of one element.
inline at::Tensor Placeholder(const at::Tensor& x) { return x.new_zeros({}).expand(x.sizes()); }

// Has to come before every write: it gives `x`'s storage memory that nothing else shares.
void PrepareToWrite(const at::Tensor& x);

// Multiplies all of `x`'s storage, and whatever shares it, unless that is borrowed.
void ScaleUnlessBorrowed(const at::Tensor& x, double gain);

// target.copy_(source)
void Overwrite(const at::Tensor& target, const at::Tensor& source);

// Whether `x` is all of its storage, in any order or in row-major order.
bool CoversStorage(const at::Tensor& x);
inline bool IsWholeStorage(const at::Tensor& x) { return x.is_contiguous() && CoversStorage(x); }

// All of it, as a vector.
at::Tensor WholeStorage(const at::Tensor& x);

// Where the element with this row-major index lies in the storage.
int64_t StorageIndex(const at::Tensor& x, int64_t index);

// From now on LibTorch throws InputError in place of allocating an absurd amount.
void LimitAllocations();

}  // namespace difftest::reference
