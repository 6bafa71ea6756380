#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "harness/judge/compare.h"
#include "harness/judge/ensemble.h"
#include "harness/judge/spread.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

class IndexJudge {
 public:
  IndexJudge(const reference::Expectation& expected, const reference::Reruns& reruns)
      : expected_(&expected), reruns_(&reruns) {}

  // Of element `i`. It has to be asked of each in turn.
  Verdict On(int64_t i, double index) {
    const double right = expected_->oracle.At(i);
    if (Repeats(i, index, right)) return Verdict::kDiverge;
    if (index == right || index == expected_->native.At(i)) return Verdict::kAgree;
    std::set<double> seen = {right};
    for (const Tensor& run : reruns_->results) seen.insert(run.At(i));
    const bool is_open =
        expected_->is_bounded && expected_->bound.defined() && std::isinf(expected_->bound.At(i));
    const bool tips = seen.size() > 1;
    if (const std::optional<reference::Ranking>& ranking = reruns_->ranking)
      return (tips || is_open) && IsAsGood(*ranking, i, index, right) ? Verdict::kAgree
                                                                      : Verdict::kDiverge;
    if (reruns_->are_unsettled) return tips || is_open ? Verdict::kInconclusive : Verdict::kDiverge;
    if (seen.contains(index)) return Verdict::kAgree;
    return seen.size() > 2 || (tips && is_open) ? Verdict::kInconclusive : Verdict::kDiverge;
  }

 private:
  // Whether it was given for another place of the same row.
  bool Repeats(int64_t i, double index, double right) {
    const std::optional<reference::Ranking>& ranking = reruns_->ranking;
    if (!ranking || ranking->may_repeat) return false;
    return given_.try_emplace({ranking->starts.At(i), index}, right).first->second != right;
  }

  static bool IsAsGood(const reference::Ranking& ranking, int64_t i, double index, double right) {
    const auto names_one = [&](double x) {
      return x >= 0 && x < static_cast<double>(ranking.length);
    };
    if (!names_one(index) || !names_one(right)) return false;
    const auto place = [&](double x) {
      return static_cast<int64_t>(ranking.starts.At(i)) + static_cast<int64_t>(x) * ranking.step;
    };
    const double a = ranking.values.At(place(index));
    const double b = ranking.values.At(place(right));
    if (!std::isfinite(a) || !std::isfinite(b)) return IsSameClass(a, b);
    return std::abs(a - b) <= ranking.reach.At(place(index)) + ranking.reach.At(place(right));
  }

  const reference::Expectation* expected_;
  const reference::Reruns* reruns_;
  std::map<std::pair<double, double>, double> given_;  // By row and index: the right one there.
};

}  // namespace

Comparison JudgeIndices(const Tensor& observed, const reference::Expectation& expected,
                        const reference::Reruns& reruns) {
  Comparison result = {.verdict = Verdict::kAgree, .evidence = Evidence::kWeak, .ratio = 0};
  ErrorStatistics statistics = {.elements = observed.size()};
  IndexJudge judge(expected, reruns);
  for (int64_t i = 0; i < observed.size(); ++i) {
    const Verdict verdict = judge.On(i, observed.At(i));
    statistics.unchecked += verdict == Verdict::kInconclusive ? 1 : 0;
    if (verdict == Verdict::kDiverge && statistics.outside++ == 0) {
      result.worst = {IndexAt(observed.shape(), i), observed.At(i), expected.oracle.At(i), 0,
                      kLargestRatio};
    }
  }
  if (statistics.outside > 0) {
    result.verdict = Verdict::kDiverge;
    result.ratio = kLargestRatio;
    result.cause = Format("{} of {} indices are wrong, by more than rounding can tip them",
                          statistics.outside, statistics.elements);
  } else if (statistics.unchecked > 0) {
    result.verdict = Verdict::kInconclusive;
    result.cause = Format("{} of {} indices differ at a tie, where any would pass",
                          statistics.unchecked, statistics.elements);
  }
  result.statistics = statistics;
  result.resolution = 0;
  return result;
}

}  // namespace difftest::harness
