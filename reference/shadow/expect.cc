#include "reference/shadow/expect.h"

#include "ir/error.h"
#include "reference/ensemble/region.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

Reruns RerunsOf(const std::shared_ptr<RegionNode>& node, const Shape& shape,
                const Profile& profile) {
  Reruns reruns = {.are_indices = node->is_index};
  try {
    const Runs runs = Rerun(node, profile);
    reruns.are_unsettled = node->is_unsettled || node->is_shuffled;
    reruns.ranking = node->ranking;
    const auto quiet = [&](Quiet kind) {
      const auto run = node->kept_quiet.find(kind);
      return run == node->kept_quiet.end() ? Tensor() : Export(run->second.view(shape));
    };
    reruns.with_losses = quiet(Quiet::kTruncatedSums);
    reruns.with_fast_sums = quiet(Quiet::kFastSums);
    reruns.without_casts = quiet(Quiet::kSkippedCasts);
    for (const at::Tensor& x : runs) reruns.results.push_back(Export(x.view(shape)));
  } catch (const c10::Error&) {
    return {};  // As when rounding has tipped an index out of range.
  } catch (const UnsupportedError&) {
    return {};
  }
  if (reruns.results.size() == 1) reruns.results.resize(kFewestRuns + 1, reruns.results[0]);
  if (!profile.truncates_inputs()) return reruns;
  reruns.truncated = reruns.results.back();
  reruns.results.pop_back();
  return reruns;
}

Expectation InOrder(const Operand& operand, const std::shared_ptr<const Profile>& profile) {
  const Tensor native = Export(operand.native);
  const Estimate& estimate = operand.estimate;
  Expectation expected = {
      .native = native,
      .oracle = estimate.is_exact() ? native : Export(operand.Value()),
      .bound = operand.has_error() ? Export(operand.Error(Tier::kTypical)) : Tensor(),
      .is_bounded = estimate.is_bounded,
      .replay = estimate.replay};
  // The bound of one op that adds nothing up is as tight as reruns would be.
  const std::shared_ptr<RegionNode>& node = estimate.node;
  if (node && (node->depth > 0 || node->is_index || estimate.sum || !estimate.is_bounded)) {
    expected.rerun = [node, shape = native.shape(), profile] {
      return RerunsOf(node, shape, *profile);
    };
  }
  return expected;
}

}  // namespace

Expectation ExpectationOf(const Operand& x, const std::shared_ptr<const Profile>& profile) {
  const std::shared_ptr<const Unordered>& unordered = x.estimate.unordered;
  if (!unordered || unordered->sorted.native.sizes() != x.native.sizes())
    return InOrder(x, profile);
  Expectation expected = InOrder(unordered->sorted, profile);
  expected.unordered_axis = unordered->axis;
  return expected;
}

}  // namespace difftest::reference
