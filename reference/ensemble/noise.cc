#include "reference/ensemble/noise.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>

#include "reference/bounds/elements.h"
#include "reference/bounds/likely.h"
#include "reference/bounds/sum.h"
#include "reference/interpreter/tensors.h"
#include "reference/wide_vectors.h"

namespace difftest::reference {
namespace {

constexpr int64_t kBlock = 1024;

template <typename T>
using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// Without the last bits, in which sums of the same terms differ.
inline uint32_t KeyOf(double value) {
  const uint64_t bits = std::bit_cast<uint64_t>(std::abs(value)) >> 8;
  return static_cast<uint32_t>(bits ^ bits >> 28);
}

inline uint32_t KeyOf(float value) { return std::bit_cast<uint32_t>(value); }

// The same for values that an engine would round to one number.
inline uint32_t CoarseKeyOf(double value) { return (KeyOf(static_cast<float>(value)) + 0x80) >> 8; }

inline uint32_t Hash(uint32_t key, uint32_t seed) {
  uint32_t bits = (key ^ seed) * 0x9E3779B1;
  bits = (bits ^ bits >> 15) * 0x85EBCA77;
  return bits ^ bits >> 13;
}

// Whether it has so few digits that an engine is likely to compute it exactly.
inline bool IsShort(double value) {
  constexpr int kDigits = 16;
  return std::bit_cast<uint64_t>(value) << (11 + kDigits) == 0;
}

// Mean 0, variance 1.
double Centered(Random& random) { return (2 * random.Uniform() - 1) * std::numbers::sqrt3; }

// Calls `change(begin, count, run, from, to)` for each block of each run, and puts what that writes
// in their place. What a block's runs have in common stays in the cache.
template <typename T, typename Change>
void ForEachBlock(Runs& runs, size_t count, const Change& change) {
  Runs changed;
  for (size_t run = 0; run < count; ++run) {
    const at::Tensor& x = runs.In(run);
    const bool is_own = runs.varies() && x.use_count() == 1 && x.storage().use_count() == 1;
    changed.push_back(is_own ? x : x.new_empty(x.sizes()));
  }
  const int64_t size = runs[0].numel();
  at::parallel_for(0, (size + kBlock - 1) / kBlock, 2, [&](int64_t first, int64_t last) {
    for (int64_t begin = first * kBlock; begin < std::min(last * kBlock, size); begin += kBlock) {
      for (size_t run = 0; run < count; ++run) {
        change(begin, std::min(kBlock, size - begin), run, runs.In(run).const_data_ptr<T>() + begin,
               changed[run].mutable_data_ptr<T>() + begin);
      }
    }
  });
  runs = std::move(changed);
}

// What is drawn for one run of one op.
struct Chance {
  uint32_t seed;
  uint32_t stride;    // Of the key, from place to place. With 0, equal values get equal errors.
  bool spares_short;  // As the first run does, from whose terms the next sum's error is told.
  double cancels;     // A value within so many deviations of zero becomes exactly that.
  double outward;     // How far the op leans away from zero, and how far up.
  double upward;
};

template <typename T>
DIFFTEST_WIDE_VECTORS void Scatter(const T* from, T* to, int64_t first, int64_t count,
                                   const double* value, const double* keys, const double* scatter,
                                   const double* lean, Chance chance) {
  // In a loop of its own, so that the arithmetic below does not wait for each hash.
  std::array<int32_t, kBlock> draws;  // NOLINT(*-member-init)
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t key = KeyOf(keys[i]) + static_cast<uint32_t>(first + i) * chance.stride;
    draws[i] = static_cast<int32_t>(Hash(key, chance.seed));
  }
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const double own = draws[i] * (0x1p-31 * std::numbers::sqrt3);
    const double outward = scatter[i] * own + lean[i] * chance.outward;
    const double moved = from[i] + std::copysign(1.0, value[i]) * outward + lean[i] * chance.upward;
    const double kept = chance.spares_short && IsShort(value[i]) ? from[i] : moved;
    to[i] = static_cast<T>(std::abs(from[i]) < chance.cancels * scatter[i] ? 0 : kept);
  }
}

