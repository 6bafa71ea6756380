// Ops on numbers, lists, strings and shapes, with Python's meaning. They run while tracing, and
// leave nothing in the graph.

#include <functional>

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

Traced Append(const Call& call) {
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

}  // namespace

OpTable ScalarOps() {
  OpTable ops = {
      {"Float.Scalar", [](const Call& call) { return call[0].ToDouble(); }},
      {"__and__.bool", [](const Call& call) { return call.Flag(0) && call.Flag(1); }},
      {"__getitem__.t", Item},
      {"__is__", IsSame},
      {"__isnot__", [](const Call& call) { return !IsSame(call); }},
      {"__not__", [](const Call& call) { return !call.Flag(0); }},
      {"__or__.bool", [](const Call& call) { return call.Flag(0) || call.Flag(1); }},
      // It restates types that the exporter checked, and that the reference checks again.
      {"_assert_tensor_metadata", [](const Call& /*call*/) { return Traced(); }},
      {"append.t", Append},
      {"dim", [](const Call& call) { return std::ssize(call.Self().shape()); }},
      {"eq.int_list", [](const Call& call) { return call.Ints(0) == call.Ints(1); }},
      {"floordiv.int", [](const Call& call) { return DivideDown(call).first; }},
      {"format", FillIn},
      {"len.t", [](const Call& call) { return std::ssize(*call[0].As<TracedList>()); }},
      {"numel", [](const Call& call) { return ElementCount(call.Self().shape()); }},
      {"prim.RaiseException", Raise},
      {"prim.TupleIndex", Item},
      {"prim.device", [](const Call& /*call*/) { return std::string("cpu"); }},
      {"remainder.int", [](const Call& call) { return DivideDown(call).second; }},
      {"runtime.assert", Assert},
      {"size", Size},
      {"size.int", Size},
      {"sym_size.int", Size},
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
