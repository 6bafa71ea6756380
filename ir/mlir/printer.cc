#include "ir/mlir/printer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <span>

#include "ir/format.h"
#include "ir/mlir/types.h"

namespace difftest::mlir {
namespace {

using Ids = std::span<const ValueId>;

std::string Symbol(std::string_view name) { return "@" + Quote(name); }

std::string ConstantText(const Constant& constant, const Type& type) {
  const bool is_number = type.text == "!torch.number";
  if (const auto* flag = std::get_if<bool>(&constant))
    return Format("torch.constant.bool {}", *flag);
  if (const auto* integer = std::get_if<int64_t>(&constant)) {
    return Format("torch.constant.{} {}", is_number ? "number" : "int", *integer);
  }
  if (const auto* real = std::get_if<double>(&constant)) {
    return Format("torch.constant.{} {}", is_number ? "number" : "float",
                  std::isfinite(*real) ? Format("{:#}", *real)
                                       : Format("0x{:016X}", std::bit_cast<uint64_t>(*real)));
  }
  if (const auto* text = std::get_if<std::string>(&constant)) {
    return Format("torch.constant.{} {}", type.text == "!torch.Device" ? "device" : "str",
                  Quote(*text));
  }
  return type.text == "!torch.none" ? "torch.constant.none"
                                    : "torch.prim.Uninitialized : " + type.text;
}

class FunctionPrinter {
 public:
  FunctionPrinter(const Program& program, const Function& function, std::string& out)
      : program_(program), function_(function), out_(out) {
    // Names lose their `#`, and one that sibling regions share is made unique.
    std::set<std::string> taken;
    for (const Value& value : function.values) {
      std::string name = "%" + value.name;
      std::ranges::replace(name, '#', '_');
      while (!taken.insert(name).second) name += '_';
      names_.push_back(name);
    }
  }

  void Print() {
    const Block& body = function_.body;
    Line(Format("func.func {}{}({}) -> ({}) {{", function_.is_entry ? "" : "private ",
                Symbol(function_.name), Arguments(body.arguments), Types(body.results)));
    PrintBlock(body, "return" + TypedNames(body.results));
    Line("}");
  }

 private:
  template <typename Text>
  static std::string Join(Ids ids, const Text& text_of) {
    std::string text;
    for (const ValueId id : ids) text += (text.empty() ? "" : ", ") + text_of(id);
    return text;
  }

  const Type& TypeOf(ValueId id) const { return function_.values[id].type; }
  std::string TypeText(ValueId id) const {
    return TypeOf(id).text.empty() ? "!torch.any" : TypeOf(id).text;
  }
  std::string Names(Ids ids) const {
    return Join(ids, [&](ValueId id) { return names_[id]; });
  }
  std::string Types(Ids ids) const {
    return Join(ids, [&](ValueId id) { return TypeText(id); });
  }
  std::string TypedNames(Ids ids) const {
    return ids.empty() ? "" : Format(" {} : {}", Names(ids), Types(ids));
  }

  std::string Arguments(Ids ids) const {
    return Join(ids, [&](ValueId id) {
      const Type& type = TypeOf(id);
      const bool has_bound = type.text == "!torch.tensor" && type.shape && type.dtype;
      return Format("{}: {}{}", names_[id], TypeText(id),
                    has_bound ? Format(" {{torch.type_bound = {}}}",
                                       BuiltinTensorText(*type.dtype, *type.shape))
                              : "");
    });
  }

  std::string Signature(const Op& op) const {
    return Format("({}) -> ({})", Types(op.operands), Types(op.results));
  }

  void Line(std::string_view text) { out_ += Format("{:{}}{}\n", "", 2 * depth_, text); }

  void PrintBlock(const Block& block, const std::string& terminator) {
    ++depth_;
    for (const Op& op : block.ops) {
      const std::string results = op.results.empty() ? "" : Names(op.results) + " = ";
      if (op.kind == OpKind::kIf) {
        PrintIf(op, results);
      } else if (op.kind == OpKind::kLoop) {
        PrintLoop(op, results);
      } else {
        Line(results + OpText(op));
      }
    }
    Line(terminator);
    --depth_;
  }

  void PrintIf(const Op& op, const std::string& results) {
    Line(Format("{}torch.prim.If {} -> ({}) {{", results, Names(op.operands), Types(op.results)));
    for (const Block& branch : op.regions) {
      PrintBlock(branch, "torch.prim.If.yield" + TypedNames(branch.results));
      Line(&branch == &op.regions.back() ? "}" : "} else {");
    }
  }

  void PrintLoop(const Op& op, const std::string& results) {
    const Block& body = op.regions[0];
    const Ids operands = op.operands;
    Line(Format("{}torch.prim.Loop {}, init({}) {{", results, Names(operands.first(2)),
                Names(operands.subspan(2))));
    Line(Format("^bb0({}):", Arguments(body.arguments)));
    PrintBlock(body, Format("torch.prim.Loop.condition {}, iter({})", names_[body.results[0]],
                            TypedNames(Ids(body.results).subspan(1))));
    Line("} : " + Signature(op));
  }

