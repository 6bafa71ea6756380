#include "subject/kernels/attention_weights.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <utility>

namespace difftest::subject {

Matrices::Matrices(const Node& node, size_t index)
    : input(index), dtype(node.inputs[index].dtype), width(static_cast<int64_t>(SizeOf(dtype))) {
  const Layout& x = node.inputs[index].layout;
  offsets = Offsets(x.Select(x.rank() - 1, 0).Select(x.rank() - 2, 0));
  rows = x.shape.end()[-2];
  columns = x.shape.back();
  pitch = x.strides.end()[-2];
  stride = x.strides.back();
}

AttentionWeights::Rounding::Rounding(DType dtype, SimdTarget target) {
  if (dtype == DType::kF32) return;
  narrow = FindConversion(DType::kF32, dtype, target);
  widen = FindConversion(dtype, DType::kF32, target);
}

void AttentionWeights::Rounding::Apply(std::span<float> row, float* spare) const {
  if (narrow == nullptr) return;
  std::byte* wide = std::as_writable_bytes(row).data();
  narrow(wide, 1, reinterpret_cast<std::byte*>(spare), 1, std::ssize(row));
  widen(reinterpret_cast<std::byte*>(spare), 1, wide, 1, std::ssize(row));
}

AttentionWeights::AttentionWeights(const Attention& op, const Node& node, SimdTarget target)
    : softmax_(FindSoftmax(target)), clearing_(op.clearing), rounding_(op.weights, target) {
  for (const Attention::Step& given : op.steps) {
    Step step = {given.function.empty() ? nullptr : FindPointwise(given.function, target).f32,
                 {},
                 {given.rounds_to, target}};
    for (const std::optional<size_t> input : given.operands) {
      step.operands.emplace_back();
      if (input) {
        step.operands.back() = {{node, *input},
                                FindConversion(node.inputs[*input].dtype, DType::kF32, target)};
      }
    }
    steps_.push_back(std::move(step));
  }
}

void AttentionWeights::Apply(const Step& step, const Buffers& buffers, const Block& block,
                             float* scores, int64_t pitch, float* spare) {
  std::array<const float*, kMaxArity> rows = {};
  for (int64_t query = 0; query < block.queries; ++query, scores += pitch) {
    for (size_t i = 0; i < step.operands.size(); ++i) {
      const std::optional<Operand>& operand = step.operands[i];
      if (!operand) rows[i] = scores;
      if (!operand || (query > 0 && operand->matrices.pitch == 0)) continue;
      const std::byte* row = operand->matrices.Row(buffers, block.item, block.first_query + query);
      if (operand->matrices.dtype != DType::kF32 || operand->matrices.stride != 1) {
        auto* staged = reinterpret_cast<std::byte*>(spare + (i + 1) * block.keys);
        operand->widen(std::exchange(row, staged), operand->matrices.stride, staged, 1, block.keys);
      }
      rows[i] = reinterpret_cast<const float*>(row);
    }
    if (step.function != nullptr) step.function(rows.data(), scores, block.keys);
    step.rounding.Apply({scores, scores + block.keys}, spare);
  }
}

void AttentionWeights::Compute(const Buffers& buffers, const Block& block, float* scores,
                               int64_t pitch, float* spare) const {
  const auto row_of = [&](int64_t query) { return std::span(scores + query * pitch, block.keys); };
  for (const Step& step : steps_) Apply(step, buffers, block, scores, pitch, spare);
  std::bitset<kMostQueries> is_masked;
  for (int64_t query = 0; clearing_ == Attention::Clearing::kAllMasked && query < block.queries;
       ++query)
    is_masked[query] = std::ranges::all_of(row_of(query), [](float x) { return x == -HUGE_VALF; });
  softmax_(scores, scores, block.queries, block.keys, pitch);
  for (int64_t query = 0; query < block.queries; ++query) {
    const std::span weights = row_of(query);
    rounding_.Apply(weights, spare);
    if (is_masked[query] || (clearing_ == Attention::Clearing::kAnyNaN && std::isnan(weights[0])))
      std::ranges::fill(weights, 0.0F);
  }
}

}  // namespace difftest::subject
