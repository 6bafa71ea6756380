// Each step's result is disturbed in the ways that a faulty kernel tends to: as a function of its
// values, or within a box of its elements. The effects span what that step can do to the region's
// result, and the subject's errors are projected on that span.

#include "harness/explain/regions/locate.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace difftest::harness {
namespace {

// The part of the errors that a growing set of effects accounts for, by Gram and Schmidt.
class Span {
 public:
  explicit Span(const Probe& probe) : probe_(&probe) {}

  void Add(std::optional<Effect> effect) {
    constexpr double kLeastNews = 1e-6;
    if (!effect) return;
    const double size = Dot(*effect, *effect);
    for (const Effect& old : basis_) {
      const auto share = static_cast<float>(Dot(*effect, old) / Dot(old, old));
      std::ranges::transform(*effect, old, effect->begin(),
                             [&](float x, float y) { return x - share * y; });
    }
    if (!(Dot(*effect, *effect) > kLeastNews * size)) return;
    explained_ += SharedPart(*effect, probe_->errors());
    basis_.push_back(std::move(*effect));
  }

  double explained() const { return explained_; }

 private:
  const Probe* probe_;
  std::vector<Effect> basis_;
  double explained_ = 0;
};

constexpr double kLeastUnexplained = 0.005;  // Any less is as good as nothing.
constexpr int kRerunsToLocate = 400;

using Box = std::vector<std::pair<int64_t, int64_t>>;  // For each axis: its start and its end.

class Disturbances {
 public:
  Disturbances(Probe& probe, size_t step)
      : probe_(&probe),
        step_(step),
        y_(probe.region().step(step).results[0]),
        size_(SizeOfValues(probe.region()[y_])) {}

  void AddFunctions(Span& span) const {
    const Region& region = probe_->region();
    span.Add(Adding([&](Editor&) { return y_; }));
    span.Add(Adding([&](Editor& e) { return e("full_like", {y_, size_}); }));
    AddBumps(y_, span);
    // An activation loses some of its operand.
    const Refs reads = region.step(step_).Reads();
    if (region.Is(step_, "gelu hardswish mish relu silu")) AddBumps(reads[0], span);
  }

  // Cuts the box along each axis in turn, for as long as that brings it nearer to the errors.
  void AddBestBox(bool is_offset, Span& span) const {
    constexpr int kMostCuts = 6;
    Box box;
    for (const int64_t size : probe_->region().ShapeOf(y_)) box.emplace_back(0, size);
    double best = 0;
    for (int cuts = 0; cuts < kMostCuts; ++cuts) {
      const Box whole = box;
      for (size_t axis = 0; axis < whole.size(); ++axis) {
        const auto [share, part] = BestPart(whole, axis, is_offset);
        if (share > best) std::tie(best, box) = std::pair(share, part);
      }
      if (box == whole || best > 1 - kLeastUnexplained) break;
    }
    span.Add(Within(box, false));
    span.Add(Within(box, true));
  }

 private:
  static double SizeOfValues(const Tensor& x) {
    double squares = 0;
    const int64_t stride = x.size() / 4096 * 2 + 1;
    for (int64_t i = 0; i < x.size(); i += stride)
      squares += std::abs(x.At(i)) < 1e30 ? x.At(i) * x.At(i) : 0;
    return squares > 0
               ? std::sqrt(squares * static_cast<double>(stride) / static_cast<double>(x.size()))
               : 1;
  }

  std::optional<Effect> Adding(const std::function<Ref(Editor&)>& term,
                               double amount = 0.02) const {
    return probe_->EffectOf({{y_, [&](Editor& e, Ref) {
                                return e("add.Tensor",
                                         {y_, e("nan_to_num", {term(e), 0.0, 0.0, 0.0}), amount});
                              }}});
  }

  std::optional<Effect> Within(const Box& box, bool is_offset) const {
    const Shape& shape = probe_->region().ShapeOf(y_);
    return Adding(
        [&](Editor& e) {
          Ref term = is_offset ? e("full_like", {y_, size_}) : y_;
          for (size_t axis = 0; axis < box.size(); ++axis) {
            const int64_t start = box[axis].first;
            const int64_t end = box[axis].second;
            if (end - start == shape[axis]) continue;
            const Tensor is_outside =
                FlagsAlong(shape, axis, [&](int64_t i) { return i < start || i >= end; });
            term = e("masked_fill.Scalar", {term, e.Constant(is_outside), 0.0});
          }
          return term;
        },
        -0.25);
  }

