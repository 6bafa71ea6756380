// ONNX's convolutions and pools. A pool is a reduction over the unfolded input.

#include <ATen/ops/arange.h>

#include <algorithm>
#include <cmath>

#include "reference/composites/onnx/node.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference::onnx {
namespace {

std::string AutoPad(const Node& n) {
  return n.Choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
}

// Each list has an entry for each side.
struct Sliding {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints before = {};
  Ints after = {};

  Sliding(const Node& n, const at::Tensor& x, const Ints& window)
      : kernel(window),
        strides(n.Wholes("strides", Ints(window.size(), 1))),
        dilations(n.Wholes("dilations", Ints(window.size(), 1))) {
    const Ints pads = n.Wholes("pads", Ints(2 * window.size()));
    Expect(x.dim() == sides() + 2 && sides() > 0 && std::ssize(strides) == sides() &&
               std::ssize(dilations) == sides() && std::ssize(pads) == 2 * sides(),
           "its lists do not fit the input's sides");
    for (const Ints* list : {&kernel, &strides, &dilations})
      Expect(std::ranges::min(*list) > 0 && std::ranges::max(*list) <= kMaxSize,
             "a size is out of range");
    Expect(std::ranges::min(pads) >= 0 && std::ranges::max(pads) <= kMaxSize,
           "a pad is out of range");
    if (AutoPad(n) == "VALID" && std::ranges::max(pads) > 0)
      throw UnsupportedError("ONNX does not say what 'pads' mean beside an 'auto_pad' of VALID");
    before = {pads.begin(), pads.begin() + sides()};
    after = {pads.begin() + sides(), pads.end()};
  }

  int64_t sides() const { return std::ssize(kernel); }
  int64_t Span(int64_t i) const { return dilations[i] * (kernel[i] - 1) + 1; }

  // An odd one goes after only in SAME_UPPER.
  void Share(const Node& n, int64_t i, int64_t total) {
    before[i] = AutoPad(n) == "SAME_UPPER" ? total / 2 : (total + 1) / 2;
    after[i] = total - before[i];
  }
};

bool IsSame(const Node& n) { return AutoPad(n).starts_with("SAME_"); }

Sliding Forward(const Node& n, const at::Tensor& x, const Ints& kernel) {
  Sliding s(n, x, kernel);
  for (int64_t i = 0; i < s.sides() && IsSame(n); ++i) {
    const int64_t left_over = (x.size(2 + i) + s.strides[i] - 1) % s.strides[i];
    s.Share(n, i, std::max<int64_t>(s.Span(i) - 1 - left_over, 0));
  }
  return s;
}

// ATen's list starts at the last axis.
Ints AtenPads(const Ints& before, const Ints& after) {
  Ints pads;
  for (size_t i = 0; i < before.size(); ++i) pads.insert(pads.begin(), {before[i], after[i]});
  return pads;
}

Ints KernelOf(const Node& n, const at::Tensor& filter) {
  Expect(filter.dim() > 2, "the filter has no side");
  Ints kernel = filter.sizes().slice(2).vec();
  Expect(n.Wholes("kernel_shape", kernel) == kernel, "'kernel_shape' is not the filter's");
  return kernel;
}

at::Tensor ConvTranspose(const Node& n) {
  const at::Tensor x = n.WideAt(0);
  Sliding s(n, x, KernelOf(n, n.In(1)));
  const Ints none(s.sides());
  at::Tensor y = n("convolution", {x, n.WideAt(1), c10::IValue(), s.strides, none, s.dilations,
                                   true, none, n.Whole("group", 1)});
  Ints added_before;
  Ints added_after = n.Wholes("output_padding", none);
  Expect(added_after.size() == none.size() &&
             std::ranges::all_of(added_after, [](int64_t size) { return size >= 0; }),
         "'output_padding' needs a size for each side");
  // Older files give the batch and the channels too.
  const Ints shape = n.Wholes("output_shape");
  Expect(shape.empty() || std::ssize(shape) == s.sides() || std::ssize(shape) == x.dim(),
         "'output_shape' needs a size for each side");
  for (int64_t i = 0; i < s.sides(); ++i) {
    if (!shape.empty() || IsSame(n)) {
      const int64_t wanted =
          shape.empty() ? x.size(2 + i) * s.strides[i] : shape.end()[i - s.sides()];
      const int64_t total = y.size(2 + i) + added_after.at(i) - wanted;
      s.Share(n, i, std::max<int64_t>(total, 0));
      s.after[i] += std::min<int64_t>(total, 0);
    }
    added_before.push_back(-s.before[i]);
    added_after.at(i) -= s.after[i];
  }
  y = n("constant_pad_nd", {y, AtenPads(none, added_after)});
  y = n("constant_pad_nd", {y, AtenPads(added_before, none)});
  Ints by_channel(s.sides() + 1, 1);
  by_channel[0] = y.size(1);
  return n.Cast(n.Has("B") ? n("add.Tensor", {y, n.Reshape(n.Widen(n["B"]), by_channel)}) : y,
                n.dtype());
}

class Pool {
 public:
  explicit Pool(const Node& n) : n_(&n), s_(Forward(n, n.In(0), n.Wholes("kernel_shape"))) {
    const bool rounds_up = n.Is("ceil_mode") && AutoPad(n) == "NOTSET";
    for (int64_t i = 0; i < s_.sides(); ++i) {
      const int64_t size = n.In(0).size(2 + i);
      const int64_t room = s_.before[i] + size + s_.after[i] - s_.Span(i);
      const int64_t reach = room + (rounds_up ? s_.strides[i] - 1 : 0);
      Expect(reach >= 0 && size > 0, "the window is larger than the padded input");
      int64_t last = reach / s_.strides[i] * s_.strides[i];
      // A window that would start in the padding at the end is dropped.
      while (rounds_up && last >= s_.before[i] + size) last -= s_.strides[i];
      overhang_.push_back(last - room);
    }
  }

