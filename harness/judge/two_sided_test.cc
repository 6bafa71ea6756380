// The judge from both sides: no right implementation is refused, and the wrong ones are, in three
// dtypes and on six kinds of data.

#include <iostream>

#include "harness/judge/testing.h"
#include "ir/case/program.h"

namespace difftest::harness {
namespace {

using test::Builder;
using test::Ints;

constexpr int64_t kRows = 24;

// A row of the result from a row of each operand.
using Kernel = std::function<Row(const Row&, const Row&)>;

struct Implementations {
  std::string name;
  std::function<Program(const Tensor& a, const Tensor& b)> program;
  std::vector<Kernel> right;
  std::vector<Kernel> wrong;
};

template <typename Write>
auto Aten(Write write) {
  return [write](const Tensor& a, const Tensor& b) {
    Builder builder;
    const Builder::Ref x = builder.Input(a);
    return builder.Return({write(builder, x, builder.Input(b))});
  };
}

std::vector<Adder> RightAdders() {
  return {DotInLanes(1, false), DotInLanes(1, true), DotInLanes(4, false), DotInLanes(8, true),
          DotInLanes(64, true), DotPairwise,         DotBackwards};
}

float DropsLast(const Row& a, const Row& b) {
  return DotInLanes(8, true)({a.begin(), a.end() - 1}, b);
}

float Total(const Adder& add, const Row& x) { return add(x, Row(x.size(), 1)); }

Kernel Each(const std::function<float(float, float)>& f) {
  return [f](Row a, const Row& b) {
    std::ranges::transform(a, b, a.begin(), f);
    return a;
  };
}

Implementations Dots() {
  Implementations dots = {"bmm",
                          Aten([](Builder& b, const auto& x, const auto& y) {
                            return b("bmm", {b("unsqueeze", {x, 1}), b("unsqueeze", {y, 2})});
                          }),
                          {},
                          {}};
  const auto kernel = [](const Adder& add) {
    return [add](const Row& a, const Row& b) { return Row{add(a, b)}; };
  };
  for (const Adder& add : RightAdders()) dots.right.emplace_back(kernel(add));
  for (const Adder& add : {DotOfNarrowed(10), DotOfNarrowed(7), DotIn(DType::kF16),
                           DotIn(DType::kBF16), Adder(DropsLast)})
    dots.wrong.emplace_back(kernel(add));
  return dots;
}

Implementations Means() {
  Implementations means = {
      "mean",
      Aten([](Builder& b, const auto& x, const auto&) { return b("mean.dim", {x, Ints{1}}); }),
      {},
      {}};
  const auto divided = [](const Adder& add, float missing) {
    return [=](const Row& a, const Row&) {
      return Row{Total(add, a) / (static_cast<float>(a.size()) - missing)};
    };
  };
  for (const Adder& add : RightAdders()) {
    means.right.emplace_back(divided(add, 0));
    means.right.emplace_back([add](const Row& a, const Row&) {
      return Row{add(a, Row(a.size(), 1 / static_cast<float>(a.size())))};
    });
  }
  means.wrong = {divided(DotPairwise, 1), divided(DropsLast, 0), divided(DotIn(DType::kF16), 0),
                 divided(DotIn(DType::kBF16), 0)};
  return means;
}

Kernel Softmax(const Adder& add, bool by_reciprocal, float (*exponential)(float)) {
  return [=](Row x, const Row&) {
    const float most = std::ranges::max(x);
    for (float& value : x) value = exponential(value - most);
    const float sum = Total(add, x);
    for (float& value : x) value = by_reciprocal ? value * (1 / sum) : value / sum;
    return x;
  };
}

float Exp(float x) { return std::exp(x); }
float ExpInDouble(float x) { return static_cast<float>(std::exp(double{x})); }
float CoarseExp(float x) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(std::exp(x)) & ~0xFFFU);
}