enum class Rounding : uint8_t { kNone, kNearest, kEitherSide, kTruncated };

template <typename T>
DIFFTEST_WIDE_VECTORS void Round(const T* from, T* to, int64_t count, const Narrowing& narrowing,
                                 Rounding rounding, uint32_t seed) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  constexpr T kWhole = 1 / std::numeric_limits<T>::epsilon();  // From here on all are whole.
  const FloatFormat& format = narrowing.format;
  const auto least = static_cast<T>(format.least_normal());
  const auto digits = static_cast<T>(std::ldexp(1, format.fraction_bits));
  // An engine that rounds overflows, and one that does not may not.
  const T largest = rounding == Rounding::kNearest && narrowing.may_overflow
                        ? static_cast<T>(format.largest())
                        : kInfinity;
  const uint32_t mirrors = rounding == Rounding::kEitherSide ? 1U << 31 : 0;
  const T cut = rounding == Rounding::kTruncated ? 1 : 0;
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const T size = std::abs(from[i]);
    const T power =
        std::bit_cast<T>(std::bit_cast<Bits<T>>(size) & std::bit_cast<Bits<T>>(kInfinity));
    const T binade = power > least ? power : least;
    const T steps = size / binade * digits;
    const T whole = steps + kWhole - kWhole;
    const T nearest = (whole - (whole > steps ? cut : 0)) / digits * binade;
    const bool is_mirrored = (Hash(KeyOf(nearest), seed) & mirrors) != 0;
    const T moved = is_mirrored ? size + (size - nearest) : nearest;
    const T stored = nearest > largest ? kInfinity : moved;
    to[i] = std::copysign(size < kInfinity ? stored : size, from[i]);
  }
}

template <typename Work>
void ForFloatType(const at::Tensor& x, const Work& work) {
  if (x.scalar_type() == at::kFloat) return work.template operator()<float>();
  work.template operator()<double>();
}

// A float becomes NaN, which spreads to all that depends on it. An index takes a neighbour's value,
// which is sure to be valid, and another integer any.
void Unsettle(const at::Tensor& is_free, bool are_indices, Runs& runs, Draw& draw) {
  if (!is_free.any().item<bool>()) return;
  draw.is_unsettled = true;
  Runs unsettled;
  for (size_t run = 0; run < draw.runs; ++run) {
    const at::Tensor& x = runs.In(run);
    const at::Tensor where = is_free.view(x.sizes());
    if (run % 2 == 0) {
      unsettled.push_back(x);
    } else if (x.is_floating_point()) {
      unsettled.push_back(x.masked_fill(where, NAN));
    } else if (are_indices) {
      unsettled.push_back(x.roll(static_cast<int64_t>(run / 2 + 1)).where(where, x));
    } else {
      const at::Tensor any = x.new_full({}, static_cast<int64_t>(draw.random.Next()), at::kLong);
      const bool is_mask = x.scalar_type() == at::kBool;
      unsettled.push_back((is_mask ? x.logical_not() : any.to(x.scalar_type())).where(where, x));
    }
  }
  runs = std::move(unsettled);
}

// A bound that ends in a sum may be wider once that is replayed, as on constant data.
double GrowthOnReplay(const Call& call, const Estimate& own, const at::Tensor& bound) {
  double growth = 1;
  if (!own.replay) return growth;
  for (const int64_t i : SampledElements(call.result().sizes(), bound)) {
    const double ratio = own.replay(i) / bound.const_data_ptr<double>()[i];
    if (std::isfinite(ratio)) growth = std::max(growth, ratio);
  }
  return growth;
}

// Its bound, but 0 for a correctly rounded result of few digits. Noise would take such values off
// the lattice on which the roundings of their sum lean one way.
at::Tensor WithoutExactResults(const Estimate& own, double unit) {
  const at::Tensor y = DenseLike(own.value, own.value);
  const at::Tensor bound = DenseLike(own.error(Tier::kTypical).view(y.sizes()), y);
  return Generate(
      y, [=, e = bound.const_data_ptr<double>(), v = y.const_data_ptr<double>()](int64_t i) {
        return IsShort(v[i]) && e[i] < 1.5 * unit * std::abs(v[i]) ? 0 : e[i];
      });
}

