#include "harness/engines/faults/site.h"

#include <algorithm>
#include <cmath>

#include "fuzz/op_table.h"
#include "ir/case/attributes.h"
#include "ir/case/program.h"
#include "ir/error.h"

namespace difftest::harness::faults {
namespace {

[[noreturn]] void Unknown() { throw UnsupportedError("a fault cannot know this operand"); }

Ref AddInput(Case& c, const Tensor& x) {
  return c.Add({Variable::Source::kWeight, x.dtype(), x.shape(), x});
}

}  // namespace

Tensor Mapped(const Tensor& x, const ElementChange& change) {
  const Range range = RangeOf(x.dtype());
  Tensor y = x.Clone();
  for (int64_t i = 0; i < x.size(); ++i) {
    const double value = change(i, x.At(i));
    // What stays is not written, since a double does not hold every i64.
    if (value == x.At(i) || (std::isnan(value) && (std::isnan(x.At(i)) || !IsFloat(x.dtype()))))
      continue;
    y.Set(i, IsFloat(x.dtype()) ? value
                                : std::clamp(value, range.lowest, std::min(range.highest, 0x1p62)));
  }
  return y;
}

RunSoFar::RunSoFar(const reference::Job& job, const NamedTensors& observed,
                   subject::Options options)
    : job_(&job), observed_(&observed), options_(std::move(options)) {
  ForEachReachableOp(*job.program, *job.function, [&](const Function& function, const Op& op) {
    for (const ValueId result : op.results) definitions_[{&function, result}] = &op;
    if (op.kind != OpKind::kCall) return;
    const Function& callee = job.program->functions[op.target];
    for (size_t i = 0; i < op.operands.size(); ++i)
      passed_[{&callee, callee.body.arguments[i]}] = {&function, op.operands[i]};
    for (size_t i = 0; i < op.results.size(); ++i)
      passed_[{&function, op.results[i]}] = {&callee, callee.body.results[i]};
  });
}

RunSoFar::Place RunSoFar::Origin(Place place) const {
  if (passed_.contains(place)) return Origin(passed_.at(place));
  const Op* op = Definition(place);
  const bool hands_on = op != nullptr && (op->kind == OpKind::kAlias || op->kind == OpKind::kCopy);
  return hands_on ? Origin({place.first, op->operands[0]}) : place;
}

const Op* RunSoFar::Definition(Place place) const {
  return definitions_.contains(place) ? definitions_.at(place) : nullptr;
}

Tensor RunSoFar::Contents(Place place) const {
  const auto& [function, id] = place;
  const std::vector<ValueId>& arguments = function->body.arguments;
  const auto argument = std::ranges::find(arguments, id);
  if (function == job_->function && argument != arguments.end())
    return job_->inputs[argument - arguments.begin()];
  if (const Op* op = Definition(place); op != nullptr && op->kind == OpKind::kWeight)
    return job_->weights[op->target];
  const auto found = observed_->find(function->values[id].key);
  return found == observed_->end() ? Tensor() : found->second;
}

std::string Site::FirstName() const { return fuzz::ParametersOf(op()).at(0).name; }

std::optional<RunSoFar::Place> Site::Find(std::string_view name) const {
  const std::vector<fuzz::Parameter>& parameters = fuzz::ParametersOf(op());
  const auto parameter = std::ranges::find(parameters, name, &fuzz::Parameter::name);
  if (parameter == parameters.end()) return std::nullopt;
  const size_t index = op_->operand_names.empty() ? parameter - parameters.begin()
                                                  : op_->FindOperand(name).value_or(SIZE_MAX);
  if (index >= op_->operands.size()) return std::nullopt;
  return run_->Origin({function_, op_->operands[index]});
}

Tensor Site::ContentsOf(RunSoFar::Place place) const {
  if (Tensor known = run_->Contents(place); known.defined()) return known;
  // The engine shows no view of a weight.
  const Op* op = run_->Definition(place);
  if (op == nullptr || op->kind != OpKind::kOperator || op->results.size() != 1) Unknown();
  return Site(*run_, *place.first, *op).With({});
}

Operand Site::Resolve(std::string_view name, Case& c) const {
  const std::optional<RunSoFar::Place> place = Find(name);
  if (!place) return {};
  const Op* op = run_->Definition(*place);
  if (op != nullptr && op->kind == OpKind::kConstant)
    return std::visit([](const auto& constant) { return Operand(constant); }, op->constant);
  if (op == nullptr || op->kind != OpKind::kPack) {
    const Tensor x = ContentsOf(*place);
    const std::optional<Operand> attribute =
        op_->operand_names.empty() ? std::nullopt : AsMilAttribute(name, x);
    return attribute ? *attribute : AddInput(c, x);
  }
  Ints ints;
  Refs tensors;
  for (const ValueId id : op->operands) {
    const RunSoFar::Place item = run_->Origin({place->first, id});
    const Op* source = run_->Definition(item);
    if (source != nullptr && source->kind == OpKind::kConstant &&
        std::holds_alternative<int64_t>(source->constant)) {
      ints.push_back(std::get<int64_t>(source->constant));
    } else {
      tensors.push_back(AddInput(c, ContentsOf(item)));
    }
  }
  if (tensors.empty()) return ints;
  return tensors;
}

Tensor Site::y() const { return ContentsOf({function_, op_->results.at(0)}); }

Tensor Site::operator[](std::string_view name) const {
  const std::optional<RunSoFar::Place> place = Find(name);
  if (!place) Unknown();
  return ContentsOf(*place);
}

bool Site::Has(std::string_view name) const {
  Case c;
  return !std::holds_alternative<std::monostate>(Resolve(name, c));
}

double Site::Number(std::string_view name, double fallback) const {
  Case c;
  return std::visit(
      [&]<typename T>(const T& value) {
        if constexpr (std::is_arithmetic_v<T>) return static_cast<double>(value);
        if constexpr (std::is_same_v<T, Ref>)
          return c[value].contents.size() > 0 ? c[value].contents.At(0) : fallback;
        return fallback;
      },
      Resolve(name, c));
}

std::array<int64_t, 2> Site::Pair(std::string_view name) const {
  const Ints list = List(name);
  if (list.empty()) Unknown();
  return {list.front(), list.back()};
}

std::optional<Site> Site::Source(std::string_view name,
                                 std::initializer_list<std::string_view> ops) const {
  const std::optional<RunSoFar::Place> place = Find(name);
  const Op* op = place ? run_->Definition(*place) : nullptr;
  if (!place || op == nullptr || std::ranges::none_of(ops, [&](std::string_view start) {
        return op->name.starts_with(start);
      }))
    return std::nullopt;
  const Site source(*run_, *place->first, *op);
  return source.IsReproducible() ? std::optional(source) : std::nullopt;
}

bool Site::IsReproducible() const { return Source("self", {"aten._make_per_"}) || With({}) == y(); }

bool Site::Shares(std::string_view name, const Site& other, std::string_view other_name) const {
  return Find(name) && Find(name) == other.Find(other_name);
}

std::optional<Site> Site::Twin() const {
  for (const Op& earlier : function_->body.ops) {
    if (&earlier == op_) break;
    const Site other(*run_, *function_, earlier);
    if (earlier.name == op() && Shares(FirstName(), other, FirstName())) return other;
  }
  return std::nullopt;
}

Tensor Site::With(const std::vector<Change>& changes) const {
  Case c;
  Step step = {op(), {}};
  for (const fuzz::Parameter& parameter : fuzz::ParametersOf(op())) {
    const auto change = std::ranges::find(changes, parameter.name, &Change::first);
    if (change == changes.end()) {
      step.arguments.emplace_back(parameter.name, Resolve(parameter.name, c));
    } else if (const auto* tensor = std::get_if<Tensor>(&change->second)) {
      step.arguments.emplace_back(parameter.name, AddInput(c, *tensor));
    } else {
      step.arguments.emplace_back(parameter.name, std::get<Operand>(change->second));
    }
  }
  while (step.results.size() < op_->results.size()) step.results.push_back(c.Add({}));
  c.steps.push_back(std::move(step));
  return subject::Engine(ToProgram(c).program, {.simd = run_->options().simd})
      .Run({})
      .results.at(0);
}

}  // namespace difftest::harness::faults
