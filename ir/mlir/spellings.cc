#include "ir/mlir/spellings.h"

#include <map>
#include <set>
#include <unordered_map>

#include "ir/mlir/aliases.h"

namespace difftest::mlir {
namespace {

std::unordered_map<std::string_view, Form> MakeForms() {
  const std::map<Form, std::vector<std::string_view>> spellings = {
      {Form::kForeign, {"torch.prim.DictConstruct", "torch.prim.CreateObject"}},
      {Form::kNamedOperator, {"torch.operator"}},
      {Form::kModule, {"module", "builtin.module"}},
      {Form::kFunction, {"func", "func.func", "builtin.func", "util.func"}},
      {Form::kGlobal, {"util.global"}},
      {Form::kClass, {"torch.class_type"}},
      {Form::kClassMember, {"torch.attr", "torch.method"}},
      {Form::kObject, {"torch.nn_module"}},
      {Form::kObjectSlot, {"torch.slot"}},
      {Form::kGlobalSlot, {"torch.global_slot"}},
      {Form::kSlotInitializer, {"torch.global_slot.module_initializer"}},
      {Form::kInitializeSlots, {"torch.initialize.global_slots"}},
      {Form::kTypedConstant,
       {"constant", "std.constant", "arith.constant", "func.constant", "flow.tensor.constant"}},
      {Form::kBool, {"torch.constant.bool", "basicpy.bool_constant"}},
      {Form::kInt, {"torch.constant.int"}},
      {Form::kFloat, {"torch.constant.float"}},
      {Form::kNumber, {"torch.constant.number"}},
      {Form::kString, {"torch.constant.str", "torch.constant.device", "basicpy.bytes_constant"}},
      {Form::kNone, {"torch.constant.none", "basicpy.singleton", "torch.prim.Uninitialized"}},
      {Form::kLiteral, {"torch.vtensor.literal", "torch.tensor.literal"}},
      {Form::kPack,
       {"torch.prim.ListConstruct", "torch.prim.TupleConstruct", "basicpy.build_list",
        "basicpy.build_tuple"}},
      {Form::kUnpack, {"torch.prim.ListUnpack", "torch.prim.TupleUnpack"}},
      {Form::kAlias,
       {"torch.derefine", "torch.tensor_static_info_cast", "torch.prim.unchecked_cast",
        "torch_c.from_builtin_tensor", "torch_c.to_builtin_tensor", "torch.from_builtin_tensor",
        "torch.to_builtin_tensor", "tensor.cast", "numpy.static_info_cast",
        "numpy.tensor_static_info_cast", "basicpy.bool_cast"}},
      {Form::kCopy,
       {"torch.copy.to_tensor", "torch.copy.to_vtensor", "torch.copy.tensor",
        "numpy.create_array_from_tensor", "numpy.copy_to_tensor"}},
      {Form::kOverwrite,
       {"torch.overwrite.tensor.contents", "torch.overwrite.tensor", "numpy.overwrite_array"}},
      {Form::kGetGlobal, {"util.global.load", "torch.global_slot.get"}},
      {Form::kSetGlobal, {"util.global.store", "torch.global_slot.set"}},
      {Form::kGetAttr, {"torch.prim.GetAttr"}},
      {Form::kSetAttr, {"torch.prim.SetAttr"}},
      {Form::kShapeHint, {"torch.symbolic_int", "torch.bind_symbolic_shape"}},
      {Form::kIf, {"torch.prim.If"}},
      {Form::kLoop, {"torch.prim.Loop"}},
      {Form::kCalculate, {"torch.shape.calculate", "torch.dtype.calculate"}},
      {Form::kCall, {"call", "std.call", "func.call", "util.call"}},
      {Form::kCallMethod, {"torch.prim.CallMethod"}},
      {Form::kCallIndirect, {"call_indirect", "std.call_indirect", "func.call_indirect"}},
      {Form::kYield,
       {"return", "std.return", "func.return", "util.return", "torch.prim.If.yield",
        "torch.prim.Loop.condition", "torch.global_slot.init", "torch.shape.calculate.yield",
        "torch.dtype.calculate.yield", "torch.operator_terminator"}},
  };
  std::unordered_map<std::string_view, Form> forms;
  for (const auto& [form, names] : spellings) {
    for (const std::string_view name : names) forms[name] = form;
  }
  return forms;
}

}  // namespace

Form FormOf(std::string_view op_name) {
  static const auto kForms = MakeForms();
  if (const auto found = kForms.find(op_name); found != kForms.end()) return found->second;
  return op_name.starts_with("torch.") || op_name.starts_with("aten.") ? Form::kOperator
                                                                       : Form::kForeign;
}

std::string OperatorName(std::string_view op_name, const std::vector<const Type*>& operands) {
  static const std::map<std::string_view, std::string_view> kRenamed = {
      {"aten.zero.functional", "aten.zero"},
      {"aten.index.Tensor_hacked_twin", "aten.index.Tensor"},
      {"aten.index_put.hacked_twin", "aten.index_put"},
      {"aten.index_put_.hacked_twin", "aten.index_put_"},
      {"aten._unsafe_index_put.hacked_twin", "aten.index_put"},
      {"aten.dequantize.tensor", "aten.dequantize.self"},
      // These have no overload without a name.
      {"aten.flatten", "aten.flatten.using_ints"},
      {"aten.transpose", "aten.transpose.int"},
      {"aten.log_softmax", "aten.log_softmax.int"},
      {"aten.softmax", "aten.softmax.int"}};
  static const std::set<std::string_view> kTensorOrScalar = {
      "aten.add",  "aten.add_", "aten.sub", "aten.sub_", "aten.mul", "aten.mul_", "aten.div",
      "aten.div_", "aten.eq",   "aten.ne",  "aten.lt",   "aten.le",  "aten.gt",   "aten.ge"};

  for (const std::string_view prefix : {"torch.", "valsem."}) {
    if (op_name.starts_with(prefix)) op_name.remove_prefix(prefix.size());
  }
  if (op_name.ends_with(".default")) op_name.remove_suffix(std::string_view(".default").size());
  std::string name = WithoutAlias(op_name);
  if (kRenamed.contains(name)) return std::string(kRenamed.at(name));
  if (kTensorOrScalar.contains(name) && operands.size() >= 2 && operands[0]->is_tensor())
    name += operands[1]->is_tensor() ? ".Tensor" : ".Scalar";
  return name;
}

}  // namespace difftest::mlir
