#include "harness/explain/regions/region.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "fuzz/data.h"
#include "harness/base/supervisor.h"
#include "harness/inputs/flatten.h"
#include "ir/error.h"
#include "ir/format.h"
#include "ir/op_name.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

// Every value of a region is held at once, and its weights are widened.
constexpr int64_t kMostComputedElements = 1 << 26;
constexpr int64_t kMostGivenElements = 1 << 28;

bool FitsInMemory(const Case& c) {
  int64_t computed = 0;
  for (const Step& step : c.steps) {
    if (HasTrait(step.op, reference::Trait::kView)) continue;
    for (const Ref y : step.results) computed += ElementCount(c[y].shape);
  }
  return computed <= kMostComputedElements && c.elements() <= kMostGivenElements;
}

// Puts a run of `region.own` in its place. That run has the names and the lines of ToProgram().
void TakeOver(Case c, const std::vector<std::string>& names, const std::vector<const Op*>& ops,
              Region& region) {
  std::map<std::string, std::string> keys;
  for (size_t i = 0; const std::string& name : NamesOf(region.own)) keys[name] = region.keys[i++];
  keys.erase("");
  region.keys.clear();
  for (const std::string& name : names) region.keys.push_back(keys[name]);
  std::vector<Region::Origin> origins;
  for (const Op* op : ops) origins.push_back(region.origins.at(op->location.line - 1));
  region.origins = std::move(origins);
  region.own = std::move(c);
  region.own.onnx_opset = 0;
}

Runnable RunnableOf(Region& region) {
  // Only inputs have names.
  for (Variable& x : region.own.variables) {
    if (x.is_leaf() && x.contents.defined()) x.source = Variable::Source::kInput;
  }
  SetResults(region.own, {region.result});
  return ToProgram(region.own);
}

void TraceAtenCalls(Region& region) {
  const Runnable runnable = RunnableOf(region);
  const bool is_scaled = std::ranges::any_of(
      region.own.steps, [](const Step& step) { return step.op.starts_with("aten._scaled_mm"); });
  TracedCase traced =
      TraceCase(JobOf(runnable),
                {.keeps_contents = reference::AllContents,
                 .opens_composites = region.own.is_onnx() || region.own.is_mil() || is_scaled});
  const auto result = traced.refs.find(NamesOf(region.own)[region.result.index]);
  if (result == traced.refs.end()) throw UnsupportedError("no call gives its result");
  region.result = result->second;
  TakeOver(std::move(traced.whole), traced.keys, traced.ops, region);
}

void RemoveWrites(Region& region) {
  const Runnable runnable = RunnableOf(region);
  FlatProgram flat = WithoutWrites(JobOf(runnable));
  region.result = flat.results.at(0);
  TakeOver(std::move(flat.c), flat.keys, flat.ops, region);
}

void SpellOut(Region& region) {
  for (Variable& x : region.own.variables) {
    if (x.is_leaf()) x.source = Variable::Source::kWeight;  // So that an unused one costs nothing.
  }
  for (Step& step : region.own.steps) {
    // A change may leave a tensor with other strides.
    if (step.op == "aten.view" || step.op == "aten._unsafe_view") step.op = "aten.reshape";
  }
  EditedCase edited = Edited(region.own, region.result, SpelledOut(region.own), Steps::kAll);
  std::vector<Region::Origin> origins;
  for (size_t i = 0; i < edited.origins.size(); ++i)
    origins.emplace_back(region.origins[edited.origins[i]]).part = edited.parts[i];
  region.origins = std::move(origins);
  region.own = std::move(edited.c);
  region.result = edited.result;
  region.keys.resize(region.own.variables.size());
}

// Of the variables that were `known`, those without contents are complex, and stay so.
void ComputeContents(Case& c, size_t known) {
  Refs wanted;
  for (const Step& step : c.steps) {
    for (const Ref y : step.results) {
      if (y.index >= known || c[y].contents.defined()) wanted.push_back(y);
    }
  }
  std::ranges::sort(wanted, {}, &Ref::index);
  SetResults(c, wanted);
  const Runnable runnable = ToProgram(c);
  const Outputs outputs = reference::Native(JobOf(runnable)).Run();
  for (size_t i = 0; const Tensor& y : outputs.results)
    c[wanted.at(i++)] = {Variable::Source::kResult, y.dtype(), y.shape(), y};
}

