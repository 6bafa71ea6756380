#include "subject/graph/layout.h"

#include <rapidcheck.h>

#include "ir/testing.h"

namespace difftest::subject {
namespace {

TEST(Layout, AReshapeThatSucceedsKeepsTheOrderOfElements) {
  EXPECT_TRUE(rc::check([] {
    const auto rank = *rc::gen::inRange<size_t>(1, 5);
    Axes order = IdentityOrder(rank);
    std::swap(order[*rc::gen::inRange<size_t>(0, rank)], order[*rc::gen::inRange<size_t>(0, rank)]);
    Layout layout =
        Layout::Dense(*rc::gen::container<Shape>(rank, rc::gen::element<int64_t>(1, 2, 4, 6)))
            .Permute(order);
    if (*rc::gen::arbitrary<bool>())
      layout = layout.Slice(0, layout.shape[0] / 2, DivideUp(layout.shape[0], 2));

    Shape target;
    for (int64_t rest = layout.size(); rest > 1; rest /= target.back()) {
      const int64_t factor = *rc::gen::element<int64_t>(1, 2, 3, 4, rest);
      target.push_back(rest % factor == 0 ? factor : rest);
    }
    const std::optional<Layout> reshaped = layout.Reshape(target);
    if (reshaped) RC_ASSERT(Offsets(*reshaped) == Offsets(layout));
  }));
}

TEST(Layout, SplitsAndMergesWhatIsEvenlySpaced) {
  const Layout transposed = Layout::Dense({2, 3, 4}).Permute({2, 0, 1});
  EXPECT_TRUE(transposed.Reshape({4, 6}).has_value());
  EXPECT_TRUE(transposed.Reshape({2, 2, 3, 2}).has_value());
  EXPECT_FALSE(transposed.Reshape({8, 3}).has_value());
}

}  // namespace
}  // namespace difftest::subject
