#pragma once

#include <map>
#include <optional>
#include <vector>

#include "harness/explain/regions/fit.h"

namespace difftest::harness {

// Finds the number with which one mistake comes nearest to the subject's values.
class Fitter {
 public:
  Fitter(std::vector<const Mistake*> members, Probe& probe);

  const Fit& fit() const { return fit_; }
  // Tries the first guesses, which tell its promise.
  void Screen();
  void Refine();
  // Gives the energy that is left.
  double Try(double number);
  // With the bits that its number takes.
  Fit Finished() const;

 private:
  const Unknown& unknown() const { return fit_.mistake().number; }
  std::optional<Effect> Measure(double number);
  void RefineWhole();
  void RefineReal();
  void Round(double steepness);

  Probe* probe_;
  Fit fit_;
  std::map<double, double> lefts_;  // By number.
  int digits_ = 3;
};

}  // namespace difftest::harness
