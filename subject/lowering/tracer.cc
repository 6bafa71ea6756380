#include "subject/lowering/tracer.h"

#include <algorithm>
#include <map>

#include "ir/format.h"
#include "ir/limits.h"
#include "ir/onnx/types.h"
#include "ir/read.h"
#include "subject/lowering/growing.h"
#include "subject/lowering/registry.h"
#include "subject/passes/evaluate.h"

namespace difftest::subject {
namespace {

constexpr int kMaxListDepth = 64;

using Values = std::vector<Traced>;

bool HasQuantized(const Values& operands) {
  return std::ranges::any_of(operands, [](const Traced& operand) {
    return operand.Is<TracedTensor>() && operand.As<TracedTensor>().affine();
  });
}

bool HasComplex(const Values& operands) {
  const auto is_complex = [](const Traced& x) {
    return x.Is<TracedTensor>() && x.As<TracedTensor>().is_complex();
  };
  return std::ranges::any_of(operands, [&](const Traced& x) {
    return x.Is<TracedList>() ? std::ranges::any_of(*x.As<TracedList>(), is_complex)
                              : is_complex(x);
  });
}

class Tracer {
 public:
  Tracer(const Program& program, const std::vector<Tensor>& weights,
         const std::vector<Tensor>& inputs, const TraceOptions& options)
      : program_(program),
        weights_(weights),
        inputs_(inputs),
        options_(options),
        slots_(program.slots.size()) {
    graph_.target = options.target;
  }

  Graph Run(const Function& function) {
    Values arguments;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      arguments.push_back(
          Argument(function.values[function.body.arguments[i]].type, inputs_[i], i));
    }
    if (options_.growth) {
      growing_.emplace(function, *options_.growth);
      graph_.growth = options_.growth;
      graph_.length = graph_.Add(Input{inputs_.size()}, {}, DType::kI64, {});
      graph_.has_only_shapes = true;
    }
    for (const Traced& result : CallFunction(function, arguments)) AddResult(result);
    for (size_t i = 0; i < arguments.size(); ++i) {
      const auto* tensor = std::get_if<TracedTensor>(&arguments[i]);
      if (tensor != nullptr && tensor->was_written())
        graph_.mutated_inputs[i] = tensor->Read(graph_);
    }
    if (growing_) growing_->CheckResults(function.body.results);
    for (const Traced& slot : slots_) Keep(slot);
    for (const auto& [index, weight] : traced_weights_) {
      if (weight.was_written()) Keep(weight);
    }
    return std::move(graph_);
  }

  Graph RunOnShapes(const Function& function) {
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (weights_[i].defined()) continue;
      const Weight& weight = program_.weights[i];
      traced_weights_.emplace(i, graph_.Add(Input{}, {}, weight.dtype, weight.shape));
    }
    graph_.has_only_shapes = true;
    try {
      return Run(function);
    } catch (const std::runtime_error&) {
      return std::move(graph_);
    }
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

  void Keep(const Traced& value, int depth = 0) {
    if (value.Is<TracedTensor>()) graph_.kept.push_back(value.As<TracedTensor>().Read(graph_));
    if (!value.Is<TracedList>() || depth == kMaxListDepth) return;
    for (const Traced& item : *value.As<TracedList>()) Keep(item, depth + 1);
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
      if (growing_ && growing_->AreReadBy(op) && op.kind == OpKind::kPack) growing_->Pack(op);
      if (op.kind == OpKind::kIf) {
        const bool holds = AtOp(op, [&] { return operands[0].As<bool>(); });
        frame.Set(op.results, RunBlock(frame, op.regions[holds ? 0 : 1], {}));
      } else if (op.kind == OpKind::kLoop) {
        frame.Set(op.results, RunLoop(frame, op, operands));
      } else if (op.kind == OpKind::kCall) {
        frame.Set(op.results, CallFunction(program_.functions[op.target], operands));
      } else {
        frame.Set(op.results, AtOp(op, [&] { return RunOp(*frame.function, op, operands); }));
        // It changes the shape of its operand, which other writes in place leave alone.
        if (op.name == "aten.resize_") frame.Set({op.operands[0]}, frame.Get(op.results));
      }
    }
    return frame.Get(block.results);
  }

