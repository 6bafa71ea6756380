#include "fuzz/op_table.h"
#include "ir/op_name.h"

#include <algorithm>
#include <map>
#include <sstream>

namespace difftest::fuzz {
namespace {

std::vector<Parameter> Parse(const std::string& signature) {
  std::vector<Parameter> parameters;
  std::istringstream words(signature);
  for (std::string word; words >> word;) {
    const size_t mark = word.find_first_of("?=");
    Parameter& parameter = parameters.emplace_back(word.substr(0, mark), mark != std::string::npos);
    if (parameter.is_optional && word[mark] == '=')
      parameter.neutral = std::stod(word.substr(mark + 1));
  }
  return parameters;
}

bool IsDefault(const Parameter& parameter, const Operand& value) {
  const auto is_neutral = [&](auto number) {
    return static_cast<double>(number) == parameter.neutral;
  };
  return std::visit(
      [&]<typename T>(const T& x) {
        if constexpr (std::is_arithmetic_v<T>) return is_neutral(x);
        if constexpr (std::is_same_v<T, Ints>) return std::ranges::all_of(x, is_neutral);
        return std::is_same_v<T, std::monostate>;
      },
      value);
}

}  // namespace

OpRow InPlace(OpRow row) {
  row.name.insert(WithoutOverload(row.name).size(), "_");
  row.weight = (row.weight + 1) / 2;
  return row;
}

OpTable WithFreeStrides(OpTable rows) {
  for (OpRow& row : rows) row.has_fixed_strides = false;
  return rows;
}

OpTable WithPrefix(std::string_view prefix, OpTable rows) {
  for (OpRow& row : rows) row.name.insert(0, prefix);
  return rows;
}

const OpTable& AllOps() {
  static const OpTable kOps = [] {
    OpTable all;
    for (const auto family : {AtenImages,         AtenIndexing,
                              AtenLayers,         AtenMovement,
                              AtenPointwise,      AtenQuantization,
                              AtenRearranging,    AtenScalars,
                              AtenScaledProducts, AtenSequences,
                              AtenStatistics,     MicrosoftAttention,
                              MicrosoftFusions,   MicrosoftQuantization,
                              MilLayers,          MilPointwise,
                              MilQuantization,    MilTensors,
                              OnnxLayers,         OnnxPointwise,
                              OnnxSignals,        OnnxTensors,
                              GgmlLayers,         GgmlTensors})
      std::ranges::move(family(), std::back_inserter(all));
    std::ranges::sort(all, {}, &OpRow::name);
    return all;
  }();
  return kOps;
}

const OpRow* FindOp(std::string_view name) {
  const auto found = std::ranges::lower_bound(AllOps(), name, std::less(), &OpRow::name);
  return found != AllOps().end() && found->name == name ? &*found : nullptr;
}

Role RoleOf(std::string_view op_name) {
  const OpRow* row = FindOp(op_name);
  return row == nullptr ? Role::kOther : row->role;
}

const std::vector<Parameter>& ParametersOf(std::string_view op_name) {
  static const auto kParameters = [] {
    std::map<const OpRow*, std::vector<Parameter>> all = {{nullptr, {}}};
    for (const OpRow& row : AllOps()) all[&row] = Parse(row.signature);
    return all;
  }();
  return kParameters.at(FindOp(op_name));
}

std::vector<std::string> UnusualArguments(const Step& step) {
  const std::vector<Parameter>& parameters = ParametersOf(step.op);
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(parameters.size(), step.arguments.size()); ++i) {
    if (parameters[i].is_optional && !IsDefault(parameters[i], step.arguments[i].value))
      names.push_back(parameters[i].name);
  }
  return names;
}

}  // namespace difftest::fuzz
