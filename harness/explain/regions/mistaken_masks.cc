// A mask hides more or less than it should.

#include <algorithm>
#include <memory>

#include "harness/base/text.h"
#include "harness/explain/regions/mistakes.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr double kHiding = -1e3;

bool Hides(const Region& region, const Operand& fill) {
  if (const auto* number = std::get_if<double>(&fill)) return *number < kHiding;
  const auto* tensor = std::get_if<Ref>(&fill);
  return tensor != nullptr && region[*tensor].size() > 0 && region[*tensor].At(0) < kHiding;
}

// What a step uses to hide some of the last axis, for each index of the one before.
class Mask {
 public:
  // Null unless that argument is one.
  static std::shared_ptr<const Mask> At(const Region& region, size_t step, size_t argument) {
    const auto* ref = std::get_if<Ref>(&region.step(step).arguments[argument].value);
    if (ref == nullptr || region[*ref].size() < 2) return nullptr;
    const Tensor& x = region[*ref];
    Mask mask(x);
    if (x.dtype() == DType::kBool && region.Is(step, "masked_fill where mul")) {
      const bool hides_if_set =
          region.Is(step, "masked_fill") ||
          (region.Is(step, "where") && Hides(region, region.step(step).arguments[1].value));
      mask.hiding_ = hides_if_set ? 1 : 0;
      mask.showing_ = 1 - mask.hiding_;
    } else if (IsFloat(x.dtype()) && region.Is(step, "add") && argument == 1) {
      for (int64_t i = 0; i < x.size(); ++i) mask.hiding_ = std::min(mask.hiding_, x.At(i));
      if (mask.hiding_ > kHiding) return nullptr;
    } else {
      return nullptr;
    }
    mask.FindEdges();
    return std::make_shared<const Mask>(std::move(mask));
  }

  int64_t columns() const { return columns_; }
  int64_t rows() const { return rows_; }
  bool has_window() const { return is_left_diagonal_; }
  bool is_causal() const { return is_right_diagonal_; }
  int64_t widest() const { return widest_; }

  bool Shows(int64_t line, int64_t column) const {
    const double x = values_.At(line * columns_ + column);
    return hiding_ < 0 ? x > hiding_ / 2 : x == showing_;
  }

  // Whether that place shows once the edges have moved outward by so much.
  bool ShowsWith(int64_t line, int64_t column, int64_t left, int64_t right) const {
    const auto [first, last] = edges_[line];
    if (first > last) return false;
    const bool is_inside = first <= column && column <= last;
    return first - left <= column && column <= last + right && (!is_inside || Shows(line, column));
  }

  Tensor With(DType dtype, const std::function<bool(int64_t, int64_t)>& shows) const {
    Tensor y(dtype, values_.shape());
    for (int64_t i = 0; i < y.size(); ++i) {
      const bool is_shown = shows(i / columns_, i % columns_);
      const double other = is_shown ? showing_ : hiding_;
      y.Set(i, is_shown == Shows(i / columns_, i % columns_) ? values_.At(i) : other);
    }
    return y;
  }

 private:
  explicit Mask(Tensor values)
      : values_(std::move(values)),
        columns_(values_.shape().back()),
        rows_(values_.shape().size() > 1 ? values_.shape().end()[-2] : 1) {}

  // An edge that runs along a diagonal goes on past the ends of the rows.
  void FindEdges() {
    int64_t lowest = columns_;
    int64_t highest = -rows_;
    for (int64_t line = 0; line < values_.size() / columns_; ++line) {
      auto& [first, last] = edges_.emplace_back(0, columns_ - 1);
      while (first < columns_ && !Shows(line, first)) ++first;
      while (last >= first && !Shows(line, last)) --last;
      if (first > last) continue;
      widest_ = std::max(widest_, last - first + 1);
      lowest = std::min(lowest, first - line % rows_);
      highest = std::max(highest, last - line % rows_);
      is_left_diagonal_ |= line % rows_ > 0 && first == edges_[line - 1].first + 1;
      is_right_diagonal_ |= line % rows_ > 0 && last == edges_[line - 1].second + 1;
    }
    for (int64_t line = 0; auto& [first, last] : edges_) {
      const int64_t row = line++ % rows_;
      if (first == 0 && (is_left_diagonal_ || is_right_diagonal_))
        first = std::min<int64_t>(row + lowest, 0);
      if (last + 1 == columns_ && is_right_diagonal_) last = std::max(row + highest, last);
    }
  }