  std::string AliasName(const Op& op) const {
    const Type& from = TypeOf(op.operands[0]);
    const Type& to = TypeOf(op.results[0]);
    if (!from.is_tensor() || !to.is_tensor()) {
      return from.text.starts_with("!torch.optional") ? "torch.prim.unchecked_cast"
                                                      : "torch.derefine";
    }
    if (from.text.starts_with("tensor"))
      return to.text.starts_with("tensor") ? "tensor.cast" : "torch_c.from_builtin_tensor";
    return to.text.starts_with("tensor") ? "torch_c.to_builtin_tensor"
                                         : "torch.tensor_static_info_cast";
  }

  std::string OpText(const Op& op) const {
    const auto generic = [&](std::string_view name) {
      return Format("{}({}) : {}", Quote(name), Names(op.operands), Signature(op));
    };
    switch (op.kind) {
      case OpKind::kConstant:
        return ConstantText(op.constant, TypeOf(op.results[0]));
      case OpKind::kWeight: {
        const Weight& weight = program_.weights[op.target];
        return weight.is_global
                   ? Format("util.global.load {} : {}", Symbol(weight.name()), Types(op.results))
                   : Format("torch.vtensor.literal({}) : {}", Literal(weight), Types(op.results));
      }
      case OpKind::kPack:
        return generic(TypeOf(op.results[0]).kind == Type::Kind::kTuple
                           ? "torch.prim.TupleConstruct"
                           : "torch.prim.ListConstruct");
      case OpKind::kUnpack:
        return generic(TypeOf(op.operands[0]).kind == Type::Kind::kTuple ? "torch.prim.TupleUnpack"
                                                                         : "torch.prim.ListUnpack");
      case OpKind::kAlias:
        return generic(AliasName(op));
      case OpKind::kCopy:
        return generic(TypeOf(op.results[0]).is_mutable ? "torch.copy.to_tensor"
                                                        : "torch.copy.to_vtensor");
      case OpKind::kOverwrite:
        return generic("torch.overwrite.tensor.contents");
      case OpKind::kLoad:
        return Format("torch.global_slot.get {} : {}", SlotSymbol(op), Types(op.results));
      case OpKind::kStore:
        return Format("torch.global_slot.set {} ={}", SlotSymbol(op), TypedNames(op.operands));
      case OpKind::kCall:
        return Format("call {}({}) : {}", Symbol(program_.functions[op.target].name),
                      Names(op.operands), Signature(op));
      default:
        if (const auto* message = std::get_if<std::string>(&op.constant)) {
          return Format("torch.{} {}, {}", op.name, Names(op.operands), Quote(*message));
        }
        if (!op.operands.empty() && !op.results.empty() &&
            (op.name.starts_with("aten.") || op.name.starts_with("prims."))) {
          return Format("torch.{} {} : {} -> {}", op.name, Names(op.operands), Types(op.operands),
                        Types(op.results));
        }
        return Format("torch.operator {}({}) : {}", Quote("torch." + op.name), Names(op.operands),
                      Signature(op));
    }
  }

  static std::string SlotSymbol(const Op& op) { return Symbol(Format("slot {}", op.target)); }

  const Program& program_;
  const Function& function_;
  std::string& out_;
  std::vector<std::string> names_;
  int depth_ = 1;
};

}  // namespace

std::string Quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    quoted += plain ? std::string(1, c) : Format("\\{:02X}", static_cast<uint8_t>(c));
  }
  return quoted + '"';
}

std::string Literal(const Weight& weight) {
  std::string value = "dense_resource<__elided__>";
  if (weight.data.defined()) {
    std::span<const std::byte> bytes = weight.data.bytes();
    const size_t width = std::min(SizeOf(weight.dtype), bytes.size());
    const bool is_splat =
        std::equal(bytes.begin() + std::ssize(bytes.first(width)), bytes.end(), bytes.begin());
    if (is_splat && weight.dtype != DType::kBool) bytes = bytes.first(width);
    value = "dense<\"0x";
    for (const std::byte byte : bytes) value += Format("{:02X}", std::to_integer<int>(byte));
    value += "\">";
  } else if (weight.is_global) {
    value = Format("#stream.parameter.named<\"model\"::{}>", Quote(weight.name()));
  }
  return value + " : " + BuiltinTensorText(weight.dtype, weight.shape);
}

std::string Print(const Program& program) {
  std::string out = "module {\n";
  for (const Weight& weight : program.weights) {
    if (weight.is_global)
      out += Format("  util.global private {} = {}\n", Symbol(weight.name()), Literal(weight));
  }
  // A slot goes by its number, since its first value is a global that has its name.
  for (size_t i = 0; i < program.slots.size(); ++i) {
    out += Format("  torch.global_slot \"private\" @\"slot {}\" : {}\n", i,
                  program.slots[i].type.text);
  }
  for (const Function& function : program.functions)
    FunctionPrinter(program, function, out).Print();
  return out + "}\n";
}

}  // namespace difftest::mlir
