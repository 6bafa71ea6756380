#include "reference/ensemble/rerun_call.h"

#include <ATen/ops/cat.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "ir/error.h"
#include "ir/op_name.h"
#include "reference/bounds/float8.h"
#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"
#include "reference/bounds/trades.h"
#include "reference/ensemble/core_errors.h"
#include "reference/ensemble/noise.h"
#include "reference/ensemble/ranking.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

template <typename Function>
Runs Each(Runs runs, const Function& function) {
  for (at::Tensor& x : runs) x = function(x);
  return runs;
}

class CallRerun {
 public:
  CallRerun(const RecordedCall& recorded, const std::vector<Runs>& inputs, Draw& draw)
      : call_(recorded.call),
        operands_(call_.size()),
        dtype_(DTypeOf(call_.result()).value_or(DType::kF64)),
        type_(MakesCodes(call_) ? at::kDouble : RerunType(call_.result())),
        recorded_(&recorded),
        draw_(&draw) {
    auto is_input = recorded.is_input.begin();
    auto input = inputs.begin();
    for (size_t i = 0; i < call_.size(); ++i) {
      for (const Operand& x : call_.All(i))
        operands_[i].push_back(*is_input++ ? Reshaped(*input++, x.native.sizes())
                                           : Runs{x.Unwidened()});
    }
    // The op's own error is that of its rule, on the operands of the first run.
    auto first = operands_.begin();
    size_t next = 0;
    call_ = call_.WithOperands([&](const Operand& x) {
      for (; next == first->size(); next = 0) ++first;
      return Operand{(*first)[next++][0].to(x.native.scalar_type()), {}, x.scale};
    });
  }

  Runs RunQuietly() {
    at::Tensor y = OneByOne()[0];
    if (draw_->quiet_loss.defined()) y = (y + draw_->quiet_loss.view_as(y)).to(type_);
    if (!MakesCodes(call_)) return {y};
    if (draw_->quiet != Quiet::kSkippedCasts) y = y.to(call_.result().dtype());
    return {y.to(at::kFloat)};
  }

  Runs Run() {
    // The reruns make these trades on the operands, where a bound has only their worst case.
    Profile rest = call_.profile();
    rest.inputs = Profile::Inputs::kExact;
    rest.tf32_convolutions = rest.folds_in_half = false;
    const Call plain = call_.WithProfile(rest);
    const Estimate own = OwnEstimate(plain);
    const std::optional<Factors> factors = own.sum ? own.sum->factors : std::nullopt;
    MakeTrades(factors);
    // Adding a large number and reading the bits is a way to round, which no engine does otherwise.
    const bool rounds_by_adding =
        draw_->is_read_as_bits && dtype_ == DType::kF32 && StemOf(call_.name()) == "add";
    const Jump jump = rounds_by_adding ? Jump::kThreshold : JumpOf(call_);
    if (jump == Jump::kRank && !IsUnsortedTopK(call_))
      draw_->ranking = RankingOf(call_, operands_[0][0]);
    if (HandsIndicesOn()) draw_->ranking = draw_->inherited;
    if (jump != Jump::kNone) TipOver(jump, own);
    if (StemOf(call_.name()).ends_with("softmax")) ExaggerateScores(operands_[0][0], *draw_);

    Runs runs;
    if (!Varies() && !own.is_exact() && IsFloat(dtype_)) {
      runs = {own.value.to(type_).view(call_.result().sizes())};
    } else {
      runs = factors ? Products(*factors, own) : OneByOne();
    }
    if (IsUnsortedTopK(call_)) return InAnyOrder(runs);
    if (rounds_by_adding) return runs;
    if (!own.is_exact()) {
      Noise noise = NoiseOf(plain, own);
      if (noise.is_of_indices && noise.scatter.defined()) KeepUntipped(runs, noise.scatter);
      if (recorded_->folding.defined() && noise.scatter.defined())
        noise.scatter.view(-1).add_(recorded_->folding);
      if (own.sum) AddErrorsOfCore(plain, own, noise);
      AddIndependent(recorded_->of_open_sum, noise);
      if (call_.name() == "aten.tan" || call_.name() == "aten.tan_")
        noise.scatter.masked_fill_(StraddlesPole().view_as(noise.scatter), HUGE_VAL);
      AddNoise(noise, own.value, runs, *draw_);
      // A pool's window that has nothing to pick may name any pixel.
      if (draw_->is_unsettled && draw_->ranking && draw_->ranking->may_repeat)
        draw_->ranking.reset();
    }
    if (IsHalf(dtype_) ? !own.is_exact() || PicksWiderNumber()
                       : dtype_ == DType::kF32 && (own.is_unrounded || Overflows(own)))
      AddRounding({FormatOf(dtype_)}, runs, *draw_);
    if (MakesCodes(call_)) RoundToCodes(dtype_, runs, *draw_);
    if (draw_->is_read_as_bits && !IsFloat8(dtype_) && !own.is_exact()) {
      Exaggerate(runs, Jump::kThreshold, false, *draw_);
      runs = Each(runs, [&](const at::Tensor& x) { return x.to(type_); });
    }
    return runs;
  }

