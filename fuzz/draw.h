#pragma once

#include <rapidcheck/Random.h>

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <utility>
#include <vector>

namespace difftest::fuzz {

// Choices from RapidCheck's source of randomness.
//
// The arguments of a call are evaluated in an order that depends on the compiler, and the items of
// a braced list from left to right. So one call never has two arguments that draw.
class Draw {
 public:
  explicit Draw(const rc::Random& random) : random_(random) {}

  uint64_t Bits() { return random_.next(); }

  // Both ends included.
  int64_t Between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(Bits() % static_cast<uint64_t>(most - least + 1));
  }

  bool OneIn(int64_t count) { return Between(1, count) == 1; }
  bool Flip() { return OneIn(2); }
  double Uniform() { return static_cast<double>(Bits() >> 11) * 0x1p-53; }

  template <typename Items>
  auto Pick(const Items& items) {
    return *std::next(std::begin(items), Between(0, std::ssize(items) - 1));
  }

  template <typename T>
  T Pick(std::initializer_list<T> items) {
    return Pick<std::initializer_list<T>>(items);
  }

  template <typename T>
  T Weighted(std::initializer_list<std::pair<int, T>> choices) {
    int64_t total = 0;
    for (const auto& choice : choices) total += choice.first;
    const auto* choice = choices.begin();
    for (int64_t left = Between(1, total); left > choice->first; ++choice) left -= choice->first;
    return choice->second;
  }

  // 0 to count − 1, in any order.
  std::vector<int64_t> Permutation(int64_t count) {
    std::vector<int64_t> order;
    for (int64_t i = 0; i < count; ++i) order.insert(order.begin() + Between(0, i), i);
    return order;
  }

 private:
  rc::Random random_;
};

}  // namespace difftest::fuzz
