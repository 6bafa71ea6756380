#include "harness/inputs/footprint.h"

#include <algorithm>

#include "ir/format.h"
#include "ir/limits.h"
#include "reference/reference.h"
#include "subject/engine.h"

namespace difftest::harness {
namespace {

// It is 0 if a size is open.
double BytesOf(DType dtype, const Shape& shape) {
  auto bytes = static_cast<double>(SizeOf(dtype));
  for (const int64_t side : shape) bytes *= static_cast<double>(std::max<int64_t>(side, 0));
  return bytes;
}

double BytesOf(const Type& type) {
  return type.dtype && type.shape ? BytesOf(*type.dtype, *type.shape) : 0;
}

double BytesOfWeights(const Program& program) {
  double bytes = 0;
  for (const Weight& weight : program.weights) bytes += BytesOf(weight.dtype, weight.shape);
  return bytes;
}

std::string InUnits(double bytes) {
  return bytes < 1e9 ? Format("{:.0f} MB", bytes / 1e6) : Format("{:.1f} GB", bytes / 1e9);
}

}  // namespace

Footprint FootprintOf(const Program& program, const Function& function) {
  Footprint footprint = {BytesOfWeights(program)};
  for (const ValueId id : function.body.arguments)
    footprint.stored += BytesOf(function.values[id].type);
  for (const Op& op : function.body.ops) {
    if (op.kind != OpKind::kOperator || reference::MayAlias(op.name)) continue;
    for (const ValueId result : op.results) {
      footprint.total += BytesOf(function.values[result].type);
      footprint.largest = std::max(footprint.largest, BytesOf(function.values[result].type));
    }
  }
  return footprint;
}

Footprint FootprintOf(const Program& program, const Function& function,
                      const std::vector<Tensor>& inputs) {
  Footprint footprint = FootprintOf(program, function);
  footprint.stored = BytesOfWeights(program);
  for (const Tensor& x : inputs) footprint.stored += BytesOf(x.dtype(), x.shape());
  const auto is_open = [](const Value& value) {
    return value.type.is_tensor() && BytesOf(value.type) == 0;
  };
  if (std::ranges::none_of(function.values, is_open)) return footprint;
  subject::ValueSizes sizes = subject::SizesOfValues(program, function, inputs);
  // Tracing may stop at the first op, if that is past another limit.
  for (const Tensor& x : inputs)
    sizes.largest_bytes = std::max(sizes.largest_bytes, BytesOf(x.dtype(), x.shape()));
  return {footprint.stored, std::max(footprint.total, sizes.total_bytes),
          std::max(footprint.largest, sizes.largest_bytes)};
}

std::string ShortageOfMemory(const Footprint& footprint, Holding holding) {
  // In sizes of an op's result. The first is measured on `exp`. The oracle of a 3×3 convolution
  // unfolds its input, and takes 18 for that alone.
  constexpr double kLeastCopies = 9;
  constexpr double kMostCopies = 32;
  const auto [stored, total, largest] = footprint;
  double needed = kLeastCopies * largest + (holding == Holding::kOneValue ? 0 : total);
  if (holding == Holding::kLiveValues) needed = std::min(needed, kMostCopies * largest);
  if (stored + needed <= static_cast<double>(MaxBytes(Limit::kMemory))) return "";
  return Format(
      "its weights and inputs take {} and its values {}, the largest {}, so judging it takes {}. "
      "Give or export a smaller input. For memory, {}",
      InUnits(stored), InUnits(total), InUnits(largest), InUnits(stored + needed),
      DescribeLimit(Limit::kMemory));
}

}  // namespace difftest::harness
