#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "subject/blocks/elementwise.h"
#include "subject/graph/graph.h"

namespace difftest::subject {

// A tensor of the source program, with PyTorch's aliasing. This is where mutation is removed: a
// write gives the shared storage new contents, and every other view derives itself from those.
class TracedTensor {
 public:
  // A tensor with a storage of its own, which PyTorch would lay out row-major or in `order`.
  explicit TracedTensor(const View& contents);
  TracedTensor(const View& contents, const Axes& order);

  DType dtype() const { return current_.dtype; }
  const Shape& shape() const { return alias_.shape; }
  size_t rank() const { return alias_.rank(); }
  // The strides that PyTorch would have, which decide what aliases what.
  const Layout& alias() const { return alias_; }
  bool was_written() const { return storage_->version > 0; }

  // PyTorch's qint8 and the like are codes that carry their scale and zero point.
  const std::optional<Affine>& affine() const { return affine_; }
  TracedTensor WithAffine(std::optional<Affine> affine) const {
    TracedTensor tensor = *this;
    tensor.affine_ = std::move(affine);
    return tensor;
  }

  // Such a tensor has one axis more than in PyTorch, for the real and the imaginary part.
  bool is_complex() const { return is_complex_; }
  TracedTensor AsComplex(bool is_complex) const {
    TracedTensor tensor = *this;
    tensor.is_complex_ = is_complex;
    return tensor;
  }

  View Read(Graph& graph) const;
  // Casts and broadcasts `value` as copy_ does.
  void Write(Graph& graph, const View& value) const;

  // Another view of the same storage.
  TracedTensor Derive(Graph& graph, const std::function<Layout(const Layout&)>& map) const;
  // The same, by its place in the storage.
  TracedTensor Restrided(const Layout& layout) const;
  // A view where PyTorch's reshape gives one, and otherwise a copy.
  TracedTensor Reshape(Graph& graph, const Shape& shape) const;

 private:
  struct Storage {
    View contents;  // In row-major order, its elements are the storage's.
    int version = 0;
  };

  std::shared_ptr<Storage> storage_;
  Layout alias_;
  // Saves going through the storage's order, which may cost a copy, until it is next written.
  mutable View current_;
  mutable int current_version_ = 0;
  std::optional<Affine> affine_;
  bool is_complex_ = false;
};

// What a value of the source is while it is traced. Only tensors' elements are unknown.
struct Traced;
using TracedList = std::shared_ptr<std::vector<Traced>>;
struct Traced
    : std::variant<std::monostate, bool, int64_t, double, std::string, TracedTensor, TracedList> {
  using variant::variant;  // NOLINT(modernize-use-equals-default)

  template <typename T>
  bool Is() const {
    return std::holds_alternative<T>(*this);
  }
  template <typename T>
  const T& As() const {
    if (!Is<T>()) WrongKind();
    return std::get<T>(*this);
  }

  bool IsNumber() const { return Is<bool>() || Is<int64_t>() || Is<double>(); }
  int64_t ToInt() const { return Is<bool>() ? int64_t{As<bool>()} : As<int64_t>(); }
  double ToDouble() const { return Is<double>() ? As<double>() : static_cast<double>(ToInt()); }

  static Traced List(std::vector<Traced> items) {
    return std::make_shared<std::vector<Traced>>(std::move(items));
  }

 private:
  [[noreturn]] void WrongKind() const;
};

}  // namespace difftest::subject
