#include "reference/interpreter/interpreter.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/stack.h>
#include <c10/core/DefaultDtype.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "ir/format.h"
#include "ir/limits.h"
#include "ir/onnx/types.h"
#include "ir/read.h"
#include "reference/interpreter/results.h"
#include "reference/interpreter/tensors.h"
#include "reference/traits.h"

namespace difftest::reference {
namespace {

using c10::IValue;

constexpr int64_t kLargeWeight = 1 << 16;

void CollectUses(const Op& op, std::vector<ValueId>& uses) {
  uses.insert(uses.end(), op.operands.begin(), op.operands.end());
  for (const Block& region : op.regions) {
    for (const Op& inner : region.ops) CollectUses(inner, uses);
    uses.insert(uses.end(), region.results.begin(), region.results.end());
  }
}

IValue ToArgument(const Type& type, const Tensor& input) {
  const at::Tensor tensor = Borrow(input);
  if (type.kind == Type::Kind::kInt) return tensor.item<int64_t>();
  if (type.kind == Type::Kind::kFloat) return tensor.item<double>();
  if (type.kind == Type::Kind::kBool) return tensor.item<bool>();
  return tensor;
}

IValue Pack(const Type& type, Stack items) {
  if (type.kind == Type::Kind::kTuple) return c10::ivalue::Tuple::create(std::move(items));
  // Boxing gives a list the element type that each operator wants.
  const c10::impl::GenericList list(c10::AnyType::get());
  for (IValue& item : items) list.push_back(std::move(item));
  return list;
}

Stack Unpack(const IValue& packed) {
  if (!packed.isTuple() && !packed.isList()) throw InputError("it needs a list or a tuple");
  return packed.isTuple() ? packed.toTupleRef().elements().vec() : packed.toListRef().vec();
}

void CheckType(const Value& value, const IValue& actual) {
  const auto fail = [&](const std::string& what) {
    throw InputError(
        Format("%{} is declared as {}, but it is {}", value.name, value.type.text, what));
  };
  if (actual.isTensor() && actual.toTensor().defined()) {
    const at::Tensor& tensor = actual.toTensor();
    const Shape shape = tensor.sizes().vec();
    ElementCount(shape);  // A view can be absurd without allocating anything.
    const std::optional<DType> dtype = DTypeOf(tensor);
    if (!value.type.Admits(dtype, shape)) {
      fail(Format("{} {}", ToString(shape),
                  dtype ? Name(*dtype) : c10::toString(tensor.scalar_type())));
    }
  } else if (value.type.is_tensor() && !actual.isNone() && !actual.isTensor()) {
    fail(actual.tagKind());
  }
}

}  // namespace

std::string FirstLine(std::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

IValue ToIValue(const Constant& constant) {
  return std::visit(
      []<typename T>(const T& value) -> IValue {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return {};
        } else {
          return value;
        }
      },
      constant);
}

Interpreter::Interpreter(Job job) : job_(std::move(job)) {
  LimitAllocations();
  for (const Function& function : job_.program->functions) PlanBlock(function, function.body);
}

void Interpreter::PlanBlock(const Function& function, const Block& block) {
  std::set<ValueId> unseen(block.arguments.begin(), block.arguments.end());
  for (const Op& op : block.ops) unseen.insert(op.results.begin(), op.results.end());
  for (const ValueId result : block.results) unseen.erase(result);

  for (const Op& op : block.ops | std::views::reverse) {
    OpPlan& plan = plans_[&op];
    std::vector<ValueId> mentions = op.results;
    CollectUses(op, mentions);
    for (const ValueId id : mentions) {
      if (unseen.erase(id) > 0) plan.last_uses.push_back(id);
    }
    if (op.kind == OpKind::kOperator) {
      // A value tensor has no strides in the source, so any view of it is valid.
      const bool views_a_value = op.name == "aten.view" && !op.operands.empty() &&
                                 !function.values[op.operands[0]].type.is_mutable;
      plan.callee = Operator::Find(views_a_value ? "aten.reshape" : op.name);
      plan.composite = FindComposite(op.name);
      plan.is_random = HasTrait(op.name, Trait::kRandom);
    }
    for (const Block& region : op.regions) PlanBlock(function, region);
  }
}

Outputs Interpreter::Run() {
  const c10::InferenceMode no_autograd;
  const Function& function = *job_.function;
  arguments_.clear();
  for (size_t i = 0; i < job_.inputs.size(); ++i) {
    arguments_.push_back(
        ToArgument(function.values[function.body.arguments.at(i)].type, job_.inputs[i]));
  }
  argument_was_written_.assign(arguments_.size(), false);
  weights_.assign(job_.weights.size(), {});
  slots_.assign(job_.program->slots.size(), {});
  quantized_ = {};
  running_ = nullptr;
  trips_ = 0;
  stand_in_keys_ = {};

  const auto blame = [&](std::string_view cause) {
    return running_ == nullptr ? InputError(job_.program->path, function.location, cause)
                               : ErrorAt(*job_.program, *running_, cause);
  };
  try {
    BeforeRun(arguments_);
    const Stack results = CallFunction(function, arguments_);
    running_ = nullptr;
    Outputs outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      const Value& value = function.values[function.body.results[i]];
      ForEachLeaf(results[i], [&](const IValue& leaf) { AddResult(value, leaf, outputs); });
    }
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (!argument_was_written_[i]) continue;
      AfterRun(Site::Kind::kMutatedInput, i, function.values[function.body.arguments[i]],
               arguments_[i].toTensor());
      outputs.mutated_inputs[i] = Export(arguments_[i].toTensor());
    }
    return outputs;
  } catch (const UnsupportedError& error) {
    throw UnsupportedError(error.what(), running_);
  } catch (const c10::NotImplementedError& error) {
    throw UnsupportedError("LibTorch: " + FirstLine(error.what_without_backtrace()), running_);
  } catch (const c10::Error& error) {
    throw blame(FirstLine(error.what_without_backtrace()));
  } catch (const std::bad_alloc&) {
    throw blame("out of memory");
  } catch (const std::exception& error) {
    throw blame(FirstLine(error.what()));
  }
}

