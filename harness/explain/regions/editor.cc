#include "harness/explain/regions/editor.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "harness/inputs/traced_case.h"

namespace difftest::harness {

Editor::Editor(const Case& c) : old_(&c), edited_{{.variables = c.variables}, {}} {
  for (size_t i = 0; i < c.variables.size(); ++i) now_.push_back({i});
}

Ref Editor::operator()(const std::string& op, std::vector<Operand> operands) {
  Step step = {"aten." + op, {}, {edited_.c.Add({})}};
  const std::vector<reference::SchemaArgument> schema = reference::SchemaOf(step.op);
  for (size_t i = 0; i < operands.size(); ++i)
    step.arguments.push_back({schema.at(i).name, std::move(operands[i])});
  Append(step);
  return step.results[0];
}

Ref Editor::Again(size_t step, Ref result, const std::function<void(Step&)>& change) {
  Step copy = old_->steps[step];
  const auto place = std::ranges::find(copy.results, result) - copy.results.begin();
  change(copy);
  for (Ref& y : copy.results) y = edited_.c.Add({});
  Append(copy);
  return copy.results.at(place);
}

Ref Editor::Constant(const Tensor& x) {
  return edited_.c.Add({Variable::Source::kWeight, x.dtype(), x.shape(), x});
}

Ref Editor::Cast(Ref x, DType dtype) { return (*this)("to.dtype", {x, ScalarTypeCode(dtype)}); }

Ref Editor::Rearranged(Ref x, size_t axis, int64_t size,
                       const std::function<int64_t(int64_t)>& source) {
  const Tensor indices(DType::kI64, {size});
  for (int64_t i = 0; int64_t& index : indices.elements<int64_t>()) index = source(i++);
  return (*this)("index_select", {x, static_cast<int64_t>(axis), Constant(indices)});
}

void Editor::Append(Step step) {
  bool is_changed = false;
  ForEachRead(step, [&](Ref& ref) {
    is_changed |= Now(ref) != ref || ref.index >= now_.size() ||
                  (!edited_.c[ref].has_type && !edited_.c[ref].is_leaf());
    ref = Now(ref);
  });
  for (const Ref result : step.results) edited_.c[result].has_type &= !is_changed;
  edited_.c.steps.push_back(std::move(step));
  edited_.origins.push_back(origin_);
  edited_.parts.push_back(part_);
}

void Editor::DropUnneeded(Steps steps) {
  Case& c = edited_.c;
  std::vector<bool> is_needed(c.variables.size());
  is_needed[edited_.result.index] = true;
  const auto is_computed = [&](Ref y) {
    const bool is_known = steps == Steps::kChanged && c[y].has_type && c[y].contents.defined();
    return is_needed[y.index] && !is_known;
  };
  std::vector<size_t> kept;
  for (size_t i = c.steps.size(); i-- > 0;) {
    if (std::ranges::none_of(c.steps[i].results, is_computed)) continue;
    ForEachRead(c.steps[i], [&](Ref x) { is_needed[x.index] = true; });
    kept.push_back(i);
  }
  const auto keep = [&]<typename T>(std::vector<T>& all) {
    std::vector<T> some;
    for (const size_t i : kept | std::views::reverse) some.push_back(std::move(all[i]));
    all = std::move(some);
  };
  keep(c.steps);
  keep(edited_.origins);
  keep(edited_.parts);
}

EditedCase Edited(const Case& c, Ref result, const Changes& changes, Steps steps) {
  std::multimap<size_t, const Change*> by_variable;
  for (const auto& [ref, change] : changes) by_variable.emplace(ref.index, &change);
  Editor editor(c);
  // Here it tells the values that no change has reached.
  for (Variable& x : editor.edited_.c.variables) x.has_type = true;
  const auto change = [&](Ref x) {
    const auto [first, last] = by_variable.equal_range(x.index);
    for (const Change* make : std::ranges::subrange(first, last) | std::views::values)
      editor.now_[x.index] = (*make)(editor, x);
    editor.part_.clear();
  };
  for (const size_t i : by_variable | std::views::keys) {
    if (c.variables[i].is_leaf() && editor.now_[i].index == i) change({i});
  }
  for (; editor.origin_ < c.steps.size(); ++editor.origin_) {
    editor.Append(c.steps[editor.origin_]);
    std::ranges::for_each(c.steps[editor.origin_].results, change);
  }
  editor.edited_.result = editor.Now(result);
  editor.DropUnneeded(steps);
  SetResults(editor.edited_.c, {editor.edited_.result});
  return std::move(editor.edited_);
}

Tensor ResultOf(const EditedCase& edited) {
  if (edited.c.steps.empty()) return edited.c[edited.result].contents;
  const std::optional<std::vector<Tensor>> results = RunNatively(ToProgram(edited.c));
  return results && !results->empty() ? results->front() : Tensor();
}

void SetResults(Case& c, const Refs& results) {
  for (Variable& x : c.variables) {
    x.is_returned = false;
    x.is_ignored = true;
  }
  for (const Ref ref : results) c[ref].is_returned = true;
}

}  // namespace difftest::harness
