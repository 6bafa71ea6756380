#include "fuzz/ops/operands.h"

namespace difftest::fuzz {

Generator TwoTensors(DTypes dtypes) {
  return [=](Builder& b) {
    const Ref x = b.Self({dtypes});
    const Ref y = b.Beside(x, b.dtype(x), true);
    b.Emit(b.OneIn(4) ? std::vector<Operand>{y, x} : std::vector<Operand>{x, y});
  };
}

Ints DrawAxes(Builder& b, int64_t rank, int64_t count) {
  Ints axes = b.Permutation(rank);
  axes.resize(count);
  for (int64_t& axis : axes) axis = b.Spelled(axis, rank);
  return axes;
}

}  // namespace difftest::fuzz