Case InSinglePrecision(Case c) {
  for (Variable& x : c.variables) {
    if (!x.is_leaf() || !IsHalf(x.dtype)) continue;
    x.dtype = DType::kF32;
    x.contents = fuzz::Converted(x.contents, DType::kF32);
  }
  for (Step& step : c.steps) {
    for (const size_t i : reference::DTypeOperands(step.op)) {
      if (i >= step.arguments.size()) continue;
      Operand& code = step.arguments[i].value;
      if (code == Operand(ScalarTypeCode(DType::kF16)) ||
          code == Operand(ScalarTypeCode(DType::kBF16)))
        code = ScalarTypeCode(DType::kF32);
    }
  }
  return c;
}

void Widen(Region& region, size_t known) {
  const auto is_half = [](const Variable& x) { return IsHalf(x.dtype); };
  if (region.own.variables.size() > known) ComputeContents(region.own, known);
  region.wide = InSinglePrecision(region.own);
  if (std::ranges::any_of(region.own.variables, is_half)) ComputeContents(region.wide, known);
  for (Variable& x : region.own.variables) {
    if (!x.is_leaf()) x.contents = {};
  }
}

}  // namespace

std::optional<Region> Region::Of(const Example& example) {
  const Cutout& cutout = example.cutout;
  const auto is_lacking = [](const Variable& x) { return x.is_leaf() && !x.contents.defined(); };
  if (cutout.c.steps.empty() || example.has_wrong_shape || !FitsInMemory(cutout.c) ||
      std::ranges::any_of(cutout.c.variables, is_lacking))
    return std::nullopt;
  Region region = {.own = cutout.c, .result = cutout.result, .keys = cutout.keys};
  for (const Step& step : cutout.c.steps)
    region.origins.push_back({cutout.keys[step.results[0].index], step.op});
  const Running running(Side::kReference);
  try {
    TraceAtenCalls(region);
    if (region.own.writes_in_place()) RemoveWrites(region);
    const size_t known = region.own.variables.size();
    SpellOut(region);
    Widen(region, known);
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const UnsupportedError&) {
    return std::nullopt;
  }
  if (region.size() == 0 || region.ShapeOf(region.result) != example.observed.shape())
    return std::nullopt;
  region.producers.resize(region.wide.variables.size());
  region.readers.resize(region.wide.variables.size());
  for (size_t i = 0; i < region.size(); ++i) {
    for (const Ref x : region.step(i).Reads()) region.readers[x.index].push_back(i);
    for (const Ref y : region.step(i).results) region.producers[y.index] = i;
  }
  return region;
}

Refs Region::Values() const {
  Refs values;
  for (size_t i = 0; i < readers.size(); ++i) {
    if ((!readers[i].empty() || i == result.index) && (*this)[{i}].size() > 0)
      values.push_back({i});
  }
  std::ranges::stable_sort(values, {}, [&](Ref x) { return producers[x.index]; });
  return values;
}

bool Region::Is(size_t step, std::string_view stems) const {
  return std::ranges::any_of(stems | std::views::split(' '), [&](const auto& stem) {
    return std::ranges::equal(stem, StemOf(wide.steps[step].op));
  });
}

bool Region::IsMadeBy(Ref x, std::string_view stems) const {
  const std::optional<size_t> producer = producers[x.index];
  return producer && Is(*producer, stems);
}

bool Region::Computes(size_t step) const {
  const std::string& op = wide.steps[step].op;
  return !HasTrait(op, reference::Trait::kView) && !HasTrait(op, reference::Trait::kCopy) &&
         !Is(step, "as_strided copy type_as view_as_complex view_as_real");
}

Ref Region::Behind(Ref x) const {
  for (std::optional<size_t> i; (i = producers[x.index]) && !Computes(*i);) {
    const Ref source = step(*i).Reads()[0];
    if (!HasTrait(step(*i).op, reference::Trait::kCopy) || ShapeOf(source) != ShapeOf(x)) break;
    x = source;
  }
  return x;
}

std::vector<size_t> Region::UsersOf(Ref x) const {
  std::vector<size_t> users;
  for (const size_t reader : readers[x.index]) {
    if (Computes(reader)) {
      users.push_back(reader);
      continue;
    }
    for (const Ref y : step(reader).results)
      std::ranges::copy(UsersOf(y), std::back_inserter(users));
  }
  return users;
}

std::string Region::NameOf(size_t step) const {
  const Origin& origin = origins[step];
  return origin.part.empty() ? origin.op : Format("{} in {}", origin.part, origin.op);
}

std::string Region::NameOf(Ref x) const {
  if (const std::optional<size_t> producer = producers[x.index])
    return "the result of " + NameOf(*producer);
  if (!keys[x.index].empty()) return "%" + keys[x.index];
  const std::vector<size_t> users = UsersOf(x);
  return users.empty() ? "a weight" : "a weight of " + NameOf(users[0]);
}

}  // namespace difftest::harness
