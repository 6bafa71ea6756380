// The wrong elements are taken to belong together: heads, or the pairs of a rotary embedding.

#include <algorithm>
#include <map>

#include "harness/explain/regions/mistakes.h"
#include "ir/format.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

// The axis, read as a matrix of so many rows, is transposed.
Change Regrouped(size_t axis, int64_t size, int64_t rows) {
  return [=](Editor& e, Ref x) {
    return e.Rearranged(x, axis, size,
                        [&](int64_t i) { return i % rows * (size / rows) + i / rows; });
  };
}

// Whether index i of the axis holds what index `source(i)` does. The last line tells.
bool Repeats(const Tensor& x, size_t axis, const std::function<int64_t(int64_t)>& source) {
  const Shape& shape = x.shape();
  const int64_t stride =
      ElementCount({shape.begin() + static_cast<int64_t>(axis) + 1, shape.end()});
  const auto at = [&](int64_t i) { return x.At(x.size() - 1 - (shape[axis] - 1 - i) * stride); };
  bool varies = false;
  for (int64_t i = 0; i < shape[axis]; ++i) {
    if (at(i) != at(source(i))) return false;
    varies |= at(i) != at(0);
  }
  return varies;
}

void AddRepetitions(MistakeList& list, size_t step, size_t axis) {
  const Ref y = list.region().step(step).results[0];
  const Tensor& values = list.region()[y];
  const int64_t size = values.shape()[axis];
  const bool are_heads = values.shape().size() >= 3 && axis + 1 < values.shape().size();
  const std::string subject = are_heads ? "heads are grouped wrongly: @" : "@";
  // Keys and values go wrong together.
  const Place place = {list.region().NameOf(step), step, ToString(values.shape())};
  for (int64_t copies = size / 2; copies >= 2; --copies) {
    const int64_t distinct = size / copies;
    const auto add = [&](const char* how, const std::function<int64_t(int64_t)>& source) {
      list.Add(place, "grouping", Rarity::kCommon, Format("{} repeats {}", subject, how),
               {{y, [=](Editor& e, Ref) { return e.Rearranged(y, axis, size, source); }}});
    };
    if (size % copies != 0) continue;
    if (Repeats(values, axis, [&](int64_t i) { return i - i % copies; }))
      return add("in turns (0, 1, 0, 1), not in runs (0, 0, 1, 1)",
                 [=](int64_t i) { return i % distinct * copies; });
    if (Repeats(values, axis, [&](int64_t i) { return i % distinct; }))
      return add("in runs (0, 0, 1, 1), not in turns (0, 1, 0, 1)",
                 [=](int64_t i) { return i / copies; });
  }
}

// One axis of `whole` is two of `parts`. Gives that axis and the first of its two sizes.
std::optional<std::pair<size_t, int64_t>> SplitOf(const Shape& whole, const Shape& parts) {
  if (whole.size() + 1 != parts.size()) return std::nullopt;
  const auto [joined, first] = std::ranges::mismatch(whole, parts);
  if (joined == whole.end() || first[0] * first[1] != *joined || first[0] == 1) return std::nullopt;
  return std::pair(joined - whole.begin(), *first);
}

void AddOtherSplit(MistakeList& list, size_t step) {
  const Region& region = list.region();
  const Ref x = region.step(step).Reads()[0];
  const Ref y = region.step(step).results[0];
  const auto text = [](const char* verb, int64_t size, int64_t first) {
    if (first * first == size)
      return Format("@ {} its axis of {} with the two of {} swapped", verb, size, first);
    return Format("@ {} its axis of {} as {}×{}, not as {}×{}", verb, size, size / first, first,
                  first, size / first);
  };
  // PyTorch's own products join and split the axes of a batch.
  const auto is_batched = [&](size_t user) { return region.Is(user, "addmm bmm mm"); };
  if (const auto split = SplitOf(region.ShapeOf(x), region.ShapeOf(y))) {
    const auto [axis, first] = *split;
    const int64_t size = region.ShapeOf(x)[axis];
    if (axis == 0 && region.IsMadeBy(x, "addmm bmm mm")) return;
    list.Add(list.At(step), "grouping", Rarity::kRare, text("splits", size, first),
             list.Reading(step, 0, Regrouped(axis, size, size / first)));
  } else if (const auto joined = SplitOf(region.ShapeOf(y), region.ShapeOf(x))) {
    const auto [axis, first] = *joined;
    const int64_t size = region.ShapeOf(y)[axis];
    if (axis == 0 && std::ranges::any_of(region.readers[y.index], is_batched)) return;
    list.Add(list.At(step), "grouping", Rarity::kRare, text("joins", size, first),
             {{y, Regrouped(axis, size, first)}});
  }
}

