#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "harness/engines/llama/segment.h"

// Which layer of a language model something belongs to. Only its name tells.
namespace difftest::harness {

// 3, of "model.layers.3.mlp" or of "blk.3.attn_q.weight".
std::optional<int> LayerInPath(std::string_view path);

// Of each node. llama.cpp ends a name with its layer, as in "Qcur-3". A node without such a name is
// with its weight or its source, unless it leads out of the last layer.
std::vector<std::optional<int>> LayersOf(const Segment& graph);

}  // namespace difftest::harness
