#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/program.h"
#include "subject/graph/graph.h"
#include "subject/lowering/traced.h"

namespace difftest::subject {

// One use of an operator, as its lowering sees it. Operands go by their place in ATen's schema.
// Older files leave the last ones out; such an operand reads as None, and takes the fallback.
// A lowering throws InputError for an invalid op, and UnsupportedError for one it cannot do.
class Call {
 public:
  Call(Graph& graph, const Op& op, std::vector<Traced> operands, bool channels_last)
      : graph_(&graph), op_(&op), operands_(std::move(operands)), channels_last_(channels_last) {}

  Graph& graph() const { return *graph_; }
  const Op& op() const { return *op_; }
  const std::vector<Traced>& operands() const { return operands_; }

  const Traced& operator[](size_t i) const;
  bool Has(size_t i) const { return !(*this)[i].Is<std::monostate>(); }

  const TracedTensor& Self() const { return (*this)[0].As<TracedTensor>(); }
  // A tensor's present contents.
  View Read(size_t i) const { return (*this)[i].As<TracedTensor>().Read(graph()); }
  // The same for ops that the engine has in f32 only.
  View ReadFloat(size_t i) const;
  // A tensor or a number, as `dtype`.
  View ReadAs(size_t i, DType dtype) const;

  int64_t Int(size_t i, int64_t fallback) const { return Has(i) ? (*this)[i].ToInt() : fallback; }
  bool Flag(size_t i) const { return Int(i, 0) != 0; }
  std::vector<int64_t> Ints(size_t i) const;
  // Two ints, or one for both; `fallback` for None or an empty list.
  std::array<int64_t, 2> Pair(size_t i, std::array<int64_t, 2> fallback) const;
  // An axis, which may count from the end.
  size_t Axis(size_t i, size_t rank, int64_t fallback = 0) const;
  // A ScalarType.
  DType DTypeOr(size_t i, DType fallback) const;

  // The dtype that PyTorch computes these operands in.
  DType Promote(const std::vector<size_t>& indices) const;

  // New tensors, with the strides that PyTorch would give them. Those decide whether a later
  // reshape is a view, and so what a write through it changes.

  // The result of a pointwise op, which follows its operands.
  Traced Like(const View& contents) const;
  // A tensor like the first operand; or in the MemoryFormat at `i`, if that asks for another.
  Traced LikeSelf(const View& contents) const;
  Traced InFormat(const View& contents, size_t i) const;
  // N,C,H,W from a kernel's N,H,W,C.
  TracedTensor Image(const View& channels_last) const;

 private:
  Graph* graph_;
  const Op* op_;
  std::vector<Traced> operands_;
  bool channels_last_;
};

size_t WrapAxis(int64_t axis, size_t rank);

// Throws UnsupportedError unless the engine can store the dtype.
void RequireSupported(DType dtype);

// Throws InputError unless `holds`.
void Require(bool holds, std::string_view what_is_wrong);

// A number as a tensor of rank 0.
Tensor ScalarTensor(const Traced& number, DType dtype);
// bool, i64 or f32: what PyTorch makes of a number when no dtype is given.
DType DefaultDType(const Traced& number);

}  // namespace difftest::subject
