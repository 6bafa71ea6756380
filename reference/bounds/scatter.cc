// Ops that write a source's elements into a copy of their first operand, or combine them with it.

#include <ATen/ops/arange.h>

#include <algorithm>
#include <cmath>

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
  const at::Tensor indices = call.At("index").Value().to(at::kLong);
  return call.name().starts_with("aten.index")
             ? none.index_add(call["dim"].toInt(), indices, ones)
             : none.scatter_add(call["dim"].toInt(), indices, ones);
}

// For each element of the source that is written, its row-major place in the result.
at::Tensor Places(const Call& call) {
  const at::Tensor all = at::arange(call.result().numel()).view(call.result().sizes());
  if (IsIndexPut(call)) return all.index(call.Mapped(1, &Operand::Value).toOptionalTensorList());
  const at::Tensor indices = call.At("index").Value().to(at::kLong);
  return call.name().starts_with("aten.index") ? all.index_select(call["dim"].toInt(), indices)
                                               : all.gather(call["dim"].toInt(), indices);
}

// A tensor in the source's shape, as the elements that go to `places`.
at::Tensor AsWritten(const Call& call, at::Tensor x, const at::Tensor& places) {
  if (IsIndexPut(call)) {
    while (x.dim() > places.dim()) x = x[0];
    return x.expand_as(places).flatten();
  }
  for (int64_t axis = 0; axis < std::min(x.dim(), places.dim()); ++axis)
    x = x.narrow(axis, 0, places.size(axis));
  return x.flatten().narrow(0, 0, places.numel());
}

// PyTorch leaves open which of several elements stays, and its devices differ. One of them does.
Estimate Replacement(const Call& call) {
  Estimate estimate = Selection({0, SourceOf(call)})(call);
  const Operand source = call.At(SourceOf(call));
  if (source.native.numel() <= 1 || Arrivals(call).max().item<double>() <= 1) return estimate;
  const Operand result = {call.result(), estimate};
  const at::Tensor places = Places(call);
  const at::Tensor written = AsWritten(call, source.Value(), places);
  const at::Tensor kept = result.Value().flatten().index_select(0, places.flatten());
  const at::Tensor is_same = written.eq(kept).logical_or(written.isnan().logical_and(kept.isnan()));
  const at::Tensor a = written.to(at::kDouble);
  const at::Tensor b = kept.to(at::kDouble);
  const at::Tensor gaps = ((a - b).abs() + (a.abs() + b.abs()) * 0x1p-51)
                              .nan_to_num(HUGE_VAL, HUGE_VAL)
                              .masked_fill(is_same, 0) +
                          AsWritten(call, source.Error(), places);
  return WithMoreError(result, gaps.new_zeros({call.result().numel()})
                                   .scatter_reduce(0, places.flatten(), gaps, "amax")
                                   .view(call.result().sizes()));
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
  if (call.name() == "aten.index_add" && call.Number("alpha") != 1) {
    fixed[call.PlaceOf("alpha")] = std::abs(call.Number("alpha"));
    sum.roundings = 2;
    sum.shared = 1;
  }
  return BoundLinear(call, sum, {0, SourceOf(call)}, fixed);
}

Estimate ScatterReduce(const Call& call) {
  const std::string& reduction = call["reduce"].toStringRef();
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
         return call["accumulate"].toBool() ? Accumulation(call) : Replacement(call);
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
