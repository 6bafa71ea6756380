// A softmax sees other keys than it should, or goes wrong between the tiles of its row.

#include <algorithm>

#include "harness/base/text.h"
#include "harness/explain/regions/mistakes.h"
#include "ir/format.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

constexpr int64_t kLast = -1;

class SoftmaxMistakes {
 public:
  SoftmaxMistakes(MistakeList& list, size_t step, size_t axis)
      : list_(&list),
        step_(step),
        axis_(axis),
        scores_(list.region().step(step).Reads()[0]),
        shape_(list.region().ShapeOf(scores_)),
        size_(shape_[axis]) {
    const Region& region = list.region();
    const auto is_product = [&](size_t user) {
      return HasTrait(region.step(user).op, reference::Trait::kProduct) || region.Is(user, "div");
    };
    is_attention_ = std::ranges::any_of(region.UsersOf(region.step(step).results[0]), is_product);
  }

  void AddDropped() const {
    for (const bool at_end : {true, false}) {
      Fit(
          "dropped-keys", at_end ? Rarity::kCommon : Rarity::kPlain, CountAmong(size_),
          [at_end, size = size_,
           noun = is_attention_ ? "keys" : "elements of the softmax"](double count) {
            return Format("the {} {} of {} {} are dropped", at_end ? "last" : "first", count, size,
                          noun);
          },
          [at_end, *this](double count) {
            return Hiding(FlagsAlong(shape_, axis_, [&](int64_t i) {
              return static_cast<double>(at_end ? size_ - 1 - i : i) < count;
            }));
          });
    }
  }

  // A tile that reaches past the row's end reads zeros there.
  void AddUnmaskedPadding() const {
    Unknown count = {Unknown::Kind::kWhole, 0, {}, 1, 4096};
    for (const int64_t tile : {64, 128, 8, 16, 32, 256, 512, 1024})
      count.guesses.push_back(static_cast<double>(tile - size_ % tile));
    count.guesses.push_back(1);
    Fit(
        "unmasked-keys", Rarity::kCommon, count,
        [size = size_, noun = is_attention_ ? "more key" : "more element"](double more) {
          return Format("padding is not masked: the softmax has {} after its {}, with a score of 0",
                        Count(std::llround(more), noun), size);
        },
        [*this](double more) -> Changes {
          const Region& region = list_->region();
          const Ref y = region.step(step_).results[0];
          const bool keeps_axis = region.ShapeOf(y) == shape_;
          return {{y, [=, *this](Editor& e, Ref) {
                     const Ref longer = e.Again(step_, y, [&](Step& copy) {
                       copy.arguments[0].value =
                           e("constant_pad_nd", {scores_, Ints{0, 1}, std::log(more)});
                     });
                     return keeps_axis ? e("narrow", {longer, kLast, int64_t{0}, size_}) : longer;
                   }}};
        });
  }

  void AddUnwantedMasks() const {
    if (!is_attention_ || shape_.size() < 2) return;
    const int64_t rows = shape_.end()[-2];
    const auto hiding = [*this, rows](int64_t least, int64_t most) {
      const Tensor hidden(DType::kBool, {rows, size_});
      for (int64_t i = 0; i < hidden.size(); ++i) {
        const int64_t diagonal = i % size_ - i / size_;
        hidden.Set(i, diagonal < least || diagonal > most ? 1 : 0);
      }
      return Hiding(hidden);
    };
    const Place place = list_->At(step_);
    list_->Add(place, "mask", Rarity::kPlain, "a causal mask is applied from the first key",
               hiding(-rows, 0));
    if (rows != size_)
      list_->Add(place, "mask", Rarity::kPlain, "a causal mask is applied",
                 hiding(-rows, size_ - rows));
  }

  // An online softmax goes through its row tile by tile, with the largest score so far.
  void AddMissedRescales() const {
    const auto add = [&](const char* text, Rarity rarity,
                         const std::function<Ref(Editor&, Ref, Ref)>& weights) {
      Fit(
          "missed-rescale", rarity, TileWithin(size_),
          [text](double tile) { return Format("{}, in tiles of {}", text, tile); },
          [weights, *this](double tile) { return InTiles(std::llround(tile), weights); });
    };
    const auto total = [](Editor& e, Ref x) {
      return e("sum.dim_IntList", {x, Ints{-2, -1}, true});
    };
    const auto stale = [](Editor& e, Ref scores, Ref so_far) {
      return e("exp", {e("sub.Tensor", {scores, so_far})});
    };
    const auto fresh = [=](Editor& e, Ref scores) {
      return stale(e, scores, e("amax", {scores, Ints{-2, -1}, true}));
    };
    add("the weighted sum is not rescaled when the running maximum rises", Rarity::kCommon,
        [=](Editor& e, Ref scores, Ref so_far) {
          return e("div.Tensor", {stale(e, scores, so_far), total(e, fresh(e, scores))});
        });
    add("the softmax's sum is not rescaled when the running maximum rises", Rarity::kCommon,
        [=](Editor& e, Ref scores, Ref so_far) {
          return e("div.Tensor", {fresh(e, scores), total(e, stale(e, scores, so_far))});
        });
    add("nothing is rescaled when the running maximum rises", Rarity::kCommon,
        [=](Editor& e, Ref scores, Ref so_far) {
          const Ref terms = stale(e, scores, so_far);
          return e("div.Tensor", {terms, total(e, terms)});
        });
    add("each part keeps its own maximum, and is not rescaled", Rarity::kPlain,
        [=](Editor& e, Ref scores, Ref) {
          const Ref terms = stale(e, scores, TopOfTiles(e, scores));
          return e("div.Tensor", {terms, total(e, terms)});
        });
    const auto apart = [](Editor& e, Ref scores) { return e("_safe_softmax", {scores, kLast}); };
    add("each part is normalized on its own", Rarity::kPlain,
        [=](Editor& e, Ref scores, Ref) { return apart(e, scores); });
    add("the parts are averaged, and not weighted by their sums", Rarity::kPlain,
        [=](Editor& e, Ref scores, Ref) {
          const Ref terms = apart(e, scores);
          return e("div.Tensor", {terms, total(e, terms)});
        });
  }

