// The generators of ggml's ops on elements and on rows.

#include "fuzz/ops/ggml/operands.h"

namespace difftest::fuzz {
namespace ggml_ops {
namespace {

Generator Unary(DTypes dtypes, const std::function<std::vector<Operand>(Builder&)>& more = {}) {
  return [=](Builder& b) {
    std::vector<Operand> operands = {First(b, dtypes)};
    if (more) std::ranges::move(more(b), std::back_inserter(operands));
    b.Emit(operands);
  };
}

void Binary(Builder& b) {
  const Ref a = First(b, kSinglesOrHalves);
  Shape shape = b.shape(a);
  const bool is_one_row = b.OneIn(3);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (is_one_row ? axis + 1 < shape.size() : b.OneIn(4))
      shape[axis] = !is_one_row && shape[axis] % 2 == 0 && b.Flip() ? shape[axis] / 2 : 1;
  }
  b.Emit({a, Fresh(b, b.dtype(a), shape)});
}

Generator Gated(DTypes dtypes, const std::vector<Operand>& more = {}) {
  return [=](Builder& b) {
    const Ref a = First(b, dtypes);
    const bool is_split = b.shape(a).back() % 2 == 1 || b.Flip();
    std::vector<Operand> operands = {a, kNone, !is_split && b.Flip() ? 1 : 0};
    if (is_split) operands[1] = Fresh(b, b.dtype(a), b.shape(a));
    operands.insert(operands.end(), more.begin(), more.end());
    b.Emit(operands);
  };
}

void GetRows(Builder& b) {
  const int64_t matrices = b.OneIn(4) ? b.Between(2, 3) : 1;
  const int64_t rows = b.Size(20);
  const Ref table = Matrices(b, {matrices, rows}, RowLength(b));
  const int64_t count = b.Size(12);
  b.Emit({table, b.Input(FillBetween(DType::kI32, {matrices, count}, 0, rows - 1, b.Bits()))});
}

void SetRows(Builder& b) {
  const Ref source = First(b, kSingles);
  Shape shape = Lifted(b.shape(source));
  const int64_t count = shape[2];
  shape[2] += b.Between(0, 8);
  const Shape lists = {b.Flip() ? shape[0] : 1, b.Flip() ? shape[1] : 1, count};
  const Ref rows = DistinctIndices(b, b.Pick({DType::kI64, DType::kI32}), lists, shape[2]);
  const DType dtype = b.Pick({DType::kF16, DType::kF16, DType::kBF16, DType::kF32});
  b.Emit({source, rows, b.Input(Fill(dtype, shape, Pattern::kNormal, b.Bits()))});
}

void AddById(Builder& b) {
  const Shape shape = {b.Size(9), b.Between(1, 4), b.Size(130)};
  const int64_t experts = shape[1] + b.Between(0, 4);
  b.Emit({Fresh(b, DType::kF32, shape), b.Constant(b.Data(DType::kF32, {experts, shape[2]})),
          DistinctIndices(b, DType::kI32, {shape[0], shape[1]}, experts)});
}

void Concatenate(Builder& b) {
  const Ref a = First(b, kSinglesOrHalves);
  Shape shape = Lifted(b.shape(a));
  const int64_t axis = b.Between(0, 3);
  shape[3 - axis] = b.Size(4);
  b.Emit({a, Fresh(b, b.dtype(a), shape), axis});
}

void Repeat(Builder& b) {
  const Ref a = First(b, kSinglesOrHalves);
  Shape shape = Lifted(b.shape(a));
  for (int64_t& size : shape) size *= b.Pick({1, 1, 1, 2, 3});
  b.Emit({a, shape});
}

// Its axes in any order.
void View(Builder& b) {
  const Ref a = First(b, kSinglesOrHalves);
  const Shape whole = b.shape(a);
  Shape shape;
  Ints strides;
  for (const int64_t axis : b.Permutation(std::ssize(whole))) {
    shape.push_back(whole[axis]);
    strides.push_back(ElementCount({whole.begin() + axis + 1, whole.end()}));
  }
  b.Emit({a, shape, strides, 0});
}

}  // namespace
}  // namespace ggml_ops

OpTable GgmlTensors() {
  using ggml_ops::AddRows;
  using ggml_ops::kSingles;
  using ggml_ops::kSinglesOrHalves;
  using ggml_ops::Unary;
  using Operands = std::vector<Operand>;
  using enum Role;
  OpTable table;
  for (const char* stem : {"add", "div", "mul", "sub"})
    AddRows(table, stem, ggml_ops::Binary, kEpilogue, 4);
  for (const char* stem :
       {"abs", "cos", "elu", "exp", "gelu", "gelu_erf", "gelu_quick", "hardsigmoid", "hardswish",
        "log", "neg", "relu", "sigmoid", "silu", "sin", "softplus", "sqr", "sqrt", "tanh"})
    AddRows(table, stem, Unary(kSingles), kEpilogue, 1);
  for (const char* stem : {"geglu", "geglu_erf", "geglu_quick", "reglu", "swiglu"})
    AddRows(table, stem, ggml_ops::Gated(kSingles), kEpilogue);
  AddRows(table, "swiglu_oai", ggml_ops::Gated(kSingles, {1.702, 7.0}), kEpilogue);
  const auto epsilon = [](Builder& b) { return Operands{b.Pick({1e-5, 1e-6, 1e-12, 0.1})}; };
  for (const char* stem : {"l2_norm", "norm", "rms_norm"})
    AddRows(table, stem, Unary(kSingles, epsilon), kReduction, 4);
  for (const char* stem : {"mean", "sum_rows"}) AddRows(table, stem, Unary(kSingles), kReduction);
  const auto add_unary = [&](const char* stem, DTypes dtypes, Role role, const auto& more) {
    AddRows(table, stem, Unary(dtypes, more), role);
  };
  add_unary("argsort", kSingles, kOther, [](Builder& b) { return Operands{b.Between(0, 1)}; });
  add_unary("clamp", kSingles, kEpilogue,
            [](Builder& b) { return Operands{-b.Uniform(), b.Pick({0.0, 0.5, 6.0})}; });
  add_unary("fill", kSingles, kOther, [](Builder& b) { return Operands{b.Uniform()}; });
  add_unary("scale", kSingles, kEpilogue,
            [](Builder& b) { return Operands{4 * b.Uniform() - 2, b.Flip() ? 0 : b.Uniform()}; });
  add_unary("cpy", kSinglesOrHalves, kCopy,
            [](Builder& b) { return Operands{std::string(b.Pick({"f32", "f16", "bf16"}))}; });
  AddRows(table, "cont", Unary(kSinglesOrHalves), kCopy);
  AddRows(table, "view", ggml_ops::View, kView);
  AddRows(table, "concat", ggml_ops::Concatenate);
  AddRows(table, "repeat", ggml_ops::Repeat);
  AddRows(table, "get_rows", ggml_ops::GetRows, kOther, 1);
  AddRows(table, "set_rows", ggml_ops::SetRows, kCopy, 4);
  AddRows(table, "add_id", ggml_ops::AddById);
  return table;
}

}  // namespace difftest::fuzz
