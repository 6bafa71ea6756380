// A value is scaled, moved, clamped or stored in too narrow a format.

#include <algorithm>
#include <cmath>

#include "harness/explain/regions/mistakes.h"
#include "harness/judge/spread.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

std::string FactorWording(double factor) {
  if (factor == -1) return "@ has its sign flipped";
  if (factor == 0) return "@ is lost, and counts as 0";
  if (std::abs(factor - 1) >= 0.1) return Format("@ is scaled by {:.4g}", factor);
  return Format("@ is {:.3g}% too {}", 100 * std::abs(factor - 1), factor > 1 ? "large" : "small");
}

std::string OffsetWording(double by) { return Format("@ is off by {:+.4g}", by); }

class ValueMistakes {
 public:
  ValueMistakes(MistakeList& list, Ref x)
      : list_(&list),
        x_(x),
        is_result_(list.region().Behind(x) == list.region().Behind(list.region().result)),
        place_(is_result_ ? Place{"the result", std::nullopt, "result"} : list.At(x)) {
    for (const double value : ValuesOf(list.region()[x])) {
      if (!std::isfinite(value)) continue;
      least_ = std::min(least_, value);
      most_ = std::max(most_, value);
      largest_ = std::max(largest_, std::abs(value));
    }
  }

  void AddOfFloats() const {
    using enum Unknown::Kind;
    const Rarity rarity = is_result_ ? Rarity::kCommon : Rarity::kRare;
    const double size = largest_;
    if (!list_->region().producers[x_.index])
      Add("skipped", Rarity::kCommon, "@ is ignored, and counts as 0",
          [](Editor& e, Ref x) { return e("zeros_like", {x}); });
    Fit("factor", rarity, {kReal, 1, {1.05, -1, 0, 0.1, 0.5, 2, 8}}, FactorWording,
        [](Editor& e, Ref x, double by) { return e("mul.Scalar", {x, by}); });
    Fit("offset", rarity, {kReal, 0, {size / 64, 1, -1, size / 2, -size / 2}}, OffsetWording,
        [](Editor& e, Ref x, double by) { return e("add.Scalar", {x, by}); });
    const Unknown limit = {kReal, size, {size / 2, size / 8, size * 0.9, size / 64}, 0};
    Fit(
        "saturation", Rarity::kFarFetched, limit,
        [](double at) { return Format("@ is clamped to ±{:.5g}", at); },
        [](Editor& e, Ref x, double at) { return e("clamp", {x, -at, at}); });
    if (least_ < 0) {
      Add("saturation", Rarity::kRare, "@ never goes below 0",
          [](Editor& e, Ref x) { return e("relu", {x}); });
      Add("sign", Rarity::kFarFetched, "@ loses its sign",
          [](Editor& e, Ref x) { return e("abs", {x}); });
    }
    if (largest_ >= 1) AddStoredAs(DType::kI64, "truncation", "@ is truncated to whole numbers");
    if (least_ <= 0) return;
    for (const auto& [op, way] : {std::pair("ceil", "up "), {"floor", "down "}, {"round", ""}}) {
      Add("rounding", Rarity::kFarFetched, Format("@ is rounded {}to a power of two", way),
          [rounding = op](Editor& e, Ref x) { return e("exp2", {e(rounding, {e("log2", {x})})}); });
    }
  }

  void AddOfIntegers() const {
    Fit("offset", Rarity::kRare, WholeNear(0), OffsetWording,
        [](Editor& e, Ref x, double by) { return e("add.Scalar", {x, static_cast<int64_t>(by)}); });
    for (const DType dtype : {DType::kI8, DType::kU8, DType::kI16, DType::kI32}) {
      if (most_ > RangeOf(dtype).highest || least_ < RangeOf(dtype).lowest)
        AddStoredAs(dtype, "overflow", Format("@ wraps around, as in {}", Name(dtype)));
    }
    if (least_ < 0)
      Add("saturation", Rarity::kRare, "@ counts as 0 where it is negative",
          [](Editor& e, Ref x) { return e("clamp_min", {x, int64_t{0}}); });
    constexpr int64_t kNibble = 16;
    if (most_ >= kNibble / 2.0 && most_ < kNibble) {
      Add("sign", Rarity::kRare, "@ is read as a signed number of 4 bits", [](Editor& e, Ref x) {
        return e("sub.Scalar",
                 {e("bitwise_xor.Scalar", {e.Cast(x, DType::kI32), kNibble / 2}), kNibble / 2});
      });
    }
    // An end of the range, or a number that stands for none, has a fault of its own.
    for (const double special : {least_, most_}) {
      Fit(
          "number", Rarity::kFarFetched, WholeNear(special),
          [=](double other) { return Format("@ counts as {} where it is {}", other, special); },
          [=](Editor& e, Ref x, double other) {
            return e("masked_fill.Scalar", {x, e("eq.Scalar", {x, special}), other});
          });
    }
  }

  void AddHalves() const {
    for (const DType dtype : {DType::kBF16, DType::kF16}) {
      if (largest_ > RangeOf(dtype).highest) {
        AddStoredAs(dtype, "overflow", Format("@ overflows in {}", Name(dtype)));
      } else if (list_->region().own[x_].dtype != dtype && !is_result_) {
        AddStoredAs(dtype, "narrow-value", Format("@ is rounded to {}", Name(dtype)));
      }
    }
  }

 private:
  void Add(const char* kind, Rarity rarity, const std::string& text, const Change& change) const {
    list_->Add(place_, kind, rarity, text, {{x_, change}});
  }

  void AddStoredAs(DType dtype, const char* kind, const std::string& text) const {
    Add(kind, Rarity::kRare, text,
        [=](Editor& e, Ref x) { return e.Cast(e.Cast(x, dtype), e.DTypeOf(x)); });
  }

  void Fit(const char* kind, Rarity rarity, const Unknown& number,
           std::function<std::string(double)> wording,
           const std::function<Ref(Editor&, Ref, double)>& change) const {
    list_->Add({place_, kind, rarity, number, std::move(wording),
                [change, value = x_](double by) -> Changes {
                  return {{value, [=](Editor& e, Ref x) { return change(e, x, by); }}};
                }});
  }

  MistakeList* list_;
  Ref x_;
  bool is_result_;
  Place place_;
  double least_ = HUGE_VAL;
  double most_ = -HUGE_VAL;
  double largest_ = 0;
};

}  // namespace

void AddValueMistakes(MistakeList& list) {
  const Region& region = list.region();
  for (const Ref x : region.Values()) {
    const std::optional<size_t> producer = region.producers[x.index];
    // A constant of one element is a number among the arguments.
    const bool is_new = producer ? region.Computes(*producer) || x == region.Behind(region.result)
                                 : region[x].size() > 1;
    if (!is_new || region[x].dtype() == DType::kBool || IsFloat8(region[x].dtype())) continue;
    const ValueMistakes mistakes(list, x);
    IsFloat(region[x].dtype()) ? mistakes.AddOfFloats() : mistakes.AddOfIntegers();
    mistakes.AddHalves();
  }
}

}  // namespace difftest::harness
