#include "reference/trace.h"

#include <algorithm>

#include "reference/interpreter/interpreter.h"
#include "reference/interpreter/results.h"
#include "reference/interpreter/tensors.h"
#include "reference/interpreter/weak_map.h"

namespace difftest::reference {
namespace {

// Enough for statistics, scales and indices, whose values an op's validity may depend on.
constexpr int64_t kMostKeptElements = 4096;

// Of a list, only the numbers.
TracedOperand WithoutTensors(const c10::IValue& value) {
  if (value.isBool()) return value.toBool();
  if (value.isInt()) return value.toInt();
  if (value.isDouble()) return value.toDouble();
  if (value.isString()) return value.toStringRef();
  if (!value.isList()) return Constant();
  std::vector<int64_t> ints;
  std::vector<double> reals;
  for (const c10::IValue& item : value.toListRef()) {
    if (item.isInt()) ints.push_back(item.toInt());
    if (item.isDouble()) reals.push_back(item.toDouble());
  }
  if (!reals.empty()) return reals;
  return ints;
}

bool CanHold(const c10::IValue& operand) {
  if (operand.isTensor()) return !operand.toTensor().defined() || !operand.toTensor().is_complex();
  const auto all = [&](auto predicate) {
    return std::ranges::all_of(operand.toListRef(), predicate);
  };
  return !operand.isList() || all(&c10::IValue::isInt) || all(&c10::IValue::isDouble) ||
         all([](const c10::IValue& x) { return x.isNone() || (x.isTensor() && CanHold(x)); });
}

using Layout = std::pair<std::vector<int64_t>, std::vector<int64_t>>;

// The sizes and strides of the first operand, if that is all that the operator writes to.
std::optional<Layout> WrittenLayout(const Operator* callee, const Stack& operands) {
  if (!Writes(callee, operands) || callee->written() != std::vector<size_t>{0}) return std::nullopt;
  return Layout(operands[0].toTensor().sizes().vec(), operands[0].toTensor().strides().vec());
}

class Tracer : public Interpreter {
 public:
  Tracer(const Job& job, TraceOptions options) : Interpreter(job), options_(std::move(options)) {}

  std::vector<TracedOp> Take() { return std::move(ops_); }

 protected:
  void BeforeRun(const Stack& arguments) override {
    const Function& function = *job().function;
    for (size_t i = 0; i < arguments.size(); ++i) {
      ForEachTensor(arguments[i], [&](const at::Tensor& x) {
        keys_by_id_[IdOf(x)] = function.values[function.body.arguments[i]].key;
      });
    }
    arguments_ = next_id_;
  }

  void CallOperator(const Function& function, const Op& op, const Operator* callee, Stack& stack,
                    const Body& run) override {
    const Stack operands = stack;
    const size_t first = ops_.size();
    running_ = &op;
    if (options_.opens_composites) {
      for (const at::Tensor& x : TensorsIn(stack)) NoteStorage(x);
      run(stack);
      for (const at::Tensor& y : TensorsIn(stack)) RecordHiddenView(y);
    } else {
      const std::optional<Layout> written = WrittenLayout(callee, stack);
      Record(op.name, stack, run);
      if (options_.keeps_effects && callee != nullptr && !callee->written().empty() &&
          ops_.size() > first) {
        if (!written || written != WrittenLayout(callee, operands))
          throw UnsupportedError("it writes to more than the elements of its first operand");
        ops_.back().name = callee->plain_name();
        ops_.back().effect = Effect::kWrites;
      }
    }
    ForEachResult(callee, operands, stack, [&](const Result& result) {
      if (result.is_view && !options_.opens_composites) ops_.back().effect = Effect::kViews;
      const std::string key = KeyOf(keys_, function, op, stack, result);
      const bool has_changed = !result.is_view && Adopt(key, result.tensor);
      const size_t id = IdOf(result.tensor);
      keys_by_id_[id] = key;
      for (size_t i = first; i < ops_.size(); ++i) {
        for (TracedTensor& y : ops_[i].results) {
          if (y.id == id) y.key = key;
          if (y.id == id && has_changed) y = Describe(result.tensor);
        }
      }
    });
  }

  void Apply(const Operator& callee, Stack& stack) override {
    RecordCall(callee, stack, [&](Stack& arguments) { Interpreter::Apply(callee, arguments); });
  }

  void Expand(const Operator& callee, Stack& stack) override {
    RecordCall(callee, stack, [&](Stack& arguments) { callee.Call(arguments); });
  }

  void AfterMove(const Function& function, const Op& op, const at::Tensor& from,
                 const at::Tensor& to) override {
    if (!op.results.empty()) keys_.Next(function.values[op.results[0]]);
    if (!options_.keeps_effects) return ids_.Set(WeakKey(to), IdOf(from));
    if (op.kind == OpKind::kCopy)
      ops_.push_back({&op, "", {DescribeOperand(from)}, {Describe(to)}, true, Effect::kCopies});
    if (op.kind == OpKind::kOverwrite)
      ops_.push_back(
          {&op, "", {DescribeOperand(to), DescribeOperand(from)}, {}, true, Effect::kOverwrites});
  }

  void AfterRun(Site::Kind kind, size_t index, const Value& /*value*/,
                const at::Tensor& contents) override {
    if (!options_.keeps_effects) return;
    ops_.push_back({nullptr, "", {Describe(contents, true)}, {}, true, Effect::kReturns});
    if (kind == Site::Kind::kMutatedInput)
      ops_.back().operands.emplace_back(Constant(static_cast<int64_t>(index)));
  }