void Interpreter::AddResult(const Value& value, const IValue& result, Outputs& outputs) {
  if (result.isScalar() || (result.isTensor() && result.toTensor().defined())) {
    const at::Tensor tensor =
        result.isTensor() ? AsReal(result.toTensor()) : c10::scalar_to_tensor(result.toScalar());
    AfterRun(Site::Kind::kResult, outputs.results.size(), value, tensor);
    outputs.results.push_back(Export(tensor));
  }
}

Stack Interpreter::CallFunction(const Function& function, Stack arguments) {
  Frame frame{&function, Stack(function.values.size())};
  return RunBlock(frame, function.body, std::move(arguments));
}

Stack Interpreter::RunBlock(Frame& frame, const Block& block, Stack arguments) {
  Stack stack = std::move(arguments);
  const auto define = [&](const std::vector<ValueId>& ids) {
    if (ids.size() != stack.size())
      throw InputError(Format("it gives {} results, not {}", stack.size(), ids.size()));
    for (size_t i = 0; i < ids.size(); ++i) {
      if (checks_types_) CheckType(frame.function->values[ids[i]], stack[i]);
      frame.values[ids[i]] = std::move(stack[i]);
    }
    stack.clear();
  };
  define(block.arguments);
  for (const Op& op : block.ops) {
    for (const ValueId id : op.operands) stack.push_back(frame.values[id]);
    running_ = &op;
    RunOp(frame, op, stack);
    running_ = &op;
    if (op.results.empty()) stack.clear();
    define(op.results);
    for (const ValueId id : plans_.at(&op).last_uses) frame.values[id] = {};
  }
  for (const ValueId id : block.results) stack.push_back(frame.values[id]);
  return stack;
}

void Interpreter::RunOp(Frame& frame, const Op& op, Stack& stack) {
  switch (op.kind) {
    case OpKind::kOperator:
      return RunOrStandIn(*frame.function, op, stack);
    case OpKind::kConstant:
      stack = {ToIValue(op.constant)};
      return;
    case OpKind::kWeight:
      if (!weights_[op.target].defined()) weights_[op.target] = Borrow(job_.weights[op.target]);
      stack = {weights_[op.target]};
      return;
    case OpKind::kPack:
      stack = {Pack(frame.function->values[op.results[0]].type, std::move(stack))};
      return;
    case OpKind::kUnpack:
      stack = Unpack(stack[0]);
      return;
    case OpKind::kAlias:
    case OpKind::kCopy:
    case OpKind::kOverwrite:
      return RunMove(*frame.function, op, stack);
    case OpKind::kLoad:
      stack = {slots_[op.target]};
      return;
    case OpKind::kStore:
      slots_[op.target] = stack[0];
      return;
    case OpKind::kIf:
      stack = RunBlock(frame, op.regions[stack[0].toBool() ? 0 : 1], {});
      return;
    case OpKind::kLoop:
      return RunLoop(frame, op, stack);
    case OpKind::kCall:
      CountTrip();
      stack = CallFunction(job_.program->functions[op.target], std::move(stack));
      return;
  }
}

