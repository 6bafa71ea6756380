#pragma once

#include "harness/judge/fused/machine.h"

namespace difftest::harness::fused {

// Writes a kernel's reference, and draws its operands.
class Source : public test::Builder {
 public:
  Source(DType dtype, unsigned seed) : dtype_(dtype), random_(seed) {}

  Ref Normal(const Shape& shape, double deviation = 1, double mean = 0) {
    const Tensor x(dtype_, shape);
    std::normal_distribution<double> normal;
    for (int64_t i = 0; i < x.size(); ++i) x.Set(i, mean + deviation * normal(random_));
    return Input(x);
  }
  // In [0, 1), times `scale`.
  Ref Positive(const Shape& shape, double scale = 1) {
    const Tensor x(dtype_, shape);
    std::uniform_real_distribution<double> uniform(0, scale);
    for (int64_t i = 0; i < x.size(); ++i) x.Set(i, uniform(random_));
    return Input(x);
  }
  Ref Weights(int64_t outputs, int64_t inputs) {
    return Normal({outputs, inputs}, 1 / std::sqrt(inputs));
  }
  // Each element is the same, and near `value`.
  Ref Constant(const Shape& shape, double value) {
    return Normal(shape, 0, value * std::uniform_real_distribution(1.0, 1.1)(random_));
  }
  Ref Indices(const Shape& shape, unsigned limit) {
    const Tensor x(DType::kI64, shape);
    for (int64_t& i : x.elements<int64_t>()) i = static_cast<int64_t>(random_() % limit);
    return Input(x);
  }

 private:
  DType dtype_;
  std::mt19937 random_;
};

using Operands = std::vector<Matrix>;  // In the order in which they were drawn.

struct Kernel {
  std::string name;
  std::function<Source::Ref(Source&)> reference;
  std::function<Matrix(const Machine&, const Operands&)> compute;
  std::vector<std::string> faults;  // Beside the common ones.
};

}  // namespace difftest::harness::fused
