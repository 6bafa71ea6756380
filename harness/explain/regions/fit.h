#pragma once

#include <string>
#include <vector>

#include "harness/explain/regions/mistakes.h"
#include "harness/explain/regions/probe.h"

namespace difftest::harness {

// One mistake at one place or more, and how near it comes to the subject's values.
struct Fit {
  std::vector<const Mistake*> members;
  double number = 0;
  double shown = 0;        // The roundest number that fits as well.
  double left = HUGE_VAL;  // The energy of the errors that it leaves.
  double promise = 0;      // The most of the errors that a multiple of its effect accounts for.
  double bits = 0;         // What it takes to state it.

  const Mistake& mistake() const { return *members[0]; }
  Changes changes() const { return ChangesAt(number); }
  Changes ChangesAt(double other) const;
  std::string wording() const { return mistake().wording(shown); }
};

// Rounding errors are not independent, so more elements than this are no more evidence.
inline constexpr double kMostIndependentElements = 1024;

double IndependentElements(const Probe& probe);

// In bits: what it takes to state the fit, and the errors that it leaves. Less is better.
double ScoreOf(const Fit& fit, const Probe& probe);

// Tries the mistakes, the likelier first, until one leaves only rounding or the work is used up.
// The best comes first.
std::vector<Fit> FitMistakes(const std::vector<Mistake>& mistakes, Probe& probe);

// Tries only the mistake that was found elsewhere, with its number.
std::vector<Fit> FitAgain(const std::vector<Mistake>& mistakes, const std::string& wording,
                          double number, double shown, Probe& probe);

}  // namespace difftest::harness