  Values RunLoop(Frame& frame, const Op& op, const Values& operands) {
    const int64_t trips = AtOp(op, [&] { return operands[0].ToInt(); });
    // The first of these is the flag on the way out of the body, and the index on the way in.
    Values carried(operands.begin() + 1, operands.end());
    const Block& body = op.regions[0];
    const Type& counter = frame.function->values[body.arguments.at(0)].type;
    const size_t count = carried.size();
    std::vector<Values> collected(body.results.size() - count);
    for (int64_t i = 0; i < trips && AtOp(op, [&] { return carried[0].As<bool>(); }); ++i) {
      CountStep(op);
      carried[0] = i;
      if (counter.is_tensor()) {
        carried[0] = TracedTensor(graph_.Constant(
            Tensor::Full(DType::kI64, counter.shape.value_or(Shape()), static_cast<double>(i))));
      }
      carried = RunBlock(frame, body, carried);
      for (size_t k = 0; k < collected.size(); ++k) collected[k].push_back(carried[count + k]);
      carried.resize(count);
    }
    for (Values& turns : collected) {
      if (turns.empty()) throw UnsupportedError("what it collects in no turn has no shape", &op);
      carried.push_back(Traced::List(std::move(turns)));
    }
    return {carried.begin() + 1, carried.end()};
  }

  // Loops are unrolled, so this bounds the time and memory of compiling.
  void CountStep(const Op& op) {
    if (++steps_ <= 2 * Max(Limit::kTrips)) return;
    throw UnsupportedError(Format("the engine unrolls loops and calls, up to 2 ops for each trip "
                                  "that is allowed: {}",
                                  DescribeLimit(Limit::kTrips)),
                           &op);
  }

  // Gives whatever `work` throws the op's place in the source.
  template <typename Work>
  std::invoke_result_t<Work> AtOp(const Op& op, const Work& work) const {
    try {
      return work();
    } catch (const UnsupportedError& error) {
      throw UnsupportedError(error.what(), &op);
    } catch (const InputError& error) {
      throw ErrorAt(program_, op, error.what());
    }
  }

