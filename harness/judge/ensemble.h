#pragma once

#include <optional>

#include "harness/judge/result.h"
#include "harness/judge/spread.h"
#include "reference/expectation.h"
#include "reference/reference.h"

namespace difftest::harness {

// Judges a region's result by reruns that each make the errors of a right engine. The result has to
// be no further from fp64 than they are: at its worst element, overall, in each slice, and in its
// gain and offset. docs/design/ensemble.md gives the limits.
class Ensemble {
 public:
  // Empty if the region cannot be rerun. `expected` has to outlive it.
  static std::optional<Ensemble> Of(const reference::Expectation& expected);

  // Whether an agreement of numbers is sharp enough to mean anything is for the caller to tell.
  Comparison Judge(const Tensor& observed) const;

  // For each element, the error that would have it refused on its own.
  Tensor Bound() const;

 private:
  // What one run's errors come to, in deviations.
  struct Scores {
    double largest = 0;
    double rms = 0;
    double gain = 0;
    double offset = 0;
    double uncast = 0;                // How far they go the way that skipping casts to float8 does.
    std::vector<double> slices = {};  // By axis: the largest RMS of a slice.
    std::vector<int64_t> places = {};  // And which slice that is.
  };

  // What the subject's errors come to, one by one.
  struct Elements {
    std::vector<float> z;
    ErrorStatistics statistics;
    double noise = 0;  // Relative to the values, where rounding does not blur those.
  };

  // What a tensor core's truncation does to each element: a right result has all of `certain`, and
  // any share of `possible`. Either may be empty.
  struct Bias {
    std::vector<double> certain = {};
    std::vector<double> possible = {};
    bool truncates_operands = true;  // If the profile allows that.
  };

  Ensemble(const reference::Expectation& expected, reference::Reruns reruns);
  Scores ScoresOf(const std::vector<float>& z, const std::vector<float>& unseen) const;
  void SetLimits();
  std::vector<double> DirectionOf(const Tensor& rerun) const;
  std::vector<double> ShiftOf(const Tensor& rerun) const;
  std::pair<double, double> GainAndOffsetOf(const std::vector<double>& errors) const;
  std::vector<double> ErrorsOf(const std::vector<double>& values, const Bias& bias) const;
  Elements Measure(const Tensor& observed, const std::vector<double>& errors) const;
  double ResolutionOf(const Elements& elements, const Scores& scores, const Bias& bias) const;
  Comparison JudgeWith(const Tensor& observed, const Bias& bias) const;
  void JudgeSums(const Scores& scores, Comparison& result) const;

  const reference::Expectation* expected_;
  reference::Reruns reruns_;
  Spread spread_;
  std::vector<float> weights_;  // Each value over its deviation, with a norm of 1.
  double signal_ = 0;           // The norm that they had.
  std::vector<double> uncast_;  // The z of the run that skips casts, with a norm of 1; or empty.
  double count_ = 0;            // Of the elements that have a z.
  Scores limits_;
};

// Judges indices by reruns. Where none of them tips, an index has one right value. At a near tie it
// may name any element whose value is as good, and is inconclusive if those values are not known.
Comparison JudgeIndices(const Tensor& observed, const reference::Expectation& expected,
                        const reference::Reruns& reruns);

}  // namespace difftest::harness
