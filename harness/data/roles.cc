#include "harness/data/roles.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <string_view>

namespace difftest::harness {
namespace {

using enum Role;

// "aten.add_.Tensor" gives "add".
std::string_view Stem(const Op& op) {
  std::string_view name = op.name;
  name.remove_prefix(name.find('.') + 1);
  name = name.substr(0, name.find('.'));
  return name.substr(0, name.size() - (name.ends_with('_') ? 1 : 0));
}

// By operand.
const std::vector<Role>& RolesIn(const Op& op) {
  static const std::vector<Role> kNone;
  static const std::map<std::string_view, std::vector<Role>> kRoles = {
      {"conv1d", {kPlain, kFilter, kBias}},
      {"conv2d", {kPlain, kFilter, kBias}},
      {"convolution", {kPlain, kFilter, kBias}},
      {"_convolution", {kPlain, kFilter, kBias}},
      {"linear", {kPlain, kFilter, kBias}},
      {"addmm", {kBias, kPlain, kFilter}},
      {"mm", {kPlain, kFilter}},
      {"bmm", {kPlain, kFilter}},
      {"matmul", {kPlain, kFilter}},
      {"batch_norm", {kPlain, kScale, kBias, kBias, kPositive}},
      {"_native_batch_norm_legit_no_training", {kPlain, kScale, kBias, kBias, kPositive}},
      {"layer_norm", {kPlain, kPlain, kScale, kBias}},
      {"embedding", {kTable}},
      {"add", {kBias, kBias}},
      {"sub", {kBias, kBias}},
      {"mul", {kScale, kScale}},
      {"div", {kPlain, kPositive}},
      {"log", {kPositive}},
      {"reciprocal", {kPositive}},
      {"rsqrt", {kPositive}},
      {"sqrt", {kPositive}},
  };
  const auto found = kRoles.find(Stem(op));
  return op.kind != OpKind::kOperator || found == kRoles.end() ? kNone : found->second;
}

// Whether the result holds the first operand's elements, near enough.
bool PassesOn(const Op& op) {
  static const std::set<std::string_view> kStems = {
      "_to_copy",  "_unsafe_view", "alias",  "clone",   "contiguous",  "convert_element_type",
      "copy",      "detach",       "expand", "flatten", "masked_fill", "permute",
      "reshape",   "select",       "slice",  "squeeze", "t",           "to",
      "transpose", "unsqueeze",    "view"};
  // A variance has its epsilon added before the root is taken.
  return op.kind == OpKind::kAlias || op.kind == OpKind::kCopy || op.name == "aten.add.Scalar" ||
         (op.kind == OpKind::kOperator && kStems.contains(Stem(op)));
}

}  // namespace

bool IsProduct(const Op& op) { return std::ranges::count(RolesIn(op), kFilter) > 0; }

Roles::Roles(const Program& program) : weight_count_(program.weights.size()) {
  size_t count = weight_count_;
  for (const Function& function : program.functions) {
    first_ids_[&function] = count;
    count += function.values.size();
  }
  parents_.resize(count);
  std::iota(parents_.begin(), parents_.end(), 0);
  uses_.resize(count);
  for (const auto step : {&Roles::JoinAcross, &Roles::NoteUses}) {
    for (const Function& function : program.functions) {
      ForEachOp(function,
                [&](const Function&, const Op& op) { (this->*step)(program, function, op); });
    }
  }
}

size_t Roles::Find(size_t id) const {
  while (parents_[id] != id) id = parents_[id];
  return id;
}

void Roles::Join(size_t a, size_t b) {
  const auto [low, high] = std::minmax({Find(a), Find(b)});
  if (high >= weight_count_) parents_[high] = low;
}

void Roles::JoinAcross(const Program& program, const Function& function, const Op& op) {
  const auto operand = [&](size_t i) { return Id(function, op.operands[i]); };
  if (op.kind == OpKind::kWeight) Join(op.target, Id(function, op.results[0]));
  if (PassesOn(op) && !op.operands.empty() && !op.results.empty())
    Join(operand(0), Id(function, op.results[0]));
  if (op.name == "aten.copy_" && op.operands.size() > 1) Join(operand(0), operand(1));
  if (op.kind == OpKind::kCall) {
    const Function& callee = program.functions[op.target];
    for (size_t i = 0; i < op.operands.size(); ++i)
      Join(operand(i), Id(callee, callee.body.arguments[i]));
  }
}

void Roles::NoteUses(const Program& program, const Function& function, const Op& op) {
  const auto operand = [&](size_t i) { return Find(Id(function, op.operands[i])); };
  const std::vector<Role>& roles = RolesIn(op);
  for (size_t i = 0; i < std::min(roles.size(), op.operands.size()); ++i) {
    Use& use = uses_[operand(i)];
    use.role = std::max(use.role, roles[i]);
    if (roles[i] == kFilter && operand(i) < weight_count_ && !op.results.empty()) {
      levers_[&op] = {operand(i), true};
      filter_behind_[Find(Id(function, op.results[0]))] = operand(i);
    } else if (roles[i] == kFilter && filter_behind_.contains(operand(i - 1))) {
      levers_[&op] = {filter_behind_.at(operand(i - 1)), false};
    } else if (roles[i] == kTable && op.operands.size() > 1) {
      const Shape table = operand(i) < weight_count_
                              ? program.weights[operand(i)].shape
                              : function.values[op.operands[i]].type.shape.value_or(Shape());
      std::optional<int64_t>& limit = uses_[operand(1)].index_limit;
      if (!table.empty() && table[0] > 0) limit = std::min(table[0], limit.value_or(table[0]));
    }
  }
}

std::optional<Roles::Lever> Roles::LeverOf(const Op& op) const {
  const auto found = levers_.find(&op);
  return found == levers_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace difftest::harness
