#include "ir/onnx/node.h"

#include <algorithm>
#include <utility>

#include "ir/format.h"
#include "ir/onnx/schema.h"
#include "ir/onnx/types.h"

namespace difftest::onnx {
namespace {

class Emitter {
 public:
  Emitter(Location location, Function& function, Block& block)
      : location_(location), function_(&function), block_(&block) {}

  ValueId Emit(Op op, Type type) const {
    op.location = location_;
    op.results = {function_->values.size()};
    function_->values.push_back({Format("argument.{}", op.results[0]), std::move(type)});
    return block_->ops.emplace_back(std::move(op)).results[0];
  }

  ValueId operator()(const Wire& wire) const { return wire.id; }

  template <typename T>
  ValueId operator()(const std::vector<T>& items) const {
    Op list = {OpKind::kPack, "argument", {}};
    for (const T& item : items) list.operands.push_back((*this)(item));
    return Emit(std::move(list), {Type::Kind::kList});
  }

  ValueId operator()(const Constant& constant) const {
    return Emit(
        {.kind = OpKind::kConstant, .name = "argument", .location = {}, .constant = constant}, {});
  }

  ValueId operator()(const Tensor& /*literal*/) const { return (*this)(Constant()); }

 private:
  Location location_;
  Function* function_;
  Block* block_;
};

template <typename T>
std::vector<T> ItemsAs(const std::vector<Argument>& items) {
  std::vector<T> list;
  for (const Argument& item : items) {
    if (!std::holds_alternative<T>(item)) throw UnsupportedError("a list mixes kinds of values");
    list.push_back(std::get<T>(item));
  }
  return list;
}

// These first versions, of 2017, have other arguments or defaults than the next. Under a name of
// their own they are ops that no side has.
std::string NameOf(const Node& node, int opset) {
  static const std::map<std::string_view, int> kSuperseded = {
      {"Cast", 6}, {"Pad", 2}, {"Selu", 6}, {"Tile", 6}, {"Upsample", 7}};
  const bool is_first = kSuperseded.contains(node.type) && opset < kSuperseded.at(node.type);
  return Format("{}{}{}", kPrefix, node.type, is_first ? "-1" : "");
}

}  // namespace

Argument AsInput(const Argument& value) {
  if (const auto* real = std::get_if<double>(&value)) return Tensor::Full(DType::kF32, {}, *real);
  if (const auto* reals = std::get_if<std::vector<double>>(&value))
    return Tensor::Of(DType::kF32, {std::ssize(*reals)}, *reals);
  const auto* whole = std::get_if<int64_t>(&value);
  const auto* ints = std::get_if<std::vector<int64_t>>(&value);
  if (whole == nullptr && ints == nullptr) return value;
  Tensor tensor(DType::kI64, ints != nullptr ? Shape{std::ssize(*ints)} : Shape());
  std::copy_n(ints != nullptr ? ints->data() : whole, tensor.size(), tensor.data<int64_t>());
  return tensor;
}

Op MakeOp(const Node& node, int opset, Location location, Function& function, Block& block) {
  const Emitter emitter(location, function, block);
  Op op = {.name = NameOf(node, opset), .location = location};
  const auto add = [&](const std::string& name, const Argument& value) {
    // That attribute of the first opsets only said which buffers may be reused.
    if (std::holds_alternative<std::monostate>(value) || name == "consumed_inputs") return;
    op.operands.push_back(std::visit(emitter, value));
    op.operand_names.push_back(name);
  };
  const Signature signature = SignatureOf(node.type, opset).value_or(Signature());
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (signature.is_variadic && i + 1 == signature.inputs.size()) {
      std::vector<Argument> rest(node.inputs.begin() + static_cast<std::ptrdiff_t>(i),
                                 node.inputs.end());
      std::erase_if(rest, [](const Argument& x) { return !std::holds_alternative<Wire>(x); });
      add(signature.inputs[i], ItemsAs<Wire>(rest));
      break;
    }
    add(i < signature.inputs.size() ? signature.inputs[i] : Format("input #{}", i), node.inputs[i]);
  }
  for (const auto& [name, value] : node.attributes) add(name, value);
  return op;
}

Op MakeIf(ValueId condition, Location location, Function& function, Block& block) {
  const ValueId holds =
      Emitter(location, function, block)
          .Emit({OpKind::kOperator, "aten.Bool.Tensor", {}, {condition}}, {Type::Kind::kBool});
  return {OpKind::kIf, std::string(kPrefix) + "If", location, {holds}};
}

Node NodeOf(const Op& op, const std::vector<Argument>& operands, int opset) {
  Node node = {op.name.substr(kPrefix.size())};
  const std::optional<Signature> signature = SignatureOf(node.type, opset);
  if (!signature) throw UnsupportedError(Format("ONNX has no {}", node.type));
  const std::vector<std::string>& inputs = signature->inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::string& name = op.operand_names.at(i);
    const size_t place = std::ranges::find(inputs, name) - inputs.begin();
    if (place == inputs.size()) {
      node.attributes[name] = operands[i];
      continue;
    }
    node.inputs.resize(std::max(node.inputs.size(), place + 1));
    if (const auto* wires = std::get_if<std::vector<Wire>>(&operands[i])) {
      if (!signature->is_variadic) throw UnsupportedError("a sequence cannot be written apart");
      node.inputs.pop_back();
      node.inputs.insert(node.inputs.end(), wires->begin(), wires->end());
    } else {
      node.inputs[place] = AsInput(operands[i]);
    }
  }
  return node;
}

Argument ListOf(const std::vector<Argument>& items) {
  if (items.empty() || std::holds_alternative<int64_t>(items[0])) return ItemsAs<int64_t>(items);
  if (std::holds_alternative<double>(items[0])) return ItemsAs<double>(items);
  return ItemsAs<Wire>(items);
}

Nodes::Nodes(const Function& function) : function_(&function) {
  ForEachOp(function, [&](const Function&, const Op& op) {
    if (op.kind == OpKind::kConstant || op.kind == OpKind::kPack) makers_[op.results[0]] = &op;
  });
}

Node Nodes::Of(const Op& op) const {
  std::vector<Argument> operands;
  for (const ValueId id : op.operands) operands.push_back(ArgumentOf(id));
  return NodeOf(op, operands, OpsetOf(*function_));
}

Argument Nodes::ArgumentOf(ValueId id) const {
  if (!makers_.contains(id)) return Wire{id, function_->values[id].type};
  const Op& maker = *makers_.at(id);
  if (maker.kind == OpKind::kConstant) {
    return std::visit(
        []<typename T>(const T& x) {
          return Argument(std::conditional_t<std::is_same_v<T, bool>, int64_t, T>(x));
        },
        maker.constant);
  }
  std::vector<Argument> items;
  for (const ValueId item : maker.operands) items.push_back(ArgumentOf(item));
  return ListOf(items);
}

}  // namespace difftest::onnx
