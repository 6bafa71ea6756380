#include "subject/runtime/arena.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace difftest::subject {
namespace {

TEST(Arena, BlocksThatLiveTogetherNeverOverlap) {
  EXPECT_TRUE(rc::check([] {
    std::vector<Lifetime> blocks(*rc::gen::inRange<size_t>(0, 40));
    for (Lifetime& block : blocks) {
      block.bytes = *rc::gen::inRange<size_t>(1, 1000);
      block.first_step = *rc::gen::inRange<size_t>(0, 20);
      block.last_step = block.first_step + *rc::gen::inRange<size_t>(0, 6);
    }
    const ArenaPlan plan = PlanArena(blocks);
    for (size_t a = 0; a < blocks.size(); ++a) {
      RC_ASSERT(plan.offsets[a] % 64 == 0U);
      RC_ASSERT(plan.offsets[a] + blocks[a].bytes <= plan.bytes);
      for (size_t b = 0; b < a; ++b) {
        if (blocks[a].last_step < blocks[b].first_step ||
            blocks[b].last_step < blocks[a].first_step)
          continue;
        RC_ASSERT(plan.offsets[a] + blocks[a].bytes <= plan.offsets[b] ||
                  plan.offsets[b] + blocks[b].bytes <= plan.offsets[a]);
      }
    }
  }));
}

TEST(Arena, AChainNeedsTwoBuffers) {
  std::vector<Lifetime> chain;
  for (size_t step = 0; step < 10; ++step) chain.push_back({128, step, step + 1});
  EXPECT_EQ(PlanArena(chain).bytes, 256);
}

}  // namespace
}  // namespace difftest::subject
