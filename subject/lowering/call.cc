#include "subject/lowering/call.h"

#include <algorithm>
#include <ranges>

#include "ir/format.h"
#include "ir/torch_dtypes.h"
#include "subject/passes/evaluate.h"

namespace difftest::subject {
namespace {

int Category(DType dtype) {
  if (IsFloat(dtype)) return 2;
  return dtype == DType::kBool ? 0 : 1;
}

DType Widest(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (low != high && (IsFloat8(high) || (high >= DType::kU16 && high <= DType::kU64))) {
    throw UnsupportedError(Format("PyTorch does not promote {} with {}", Name(low), Name(high)));
  }
  if (low == DType::kF16 && high == DType::kBF16) return DType::kF32;
  return low == DType::kU8 && high == DType::kI8 ? DType::kI16 : high;
}

// The axes from outermost to innermost. For each pair, the first layout that broadcasts along
// neither decides; where none does, they stay in order.
Axes CommonOrder(const std::vector<Layout>& layouts, size_t rank) {
  const auto lies_outside = [&](size_t a, size_t b) -> std::optional<bool> {
    for (const Layout& x : layouts) {
      if (x.strides[a] != 0 && x.strides[b] != 0 && x.strides[a] != x.strides[b])
        return x.strides[a] > x.strides[b];
    }
    return std::nullopt;
  };
  Axes order = IdentityOrder(rank);
  for (size_t i = rank; i-- > 0;) {
    for (size_t moving = i, next = i + 1; next < rank; ++next) {
      const std::optional<bool> is_outside = lies_outside(order[moving], order[next]);
      if (!is_outside) continue;
      if (*is_outside) break;
      std::swap(order[moving], order[next]);
      moving = next;
    }
  }
  return order;
}

}  // namespace

const Traced& Call::operator[](size_t i) const {
  static const Traced kNone;
  return i < operands_.size() ? operands_[i] : kNone;
}

View Call::ReadAs(size_t i, DType dtype) const {
  const Traced& operand = (*this)[i];
  return operand.IsNumber() ? graph().Constant(ScalarTensor(operand, dtype))
                            : graph().Cast(Read(i), dtype);
}

std::vector<int64_t> Call::Ints(size_t i) const {
  if (!Has(i)) return {};
  if ((*this)[i].IsNumber()) return {(*this)[i].ToInt()};
  std::vector<int64_t> ints;
  for (const Traced& item : *(*this)[i].As<TracedList>()) ints.push_back(item.ToInt());
  return ints;
}

Shape Call::Sizes(size_t i, size_t count, int64_t fallback) const {
  const std::vector<int64_t> ints = Ints(i);
  Require(ints.size() <= 1 || ints.size() == count, Format("a list of {} ints is needed", count));
  Require(std::ranges::all_of(ints, [](int64_t n) { return n >= 0 && n <= kMaxSize; }),
          "a size, stride, padding or dilation is out of range");
  return ints.size() == count ? ints : Shape(count, ints.empty() ? fallback : ints[0]);
}

std::vector<View> Call::ReadAll(size_t i) const {
  std::vector<View> views;
  for (const Traced& item : *(*this)[i].As<TracedList>())
    views.push_back(item.As<TracedTensor>().Read(graph()));
  return views;
}

Tensor Call::ElementsOf(const View& x) const { return Settle(graph(), x, *context_.inputs); }

DType Call::FloatType(size_t i) const {
  const DType dtype = (*this)[i].As<TracedTensor>().dtype();
  Require(IsFloat(dtype), "it needs floats");
  return dtype;
}

DType Call::PromoteAll(const std::vector<View>& tensors) {
  Require(!tensors.empty(), "it needs a tensor");
  DType result = tensors[0].dtype;
  for (const View& x : tensors) result = Widest(result, x.dtype);
  return result;
}

size_t Call::Axis(size_t i, size_t rank, int64_t fallback) const {
  return WrapAxis(Int(i, fallback), rank);
}

DType Call::DTypeOr(size_t i, DType fallback) const {
  if (!Has(i)) return fallback;
  if (const std::optional<DType> dtype = FindScalarType(Int(i, 0))) return *dtype;
  throw UnsupportedError(Format("the engine lacks ScalarType {}", Int(i, 0)));
}

DType Call::DefaultDType(const Traced& number) const {
  if (number.Is<double>()) return default_float();
  return number.Is<bool>() ? DType::kBool : DType::kI64;
}

DType Call::Promote(const std::vector<size_t>& indices) const {
  // Tensors with axes outrank those without, which outrank numbers. A lower rank counts only if
  // it brings a higher category.
  std::array<std::optional<DType>, 3> by_rank;
  for (const size_t i : indices) {
    const Traced& operand = (*this)[i];
    size_t rank = 2;
    if (!operand.IsNumber()) rank = operand.As<TracedTensor>().rank() == 0 ? 1 : 0;
    const DType dtype = rank == 2 ? DefaultDType(operand) : operand.As<TracedTensor>().dtype();
    by_rank.at(rank) = Widest(by_rank.at(rank).value_or(dtype), dtype);
  }
  DType result = DType::kBool;
  for (const std::optional<DType>& dtype : by_rank) {
    if (dtype && Category(*dtype) > Category(result)) result = *dtype;
  }
  return result;
}

Traced Call::Like(const View& contents) const {
  std::vector<Layout> layouts;
  for (const Traced& operand : operands_) {
    if (operand.Is<TracedTensor>())
      layouts.push_back(operand.As<TracedTensor>().alias().BroadcastTo(contents.shape()));
  }
  return TracedTensor(contents, CommonOrder(layouts, contents.rank()));
}

Traced Call::LikeSelf(const View& contents) const {
  return TracedTensor(contents, CommonOrder({Self().alias()}, contents.rank()));
}

Traced Call::InFormat(const View& contents, size_t i) const {
  constexpr int64_t kContiguous = 0;
  constexpr int64_t kPreserve = 1;
  const int64_t format = Int(i, kPreserve);
  if (format == kContiguous) return TracedTensor(contents);
  if (format == kPreserve) return LikeSelf(contents);
  Require(contents.rank() == 4 || contents.rank() == 5, "only images can lie channels last");
  return TracedTensor(contents, ChannelsLastOrder(contents.rank()));
}

TracedTensor Call::Image(const View& channels_last) const {
  const View view = channels_last.Permute({0, 3, 1, 2});
  const View contents = context_.channels_last ? view : graph().Dense(view);
  graph().keeps_channels_last |= !contents.layout.IsDense();
  return LikeImages(contents);
}

TracedTensor Call::LikeImages(const View& contents) const {
  const bool follows_operand = std::ranges::any_of(operands_, [](const Traced& operand) {
    return operand.Is<TracedTensor>() && LooksChannelsLast(operand.As<TracedTensor>().alias());
  });
  return follows_operand && contents.rank() >= 4
             ? TracedTensor(contents, ChannelsLastOrder(contents.rank()))
             : TracedTensor(contents);
}

Traced Results(const std::vector<View>& views) {
  std::vector<Traced> results;
  for (const View& view : views) results.emplace_back(TracedTensor(view));
  return Traced::List(std::move(results));
}

Axes ChannelsLastOrder(size_t rank) {
  Axes order = IdentityOrder(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

bool LooksChannelsLast(const Layout& x) {
  if (x.rank() < 4 || x.rank() > 5 || x.size() == 0 || x.strides[1] == 0) return false;
  int64_t extent = 0;
  for (const size_t axis : ChannelsLastOrder(x.rank()) | std::views::reverse) {
    // With one element in each item of the batch it could be either, and counts as row-major.
    if (x.strides[axis] < extent || (axis == 0 && extent == x.strides[1])) return false;
    extent = x.strides[axis] * x.shape[axis];
  }
  return true;
}

Tensor ScalarTensor(const Traced& number, DType dtype) {
  if (number.Is<double>()) {
    const double value = number.ToDouble();
    if (IsFloat(dtype) || dtype == DType::kBool) return Tensor::Full(dtype, {}, value);
    Require(value >= -0x1p63 && value < 0x1p63, "a float is out of range for an integer tensor");
    return ScalarTensor(static_cast<int64_t>(value), dtype);
  }
  Tensor tensor(dtype, {});
  VisitDType(dtype, [&]<typename T> { *tensor.data<T>() = static_cast<T>(number.ToInt()); });
  return tensor;
}

}  // namespace difftest::subject
