#include "subject/lowering/registry.h"

#include <algorithm>
#include <unordered_map>

#include "ir/onnx/schema.h"

namespace difftest::subject {
namespace {

constexpr std::string_view kQuantized = "quantized ";

// "add.Tensor" becomes "add_.Tensor".
std::string InPlaceName(std::string name) {
  return name.insert(std::min(name.find('.'), name.size()), "_");
}

Lowering InPlace(const Lowering& plain) {
  return [plain](const Call& call) {
    call.Self().Write(call.graph(), plain(call).As<TracedTensor>().Read(call.graph()));
    return call[0];
  };
}

std::unordered_map<std::string, Lowering> AllOps() {
  std::unordered_map<std::string, Lowering> all;
  const auto add = [&](const std::string& name, const Lowering& lowering) {
    const bool has_namespace = std::ranges::any_of(
        std::array{"mil.", "onnx.", "prim.", "prims.", "quantized_decomposed.", "runtime."},
        [&](const char* prefix) { return name.starts_with(prefix); });
    all.emplace(has_namespace ? name : "aten." + name, lowering);
  };
  // The first entry of a name wins: a bare "mul" multiplies two numbers.
  for (const auto family :
       {ScalarOps,    AttentionOps,     ConvolutionOps, FourierOps,      IndexingOps,
        MatMulOps,    NormalizationOps, PoolingOps,     QuantizationOps, RearrangingOps,
        RecurrentOps, ReductionOps,     ResizeOps,      SamplingOps,     ScaledMatMulOps,
        SortingOps,   StatisticsOps,    ViewOps,        MilOps,          OnnxOps}) {
    for (const auto& [name, lowering] : family()) add(name, lowering);
  }
  for (const auto family : {ActivationOps, ArithmeticOps, CreationOps, ScatterOps}) {
    for (const auto& [name, lowering] : family()) {
      add(name, lowering);
      add(InPlaceName(name), InPlace(lowering));
    }
  }
  for (const auto& [name, lowering] : QuantizedTensorOps())
    all.emplace(std::string(kQuantized) + "aten." + name, lowering);
  return all;
}

const std::unordered_map<std::string, Lowering>& Registry() {
  static const auto kOps = AllOps();
  return kOps;
}

}  // namespace

std::set<std::string> LoweredOps() {
  std::set<std::string> names;
  for (const auto& [name, lowering] : Registry())
    names.insert(name.substr(name.starts_with(kQuantized) ? kQuantized.size() : 0));
  return names;
}

const Lowering* FindLowering(std::string_view op_name, bool has_quantized_operand) {
  const auto found =
      Registry().find(std::string(has_quantized_operand ? kQuantized : "").append(op_name));
  if (found != Registry().end()) return &found->second;
  static const Lowering kDefined = AsOnnxDefinesIt;
  return difftest::onnx::HasDefinition(op_name) ? &kDefined : nullptr;
}

}  // namespace difftest::subject
