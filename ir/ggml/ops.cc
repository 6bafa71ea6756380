#include "ir/ggml/ops.h"

#include <algorithm>

#include "ir/format.h"
#include "ir/ggml/block_types.h"
#include "ir/op_name.h"

namespace difftest::ggml {
namespace {

using enum Layout;

Source Optional(std::string_view name) { return {name, kDense, true}; }
Parameter Whole(std::string_view name, int slot, std::optional<double> neutral = {}) {
  return {name, slot, false, neutral};
}
Parameter Real(std::string_view name, int slot, std::optional<double> neutral = {}) {
  return {name, slot, true, neutral};
}

std::vector<OpForm> MakeForms() {
  const Source rows = {"a", kDenseRows};
  std::vector<OpForm> forms = {
      {"add_id", {{"a"}, {"b"}, {"ids"}}},
      {"argsort", {{"a"}}, {Whole("descending", 0, 0)}},
      {"clamp", {{"a"}}, {Real("min", 0), Real("max", 1)}},
      {"concat", {rows, {"b", kDenseRows}}, {Whole("ggml_axis", 0)}},
      {.stem = "cont", .sources = {{"a", kAny}}},
      {.stem = "cpy", .sources = {{"a", kAny}}, .extra = "type"},
      {"fill", {{"a"}}, {Real("value", 0)}},
      {"flash_attn_ext",
       {{"q", kDenseRows},
        {"k", kDenseRows},
        {"v", kDenseRows},
        Optional("mask"),
        Optional("sinks")},
       {Real("scale", 0, 1), Real("max_bias", 1, 0), Real("softcap", 2, 0),
        Whole("precision", 3, 0)},
       {4}},
      {.stem = "get_rows", .sources = {rows, {"rows"}}, .takes_blocks = true},
      {"mul_mat", {rows, {"b", kDenseRows}}, {Whole("precision", 0, 0)}, {1, 3}, true},
      {"mul_mat_id", {{"a"}, {"b"}, {"ids"}}, {Whole("precision", 0, 0)}, {1, 3}, true},
      {.stem = "repeat", .sources = {{"a"}}, .extra = "size"},
      {"rope",
       {rows, {"positions"}, Optional("freq_factors")},
       {Whole("n_dims", 1), Whole("mode", 2, 0), Whole("keeps_fractions", 3, 0),
        Whole("n_ctx_orig", 4, 0), Real("freq_base", 5, 10000), Real("freq_scale", 6, 1),
        Real("ext_factor", 7, 0), Real("attn_factor", 8, 1), Real("beta_fast", 9, 32),
        Real("beta_slow", 10, 1)}},
      {"scale", {{"a"}}, {Real("scale", 0, 1), Real("bias", 1, 0)}},
      {"set_rows", {rows, {"rows"}, {"target"}}},
      {"soft_max",
       {{"a"}, Optional("mask"), Optional("sinks")},
       {Real("scale", 0, 1), Real("max_bias", 1, 0)}},
      {"swiglu_oai",
       {{"a"}, Optional("b")},
       {Whole("swapped", 1, 0), Real("alpha", 2), Real("limit", 3)},
       {0}},
      {.stem = "view", .sources = {{"a"}}, .extra = "size stride offset"}};
  for (const char* stem : {"add", "div", "mul", "sub"})
    forms.push_back({stem, {rows, {"b", kDenseRows}}});
  for (const char* stem : {"l2_norm", "norm", "rms_norm"})
    forms.push_back({stem, {rows}, {Real("eps", 0)}});
  for (const char* stem : {"cos", "log", "mean", "sin", "sqr", "sqrt", "sum_rows"})
    forms.push_back({stem, {{"a"}}});
  // The first slot of these two families says which member it is.
  for (const char* stem : {"abs", "elu", "exp", "gelu", "gelu_erf", "gelu_quick", "hardsigmoid",
                           "hardswish", "neg", "relu", "sigmoid", "silu", "softplus", "tanh"})
    forms.push_back({stem, {{"a"}}, {}, {0}});
  for (const char* stem : {"geglu", "geglu_erf", "geglu_quick", "reglu", "swiglu"})
    forms.push_back({stem, {{"a"}, Optional("b")}, {Whole("swapped", 1, 0)}, {0}});
  return forms;
}

}  // namespace

const std::vector<OpForm>& OpForms() {
  static const std::vector<OpForm> kForms = MakeForms();
  return kForms;
}

const OpForm* FindForm(std::string_view op_name) {
  const auto found = std::ranges::find(OpForms(), StemOf(op_name), &OpForm::stem);
  if (!IsGgmlOp(op_name) || found == OpForms().end()) return nullptr;
  const bool is_known = WithoutOverload(op_name) == op_name ||
                        (found->takes_blocks && BlockTypeOfOp(op_name) != nullptr);
  return is_known ? &*found : nullptr;
}

std::vector<std::string> NamesOf(const OpForm& form) {
  std::vector<std::string> names = {Format("ggml.{}", form.stem)};
  for (const BlockType& type : kBlockTypes) {
    if (form.takes_blocks) names.push_back(Format("ggml.{}.{}", form.stem, type.name));
  }
  return names;
}

std::optional<DType> DTypeNamed(std::string_view type) {
  using enum DType;
  for (const DType dtype : {kF32, kF16, kBF16, kI8, kI16, kI32, kI64}) {
    if (Name(dtype) == type) return dtype;
  }
  return std::nullopt;
}

}  // namespace difftest::ggml
