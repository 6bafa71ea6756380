#include "reference/interpreter/tensors.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>

#include <algorithm>
#include <array>
#include <memory>

#include <ATen/ops/view_as_complex.h>
#include <ATen/ops/view_as_real.h>
#include "ir/aligned.h"
#include "ir/error.h"
#include "ir/format.h"
#include "ir/limits.h"
#include "ir/torch_dtypes.h"

namespace difftest::reference {
namespace {

// In the order of DType.
constexpr std::array kScalarTypes = {at::kBool,
                                     at::kByte,
                                     at::kChar,
                                     at::kShort,
                                     at::kInt,
                                     at::kLong,
                                     at::kUInt16,
                                     at::kUInt32,
                                     at::kUInt64,
                                     at::kHalf,
                                     at::kBFloat16,
                                     at::kFloat,
                                     at::kDouble,
                                     at::kFloat8_e4m3fn,
                                     at::kFloat8_e4m3fnuz,
                                     at::kFloat8_e5m2,
                                     at::kFloat8_e5m2fnuz,
                                     at::kFloat8_e8m0fnu};

// The context of a DataPtr whose memory other storages may be using too.
struct SharedMemory {
  std::shared_ptr<void> owner;
  bool is_borrowed = false;
};

void Release(void* context) { delete static_cast<SharedMemory*>(context); }

c10::DataPtr PointTo(void* data, const SharedMemory& memory) {
  return {data, new SharedMemory(memory), &Release, c10::Device(at::kCPU)};
}

const SharedMemory* SharedMemoryOf(const c10::Storage& storage) {
  return storage.data_ptr().cast_context<SharedMemory>(&Release);
}

c10::DataPtr ShareMemory(const c10::Storage& storage) {
  void* data = storage.mutable_data();
  if (SharedMemoryOf(storage) == nullptr) {
    const auto owner = std::make_shared<c10::DataPtr>();
    *owner = storage.set_data_ptr(PointTo(data, {owner}));
  }
  return PointTo(data, *SharedMemoryOf(storage));
}

at::Tensor MakeTensor(c10::DataPtr memory, size_t bytes, at::ScalarType type) {
  c10::Storage storage(c10::Storage::use_byte_size_t(), bytes, std::move(memory),
                       c10::GetCPUAllocator(), true);
  return at::detail::make_tensor<c10::TensorImpl>(std::move(storage),
                                                  c10::DispatchKeySet(c10::DispatchKey::CPU),
                                                  c10::scalarTypeToTypeMeta(type));
}

class LimitedAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    // There is room for the largest tensor's fp64 oracle.
    if (bytes / sizeof(double) > static_cast<size_t>(Max(Limit::kElements))) {
      throw InputError(Format("a tensor of {} MB is too large: in elements, {}", bytes >> 20,
                              DescribeLimit(Limit::kElements)));
    }
    if (bytes > MaxBytes(Limit::kMemory) / 2) {
      throw InputError(Format("a tensor of {} MB is too large for half of the memory: {}",
                              bytes >> 20, DescribeLimit(Limit::kMemory)));
    }
    void* memory = bytes > 0 ? AllocateAligned(bytes, c10::gAlignment) : nullptr;
    return {memory, memory, &FreeAligned, c10::Device(at::kCPU)};
  }
  c10::DeleterFnPtr raw_deleter() const override { return &FreeAligned; }
  void copy_data(void* to, const void* from, size_t count) const override {
    default_copy_data(to, from, count);
  }
};

}  // namespace

std::optional<DType> DTypeOf(const at::Tensor& x) {
  const auto* found = std::ranges::find(kScalarTypes, x.scalar_type());
  if (found == kScalarTypes.end()) return std::nullopt;
  return static_cast<DType>(found - kScalarTypes.begin());
}

at::ScalarType ScalarTypeOf(DType dtype) { return kScalarTypes.at(static_cast<size_t>(dtype)); }