  Tensor values_;
  int64_t columns_;
  int64_t rows_;
  double hiding_ = 0;
  double showing_ = 0;
  std::vector<std::pair<int64_t, int64_t>>
      edges_;  // Of each line: the first and the last that show.
  bool is_left_diagonal_ = false;
  bool is_right_diagonal_ = false;
  int64_t widest_ = 0;
};

std::string OffBy(double by, const char* where) {
  return Format("off by {}: it shows {} too {} {}", std::abs(by),
                Count(std::llround(std::abs(by)), "key"), by > 0 ? "many" : "few", where);
}

void AddEdges(MistakeList& list, size_t step, size_t argument,
              const std::shared_ptr<const Mask>& mask) {
  const auto showing = [=, &list](const std::function<bool(int64_t, int64_t)>& shows) {
    return list.Reading(step, argument, [=](Editor& e, Ref old) {
      return e.Constant(mask->With(e.DTypeOf(old), shows));
    });
  };
  const auto moved = [=](double left, double right) {
    return showing([=](int64_t line, int64_t column) {
      return mask->ShowsWith(line, column, std::llround(left), std::llround(right));
    });
  };
  const auto all = static_cast<double>(mask->columns());
  const auto spare = static_cast<double>(mask->columns() - mask->rows());
  const auto width = static_cast<double>(mask->widest());
  Unknown shift = {
      Unknown::Kind::kWhole, 0, {1, -1, -std::ceil(width / 3), spare, -spare}, -all, all};
  for (int64_t by = 2; by < mask->columns(); by *= 2)
    shift.guesses.insert(shift.guesses.end(), {static_cast<double>(by), static_cast<double>(-by)});

  const Place place = list.At(step);
  const auto add = [&](Rarity rarity, const std::string& text, Changes changes) {
    list.Add(place, "mask", rarity, text, std::move(changes));
  };
  add(Rarity::kCommon, "the mask is ignored", showing([](int64_t, int64_t) { return true; }));
  if (mask->is_causal())
    add(Rarity::kCommon, "the mask is not causal: it shows later keys", moved(0, all));
  if (mask->has_window())
    add(Rarity::kCommon, "the window is ignored: it shows all earlier keys", moved(all, 0));
  if (mask->is_causal() && spare != 0) {
    add(Rarity::kCommon, "the causal mask is aligned with the first key, not the last",
        moved(spare, -spare));
    add(Rarity::kCommon, "the causal mask is aligned with the last key, not the first",
        moved(-spare, spare));
  }
  add(Rarity::kPlain, "the mask is inverted",
      showing([=](int64_t line, int64_t column) { return !mask->Shows(line, column); }));
  if (spare == 0) {
    add(Rarity::kPlain, "the mask is transposed",
        showing([=, size = mask->rows()](int64_t line, int64_t column) {
          return mask->Shows(line - line % size + column, line % size);
        }));
  }
  list.Add({place, "mask", Rarity::kCommon, shift,
            [](double by) { return "the mask is " + OffBy(by, "at its end"); },
            [=](double by) { return moved(0, by); }});
  list.Add({place, "mask", Rarity::kCommon, shift,
            [=](double by) {
              if (mask->has_window())
                return Format("the window holds {} keys, not {}", width + by, width);
              return mask->is_causal() ? Format("it keeps to a window of {} keys", width + by)
                                       : "the mask is " + OffBy(by, "at its start");
            },
            [=](double by) { return moved(by, 0); }});
  if (!mask->has_window()) return;
  list.Add({place, "mask", Rarity::kPlain, shift,
            [](double by) { return "the window is " + OffBy(by, "on each side"); },
            [=](double by) { return moved(by, by); }});
  list.Add({place, "mask", Rarity::kPlain, shift,
            [](double by) { return Format("the window is shifted by {:+}", by); },
            [=](double by) { return moved(-by, by); }});
}

}  // namespace

void AddMaskMistakes(MistakeList& list) {
  for (size_t step = 0; step < list.region().size(); ++step) {
    for (size_t i = 0; i < std::min<size_t>(list.region().step(step).arguments.size(), 2); ++i) {
      if (const auto mask = Mask::At(list.region(), step, i)) AddEdges(list, step, i, mask);
    }
  }
}

}  // namespace difftest::harness
