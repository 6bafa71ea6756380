#include "subject/runtime/thread_pool.h"

#include <gmock/gmock.h>

#include <latch>

namespace difftest::subject {
namespace {

constexpr int64_t kCostly = 1 << 20;

TEST(ThreadPool, RunsEachItemOnceInJobAfterJob) {
  ThreadPool pool(4);
  for (int64_t count = 0; count < 2000; ++count) {
    std::vector<int> runs(count % 50);
    pool.ParallelFor(std::ssize(runs), kCostly, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) ++runs[i];
    });
    ASSERT_THAT(runs, testing::Each(1));
  }
}

TEST(ThreadPool, WakesWorkersThatHaveGoneToSleep) {
  ThreadPool pool(2);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::latch both(2);
  std::vector<std::thread::id> threads(2);
  pool.ParallelFor(2, kCostly, [&](int64_t item, int64_t /*end*/) {
    threads[item] = std::this_thread::get_id();
    both.arrive_and_wait();
  });
  EXPECT_NE(threads[0], threads[1]);
}

}  // namespace
}  // namespace difftest::subject
