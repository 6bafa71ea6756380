// Bad input to every op: a generated case with one argument altered. Both sides have to agree on
// it, or the reference has to refuse it. A crash ends the test, and so names no op; ALTERATIONS=1
// prints each alteration first, and a higher number tries that many cases of each op.

#include <cstdlib>
#include <iostream>

#include "fuzz/generate.h"
#include "fuzz/op_table.h"
#include "harness/runs/campaign/trial.h"
#include "harness/tests/testing.h"
#include "ir/limits.h"

namespace difftest::harness {
namespace {

constexpr std::array<int64_t, 9> kOddInts = {
    -9, -1, 0, 1, 9, int64_t{1} << 31, int64_t{1} << 62, INT64_MAX, INT64_MIN};
constexpr std::array kOddReals = {0.0, -1.0, 1e30};

Tensor Refilled(const Tensor& x, DType dtype, const Shape& shape) {
  Tensor y(dtype, shape);
  for (int64_t i = 0; i < y.size(); ++i) y.Set(i, x.size() > 0 ? x.At(i % x.size()) : 1);
  return y;
}

std::vector<Tensor> OtherTensors(const Tensor& x) {
  std::set<Shape> shapes = {{}, {0}};
  for (size_t axis = 0; axis < x.shape().size(); ++axis) {
    Shape shape = x.shape();
    for (const int64_t size : {x.shape()[axis] + 1, int64_t{0}, int64_t{1}}) {
      shape[axis] = size;
      shapes.insert(shape);
    }
    shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
    shapes.insert(shape);
  }
  Shape longer = x.shape();
  longer.push_back(2);
  shapes.insert(longer);

  std::vector<Tensor> others;
  for (const Shape& shape : shapes) others.push_back(Refilled(x, x.dtype(), shape));
  for (const DType dtype : {DType::kF32, DType::kI32, DType::kBool})
    others.push_back(Refilled(x, dtype, x.shape()));
  for (const double last : {-100, -1, 0, 100}) {
    if (x.size() > 0) others.emplace_back(x.Clone()).Set(x.size() - 1, last);
  }
  return others;
}

// New tensors are added to the case.
std::vector<Operand> OtherOperands(Case& c, const Operand& value) {
  std::vector<Operand> others = {kNone};
  const auto with_last = [&](auto list, const auto& lasts) {
    others.emplace_back(decltype(list)());
    if (list.empty()) return;
    for (const auto last : lasts) {
      list.back() = last;
      others.emplace_back(list);
    }
    list.pop_back();
    others.emplace_back(list);
  };
  const auto instead_of = [&](Ref ref) {
    Refs refs;
    if (ref == kGap || !c[ref].contents.defined()) return refs;
    for (const Tensor& x : OtherTensors(c[ref].contents))
      refs.push_back(c.Add({Variable::Source::kWeight, x.dtype(), x.shape(), x}));
    return refs;
  };
  if (const auto* flag = std::get_if<bool>(&value)) others.emplace_back(!*flag);
  if (std::holds_alternative<int64_t>(value))
    others.insert(others.end(), kOddInts.begin(), kOddInts.end());
  if (std::holds_alternative<double>(value))
    others.insert(others.end(), kOddReals.begin(), kOddReals.end());
  if (std::holds_alternative<std::string>(value)) others.emplace_back("unknown");
  if (const auto* ints = std::get_if<Ints>(&value)) with_last(*ints, kOddInts);
  if (const auto* reals = std::get_if<Reals>(&value)) with_last(*reals, kOddReals);
  if (const auto* ref = std::get_if<Ref>(&value))
    std::ranges::copy(instead_of(*ref), std::back_inserter(others));
  if (const auto* refs = std::get_if<Refs>(&value); refs != nullptr && !refs->empty())
    with_last(*refs, instead_of(refs->back()));
  return others;
}

// The reader of ONNX has libonnx check dtypes and required inputs, before either side runs.
bool IsRefusedByReader(Case c) {
  if (!c.is_onnx() || !Evaluate(c, RunNatively)) return false;
  try {
    ParseProgram(ToOnnx(c));
    return false;
  } catch (const std::runtime_error&) {
    return true;
  }
}

// Gives the number of alterations.
size_t AlterEachArgument(Case original, bool is_verbose) {
  size_t count = 0;
  for (size_t i = 0; i < original.steps.back().arguments.size(); ++i) {
    const Argument argument = original.steps.back().arguments[i];
    for (const Operand& other : OtherOperands(original, argument.value)) {
      Case c = original;
      c.steps.back().arguments[i].value = other;
      ForgetResults(c);
      const std::string name =
          Format("{}, alteration {}, of '{}'", c.steps.back().op, count++, argument.name);
      if (is_verbose) std::cerr << name << "\n";
      const std::optional<Failure> failure = Try(c, {}).failure;
      if (failure && failure->side == Side::kSubject && !IsRefusedByReader(c))
        ADD_FAILURE() << name << ": " << failure->cause << "\n" << ToText(c);
    }
  }
  return count;
}

TEST(Alterations, NoneIsBlamedOnTheEngineOrEndsInACrash) {
  const char* given = std::getenv("ALTERATIONS");  // NOLINT(concurrency-mt-unsafe)
  const int wanted = given == nullptr ? 1 : std::stoi(given);
  const int64_t usual = Max(Limit::kElements);
  SetMax(Limit::kElements, 1 << 18);  // A large size is valid, and slow.
  size_t count = 0;
  for (const fuzz::OpRow& op : fuzz::AllOps()) {
    const rc::Gen<Case> cases = fuzz::Cases({.ops = {op.name}, .kind = CaseKind::kOp}, RunNatively);
    for (int index = 0, tried = 0; tried < wanted && index < 30 * wanted; ++index) {
      Case c = fuzz::CaseAt(cases, 1, index);
      if (c.elements() > 600 || c.steps.back().op != op.name) continue;
      c.settings = {};
      count += AlterEachArgument(c, given != nullptr);
      ++tried;
    }
  }
  SetMax(Limit::kElements, usual);
  std::cout << count << " alterations\n";
  EXPECT_GT(count, 20 * fuzz::AllOps().size());
}

}  // namespace
}  // namespace difftest::harness
