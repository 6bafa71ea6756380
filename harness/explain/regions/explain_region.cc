#include "harness/explain/regions/explain_region.h"

#include <algorithm>
#include <ranges>

#include "fuzz/data.h"
#include "harness/base/text.h"
#include "harness/explain/causes/explain.h"
#include "harness/explain/regions/evidence.h"
#include "harness/explain/regions/locate.h"
#include "harness/judge/compare.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr int kRerunsOfASearch = 600;
constexpr int kRerunsOfARetry = 30;

void AddOnce(std::vector<std::string>& items, const std::string& item) {
  if (std::ranges::count(items, item) == 0) items.push_back(item);
}

std::vector<std::string> KeysOf(const Region& region, const std::vector<size_t>& steps) {
  std::vector<std::string> keys;
  for (const size_t step : steps) AddOnce(keys, region.origins[step].key);
  return keys;
}

// Those that say the same of another place, and fit as well. A factor is one, before and after a
// product.
std::vector<const Fit*> TwinsOfBest(const std::vector<Fit>& fits, const Probe& probe) {
  constexpr size_t kMost = 3;
  std::vector<const Fit*> twins;
  for (const Fit& fit : fits) {
    if (ScoreOf(fit, probe) > ScoreOf(fits[0], probe) + 1 || twins.size() == kMost) break;
    if (fit.wording() != fits[0].wording() || fit.members.size() != fits[0].members.size())
      continue;
    // If it may as well be made on the result, no op stands out.
    if (!fit.mistake().place.step) return {&fit};
    twins.push_back(&fit);
  }
  return twins;
}

RegionDiagnosis Described(const std::vector<Fit>& fits, const Probe& probe,
                          Confirmation confirmation) {
  const Fit& best = fits[0];
  std::vector<std::string> places;
  std::vector<size_t> steps;
  size_t unnamed = 0;
  for (const Fit* twin : TwinsOfBest(fits, probe)) {
    std::vector<std::string> names;
    for (const Mistake* member : twin->members) AddOnce(names, member->place.name);
    AddOnce(places, (names.size() > 1 ? "each of " : "") +
                        (names.size() == 2 ? Join(names, " and ") : Abridge(names, 3)));
    if (twin == &best && names.size() == 1) unnamed = twin->members.size();
    if (const std::optional<size_t> step = twin->mistake().place.step) steps.push_back(*step);
  }
  std::string text = best.wording();
  if (const size_t at = text.find('@'); at != std::string::npos)
    text.replace(at, 1, Join(places, " or "));
  if (unnamed > 1) text += unnamed == 2 ? ", in both places" : Format(", in {} places", unnamed);
  if (probe.is_focused()) text = "in some elements, " + text;
  if (confirmation == Confirmation::kNearly) text += ", and a far smaller error remains";
  std::ranges::sort(steps);
  return {Note{best.mistake().kind, text}, probe.is_focused(), KeysOf(probe.region(), steps),
          RegionDiagnosis::Known{best.wording(), best.number, best.shown}};
}

// The smallest product of indices that holds every wrong element, if they crowd it and it is small.
std::optional<std::vector<bool>> WrongPart(const Example& example) {
  const Shape& shape = example.observed.shape();
  std::vector<bool> is_inside(example.observed.size(), true);
  int64_t stride = example.observed.size();
  for (const int64_t size : shape) {
    stride /= size;
    std::vector<bool> is_hit(size);
    for (const int64_t i : example.wrong) is_hit[i / stride % size] = true;
    for (int64_t i = 0; i < example.observed.size(); ++i)
      is_inside[i] = is_inside[i] && is_hit[i / stride % size];
  }
  const auto inside = static_cast<double>(std::ranges::count(is_inside, true));
  const bool is_telling = inside > 0 &&
                          inside <= 0.9 * static_cast<double>(example.observed.size()) &&
                          inside <= 2 * static_cast<double>(example.wrong.size());
  return is_telling ? std::optional(is_inside) : std::nullopt;
}

