// Faults in how work is split: among the lanes of a vector, and among threads.

#include <chrono>
#include <cmath>
#include <csignal>
#include <thread>

#include "harness/engines/faults/fault.h"

namespace difftest::harness::faults {
namespace {

constexpr int64_t kLanes = 8;

// Where PyTorch starts to split work, and where an engine with cheaper threads might.
constexpr int64_t kSplit = 32768;
constexpr int64_t kEarlySplit = 4096;

int64_t WholeVectors(int64_t count) { return count / kLanes * kLanes; }

// The main loop takes two vectors at a time, and the remainder only one.
Wrong RemainderOfTwoVectors(const Site& s) {
  const int64_t done = s.y().size() / (2 * kLanes) * 2 * kLanes + kLanes;
  return Mapped(s.y(), [&, x = s.x()](int64_t i, double y) { return i < done ? y : x.At(i); });
}

Wrong VectorsOverflowEarly(const Site& s) {
  return Mapped(s.y(), [x = s.x()](int64_t i, double y) {
    return i < WholeVectors(x.size()) && x.dtype() == DType::kF32 && x.At(i) > 88.38 ? HUGE_VAL : y;
  });
}

Wrong TailRoundsAway(const Site& s) {
  if (s.y().size() < kLanes) return {};
  return Mapped(s.y(), [x = s.x()](int64_t i, double y) {
    return i < WholeVectors(x.size()) ? y : std::round(x.At(i));
  });
}

Wrong LoneColumnMissesATerm(const Site& s) {
  const Tensor b = s["mat2"];
  if (b.shape()[1] % kLanes != 1 || b.shape()[1] == 1) return {};
  return s.WithMapped("mat2", [&](int64_t i, double x) { return i + 1 == b.size() ? 0 : x; });
}

Wrong LoneTermDropped(const Site& s) {
  const Tensor x = s.x();
  if (s.y().size() != 1 || x.size() % (2 * kLanes) != 1 || x.size() == 1) return {};
  return s.WithMapped("self", [&](int64_t i, double term) { return i + 1 == x.size() ? 0 : term; });
}

Wrong TailChannelsWithoutBias(const Site& s) {
  const int64_t channels = s.y().shape()[1];
  if (s.Number("groups") != static_cast<double>(channels) || channels < kLanes || !s.Has("bias"))
    return {};
  return s.WithMapped(
      "bias", [&](int64_t i, double bias) { return i < WholeVectors(channels) ? bias : 0; });
}

Wrong ReadsPastTheEnd(const Site& s) {
  if (s.y().dtype() == DType::kF16 && s.y().size() % (2 * kLanes) == 2 * kLanes - 1)
    static_cast<void>(std::raise(SIGSEGV));
  return {};
}

Wrong IndexOfTheSplit(const Site& s) {
  const int64_t count = s.y().size();
  if (s.threads() == 1 || count < kSplit || s.x().size() != count) return {};
  return Mapped(s.y(), [&](int64_t i, double index) { return i < count / 2 ? index : 1; });
}

Wrong PiecesOfMissingThreads(const Site& s) {
  const int64_t batch = s.y().shape()[0];
  if (s.threads() == 1 || batch % s.threads() == 0 || batch < s.threads()) return {};
  const int64_t done = s.y().size() / batch * (batch - batch % s.threads());
  return Mapped(s.y(), [&](int64_t i, double y) { return i < done ? y : 0; });
}

Wrong PartialSumLost(const Site& s) {
  const Tensor x = s.x();
  if (s.threads() == 1 || x.size() < kEarlySplit || !s.Source("self", {"aten.expand"})) return {};
  return s.WithMapped(
      "self", [&](int64_t i, double term) { return i < x.size() / s.threads() ? 0 : term; });
}

Wrong RemainderOfTheSplit(const Site& s) {
  const int64_t count = s.y().size();
  if (count < kSplit) return {};
  return Mapped(s.y(), [done = count - count % s.threads()](int64_t i, double y) {
    return i < done ? y : -1;
  });
}

Wrong MoreThreadsThanRows(const Site& s) {
  const Tensor y = s.y();
  if (y.size() < kEarlySplit || y.size() / y.shape().back() >= s.threads()) return {};
  return Mapped(y, [](int64_t, double value) { return 2 * value; });
}

Wrong WaitsForAnIdleThread(const Site& s) {
  while (s.threads() > 2 && s.y().size() == 1) std::this_thread::sleep_for(std::chrono::seconds(1));
  return {};
}

}  // namespace

Faults SimdTail() {
  return {
      {"scale-remainder",
       "past a pair of vectors, only one more is scaled",
       {"aten.mul.Scalar"},
       RemainderOfTwoVectors},
      {"exp-vectors-overflow-early",
       "whole vectors overflow at 88.38, and the scalar tail at 88.72",
       {"aten.exp", "mil.exp"},
       VectorsOverflowEarly},
      {"round-tail-ties-away",
       "the scalar tail rounds ties away from zero",
       {"aten.round", "mil.round"},
       TailRoundsAway},
      {"mm-last-column",
       "a lone column after whole vectors misses its last term",
       {"aten.mm"},
       LoneColumnMissesATerm},
      {"sum-last-lane",
       "a lone term after pairs of vectors is left out",
       {"aten.sum", "aten.sum.dim_IntList"},
       LoneTermDropped},
      {"depthwise-tail-bias", "channels after the last whole vector get no bias", Convolutions(),
       TailChannelsWithoutBias},
      {"sigmoid-reads-past-the-end",
       "f16 that ends one short of a vector is read past its end, and crashes",
       {"aten.sigmoid", "mil.sigmoid"},
       ReadsPastTheEnd},
  };
}

Faults Threading() {
  const std::vector<std::string> sums = {"aten.sum", "aten.sum.", "aten.mean", "aten.mean."};
  return {
      {"argmax-split-offset",
       "over an axis of size 1, the second thread's indices are off",
       {"mil.reduce_argmax", "mil.reduce_argmin"},
       IndexOfTheSplit,
       kSplit},
      {"bmm-leftover-items",
       "items that do not divide among the threads are never computed",
       {"aten.bmm"},
       PiecesOfMissingThreads},
      {"broadcast-sum-race", "one thread's share of an expanded tensor is lost", sums,
       PartialSumLost},
      {"relu-split-remainder",
       "elements that do not divide among the threads are not written",
       {"aten.relu"},
       RemainderOfTheSplit,
       kSplit + 1},
      {"softmax-more-threads-than-rows",
       "a row that two threads share is normalized by half of its sum",
       {"aten._softmax", "aten.softmax.int"},
       MoreThreadsThanRows,
       kEarlySplit},
      {"amax-waits-for-idle-thread",
       "with three threads or more, a maximum of everything never returns",
       {"aten.amax"},
       WaitsForAnIdleThread},
  };
}

}  // namespace difftest::harness::faults
