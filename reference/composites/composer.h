#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "ir/operand_tally.h"
#include "ir/program.h"
#include "reference/interpreter/operator.h"
#include "reference/interpreter/weak_map.h"
#include "reference/profile.h"

// Ops that LibTorch lacks are short compositions of ATen calls, and so inherit their bounds.
namespace difftest::reference {

using Ints = std::vector<int64_t>;

// A code stands for (code − zero_point) · scale. Both broadcast to the tensor.
struct Affine {
  at::Tensor scale;
  at::Tensor zero_point;  // Undefined means 0.
};

// LibTorch deprecates qint8 and the like. Here they are plain codes, with their meaning beside
// them.
using QuantizedTensors = WeakMap<c10::TensorImpl, Affine>;

inline const Affine* AffineOf(const QuantizedTensors& quantized, const c10::IValue& x) {
  return x.isTensor() ? quantized.Find(x.toTensor().unsafeGetTensorImpl()) : nullptr;
}

// One run of a composite: its operands, and the way to call ATen. Whatever computes has to go
// through here to be shadowed. A view may be taken directly, since shadows go by storage.
class Composer {
 public:
  struct Context {
    const Op* op;
    std::function<void(const Operator&, Stack&)> apply;
    at::ScalarType default_float;
    std::optional<DType> declared;  // Of the first result.
    QuantizedTensors* quantized;
    bool widens = true;
    // Adds to the error of a result. Empty where no bounds are kept.
    std::function<void(const at::Tensor& result, const at::Tensor& error)> allow = {};
    // Says that an engine may store a value in a narrower dtype. The bound gains `error`.
    std::function<void(const at::Tensor& x, DType, const at::Tensor& error)> may_round = {};
    int onnx_opset = 0;
    // Sees a quantizer's codes before they are rounded and clamped.
    std::function<void(const at::Tensor& codes, const at::Tensor& zero_point, Range)> watch = {};
    bool spares_codes = false;  // Quantizers give floats, and neither round nor clip them.
    // Whether a value is as good as given, with no region behind it. Empty where no bounds are
    // kept.
    std::function<bool(const at::Tensor&)> starts_region = {};
    bool defers_zero_points = false;  // These two are as the profile says.
    bool stores_steps = false;
    GgmlKernel ggml_kernel = {};
  };

  Composer(const Context& context, const Stack& operands)
      : context_(&context), operands_(&operands) {}

  const Context& context() const { return *context_; }
  const Stack& operands() const {
    tally_.NoteAll();
    return *operands_;
  }

  // An ATen op, by its name without "aten.".
  Stack Results(std::string_view name, Stack arguments) const;
  at::Tensor operator()(std::string_view name, Stack arguments) const {
    return Results(name, std::move(arguments))[0].toTensor();
  }
  at::Tensor Cast(const at::Tensor& x, at::ScalarType dtype) const {
    return x.scalar_type() == dtype ? x : (*this)("_to_copy", {x, dtype});
  }
  // f16 and bf16 as f32, for an op of several steps that rounds only its result.
  at::Tensor Widen(const at::Tensor& x) const {
    return context_->widens && c10::isReducedFloatingType(x.scalar_type()) ? Cast(x, at::kFloat)
                                                                           : x;
  }
  at::Tensor Reshape(const at::Tensor& x, const Ints& shape) const {
    return (*this)("reshape", {x, shape});
  }

  // Whether it is as large as a language model's table of tokens, and as good as given. To shadow
  // each step on all of it at once would take gigabytes.
  bool IsHugeTable(const at::Tensor& x) const {
    constexpr int64_t kHuge = int64_t{1} << 24;
    return x.numel() >= kHuge && context_->starts_region && context_->starts_region(x);
  }

  // Operands by place, as ATen has them. One that is left out is None.
  c10::IValue At(size_t i) const {
    tally_.Note(i);
    return i < operands_->size() ? (*operands_)[i] : c10::IValue();
  }

  at::Tensor WideAt(size_t i) const { return Widen(At(i).toTensor()); }
  // The same for terms that are added up in the result, which an engine may keep in their dtype.
  at::Tensor TermsAt(size_t i) const {
    return context_->stores_steps ? At(i).toTensor() : WideAt(i);
  }
  bool HasAt(size_t i) const { return !At(i).isNone(); }

  // Operands by name, as MIL has them. One that is left out and has no fallback is an InputError.
  bool Has(std::string_view name) const { return context_->op->FindOperand(name).has_value(); }
  at::Tensor operator[](std::string_view name) const;
  std::vector<at::Tensor> List(std::string_view name) const;
  Ints IntList(std::string_view name) const;
  // As long as `fallback`.
  Ints IntList(std::string_view name, const Ints& fallback) const;
  template <typename T>
  T Get(std::string_view name, T fallback) const {
    return Has(name) ? (*this)[name].template item<T>() : fallback;
  }
  int64_t Int(std::string_view name, int64_t fallback) const { return Get(name, fallback); }
  std::string Text(std::string_view name, std::string_view fallback = "") const;
  // One of those, of which the first is the default. Throws UnsupportedError for another.
  std::string Choice(std::string_view name, std::initializer_list<std::string_view> known) const;
  at::ScalarType NamedType(std::string_view name, std::string_view fallback = "") const;

  // An op with named operands has to read each, or to say that it cannot change the result.
  void Ignore(std::initializer_list<std::string_view> names) const {
    tally_.Note(*context_->op, names);
  }
  void RefuseUnread() const { tally_.RefuseRest(*context_->op, "the reference"); }

 protected:
  const c10::IValue& Named(std::string_view name) const;

 private:
  const Context* context_;
  const Stack* operands_;
  OperandTally tally_;
};

// Gives the op's result, or its results.
struct Composite : std::function<Stack(const Composer&)> {
  template <typename Compose>
  Composite(Compose compose)
      : function([compose = std::move(compose)](const Composer& c) -> Stack {
          if constexpr (std::is_same_v<std::invoke_result_t<Compose, const Composer&>, Stack>) {
            return compose(c);
          } else {
            return {compose(c)};
          }
        }) {}
};

// Each of these is one file of this folder. MIL's go by name without "mil.".
using CompositeTable = std::vector<std::pair<std::string, Composite>>;
CompositeTable AtenComposites();
CompositeTable QuantizationComposites();
CompositeTable ScaledProducts();
CompositeTable MilCompression();
CompositeTable MilElementwise();
CompositeTable MilImages();
CompositeTable MilLayers();
CompositeTable MilTensors();
// All of ggml/.
CompositeTable GgmlComposites();
// All of onnx/, and what stands for the ops that ONNX defines by those.
CompositeTable OnnxComposites();
Stack FollowOnnxDefinition(const Composer& c);

// Null if there is none.
const Composite* FindComposite(std::string_view op_name);
// What an ATen op means when an operand is a quantized tensor.
const Composite* FindQuantizedForm(std::string_view op_name);

}  // namespace difftest::reference
