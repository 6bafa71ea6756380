#pragma once

// One kernel under difftest. Put yours in its place.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "difftest/engine.h"

// Along `count` elements that lie `stride` apart.
inline void Softmax(const float* x, float* y, int64_t count, int64_t stride) {
  float largest = -INFINITY;
  for (int64_t i = 0; i < count; ++i) largest = std::max(largest, x[i * stride]);
  float sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += y[i * stride] = std::exp(x[i * stride] - largest);
  for (int64_t i = 0; i < count; ++i) y[i * stride] /= sum;
}

class SoftmaxEngine : public difftest::plugin::Engine {
 public:
  difftest::plugin::Abilities Describe() const override {
    return {.version = "1.0",
            .ops = {"aten._softmax", "aten.softmax.int"},
            .dtypes = {"f32"},
            .single_ops = true};
  }

  difftest::plugin::Tensors Run(const difftest::plugin::Program& program) override {
    const difftest::plugin::Op& op = program.ops[0];
    const difftest::plugin::Tensor& input = program.tensors.at(op.Operand("self"));
    const std::vector<int64_t>& shape = input.shape;
    if (shape.empty()) throw difftest::plugin::Unsupported("it needs an axis");
    const int64_t axis =
        (op.arguments.at("dim").get<int64_t>() + std::ssize(shape)) % std::ssize(shape);
    const int64_t stride =
        std::reduce(shape.begin() + axis + 1, shape.end(), int64_t{1}, std::multiplies());

    const std::span<const float> x = input.elements<float>();
    std::vector<float> y(x.size());
    for (int64_t start = 0; start < std::ssize(x); start += shape[axis] * stride) {
      for (int64_t i = start; i < start + stride; ++i) Softmax(&x[i], &y[i], shape[axis], stride);
    }
    return {{op.results[0], difftest::plugin::Tensor::Of("f32", shape, y)}};
  }
};
