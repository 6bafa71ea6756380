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
  void ParallelFor(int64_t count, int64_t cost, const Body& body);

 private:
  void Work();
  void RunTasks();

  // The current job. A worker reads these only while it holds one of the job's tasks.
  const Body* body_ = nullptr;
  int64_t count_ = 0;
  int64_t tasks_ = 0;

  alignas(64) std::atomic<int64_t> unclaimed_ = 0;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  alignas(64) std::atomic<uint32_t> generation_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace difftest::subject
