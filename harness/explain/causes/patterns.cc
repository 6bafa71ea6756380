#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>

#include "harness/base/text.h"
#include "harness/explain/causes/explain.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// Chance makes a pattern with this much evidence less than once in 250 times.
constexpr double kLeastPatternBits = 8;

constexpr double kLargestShare = 0.6;  // Of a tensor, for a place in it to be worth naming.
constexpr int64_t kMostLanes = 64;
constexpr int64_t kWidestBorder = 3;

bool AllWrong(std::span<const Example> examples,
              const std::function<bool(const Example&, int64_t)>& holds) {
  return std::ranges::all_of(examples, [&](const Example& example) {
    return std::ranges::all_of(example.wrong, [&](int64_t i) { return holds(example, i); });
  });
}

// The different values of `of` at the wrong elements, as far as anyone needs to count.
std::set<double> WrongValues(std::span<const Example> examples, Tensor Example::* of) {
  constexpr size_t kEnough = 16;
  std::set<double> values;
  AllWrong(examples, [&](const Example& example, int64_t i) {
    const double x = (example.*of).At(i);
    values.insert(std::isnan(x) ? HUGE_VAL : x);
    return values.size() < kEnough;
  });
  return values;
}

// Only then does a border mean anything. Where the ops are not known, a rank of 4 has to do.
bool HasWindows(const Example& example) {
  const auto is_window = [&](size_t step) {
    const std::string& op = example.context.steps[step].op;
    return std::ranges::any_of(
        std::array{".conv", "._conv", "pool", "pad", "sample", "resize", "Conv", "Pool", "Pad",
                   "Resize"},
        [&](const char* part) { return op.find(part) != std::string::npos; });
  };
  const size_t rank = example.observed.shape().size();
  return example.steps.empty() ? rank == 4
                               : rank >= 3 && std::ranges::any_of(example.steps, is_window);
}

constexpr size_t kFlat = SIZE_MAX;  // As an axis: all the elements in a row.

// Its size and its stride.
std::pair<int64_t, int64_t> AxisOf(const Shape& shape, size_t axis) {
  if (axis == kFlat) return {ElementCount(shape), 1};
  return {shape[axis], ElementCount({shape.begin() + axis + 1, shape.end()})};
}

// Finds the smallest part of the tensor that holds every wrong element.
class Places {
 public:
  explicit Places(std::span<const Example> examples)
      : examples_(examples),
        shape_(examples[0].observed.shape()),
        size_(examples[0].observed.size()),
        is_image_(HasWindows(examples[0])) {
    for (const Example& example : examples) {
      if (example.observed.shape() == shape_)
        wrong_.insert(wrong_.end(), example.wrong.begin(), example.wrong.end());
    }
  }

  std::optional<Note> Find() {
    FindBorder();
    FindLastLanes(kFlat, std::min<int64_t>(16, size_ / 2), "element", "");
    const bool is_vector = std::ranges::count(shape_, size_) > 0;

    for (size_t axis = 0; axis < shape_.size() && !is_vector; ++axis) {
      const auto [noun, kind] = NounOf(axis);
      if (IsConfinedElsewhere(axis)) FindRun(axis, noun, kind);
    }
    FindRun(kFlat, "element", "");
    return best_;
  }

 private:
  std::pair<std::string, std::string> NounOf(size_t axis) const {
    const size_t from_end = shape_.size() - axis;
    if (axis == 0 && shape_.size() > 2) return {"batch item", "batch-item"};
    if (axis == 1 && shape_.size() > 3) return {"channel", "channel"};
    if (from_end > 2) return {"plane", "block"};
    return from_end == 2 ? std::pair("row", "row") : std::pair("column", "column");
  }

  // The values of i / stride % size among the wrong elements, in order.
  std::vector<int64_t> Distinct(int64_t size, int64_t stride) const {
    std::vector<bool> is_hit(size);
    for (const int64_t i : wrong_) is_hit[i / stride % size] = true;
    std::vector<int64_t> hit;
    for (int64_t k = 0; k < size; ++k) {
      if (is_hit[k]) hit.push_back(k);
    }
    return hit;
  }

  // `choices` is how many parts like it could have been named.
  void Offer(const std::string& kind, const std::string& where, double share, double choices) {
    const double bits = -static_cast<double>(wrong_.size()) * std::log2(share) - std::log2(choices);
    if (share > kLargestShare || bits < kLeastPatternBits || share >= share_ * 0.8) return;
    share_ = share;
    best_ = {kind, "the errors sit " + where};
  }

