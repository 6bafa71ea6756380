#include "harness/judge/ggml_kernels.h"

#include <algorithm>
#include <cmath>

#include "ir/error.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

using reference::GgmlKernel;
using reference::Profile;

// Those that are modelled exactly come first.
std::vector<Profile> ProfilesByKernel(const Profile& declared) {
  using enum GgmlKernel::Codes;
  std::vector<Profile> profiles;
  const auto add = [&](GgmlKernel kernel) -> Profile& {
    kernel.has_tables = true;
    kernel.attends_in_half = declared.attends_in_half;
    // The error of a GPU's sine is absolute.
    kernel.wave_error = declared.has_ggml_gpu_kernels ? 0x1p-20 : 0;
    profiles.push_back(declared);
    profiles.back().ggml_kernel = kernel;
    return profiles.back();
  };
  add({.codes = kToEven});
  add({.codes = kToEven, .narrows_floats = true});
  add({.codes = kNone});
  add({.codes = kAwayByStep, .narrows_floats = true});
  add({.codes = kToEvenByStep, .narrows_floats = true});
  if (!declared.has_ggml_gpu_kernels) return profiles;
  add({.codes = kNone}).inputs = Profile::Inputs::kF16;
  add({.codes = kAny});
  Profile& in_half = add({.codes = kNone, .sums_in_half = true});
  in_half.inputs = Profile::Inputs::kF16;
  in_half.accumulator = DType::kF16;
  return profiles;
}

bool EndsWithProduct(const Judgement& judgement, const OpResult& end) {
  return std::ranges::any_of(judgement.ops, [&](const OpResult& row) {
    return (&row == &end || row.region == end.value) &&
           HasTrait(row.op, reference::Trait::kProduct);
  });
}

bool IsBetter(const OpResult& row, const OpResult& failed) {
  const auto error = [](const OpResult& x) {
    return x.statistics ? x.statistics->rms_error : HUGE_VAL;
  };
  return !Fails(row.verdict) || error(row) < error(failed) / 2;
}

// Each observed value is adopted, so its verdict does not depend on the others'.
void TakeBetterRows(Judgement other, Judgement& best) {
  std::vector<std::string> keys;
  for (const OpResult& row : best.ops) {
    if (Fails(row.verdict) && EndsWithProduct(best, row)) keys.push_back(row.value);
  }
  for (const std::string& key : keys) {
    const auto row = std::ranges::find(best.ops, key, &OpResult::value);
    const auto better = std::ranges::find(other.ops, key, &OpResult::value);
    if (better == other.ops.end() || !IsBetter(*better, *row)) continue;
    const size_t index = row - best.ops.begin();
    std::erase_if(best.mismatches, [&](const Mismatch& x) { return x.row == index; });
    for (const Mismatch& mismatch : other.mismatches) {
      if (other.ops[mismatch.row].value == key)
        best.mismatches.push_back({index, mismatch.observed, mismatch.expected});
    }
    for (OpResult& member : best.ops) {
      const auto twin = std::ranges::find(other.ops, member.value, &OpResult::value);
      if (member.region == key && twin != other.ops.end()) member = *twin;
    }
    *row = *better;
    if (row->verdict == Verdict::kInconclusive) best.undecided_outputs.push_back(key);
  }
}

}  // namespace

Judgement JudgeByAnyKernel(const Profile& profile,
                           const std::function<Judgement(const Profile&)>& judge) {
  const std::vector<Profile> profiles = ProfilesByKernel(profile);
  const size_t first = std::min(profile.likely_ggml_kernel, profiles.size() - 1);
  Judgement best = judge(profiles[first]);
  best.ggml_kernel = first;
  const auto is_open = [&](const OpResult& row) {
    return Fails(row.verdict) && EndsWithProduct(best, row);
  };
  for (size_t i = 0; i < profiles.size() && std::ranges::any_of(best.ops, is_open); ++i) {
    if (i == first) continue;
    try {
      TakeBetterRows(judge(profiles[i]), best);
    } catch (const UnsupportedError&) {
      continue;  // An op forbids that kernel.
    }
    // A looser one must not be tried before an exact one.
    const Profile& tried = profiles[i];
    if (tried.inputs == profile.inputs && tried.ggml_kernel.codes != GgmlKernel::Codes::kAny &&
        std::ranges::none_of(best.ops, is_open))
      best.ggml_kernel = i;
  }
  return best;
}

}  // namespace difftest::harness
