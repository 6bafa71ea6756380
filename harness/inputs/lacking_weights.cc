#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>

#include "harness/base/text.h"
#include "harness/inputs/names.h"
#include "harness/inputs/weights.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

using Weights = std::vector<const Weight*>;

// Sorts the parts of a name as a model meets them: numbers by value, and these words in this order.
std::vector<std::string> OrderOfUse(const std::string& name) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"encoder", "decoder", "q", "q_proj", "query", "k", "k_proj",
                                       "key", "v", "v_proj", "value", "weight"});
  std::vector<std::string> parts = Split(name, '.');
  for (std::string& part : parts) {
    const auto* word = std::ranges::find(kWords, part);
    if (word != kWords.end()) {
      part = Format("\1{:02}", word - kWords.begin());
    } else if (std::ranges::all_of(part, [](unsigned char c) { return std::isdigit(c) != 0; })) {
      part = Format("{:0>20}", part);
    }
  }
  return parts;
}

std::vector<std::string> NamesOf(const Weights& weights) {
  std::vector<std::string> names;
  for (const Weight* weight : weights) names.push_back(weight->name());
  return names;
}

std::vector<std::string> NamesOf(const NamedTensors& tensors) {
  const auto names = tensors | std::views::keys;
  return {names.begin(), names.end()};
}

NamePairs NearMissesThatFit(const Weights& weights, const NamedTensors& tensors) {
  std::vector<const Tensor*> values;
  for (const auto& [name, x] : tensors) values.push_back(&x);
  return NearMisses(NamesOf(weights), NamesOf(tensors),
                    [&](size_t i, size_t k) { return Fits(*values[k], *weights[i]); });
}

// Tracers number the weights as they first meet them.
void PairByOrder(const Weights& weights, const NamedTensors& tensors, NamePairs& pairs) {
  std::vector<std::string> names = NamesOf(tensors);
  for (const auto& [wanted, given] : pairs) std::erase(names, given);
  std::ranges::sort(names, {}, OrderOfUse);
  for (const Weight* weight : weights) {
    if (!IsNumbered(*weight) || pairs.contains(weight->name())) continue;
    const auto next = std::ranges::find_if(
        names, [&](const std::string& name) { return Fits(tensors.at(name), *weight); });
    if (next == names.end()) continue;
    pairs[weight->name()] = *next;
    names.erase(next);
  }
}

}  // namespace

Weights MeantToBeReplaced(const Weights& held, const Binding& binding) {
  const NamePairs pairs = NearMissesThatFit(held, binding.left_over);
  Weights meant;
  std::ranges::copy_if(held, std::back_inserter(meant), [&](const Weight* weight) {
    const auto pair = pairs.find(weight->name());
    return pair != pairs.end() && binding.left_over.at(pair->second) != weight->data;
  });
  return meant;
}

std::string DescribeLack(const Weights& lacking, const Binding& binding) {
  const std::vector<std::string> left_over = NamesOf(binding.left_over);
  NamePairs pairs = NearMissesThatFit(lacking, binding.left_over);
  if (pairs.empty()) pairs = NearMisses(NamesOf(lacking), left_over);
  return Format(
      "it lacks {}{}{}", Abridge(NamesOf(lacking)),
      left_over.empty() ? "" : Format(", and holds {}, which no weight takes", Abridge(left_over)),
      DescribeNearMisses(pairs));
}

std::string GuessedNamesFile(const Weights& lacking, const Binding& binding) {
  // A map does not apply to its own results.
  NamedTensors tensors = binding.left_over;
  for (const std::string& name : binding.renamed) tensors.erase(name);
  NamePairs pairs = NearMissesThatFit(lacking, tensors);
  PairByOrder(lacking, tensors, pairs);
  std::vector<std::pair<std::string, std::string>> entries;
  for (const Weight* weight : lacking) {
    if (pairs.contains(weight->name()))
      entries.emplace_back(pairs.at(weight->name()), weight->name());
  }
  if (entries.empty()) return "";
  return Format(
      "\nWhat follows is only a guess, for {} of {}. Check it, and {} --weight-names:\n{}",
      entries.size(), Count(lacking.size(), "weight"),
      binding.renamed.empty() ? "save it as a file for" : "add it to the file of",
      NamesFileText(entries));
}

}  // namespace difftest::harness
