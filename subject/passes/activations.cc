#include "subject/passes/activations.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "subject/passes/pattern.h"

namespace difftest::subject {
namespace {

// Factors and a number, in whichever order they were multiplied.
struct Product {
  std::vector<View> factors = {};
  double number = 1;

  // A file has its numbers in f32.
  bool HasNumber(double wanted) const { return std::abs(number / wanted - 1) <= 0x1p-23; }
  bool Is(double wanted, const View& x, size_t power) const {
    return HasNumber(wanted) && factors.size() == power &&
           std::ranges::all_of(factors, [&](const View& factor) { return AreSame(factor, x); });
  }
};

// NaN for a number that might overflow on the way, or underflow.
double Modest(double number) { return std::abs(std::log2(number)) < 5 ? number : NAN; }

class ActivationMatch {
 public:
  ActivationMatch(Pattern& pattern, View x) : pattern_(&pattern), x_(std::move(x)) {}

  // The function of x that the root is. Empty if it is none.
  std::string_view Find() {
    Product product;
    Multiply(pattern_->root(), product);
    if (product.factors.size() != 2) return "";
    const std::optional<View> gate = BesideX(product.factors);
    if (!gate) return "";
    if (product.number == 1 && IsOfX(*gate, "sigmoid")) return "silu";
    if (product.number == 1 && IsOfX(*gate, "hardsigmoid")) return "hardswish";
    const Node* sum = product.number == 0.5 ? pattern_->Take(*gate, "add") : nullptr;
    if (sum == nullptr) return "";
    const size_t one = pattern_->NumberIn(sum->inputs[0]) == 1 ? 0 : 1;
    return pattern_->NumberIn(sum->inputs[one]) == 1 ? FindGelu(sum->inputs[1 - one]) : "";
  }

 private:
  static constexpr size_t kMostFactors = 3;

  std::string_view FindGelu(const View& curve) {
    using std::numbers::sqrt2;
    if (const Node* erf = pattern_->Take(curve, "erf"))
      return ProductOf(erf->inputs[0]).Is(1 / sqrt2, x_, 1) ? "gelu" : "";
    const Node* tanh = pattern_->Take(curve, "tanh");
    const Product inner = tanh != nullptr ? ProductOf(tanh->inputs[0]) : Product();
    if (inner.factors.size() != 1 || !inner.HasNumber(sqrt2 * std::numbers::inv_sqrtpi)) return "";
    const Node* sum = pattern_->Take(inner.factors[0], "add");
    const std::optional<View> cube = sum != nullptr ? BesideX(sum->inputs) : std::nullopt;
    return cube && ProductOf(*cube).Is(0.044715, x_, 3) ? "gelu_tanh" : "";
  }

  std::optional<View> BesideX(const std::vector<View>& pair) const {
    if (AreSame(pair[0], x_)) return pair[1];
    return AreSame(pair[1], x_) ? std::optional(pair[0]) : std::nullopt;
  }

  bool IsOfX(const View& y, std::string_view function) {
    const Node* node = pattern_->Take(y, function);
    return node != nullptr && AreSame(node->inputs[0], x_);
  }

  Product ProductOf(const View& y) {
    Product product;
    Multiply(y, product);
    return product;
  }

  void Multiply(const Node& multiplication, Product& product) {
    for (const View& input : multiplication.inputs) Multiply(input, product);
  }

  void Multiply(const View& y, Product& product) {
    const Node* node = pattern_->Whole<Pointwise>(y);
    const bool opens = node != nullptr && IsComputedInF32(y.dtype) && !AreSame(y, x_) &&
                       product.factors.size() <= kMostFactors;
    const std::string_view function = opens ? FunctionOf(*node) : "";
    if (const std::optional<double> number = pattern_->NumberIn(y)) {
      product.number *= Modest(*number);
    } else if (function == "mul") {
      Multiply(*pattern_->Take(node), product);
    } else if (function == "div" && pattern_->NumberIn(node->inputs[1])) {
      product.number /= Modest(pattern_->NumberIn(node->inputs[1]).value_or(0));
      Multiply(pattern_->Take(node)->inputs[0], product);
    } else {
      product.factors.push_back(y);
    }
  }

  Pattern* pattern_;
  View x_;
};

// In each form, x is an operand of the root, or of one of the root's operands.
std::optional<Node> MatchActivation(Pattern& pattern) {
  const Node& root = pattern.root();
  if (FunctionOf(root) != "mul" || !IsComputedInF32(root.dtype)) return std::nullopt;
  std::vector<View> candidates = root.inputs;
  for (const View& input : root.inputs) {
    if (FunctionOf(pattern.NodeOf(input)) == "mul")
      std::ranges::copy(pattern.NodeOf(input).inputs, std::back_inserter(candidates));
  }
  for (const View& x : candidates) {
    if (!x.layout.IsDense() || x.layout.size() != root.size() || x.dtype != root.dtype) continue;
    Pattern tried = pattern;
    const std::string_view function = ActivationMatch(tried, x).Find();
    if (function.empty()) continue;
    pattern = tried;
    return Node{Pointwise{function},
                {x.With(Layout::Dense(root.shape, x.layout.offset))},
                root.dtype,
                root.shape};
  }
  return std::nullopt;
}

}  // namespace

bool FindActivations(Graph& graph) { return Pattern::Rewrite(graph, MatchActivation); }

}  // namespace difftest::subject