  Values RunOp(const Function& function, const Op& op, const Values& operands) {
    switch (op.kind) {
      case OpKind::kConstant:
        return {FromConstant(op.constant)};
      case OpKind::kWeight:
        return {WeightAt(op.target)};
      case OpKind::kPack:
        return {Traced::List(operands)};
      case OpKind::kUnpack:
        return Unpack(operands[0], op);
      case OpKind::kCopy:
        return {TracedTensor(operands[0].As<TracedTensor>().Read(graph_))
                    .AsComplex(HasComplex(operands))};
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
    const NodeId first_new_node = graph_.nodes.size();

    std::optional<std::string> lack;
    Traced result;
    try {
      const auto usual = [&](const Values& given) { return LowerOperator(function, op, given); };
      result = growing_ && growing_->AreReadBy(op) ? growing_->Lower(graph_, op, operands, usual)
                                                   : usual(operands);
    } catch (const UnsupportedError& error) {
      const std::optional<Traced> borrowed = AskStandIn(function, op, operands);
      if (!borrowed) throw;
      lack = error.what();
      result = *borrowed;
    }
    // Exporters may write an op that gives a list of tensors with one result for each.
    const bool is_spread =
        op.results.size() > 1 || (op.results.size() == 1 && result.Is<TracedList>() &&
                                  function.values[op.results[0]].type.is_tensor());
    Values results = is_spread ? Unpack(result, op) : Values{result};
    std::vector<std::string> keys;
    for (size_t i = 0; i < op.results.size(); ++i) {
      const bool is_list = results[i].Is<TracedList>();
      for (size_t k = 0;
           const Traced& item : is_list ? *results[i].As<TracedList>() : Values{results[i]}) {
        if (!item.Is<TracedTensor>()) continue;
        const View view = item.As<TracedTensor>().Read(graph_);
        if (i > 0 && view.layout.size() == 0) continue;
        keys.push_back(keys_.Next(function.values[op.results[i]]) +
                       (is_list ? Format("#{}", k++) : ""));
        AddLabel(keys.back(), view, first_new_node);
      }
    }
    if (lack && options_.stand_in) options_.stand_in->note(op, keys, *lack);
    return results;
  }

  Traced LowerOperator(const Function& function, const Op& op, const Values& operands) {
    const bool has_quantized = HasQuantized(operands);
    const bool takes_complex = op.name == "aten._fft_c2r" || op.name == "aten.view_as_real";
    if (HasComplex(operands) && !takes_complex)
      throw UnsupportedError("the engine lacks this op for complex numbers");
    const Lowering* lowering = FindLowering(op.name, has_quantized);
    if (lowering == nullptr)
      throw UnsupportedError(
          Format("the engine lacks this op{}", has_quantized ? " for quantized tensors" : ""));
    const Call::Context context = {
        options_.channels_last, program_.default_float,
        op.results.empty() ? std::nullopt : function.values[op.results[0]].type.dtype, &inputs_,
        difftest::onnx::OpsetOf(function)};
    return (*lowering)(Call(graph_, op, operands, context));
  }

  std::optional<Traced> AskStandIn(const Function& function, const Op& op, const Values& operands) {
    if (!options_.stand_in || HasQuantized(operands)) return std::nullopt;
    std::vector<Datum> data;
    for (const Traced& operand : operands) data.push_back(ToDatum(operand));
    const std::optional<Datum> datum = options_.stand_in->results(function, op, data);
    if (!datum) return std::nullopt;
    Traced result = FromDatum(*datum);
    if (!WritesInPlace(op.name) || !result.Is<TracedTensor>()) return result;
    operands[0].As<TracedTensor>().Write(graph_, result.As<TracedTensor>().Read(graph_));
    return operands[0];
  }

  Datum ToDatum(const Traced& value, int depth = 0) {
    Require(depth < kMaxListDepth, "an operand is a list that holds itself");
    return std::visit(
        [&]<typename T>(const T& x) -> Datum {
          if constexpr (std::is_same_v<T, TracedTensor>) {
            return {.tensor = Settle(graph_, x.Read(graph_), inputs_),
                    .is_complex = x.is_complex()};
          } else if constexpr (std::is_same_v<T, TracedList>) {
            std::vector<Datum> items;
            for (const Traced& item : *x) items.push_back(ToDatum(item, depth + 1));
            return {.list = std::move(items)};
          } else {
            return {.constant = x};
          }
        },
        value);
  }

  Traced FromDatum(const Datum& datum) {
    if (datum.tensor.defined())
      return TracedTensor(graph_.Constant(datum.tensor)).AsComplex(datum.is_complex);
    if (!datum.list) return FromConstant(datum.constant);
    Values items;
    for (const Datum& item : *datum.list) items.push_back(FromDatum(item));
    return Traced::List(std::move(items));
  }

  static Traced FromConstant(const Constant& constant) {
    return std::visit([](const auto& value) { return Traced(value); }, constant);
  }

  void AddLabel(const std::string& key, const View& view, NodeId first_new_node) {
    Node& node = graph_.nodes[view.node];
    // A transposed weight is never materialised: it is read once, as it is packed.
    if (node.is_weight) return;
    const bool owns_buffer = view.node >= first_new_node && !view.layout.IsBroadcast();
    node.labels.push_back({key, view.layout, owns_buffer});
  }

  const Program& program_;
  const std::vector<Tensor>& weights_;
  const std::vector<Tensor>& inputs_;
  const TraceOptions& options_;
  Graph graph_;
  std::optional<GrowingValues> growing_;
  Values slots_;
  std::map<size_t, TracedTensor> traced_weights_;

  KeyCounter keys_;
  int64_t steps_ = 0;
};

}  // namespace

Graph Trace(const Program& program, const Function& function, const std::vector<Tensor>& weights,
            const std::vector<Tensor>& inputs, const TraceOptions& options) {
  return Tracer(program, weights, inputs, options).Run(function);
}

Graph TraceShapes(const Program& program, const Function& function,
                  const std::vector<Tensor>& inputs) {
  std::vector<Tensor> weights;
  for (const Weight& weight : program.weights) weights.push_back(weight.data);
  const TraceOptions options = {true, FindSimdTarget(""), {}};
  return Tracer(program, weights, inputs, options).RunOnShapes(function);
}

}  // namespace difftest::subject
