#include "subject/lowering/tracer.h"

#include <algorithm>
#include <map>

#include "ir/format.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// Loops are unrolled, so this bounds the time and memory of compiling.
constexpr int64_t kMaxTracedOps = 2'000'000;

constexpr int kMaxListDepth = 64;

using Values = std::vector<Traced>;

class Tracer {
 public:
  Tracer(const Program& program, const std::vector<Tensor>& weights, bool channels_last,
         SimdTarget target)
      : program_(program),
        weights_(weights),
        channels_last_(channels_last),
        slots_(program.slots.size()) {
    graph_.target = target;
  }

  Graph Run(const Function& function, const std::vector<Tensor>& inputs) {
    Values arguments;
    for (size_t i = 0; i < inputs.size(); ++i) {
      arguments.push_back(Argument(function.values[function.body.arguments[i]].type, inputs[i], i));
    }
    for (const Traced& result : CallFunction(function, arguments)) AddResult(result);
    for (size_t i = 0; i < arguments.size(); ++i) {
      const auto* tensor = std::get_if<TracedTensor>(&arguments[i]);
      if (tensor != nullptr && tensor->was_written())
        graph_.mutated_inputs[i] = tensor->Read(graph_);
    }
    return std::move(graph_);
  }

 private:
  struct Frame {
    const Function* function;
    Values values;

    Values Get(const std::vector<ValueId>& ids) const {
      Values found;
      found.reserve(ids.size());
      for (const ValueId id : ids) found.push_back(values[id]);
      return found;
    }
    void Set(const std::vector<ValueId>& ids, const Values& given) {
      for (size_t i = 0; i < ids.size(); ++i) values[ids[i]] = given.at(i);
    }
  };

  Traced Argument(const Type& type, const Tensor& input, size_t index) {
    if (type.is_tensor())
      return TracedTensor(graph_.Add(Input{index}, {}, input.dtype(), input.shape()));
    if (type.kind == Type::Kind::kFloat) return input.At(0);
    if (type.kind == Type::Kind::kBool) return input.At(0) != 0;
    return input.dtype() == DType::kI64 ? *input.data<int64_t>()
                                        : static_cast<int64_t>(input.At(0));
  }

  void AddResult(const Traced& result, int depth = 0) {
    Require(depth < kMaxListDepth, "a result is a list that holds itself");
    if (result.Is<TracedTensor>()) {
      graph_.results.push_back(result.As<TracedTensor>().Read(graph_));
    } else if (result.Is<TracedList>()) {
      for (const Traced& item : *result.As<TracedList>()) AddResult(item, depth + 1);
    } else if (result.IsNumber()) {
      DType dtype = result.Is<double>() ? DType::kF64 : DType::kI64;
      if (result.Is<bool>()) dtype = DType::kBool;
      graph_.results.push_back(graph_.Constant(ScalarTensor(result, dtype)));
    }
  }

  Values CallFunction(const Function& function, const Values& arguments) {
    Frame frame{&function, Values(function.values.size())};
    return RunBlock(frame, function.body, arguments);
  }

  Values RunBlock(Frame& frame, const Block& block, const Values& arguments) {
    frame.Set(block.arguments, arguments);
    for (const Op& op : block.ops) {
      CountStep(op);
      const Values operands = frame.Get(op.operands);
      if (op.kind == OpKind::kIf) {
        const bool holds = AtOp(op, [&] { return operands[0].As<bool>(); });
        frame.Set(op.results, RunBlock(frame, op.regions[holds ? 0 : 1], {}));
      } else if (op.kind == OpKind::kLoop) {
        frame.Set(op.results, RunLoop(frame, op, operands));
      } else if (op.kind == OpKind::kCall) {
        frame.Set(op.results, CallFunction(program_.functions[op.target], operands));
      } else {
        frame.Set(op.results, AtOp(op, [&] { return RunOp(*frame.function, op, operands); }));
      }
    }
    return frame.Get(block.results);
  }

  Values RunLoop(Frame& frame, const Op& op, const Values& operands) {
    const int64_t trips = AtOp(op, [&] { return operands[0].ToInt(); });
    // The first of these is the flag on the way out of the body, and the index on the way in.
    Values carried(operands.begin() + 1, operands.end());
    for (int64_t i = 0; i < trips && AtOp(op, [&] { return carried[0].As<bool>(); }); ++i) {
      CountStep(op);
      carried[0] = i;
      carried = RunBlock(frame, op.regions[0], carried);
    }
    return {carried.begin() + 1, carried.end()};
  }