// Empty unless there is one for each result that is used.
std::optional<Stack> Interpreter::StandInsFor(const Function& function, const Op& op) {
  if (job_.stand_ins.empty() || op.results.empty()) return std::nullopt;
  Stack values;
  for (const ValueId id : op.results) {
    const auto found = job_.stand_ins.find(stand_in_keys_.Next(function.values[id]));
    const bool is_unused = !values.empty() && std::ranges::count(plans_.at(&op).last_uses, id) > 0;
    if (found == job_.stand_ins.end() && !is_unused) return std::nullopt;
    values.emplace_back(found == job_.stand_ins.end() ? IValue() : Borrow(found->second));
  }
  return values;
}

void Interpreter::RunOrStandIn(const Function& function, const Op& op, Stack& stack) {
  const std::optional<Stack> stand_ins = StandInsFor(function, op);
  why_stood_in_ = plans_.at(&op).is_random ? "it is random" : "";
  if (!stand_ins) return RunOperator(function, op, stack);
  if (why_stood_in_.empty()) {
    try {
      Stack results = stack;
      RunOperator(function, op, results);
      stack = std::move(results);
      return;
    } catch (const UnsupportedError& error) {
      why_stood_in_ = Supports(op.name) ? error.what() : "the reference lacks this op";
    }
  }
  CallOperator(function, op, nullptr, stack, [&](Stack& operands) { operands = *stand_ins; });
}

void Interpreter::RunOperator(const Function& function, const Op& op, Stack& stack) {
  if (op.name == "prim.RaiseException") {
    throw InputError(!stack.empty() && stack[0].isString() ? stack[0].toStringRef()
                                                           : "the model raised an exception");
  }
  if (op.name == "runtime.assert") {
    if (!stack.at(0).toBool()) throw InputError(std::get<std::string>(op.constant));
    return;
  }
  if (std::ranges::any_of(stack,
                          [&](const IValue& x) { return AffineOf(quantized_, x) != nullptr; })) {
    const Composite* composite = FindQuantizedForm(op.name);
    if (composite == nullptr)
      throw UnsupportedError("the reference lacks this op for quantized tensors");
    return RunComposite(function, op, *composite, stack);
  }
  const OpPlan& plan = plans_.at(&op);
  if (plan.composite != nullptr) return RunComposite(function, op, *plan.composite, stack);

  const Operator* callee = plan.callee;
  if (callee == nullptr) throw UnsupportedError("LibTorch lacks this op");
  callee->Box(stack);
  for (const size_t i : callee->written())
    ForEachTensor(stack[i], [&](const at::Tensor& x) { NoteWrite(x); });
  CallOperator(function, op, callee, stack, [&](Stack& arguments) { Apply(*callee, arguments); });
  // Exporters write an op that gives a list of tensors with one result for each.
  if (IsSpread(function, op, stack)) stack = Unpack(stack[0]);
}

Composer::Context Interpreter::ContextFor(const Op* op) {
  return {.op = op,
          .apply = [this](const Operator& callee, Stack& arguments) { Apply(callee, arguments); },
          .default_float = ScalarTypeOf(job_.program->default_float),
          .declared = {},
          .quantized = &quantized_};
}

void Interpreter::RunComposite(const Function& function, const Op& op, const Composite& composite,
                               Stack& stack) {
  // Core ML expands these as it loads a model. What they give, once rounded, is the exact weight.
  const bool is_constant = op.name.starts_with("mil.constexpr_");
  Composer::Context context = ContextFor(&op);
  // The steps of these would take many times a large weight's memory to shadow.
  const auto is_given = [&](const IValue& x) {
    return !x.isTensor() || IsWeight(x.toTensor()) ||
           (!x.toTensor().is_floating_point() &&
            Composer(context, stack).IsHugeTable(x.toTensor()));
  };
  const bool is_large_weight = op.name == "onnx.DequantizeLinear" &&
                               std::ranges::all_of(stack, is_given) && stack.at(0).isTensor() &&
                               stack[0].toTensor().numel() >= kLargeWeight;
  if (is_constant || is_large_weight)
    context.apply = [&](const Operator& callee, Stack& arguments) { Expand(callee, arguments); };
  if (!op.results.empty()) context.declared = function.values[op.results[0]].type.dtype;
  context.onnx_opset = difftest::onnx::OpsetOf(function);
  std::optional<Stack>& constants = plans_.at(&op).constants;
  CallOperator(function, op, nullptr, stack, [&](Stack& operands) {
    operands = constants ? *constants : composite(Composer(context, operands));
    if (is_constant) constants = operands;
    if (is_large_weight) AfterDequantizing(operands[0].toTensor());
  });
}

