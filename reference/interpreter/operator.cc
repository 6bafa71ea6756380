#include "reference/interpreter/operator.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/jit/runtime/operator.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <set>

#include "ir/error.h"
#include "ir/format.h"
#include "reference/interpreter/tensors.h"
#include "reference/reference.h"
#include "reference/traits.h"

namespace difftest::reference {
namespace {

using c10::IValue;
using c10::TypeKind;

// "aten.add.Tensor" is aten::add with the overload Tensor.
c10::OperatorName Split(std::string name) {
  name.replace(name.find('.'), 1, "::");
  const size_t dot = name.find('.');
  return {name.substr(0, dot), dot == std::string::npos ? "" : name.substr(dot + 1)};
}

// LibTorch's own f16 convolution is 400 times slower than f32, and the precision of these kernels'
// intermediates in f16 and bf16 depends on the CPU. So they are computed in f32, and rounded once.
bool IsWidened(const std::string& name) {
  constexpr auto kStems = std::to_array<std::string_view>(
      {"_convolution", "addmm", "avg_pool", "baddbmm", "bmm", "conv", "dot", "einsum", "gru",
       "linear", "lstm", "matmul", "mm", "mv", "rnn_", "upsample_bi", "upsample_linear",
       "upsample_tri"});
  return std::ranges::any_of(kStems, [&](std::string_view stem) {
    return name.starts_with(Format("aten::{}", stem)) && name.find("backward") == std::string::npos;
  });
}

void Convert(IValue& value, at::ScalarType dtype) {
  if (value.isTensor() && value.toTensor().defined()) value = value.toTensor().to(dtype);
  if (!value.isTensorList()) return;
  std::vector<at::Tensor> tensors = value.toTensorVector();
  for (at::Tensor& x : tensors) x = x.to(dtype);
  value = tensors;
}

void CallWidened(const c10::OperatorHandle& op, Stack& stack) {
  std::set<at::ScalarType> dtypes;
  for (const IValue& x : stack)
    ForEachTensor(x, [&](const at::Tensor& y) { dtypes.insert(y.scalar_type()); });
  if (dtypes.size() != 1 || !c10::isReducedFloatingType(*dtypes.begin()) ||
      op.schema().is_mutable())
    return op.callBoxed(stack);
  for (IValue& argument : stack) Convert(argument, at::kFloat);
  op.callBoxed(stack);
  for (IValue& result : stack) Convert(result, *dtypes.begin());
}

// LibTorch lacks most of its float8 kernels on a CPU. Those run in f32, which holds every code.
void CallOnAnyFloat(const c10::OperatorHandle& op, Stack& stack) {
  const auto is_float8 = [](const IValue& x) {
    return x.isTensor() && c10::isFloat8Type(x.toTensor().scalar_type());
  };
  if (stack.empty() || !is_float8(stack[0])) return op.callBoxed(stack);
  const Stack operands = stack;
  try {
    op.callBoxed(stack);
  } catch (const c10::NotImplementedError&) {
    const at::Tensor& self = operands[0].toTensor();
    stack = operands;
    for (IValue& operand : stack) {
      if (is_float8(operand)) Convert(operand, at::kFloat);
    }
    op.callBoxed(stack);
    if (stack[0].isTensor() && stack[0].toTensor().is_floating_point())
      stack[0] = op.schema().is_mutable() ? self.copy_(stack[0].toTensor())
                                          : stack[0].toTensor().to(self.dtype());
  }
}

// So that a run does not depend on what the memory held.
void CallAndClear(const c10::OperatorHandle& op, Stack& stack) {
  op.callBoxed(stack);
  WholeStorage(stack[0].toTensor()).zero_();
}

std::optional<Operator> Look(std::string name) {
  // Ops of torch's Python side, and ones that skip a check or have no memory, whose ATen namesakes
  // take the same operands.
  static const std::map<std::string, std::string> kNamesakes = {
      {"prims.convert_element_type", "aten._to_copy"},
      {"prims.collapse", "aten.flatten.using_ints"},
      {"aten._unsafe_view", "aten.reshape"},
      {"aten._efficientzerotensor", "aten.zeros"}};
  // A model is data: it gets no files, and no way to point a tensor at other memory.
  static const std::set<std::string> kForbidden = {
      "aten::from_file",  "aten::save",   "aten::set_",  "aten::set_data",      "aten::resize_",
      "aten::resize_as_", "aten::_print", "prim::Print", "aten::_reshape_alias"};
  if (kNamesakes.contains(name)) name = kNamesakes.at(name);
  if (!name.starts_with("aten.") && !name.starts_with("prim.")) return std::nullopt;
  const c10::OperatorName qualified = Split(name);
  if (kForbidden.contains(qualified.name)) return std::nullopt;

  if (const auto handle = c10::Dispatcher::singleton().findSchema(qualified)) {
    return Operator(name, handle->schema(),
                    [op = *handle, is_widened = IsWidened(qualified.name),
                     is_empty = HasTrait(name, Trait::kAllocates)](Stack& stack) {
                      if (is_empty) return CallAndClear(op, stack);
                      is_widened ? CallWidened(op, stack) : CallOnAnyFloat(op, stack);
                    });
  }
  const std::shared_ptr<torch::jit::Operator> script = torch::jit::findOperatorFor(qualified);
  if (!script || !script->hasOperation()) return std::nullopt;
  return Operator(name, script->schema(), [script](Stack& stack) {
    if (script->schema().is_vararg()) stack.emplace_back(std::ssize(stack));
    script->getOperation()(stack);
  });
}

bool IsNumber(const IValue& value) { return value.isInt() || value.isDouble() || value.isBool(); }

// Converts `value` in place, and says whether it is now of that type.
bool Coerce(IValue& value, const c10::Type& type);

bool CoerceList(IValue& value, const c10::TypePtr& element) {
  if (!value.isList()) return false;
  if (element->hasFreeVariables()) return true;  // The op may change the list itself.
  const c10::impl::GenericList list(element);
  for (IValue item : value.toListRef()) {
    if (!Coerce(item, *element)) return false;
    list.push_back(std::move(item));
  }
  value = list;
  return true;
}

bool Coerce(IValue& value, const c10::Type& type) {
  switch (type.kind()) {
    case TypeKind::OptionalType:
      return value.isNone() || Coerce(value, *type.containedType(0));
    case TypeKind::ListType:
      return CoerceList(value, type.containedType(0));
    case TypeKind::TensorType:
      if (IsNumber(value)) value = at::native::wrapped_scalar_tensor(value.toScalar());
      return value.isTensor();
    case TypeKind::IntType:
    case TypeKind::SymIntType:
      if (value.isBool()) value = int64_t{value.toBool()};
      return value.isInt();
    case TypeKind::FloatType:
      if (value.isInt()) value = static_cast<double>(value.toInt());
      return value.isDouble();
    case TypeKind::BoolType:
      if (value.isInt()) value = value.toInt() != 0;
      return value.isBool();
    case TypeKind::NumberType:
      return IsNumber(value);
    case TypeKind::StringType:
      return value.isString();
    case TypeKind::DeviceObjType:
      value = c10::Device(at::kCPU);
      return true;
    default:
      return true;
  }
}

}  // namespace

Operator::Operator(std::string name, const c10::FunctionSchema& schema, Kernel kernel)
    : plain_name_(std::move(name)),
      schema_(&schema),
      kernel_(std::move(kernel)),
      preconditions_(PreconditionsOf(schema)) {
  for (size_t i = 0; i < schema.arguments().size(); ++i) {
    const c10::Argument& argument = schema.arguments()[i];
    if (argument.alias_info() != nullptr && argument.alias_info()->isWrite()) written_.push_back(i);
    if (argument.name() == "running_mean" || argument.name() == "running_var")
      statistics_.push_back(i);
    if (argument.name() == "training" || argument.name() == "use_input_stats") training_ = i;
  }
  if (!written_.empty() && schema.name().ends_with('_'))
    plain_name_.erase(schema.name().size() - 2, 1);
}

const Operator* Operator::Find(std::string_view op_name) {
  static std::mutex mutex;
  static std::map<std::string, std::optional<Operator>, std::less<>> known;
  const std::scoped_lock lock(mutex);
  auto found = known.find(op_name);
  if (found == known.end()) found = known.emplace(op_name, Look(std::string(op_name))).first;
  return found->second ? &*found->second : nullptr;
}

void Operator::Box(Stack& stack) const {
  const std::vector<c10::Argument>& arguments = schema_->arguments();
  if (stack.size() > arguments.size() && !schema_->is_vararg()) {
    throw InputError(
        Format("it takes at most {} operands, not {}", arguments.size(), stack.size()));
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const c10::Argument& argument = arguments[i];
    if (i == stack.size()) {
      if (!argument.default_value())
        throw InputError(Format("its operand '{}' is missing", argument.name()));
      stack.push_back(*argument.default_value());
    } else if (argument.name() == "output_padding" && stack[i].isList() &&
               stack[i].toListRef().empty()) {
      stack[i] = std::vector<int64_t>{0};  // torch-mlir used to write [], which LibTorch rejects.
    } else if (stack[i].isInt() && argument.N() && argument.type()->kind() == TypeKind::ListType) {
      stack[i] = std::vector(*argument.N(), stack[i].toInt());
    } else if ((i == 0 && argument.type()->kind() == TypeKind::TensorType &&
                !stack[i].isTensor()) ||
               !Coerce(stack[i], *argument.type())) {
      throw InputError(Format("its operand '{}' must be {}, not {}", argument.name(),
                              argument.type()->str(), stack[i].tagKind()));
    }
  }
}

void Operator::Call(Stack& stack) const {
  for (const Precondition& check : preconditions_) check(stack);
  for (const size_t i : written_) ForEachTensor(stack[i], PrepareToWrite);
  if (training_ && stack[*training_].isBool() && stack[*training_].toBool()) {
    for (const size_t i : statistics_) ForEachTensor(stack[i], PrepareToWrite);
  }
  kernel_(stack);
}

std::vector<CoreOp> CoreOps() {
  std::vector<CoreOp> ops;
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    const auto handle = c10::Dispatcher::singleton().findSchema(name);
    if (!handle || !handle->hasTag(at::Tag::core) || !name.name.starts_with("aten::")) continue;
    CoreOp& op =
        ops.emplace_back(Format("aten.{}{}{}", name.name.substr(name.name.rfind(':') + 1),
                                name.overload_name.empty() ? "" : ".", name.overload_name));
    if (op.name.ends_with("_backward")) op.left_out_as = "backward";
    // Dropout is tagged as random too, which it is not in inference.
    if (handle->hasTag(at::Tag::nondeterministic_seeded) &&
        op.name.find("dropout") == std::string::npos)
      op.left_out_as = "random";
  }
  std::ranges::sort(ops, {}, &CoreOp::name);
  return ops;
}

void ForEachLeaf(const IValue& value, const std::function<void(const IValue&)>& visit, int depth) {
  constexpr int kMaxDepth = 64;
  if (depth == kMaxDepth) throw InputError("a list holds itself");
  if (value.isList()) {
    for (const IValue& item : value.toListRef()) ForEachLeaf(item, visit, depth + 1);
  } else if (value.isTuple()) {
    for (const IValue& item : value.toTupleRef().elements()) ForEachLeaf(item, visit, depth + 1);
  } else {
    visit(value);
  }
}

void ForEachTensor(const IValue& value, const std::function<void(const at::Tensor&)>& visit) {
  ForEachLeaf(value, [&](const IValue& leaf) {
    if (leaf.isTensor() && leaf.toTensor().defined()) visit(leaf.toTensor());
  });
}

}  // namespace difftest::reference
