#include "subject/kernels/simd.h"

#include "subject/kernels/dot_targets.h"
// It has to come first.
#include <hwy/highway.h>
#include <hwy/targets.h>

#include "ir/format.h"
#include "subject/engine.h"

namespace difftest::subject {
namespace {

const std::vector<int64_t>& Available() {
  // A build with one target has no need of Highway's library.
#if (HWY_TARGETS & (HWY_TARGETS - 1)) == 0
  static const std::vector<int64_t> kTargets = {HWY_TARGETS};
#else
  static const std::vector<int64_t> kTargets = hwy::SupportedAndGeneratedTargets();
#endif
  return kTargets;
}

}  // namespace

std::vector<std::string> SimdTargets() {
  std::vector<std::string> names;
  for (const int64_t target : Available()) names.emplace_back(hwy::TargetName(target));
  return names;
}

SimdTarget FindSimdTarget(std::string_view name) {
  std::string known;
  for (const int64_t target : Available()) {
    if (name.empty() || name == hwy::TargetName(target)) {
      hwy::ChosenTarget chosen;
      chosen.Update(target);
      return {HWY_TARGETS == HWY_STATIC_TARGET ? 0 : chosen.GetIndex()};
    }
    known += Format("{}{}", known.empty() ? "" : ", ", hwy::TargetName(target));
  }
  throw InputError(Format("no SIMD target is called '{}' here; choose from {}", name, known));
}

}  // namespace difftest::subject