constexpr double kDeviationsPushed = 4;

// How far to push each value of the first run, which is given dense and in fp64.
at::Tensor ReachOf(const Runs& runs, const at::Tensor& first, const Draw& draw) {
  at::Tensor squares = first.new_zeros(first.sizes());
  // Two runs differ by √2 deviations. Those that truncate or are unsettled say nothing of that.
  const size_t count = runs.size() - (draw.has_truncating_run && runs.varies() ? 1 : 0);
  for (size_t run = 1; run < count; ++run)
    squares += (runs[run] - first).square_().nan_to_num_(0, 0);
  return (squares / static_cast<double>(2 * std::max<size_t>(count - 1, 1))).sqrt_() *
         kDeviationsPushed;
}

// Whether it is an error of f32. One of those in a scale moves all ties the same way.
at::Tensor IsFine(const at::Tensor& reach, const at::Tensor& value) {
  return reach <= value.abs() * 0x1p-14;
}

// Each reach, up or down. Values that an engine would round to the same number go the same way,
// but for those that are ranked, which have to pass each other.
at::Tensor Pushes(const at::Tensor& reach, const at::Tensor& value, Jump jump, uint32_t seed) {
  return Generate(value, [=, far = reach.const_data_ptr<double>(),
                          x = value.const_data_ptr<double>()](int64_t i) {
    const uint32_t key = jump == Jump::kRank ? static_cast<uint32_t>(i) : CoarseKeyOf(x[i]);
    return Hash(Hash(key, seed), seed) >> 31 == 0 ? far[i] : -far[i];
  });
}

}  // namespace

Noise NoiseWithin(const at::Tensor& bound, const at::Tensor& value, double unbiased) {
  // An error that is at its bound in every element is then two to three deviations.
  constexpr double kScatter = 0.45;
  constexpr double kLean = 0.35;
  const at::Tensor errors = DenseLike(bound, value);
  const at::Tensor y = DenseLike(value, value);
  return {errors * kScatter, Generate(y, [=, e = errors.const_data_ptr<double>(),
                                          v = y.const_data_ptr<double>()](int64_t i) {
            return kLean * std::fmax(e[i] - unbiased * std::abs(v[i]), 0);
          })};
}

Noise NoiseOf(const Call& call, const Estimate& own) {
  Noise noise;
  if (own.sum) {
    std::tie(noise.scatter, noise.lean) = LikelyError(call, own);
    noise.alike = AlikeElements(call, own);
  } else if (own.error) {
    const at::Tensor bound = WithoutExactResults(own, call.unit());
    if (own.exact_powers) bound.masked_fill_(own.exact_powers->where.view_as(bound), 0);
    const double growth = GrowthOnReplay(call, own, bound);
    noise = NoiseWithin(growth > 1 ? bound * growth : bound, own.value, call.unit());
  }
  noise.is_of_indices = JumpOf(call) == Jump::kRank;
  // In f64 the reruns and the oracle have errors of the same size.
  constexpr double kMarginOfF64 = 4;
  if (noise.scatter.defined() && call.working_type() == DType::kF64)
    return {noise.scatter * kMarginOfF64, (noise.scatter + noise.lean) * kMarginOfF64};
  return noise;
}

