#include "reference/ensemble/ranking.h"

#include <ATen/ops/arange.h>

#include "reference/bounds/rules.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {

std::optional<Ranking> RankingOf(const Call& call, const Runs& operand) {
  const std::optional<RankedAxis> axis = RankedAxisOf(call);
  if (!axis) return std::nullopt;
  const auto rows = [&](const at::Tensor& x) {
    return x.to(at::kDouble).reshape({-1, axis->length, axis->step});
  };
  const at::Tensor first = rows(operand[0]);
  at::Tensor sum = first.new_zeros(first.sizes());
  at::Tensor squares = first.new_zeros(first.sizes());
  for (const at::Tensor& run : operand) {
    const at::Tensor x = rows(run);
    const at::Tensor gap = (x - first).masked_fill_(x.isclose(first, 0, 0, true), 0);
    sum += gap;
    squares += gap.square();
  }
  if (!squares.isfinite().all().item<bool>()) return std::nullopt;
  const auto count = static_cast<double>(operand.size());
  const at::Tensor mean = sum / count;
  const at::Tensor deviation = (squares / count - mean.square()).clamp_min_(0).sqrt_();

  // A few runs tell one element's deviation poorly, so the usual one of its row counts as much.
  constexpr double kDeviations = 3;
  const at::Tensor reach = (deviation + std::get<0>(deviation.median(1, true))) * kDeviations;
  const at::Tensor starts =
      at::arange(first.numel(), at::kLong).view(first.sizes()).narrow(1, 0, 1);
  return Ranking{.values = Export(first + mean),
                 .reach = Export(reach),
                 .starts = Export(starts.expand({-1, call.result().numel() / starts.numel(), -1})),
                 .length = axis->length,
                 .step = axis->step,
                 .may_repeat = axis->may_repeat};
}

}  // namespace difftest::reference
