// TorchScript's ops on numbers, lists and shapes, which older exports are full of.

#include "fuzz/builder.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

constexpr std::string_view kInt = "!torch.int";
constexpr std::string_view kFloat = "!torch.float";
constexpr std::string_view kFlag = "!torch.bool";
constexpr std::string_view kList = "!torch.list<int>";

using Operands = std::function<std::vector<Operand>(Builder&)>;

// An op whose result is of that type, or that has none.
OpRow Row(const std::string& name, const std::string& signature, std::string_view type,
          const Operands& operands) {
  const auto generate = [=](Builder& b) {
    const Ref result = b.Emit(operands(b), type.empty() ? 0 : 1);
    if (!type.empty()) b.result()[result].other_type = type;
    // Something has to be judged once an op that gives no number has run.
    if (type.empty() || type == "!torch.str" || type == "!torch.Device")
      b.Add("aten.neg", {b.Input(b.Data(kF32, {2}))}, kF32, {2});
  };
  return {name, signature, generate, Role::kScalar, 1};
}

int64_t Whole(Builder& b) {
  return b.OneIn(8) ? b.Between(-1'000'000, 1'000'000) : b.Between(-4, 4);
}
int64_t Divisor(Builder& b) { return b.Pick({1, -1, 2, -2, 3, -3, 7}); }

Ints List(Builder& b) {
  Ints list(b.Between(1, 3));
  for (int64_t& item : list) item = b.Between(0, 2);
  return list;
}

Operand Scalar(Builder& b, bool is_real, bool divides = false) {
  const int64_t whole = divides ? Divisor(b) : Whole(b);
  return is_real ? Operand(static_cast<double>(whole) / b.Pick({1.0, 2.0, 3.0})) : whole;
}

void AddBinary(OpTable& ops, const std::string& name, bool compares) {
  for (const std::string overload : {"", ".int", ".float", ".float_int", ".int_float"}) {
    const bool first_is_real = overload.starts_with(".float");
    const bool second_is_real = overload.ends_with("float");
    const bool divides = name == "aten.div";
    const std::string_view number = first_is_real || second_is_real || divides ? kFloat : kInt;
    if (divides && first_is_real != second_is_real) continue;  // TorchScript has no such form.
    ops.push_back(Row(name + overload, "a b", compares ? kFlag : number, [=](Builder& b) {
      return std::vector{Scalar(b, first_is_real), Scalar(b, second_is_real, divides)};
    }));
  }
}

}  // namespace

