#include "subject/passes/fusion.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>
#include <utility>

#include "subject/kernels/convert.h"
#include "subject/passes/evaluate.h"
#include "subject/passes/integer_products.h"
#include "subject/passes/passes.h"

namespace difftest::subject {
namespace {

// A pointwise function of a sum of products.
struct Candidate {
  Node sum;  // A copy, for the pass to change.
  std::string_view function;
  size_t position;           // Of the sum among the function's operands.
  std::vector<View> others;  // The other operands.

  Epilogue& epilogue() { return *EpilogueOf(sum.op); }

  size_t AddInput(const View& input) {
    sum.inputs.push_back(input);
    return sum.inputs.size() - 1;
  }

  // The operand as a vector, if it has one value for each of the sum's columns.
  std::optional<View> PerColumn(const View& operand) const {
    const Layout& layout = operand.layout;
    if (layout.rank() == 0 || layout.shape.back() != sum.shape.back()) return std::nullopt;
    for (size_t axis = 0; axis < layout.rank(); ++axis) {
      if (layout.strides[axis] != (axis + 1 == layout.rank() ? 1 : 0)) return std::nullopt;
    }
    return operand.With({{layout.shape.back()}, {1}, layout.offset});
  }
};

// Whether the function may take the product's result in f32, before it is cast. Codes that fit
// their dtype lose nothing in that cast.
bool CanGoOn(Node& product, std::string_view function) {
  if (ComputeType(product.dtype) == DType::kF32) return true;
  const std::vector<Stage>& stages = EpilogueOf(product.op)->stages;
  if (function != "dequantize" || stages.empty() || stages.back().function != "quantize")
    return false;
  const Range range = RangeOf(product.dtype);
  const std::vector<float>& constants = stages.back().constants;
  return constants[1] == std::round(constants[1]) && constants[2] >= range.lowest &&
         constants[3] <= range.highest;
}

// Offers `absorb` every candidate. Where it says yes, the sum that it changed takes the place of
// the pointwise node, and the values that only the old sum held are no longer observable. The sum
// is then rounded to its dtype once, at the end.
bool Fuse(Graph& graph, const std::function<bool(Candidate&)>& absorb) {
  bool has_fused = false;
  const std::vector<int> uses = graph.Uses();
  for (const NodeId id : graph.Schedule()) {
    const auto* pointwise = std::get_if<Pointwise>(&graph.nodes[id].op);
    if (pointwise == nullptr || pointwise->compute != DType::kF32 ||
        !IsActivationType(graph.nodes[id].dtype))
      continue;
    const std::string_view function = pointwise->function;
    const std::vector<View> operands = graph.nodes[id].inputs;
    for (size_t i = 0; i < operands.size(); ++i) {
      const View& operand = operands[i];
      Node& producer = graph.nodes[operand.node];
      if (EpilogueOf(producer.op) == nullptr || !CanGoOn(producer, function) ||
          uses[operand.node] != 1 || !operand.layout.IsDense() ||
          operand.layout.size() != producer.size()) {
        continue;
      }
      Candidate candidate{producer, function, i, operands};
      candidate.others.erase(candidate.others.begin() + static_cast<std::ptrdiff_t>(i));
      if (!absorb(candidate)) continue;
      candidate.sum.dtype = graph.nodes[id].dtype;
      candidate.sum.labels = std::move(graph.nodes[id].labels);
      graph.nodes[id] = std::move(candidate.sum);
      graph.nodes[operand.node] = {};
      has_fused = true;
      break;
    }
  }
  return has_fused;
}

// x · scale + shift, with one value of each per column. Either may be absent.
struct ScaleAndShift {
  std::optional<View> scale = {};
  std::optional<View> shift = {};
};

// Batch norm comes as one multiply-add, or from an exporter that decomposed it as a chain.
std::optional<ScaleAndShift> AsScaleAndShift(Graph& graph, const Candidate& candidate) {
  std::vector<View> vectors;
  for (const View& other : candidate.others) {
    const std::optional<View> vector = candidate.PerColumn(other);
    if (!vector) return std::nullopt;
    vectors.push_back(*vector);
  }
  if (candidate.function == "mul") return ScaleAndShift{.scale = vectors[0]};
  if (candidate.function == "add") return ScaleAndShift{.shift = vectors[0]};
  if (candidate.position != 0) return std::nullopt;
  if (candidate.function == "sub")
    return ScaleAndShift{.shift = graph.Map("neg", {vectors[0]}, DType::kF32)};
  if (candidate.function == "multiply_add") return ScaleAndShift{vectors[0], vectors[1]};
  return std::nullopt;
}

// The sizes of a constant's elements. A NaN counts as infinite.
struct Sizes {
  double least = HUGE_VAL;  // Of those that are not 0.
  double most = 0;
};

Sizes SizesOf(const Graph& graph, const View& constant) {
  // In the order of memory, so that a transposed weight is not copied.
  const Node& node = graph.nodes[constant.node];
  const View stored =
      constant.layout.size() == node.size() ? constant.With(Layout::Dense(node.shape)) : constant;
  const Tensor values = Evaluate(graph, stored).value_or(Tensor());
  Sizes sizes;
  VisitDType(values.dtype(), [&]<typename T> {
    for (const T value : values.elements<T>()) {
      const double size = std::abs(ToDouble(value));
      if (size < sizes.least && size > 0) sizes.least = size;
      if (!(size <= sizes.most)) sizes.most = std::isnan(size) ? HUGE_VAL : size;
    }
  });
  return sizes;
}

// A folded weight that overflows or underflows loses results that the unfused ops give. So do terms
// that overflow before they cancel, which these limits leave to inputs beyond 2^96.
bool ScalesSafely(const Sizes& weights, const Sizes& scale) {
  constexpr double kLargestScale = 0x1p16;
  constexpr double kLargestGrownWeight = 0x1p20;
  return scale.most <= kLargestScale && weights.least * scale.least >= FLT_MIN &&
         (scale.most <= 1 || weights.most * scale.most <= kLargestGrownWeight);
}

bool FoldsSafely(const Graph& graph, const View& weights, const std::optional<View>& bias,
                 const ScaleAndShift& folded) {
  Sizes offsets = bias ? SizesOf(graph, *bias) : Sizes();
  if (folded.scale) {
    const Sizes scale = SizesOf(graph, *folded.scale);
    if (!ScalesSafely(SizesOf(graph, weights), scale) || !ScalesSafely(offsets, scale))
      return false;
    offsets.most *= scale.most;
  }
  return !bias || !folded.shift || offsets.most + SizesOf(graph, *folded.shift).most <= FLT_MAX;
}

}  // namespace

bool FuseBias(Graph& graph) {
  return Fuse(graph, [](Candidate& candidate) {
    Epilogue& epilogue = candidate.epilogue();
    if (candidate.function != "add" || epilogue.bias || !epilogue.stages.empty()) return false;
    const std::optional<View> bias = candidate.PerColumn(candidate.others[0]);
    if (bias) epilogue.bias = candidate.AddInput(*bias);
    return bias.has_value();
  });
}

bool FoldBatchNorm(Graph& graph) {
  const std::vector<bool> constant = FindConstants(graph);
  // The nodes that this pass adds are constant too.
  const auto is_constant = [&](const View& x) {
    return x.node >= constant.size() || constant[x.node];
  };
  return Fuse(graph, [&](Candidate& candidate) {
    Epilogue& epilogue = candidate.epilogue();
    std::vector<View>& inputs = candidate.sum.inputs;
    // Folded weights are f32, and only filters are small enough for that not to matter.
    const bool is_filter = std::holds_alternative<Convolution>(candidate.sum.op);
    if ((!is_filter && inputs[1].dtype != DType::kF32) || epilogue.codes || epilogue.residual ||
        !epilogue.stages.empty() || !std::ranges::all_of(candidate.others, is_constant) ||
        !std::all_of(inputs.begin() + 1, inputs.end(), is_constant)) {
      return false;
    }
    const std::optional<ScaleAndShift> folded = AsScaleAndShift(graph, candidate);
    std::optional<View> bias;
    if (epilogue.bias) bias = inputs[*epilogue.bias];
    if (!folded || !FoldsSafely(graph, inputs[1], bias, *folded)) return false;

    if (const std::optional<View>& scale = folded->scale) {
      const View factor = is_filter ? graph.Reshape(*scale, {scale->shape()[0], 1, 1, 1}) : *scale;
      inputs[1] = graph.Map("mul", {inputs[1], factor}, DType::kF32);
      if (bias) bias = graph.Map("mul", {*bias, *scale}, DType::kF32);
    }
    if (folded->shift)
      bias = bias ? graph.Map("add", {*bias, *folded->shift}, DType::kF32) : folded->shift;
    inputs.resize(2);
    if (bias) epilogue.bias = candidate.AddInput(*bias);
    return true;
  });
}

bool FuseResidual(Graph& graph) {
  return Fuse(graph, [&](Candidate& candidate) {
    Epilogue& epilogue = candidate.epilogue();
    if (candidate.function != "add" || epilogue.residual || !candidate.others[0].layout.IsDense() ||
        !IsActivationType(candidate.others[0].dtype))
      return false;
    const std::optional<DenseCodes> codes = CodesBehind(graph, candidate.others[0]);
    epilogue.residual = candidate.AddInput(codes ? codes->view : candidate.others[0]);
    epilogue.stages_before_residual = epilogue.stages.size();
    if (codes) epilogue.residual_codes = {codes->scale, codes->zero_point};
    return true;
  });
}

bool FuseActivation(Graph& graph) {
  return Fuse(graph, [&](Candidate& candidate) {
    if (candidate.position != 0) return false;
    Stage stage = {candidate.function};
    for (const View& other : candidate.others) {
      const std::optional<double> constant = EvaluateScalar(graph, other);
      if (!constant) return false;
      stage.constants.push_back(static_cast<float>(*constant));
    }
    candidate.epilogue().stages.push_back(std::move(stage));
    return true;
  });
}

}  // namespace difftest::subject