void AddNoise(const Noise& noise, const at::Tensor& value, Runs& runs, Draw& draw) {
  if (!noise.scatter.defined()) return;
  Noise finite = noise;
  at::Tensor is_free;
  if (!std::isfinite((noise.scatter.sum() + noise.lean.sum()).item<double>())) {
    is_free = noise.scatter.isinf();
    finite = {noise.scatter.nan_to_num(0, 0, 0), noise.lean.nan_to_num(0, 0, 0)};
  }
  if (runs[0].is_floating_point()) {
    const at::Tensor near = DenseLike(value, value);
    // An engine that adds exactly, as in integers, hits a zero that no noise would.
    constexpr double kCancels = 5;
    const auto are_alike = [&](size_t run) { return noise.alike.defined() && run % 4 == 3; };
    std::vector<Chance> chances;
    for (size_t run = 0; run < draw.runs; ++run) {
      // Sums of the same terms in another order are equal, and yet err differently.
      const uint32_t stride = run % 2 == 0 || are_alike(run) ? 0 : 0x2545F491;
      chances.push_back({static_cast<uint32_t>(draw.random.Next()), stride, run == 0,
                         run == 1 ? kCancels : 0, Centered(draw.random),
                         Centered(draw.random) / 2});
    }
    ForFloatType(runs[0], [&]<typename T> {
      ForEachBlock<T>(runs, draw.runs, [&](int64_t at, int64_t n, size_t run, const T* x, T* y) {
        Scatter(x, y, at, n, near.const_data_ptr<double>() + at,
                (are_alike(run) ? noise.alike : near).const_data_ptr<double>() + at,
                finite.scatter.const_data_ptr<double>() + at,
                finite.lean.const_data_ptr<double>() + at, chances[run]);
      });
    });
  }
  if (is_free.defined()) Unsettle(is_free, noise.is_of_indices, runs, draw);
}

void AddSteps(const at::Tensor& bound, Runs& runs, Draw& draw) {
  const at::Tensor errors = DenseLike(bound, runs[0]);
  const at::Tensor steps = errors.nan_to_num(0, 0).floor().to(at::kLong);
  if (steps.any().item<bool>()) {
    const at::ScalarType type = runs[0].scalar_type();
    const auto range = RangeOf(DTypeOf(runs[0]).value_or(DType::kI64));
    Runs moved;
    for (size_t run = 0; run < draw.runs; ++run) {
      const at::Tensor x = runs.In(run).to(at::kDouble).add(steps, run % 2 == 0 ? 1 : -1);
      moved.push_back(x.clamp(range.lowest, range.highest).to(type));
    }
    runs = std::move(moved);
  }
  Unsettle(errors.isinf(), false, runs, draw);
}

void AddRounding(const Narrowing& narrowing, Runs& runs, Draw& draw) {
  std::vector<std::pair<Rounding, uint32_t>> ways;
  for (size_t run = 0; run < draw.runs; ++run) {
    Rounding rounding = Rounding::kEitherSide;
    if (run % 4 == 0)
      rounding = run > 0 && draw.random.Below(4) == 0 ? Rounding::kNone : Rounding::kNearest;
    if (narrowing.may_truncate && draw.Truncates(run)) rounding = Rounding::kTruncated;
    ways.emplace_back(rounding, static_cast<uint32_t>(draw.random.Next()));
  }
  ForFloatType(runs[0], [&]<typename T> {
    ForEachBlock<T>(runs, draw.runs, [&](int64_t, int64_t n, size_t run, const T* x, T* y) {
      const auto [rounding, seed] = ways[run];
      if (rounding != Rounding::kNone) return Round(x, y, n, narrowing, rounding, seed);
      if (x != y) std::copy_n(x, n, y);
    });
  });
}

