#pragma once

#include <numbers>

#include "harness/judge/gpu_sums.h"

// The arithmetic that the fused kernels are written in. It shares nothing with either side.
namespace difftest::harness::fused {

using Matrix = std::vector<Row>;

// One way in which a right kernel computes.
struct Style {
  std::string name;
  Adder dot;
  bool stores_each_step = false;  // Else intermediates stay in f32.
  bool narrows_operands = false;  // Of products, as for a tensor core.
  bool uses_intrinsics = false;   // exp2 for exp, and a reciprocal for a division.
  Adder core = {};                // For matrix products, if it is not `dot`.
};

inline std::vector<Style> Styles() {
  return {{"unfused", DotInLanes(16, true), true, true, false},
          {"tensor cores", DotInLanes(1, true), false, true, true},
          {"all in f32", DotPairwise, false, false, false},
          {"backwards", DotBackwards, true, true, true}};
}

// Tensor cores take only narrow operands, so f32 stays on the plain ones.
inline std::vector<Style> StylesOnHopper(DType dtype) {
  std::vector<Style> styles = Styles();
  if (!IsHalf(dtype)) return styles;
  styles[1].core = kHopperSum;
  styles.push_back({"library calls", DotPairwise, true, true, true, kHopperSum});
  const Adder split = [dtype](const Row& a, const Row& b) {
    return DotInParts(kHopperSum, std::clamp<size_t>(a.size() / 256, 1, 16),
                      a.size() < 512 ? DType::kF32 : dtype)(a, b);
  };
  styles.push_back({"split sums", DotPairwise, true, true, true, split});
  return styles;
}

// Any kernel can have these.
inline std::vector<std::string> CommonFaults() {
  return {"dropped term",  "sum in bf16",  "operands cut short", "gain of 5%",      "gain of 2%",
          "gain of 0.01%", "noise of 10%", "noise of 0.01%",     "truncated store", "stale row"};
}

template <typename Function>
Matrix Map(Matrix x, const Function& function) {
  for (size_t i = 0; i < x.size(); ++i) {
    for (size_t k = 0; k < x[i].size(); ++k) x[i][k] = function(x[i][k], i, k);
  }
  return x;
}

inline Matrix Transposed(const Matrix& x) {
  return Map(Matrix(x[0].size(), Row(x.size())),
             [&](float, size_t i, size_t k) { return x[k][i]; });
}

inline Matrix MatrixOf(const Tensor& x) {
  Matrix rows;
  for (int64_t i = 0; i < x.size() / x.shape().back(); ++i) rows.push_back(RowAt(x, i));
  return rows;
}

class Machine {
 public:
  Machine(DType dtype, Style style, std::string fault = {})
      : dtype_(dtype), style_(std::move(style)), fault_(std::move(fault)) {}

  bool Has(std::string_view fault) const { return fault_ == fault; }
  bool is_unfused() const { return style_.stores_each_step; }

  // The result of a step.
  float Keep(float x) const { return style_.stores_each_step ? Stored(x) : x; }
  template <typename Function>
  Matrix Step(const Matrix& x, const Function& function) const {
    return Map(x, [&](float y, size_t i, size_t k) { return Keep(function(y, i, k)); });
  }

  float Exp(float x) const {
    return style_.uses_intrinsics ? std::exp2(x * std::numbers::log2e_v<float>) : std::exp(x);
  }
  float Divide(float a, float b) const { return style_.uses_intrinsics ? a * (1 / b) : a / b; }
  float Sigmoid(float x) const { return Divide(1, 1 + Exp(-x)); }

  float Dot(const Row& a, const Row& b) const { return DotBy(style_.dot, a, b); }
  float Sum(const Row& x) const { return Dot(x, Row(x.size(), 1)); }

  // Each row of `x` by each row of `weights`, before it is kept.
  Matrix Sums(Matrix x, const Matrix& weights) const {
    if (style_.narrows_operands) x = Map(x, [&](float y, size_t, size_t) { return Stored(y); });
    return Map(Matrix(x.size(), Row(weights.size())), [&](float, size_t i, size_t k) {
      return DotBy(style_.core ? style_.core : style_.dot, x[i], weights[k]);
    });
  }
  Matrix Linear(const Matrix& x, const Matrix& weights, const Row& bias = {}) const {
    return Step(Sums(x, weights),
                [&](float y, size_t, size_t k) { return bias.empty() ? y : y + bias[k]; });
  }

  Matrix Softmax(Matrix x) const {
    for (Row& row : x) {
      const float most = std::ranges::max(row);
      for (float& y : row) y = Exp(y - most);
      const float total = Sum(row);
      for (float& y : row) y = Keep(Divide(y, total));
    }
    return x;
  }

  // As a tensor like `like`.
  Tensor Result(Matrix y, const Tensor& like) const {
    if (Has("stale row") && y.size() > 1) y.back() = y.end()[-2];
    Tensor result(like.dtype(), like.shape());
    std::vector<double> values;
    for (const Row& row : y) values.insert(values.end(), row.begin(), row.end());
    const double rms =
        std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
                  static_cast<double>(values.size()));
    const Tensor noise = test::Noise(like.shape(), 1);
    for (int64_t i = 0; i < result.size(); ++i)
      result.Set(i,
                 IsFloat(like.dtype()) ? Spoiled(values.at(i), rms * noise.At(i)) : values.at(i));
    return result;
  }

 private:
  float DotBy(const Adder& dot, const Row& a, const Row& b) const {
    if (Has("dropped term")) return dot({a.begin(), a.end() - 1}, {b.begin(), b.end() - 1});
    if (Has("sum in bf16")) return DotIn(DType::kBF16)(a, b);
    if (Has("operands cut short")) return DotOfNarrowed(dtype_ == DType::kF32 ? 10 : 4)(a, b);
    return dot(a, b);
  }

  float Stored(float x) const { return static_cast<float>(RoundTo(dtype_, x)); }

  double Spoiled(double y, double noise) const {
    for (const auto& [name, share] :
         {std::pair("10%", 0.1), {"5%", 0.05}, {"2%", 0.02}, {"0.01%", 1e-4}}) {
      if (Has(Format("gain of {}", name))) return y * (1 + share);
      if (Has(Format("noise of {}", name))) return y + share * std::numbers::sqrt3 * noise;
    }
    if (!Has("truncated store") || y == 0) return y;
    const double step = std::ldexp(2 * UnitRoundoff(dtype_), std::ilogb(y));
    return std::trunc(y / step) * step;
  }

  DType dtype_;
  Style style_;
  std::string fault_;
};

}  // namespace difftest::harness::fused
