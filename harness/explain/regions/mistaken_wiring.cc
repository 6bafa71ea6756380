// The right ops read the wrong values, or run in the wrong order.

#include <algorithm>
#include <ranges>
#include <set>

#include "harness/explain/regions/mistakes.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr size_t kMostAlternatives = 5;

bool AreAlike(const Region& region, Ref a, Ref b) {
  return a != b && region.ShapeOf(a) == region.ShapeOf(b) && region[a].size() > 1 &&
         region[b].defined() && region[a].dtype() == region[b].dtype();
}

bool IsNew(const Region& region, Ref x) {
  const std::optional<size_t> producer = region.producers[x.index];
  return !producer || region.Computes(*producer) ||
         region.Is(*producer, "slice select split split_with_sizes chunk unbind") ||
         region.ShapeOf(region.step(*producer).Reads()[0]) != region.ShapeOf(x);
}

// The nearest values of its shape that `y` is computed from, but for its own operands.
Refs AncestorsLike(const Region& region, size_t step) {
  const Ref y = region.step(step).results[0];
  Refs own;
  for (const Ref x : region.step(step).Reads()) own.push_back(region.Behind(x));
  Refs found;
  for (std::set<size_t> open = {step}; !open.empty() && found.size() < kMostAlternatives;) {
    for (const Ref x : region.step(open.extract(*open.rbegin()).value()).Reads()) {
      if (const std::optional<size_t> producer = region.producers[x.index]) open.insert(*producer);
      if (AreAlike(region, x, y) && IsNew(region, x) &&
          std::ranges::count(own, x) + std::ranges::count(found, x) == 0)
        found.push_back(x);
    }
  }
  return found;
}

void AddBypasses(MistakeList& list, size_t step) {
  for (size_t n = 0; const Ref x : AncestorsLike(list.region(), step)) {
    Place place = list.At(step);
    place.kin += std::to_string(n++);
    place.name = Format("{} up to {}", list.region().NameOf(x), place.name);
    list.Add(place, "skipped", Rarity::kRare, "all is skipped from @",
             list.Instead(step, [=](Editor&) { return x; }));
  }
}

void AddOtherOperands(MistakeList& list, size_t step, const Refs& values) {
  const Region& region = list.region();
  const Step& call = region.step(step);
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const auto* x = std::get_if<Ref>(&call.arguments[i].value);
    if (x == nullptr) continue;
    const auto is_alternative = [&](Ref other) {
      return region.producers[other.index] < step && AreAlike(region, *x, other) &&
             IsNew(region, other) && other != region.Behind(*x);
    };
    size_t n = 0;
    for (const Ref other : values | std::views::reverse | std::views::filter(is_alternative) |
                               std::views::take(kMostAlternatives)) {
      Place place = list.At(step);
      place.kin += Format(" {} {}", i, n++);
      place.name = Format("{} reads {} in place of {}", place.name, region.NameOf(other),
                          region.NameOf(region.Behind(*x)));
      list.Add(
          place, "operand", Rarity::kFarFetched, "@",
          list.Reading(step, i, [=](Editor& e, Ref old) { return e.Cast(other, e.DTypeOf(old)); }));
    }
  }
}

void AddSwappedOperands(MistakeList& list, size_t step) {
  const Region& region = list.region();
  if (region.Is(step, "cat stack")) {
    list.Add(list.At(step), "operand", Rarity::kPlain, "the parts of @ are in the opposite order",
             list.Altered(step, [](Editor&, Step& copy) {
               std::ranges::reverse(std::get<Refs>(copy.arguments[0].value));
             }));
  } else if (region.Is(step, "sub div lerp pow matmul mm bmm") &&
             region.step(step).Reads().size() > 1) {
    list.Add(list.At(step), "operand", Rarity::kPlain, "the operands of @ are swapped",
             list.Altered(step, [](Editor&, Step& copy) {
               std::swap(copy.arguments[0].value, copy.arguments[1].value);
             }));
  }
}

