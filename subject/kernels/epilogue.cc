#include "subject/kernels/epilogue.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/epilogue.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

using Activation = Sweep::Activation;

// `Residual` is void if there is none. Unless `kHasCodes`, it ends with the activation.
template <typename Residual, typename Out, bool kHasCodes>
void RunSweep(const Sweep& given, const Sweep::Operands& operands) {
  const Floats d;
  // Copies, since the compiler must assume that each store changes what they come from.
  const Sweep sweep = given;
  const Sweep::Operands at = operands;
  const auto all = [&](float x) HWY_ATTR { return hn::Set(d, x); };

  const auto finish = [&](int64_t column, int64_t lanes) HWY_ATTR __attribute__((always_inline)) {
    const Vector bias = at.bias != nullptr ? LoadWide(at.bias + column, lanes) : all(-0.0F);
    for (int64_t row = 0; row < at.rows; ++row) {
      Vector x = hn::Add(LoadWide(at.sums.first + row * at.sums.pitch + column, lanes), bias);
      if constexpr (!std::is_void_v<Residual>) {
        const auto* residual = reinterpret_cast<const Residual*>(at.residual.first);
        const Vector y = LoadWide(residual + row * at.residual.pitch + column, lanes);
        const auto [scale, zero_point] = sweep.residual_codes;
        x = hn::Add(x,
                    std::is_integral_v<Residual> ? Dequantize(y, all(scale), all(zero_point)) : y);
      }
      if (sweep.activation == Activation::kRelu) {
        x = Relu(x);
      } else if (sweep.activation == Activation::kHardswish) {
        x = hn::Mul(x, HardSigmoid(d, x));
      } else if (sweep.activation == Activation::kClamp) {
        x = ClampToNumbers(x, all(sweep.limits[0]), all(sweep.limits[1]));
      }
      if (kHasCodes && sweep.divisor) x = hn::Div(x, all(*sweep.divisor));
      if (kHasCodes && sweep.quantizer) {
        const auto [factor, zero_point, low, high] = *sweep.quantizer;
        if constexpr (std::is_integral_v<Out>) {  // No code stands for NaN, so it need not be kept.
          x = hn::Clamp(hn::Add(hn::Round(hn::Mul(x, all(factor))), all(zero_point)), all(low),
                        all(high));
        } else {
          x = Quantize(x, all(factor), all(zero_point), all(low), all(high));
        }
      }
      if (kHasCodes && sweep.dequantizer)
        x = Dequantize(x, all((*sweep.dequantizer)[0]), all((*sweep.dequantizer)[1]));
      StoreNarrow(x, reinterpret_cast<Out*>(at.out.first) + row * at.out.pitch + column, lanes);
    }
  };
  int64_t column = 0;
  for (; column + kLanes <= at.columns; column += kLanes) finish(column, kLanes);
  if (column < at.columns) finish(column, at.columns - column);
}

// The usual case, without the tests in its loop: whole vectors, a bias, and a ReLU at most.
template <typename Residual, typename Out>
void RunPlainSweep(const Sweep& sweep, const Sweep::Operands& operands) {
  const Sweep::Operands at = operands;
  if (at.columns < kLanes) return RunSweep<Residual, Out, false>(sweep, operands);
  // Nothing is less than the lowest, so that leaves all as it is.
  const Vector floor =
      sweep.activation == Activation::kRelu ? hn::Zero(Floats()) : Lowest(Floats());
  for (int64_t next = 0; next < at.columns; next += kLanes) {
    const int64_t column =
        std::min(next, at.columns - kLanes);  // The last overlaps the one before.
    const Vector bias = LoadWide(at.bias + column);
#pragma GCC unroll 2
    for (int64_t row = 0; row < at.rows; ++row) {
      // NOLINTNEXTLINE(misc-const-correctness): a residual changes it.
      Vector x = hn::Add(LoadWide(at.sums.first + row * at.sums.pitch + column), bias);
      if constexpr (!std::is_void_v<Residual>)
        x = hn::Add(x, LoadWide(reinterpret_cast<const Residual*>(at.residual.first) +
                                row * at.residual.pitch + column));
      StoreNarrow(hn::IfThenZeroElse(hn::Lt(x, floor), x),
                  reinterpret_cast<Out*>(at.out.first) + row * at.out.pitch + column);
    }
  }
}

// For the last sweep, which does not write over its sums. Null if it is not of that kind.
decltype(Sweep::run) PlainSweepFor(const Sweep& sweep, std::optional<DType> residual, DType out) {
  const bool is_simple =
      sweep.activation == Activation::kNone || sweep.activation == Activation::kRelu;
  if (!is_simple || !sweep.adds_bias || sweep.divisor || sweep.quantizer || !IsFloat(out) ||
      residual.value_or(out) != out)
    return nullptr;
  return VisitFloatLane(out, [&]<typename Out> {
    return residual ? &RunPlainSweep<Out, Out> : &RunPlainSweep<void, Out>;
  });
}

