// Ops that write a source's elements into a copy of their first operand, or combine them with it.

#include <algorithm>

#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"

namespace difftest::reference {
namespace {

bool IsIndexPut(const Call& call) { return call.name() == "aten.index_put"; }
size_t SourceOf(const Call& call) { return IsIndexPut(call) ? 2 : 3; }

// How many of the source's elements fall on each of the result's.
at::Tensor Arrivals(const Call& call) {
  const at::Tensor none = call.result().new_zeros(call.result().sizes(), at::kDouble);
  const at::Tensor ones = none.new_ones(call.At(SourceOf(call)).native.sizes());
  if (IsIndexPut(call)) return call.Run({{0, none}, {2, ones}, {3, true}});
  const at::Tensor indices = call.At(2).Value().to(at::kLong);
  return call.name().starts_with("aten.index") ? none.index_add(call[1].toInt(), indices, ones)
                                               : none.scatter_add(call[1].toInt(), indices, ones);
}

// PyTorch leaves open which of several elements stays.
Estimate Replacement(const Call& call) {
  const Estimate estimate = Selection({0, SourceOf(call)})(call);
  return call.At(SourceOf(call)).native.numel() > 1 ? FreeWhere(call, estimate, Arrivals(call) > 1)
                                                    : estimate;
}

Rule WithSureIndices(const Rule& rule) {
  return [rule](const Call& call) {
    return std::ranges::any_of(call.All(SourceOf(call) - 1), &Operand::has_error) ? Unbounded(call)
                                                                                  : rule(call);
  };
}

double MostTerms(const Call& call) { return Arrivals(call).max().item<double>() + 1; }

Estimate Accumulation(const Call& call) {
  Sum sum = {.magnitude = {}, .count = MostTerms(call)};
  Call::Replacements fixed;
  if (call.name() == "aten.index_add" && call[4].toScalar().toDouble() != 1) {
    fixed[4] = std::abs(call[4].toScalar().toDouble());
    sum.roundings = 2;
    sum.shared = 1;
  }
  return BoundLinear(call, sum, {0, SourceOf(call)}, fixed);
}

// (self, axis, indices, source, reduction, include_self)
Estimate ScatterReduce(const Call& call) {
  const std::string& reduction = call[4].toStringRef();
  if (reduction == "sum") return Accumulation(call);
  if (reduction == "mean")
    return BoundLinear(
        call, {.magnitude = {}, .count = MostTerms(call), .shared = kDivisionRoundings}, {0, 3});
  return reduction == "prod" ? BoundProduct(call, {0, 3}, MostTerms(call)) : Monotone({0, 3})(call);
}

}  // namespace

RuleTable ScatterRules() {
  return {
      {"diagonal_scatter", Selection({0, 1})},
      {"index_add", WithSureIndices(Accumulation)},
      {"index_copy", WithSureIndices(Replacement)},
      {"index_fill", Selection({0, 3})},
      {"index_put", WithSureIndices([](const Call& call) {
         return call[3].toBool() ? Accumulation(call) : Replacement(call);
       })},
      {"masked_scatter", Selection({0, 2})},
      {"scatter.src", WithSureIndices(Replacement)},
      {"scatter.value", Selection({0, 3})},
      {"scatter_add", WithSureIndices(Accumulation)},
      {"scatter_reduce.two", WithSureIndices(ScatterReduce)},
      {"select_scatter", Selection({0, 1})},
      {"slice_scatter", Selection({0, 1})},
  };
}

}  // namespace difftest::reference
