// A sum, a mean or a scan goes over other terms than it should.

#include <algorithm>

#include "harness/explain/regions/mistakes.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

void AddMissingTerms(MistakeList& list, size_t step, size_t argument, size_t axis) {
  const Region& region = list.region();
  const Shape& shape = region.ShapeOf(std::get<Ref>(region.step(step).arguments[argument].value));
  const int64_t size = shape[axis];
  double neutral = region.Is(step, "amax max argmax topk") ? -HUGE_VAL : 0;
  if (region.Is(step, "amin min argmin")) neutral = HUGE_VAL;
  const auto scaled = [=, &list](const std::function<bool(int64_t)>& is_hit, bool doubles) {
    return list.Reading(step, argument,
                        [=, flags = FlagsAlong(shape, axis, is_hit)](Editor& e, Ref x) {
                          if (doubles)
                            return e("where.self", {e.Constant(flags), e("add.Tensor", {x, x}), x});
                          return e("masked_fill.Scalar", {x, e.Constant(flags), neutral});
                        });
  };
  for (const bool at_end : {true, false}) {
    list.Add(
        {list.At(step), "missing-terms", at_end ? Rarity::kPlain : Rarity::kRare, CountAmong(size),
         [=](double count) {
           return Format("@ leaves out the {} {} of its {} terms", at_end ? "last" : "first", count,
                         size);
         },
         [=](double count) {
           return scaled(
               [&](int64_t i) { return static_cast<double>(at_end ? size - 1 - i : i) < count; },
               false);
         }});
  }
  if (neutral != 0) return;
  list.Add({list.At(step), "repeated", Rarity::kFarFetched, CountAmong(size),
            [=](double count) {
              return Format("@ counts the last {} of its {} terms twice", count, size);
            },
            [=](double count) {
              return scaled([&](int64_t i) { return static_cast<double>(size - 1 - i) < count; },
                            true);
            }});
}

void AddOtherCounts(MistakeList& list, size_t step, size_t axis) {
  const Region& region = list.region();
  const Ref x = region.step(step).Reads()[0];
  const Ref y = region.step(step).results[0];
  const int64_t size = region.ShapeOf(x)[axis];
  const auto all = static_cast<double>(size);
  Unknown count = {Unknown::Kind::kWhole, all, {all - 1, 2 * all, all + 1, all / 2}, 1};
  Unknown padding = {Unknown::Kind::kWhole, 0, {}, 1};
  for (int64_t tile = 4096; tile >= 8; tile /= 2) {
    count.guesses.push_back(PaddedTo(tile, size));
    padding.guesses.push_back(count.guesses.back() - all);
  }
  // Both means of a norm go wrong together.
  const Place place = {region.NameOf(step), step, ToString(region.ShapeOf(x))};
  list.Add({place, "number", Rarity::kCommon, count,
            [=](double by) { return Format("@ divides by {}, not by {}", by, size); },
            [=](double by) -> Changes {
              return {{y, [=](Editor& e, Ref) { return e("mul.Scalar", {y, all / by}); }}};
            }});
  list.Add({place, "missing-terms", Rarity::kPlain, CountAmong(size),
            [=](double lost) {
              return Format("@ is taken over only the first {} of {} elements", all - lost, size);
            },
            [=, &list](double lost) {
              return list.Reading(step, 0, [=](Editor& e, Ref) {
                return e("narrow", {x, static_cast<int64_t>(axis), int64_t{0},
                                    size - static_cast<int64_t>(lost)});
              });
            }});
  const Unknown parts = {Unknown::Kind::kListed, 1, {2, 4, 8, 3, 16, 32}, 2, all / 2};
  list.Add(
      {{place.name, step, "parts" + place.kin},
       "statistics",
       Rarity::kRare,
       parts,
       [](double n) { return Format("@ is taken over each of {} parts of its row on its own", n); },
       [=, &list](double n) {
         return list.Instead(step, [=, along = static_cast<int64_t>(axis)](Editor& e) {
           const Ref means =
               e("mean.dim", {e("unflatten.int", {x, along, Ints{static_cast<int64_t>(n), -1}}),
                              Ints{along + 1}});
           return e("repeat_interleave.self_int", {means, size / static_cast<int64_t>(n), along});
         });
       }});
  list.Add(place, "overflow", Rarity::kRare, "the sum within @ overflows in f16",
           {{y, [=](Editor& e, Ref) {
               return e.Cast(
                   e("div.Scalar",
                     {e.Cast(e.Cast(e("mul.Scalar", {e.Cast(y, DType::kF32), all}), DType::kF16),
                             DType::kF32),
                      all}),
                   e.DTypeOf(y));
             }}});
  // Lanes past the row's end hold 0, and the mean is subtracted from them too.
  const size_t square = region.producers[region.Behind(x).index].value_or(step);
  if (!region.Is(square, "pow mul")) return;
  const size_t centering =
      region.producers[region.Behind(region.step(square).Reads()[0]).index].value_or(step);
  if (!region.Is(centering, "sub") || region.step(centering).Reads().size() != 2) return;
  list.Add(
      {list.At(step), "unmasked-keys", Rarity::kPlain, padding,
       [](double more) { return Format("padding is not masked: @ also counts {} zeros", more); },
       [=, mean = region.step(centering).Reads()[1]](double more) -> Changes {
         return {{y, [=](Editor& e, Ref) {
                    return e("add.Tensor", {y, e("mul.Tensor", {mean, mean}), more / all});
                  }}};
       }});
}

