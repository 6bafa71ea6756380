#pragma once

#include <string_view>

namespace difftest {

// "aten.add" of "aten.add.Tensor". ONNX's ops have none, and their further dots are a domain's.
constexpr std::string_view WithoutOverload(std::string_view op_name) {
  if (op_name.starts_with("onnx.")) return op_name;
  return op_name.substr(0, op_name.find('.', op_name.find('.') + 1));
}

// "add" of "aten.add.Tensor".
constexpr std::string_view StemOf(std::string_view op_name) {
  return WithoutOverload(op_name).substr(op_name.find('.') + 1);
}

// Whether `wanted` is the op's name, or its part up to a dot, with or without the prefix.
constexpr bool SelectsOp(std::string_view wanted, std::string_view op) {
  if (wanted.starts_with("torch.")) wanted.remove_prefix(wanted.find('.') + 1);
  const auto starts = [&](std::string_view name) {
    return name.starts_with(wanted) && (name.size() == wanted.size() || name[wanted.size()] == '.');
  };
  const bool is_its_type = op.starts_with("onnx.") && op.substr(op.rfind('.') + 1) == wanted;
  return starts(op) || starts(op.substr(op.find('.') + 1)) || is_its_type;
}

}  // namespace difftest
