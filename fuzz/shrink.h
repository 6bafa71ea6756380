#pragma once

#include <rapidcheck/Seq.h>

#include "ir/case/case.h"
#include "ir/case/program.h"

namespace difftest::fuzz {

// Simpler cases, the boldest first: fewer ops, default settings, smaller shapes, default
// attributes, f32, and plain values. It knows no op, and so some of them are invalid.
rc::Seq<Case> Shrink(Case c, const Runner& run);

// Goes from one valid case that `fails` to a simpler one, until there is none or it `must_stop`.
// The result is evaluated, unless `run` refuses `c` itself.
Case Minimize(Case c, const Runner& run, const std::function<bool(const Case&)>& fails,
              const std::function<bool()>& must_stop);

}  // namespace difftest::fuzz
