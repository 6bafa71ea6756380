// The judge from both sides on fused kernels, of which only the result is seen, and beside the
// rules that are in common use. DIFFTEST_FUSED_SEEDS=N tries N sets of data, and prints the docs'
// table.

#include <cstdlib>
#include <iostream>

#include "harness/judge/compare.h"
#include "harness/judge/fused/attention.h"
#include "harness/judge/fused/heads.h"
#include "harness/judge/fused/layers.h"
#include "harness/judge/fused/long_sums.h"

namespace difftest::harness::fused {
namespace {

std::vector<Kernel> Kernels() {
  return {PlainAttention("attention", 48, 200, 64),
          OneTokenAttention(),
          CausalAttention(),
          RotaryScores(),
          GatedMlp(),
          GeluMlp(),
          NormAndProjection(),
          ResidualNorm(),
          Recurrence(),
          TwoConvolutions(),
          ConstantData(),
          CrossEntropy(),
          PooledHead(),
          Router(),
          GreedyHead(),
          QuantizedActivations(),
          LongProduct(16384),
          LongProduct(FullOrSample(65536, 2048)),
          LongPositiveMlp(),
          LongPositiveAttention()};
}

bool IsClose(const Tensor& y, const Tensor& standard, double rtol, double atol) {
  for (int64_t i = 0; i < y.size(); ++i) {
    if (!(std::abs(y.At(i) - standard.At(i)) <= atol + rtol * std::abs(standard.At(i))))
      return false;
  }
  return true;
}

bool PassesAssertClose(const Tensor& y, const reference::Expectation& expected) {
  if (!IsFloat(y.dtype())) return y == expected.native;
  const std::map<DType, double> rtols = {
      {DType::kF32, 1.3e-6}, {DType::kF16, 1e-3}, {DType::kBF16, 1.6e-2}};
  return IsClose(y, expected.native, rtols.at(y.dtype()), 1e-5);
}

bool PassesFlashAttention(const Tensor& y, const reference::Expectation& expected) {
  return Distance(y, expected.oracle).max_error <=
         2 * Distance(expected.native, expected.oracle).max_error;
}

// torch._dynamo.utils.same, with an fp64 reference and its default tolerance.
bool PassesDynamo(const Tensor& y, const reference::Expectation& expected) {
  constexpr double kTolerance = 1e-4;
  if (!IsFloat(y.dtype())) return y == expected.native;
  const double multiplier = IsHalf(y.dtype()) || y.size() < 1000 ? 3 : 2;
  return IsClose(y, expected.native, kTolerance, kTolerance) ||
         Distance(y, expected.oracle).rms_error <=
             multiplier * Distance(expected.native, expected.oracle).rms_error + kTolerance / 10;
}

// Indices are as far off as there are wrong ones.
double ErrorOf(const Tensor& y, const Tensor& oracle) {
  if (IsFloat(y.dtype())) return Distance(y, oracle).rms_error;
  double wrong = 0;
  for (int64_t i = 0; i < y.size(); ++i) wrong += y.At(i) != oracle.At(i) ? 1 : 0;
  return wrong;
}

enum Group : uint8_t { kRight, kClear, kSubtle };

class FusedKernels : public testing::Test {
 protected:
  void Try(const Kernel& kernel, DType dtype, unsigned seed) {
    Source source(dtype, seed);
    const Program program = source.Return({kernel.reference(source)});
    Operands operands;
    std::ranges::transform(source.inputs(), std::back_inserter(operands), MatrixOf);
    const reference::Expectation expected = ExpectationOf(JobOf(program, source.inputs()));
    const auto run = [&](const Machine& m) {
      return m.Result(kernel.compute(m, operands), expected.native);
    };
    const auto judge = [&](const Tensor& y, Group group, const std::string& which) {
      const Verdict verdict = VerdictOn(program, source.inputs(), y, profile_);
      Count(y, expected, group, verdict);
      if (group == kSubtle) return;
      EXPECT_EQ(verdict, group == kRight ? Verdict::kAgree : Verdict::kDiverge)
          << Format("{} in {} from seed {}: {}", kernel.name, Name(dtype), seed, which);
    };

    double worst_right = ErrorOf(expected.native, expected.oracle);
    const std::vector<Style> styles =
        profile_.gpu == reference::Gpu::kNone ? Styles() : StylesOnHopper(dtype);
    for (const Style& style : styles) {
      const Tensor y = run({dtype, style});
      worst_right = std::max(worst_right, ErrorOf(y, expected.oracle));
      judge(y, kRight, style.name);
    }
    // By luck, no right kernel may lose much in storing a few elements, or tip a near tie.
    const DType stored = expected.native.dtype();
    const double rms = Distance(expected.native, expected.oracle).rms_value;
    worst_right = std::max(worst_right, IsFloat(stored) ? UnitRoundoff(stored) * rms / 2 : 1);
    std::vector<std::string> faults = CommonFaults();
    faults.insert(faults.end(), kernel.faults.begin(), kernel.faults.end());
    const Style& style = styles[1];
    const Tensor right = run({dtype, style});
    for (const std::string& fault : faults) {
      const Tensor y = run({dtype, style, fault});
      const double error = ErrorOf(y, expected.oracle);
      if (y != right) judge(y, error > kClearlyFurther * worst_right ? kClear : kSubtle, fault);
    }
  }

