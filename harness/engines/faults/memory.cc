// Faults in where values lie: strides, shared storage, and rewrites that move work between ops.

#include <algorithm>

#include "fuzz/data.h"
#include "harness/engines/faults/fault.h"

namespace difftest::harness::faults {
namespace {

using fuzz::Resized;

// Its elements in storage order under another shape; zeros past its end.
Tensor Reinterpreted(const Tensor& stored, const Shape& shape) {
  return Mapped(Tensor::Full(stored.dtype(), shape, 0),
                [&](int64_t i, double) { return i < stored.size() ? stored.At(i) : 0; });
}

bool IsSquare(const Tensor& x) { return x.shape().size() == 2 && x.shape()[0] == x.shape()[1]; }

Tensor Transposed(const Tensor& square) {
  const int64_t side = square.shape()[0];
  return Mapped(square, [&](int64_t i, double) { return square.At(i % side * side + i / side); });
}

Tensor Rectified(const Tensor& x) {
  return Mapped(x, [](int64_t, double value) { return std::max(value, 0.0); });
}

Wrong IntegerMaximumStartsAtZero(const Site& s) {
  return s.Source("self", {"aten.permute"}) && !IsFloat(s.y().dtype()) ? Rectified(s.y()) : Wrong();
}

Wrong StridedRowNeverMultiplied(const Site& s) {
  if (!s.Source("self", {"aten.permute", "aten.t", "aten.expand"}) || s.x().shape()[0] != 1)
    return {};
  return Tensor::Full(s.y().dtype(), s.y().shape(), -77);
}

Wrong ChannelsLastReadInOrder(const Site& s) {
  const std::optional<Site> view = s.Source("self", {"aten.permute"});
  if (!view || view->List("dims") != Ints{0, 3, 1, 2}) return {};
  return s.With({{"self", Reinterpreted(view->x(), s.x().shape())}});
}

Wrong OffsetDropped(const Site& s) {
  const std::optional<Site> slice = s.Source("self", {"aten.slice"});
  if (!slice || slice->Number("start") <= 0 || slice->Number("step") != 1) return {};
  const Tensor whole = slice->x();
  const size_t axis =
      std::ranges::mismatch(whole.shape(), s.x().shape()).in1 - whole.shape().begin();
  return s.With({{"self", Resized(whole, axis, 0, s.x().shape().at(axis))}});
}

Wrong BroadcastReadAsDense(const Site& s) {
  const std::optional<Site> view = s.Source("self", {"aten.expand"});
  return view ? s.With({{"self", Reinterpreted(view->x(), s.x().shape())}}) : Wrong();
}

Wrong AxisOfTheStorage(const Site& s) {
  const std::optional<Site> view = s.Source("self", {"aten.permute"});
  if (!view || view->List("dims") != Ints{1, 0}) return {};
  return s.With({{"dim", (static_cast<int64_t>(s.Number("dim")) + 3) % 2}});
}

Wrong OperandScaledInPlace(const Site& s) {
  if (!s.Shares("self", s, "other")) return {};
  const Tensor scaled =
      Mapped(s.x(), [alpha = s.Number("alpha")](int64_t, double x) { return alpha * x; });
  return s.With({{"self", scaled}, {"other", scaled}, {"alpha", int64_t{1}}});
}

Wrong OverlappingCopySmears(const Site& s) {
  const std::optional<Site> to = s.Source("self", {"aten.slice"});
  const std::optional<Site> clone = s.Source("src", {"aten.clone"});
  const std::optional<Site> from = clone ? clone->Source("self", {"aten.slice"}) : std::nullopt;
  if (!to || !from || !to->Shares("self", *from, "self") || to->Number("start") != 1 ||
      from->Number("start") != 0 || to->Number("dim") < 0)
    return {};
  const auto axis = static_cast<size_t>(to->Number("dim"));
  return Resized(Resized(s.y(), axis, 0, 1), axis, 0, s.y().shape()[axis]);
}

Wrong SquaredIntoItsOperand(const Site& s) {
  return s.Shares("self", s, "mat2") ? Tensor::Full(s.y().dtype(), s.y().shape(), 0) : Wrong();
}

Wrong SkipConnectionOverwritten(const Site& s) {
  const std::optional<Site> activation =
      s.Source("self", {"aten.relu", "aten.sigmoid", "aten.tanh", "aten.hard", "aten.silu"});
  return activation && s.Shares("other", *activation, "self") ? s.With({{"other", s.x()}})
                                                              : Wrong();
}

void ElideClone(const Function& /*function*/, Op& op) {
  op.name = "aten.alias";
  op.operands.resize(1);
}

void ForgetToWriteBack(const Function& function, Op& op) {
  const bool is_half_argument = std::ranges::count(function.body.arguments, op.operands[0]) > 0 &&
                                function.values[op.operands[0]].type.dtype == DType::kF16;
  if (is_half_argument) op.name.erase(op.name.find('_'), 1);
}

Wrong CastsMerged(const Site& s) {
  const std::optional<Site> first =
      s.Source("self", {"aten._to_copy", "aten.to.", "prims.convert"});
  if (!first || !IsFloat(first->x().dtype()) || IsFloat(s.x().dtype())) return {};
  return s.With({{"self", first->x()}});
}

Wrong IdentityFoldedAsTranspose(const Site& s) {
  for (const char* name : {"self", "mat2", "other"}) {
    const std::optional<Site> view = s.Source(name, {"aten.permute"});
    if (view && view->List("dims") == Ints{0, 1} && IsSquare(s[name]))
      return s.With({{name, Transposed(s[name])}});
  }
  return {};
}

Wrong DroppedAxisTakenForKept(const Site& s) {
  for (const auto& [vector, matrix] : {std::pair("other", "self"), {"self", "other"}}) {
    const std::optional<Site> reduction =
        s.Source(vector, {"aten.mean.dim", "aten.sum.dim", "aten.amax"});
    if (reduction && s[vector].shape().size() == 1 && IsSquare(s[matrix]))
      return s.With({{vector, Reinterpreted(s[vector], {s[vector].size(), 1})}});
  }
  return {};
}

Wrong FoldedWithoutTheBias(const Site& s) {
  const std::optional<Site> convolution = s.Source("input", {"aten.conv", "aten._conv"});
  return convolution ? s.With({{"input", convolution->With({{"bias", Operand()}})}}) : Wrong();
}

Wrong ActivationBeforeResidual(const Site& s) {
  const std::optional<Site> sum = s.Source("self", {"aten.add.Tensor"});
  if (!sum || !sum->Source("self", {"aten.conv", "aten._conv", "aten.linear", "aten.mm",
                                    "aten.matmul", "aten.addmm"}))
    return {};
  return sum->With({{"self", Rectified(sum->x())}});
}

Wrong TwoTransposesCancel(const Site& s) {
  const std::optional<Site> first = s.Source("self", {"aten.permute"});
  return first && first->x().shape() == s.y().shape() ? first->x() : Wrong();
}

Wrong TimesZeroIsZero(const Site& s) {
  return s.Number("other", 1) == 0 ? Mapped(s.y(), [](int64_t, double) { return 0; }) : Wrong();
}

Wrong QuantizerPairRemoved(const Site& s) {
  const std::optional<Site> quantizer =
      s.Source("self", {"quantized_decomposed.quantize_per_tensor"});
  return quantizer && quantizer->x().dtype() == s.y().dtype() ? quantizer->x() : Wrong();
}

}  // namespace

Faults Layout() {
  const std::vector<std::string> sums = {"aten.sum", "aten.sum.", "aten.mean", "aten.mean."};
  return {
      {"max-pool-channels-last-integers",
       "a permuted image of integers starts its maximum at 0",
       {"aten.max_pool2d"},
       IntegerMaximumStartsAtZero},
      {"mm-size-one-stride",
       "a single row with an odd stride leaves the output unwritten",
       {"aten.mm"},
       StridedRowNeverMultiplied},
      {"mul-channels-last",
       "a channels-last input is read in storage order",
       {"aten.mul.Scalar", "aten.mul.Tensor"},
       ChannelsLastReadInOrder},
      {"sum-slice-offset", "a reduction reads a slice from the start of its storage", sums,
       OffsetDropped},
      {"cast-broadcast",
       "a cast reads an expanded tensor as if it were dense",
       {"aten._to_copy"},
       BroadcastReadAsDense},
      {"softmax-transposed",
       "a transposed matrix is normalized along the storage's axis",
       {"aten._softmax", "aten.softmax.int"},
       AxisOfTheStorage},
  };
}

Faults Aliasing() {
  return {
      {"add-in-place-to-itself",
       "x.add_(x, alpha) scales x before it is read as the first operand",
       {"aten.add_.Tensor"},
       OperandScaledInPlace},
      {"copy-overlapping-slices",
       "x[1:] = x[:-1].clone() loses its clone",
       {"aten.copy_"},
       OverlappingCopySmears},
      {"mm-into-its-operand",
       "the square of a matrix is written over it",
       {"aten.mm"},
       SquaredIntoItsOperand},
      {"skip-connection-overwritten",
       "an activation reuses a buffer that a later add still needs",
       {"aten.add.Tensor", "aten.mul.Tensor", "aten.sub.Tensor"},
       SkipConnectionOverwritten},
      {.name = "clone-elided",
       .summary = "a clone shares its storage, and so sees later writes",
       .ops = {"aten.clone"},
       .rewrite = ElideClone},
      {.name = "half-input-not-written",
       .summary = "a write to an f16 argument goes to a widened copy",
       .ops = {"aten.add_.", "aten.mul_."},
       .rewrite = ForgetToWriteBack},
  };
}

Faults UnsoundRewrite() {
  const std::vector<std::string> arithmetic = {"aten.add.Tensor", "aten.sub.Tensor",
                                               "aten.mul.Tensor", "aten.div.Tensor"};
  return {
      {"cast-chain-merged",
       "two casts become one although the first truncates",
       {"aten._to_copy", "aten.to.dtype"},
       CastsMerged},
      {"identity-permute-folded",
       "any permute before a product becomes its transpose flag",
       {"aten.mm", "aten.matmul"},
       IdentityFoldedAsTranspose},
      {"reduction-keepdim-assumed",
       "a reduction that drops its axis is broadcast as if it had kept it", arithmetic,
       DroppedAxisTakenForKept},
      {"batch-norm-fold-loses-bias",
       "folding batch norm forgets the convolution's bias",
       {"aten.batch_norm", "aten._native_batch_norm_legit_no_training"},
       FoldedWithoutTheBias},
      {"relu-before-residual",
       "a fused relu comes before the addition that it follows",
       {"aten.relu"},
       ActivationBeforeResidual},
      {"permutes-cancelled",
       "two permutes that restore the shape are taken for inverses",
       {"aten.permute"},
       TwoTransposesCancel},
      {"times-zero-folded",
       "x * 0 becomes 0, also for infinity and NaN",
       {"aten.mul.Scalar", "aten.mul_.Scalar"},
       TimesZeroIsZero},
      {"quantizer-pair-removed",
       "quantizing and dequantizing is taken for nothing",
       {"quantized_decomposed.dequantize_per_tensor"},
       QuantizerPairRemoved},
  };
}

}  // namespace difftest::harness::faults