 private:
  void RecordCall(const Operator& callee, Stack& stack, const Body& run) {
    if (!options_.opens_composites) return run(stack);
    const c10::FunctionSchema& schema = callee.schema();
    std::string name = schema.name();
    name.replace(name.find("::"), 2, ".");
    if (!schema.overload_name().empty()) name += "." + schema.overload_name();
    for (const at::Tensor& x : TensorsIn(stack)) RecordHiddenView(x);
    Record(name, stack, run);
    for (const at::Tensor& y : TensorsIn(stack)) NoteStorage(y);
  }

  // A composite takes its views without a call. One shows as a new tensor on an old storage.
  void RecordHiddenView(const at::Tensor& x) {
    const TracedTensor* base = bases_.Find(x.storage().unsafeGetStorageImpl());
    if (base == nullptr || ids_.Find(x.unsafeGetTensorImpl()) != nullptr) return;
    ops_.push_back({running_,
                    "aten.as_strided",
                    {*base, x.sizes().vec(), x.strides().vec(), Constant(x.storage_offset())},
                    {Describe(x)}});
  }

  void NoteStorage(const at::Tensor& x) {
    if (bases_.Find(x.storage().unsafeGetStorageImpl()) == nullptr)
      bases_.Set(x.storage().getWeakStorageImpl(), Describe(x));
  }

  void Record(const std::string& name, Stack& stack, const Body& run) {
    TracedOp traced = {running_, name, {}, {}};
    for (const c10::IValue& operand : stack) {
      traced.operands.push_back(Convert(operand));
      traced.is_whole &= CanHold(operand);
    }
    run(stack);
    for (const c10::IValue& result : stack) {
      ForEachTensor(result, [&](const at::Tensor& y) {
        ids_.Erase(y.unsafeGetTensorImpl());
        traced.results.push_back(Describe(y));
        traced.is_whole &= CanHold(y);
      });
    }
    if (!traced.results.empty()) ops_.push_back(std::move(traced));
  }

  bool Adopt(const std::string& key, const at::Tensor& x) const {
    const std::optional<Tensor> value = options_.adopted ? options_.adopted(key) : std::nullopt;
    if (!value || value->dtype() != DTypeOf(x) || x.sizes() != value->shape() || RepeatsElements(x))
      return false;
    Overwrite(x, Borrow(*value));
    return true;
  }

  size_t IdOf(const at::Tensor& x) {
    if (ids_.Find(x.unsafeGetTensorImpl()) == nullptr) ids_.Set(WeakKey(x), next_id_++);
    return *ids_.Find(x.unsafeGetTensorImpl());
  }

  TracedTensor Describe(const at::Tensor& x, bool is_wanted = false) {
    const size_t id = IdOf(x);
    const std::optional<DType> dtype = DTypeOf(x);
    const bool is_kept = is_wanted || x.numel() <= kMostKeptElements ||
                         (options_.keeps_contents && options_.keeps_contents(id));
    return {id,
            dtype.value_or(DType::kF32),
            x.sizes().vec(),
            dtype && is_kept ? Export(x) : Tensor(),
            id < arguments_,
            keys_by_id_[id]};
  }

  TracedTensor DescribeOperand(const at::Tensor& x) {
    const bool is_leaf = ids_.Find(x.unsafeGetTensorImpl()) == nullptr || IdOf(x) < arguments_;
    return Describe(x, is_leaf && options_.keeps_effects);
  }

  TracedOperand Convert(const c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined()) {
      const at::Tensor& x = value.toTensor();
      return x.unsafeGetTensorImpl()->is_wrapped_number() ? WithoutTensors(x.item())
                                                          : DescribeOperand(x);
    }
    if (TensorsIn({value}).empty()) return WithoutTensors(value);
    TracedTensors tensors;
    ForEachLeaf(value, [&](const c10::IValue& x) {
      const bool is_given = x.isTensor() && x.toTensor().defined();
      tensors.push_back(is_given ? std::optional(DescribeOperand(x.toTensor())) : std::nullopt);
    });
    return tensors;
  }

  TraceOptions options_;
  std::vector<TracedOp> ops_;
  const Op* running_ = nullptr;
  WeakMap<c10::TensorImpl, size_t> ids_;
  WeakMap<c10::StorageImpl, TracedTensor> bases_;  // The first tensor that was seen on each.
  std::map<size_t, std::string> keys_by_id_;
  KeyCounter keys_;
  size_t next_id_ = 0;
  size_t arguments_ = 0;
};

}  // namespace

std::vector<TracedOp> Trace(const Job& job, const TraceOptions& options) {
  Tracer tracer(job, options);
  try {
    tracer.Run();
  } catch (const InputError&) {
    if (!options.adopted) throw;
  }
  return tracer.Take();
}

std::vector<SchemaArgument> SchemaOf(std::string_view op_name) {
  const Operator* callee = Operator::Find(op_name);
  if (callee == nullptr) return {};
  std::vector<SchemaArgument> arguments;
  for (const c10::Argument& argument : callee->schema().arguments()) {
    const std::optional<c10::IValue>& fallback = argument.default_value();
    arguments.push_back({argument.name(),
                         fallback ? std::optional(WithoutTensors(*fallback)) : std::nullopt,
                         argument.kwarg_only()});
  }
  return arguments;
}

}  // namespace difftest::reference
