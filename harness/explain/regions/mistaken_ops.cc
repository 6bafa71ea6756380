// An op is skipped, applied twice, given another argument, or taken for one like it.

#include <algorithm>
#include <array>

#include "harness/explain/causes/guess_checker.h"
#include "harness/explain/regions/mistakes.h"
#include "ir/format.h"
#include "ir/op_name.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

// The ops of a line take the same arguments.
const std::vector<std::vector<std::string>>& Confusions() {
  static const std::vector<std::vector<std::string>> kConfusions = {
      {"add", "sub"},
      {"mul", "div"},
      {"sin", "cos"},
      {"exp", "exp2", "expm1"},
      {"log", "log2", "log10", "log1p"},
      {"sqrt", "rsqrt", "reciprocal"},
      {"round", "floor", "ceil", "trunc"},
      {"lt", "le", "gt", "ge"},
      {"eq", "ne"},
      {"maximum", "minimum"},
      {"amax", "amin"},
      {"argmax", "argmin"},
      {"max", "min"},
      {"fmod", "remainder"},
      {"softmax", "log_softmax"},
      {"_softmax", "_log_softmax"},
      {"tril", "triu"},
      {"var", "std"},
      {"logical_and", "logical_or"},
      {"bitwise_and", "bitwise_or"},
      {"scatter_add", "scatter"},
      {"index_add", "index_copy"},
      {"upsample_nearest1d", "_upsample_nearest_exact1d"},
      {"upsample_nearest2d", "_upsample_nearest_exact2d"},
      {"upsample_bilinear2d", "_upsample_bilinear2d_aa", "upsample_bicubic2d",
       "_upsample_bicubic2d_aa"}};
  return kConfusions;
}

struct Activation {
  const char* name;
  Ref (*apply)(Editor&, Ref);
};

constexpr auto kActivations = std::to_array<Activation>({
    {"the exact gelu", [](Editor& e, Ref x) { return e("gelu", {x}); }},
    {"gelu with tanh", [](Editor& e, Ref x) { return e("gelu", {x, std::string("tanh")}); }},
    {"the quick gelu, x·sigmoid(1.702·x)",
     [](Editor& e, Ref x) {
       return e("mul.Tensor", {x, e("sigmoid", {e("mul.Scalar", {x, 1.702})})});
     }},
    {"silu", [](Editor& e, Ref x) { return e("silu", {x}); }},
    {"relu", [](Editor& e, Ref x) { return e("relu", {x}); }},
    {"relu6", [](Editor& e, Ref x) { return e("clamp", {x, 0.0, 6.0}); }},
    {"the squared relu",
     [](Editor& e, Ref x) { return e("pow.Tensor_Scalar", {e("relu", {x}), 2.0}); }},
    {"leaky relu", [](Editor& e, Ref x) { return e("leaky_relu", {x}); }},
    {"elu", [](Editor& e, Ref x) { return e("elu", {x}); }},
    {"mish", [](Editor& e, Ref x) { return e("mish", {x}); }},
    {"hardswish", [](Editor& e, Ref x) { return e("hardswish", {x}); }},
    {"hardsigmoid", [](Editor& e, Ref x) { return e("hardsigmoid", {x}); }},
    {"sigmoid", [](Editor& e, Ref x) { return e("sigmoid", {x}); }},
    {"softplus", [](Editor& e, Ref x) { return e("softplus", {x}); }},
    {"tanh", [](Editor& e, Ref x) { return e("tanh", {x}); }},
});

constexpr std::string_view kActivationStems =
    "elu gelu hardsigmoid hardswish hardtanh leaky_relu mish relu relu6 sigmoid silu softplus tanh";

// The value that `y` is a function of, element by element, and all the values on the way.
Refs SourcesOfElements(const Region& region, Ref y, bool& has_activation) {
  Refs chain = {y};
  const std::optional<size_t> step = region.producers[y.index];
  if (!step || !(region.Is(*step, kActivationStems) || region.Is(*step, "add div erf mul pow") ||
                 region.Behind(y) != y))
    return chain;
  has_activation |= region.Is(*step, "erf sigmoid tanh");
  for (const Ref x : region.step(*step).Reads()) {
    constexpr size_t kLongest = 32;
    if (region.ShapeOf(x) != region.ShapeOf(y) ||
        region.producers[x.index].value_or(*step) + kLongest < *step)
      continue;
    if (chain.size() < kLongest)
      std::ranges::copy(SourcesOfElements(region, x, has_activation), std::back_inserter(chain));
  }
  return chain;
}

// What the step is an activation of, as one op or as the last product of one that is written out.
std::optional<Ref> ActivatedBy(const Region& region, size_t step) {
  const Refs reads = region.step(step).Reads();
  if (region.Is(step, kActivationStems) || region.Is(step, "softmax _softmax")) return reads[0];
  if (!region.Is(step, "mul")) return std::nullopt;
  const std::optional<size_t> before = region.producers[reads[0].index];
  if (reads.size() == 1 || region[reads[1]].size() == 1) {
    const bool ends_product =
        before && region.Is(*before, "mul") && region.step(*before).Reads().size() == 2;
    return ends_product ? ActivatedBy(region, *before) : std::nullopt;
  }
  bool has_activation = false;
  const Refs first = SourcesOfElements(region, reads[0], has_activation);
  const Refs second = SourcesOfElements(region, reads[1], has_activation);
  const auto common = std::ranges::find_first_of(first, second);
  return has_activation && common != first.end() ? std::optional(*common) : std::nullopt;
}

