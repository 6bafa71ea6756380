#include "ir/case/case.h"

#include <algorithm>
#include <array>
#include <map>

#include "ir/program.h"

namespace difftest {

Refs Step::Reads() const {
  Refs reads;
  ForEachRead(*this, [&](Ref ref) { reads.push_back(ref); });
  return reads;
}

bool Step::writes_in_place() const { return WritesInPlace(op); }

Ref Case::Add(Variable variable) {
  variables.push_back(std::move(variable));
  return {variables.size() - 1};
}

bool Case::writes_in_place() const { return std::ranges::any_of(steps, &Step::writes_in_place); }

const Step* Case::Producer(Ref ref) const {
  const auto found = std::ranges::find_if(
      steps, [&](const Step& step) { return std::ranges::count(step.results, ref) > 0; });
  return found == steps.end() ? nullptr : &*found;
}

DType Case::DTypeOf(const Step& step) const {
  const Refs reads = step.Reads();
  if (!reads.empty()) return (*this)[reads[0]].dtype;
  return step.results.empty() ? DType::kF32 : (*this)[step.results[0]].dtype;
}

int64_t Case::elements() const {
  int64_t count = 0;
  for (const Variable& x : variables) count += x.is_leaf() ? ElementCount(x.shape) : 0;
  return count;
}

Case Excerpt(const Case& whole, const std::vector<size_t>& steps) {
  Case part = {.kind = whole.kind, .settings = whole.settings, .onnx_opset = whole.onnx_opset};
  std::map<size_t, Ref> renamed;
  for (const size_t index : steps) {
    Step step = whole.steps[index];
    ForEachRead(step, [&](Ref& ref) {
      if (!renamed.contains(ref.index)) {
        Variable leaf = whole[ref];
        if (!leaf.is_leaf())
          leaf = {Variable::Source::kInput, leaf.dtype, leaf.shape, leaf.contents};
        renamed[ref.index] = part.Add(std::move(leaf));
      }
      ref = renamed.at(ref.index);
    });
    for (Ref& result : step.results) {
      const Ref copy = part.Add(whole[result]);
      renamed[result.index] = copy;
      result = copy;
    }
    part.steps.push_back(std::move(step));
  }
  return part;
}

}  // namespace difftest
