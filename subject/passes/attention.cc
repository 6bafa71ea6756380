#include "subject/passes/attention.h"

#include <algorithm>
#include <cmath>

#include "subject/blocks/movement.h"
#include "subject/passes/pattern.h"

namespace difftest::subject {
namespace {

constexpr int kMostScoreSteps = 8;

// Whether it is a product of floats, with nothing fused into it.
bool IsPlainProduct(const Node& node) {
  const auto* op = std::get_if<MatMul>(&node.op);
  return op != nullptr && !op->epilogue.codes && op->epilogue.stages.empty() &&
         node.inputs.size() == 2 && node.inputs[0].layout.size() > 0 &&
         IsComputedInF32(node.inputs[0].dtype) && IsComputedInF32(node.inputs[1].dtype);
}

class AttentionMatch {
 public:
  explicit AttentionMatch(Pattern& pattern) : pattern_(&pattern) {}

  std::optional<Node> Find() {
    const Node& root = pattern_->root();
    if (!IsPlainProduct(root)) return std::nullopt;
    shape_ = root.inputs[0].shape();
    const Node* softmax = FindSoftmax(root.inputs[0]);
    if (softmax == nullptr || softmax->shape.back() != shape_.back() ||
        softmax->dtype != DType::kF32)
      return std::nullopt;
    if (searched_ && !AreSame(Uncast(*searched_), Uncast(softmax->inputs[0]))) return std::nullopt;
    const Node* scores = FindScores(softmax->inputs[0], kMostScoreSteps);
    if (scores == nullptr) return std::nullopt;
    inputs_[0] = scores->inputs[0];
    inputs_[1] = Unrepeated(SwapAxes(RightOperand(*scores), -2, -1));
    inputs_[2] = Unrepeated(RightOperand(root));
    return Node{op_, inputs_, root.dtype, root.shape};
  }

 private:
  // With the batch's axes.
  static View RightOperand(const Node& product) {
    Shape shape = product.shape;
    shape.end()[-2] = product.inputs[0].shape().back();
    return product.inputs[1].BroadcastTo(shape);
  }

  // What `x` is cast from, if both are floats that lie alike.
  std::optional<View> CastFrom(const View& x) const {
    const std::optional<View> source = pattern_->SourceOf(x);
    return source && source->layout.IsDense() && IsComputedInF32(source->dtype) &&
                   IsComputedInF32(x.dtype)
               ? source
               : std::nullopt;
  }

  View Uncast(const View& x) {
    const std::optional<View> source = x.dtype == DType::kF32 ? CastFrom(x) : std::nullopt;
    if (source) pattern_->Take(&pattern_->NodeOf(x));
    return source.value_or(x);
  }

  // Back from the weights, through their cast and through what clears a row of NaNs.
  const Node* FindSoftmax(const View& weights) {
    if (IsHalf(weights.dtype)) {
      if (op_.weights != DType::kF32 && op_.weights != weights.dtype) return nullptr;
      op_.weights = weights.dtype;
    }
    if (const std::optional<View> source = CastFrom(weights)) {
      pattern_->Take(&pattern_->NodeOf(weights));
      return FindSoftmax(*source);
    }
    const Node* choice = pattern_->Take(weights, "where");
    if (choice == nullptr) return pattern_->Take(pattern_->Whole<Softmax>(weights));
    const bool clears = op_.clearing == Attention::Clearing::kNone &&
                        pattern_->NumberIn(choice->inputs[1]) == 0 &&
                        FindClearing(choice->inputs[0], choice->inputs[2]);
    return clears ? FindSoftmax(choice->inputs[2]) : nullptr;
  }

  bool FindClearing(const View& condition, const View& weights) {
    if (const Node* test = pattern_->Take(condition, "isnan")) {
      op_.clearing = Attention::Clearing::kAnyNaN;
      return AreSame(test->inputs[0], weights);
    }
    const Node& test = *pattern_->Take(&pattern_->NodeOf(condition));
    if (FunctionOf(test) != "eq" || !HasStrides(condition, shape_.back(), 1, 0) ||
        test.size() * shape_.back() != ElementCount(shape_) ||
        pattern_->NumberIn(test.inputs[1]) != -HUGE_VAL)
      return false;
    const Node* most = pattern_->Take(pattern_->Whole<Reduce>(test.inputs[0]));
    if (most == nullptr || std::get<Reduce>(most->op).reduction != Reduction::kMax) return false;
    op_.clearing = Attention::Clearing::kAllMasked;
    searched_ = most->inputs[0];
    return true;
  }

  // The product that `x` comes from by no more than so many steps, which it notes.
  const Node* FindScores(const View& x, int steps) {
    if (steps < 0 || !IsComputedInF32(x.dtype)) return nullptr;
    Attention::Step step = {.rounds_to = x.dtype};
    const Node* product = pattern_->Whole<MatMul>(x);
    if (product != nullptr) {
      const bool fits =
          IsPlainProduct(*product) &&
          std::ranges::equal(std::span(product->shape).last(2), std::span(shape_).last(2));
      if (!fits) return nullptr;
    } else if (const std::optional<View> source = CastFrom(x)) {
      product = FindScores(*source, steps - 1);
    } else if (const Node* node = pattern_->Whole<Pointwise>(x)) {
      product = FindThrough(*node, steps, step);
    }
    if (product == nullptr) return nullptr;
    pattern_->Take(&pattern_->NodeOf(x));
    if (!step.function.empty() || IsHalf(x.dtype)) op_.steps.push_back(step);
    return product;
  }

  const Node* FindThrough(const Node& node, int steps, Attention::Step& step) {
    step.function = FunctionOf(node);
    const auto fits = [&](const View& x) { return x.layout.Reshape(shape_).has_value(); };
    if (step.function.empty() || !std::ranges::all_of(node.inputs, fits)) return nullptr;
    for (const View& scores : node.inputs) {
      const Node* product = FindScores(scores, steps - 1);
      if (product == nullptr) continue;
      for (const View& x : node.inputs) {
        step.operands.push_back(AreSame(x, scores) ? std::nullopt : std::optional(inputs_.size()));
        if (step.operands.back())
          inputs_.push_back(x.With(x.layout.Reshape(shape_).value_or(Layout())));
      }
      return product;
    }
    return nullptr;
  }

  // Heads that several queries share are read in place of the copy that repeats them.
  View Unrepeated(const View& x) {
    for (const bool swaps : {false, true}) {
      const View stored = swaps ? SwapAxes(x, -2, -1) : x;
      const std::optional<View> source = pattern_->SourceOf(stored);
      if (!source || source->dtype != x.dtype) continue;
      const Shape matrix(stored.shape().end() - 2, stored.shape().end());
      Shape shape = source->shape();
      int64_t size = 1;
      for (; size < ElementCount(matrix); shape.pop_back()) size *= shape.back();
      shape.insert(shape.end(), matrix.begin(), matrix.end());
      const std::optional<Layout> layout =
          size == ElementCount(matrix) ? source->layout.Reshape(shape) : std::nullopt;
      if (layout) return swaps ? SwapAxes(source->With(*layout), -2, -1) : source->With(*layout);
    }
    return x;
  }

  Pattern* pattern_;
  Shape shape_;  // Of the scores.
  Attention op_;
  std::vector<View> inputs_ = std::vector<View>(3);
  std::optional<View> searched_;  // For each row's largest score.
};

}  // namespace

bool FuseAttention(Graph& graph) {
  return Pattern::Rewrite(graph, [](Pattern& pattern) { return AttentionMatch(pattern).Find(); });
}

}  // namespace difftest::subject
