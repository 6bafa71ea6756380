// A tensor is read at the wrong places.

#include <algorithm>

#include "harness/explain/regions/mistakes.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

void AddIndexing(MistakeList& list, Ref x, size_t axis) {
  const int64_t size = list.region().ShapeOf(x)[axis];
  const auto reading = [=](const std::function<int64_t(int64_t)>& source) -> Changes {
    return {{x, [=](Editor& e, Ref) { return e.Rearranged(x, axis, size, source); }}};
  };
  const auto add = [&](const char* kind, Rarity rarity, std::string_view how,
                       const std::function<int64_t(int64_t)>& source) {
    list.Add(list.At(x), kind, rarity, Format("@ is read {} along axis {}", how, axis),
             reading(source));
  };
  add("layout", Rarity::kPlain, "only at index 0", [](int64_t) { return 0; });
  add("layout", Rarity::kFarFetched, "only at the last index", [=](int64_t) { return size - 1; });
  add("transposition", Rarity::kRare, "in reverse", [=](int64_t i) { return size - 1 - i; });
  if (size < 3) return;
  const Unknown shift = {Unknown::Kind::kListed, 0, {1, -1}};
  list.Add({list.At(x), "shift", Rarity::kRare, shift,
            [=](double by) {
              return Format("@ is read at index i {} 1 along axis {}", by > 0 ? '+' : '-', axis);
            },
            [=](double by) {
              return reading([=](int64_t i) {
                return std::clamp<int64_t>(i + std::llround(by), 0, size - 1);
              });
            }});
  list.Add(
      {list.At(x), "layout", Rarity::kRare, TileWithin(size),
       [=](double tile) {
         return Format("@ is read from its start again in each tile of {} along axis {}", tile,
                       axis);
       },
       [=](double tile) { return reading([=](int64_t i) { return i % std::llround(tile); }); }});
  if (size % 2 != 0) return;
  const int64_t half = size / 2;
  add("layout", Rarity::kRare, "with its halves swapped",
      [=](int64_t i) { return (i + half) % size; });
  add("layout", Rarity::kRare, "with its neighbours swapped", [](int64_t i) { return i ^ 1; });
  add("grouping", Rarity::kRare, "as if its halves were interleaved",
      [=](int64_t i) { return i % half * 2 + i / half; });
  add("grouping", Rarity::kRare, "as halves where it is interleaved",
      [=](int64_t i) { return i % 2 * half + i / 2; });
  add("layout", Rarity::kFarFetched, "at half of each index", [](int64_t i) { return i / 2; });
  add("layout", Rarity::kFarFetched, "at twice each index",
      [=](int64_t i) { return 2 * i % size; });
  add("layout", Rarity::kFarFetched, "from its first half twice",
      [=](int64_t i) { return i % half; });
}

// The way from one index of the axis to the next is padded, or is that of another tensor.
void AddOtherStride(MistakeList& list, Ref x, size_t axis) {
  constexpr int64_t kMostOverrun = 8;
  const Shape& shape = list.region().ShapeOf(x);
  Ints strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  const int64_t right = strides[axis];
  const auto own = static_cast<double>(right);
  Unknown stride = {Unknown::Kind::kListed,
                    own,
                    {own + 1, own - 1, 2 * own, std::floor(own / 2)},
                    1,
                    kMostOverrun * own};
  for (int64_t unit = 4; unit <= 1024; unit *= 2) stride.guesses.push_back(PaddedTo(unit, right));
  for (const Ref other : list.region().Values()) {
    const Shape& sizes = list.region().ShapeOf(other);
    if (!sizes.empty() && !list.region().producers[other.index])
      stride.guesses.push_back(static_cast<double>(sizes.back()));
  }
  list.Add(
      {list.At(x), "layout", Rarity::kFarFetched, stride,
       [=](double other) {
         return Format("@ is read with a stride of {} along axis {}, not {}", other, axis, right);
       },
       [=](double other) -> Changes {
         return {{x, [=](Editor& e, Ref) {
                    Ints wrong = strides;
                    wrong[axis] = static_cast<int64_t>(other);
                    const int64_t overrun = std::max<int64_t>(wrong[axis] - right, 0) * shape[axis];
                    return e("as_strided",
                             {e("constant_pad_nd", {e("reshape", {x, Ints{-1}}), Ints{0, overrun}}),
                              shape, wrong});
                  }}};
       }});
}

