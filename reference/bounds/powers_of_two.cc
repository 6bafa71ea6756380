#include "reference/bounds/powers_of_two.h"

#include "ir/op_name.h"

namespace difftest::reference {

void NoteExactPowers(const Call& call, Estimate& estimate) {
  const std::string_view stem = StemOf(call.name());
  if (!estimate.error || (stem != "log2" && stem != "exp2" && stem != "pow")) return;
  if (stem == "pow" && call.At(0).Value().ne(2).any().item<bool>()) return;
  const Operand x = call.At(stem == "pow" ? 1 : 0);
  const at::Tensor value = x.Value().to(at::kDouble);
  at::Tensor where = x.Error().eq(0);
  if (stem == "log2") {
    where = where.logical_and(std::get<0>(value.frexp()).eq(0.5));
  } else if (value.frac().nan_to_num(0).any().item<bool>() ||
             (stem == "pow" && call.At(0).has_error())) {
    return;
  }
  estimate.exact_powers = {where.expand(call.result().sizes()).contiguous(), stem == "log2"};
}

Call WithExactPowers(const Call& call) {
  const bool scales = StemOf(call.name()) == "mul" || StemOf(call.name()) == "div";
  const auto has_them = [&](const Operand& x) {
    const std::optional<ExactPowers>& powers = x.estimate.exact_powers;
    return powers && (powers->are_logarithms ? call.Is(Trait::kRoundsToWhole) : scales);
  };
  if (!call.Any(has_them)) return call;
  return call.WithOperands([&](const Operand& x) -> Operand {
    if (!x.estimate.exact_powers || !has_them(x)) return x;
    const at::Tensor error =
        x.Error().masked_fill(x.estimate.exact_powers->where.view(x.native.sizes()), 0);
    return {x.native,
            {.value = x.estimate.value, .error = Fixed(error), .products = x.estimate.products}};
  });
}

}  // namespace difftest::reference
