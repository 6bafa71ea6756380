// From a GraphProto to a Program.

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>
#include <utility>

#include "ir/format.h"
#include "ir/onnx/loops.h"
#include "ir/onnx/protos.h"
#include "ir/onnx/types.h"

namespace difftest::onnx {
namespace {

using proto::AttributeProto;

// "batch x 3 float".
std::string TextOf(const proto::TypeProto& type) {
  if (!type.has_tensor_type()) return "no tensor";
  std::string sizes;
  for (const auto& size : type.tensor_type().shape().dim()) {
    sizes += sizes.empty() ? "" : " x ";
    const std::string symbol = size.dim_param().empty() ? "?" : size.dim_param();
    sizes += size.has_dim_value() ? std::to_string(size.dim_value()) : symbol;
  }
  const int code = type.tensor_type().elem_type();
  const std::optional<Element> element = FindElement(code);
  return sizes + (sizes.empty() ? "" : " ") +
         (element && element->bits == 0 ? std::string(Name(element->dtype)) : ElementName(code));
}

bool GivesSequence(std::string_view type) {
  return type == "SequenceConstruct" || type == "SequenceEmpty" || type == "SequenceErase" ||
         type == "SequenceInsert" || type == "SplitToSequence";
}

class GraphReader {
 public:
  GraphReader(const std::string& path, int opset) : program_{path, ""}, opset_(opset) {}

  Program Read(proto::GraphProto& graph) {
    function_ = {.name = "main", .location = {1, 1}, .is_entry = true, .opset = OpsetName(opset_)};
    try {
      function_.body = ReadBlock(graph, true);
    } catch (const UnsupportedError& error) {
      throw UnsupportedError(Format("{}: {}: {}", program_.path, place_, error.what()));
    } catch (const InputError& error) {
      throw InputError(program_.path, Format("{}: {}", place_, error.what()));
    }
    program_.functions.push_back(std::move(function_));
    AssignKeys(program_);
    return std::move(program_);
  }

 private:
  Block ReadBlock(proto::GraphProto& graph, bool is_main) {
    Block block;
    scopes_.emplace_back();
    for (const auto* list : {&graph.value_info(), &graph.output()}) {
      for (const proto::ValueInfoProto& value : *list) types_[value.name()] = &value.type();
    }
    if (graph.sparse_initializer_size() > 0)
      throw UnsupportedError("difftest lacks sparse initializers");
    std::unordered_map<std::string, size_t> defaults;
    for (proto::TensorProto& tensor : *graph.mutable_initializer()) {
      place_ = Format("initializer '{}'", tensor.name());
      defaults[tensor.name()] = program_.weights.size();
      Bind(tensor.name(), AddWeight(Take(tensor), tensor.name(), block));
    }
    for (const proto::ValueInfoProto& input : graph.input()) {
      place_ = Format("input '{}'", input.name());
      if (!is_main) {
        block.arguments.push_back(Bind(input.name(), AddValue(input.name(), CarriedType(input))));
      } else if (defaults.contains(input.name())) {
        program_.weights[defaults.at(input.name())].is_input = true;
      } else {
        block.arguments.push_back(ReadArgument(input));
      }
    }
    for (proto::NodeProto& node : *graph.mutable_node()) ReadNode(node, block);
    for (const proto::ValueInfoProto& output : graph.output()) {
      place_ = Format("output '{}'", output.name());
      block.results.push_back(Find(output.name()));
      if (is_main && !function_.values[block.results.back()].type.is_tensor())
        throw UnsupportedError("difftest has sequences only inside a model");
    }
    scopes_.pop_back();
    return block;
  }

  ValueId ReadArgument(const proto::ValueInfoProto& input) {
    if (input.type().value_case() == proto::TypeProto::VALUE_NOT_SET)
      throw InputError("it has no type");
    if (!input.type().has_tensor_type())
      throw UnsupportedError("difftest takes only dense tensors as inputs");
    const proto::TypeProto::Tensor& tensor = input.type().tensor_type();
    const ValueId id = function_.values.size();
    Type type = {Type::Kind::kTensor, {}, ElementOf(tensor.elem_type()).dtype};
    type.text = TextOf(input.type());
    Shape shape;
    for (const auto& size : tensor.shape().dim()) {
      if (!size.dim_param().empty())
        function_.symbolic_sizes.push_back({id, shape.size(), size.dim_param()});
      shape.push_back(size.has_dim_value() && size.dim_value() >= 0 ? size.dim_value() : kDynamic);
    }
    if (tensor.has_shape()) type.shape = shape;
    return Bind(input.name(), AddValue(input.name(), std::move(type)));
  }

  // What a loop carries may change its shape.
  static Type CarriedType(const proto::ValueInfoProto& input) {
    return {input.type().has_sequence_type() ? Type::Kind::kList : Type::Kind::kTensor};
  }

