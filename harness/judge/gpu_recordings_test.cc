// The models and the profiles of five GPUs, against what their tensor cores were recorded to give.

#include <iostream>

#include "harness/judge/gpu_sums.h"
#include "ir/files/tensor_file.h"
#include "ir/torch_dtypes.h"
#include "reference/tensor_core.h"

namespace difftest::harness {
namespace {

using reference::CoreFormat;

struct Recorded {
  std::string file;
  std::string gpu;
  std::string format;
  GpuSum sum;
};

std::vector<Recorded> AllRecorded() {
  std::vector<Recorded> all = {{"v100", "volta", "fp16", {4, 23}}};
  for (const auto& [file, gpu, bits] : {std::tuple("a100", "ampere", 24),
                                        {"ada", "ada", 24},
                                        {"h100", "hopper", 25},
                                        {"b200", "blackwell", 25}}) {
    for (const char* half : {"fp16", "bf16"})
      all.push_back({file, gpu, half, {bits == 24 ? 8U : 16U, bits}});
    all.push_back({file, gpu, "tf32", {4, bits}});
  }
  for (const char* format : {"e4m3", "e5m2"}) {
    all.push_back({"ada", "ada", format, {16, 13, 13}});
    all.push_back({"h100", "hopper", format, {32, 13, 13}});
    // The instruction that was recorded there adds `c` last, in f32.
    all.push_back({"b200", "blackwell", format, {16, 25, 23, 32}});
  }
  return all;
}

class GpuRecordings : public testing::TestWithParam<Recorded> {
 protected:
  void SetUp() override {
    const auto path = test::SharedPath("public/tensor-cores/" + GetParam().file + ".npz");
    SKIP_UNLESS_PRESENT(path);
    const NamedTensors all = ReadTensorFile(path).tensors;
    const auto part = [&](const char* name) {
      return all.at(Format("{}_{}", GetParam().format, name));
    };
    a_ = part("a");
    b_ = part("b");
    c_ = test::Floats({rows(), 1, 1}, test::ValuesOf(part("c")));
    d_ = test::Floats({rows(), 1, 1}, test::ValuesOf(part("d")));
  }

  int64_t rows() const { return a_.shape()[0]; }
  int64_t depth() const { return a_.shape()[1]; }

  static DType dtype() {
    const std::map<std::string, DType> dtypes = {{"fp16", DType::kF16},
                                                 {"bf16", DType::kBF16},
                                                 {"tf32", DType::kF32},
                                                 {"e4m3", DType::kF8E4M3Fn},
                                                 {"e5m2", DType::kF8E5M2}};
    return dtypes.at(GetParam().format);
  }

  // Of so many rows, as a batch of products that are widened first.
  Verdict VerdictOnRows(const Tensor& y, int64_t first, int64_t count,
                        const std::string& profile) const {
    const auto part = [&](const Tensor& x, DType as, const Shape& shape) {
      const Tensor some(as, shape);
      for (int64_t i = 0; i < some.size(); ++i) some.Set(i, x.At(first * (x.size() / rows()) + i));
      return some;
    };
    test::Builder p;
    const auto wide = [&](const Tensor& x, const Shape& shape) {
      return p("_to_copy",
               {p.Input(part(x, dtype(), shape)), static_cast<int>(ScalarTypeCode(DType::kF32))});
    };
    const auto c = p.Input(part(c_, DType::kF32, {count, 1, 1}));
    const Program program =
        p.Return({p("baddbmm", {c, wide(a_, {count, 1, depth()}), wide(b_, {count, depth(), 1})})});
    return VerdictOn(program, p.inputs(), part(y, DType::kF32, {count, 1, 1}),
                     ReadProfile(profile));
  }

  Tensor WithoutTerm(int64_t k) const {
    Tensor y = d_.Clone();
    for (int64_t i = 0; i < rows(); ++i)
      y.Set(i, y.At(i) - a_.At(i * depth() + k) * b_.At(i * depth() + k));
    return y;
  }

  Tensor a_;
  Tensor b_;
  Tensor c_;
  Tensor d_;
};

TEST_P(GpuRecordings, BothModelsGiveEveryBit) {
  GpuSum subject = GetParam().sum;
  const double least_normal = FormatOf(dtype()).least_normal();
  subject.least_exponent = std::ilogb(least_normal);
  const CoreFormat half = dtype() == DType::kF32 ? CoreFormat::kTf32 : CoreFormat::kHalf;
  const reference::TensorCore core =
      CoreOf(ReadProfile(GetParam().gpu).gpu, IsFloat8(dtype()) ? CoreFormat::kFloat8 : half)
          .WithSpan(static_cast<int64_t>(subject.span));
  const std::vector<double> a = test::ValuesOf(a_);
  const std::vector<double> b = test::ValuesOf(b_);
  for (int64_t i = 0; i < rows(); ++i) {
    ASSERT_EQ(subject(RowAt(a_, i), RowAt(b_, i), static_cast<float>(c_.At(i))), d_.At(i)) << i;
    double sum = c_.At(i);
    MultiplyAndAdd(core,
                   {std::span(a).subspan(i * depth(), depth()),
                    std::span(b).subspan(i * depth(), depth()), depth(), least_normal},
                   {&sum, 1});
    ASSERT_EQ(sum, d_.At(i)) << i;
  }
}

TEST_P(GpuRecordings, AgreeAndDivergeWithAnyTermDropped) {
  EXPECT_EQ(VerdictOnRows(d_, 0, rows(), GetParam().gpu), Verdict::kAgree);
  for (int64_t k = 0; k < depth(); ++k)
    EXPECT_EQ(VerdictOnRows(WithoutTerm(k), 0, rows(), GetParam().gpu), Verdict::kDiverge) << k;
  if (GetParam().sum.kept_bits == 13) {
    EXPECT_EQ(VerdictOnRows(d_, 0, rows(), "default"), Verdict::kDiverge);
  }
}

// One number says little. It may be undecided, and a float8 term may be below the core's own step.
TEST_P(GpuRecordings, NoRowAloneDivergesAndFewHideADroppedTerm) {
  const int64_t count = FullOrSample(static_cast<int>(rows()), 100);
  const Tensor wrong = WithoutTerm(depth() - 1);
  int undecided = 0;
  int hidden = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Verdict verdict = VerdictOnRows(d_, i, 1, GetParam().gpu);
    EXPECT_NE(verdict, Verdict::kDiverge) << i;
    undecided += verdict != Verdict::kAgree ? 1 : 0;
    hidden +=
        wrong.At(i) != d_.At(i) && VerdictOnRows(wrong, i, 1, GetParam().gpu) == Verdict::kAgree
            ? 1
            : 0;
  }
  std::cout << Format("{} {}: of {} rows, {} are undecided and {} hide a dropped term\n",
                      GetParam().file, GetParam().format, count, undecided, hidden);
  EXPECT_LE(std::max(undecided, hidden), GetParam().sum.kept_bits == 13 ? count / 6 : count / 100);
}

INSTANTIATE_TEST_SUITE_P(Published, GpuRecordings, testing::ValuesIn(AllRecorded()),
                         [](const auto& each) {
                           return each.param.file + "_" + each.param.format;
                         });

}  // namespace
}  // namespace difftest::harness