OpTable AtenScalars() {
  using Values = std::vector<Operand>;
  const Operands tensor = [](Builder& b) { return Values{b.Self({kAny})}; };
  const Operands flags = [](Builder& b) { return Values{b.Flip(), b.Flip()}; };
  const Operands quotient = [](Builder& b) { return Values{Whole(b), Divisor(b)}; };
  const Operands identity = [](Builder& b) { return Values{b.Maybe(1), kNone}; };
  const Operands axis = [](Builder& b) {
    const Ref x = b.Self({kAny, 1});
    return Values{x, b.Axis(b.rank(x))};
  };
  const Operands item = [](Builder& b) {
    const Ints list = List(b);
    return Values{list, b.Axis(std::ssize(list))};
  };
  const Operands whole = [](Builder& b) { return Values{Whole(b)}; };
  const Operands wholes = [](Builder& b) { return Values{Whole(b), Whole(b)}; };
  const Operands element = [](Builder& b) {
    const DType dtype = b.Pick(kNumbersAndBool);
    const Shape shape(b.Between(0, 2), 1);
    const Ref x = b.Input(Fill(dtype, shape, Pattern::kNormal, b.Bits()));
    return Values{IsFloat(dtype) && b.Flip() ? b.Add("aten.sigmoid", {x}, dtype, shape) : x};
  };
  const Operands range = [](Builder& b) { return Values{b.Between(3, 9), b.Maybe(0), b.Maybe(9)}; };
  OpTable ops = {
      Row("aten.Bool.Tensor", "a", kFlag, element),
      Row("aten.Bool.int", "a", kFlag, whole),
      Row("aten.Float.Tensor", "a", kFloat, element),
      Row("aten.Float.int", "a", kFloat, whole),
      Row("aten.Int.Scalar", "a", kInt, [](Builder& b) { return Values{Scalar(b, b.Flip())}; }),
      Row("aten.Int.Tensor", "a", kInt, element),
      Row("aten.Int.bool", "a", kInt, [](Builder& b) { return Values{b.Flip()}; }),
      Row("aten.Int.float", "a", kInt, [](Builder& b) { return Values{Scalar(b, true)}; }),
      Row("aten._assert_async.msg", "self assert_msg", "",
          [](Builder& b) {
            return Values{b.Input(Tensor::Full(b.Pick(kNumbersAndBool), {}, 1)), "it holds"};
          }),
      Row("aten._assert_scalar", "self assert_msg", "",
          [](Builder&) { return Values{true, "it holds"}; }),
      Row("aten._local_scalar_dense", "self", "!torch.number", element),
      Row("aten.device.with_index", "type index", "!torch.Device",
          [](Builder&) { return Values{"cuda", 0}; }),
      Row("aten.item", "self", "!torch.number", element),
      Row("aten.neg.int", "a", kInt, whole),
      Row("aten.sym_constrain_range", "size min? max?", "", range),
      Row("aten.sym_constrain_range_for_size", "size min? max?", "", range),
      Row("aten.sym_is_contiguous", "self memory_format=0", kFlag,
          [](Builder& b) { return Values{b.Self({kAny, 2, 4}), b.Pick({0, 0, 2})}; }),
      Row("aten.sym_numel", "self", kInt, tensor),
      Row("aten.sym_storage_offset", "self", kInt, tensor),
      Row("aten.sym_stride.int", "self dim", kInt,
          [](Builder& b) {
            const Shape shape = {b.Between(2, 5), b.Between(2, 5), b.Between(2, 5)};
            return Values{b.Self({kAny, 1, 5, false, false, shape}), b.Axis(3)};
          }),
      Row("prim.max.int", "a b", kInt, wholes),
      Row("prim.min.int", "a b", kInt, wholes),
      Row("aten.Float.Scalar", "a", kFloat, [](Builder& b) { return Values{Scalar(b, b.Flip())}; }),
      Row("aten.__and__.bool", "a b", kFlag, flags),
      Row("aten.__getitem__.t", "list index", kInt, item),
      Row("aten.__is__", "self obj", kFlag, identity),
      Row("aten.__isnot__", "self obj", kFlag, identity),
      Row("aten.__not__", "self", kFlag, [](Builder& b) { return Values{b.Flip()}; }),
      Row("aten.__or__.bool", "a b", kFlag, flags),
      Row("aten._assert_tensor_metadata", "a size? stride? dtype? device? layout?", "",
          [](Builder& b) {
            const Ref x = b.Self({kAny});
            return Values{x, b.Maybe(b.shape(x)), kNone, b.Maybe(ScalarTypeCode(b.dtype(x)))};
          }),
      Row("aten.append.t", "self el", kList, [](Builder& b) { return Values{List(b), Whole(b)}; }),
      Row("aten.dim", "self", kInt, tensor),
      Row("aten.eq.int_list", "a b", kFlag, [](Builder& b) { return Values{List(b), List(b)}; }),
      Row("aten.floordiv.int", "a b", kInt, quotient),
      Row("aten.format", "self item", "!torch.str",
          [](Builder& b) { return Values{"got {}", Whole(b)}; }),
      Row("aten.len.t", "a", kInt, [](Builder& b) { return Values{List(b)}; }),
      Row("aten.numel", "self", kInt, tensor),
      Row("aten.remainder.int", "a b", kInt, quotient),
      Row("aten.size", "self", kList, [](Builder& b) { return Values{b.Self({kAny, 1})}; }),
      Row("aten.size.int", "self dim", kInt, axis),
      Row("aten.sym_size.int", "self dim", kInt, axis),
      Row("prim.RaiseException", "msg cls?", "",
          [](Builder&) { return Values{"raised by the model"}; }),
      Row("prim.TupleIndex", "tuple index", kInt, item),
      Row("prim.device", "a", "!torch.Device", tensor),
      Row("runtime.assert", "condition message", "",
          [](Builder&) { return Values{true, "it holds"}; }),
  };
  for (const std::string name : {"add", "sub", "mul", "div"}) AddBinary(ops, "aten." + name, false);
  for (const std::string name : {"eq", "ne", "lt", "le", "gt", "ge"})
    AddBinary(ops, "aten." + name, true);
  return ops;
}

}  // namespace difftest::fuzz
