#pragma once

#include "ir/tensor.h"

namespace difftest::harness {

// How near some tensors are to others, over all their elements together.
class Closeness {
 public:
  Closeness() = default;
  Closeness(const Tensor& x, const Tensor& standard, double offset = 0) {
    Add(x, standard, offset);
  }

  // They have the same shape. `offset` is taken from both, as a zero point is from codes.
  void Add(const Tensor& x, const Tensor& standard, double offset = 0);

  // The error's energy over the standard's. Infinite if one is finite where the other is not.
  double noise() const;
  double sqnr_db() const;
  double cosine() const;

  bool has_elements() const { return has_elements_; }
  // Whether x is infinite or NaN where the standard is finite.
  bool overflowed() const { return overflowed_; }
  // Whether elements too small for x's dtype, which it has as 0, hold 1% of the energy.
  bool underflowed() const { return vanished_ > 0.01 * standard_; }

 private:
  void Add(double x, double standard, double least_normal);

  // Sums of squares, and of products.
  double standard_ = 0;
  double own_ = 0;
  double error_ = 0;
  double product_ = 0;
  double vanished_ = 0;
  bool has_elements_ = false;
  bool overflowed_ = false;
  bool differs_in_class_ = false;
};

double Decibels(double noise);

}  // namespace difftest::harness
