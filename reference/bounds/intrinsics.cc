#include "reference/bounds/intrinsics.h"

#include <cfloat>
#include <cmath>
#include <map>

#include "ir/op_name.h"
#include "reference/bounds/elements.h"

namespace difftest::reference {
namespace {

// The figures are those of CUDA's programming guide and of PTX.
constexpr double kUlp = FLT_EPSILON;
constexpr double kOfExponent = 1.173 * kUlp;  // exp(x) is exp2 of a rounded product.
constexpr double kOfDivision = 2 * kUlp;
constexpr double kOfLogarithm = 3.6e-7;  // 2^-21.41
constexpr double kOfSine = 4.2e-7;       // 2^-21.19, up to π.

// exp2 also flushes a subnormal result.
double OfExp(double x, double y) { return y * kOfExponent * std::abs(x) + FLT_MIN; }

double OfSigmoid(double x, double y) { return OfExp(x, y * (1 - y)) + y * kOfDivision; }

double OfSilu(double x, double y) { return x == 0 ? 0 : std::abs(x) * OfSigmoid(x, y / x); }

double OfLogarithm(double /*x*/, double /*y*/) { return kOfLogarithm; }

// Its operand is first made a rounded number of turns.
double OfSine(double x, double /*y*/) { return kOfSine + kUlp * std::abs(x); }

// Beyond the one rounding that the bound has already.
double OfRoot(double /*x*/, double y) { return std::abs(y) * (kOfDivision - kUlp / 2); }

at::Tensor OfQuotient(const Call& call, const at::Tensor& y) {
  const at::Tensor fraction = std::get<0>(call.At(1).Value().to(at::kDouble).frexp()).abs();
  return y.abs() * (fraction.ne(0.5) * (kOfDivision - kUlp));
}

at::Tensor OfSoftmax(const Call& call, const at::Tensor& y) {
  const int64_t axis = call["dim"].toInt();
  const at::Tensor x = call.At(0).Value().to(at::kDouble);
  const at::Tensor weighted = (y * (x.amax(axis, true) - x)).nan_to_num(0, 0, 0);
  return (weighted + y * weighted.sum(axis, true)) * kOfExponent + y * kOfDivision +
         y.sign() * FLT_MIN;
}

}  // namespace

at::Tensor ErrorOfIntrinsic(const Call& call, const at::Tensor& y) {
  static const std::map<std::string_view, double (*)(double, double)> kUnary = {
      {"cos", OfSine},
      {"exp", OfExp},
      {"exp2", [](double, double) -> double { return FLT_MIN; }},
      {"log", OfLogarithm},
      {"log10", OfLogarithm},
      {"log2", OfLogarithm},
      {"reciprocal", OfRoot},
      {"sigmoid", OfSigmoid},
      {"silu", OfSilu},
      {"sin", OfSine},
      {"sqrt", OfRoot}};
  if (call.profile().gpu == Gpu::kNone || call.unit() == 0 || call.working_type() == DType::kF64)
    return {};
  const std::string_view stem = StemOf(call.name());
  const at::Tensor values = y.reshape(call.result().sizes());
  if (stem == "div" && !call.Has("rounding_mode")) return OfQuotient(call, values);
  if (stem == "softmax" || stem == "_softmax") return OfSoftmax(call, values);
  const auto found = kUnary.find(stem);
  if (found == kUnary.end()) return {};
  const at::Tensor operand = DenseLike(call.At(0).Value(), values);
  const at::Tensor result = DenseLike(values, values);
  return Generate(result,
                  [&, x = operand.const_data_ptr<double>(), r = result.const_data_ptr<double>()](
                      int64_t i) { return found->second(x[i], r[i]); });
}

}  // namespace difftest::reference
