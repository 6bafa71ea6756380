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

using Activation = Ending::Activation;

// `Residual` is void if there is none.
template <typename Residual, typename Out>
void RunEnding(const Ending& ending, const Ending::Operands& operands) {
  const Floats d;
  const auto constants = [&](const auto& numbers) HWY_ATTR {
    return std::apply([&](auto... x) HWY_ATTR { return std::array{hn::Set(d, x)...}; }, numbers);
  };
  const std::array codes = constants(ending.residual_codes);
  const std::array limits = constants(ending.limits);
  const std::array quantizer = constants(ending.quantizer.value_or(std::array<float, 4>()));
  // Copies, since the compiler must assume that each store changes what they come from.
  const Activation activation = ending.activation;
  const bool quantizes = ending.quantizer.has_value();
  const Ending::Operands at = operands;

  const auto finish = [&](int64_t column, int64_t lanes) HWY_ATTR __attribute__((always_inline)) {
    const Vector bias = at.bias != nullptr ? LoadWide(at.bias + column, lanes) : hn::Set(d, -0.0F);
    for (int64_t row = 0; row < at.rows; ++row) {
      Vector x = hn::Add(LoadWide(at.sums.first + row * at.sums.pitch + column, lanes), bias);
      if constexpr (!std::is_void_v<Residual>) {
        const auto* residual = reinterpret_cast<const Residual*>(at.residual.first);
        const Vector y = LoadWide(residual + row * at.residual.pitch + column, lanes);
        x = hn::Add(x, std::is_integral_v<Residual> ? Dequantize(y, codes[0], codes[1]) : y);
      }
      if (activation == Activation::kRelu) {
        x = Relu(x);
      } else if (activation == Activation::kHardswish) {
        x = hn::Mul(x, HardSigmoid(d, x));
      } else if (activation == Activation::kClamp) {
        x = ClampToNumbers(x, limits[0], limits[1]);
      }
      if (std::is_integral_v<Out> && quantizes)
        x = Quantize(x, quantizer[0], quantizer[1], quantizer[2], quantizer[3]);
      StoreNarrow(x, reinterpret_cast<Out*>(at.out.first) + row * at.out.pitch + column, lanes);
    }
  };
  int64_t column = 0;
  for (; column + kLanes <= at.columns; column += kLanes) finish(column, kLanes);
  if (column < at.columns) finish(column, at.columns - column);
}

decltype(Ending::run) EndingFor(std::optional<DType> residual, DType out) {
  return VisitLane(out, [&]<typename Out> {
    if (!residual) return &RunEnding<void, Out>;
    return VisitLane(*residual, []<typename Residual> { return &RunEnding<Residual, Out>; });
  });
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

namespace {

HWY_EXPORT(EndingFor);

// Takes off the last stages those that it can do.
Ending TakeEnding(std::vector<Stage>& stages, DType dtype) {
  const auto take = [&](std::string_view function) {
    const auto is_nan = [](float x) { return std::isnan(x); };
    if (stages.empty() || stages.back().function != function ||
        std::ranges::any_of(stages.back().constants, is_nan))
      return std::optional<std::vector<float>>();
    const std::vector<float> constants = stages.back().constants;
    stages.pop_back();
    return std::optional(constants);
  };
  Ending ending;
  if (const auto constants = IsFloat(dtype) ? std::nullopt : take("quantize"))
    std::ranges::copy(*constants, ending.quantizer.emplace().begin());
  if (take("relu")) {
    ending.activation = Ending::Activation::kRelu;
  } else if (take("hardswish")) {
    ending.activation = Ending::Activation::kHardswish;
  } else if (const auto limits = take("clamp")) {
    ending.activation = Ending::Activation::kClamp;
    std::ranges::copy(*limits, ending.limits.begin());
  }
  return ending;
}

}  // namespace

EpiloguePlan::EpiloguePlan(const Epilogue& epilogue, const Node& node, SimdTarget target)
    : columns_(node.shape.back()),
      out_pitch_(node.home ? node.home->pitch : columns_),
      out_width_(static_cast<int64_t>(SizeOf(node.dtype))) {
  const auto operand = [&](size_t i) {
    return Operand{i, node.inputs[i].layout.offset,
                   static_cast<int64_t>(SizeOf(node.inputs[i].dtype))};
  };
  std::optional<DType> residual;
  if (epilogue.bias) bias_ = operand(*epilogue.bias);
  if (epilogue.residual) {
    residual_ = operand(*epilogue.residual);
    residual = node.inputs[*epilogue.residual].dtype;
  }
  std::vector<Stage> stages = epilogue.stages;
  ending_ = TakeEnding(stages, node.dtype);
  for (const Stage& stage : stages) {
    StagePlan& plan = stages_.emplace_back(FindPointwise(stage.function, target).f32);
    for (const float constant : stage.constants) plan.constants.emplace_back().fill(constant);
  }
  const auto ending_for = DIFFTEST_FOR_TARGET(EndingFor, target);
  before_stages_.run = ending_for(residual, DType::kF32);
  ending_.run = ending_for(stages.empty() ? residual : std::nullopt, node.dtype);
  before_stages_.residual_codes = ending_.residual_codes = epilogue.residual_codes;
}

std::vector<std::string_view> EpiloguePlan::paths() const {
  std::vector<std::string_view> names;
  if (!stages_.empty()) names.emplace_back("staged epilogue");
  if (ending_.quantizer) names.emplace_back("requantizing epilogue");
  return names;
}

void EpiloguePlan::Finish(const Buffers& buffers, const Patch& patch, Rows<float> sums) const {
  const Rows<std::byte> out = {
      buffers.output + (patch.row * out_pitch_ + patch.column) * out_width_, out_pitch_};
  Ending::Operands operands = {
      {sums.first, sums.pitch}, nullptr, {}, out, patch.rows, patch.columns};
  if (bias_) operands.bias = buffers.In(bias_->input) + bias_->offset + patch.column;
  if (residual_) {
    const int64_t offset = residual_->offset + patch.row * columns_ + patch.column;
    operands.residual = {buffers.inputs[residual_->input] + offset * residual_->width, columns_};
  }
  if (!stages_.empty()) {
    operands.out = {reinterpret_cast<std::byte*>(sums.first), sums.pitch};
    before_stages_.run(before_stages_, operands);
    const int64_t runs = sums.pitch == patch.columns ? 1 : patch.rows;
    for (int64_t run = 0; run < runs; ++run)
      RunStages(sums.first + run * sums.pitch, patch.rows * patch.columns / runs);
    operands.bias = nullptr;
    operands.out = out;
  }
  ending_.run(ending_, operands);
}

void EpiloguePlan::RunStages(float* sums, int64_t count) const {
  for (int64_t done = 0; done < count; done += kChunk) {
    std::array<const float*, kMaxArity> operands = {sums + done};
    for (const StagePlan& stage : stages_) {
      for (size_t i = 1; const auto& constant : stage.constants) operands[i++] = constant.data();
      stage.rows(operands.data(), sums + done, std::min(count - done, kChunk));
    }
  }
}

}  // namespace difftest::subject
#endif
