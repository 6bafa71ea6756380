#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/tensor.h"
#include "ir/torch_dtypes.h"

namespace difftest {

// One of Case::variables.
struct Ref {
  size_t index = 0;
  bool operator==(const Ref&) const = default;
};

using Refs = std::vector<Ref>;
using Ints = std::vector<int64_t>;
using Reals = std::vector<double>;
using Operand =
    std::variant<std::monostate, bool, int64_t, double, std::string, Ints, Reals, Ref, Refs>;

inline constexpr std::monostate kNone;
// None in a list of tensors.
inline constexpr Ref kGap = {SIZE_MAX};

// The kinds of data that fill a tensor.
enum class Pattern : uint8_t {
  kNormal,
  kWhole,
  kConstant,
  kCancelling,
  kOffset,
  kNegative,
  kTiny,
  kLarge,
  kDenormal,
  kNonFinite,
  kTies,
  kSaturating,
  kChosen,  // One by one, by a generator or a model.
};

struct Variable {
  enum class Source : uint8_t { kInput, kWeight, kResult };

  Source source = Source::kResult;
  // A result has these three only once the case has been evaluated.
  DType dtype = DType::kF32;
  Shape shape = {};
  Tensor contents = {};
  Pattern pattern = Pattern::kChosen;
  std::string_view other_type = {};  // Such as "!torch.int", for a result that is no tensor.
  bool declares_dtype = false;       // Its op reads the dtype from the declaration.
  bool is_returned = false;          // Even if a step reads it.
  bool is_ignored = false;           // It is not returned, since its op does not say what it holds.

  bool has_type = false;  // Its dtype and shape are right, even if it lacks its contents.

  bool is_leaf() const { return source != Source::kResult; }
};

struct Argument {
  std::string name;
  Operand value;
};

struct Step {
  std::string op;
  std::vector<Argument> arguments;  // In ATen's order. MIL leaves out those that are None.
  Refs results = {};

  // Null if there is no such argument, or it is of another type.
  template <typename T>
  const T* Find(std::string_view name) const {
    for (const Argument& argument : arguments) {
      if (argument.name == name) return std::get_if<T>(&argument.value);
    }
    return nullptr;
  }

  Refs Reads() const;
  bool writes_in_place() const;
};

// How the subject is to run a case.
struct SubjectSettings {
  int threads = 1;
  std::string simd = {};
  std::set<std::string> disabled_passes = {};
  int opset = 0;   // Of ONNX, for a subject that translates to it. 0 is its usual one.
  int repeat = 1;  // Runs that have to give the same bits.

  bool operator==(const SubjectSettings&) const = default;
};

enum class CaseKind : uint8_t { kOp, kGraph, kMutation };

// A straight-line program with its data. It returns every result that no step reads.
struct Case {
  CaseKind kind = CaseKind::kOp;
  std::vector<Variable> variables = {};
  std::vector<Step> steps = {};
  SubjectSettings settings = {};
  int onnx_opset = 0;  // That its steps are of, if they are ONNX's.

  const Variable& operator[](Ref ref) const { return variables[ref.index]; }
  Variable& operator[](Ref ref) { return variables[ref.index]; }
  Ref Add(Variable variable);

  bool is_mil() const { return !steps.empty() && steps[0].op.starts_with("mil."); }
  bool is_onnx() const { return onnx_opset > 0; }
  bool writes_in_place() const;
  // Null for a leaf.
  const Step* Producer(Ref ref) const;
  // The dtype of the step's first tensor, or of its result if it reads none.
  DType DTypeOf(const Step& step) const;
  // In its inputs and weights together.
  int64_t elements() const;
};

// Calls `visit` on each variable that the step reads.
template <typename AnyStep, typename Visit>
void ForEachRead(AnyStep& step, const Visit& visit) {
  for (auto& argument : step.arguments) {
    if (auto* ref = std::get_if<Ref>(&argument.value)) visit(*ref);
    if (auto* refs = std::get_if<Refs>(&argument.value)) {
      for (auto& item : *refs) {
        if (item != kGap) visit(item);
      }
    }
  }
}

// Only these steps, with what they read from the others as inputs, and no variable to spare.
Case Excerpt(const Case& whole, const std::vector<size_t>& steps);

}  // namespace difftest
