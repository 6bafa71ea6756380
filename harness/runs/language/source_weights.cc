#include "harness/runs/language/source_weights.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "ir/format.h"
#include "ir/ggml/ops.h"
#include "reference/ggml_blocks.h"

namespace difftest::harness {
namespace {

using WeightRow = std::span<const float>;

// A weight of the source's as rows of one length, which may be its columns.
struct SourceRows {
  const Weight* weight;
  int64_t count;
  int64_t row_step;
  int64_t column_step;

  const float* start(int64_t row) const {
    return weight->data.data<const float>() + row * row_step;
  }
};

constexpr int64_t kGroup = 16;

float LargestOf(WeightRow x) {
  return std::abs(std::ranges::max(x, {}, [](float y) { return std::abs(y); }));
}

// Of quantized values to the source's.
struct Fit {
  void Add(WeightRow own, WeightRow given) {
    for (size_t i = 0; i < own.size(); ++i) {
      const double error = own[i] - given[i];
      squares += double{given[i]} * given[i];
      errors += error * error;
      products += error * given[i];
    }
  }
  double gain() const { return products / squares; }
  double noise() const { return std::sqrt(errors / squares); }

  double squares = 0;
  double errors = 0;
  double products = 0;
};

struct Nearest {
  const SourceRows* rows = nullptr;
  int64_t row = 0;
  float distance = INFINITY;
};

// The start of a row is enough to tell it from the others.
void Search(WeightRow wanted, const SourceRows& rows, Nearest& nearest) {
  constexpr size_t kTelling = 128;
  const WeightRow start = wanted.first(std::min(wanted.size(), kTelling));
  for (int64_t row = 0; row < rows.count; ++row) {
    float distance = 0;
    const float* x = rows.start(row);
    for (size_t i = 0; i < start.size() && distance < nearest.distance; ++i, x += rows.column_step)
      distance += (*x - start[i]) * (*x - start[i]);
    if (distance < nearest.distance) nearest = {&rows, row, distance};
  }
}

class Restorer {
 public:
  Restorer(const GgmlTensor& weight, const Program& source, bool has_importances)
      : has_importances_(has_importances),
        type_(ggml::FindBlockType(weight.type)),
        format_(FormatOf(ggml::DTypeNamed(weight.type).value_or(DType::kF32))),
        length_(weight.sizes[0]),
        decoded_(WidenedRoot(weight)),
        origins_(decoded_.size() / length_),
        column_(length_) {
    if (type_ != nullptr)
      blocks_ = reference::SplitBlocks(*type_, ContentsOf(weight, weight.before));
    for (const Weight& own : source.weights) {
      if (own.dtype != DType::kF32 || own.shape.empty()) continue;
      if (own.shape.back() == length_)
        rows_.push_back({&own, own.data.size() / length_, length_, 1});
      if (own.shape.size() == 2 && own.shape[0] == length_)
        columns_.push_back({&own, own.shape[1], 1, own.shape[1]});
    }
  }

  RestoredWeight Run() {
    constexpr int64_t kMostMisses = 8;
    // A table may be padded.
    int64_t count = std::ssize(origins_);
    while (count > 1 && std::ranges::count(Own(count - 1), 0) == length_) --count;
    for (int64_t row = 0; row < count; ++row) {
      if (origins_[row].rows == nullptr && !Follow(row, rows_) && !Follow(row, columns_))
        row += count / kMostMisses;
    }
    const std::span origins = std::span(origins_).first(count);
    const auto is_found = [](const Nearest& x) { return x.rows != nullptr; };
    const auto found = std::ranges::find_if(origins, is_found);
    if (found == origins.end() || (has_importances_ && type_ != nullptr && !KeepsItsSize()))
      return {decoded_, "", Likeness()};
    const Weight& origin = *found->rows->weight;
    RestoredWeight restored = {Values(origin), origin.name()};
    if (const auto lost = std::ranges::find_if_not(origins, is_found); lost != origins.end()) {
      restored.fault =
          Format("is no rounding of {} in {} of its {} rows, from row {} on", origin.name(),
                 count - std::ranges::count_if(origins, is_found), count, lost - origins.begin());
    }
    const auto breaks_order = [](const Nearest& a, const Nearest& b) {
      return a.rows == b.rows && b.row != a.row + 1;
    };
    restored.is_in_order = std::ranges::adjacent_find(origins, breaks_order) == origins.end();
    return restored;
  }