// The step before it gives one of its operands.
void AddOtherOrders(MistakeList& list, size_t step, size_t argument) {
  const Region& region = list.region();
  const auto* operand = std::get_if<Ref>(&region.step(step).arguments[argument].value);
  if (operand == nullptr) return;
  const Ref between = region.Behind(*operand);
  const size_t before = region.producers[between.index].value_or(step);
  if (before == step || !region.Computes(before) || region.step(before).Reads().empty()) return;
  const auto* source = std::get_if<Ref>(&region.step(before).arguments[0].value);
  if (source == nullptr) return;
  const Ref y = region.step(step).results[0];
  const auto reading = [](size_t place, Ref x) {
    return [=](Step& copy) { copy.arguments[place].value = x; };
  };
  Place place = list.At(step);
  place.kin += std::to_string(argument);
  if (region.ShapeOf(*source) == region.ShapeOf(between) ||
      region.ShapeOf(y) == region.ShapeOf(between)) {
    list.Add(place, "rewrite", Rarity::kRare,
             Format("@ is applied before {}, not after it", region.NameOf(before)),
             list.Instead(step, [=, x = *source](Editor& e) {
               const Ref early = e.Again(step, y, reading(argument, e.Cast(x, e.DTypeOf(between))));
               return e.Again(before, between, reading(0, e.Cast(early, e.DTypeOf(x))));
             }));
  }
  const auto* other = region.Is(step, "mul")
                          ? std::get_if<Ref>(&region.step(step).arguments[1 - argument].value)
                          : nullptr;
  if (other == nullptr || region.step(before).Reads().size() != 1 ||
      !AreAlike(region, *source, *other))
    return;
  list.Add(place, "operand", Rarity::kCommon,
           Format("the gate and the value are swapped: {} is applied to the other factor",
                  region.NameOf(before)),
           list.Instead(step, [=, gate = *source, value = *other](Editor& e) {
             return e("mul.Tensor", {gate, e.Again(before, between, reading(0, value))});
           }));
}

// A residual or a gate comes on the other side of several ops, such as those of a norm.
void AddMoves(MistakeList& list, size_t step, const Refs& values) {
  const Region& region = list.region();
  const Refs reads = region.step(step).Reads();
  const Ref y = region.step(step).results[0];
  if (!region.Is(step, "add mul") || reads.size() != 2) return;
  for (size_t i = 0; i < 2; ++i) {
    const Ref x = reads[i];
    if (!AreAlike(region, x, y)) continue;
    const Change apply = [=](Editor& e, Ref other) {
      return e.Cast(e.Again(step, y, [&](Step& copy) { copy.arguments[i].value = other; }),
                    e.DTypeOf(other));
    };
    const auto is_alternative = [&](Ref other) {
      return AreAlike(region, other, y) && IsNew(region, other) && other != region.Behind(x) &&
             region.producers[other.index] >= region.producers[reads[1 - i].index];
    };
    Refs others;
    std::ranges::copy(values | std::views::filter([&](Ref z) {
                        return region.producers[z.index] > step && is_alternative(z);
                      }) | std::views::take(kMostAlternatives),
                      std::back_inserter(others));
    if (const std::optional<size_t> before = region.producers[region.Behind(x).index])
      std::ranges::copy_if(AncestorsLike(region, *before), std::back_inserter(others),
                           is_alternative);
    for (size_t n = 0; const Ref other : others) {
      Place place = list.At(step);
      place.kin += Format(" {} {}", i, n++);
      place.name = Format("{} is applied to {}, not to {}", place.name, region.NameOf(other),
                          region.NameOf(region.Behind(x)));
      Changes changes = list.Instead(step, [=](Editor&) { return x; });
      changes.emplace_back(other, apply);
      list.Add(place, "rewrite", Rarity::kFarFetched, "@", changes);
    }
  }
}

void AddSwappedLeaves(MistakeList& list, const Refs& values) {
  constexpr size_t kMostPairs = 24;
  const Region& region = list.region();
  Refs leaves;
  std::ranges::copy_if(values, std::back_inserter(leaves),
                       [&](Ref x) { return !region.producers[x.index]; });
  for (size_t pairs = 0, i = 0; i < leaves.size(); ++i) {
    for (size_t k = 0; k < i && pairs < kMostPairs; ++k) {
      const Ref a = leaves[k];
      const Ref b = leaves[i];
      if (!AreAlike(region, a, b) || region.own[a].dtype != region.own[b].dtype) continue;
      Place place = list.At(a);
      place.kin = std::to_string(pairs++);
      list.Add(place, "operand", Rarity::kPlain, Format("@ and {} are swapped", region.NameOf(b)),
               {{a, [=](Editor&, Ref) { return b; }}, {b, [=](Editor&, Ref) { return a; }}});
    }
  }
}

}  // namespace

void AddWiringMistakes(MistakeList& list) {
  const Region& region = list.region();
  const Refs values = region.Values();
  AddSwappedLeaves(list, values);
  for (size_t step = 0; step < region.size(); ++step) {
    if (!region.Computes(step) || !region[region.step(step).results[0]].defined()) continue;
    AddSwappedOperands(list, step);
    for (size_t i = 0; i < std::min<size_t>(region.step(step).arguments.size(), 2); ++i)
      AddOtherOrders(list, step, i);
    AddBypasses(list, step);
    AddOtherOperands(list, step, values);
    AddMoves(list, step, values);
  }
}

}  // namespace difftest::harness
