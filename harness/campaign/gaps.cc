#include "harness/campaign/gaps.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>

#include "harness/text.h"
#include "ir/format.h"
#include "ir/op_name.h"
#include "ir/scanner.h"

namespace difftest::harness {
namespace {

std::vector<std::string> ValuesOf(const char* option, const Json& campaign) {
  const std::vector<std::string> words = Texts(campaign["command"]);
  std::vector<std::string> values;
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    if (words[i] == option) values.push_back(words[++i]);
  }
  return values;
}

// A shard has its share of them.
std::optional<int64_t> PlannedCases(const Json& campaign) {
  const std::vector<std::string> values = ValuesOf("--cases", campaign);
  int64_t all = 0;
  if (values.empty() || !ParseWhole(values[0], all)) return std::nullopt;
  if (campaign["shard"].is_null()) return all;
  const int64_t shards = std::max<int64_t>(campaign["shards"].get<int64_t>(), 1);
  return (all + shards - campaign["shard"].get<int64_t>()) / shards;
}

std::string WhyCutShort(const Json& campaign) {
  const int64_t cases = campaign["cases"];
  const std::optional<int64_t> planned = PlannedCases(campaign);
  const std::string done =
      planned ? Format("{} of {}", cases, Count(*planned, "case")) : Count(cases, "case");
  if (campaign["interrupted"] == true) return "it was interrupted after " + done;
  return planned && cases < *planned ? "it ended after " + done : "";
}

std::string WhyMostAreUnjudged(const Json& campaign) {
  const int64_t cases = campaign["cases"];
  const auto unsupported = campaign["counts"].value<int64_t>("unsupported", 0);
  const auto inconclusive = campaign["counts"].value<int64_t>("inconclusive", 0);
  if (cases == 0) return "no case was run";
  if (2 * (unsupported + inconclusive) <= cases) return "";
  return Format("only {} of {} could be judged: {} unsupported, {} inconclusive",
                cases - unsupported - inconclusive, Count(cases, "case"), unsupported,
                inconclusive);
}

std::string WhyUnjudged(const std::string& name, const Json& campaign) {
  int64_t uses = 0;
  for (const Json& op : OpsCalled(name, campaign)) {
    if (ConclusiveUses(op) > 0) return "";
    uses += op["uses"].get<int64_t>();
  }
  return uses == 0 ? Format("{} was asked for, and no case had it", name)
                   : Format("{} was asked for, and none of its {} could be judged", name,
                            Count(uses, "use"));
}

}  // namespace

std::vector<Gap> GapsOf(const Json& campaign) {
  if (campaign["cases"].is_null()) return {};  // An older version began it, and was killed.
  std::vector<Gap> gaps = {{WhyCutShort(campaign)}, {WhyMostAreUnjudged(campaign)}};
  std::set<std::string> seen;
  for (const std::string& names : ValuesOf("--op", campaign)) {
    for (const std::string& name : Split(names, ',')) {
      if (seen.insert(name).second) gaps.push_back({WhyUnjudged(name, campaign), name});
    }
  }
  std::erase_if(gaps, [](const Gap& gap) { return gap.text.empty(); });
  return gaps;
}

std::vector<Json> OpsCalled(const std::string& name, const Json& campaign) {
  std::vector<Json> ops;
  std::ranges::copy_if(campaign["ops"], std::back_inserter(ops),
                       [&](const Json& op) { return SelectsOp(name, Text(op["op"])); });
  return ops;
}

int64_t ConclusiveUses(const Json& op) {
  const auto count = [&](const char* name) { return op.value<int64_t>(name, 0); };
  // A stored campaign may be from before they were counted.
  return op.contains("conclusive") ? count("conclusive")
                                   : count("uses") - count("inconclusive") - count("unsupported");
}

}  // namespace difftest::harness