void Exaggerate(Runs& runs, Jump jump, bool breaks_ties, Draw& draw) {
  constexpr double kMostOfAStep = 0.25;  // More would grow from one quantizer to the next.
  if (!runs[0].is_floating_point() || (!runs.varies() && !breaks_ties)) return;
  const at::Tensor first = runs[0].to(at::kDouble).contiguous();
  at::Tensor reach = ReachOf(runs, first, draw);
  // A few runs may miss what f32 does, as to a constant. Equal values that are ranked stay equal.
  if (breaks_ties || jump != Jump::kRank)
    reach += first.abs().nan_to_num(0, 0) * (2 * FLT_EPSILON) + (breaks_ties ? FLT_MIN : 0);
  if (jump == Jump::kWhole) reach.clamp_max_(kMostOfAStep);
  // What is whole in every run has come from a step, which has been tipped already.
  if (jump != Jump::kRank) {
    at::Tensor is_whole = first.frac().eq(0);
    for (const at::Tensor& x : runs) is_whole &= x.frac().eq(0);
    reach.masked_fill_(is_whole, 0);
  }

  const at::Tensor is_fine = IsFine(reach, first);
  Runs moved;
  at::Tensor push;
  for (size_t run = 0; run < draw.runs; ++run) {
    if (run % 2 == 0) push = Pushes(reach, first, jump, static_cast<uint32_t>(draw.random.Next()));
    // Rounding a scale moves all ties outward, and rounding onto a step moves them all up. Coarser
    // errors have no such bias, and the first run leaves them as they are.
    if (run == 0 && jump != Jump::kRank) push = reach.where(is_fine, 0).copysign(first);
    if (run == 2 && jump != Jump::kRank) push = reach.where(is_fine, push);
    moved.push_back(runs.In(run).add(push, run % 2 == 0 ? 1 : -1));
  }
  runs = std::move(moved);
}

void RoundToCodes(DType dtype, Runs& runs, Draw& draw) {
  if (runs.varies()) {
    draw.tips_codes = true;
    const FloatFormat format = FormatOf(dtype);
    const at::Tensor first = runs[0].to(at::kDouble).contiguous();
    const at::Tensor spread = ReachOf(runs, first, draw);
    const at::Tensor reach =
        spread + spread.sign() * first.abs().nan_to_num(0, 0) * (2 * FLT_EPSILON);
    const at::Tensor half_steps =
        Generate(first, [&, x = first.const_data_ptr<double>()](int64_t i) {
          return std::isfinite(x[i]) ? format.HalfUlp(x[i]) : 0;
        });
    // Half a step reaches a tie from anywhere. A coarse error tips many ties by itself, and to push
    // all others in each run would double the noise of what is summed from them. So they take
    // turns.
    const at::Tensor far = reach.minimum(half_steps * 1.01);
    const at::Tensor is_fine = IsFine(reach, first);
    const size_t pairs = (runs.size() - 1) / 2;
    const at::Tensor turns =
        Generate(first, [&, x = first.const_data_ptr<double>(),
                         seed = static_cast<uint32_t>(draw.random.Next())](int64_t i) {
          return static_cast<double>(Hash(CoarseKeyOf(x[i]), seed) % pairs);
        });
    for (size_t pair = 0; pair < pairs; ++pair) {
      const auto seed = static_cast<uint32_t>(draw.random.Next());
      at::Tensor push = Pushes(far, first, Jump::kThreshold, seed);
      if (pair == 0) push = far.copysign(first).where(is_fine, push);
      push = push.where(is_fine.logical_or(turns.eq(static_cast<double>(pair))), 0);
      runs[2 * pair + 1] = runs[2 * pair + 1] + push;
      runs[2 * pair + 2] = runs[2 * pair + 2] - push;
    }
  }
  for (at::Tensor& x : runs) x = x.to(at::kFloat).to(ScalarTypeOf(dtype)).to(at::kFloat);
}

void ExaggerateScores(Runs& runs, Draw& draw) {
  if (!runs.varies() || !(runs[1] - runs[0]).abs_().gt(1).any().item<bool>()) return;
  const at::Tensor first = runs[0].to(at::kDouble).contiguous();
  const at::Tensor reach = ReachOf(runs, first, draw);
  reach.masked_fill_(reach < kDeviationsPushed, 0);
  Runs moved;
  at::Tensor push;
  for (size_t run = 0; run < draw.runs; ++run) {
    if (run % 2 == 0) {
      push = Pushes(reach, first, Jump::kRank, static_cast<uint32_t>(draw.random.Next()))
                 .to(runs[0].scalar_type());
    }
    moved.push_back(runs.In(run).add(push, run % 2 == 0 ? 1 : -1));
  }
  runs = std::move(moved);
}

}  // namespace difftest::reference
