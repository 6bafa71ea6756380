// Ops that make a tensor out of numbers or out of another's elements, with no arithmetic.

#include "subject/blocks/movement.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

View Filled(const Call& call, const Shape& shape, const Traced& value, DType dtype) {
  return call.graph().Constant(ScalarTensor(value, dtype)).BroadcastTo(shape);
}

// zeros(size, dtype, ...)
Lowering FromSize(int64_t value) {
  return [value](const Call& call) {
    return TracedTensor(Filled(call, call.Ints(0), value, call.DTypeOr(1, call.default_float())));
  };
}

// zeros_like(self, dtype, layout, device, pin_memory, memory_format)
Lowering FromShapeOf(int64_t value) {
  return [value](const Call& call) {
    return call.InFormat(
        Filled(call, call.Self().shape(), value, call.DTypeOr(1, call.Self().dtype())), 5);
  };
}

// new_zeros(self, size, dtype, ...)
Lowering FromDTypeOf(int64_t value) {
  return [value](const Call& call) {
    return TracedTensor(Filled(call, call.Ints(1), value, call.DTypeOr(2, call.Self().dtype())));
  };
}

Traced Full(const Call& call) {
  return TracedTensor(
      Filled(call, call.Ints(0), call[1], call.DTypeOr(2, call.DefaultDType(call[1]))));
}

Traced FullLike(const Call& call) {
  return call.InFormat(
      Filled(call, call.Self().shape(), call[1], call.DTypeOr(2, call.Self().dtype())), 6);
}

Traced FromScalar(const Call& call) {
  return TracedTensor(Filled(call, {}, call[0], call.DTypeOr(1, call.default_float())));
}

// copy(self, source) and fill(self, value): the second operand in the first's shape and dtype.
Traced Assign(const Call& call) {
  return call.LikeSelf(call.ReadAs(1, call.Self().dtype()).BroadcastTo(call.Self().shape()));
}

Traced Arange(const Call& call) {
  if (call[0].Is<double>()) throw UnsupportedError("the engine's arange counts in integers");
  const Tensor values(DType::kI64, {call[0].ToInt()});
  for (int64_t i = 0; i < values.size(); ++i) values.data<int64_t>()[i] = i;
  Graph& graph = call.graph();
  return TracedTensor(graph.Cast(graph.Constant(values), call.DTypeOr(1, DType::kI64)));
}

// No elements move: the graph is pure, so a new storage can start from the same buffer.
Traced Clone(const Call& call) { return call.InFormat(call.Read(0), 1); }

// _to_copy(self, dtype, layout, device, pin_memory, non_blocking, memory_format)
Traced CastCopy(const Call& call) {
  return call.InFormat(call.ReadAs(0, call.DTypeOr(1, call.Self().dtype())), 6);
}

// to(self, dtype, non_blocking, copy, memory_format)
Traced To(const Call& call) {
  if (call.Has(4)) throw UnsupportedError("the engine lacks this op with a memory format");
  const bool is_same = call.DTypeOr(1, call.Self().dtype()) == call.Self().dtype();
  return is_same && !call.Flag(3) ? call[0] : CastCopy(call);
}

Traced RepeatWhole(const Call& call) {
  const std::vector<int64_t> counts = call.Ints(1);
  View x = call.Read(0);
  while (x.rank() < counts.size()) x = x.Unsqueeze(0);
  return TracedTensor(Repeat(call.graph(), x, counts));
}

Traced Embedding(const Call& call) {
  Require(call.Self().rank() == 2, "the table is not a matrix");
  return TracedTensor(Take(call.graph(), call.Read(0), 0, call.Read(1)));
}

}  // namespace

OpTable CreationOps() {
  return {
      {"_to_copy", CastCopy},
      {"arange", Arange},
      {"clone", Clone},
      {"copy", Assign},
      {"embedding", Embedding},
      {"fill.Scalar", Assign},
      {"fill.Tensor", Assign},
      {"full", Full},
      {"full_like", FullLike},
      {"lift_fresh_copy", [](const Call& call) { return TracedTensor(call.Read(0)); }},
      {"new_ones", FromDTypeOf(1)},
      {"new_zeros", FromDTypeOf(0)},
      {"ones", FromSize(1)},
      {"ones_like", FromShapeOf(1)},
      {"prims.convert_element_type", CastCopy},
      {"repeat", RepeatWhole},
      {"scalar_tensor", FromScalar},
      {"to.dtype", To},
      {"zero", FromShapeOf(0)},
      {"zeros", FromSize(0)},
      {"zeros_like", FromShapeOf(0)},
  };
}

}  // namespace difftest::subject
