#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// ggml's quantized formats. A tensor of one is held as bytes, with the shape [..., blocks, bytes].
namespace difftest::ggml {

// The format that ggml's CPU kernels convert the other operand of a product to.
enum class Partner : uint8_t { kQ8_0, kQ8_1, kQ8_K };

struct BlockType {
  std::string_view name;  // As ggml spells it.
  int64_t size;           // The elements of a block.
  int64_t bytes;
  // The least and the greatest number that a group's scale is multiplied by, and their widest gap.
  int lowest, highest, gap;
  Partner partner;
  int scale_at;      // The place of its f16 scale in a block, or -1 if that is a power of two.
  bool has_minimum;  // Then a second f16 follows the scale.
};

inline constexpr auto kBlockTypes = std::to_array<BlockType>({
    {"q4_0", 32, 18, -8, 7, 1, Partner::kQ8_0, 0, false},
    {"q4_1", 32, 20, 0, 15, 1, Partner::kQ8_1, 0, true},
    {"q5_0", 32, 22, -16, 15, 1, Partner::kQ8_0, 0, false},
    {"q5_1", 32, 24, 0, 31, 1, Partner::kQ8_1, 0, true},
    {"q8_0", 32, 34, -127, 127, 1, Partner::kQ8_0, 0, false},
    {"q2_K", 256, 84, 0, 3, 1, Partner::kQ8_K, 80, true},
    {"q3_K", 256, 110, 0, 7, 1, Partner::kQ8_K, 108, false},
    {"q4_K", 256, 144, 0, 15, 1, Partner::kQ8_K, 0, true},
    {"q5_K", 256, 176, 0, 31, 1, Partner::kQ8_K, 0, true},
    {"q6_K", 256, 210, 0, 63, 1, Partner::kQ8_K, 208, false},
    {"iq4_nl", 32, 18, -127, 113, 24, Partner::kQ8_0, 0, false},
    {"iq4_xs", 256, 136, -127, 113, 24, Partner::kQ8_K, 0, false},
    {"mxfp4", 32, 17, -12, 12, 4, Partner::kQ8_0, -1, false},
});

// Null for any other name.
constexpr const BlockType* FindBlockType(std::string_view name) {
  for (const BlockType& type : kBlockTypes) {
    if (type.name == name) return &type;
  }
  return nullptr;
}

// That of an op's first operand, which its overload names: "ggml.mul_mat.q4_K".
constexpr const BlockType* BlockTypeOfOp(std::string_view op_name) {
  return FindBlockType(op_name.substr(op_name.rfind('.') + 1));
}

}  // namespace difftest::ggml
