// The mistakes themselves are tried from Python, where kernels are short to write.

#include "harness/explain/causes/diagnose.h"
#include "harness/tests/testing.h"

namespace difftest::harness {
namespace {

using test::Builder;
using test::Noise;

// tanh(x·scale)·w, of which it shows only the result.
class Scaling : public Subject {
 public:
  explicit Scaling(std::vector<double> scales) : scales_(std::move(scales)) {}

  std::string name() const override { return "scaling"; }

  Observations Run(const reference::Job& job,
                   const std::set<std::string>& /*without_passes*/) override {
    const double scale = scales_[std::min(runs_++, scales_.size() - 1)];
    const Tensor& x = job.inputs.at(0);
    const Tensor y(DType::kF32, x.shape());
    for (int64_t i = 0; i < x.size(); ++i)
      y.Set(i, std::tanh(x.At(i) * scale) * job.inputs.at(1).At(i));
    return {{}, Outputs{{y}}};
  }

 private:
  std::vector<double> scales_;  // By run. The last one stays.
  size_t runs_ = 0;
};

Detail DetailWith(const std::vector<double>& scales) {
  Builder b;
  const auto x = b.Input(Noise({16, 32}, 1));
  const auto w = b.Input(Noise({16, 32}, 2));
  const auto y = b("mul.Tensor", {b("tanh", {b("mul.Scalar", {x, 0.5})}), w});
  const Program program = b.Return({y});
  const reference::Job job = JobOf(program, b.inputs());
  Scaling subject(scales);
  const Observations seen = subject.Run(job, {});
  Judgement judgement = JudgeJob(job, seen);
  Diagnose(job, seen, &subject, judgement);
  return RowOf(judgement.ops, y.name).detail.value_or(Detail());
}

TEST(ExplainRegion, FitsANumberAndChargesItsOp) {
  const Detail detail = DetailWith({0.73});
  EXPECT_EQ(detail.diagnosis.explanation.value_or(Note()).text,
            "'other' of aten.mul.Scalar is 0.73, not 0.5");
  ASSERT_EQ(detail.suspects.size(), 1);
  EXPECT_EQ(detail.suspects[0].op, "aten.mul.Scalar");
  EXPECT_EQ(detail.next, detail.suspects[0].value);
}

TEST(ExplainRegion, DropsWhatOtherDataRefutes) {
  EXPECT_FALSE(DetailWith({0.73, 0.2}).diagnosis.explanation);
  EXPECT_FALSE(DetailWith({0.73, 0.5}).diagnosis.explanation);
}

}  // namespace
}  // namespace difftest::harness
