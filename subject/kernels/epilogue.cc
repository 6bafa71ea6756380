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

// `Residual` is void if there is none. Unless `kHasCodes`, it ends with the activation. Steps that
// are left out run with numbers that change nothing, which costs less than to test for them.
template <typename Residual, typename Out, bool kHasCodes>
void RunSweep(const Sweep& sweep, const Sweep::Operands& operands) {
  const Floats d;
  // Copies, since the compiler must assume that each store changes what they come from.
  const Sweep::Operands at = operands;
  const auto all = [&]<size_t kCount>(const std::array<float, kCount>& numbers) HWY_ATTR {
    return std::apply([&](auto... x) HWY_ATTR { return std::array{hn::Set(d, x)...}; }, numbers);
  };
  const auto residual_codes = all(sweep.residual_codes);
  const auto limits = all(sweep.limits.value_or(std::array{-HUGE_VALF, HUGE_VALF}));
  const Vector divisor = hn::Set(d, sweep.divisor.value_or(1));
  const auto quantizer = all(sweep.quantizer.value_or(std::array<float, 4>()));
  const auto dequantizer = all(sweep.dequantizer.value_or(std::array<float, 2>{1, 0}));
  const bool quantizes = sweep.quantizer.has_value();

  const auto finish = [&](const auto& activate, int64_t column,
                          int64_t lanes) HWY_ATTR __attribute__((always_inline)) {
    const Vector bias = at.bias != nullptr ? LoadWide(at.bias + column, lanes) : hn::Set(d, -0.0F);
#pragma GCC unroll 2
    for (int64_t row = 0; row < at.rows; ++row) {
      Vector x = hn::Add(LoadWide(at.sums.first + row * at.sums.pitch + column, lanes), bias);
      if constexpr (!std::is_void_v<Residual>) {
        const auto* residual = reinterpret_cast<const Residual*>(at.residual.first);
        const Vector y = LoadWide(residual + row * at.residual.pitch + column, lanes);
        x = hn::Add(x, std::is_integral_v<Residual>
                           ? Dequantize(y, residual_codes[0], residual_codes[1])
                           : y);
      }
      x = activate(x);
      if (kHasCodes) x = hn::Div(x, divisor);
      if (kHasCodes && quantizes) {
        x = Quantize(x, quantizer[0], quantizer[1], quantizer[2], quantizer[3]);
        if (!std::is_integral_v<Out>) x = Dequantize(x, dequantizer[0], dequantizer[1]);
      }
      StoreNarrow(x, reinterpret_cast<Out*>(at.out.first) + row * at.out.pitch + column, lanes);
    }
  };
  const auto run = [&](const auto& activate) HWY_ATTR __attribute__((always_inline)) {
    // A last vector that overlaps the one before is cheaper than a mask, but not right in place.
    const bool overlaps =
        at.columns > kLanes && static_cast<const void*>(at.out.first) != at.sums.first;
    int64_t column = 0;
    for (; column + (overlaps ? 1 : kLanes) <= at.columns; column += kLanes)
      finish(activate, std::min(column, at.columns - kLanes), kLanes);
    if (column < at.columns) finish(activate, column, at.columns - column);
  };
  if (sweep.is_hardswish)
    return run([&](Vector x) HWY_ATTR { return hn::Mul(x, HardSigmoid(d, x)); });
  if (!sweep.limits || (*sweep.limits)[1] == HUGE_VALF)
    return run([&](Vector x) HWY_ATTR { return AtLeast(x, limits[0]); });
  run([&](Vector x) HWY_ATTR { return AtMost(AtLeast(x, limits[0]), limits[1]); });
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
  if (sweep.limits || sweep.is_hardswish) return false;
  if (function == "relu") sweep.limits = {0, HUGE_VALF};
  if (function == "clamp") sweep.limits = {constants[0], constants[1]};
  sweep.is_hardswish = function == "hardswish";
  return sweep.limits || sweep.is_hardswish;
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
