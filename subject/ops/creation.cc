// Ops that make a tensor out of numbers or out of another's elements, with no arithmetic.

#include <cmath>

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

// (end), (start, end) or (start, end, step), and then the dtype.
Lowering Arange(size_t numbers) {
  return [numbers](const Call& call) {
    const Traced start = numbers > 1 ? call[0] : Traced(int64_t{0});
    const Traced& end = call[numbers > 1 ? 1 : 0];
    const Traced step = numbers > 2 && call.Has(2) ? call[2] : Traced(int64_t{1});
    const bool is_whole = !start.Is<double>() && !end.Is<double>() && !step.Is<double>();
    const DType dtype = call.DTypeOr(numbers, is_whole ? DType::kI64 : call.default_float());
    if (!is_whole && !IsFloat(dtype))
      throw UnsupportedError("the engine's arange gives integers only from integers");
    const double count = std::ceil((end.ToDouble() - start.ToDouble()) / step.ToDouble());
    Require(std::abs(count) <= kMaxSize && count >= 0, "the step does not lead to the end");
    Graph& graph = call.graph();
    const DType wide = is_whole ? DType::kI64 : DType::kF64;
    const Formula indices(graph, graph.Cast(Counting(graph, static_cast<int64_t>(count)), wide));
    const auto number = [&](const Traced& x) { return graph.Constant(ScalarTensor(x, wide)); };
    return TracedTensor((indices * number(step) + number(start)).As(dtype));
  };
}

Traced NewFull(const Call& call) {
  return TracedTensor(Filled(call, call.Ints(1), call[2], call.DTypeOr(3, call.Self().dtype())));
}

// (size, stride, dtype, ...). What PyTorch leaves uninitialised is 0 here.
Traced EmptyStrided(const Call& call) {
  const Layout layout = {call.Ints(0), call.Ints(1)};
  Require(layout.strides.size() == layout.rank(), "it needs a stride for each axis");
  return TracedTensor(Filled(call, layout.shape, false, call.DTypeOr(2, call.default_float())),
                      layout.MemoryOrder());
}

// A graph of torch.fx declares the dtype, and TorchScript's is the number's own.
Traced FromNumber(const Call& call) {
  const DType own = call[0].Is<double>() ? DType::kF64 : call.DefaultDType(call[0]);
  return TracedTensor(Filled(call, {}, call[0], call.declared_dtype().value_or(own)));
}

// (input, p, train)
Traced DropoutWithMask(const Call& call) {
  if (call.Flag(2, true)) throw UnsupportedError("dropout is random in training");
  return Traced::List({call.LikeSelf(call.Read(0)),
                       call.LikeSelf(Filled(call, call.Self().shape(), true, DType::kBool))});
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
  std::vector<int64_t> counts = call.Ints(1);
  View x = call.Read(0);
  while (counts.size() < x.rank() && call.op().name == "aten.tile")
    counts.insert(counts.begin(), 1);
  while (x.rank() < counts.size()) x = x.Unsqueeze(0);
  return TracedTensor(Repeat(call.graph(), x, counts));
}

Traced Embedding(const Call& call) {
  Require(call.Self().rank() == 2, "the table is not a matrix");
  return TracedTensor(Take(call.graph(), call.Read(0), 0, call.Read(1)));
}

// (rows, [columns,] dtype, ...)
Lowering Eye(size_t sizes) {
  return [sizes](const Call& call) {
    Graph& graph = call.graph();
    const Shape shape = {call.Int(0, 0), call.Int(sizes - 1, 0)};
    ElementCount(shape);
    const Formula rows(graph, Counting(graph, shape[0]).Unsqueeze(1));
    return TracedTensor(
        rows("eq", Counting(graph, shape[1])).As(call.DTypeOr(sizes, call.default_float())));
  };
}

// (self, classes)
Traced OneHot(const Call& call) {
  const int64_t classes = call.Int(1, -1);
  if (classes == -1) throw UnsupportedError("the engine needs the number of classes");
  Graph& graph = call.graph();
  const View all = Counting(graph, ElementCount({classes}));
  // Looking a class up checks its range.
  const Formula given(graph, Take(graph, all, 0, call.Read(0)).Unsqueeze(call.Self().rank()));
  return TracedTensor(given("eq", all).As(DType::kI64));
}

}  // namespace

OpTable CreationOps() {
  return {
      {"_to_copy", CastCopy},
      {"arange", Arange(1)},
      {"arange.start", Arange(2)},
      {"arange.start_step", Arange(3)},
      {"clone", Clone},
      {"copy", Assign},
      {"embedding", Embedding},
      {"empty.memory_format", FromSize(0)},
      {"empty_like", FromShapeOf(0)},
      {"empty_strided", EmptyStrided},
      {"eye", Eye(1)},
      {"eye.m", Eye(2)},
      {"fill.Scalar", Assign},
      {"fill.Tensor", Assign},
      {"full", Full},
      {"full_like", FullLike},
      {"lift_fresh_copy", [](const Call& call) { return TracedTensor(call.Read(0)); }},
      {"native_dropout", DropoutWithMask},
      {"new_empty", FromDTypeOf(0)},
      {"new_full", NewFull},
      {"new_ones", FromDTypeOf(1)},
      {"new_zeros", FromDTypeOf(0)},
      {"one_hot", OneHot},
      {"ones", FromSize(1)},
      {"ones_like", FromShapeOf(1)},
      {"prim.NumToTensor.Scalar", FromNumber},
      {"prims.convert_element_type", CastCopy},
      {"repeat", RepeatWhole},
      {"scalar_tensor", FromScalar},
      {"tile", RepeatWhole},
      {"to.dtype", To},
      {"zero", FromShapeOf(0)},
      {"zeros", FromSize(0)},
      {"zeros_like", FromShapeOf(0)},
  };
}

}  // namespace difftest::subject
