// Loops that do nothing but multiply, or nothing but read, to hold the kernels against.

#include <algorithm>
#include <array>
#include <chrono>

#include "subject/kernels/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/peaks.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/nanobenchmark.h>

#include "subject/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

void Keep(Vector x) { hwy::PreventElision(hn::ReduceSum(Floats(), x)); }

// Returns the number of operations.
int64_t MultiplyAndAdd(int64_t rounds) {
  // Enough independent sums to hide the latency of two FMA units.
  std::array<Vector, 12> sums;
  const Vector half = hn::Set(Floats(), 0.5F * static_cast<float>(hwy::Unpredictable1()));
  for (float start = 0; Vector& sum : sums) sum = hn::Set(Floats(), ++start);
  for (int64_t i = 0; i < rounds; ++i) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = hn::MulAdd(sum, half, half);
  }
#pragma GCC unroll 12
  for (const Vector& sum : sums) Keep(sum);
  return 2 * rounds * std::ssize(sums) * kLanes;
}

// Several streams at once keep more reads in flight than one does.
void ReadAll(const float* memory, int64_t count) {
  std::array<Vector, 4> sums;
#pragma GCC unroll 8
  for (Vector& sum : sums) sum = hn::Zero(Floats());
  const int64_t stream = count / std::ssize(sums);
  for (int64_t i = 0; i + kLanes <= stream; i += kLanes) {
#pragma GCC unroll 4
    for (int s = 0; s < std::ssize(sums); ++s)
      sums[s] = hn::Add(sums[s], hn::LoadU(Floats(), memory + s * stream + i));
  }
  Keep(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {
namespace {

HWY_EXPORT(MultiplyAndAdd);
HWY_EXPORT(ReadAll);

// The least time in which the pool does `work(part)` for every part.
template <typename Work>
double BestTime(ThreadPool& pool, int64_t parts, const Work& work) {
  using Clock = std::chrono::steady_clock;
  constexpr int kTries = 9;
  Clock::duration best = Clock::duration::max();
  for (int i = 0; i < kTries; ++i) {
    const Clock::time_point start = Clock::now();
    pool.ParallelFor(parts, kMaxSize, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) work(part);
    });
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration<double>(best).count();
}

}  // namespace

Peaks MeasurePeaks(const Options& options) {
  constexpr int64_t kRounds = 2'000'000;
  constexpr int64_t kBeyondCaches = int64_t{1} << 26;
  const SimdTarget target = FindSimdTarget(options.simd);
  ThreadPool pool(options.threads);

  std::atomic<int64_t> each = 0;
  const double multiplying = BestTime(pool, options.threads, [&](int64_t /*part*/) {
    each = DIFFTEST_FOR_TARGET(MultiplyAndAdd, target)(kRounds);
  });
  const Tensor memory = Tensor::Full(DType::kF32, {kBeyondCaches}, 1);
  const int64_t share = memory.size() / options.threads;
  const double reading = BestTime(pool, options.threads, [&](int64_t part) {
    DIFFTEST_FOR_TARGET(ReadAll, target)(memory.data<float>() + part * share, share);
  });
  return {static_cast<double>(each * options.threads) / multiplying,
          static_cast<double>(memory.bytes().size()) / reading};
}

}  // namespace difftest::subject
#endif
