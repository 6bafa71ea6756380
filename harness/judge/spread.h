#pragma once

#include <vector>

#include "reference/expectation.h"
#include "reference/reference.h"

namespace difftest::harness {

// How far each element of a region's result strays from the oracle in the reruns.
struct Spread {
  enum class Kind : uint8_t {
    kNumber,
    kNumberOrSpecial,  // An engine that rounds an intermediate may overflow.
    kSpecial,          // The oracle's infinity or NaN.
    kFree,             // Any value is right.
  };

  Spread(const reference::Expectation& expected, const reference::Reruns& reruns);

  size_t runs;
  std::vector<double> oracle;
  std::vector<Kind> kinds;
  std::vector<double> deviation;  // The standard one, and no less than `least`.
  std::vector<double> least;      // By its neighbours and its dtype.
  std::vector<double> size;       // Its own, or the usual one of its neighbours if that is larger.
  std::vector<uint8_t> varies;
  std::vector<std::vector<float>> z;  // By run: each element's error over its deviation.

 private:
  // `z` is over each element's `largest` error until then.
  void SetFloors(const Shape& shape, DType dtype, const std::vector<double>& largest);
};

// Whether its values are codes. Storing those loses nothing, since the oracle is one too.
inline bool HoldsCodes(DType dtype) { return !IsFloat(dtype) || IsFloat8(dtype); }
inline double StoreRoundoff(DType dtype) { return HoldsCodes(dtype) ? 0 : UnitRoundoff(dtype); }

// Whether both are finite, or else the same infinity or NaN.
bool IsSameClass(double a, double b);

// Of any dtype, as doubles.
std::vector<double> ValuesOf(const Tensor& x);

}  // namespace difftest::harness
