#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "reference/interpreter/operator.h"

namespace difftest::reference {

// The attributes of a plain convolution of batched 2-D images.
struct Window {
  std::array<int64_t, 2> stride;
  std::array<int64_t, 2> padding;
  std::array<int64_t, 2> dilation;
  int64_t groups;

  // Empty for any other op, and for a transposed, 1-D or 3-D convolution.
  static std::optional<Window> Of(std::string_view op_name, const Stack& arguments) {
    const bool is_general = op_name == "aten.convolution" || op_name == "aten._convolution";
    if (!is_general && op_name != "aten.conv2d") return std::nullopt;
    if (arguments[0].toTensor().dim() != 4 || (is_general && arguments[6].toBool()))
      return std::nullopt;
    const auto pair = [&](size_t i) {
      const c10::ArrayRef<c10::IValue> list = arguments[i].toListRef();
      return std::array{list.front().toInt(), list.back().toInt()};
    };
    return Window{pair(3), pair(4), pair(5), arguments[is_general ? 8 : 6].toInt()};
  }
};

}  // namespace difftest::reference
