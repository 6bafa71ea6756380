#pragma once

#include <string_view>

namespace difftest {

// "aten.add" of "aten.add.Tensor".
constexpr std::string_view WithoutOverload(std::string_view op_name) {
  return op_name.substr(0, op_name.find('.', op_name.find('.') + 1));
}

// "add" of "aten.add.Tensor".
constexpr std::string_view StemOf(std::string_view op_name) {
  return WithoutOverload(op_name).substr(op_name.find('.') + 1);
}

}  // namespace difftest
