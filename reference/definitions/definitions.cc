#include "reference/definitions/definitions.h"

#include <unordered_map>

namespace difftest::reference {

const Definition* FindDefinition(const std::string& op_name) {
  static const auto kDefinitions = [] {
    std::unordered_map<std::string, Definition> all;
    for (const auto family : {ActivationDefinitions, GradientDefinitions, LayerDefinitions,
                              NormalizationDefinitions, SequenceDefinitions}) {
      for (const auto& [name, definition] : family()) all.emplace("aten." + name, definition);
    }
    return all;
  }();
  auto found = kDefinitions.find(op_name);
  if (found == kDefinitions.end()) found = kDefinitions.find(op_name.substr(0, op_name.rfind('.')));
  return found == kDefinitions.end() ? nullptr : &found->second;
}

}  // namespace difftest::reference
