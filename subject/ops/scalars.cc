// Ops on numbers, lists, strings and shapes, with Python's meaning. They run while tracing, and
// leave nothing in the graph.

#include <algorithm>
#include <functional>
#include <utility>

#include "ir/format.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// Integers are computed without a sign, so that they wrap.
template <typename Operation>
Traced Arithmetic(const Call& call) {
  if (call[0].Is<double>() || call[1].Is<double>())
    return Operation()(call[0].ToDouble(), call[1].ToDouble());
  return static_cast<int64_t>(
      Operation()(static_cast<uint64_t>(call[0].ToInt()), static_cast<uint64_t>(call[1].ToInt())));
}

template <typename Relation>
Traced Compare(const Call& call) {
  if (call[0].Is<double>() || call[1].Is<double>())
    return Relation()(call[0].ToDouble(), call[1].ToDouble());
  return Relation()(call[0].ToInt(), call[1].ToInt());
}

Traced Divide(const Call& call) { return call[0].ToDouble() / call[1].ToDouble(); }

// The quotient rounded down, and the remainder that goes with it.
std::pair<int64_t, int64_t> DivideDown(const Call& call) {
  const int64_t a = call[0].ToInt();
  const int64_t b = call[1].ToInt();
  Require(b != 0, "division by zero");
  if (b == -1) return {static_cast<int64_t>(-static_cast<uint64_t>(a)), 0};
  const bool rounds_up = a % b != 0 && (a < 0) != (b < 0);
  return rounds_up ? std::pair(a / b - 1, a % b + b) : std::pair(a / b, a % b);
}

Traced Size(const Call& call) {
  const Shape& shape = call.Self().shape();
  if (call.Has(1)) return shape[call.Axis(1, shape.size())];
  return Traced::List({shape.begin(), shape.end()});
}

Traced Item(const Call& call) {
  const std::vector<Traced>& items = *call[0].As<TracedList>();
  return items[call.Axis(1, items.size())];
}

Traced AppendItem(const Call& call) {
  call[0].As<TracedList>()->push_back(call[1]);
  return call[0];
}

bool IsSame(const Call& call) {
  if (call.Has(0) && call.Has(1))
    throw UnsupportedError("the engine tests identity with None only");
  return call.Has(0) == call.Has(1);
}

Traced FillIn(const Call& call) {
  std::string text = call[0].As<std::string>();
  for (size_t i = 1, at = 0; (at = text.find("{}", at)) != std::string::npos; ++i) {
    std::string item = "...";  // It only ever ends up in a message.
    if (call[i].IsNumber()) item = Format("{}", call[i].ToDouble());
    if (call[i].Is<std::string>()) item = call[i].As<std::string>();
    text.replace(at, 2, item);
    at += item.size();
  }
  return text;
}

Traced Raise(const Call& call) { throw InputError(call[0].As<std::string>()); }

Traced Assert(const Call& call) {
  Require(call.Flag(0), std::get<std::string>(call.op().constant));
  return {};
}

// A number, or the one element of a tensor.
Traced NumberIn(const Call& call) {
  if (call[0].IsNumber()) return call[0];
  Require(call.Self().alias().size() == 1, "the tensor does not have just one element");
  const DType dtype = call.Self().dtype();
  const Tensor x = call.ElementsOf(call.ReadAs(0, IsFloat(dtype) ? dtype : DType::kI64));
  if (IsFloat(dtype)) return x.At(0);
  return dtype == DType::kBool ? Traced(x.At(0) != 0) : Traced(*x.data<int64_t>());
}

Traced AsInt(const Call& call) {
  return *ScalarTensor(NumberIn(call), DType::kI64).data<int64_t>();
}
Traced AsFloat(const Call& call) { return NumberIn(call).ToDouble(); }
Traced AsBool(const Call& call) { return NumberIn(call).ToDouble() != 0; }

Traced AssertWithMessage(const Call& call) {
  Require(NumberIn(call).ToDouble() != 0, call.Text(1, "an assertion fails"));
  return {};
}

// (size, min, max)
Traced AssertInRange(const Call& call) {
  const int64_t size = call.Int(0, 0);
  Require(size >= call.Int(1, size) && size <= call.Int(2, size), "a size is outside its range");
  return {};
}

Traced Stride(const Call& call) {
  return call.Self().alias().strides[call.Axis(1, call.Self().rank())];
}

