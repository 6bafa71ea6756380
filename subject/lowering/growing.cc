#include "subject/lowering/growing.h"

#include <algorithm>
#include <array>

#include "ir/error.h"
#include "ir/op_name.h"
#include "subject/blocks/formula.h"
#include "subject/passes/evaluate.h"

namespace difftest::subject {
namespace {

// By their stems. Each element comes from those at the same place along the growing axis.
constexpr auto kElementwise = std::to_array<std::string_view>(
    {"__and__",     "__or__",     "_to_copy",    "add",        "alias",       "bitwise_and",
     "bitwise_not", "bitwise_or", "clone",       "contiguous", "div",         "eq",
     "expand",      "ge",         "gt",          "le",         "logical_and", "logical_not",
     "logical_or",  "lt",         "masked_fill", "mul",        "ne",          "permute",
     "slice",       "sub",        "tanh",        "transpose",  "unsqueeze",   "where"});
constexpr auto kReshapes = std::to_array<std::string_view>({"_unsafe_view", "reshape", "view"});
// BindLengths() refuses these unless they have become one kernel.
constexpr auto kAttending = std::to_array<std::string_view>(
    {"_safe_softmax", "_softmax", "bmm", "matmul", "scaled_dot_product_attention", "softmax"});

// ONNX's ops that count a mask, and that keep a count linear.
constexpr auto kCounting = std::to_array<std::string_view>({"ReduceSum", "Shape"});
constexpr auto kLinear = std::to_array<std::string_view>(
    {"Add", "Cast", "Gather", "Reshape", "Squeeze", "Sub", "Unsqueeze"});

bool IsAmong(std::span<const std::string_view> stems, const Op& op) {
  return std::ranges::count(stems, StemOf(op.name)) > 0;
}

void Allow(bool condition) {
  if (!condition) throw UnsupportedError("this op cannot be compiled for a cache of any length");
}

}  // namespace

GrowingValues::GrowingValues(const Function& function, Growth growth) : growth_(std::move(growth)) {
  for (const size_t i : growth_.caches) kinds_[function.body.arguments[i]] = Kind::kCache;
  for (const size_t i : growth_.masks) kinds_[function.body.arguments[i]] = Kind::kMask;
}

GrowingValues::Kind GrowingValues::KindOf(ValueId id) const {
  return kinds_.contains(id) ? kinds_.at(id) : Kind::kFixed;
}

bool GrowingValues::AreReadBy(const Op& op) const {
  Allow(op.regions.empty() && op.kind != OpKind::kCall);
  const bool reads =
      std::ranges::any_of(op.operands, [&](ValueId id) { return kinds_.contains(id); });
  Allow(!reads || op.kind == OpKind::kPack ||
        (op.kind == OpKind::kOperator && !op.results.empty() && !WritesInPlace(op.name)));
  return reads;
}

void GrowingValues::Pack(const Op& op) {
  kinds_[op.results[0]] = Kind::kList;
  lists_[op.results[0]] = op.operands;
}

void GrowingValues::CheckResults(const std::vector<ValueId>& results) const {
  for (const ValueId id : results) Allow(KindOf(id) == Kind::kFixed || KindOf(id) == Kind::kTensor);
}

Traced GrowingValues::Lower(Graph& graph, const Op& op, Values operands, const Lowering& usual) {
  if (op.name == "onnx.com.microsoft.GroupQueryAttention")
    return AttendInGroups(graph, op, std::move(operands), usual);
  if (op.name.starts_with("onnx.")) return Count(graph, op, std::move(operands), usual);
  Allow(op.name.starts_with("aten.") && op.results.size() == 1 && growth_.masks.empty());
  const auto is = [&](size_t i, Kind kind) { return KindOf(op.operands.at(i)) == kind; };
  const auto note = [&](Kind kind, Traced result) {
    if (kind != Kind::kFixed) kinds_[op.results[0]] = kind;
    return result;
  };
  if (op.name == "aten.cat") return note(Kind::kTensor, Extend(graph, op, operands));
  if (op.name == "aten.size.int" || op.name == "aten.sym_size.int" || op.name == "aten.add.int") {
    const Traced number = usual(operands);
    Allow(op.name == "aten.add.int" ? growth_.Grows(number.ToInt()) : is(1, Kind::kFixed));
    return note(growth_.Grows(number.ToInt()) ? Kind::kNumber : Kind::kFixed, number);
  }
  if (op.name == "aten.add.Scalar" && is(0, Kind::kFixed) && is(2, Kind::kFixed)) {
    // Positions.
    Allow(operands[0].As<TracedTensor>().dtype() == DType::kI64);
    const auto beyond = static_cast<double>(operands[1].ToInt() - growth_.capacity);
    operands[1] = TracedTensor(graph.Map("add", {graph.length, graph.Scalar(DType::kI64, beyond)}));
    return usual(operands);
  }
  const Traced result = usual(operands);
  Allow(result.Is<TracedTensor>());
  const Shape& shape = result.As<TracedTensor>().shape();
  if (StemOf(op.name) == "arange") {
    const size_t end = op.name == "aten.arange" ? 0 : 1;
    Allow(is(end, Kind::kNumber) && shape == Shape{operands[end].ToInt()} &&
          (end == 0 || (operands[0].IsNumber() && operands[0].ToDouble() == 0)) &&
          (op.name != "aten.arange.start_step" || operands[2].ToDouble() == 1));
  } else {
    CheckAlongAxis(op, operands, result);
  }
  return note(growth_.GrowingAxes(shape) > 0 ? Kind::kTensor : Kind::kFixed, result);
}

Traced GrowingValues::Extend(Graph& graph, const Op& op, const Values& operands) const {
  Allow(lists_.contains(op.operands[0]) && KindOf(op.operands[1]) == Kind::kFixed);
  const std::vector<ValueId>& parts = lists_.at(op.operands[0]);
  Allow(parts.size() == 2 && KindOf(parts[0]) == Kind::kCache && KindOf(parts[1]) == Kind::kFixed);
  const auto part = [&](size_t i) {
    return operands[0].As<TracedList>()->at(i).As<TracedTensor>().Read(graph);
  };
  const View cache = part(0);
  const int64_t axis = operands[1].ToInt();
  Allow(axis == -2 || axis == std::ssize(cache.shape()) - 2);
  return TracedTensor(AppendToCache(graph, cache, part(1)));
}

Traced GrowingValues::Count(Graph& graph, const Op& op, Values operands, const Lowering& usual) {
  const bool is_mask = KindOf(op.operands[0]) == Kind::kMask;
  Allow(is_mask ? IsAmong(kCounting, op)
                : counts_.contains(op.operands[0]) && IsAmong(kLinear, op));
  const TracedTensor first = operands[0].As<TracedTensor>();
  std::array<Tensor, 2> count;
  for (int64_t more = 0; Tensor& value : count) {
    Shape shape = first.shape();
    if (is_mask) shape.back() += more;
    operands[0] = TracedTensor(graph.Constant(is_mask ? Tensor::Full(first.dtype(), shape, 1)
                                                      : counts_.at(op.operands[0])[more]));
    // It is no constant if another operand depends on an input.
    value = Evaluate(graph, usual(operands).As<TracedTensor>().Read(graph)).value_or(Tensor());
    Allow(value.defined() && (value.dtype() == DType::kI32 || value.dtype() == DType::kI64));
    ++more;
  }
  Allow(count[0].shape() == count[1].shape());
  kinds_[op.results[0]] = Kind::kCount;
  counts_[op.results[0]] = count;
  const Formula full(graph, graph.Cast(graph.Constant(count[0]), DType::kI64));
  const Formula slope = full.With(graph.Constant(count[1])) - full;
  const Formula beyond = full.With(graph.length) - static_cast<double>(growth_.capacity);
  return TracedTensor((full + slope * beyond).As(count[0].dtype()));
}

// The op sees its counts as they are at the capacity, and takes the length in their place.
Traced GrowingValues::AttendInGroups(Graph& graph, const Op& op, Values operands,
                                     const Lowering& usual) {
  const auto keys = static_cast<double>(growth_.capacity + growth_.step);
  const std::map<std::string, double> counts = {{"seqlens_k", keys - 1},
                                                {"total_sequence_length", keys}};
  Allow(op.results.size() == 3);
  for (size_t i = 0; const std::string& name : op.operand_names) {
    const ValueId id = op.operands[i];
    if (counts.contains(name)) {
      Allow(KindOf(id) == Kind::kCount);
      const auto& [full, more] = counts_.at(id);
      Allow(full.size() == 1 && full.At(0) == counts.at(name) && more.At(0) == full.At(0) + 1);
      operands[i] = TracedTensor(graph.Constant(full));
    } else {
      Allow(KindOf(id) == (name.starts_with("past_") ? Kind::kCache : Kind::kFixed));
    }
    ++i;
  }
  kinds_[op.results[1]] = kinds_[op.results[2]] = Kind::kTensor;
  return usual(operands);
}

void GrowingValues::CheckAlongAxis(const Op& op, const Values& operands,
                                   const Traced& result) const {
  const auto axis_of = [&](const Shape& shape) {
    return std::ranges::find_if(shape, [&](int64_t size) { return growth_.Grows(size); });
  };
  const Shape& shape = result.As<TracedTensor>().shape();
  const bool attends = IsAmong(kAttending, op);
  const bool reshapes = IsAmong(kReshapes, op);
  Allow(attends ? growth_.GrowingAxes(shape) <= 1
                : (reshapes || IsAmong(kElementwise, op)) && growth_.GrowingAxes(shape) == 1);
  for (size_t i = 0; i < operands.size(); ++i) {
    const Kind kind = KindOf(op.operands[i]);
    const bool is_size =
        reshapes || op.name == "aten.expand" || (op.name == "aten.slice.Tensor" && i == 3);
    Allow(kind == Kind::kFixed || kind == Kind::kTensor || (kind != Kind::kCache && is_size));
    if (kind != Kind::kTensor || attends) continue;
    const Shape& own = operands[i].As<TracedTensor>().shape();
    Allow(*axis_of(own) == *axis_of(shape));
    Allow(!reshapes || ElementCount({own.begin(), axis_of(own)}) ==
                           ElementCount({shape.begin(), axis_of(shape)}));
  }
}

View AppendToCache(Graph& graph, const View& cache, const View& fresh) {
  const Growth growth = graph.growth.value_or(Growth());
  const auto* input = std::get_if<Input>(&graph.nodes[cache.node].op);
  Allow(input != nullptr && growth.caches.contains(input->index) && fresh.dtype == cache.dtype &&
        fresh.shape() == WithLength(cache.shape(), growth.step));
  const size_t argument = input->index;
  Allow(std::ranges::none_of(graph.nodes, [&](const Node& node) {
    const auto* other = std::get_if<Append>(&node.op);
    return other != nullptr && other->argument == argument;
  }));
  return graph.Add(Append{argument}, {fresh, graph.length}, fresh.dtype,
                   WithLength(cache.shape(), growth.capacity + growth.step));
}

}  // namespace difftest::subject
