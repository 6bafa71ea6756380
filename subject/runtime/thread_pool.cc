#include "subject/runtime/thread_pool.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <chrono>

namespace difftest::subject {
namespace {

// Handing a task to another core takes about as long as moving this many elements.
constexpr int64_t kMinTaskCost = 16384;
constexpr std::chrono::microseconds kSpinTime(500);

thread_local int this_thread = 0;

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

ThreadPool::ThreadPool(int threads) : shares_(std::max(threads, 1)) {
  for (int i = 1; i < threads; ++i) workers_.emplace_back([this, i] { Work(i); });
}

int ThreadPool::ThisThread() { return this_thread; }

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++generation_;
  generation_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::Run(int64_t count, int64_t cost, int64_t tasks_per_thread, const Body& body) {
  const int64_t tasks = std::min({count, count * cost / kMinTaskCost, tasks_per_thread * size()});
  if (workers_.empty() || tasks < 2) {
    if (count > 0) body(0, count);
    return;
  }
  body_ = &body;
  count_ = count;
  tasks_per_share_ = (tasks + size() - 1) / size();
  unfinished_ = tasks_per_share_ * size();
  for (Share& share : shares_) share.unclaimed = tasks_per_share_;
  ++generation_;
  generation_.notify_all();

  // The caller waits only for tasks that were started, never for a worker to wake up.
  RunTasks(0);
  while (!Spin([&] { return unfinished_ == 0; })) std::this_thread::yield();
}

void ThreadPool::RunTasks(int thread) {
  int64_t finished = 0;
  for (int i = 0; i < size(); ++i) {
    const int owner = (thread + i) % size();
    std::atomic<int64_t>& unclaimed = shares_[owner].unclaimed;
    for (int64_t left = unclaimed--; left > 0; left = unclaimed--, ++finished) {
      const int64_t task = (owner + 1) * tasks_per_share_ - left;
      const int64_t tasks = tasks_per_share_ * size();
      const int64_t begin = count_ * task / tasks;
      const int64_t end = count_ * (task + 1) / tasks;
      if (begin < end) (*body_)(begin, end);
    }
  }
  unfinished_ -= finished;
}

void ThreadPool::Work(int thread) {
  this_thread = thread;
  for (uint32_t seen = 0; !stopping_; RunTasks(thread)) {
    if (!Spin([&] { return generation_ != seen; })) generation_.wait(seen);
    seen = generation_;
  }
}

}  // namespace difftest::subject