bool CastsExactly(at::ScalarType from, at::ScalarType to) {
  const DType source = FindScalarType(static_cast<int64_t>(from)).value_or(DType::kBool);
  const DType target = FindScalarType(static_cast<int64_t>(to)).value_or(DType::kBool);
  return IsFloat(source) && IsFloat(target) && FormatOf(target).Holds(FormatOf(source));
}

at::Tensor AsReal(const at::Tensor& x) {
  return x.is_complex() ? at::view_as_real(x.resolve_conj()) : x;
}

at::Tensor AsComplex(const at::Tensor& pairs) {
  return at::view_as_complex(pairs.clone(at::MemoryFormat::Contiguous));
}

at::Tensor Borrow(const Tensor& x) {
  at::Tensor tensor = MakeTensor(PointTo(x.data<void>(), {std::make_shared<Tensor>(x), true}),
                                 x.bytes().size(), ScalarTypeOf(x.dtype()));
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(x.shape());
  return tensor;
}

Tensor Export(const at::Tensor& x) {
  const std::optional<DType> dtype = DTypeOf(x);
  if (!dtype)
    throw UnsupportedError(
        Format("tensors of {} cannot be judged", c10::toString(x.scalar_type())));
  if (ElementCount(x.sizes().vec()) == 0) return {*dtype, x.sizes().vec()};
  const auto dense = std::make_shared<at::Tensor>(x.is_contiguous() ? Snapshot(x) : x.contiguous());
  return {*dtype, x.sizes().vec(), std::shared_ptr<void>(dense, dense->data_ptr())};
}

at::Tensor Snapshot(const at::Tensor& x) {
  if (!DTypeOf(x) || !x.has_storage()) return x.clone();
  at::Tensor copy = MakeTensor(ShareMemory(x.storage()), x.storage().nbytes(), x.scalar_type());
  copy.unsafeGetTensorImpl()->set_sizes_and_strides(x.sizes(), x.strides(), x.storage_offset());
  return copy;
}

at::Tensor CopyOf(const at::Tensor& x) {
  return IsWholeStorage(x) ? Snapshot(x) : x.clone(at::MemoryFormat::Contiguous);
}

void PrepareToWrite(const at::Tensor& x) {
  const c10::Storage& storage = x.storage();
  const SharedMemory* shared = SharedMemoryOf(storage);
  if (shared == nullptr || (!shared->is_borrowed && shared->owner.use_count() == 1)) return;
  storage.set_data_ptr_noswap(c10::GetCPUAllocator()->clone(storage.data(), storage.nbytes()));
}

void ScaleUnlessBorrowed(const at::Tensor& x, double gain) {
  const SharedMemory* shared = SharedMemoryOf(x.storage());
  if (x.is_floating_point() && (shared == nullptr || !shared->is_borrowed))
    WholeStorage(x).mul_(gain);
}

void Overwrite(const at::Tensor& target, const at::Tensor& source) {
  if (IsWholeStorage(target) && IsWholeStorage(source) && target.dtype() == source.dtype() &&
      target.sizes() == source.sizes()) {
    target.storage().set_data_ptr_noswap(ShareMemory(source.storage()));
  } else {
    PrepareToWrite(target);
    target.copy_(source);
  }
}

bool CoversStorage(const at::Tensor& x) {
  return x.is_non_overlapping_and_dense() && x.nbytes() == x.storage().nbytes();
}

at::Tensor WholeStorage(const at::Tensor& x) {
  return x.as_strided({static_cast<int64_t>(x.storage().nbytes() / x.itemsize())}, {1}, 0);
}

int64_t StorageIndex(const at::Tensor& x, int64_t index) {
  int64_t offset = x.storage_offset();
  for (int64_t axis = x.dim() - 1; axis >= 0; index /= x.size(axis--))
    offset += index % x.size(axis) * x.stride(axis);
  return offset;
}

void LimitAllocations() {
  static LimitedAllocator allocator;
  c10::SetCPUAllocator(&allocator, 1);
}

}  // namespace difftest::reference
