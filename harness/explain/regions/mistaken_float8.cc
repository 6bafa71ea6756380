// Float8 codes are taken for another format's, or a cast to them rounds or overflows otherwise.

#include "harness/explain/float8_formats.h"
#include "harness/explain/regions/mistakes.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

Ref Viewed(Editor& e, Ref x, DType dtype) { return e("view.dtype", {x, ScalarTypeCode(dtype)}); }

void AddOtherFormats(MistakeList& list, Ref codes) {
  const DType own = list.region()[codes].dtype();
  // All of a kernel's operands are often misread alike.
  Place place = list.At(codes);
  place.kin = Name(own);
  for (const DType other : FormatsMistakenFor(own)) {
    list.Add(place, "format", Rarity::kCommon,
             Format("@ is read as {}, not as {}", Name(other), Name(own)),
             {{codes, [=](Editor& e, Ref x) { return Viewed(e, x, other); }}});
  }
}

class CastMistakes {
 public:
  CastMistakes(MistakeList& list, size_t step)
      : list_(&list),
        step_(step),
        codes_(list.region().step(step).results[0]),
        source_(list.region().step(step).Reads()[0]),
        dtype_(list.region()[codes_].dtype()) {
    const Region& region = list.region();
    // A reference saturates by a clamp before the cast.
    for (std::optional<size_t> i; (i = region.producers[region.Behind(source_).index]) &&
                                  region.Is(*i, "clamp clamp_max clamp_min");)
      source_ = region.step(*i).Reads()[0];
  }

  void AddOfRange() const {
    const FloatFormat format = FormatOf(dtype_);
    const double end = format.largest() + format.HalfUlp(format.largest());
    Add("overflow", Format("@ does not saturate: past ±{} it overflows", format.largest()),
        [=, dtype = dtype_](Editor& e, Ref x) {
          if (format.has_infinity()) return e.Cast(x, dtype);
          return e.Cast(
              e("masked_fill.Scalar", {x, e("gt.Scalar", {e("abs", {x}), end}), double{NAN}}),
              dtype);
        });
    for (const double limit : UsualLimitsOf(dtype_)) {
      Add("saturation", Format("@ saturates at ±{}", limit),
          [limit, dtype = dtype_](Editor& e, Ref x) { return Saturated(e, x, limit, dtype); });
    }
  }

  void AddOfRounding() const {
    const DType dtype = dtype_;
    const double largest = FormatOf(dtype).largest();
    Add("rounding", "@ truncates toward zero", [=](Editor& e, Ref x) {
      const Ref nearest = Saturated(e, x, largest, dtype);
      const Ref went_up = e("gt.Tensor", {e("abs", {e.Cast(nearest, DType::kF32)}), e("abs", {x})});
      return Viewed(
          e, e("sub.Tensor", {Viewed(e, nearest, DType::kU8), e.Cast(went_up, DType::kU8)}), dtype);
    });
    // A mask on the bits of an f32 leaves the subnormal codes to be rounded.
    Add(
        "rounding", "@ truncates toward zero",
        [=](Editor& e, Ref x) {
          const int64_t last = int64_t{1}
                               << (formats::kF32.fraction_bits - FormatOf(dtype).fraction_bits);
          const Ref bits =
              e("bitwise_and.Scalar", {Viewed(e, e("contiguous", {x}), DType::kI32), -last});
          return Saturated(e, Viewed(e, bits, DType::kF32), largest, dtype);
        },
        "masked");
    Add("rounding", "@ flushes subnormal codes to 0", [=](Editor& e, Ref x) {
      const Ref is_tiny = e("lt.Scalar", {e("abs", {x}), FormatOf(dtype).least_normal()});
      return Saturated(e, e("masked_fill.Scalar", {x, is_tiny, 0.0}), largest, dtype);
    });
    Add("skipped", "@ is skipped, so its values are not rounded",
        [=](Editor& e, Ref x) { return e("clamp", {x, -largest, largest}); });
    for (const DType other : FormatsMistakenFor(dtype)) {
      const double limit = FormatOf(other).largest();
      Add("format", Format("@ writes the codes of {}, not of {}", Name(other), Name(dtype)),
          [=](Editor& e, Ref x) { return Viewed(e, Saturated(e, x, limit, other), dtype); });
      Add("format", Format("@ rounds to {}, not to {}", Name(other), Name(dtype)),
          [=](Editor& e, Ref x) { return e.Cast(Saturated(e, x, limit, other), dtype); });
    }
  }

 private:
  static Ref Saturated(Editor& e, Ref x, double limit, DType dtype) {
    return e.Cast(e("clamp", {x, -limit, limit}), dtype);
  }

  void Add(const char* kind, const std::string& text, const Change& cast,
           const char* form = "") const {
    const Place place = {Format("the cast to {}", Name(dtype_)), step_,
                         Format("{} {}", Name(dtype_), form)};
    list_->Add(place, kind, Rarity::kCommon, text,
               {{codes_, [cast, source = source_](Editor& e, Ref) {
                   return cast(e, e.Cast(source, DType::kF32));
                 }}});
  }

  MistakeList* list_;
  size_t step_;
  Ref codes_;
  Ref source_;
  DType dtype_;
};

}  // namespace

void AddFloat8Mistakes(MistakeList& list) {
  const Region& region = list.region();
  for (const Ref x : region.Values()) {
    if (FormatsMistakenFor(region[x].dtype()).empty()) continue;
    const std::optional<size_t> step = region.producers[x.index];
    if (!step) AddOtherFormats(list, x);
    if (!step || !region.Is(*step, "_to_copy to") ||
        IsFloat8(region[region.step(*step).Reads()[0]].dtype()))
      continue;
    const CastMistakes mistakes(list, *step);
    mistakes.AddOfRange();
    mistakes.AddOfRounding();
  }
}

}  // namespace difftest::harness