// The steps that cut the last axis of `x` in two, as halves or as pairs.
std::vector<size_t> CutsOf(const Region& region, Ref x) {
  const Shape& shape = region.ShapeOf(x);
  std::vector<size_t> cuts;
  for (const size_t reader : region.readers[x.index]) {
    const Ref y = region.step(reader).results[0];
    const Shape& part = region.ShapeOf(y);
    if (region.Computes(reader) || !region[y].defined() || part.size() < shape.size()) continue;
    const bool is_half =
        2 * region[y].size() == region[x].size() && 2 * part.back() == shape.back();
    const bool is_paired = part.size() > shape.size() &&
                           part.back() * part.end()[-2] == shape.back() &&
                           (part.back() == 2 || part.end()[-2] == 2);
    if (is_half || is_paired) cuts.push_back(reader);
  }
  return cuts;
}

// The next values of the shape of `x` that its parts go into, element by element.
Refs Rejoined(const Region& region, Ref x, const std::vector<size_t>& cuts) {
  constexpr size_t kMost = 3;
  Refs joined;
  std::map<size_t, bool> open;
  for (const size_t cut : cuts) open[cut] = true;
  while (!open.empty() && joined.size() < kMost) {
    const size_t step = open.extract(open.begin()).key();
    const std::string& op = region.step(step).op;
    if (HasTrait(op, reference::Trait::kProduct) || HasTrait(op, reference::Trait::kReduction))
      continue;
    for (const Ref y : region.step(step).results) {
      if (region.ShapeOf(y) == region.ShapeOf(x) && region[y].defined() && region.Behind(y) == y)
        joined.push_back(y);
      for (const size_t reader : region.readers[y.index]) open[reader] = true;
    }
  }
  return joined;
}

void AddRotaryPairs(MistakeList& list, Ref x) {
  const Region& region = list.region();
  const Shape& shape = region.ShapeOf(x);
  const std::vector<size_t> cuts =
      shape.empty() || shape.back() < 4 ? std::vector<size_t>() : CutsOf(region, x);
  if (cuts.empty()) return;
  const Refs joined = Rejoined(region, x, cuts);
  const size_t axis = shape.size() - 1;
  const int64_t size = shape.back();
  for (const bool takes_pairs : {true, false}) {
    const Change before = Regrouped(axis, size, takes_pairs ? size / 2 : 2);
    const Change after = Regrouped(axis, size, takes_pairs ? 2 : size / 2);
    const std::string how = takes_pairs ? "neighbours (2i, 2i + 1), not halves (i, i + d/2)"
                                        : "halves (i, i + d/2), not neighbours (2i, 2i + 1)";
    Changes cutting;
    for (const size_t cut : cuts)
      std::ranges::copy(list.Reading(cut, 0, before), std::back_inserter(cutting));
    const std::optional<size_t> last =
        joined.empty() ? std::optional(cuts[0]) : region.producers[joined.back().index];
    list.Add({"", last, "cut"}, "grouping", Rarity::kPlain, "the last axis is cut into " + how,
             cutting);
    for (size_t n = 0; const Ref y : joined) {
      // Queries and keys go wrong together.
      const Place place = {"", region.producers[y.index], std::to_string(n)};
      list.Add(place, "grouping", Rarity::kCommon, "the rotary embedding pairs " + how,
               {{x, before}, {y, after}});
      if (n++ > 0) continue;
      Changes rotating = cutting;
      rotating.emplace_back(y, after);
      list.Add(place, "grouping", Rarity::kCommon, "the rotation, but not its table, pairs " + how,
               rotating);
    }
  }
}

}  // namespace

void AddGroupingMistakes(MistakeList& list) {
  const Region& region = list.region();
  for (size_t step = 0; step < region.size(); ++step) {
    const Tensor& y = region[region.step(step).results[0]];
    if (y.size() == 0) continue;
    if (region.Is(step, "reshape flatten unflatten")) AddOtherSplit(list, step);
    if (!region.Is(step, "cat flatten index index_select repeat repeat_interleave reshape tile"))
      continue;
    const Shape& before = region.ShapeOf(region.step(step).Reads()[0]);
    for (size_t axis = 0; axis < y.shape().size(); ++axis) {
      if (std::ranges::count(before, y.shape()[axis]) <
          std::ranges::count(y.shape(), y.shape()[axis]))
        AddRepetitions(list, step, axis);
    }
  }
  for (const Ref x : region.Values()) AddRotaryPairs(list, x);
}

}  // namespace difftest::harness
