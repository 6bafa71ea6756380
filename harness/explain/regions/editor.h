#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "ir/case/case.h"

namespace difftest::harness {

class Editor;

// Writes the steps that compute a value in another way, and gives what its readers get instead.
using Change = std::function<Ref(Editor&, Ref)>;
using Changes = std::vector<std::pair<Ref, Change>>;

// A case of ATen's ops after some changes. Its variables keep their numbers.
struct EditedCase {
  Case c;
  Ref result;                           // All that it returns.
  std::vector<size_t> origins = {};     // Of each step: the old one that it is, or stands in for.
  std::vector<std::string> parts = {};  // Of each step: what Editor::Name() called it.
};

// The steps that the result needs. With kChanged, the contents of a value that no change reaches
// stand in for its steps.
enum class Steps : uint8_t { kAll, kChanged };
EditedCase Edited(const Case& c, Ref result, const Changes& changes, Steps steps);

// Undefined if LibTorch refuses it.
Tensor ResultOf(const EditedCase& edited);

// Has the case return just these.
void SetResults(Case& c, const Refs& results);

// What a Change writes with. An old variable in a new step means its value after the changes so
// far.
class Editor {
 public:
  // An op of ATen's, such as "add.Tensor". Arguments that have defaults may be left out.
  Ref operator()(const std::string& op, std::vector<Operand> operands);
  // Runs a changed copy of a step, and gives what it has in place of that result.
  Ref Again(size_t step, Ref result, const std::function<void(Step&)>& change);
  Ref Constant(const Tensor& x);
  Ref Cast(Ref x, DType dtype);
  // `x` with element `source(i)` at place i of that axis.
  Ref Rearranged(Ref x, size_t axis, int64_t size, const std::function<int64_t(int64_t)>& source);

  Ref Now(Ref old) const { return old.index < now_.size() ? now_[old.index] : old; }
  DType DTypeOf(Ref old) const { return (*old_)[old].dtype; }
  // Says what the steps from here on are for.
  void Name(std::string part) { part_ = std::move(part); }

 private:
  friend EditedCase Edited(const Case& c, Ref result, const Changes& changes, Steps steps);

  explicit Editor(const Case& c);
  void Append(Step step);
  void DropUnneeded(Steps steps);

  const Case* old_;
  EditedCase edited_;
  Refs now_;
  size_t origin_ = 0;
  std::string part_;
};

}  // namespace difftest::harness