  void ReadNode(proto::NodeProto& source, Block& block) {
    const Location location = location_ = {++nodes_, 1};
    const std::string name = source.name().empty() ? Format("#{}", nodes_) : source.name();
    place_ = Format("node {}", name);
    Node node = {(source.domain().empty() ? "" : source.domain() + ".") + source.op_type()};
    if (node.type == "Constant" && ReadConstant(source, block)) return;
    for (const std::string& input : source.input())
      node.inputs.push_back(input.empty() ? Argument() : Wire{Find(input)});
    for (AttributeProto& attribute : *source.mutable_attribute()) {
      if (!node.attributes.emplace(attribute.name(), ReadAttribute(attribute, block)).second)
        throw InputError(Format("its '{}' is given twice", attribute.name()));
    }
    NoteFourBits(source, node);

    if (node.type == "Loop" || node.type == "Scan")
      return ReadLoop(source,
                      {node,
                       source.name().empty() ? Format("{}, a {}", name, node.type) : name,
                       location,
                       {},
                       {}},
                      block);
    if (node.type == "Identity" && IsSequence(node.inputs.at(0))) {
      Bind(source.output(0), std::get<Wire>(node.inputs[0]).id);
      return;
    }
    Op op = node.type == "If" ? ReadIf(source, node, block)
                              : MakeOp(node, opset_, location, function_, block);
    op.origin = name;
    op.results = ReadResults(source, name);
    if (GivesSequence(node.type)) function_.values[op.results.at(0)].type = {Type::Kind::kList};
    for (size_t i = 0; op.kind == OpKind::kIf && i < op.results.size(); ++i) {
      if (IsSequence(Wire{op.regions[0].results[i]}))
        function_.values[op.results[i]].type = {Type::Kind::kList};
    }
    block.ops.push_back(std::move(op));
  }

  std::vector<ValueId> ReadResults(const proto::NodeProto& source, const std::string& name) {
    std::vector<std::string> outputs(source.output().begin(), source.output().end());
    while (!outputs.empty() && outputs.back().empty()) outputs.pop_back();
    std::vector<ValueId> results;
    for (const std::string& output : outputs) {
      results.push_back(output.empty()
                            ? AddValue(Format("{}:{}", name, results.size()), {Type::Kind::kTensor})
                            : Bind(output, AddValue(output, TypeOf(output))));
    }
    return results;
  }

  bool IsSequence(const Argument& input) const {
    const auto* wire = std::get_if<Wire>(&input);
    return wire != nullptr && function_.values[wire->id].type.kind == Type::Kind::kList;
  }

  void ReadLoop(proto::NodeProto& source, LoopNode loop, Block& block) {
    const auto body = std::ranges::find(*source.mutable_attribute(), "body", &AttributeProto::name);
    if (body == source.attribute().end()) throw InputError("it has no body");
    loop.body = ReadBlock(*body->mutable_g(), false);
    place_ = Format("node {}", loop.name);
    loop.results = ReadResults(source, loop.name);
    if (loop.node.type == "Scan") return AppendScan(std::move(loop), function_, block);
    for (size_t i = 2; i < std::min(loop.node.inputs.size(), loop.results.size() + 2); ++i) {
      if (IsSequence(loop.node.inputs[i]))
        function_.values[loop.results[i - 2]].type = {Type::Kind::kList};
    }
    if (!loop.body.arguments.empty()) {
      const auto& turn = body->g().input(0).type().tensor_type();
      function_.values[loop.body.arguments[0]].type.shape = Shape(turn.shape().dim_size(), 1);
    }
    const ValueId truth = AddWeight({{}, DType::kBool, {}, Tensor::Full(DType::kBool, {}, 1)},
                                    loop.name + ":true", block);
    AppendLoop(std::move(loop), truth, function_, block);
  }

  bool ReadConstant(proto::NodeProto& source, Block& block) {
    if (source.attribute_size() != 1 || source.output_size() != 1)
      throw InputError("a Constant needs one value and one output");
    AttributeProto& value = *source.mutable_attribute(0);
    const Argument spelled = value.has_t() ? Argument() : AsInput(ReadAttribute(value, block));
    const auto* x = std::get_if<Tensor>(&spelled);
    if (!value.has_t() && x == nullptr) return false;
    const Weight weight =
        x != nullptr ? Weight{{}, x->dtype(), x->shape(), *x} : Take(*value.mutable_t());
    Bind(source.output(0), AddWeight(weight, source.output(0), block));
    return true;
  }

