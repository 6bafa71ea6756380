// Convolutions and matrix products, and the batch norm that engines fold into them.

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/tensor.h"
#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"
#include "reference/bounds/trades.h"
#include "reference/bounds/window.h"
#include "reference/bounds/winograd.h"

namespace difftest::reference {
namespace {

// An op that is linear in each of two operands, plus a bias.
struct Product {
  size_t a = 0;
  size_t b = 1;
  std::optional<size_t> bias = {};
  int64_t depth = 0;
  std::function<Terms(int64_t)> terms = {};
  Call::Replacements fixed = {};  // With these, and zero for `ignored`, the op is the bare product.
  std::optional<size_t> ignored = {};
  bool is_convolution = false;
};

// An integer kernel adds its bias as a whole number of `step`s.
void AllowRoundedBias(const Call& call, double step, Sum& sum) {
  if (!call.profile().rounds_bias || step == 0) return;
  const at::Tensor half = call.result().new_full(call.result().sizes(), step / 2, at::kDouble);
  sum.carried = sum.carried.defined() ? sum.carried + half : half;
}

// The magnitude, and what the operands' errors add up to, come from the op itself: on absolute
// values it has no cancellation.
Sum SumOfProducts(const Call& call, const Product& product) {
  const Profile::Inputs inputs = call.profile().InputsOf(product.is_convolution);
  const bool narrows = IsNarrowedBy(inputs, call);
  const Operand a = narrows ? Narrowed(call.At(product.a), inputs) : call.At(product.a);
  const Operand b = narrows ? Narrowed(call.At(product.b), inputs) : call.At(product.b);
  const bool has_bias = product.bias && call.Has(*product.bias);
  const Operand bias = has_bias ? call.At(*product.bias) : Operand{a.native.new_zeros({})};
  const Magnitude size_a(a);
  const Magnitude size_b(b);
  const Magnitude size_bias(bias);
  const auto run = [&](const at::Tensor& x, const at::Tensor& y, const at::Tensor& z,
                       at::ScalarType precision) {
    Call::Replacements operands = product.fixed;
    operands.insert({{product.a, x.to(precision)}, {product.b, y.to(precision)}});
    if (product.bias && call.Has(*product.bias)) operands[*product.bias] = z.to(precision);
    if (product.ignored) operands[*product.ignored] = x.new_zeros({}, precision);
    return call.Run(operands);
  };
  const at::ScalarType precision = size_a.sizes.scalar_type();
  const auto on_sizes = [&](const at::Tensor& x, const at::Tensor& y) {
    return run(x, y, size_bias.sizes, precision);
  };
  Sum sum = {
      .magnitude = {},
      .count = static_cast<double>(product.depth + (has_bias ? 1 : 0)),
      .terms = product.terms,
      .gain = std::max({size_a.largest, size_b.largest, 1.0}),
      .is_whole = size_a.is_whole && size_b.is_whole && size_bias.is_whole,
      .has_special_factor = size_a.has_special || size_b.has_special,
      .factors = Factors{product.a, product.b, product.bias, product.is_convolution},
      .truncation = Truncation::OfProduct(call, call.At(product.a), call.At(product.b), inputs),
      .has_whole_factors = size_a.is_whole && size_b.is_whole,
      .may_be_split = true};
  if (has_bias) sum.start = size_bias.sizes;
  for (int64_t axis = 2; has_bias && product.is_convolution && axis < call.result().dim(); ++axis)
    sum.start = sum.start.unsqueeze(-1);
  if (sum.truncation && !sum.truncation->core.is_short())
    sum.truncation->subnormal_terms =
        formats::kF16.least_normal() * std::max(size_a.largest, size_b.largest);
  if (MayUseWinograd(call)) {
    AllowWinograd(call, size_a, size_b, on_sizes, sum);
  } else {
    sum.magnitude = on_sizes(size_a.sizes, size_b.sizes);
  }
  if (a.has_error() || b.has_error() || bias.has_error()) {
    // f32 is enough unless errors underflow in it. An infinity times an error may be anything.
    const at::ScalarType wide =
        std::min(size_a.largest, size_b.largest) < 0x1p-30 ? at::kDouble : precision;
    const auto size = [&](const Operand& x) { return x.Unwidened().abs(); };
    sum.carried = run(a.Error(), size(b), bias.Error(), wide).to(at::kDouble);
    if (b.has_error())
      sum.carried += run(size(a) + a.Error(), b.Error(), size_bias.sizes * 0, wide);
  }
  // Each operand was rounded after its scale, and the engine rounds the two scales' product and
  // its own scaled sum instead.
  if (call.profile().moves_scales) sum.shared += 4;
  if (has_bias) AllowRoundedBias(call, call.At(product.a).scale * call.At(product.b).scale, sum);
  return sum;
}

Estimate BoundSum(const Call& call, const Sum& sum) {
  Estimate estimate = sum.Bound(call.Oracle(), call);
  estimate.products = 1;
  return estimate;
}

Estimate BoundIntegers(const Call& call) { return call.is_exact() ? Estimate() : Unbounded(call); }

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

Sum SumOfMatMul(const Call& call, Product product, bool transposes_b) {
  const at::Tensor a = call.At(product.a).Unwidened();
  const at::Tensor b = call.At(product.b).Unwidened();
  const at::Tensor bias =
      product.bias && call.Has(*product.bias) ? call.At(*product.bias).Unwidened() : at::Tensor();
  product.depth = a.size(-1);
  product.terms = MatMulTerms(a, transposes_b ? b.t() : b, bias, call.result());
  Sum sum = SumOfProducts(call, product);
  if (call.profile().gpu != Gpu::kNone)
    sum.by_matrices = MatricesOfMatMul(a, transposes_b ? b.t() : b);
  return sum;
}

Rule MatMul(const Product& product, bool transposes_b) {
  return [=](const Call& call) {
    if (!call.result().is_floating_point()) return BoundIntegers(call);
    return BoundSum(call, SumOfMatMul(call, product, transposes_b));
  };
}

// beta · self + alpha · (a @ b). With a beta of 0, self is not read.
Estimate AddMatMul(const Call& call) {
  if (!call.result().is_floating_point()) return BoundIntegers(call);
  const double beta = call.Number("beta");
  const double alpha = call.Number("alpha");
  if (beta == 1 && alpha == 1) return MatMul({.a = 1, .b = 2, .bias = 0}, false)(call);
  const auto scaled = [&](const Sum& sum, double factor) {
    return factor == 1 ? sum : sum.Scaled(call.result().new_full({}, factor, at::kDouble));
  };
  Sum sum = scaled(
      SumOfMatMul(call, {.a = 1, .b = 2, .fixed = {{3, 0}, {4, 1}}, .ignored = 0}, false), alpha);
  // With an alpha of 0, BLAS does not read the factors, and others multiply their NaN by it.
  if (alpha == 0 && sum.has_special_factor)
    sum.carried = call.result().new_full(call.result().sizes(), HUGE_VAL, at::kDouble);
  if (beta != 0) sum = sum.Plus(scaled(Sum::Of(call.At("self"), call.result()), beta));
  if (beta != 0) sum.start = Magnitude(call.At("self")).sizes * std::abs(beta);
  sum.shared += 1;  // The factors are rounded.
  sum.factors = {1, 2, 0};
  AllowRoundedBias(call, std::abs(beta) * call.At(1).scale * call.At(2).scale, sum);
  return BoundSum(call, sum);
}

// Where a term's two factors are stored.
struct Tap {
  int64_t pixel;
  int64_t weight;
};

// Along one side, the pixel that a tap weighs for the result at `position`. One that falls on
// padding adds an exact zero, and has none.
std::optional<int64_t> PixelOfTap(const Window& window, size_t side, int64_t position, int64_t tap,
                                  int64_t pixels) {
  const int64_t offset = tap * window.dilation[side] - window.padding[side];
  const int64_t stride = window.stride[side];
  if (window.is_transposed && (position - offset) % stride != 0) return std::nullopt;
  const int64_t pixel =
      window.is_transposed ? (position - offset) / stride : offset + position * stride;
  return pixel >= 0 && pixel < pixels ? std::optional(pixel) : std::nullopt;
}

// Those of one channel that reach an element of the result, in the filter's order.
std::vector<Tap> TapsOf(const Window& window, const at::Tensor& image, const at::Tensor& filter,
                        const std::vector<int64_t>& element) {
  std::vector<Tap> taps = {{0, 0}};
  for (int64_t axis = 2; axis < filter.dim(); ++axis) {
    for (const Tap& outer : std::exchange(taps, {})) {
      for (int64_t i = 0; i < filter.size(axis); ++i) {
        if (const auto pixel = PixelOfTap(window, axis - 2, element[axis], i, image.size(axis))) {
          taps.push_back(
              {outer.pixel + *pixel * image.stride(axis), outer.weight + i * filter.stride(axis)});
        }
      }
    }
  }
  return taps;
}

std::function<Terms(int64_t)> ConvolutionTerms(const Call& call, const Window& window) {
  return [window, image = call.At("input").Unwidened(), filter = call.At("weight").Unwidened(),
          bias = call.Has("bias") ? call.At("bias").Unwidened() : at::Tensor(),
          shape = call.result().sizes().vec()](int64_t index) {
    const std::vector<int64_t> element = IndexAt(shape, index);
    const int64_t channel = element[1];
    const int64_t outputs = shape[1] / window.groups;
    const int64_t inputs = image.size(1) / window.groups;
    const std::vector<Tap> taps = TapsOf(window, image, filter, element);
    Terms terms = {{}, std::max<size_t>(taps.size(), 1)};
    for (int64_t i = 0; i < inputs; ++i) {
      const int64_t input = channel / outputs * inputs + i;
      const int64_t pixels = element[0] * image.stride(0) + input * image.stride(1);
      const int64_t weights = window.is_transposed
                                  ? input * filter.stride(0) + channel % outputs * filter.stride(1)
                                  : channel * filter.stride(0) + i * filter.stride(1);
      for (const Tap& tap : taps) {
        terms.main.push_back(StoredAt(image, pixels + tap.pixel) *
                             StoredAt(filter, weights + tap.weight));
      }
    }
    if (bias.defined()) terms.addends = {ElementAt(bias, channel)};
    return terms;
  };
}

Estimate Convolution(const Call& call) {
  const at::Tensor filter = call.At("weight").native;
  const std::optional<Window> window = Window::Of(call.name(), call.arguments());
  if (!window || filter.numel() == 0) return Unbounded(call);
  if (!call.result().is_floating_point()) return BoundIntegers(call);
  Sum sum = SumOfProducts(call, {.bias = 2,
                                 .depth = filter.numel() / call.result().size(1),
                                 .terms = ConvolutionTerms(call, *window),
                                 .is_convolution = true});
  if (call.profile().gpu != Gpu::kNone) sum.by_matrices = MatricesOfConvolution(call);
  // An infinite tap gives NaN on padding, unless the engine leaves padding out. A transposed
  // convolution may pad between its pixels too.
  if (sum.has_special_factor && Magnitude(call.At("weight")).has_special) {
    const at::Tensor either =
        sum.magnitude.new_zeros({}, at::kDouble)
            .where(call.Oracle().isnan().logical_not() * !window->is_transposed, HUGE_VAL);
    sum.carried = sum.carried.defined() ? sum.carried + either : either;
  }
  return BoundSum(call, sum);
}

// It may contract in any order, so a partial sum can be as large as S.
Estimate Einsum(const Call& call) {
  if (!call.result().is_floating_point()) return BoundIntegers(call);
  const auto run = [&](const auto& map) { return call.Run({{1, call.Mapped(1, map)}}); };
  const auto size = [](const Operand& x) {
    return x.Value().to(at::kDouble).abs().nan_to_num(0, 0);
  };
  const auto terms =
      run([](const Operand& x) { return x.native.new_ones(x.native.sizes(), at::kDouble); })
          .max()
          .item<double>();
  const auto count = static_cast<double>(call.All(1).size());
  Sum sum = {.magnitude = run(size),
             .count = std::max(terms, 1.0),
             .roundings = count + terms / 2,
             .truncation = Truncation::OfProduct(call, call.All(1).front(), call.All(1).back(),
                                                 call.profile().inputs),
             .may_be_split = true};
  for (const Operand& x : call.All(1)) {
    const Magnitude magnitude(x);
    // An operand may be summed on its own first, or with another of several.
    const auto elements = static_cast<double>(x.native.numel());
    const bool may_grow = count > 2 || magnitude.largest * elements > call.largest();
    sum.gain *= std::max(magnitude.largest, 1.0) * (may_grow ? elements : 1);
    sum.has_special_factor |= magnitude.has_special;
  }
  if (call.Any(&Operand::has_error)) {
    sum.carried = run([&](const Operand& x) { return size(x) + x.Error(); }) - sum.magnitude;
    if (sum.has_special_factor) sum.carried += HUGE_VAL;
  }
  return BoundSum(call, sum);
}

// What the errors of a batch norm's four vectors do to its result. Undefined if they have none.
at::Tensor ErrorOfStatistics(const Call& call, at::IntArrayRef per_channel) {
  bool has_error = false;
  const auto read = [&](std::string_view name, double absent) {
    const Operand x =
        call.Has(name) ? call.At(name) : Operand{call.result().new_full(per_channel, absent)};
    has_error |= x.has_error();
    return std::pair(x.Value().reshape(per_channel), x.Error().reshape(per_channel));
  };
  const auto [gain, of_gain] = read("weight", 1);
  const auto [mean, of_mean] = read("running_mean", 0);
  const auto [variance, of_variance] = read("running_var", 1);
  const at::Tensor of_bias = read("bias", 0).second;
  if (!has_error) return {};
  const at::Tensor divisor = variance + call.Number("eps");
  const at::Tensor largest = (gain.abs() + of_gain) / (divisor - of_variance).sqrt();
  const at::Tensor of_scale = largest - gain.abs() / divisor.sqrt();
  // An engine may take the shift from another rounding of the scale than the one that x gets.
  const Operand x = call.At("input");
  return ((x.Value().abs() + x.Error()) * of_scale + of_mean * largest + of_bias)
      .add(mean.abs() * of_scale)
      .nan_to_num(HUGE_VAL, HUGE_VAL);
}

// (x − mean) · scale + bias, in whichever order: the terms of x, and two more.
Estimate BatchNorm(const Call& call) {
  if (call.Has("training") && call["training"].toBool()) return Unbounded(call);
  const double epsilon = call.Number("eps");
  const at::Tensor& result = call.result();
  std::vector<int64_t> per_channel(result.dim() - 1, 1);
  per_channel[0] = result.size(1);
  const auto statistic = [&](std::string_view name, double absent) {
    return call.Has(name) ? call.At(name).Value().reshape(per_channel)
                          : result.new_full(per_channel, absent, at::kDouble);
  };
  const at::Tensor scale = statistic("weight", 1) / (statistic("running_var", 1) + epsilon).sqrt();
  const at::Tensor centering = -statistic("running_mean", 0) * scale;
  const at::Tensor bias = statistic("bias", 0);

  const Sum scaled = Sum::Of(call.At("input"), result).Scaled(scale);
  const Sum shift = {
      .magnitude = (centering.abs() + bias.abs()).to(scaled.magnitude.scalar_type()),
      .count = 2,
      .terms =
          [a = centering.expand(result.sizes()), b = bias.expand(result.sizes())](int64_t i) {
            return Terms{.main = {}, .addends = {ElementAt(a, i), ElementAt(b, i)}};
          },
      .gain = std::max(Magnitude(call.At("running_mean")).largest, 1.0)};
  Sum sum = scaled.Plus(shift);
  sum.gain *= std::max(Magnitude({(statistic("running_var", 1) + epsilon).rsqrt()}).largest,
                       1.0);  // It may divide first.
  sum.shared += 4;            // The scale takes an addition, a root, a reciprocal and a product.
  if (const at::Tensor brought = ErrorOfStatistics(call, per_channel); brought.defined())
    sum.carried = sum.carried.defined() ? sum.carried + brought : brought;
  return sum.Bound(call.Oracle(), call);
}

}  // namespace

RuleTable ProductRules() {
  return {
      {"_convolution", Convolution}, {"_native_batch_norm_legit_no_training", BatchNorm},
      {"addmm", AddMatMul},          {"baddbmm", AddMatMul},
      {"dot", MatMul({}, false)},    {"einsum", Einsum},
      {"mv", MatMul({}, false)},     {"batch_norm", BatchNorm},
      {"bmm", MatMul({}, false)},    {"conv2d", Convolution},
      {"convolution", Convolution},  {"linear", MatMul({.bias = 2}, true)},
      {"matmul", MatMul({}, false)}, {"mm", MatMul({}, false)},
  };
}

}  // namespace difftest::reference
