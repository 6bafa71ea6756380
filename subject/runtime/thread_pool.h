#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

namespace difftest::subject {

// Workers spin briefly between jobs, since ops follow each other closely, and then sleep.
class ThreadPool {
 public:
  // `threads` counts the caller.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  using Body = std::function<void(int64_t begin, int64_t end)>;

  // Calls `body`, which must not throw, on ranges that cover [0, count). `cost` is the work in one
  // item, roughly in elements moved; small jobs stay on the caller. How the range is cut depends
  // on the number of threads, so an item's result must not.
  void ParallelFor(int64_t count, int64_t cost, const Body& body) {
    Run(count, cost, kTasksPerThread, body);
  }
  // The same in one range for each thread, for work that streams memory and is slow to start.
  void Divide(int64_t count, int64_t cost, const Body& body) { Run(count, cost, 1, body); }

  int size() const { return static_cast<int>(shares_.size()); }
  // Which of a pool's threads this is. The caller is 0.
  static int ThisThread();

 private:
  // Enough to even out the load when one thread is late.
  static constexpr int64_t kTasksPerThread = 8;

  // Each thread starts on its own part of a job, which op after op is the same part of the data and
  // so lies in its cache. Then it helps the others.
  struct alignas(64) Share {
    std::atomic<int64_t> unclaimed = 0;
  };

  void Run(int64_t count, int64_t cost, int64_t tasks_per_thread, const Body& body);
  void Work(int thread);
  void RunTasks(int thread);

  // The current job. A worker reads these only while it holds one of the job's tasks.
  const Body* body_ = nullptr;
  int64_t count_ = 0;
  int64_t tasks_per_share_ = 0;

  std::vector<Share> shares_;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  alignas(64) std::atomic<uint32_t> generation_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace difftest::subject
