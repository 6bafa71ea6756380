// The ops that read or write at the places that a tensor names.

#include <algorithm>
#include <cmath>

#include "harness/engines/onnx/translation.h"

namespace difftest::harness::to_onnx {
namespace {

using enum DType;

// A list of indices as GatherND and ScatterND take it: with the indexed axes first, and the
// indices' own in their place.
struct Indexing {
  Ints order;  // Of the axes of `self`.
  Wire indices;
  Shape picked;  // As PyTorch has what is picked.
  Ints back;     // From ONNX's order of those axes to PyTorch's.
};

Indexing IndexingOf(const Translation& c) {
  const auto& list = std::get<Refs>(c.step().arguments[1].value);
  Ints order = Axes(c.RankOf("self"));
  const auto rest = std::ranges::stable_partition(
      order, [&](size_t axis) { return axis < list.size() && list[axis] != kGap; });
  const int64_t count = rest.begin() - order.begin();
  if (count == 0) c.Refuse("ONNX needs an index");
  Shape common;
  for (int64_t i = 0; i < count; ++i) {
    const Variable& index = c.VariableOf(list[order[i]]);
    if (index.dtype != kI64 && index.dtype != kI32)
      c.Refuse("difftest has no translation of a mask");
    while (common.size() < index.shape.size()) common.insert(common.begin(), 1);
    for (auto size = common.end() - std::ssize(index.shape); const int64_t own : index.shape) {
      *size = own == 1 ? *size : own;
      ++size;
    }
  }
  Wires indices;
  for (int64_t i = 0; i < count; ++i)
    indices.push_back(c.Expand(c.Cast(c.WireOf(list[order[i]]), kI64), common));
  // PyTorch leaves them where they were if they are adjacent.
  const int64_t place = order[count - 1] - order[0] == count - 1 ? order[0] : 0;
  const int64_t rank = std::ssize(common);
  Shape picked;
  for (const int64_t axis : rest) picked.push_back(c.ShapeOf("self")[axis]);
  picked.insert(picked.begin() + place, common.begin(), common.end());
  Ints back = Axes(std::ssize(picked));
  std::rotate(back.begin(), back.begin() + rank, back.begin() + rank + place);
  return {order, c.Stack(indices, rank), picked, back};
}

Wire Index(const Translation& c) {
  const Indexing at = IndexingOf(c);
  return c.Transpose(c("GatherND", {c.Transpose(c["self"], at.order), at.indices}), at.back);
}

Wire IndexPut(const Translation& c) {
  const Indexing at = IndexingOf(c);
  const bool adds = c.Int("accumulate") != 0;
  const DType dtype = adds ? Wide(c.dtype()) : c.dtype();
  Shape given = c.ShapeOf("values");
  while (given.size() > at.picked.size()) given.erase(given.begin());
  const Wire values = c.Expand(c.Reshape(c.As("values", dtype), given), at.picked);
  const Wire y = c("ScatterND",
                   {c.Transpose(c.As("self", dtype), at.order), at.indices,
                    c.Transpose(values, Inverse(at.back))},
                   {{"reduction", adds ? "add" : "none"}});
  return c.Transpose(y, Inverse(at.order));
}

void RequireAxis(const Translation& c) {
  if (c.RankOf("self") == 0 || c.RankOf("index") == 0)
    c.Refuse("ONNX's gathers and scatters need an axis");
}

Rule AlongDim(const std::string& type) {
  return [type](const Translation& c) {
    RequireAxis(c);
    return c(type, {c["self"], c.As("index", kI64)}, {{"axis", c.Int("dim")}});
  };
}

Wire Scattered(const Translation& c, const Wire& into, const Wire& values,
               const std::string& reduction) {
  return c("ScatterElements", {into, c.As("index", kI64), values},
           {{"axis", c.Int("dim")}, {"reduction", reduction}});
}

// PyTorch reads only as much of `src` as there are indices.
Wire Sources(const Translation& c, DType dtype) {
  const Shape shape = c.ShapeOf("index");
  if (c.Has("value")) return c.Expand(c.As("value", dtype), shape);
  return c.Slice(c.As("src", dtype), Ints(shape.size(), 0), shape, Axes(std::ssize(shape)),
                 Ints(shape.size(), 1));
}

Wire Scatter(const Translation& c) {
  if (ElementCount(c.ShapeOf("index")) == 0) return c["self"];
  RequireAxis(c);
  return Scattered(c, c["self"], Sources(c, c.dtype()), "none");
}

Wire ScatterReduce(const Translation& c) {
  if (ElementCount(c.ShapeOf("index")) == 0) return c["self"];
  RequireAxis(c);
  const std::string kind = c.Text("reduce", "sum");
  const bool ranks = kind.starts_with("am");
  if (ranks && c.opset() < 18) c.Refuse("ONNX scatters maxima and minima from opset 18 on");
  const DType dtype = Wide(c.dtype());
  const auto filled = [&](double value) {
    return c.Expand(c.Number(dtype, value), c.ShapeOf("index"));
  };
  const Wire sources = Sources(c, dtype);
  const bool includes_self = c.Int("include_self", 1) != 0;
  Wire y = c.As("self", dtype);
  // Any of the values will do to start a maximum from.
  if (!includes_self) y = Scattered(c, y, ranks ? sources : filled(kind == "prod" ? 1 : 0), "none");
  const std::string plain = kind == "prod" ? "mul" : "add";
  y = Scattered(c, y, sources, ranks ? kind.substr(1) : plain);
  if (kind != "mean") return y;
  const Wire start = c.Expand(c.Number(dtype, includes_self ? 1 : 0), c.shape());
  const Wire counts = c.With("Max", Scattered(c, start, filled(1), "add"), 1);
  return c("Div", {IsFloat(dtype) ? y : c("Sub", {y, c("Mod", {y, counts})}), counts});
}

Wire MaskedScatter(const Translation& c) {
  const int64_t count = ElementCount(c.ShapeOf("source"));
  Wire self = c.Expand(c["self"], c.shape());
  if (count == 0 || ElementCount(c.shape()) == 0) return self;
  const Wire mask = c.Expand(c["mask"], c.shape());
  const Wire seen = c("CumSum", {c.Cast(c.Reshape(mask, {-1}), kI64), c.Number(kI64, 0)});
  const Wire places = c.Reshape(c.With("Sub", seen, 1), c.shape());
  return c.Where(mask, c("Gather", {c.Reshape(c["source"], {count}), places}), self);
}

Wire NonZero(const Translation& c) {
  if (c.RankOf("self") == 0) c.Refuse("engines differ on ONNX's NonZero of a scalar");
  return c.Transpose(c("NonZero", {c["self"]}, {}, kI64), {1, 0});
}

// Each bag reduces all rows, with those of other bags masked out.
Wires EmbeddingBag(const Translation& c) {
  const int64_t count = c.ShapeOf("indices")[0];
  const DType dtype = Wide(c.dtype());
  const Wire indices = c.As("indices", kI64);
  const Wire edges = c("Concat", {c.As("offsets", kI64), c.Numbers({count})}, {{"axis", 0}});
  const auto edge = [&](int64_t first) {
    return c.Reshape(c.Slice(edges, {first}, {first + c.shape()[0]}, {0}, {1}), {c.shape()[0], 1});
  };
  const Wire places = c.Numbers(Axes(count));
  Wire is_in = c.Test(
      "And", {c.Test("GreaterOrEqual", {places, edge(0)}), c.Test("Less", {places, edge(1)})});
  is_in = c.Test(
      "And",
      {is_in, c.Test("Not", {c.Test("Equal", {indices, c.Numbers({c.Int("padding_idx", -1)})})})});
  is_in = c.Reshape(is_in, {c.shape()[0], count, 1});
  Wire rows = c("Gather", {c.As("weight", dtype), indices});
  if (c.Has("per_sample_weights"))
    rows = c("Mul", {rows, c.Reshape(c.As("per_sample_weights", dtype), {count, 1})});
  const Wire sizes = c.Reduce("ReduceSum", c.Cast(is_in, dtype), {1}, false);
  const bool takes_largest = c.Int("mode") == 2;
  Wire y =
      c.Reduce(takes_largest ? "ReduceMax" : "ReduceSum",
               c.Where(is_in, rows, c.Number(dtype, takes_largest ? -HUGE_VAL : 0)), {1}, false);
  if (c.Int("mode") == 1) y = c("Div", {y, sizes});
  Wires wires = {c.Where(c.Equals(sizes, 0), c.Number(dtype, 0), y)};
  while (wires.size() < c.step().results.size()) wires.push_back(c.Numbers({}));
  return wires;
}

}  // namespace

RuleTable IndexingRules() {
  return {
      {"aten._embedding_bag", EmbeddingBag},
      {"aten.gather", AlongDim("GatherElements")},
      {"aten._unsafe_index.Tensor aten.index.Tensor", Index},
      {"aten.index_put", IndexPut},
      {"aten.index_select", AlongDim("Gather")},
      {"aten.masked_scatter", MaskedScatter},
      {"aten.nonzero", NonZero},
      {"aten.scatter.src aten.scatter.value", Scatter},
      {"aten.scatter_add aten.scatter_reduce.two", ScatterReduce},
  };
}

}  // namespace difftest::harness::to_onnx
