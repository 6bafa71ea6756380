// Expands a model's local functions. libonnx's inliner knows nothing of default attributes, and
// leaves the calls of a function of another opset as they are.

#include <onnx/defs/schema.h>
#include <onnx/inliner/inliner.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "ir/format.h"
#include "ir/limits.h"
#include "ir/onnx/protos.h"

namespace difftest::onnx {
namespace {

// Gives each call a function of its own, and every attribute that has a default there.
class Specializer {
 public:
  explicit Specializer(proto::ModelProto& model) : model_(&model) {
    for (proto::FunctionProto& function : *model.mutable_functions()) {
      Id id = {function.domain(), function.name(), function.overload()};
      functions_[std::move(id)] = std::move(function);
    }
    model.clear_functions();
  }

  // `given` are the attributes that the function around these nodes was called with.
  void Visit(NodeProtos& nodes, const std::set<std::string>& given, int64_t depth) {
    ForEachNode(nodes, [&](proto::NodeProto& node) {
      auto& attributes = *node.mutable_attribute();
      const auto refers_to_nothing = [&](const proto::AttributeProto& attribute) {
        return !attribute.ref_attr_name().empty() && !given.contains(attribute.ref_attr_name());
      };
      attributes.erase(std::ranges::remove_if(attributes, refers_to_nothing).begin(),
                       attributes.end());
      const auto callee = functions_.find({node.domain(), node.op_type(), node.overload()});
      if (callee != functions_.end()) Specialize(node, callee->second, depth);
    });
  }

 private:
  using Id = std::array<std::string, 3>;

  void Specialize(proto::NodeProto& call, proto::FunctionProto function, int64_t depth) {
    if (depth > Max(Limit::kNesting))
      throw InputError("they are nested too deep: " + DescribeLimit(Limit::kNesting));
    nodes_ += function.node_size();
    if (nodes_ > Max(Limit::kTrips))
      throw InputError("they give too many nodes: " + DescribeLimit(Limit::kTrips));
    std::set<std::string> given;
    for (const proto::AttributeProto& attribute : call.attribute()) given.insert(attribute.name());
    for (const proto::AttributeProto& fallback : function.attribute_proto()) {
      if (given.insert(fallback.name()).second) *call.add_attribute() = fallback;
    }
    Visit(*function.mutable_node(), given, depth + 1);
    call.set_overload(std::to_string(model_->functions_size()));
    function.set_overload(call.overload());
    *model_->add_functions() = std::move(function);
  }

  proto::ModelProto* model_;
  std::map<Id, proto::FunctionProto> functions_;
  int64_t nodes_ = 0;
};

// Lists such as `axes` were attributes before they were inputs. Adds a Constant for each to
// `nodes`.
void MoveListsToInputs(proto::NodeProto& node, const proto::OpSchema& schema, NodeProtos& nodes) {
  auto& attributes = *node.mutable_attribute();
  for (int place = 0; place < std::ssize(schema.inputs()); ++place) {
    const std::string& name = schema.inputs()[place].GetName();
    const auto list = std::ranges::find(attributes, name, &proto::AttributeProto::name);
    if (list == attributes.end() || list->type() != proto::AttributeProto::INTS) continue;
    while (node.input_size() <= place) node.add_input();
    node.set_input(place, Format("{}#{}", name, nodes.size()));
    proto::NodeProto& constant = *nodes.Add();
    constant.set_op_type("Constant");
    constant.add_output(node.input(place));
    (*constant.add_attribute() = *list).set_name("value_ints");
    attributes.erase(list);
  }
}

// As it does if the other version only takes more dtypes, inputs or attributes.
bool MeansTheSame(const proto::NodeProto& node, const proto::OpSchema& own,
                  const proto::OpSchema& other) {
  const auto has_same_default = [&](const auto& entry) {
    const auto found = other.attributes().find(entry.first);
    if (found == other.attributes().end())
      return std::ranges::count(node.attribute(), entry.first, &proto::AttributeProto::name) == 0;
    return found->second.default_value.SerializeAsString() ==
           entry.second.default_value.SerializeAsString();
  };
  const auto inputs = [&](const proto::OpSchema& schema) {
    return schema.inputs() | std::views::take(std::min(node.input_size(), own.max_input())) |
           std::views::transform(&proto::OpSchema::FormalParameter::GetName);
  };
  return own.Deprecated() == other.Deprecated() && std::ranges::equal(inputs(own), inputs(other)) &&
         std::ranges::all_of(own.attributes(), has_same_default);
}

// Where an op has changed its meaning, ONNX forbids the model and runtimes differ. libonnx's
// converter gets some of those wrong.
void TakeOpset(proto::FunctionProto& function, int opset) {
  NodeProtos constants;
  for (proto::OperatorSetIdProto& set : *function.mutable_opset_import()) {
    if (!set.domain().empty()) continue;
    ForEachNode(*function.mutable_node(), [&](proto::NodeProto& node) {
      const proto::OpSchema* own = SchemaOf(node.op_type(), static_cast<int>(set.version()));
      const proto::OpSchema* other = SchemaOf(node.op_type(), opset);
      if (!node.domain().empty() || own == other) return;
      MoveListsToInputs(node, *other, constants);
      if (MeansTheSame(node, *own, *other)) return;
      throw UnsupportedError(
          Format("its function {} is of opset {}, where {} is another op than in the model's, {}",
                 function.name(), set.version(), node.op_type(), opset));
    });
    set.set_version(opset);
  }
  function.mutable_node()->MergeFrom(constants);
}

// By value. A dump may have the name of a call, which inlining would lose.
std::map<std::string, std::string> NamesOfOutputs(const NodeProtos& nodes) {
  std::map<std::string, std::string> names;
  for (const proto::NodeProto& node : nodes) {
    for (int i = 0; i < node.output_size() && !node.name().empty(); ++i)
      names[node.output(i)] = i == 0 ? node.name() : Format("{}:{}", node.name(), i);
  }
  names.erase("");
  return names;
}

}  // namespace

void ExpandFunctions(proto::ModelProto& model) {
  if (model.functions().empty()) return;
  Specializer(model).Visit(*model.mutable_graph()->mutable_node(), {}, 0);
  for (proto::FunctionProto& function : *model.mutable_functions()) {
    TakeOpset(function, OpsetOf(model));
    SortNodes(*function.mutable_node());
  }
  const auto names = NamesOfOutputs(model.graph().node());
  proto::inliner::InlineLocalFunctions(model);
  for (proto::NodeProto& node : *model.mutable_graph()->mutable_node()) {
    if (node.output_size() > 0 && names.contains(node.output(0)))
      node.set_name(names.at(node.output(0)));
  }
}

}  // namespace difftest::onnx