  void AddNaive() const {
    for (const DType dtype : {DType::kF32, DType::kF16}) {
      if (list_->region().Is(step_, "log_softmax _log_softmax")) {
        list_->Add(list_->At(step_), "overflow", Rarity::kPlain,
                   Format("@ is the log of a softmax, which underflows in {}", Name(dtype)),
                   list_->Instead(step_, [dtype, *this](Editor& e) {
                     const Ref shares =
                         e.Cast(e("softmax.int", {scores_, static_cast<int64_t>(axis_)}), dtype);
                     return e("log", {e.Cast(shares, DType::kF32)});
                   }));
      }
      list_->Add(
          list_->At(step_), "overflow", Rarity::kPlain,
          Format("the softmax does not subtract its maximum, so exp leaves the range of {}",
                 Name(dtype)),
          list_->Instead(step_, [dtype, *this](Editor& e) {
            const Ref terms = e.Cast(e.Cast(e("exp", {scores_}), dtype), DType::kF32);
            const Ref sum = e("sum.dim_IntList", {terms, Ints{static_cast<int64_t>(axis_)}, true});
            const Region& region = list_->region();
            if (region.Is(step_, "logsumexp"))
              return e("reshape", {e("log", {sum}), region.ShapeOf(region.step(step_).results[0])});
            return region.Is(step_, "log_softmax _log_softmax")
                       ? e("sub.Tensor", {scores_, e("log", {sum})})
                       : e("div.Tensor", {terms, sum});
          }));
    }
  }

 private:
  // That of a tile that is all masked is still a number.
  static Ref TopOfTiles(Editor& e, Ref tiles) {
    return e("clamp_min", {e("amax", {tiles, Ints{kLast}, true}), -1e4});
  }

  void Fit(const char* kind, Rarity rarity, const Unknown& number,
           std::function<std::string(double)> wording,
           std::function<Changes(double)> changes) const {
    list_->Add({list_->At(step_), kind, rarity, number, std::move(wording), std::move(changes)});
  }

  Changes Hiding(const Tensor& is_hidden) const {
    return list_->Reading(step_, 0, [=](Editor& e, Ref x) {
      return e("masked_fill.Scalar", {x, e.Constant(is_hidden), -HUGE_VAL});
    });
  }

  // `weights` gets the scores by tile, and the running maximum at each.
  Changes InTiles(int64_t tile, const std::function<Ref(Editor&, Ref, Ref)>& weights) const {
    return list_->Instead(step_, [=, *this](Editor& e) {
      const int64_t tiles = (size_ + tile - 1) / tile;
      const Ref padded = e("constant_pad_nd", {e.Cast(scores_, DType::kF32),
                                               Ints{0, tiles * tile - size_}, -HUGE_VAL});
      const Ref scores = e("unflatten.int", {padded, kLast, Ints{tiles, tile}});
      const Tensor is_later(DType::kBool, {tiles, tiles});
      for (int64_t i = 0; i < is_later.size(); ++i) is_later.Set(i, i % tiles > i / tiles ? 1 : 0);
      const Ref tops = e("transpose.int", {TopOfTiles(e, scores), int64_t{-2}, kLast});
      const Ref so_far =
          TopOfTiles(e, e("where.ScalarSelf", {e.Constant(is_later), -HUGE_VAL, tops}));
      return e("narrow", {e("flatten.using_ints", {weights(e, scores, so_far), int64_t{-2}}), kLast,
                          int64_t{0}, size_});
    });
  }

  MistakeList* list_;
  size_t step_;
  size_t axis_;
  Ref scores_;
  Shape shape_;
  int64_t size_;
  bool is_attention_ = false;
};

// The axis along which an `exp` is summed, as in a softmax that is written out.
std::optional<size_t> SummedAxis(const Region& region, size_t step) {
  for (const size_t reader : region.readers[region.step(step).results[0].index]) {
    if (region.Is(reader, "sum")) return AxisOf(region, reader);
  }
  return std::nullopt;
}

}  // namespace

void AddSoftmaxMistakes(MistakeList& list) {
  const Region& region = list.region();
  for (size_t step = 0; step < region.size(); ++step) {
    const bool is_plain = region.Is(step, "softmax _softmax _safe_softmax");
    const bool is_whole = is_plain || region.Is(step, "log_softmax _log_softmax logsumexp");
    if (!is_whole && !region.Is(step, "exp")) continue;
    const std::optional<size_t> axis = is_whole ? AxisOf(region, step) : SummedAxis(region, step);
    if (!axis) continue;
    const SoftmaxMistakes mistakes(list, step, *axis);
    mistakes.AddDropped();
    if (is_whole) mistakes.AddNaive();
    if (*axis + 1 != region.ShapeOf(region.step(step).Reads()[0]).size()) continue;
    mistakes.AddUnwantedMasks();
    if (is_whole) mistakes.AddUnmaskedPadding();
    if (is_plain) mistakes.AddMissedRescales();
  }
}

}  // namespace difftest::harness