 private:
  WeightRow Own(int64_t row) const {
    return decoded_.elements<const float>().subspan(row * length_, length_);
  }

  // Of a weight that has no row of the source's.
  std::string Likeness() {
    Nearest nearest;
    for (const SourceRows& rows : rows_) Search(Own(0), rows, nearest);
    Fit fit;
    if (nearest.rows != nullptr) fit.Add(Own(0), RowOf(nearest));
    const double rest = std::sqrt(fit.noise() * fit.noise() - fit.gain() * fit.gain());
    if (nearest.rows == nullptr || !(2 * rest < 1 + fit.gain()))
      return "is like none of the source's weights";
    return Format("is no rounding of {}, but about {:.3g} times it", nearest.rows->weight->name(),
                  1 + fit.gain());
  }

  // It lasts until the next call.
  WeightRow RowOf(const Nearest& place) {
    const float* x = place.rows->start(place.row);
    if (place.rows->column_step == 1) return {x, static_cast<size_t>(length_)};
    for (int64_t i = 0; i < length_; ++i) column_[i] = x[i * place.rows->column_step];
    return column_;
  }

  bool IsRoundingOf(int64_t row, WeightRow given) const {
    if (type_ == nullptr) {
      const auto unit = static_cast<float>(format_.unit_roundoff());
      const auto least = static_cast<float>(format_.least_normal());
      return std::ranges::equal(Own(row), given, [=](float a, float b) {
        return a == b || std::abs(a - b) <= unit * std::max(std::abs(b), least);
      });
    }
    for (int64_t first = 0; first < length_; first += type_->size) {
      const WeightRow block = given.subspan(first, type_->size);
      const float largest = LargestOf(block);
      for (int64_t i = 0; i < type_->size; i += kGroup) {
        // Two groups may share a scale.
        const float near = LargestOf(block.subspan(i / (2 * kGroup) * 2 * kGroup, 2 * kGroup));
        // A quantizer may clip, and a group's scale has few bits beside that of its block.
        const float clipped = 0.6F * near + largest / 15;
        if (!AreNearestCodes(row * length_ + first + i, block.subspan(i, kGroup), clipped))
          return false;
      }
    }
    return true;
  }

  // However a quantizer picks its scales, it then takes the nearest code.
  bool AreNearestCodes(int64_t first, WeightRow given, float most_clipped) const {
    const float scale = blocks_.scales.data<const float>()[first / kGroup];
    const int64_t offsets = blocks_.offsets.size();
    const float offset =
        offsets > 0 ? blocks_.offsets.data<const float>()[first / (decoded_.size() / offsets)] : 0;
    const auto [low, high] = std::minmax({offset + scale * static_cast<float>(type_->lowest),
                                          offset + scale * static_cast<float>(type_->highest)});
    // It may have gone by a scale that it had not yet rounded to f16.
    const float least = 0x1p-24F * static_cast<float>(type_->highest - type_->lowest);
    const float reach = std::abs(scale) * static_cast<float>(type_->gap) / 2 +
                        0x1p-10F * (high - low + std::abs(offset)) + least;
    for (const float* own = decoded_.data<const float>() + first; const float x : given) {
      const float inside = std::clamp(x, low, high);
      const float error = std::abs(*own++ - inside);
      // The converter may have written bf16 first.
      const bool is_near =
          error <= reach || error <= reach + std::abs(x - RoundTo(DType::kBF16, x));
      if (!is_near || !(std::abs(x - inside) <= most_clipped + least)) return false;
    }
    return true;
  }