// Whether the mistake, wherever it is made, would spoil a result that the subject has right.
bool WouldSpoil(const RegionDiagnosis::Known& known, const MistakeList& list, const Tensor& right) {
  constexpr double kClearError = 0.02;
  const Region& region = list.region();
  bool is_listed = false;
  for (const Mistake& mistake : list.all()) {
    if (mistake.wording(known.shown) != known.wording) continue;
    const Tensor y = ResultOf(
        Edited(region.wide, region.result, mistake.changes(known.number), Steps::kChanged));
    if (!y.defined() || y.shape() != right.shape()) continue;
    const ErrorStatistics errors = Distance(y, fuzz::Converted(right, DType::kF64));
    if (errors.rms_error <= kClearError * errors.rms_value) return false;
    is_listed = true;
  }
  return is_listed;
}

bool HoldsOnOtherData(const RegionDiagnosis::Known& known, const Example& first, Subject& subject,
                      const reference::Profile& profile) {
  return std::ranges::all_of(kRoundsOnOtherData, [&](int round) {
    const std::optional<Example> next = Experiment(first, subject, profile, round);
    if (!next) return true;
    const std::optional<Region> region = Region::Of(*next);
    if (!region) return true;
    const MistakeList list(*region);
    // An example that is right is its own oracle. One whose sums alone are off is not.
    if (next->observed == next->oracle) return !WouldSpoil(known, list, next->observed);
    std::optional<Probe> probe = Probe::Of(*region, *next);
    if (!probe) return true;
    probe->Allow(kRerunsOfARetry);
    const std::vector<Fit> fits =
        FitAgain(list.all(), known.wording, known.number, known.shown, *probe);
    return fits.empty() || fits[0].left <= probe->energy() / 2;
  });
}

}  // namespace

RegionDiagnosis ExplainRegion(const Example& example, Subject* subject,
                              const reference::Profile& profile) {
  const std::optional<Region> region = Region::Of(example);
  const std::optional<Probe> whole = region ? Probe::Of(*region, example) : std::nullopt;
  if (!whole) return {};
  const MistakeList list(*region);
  RegionDiagnosis diagnosis;
  const auto search = [&](const std::vector<Mistake>& mistakes, Probe probe, Subject* live) {
    probe.Allow(kRerunsOfASearch);
    std::vector<Fit> fits = FitMistakes(mistakes, probe);
    const Confirmation confirmation = Confirm(fits, probe, profile);
    if (confirmation == Confirmation::kNone) return fits;
    const RegionDiagnosis found = Described(fits, probe, confirmation);
    if (live == nullptr || (found.known && HoldsOnOtherData(*found.known, example, *live, profile)))
      diagnosis = found;
    return fits;
  };
  const std::vector<Fit> fits = search(list.all(), *whole, subject);
  if (diagnosis.explanation) return diagnosis;
  if (const std::optional<std::vector<bool>> part = WrongPart(example)) {
    Probe focused = *whole;
    focused.FocusOn(*part);
    if (focused.energy() > 0) search(list.all(), focused, nullptr);
    if (diagnosis.explanation) return diagnosis;
  }
  // These describe the errors more than they explain them, so the op is still looked for.
  search(MistakesOfEachSlice(*region, example), *whole, nullptr);
  diagnosis.is_partial = true;
  diagnosis.known.reset();
  Probe probe = *whole;
  if (example.cutout.c.steps.size() > 1) diagnosis.suspects = KeysOf(*region, Locate(fits, probe));
  return diagnosis;
}

RegionDiagnosis ExplainRegionAlike(const Example& example, const RegionDiagnosis::Known& known,
                                   const reference::Profile& profile) {
  const std::optional<Region> region = Region::Of(example);
  std::optional<Probe> probe = region ? Probe::Of(*region, example) : std::nullopt;
  if (!probe) return {};
  probe->Allow(kRerunsOfARetry);
  const MistakeList list(*region);
  const std::vector<Fit> fits =
      FitAgain(list.all(), known.wording, known.number, known.shown, *probe);
  const Confirmation confirmation = Confirm(fits, *probe, profile);
  return confirmation == Confirmation::kNone ? RegionDiagnosis()
                                             : Described(fits, *probe, confirmation);
}

}  // namespace difftest::harness
