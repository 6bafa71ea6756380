#include "softmax.h"

#include "difftest/gtest.h"

TEST(Softmax, AgreesWithLibTorch) {
  SoftmaxEngine engine;
  EXPECT_TRUE(difftest::plugin::Agrees(engine, {"fuzz", "--cases", "500", "--seed", "1"}));
}
