#include "subject/passes/integer_products.h"

#include <algorithm>
#include <cmath>

#include "subject/blocks/products.h"
#include "subject/passes/evaluate.h"

namespace difftest::subject {
namespace {

// Below this many terms, scaling a sum costs more time, and more rounding, than it saves.
constexpr int64_t kMinDepth = 8;
// Up to this many, no sum of terms as large as 255² overflows i32.
constexpr int64_t kMaxDepth = 33'000;

// An operand of a product, as codes and what they mean.
struct Dequantized {
  View operand;
  View codes;  // By the axes of the node that dequantizes them.
  std::vector<double> scales;
  std::vector<double> zero_points;
};

// The values that one of the node's parameters has along `axis` of a view of the node, if it
// changes along no other.
std::optional<std::vector<double>> Along(const Graph& graph, const View& parameter,
                                         const View& view, std::optional<size_t> axis) {
  const int64_t count = axis ? view.shape()[*axis] : 1;
  if (const std::optional<double> value = EvaluateScalar(graph, parameter))
    return std::vector(count, *value);

  const Layout distinct = parameter.layout.Distinct();
  const Layout whole = Layout::Dense(parameter.shape());
  if (!axis || distinct.size() != count || view.layout.size() != whole.size() ||
      !view.layout.Permute(view.layout.MemoryOrder()).IsDense())
    return std::nullopt;
  // The view holds each element once, so an axis of the same size and stride is the same axis.
  const size_t own_axis = std::ranges::find(distinct.shape, count) - distinct.shape.begin();
  if (own_axis == whole.rank() || whole.strides[own_axis] != view.layout.strides[*axis])
    return std::nullopt;
  const std::optional<Tensor> tensor = Evaluate(graph, parameter.With(distinct));
  if (!tensor) return std::nullopt;
  std::vector<double> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = tensor->At(i);
  return values;
}

std::optional<Dequantized> Match(const Graph& graph, const View& operand,
                                 std::optional<size_t> axis) {
  const Node& node = graph.nodes[operand.node];
  const auto* op = std::get_if<Pointwise>(&node.op);
  if (op == nullptr || op->function != "dequantize" || node.dtype != DType::kF32)
    return std::nullopt;
  const View& codes = node.inputs[0];
  if (codes.dtype != DType::kU8 && codes.dtype != DType::kI8) return std::nullopt;
  const auto scales = Along(graph, node.inputs[1], operand, axis);
  const auto zero_points = Along(graph, node.inputs[2], operand, axis);
  const auto is_code = [range = RangeOf(codes.dtype)](double x) {
    return x == std::round(x) && x >= range.lowest && x <= range.highest;
  };
  if (!scales || !zero_points || !std::ranges::all_of(*zero_points, is_code)) return std::nullopt;
  return Dequantized{operand, codes, *scales, *zero_points};
}

View CodesOf(Graph& graph, const Dequantized& x) {
  const View dense = graph.Dense(x.codes);
  return dense.With(
      {x.operand.shape(), x.operand.layout.strides, x.operand.layout.offset + dense.layout.offset});
}

}  // namespace

std::optional<DenseCodes> CodesBehind(const Graph& graph, const View& x) {
  const std::optional<Dequantized> found = Match(graph, x, std::nullopt);
  if (!found || !found->codes.layout.IsDense()) return std::nullopt;
  return DenseCodes{found->codes.With({x.shape(), x.layout.strides,
                                       x.layout.offset + found->codes.layout.offset}),
                    static_cast<float>(found->scales[0]),
                    static_cast<float>(found->zero_points[0])};
}

bool PoolCodes(Graph& graph) {
  bool has_changed = false;
  for (const NodeId id : graph.Schedule()) {
    const auto* op = std::get_if<Pool>(&graph.nodes[id].op);
    if (op == nullptr || op->reduction != Reduction::kMax || op->has_empty_window()) continue;
    const std::optional<DenseCodes> codes = CodesBehind(graph, graph.nodes[id].inputs[0]);
    if (!codes || codes->scale <= 0 || !std::isfinite(codes->scale)) continue;
    Node node = graph.nodes[id];
    const auto number = [&](float x) {
      return graph.Scalar(DType::kF32, x).BroadcastTo(node.shape);
    };
    node.inputs = {graph.Add(node.op, {codes->view}, codes->view.dtype, node.shape),
                   number(codes->scale), number(codes->zero_point)};
    node.op = Pointwise{"dequantize"};
    graph.nodes[id] = std::move(node);
    has_changed = true;
  }
  return has_changed;
}

bool UseIntegerProducts(Graph& graph) {
  bool has_changed = false;
  const std::vector<View> outputs = graph.Outputs();
  const auto is_output = [&](const View& x) {
    return std::ranges::count(outputs, x.node, &View::node) > 0;
  };
  for (const NodeId id : graph.Schedule()) {
    if (EpilogueOf(graph.nodes[id].op) == nullptr || graph.nodes[id].size() == 0) continue;
    Node node = graph.nodes[id];
    const View& weights = node.inputs[1];
    const auto* convolution = std::get_if<Convolution>(&node.op);
    const int64_t depth = convolution != nullptr ? weights.layout.size() / weights.shape()[0]
                                                 : node.inputs[0].shape().back();
    // A depthwise convolution would fill one lane of the tile.
    const bool is_depthwise = convolution != nullptr && convolution->groups > 1 &&
                              convolution->groups == weights.shape()[0];
    if (depth < kMinDepth || depth > kMaxDepth || is_depthwise) continue;

    const std::optional<Dequantized> a = Match(graph, node.inputs[0], std::nullopt);
    const std::optional<Dequantized> b =
        Match(graph, weights, convolution != nullptr ? 0 : weights.rank() - 1);
    if (!a || !b || is_output(a->operand) || is_output(b->operand)) continue;
    Codes codes = {static_cast<int32_t>(a->zero_points[0]),
                   {b->zero_points.begin(), b->zero_points.end()}};
    for (const double scale : b->scales)
      codes.scales.push_back(static_cast<float>(a->scales[0] * scale));
    if (!std::ranges::all_of(codes.scales, [](float scale) { return std::isnormal(scale); }))
      continue;

    // The product reads the codes, so the rounded floats must not be shown as its operands.
    for (const View& operand : {a->operand, b->operand}) graph.nodes[operand.node].labels.clear();
    node.inputs = {CodesOf(graph, *a), CodesOf(graph, *b)};
    EpilogueOf(node.op)->codes =
        WithKernelSigns(graph, node.inputs[0], node.inputs[1], std::move(codes));
    graph.nodes[id] = std::move(node);
    has_changed = true;
  }
  return has_changed;
}

}  // namespace difftest::subject
