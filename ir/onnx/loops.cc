#include "ir/onnx/loops.h"

#include <algorithm>

#include "ir/format.h"
#include "ir/onnx/types.h"

namespace difftest::onnx {
namespace {

using Ints = std::vector<int64_t>;
using Ids = std::vector<ValueId>;

class LoopWriter {
 public:
  LoopWriter(LoopNode source, Function& function, Block& block)
      : source_(std::move(source)), function_(&function), block_(&block) {}

  // (trips, condition, states...), with a body from (turn, condition, states...) to (condition,
  // states..., scanned...).
  void WriteLoop(ValueId truth) {
    std::vector<Argument>& inputs = source_.node.inputs;
    Block& body = source_.body;
    inputs.resize(std::max<size_t>(inputs.size(), 2));
    const size_t states = inputs.size() - 2;
    if (body.arguments.size() != inputs.size() || body.results.size() <= states ||
        source_.results.size() >= body.results.size())
      throw InputError("its body does not fit its inputs and outputs");
    const auto* trips = std::get_if<Wire>(inputs.data());
    const auto* condition = std::get_if<Wire>(&inputs[1]);
    const auto goes_on = [&](ValueId flag, Block& block) {
      return condition != nullptr ? Aten("Bool.Tensor", {flag}, Type::Kind::kBool, block)
                                  : Number(true, block);
    };
    const ValueId first = condition != nullptr ? condition->id : truth;
    Ids operands = {trips != nullptr ? Aten("Int.Tensor", {trips->id}, Type::Kind::kInt, *block_)
                                     : Number(INT64_MAX, *block_),
                    goes_on(first, *block_), first};
    for (size_t i = 2; i < inputs.size(); ++i) operands.push_back(InputAt(i));
    body.results.insert(body.results.begin(), goes_on(body.results[0], body));
    source_.results.insert(source_.results.begin(), NewValue({Type::Kind::kTensor}));
    Finish(operands);
  }

  // (states..., sliced...), with a body from (states..., slices...) to (states..., scanned...).
  void WriteScan() {
    if (OpsetOf(*function_) < 9) throw UnsupportedError("difftest lacks the Scan of opset 8");
    Block& body = source_.body;
    const int64_t count = std::ssize(source_.node.inputs);
    const int64_t states = count - Item("num_scan_inputs", 0);
    if (states < 0 || states >= count || std::ssize(body.arguments) != count ||
        std::ssize(body.results) < states || source_.results.size() > body.results.size())
      throw InputError("its body does not fit its inputs and outputs");
    const ValueId turn = NewValue({Type::Kind::kTensor, Shape()});
    Block slicing;
    for (int64_t i = 0; states + i < count; ++i) {
      // With its bits flipped, a turn counts from the end.
      const ValueId index = Item("scan_input_directions", i) == 0
                                ? turn
                                : Emit({"BitwiseNot", {Wire{turn}}}, slicing);
      Emit({"Gather",
            {Wire{InputAt(states + i)}, Wire{index}},
            {{"axis", Item("scan_input_axes", i)}}},
           slicing, body.arguments[states + i]);
    }
    body.ops.insert(body.ops.begin(), slicing.ops.begin(), slicing.ops.end());
    body.arguments.resize(states);
    body.arguments.insert(body.arguments.begin(), turn);
    body.results.insert(body.results.begin(), Number(true, body));
    const ValueId axis = Number(Item("scan_input_axes", 0), *block_);
    Ids operands = {Aten("size.int", {InputAt(states), axis}, Type::Kind::kInt, *block_),
                    Number(true, *block_)};
    for (int64_t i = 0; i < states; ++i) operands.push_back(InputAt(i));
    Finish(operands);
  }

