#include "subject/runtime/thread_pool.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <chrono>

namespace difftest::subject {
namespace {

// Handing a task to another core takes about as long as moving this many elements.
constexpr int64_t kMinTaskCost = 16384;
// Enough to even out the load when one thread is late.
constexpr int64_t kTasksPerThread = 4;
constexpr std::chrono::microseconds kSpinTime(500);

// Whether `condition` came true within the time for spinning.
template <typename Condition>
bool Spin(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    hwy::Pause();
  }
  return true;
}

}  // namespace

ThreadPool::ThreadPool(int threads) {
  for (int i = 1; i < threads; ++i) workers_.emplace_back([this] { Work(); });
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++generation_;
  generation_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::ParallelFor(int64_t count, int64_t cost, const Body& body) {
  const int64_t tasks =
      std::min({count, count * cost / kMinTaskCost, kTasksPerThread * (std::ssize(workers_) + 1)});
  if (workers_.empty() || tasks < 2) {
    if (count > 0) body(0, count);
    return;
  }
  body_ = &body;
  count_ = count;
  tasks_ = tasks;
  unfinished_ = tasks;
  unclaimed_ = tasks;
  ++generation_;
  generation_.notify_all();

  // The caller waits only for tasks that were started, never for a worker to wake up.
  RunTasks();
  while (!Spin([&] { return unfinished_ == 0; })) std::this_thread::yield();
}

void ThreadPool::RunTasks() {
  for (int64_t left = unclaimed_--; left > 0; left = unclaimed_--) {
    const int64_t task = tasks_ - left;
    (*body_)(count_* task / tasks_, count_ * (task + 1) / tasks_);
    --unfinished_;
  }
}

void ThreadPool::Work() {
  for (uint32_t seen = 0; !stopping_; RunTasks()) {
    if (!Spin([&] { return generation_ != seen; })) generation_.wait(seen);
    seen = generation_;
  }
}

}  // namespace difftest::subject
