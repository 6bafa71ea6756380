// Codes get the wrong one of their scales, or get it the wrong way.

#include <algorithm>
#include <map>

#include "harness/explain/regions/mistakes.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// A factor or a divisor with few elements, before it is spread over the codes.
struct ScaleUse {
  size_t step;
  size_t argument;
  Ref scales;
};

bool Spreads(const Region& region, size_t step) {
  return !region.Computes(step) || region.Is(step, "index_select repeat repeat_interleave");
}

std::optional<ScaleUse> ScalesOf(const Region& region, size_t step, size_t argument) {
  constexpr int64_t kFewestSharing = 2;
  const Ref* operand = std::get_if<Ref>(&region.step(step).arguments[argument].value);
  if (operand == nullptr) return std::nullopt;
  const int64_t all = region[region.step(step).results[0]].size();
  Ref x = *operand;
  while (region[x].size() * kFewestSharing > all) {
    const std::optional<size_t> producer = region.producers[x.index];
    if (!producer || !Spreads(region, *producer)) return std::nullopt;
    x = region.step(*producer).Reads()[0];
  }
  return IsFloat(region[x].dtype()) ? std::optional(ScaleUse{step, argument, x}) : std::nullopt;
}

class ScaleMistakes {
 public:
  ScaleMistakes(MistakeList& list, const ScaleUse& use)
      : list_(&list), use_(use), source_(use.scales) {
    const Region& region = list.region();
    for (std::optional<size_t> i; (i = region.producers[source_.index]) && Spreads(region, *i);) {
      source_ = region.step(*i).Reads()[0];
      if (region.Is(*i, "permute transpose") && region.ShapeOf(source_).size() >= 4) swizzle_ = i;
    }
    const std::string name =
        region.producers[source_.index] ? "in " + region.NameOf(use.step) : region.NameOf(source_);
    place_ = {"the scale " + name, use.step, "scale"};
  }

  void AddOfValues() const {
    Add("scale", "@ is not applied", [](Editor& e, Ref x) { return e("ones_like", {x}); });
    Add("scale", "@ is inverted", [](Editor& e, Ref x) { return e("reciprocal", {x}); });
    Add("scale", "@ is applied twice", [](Editor& e, Ref x) { return e("mul.Tensor", {x, x}); });
  }

  void AddOfPlaces() const {
    const Region& region = list_->region();
    Shape sizes = region.ShapeOf(use_.scales);
    std::erase(sizes, 1);
    if (sizes.empty()) return;
    AddFlat("scale", "the first element of @ is used for all", [](int64_t) { return 0; });
    if (swizzle_) {
      const Ref tiles = region.step(*swizzle_).Reads()[0];
      const Shape shape = region.ShapeOf(region.step(*swizzle_).results[0]);
      list_->Add(
          place_, "block-scale", Rarity::kCommon, "@ is read row by row, though it is swizzled",
          list_->Instead(*swizzle_, [=](Editor& e) { return e("reshape", {tiles, shape}); }));
    }
    if (sizes.size() == 2) {
      const auto transposed = [](int64_t rows, int64_t columns) {
        return [=](int64_t i) { return i % columns * rows + i / columns; };
      };
      AddFlat("block-scale", "@ is read in the other order of its axes",
              transposed(sizes[0], sizes[1]));
      AddFlat("block-scale", "@ is read in the other order of its axes",
              transposed(sizes[1], sizes[0]));
    }
    for (size_t axis = 0; axis < region.ShapeOf(use_.scales).size(); ++axis)
      AddAlong(axis, sizes.size() > 1);
  }

 private:
  using Source = std::function<int64_t(int64_t)>;

  void AddAlong(size_t axis, bool has_blocks) const {
    const int64_t size = list_->region().ShapeOf(use_.scales)[axis];
    if (size == 1) return;
    const auto add = [&](const char* how, const Source& source) {
      Add(has_blocks ? "block-scale" : "scale", Format("@ is {}, along its axis of {}", how, size),
          [=](Editor& e, Ref x) {
            return e.Rearranged(x, axis, size, [&](int64_t i) {
              return std::clamp<int64_t>(source(i), 0, size - 1);
            });
          });
    };
    if (has_blocks) add("that of the first block throughout", [](int64_t) { return 0; });
    add("that of the last block throughout", [=](int64_t) { return size; });
    add("that of the block before", [](int64_t i) { return i - 1; });
    add("that of the block before", [=](int64_t i) { return (i + size - 1) % size; });
    add("that of the next block", [](int64_t i) { return i + 1; });
    add("that of the next block", [=](int64_t i) { return (i + 1) % size; });
    add("used for blocks twice as long", [](int64_t i) { return i / 2; });
    add("used for blocks four times as long", [](int64_t i) { return i / 4; });
    add("taken from the first of each two blocks", [](int64_t i) { return i / 2 * 2; });
  }

  void AddFlat(const char* kind, const std::string& text, const Source& source) const {
    Add(kind, text, [=, shape = list_->region().ShapeOf(use_.scales)](Editor& e, Ref x) {
      return e("reshape",
               {e.Rearranged(e("reshape", {x, Ints{-1}}), 0, ElementCount(shape), source), shape});
    });
  }

  // A quantizer's own scale is read twice, and only one of its readers is taken to be wrong.
  void Add(const char* kind, const std::string& text, const Change& change) const {
    const bool is_direct =
        list_->region().step(use_.step).arguments[use_.argument].value == Operand(use_.scales);
    // Two forms of one mistake are no kin, and so are not tried together.
    Place place = place_;
    place.kin += std::to_string(forms_[text]++);
    list_->Add(place, kind, Rarity::kCommon, text,
               is_direct ? list_->Reading(use_.step, use_.argument, change)
                         : Changes{{use_.scales, change}});
  }

  MistakeList* list_;
  ScaleUse use_;
  Ref source_;  // What the scales are a view or a cast of.
  std::optional<size_t> swizzle_;
  Place place_;
  mutable std::map<std::string, int> forms_;
};

}  // namespace

void AddScaleMistakes(MistakeList& list) {
  const Region& region = list.region();
  if (std::ranges::none_of(region.wide.variables, IsFloat8, &Variable::dtype)) return;
  for (size_t step = 0; step < region.size(); ++step) {
    for (size_t argument = 0; argument < 2 && region.Is(step, "div mul"); ++argument) {
      const std::optional<ScaleUse> use = ScalesOf(region, step, argument);
      if (!use) continue;
      const ScaleMistakes mistakes(list, *use);
      mistakes.AddOfValues();
      mistakes.AddOfPlaces();
    }
  }
}

}  // namespace difftest::harness
