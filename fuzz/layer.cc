#include "fuzz/layer.h"

#include <algorithm>
#include <utility>

namespace difftest::fuzz {

int64_t Layer::longest() const { return std::ranges::max(sizes); }

int64_t Layer::shortest() const { return std::ranges::min(sizes); }

int64_t Layer::middle() const { return sizes[0] + sizes[1] + sizes[2] - longest() - shortest(); }

int64_t SizeNear(Draw& draw, int64_t base) {
  const int64_t most = std::min<int64_t>(base / 2, 128);
  return base + draw.Weighted<int64_t>({{2, 0},
                                        {3, 1},
                                        {1, -1},
                                        {2, draw.Pick({most / 8, most / 4, most / 2, most})},
                                        {1, most / 2 + draw.Pick({-1, 1})},
                                        {4, draw.Between(2, most)}});
}

Layer DrawLayer(Draw& draw, int64_t most_elements) {
  using Sides = std::pair<int64_t, int64_t>;
  while (true) {
    const auto [first, second] = draw.Weighted<Sides>({{600, {256, 256}},
                                                       {100, {512, 256}},
                                                       {120, {512, 512}},
                                                       {30, {1024, 256}},
                                                       {30, {4096, 64}},
                                                       {70, {1024, 1024}},
                                                       {35, {4096, 256}},
                                                       {6, {2048, 2048}},
                                                       {5, {4096, 1024}},
                                                       {4, {4096, 4096}}});
    std::array<int64_t, 3> sizes = {SizeNear(draw, first), SizeNear(draw, second), 0};
    if (sizes[0] * sizes[1] > most_elements) continue;
    const int64_t room = kMostWork / (sizes[0] * sizes[1]);
    sizes[2] = draw.Weighted<int64_t>({{2, 1},
                                       {3, draw.Between(2, 17)},
                                       {1, SizeNear(draw, draw.Pick({32, 64, 128}))},
                                       {2, SizeNear(draw, second)}});
    if (sizes[2] > room) sizes[2] = draw.Between(1, std::min<int64_t>(room, 130));
    if (sizes[0] * sizes[2] > most_elements) continue;
    const std::vector<int64_t> order = draw.Permutation(3);
    return {{sizes.at(order[0]), sizes.at(order[1]), sizes.at(order[2])}};
  }
}

}  // namespace difftest::fuzz