  void CountStep(const Op& op) {
    if (++steps_ > kMaxTracedOps) {
      throw UnsupportedError(Format("the engine unrolls loops, up to {} ops", kMaxTracedOps), &op);
    }
  }

  // Gives whatever `work` throws the op's place in the source.
  template <typename Work>
  std::invoke_result_t<Work> AtOp(const Op& op, const Work& work) const {
    try {
      return work();
    } catch (const UnsupportedError& error) {
      throw UnsupportedError(error.what(), &op);
    } catch (const InputError& error) {
      throw InputError(program_.path, op.location, Format("{}: {}", op.name, error.what()));
    }
  }

  Values RunOp(const Function& function, const Op& op, const Values& operands) {
    switch (op.kind) {
      case OpKind::kConstant:
        return {std::visit([](const auto& constant) { return Traced(constant); }, op.constant)};
      case OpKind::kWeight:
        return {WeightAt(op.target)};
      case OpKind::kPack:
        return {Traced::List(operands)};
      case OpKind::kUnpack:
        return Unpack(operands[0], op);
      case OpKind::kCopy:
        return {TracedTensor(operands[0].As<TracedTensor>().Read(graph_))};
      case OpKind::kOverwrite:
        operands[1].As<TracedTensor>().Write(graph_, operands[0].As<TracedTensor>().Read(graph_));
        return {};
      case OpKind::kLoad:
        return {slots_[op.target]};
      case OpKind::kStore:
        slots_[op.target] = operands[0];
        return {};
      case OpKind::kOperator:
        return Lower(function, op, operands);
      default:
        return operands;
    }
  }

  static Values Unpack(const Traced& list, const Op& op) {
    const Values& items = *list.As<TracedList>();
    Require(items.size() == op.results.size(), "the number of results is wrong");
    return items;
  }

  TracedTensor WeightAt(size_t index) {
    if (!traced_weights_.contains(index)) {
      if (!weights_[index].defined()) {
        throw InputError(Format("weight '{}' is not bound", program_.weights[index].name()));
      }
      traced_weights_.emplace(index, graph_.Constant(weights_[index]));
      graph_.nodes.back().is_weight = true;
    }
    return traced_weights_.at(index);
  }

  Values Lower(const Function& function, const Op& op, const Values& operands) {
    const bool has_quantized = std::ranges::any_of(operands, [](const Traced& operand) {
      return operand.Is<TracedTensor>() && operand.As<TracedTensor>().affine();
    });
    const Lowering* lowering = FindLowering(op.name, has_quantized);
    if (lowering == nullptr)
      throw UnsupportedError(
          Format("the engine lacks this op{}", has_quantized ? " for quantized tensors" : ""));
    const NodeId first_new_node = graph_.nodes.size();
    const Call::Context context = {
        channels_last_, program_.default_float,
        op.results.empty() ? std::nullopt : function.values[op.results[0]].type.dtype};
    const Traced result = (*lowering)(Call(graph_, op, operands, context));
    Values results = op.results.size() > 1 ? Unpack(result, op) : Values{result};
    for (size_t i = 0; i < op.results.size(); ++i) {
      if (!results[i].Is<TracedTensor>()) continue;
      const View view = results[i].As<TracedTensor>().Read(graph_);
      if (i == 0 || view.layout.size() > 0)
        AddLabel(function.values[op.results[i]], view, first_new_node);
    }
    return results;
  }

  void AddLabel(const Value& value, const View& view, NodeId first_new_node) {
    const std::string key = keys_.Next(value);
    Node& node = graph_.nodes[view.node];
    // A transposed weight is never materialised: it is read once, as it is packed.
    if (node.is_weight) return;
    const bool owns_buffer = view.node >= first_new_node && !view.layout.IsBroadcast();
    node.labels.push_back({key, view.layout, owns_buffer});
  }

  const Program& program_;
  const std::vector<Tensor>& weights_;
  bool channels_last_;
  Graph graph_;
  Values slots_;
  std::map<size_t, TracedTensor> traced_weights_;
  KeyCounter keys_;
  int64_t steps_ = 0;
};

}  // namespace

Graph Trace(const Program& program, const Function& function, const std::vector<Tensor>& weights,
            const std::vector<Tensor>& inputs, bool channels_last, SimdTarget target) {
  return Tracer(program, weights, channels_last, target).Run(function, inputs);
}

}  // namespace difftest::subject
