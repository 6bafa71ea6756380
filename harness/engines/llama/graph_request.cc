#include "harness/engines/llama/graph_request.h"

#include <algorithm>
#include <bit>
#include <boost/algorithm/string/case_conv.hpp>
#include <nlohmann/json.hpp>

#include "harness/base/supervisor.h"
#include "harness/engines/flat_subject.h"
#include "harness/engines/llama/segment.h"
#include "ir/files/file.h"
#include "ir/ggml/block_types.h"
#include "ir/ggml/ops.h"

namespace difftest::harness {
namespace {

using ggml::Layout;

GgmlSizes Reversed(const Ints& numbers, int64_t filler) {
  GgmlSizes sizes = {filler, filler, filler, filler};
  std::ranges::reverse_copy(numbers, sizes.begin());
  return sizes;
}

GgmlSizes DenseStrides(const Variable& x) {
  GgmlSizes strides = {static_cast<int64_t>(SizeOf(x.dtype))};
  for (size_t axis = 1; axis < strides.size(); ++axis)
    strides.at(axis) = strides.at(axis - 1) * Reversed(x.shape, 1).at(axis - 1);
  return strides;
}

class GraphWriter {
 public:
  GraphWriter(const Case& c, bool repacks) : case_(&c), repacks_(repacks) {
    for (step_ = 0; step_ < c.steps.size(); ++step_) AddStep(c.steps[step_]);
  }

  Json Request(const Refs& results, int threads) {
    Json outputs = Json::array();
    for (step_ = case_->steps.size() - 1; const Ref ref : results)
      outputs.push_back(Read(ref, Layout::kDense));
    return {{"graph", tensors_}, {"leaves", leaves_}, {"outputs", outputs}, {"threads", threads}};
  }

  const std::vector<std::string_view>& bytes() const { return bytes_; }
  size_t StepOf(size_t tensor) const { return steps_.at(tensor); }

 private:
  struct Placed {
    size_t tensor;
    Layout layout;  // The strictest that it meets.
  };

  size_t Add(Json fields) {
    steps_.push_back(step_);
    tensors_.push_back(std::move(fields));
    return tensors_.size() - 1;
  }

  static Json Typed(const Variable& x) {
    return {{"type", Name(x.dtype)}, {"sizes", Reversed(x.shape, 1)}};
  }

  size_t AddNode(Json fields, std::string_view op, Json sources,
                 const std::vector<int32_t>& parameters = {}) {
    fields.update({{"op", op}, {"sources", std::move(sources)}, {"parameters", parameters}});
    return Add(std::move(fields));
  }

  // Each reader gets a leaf of its own, which it may write or have packed.
  size_t AddLeaf(const Variable& x, const ggml::BlockType* type) {
    Json fields;
    if (type == nullptr) {
      fields = Typed(x);
    } else {
      Shape shape(x.shape.begin(), x.shape.end() - 1);
      shape.back() *= type->size;
      fields = {{"type", type->name}, {"sizes", Reversed(shape, 1)}};
    }
    bytes_.emplace_back(x.contents.data<const char>(), x.contents.bytes().size());
    return leaves_.emplace_back(Add(std::move(fields)));
  }

  size_t Read(Ref ref, Layout layout) {
    const Variable& x = (*case_)[ref];
    if (x.is_leaf()) return AddLeaf(x, nullptr);
    const Placed placed = placed_.at(ref.index);
    return placed.layout <= layout ? placed.tensor : AddNode(Typed(x), "CONT", {placed.tensor});
  }

  Json ViewOf(size_t base, const Variable& y, const GgmlSizes& strides, int64_t offset) const {
    Json fields = Typed(y);
    fields.update({{"root", tensors_[base].value("root", base)},
                   {"offset", tensors_[base].value("offset", int64_t{0}) + offset},
                   {"strides", strides}});
    return fields;
  }