 private:
  static void AddIndependent(const CoreErrors& errors, Noise& noise) {
    if (!errors.scatter.defined()) return;
    if (!noise.scatter.defined())
      noise.scatter = noise.lean = errors.scatter.new_zeros(errors.scatter.sizes());
    noise.scatter = noise.scatter.hypot(errors.scatter.view_as(noise.scatter));
    if (errors.lean.defined()) noise.lean = noise.lean + errors.lean.view_as(noise.lean);
  }

  // Which core it is was told from operands that the reruns do not have.
  void AddErrorsOfCore(const Call& plain, const Estimate& own, Noise& noise) {
    if (!recorded_->truncation) return;
    const CoreErrors errors = ErrorsOnCore(plain, own, *recorded_->truncation);
    AddIndependent(errors, noise);
    draw_->losses = errors.losses;
  }

  bool Varies() const {
    return std::ranges::any_of(
        operands_, [](const auto& list) { return std::ranges::any_of(list, &Runs::varies); });
  }

  bool HandsIndicesOn() const {
    return draw_->inherited && call_.Is(Trait::kCopy) && !IsFloat(dtype_) &&
           RangeOf(dtype_).highest >= static_cast<double>(draw_->inherited->length);
  }

  // Or holds an infinity or a NaN, which rounding leaves as it is.
  static bool Overflows(const Estimate& own) {
    if (own.is_exact()) return false;
    const auto [low, high] = own.value.aminmax();
    return !(std::max(-low.item<double>(), high.item<double>()) < FLT_MAX);
  }

  // As the limit of a clamp may be. The op itself rounds nothing.
  bool PicksWiderNumber() const {
    const auto is_wider = [&](const c10::IValue& x) {
      return x.isDouble() && RoundTo(dtype_, x.toDouble()) != x.toDouble();
    };
    return std::ranges::any_of(call_.arguments(), is_wider) || call_.Any([&](const Operand& x) {
      return x.native.is_floating_point() && DTypeOf(x.native) != dtype_;
    });
  }

  void MakeTrades(const std::optional<Factors>& factors) {
    const Profile& profile = call_.profile();
    const Profile::Inputs inputs = profile.InputsOf(factors && factors->is_convolution);
    if (factors && IsNarrowedBy(inputs, call_)) {
      for (const size_t i : {factors->a, factors->b}) {
        Runs& x = operands_[i][0];
        x = Each(x, [](const at::Tensor& y) { return y.to(at::kDouble).contiguous(); });
        AddRounding({FormatOfInputs(inputs), false, inputs != Profile::Inputs::kF16}, x, *draw_);
      }
    }
    const bool folds = profile.folds_in_half && (factors || recorded_->extends_product);
    const bool regroups = profile.stores_steps && call_.Is(Trait::kRegroups);
    if (!IsHalf(dtype_) || (!folds && !regroups)) return;
    for (size_t i = 0; i < operands_.size(); ++i) {
      for (Runs& x : operands_[i]) {
        if (x.varies() || !x[0].is_floating_point() || (factors && i == factors->a)) continue;
        const at::Tensor value = x[0].to(at::kFloat).contiguous();
        const double unit = UnitRoundoff(dtype_);
        x = {value};
        AddNoise(NoiseWithin(value.abs().nan_to_num(0, 0) * unit, value, unit), value, x, *draw_);
      }
    }
  }

