#pragma once

#include <string>
#include <vector>

#include "ir/testing.h"
#include "subject/engine.h"

namespace difftest::test {

// For suites that run on every SIMD target that this machine has.
class OnEveryTarget : public testing::TestWithParam<std::string> {
 protected:
  static Tensor Run(Builder& builder, const Builder::Ref& result) {
    subject::Engine engine(builder.Return({result}), {.threads = 3, .simd = GetParam()});
    return engine.Run(builder.inputs()).results.at(0);
  }
};

#define RUN_ON_EVERY_TARGET(Suite)                                                 \
  INSTANTIATE_TEST_SUITE_P(Simd, Suite, testing::ValuesIn(subject::SimdTargets()), \
                           [](const auto& target) { return target.param; })

}  // namespace difftest::test
