#include "ir/tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "ir/aligned.h"
#include "ir/error.h"
#include "ir/format.h"
#include "ir/limits.h"

namespace difftest {

int64_t ElementCount(const Shape& shape) {
  if (std::ssize(shape) > Max(Limit::kRank)) {
    throw InputError(Format("a tensor of rank {} has too many axes: {}", shape.size(),
                            DescribeLimit(Limit::kRank)));
  }
  // Zeros are left out of the check, so that strides cannot overflow either.
  const int64_t most = Max(Limit::kElements);
  int64_t nonzero_product = 1;
  for (const int64_t size : shape) {
    if (size < 0) throw InputError(Format("a dimension of {} is negative", size));
    if (size > most / nonzero_product) {
      throw InputError(Format("a tensor of shape {} is too large: in elements, {}", ToString(shape),
                              DescribeLimit(Limit::kElements)));
    }
    nonzero_product *= std::max<int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : nonzero_product;
}

std::vector<int64_t> IndexAt(const Shape& shape, int64_t flat) {
  std::vector<int64_t> index(shape.size());
  for (size_t axis = index.size(); axis-- > 0; flat /= shape[axis])
    index[axis] = flat % shape[axis];
  return index;
}

std::string ToString(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) {
    if (!text.empty()) text += 'x';
    text += size == kDynamic ? "?" : std::to_string(size);
  }
  return shape.empty() ? "scalar" : text;
}

std::shared_ptr<void> Allocate(size_t bytes) {
  constexpr size_t kCacheLine = 64;
  constexpr size_t kLarge = size_t{128} << 10;
  constexpr size_t kHugePage = size_t{2} << 20;
  if (bytes > MaxBytes(Limit::kMemory)) {
    throw InputError(Format("{} MB of memory are needed at once: {}", bytes >> 20,
                            DescribeLimit(Limit::kMemory)));
  }
  // A small block is exact, so that AddressSanitizer sees an access just past it.
  if (void* memory = nullptr; bytes < kLarge) {
    if (posix_memalign(&memory, kCacheLine, std::max<size_t>(bytes, 1)) != 0)
      throw std::bad_alloc();
    return {memory, &std::free};
  }
  // Huge pages make the first touch of a large block several times cheaper.
  const bool huge = bytes >= 2 * kHugePage;
  void* memory = AllocateAligned(bytes, huge ? kHugePage : kCacheLine);
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
  return {memory, &FreeAligned};
}

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(ElementCount(shape_)),
      data_(Allocate(size_ * SizeOf(dtype))) {}

Tensor::Tensor(DType dtype, Shape shape, std::shared_ptr<void> data)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(ElementCount(shape_)),
      data_(std::move(data)) {}

Tensor Tensor::Full(DType dtype, Shape shape, double value) {
  Tensor tensor(dtype, std::move(shape));
  VisitDType(dtype,
             [&]<typename T> { std::ranges::fill(tensor.elements<T>(), static_cast<T>(value)); });
  return tensor;
}

Tensor Tensor::Of(DType dtype, Shape shape, const std::vector<double>& values) {
  Tensor tensor(dtype, std::move(shape));
  if (std::ssize(values) != tensor.size()) {
    throw InputError(Format("{} values cannot fill {}", values.size(), Describe(tensor)));
  }
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.Set(i, values[i]);
  return tensor;
}

double Tensor::At(int64_t index) const {
  return VisitDType(dtype_, [&]<typename T> { return ToDouble(data<T>()[index]); });
}

void Tensor::Set(int64_t index, double value) const {
  VisitDType(dtype_, [&]<typename T> { data<T>()[index] = FromDouble<T>(value); });
}

Tensor Tensor::Clone() const {
  Tensor copy(dtype_, shape_);
  std::ranges::copy(bytes(), copy.bytes().begin());
  return copy;
}

bool Tensor::operator==(const Tensor& other) const {
  return dtype_ == other.dtype_ && shape_ == other.shape_ &&
         (size_ == 0 || std::memcmp(data_.get(), other.data_.get(), bytes().size()) == 0);
}

std::string Describe(DType dtype, const Shape& shape) {
  return Format("{} {}", ToString(shape), Name(dtype));
}

}  // namespace difftest