Implementations Softmaxes() {
  Implementations softmaxes = {
      "softmax",
      Aten([](Builder& b, const auto& x, const auto&) { return b("softmax.int", {x, 1}); }),
      {},
      {Softmax(DotPairwise, false, CoarseExp), Softmax(DropsLast, false, Exp),
       Softmax(DotIn(DType::kF16), true, Exp)}};
  for (const Adder& add : RightAdders())
    softmaxes.right.insert(softmaxes.right.end(),
                           {Softmax(add, false, Exp), Softmax(add, true, ExpInDouble)});
  return softmaxes;
}

struct Norm {
  Adder add = DotPairwise;
  bool by_reciprocal = false;
  float missing = 0;
  float epsilon = 1e-5F;
  bool in_one_pass = false;

  Row operator()(Row x, const Row& /*unused*/) const {
    const auto count = static_cast<float>(x.size());
    const float mean = Total(add, x) / count;
    const float squares = add(x, x) / count - mean * mean;
    for (float& value : x) value -= mean;
    const float deviation =
        std::sqrt((in_one_pass ? squares : add(x, x) / (count - missing)) + epsilon);
    for (float& value : x) value = by_reciprocal ? value * (1 / deviation) : value / deviation;
    return x;
  }
};

Implementations Norms() {
  const auto program = [](const Tensor& a, const Tensor&) {
    const std::string type =
        Format("tensor<{}, [{}, {}]>", MilName(a.dtype()), kRows, a.shape()[1]);
    return ParseProgram(
        test::MilText(Format("{0} x, {0} unused", type),
                      type + " y = layer_norm(x = x, axes = tensor<int32, [1]>([1]));", "y"));
  };
  Implementations norms = {"layer_norm",
                           program,
                           {},
                           {Norm{.missing = 1}, Norm{.epsilon = 1e-3F}, Norm{.in_one_pass = true},
                            Norm{DotIn(DType::kBF16)}}};
  for (const Adder& add : RightAdders())
    norms.right.insert(norms.right.end(), {Norm{add}, Norm{add, true}});
  return norms;
}

std::vector<Implementations> Pointwise() {
  const auto unary = [](const char* name) {
    return Aten([name](Builder& b, const auto& x, const auto&) { return b(name, {x}); });
  };
  const auto gate = [](float x) { return std::clamp(x + 3, 0.0F, 6.0F); };
  return {
      {"div",
       Aten([](Builder& b, const auto& x, const auto& y) { return b("div.Tensor", {x, y}); }),
       {Each(std::divides()), Each([](float a, float b) { return a * (1 / b); })},
       {Each([](float a, float b) { return a * static_cast<float>(RoundTo(DType::kBF16, 1 / b)); }),
        Each([](float a, float b) { return a / (b + 1e-5F); })}},
      {"add",
       Aten([](Builder& b, const auto& x, const auto& y) { return b("add.Tensor", {x, y, 0.3}); }),
       {Each([](float a, float b) { return a + 0.3F * b; }),
        Each([](float a, float b) { return std::fma(0.3F, b, a); })},
       {Each(std::plus()), Each([](float a, float b) { return a + 0.30078125F * b; })}},
      {"sigmoid",
       unary("sigmoid"),
       {Each([](float x, float) { return 1 / (1 + Exp(-x)); }),
        Each([](float x, float) { return x < 0 ? Exp(x) / (1 + Exp(x)) : 1 / (1 + Exp(-x)); })},
       {Each([](float x, float) { return 1 / (1 + CoarseExp(-x)); }),
        Each([](float x, float) { return std::clamp(x / 4 + 0.5F, 0.0F, 1.0F); })}},
      {"hardswish",
       unary("hardswish"),
       {Each([=](float x, float) { return x * gate(x) / 6; }), Each([](float x, float) {
          return x * std::clamp(std::fma(x, 1.0F / 6, 0.5F), 0.0F, 1.0F);
        })},
       {Each([=](float x, float) { return x * gate(x) * 0.1667F; }),
        Each([](float x, float) { return x * std::clamp(0.2F * x + 0.5F, 0.0F, 1.0F); })}},
  };
}

constexpr std::array kKinds = {"normal", "tiny", "large", "offset", "constant", "alternating"};

