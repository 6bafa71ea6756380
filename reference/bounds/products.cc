// Convolutions and matrix products, and the batch norm that engines fold into them.

#include <algorithm>

#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"
#include "reference/bounds/window.h"

namespace difftest::reference {
namespace {

// An op that is linear in each of two operands, plus a bias.
struct Product {
  size_t a = 0;
  size_t b = 1;
  std::optional<size_t> bias = {};
  int64_t depth = 0;
  std::function<Terms(int64_t)> terms = {};
};

// The magnitude, and what the operands' errors add up to, come from the op itself: on absolute
// values it has no cancellation.
Estimate BoundProduct(const Call& call, const Product& product) {
  if (!call.result().is_floating_point()) return call.is_exact() ? Estimate() : Unbounded(call);
  const Operand a = call.At(product.a);
  const Operand b = call.At(product.b);
  const bool has_bias = product.bias && call.Has(*product.bias);
  const at::Tensor size_a = Magnitude(a);
  const at::Tensor size_b = Magnitude(b);
  const auto run = [&](const at::Tensor& x, const at::Tensor& y, const at::Tensor& bias) {
    const at::ScalarType precision = size_a.scalar_type();
    Call::Replacements operands = {{product.a, x.to(precision)}, {product.b, y.to(precision)}};
    if (has_bias) operands[*product.bias] = bias.to(precision);
    return call.Run(operands);
  };

  const at::Tensor size_bias = has_bias ? Magnitude(call.At(*product.bias)) : at::Tensor();
  Sum sum = {.magnitude = run(size_a, size_b, size_bias),
             .count = static_cast<double>(product.depth + (has_bias ? 1 : 0)),
             .terms = product.terms};
  if (call.Any(&Operand::has_error)) {
    const at::Tensor bias_error = has_bias ? call.At(*product.bias).Error() : at::Tensor();
    sum.carried = run(a.Error(), size_b, bias_error).to(at::kDouble);
    if (b.has_error())
      sum.carried += run(size_a + a.Error(), b.Error(), has_bias ? size_bias * 0 : size_bias);
  }
  Estimate estimate = sum.Bound(call.Oracle(), call);
  estimate.products = 1;
  return estimate;
}

// `b` is ...,K,N or a vector, as in matmul.
std::function<Terms(int64_t)> MatMulTerms(at::Tensor a, at::Tensor b, const at::Tensor& bias,
                                          const at::Tensor& result) {
  if (a.dim() == 1) a = a.unsqueeze(0);
  if (b.dim() == 1) b = b.unsqueeze(1);
  return [a, b, addend = bias.defined() ? bias.expand(result.sizes()) : bias](int64_t index) {
    at::Tensor row = a.select(-2, index / b.size(-1) % a.size(-2));
    at::Tensor column = b.select(-1, index % b.size(-1));
    for (int64_t item = index / b.size(-1) / a.size(-2); row.dim() > 1 || column.dim() > 1;) {
      const auto extent = [](const at::Tensor& x) { return x.dim() > 1 ? x.size(-2) : 1; };
      const int64_t size = std::max(extent(row), extent(column));
      for (at::Tensor* x : {&row, &column}) {
        if (x->dim() > 1) *x = x->select(-2, item % extent(*x));
      }
      item /= size;
    }
    Terms terms = {ToVector(row.to(at::kDouble) * column.to(at::kDouble))};
    if (addend.defined()) terms.addends = {ElementAt(addend, index)};
    return terms;
  };
}

Estimate BoundMatMul(const Call& call, Product product, bool transposes_b) {
  const at::Tensor a = call.At(product.a).Unwidened();
  const at::Tensor b = call.At(product.b).Unwidened();
  const at::Tensor bias =
      product.bias && call.Has(*product.bias) ? call.At(*product.bias).Unwidened() : at::Tensor();
  product.depth = a.size(-1);
  product.terms = MatMulTerms(a, transposes_b ? b.t() : b, bias, call.result());
  return BoundProduct(call, product);
}

Estimate MatMul(const Call& call) { return BoundMatMul(call, {}, false); }

Estimate Linear(const Call& call) { return BoundMatMul(call, {.bias = 2}, true); }

Estimate AddMatMul(const Call& call) {
  if (!call[3].toScalar().equal(1) || !call[4].toScalar().equal(1)) return Unbounded(call);
  return BoundMatMul(call, {.a = 1, .b = 2, .bias = 0}, false);
}

std::function<Terms(int64_t)> ConvolutionTerms(const Call& call, const Window& window) {
  return [window, image = call.At(0).Unwidened(), filter = call.At(1).Unwidened(),
          bias = call.Has(2) ? call.At(2).Unwidened() : at::Tensor(),
          shape = call.result().sizes().vec()](int64_t index) {
    const int64_t channel = index / (shape[2] * shape[3]) % shape[1];
    const int64_t group = channel / (shape[1] / window.groups);
    at::Tensor pixels = image[index / (shape[1] * shape[2] * shape[3])].narrow(
        0, group * filter.size(1), filter.size(1));
    at::Tensor weights = filter[channel];
    const std::array position = {index / shape[3] % shape[2], index % shape[3]};
    for (int64_t axis = 1; axis <= 2; ++axis) {
      // Taps that fall on padding add exact zeros, and are left out.
      const int64_t step = window.dilation.at(axis - 1);
      const int64_t start =
          position.at(axis - 1) * window.stride.at(axis - 1) - window.padding.at(axis - 1);
      const int64_t skipped = start < 0 ? (step - 1 - start) / step : 0;
      pixels = pixels.slice(axis, start + skipped * step,
                            std::max<int64_t>(start + weights.size(axis) * step, 0), step);
      weights = weights.slice(axis, skipped, skipped + pixels.size(axis));
    }
    Terms terms = {ToVector(pixels.to(at::kDouble) * weights.to(at::kDouble)),
                   static_cast<size_t>(std::max<int64_t>(weights.size(1) * weights.size(2), 1))};
    if (bias.defined()) terms.addends = {ElementAt(bias, channel)};
    return terms;
  };
}

Estimate Convolution(const Call& call) {
  const at::Tensor filter = call.At(1).native;
  const std::optional<Window> window = Window::Of(call.name(), call.arguments());
  if (!window || filter.numel() == 0) return Unbounded(call);
  return BoundProduct(call, {.bias = 2,
                             .depth = filter.numel() / filter.size(0),
                             .terms = ConvolutionTerms(call, *window)});
}

// (x − mean) · scale + bias, in whichever order: the terms of x, and two more.
Estimate BoundBatchNorm(const Call& call, double epsilon) {
  for (size_t i = 1; i <= 4; ++i) {
    if (call.Has(i) && call.At(i).has_error()) return Unbounded(call);
  }
  const at::Tensor& result = call.result();
  std::vector<int64_t> per_channel(result.dim() - 1, 1);
  per_channel[0] = result.size(1);
  const auto statistic = [&](size_t i, double absent) {
    return call.Has(i) ? call.At(i).Value().reshape(per_channel)
                       : result.new_full(per_channel, absent, at::kDouble);
  };
  const at::Tensor scale = statistic(1, 1) / (statistic(4, 1) + epsilon).sqrt();
  const at::Tensor centering = -statistic(3, 0) * scale;
  const at::Tensor bias = statistic(2, 0);

  const Sum scaled = Sum::Of(call.At(0), result).Scaled(scale);
  const Sum shift = {
      .magnitude = (centering.abs() + bias.abs()).to(scaled.magnitude.scalar_type()),
      .count = 2,
      .terms = [a = centering.expand(result.sizes()), b = bias.expand(result.sizes())](int64_t i) {
        return Terms{.main = {}, .addends = {ElementAt(a, i), ElementAt(b, i)}};
      }};
  Sum sum = scaled.Plus(shift);
  sum.shared += 4;  // The scale takes an addition, a root, a reciprocal and a product.
  return sum.Bound(call.Oracle(), call);
}

Estimate BatchNorm(const Call& call) {
  return call[5].toBool() ? Unbounded(call) : BoundBatchNorm(call, call[7].toDouble());
}

Estimate FunctionalBatchNorm(const Call& call) { return BoundBatchNorm(call, call[6].toDouble()); }

}  // namespace

RuleTable ProductRules() {
  return {
      {"_convolution", Convolution},
      {"_native_batch_norm_legit_no_training", FunctionalBatchNorm},
      {"addmm", AddMatMul},
      {"batch_norm", BatchNorm},
      {"bmm", MatMul},
      {"conv2d", Convolution},
      {"convolution", Convolution},
      {"linear", Linear},
      {"matmul", MatMul},
      {"mm", MatMul},
  };
}

}  // namespace difftest::reference
