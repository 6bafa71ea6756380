#pragma once

#include <concepts>
#include <string_view>
#include <utility>
#include <vector>

#include "subject/blocks/reductions.h"
#include "subject/graph/graph.h"

namespace difftest::subject {

// A view that pointwise arithmetic can be written on. Each step stays in the compute type of its
// left operand, so a formula is rounded to a narrow dtype only by As().
class Formula {
 public:
  Formula(Graph& graph, View view) : graph_(&graph), view_(std::move(view)) {}

  operator const View&() const { return view_; }
  const View& view() const { return view_; }
  const Shape& shape() const { return view_.shape(); }
  View As(DType dtype) const { return graph_->Cast(view_, dtype); }
  Formula With(View other) const { return {*graph_, std::move(other)}; }

  // A function of ops/pointwise.cc, of this and of further views or numbers.
  template <typename... Others>
  Formula operator()(std::string_view function, const Others&... others) const {
    return With(graph_->Map(function, {view_, Operand(others)...}));
  }
  Formula operator+(const auto& other) const { return (*this)("add", other); }
  Formula operator-(const auto& other) const { return (*this)("sub", other); }
  Formula operator*(const auto& other) const { return (*this)("mul", other); }
  Formula operator/(const auto& other) const { return (*this)("div", other); }

  // `other` where the condition holds, and this elsewhere.
  Formula Unless(const View& condition, const auto& other) const {
    return With(graph_->Map("where", {condition, Operand(other), view_}, ComputeType(view_.dtype)));
  }

  // No axes means all of them.
  Formula Reduced(Reduction reduction, const std::vector<int64_t>& axes, bool keep = true) const {
    return With(ReduceAxes(*graph_, view_, reduction, axes, keep));
  }

 private:
  static View Operand(const View& x) { return x; }
  View Operand(double number) const { return graph_->Scalar(ComputeType(view_.dtype), number); }

  Graph* graph_;
  View view_;
};

}  // namespace difftest::subject