 private:
  // Each of the node's results gets an op, so that it is judged.
  void Finish(const Ids& operands) {
    Op loop = {OpKind::kLoop, Format("{}{}", kPrefix, source_.node.type), source_.location,
               operands};
    Block& body = source_.body;
    const size_t carried = operands.size() - 2;
    body.results.resize(1 + std::max(carried, source_.results.size()));
    for (size_t i = 0; i + 1 < body.results.size(); ++i) {
      loop.results.push_back(NewValue({}));
      if (i < carried) continue;
      ValueId& scanned = body.results[i + 1];
      scanned = Emit(
          {"Unsqueeze", {Wire{scanned}}, {{"axes", Ints{Item("scan_output_axes", i - carried)}}}},
          body);
    }
    const Ids given = loop.results;
    loop.origin = source_.name;
    loop.regions.push_back(std::move(body));
    block_->ops.push_back(std::move(loop));
    for (size_t i = source_.node.type == "Loop" ? 1 : 0; i < source_.results.size(); ++i) {
      const ValueId result = source_.results[i];
      if (i >= carried) {
        Join(given[i], i - carried, result);
      } else if (function_->values[result].type.is_tensor()) {
        Emit({"Identity", {Wire{given[i]}}}, *block_, result);
      } else {
        block_->ops.push_back({OpKind::kAlias, "sequence", source_.location, {given[i]}, {result}});
      }
    }
  }

  void Join(ValueId turns, size_t place, ValueId result) {
    const int64_t axis = Item("scan_output_axes", place);
    const bool is_reversed = Item("scan_output_directions", place) != 0;
    const ValueId joined = Emit({"Concat", {}, {{"axis", axis}}}, *block_,
                                is_reversed ? std::nullopt : std::optional(result));
    Op& concat = block_->ops.back();
    concat.operands.insert(concat.operands.begin(), turns);
    concat.operand_names.insert(concat.operand_names.begin(), "inputs");
    if (!is_reversed) return;
    Emit({"Slice",
          {Wire{joined}},
          {{"axes", Ints{axis}},
           {"starts", Ints{-1}},
           {"ends", Ints{-INT64_MAX}},
           {"steps", Ints{-1}}}},
         *block_, result);
  }

  ValueId InputAt(size_t place) const {
    const auto* wire = std::get_if<Wire>(&source_.node.inputs[place]);
    if (wire == nullptr) throw InputError(Format("its input #{} is left out", place));
    return wire->id;
  }

  // Of an attribute that is a list or a number; 0 if it is left out.
  int64_t Item(const std::string& name, size_t place) const {
    if (!source_.node.attributes.contains(name)) return 0;
    const Argument& value = source_.node.attributes.at(name);
    if (const auto* whole = std::get_if<int64_t>(&value)) return *whole;
    const auto* ints = std::get_if<Ints>(&value);
    if (ints == nullptr || place >= ints->size())
      throw InputError(Format("its '{}' is too short", name));
    return (*ints)[place];
  }

  ValueId NewValue(Type type) {
    function_->values.push_back(
        {Format("{}:{}", source_.node.type, function_->values.size()), std::move(type)});
    return function_->values.size() - 1;
  }

  ValueId Append(Op op, ValueId result, Block& block) const {
    op.location = source_.location;
    op.origin = source_.name;
    op.results = {result};
    block.ops.push_back(std::move(op));
    return result;
  }

  ValueId Emit(const Node& node, Block& block, std::optional<ValueId> result = {}) {
    Op op = MakeOp(node, OpsetOf(*function_), source_.location, *function_, block);
    return Append(std::move(op), result ? *result : NewValue({Type::Kind::kTensor}), block);
  }

  ValueId Aten(std::string_view name, const Ids& operands, Type::Kind kind, Block& block) {
    return Append({OpKind::kOperator, Format("aten.{}", name), {}, operands}, NewValue({kind}),
                  block);
  }

  ValueId Number(const Constant& value, Block& block) {
    return Append(
        {.kind = OpKind::kConstant, .name = "argument", .location = {}, .constant = value},
        NewValue({}), block);
  }

  LoopNode source_;
  Function* function_;
  Block* block_;
};

}  // namespace

void AppendLoop(LoopNode loop, ValueId truth, Function& function, Block& block) {
  LoopWriter(std::move(loop), function, block).WriteLoop(truth);
}

void AppendScan(LoopNode scan, Function& function, Block& block) {
  LoopWriter(std::move(scan), function, block).WriteScan();
}

}  // namespace difftest::onnx
