#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string_view>

#include "subject/graph/graph.h"

namespace difftest::subject {

// The nodes behind a root that one kernel is to take the place of.
class Pattern {
 public:
  // Offers `match` each node as a root. A node that it gives takes the root's place, unless
  // it or something else reads a node of the pattern. Returns whether any did.
  static bool Rewrite(Graph& graph, const std::function<std::optional<Node>(Pattern&)>& match);

  Graph& graph() const { return *graph_; }
  const Node& root() const { return graph_->nodes[root_]; }
  const Node& NodeOf(const View& x) const { return graph_->nodes[x.node]; }

  // The node, if `x` reads all of it in order and it is of that kind. Else null.
  template <typename Op>
  const Node* Whole(const View& x) const {
    const Node& node = NodeOf(x);
    const bool is_whole = x.layout.IsDense() && x.layout.size() == node.size();
    return is_whole && std::holds_alternative<Op>(node.op) ? &node : nullptr;
  }

  // Makes it part of the pattern.
  const Node* Take(const Node* node);
  // The same for Whole(), if that is this pointwise function.
  const Node* Take(const View& x, std::string_view function);
  // Whether the pattern so far has all that read it.
  bool HasAllReadersOf(NodeId id) const;

  // What `x` is a plain copy or a cast of, in the same order.
  std::optional<View> SourceOf(const View& x) const;
  // The value of a constant whose elements are all the same one.
  std::optional<double> NumberIn(const View& x) const;

 private:
  Pattern(Graph& graph, NodeId root, const std::vector<int>& uses,
          const std::vector<bool>& constant)
      : graph_(&graph), root_(root), uses_(&uses), constant_(&constant) {}

  Graph* graph_;
  NodeId root_;
  const std::vector<int>* uses_;
  const std::vector<bool>* constant_;
  std::set<NodeId> taken_;
};

// The name of a pointwise function that is computed in f32. Empty for any other node.
std::string_view FunctionOf(const Node& node);

// Whether it is a copy or a cast of its input, in row-major order.
bool IsCopy(const Node& node);

// Whether both read the same elements in the same order, without gaps.
bool AreSame(const View& a, const View& b);

// Whether, as a matrix with so many columns, it has those strides.
bool HasStrides(const View& x, int64_t columns, int64_t row_stride, int64_t column_stride);

}  // namespace difftest::subject
