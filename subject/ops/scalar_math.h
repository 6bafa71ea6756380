#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

// Pointwise functions that Highway has no vector form of, on one element of a compute type.
// An integer division that would trap gives some number.
namespace difftest::subject::scalar {

template <typename T>
T Power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t result = 1;
    uint64_t square = base;
    for (uint64_t bits = exponent; bits != 0; bits >>= 1U, square *= square)
      result *= (bits & 1U) != 0 ? square : 1;
    return static_cast<T>(result);
  } else {
    return std::pow(base, exponent);
  }
}

template <typename T>
T DivideTowardZero(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == 0 || b == -1 ? static_cast<T>(static_cast<uint64_t>(a) * b) : a / b;
  } else {
    return std::trunc(a / b);
  }
}

// It has the sign of `a`.
template <typename T>
T Rest(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == 0 || b == -1 ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

// It has the sign of `b`.
template <typename T>
T Modulo(T a, T b) {
  const T rest = Rest(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// The floor of the rounded quotient.
template <typename T>
T DivideDown(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return DivideTowardZero(a, b) - (Rest(a, b) != 0 && (a < 0) != (b < 0) ? 1 : 0);
  } else {
    return std::floor(a / b);
  }
}

// The quotient that goes with Modulo, as in Python: 1 // 0.1 is 9.
template <typename T>
T FloorDivide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return DivideDown(a, b);
  } else {
    if (b == 0) return a / b;
    const T rest = Rest(a, b);
    const T whole = std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
    return whole == 0 ? std::copysign(whole, a / b) : whole;
  }
}

// log(1 + exp(x)), which does not overflow.
template <typename T>
T Softplus(T x) {
  return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x)));
}

}  // namespace difftest::subject::scalar