Traced IsContiguous(const Call& call) {
  const Layout& x = call.Self().alias();
  const int64_t format = call.Int(1, 0);
  if (format < 2) return x.IsDense();
  if (std::cmp_not_equal(x.rank(), format + 2)) return false;
  // In these formats PyTorch goes by the strides even if there are no elements.
  const Layout last = x.Permute(ChannelsLastOrder(x.rank()));
  int64_t expected = 1;
  for (size_t axis = last.rank(); axis-- > 0; expected *= last.shape[axis]) {
    if (last.shape[axis] != 1 && last.strides[axis] != expected) return false;
  }
  return true;
}

Traced Count(const Call& call) { return call.Self().alias().size(); }
Traced Device(const Call& /*call*/) { return std::string("cpu"); }

}  // namespace

OpTable ScalarOps() {
  OpTable ops = {
      {"Bool.Tensor", AsBool},
      {"Bool.int", AsBool},
      {"Float.Scalar", AsFloat},
      {"Float.Tensor", AsFloat},
      {"Float.int", AsFloat},
      {"Int.Scalar", AsInt},
      {"Int.Tensor", AsInt},
      {"Int.bool", AsInt},
      {"Int.float", AsInt},
      {"__and__.bool", [](const Call& call) { return call.Flag(0) && call.Flag(1); }},
      {"__getitem__.t", Item},
      {"__is__", IsSame},
      {"__isnot__", [](const Call& call) { return !IsSame(call); }},
      {"__not__", [](const Call& call) { return !call.Flag(0); }},
      {"__or__.bool", [](const Call& call) { return call.Flag(0) || call.Flag(1); }},
      {"_assert_async.msg", AssertWithMessage},
      {"_assert_scalar", AssertWithMessage},
      // It restates types that the exporter checked, and that the reference checks again.
      {"_assert_tensor_metadata", [](const Call& /*call*/) { return Traced(); }},
      {"_local_scalar_dense", NumberIn},
      {"append.t", AppendItem},
      {"device.with_index", Device},
      {"dim", [](const Call& call) { return std::ssize(call.Self().shape()); }},
      {"eq.int_list", [](const Call& call) { return call.Ints(0) == call.Ints(1); }},
      {"floordiv.int", [](const Call& call) { return DivideDown(call).first; }},
      {"format", FillIn},
      {"item", NumberIn},
      {"len.t", [](const Call& call) { return std::ssize(*call[0].As<TracedList>()); }},
      {"neg.int",
       [](const Call& call) {
         return static_cast<int64_t>(-static_cast<uint64_t>(call.Int(0, 0)));
       }},
      {"numel", Count},
      {"prim.RaiseException", Raise},
      {"prim.TupleIndex", Item},
      {"prim.device", Device},
      {"prim.max.int", [](const Call& call) { return std::max(call.Int(0, 0), call.Int(1, 0)); }},
      {"prim.min.int", [](const Call& call) { return std::min(call.Int(0, 0), call.Int(1, 0)); }},
      {"remainder.int", [](const Call& call) { return DivideDown(call).second; }},
      {"runtime.assert", Assert},
      {"size", Size},
      {"size.int", Size},
      {"sym_constrain_range", AssertInRange},
      {"sym_constrain_range_for_size", AssertInRange},
      {"sym_is_contiguous", IsContiguous},
      {"sym_numel", Count},
      {"sym_size.int", Size},
      {"sym_storage_offset", [](const Call& call) { return call.Self().alias().offset; }},
      {"sym_stride.int", Stride},
  };
  const OpTable on_two_numbers = {
      {"add", Arithmetic<std::plus<>>},       {"sub", Arithmetic<std::minus<>>},
      {"mul", Arithmetic<std::multiplies<>>}, {"div", Divide},
      {"eq", Compare<std::equal_to<>>},       {"ne", Compare<std::not_equal_to<>>},
      {"lt", Compare<std::less<>>},           {"le", Compare<std::less_equal<>>},
      {"gt", Compare<std::greater<>>},        {"ge", Compare<std::greater_equal<>>},
  };
  for (const auto& [name, lowering] : on_two_numbers) {
    for (const char* overload : {"", ".int", ".float", ".float_int", ".int_float"}) {
      ops.emplace_back(name + overload, lowering);
    }
  }
  return ops;
}

}  // namespace difftest::subject
