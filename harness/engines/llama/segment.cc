#include "harness/engines/llama/segment.h"

#include <algorithm>
#include <bit>
#include <boost/algorithm/string/case_conv.hpp>
#include <cstring>
#include <map>

#include "harness/engines/flat_subject.h"
#include "ir/format.h"
#include "ir/ggml/block_types.h"
#include "ir/ggml/ops.h"

namespace difftest::harness {
namespace {

// What its strides step over: a number, or a block.
struct Unit {
  DType dtype;
  int64_t bytes;
  int64_t elements;
};

Unit UnitOf(const GgmlTensor& x) {
  if (const ggml::BlockType* type = ggml::FindBlockType(x.type))
    return {DType::kU8, type->bytes, type->size};
  const std::optional<DType> dtype = ggml::DTypeNamed(x.type);
  if (!dtype) throw UnsupportedError(Format("the reference lacks the type {}", x.type));
  return {*dtype, static_cast<int64_t>(SizeOf(*dtype)), 1};
}

bool HoldsFloats(const GgmlTensor& x) { return UnitOf(x).elements > 1 || IsFloat(UnitOf(x).dtype); }

// The same view, if its root held f32.
GgmlTensor InF32(GgmlTensor view) {
  const Unit unit = UnitOf(view);
  const auto widened = [&](int64_t bytes) { return bytes / unit.bytes * unit.elements * 4; };
  std::ranges::transform(view.strides, view.strides.begin(), widened);
  if (unit.elements > 1) view.strides[0] = 4;
  view.offset = widened(view.offset);
  view.type = "f32";
  return view;
}

class CaseWriter {
 public:
  CaseWriter(const Segment& segment, const Widening& widening)
      : segment_(&segment), widening_(&widening) {}

  SegmentCase Run() {
    for (size_t i = 0; i < segment_->nodes.size(); ++i) {
      try {
        AddNode(i);
      } catch (const UnsupportedError& error) {
        throw UnsupportedStep(error.what(), i);
      }
    }
    return std::move(result_);
  }

 private:
  Ref Add(Variable variable, const std::string& name) {
    result_.names.push_back(name);
    return result_.c.Add(std::move(variable));
  }

  Ref AddStep(Step step, const std::string& name) {
    step.results = {Add({.is_ignored = true}, name)};
    return result_.c.steps.emplace_back(std::move(step)).results[0];
  }

  Ref AddLeaf(const GgmlTensor& view) {
    const GgmlTensor& root = segment_->tensors[view.root];
    const Tensor contents = *widening_ && HoldsFloats(view)
                                ? ContentsOf(InF32(view), (*widening_)(root))
                                : ContentsOf(view, root.before);
    return Add({root.is_weight ? Variable::Source::kWeight : Variable::Source::kInput,
                contents.dtype(), contents.shape(), contents},
               root.name);
  }

  Ref Read(const GgmlTensor& view) {
    const auto found = values_.find(view.root);
    if (found == values_.end()) return AddLeaf(view);
    const auto& [whole, shape] = found->second;
    if (!whole || view.type != segment_->tensors[view.root].type)
      throw UnsupportedError("it reads what an earlier node wrote in part, or as another type");
    if (view.is_dense() && view.offset == 0 && view.shape() == shape) return *whole;
    Ints strides;
    for (size_t axis = view.shape().size(); axis-- > 0;)
      strides.push_back(std::max<int64_t>(view.strides.at(axis) / UnitOf(view).bytes, 1));
    return AddView(*whole, view.shape(), strides, view.offset / UnitOf(view).bytes, "");
  }

  Ref AddView(Ref whole, const Shape& size, const Ints& stride, int64_t offset,
              const std::string& name) {
    return AddStep(
        {"ggml.view", {{"a", whole}, {"size", size}, {"stride", stride}, {"offset", offset}}},
        name);
  }

  void AddSources(const GgmlTensor& node, const ggml::OpForm& form, Step& step) {
    for (size_t i = 0; i < node.sources.size(); ++i) {
      const std::optional<size_t> source = node.sources[i];
      // A copy's second source is where it goes.
      if (i >= form.sources.size() && source && form.stem != "cpy")
        throw UnsupportedError(Format("the reference does not know its source {}", i));
      if (i >= form.sources.size()) continue;
      Argument& argument = step.arguments.emplace_back(std::string(form.sources[i].name));
      if (!source) continue;
      const GgmlTensor& x = segment_->tensors[*source];
      if (UnitOf(x).elements > 1 && !*widening_ && (i > 0 || !form.takes_blocks))
        throw UnsupportedError(Format("the reference lacks it for the type {}", x.type));
      argument.value = Read(x);
    }
  }

  static void AddParameters(const GgmlTensor& node, const ggml::OpForm& form, Step& step) {
    std::vector<int32_t> unread = node.parameters;
    for (const ggml::Parameter& parameter : form.parameters) {
      const int32_t bits = std::exchange(unread.at(parameter.slot), 0);
      step.arguments.push_back({std::string(parameter.name),
                                parameter.is_real ? Operand(double{std::bit_cast<float>(bits)})
                                                  : Operand(int64_t{bits})});
    }
    for (const int slot : form.idle_slots) unread.at(slot) = 0;
    const auto other = std::ranges::find_if(unread, [](int32_t bits) { return bits != 0; });
    if (other != unread.end()) {
      throw UnsupportedError(
          Format("the reference does not know its parameter {}", other - unread.begin()));
    }
  }

