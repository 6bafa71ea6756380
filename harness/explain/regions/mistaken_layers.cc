// A batch norm uses the wrong statistics, or an image is padded in the wrong way.

#include <algorithm>
#include <ranges>

#include "harness/explain/regions/mistakes.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

void AddStatistics(MistakeList& list, size_t step) {
  const Step& call = list.region().step(step);
  const auto* given = call.Find<double>("eps");
  const double eps = given != nullptr ? *given : 0;
  const auto with = [&](const char* op, const Operand& mean, const Operand& variance) {
    return list.Instead(step, [=, &call](Editor& e) {
      const auto& arguments = call.arguments;
      return e(op, {arguments[0].value, arguments[1].value, arguments[2].value, mean, variance,
                    mean == Operand(), 0.0, eps, false});
    });
  };
  const Place place = list.At(step);
  list.Add(place, "statistics", Rarity::kCommon,
           "@ uses the statistics of the batch, as in training", with("batch_norm", kNone, kNone));
  list.Add(place, "statistics", Rarity::kPlain, "@ uses the statistics of each image",
           with("instance_norm", kNone, kNone));
  const Ref* mean = call.Find<Ref>("running_mean");
  const Ref* variance = call.Find<Ref>("running_var");
  if (mean != nullptr && variance != nullptr)
    list.Add(place, "statistics", Rarity::kCommon,
             "@ uses the running statistics, not those of the batch",
             with("batch_norm", *mean, *variance));
}

// `pads` are as `pad` takes them, from the last axis on. `padded` computes the step from an operand
// that has been padded.
void AddPaddings(MistakeList& list, size_t step, const Ints& pads,
                 const std::function<Changes(const Change&)>& padded) {
  if (std::ranges::none_of(pads, [](int64_t pad) { return pad > 0; })) return;
  const auto add = [&](const std::string& text, const Ints& other, const std::string& mode) {
    list.Add(list.At(step), "padding", Rarity::kPlain, text,
             padded([=](Editor& e, Ref x) { return e("pad", {x, other, mode}); }));
  };
  Ints at_end = pads;
  Ints at_start = pads;
  Ints even = pads;
  for (size_t i = 0; i + 1 < pads.size(); i += 2) {
    at_end[i] = at_start[i + 1] = 0;
    at_end[i + 1] = at_start[i] = pads[i] + pads[i + 1];
    even[i] = at_start[i] / 2;
    even[i + 1] = at_start[i] - even[i];
  }
  add("the padding of @ is dropped at the start, so all of it is at the end", at_end, "constant");
  add("all the padding of @ is at the start", at_start, "constant");
  if (even != pads) add("the padding of @ is split evenly between the sides", even, "constant");
  add("@ pads with zeros", pads, "constant");
  for (const char* mode : {"replicate", "reflect", "circular"})
    add(Format("@ pads in the mode '{}'", mode), pads, mode);
}

void AddWindowPaddings(MistakeList& list, size_t step) {
  const Step& call = list.region().step(step);
  const Ints* padding = call.Find<Ints>("padding");
  const bool* is_transposed = call.Find<bool>("transposed");
  if (padding == nullptr || padding->empty() || (is_transposed != nullptr && *is_transposed))
    return;
  const size_t rank = list.region().ShapeOf(call.Reads()[0]).size();
  Ints pads;
  for (size_t i = std::max<size_t>(rank, 3) - 2; i-- > 0;)
    pads.insert(pads.end(), 2, (*padding)[i % padding->size()]);
  AddPaddings(list, step, pads, [=, &list](const Change& pad) {
    return list.Altered(step, [=](Editor& e, Step& copy) {
      copy.arguments[0].value = pad(e, copy.Reads()[0]);
      std::ranges::fill(
          std::get<Ints>(std::ranges::find(copy.arguments, "padding", &Argument::name)->value), 0);
    });
  });
}

void AddFlippedKernel(MistakeList& list, size_t step) {
  Ints axes;
  const auto rank = std::ssize(list.region().ShapeOf(list.region().step(step).Reads()[1]));
  for (int64_t axis = 2; axis < rank; ++axis) axes.push_back(axis);
  list.Add(list.At(step), "transposition", Rarity::kPlain, "the kernel of @ is flipped",
           list.Reading(step, 1, [=](Editor& e, Ref kernel) { return e("flip", {kernel, axes}); }));
}

void AddBlankOutputPadding(MistakeList& list, size_t step) {
  const Ints* more = list.region().step(step).Find<Ints>("output_padding");
  if (more == nullptr || std::ranges::count(*more, 0) == std::ssize(*more)) return;
  const Ref y = list.region().step(step).results[0];
  Ints pads;
  Ints cuts;
  for (const int64_t size : *more | std::views::reverse) {
    pads.insert(pads.end(), {0, size});
    cuts.insert(cuts.end(), {0, -size});
  }
  list.Add(list.At(step), "padding", Rarity::kPlain,
           "the output padding of @ is left 0, and is not computed",
           {{y, [=](Editor& e, Ref) {
               return e("constant_pad_nd", {e("constant_pad_nd", {y, cuts}), pads});
             }}});
}

}  // namespace

void AddLayerMistakes(MistakeList& list) {
  const Region& region = list.region();
  for (size_t step = 0; step < region.size(); ++step) {
    const Step& call = region.step(step);
    const auto has = [&](std::string_view part) { return call.op.find(part) != std::string::npos; };
    const bool convolves = has("conv") && call.Reads().size() > 1;
    if (has("batch_norm") && !has("backward")) AddStatistics(list, step);
    if (convolves) AddFlippedKernel(list, step);
    if (convolves) AddBlankOutputPadding(list, step);
    if ((convolves && !has("transpose")) || has("_pool")) AddWindowPaddings(list, step);
    const Ints* pads = has("pad") && call.arguments.size() > 1
                           ? std::get_if<Ints>(&call.arguments[1].value)
                           : nullptr;
    if (pads == nullptr) continue;
    AddPaddings(list, step, *pads, [&, step](const Change& pad) {
      return list.Instead(step, [pad, x = call.Reads()[0]](Editor& e) { return pad(e, x); });
    });
  }
}

}  // namespace difftest::harness
