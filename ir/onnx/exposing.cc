#include "ir/onnx/exposing.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <set>

#include "ir/format.h"
#include "ir/onnx/protos.h"

namespace difftest::onnx {
namespace {

std::vector<proto::TensorProto*> ExternalTensors(proto::GraphProto& graph) {
  std::vector<proto::TensorProto*> tensors;
  const auto add = [&](proto::TensorProto& tensor) {
    if (tensor.data_location() == proto::TensorProto::EXTERNAL) tensors.push_back(&tensor);
  };
  std::ranges::for_each(*graph.mutable_initializer(), add);
  ForEachNode(*graph.mutable_node(), [&](proto::NodeProto& node) {
    for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) add(*attribute.mutable_t());
      if (attribute.has_g())
        std::ranges::for_each(*attribute.mutable_g()->mutable_initializer(), add);
    }
  });
  return tensors;
}

std::vector<proto::StringStringEntryProto*> LocationsIn(proto::GraphProto& graph) {
  std::vector<proto::StringStringEntryProto*> locations;
  for (proto::TensorProto* tensor : ExternalTensors(graph)) {
    for (proto::StringStringEntryProto& entry : *tensor->mutable_external_data()) {
      if (entry.key() == "location") locations.push_back(&entry);
    }
  }
  return locations;
}

// Hands values out of subgraphs, as further results of the nodes that have those.
class Hoister {
 public:
  explicit Hoister(const std::map<std::string, DType>& wanted) : wanted_(&wanted) {}

  // Gives the wanted values, under the names that they then have in `graph`.
  std::vector<Shown> From(proto::GraphProto& graph, bool is_in_loop) {
    std::vector<Shown> shown;
    for (proto::NodeProto& node : *graph.mutable_node()) {
      for (const std::string& name : node.output()) {
        if (wanted_->contains(name)) shown.push_back({name, name});
      }
      if (is_in_loop || !node.domain().empty()) continue;
      for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
        if (!attribute.has_g()) continue;
        const bool is_loop = node.op_type() != "If";
        for (const Shown& inner : From(*attribute.mutable_g(), is_loop)) {
          AddResult(inner, attribute, node);
          shown.push_back({inner.value, *node.output().rbegin(), inner.is_stacked || is_loop});
        }
      }
    }
    return shown;
  }

 private:
  void AddResult(const Shown& inner, const proto::AttributeProto& owner, proto::NodeProto& node) {
    for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.name().starts_with("scan_output_")) attribute.add_ints(0);
      if (!attribute.has_g()) continue;
      proto::NodeProto& source = *attribute.mutable_g()->add_node();
      source.set_op_type("Identity");
      source.add_input(&attribute == &owner ? inner.output : NewName());
      source.add_output(NewName());
      attribute.mutable_g()->add_output()->set_name(source.output(0));
      // The other branch has to give something of the same dtype.
      if (&attribute != &owner) {
        *attribute.mutable_g()->add_initializer() =
            TensorProtoOf(Tensor(wanted_->at(inner.value), {0}), source.input(0));
      }
    }
    node.add_output(NewName());
  }

  std::string NewName() { return Format("difftest.shown.{}", names_++); }

  const std::map<std::string, DType>* wanted_;
  int names_ = 0;
};

void SeedRandomNodes(proto::ModelProto& model) {
  int count = 0;
  ForEachNode(*model.mutable_graph()->mutable_node(), [&](proto::NodeProto& node) {
    const proto::OpSchema* schema =
        node.domain().empty() ? proto::OpSchemaRegistry::Schema(node.op_type(), OpsetOf(model))
                              : nullptr;
    if (schema == nullptr || !schema->attributes().contains("seed") ||
        std::ranges::count(node.attribute(), "seed", &proto::AttributeProto::name) > 0)
      return;
    proto::AttributeProto& seed = *node.add_attribute();
    seed.set_name("seed");
    seed.set_type(schema->attributes().at("seed").type);
    if (seed.type() == proto::AttributeProto::INT) return seed.set_i(++count);
    seed.set_f(static_cast<float>(++count));
  });
}

}  // namespace

Located WithoutLinks(std::string_view bytes, const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  const fs::path own = fs::canonical(fs::absolute(path).parent_path());
  if (bytes.find("location") == std::string_view::npos) return {std::string(bytes), own};
  proto::ModelProto model = ParseModel(bytes, path);
  const auto locations = LocationsIn(*model.mutable_graph());
  const auto target = [&](const auto* entry) { return fs::weakly_canonical(own / entry->value()); };
  fs::path folder = own;
  for (const auto* entry : locations) {
    while (*target(entry).lexically_relative(folder).begin() == "..") folder = folder.parent_path();
  }
  if (folder == own) return {std::string(bytes), own};
  for (auto* entry : locations) entry->set_value(target(entry).lexically_relative(folder).string());
  return {Serialized(model), folder};
}

std::string WithDataInside(std::string_view bytes, const std::filesystem::path& path) {
  if (bytes.find("location") == std::string_view::npos) return std::string(bytes);
  proto::ModelProto model = ParseModel(bytes, path);
  const std::vector<proto::TensorProto*> tensors = ExternalTensors(*model.mutable_graph());
  for (proto::TensorProto* tensor : tensors) {
    const Weight weight = ReadTensor(*tensor, path);
    *tensor = TensorProtoOf(weight.data, tensor->name(), weight.bits);
  }
  return tensors.empty() ? std::string(bytes) : Serialized(model);
}

Exposed WithOutputs(std::string_view bytes, const std::map<std::string, DType>& wanted) {
  proto::ModelProto model = ParseModel(bytes, "the model");
  proto::GraphProto& graph = *model.mutable_graph();
  Exposed exposed = {.bytes = {}, .outputs = {}, .shown = Hoister(wanted).From(graph, false)};
  for (const proto::ValueInfoProto& output : graph.output())
    exposed.outputs.push_back(output.name());
  const std::set<std::string> own(exposed.outputs.begin(), exposed.outputs.end());
  for (const Shown& shown : exposed.shown) {
    if (!own.contains(shown.output))
      graph.add_output()->set_name(exposed.outputs.emplace_back(shown.output));
  }
  SeedRandomNodes(model);
  exposed.bytes = Serialized(model);
  return exposed;
}

}  // namespace difftest::onnx