// Calls count too: a few dozen functions that each call the next twice would never end either.
void Interpreter::CountTrip() {
  if (++trips_ > Max(Limit::kTrips))
    throw InputError("loops and calls ran too many times: " + DescribeLimit(Limit::kTrips));
}

void Interpreter::RunLoop(Frame& frame, const Op& op, Stack& stack) {
  const Block& body = op.regions[0];
  const Type& counter = frame.function->values[body.arguments.at(0)].type;
  const int64_t limit = stack[0].toInt();
  stack.erase(stack.begin());
  std::vector<Stack> collected(body.results.size() - stack.size());
  for (int64_t i = 0; i < limit && stack[0].toBool(); ++i) {
    running_ = &op;
    CountTrip();
    stack[0] = counter.is_tensor()
                   ? IValue(c10::scalar_to_tensor(i).view(counter.shape.value_or(Shape())))
                   : i;
    stack = RunBlock(frame, body, std::move(stack));
    for (Stack& turns : collected | std::views::reverse) turns.push_back(torch::jit::pop(stack));
  }
  running_ = &op;
  stack.erase(stack.begin());
  for (Stack& turns : collected) {
    if (turns.empty()) throw UnsupportedError("what it collects in no turn has no shape");
    stack.push_back(Pack({}, std::move(turns)));
  }
}

void Interpreter::RunMove(const Function& function, const Op& op, Stack& stack) {
  if (op.kind == OpKind::kAlias && !stack[0].isTensor()) return;
  if (!stack.front().isTensor() || !stack.back().isTensor()) throw InputError("it needs tensors");
  const at::Tensor from = stack.front().toTensor();
  if (op.kind == OpKind::kCopy) stack[0] = CopyOf(from);
  const at::Tensor& to = stack.back().toTensor();
  if (op.kind == OpKind::kOverwrite) {
    if (to.sizes() != from.sizes()) {
      throw InputError(Format("{} cannot overwrite {}", ToString(from.sizes().vec()),
                              ToString(to.sizes().vec())));
    }
    NoteWrite(to);
    Overwrite(to, from);
  }
  AfterMove(function, op, from, to);
}

bool Interpreter::IsWeight(const at::Tensor& x) const {
  return std::ranges::any_of(weights_, [&](const at::Tensor& weight) { return weight.is_same(x); });
}

void Interpreter::NoteWrite(const at::Tensor& target) {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (arguments_[i].isTensor() && arguments_[i].toTensor().is_alias_of(target))
      argument_was_written_[i] = true;
  }
}

void Interpreter::BeforeRun(const Stack& /*arguments*/) {}

void Interpreter::CallOperator(const Function& /*function*/, const Op& /*op*/,
                               const Operator* /*callee*/, Stack& stack, const Body& run) {
  run(stack);
}

void Interpreter::Apply(const Operator& callee, Stack& stack) {
  // The setting is the process's, and the oracle must not see it.
  const auto set_default = [](DType dtype) {
    c10::set_default_dtype(c10::scalarTypeToTypeMeta(ScalarTypeOf(dtype)));
  };
  if (job_.program->default_float == DType::kF32) return callee.Call(stack);
  set_default(job_.program->default_float);
  const auto restore = c10::make_scope_exit([&] { set_default(DType::kF32); });
  callee.Call(stack);
}

void Interpreter::AfterMove(const Function& /*function*/, const Op& /*op*/,
                            const at::Tensor& /*from*/, const at::Tensor& /*to*/) {}

void Interpreter::AfterRun(Site::Kind /*kind*/, size_t /*index*/, const Value& /*value*/,
                           const at::Tensor& /*contents*/) {}

}  // namespace difftest::reference