  void TryAll() {
    const char* seeds = std::getenv("DIFFTEST_FUSED_SEEDS");  // NOLINT(concurrency-mt-unsafe)
    for (unsigned seed = 0; seed < std::stoul(seeds != nullptr ? seeds : "1"); ++seed) {
      for (const Kernel& kernel : Kernels()) {
        for (const DType dtype : {DType::kF32, DType::kF16, DType::kBF16}) {
          // In f32 a GPU uses no tensor cores.
          if (IsHalf(dtype) || !IsSample() || profile_.gpu == reference::Gpu::kNone)
            Try(kernel, dtype, seed);
        }
      }
    }
    PrintTable();
  }

  void PrintTable() const {
    std::cout << Format(
        "| Rule | Right kernels not passed, of {} | Clear faults not caught, of {} "
        "| Subtle faults not caught, of {} |\n",
        totals_[kRight], totals_[kClear], totals_[kSubtle]);
    for (const auto& [rule, n] : mistakes_)
      std::cout << Format("| {} | {} | {} | {} |\n", rule, n[kRight], n[kClear], n[kSubtle]);
  }

  Profile profile_;
  std::array<int, 3> totals_ = {};

 private:
  // A fault is clear once it is this many times as far from fp64 as the worst right kernel.
  static constexpr double kClearlyFurther = 3;

  static reference::Expectation ExpectationOf(const reference::Job& job) {
    reference::Expectation expected;
    reference::LockStep lock_step({}, reference::LockStep::Bounds::kNone);
    lock_step.Run(job, [&](const reference::Site& site) {
      if (site.kind == reference::Site::Kind::kResult) expected = lock_step.Expect(site);
    });
    return expected;
  }

  void Count(const Tensor& y, const reference::Expectation& expected, Group group, Verdict ours) {
    ++totals_.at(group);
    const auto count = [&](const std::string& rule, bool passes) {
      mistakes_[rule].at(group) += passes == (group == kRight) ? 0 : 1;
    };
    count("difftest", group == kRight ? ours == Verdict::kAgree : ours != Verdict::kDiverge);
    count("assert_close", PassesAssertClose(y, expected));
    count("FlashAttention", PassesFlashAttention(y, expected));
    count("TorchDynamo", PassesDynamo(y, expected));
  }

  std::map<std::string, std::array<int, 3>> mistakes_;
};

TEST_F(FusedKernels, RightOnesAgreeAndClearFaultsDiverge) {
  TryAll();
  EXPECT_GT(totals_[kClear], 300);
}

// One term is only three deviations of the sum, and shows in what the elements have in common.
TEST_F(FusedKernels, ADroppedTermOfAVeryLongSumShows) {
  Try(LongProduct(65536), DType::kF32, 6);
  EXPECT_GT(totals_[kClear], 0);
}

TEST_F(FusedKernels, TheSameHoldsOnHopper) {
  profile_ = ReadProfile("hopper");
  TryAll();
  EXPECT_GT(totals_[kClear], 200);
}

// Little averages out there, so a fault is only a few deviations from a right kernel.
TEST_F(FusedKernels, ResultsOfAFewElementsInBF16AreToldApart) {
  for (unsigned seed = 1; seed < 5; ++seed) {
    for (const Kernel& kernel : {OneTokenAttention(), CrossEntropy(), PooledHead()})
      Try(kernel, DType::kBF16, seed);
  }
  EXPECT_GT(totals_[kClear], 50);
}

}  // namespace
}  // namespace difftest::harness::fused