decltype(Sweep::run) SweepFor(std::optional<DType> residual, DType out, bool has_codes) {
  return VisitLane(out, [&]<typename Out> {
    const auto with = [&]<typename Residual> {
      return has_codes ? &RunSweep<Residual, Out, true>
                       : &RunSweep<Residual, Out, std::is_integral_v<Out>>;
    };
    return residual ? VisitLane(*residual, with) : with.template operator()<void>();
  });
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

namespace {

HWY_EXPORT(PlainSweepFor);
HWY_EXPORT(SweepFor);

// Whether the sweep has taken the stage on, after all that it does so far.
bool Absorb(Sweep& sweep, const Stage& stage) {
  const auto& [function, constants] = stage;
  if (sweep.dequantizer || std::ranges::any_of(constants, [](float x) { return std::isnan(x); }))
    return false;
  if (function == "dequantize" && sweep.quantizer) {
    sweep.dequantizer = {constants[0], constants[1]};
    return true;
  }
  if (sweep.quantizer) return false;
  if (function == "quantize") {
    sweep.quantizer = {constants[0], constants[1], constants[2], constants[3]};
    return true;
  }
  if (sweep.divisor) return false;
  if (function == "div") {
    sweep.divisor = constants[0];
    return true;
  }
  if (sweep.activation != Sweep::Activation::kNone) return false;
  if (function == "relu") sweep.activation = Sweep::Activation::kRelu;
  if (function == "hardswish") sweep.activation = Sweep::Activation::kHardswish;
  if (function == "clamp") {
    sweep.activation = Sweep::Activation::kClamp;
    sweep.limits = {constants[0], constants[1]};
  }
  return sweep.activation != Sweep::Activation::kNone;
}

}  // namespace

EpiloguePlan::EpiloguePlan(const Epilogue& epilogue, const Node& node, SimdTarget target)
    : rounds_({{.sweep = {.adds_bias = epilogue.bias.has_value()}}}),
      columns_(node.shape.back()),
      out_pitch_(node.home ? node.home->pitch : columns_),
      out_width_(static_cast<int64_t>(SizeOf(node.dtype))) {
  const auto operand = [&](size_t i) {
    return Operand{i, node.inputs[i].layout.offset,
                   static_cast<int64_t>(SizeOf(node.inputs[i].dtype))};
  };
  if (epilogue.bias) bias_ = operand(*epilogue.bias);
  for (size_t i = 0; i <= epilogue.stages.size(); ++i) {
    if (epilogue.residual && i == epilogue.stages_before_residual) {
      residual_ = operand(*epilogue.residual);
      if (i > 0) rounds_.emplace_back();
      rounds_.back().sweep.adds_residual = true;
      rounds_.back().sweep.residual_codes = epilogue.residual_codes;
    }
    if (i < epilogue.stages.size()) Add(epilogue.stages[i], target);
  }
  for (Round& round : rounds_) {
    Sweep& sweep = round.sweep;
    const bool is_last = &round == &rounds_.back();
    const auto residual =
        sweep.adds_residual ? std::optional(node.inputs[residual_.input].dtype) : std::nullopt;
    if (is_last)
      sweep.run = DIFFTEST_FOR_TARGET(PlainSweepFor, target)(sweep, residual, node.dtype);
    if (sweep.run != nullptr) continue;
    sweep.run = DIFFTEST_FOR_TARGET(SweepFor, target)(residual, is_last ? node.dtype : DType::kF32,
                                                      sweep.divisor || sweep.quantizer);
  }
}

void EpiloguePlan::Add(const Stage& stage, SimdTarget target) {
  if (Absorb(rounds_.back().sweep, stage)) return;
  Sweep next;
  if (!Absorb(next, stage)) {
    rounds_.back().function = FindPointwise(stage.function, target).f32;
    for (const float constant : stage.constants)
      rounds_.back().constants.emplace_back().fill(constant);
  }
  rounds_.push_back({next});
}

std::vector<std::string_view> EpiloguePlan::paths() const {
  std::vector<std::string_view> names;
  if (rounds_.size() > 1) names.emplace_back("staged epilogue");
  if (rounds_.back().sweep.quantizer) names.emplace_back("requantizing epilogue");
  return names;
}

void EpiloguePlan::Finish(const Buffers& buffers, const Patch& patch, Rows<float> sums) const {
  for (const Round& round : rounds_) {
    Sweep::Operands operands = {{sums.first, sums.pitch},
                                nullptr,
                                {},
                                {reinterpret_cast<std::byte*>(sums.first), sums.pitch},
                                patch.rows,
                                patch.columns};
    if (round.sweep.adds_bias)
      operands.bias = buffers.In(bias_.input) + bias_.offset + patch.column;
    if (round.sweep.adds_residual) {
      const int64_t offset = residual_.offset + patch.row * columns_ + patch.column;
      operands.residual = {buffers.inputs[residual_.input] + offset * residual_.width, columns_};
    }
    if (&round == &rounds_.back())
      operands.out = {buffers.output + (patch.row * out_pitch_ + patch.column) * out_width_,
                      out_pitch_};
    round.sweep.run(round.sweep, operands);
    if (round.function == nullptr) continue;
    const int64_t runs = sums.pitch == patch.columns ? 1 : patch.rows;
    for (int64_t run = 0; run < runs; ++run)
      round.Apply(sums.first + run * sums.pitch, patch.rows * patch.columns / runs);
  }
}

void EpiloguePlan::Round::Apply(float* sums, int64_t count) const {
  std::array<const float*, kMaxArity> operands = {};
  for (size_t i = 1; const auto& constant : constants) operands[i++] = constant.data();
  for (int64_t done = 0; done < count; done += kChunk) {
    operands[0] = sums + done;
    function(operands.data(), sums + done, std::min(count - done, kChunk));
  }
}

}  // namespace difftest::subject
#endif