// A statistic that each row should have for itself is shared.
void AddWiderStatistics(MistakeList& list, size_t step) {
  const Region& region = list.region();
  const Ref y = region.step(step).results[0];
  const Shape& shape = region.ShapeOf(y);
  const char* op = region.Is(step, "amax max") ? "amax" : "mean.dim";
  if (region.Is(step, "sum")) op = "sum.dim_IntList";
  const Place place = {region.NameOf(step), step, ToString(shape)};
  const auto add = [&](const Ints& axes, const std::string& text) {
    list.Add(place, "statistics", Rarity::kRare, text,
             {{y, [=](Editor& e, Ref) { return e("expand", {e(op, {y, axes, true}), shape}); }}});
  };
  Ints all;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) continue;
    all.push_back(axis);
    add({axis}, Format("@ is taken over axis {} too", axis));
  }
  if (all.size() > 1) add(all, "@ is taken over the whole tensor");
}

void AddLastOfTies(MistakeList& list, size_t step, size_t axis) {
  const Ref x = list.region().step(step).Reads()[0];
  const int64_t last = list.region().ShapeOf(x)[axis] - 1;
  const Change from_end = [=](Editor& e, Ref y) {
    const Ref place = e.Again(step, y, [&](Step& copy) {
      copy.arguments[0].value = e("flip", {x, Ints{static_cast<int64_t>(axis)}});
    });
    return e("rsub.Scalar", {place, last});
  };
  list.Add(list.At(step), "variant", Rarity::kPlain,
           "@ names the last of equal elements, not the first",
           {{list.region().step(step).results.back(), from_end}});
}

void AddScans(MistakeList& list, size_t step, size_t axis) {
  const Ref x = list.region().step(step).Reads()[0];
  const Ref y = list.region().step(step).results[0];
  const int64_t size = list.region().ShapeOf(x)[axis];
  const Ints axes = {static_cast<int64_t>(axis)};
  const Place place = list.At(step);
  list.Add(place, "variant", Rarity::kPlain, "@ leaves out each element's own term",
           list.Instead(step, [=](Editor& e) { return e("sub.Tensor", {y, x}); }));
  list.Add(place, "variant", Rarity::kPlain, "@ runs backward", list.Instead(step, [=](Editor& e) {
    return e("flip", {e("cumsum", {e("flip", {x, axes}), axes[0]}), axes});
  }));
  list.Add({place, "missing-terms", Rarity::kPlain, TileWithin(size),
            [](double tile) { return Format("@ starts from 0 again in each tile of {}", tile); },
            [=, &list](double tile) {
              return list.Instead(step, [=](Editor& e) {
                const auto start = [&](int64_t i) { return i - i % std::llround(tile); };
                return e("sub.Tensor",
                         {y, e.Rearranged(e("sub.Tensor", {y, x}), axis, size, start)});
              });
            }});
}

}  // namespace

void AddSumMistakes(MistakeList& list) {
  const Region& region = list.region();
  for (size_t step = 0; step < region.size(); ++step) {
    const Refs reads = region.step(step).Reads();
    if (reads.empty() || !IsFloat(region.wide[reads[0]].dtype) || !region[reads[0]].defined())
      continue;
    const size_t factor = region.Is(step, "addmm baddbmm") ? 1 : 0;
    const size_t rank = region.ShapeOf(reads[factor]).size();
    const std::optional<size_t> axis = AxisOf(region, step);
    if (region.Is(step, "addmm baddbmm bmm dot linear matmul mm mv"))
      AddMissingTerms(list, step, factor, rank - 1);
    if (region.Is(step, "conv1d conv2d conv3d convolution _convolution"))
      AddMissingTerms(list, step, 0, 1);
    if (region.Is(step, "amax max mean sum")) AddWiderStatistics(list, step);
    if (!axis) continue;
    if (region.Is(step, "amax amin argmax argmin linalg_vector_norm max mean min sum topk"))
      AddMissingTerms(list, step, 0, *axis);
    if (region.Is(step, "mean")) AddOtherCounts(list, step, *axis);
    if (region.Is(step, "argmax argmin max min")) AddLastOfTies(list, step, *axis);
    if (region.Is(step, "cumsum")) AddScans(list, step, *axis);
  }
}

}  // namespace difftest::harness
