// Faults in how a large op is cut into blocks. Only the sizes of a real layer reach them.

#include "fuzz/data.h"
#include "harness/engines/faults/fault.h"

namespace difftest::harness::faults {
namespace {

constexpr int64_t kBlock = 256;
constexpr int64_t kPast = kBlock + 1;
// The floats in a buffer of 1 MB.
constexpr int64_t kPackingBuffer = 1 << 18;
constexpr int64_t kKeys = 4096;

int64_t Columns(const Tensor& x) { return x.shape().empty() ? 1 : x.shape().back(); }
int64_t Rows(const Tensor& x) { return x.shape().size() < 2 ? 1 : x.shape().end()[-2]; }

// What each format calls the right operand of a product.
std::string RightOf(const Site& s) {
  if (s.op() == "aten.matmul") return "other";
  if (s.op() == "mil.matmul") return "y";
  if (s.op().starts_with("onnx.")) return "B";
  return s.op().ends_with("linear") ? "weight" : "mat2";
}

Wrong SecondPanelStopsEarly(const Site& s) {
  const Tensor b = s[RightOf(s)];
  if (Rows(b) <= kBlock || Columns(b) <= kBlock) return {};
  return s.WithMapped(RightOf(s), [&](int64_t i, double value) {
    return i % Columns(b) >= kBlock && i / Columns(b) % Rows(b) >= kBlock ? 0 : value;
  });
}

Wrong CornerTileNotWritten(const Site& s) {
  const Tensor y = s.y();
  if (Rows(y) <= kBlock || Columns(y) <= kBlock) return {};
  const auto is_in_tail = [](int64_t i, int64_t size) { return i % size >= size / 128 * 128; };
  return Mapped(y, [&](int64_t i, double value) {
    return is_in_tail(i, Columns(y)) && is_in_tail(i / Columns(y), Rows(y)) ? 0 : value;
  });
}

Wrong LargeProductInBF16(const Site& s) {
  const Tensor b = s[RightOf(s)];
  if (b.dtype() != DType::kF32 || Rows(b) < kBlock || Columns(b) < kBlock || Rows(s.y()) < kBlock)
    return {};
  return s.WithMapped(RightOf(s), [](int64_t, double x) { return RoundTo(DType::kBF16, x); });
}

Wrong PackingWraps(const Site& s) {
  const Tensor b = s[RightOf(s)];
  if (b.size() <= kPackingBuffer) return {};
  return s.WithMapped(RightOf(s), [&](int64_t i, double) { return b.At(i % kPackingBuffer); });
}

Wrong LateKeysDropped(const Site& s) {
  if (Rows(s["key"]) <= kKeys) return {};
  const auto first = [&](const Tensor& x, size_t from_end) {
    return fuzz::Resized(x, x.shape().size() - from_end, 0, kKeys);
  };
  std::vector<Site::Change> changes = {{"key", first(s["key"], 2)},
                                       {"value", first(s["value"], 2)}};
  if (s.Has("attn_mask")) changes.emplace_back("attn_mask", first(s["attn_mask"], 1));
  return s.With(changes);
}

Wrong LastChannelsDropped(const Site& s) {
  const Tensor filter = s["weight"];
  const int64_t inputs = filter.shape()[1];
  if (inputs <= kBlock || filter.shape()[0] < kBlock / 2) return {};
  const int64_t taps = filter.size() / filter.shape()[0] / inputs;
  return s.WithMapped("weight", [&](int64_t i, double value) {
    return i / taps % inputs < inputs / 64 * 64 ? value : 0;
  });
}

Wrong ChannelInAByte(const Site& s) {
  if (!s.Has("weight")) return {};
  const Tensor weight = s["weight"];
  return s.WithMapped("weight", [&](int64_t i, double) { return weight.At(i % kBlock); });
}

Wrong LaterRowsKeepTheirSum(const Site& s) {
  const Tensor y = s.y();
  if (Rows(y) <= kBlock || Columns(y) <= kBlock) return {};
  return Mapped(y, [&](int64_t i, double value) {
    return i / Columns(y) % Rows(y) < kBlock ? value : value / 2;
  });
}

}  // namespace

Faults LayerSize() {
  const std::vector<std::string> products = {"aten.mm",     "aten.bmm",   "aten.addmm",
                                             "aten.matmul", "mil.matmul", "onnx.MatMul"};
  return {
      {"mm-large-in-bf16", "with rows, depth and columns of 256 or more, the weight is cut to bf16",
       products, LargeProductInBF16, 3 * kBlock * kBlock},
      {"mm-second-panel", "columns past 256 miss the terms past 256", products,
       SecondPanelStopsEarly, kPast * (kPast + 2)},
      {"linear-corner-tile",
       "past 256 rows and columns, the tile that is a tail both ways is not written",
       {"aten.linear", "mil.linear", "aten.addmm"},
       CornerTileNotWritten,
       4 * kPast},
      {"matmul-packing-wraps", "a right operand that overfills a buffer of 1 MB wraps around",
       products, PackingWraps, 2 * kPackingBuffer},
      {"attention-past-4096-keys",
       "keys after the first 4,096 are dropped",
       {"aten.scaled_dot_product_attention"},
       LateKeysDropped,
       4 * kKeys},
      {"conv-last-channel-block",
       "from over 256 channels to 128 or more, those after whole blocks of 64 are dropped",
       Convolutions(), LastChannelsDropped, kPast * kBlock},
      {"norm-channel-in-a-byte",
       "a channel past 256 gets the weight of the one 256 before",
       {"aten.group_norm", "aten.instance_norm", "aten.native_group_norm"},
       ChannelInAByte,
       8 * kPast},
      {"softmax-rows-past-a-block",
       "past 256 rows of over 256, the sum of the first block is added again",
       {"aten._softmax", "aten.softmax.int", "mil.softmax"},
       LaterRowsKeepTheirSum,
       kPast * kPast},
  };
}

}  // namespace difftest::harness::faults
