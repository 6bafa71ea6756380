#include "subject/blocks/einsum.h"
#include "subject/blocks/products.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

Traced Product(const Call& call) {
  return TracedTensor(Multiply(call.graph(), call.Read(0), call.Read(1)));
}

Traced Linear(const Call& call) {
  const View weight = call.Read(1);
  return TracedTensor(Multiply(call.graph(), call.Read(0),
                               weight.rank() == 2 ? weight.Permute({1, 0}) : weight,
                               call.ReadIfGiven(2)));
}

// beta · self + alpha · (a @ b). What a factor of 0 multiplies is not read.
Traced AddProduct(const Call& call) {
  Graph& graph = call.graph();
  const DType dtype = call.Read(1).dtype;
  const auto is = [&](size_t factor, double value) {
    return (call.Has(factor) ? call[factor].ToDouble() : 1) == value;
  };
  const auto scaled = [&](const View& x, size_t factor) {
    return is(factor, 1) ? x : graph.Map("mul", {x, call.ReadFor(factor, dtype)});
  };
  View y = scaled(MultiplyWide(graph, call.Read(1), call.Read(2)), 4);
  if (is(4, 0)) y = graph.Scalar(dtype, 0).BroadcastTo(y.shape());
  return TracedTensor(is(3, 0) ? graph.Cast(y, dtype)
                               : graph.Map("add", {y, scaled(call.Read(0), 3)}, dtype));
}

Traced Outer(const Call& call) {
  Require(call.Read(0).rank() == 1 && call.Read(1).rank() == 1, "it needs two vectors");
  const DType dtype = call.Promote({0, 1});
  return TracedTensor(Apply(call.graph(), "mul",
                            {call.ReadAs(0, dtype).Unsqueeze(1), call.ReadAs(1, dtype)}, dtype));
}

Traced Einsum(const Call& call) {
  const std::vector<View> operands = call.ReadAll(1);
  const View y = Contract(call.graph(), call.Text(0, ""), operands);
  return TracedTensor(y.dtype == DType::kI64 ? y
                                             : call.graph().Cast(y, Call::PromoteAll(operands)));
}

}  // namespace

OpTable MatMulOps() {
  return {{"addmm", AddProduct}, {"baddbmm", AddProduct}, {"bmm", Product},    {"dot", Product},
          {"einsum", Einsum},    {"linear", Linear},      {"matmul", Product}, {"mm", Product},
          {"mv", Product},       {"outer", Outer}};
}

}  // namespace difftest::subject
