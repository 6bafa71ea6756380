// ONNX's sequences. They are lists while the program is traced, and leave nothing in the graph.

#include "subject/blocks/movement.h"
#include "subject/lowering/registry.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject {
namespace {

using Tensors = std::vector<Traced>;

// It may count from the end. Without one it is the last of `count` places.
std::ptrdiff_t PlaceIn(const onnx::Arguments& in, const Tensors& items, int64_t count) {
  const int64_t given = in.Int("position", count - 1);
  const int64_t place = given < 0 ? given + std::ssize(items) : given;
  Require(place >= 0 && place < count, "the sequence has no such position");
  return place;
}

Traced WithOneMore(const Call& call) {
  Tensors items = *call[0].As<TracedList>();
  items.insert(items.begin() + PlaceIn(onnx::Arguments(call), items, std::ssize(items) + 1),
               call[1]);
  return Traced::List(items);
}

Traced WithOneLess(const Call& call) {
  Tensors items = *call[0].As<TracedList>();
  items.erase(items.begin() + PlaceIn(onnx::Arguments(call), items, std::ssize(items)));
  return Traced::List(items);
}

Traced OneOf(const Call& call) {
  const Tensors& items = *call[0].As<TracedList>();
  return items[PlaceIn(onnx::Arguments(call), items, std::ssize(items))];
}

Traced Joined(const Call& call) {
  const onnx::Arguments in(call);
  std::vector<View> parts = in.All();
  const bool stacks = in.Flag("new_axis");
  const size_t rank = parts[0].rank();
  const size_t axis = in.Axis(rank + (stacks ? 1 : 0), 0);
  for (View& part : parts) {
    Require(part.rank() == rank, "the tensors differ in rank");
    if (stacks) part = part.Unsqueeze(axis);
  }
  return TracedTensor(Concatenate(in.graph(), parts, axis, parts[0].dtype));
}

Traced Pieces(const Call& call) {
  const onnx::Arguments in(call);
  const View x = in[0];
  const size_t axis = in.Axis(x.rank(), 0);
  const int64_t extent = x.shape()[axis];
  Shape sizes = in.Has("split") ? in.Ints("split") : Shape{1};
  const bool is_vector =
      in.Has("split") && (call[1].Is<TracedList>() || (!call[1].IsNumber() && in[1].rank() > 0));
  if (!is_vector) {
    const int64_t each = sizes.at(0);
    Require(each > 0, "the size of a piece is not positive");
    sizes.assign(extent / each, each);
    if (extent % each > 0) sizes.push_back(extent % each);
  }
  const bool drops_axis = !in.Has("split") && !in.Flag("keepdims", true);
  Tensors pieces;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    Require(size >= 0 && size <= extent - start, "the pieces do not fit the axis");
    pieces.emplace_back(
        TracedTensor(drops_axis ? x.Select(axis, start) : x.Slice(axis, start, size)));
    start += size;
  }
  return Traced::List(pieces);
}

}  // namespace

OpTable OnnxSequenceOps() {
  return {
      {"onnx.ConcatFromSequence", Joined},
      {"onnx.SequenceAt", OneOf},
      {"onnx.SequenceConstruct", [](const Call& call) { return call[0]; }},
      {"onnx.SequenceEmpty", [](const Call&) { return Traced::List({}); }},
      {"onnx.SequenceErase", WithOneLess},
      {"onnx.SequenceInsert", WithOneMore},
      {"onnx.SequenceLength",
       [](const Call& call) -> Traced {
         const int64_t length = std::ssize(*call[0].As<TracedList>());
         return TracedTensor(call.graph().Constant(ScalarTensor(length, DType::kI64)));
       }},
      {"onnx.SplitToSequence", Pieces},
  };
}

}  // namespace difftest::subject
