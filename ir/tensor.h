#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/dtype.h"

namespace difftest {

using Shape = std::vector<int64_t>;

// A dimension that a declared type leaves open.
inline constexpr int64_t kDynamic = -1;

// The most that an op takes for one size, step or padding, so that their products cannot overflow.
inline constexpr int64_t kMaxSize = int64_t{1} << 30;

// Throws InputError for a negative dimension or past a limit of limits.h, and cannot overflow.
int64_t ElementCount(const Shape& shape);

// Along each axis, of the element at a row-major index.
std::vector<int64_t> IndexAt(const Shape& shape, int64_t flat);

// "1x3x?x?", or "scalar" for rank 0.
std::string ToString(const Shape& shape);

// Uninitialised memory, aligned for any vector. Throws InputError past the limit on memory.
std::shared_ptr<void> Allocate(size_t bytes);

// A dense, row-major array. Copies share their elements; Clone() does not.
class Tensor {
 public:
  Tensor() = default;
  // The elements are uninitialised.
  Tensor(DType dtype, Shape shape);
  Tensor(DType dtype, Shape shape, std::shared_ptr<void> data);

  static Tensor Full(DType dtype, Shape shape, double value);
  static Tensor Of(DType dtype, Shape shape, const std::vector<double>& values);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return size_; }
  bool defined() const { return data_ != nullptr; }

  template <typename T>
  T* data() const {
    return static_cast<T*>(data_.get());
  }
  template <typename T>
  std::span<T> elements() const {
    return {data<T>(), static_cast<size_t>(size_)};
  }
  std::span<std::byte> bytes() const { return {data<std::byte>(), size_ * SizeOf(dtype_)}; }

  // One element of any dtype, by flat index. For loops that matter, use elements().
  double At(int64_t index) const;
  void Set(int64_t index, double value) const;

  Tensor Clone() const;

  // The same dtype, shape and bits.
  bool operator==(const Tensor& other) const;

 private:
  DType dtype_ = DType::kF32;
  Shape shape_;
  int64_t size_ = 0;
  std::shared_ptr<void> data_;
};

// "1x3x224x224 f32".
std::string Describe(DType dtype, const Shape& shape);
inline std::string Describe(const Tensor& x) { return Describe(x.dtype(), x.shape()); }

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace difftest
