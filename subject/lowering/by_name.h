#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "subject/lowering/call.h"

// For the dialects whose operands have names, each of which has its own `Arguments` to read them.
namespace difftest::subject {

// Gives the op's result, or at least as many results as the op has.
template <typename Arguments>
struct NamedLowering : std::function<std::vector<View>(const Arguments&)> {
  template <typename Lower>
  NamedLowering(Lower lower)
      : NamedLowering::function([lower = std::move(lower)](const Arguments& in) {
          return std::vector<View>{lower(in)};
        }) {}
};

}  // namespace difftest::subject