void AddActivations(MistakeList& list, size_t step) {
  const std::optional<Ref> x = ActivatedBy(list.region(), step);
  if (!x) return;
  const bool is_softmax = list.region().Is(step, "softmax _softmax");
  for (const Activation& other : kActivations) {
    if (is_softmax && std::string_view(other.name) != "sigmoid") continue;
    list.Add(list.At(step), "activation", Rarity::kCommon,
             Format("the activation is {}", other.name),
             list.Instead(step, [=](Editor& e) { return other.apply(e, *x); }));
  }
}

void AddConfusions(MistakeList& list, size_t step) {
  const Region& region = list.region();
  const std::string& op = region.step(step).op;
  const auto as = [&](const std::string& other, const std::string& text) {
    if (!reference::Supports(other)) return;
    list.Add(list.At(step), "variant", Rarity::kPlain, text,
             list.Altered(step, [=](Editor&, Step& copy) { copy.op = other; }));
  };
  for (const std::vector<std::string>& stems : Confusions()) {
    if (std::ranges::count(stems, StemOf(op)) == 0) continue;
    for (const std::string& stem : stems) {
      const bool flips_sign = stem == "add" || stem == "sub";
      if (stem != StemOf(op))
        as("aten." + stem + op.substr(WithoutOverload(op).size()),
           flips_sign ? Format("a sign is flipped: @ {}s", stem == "add" ? "add" : "subtract")
                      : Format("@ is computed as {}", stem));
    }
  }
  if (op == "aten.mean.dim")
    as("aten.sum.dim_IntList", "@ is a sum, and is not divided by its count");
  if (op == "aten.sum.dim_IntList") as("aten.mean.dim", "@ is a mean");
  if (op == "aten.mean") as("aten.sum", "@ is a sum, and is not divided by its count");
  if (op == "aten.sum") as("aten.mean", "@ is a mean");
  if (region.Is(step, "floor_divide")) {
    list.Add(list.At(step), "rounding", Rarity::kPlain, "@ rounds toward zero, not down",
             list.Altered(step, [](Editor&, Step& copy) {
               copy.op = "aten.div.Tensor_mode";
               copy.arguments.push_back({"rounding_mode", "trunc"});
             }));
  }
  if (region.Is(step, "round")) {
    const Ref x = region.step(step).Reads()[0];
    list.Add(list.At(step), "rounding", Rarity::kPlain, "@ rounds ties away from zero",
             list.Instead(step, [=](Editor& e) {
               return e("copysign.Tensor",
                        {e("floor", {e("add.Scalar", {e("abs", {x}), 0.5})}), x});
             }));
  }
}

void AddSkips(MistakeList& list, size_t step) {
  const Region& region = list.region();
  const Step& call = region.step(step);
  const Refs reads = call.Reads();
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const auto* kept = std::get_if<Ref>(&call.arguments[i].value);
    if (kept == nullptr || region.ShapeOf(*kept) != region.ShapeOf(call.results[0]) ||
        IsFloat(region.wide[*kept].dtype) != IsFloat(region.wide[call.results[0]].dtype))
      continue;
    const Ref x = *kept;
    const bool has_other =
        reads.size() == 2 && reads[0] != reads[1] && region.origins[step].part.empty();
    Place place = list.At(step);
    place.kin += std::to_string(i);
    if (has_other) place.name = region.NameOf(region.Behind(reads[reads[0] == x ? 1 : 0]));
    const std::string by = Format(" by {}", region.NameOf(step));
    list.Add(place, "skipped", Rarity::kPlain, has_other ? "@ is ignored" + by : "@ is skipped",
             list.Instead(step, [=](Editor&) { return x; }));
    const Ref y = call.results[0];
    list.Add(place, "repeated", Rarity::kPlain, "@ is applied twice" + (has_other ? by : ""),
             list.Altered(step, [=](Editor&, Step& copy) { copy.arguments[i].value = y; }));
  }
}

void AddArguments(MistakeList& list, size_t step) {
  const auto name_of = [](const std::string& argument) { return Format("'{}' of @", argument); };
  for (const OtherArgument& other : OtherArguments(list.region().wide, step, name_of)) {
    const std::string& name = list.region().step(step).arguments[other.place].name;
    if (name == "dtype" || name == "approximate" || name == "pin_memory" || name == "layout")
      continue;
    list.Add(list.At(step), other.guess.kind == "variant" ? "variant" : "attribute", Rarity::kPlain,
             other.guess.text, list.Altered(step, [=](Editor&, Step& copy) {
               copy.arguments[other.place].value = other.value;
             }));
  }
  if (list.region().Is(step, "addmm baddbmm")) {
    for (const auto& [factor, text] :
         {std::pair(0.0, "the bias of @ is ignored"), {2.0, "the bias of @ is added twice"}}) {
      list.Add(list.At(step), factor == 0 ? "attribute" : "repeated", Rarity::kPlain, text,
               list.Reading(step, 0, [times = factor](Editor& e, Ref bias) {
                 return e("mul.Scalar", {bias, times});
               }));
    }
  }
}

}  // namespace

void AddOpMistakes(MistakeList& list) {
  for (size_t step = 0; step < list.region().size(); ++step) {
    if (!list.region().Computes(step) ||
        !list.region()[list.region().step(step).results[0]].defined())
      continue;
    AddActivations(list, step);
    AddSkips(list, step);
    AddConfusions(list, step);
    AddArguments(list, step);
  }
}

}  // namespace difftest::harness