  Ints window_axes() const { return Sequence(-s_.sides(), 0); }

  // With a further axis for each side of the window.
  at::Tensor Unfolded(const at::Tensor& x, const c10::Scalar& padding,
                      const c10::Scalar& beyond) const {
    at::Tensor y = (*n_)("constant_pad_nd", {x, AtenPads(s_.before, s_.after), padding});
    y = (*n_)("constant_pad_nd", {y, AtenPads(Ints(s_.sides()), overhang_), beyond});
    for (int64_t i = 0; i < s_.sides(); ++i)
      y = y.unfold(2 + i, s_.Span(i), s_.strides[i]).slice(-1, 0, s_.Span(i), s_.dilations[i]);
    return y;
  }

  at::Tensor Sums(const at::Tensor& x, double padding = 0) const {
    return (*n_)("sum.dim_IntList", {Unfolded(x, padding, 0), window_axes()});
  }

  // How many taps of each window count.
  at::Tensor Counts(bool with_padding) const {
    Ints shape = n_->In(0).sizes().vec();
    shape[0] = shape[1] = 1;
    at::Tensor counts = Sums(n_->In(0).new_ones(shape, at::kLong), with_padding ? 1 : 0);
    if (counts.eq(0).any().item<bool>())
      throw UnsupportedError("ONNX does not define a window that holds only padding");
    return counts;
  }

