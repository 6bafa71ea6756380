#pragma once

#include <optional>
#include <span>
#include <vector>

#include "harness/explain/regions/region.h"

namespace difftest::harness {

// One number for each element of a region's result, in units of what rounding may do to it.
using Effect = std::vector<float>;

double Dot(const Effect& a, const Effect& b);
double SquaredDistance(const Effect& a, const Effect& b);
// The share of `b` that a multiple of `a` accounts for.
double SharedPart(const Effect& a, const Effect& b);

// The subject's errors. An infinity or a NaN that should be none counts as a large one.
Effect ErrorsOf(const Example& example);

// Reruns a region with changes, to set what they do to its result beside the subject's errors. It
// counts the work, so that a search ends at the same point on every machine.
class Probe {
 public:
  // Empty unless the region gives the right result as it is. Both have to outlive it.
  static std::optional<Probe> Of(const Region& region, const Example& example);

  const Region& region() const { return *region_; }
  const Example& example() const { return *example_; }
  const Effect& errors() const { return errors_; }
  double energy() const { return energy_; }  // Of the errors.
  // Fits that leave less than this are all as good, since a rerun has roundings of its own.
  double floor() const { return floor_; }

  // Empty if the changed region cannot run, or the work is used up.
  std::optional<Effect> EffectOf(const Changes& changes);
  // The same for a result that is given.
  Effect EffectOf(const Tensor& result) const;

  // From now on it may do about so many whole reruns; more if they are cheap, fewer if dear.
  void Allow(int reruns);
  bool is_spent() const { return work_left_ <= 0; }

  // From now on the other elements do not count.
  void FocusOn(std::vector<bool> is_counted);
  bool Counts(int64_t i) const { return is_counted_.empty() || is_counted_[i]; }
  bool is_focused() const { return !is_counted_.empty(); }

 private:
  Probe(const Region& region, const Example& example);
  void MeasureErrors();

  const Region* region_;
  const Example* example_;
  std::vector<double> base_;
  std::vector<double> weights_;
  std::vector<bool> is_counted_;
  std::vector<double> costs_;  // Of each step.
  Effect errors_;
  float special_ = 0;  // What an infinity or a NaN counts as.
  double energy_ = 0;
  double own_noise_ = 0;
  double floor_ = 0;
  double work_left_ = 0;
};

}  // namespace difftest::harness