  void TipOver(Jump jump, const Estimate& own) {
    // A divisor such as 0.1 is rounded by an engine, and not by the reruns.
    const bool has_ties =
        own.error && (jump == Jump::kRank || (IsFloat(dtype_) && PicksWiderNumber()));
    for (size_t i = 0; i < operands_.size(); ++i) {
      for (size_t k = 0; k < operands_[i].size(); ++k) {
        Runs& x = operands_[i][k];
        Exaggerate(x, jump, has_ties, *draw_);
        // An engine steps from a value in f32, where a large one is always whole, and even.
        if (jump != Jump::kRank && x.varies() && call_.All(i)[k].native.dtype() == at::kFloat)
          x[1] = x[1].to(at::kFloat).to(at::kDouble);
      }
    }
  }

  // Where a tangent's runs lie on both sides of a pole, an engine's may lie right on it.
  at::Tensor StraddlesPole() const {
    const Runs& x = operands_[0][0];
    const auto branch = [](const at::Tensor& y) { return (y / std::numbers::pi).round(); };
    at::Tensor straddles = x[0].new_zeros(x[0].sizes(), at::kBool);
    for (const at::Tensor& run : x) straddles |= branch(run).ne(branch(x[0]));
    return straddles;
  }

  // A tie that the runs have tipped needs no more. One among integers or NaNs is left undefined.
  static void KeepUntipped(const Runs& runs, at::Tensor& scatter) {
    for (const at::Tensor& x : runs)
      scatter = scatter.masked_fill(x.ne(runs[0]).view_as(scatter), 0);
  }

  Runs InAnyOrder(const Runs& runs) const {
    Runs turned;
    for (size_t run = 0; run < draw_->runs; ++run)
      turned.push_back(
          runs.In(run).roll(static_cast<int64_t>(run), call_["dim"].toInt()).contiguous());
    return turned;
  }

  // What the op computes in. An index or a mask is told from operands as they are.
  at::Tensor ForCall(const at::Tensor& x) const {
    if (!x.is_floating_point()) return x;
    return x.to(c10::isFloatingType(type_) ? type_ : at::kDouble);
  }

  Runs OneByOne() {
    for (std::vector<Runs>& list : operands_) {
      for (Runs& x : list) {
        if (!x.varies()) x[0] = ForCall(x[0]);
      }
    }
    Runs runs(Varies() ? draw_->runs : 1);
    for (size_t run = 0; run < runs.size(); ++run) {
      Call::Replacements operands;
      for (size_t i = 0; i < operands_.size(); ++i) {
        if (operands_[i].empty()) continue;
        auto next = operands_[i].begin();
        operands[i] = call_.Mapped(i, [&](const Operand&) { return ForCall(next++->In(run)); });
      }
      if (IsUnsortedTopK(call_)) operands[call_.PlaceOf("sorted")] = true;
      runs[run] = call_.Run(operands).to(type_);
      if (runs[run].sizes() != call_.result().sizes())
        throw UnsupportedError("a shape depends on rounding");
    }
    return runs;
  }

