#include "ir/mlir/signs.h"

#include <map>
#include <span>
#include <utility>

#include "ir/files/file.h"

namespace difftest::mlir {
namespace {

std::optional<DType> UnsignedTwin(std::optional<DType> dtype) {
  using enum DType;
  static const std::map<std::optional<DType>, DType> kTwins = {
      {kI8, kU8}, {kI16, kU16}, {kI32, kU32}, {kI64, kU64}};
  return kTwins.contains(dtype) ? std::optional(kTwins.at(dtype)) : std::nullopt;
}

bool IsSignless(const Type& type) {
  return UnsignedTwin(type.dtype) && type.text.starts_with("tensor<") &&
         type.text.find("si") == std::string::npos;
}

// The types that stand for the same bits.
class Links {
 public:
  explicit Links(Program& program) : program_(&program) {
    for (const Weight& weight : program.weights)
      weights_.push_back({.dtype = weight.dtype, .text = "tensor<>"});
    for (Function& function : program.functions)
      ForEachOp(function, [&](const Function&, const Op& op) { Add(function, op); });
  }

  void Resolve() {
    std::vector<const Type*> reached;
    for (const auto& [type, other] : links_) reached.push_back(type);
    while (!reached.empty()) {
      const Type* type = reached.back();
      reached.pop_back();
      for (auto [link, end] = links_.equal_range(type); link != end; ++link) {
        Type* other = link->second;
        if (!IsSignless(*other) || UnsignedTwin(other->dtype) != type->dtype) continue;
        other->dtype = type->dtype;
        reached.push_back(other);
      }
    }
    for (size_t i = 0; Weight& weight : program_->weights) {
      const DType dtype = weights_[i++].dtype.value_or(weight.dtype);
      if (std::exchange(weight.dtype, dtype) == dtype || !weight.data.defined()) continue;
      weight.data = TensorFromBytes({weight.data.data<char>(), weight.data.bytes().size()}, dtype,
                                    weight.shape);
    }
  }

 private:
  void Link(Type& a, Type& b) {
    if (!IsSignless(a) && !IsSignless(b)) return;
    links_.emplace(&a, &b);
    links_.emplace(&b, &a);
  }

  void Link(Function& f, std::span<const ValueId> these, Function& g,
            std::span<const ValueId> those) {
    for (size_t i = 0; i < std::min(these.size(), those.size()); ++i)
      Link(f.values[these[i]].type, g.values[those[i]].type);
  }

  void Add(Function& function, const Op& op) {
    const auto first = [&](const std::vector<ValueId>& ids) -> Type& {
      return function.values[ids.at(0)].type;
    };
    if (op.kind == OpKind::kAlias) Link(first(op.operands), first(op.results));
    if (op.kind == OpKind::kWeight) Link(weights_[op.target], first(op.results));
    if (op.kind == OpKind::kLoad) Link(program_->slots[op.target].type, first(op.results));
    if (op.kind == OpKind::kStore) Link(program_->slots[op.target].type, first(op.operands));
    if (op.kind != OpKind::kCall) return;
    Function& callee = program_->functions[op.target];
    Link(function, op.operands, callee, callee.body.arguments);
    Link(function, op.results, callee, callee.body.results);
  }

  Program* program_;
  std::vector<Type> weights_;
  std::multimap<const Type*, Type*> links_;
};

}  // namespace

void ResolveSigns(Program& program) { Links(program).Resolve(); }

}  // namespace difftest::mlir
