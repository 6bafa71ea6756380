#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "reference/interpreter/operator.h"

namespace difftest::reference {

// The attributes of a convolution of a batch, with an entry for each side.
struct Window {
  std::vector<int64_t> stride;
  std::vector<int64_t> padding;
  std::vector<int64_t> dilation;
  int64_t groups;
  bool is_transposed;

  bool is_plain_2d() const { return stride.size() == 2 && !is_transposed; }

  // Empty for any other op.
  static std::optional<Window> Of(std::string_view op_name, const Stack& arguments) {
    const bool is_general = op_name == "aten.convolution" || op_name == "aten._convolution";
    if (!is_general && op_name != "aten.conv2d") return std::nullopt;
    const int64_t rank = arguments[1].toTensor().dim();
    if (arguments[0].toTensor().dim() != rank) return std::nullopt;
    const auto per_side = [&](size_t i) {
      std::vector<int64_t> list = arguments[i].toIntVector();
      list.resize(rank - 2, list.at(0));
      return list;
    };
    return Window{per_side(3), per_side(4), per_side(5), arguments[is_general ? 8 : 6].toInt(),
                  is_general && arguments[6].toBool()};
  }
};

}  // namespace difftest::reference