  // A product in fp64 takes several times as long as one in f32, which is enough for what the
  // operands' errors add to it.
  Runs Products(const Factors& factors, const Estimate& own) {
    constexpr double kLargeProduct = 1 << 20;
    const bool has_bias = factors.bias && call_.Has(*factors.bias);
    const Runs& a = operands_[factors.a][0];
    const Runs& b = operands_[factors.b][0];
    const Runs bias = has_bias ? operands_[*factors.bias][0] : Runs();
    if (dtype_ != DType::kF32 || own.sum->has_special_factor ||
        own.sum->count * static_cast<double>(own.value.numel()) < kLargeProduct ||
        !IsOrdinary(own.sum->magnitude))
      return Multiply(factors, a, b, bias, type_);

    const auto errors = [&](size_t i) {
      const at::Tensor base = call_.At(i).Value();
      return Each(operands_[i][0], [&](const at::Tensor& x) { return (x - base).to(at::kFloat); });
    };
    const Runs none = Each(Runs(bias.begin(), bias.begin() + (has_bias ? 1 : 0)),
                           [](const at::Tensor& x) { return x.new_zeros(x.sizes()); });
    const Runs by_a = Multiply(factors, errors(factors.a), {call_.At(factors.b).native},
                               has_bias ? errors(*factors.bias) : none, at::kFloat);
    const Runs by_b =
        b.varies() ? Multiply(factors, a, errors(factors.b), none, at::kFloat) : Runs();
    const at::Tensor value = own.value.view(call_.result().sizes());
    Runs runs(draw_->runs);
    for (size_t run = 0; run < runs.size(); ++run)
      runs[run] = value + (by_b.empty() ? by_a.In(run) : by_a.In(run) + by_b[run]);
    return runs;
  }

  // Whether f32 holds a millionth of such values with all its digits.
  static bool IsOrdinary(const at::Tensor& magnitude) {
    const auto mean = magnitude.mean().item<double>();
    return mean > 0x1p-60 && mean < 0x1p100;
  }

  Runs Multiply(const Factors& factors, Runs a, Runs b, Runs bias, at::ScalarType type) const {
    for (Runs* x : {&a, &b, &bias}) *x = Each(*x, [&](const at::Tensor& y) { return y.to(type); });
    const auto multiply = [&](const at::Tensor& x, size_t run) {
      Call::Replacements operands = {{factors.a, x}, {factors.b, b.In(run)}};
      if (!bias.empty()) operands[*factors.bias] = bias.In(run);
      return call_.Run(operands);
    };
    // As one batch, so that a weight is read once.
    const bool has_rows = a[0].dim() > 1 && (b[0].dim() <= 2 || factors.is_convolution);
    if (a.varies() && !b.varies() && has_rows && a[0].numel() < b[0].numel() &&
        (bias.empty() || (!bias.varies() && bias[0].dim() <= 1))) {
      const std::vector<at::Tensor> parts = multiply(at::cat(a), 0).chunk(std::ssize(a));
      return {parts.begin(), parts.end()};
    }
    Runs runs(std::max({a.size(), b.size(), bias.size()}));
    for (size_t run = 0; run < runs.size(); ++run) runs[run] = multiply(a.In(run), run);
    return runs;
  }

  Call call_;
  std::vector<std::vector<Runs>> operands_;  // By argument, which may be a list.
  DType dtype_;
  at::ScalarType type_;  // Of the runs; for codes, until they are rounded.
  const RecordedCall* recorded_;
  Draw* draw_;
};

}  // namespace

Runs RerunCall(const RecordedCall& recorded, const std::vector<Runs>& inputs, Draw& draw) {
  CallRerun rerun(recorded, inputs, draw);
  return draw.quiet ? rerun.RunQuietly() : rerun.Run();
}

at::ScalarType RerunType(const at::Tensor& native) {
  if (!native.is_floating_point()) return native.scalar_type();
  return c10::isReducedFloatingType(native.scalar_type()) ? at::kFloat : at::kDouble;
}

Runs Reshaped(Runs runs, at::IntArrayRef shape) {
  return Each(std::move(runs), [&](const at::Tensor& x) { return x.view(shape); });
}

}  // namespace difftest::reference
