#pragma once

#include <sys/mman.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <variant>

#include "harness/base/enum_names.h"

// Runs work in a child process, so that a crash, a hang or a blow-up of memory is a result.
namespace difftest::harness {

enum class Side : uint8_t { kHarness, kSubject, kReference };

inline std::array<std::string_view, 3> NamesOfValues(Side /*side*/) {
  return {"harness", "subject", "reference"};
}

using Clock = std::chrono::steady_clock;

inline double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

struct Limits {
  double seconds = 0;    // For one stay on either side. 0 means none.
  size_t megabytes = 0;  // Of the whole child.
};

// Plain data, so that it can lie in shared memory.
struct Death {
  Side side = Side::kHarness;
  bool is_over_limit = false;
  std::array<char, 96> cause = {};
  int signal = 0;
};

// Says which side is running for as long as it lives, with that share of the time limit.
class Running {
 public:
  explicit Running(Side side, double share = 1);
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running();

 private:
  Side outer_side_ = Side::kHarness;
  double outer_share_ = 1;
};

// How long the side that is running may take, in seconds. 0 means that there is no limit.
double SecondsAllowed();

// Gives what `work` returns, or how it died. It forks, as a Process does.
std::variant<int, Death> Supervise(const std::function<int()>& work, Limits limits);

// The same for work that gives bytes. What it throws is thrown again here, as UnsupportedError or
// else as InputError.
std::variant<std::string, Death> SuperviseForResult(const std::function<std::string()>& work,
                                                    Limits limits);

// Throws std::system_error.
void* MapShared(size_t bytes, int file);

// The T in that file; or a new one, which stays shared with the children that are forked later.
template <typename T>
std::shared_ptr<T> Shared(int file = -1) {
  void* memory = MapShared(sizeof(T), file);
  return {file < 0 ? new (memory) T() : static_cast<T*>(memory),
          [](T* x) { munmap(x, sizeof(T)); }};
}

// difftest's own failure while a side is running, such as a full temporary folder. It is no
// std::exception, so that it passes all the code that takes one of those for a side's crash.
struct HarnessFailure {
  std::string cause;
};

// Throws HarnessFailure if `error` says that the machine is out of processes, files or room.
void ThrowIfShortage(const std::exception& error);

}  // namespace difftest::harness
