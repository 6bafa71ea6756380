#include "harness/explain/precision/modules.h"

#include <regex>

#include "ir/onnx/types.h"

namespace difftest::harness {

std::string ModuleOf(std::string_view op_name, const std::string& origin) {
  if (onnx::IsOnnxOp(op_name)) {
    const size_t slash = origin.rfind('/');
    return slash == std::string::npos ? "" : origin.substr(0, slash);
  }
  const std::string name = origin.substr(0, origin.rfind(" at "));
  return name.find(':') == std::string::npos ? name : "";
}

std::vector<Part> PartsOf(const std::map<size_t, OpToKeep>& ops, bool joins_layers) {
  static const std::regex kLayerNumber(R"(([./])\d+(?=[./]|$))");
  std::vector<Part> parts;
  std::map<std::string, size_t> places;
  for (const auto& [number, op] : ops) {
    const std::string module = ModuleOf(op.op, op.origin);
    const std::string kind =
        joins_layers ? std::regex_replace(module, kLayerNumber, "$1*") : module;
    const size_t place =
        kind.empty() ? parts.size() : places.emplace(kind, parts.size()).first->second;
    if (place == parts.size()) parts.push_back({module, {}});
    if (parts[place].module != module) parts[place].module = kind;
    parts[place].ops.push_back(number);
  }
  return parts;
}

}  // namespace difftest::harness
