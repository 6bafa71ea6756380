#pragma once

#include <array>
#include <span>

#include "fuzz/data.h"
#include "fuzz/draw.h"
#include "fuzz/layer.h"
#include "fuzz/op_table.h"
#include "ir/case/case.h"

namespace difftest::fuzz {

// A dtype is drawn as often as it stands in such a list.
using DTypes = std::span<const DType>;

namespace dtypes {
using enum DType;
inline constexpr std::array kFloats = {kF32, kF32, kF32,  kF32,  kF32, kF32,
                                       kF16, kF16, kBF16, kBF16, kF64};
inline constexpr std::array kNumbers = {kF32,  kF32,  kF32, kF32, kF32, kF32, kF32, kF16, kF16,
                                        kBF16, kBF16, kF64, kU8,  kI8,  kI16, kI32, kI64};
inline constexpr std::array kNumbersAndBool = {kF32,  kF32, kF32, kF32, kF32, kF32, kF16, kF16,
                                               kBF16, kF64, kU8,  kI8,  kI16, kI32, kI64, kBool};
inline constexpr std::array kAny = {kF32, kF32, kF32, kF32, kF32, kF16,  kF16, kBF16, kF64,
                                    kU8,  kI8,  kI16, kI32, kI64, kBool, kU16, kU32,  kU64};
inline constexpr std::array kFloat8s = {kF8E4M3Fn, kF8E4M3Fn, kF8E5M2, kF8E4M3Fnuz, kF8E5M2Fnuz};
inline constexpr std::array kBytes = {kU8, kI8};
inline constexpr std::array kBools = {kBool};
inline constexpr std::array kMilFloats = {kF32, kF16};
inline constexpr std::array kMilNumbers = {kF32, kF32, kF16, kF16, kI32};
inline constexpr std::array kMilAny = {kF32, kF32, kF16, kF16, kI32, kBool};
}  // namespace dtypes

// What an op asks of the tensor that it works on.
struct Need {
  DTypes dtypes;
  int64_t least_rank = 0;
  int64_t most_rank = 5;
  bool may_be_empty = true;
  bool prefers_positive = false;
  Shape shape = {};  // If it has to be made, and no shape will do as well as this.
};

// What generators write a case with. A generator asks for its first operand with Self() and fits
// the others to it, so the same one serves a single op and an op in the middle of a graph.
class Builder : public Draw {
 public:
  Builder(const rc::Random& random, CaseKind kind);

  // Runs the op's generator. With a `focus`, that is its first operand; if it does not fit, nothing
  // is added and the result is false. A `partner` is what Beside() gives, if its shape fits.
  bool Generate(const OpRow& op, std::optional<Ref> focus = {}, std::optional<Ref> partner = {});
  // Takes back the last Generate().
  void Undo();

  Case& result() { return case_; }
  const Case& result() const { return case_; }

  const std::string& op() const { return op_->name; }
  bool has_focus() const { return focus_.has_value(); }
  bool in_place() const { return in_place_; }
  // About the most elements that a tensor of this case should have.
  int64_t budget() const { return budget_; }
  // Gives the case the sizes of a real layer, one time in `odds`. The first call decides, and each
  // later one repeats its answer.
  std::optional<Layer> MaybeLayer(int64_t odds, int64_t most_elements);
  void RuleOutLayer() { layer_draw_.reset(); }
  const std::optional<Layer>& layer() const { return layer_; }
  bool is_layer() const { return layer_.has_value(); }
  Role role() const { return op_->role; }
  DType dtype(Ref x) const { return case_[x].dtype; }
  Shape shape(Ref x) const { return case_[x].shape; }
  int64_t rank(Ref x) const { return std::ssize(case_[x].shape); }
  // The variable whose storage `x` may share.
  Ref Root(Ref x) const;
  // Whether a later op may take `x` as an operand.
  bool MayBeRead(Ref x) const;
  // Whether this generator made the elements of `x`, and so may choose them anew.
  bool IsFresh(Ref x) const { return Root(x).index >= first_variable_ && case_[Root(x)].is_leaf(); }

  // From 1 to `most`, and often beside the width of a vector or of a tile.
  int64_t Size(int64_t most);
  Shape AnyShape(int64_t rank, bool may_be_empty = false);
  // One that broadcasts with `shape`: to it, unless it `may_grow`.
  Shape Partner(Shape shape, bool may_grow);
  // An axis, now and then counted from the end.
  int64_t Spelled(int64_t axis, int64_t rank) { return OneIn(3) ? axis - rank : axis; }
  int64_t Axis(int64_t rank) { return Spelled(Between(0, rank - 1), rank); }
  // Some distinct axes, at least one, in any order.
  Ints Axes(int64_t rank);
  // So many sizes, each from 1 to `most`.
  Shape Sizes(int64_t count, int64_t most);
  // A number that the dtype holds.
  Operand Number(DType dtype);
  // The argument, or None.
  Operand Maybe(Operand value) { return Flip() ? std::move(value) : kNone; }

  Ref Self(const Need& need);
  // A value of the graph, a new input or weight, or a strided view of one.
  Ref Other(DType dtype, const Shape& shape, bool is_positive = false);
  // The same, of some shape that broadcasts with `x`'s.
  Ref Beside(Ref x, DType dtype, bool may_grow);
  // The same, but usually a weight.
  Ref Parameter(DType dtype, const Shape& shape, bool is_positive = false);
  Ref Input(const Tensor& contents);
  Ref Constant(const Tensor& contents);
  Tensor Data(DType dtype, const Shape& shape, bool is_positive = false);

  // Adds the op that is being generated, and returns its first result.
  Ref Emit(std::vector<Operand> operands, int64_t results = 1);
  // Adds another op, whose one result has that type.
  Ref Add(std::string_view op_name, std::vector<Operand> operands, DType dtype, const Shape& shape);
  // The same, but its type is found when the case is evaluated.
  Ref Op(std::string_view op_name, std::vector<Operand> operands) {
    return Add(op_name, std::move(operands), DType::kF32, {});
  }

 private:
  std::optional<Shape> MaybeLayerShape(int64_t rank);
  bool Fits(Ref x, const Need& need) const;
  Refs Shareable(DType dtype, const std::function<bool(const Shape&)>& fits) const;
  bool IsWritable(Ref x) const;
  Ref Leaf(Variable::Source source, DType dtype, const Shape& shape, bool is_positive);
  Ref Strided(Variable::Source source, DType dtype, const Shape& shape, bool is_positive,
              bool may_overlap);
  void AddStep(std::string_view op_name, std::vector<Operand> operands, int64_t results);

  Case case_;
  int64_t budget_;
  Pattern pattern_;
  // A stream of its own, so that the odds of a layer do not change the cases that are none.
  std::optional<Draw> layer_draw_;
  std::optional<Layer> layer_;

  // The generator that is running.
  const OpRow* op_ = nullptr;
  bool in_place_ = false;
  std::optional<Ref> focus_;
  std::optional<Ref> partner_;
  std::optional<Ref> self_;
  size_t first_variable_ = 0;
  size_t first_step_ = 0;
};

// Sizes in some order whose product is `count`.
Shape Factorize(Draw& draw, int64_t count);

}  // namespace difftest::fuzz
