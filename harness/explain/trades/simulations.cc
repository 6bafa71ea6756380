#include "harness/explain/trades/simulations.h"

#include <algorithm>
#include <cmath>

#include "reference/traits.h"

namespace difftest::harness {
namespace {

Change Rounding(DType format) {
  return [=](Editor& e, Ref x) {
    const double largest = RangeOf(format).highest;
    return e.Cast(e.Cast(e("clamp", {x, -largest, largest}), format), e.DTypeOf(x));
  };
}

double ShareOf(const Changes& changes, Probe& probe) {
  constexpr double kLeastShare = 0.12;
  constexpr double kByChance = 12;  // Times the share of one element.
  constexpr double kMatch = 0.999;
  const std::optional<Effect> effect = changes.empty() ? std::nullopt : probe.EffectOf(changes);
  if (!effect || Dot(*effect, probe.errors()) <= 0) return 0;
  const double share = SharedPart(*effect, probe.errors());
  const double sizes = std::sqrt(probe.energy() / Dot(*effect, *effect));
  const double least = kLeastShare + kByChance / static_cast<double>(effect->size());
  // A few elements tell something only if they match.
  if (least > kMatch) return share > kMatch && std::abs(sizes - 1) < 0.02 ? share : 0;
  return share >= least && sizes > 0.4 && sizes < 3 ? share : 0;
}

size_t FirstFactorOf(const Region& region, size_t step) {
  return region.Is(step, "addmm baddbmm") ? 1 : 0;
}

double ShareOfInputs(const Change& narrow, Probe& probe) {
  const Region& region = probe.region();
  Changes changes;
  for (size_t step = 0; step < region.size(); ++step) {
    if (!HasTrait(region.step(step).op, reference::Trait::kProduct)) continue;
    changes.emplace_back(region.step(step).results[0], [&, step](Editor& e, Ref y) {
      return e.Again(step, y, [&](Step& copy) {
        for (const size_t i : {FirstFactorOf(region, step), FirstFactorOf(region, step) + 1}) {
          auto* x = std::get_if<Ref>(&copy.arguments[i].value);
          if (x != nullptr && IsFloat(e.DTypeOf(*x))) *x = narrow(e, *x);
        }
      });
    });
  }
  return ShareOf(changes, probe);
}

// What is rounded to `format` after each block: the sum so far, or the block's own.
enum class Rounded : uint8_t { kSum, kPart };

Change InBlocks(const Region& region, size_t step, int64_t block, int64_t terms, DType format,
                Rounded rounded) {
  const Refs reads = region.step(step).Reads();
  const size_t first = FirstFactorOf(region, step);
  const bool is_linear = region.Is(step, "linear");
  return [=](Editor& e, Ref y) {
    const Ref b = is_linear ? e("t", {reads[1]}) : reads[first + 1];
    Ref sum = e.Constant(Tensor::Full(format, {}, 0));
    for (int64_t start = 0; start < terms; start += block) {
      const Ref left = e("slice.Tensor", {reads[first], int64_t{-1}, start, start + block});
      const Ref right = e("slice.Tensor", {b, int64_t{-2}, start, start + block});
      const Ref part = e("matmul", {left, right});
      sum = rounded == Rounded::kSum
                ? e.Cast(e("add.Tensor", {part, sum}), format)
                : e("add.Tensor", {e.Cast(e.Cast(part, format), DType::kF32), sum});
    }
    const Ref product = e.Cast(sum, e.DTypeOf(y));
    return reads.size() == 2 ? product : e("add.Tensor", {product, reads[is_linear ? 2 : 0]});
  };
}

double ShareOfBlocks(const std::function<int64_t(int64_t)>& block_of, DType format, Rounded rounded,
                     Probe& probe) {
  constexpr int64_t kMostBlocks = 512;
  const Region& region = probe.region();
  Changes changes;
  for (size_t step = 0; step < region.size(); ++step) {
    if (!region.Is(step, "addmm bmm linear matmul mm")) continue;
    const int64_t terms =
        region.ShapeOf(region.step(step).Reads()[FirstFactorOf(region, step)]).back();
    const int64_t block = block_of(terms);
    if (terms > block && terms <= block * kMostBlocks)
      changes.emplace_back(region.step(step).results[0],
                           InBlocks(region, step, block, terms, format, rounded));
  }
  return ShareOf(changes, probe);
}

}  // namespace

double ShareOfRoundedInputs(DType format, Probe& probe) {
  return ShareOfInputs(Rounding(format), probe);
}

double ShareOfCutInputs(int fraction_bits, double bias, Probe& probe) {
  const int64_t last = int64_t{1} << (23 - fraction_bits);
  const Change cut = [&](Editor& e, Ref x) {
    Ref bits =
        e("view.dtype", {e("contiguous", {e.Cast(x, DType::kF32)}), ScalarTypeCode(DType::kI32)});
    bits = e("add.Scalar", {bits, static_cast<int64_t>(bias * static_cast<double>(last))});
    bits = e("bitwise_and.Scalar", {bits, -last});
    return e.Cast(e("view.dtype", {bits, ScalarTypeCode(DType::kF32)}), e.DTypeOf(x));
  };
  return ShareOfInputs(cut, probe);
}

double ShareOfStorage(DType format, Probe& probe) {
  const Region& region = probe.region();
  Changes given;
  Changes all;
  for (const Ref x : region.Values()) {
    const std::optional<size_t> producer = region.producers[x.index];
    if (!IsFloat(region[x].dtype()) || (producer && !region.Computes(*producer))) continue;
    all.emplace_back(x, Rounding(format));
    if (!producer) given.push_back(all.back());
  }
  return std::max(ShareOf(given, probe), ShareOf(all, probe));
}

double ShareOfAccumulator(DType format, Probe& probe) {
  constexpr int64_t kLargestBlock = 256;
  for (int64_t block = kLargestBlock; block >= 1; block /= 2) {
    if (const double share =
            ShareOfBlocks([=](int64_t) { return block; }, format, Rounded::kSum, probe);
        share > 0)
      return share;
  }
  return 0;
}

double ShareOfNarrowParts(DType format, Probe& probe) {
  constexpr int64_t kLeastPart = 64;
  for (const int64_t parts : {2, 4, 8, 16, 3, 6}) {
    const auto block = [=](int64_t terms) {
      return std::max((terms + parts - 1) / parts, kLeastPart);
    };
    for (const Rounded rounded : {Rounded::kSum, Rounded::kPart}) {
      if (const double share = ShareOfBlocks(block, format, rounded, probe); share > 0)
        return share;
    }
  }
  return 0;
}

}  // namespace difftest::harness
