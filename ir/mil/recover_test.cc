#include "ir/mil/recover.h"

#include "ir/testing.h"

namespace difftest::mil {
namespace {

using test::FailsWith;
using testing::ElementsAre;
using testing::EndsWith;
using testing::IsEmpty;
using testing::Pair;

struct Recovered {
  std::vector<std::vector<double>> values;  // Of the constants in the blob, in order.
  Conventions assumed;
};

// In `statements`, #N stands for N int32 values in the blob. x is 1x6x8x8.
Recovered Recover(std::string statements) {
  for (size_t at = 0; (at = statements.find('#')) != std::string::npos;) {
    statements.replace(
        at, 2,
        test::InBlob(Format("tensor<int32, [{}]>", statements[at + 1]), static_cast<int>(at)));
  }
  const Program program = ParseProgram(
      test::MilText("tensor<fp16, [1, 6, 8, 8]> x, tensor<fp16, [6, 6, 3, 2]> w", statements, "x"));
  std::vector<Tensor> weights;
  for (const Weight& weight : program.weights) weights.push_back(weight.data);
  Recovered recovered = {{}, RecoverConstants(program, program.Entries(), weights)};
  for (size_t i = 0; i < weights.size(); ++i) {
    if (program.weights[i].blob) recovered.values.push_back(test::ValuesOf(weights[i]));
  }
  return recovered;
}

TEST(Recover, WhatTheShapesForceAssumesNothing) {
  const Recovered recovered = Recover(R"(
      tensor<fp16, [1, 6, 64]> flat = reshape(shape = #3, x = x);
      tensor<fp16, [64, 1, 6]> turned = transpose(perm = #3, x = flat);
      tensor<fp16, [2, 6, 192]> tiled = tile(reps = #3, x = flat);
      tensor<fp16, [1, 2, 64]> a, tensor<fp16, [1, 4, 64]> b = split(axis = int32(-2), split_sizes = #2, x = flat);
      tensor<fp16, [1, 6, 6, 7]> y = conv(pad = #4, pad_type = string("valid"), weight = w, x = x);
      tensor<fp16, [1, 2, 64]> last = slice_by_index(begin = #3, end = #3, end_mask = tensor<bool, [3]>([true, true, true]), x = flat);)");
  EXPECT_EQ(recovered.values,
            (std::vector<std::vector<double>>{
                {1, 6, 64}, {2, 0, 1}, {2, 1, 3}, {2, 4}, {0, 0, 0, 0}, {0, 4, 0}, {1, 6, 64}}));
  EXPECT_THAT(recovered.assumed, IsEmpty());
}

TEST(Recover, WhatRestsOnAConventionIsListed) {
  const Recovered recovered = Recover(R"(
      tensor<fp16, [1, 6, 4, 8]> y = conv(pad = #4, pad_type = string("custom"), strides = tensor<int32, [2]>([2, 1]), weight = w, x = x);
      tensor<fp16, [1, 6, 11, 8]> padded = pad(pad = #4, x = x);
      tensor<fp16, [1, 2, 8, 8]> first = slice_by_index(begin = #4, end = #4, x = x);
      tensor<fp16, [1, 4, 8, 8]> second = slice_by_index(begin = #4, end = #4, x = x);
      tensor<fp16, [1, 6, 3, 8]> lone = slice_by_index(begin = #4, end = #4, x = x);)");
  EXPECT_EQ(recovered.values, (std::vector<std::vector<double>>{{1, 1, 0, 1},
                                                                {1, 2, 0, 0},
                                                                {0, 0, 0, 0},
                                                                {1, 2, 8, 8},
                                                                {0, 2, 0, 0},
                                                                {1, 6, 8, 8},
                                                                {0, 0, 0, 0},
                                                                {1, 6, 3, 8}}));
  EXPECT_THAT(recovered.assumed, ElementsAre(Pair(EndsWith("evenly"), ElementsAre("y")),
                                             Pair(EndsWith("after"), ElementsAre("padded")),
                                             Pair(EndsWith("axis"), ElementsAre("first", "second")),
                                             Pair(EndsWith("beginning"), ElementsAre("lone"))));
}

TEST(Recover, WhatIsLeftOpenIsRefusedByName) {
  for (const auto& [statements, cause] : std::vector<std::pair<std::string, std::string>>{
           {"tensor<fp16, [1, 8, 8, 6]> y = transpose(perm = #4, x = x);",
            "4:1: mil.transpose: y needs its 'perm', constant 'y.perm' at offset 48"},
           {"tensor<fp16, [1, 6]> y = reduce_sum(axes = #2, x = x);", "no rule"},
           {"tensor<fp16, [1, 6, ?, 8]> y = pad(pad = #4, x = x);", "dynamic"},
           {"tensor<fp16, [1, 6, 7, 8]> y = pad(pad = #4, x = x);", "no value fits"},
           {R"(tensor<fp16, [1, 4, 8, 8]> a = slice_by_index(begin = #4, end = #4, x = x);
               tensor<fp16, [1, 4, 8, 8]> b = slice_by_index(begin = #4, end = #4, x = x);)",
            "overlap"}}) {
    EXPECT_THAT([text = statements] { Recover(text); }, FailsWith(cause));
  }
}

}  // namespace
}  // namespace difftest::mil
