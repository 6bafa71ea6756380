#include "subject/passes/norms.h"

#include "subject/passes/pattern.h"

namespace difftest::subject {
namespace {

// The node behind `x`, if that gives each row of so many columns one of its elements, in f32.
const Node* PerRow(const Pattern& pattern, const View& x, int64_t columns) {
  const Node& node = pattern.NodeOf(x);
  const bool fits = node.size() * columns == x.layout.size() && HasStrides(x, columns, 1, 0);
  return fits && node.dtype == DType::kF32 ? &node : nullptr;
}

// What the node takes the mean of, if it takes that of rows of so many columns.
std::optional<View> AveragedBy(Pattern& pattern, const Node* node, int64_t columns) {
  Reduction wanted = Reduction::kMean;
  if (node != nullptr && node->dtype == DType::kF32 && FunctionOf(*node) == "div" &&
      pattern.NumberIn(node->inputs[1]) == static_cast<double>(columns)) {
    node = pattern.Whole<Reduce>(pattern.Take(node)->inputs[0]);
    wanted = Reduction::kSum;
  }
  const auto* op = node != nullptr ? std::get_if<Reduce>(&node->op) : nullptr;
  if (op == nullptr || op->reduction != wanted || node->dtype != DType::kF32 ||
      node->inputs[0].shape().back() != columns)
    return std::nullopt;
  return pattern.Take(node)->inputs[0];
}

// The half-precision tensor that `x` widens, if only the pattern needs it widened. Else `x`.
View Unwidened(Pattern& pattern, const View& x) {
  const std::optional<View> source = pattern.SourceOf(x);
  if (!source || x.dtype != DType::kF32 || !IsHalf(source->dtype) || !source->layout.IsDense() ||
      !pattern.HasAllReadersOf(x.node))
    return x;
  pattern.Take(&pattern.NodeOf(x));
  return *source;
}

// What `x` is, less the mean of each row.
std::optional<View> Uncentered(Pattern& pattern, const View& x, int64_t columns) {
  Pattern tried = pattern;
  const Node* difference = x.dtype == DType::kF32 ? tried.Take(x, "sub") : nullptr;
  if (difference == nullptr) return std::nullopt;
  const View& source = difference->inputs[0];
  std::optional<View> terms =
      AveragedBy(tried, PerRow(tried, difference->inputs[1], columns), columns);
  if (terms && !AreSame(*terms, source)) terms = Unwidened(tried, *terms);
  if (!terms || !AreSame(*terms, source) || !tried.HasAllReadersOf(x.node)) return std::nullopt;
  pattern = tried;
  return source;
}

// x · rsqrt(mean(x²) + epsilon), or x / sqrt of the same.
std::optional<Node> MatchNorm(Pattern& pattern) {
  const Node& root = pattern.root();
  const bool divides = FunctionOf(root) == "div";
  if (!divides && FunctionOf(root) != "mul") return std::nullopt;
  const size_t own = !divides && FunctionOf(pattern.NodeOf(root.inputs[0])) == "rsqrt" ? 1 : 0;
  const View& x = root.inputs[own];
  const View& factor = root.inputs[1 - own];
  if (FunctionOf(pattern.NodeOf(factor)) != (divides ? "sqrt" : "rsqrt")) return std::nullopt;
  const int64_t columns = root.size() / pattern.NodeOf(factor).size();
  const Node* deviation = columns > 0 ? pattern.Take(PerRow(pattern, factor, columns)) : nullptr;
  const Node* padded = deviation != nullptr ? pattern.Take(deviation->inputs[0], "add") : nullptr;
  if (padded == nullptr || padded->dtype != DType::kF32) return std::nullopt;
  const View& variance = padded->inputs[0];
  const std::optional<double> epsilon = pattern.NumberIn(padded->inputs[1]);
  const Node* mean = pattern.Whole<Reduce>(variance);
  const std::optional<View> terms =
      AveragedBy(pattern, mean != nullptr ? mean : pattern.Whole<Pointwise>(variance), columns);
  const Node* squares = terms ? pattern.Take(*terms, "mul") : nullptr;
  if (!epsilon || squares == nullptr || !AreSame(squares->inputs[0], x) ||
      !AreSame(squares->inputs[1], x))
    return std::nullopt;

  const std::optional<View> uncentered = Uncentered(pattern, x, columns);
  const View source = Unwidened(pattern, uncentered.value_or(x));
  if (!IsComputedInF32(source.dtype) || !IsComputedInF32(root.dtype)) return std::nullopt;
  const Shape shape = {root.size() / columns, columns};
  return Node{Normalize{uncentered.has_value(), static_cast<float>(*epsilon)},
              {source.With(Layout::Dense(shape, source.layout.offset))},
              root.dtype,
              shape};
}

// Has the norm multiply by `gain` and add `bias`, where they are given, if it can.
bool AddAffine(Node& norm, const View* gain, const View* bias) {
  auto& op = std::get<Normalize>(norm.op);
  const int64_t columns = norm.shape[1];
  for (const auto& [given, input] : {std::pair(gain, &op.gain), std::pair(bias, &op.bias)}) {
    if (given == nullptr) continue;
    const bool is_uniform = HasStrides(*given, columns, 0, 0);
    if (op.bias || input->has_value() || !(is_uniform || HasStrides(*given, columns, 0, 1)))
      return false;
    *input = norm.inputs.size();
    norm.inputs.push_back(given->With({{columns}, {is_uniform ? 0 : 1}, given->layout.offset}));
  }
  return true;
}

// A norm's cast, its gain or its bias.
std::optional<Node> MatchTail(Pattern& pattern) {
  const Node& root = pattern.root();
  const std::string_view function = FunctionOf(root);
  const size_t own =
      root.inputs.size() == 2 && pattern.Whole<Normalize>(root.inputs[0]) == nullptr ? 1 : 0;
  const Node* found = pattern.Take(pattern.Whole<Normalize>(root.inputs[own]));
  if (found == nullptr || !IsComputedInF32(root.dtype) ||
      (found->dtype != DType::kF32 && found->dtype != root.dtype))
    return std::nullopt;
  Node norm = *found;
  norm.dtype = root.dtype;
  bool fits = IsCopy(root);
  if (function == "mul") fits = AddAffine(norm, &root.inputs[1 - own], nullptr);
  if (function == "add") fits = AddAffine(norm, nullptr, &root.inputs[1 - own]);
  if (function == "multiply_add") fits = AddAffine(norm, &root.inputs[1], &root.inputs[2]);
  return fits ? std::optional(norm) : std::nullopt;
}

}  // namespace

bool FuseNorms(Graph& graph) {
  if (!Pattern::Rewrite(graph, MatchNorm)) return false;
  Pattern::Rewrite(graph, MatchTail);
  return true;
}

}  // namespace difftest::subject