  // It has to hold at other sizes too, for the same vectors.
  void FindLastLanes(size_t axis, int64_t most_lanes, const std::string& noun,
                     const std::string& label) {
    const int64_t size = AxisOf(shape_, axis).first;
    for (int64_t lanes = 4; lanes <= most_lanes && lanes < size; lanes *= 2) {
      const auto holds = [&](const Example& example) {
        if (axis != kFlat && example.observed.shape().size() != shape_.size()) return true;
        const int64_t length = AxisOf(example.observed.shape(), axis).first;
        const int64_t stride = AxisOf(example.observed.shape(), axis).second;
        return std::ranges::all_of(example.wrong, [&](int64_t i) {
          return i / stride % length >= length / lanes * lanes;
        });
      };
      if (!std::ranges::all_of(examples_, holds)) continue;
      Offer("last-lanes",
            Format("in the last {} of {}{}, after the whole vectors of {}", size % lanes,
                   Count(size, noun), label, lanes),
            static_cast<double>(size % lanes) / size, 2);
    }
  }

  // Whether errors keep to a small part of the axis at other sizes too.
  bool IsConfinedElsewhere(size_t axis) const {
    return std::ranges::all_of(examples_, [&](const Example& example) {
      const Shape& shape = example.observed.shape();
      if (shape.size() != shape_.size() || shape[axis] == 1) return true;
      const int64_t stride = AxisOf(shape, axis).second;
      std::set<int64_t> hit;
      for (const int64_t i : example.wrong) hit.insert(i / stride % shape[axis]);
      return static_cast<double>(hit.size()) <= kLargestShare * static_cast<double>(shape[axis]);
    });
  }

  void FindRun(size_t index, const std::string& noun, const std::string& kind) {
    const int64_t size = AxisOf(shape_, index).first;
    const int64_t stride = AxisOf(shape_, index).second;
    const std::string axis = index == kFlat ? "" : Format(" (axis {})", index);
    const std::vector<int64_t> hit = Distinct(size, stride);
    const int64_t first = hit.front();
    const int64_t last = hit.back();
    const auto share = [&](int64_t count) { return static_cast<double>(count) / size; };

    if (stride == 1 || kind == "channel")
      FindLastLanes(index, index == kFlat && size < 4 * kMostLanes ? size / 2 : kMostLanes, noun,
                    axis);
    // One of two is worth naming only if it is a whole image or channel.
    if (first == last && !kind.empty() && (size > 2 || kind == "batch-item" || kind == "channel")) {
      const bool is_at_an_end = first == 0 || first + 1 == size;
      Offer(kind, Format("in {} {} of {}{}", noun, first, size, axis), share(1),
            is_at_an_end ? 2 : size);
    }
    const int64_t length = last - first + 1;
    // A few elements in the middle of a short axis are near each other by chance, and those at the
    // end of the last lanes are no more than that.
    const bool is_telling = (first == 0 || last + 1 == size) ? size >= 4 : size >= 32;
    if (is_telling && 4 * std::ssize(hit) >= length && (!best_ || best_->kind != "last-lanes")) {
      const bool is_tail = last + 1 == size;
      const std::string part =
          is_tail ? Format("in the last {} of {}{}", length, Count(size, noun), axis)
                  : Format("in {}s {} to {} of {}{}", noun, first, last, size, axis);
      Offer(kind == "batch-item" || kind == "channel" ? kind : "block", part, share(length),
            is_tail || first == 0 ? 2.0 * length : 1.0 * size * length);
    }
    for (int64_t lanes = 4; lanes <= kMostLanes && stride == 1 && hit.size() >= 4; lanes *= 2) {
      if (std::ranges::all_of(hit, [&](int64_t i) { return i % lanes == first % lanes; }))
        Offer("lane", Format("in lane {} of every {} {}s{}", first % lanes, lanes, noun, axis),
              1.0 / lanes, lanes);
    }
  }

  void FindBorder() {
    if (!is_image_) return;
    const int64_t columns = shape_.back();
    const int64_t rows = shape_[shape_.size() - 2];
    constexpr std::array kSides = {"top", "bottom", "left", "right"};

    const std::vector<int64_t> pixels = Distinct(rows * columns, 1);
    for (int64_t width = 1; width <= kWidestBorder; ++width) {
      for (unsigned sides = 1; sides < 16; ++sides) {
        const auto on = [&](unsigned side) { return (sides >> side & 1U) != 0 ? width : 0; };
        const auto is_inside = [&](int64_t pixel) {
          return pixel / columns >= on(0) && pixel / columns < rows - on(1) &&
                 pixel % columns >= on(2) && pixel % columns < columns - on(3);
        };
        const int64_t inner = std::max<int64_t>(rows - on(0) - on(1), 0) *
                              std::max<int64_t>(columns - on(2) - on(3), 0);
        if (std::ranges::any_of(pixels, is_inside)) continue;
        std::vector<std::string> names;
        for (unsigned side = 0; side < kSides.size(); ++side) {
          if (on(side) > 0) names.emplace_back(kSides.at(side));
        }
        Offer("border",
              Format("at the {}border, {} deep", sides == 15 ? "" : Join(names, " and ") + " ",
                     Count(width, "pixel")),
              1 - static_cast<double>(inner) / (rows * columns), 15);
      }
    }
  }

