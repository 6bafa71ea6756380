#include "subject/lowering/traced.h"

#include <algorithm>
#include <array>

#include "ir/error.h"
#include "ir/format.h"

namespace difftest::subject {

TracedTensor::TracedTensor(const View& contents)
    : TracedTensor(contents, IdentityOrder(contents.rank())) {}

TracedTensor::TracedTensor(const View& contents, const Axes& order)
    : storage_(std::make_shared<Storage>(contents.Permute(order))),
      alias_(Layout::Dense(storage_->contents.shape()).Permute(Inverse(order))),
      current_(contents) {}

View TracedTensor::Read(Graph& graph) const {
  if (current_version_ != storage_->version) {
    const View& contents = storage_->contents;
    if (alias_.IsDense() && alias_.offset == 0 && alias_.shape == contents.shape()) {
      current_ = contents;
    } else {
      storage_->contents = graph.Dense(contents);
      current_ =
          contents.With({alias_.shape, alias_.strides, alias_.offset + contents.layout.offset});
    }
    current_version_ = storage_->version;
  }
  return current_;
}

void TracedTensor::Write(Graph& graph, const View& value) const {
  current_ = graph.Cast(value, dtype()).BroadcastTo(shape());
  if (alias_.size() == 0) return;
  // An expanded tensor can take a value that repeats just as it does, such as fill_'s.
  Layout destination = alias_;
  Layout source = current_.layout;
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (alias_.strides[axis] == 0 && source.strides[axis] == 0)
      destination.shape[axis] = source.shape[axis] = 1;
  }
  if (destination.IsBroadcast()) throw InputError("it writes to a tensor whose elements overlap");

  View& contents = storage_->contents;
  if (destination.IsDense() && destination.size() == contents.layout.size()) {
    contents = current_.With(source);
  } else {
    contents = graph.Add(Place{{Layout::Dense(contents.shape()), destination}},
                         {contents, current_.With(source)}, dtype(), contents.shape());
  }
  current_version_ = ++storage_->version;
}

TracedTensor TracedTensor::Derive(Graph& graph,
                                  const std::function<Layout(const Layout&)>& map) const {
  const View contents = Read(graph);
  TracedTensor view = *this;
  view.alias_ = map(alias_);
  view.current_ = contents.With(map(contents.layout));
  return view;
}

TracedTensor TracedTensor::Restrided(const Layout& layout) const {
  Require(layout.strides.size() == layout.rank(), "it needs a stride for each axis");
  const auto is_sane = [](int64_t n) { return n >= 0 && n <= kMaxSize; };
  Require(is_sane(layout.offset) && std::ranges::all_of(layout.strides, is_sane),
          "a stride or the offset is out of range");
  if (layout.size() > 0) {
    int64_t last = layout.offset;
    for (size_t i = 0; i < layout.rank(); ++i) last += (layout.shape[i] - 1) * layout.strides[i];
    Require(last < storage_->contents.layout.size(), "it reaches past the end of the storage");
  }
  TracedTensor view = *this;
  view.alias_ = layout;
  view.current_version_ = -1;
  return view;
}

TracedTensor TracedTensor::Reshape(Graph& graph, const Shape& shape) const {
  const View contents = graph.Reshape(Read(graph), shape);
  const std::optional<Layout> alias = alias_.Reshape(shape);
  if (!alias) return TracedTensor(contents);
  TracedTensor view = *this;
  view.alias_ = *alias;
  view.current_ = contents;
  return view;
}

void Traced::WrongKind() const {
  static constexpr std::array kKinds = {"None",     "a bool",   "an int", "a float",
                                        "a string", "a tensor", "a list"};
  throw InputError(Format("{} stands where another kind of operand is needed", kKinds.at(index())));
}

}  // namespace difftest::subject
