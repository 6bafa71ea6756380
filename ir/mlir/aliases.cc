#include "ir/mlir/aliases.h"

#include <map>
#include <set>

#include "ir/format.h"
#include "ir/op_name.h"

namespace difftest::mlir {
namespace {

using Names = std::map<std::string_view, std::string_view>;

// An alias has the overloads of its op, and their forms that write in place.
std::string_view UsualStem(std::string_view stem) {
  static const Names kAliases = {{"absolute", "abs"},
                                 {"arccos", "acos"},
                                 {"arccosh", "acosh"},
                                 {"arcsin", "asin"},
                                 {"arcsinh", "asinh"},
                                 {"arctan", "atan"},
                                 {"arctan2", "atan2"},
                                 {"arctanh", "atanh"},
                                 {"broadcast_to", "expand"},
                                 {"clip", "clamp"},
                                 {"concat", "cat"},
                                 {"concatenate", "cat"},
                                 {"divide", "div"},
                                 {"fix", "trunc"},
                                 {"ger", "outer"},
                                 {"greater", "gt"},
                                 {"greater_equal", "ge"},
                                 {"less", "lt"},
                                 {"less_equal", "le"},
                                 {"linalg_matmul", "matmul"},
                                 {"moveaxis", "movedim"},
                                 {"multiply", "mul"},
                                 {"negative", "neg"},
                                 {"not_equal", "ne"},
                                 {"row_stack", "vstack"},
                                 {"special_erf", "erf"},
                                 {"special_erfc", "erfc"},
                                 {"special_erfinv", "erfinv"},
                                 {"special_exp2", "exp2"},
                                 {"special_expit", "sigmoid"},
                                 {"special_expm1", "expm1"},
                                 {"special_gammaln", "lgamma"},
                                 {"special_log1p", "log1p"},
                                 {"special_log_softmax", "log_softmax"},
                                 {"special_logit", "logit"},
                                 {"special_logsumexp", "logsumexp"},
                                 {"special_softmax", "softmax"},
                                 {"subtract", "sub"},
                                 {"swapaxes", "transpose"},
                                 {"swapdims", "transpose"},
                                 {"true_divide", "div"},
                                 {"unsafe_chunk", "chunk"},
                                 {"unsafe_split", "split"},
                                 {"unsafe_split_with_sizes", "split_with_sizes"}};
  return kAliases.contains(stem) ? kAliases.at(stem) : stem;
}

// "aten.slice.Tensor" of "aten.slice_copy.Tensor". Any other op stays as it is.
std::string WithoutCopy(std::string op_name) {
  constexpr std::string_view kEnding = "_copy";
  static const std::set<std::string_view> kViews = {
      "alias",     "detach", "diagonal", "expand",           "narrow",  "permute",
      "select",    "slice",  "split",    "split_with_sizes", "squeeze", "t",
      "transpose", "unbind", "unfold",   "unsqueeze",        "view"};
  const std::string_view stem = StemOf(op_name);
  if (op_name.starts_with("aten.") && stem.ends_with(kEnding) &&
      kViews.contains(stem.substr(0, stem.size() - kEnding.size())))
    op_name.erase(op_name.find(kEnding), kEnding.size());
  return op_name;
}

}  // namespace

std::string WithoutAlias(std::string_view op_name) {
  static const Names kOverloads = {
      {"aten.bitwise_left_shift.Tensor", "aten.__lshift__.Tensor"},
      {"aten.bitwise_left_shift.Tensor_Scalar", "aten.__lshift__.Scalar"},
      {"aten.bitwise_right_shift.Tensor", "aten.__rshift__.Tensor"},
      {"aten.bitwise_right_shift.Tensor_Scalar", "aten.__rshift__.Scalar"},
      {"aten.split.sizes", "aten.split_with_sizes"},
      {"prims.sqrt", "aten.sqrt"},
      {"prims.squeeze", "aten.squeeze.dims"},
      {"prims.view_of", "aten.alias"}};
  if (kOverloads.contains(op_name)) return std::string(kOverloads.at(op_name));
  if (!op_name.starts_with("aten.")) return std::string(op_name);
  std::string_view stem = StemOf(op_name);
  stem.remove_suffix(stem.ends_with('_') ? 1 : 0);
  const std::string_view rest = op_name.substr(std::string_view("aten.").size() + stem.size());
  return Format("aten.{}{}", UsualStem(stem), rest);
}

void ReadCopiesAsViews(Program& program) {
  const auto reads_a_value = [](const Function& function, const Op& op) {
    return op.kind == OpKind::kOperator && !op.operands.empty() &&
           !function.values[op.operands[0]].type.is_mutable;
  };
  // The FX importer writes to value tensors too, if the graph was not made functional.
  bool writes_a_value = false;
  for (const Function& function : program.functions) {
    ForEachOp(function, [&](const Function&, const Op& op) {
      writes_a_value |= (reads_a_value(function, op) && WritesInPlace(op.name)) ||
                        op.name.ends_with(".out") || op.name.ends_with("_out");
    });
  }
  if (writes_a_value) return;
  for (Function& function : program.functions) {
    for (Op& op : function.body.ops) {
      if (reads_a_value(function, op)) op.name = WithoutCopy(op.name);
    }
  }
}

}  // namespace difftest::mlir