  // With an importance matrix, a quantizer fits a scale to the columns that matter once it has
  // chosen the codes. Those still keep the source's order.
  bool IsRefitOf(int64_t row, WeightRow given) const {
    const WeightRow own = Own(row);
    for (int64_t i = 0; i < length_; ++i) {
      for (int64_t k = i / kGroup * kGroup; k < i; ++k) {
        const float apart = given[i] - given[k];
        if ((own[i] - own[k]) * apart < 0 && std::abs(apart) > 0x1p-7F * std::abs(given[i]))
          return false;
      }
    }
    for (int64_t first = 0; first < length_; first += type_->size) {
      const bool is_blank = LargestOf(own.subspan(first, type_->size)) == 0;
      if (is_blank && LargestOf(given.subspan(first, type_->size)) > 0x1p-14F) return false;
    }
    constexpr double kMostNoise = 0.6;
    Fit fit;
    fit.Add(own, given);
    return fit.noise() <= kMostNoise;
  }

  // Fitted scales shrink a weight by about the square of its noise, and never stretch it.
  bool KeepsItsSize() {
    Fit fit;
    for (int64_t row = 0; row < std::ssize(origins_); ++row) {
      if (origins_[row].rows != nullptr) fit.Add(Own(row), RowOf(origins_[row]));
    }
    const double square = fit.noise() * fit.noise();
    return std::abs(fit.gain() + square) <= 1.5 * square + fit.noise() / 25;
  }

  bool Take(int64_t row, const Nearest& place) {
    if (place.rows == nullptr || place.row < 0 || place.row >= place.rows->count) return false;
    const WeightRow given = RowOf(place);
    const bool fits =
        IsRoundingOf(row, given) || (has_importances_ && type_ != nullptr && IsRefitOf(row, given));
    if (fits) origins_[row] = place;
    return fits;
  }

  // Finds that row, and then the rest beside it: in the same order, or in any.
  bool Follow(int64_t first, const std::vector<SourceRows>& candidates) {
    constexpr int kMostMisses = 16;
    Nearest start;
    for (const SourceRows& rows : candidates) Search(Own(first), rows, start);
    if (!Take(first, start)) return false;
    for (int64_t row = 0, misses = 0; row < std::ssize(origins_); ++row) {
      if (origins_[row].rows != nullptr || Take(row, {start.rows, start.row + row - first})) {
        misses = 0;
        continue;
      }
      if (misses == kMostMisses) continue;
      Nearest other;
      Search(Own(row), *start.rows, other);
      misses = Take(row, other) ? 0 : misses + 1;
    }
    return true;
  }

  Tensor Values(const Weight& origin) {
    bool is_whole = origin.data.size() == decoded_.size();
    for (int64_t row = 0; const Nearest& place : origins_) {
      is_whole = is_whole && place.rows != nullptr && place.rows->weight == &origin &&
                 place.rows->column_step == 1 && place.row == row++;
    }
    if (is_whole) return origin.data;
    Tensor values = decoded_.Clone();
    for (int64_t row = 0; row < std::ssize(origins_); ++row) {
      if (origins_[row].rows != nullptr)
        std::ranges::copy(RowOf(origins_[row]), values.data<float>() + row * length_);
    }
    return values;
  }

  bool has_importances_;
  const ggml::BlockType* type_;
  FloatFormat format_;
  int64_t length_;
  Tensor decoded_;
  reference::ScaledCodes blocks_;
  std::vector<Nearest> origins_;  // Of each row.
  std::vector<float> column_;
  std::vector<SourceRows> rows_;
  std::vector<SourceRows> columns_;
};

}  // namespace

RestoredWeight Restore(const GgmlTensor& weight, const Program& source, bool has_importances) {
  return Restorer(weight, source, has_importances).Run();
}

Tensor WidenedRoot(const GgmlTensor& root) {
  Tensor x = ContentsOf(root, root.before);
  if (const ggml::BlockType* type = ggml::FindBlockType(root.type))
    return reference::DecodeBlocks(*type, x);
  if (x.dtype() == DType::kF32) return x;
  Tensor wide(DType::kF32, x.shape());
  VisitDType(x.dtype(), [&]<typename T> {
    std::ranges::transform(x.elements<T>(), wide.data<float>(),
                           [](T y) { return static_cast<float>(ToDouble(y)); });
  });
  return wide;
}

}  // namespace difftest::harness