  void AddNode(size_t i) {
    const GgmlTensor& node = segment_->node(i);
    Step step = {OpNameOf(*segment_, i), {}};
    const ggml::OpForm* form = ggml::FindForm(step.op);
    if (form == nullptr) throw UnsupportedError("the reference lacks it");
    if (UnitOf(node).elements > 1)
      throw UnsupportedError(Format("the reference cannot write the type {}", node.type));
    if (*widening_) step.op = Format("ggml.{}", form->stem);
    AddSources(node, *form, step);
    AddParameters(node, *form, step);
    if (form->stem == "cpy")
      step.arguments.push_back({"type", *widening_ && HoldsFloats(node) ? "f32" : node.type});
    if (form->stem == "repeat") step.arguments.push_back({"size", node.shape()});
    // A copy may take another shape.
    const bool is_copy = form->stem == "cpy" || form->stem == "cont";
    if (is_copy && segment_->tensors[node.sources[0].value_or(0)].shape() != node.shape()) {
      Ints strides;
      for (int64_t inner = ElementCount(node.shape()); const int64_t size : node.shape())
        strides.push_back(inner /= size);
      step.arguments[0].value =
          AddView(std::get<Ref>(step.arguments[0].value), node.shape(), strides, 0, "");
    }
    const Ref y = result_.results.emplace_back(AddStep(std::move(step), node.name));
    result_.c[y].is_returned = node.after.defined();
    // A source model turns its heads with the tokens inside them, and is to find its like.
    if (const GgmlSizes& n = node.sizes; *widening_ && form->stem == "rope" && n[3] == 1)
      AddView(y, {n[1], n[2], n[0]}, {n[0], n[0] * n[1], 1}, 0, node.name);
    values_[node.root] = {segment_->WritesPart(i) ? std::nullopt : std::optional(y), node.shape()};
  }

  const Segment* segment_;
  const Widening* widening_;
  SegmentCase result_;
  // By root, once a node has written it: its value if that is all of it, and the shape of that.
  std::map<size_t, std::pair<std::optional<Ref>, Shape>> values_;
};

}  // namespace

bool GgmlTensor::is_dense() const {
  const Unit unit = UnitOf(*this);
  int64_t expected = unit.bytes;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t count = axis == 0 ? sizes[0] / unit.elements : sizes.at(axis);
    if (count > 1 && strides.at(axis) != expected) return false;
    expected *= count;
  }
  return true;
}

Shape GgmlTensor::shape() const {
  Shape shape(sizes.rbegin(), sizes.rend());
  while (shape.size() > 1 && shape[0] == 1) shape.erase(shape.begin());
  return shape;
}

bool Segment::WritesPart(size_t i) const {
  const GgmlTensor& y = node(i);
  if (y.root == nodes[i]) return false;
  const bool is_known = ggml::DTypeNamed(y.type).has_value();
  return !is_known || !y.is_dense() ||
         ElementCount(y.shape()) != ElementCount(tensors[y.root].shape());
}

Tensor ContentsOf(const GgmlTensor& view, const Tensor& bytes) {
  const Unit unit = UnitOf(view);
  GgmlSizes counts = view.sizes;
  counts[0] /= unit.elements;
  Shape shape = view.shape();
  shape.back() = counts[0];
  if (unit.elements > 1) shape.push_back(unit.bytes);
  int64_t end = view.offset + unit.bytes;
  for (size_t axis = 0; axis < counts.size(); ++axis)
    end += (counts.at(axis) - 1) * view.strides.at(axis);
  if (ElementCount(shape) == 0) throw UnsupportedError("the reference takes no empty source");
  if (!bytes.defined() || end > std::ssize(bytes.bytes()))
    throw UnsupportedError(Format("{} reaches past what it is a view of", view.name));
  std::byte* first = bytes.data<std::byte>() + view.offset;
  if (view.is_dense()) return {unit.dtype, shape, {first, [bytes](void*) {}}};
  const Tensor dense(unit.dtype, shape);
  const int64_t run = view.strides[0] == unit.bytes ? counts[0] : 1;
  auto* to = dense.data<std::byte>();
  for (int64_t row = 0; row < counts[1] * counts[2] * counts[3]; ++row) {
    const std::byte* from = first + row % counts[1] * view.strides[1] +
                            row / counts[1] % counts[2] * view.strides[2] +
                            row / counts[1] / counts[2] * view.strides[3];
    for (int64_t i = 0; i < counts[0]; i += run, to += run * unit.bytes)
      std::memcpy(to, from + i * view.strides[0], run * unit.bytes);
  }
  return dense;
}

std::string OpNameOf(const Segment& segment, size_t node) {
  const GgmlTensor& y = segment.node(node);
  std::string name = "ggml." + (y.op == "DUP" ? "cont" : boost::to_lower_copy(y.op));
  const ggml::OpForm* form = ggml::FindForm(name);
  if (form == nullptr || !form->takes_blocks || !y.sources[0]) return name;
  const std::string& type = segment.tensors[y.sources[0].value_or(0)].type;
  return ggml::DTypeNamed(type) ? name : Format("{}.{}", name, type);
}

SegmentCase ToCase(const Segment& segment, const Widening& widening) {
  return CaseWriter(segment, widening).Run();
}

}  // namespace difftest::harness
