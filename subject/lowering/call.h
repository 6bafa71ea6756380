#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/program.h"
#include "subject/blocks/formula.h"
#include "subject/graph/graph.h"
#include "subject/lowering/traced.h"

namespace difftest::subject {

// One use of an operator, as its lowering sees it. Operands go by their place in ATen's schema.
// Older files leave the last ones out; such an operand reads as None, and takes the fallback.
// A lowering throws InputError for an invalid op, and UnsupportedError for one it cannot do.
class Call {
 public:
  struct Context {
    bool channels_last;
    DType default_float;
    std::optional<DType> declared;  // Of the first result.
    const std::vector<Tensor>* inputs;
    int onnx_opset;
  };

  Call(Graph& graph, const Op& op, std::vector<Traced> operands, Context context)
      : graph_(&graph), op_(&op), operands_(std::move(operands)), context_(context) {}

  Graph& graph() const { return *graph_; }
  const Op& op() const { return *op_; }
  const Context& context() const { return context_; }
  DType default_float() const { return context_.default_float; }
  std::optional<DType> declared_dtype() const { return context_.declared; }
  const std::vector<Traced>& operands() const { return operands_; }

  // The same call with one operand left out.
  Call Without(size_t i) const {
    Call call = *this;
    call.operands_.erase(call.operands_.begin() + static_cast<std::ptrdiff_t>(i));
    return call;
  }

  const Traced& operator[](size_t i) const;
  bool Has(size_t i) const { return !(*this)[i].Is<std::monostate>(); }

  const TracedTensor& Self() const { return (*this)[0].As<TracedTensor>(); }
  // A tensor's present contents.
  View Read(size_t i) const { return (*this)[i].As<TracedTensor>().Read(graph()); }
  std::optional<View> ReadIfGiven(size_t i) const {
    return Has(i) ? std::optional(Read(i)) : std::nullopt;
  }
  // A list of tensors.
  std::vector<View> ReadAll(size_t i) const;
  Formula Compute(size_t i) const { return {graph(), Read(i)}; }
  // Elements that a shape or a number depends on. If they depend on an input, see Engine::Run().
  Tensor ElementsOf(const View& x) const;
  // A tensor or a number, as `dtype`.
  View ReadAs(size_t i, DType dtype) const;
  // The same for arithmetic, in which PyTorch narrows a number no further than it computes: not to
  // half precision, but to the width of an integer.
  View ReadFor(size_t i, DType dtype) const {
    return ReadAs(i, (*this)[i].IsNumber() && IsFloat(dtype) ? ComputeType(dtype) : dtype);
  }

  int64_t Int(size_t i, int64_t fallback) const { return Has(i) ? (*this)[i].ToInt() : fallback; }
  bool Flag(size_t i, bool fallback = false) const { return Int(i, fallback ? 1 : 0) != 0; }
  double Real(size_t i, double fallback) const { return Has(i) ? (*this)[i].ToDouble() : fallback; }
  std::string Text(size_t i, std::string_view fallback) const {
    return Has(i) ? (*this)[i].As<std::string>() : std::string(fallback);
  }
  std::vector<int64_t> Ints(size_t i) const;
  // So many sizes, or one for all; `fallback` for None or an empty list.
  Shape Sizes(size_t i, size_t count, int64_t fallback) const;
  // An axis, which may count from the end.
  size_t Axis(size_t i, size_t rank, int64_t fallback = 0) const;
  // A ScalarType.
  DType DTypeOr(size_t i, DType fallback) const;

  // bool, i64 or the default float: what PyTorch makes of a number when no dtype is given.
  DType DefaultDType(const Traced& number) const;

  // The dtype that PyTorch computes these operands in.
  DType Promote(const std::vector<size_t>& indices) const;
  // The same for the tensors of a list.
  static DType PromoteAll(const std::vector<View>& tensors);
  // The dtype of the operand, which has to be a float.
  DType FloatType(size_t i = 0) const;

  // New tensors, with the strides that PyTorch would give them. Those decide whether a later
  // reshape is a view, and so what a write through it changes.

  // The result of a pointwise op, which follows its operands.
  Traced Like(const View& contents) const;
  // A tensor like the first operand; or in the MemoryFormat at `i`, if that asks for another.
  Traced LikeSelf(const View& contents) const;
  Traced InFormat(const View& contents, size_t i) const;
  // Channels last if an operand is, else row-major.
  TracedTensor LikeImages(const View& contents) const;
  // The same from a kernel's N,H,W,C.
  TracedTensor Image(const View& channels_last) const;

 private:
  Graph* graph_;
  const Op* op_;
  std::vector<Traced> operands_;
  Context context_;
};

// The batch, the sides and then the channels.
Axes ChannelsLastOrder(size_t rank);

// Whether PyTorch would take these strides for channels last. Those of axes of size 1 count too.
bool LooksChannelsLast(const Layout& x);

// A result for each view, all row-major.
Traced Results(const std::vector<View>& views);

// With one axis if it has none. PyTorch lets such a tensor have an axis 0.
inline View WithAnAxis(const View& x) { return x.rank() == 0 ? x.Unsqueeze(0) : x; }

// A number as a tensor of rank 0.
Tensor ScalarTensor(const Traced& number, DType dtype);
}  // namespace difftest::subject