  Op ReadIf(proto::NodeProto& source, const Node& node, Block& block) {
    Op op = MakeIf(std::get<Wire>(node.inputs.at(0)).id, location_, function_, block);
    for (const std::string_view branch : {"then_branch", "else_branch"}) {
      auto& attributes = *source.mutable_attribute();
      const auto found = std::ranges::find(attributes, branch, &AttributeProto::name);
      if (found == attributes.end() || found->g().output_size() != source.output_size())
        throw InputError(Format("its {} does not give its outputs", branch));
      op.regions.push_back(ReadBlock(*found->mutable_g(), false));
    }
    return op;
  }

  Argument ReadAttribute(AttributeProto& attribute, Block& block) {
    switch (attribute.type()) {
      case AttributeProto::INT:
        return attribute.i();
      case AttributeProto::FLOAT:
        return double{attribute.f()};
      case AttributeProto::STRING:
        return attribute.s();
      case AttributeProto::INTS:
        return std::vector<int64_t>(attribute.ints().begin(), attribute.ints().end());
      case AttributeProto::FLOATS:
        return std::vector<double>(attribute.floats().begin(), attribute.floats().end());
      case AttributeProto::TENSOR:
        return Wire{AddWeight(Take(*attribute.mutable_t()),
                              Format("{}.{}", attribute.name(), nodes_), block)};
      case AttributeProto::STRINGS: {
        std::string joined;
        for (const std::string& item : attribute.strings()) joined += "," + item;
        return joined.erase(0, 1);
      }
      default:  // No side reads it. It stays an operand, so that both refuse it.
        return AttributeProto::AttributeType_Name(attribute.type());
    }
  }

  // Four-bit values are bytes here, so an op that takes its dtype from one has to be told.
  void NoteFourBits(const proto::NodeProto& source, Node& node) const {
    if (source.op_type() == "GatherBlockQuantized" && !source.input().empty() &&
        four_bit_weights_.contains(source.input(0)))
      node.attributes["is_unpacked"] = int64_t{1};
    if (source.output().empty() || !types_.contains(source.output(0))) return;
    const int64_t code = types_.at(source.output(0))->tensor_type().elem_type();
    if (FindElement(code).value_or(Element()).bits == 0) return;
    if (node.type == "QuantizeLinear") node.attributes["output_dtype"] = code;
    if (node.type == "CastLike") node = {"Cast", {node.inputs.at(0)}, {{"to", code}}};
  }

  Type TypeOf(const std::string& name) const {
    if (!types_.contains(name)) return {Type::Kind::kTensor};
    const proto::TypeProto& declared = *types_.at(name);
    const std::optional<Element> element = FindElement(declared.tensor_type().elem_type());
    return {Type::Kind::kTensor, std::nullopt,
            element ? std::optional(element->dtype) : std::nullopt, false, TextOf(declared)};
  }

  Weight Take(proto::TensorProto& tensor) const {
    Weight weight = ReadTensor(tensor, program_.path);
    std::string().swap(*tensor.mutable_raw_data());
    return weight;
  }

  ValueId AddWeight(Weight weight, const std::string& name, Block& block) {
    if (weight.bits == 4) four_bit_weights_.insert(name);
    // The two branches of an If may each have one of that name.
    weight.names = {weight_names_[name]++ == 0 ? name : Format("{}@{}", name, nodes_)};
    const ValueId id = AddValue(name, {Type::Kind::kTensor, weight.shape, weight.dtype, false,
                                       Describe(weight.dtype, weight.shape)});
    block.ops.push_back({OpKind::kWeight, "weight", location_, {}, {id}});
    block.ops.back().target = program_.weights.size();
    program_.weights.push_back(std::move(weight));
    return id;
  }

  ValueId AddValue(const std::string& name, Type type) {
    function_.values.push_back({name, std::move(type)});
    return function_.values.size() - 1;
  }

  ValueId Bind(const std::string& name, ValueId id) {
    if (!scopes_.back().emplace(name, id).second)
      throw InputError(Format("'{}' is defined twice", name));
    return id;
  }

  ValueId Find(const std::string& name) const {
    for (const auto& scope : scopes_ | std::views::reverse) {
      if (const auto found = scope.find(name); found != scope.end()) return found->second;
    }
    throw InputError(Format("nothing gives '{}', or the nodes form a cycle", name));
  }

  Program program_;
  int opset_;
  Function function_;
  std::vector<std::unordered_map<std::string, ValueId>> scopes_;
  std::unordered_map<std::string, const proto::TypeProto*> types_;
  std::unordered_map<std::string, int> weight_names_;
  std::set<std::string> four_bit_weights_;
  int nodes_ = 0;
  Location location_ = {1, 1};
  std::string place_ = "the graph";  // That is being read, for a message.
};

}  // namespace

Program ReadGraph(proto::ModelProto& model, const std::string& path) {
  return GraphReader(path, OpsetOf(model)).Read(*model.mutable_graph());
}

}  // namespace difftest::onnx