Tensor Data(DType dtype, int64_t length, size_t kind, unsigned seed) {
  const Tensor x = test::Noise({kRows, length}, seed);
  const double reach = dtype == DType::kF16 ? 30 : 1e9;
  for (int64_t i = 0; i < x.size(); ++i) {
    const double noise = 2 * x.At(i);
    const double sign = i % 2 == 0 || seed % 2 == 0 ? 1 : -1;
    x.Set(i, std::array{noise, noise / reach, noise * reach, noise + 20, 0.1 * seed,
                        sign * (1 + noise / 16)}
                 .at(kind));
  }
  return test::As(dtype, x);
}

class TwoSided : public testing::Test {
 protected:
  void Try(const Implementations& op, DType dtype, int64_t length, size_t kind) {
    const std::vector inputs = {Data(dtype, length, kind, 1), Data(dtype, length, kind, 2)};
    const Program program = op.program(inputs[0], inputs[1]);
    const Tensor exact = Exact(program, inputs);
    const auto run = [&](const Kernel& kernel) {
      std::vector<double> values;
      for (int64_t row = 0; row < kRows; ++row)
        std::ranges::copy(kernel(RowAt(inputs[0], row), RowAt(inputs[1], row)),
                          std::back_inserter(values));
      return Tensor::Of(dtype, exact.shape(), values);
    };
    const auto error_of = [&](const Tensor& y) {
      double largest = 0;
      for (int64_t i = 0; i < y.size(); ++i) {
        if (std::isfinite(RoundTo(dtype, exact.At(i))))
          largest =
              std::isnan(y.At(i)) ? HUGE_VAL : std::max(largest, std::abs(y.At(i) - exact.At(i)));
      }
      return largest;
    };
    const std::string where =
        Format("{} of {} {} in {}", op.name, length, kKinds.at(kind), Name(dtype));
    double worst_right = 0;
    for (size_t i = 0; i < op.right.size(); ++i, ++right_) {
      const Tensor y = run(op.right[i]);
      worst_right = std::max(worst_right, error_of(y));
      EXPECT_NE(VerdictOn(program, inputs, y), Verdict::kDiverge) << where << ", right one " << i;
    }
    for (size_t i = 0; i < op.wrong.size(); ++i) {
      const Tensor y = run(op.wrong[i]);
      if (error_of(y) <= kClearlyFurther * worst_right) continue;
      ++faults_;
      if (VerdictOn(program, inputs, y) != Verdict::kDiverge)
        missed_.push_back(Format("{}, wrong one {}", where, i));
    }
  }

  static Tensor Exact(const Program& program, const std::vector<Tensor>& inputs) {
    Tensor exact;
    reference::LockStep lock_step({}, reference::LockStep::Bounds::kNone);
    lock_step.Run(JobOf(program, inputs), [&](const reference::Site& site) {
      if (site.kind == reference::Site::Kind::kResult) exact = lock_step.Expect(site).oracle;
    });
    return exact;
  }

  // A fault counts once its largest error is this many times that of the worst right
  // implementation.
  static constexpr double kClearlyFurther = 10;

  size_t right_ = 0;
  size_t faults_ = 0;
  std::vector<std::string> missed_;
};

TEST_F(TwoSided, NoFalseAlarmAndHardlyAMiss) {
  for (const DType dtype : {DType::kF32, DType::kF16, DType::kBF16}) {
    for (size_t kind = 0; kind < kKinds.size(); ++kind) {
      for (const Implementations& op : Pointwise()) Try(op, dtype, 33, kind);
      for (const Implementations& op : {Dots(), Means(), Softmaxes(), Norms()}) {
        for (const int64_t length : {9, 64, 577, 2048}) Try(op, dtype, length, kind);
      }
    }
  }
  std::cout << Format("{} right results, {} clear faults, {} missed\n", right_, faults_,
                      missed_.size());
  EXPECT_GT(faults_, 400);
  EXPECT_LE(missed_.size(), faults_ / 100) << testing::PrintToString(missed_);
}

}  // namespace
}  // namespace difftest::harness