  std::span<const Example> examples_;
  Shape shape_;
  int64_t size_;
  bool is_image_;
  std::vector<int64_t> wrong_;  // One that is wrong in several examples is there for each.
  double share_ = 2;
  std::optional<Note> best_;
};

// Whether the op only moves elements about, and the subject took the wrong ones.
bool AreMisplaced(std::span<const Example> examples) {
  // Among more than this, nearly any value of the dtype is found.
  const auto most_elements = [](DType dtype) {
    return SizeOf(dtype) > 2 ? 1 << 20 : 1 << (6 * SizeOf(dtype));
  };
  for (const Example& example : examples) {
    const Tensor x = example.input();
    if (!x.defined() || x.size() > most_elements(x.dtype()) || example.bound.defined() ||
        x.dtype() != example.observed.dtype())
      return false;
    std::vector<double> elements;
    for (int64_t i = 0; i < x.size(); ++i) {
      if (!std::isnan(x.At(i))) elements.push_back(x.At(i));
    }
    std::ranges::sort(elements);
    for (const int64_t i : example.wrong) {
      for (const double y : {example.observed.At(i), example.oracle.At(i)}) {
        if (!std::isnan(y) && !std::ranges::binary_search(elements, y)) return false;
      }
    }
  }
  return std::ranges::count_if(WrongValues(examples, &Example::observed),
                               [](double x) { return x != std::round(x) || std::abs(x) > 8; }) >= 2;
}

}  // namespace

std::optional<Note> PlacePattern(std::span<const Example> examples) {
  return Places(examples).Find();
}

std::optional<Note> ValuePattern(std::span<const Example> examples) {
  const auto all = [&](Tensor Example::* of, bool (*is)(double)) {
    return AllWrong(examples, [&](const Example& x, int64_t i) { return is((x.*of).At(i)); });
  };
  const auto is_nan = [](double x) { return std::isnan(x); };
  if (all(&Example::oracle, is_nan)) return Note{"nan-lost", "it gives numbers where NaN is right"};
  if (all(&Example::observed, is_nan)) return Note{"not-finite", "every wrong element is NaN"};
  if (all(&Example::observed, [](double x) { return !std::isfinite(x); }))
    return Note{"not-finite", "every wrong element is infinite or NaN"};
  const std::set<double> values = WrongValues(examples, &Example::observed);
  if (values.size() == 1 && WrongValues(examples, &Example::oracle).size() >= 3)
    return Note{"constant", Format("every wrong element is {:.6g}", *values.begin() + 0.0)};
  if (AreMisplaced(examples))
    return Note{"misplaced", "every wrong element is one from elsewhere in its input"};
  return std::nullopt;
}

std::optional<Note> InputPattern(std::span<const Example> examples) {
  constexpr double kLarge = 16;
  const auto is_pointwise = [](const Example& example) {
    return example.input().defined() && example.input().shape() == example.observed.shape();
  };
  if (!std::ranges::all_of(examples, is_pointwise)) return std::nullopt;
  double least = HUGE_VAL;
  double count = 0;
  AllWrong(examples, [&](const Example& example, int64_t i) {
    const double x = example.input().At(i);
    least = std::min(least, std::isnan(x) ? 0 : std::abs(x));
    return ++count > 0;
  });
  double alike = 0;
  double all = 0;
  for (const Example& example : examples) {
    const Tensor x = example.input();
    for (int64_t i = 0; i < x.size(); ++i) alike += std::abs(x.At(i)) >= least ? 1 : 0;
    all += static_cast<double>(x.size());
  }
  if (least < kLarge || count * std::log2(all / alike) < kLeastPatternBits || 4 * count < alike)
    return std::nullopt;
  return Note{"large-inputs",
              std::isinf(least)
                  ? "it is wrong only where its input is infinite"
                  : Format("it is wrong only where its input is {:.4g} or more in size", least)};
}

std::optional<Note> ShapePattern(const Shape& observed, const Shape& expected) {
  if (observed.size() != expected.size()) return std::nullopt;
  const auto [ours, theirs] = std::ranges::mismatch(observed, expected);
  if (!std::equal(ours + 1, observed.end(), theirs + 1)) {
    if (!std::ranges::is_permutation(observed, expected)) return std::nullopt;
    return Note{"shape", "its axes are in another order"};
  }
  return Note{"shape", Format("axis {} has {} too {}", ours - observed.begin(),
                              Count(std::abs(*ours - *theirs), "element"),
                              *ours > *theirs ? "many" : "few")};
}

}  // namespace difftest::harness
