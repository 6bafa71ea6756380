// ONNX's sequences, which are lists of tensors.

#include <ATen/ScalarOps.h>

#include "reference/composites/onnx/node.h"
#include "reference/interpreter/results.h"

namespace difftest::reference::onnx {
namespace {

using Items = std::vector<at::Tensor>;

Items ItemsOf(const Node& n) {
  Expect(n.At(0).isList(), "it needs a sequence");
  return TensorsIn({n.At(0)});
}

Stack AsSequence(const Items& items) {
  const c10::impl::GenericList list(c10::AnyType::get());
  for (const at::Tensor& item : items) list.push_back(item);
  return {list};
}

// A negative one counts from the end. `last` is the last that is valid, and the default.
int64_t PositionIn(const Node& n, const Items& items, int64_t last) {
  int64_t position = n.Whole("position", last);
  if (position < 0) position += std::ssize(items);
  Expect(position >= 0 && position <= last, "the position is outside the sequence");
  return position;
}

Stack Insert(const Node& n) {
  Items items = ItemsOf(n);
  items.insert(items.begin() + PositionIn(n, items, std::ssize(items)), n["tensor"]);
  return AsSequence(items);
}

Stack Erase(const Node& n) {
  Items items = ItemsOf(n);
  items.erase(items.begin() + PositionIn(n, items, std::ssize(items) - 1));
  return AsSequence(items);
}

at::Tensor ItemAt(const Node& n) {
  const Items items = ItemsOf(n);
  return n("alias", {items[PositionIn(n, items, std::ssize(items) - 1)]});
}

Stack SplitUp(const Node& n) {
  const at::Tensor x = n.In(0);
  const int64_t axis = n.Axis(x.dim(), 0);
  const bool keeps_axis = n.Is("keepdims", true);
  if (!n.Has("split")) return AsSequence(keeps_axis ? x.split(1, axis) : x.unbind(axis));
  const Ints sizes = n.Wholes("split");
  const bool is_one_size = n.At(1).isTensor() ? n.In(1).dim() == 0 : !n.At(1).isList();
  return AsSequence(is_one_size ? x.split(sizes[0], axis) : x.split_with_sizes(sizes, axis));
}

}  // namespace

Table Sequences() {
  return {
      {"ConcatFromSequence",
       [](const Node& n) {
         return n(n.Is("new_axis") ? "stack" : "cat", {n.Inputs(), n.Whole("axis", 0)});
       }},
      {"SequenceAt", ItemAt},
      {"SequenceConstruct", [](const Node& n) { return AsSequence(n.Inputs()); }},
      {"SequenceEmpty",
       [](const Node& n) {
         n.Ignore({"dtype"});
         return AsSequence({});
       }},
      {"SequenceErase", Erase},
      {"SequenceInsert", Insert},
      {"SequenceLength",
       [](const Node& n) { return c10::scalar_to_tensor(std::ssize(ItemsOf(n))); }},
      {"SplitToSequence", SplitUp},
  };
}

}  // namespace difftest::reference::onnx
