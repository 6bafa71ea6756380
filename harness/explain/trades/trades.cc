#include "harness/explain/trades/trades.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "harness/base/text.h"
#include "harness/explain/trades/signs.h"
#include "harness/judge/profiles.h"

namespace difftest::harness {
namespace {

struct KnownTrade {
  const char* name;
  std::string_view key;  // Of those with one key, only the last counts.
  const char* text;
};

// From the one that allows least to the one that allows most.
constexpr auto kTrades = std::to_array<KnownTrade>({
    {"flush-denormals", "", "denormals count as 0"},
    {"moved-scales", "", "a product's scales are applied to its sum"},
    {"integer-bias", "", "a bias is rounded to whole steps"},
    {"f32-storage", "storage", "it computes in f32 where the model has f64"},
    {"winograd-2", "winograd", "convolutions use Winograd's tiles of 2"},
    {"fast-activations", "", "activations are approximated"},
    {"winograd-4", "winograd", "convolutions use Winograd's tiles of 4"},
    {"hopper", "gpu", "sums are truncated as on Hopper's tensor cores"},
    {"ampere", "gpu", "sums are truncated as on Ampere's tensor cores"},
    {"volta", "gpu", "sums are truncated as on Volta's tensor cores"},
    {"ada", "gpu", "sums are truncated as on Ada's tensor cores"},
    {"fast-accumulation", "", "float8 sums are never moved to f32"},
    {"f16-partial-sums", "", "the parts of a split sum are stored in f16"},
    {"bf16-partial-sums", "", "the parts of a split sum are stored in bf16"},
    {"excess-precision", "", "values keep extra precision"},
    {"f16-inputs", "inputs", "products take f16 operands"},
    {"tf32", "inputs", "products take TF32 operands"},
    {"f16-storage", "storage", "values are stored in f16"},
    {"half-folding", "", "scales are folded into weights in half precision"},
    {"bf16-inputs", "inputs", "products take bf16 operands"},
    {"half-arithmetic", "", "ops compute in half precision"},
    {"bf16-storage", "storage", "values are stored in bf16"},
    {"f16-accumulator", "accumulator", "sums are kept in f16"},
    {"bf16-accumulator", "accumulator", "sums are kept in bf16"},
});

constexpr size_t kSlightTrades = 7;  // The first few, which are tried at once.

using Names = std::set<std::string>;

Trade TradeOf(const Names& names) {
  std::vector<std::string> kept;
  std::vector<std::string> texts;
  std::set<std::string_view> keys;
  for (const KnownTrade& trade : kTrades | std::views::reverse) {
    if (!names.contains(trade.name) || (!trade.key.empty() && !keys.insert(trade.key).second))
      continue;
    kept.emplace_back(trade.name);
    texts.emplace_back(trade.text);
  }
  return {Join(kept, ","), Join(texts, ", and ")};
}

bool IsRounding(const std::string& kind) {
  return kind.starts_with("narrow-") || kind == "accumulator" || kind == "denormals";
}

}  // namespace

void TradeFinder::Add(const Example& example, const Diagnosis& diagnosis) {
  const std::string kind = diagnosis.explanation.value_or(Note()).kind;
  const bool is_bias = kind == "factor" || kind == "offset";
  has_fault_ |= example.has_wrong_shape || (diagnosis.explanation && !IsRounding(kind) && !is_bias);
  if (!has_fault_)
    credible_.push_back(is_bias ? TruncationsSuggestedBy(example) : TradesSuggestedBy(example));
}

std::optional<Trade> TradeFinder::Find(
    const std::function<bool(const reference::Profile&)>& agrees) const {
  if (has_fault_ || credible_.empty()) return std::nullopt;
  std::vector<std::pair<Profile, bool>> judged = {{declared_, false}};
  const auto explains = [&](const Names& names) {
    const auto is_covered = [&](const Names& own) {
      return std::ranges::find_first_of(own, names) != own.end();
    };
    if (names.empty() || !std::ranges::all_of(credible_, is_covered)) return false;
    const Profile profile = Combined(declared_, ReadProfile(TradeOf(names).profile));
    const auto old = std::ranges::find(judged, profile, &std::pair<Profile, bool>::first);
    return old != judged.end() ? old->second : judged.emplace_back(profile, agrees(profile)).second;
  };
  Names names;
  for (const Names& own : credible_) names.insert(own.begin(), own.end());
  // A GPU that has been declared is not second-guessed.
  for (const KnownTrade& trade : kTrades) {
    if (trade.key == "gpu" && declared_.gpu != reference::Gpu::kNone) names.erase(trade.name);
  }
  // All together may leave nothing decided, so the loose ones come in one by one.
  Names chosen;
  for (size_t i = 0; i < kTrades.size(); ++i) {
    const char* name = kTrades.at(i).name;
    if (names.contains(name)) chosen.insert(name);
    if (i + 1 < kSlightTrades || !explains(chosen)) continue;
    if (i >= kSlightTrades && explains({name})) return TradeOf({name});
    for (const KnownTrade& other : kTrades | std::views::reverse) {
      Names fewer = chosen;
      if (fewer.erase(other.name) > 0 && explains(fewer)) chosen = fewer;
    }
    return TradeOf(chosen);
  }
  return std::nullopt;
}

Trade UnionOf(const std::vector<Trade>& trades) {
  Names names;
  for (const Trade& trade : trades) {
    for (const std::string& name : Split(trade.profile, ',')) names.insert(name);
  }
  return TradeOf(names);
}

}  // namespace difftest::harness
