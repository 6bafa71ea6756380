#include "reference/ensemble/record.h"

#include <algorithm>
#include <cfloat>
#include <utility>

#include "reference/bounds/likely.h"
#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"
#include "reference/ensemble/core_errors.h"
#include "reference/ensemble/noise.h"
#include "reference/ensemble/rerun_call.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

std::shared_ptr<RegionNode> NodeOf(const Operand& x) {
  if (x.estimate.node) return x.estimate.node;
  return std::make_shared<RegionNode>(
      std::vector<std::shared_ptr<RegionNode>>(), x.native.numel(),
      [value = x.Unwidened(), type = RerunType(x.native)](const std::vector<Runs>&, Draw&) {
        return Runs{value.to(type).contiguous()};
      });
}

std::shared_ptr<RegionNode> Changed(const Operand& x, std::function<void(Runs&, Draw&)> change) {
  auto node =
      std::make_shared<RegionNode>(std::vector{NodeOf(x)}, x.native.numel(),
                                   [change = std::move(change), shape = x.native.sizes().vec()](
                                       const std::vector<Runs>& inputs, Draw& draw) {
                                     Runs runs = Reshaped(inputs[0], shape);
                                     if (!draw.quiet) change(runs, draw);
                                     return runs;
                                   });
  node->is_index = node->inputs[0]->is_index;
  node->is_shuffled = node->inputs[0]->is_shuffled;
  return node;
}

// If a call goes on with a sum, an engine may fold it into the terms. Those may then underflow, or
// be whole no more.
at::Tensor ErrorOfFolding(const Call& call, const Estimate& estimate) {
  if (!estimate.sum || !call.Any([](const Operand& x) { return x.estimate.sum != nullptr; }))
    return {};
  const auto is_whole = [](const Operand& x) { return x.estimate.sum && x.estimate.sum->is_whole; };
  if (!estimate.sum->is_whole && call.Any(is_whole))
    return LikelyError(call, estimate).first.nan_to_num(0, 0).flatten();
  return call.result().new_full({}, LikelyUnderflow(call, *estimate.sum), at::kDouble);
}

// If the call itself does the adding.
std::optional<Truncation> TruncationOf(const Call& call, const Estimate& estimate) {
  const bool adds = estimate.sum && (call.Is(Trait::kProduct) || call.Is(Trait::kReduction));
  return adds ? estimate.sum->truncation : std::nullopt;
}

}  // namespace

std::shared_ptr<RegionNode> RecordCall(const Call& call, const Estimate& estimate) {
  const bool extends_product =
      call.Any([](const Operand& x) { return x.estimate.sum && x.estimate.products > 0; });
  std::vector<std::shared_ptr<RegionNode>> inputs;
  std::vector<bool> is_input;
  Call detached = call.Detached([&](const Operand& x) -> Operand {
    is_input.push_back(x.estimate.node != nullptr);
    if (!x.estimate.node) return {x.native, {.value = x.estimate.value}, x.scale};
    inputs.push_back(x.estimate.node);
    return {Placeholder(x.native), {}, x.scale};
  });
  const bool is_index =
      !call.result().is_floating_point() &&
      (JumpOf(call) == Jump::kRank || std::ranges::any_of(inputs, &RegionNode::is_index));
  auto node = std::make_shared<RegionNode>(
      std::move(inputs), call.result().numel(),
      [recorded = RecordedCall{std::move(detached), std::move(is_input), extends_product,
                               ErrorOfFolding(call, estimate), ErrorsOfOpenSum(call, estimate),
                               TruncationOf(call, estimate)}](
          const std::vector<Runs>& runs, Draw& draw) { return RerunCall(recorded, runs, draw); });
  node->is_index = is_index;
  node->is_shuffled = is_index && (IsUnsortedTopK(call) ||
                                   std::ranges::any_of(node->inputs, &RegionNode::is_shuffled));
  return node;
}

std::shared_ptr<RegionNode> RecordError(const Operand& x, const at::Tensor& bound) {
  return Changed(x, [bound](Runs& runs, Draw& draw) {
    const at::Tensor value = runs[0];
    if (value.is_floating_point()) return AddNoise(NoiseWithin(bound, value), value, runs, draw);
    AddSteps(bound, runs, draw);
  });
}

