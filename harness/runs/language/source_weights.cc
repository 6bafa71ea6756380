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
  Restorer(const GgmlTensor& weight, const Program& source)
      : type_(ggml::FindBlockType(weight.type)),
        format_(FormatOf(ggml::DTypeNamed(weight.type).value_or(DType::kF32))),
        length_(weight.sizes[0]),
        decoded_(WidenedRoot(weight)),
        origins_(decoded_.size() / length_),
        column_(length_) {
    for (const Weight& own : source.weights) {
      if (own.dtype != DType::kF32 || own.shape.empty()) continue;
      if (own.shape.back() == length_)
        rows_.push_back({&own, own.data.size() / length_, length_, 1});
      if (own.shape.size() == 2 && own.shape[0] == length_)
        columns_.push_back({&own, own.shape[1], 1, own.shape[1]});
    }
  }

  RestoredWeight Run() {
    constexpr int kMostMisses = 4;
    for (int64_t row = 0, misses = 0; row < std::ssize(origins_) && misses < kMostMisses; ++row) {
      if (origins_[row].rows == nullptr && !IsBlank(row) && !Follow(row, rows_) &&
          !Follow(row, columns_))
        ++misses;
    }
    const auto found =
        std::ranges::find_if(origins_, [](const Nearest& x) { return x.rows != nullptr; });
    if (found == origins_.end()) return {decoded_, "", "is like none of the source's weights"};
    const Weight& origin = *found->rows->weight;
    // A quantizer that fits its scales shrinks the values by about the square of its noise.
    const double noise = std::sqrt(errors_ / squares_);
    const double gain = products_ / squares_;
    if (std::abs(gain) >
        2 * noise * noise + 6 * noise * std::sqrt(fourths_) / squares_ + format_.unit_roundoff())
      return {decoded_, origin.name(), Format("is {:.4g} times {}", 1 + gain, origin.name())};
    RestoredWeight restored = {Values(origin), origin.name()};
    for (int64_t row = 0; row < std::ssize(origins_) && restored.fault.empty(); ++row) {
      if (origins_[row].rows == nullptr && !IsBlank(row))
        restored.fault = Format("is not {} at its row {}", origin.name(), row);
    }
    return restored;
  }

 private:
  WeightRow Own(int64_t row) const {
    return decoded_.elements<const float>().subspan(row * length_, length_);
  }

  bool IsBlank(int64_t row) const {
    return std::ranges::all_of(Own(row), [](float x) { return x == 0; });
  }

  // It lasts until the next call.
  WeightRow RowOf(const Nearest& place) {
    const float* x = place.rows->start(place.row);
    if (place.rows->column_step == 1) return {x, static_cast<size_t>(length_)};
    for (int64_t i = 0; i < length_; ++i) column_[i] = x[i * place.rows->column_step];
    return column_;
  }

  bool IsRoundingOf(WeightRow own, WeightRow given) const {
    if (type_ == nullptr) {
      const auto unit = static_cast<float>(format_.unit_roundoff());
      const auto least = static_cast<float>(format_.least_normal());
      return std::ranges::equal(own, given, [=](float a, float b) {
        return a == b || std::abs(a - b) <= unit * std::max(std::abs(b), least);
      });
    }
    // A quantizer may clip a little, and a scale in f16 cannot be as small as it likes.
    constexpr float kMostSteps = 2;
    constexpr double kMostStepsInMean = 0.6;
    constexpr float kLeastStep = 0x1p-17F;
    double errors = 0;
    double steps = 0;
    for (int64_t first = 0; first < length_; first += type_->size) {
      float largest = 0;
      float worst = 0;
      for (int64_t i = first; i < first + type_->size; ++i) {
        largest = std::max(largest, std::abs(given[i]));
        worst = std::max(worst, std::abs(own[i] - given[i]));
        errors += (own[i] - given[i]) * (own[i] - given[i]);
      }
      const float step = std::max(largest / static_cast<float>(1 << (type_->bits - 1)), kLeastStep);
      if (worst > kMostSteps * step) return false;
      steps += step * step * static_cast<double>(type_->size);
    }
    return errors <= kMostStepsInMean * kMostStepsInMean * steps;
  }

  bool Take(int64_t row, const Nearest& place) {
    if (place.rows == nullptr || place.row < 0 || place.row >= place.rows->count) return false;
    const WeightRow own = Own(row);
    const WeightRow given = RowOf(place);
    if (!IsRoundingOf(own, given)) return false;
    origins_[row] = place;
    for (int64_t i = 0; i < length_; ++i) {
      const double x = given[i];
      const double error = own[i] - x;
      squares_ += x * x;
      fourths_ += x * x * x * x;
      errors_ += error * error;
      products_ += error * x;
    }
    return true;
  }

  // Finds that row, and then the rest beside it: in the same order, or in any.
  bool Follow(int64_t first, const std::vector<SourceRows>& candidates) {
    constexpr int kMostMisses = 16;
    Nearest start;
    for (const SourceRows& rows : candidates) Search(Own(first), rows, start);
    if (!Take(first, start)) return false;
    for (int64_t row = first + 1, misses = 0; row < std::ssize(origins_); ++row) {
      if (origins_[row].rows != nullptr || Take(row, {start.rows, start.row + row - first}) ||
          misses == kMostMisses)
        continue;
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

  const ggml::BlockType* type_;
  FloatFormat format_;
  int64_t length_;
  Tensor decoded_;
  std::vector<Nearest> origins_;  // Of each row.
  std::vector<float> column_;
  std::vector<SourceRows> rows_;
  std::vector<SourceRows> columns_;
  // Over the rows that are found: of the source's elements, of their errors, and of both.
  double squares_ = 0;
  double fourths_ = 0;
  double errors_ = 0;
  double products_ = 0;
};

}  // namespace

RestoredWeight Restore(const GgmlTensor& weight, const Program& source) {
  return Restorer(weight, source).Run();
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
