#include "subject/kernels/epilogue.h"

#include <algorithm>

namespace difftest::subject {

EpiloguePlan::EpiloguePlan(const Epilogue& epilogue, const Node& node, SimdTarget target)
    : add_(FindPointwise("add", target).f32), out_width_(static_cast<int64_t>(SizeOf(node.dtype))) {
  const auto operand = [&](size_t i) {
    return Operand{i, node.inputs[i].layout.offset,
                   static_cast<int64_t>(SizeOf(node.inputs[i].dtype))};
  };
  bool is_all_f32 = node.dtype == DType::kF32 && !epilogue.codes && epilogue.stages.empty();
  if (epilogue.bias) bias_ = operand(*epilogue.bias);
  if (epilogue.residual) {
    const DType dtype = node.inputs[*epilogue.residual].dtype;
    residual_ = operand(*epilogue.residual);
    load_residual_ = FindRowsConversion(dtype, DType::kF32, target);
    is_all_f32 &= dtype == DType::kF32;
  }
  if (!is_all_f32) store_ = FindRowsConversion(DType::kF32, node.dtype, target);
  for (const Stage& stage : epilogue.stages) {
    StagePlan& plan = stages_.emplace_back(FindPointwise(stage.function, target).f32);
    for (const float constant : stage.constants) plan.constants.emplace_back().fill(constant);
  }
}

void EpiloguePlan::Finish(const Buffers& buffers, Patch patch, float* staged) const {
  if (!is_staged()) return;
  if (patch.columns == patch.stride) patch = {patch.offset, 1, patch.rows * patch.columns, 0};
  const int64_t rows_at_once = patch.rows > 1 ? std::max<int64_t>(kChunk / patch.columns, 1) : 1;
  for (int64_t row = 0; row < patch.rows; row += rows_at_once) {
    for (int64_t done = 0; done < patch.columns; done += kChunk) {
      FinishChunk(
          buffers,
          {patch.offset + row * patch.stride + done, std::min(rows_at_once, patch.rows - row),
           std::min(kChunk, patch.columns - done), patch.stride},
          staged + row * patch.columns + done);
    }
  }
}

void EpiloguePlan::FinishChunk(const Buffers& buffers, Patch patch, float* staged) const {
  const auto [offset, rows, columns, stride] = patch;
  std::array<const float*, kMaxArity> operands = {staged};
  if (residual_) {
    alignas(64) Chunk wide;
    load_residual_(
        buffers.inputs[residual_->input] + (residual_->offset + offset) * residual_->width, stride,
        reinterpret_cast<std::byte*>(wide.data()), columns, rows, columns);
    operands[1] = wide.data();
    add_(operands.data(), staged, rows * columns);
  }
  for (const StagePlan& stage : stages_) {
    for (size_t i = 1; const Chunk& constant : stage.constants) operands[i++] = constant.data();
    stage.rows(operands.data(), staged, rows * columns);
  }
  store_(reinterpret_cast<const std::byte*>(staged), columns, buffers.output + offset * out_width_,
         stride, rows, columns);
}

}  // namespace difftest::subject