  void AddView(const Step& step) {
    const Variable& y = (*case_)[step.results[0]];
    const auto unit = static_cast<int64_t>(SizeOf(y.dtype));
    const Ints& size = std::get<Ints>(step.arguments[1].value);
    GgmlSizes strides = Reversed(std::get<Ints>(step.arguments[2].value), 1);
    const GgmlSizes sizes = Reversed(size, 1);
    // ggml takes a stride that falls for a transposition, even along an axis of 1.
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      const int64_t next = axis == 0 ? unit : strides.at(axis - 1) * sizes.at(axis - 1);
      strides.at(axis) = sizes.at(axis) == 1 ? next : strides.at(axis) * unit;
    }
    Layout layout = strides[0] == unit ? Layout::kDenseRows : Layout::kAny;
    if (strides == DenseStrides(y)) layout = Layout::kDense;
    const size_t base = Read(step.Reads()[0], Layout::kDense);
    const int64_t offset = std::get<int64_t>(step.arguments[3].value) * unit;
    placed_[step.results[0].index] = {AddNode(ViewOf(base, y, strides, offset), "VIEW", {base}),
                                      layout};
  }

  static std::vector<int32_t> ParametersOf(const Step& step, const ggml::OpForm& form) {
    std::vector<int32_t> slots(16);
    for (const ggml::Parameter& parameter : form.parameters) {
      const auto* real = step.Find<double>(parameter.name);
      const auto* whole = step.Find<int64_t>(parameter.name);
      double value = real != nullptr ? *real : parameter.neutral.value_or(0);
      if (whole != nullptr) value = static_cast<double>(*whole);
      slots.at(parameter.slot) = parameter.is_real
                                     ? std::bit_cast<int32_t>(static_cast<float>(value))
                                     : static_cast<int32_t>(value);
    }
    return slots;
  }

  void AddStep(const Step& step) {
    const ggml::OpForm& form = *ggml::FindForm(step.op);
    if (form.stem == "view") return AddView(step);
    const Variable& y = (*case_)[step.results[0]];
    Json sources = Json::array();
    for (size_t i = 0; i < form.sources.size(); ++i) {
      const auto* ref = std::get_if<Ref>(&step.arguments.at(i).value);
      const ggml::BlockType* type = i == 0 ? ggml::BlockTypeOfOp(step.op) : nullptr;
      if (ref == nullptr) {
        sources.push_back(nullptr);
      } else if (!(*case_)[*ref].is_leaf() &&
                 (type != nullptr || form.sources[i].name == "target")) {
        throw UnsupportedStep("it takes blocks and targets only as they are given", step_);
      } else {
        sources.push_back(type != nullptr ? AddLeaf((*case_)[*ref], type)
                                          : Read(*ref, form.sources[i].layout));
      }
    }
    if (form.stem == "cpy") sources.push_back(Add(Typed(y)));
    const bool writes = form.stem == "cpy" || form.stem == "set_rows";
    const size_t node =
        AddNode(writes ? ViewOf(sources.back(), y, DenseStrides(y), 0) : Typed(y),
                boost::to_upper_copy(std::string(form.stem)), sources, ParametersOf(step, form));
    placed_[step.results[0].index] = {node, Layout::kDense};
    if (repacks_ && form.stem.starts_with("mul_mat") &&
        (*case_)[step.Reads()[0]].source == Variable::Source::kWeight)
      tensors_[sources[0]]["packed_for"] = node;
  }

  const Case* case_;
  bool repacks_;
  size_t step_ = 0;
  std::vector<Json> tensors_;
  std::vector<size_t> steps_;  // Of each tensor.
  std::vector<size_t> leaves_;
  std::vector<std::string_view> bytes_;  // Of each leaf.
  std::map<size_t, Placed> placed_;      // By variable.
};

}  // namespace

std::map<size_t, Tensor> RunGraph(LlamaAdapter& adapter, const Case& c, const Refs& results,
                                  int threads, bool repacks) {
  GraphWriter writer(c, repacks);
  const Json request = writer.Request(results, threads);
  try {
    WriteFile(adapter.folder() / "graph.bin", writer.bytes());
  } catch (const InputError& error) {
    throw HarnessFailure{Format("cannot hand the subject its request: {}", error.what())};
  }
  const Json reply = adapter.Ask(request);
  if (reply.contains("unsupported"))
    throw UnsupportedStep("the backend declines it", writer.StepOf(reply["unsupported"]));
  const FileContents file(adapter.folder() / "results.bin");
  std::map<size_t, Tensor> values;
  for (std::string_view rest = file.text(); const Ref ref : results) {
    const size_t size = ElementCount(c[ref].shape) * SizeOf(c[ref].dtype);
    values[ref.index] = TensorFromBytes(rest.substr(0, size), c[ref].dtype, c[ref].shape);
    rest.remove_prefix(size);
  }
  return values;
}

}  // namespace difftest::harness