std::shared_ptr<RegionNode> RecordApproximation(const Operand& x, const at::Tensor& bound) {
  return Changed(x, [bound](Runs& runs, Draw& draw) {
    if (!runs[0].is_floating_point()) return AddSteps(bound, runs, draw);
    const at::Tensor value = runs[0];
    const at::Tensor upward = runs.In(1) + bound;
    const at::Tensor outward = runs.In(3) + bound.copysign(runs.In(3));
    AddNoise(NoiseWithin(bound, value), value, runs, draw);
    runs[1] = upward.to(value.scalar_type());
    runs[3] = outward.to(value.scalar_type());
  });
}

std::shared_ptr<RegionNode> RecordRounding(const Operand& x, DType dtype) {
  return Changed(x,
                 [dtype](Runs& runs, Draw& draw) { AddRounding({FormatOf(dtype)}, runs, draw); });
}

std::shared_ptr<RegionNode> RecordStorage(const Operand& x, const Profile& profile) {
  const at::Tensor sizes = x.Value().abs();
  const bool has_extremes =
      (sizes.gt(0x1p127) | (sizes.gt(0) & sizes.lt(FLT_MIN))).any().item<bool>();
  return Changed(x, [has_extremes, is_double = x.native.scalar_type() == at::kDouble,
                     format = FormatOf(profile.storage.value_or(DType::kF64)),
                     flushes = profile.flushes_denormals](Runs& runs, Draw& draw) {
    // An engine with a storage format may just as well keep an f64 in f32.
    constexpr size_t kRunInF32 = 4;
    const at::Tensor in_f32 = is_double && draw.runs > kRunInF32
                                  ? runs.In(kRunInF32).to(at::kFloat).to(at::kDouble)
                                  : at::Tensor();
    // An operand that has been rounded has no bits left to cut off.
    const at::Tensor uncut = draw.has_truncating_run ? runs.back().clone() : at::Tensor();
    AddRounding({.format = format, .may_overflow = false}, runs, draw);
    if (uncut.defined()) runs.back() = uncut;
    if (in_f32.defined()) runs[kRunInF32] = in_f32;
    if (!has_extremes) return;
    // The largest f32 stays finite. Some runs saturate it and flush denormals, as the bound allows.
    for (size_t run = 0; run < runs.size(); ++run) {
      const bool loses = run % 2 == 1 || draw.Truncates(run);
      const at::Tensor size = runs[run].abs().to(at::kDouble);
      const double most = loses ? formats::kBF16.largest() : FLT_MAX;
      runs[run] = runs[run].clamp(-most, most).where(size == 0x1p128, runs[run]);
      if (loses && flushes) runs[run].masked_fill_(size < FLT_MIN, 0);
    }
  });
}

std::shared_ptr<RegionNode> RecordUnrounding(const Operand& x) {
  return Changed(x, [bound = x.Error()](Runs& runs, Draw& draw) {
    const at::Tensor value = runs[0];
    AddNoise(NoiseWithin(bound, value, 1), value, runs, draw);
  });
}

std::shared_ptr<RegionNode> RecordMovement(const std::vector<Operand>& operands, int64_t elements,
                                           Movement move) {
  std::vector<std::shared_ptr<RegionNode>> inputs;
  std::ranges::transform(operands, std::back_inserter(inputs), NodeOf);
  auto node = std::make_shared<RegionNode>(
      std::move(inputs), elements,
      [move = std::move(move)](const std::vector<Runs>& sources, Draw& draw) {
        Runs runs(std::ranges::any_of(sources, &Runs::varies) ? draw.runs : 1);
        for (size_t run = 0; run < runs.size(); ++run) {
          std::vector<at::Tensor> tensors;
          for (const Runs& source : sources) tensors.push_back(source.In(run));
          runs[run] = move(tensors);
        }
        draw.ranking = draw.inherited;
        if (draw.ranking) draw.ranking->starts = Export(move({Borrow(draw.ranking->starts)}));
        return runs;
      });
  node->is_index = std::ranges::any_of(node->inputs, &RegionNode::is_index);
  node->is_shuffled = std::ranges::any_of(node->inputs, &RegionNode::is_shuffled);
  return node;
}

}  // namespace difftest::reference
