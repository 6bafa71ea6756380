#include "ir/mil/printer.h"

#include <cmath>
#include <type_traits>

#include "ir/format.h"
#include "ir/mil/parser.h"

namespace difftest::mil {
namespace {

void Append(std::string& list, const std::string& item) {
  list += (list.empty() ? "" : ", ") + item;
}

std::string Quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') quoted += '\\';
    quoted += c == '\n' ? 'n' : c;
  }
  return quoted + "\"";
}

template <typename T>
std::string ElementText(T element) {
  if constexpr (std::is_integral_v<T>) {
    return Format("{}", element);
  } else {  // In hex, as Core ML writes floats, which loses nothing.
    const double value = ToDouble(element);
    if (!std::isfinite(value)) return Format("{}", value);
    return Format("{}0x{:a}", std::signbit(value) ? "-" : "", std::abs(value));
  }
}

std::string Elements(const Tensor& x, size_t axis, int64_t& index) {
  if (axis == x.shape().size())
    return VisitDType(x.dtype(), [&]<typename T> { return ElementText(x.data<T>()[index++]); });
  std::string list;
  for (int64_t i = 0; i < x.shape()[axis]; ++i) Append(list, Elements(x, axis + 1, index));
  return "[" + list + "]";
}

class FunctionPrinter {
 public:
  FunctionPrinter(const Program& program, const Function& function)
      : program_(program), function_(function) {}

  std::string Print() {
    return Format("    func {}<{}>({}) {}{}{};\n", function_.name, function_.opset,
                  Declarations(function_.body.arguments), function_.attributes,
                  function_.attributes.empty() ? "" : " ", Body(function_.body, 8));
  }

 private:
  std::string Declarations(const std::vector<ValueId>& ids) const {
    std::string list;
    for (const ValueId id : ids)
      Append(list, function_.values[id].type.text + " " + function_.values[id].name);
    return list;
  }

  std::string Uses(const std::vector<ValueId>& ids) const {
    std::string list;
    for (const ValueId id : ids)
      Append(list,
             inline_ops_.contains(id) ? ValueText(*inline_ops_.at(id)) : function_.values[id].name);
    return list;
  }

  // Version 1.0 has no scalar types.
  std::string ScalarType(std::string_view name) const {
    return program_.header.starts_with("program(1.0)") ? Format("tensor<{}, []>", name)
                                                       : std::string(name);
  }

  std::string ValueText(const Op& op) const {
    if (op.kind == OpKind::kPack) return "(" + Uses(op.operands) + ")";
    if (op.kind == OpKind::kOperator) return std::get<std::string>(op.constant);
    const std::string& type = function_.values[op.results[0]].type.text;
    if (op.kind == OpKind::kConstant)
      return Format("{}({})", type, Quote(std::get<std::string>(op.constant)));
    const Weight& weight = program_.weights[op.target];
    if (const std::optional<BlobReference>& blob = weight.blob) {
      return Format("{}(BLOBFILE(path = {}({}), offset = {}({})))", type, ScalarType("string"),
                    Quote(blob->path), ScalarType("uint64"), blob->offset);
    }
    int64_t index = 0;
    return Format("{}({})", type, Elements(weight.data, 0, index));
  }

  std::string Statement(const Op& op, size_t indent) {
    std::string arguments;
    std::string attributes = op.name == kConst ? "val = " + ValueText(op) : "";
    for (size_t i = 0; i < op.operands.size(); ++i) {
      const auto source = inline_ops_.find(op.operands[i]);
      const bool is_attribute = source != inline_ops_.end() && source->second->name == kAttribute;
      Append(is_attribute ? attributes : arguments,
             op.operand_names[i] + " = " + Uses({op.operands[i]}));
    }
    std::string text(indent, ' ');
    if (!op.results.empty()) text += Declarations(op.results) + " = ";
    text += Format("{}({})", op.name.substr(op.name.find('.') + 1), arguments);
    if (!attributes.empty()) text += "[" + attributes + "]";
    for (const Block& region : op.regions) {
      if (!region.arguments.empty()) text += " (" + Declarations(region.arguments) + ")";
      text += " " + Body(region, indent);
    }
    return text + ";\n";
  }

  std::string Body(const Block& block, size_t indent) {
    std::string text = "{\n";
    for (const Op& op : block.ops) {
      if (op.name == kArgument || op.name == kAttribute) {
        inline_ops_[op.results[0]] = &op;
      } else {
        text += Statement(op, indent + 4);
      }
    }
    return Format("{}{}}} -> ({})", text, std::string(indent, ' '), Uses(block.results));
  }

  const Program& program_;
  const Function& function_;
  std::map<ValueId, const Op*> inline_ops_;
};

}  // namespace

std::string Print(const Program& program) {
  std::string text = program.header + "\n{\n";
  for (const Function& function : program.functions)
    text += FunctionPrinter(program, function).Print();
  return text + "}\n";
}

}  // namespace difftest::mil
