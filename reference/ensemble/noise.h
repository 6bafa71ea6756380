#pragma once

#include "reference/bounds/rules.h"
#include "reference/ensemble/region.h"

// The errors that reruns make. In every other run equal values get equal errors, as they mostly do
// in an engine, so that the errors of constant data do not average out.
namespace difftest::reference {

// Two standard deviations for each element, in fp64 and row-major. Where the first is infinite, any
// value is right.
struct Noise {
  at::Tensor scatter = {};  // Of an error that differs from value to value. Undefined if none.
  at::Tensor lean = {};     // Of one that makes all values larger, or all smaller.
  at::Tensor alike = {};    // See AlikeElements.
  bool is_of_indices = false;
};

// Of an error that stays within `bound`. The part `unbiased` of it, relative to the value, is that
// of a correct rounding and leans neither way.
Noise NoiseWithin(const at::Tensor& bound, const at::Tensor& value, double unbiased = 0);

// The likely error of a call on exact operands, whose estimate is `own`.
Noise NoiseOf(const Call& call, const Estimate& own);

// `value` is near each of the runs. Where any value is right, every other run gets another.
void AddNoise(const Noise& noise, const at::Tensor& value, Runs& runs, Draw& draw);

// The same for integers: they move by the whole part of `bound`, up in one run and down in the
// next.
void AddSteps(const at::Tensor& bound, Runs& runs, Draw& draw);

// To a format that is narrower than the one that the runs are held in.
struct Narrowing {
  FloatFormat format;
  // Not if the model has the value in a wider dtype, since an overflow is then no mere rounding.
  bool may_overflow = true;
  bool may_truncate = false;
};

// The first run rounds to that format. Some others do or do not, as an engine may, and the rest
// move each value as far as rounding would, to either side.
void AddRounding(const Narrowing& narrowing, Runs& runs, Draw& draw);

// Moves the operand of an op whose result jumps further than any engine would, so that whatever an
// engine may tip over is tipped in some run.
void Exaggerate(Runs& runs, Jump jump, bool breaks_ties, Draw& draw);

// Rounds each run to a float8 dtype, with every tie that an engine may tip tipped in some.
void RoundToCodes(DType dtype, Runs& runs, Draw& draw);

// Exaggerates those scores of a softmax whose deviation is 1 or more, which it then only ranks.
void ExaggerateScores(Runs& runs, Draw& draw);

}  // namespace difftest::reference
