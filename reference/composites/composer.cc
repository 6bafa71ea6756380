#include "reference/composites/composer.h"

#include <algorithm>
#include <map>

#include "ir/format.h"
#include "ir/mil/types.h"
#include "ir/onnx/schema.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {

Stack Composer::Results(std::string_view name, Stack arguments) const {
  const Operator* callee = Operator::Find(Format("aten.{}", name));
  if (callee == nullptr) throw UnsupportedError(Format("LibTorch lacks aten.{}", name));
  callee->Box(arguments);
  context_->apply(*callee, arguments);
  return arguments;
}

const c10::IValue& Composer::Named(std::string_view name) const {
  const std::optional<size_t> place = context_->op->FindOperand(name);
  if (!place) throw InputError(Format("its argument '{}' is missing", name));
  tally_.Note(*place);
  return operands_->at(*place);
}

at::Tensor Composer::operator[](std::string_view name) const {
  if (!Named(name).isTensor()) throw InputError(Format("its argument '{}' must be a tensor", name));
  return Named(name).toTensor();
}

std::vector<at::Tensor> Composer::List(std::string_view name) const {
  std::vector<at::Tensor> tensors;
  ForEachTensor(Named(name), [&](const at::Tensor& x) { tensors.push_back(x); });
  if (tensors.empty()) throw InputError(Format("its argument '{}' holds no tensors", name));
  return tensors;
}

Ints Composer::IntList(std::string_view name) const {
  if ((*this)[name].is_floating_point())
    throw InputError(Format("its argument '{}' must hold integers", name));
  const at::Tensor dense = (*this)[name].to(at::kLong).contiguous();
  return {dense.const_data_ptr<int64_t>(), dense.const_data_ptr<int64_t>() + dense.numel()};
}

Ints Composer::IntList(std::string_view name, const Ints& fallback) const {
  Ints ints = Has(name) ? IntList(name) : fallback;
  if (ints.size() != fallback.size())
    throw InputError(Format("its argument '{}' must have {} elements, not {}", name,
                            fallback.size(), ints.size()));
  return ints;
}

std::string Composer::Text(std::string_view name, std::string_view fallback) const {
  if (!Has(name) && !fallback.empty()) return std::string(fallback);
  if (!Named(name).isString()) throw InputError(Format("its argument '{}' must be a string", name));
  return Named(name).toStringRef();
}

std::string Composer::Choice(std::string_view name,
                             std::initializer_list<std::string_view> known) const {
  std::string choice = Text(name, *known.begin());
  if (std::ranges::count(known, choice) == 0)
    throw UnsupportedError(Format("the reference does not understand its {} '{}'", name, choice));
  return choice;
}

at::ScalarType Composer::NamedType(std::string_view name, std::string_view fallback) const {
  return ScalarTypeOf(mil::DTypeNamed(Text(name, fallback)));
}

const Composite* FindComposite(std::string_view op_name) {
  static const auto kComposites = [] {
    std::map<std::string, Composite, std::less<>> all;
    for (const auto family :
         {AtenComposites, GgmlComposites, OnnxComposites, QuantizationComposites, ScaledProducts}) {
      for (const auto& entry : family()) all.insert(entry);
    }
    for (const auto family : {MilCompression, MilElementwise, MilImages, MilLayers, MilTensors}) {
      for (const auto& [name, composite] : family()) {
        all.emplace("mil." + name, [compose = composite](const Composer& c) {
          Stack results = compose(c);
          c.RefuseUnread();
          return results;
        });
      }
    }
    return all;
  }();
  const auto found = kComposites.find(op_name);
  if (found != kComposites.end()) return &found->second;
  static const Composite kDefined = FollowOnnxDefinition;
  return difftest::onnx::HasDefinition(op_name) ? &kDefined : nullptr;
}

}  // namespace difftest::reference
