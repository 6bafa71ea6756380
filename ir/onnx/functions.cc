// Expands a model's local functions. libonnx's inliner knows nothing of default attributes, and
// leaves the calls of a function of another opset as they are.

#include <onnx/defs/schema.h>
#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "ir/format.h"
#include "ir/limits.h"
#include "ir/onnx/protos.h"
#include "ir/onnx/trial.h"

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
      attributes.erase(std::remove_if(attributes.begin(), attributes.end(), refers_to_nothing),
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

// As it does if the later version only takes more dtypes, inputs or attributes.
bool MeansTheSame(const proto::NodeProto& node, int own_opset, int opset) {
  const proto::OpSchema* own = SchemaOf(node.op_type(), own_opset);
  const proto::OpSchema* other = SchemaOf(node.op_type(), opset);
  if (!node.domain().empty() || own == other) return true;
  const auto has_same_default = [&](const auto& entry) {
    const auto found = other->attributes().find(entry.first);
    return found == other->attributes().end()
               ? std::ranges::count(node.attribute(), entry.first, &proto::AttributeProto::name) ==
                     0
               : found->second.default_value.SerializeAsString() ==
                     entry.second.default_value.SerializeAsString();
  };
  const auto inputs = [&](const proto::OpSchema* schema) {
    return schema->inputs() | std::views::take(node.input_size()) |
           std::views::transform(&proto::OpSchema::FormalParameter::GetName);
  };
  return own->Deprecated() == other->Deprecated() &&
         std::ranges::equal(inputs(own), inputs(other)) &&
         std::ranges::all_of(own->attributes(), has_same_default);
}

// Gives the function the model's opset if that changes nothing, and says whether it has it.
bool TakeOpset(proto::FunctionProto& function, int opset) {
  bool is_same = true;
  for (proto::OperatorSetIdProto& set : *function.mutable_opset_import()) {
    if (!set.domain().empty()) continue;
    ForEachNode(*function.mutable_node(), [&](const proto::NodeProto& node) {
      is_same &= MeansTheSame(node, static_cast<int>(set.version()), opset);
    });
    if (is_same) set.set_version(opset);
  }
  return is_same;
}

// libonnx converts a function's ops by the types of its arguments.
void ConvertAndInline(proto::ModelProto& model) {
  const auto convert = [&](const Progress& /*on_op*/) {
    proto::shape_inference::InferShapes(model);
    proto::inliner::InlineLocalFunctions(model, /*convert_version=*/true);
  };
  try {
    if (CrashOf(convert)) throw std::runtime_error("it crashes");
    convert([](std::string_view) {});
  } catch (const std::exception& error) {
    throw UnsupportedError(
        Format("libonnx cannot convert a local function to the model's opset, {}: {}",
               OpsetOf(model), error.what()));
  }
}

}  // namespace

void ExpandFunctions(proto::ModelProto& model) {
  if (model.functions().empty()) return;
  Specializer(model).Visit(*model.mutable_graph()->mutable_node(), {}, 0);
  bool has_one_opset = true;
  for (proto::FunctionProto& function : *model.mutable_functions())
    has_one_opset &= TakeOpset(function, OpsetOf(model));
  has_one_opset ? proto::inliner::InlineLocalFunctions(model) : ConvertAndInline(model);
}

}  // namespace difftest::onnx