void AddSwappedAxes(MistakeList& list, Ref x, int64_t first, int64_t second) {
  const Shape& shape = list.region().ShapeOf(x);
  if (shape[first] == 1) return;
  Shape swapped = shape;
  std::swap(swapped[first], swapped[second]);
  const std::string axes = Format("axes {} and {}", first, second);
  list.Add(list.At(x), "transposition", Rarity::kPlain,
           Format("@ is read as if its {} were swapped in memory", axes),
           {{x, [=](Editor& e, Ref) {
               return e("transpose.int", {e("reshape", {x, swapped}), first, second});
             }}});
  if (swapped == shape) return;
  list.Add(list.At(x), "transposition", Rarity::kPlain,
           Format("@ has its {} swapped in memory, and is read as if they were not", axes),
           {{x, [=](Editor& e, Ref) {
               return e("reshape", {e("transpose.int", {x, first, second}), shape});
             }}});
}

void AddChannelsLast(MistakeList& list, Ref x) {
  const Shape& shape = list.region().ShapeOf(x);
  list.Add(list.At(x), "transposition", Rarity::kRare,
           "@ is channels-last, and is read as if it were not",
           {{x, [=](Editor& e, Ref) {
               return e("reshape", {e("permute", {x, Ints{0, 2, 3, 1}}), shape});
             }}});
  list.Add(list.At(x), "transposition", Rarity::kRare, "@ is read as if it were channels-last",
           {{x, [=](Editor& e, Ref) {
               return e("permute", {e("reshape", {x, Ints{shape[0], shape[2], shape[3], shape[1]}}),
                                    Ints{0, 3, 1, 2}});
             }}});
}

// A kernel takes a view's address, and not its strides.
void AddDenseReading(MistakeList& list, size_t step, Ref view) {
  const Region& region = list.region();
  const Ref base = region.step(step).Reads()[0];
  if (region[view].size() < 2 || region[view].size() > region[base].size()) return;
  int64_t offset = 0;
  const bool is_part = region[view].size() < region[base].size();
  while (is_part && offset < region[base].size() && region[base].At(offset) != region[view].At(0))
    ++offset;
  if (offset + region[view].size() > region[base].size()) return;
  list.Add(list.At(step), "layout", Rarity::kPlain,
           is_part ? "the result of @ is read without its strides, as if it were dense"
                   : "@ is skipped: the memory is read in its old order",
           {{view, [=, shape = region.ShapeOf(view)](Editor& e, Ref) {
               return e("reshape", {e("narrow", {e("reshape", {base, Ints{-1}}), int64_t{0}, offset,
                                                 ElementCount(shape)}),
                                    shape});
             }}});
}

}  // namespace

void AddLayoutMistakes(MistakeList& list) {
  const Region& region = list.region();
  for (const Ref x : region.Values()) {
    const std::optional<size_t> producer = region.producers[x.index];
    if (region.IsMadeBy(
            x, "as_strided chunk permute select slice split split_with_sizes t transpose unbind"))
      AddDenseReading(list, producer.value_or(0), x);
    // Other values stay in registers.
    const bool is_stored = !producer || x == region.Behind(region.result) ||
                           region.Is(*producer, "arange cos sin topk") ||
                           region.step(*producer).op.find("pool") != std::string::npos;
    if (!is_stored) continue;
    const auto rank = std::ssize(region.ShapeOf(x));
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (region.ShapeOf(x)[axis] == 1) continue;
      AddIndexing(list, x, axis);
      if (axis + 1 < rank) AddOtherStride(list, x, axis);
      for (int64_t first = 0; first < axis; ++first) AddSwappedAxes(list, x, first, axis);
    }
    if (rank == 4) AddChannelsLast(list, x);
  }
}

}  // namespace difftest::harness