  // Any smooth function of `x` is near a sum of such bumps.
  void AddBumps(Ref x, Span& span) const {
    const double size = SizeOfValues(probe_->region()[x]);
    for (const double center : {-2.5, -1.2, -0.4, 0.4, 1.2, 2.5}) {
      span.Add(Adding([&](Editor& e) {
        const Ref distance = e("sub.Scalar", {e("div.Scalar", {x, size}), center});
        return e("mul.Scalar", {e("exp", {e("neg", {e("square", {distance})})}), size_});
      }));
    }
  }

  // The slice of the box that accounts for most, with those of its neighbours that add to it.
  std::pair<double, Box> BestPart(Box box, size_t axis, bool is_offset) const {
    constexpr int64_t kMostSlices = 12;
    const int64_t start = box[axis].first;
    const int64_t end = box[axis].second;
    const int64_t count = std::min(kMostSlices, end - start);
    const auto edge = [&](int64_t i) { return start + (end - start) * i / count; };
    std::vector<Effect> effects;
    for (int64_t i = 0; i < count && count > 1; ++i) {
      box[axis] = {edge(i), edge(i + 1)};
      effects.push_back(Within(box, is_offset).value_or(Effect(probe_->errors().size())));
    }
    if (effects.empty()) return {0, box};
    const auto share_of = [&](const Effect& effect) {
      return SharedPart(effect, probe_->errors());
    };
    int64_t first = std::ranges::max_element(effects, {}, share_of) - effects.begin();
    int64_t last = first;
    Effect sum = effects[first];
    const auto joins = [&](int64_t i) {
      Effect more = sum;
      std::ranges::transform(sum, effects[i], more.begin(), std::plus());
      if (share_of(more) <= share_of(sum)) return false;
      sum = std::move(more);
      return true;
    };
    while (first > 0 && joins(first - 1)) --first;
    while (last + 1 < count && joins(last + 1)) ++last;
    box[axis] = {edge(first), edge(last + 1)};
    return {share_of(sum), box};
  }

  Probe* probe_;
  size_t step_;
  Ref y_;
  double size_;
};

// By step. Empty if the work ran out, since a step that was not tried might have been the best.
std::map<size_t, double> ExplainedByFunctions(Probe& probe) {
  constexpr int64_t kFewestElements = 128;  // Fewer lie near any span.
  if (std::ranges::count_if(probe.errors(), [](float z) { return z != 0; }) < kFewestElements)
    return {};
  const Region& region = probe.region();
  probe.Allow(kRerunsToLocate);
  std::map<size_t, double> explained;
  for (size_t step = 0; step < region.size(); ++step) {
    const Tensor& y = region[region.step(step).results[0]];
    if (!region.Computes(step) || y.size() == 0 || !IsFloat(y.dtype())) continue;
    Span span(probe);
    Disturbances(probe, step).AddFunctions(span);
    explained[step] = span.explained();
  }
  return probe.is_spent() ? std::map<size_t, double>() : explained;
}

double MostOf(const std::map<size_t, double>& explained) {
  return explained.empty() ? 0 : std::ranges::max(explained | std::views::values);
}

}  // namespace

double MostExplainedByFunctions(Probe& probe) { return MostOf(ExplainedByFunctions(probe)); }

std::vector<size_t> Locate(const std::vector<Fit>& fits, Probe& probe) {
  constexpr double kLeastExplained = 0.5;
  constexpr double kLead = 1.5;  // In what is left unexplained.
  constexpr size_t kMostSuspects = 3;
  std::map<size_t, double> explained = ExplainedByFunctions(probe);
  if (explained.empty()) return {};
  if (MostOf(explained) < 1 - kLeastUnexplained) {
    probe.Allow(kRerunsToLocate);
    for (auto& [step, share] : explained) {
      Span span(probe);
      for (const bool is_offset : {false, true})
        Disturbances(probe, step).AddBestBox(is_offset, span);
      share = std::max(share, span.explained());
    }
  }
  for (const Fit& fit : fits) {
    const std::optional<size_t> step = fit.mistake().place.step;
    if (step && fit.members.size() == 1) explained[*step] = std::max(explained[*step], fit.promise);
  }

  const double best = MostOf(explained);
  std::vector<size_t> suspects;
  for (const auto [step, share] : explained) {
    if (1 - share <= kLead * (1 - best) + kLeastUnexplained) suspects.push_back(step);
  }
  return best >= kLeastExplained && suspects.size() <= kMostSuspects ? suspects
                                                                     : std::vector<size_t>();
}

}  // namespace difftest::harness