 private:
  const Node* n_;
  Sliding s_;
  Ints overhang_;  // Of the last window, past the padding.
};

Stack MaxPool(const Node& n) {
  const Pool pool(n);
  pool.Counts(false);
  const at::Tensor x = n.In(0);
  const double lowest =
      x.is_floating_point() ? -HUGE_VAL : RangeOf(DTypeOf(x).value_or(DType::kI8)).lowest;
  const at::Tensor windows = pool.Unfolded(x, lowest, lowest);
  const at::Tensor y = n("amax", {windows, pool.window_axes()});
  const bool is_by_columns = n.Is("storage_order");
  if (n.results() < 2) return {y};

  Ints order = Sequence(0, x.dim());
  if (is_by_columns) std::reverse(order.begin() + 2, order.end());
  const at::Tensor numbers = at::arange(x.numel()).view(x.permute(order).sizes()).permute(order);
  const at::Tensor places = pool.Unfolded(numbers, -1, -1).flatten(x.dim());
  // Padding must not win a tie.
  const at::Tensor is_best =
      n("logical_and",
        {n("eq.Tensor", {n("flatten.using_ints", {windows, x.dim()}), y.unsqueeze(-1)}),
         places.ge(0)});
  const at::Tensor best =
      n("gather", {places, -1, n("argmax", {n.Cast(is_best, at::kByte), -1, true})}).squeeze(-1);
  // ONNX does not say which element is the largest of a window with a NaN.
  if (n.context().allow && y.isnan().any().item<bool>())
    n.context().allow(best, y.new_zeros(y.sizes(), at::kDouble).masked_fill(y.isnan(), HUGE_VAL));
  return {y, best};
}

at::Tensor AveragePool(const Node& n) {
  const Pool pool(n);
  const at::Tensor x = n.WideAt(0);
  return n.Cast(
      n("div.Tensor", {pool.Sums(x), pool.Counts(n.Is("count_include_pad")).to(x.dtype())}),
      n.dtype());
}

at::Tensor LpPool(const Node& n) {
  const double p = n.Real("p", 2);
  const at::Tensor sums = Pool(n).Sums(n("pow.Tensor_Scalar", {n("abs", {n.WideAt(0)}), p}));
  return n.Cast(n("pow.Tensor_Scalar", {sums, 1 / p}), n.dtype());
}

// It adds each element to where unfolding the padded image would have taken it from.
at::Tensor Col2Im(const Node& n) {
  const Ints image = n.Wholes("image_shape");
  const int64_t rank = std::ssize(image);
  const Ints block = n.Wholes("block_shape");
  const Ints dilations = n.Wholes("dilations", Ints(rank, 1));
  const Ints strides = n.Wholes("strides", Ints(rank, 1));
  const Ints pads = n.Wholes("pads", Ints(2 * rank, 0));
  const auto fits = [&](const Ints& list, int64_t count, int64_t least) {
    return std::ssize(list) == count &&
           std::ranges::all_of(list, [&](int64_t x) { return x >= least && x <= kMaxSize; });
  };
  Expect(rank > 0 && fits(image, rank, 1) && fits(block, rank, 1) && fits(dilations, rank, 1) &&
             fits(strides, rank, 1) && fits(pads, 2 * rank, 0),
         "its lists do not fit the image");
  Ints padded = image;
  for (int64_t i = 0; i < rank; ++i) padded[i] += pads[i] + pads[rank + i];
  at::Tensor places = at::arange(ElementCount(padded)).view(padded);
  for (int64_t i = 0; i < rank; ++i) {
    places = places.unfold(i, dilations[i] * (block[i] - 1) + 1, strides[i])
                 .slice(-1, 0, INT64_MAX, dilations[i]);
  }
  places = places.flatten(rank).flatten(0, rank - 1).t();
  const at::Tensor x = n.TermsAt(0);
  Expect(x.dim() == 3 && x.size(2) == places.size(1), "the columns do not fit the image");
  const at::Tensor terms = n.Reshape(x, {x.size(0), x.size(1) / places.size(0), places.numel()});
  at::Tensor y = n("scatter_add", {x.new_zeros({x.size(0), terms.size(1), ElementCount(padded)}), 2,
                                   places.flatten().expand_as(terms), terms})
                     .unflatten(2, padded);
  for (int64_t i = 0; i < rank; ++i) y = y.narrow(2 + i, pads[i], image[i]);
  return n.Cast(y, n.dtype());
}

auto Global(std::string_view reduction) {
  return [=](const Node& n) {
    Expect(n.In(0).dim() > 2 && n.In(0).numel() > 0, "it needs a side, and elements");
    return n.Cast(n(reduction, {n.WideAt(0), Sequence(2, n.In(0).dim()), true}), n.dtype());
  };
}

}  // namespace

at::Tensor Convolve(const Node& n, const at::Tensor& x, const at::Tensor& filter,
                    const at::Tensor& bias) {
  const Sliding s = Forward(n, x, KernelOf(n, filter));
  const Ints none(s.sides());
  const bool is_even = s.before == s.after;
  return n("convolution", {is_even ? x : n("constant_pad_nd", {x, AtenPads(s.before, s.after)}),
                           filter, OrNone(bias), s.strides, is_even ? s.before : none, s.dilations,
                           false, none, n.Whole("group", 1)});
}

Table Windows() {
  return {
      {"AveragePool", AveragePool},
      {"Col2Im", Col2Im},
      {"Conv", [](const Node& n) { return Convolve(n, n.In(0), n.In(1), n.Optional("B")); }},
      {"ConvTranspose", ConvTranspose},
      {"GlobalAveragePool", Global("mean.dim")},
      {"GlobalMaxPool", Global("amax")},
      {"LpPool", LpPool},
      {"MaxPool", MaxPool},
  };
}

}  // namespace difftest::reference::onnx
