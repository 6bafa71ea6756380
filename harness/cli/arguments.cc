#include "harness/cli/arguments.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>
#include <ranges>
#include <utility>

#include "harness/data/spelled_input.h"
#include "harness/files/case_folder.h"
#include "harness/subjects/live.h"
#include "harness/text.h"
#include "ir/files/tensor_file.h"
#include "ir/format.h"
#include "ir/limits.h"
#include "ir/mil/blob.h"
#include "ir/read.h"
#include "ir/scanner.h"

namespace difftest::harness {
namespace {

constexpr int kMaxFrames = 1000;

template <typename T>
std::optional<T> Number(const Arguments& given, const std::string& name, T least, T most) {
  if (!given.Has(name)) return std::nullopt;
  const std::string text = given.Get(name);
  T value{};
  if (ParseWhole(text, value) && value >= least && value <= most) return value;
  throw InputError(Format("--{} needs a number from {} to {}, not '{}'", name, least, most, text));
}

// A date, or more of a time in ISO 8601, so that the store's times can be compared with it.
void CheckDate(const Arguments& given, const std::string& option) {
  constexpr std::string_view kForm = "0000-00-00T00:00:00Z";
  const std::string text = given.Get(option);
  const auto fits = [](char c, char form) {
    return form == '0' ? c >= '0' && c <= '9' : c == form;
  };
  const auto exists = [&] {
    const std::string whole = text + std::string(kForm.substr(text.size()));
    const auto field = [&](size_t start) { return std::stoul(whole.substr(start, 2)); };
    const std::chrono::year_month_day date = std::chrono::year(std::stoi(whole)) /
                                             std::chrono::month(field(5)) /
                                             std::chrono::day(field(8));
    return date.ok() && field(11) < 24 && field(14) < 60 && field(17) < 60;
  };
  if (given.Has(option) &&
      (text.size() < 10 || !std::ranges::equal(text, kForm.substr(0, text.size()), fits) ||
       !exists()))
    throw InputError(Format("--{} needs a date such as 2026-01-31, not '{}'", option, text));
}

std::map<std::string, Shape> ParseShapes(const std::vector<std::string>& items) {
  std::map<std::string, Shape> shapes;
  for (const std::string& item : items) {
    const size_t equals = item.rfind('=');
    const size_t start = item.starts_with('%') ? 1 : 0;
    try {
      shapes[equals == std::string::npos ? "" : item.substr(start, equals - start)] =
          ParseShape(item.substr(equals + 1));
    } catch (const InputError& error) {
      throw InputError(Format("--shape {}: {}", item, error.what()));
    }
  }
  return shapes;
}

std::optional<DType> ParseDType(const std::string& text) {
  if (text == "f16" || text == "fp16") return DType::kF16;
  if (text == "bf16") return DType::kBF16;
  if (text.empty()) return std::nullopt;
  throw InputError(Format("--dtype needs f16 or bf16, not '{}'", text));
}

std::map<std::string, std::string> ParseCarries(const Arguments& given) {
  std::map<std::string, std::string> carries;
  for (const std::string& item : given.All("carry")) {
    std::vector<std::string> names = Split(item, '=');
    if (names.size() != 2)
      throw InputError(Format("--carry needs OUTPUT=ARGUMENT, not '{}'", item));
    if (!given.Has("frames")) throw InputError("--carry is for a clip; give --frames too");
    for (std::string& name : names) name.erase(0, name.starts_with('%') ? 1 : 0);
    carries[names[0]] = names[1];
  }
  return carries;
}

// Schedulers count from 0 or from 1, so shard 0 is taken for shard N.
Shard ParseShard(const std::string& text) {
  constexpr int64_t kMostShards = 1'000'000;
  const std::vector<std::string> parts = Split(text, '/');
  Shard shard;
  if (parts.size() != 2 || !ParseWhole(parts[0], shard.index) ||
      !ParseWhole(parts[1], shard.count) || shard.index < 0 || shard.index > shard.count ||
      shard.count < 1 || shard.count > kMostShards)
    throw InputError(Format("--shard needs I/N, such as 2/8, with I from 1 to N; not '{}'", text));
  return {shard.index == 0 ? shard.count : shard.index, shard.count};
}

// A scheduler, a container or `taskset` may allow fewer than the machine has.
int CoresAllowed() {
  std::array<cpu_set_t, 16> cores = {};
  sched_getaffinity(0, sizeof(cores), cores.data());
  return CPU_COUNT_S(sizeof(cores), cores.data());
}

void SetLimit(const std::string& item) {
  const std::vector<std::string> parts = Split(item, '=');
  const auto* name = std::ranges::find(kLimitNames, parts[0]);
  double value = 0;
  if (name == kLimitNames.end() || parts.size() != 2 || !ParseWhole(parts[1], value) ||
      !(value >= 1)) {
    throw InputError(
        Format("--max needs LIMIT=N, such as elements=2e9, not '{}'; the limits are {}", item,
               Join({kLimitNames.begin(), kLimitNames.end()})));
  }
  SetMax(static_cast<Limit>(name - kLimitNames.begin()),
         static_cast<int64_t>(std::min(value, 1e18)));
}

}  // namespace

Program Arguments::ReadModel(const std::string& path) const {
  return ReadProgram(path, blobs, Get("module"));
}

bool Arguments::Has(std::string_view option) const {
  return std::ranges::count(options | std::views::keys, option) > 0;
}

std::vector<std::string> Arguments::All(std::string_view option) const {
  std::vector<std::string> values;
  for (const auto& [name, value] : options) {
    if (name == option) values.push_back(value);
  }
  return values;
}

std::string Arguments::Get(std::string_view option, const std::string& fallback) const {
  return Has(option) ? All(option).back() : fallback;
}

std::vector<std::string> Arguments::Words(const std::vector<std::string_view>& chosen) const {
  std::vector<std::string> again;
  for (const auto& [name, value] : options) {
    if (std::ranges::count(chosen, name) == 0) continue;
    again.push_back("--" + name);
    if (!value.empty()) again.push_back(value);
  }
  return again;
}

fuzz::Settings Arguments::settings() const {
  return {engine.threads, engine.simd, engine.disabled_passes, opset, repeat.value_or(1)};
}

const std::string& Arguments::operand(std::string_view what) const {
  if (operands.size() != 1)
    throw InputError(Format("give one {}, not {}; see --help", what, Abridge(operands)));
  return operands[0];
}

Arguments ParseArguments(std::span<const std::string> words,
                         const std::vector<std::string_view>& accepted) {
  Arguments given;
  static_cast<GivenWords&>(given) = SortWords(words, accepted);
  given.help = given.Has("help");
  if (given.help) return given;
  for (const auto& [name, value] : given.options) {
    if (value.empty() && OptionCalled(name).operand != nullptr)
      throw InputError(Format("--{} is empty", name));
  }
  given.words = {words.begin(), words.end()};
  std::ranges::replace(given.operands, "-", "/dev/stdin");
  given.json = given.Has("json");
  std::ranges::for_each(given.All("max"), SetLimit);
  given.shard = ParseShard(given.Get("shard", "1/1"));
  CheckDate(given, "since");
  CheckDate(given, "before");
  given.limit = Number<int64_t>(given, "limit", 1, 1'000'000'000);
  given.keep = Number<int64_t>(given, "keep", 1, 1'000'000'000);
  given.dtype = ParseDType(given.Get("dtype"));
  given.min_sqnr_db = Number<double>(given, "min-sqnr", -100, 400);
  given.carries = ParseCarries(given);
  given.subject = given.Get("subject", "engine");
  given.database = given.Get("db", ".difftest/results.sqlite");

  given.kind = given.Get("kind");
  if (given.Has("kind") && given.kind != "op" && given.kind != "graph")
    throw InputError(Format("--kind needs op or graph, not '{}'", given.kind));
  for (const std::string& names : given.All("op"))
    std::ranges::copy(Split(names, ','), std::back_inserter(given.ops));
  given.cases = Number<int64_t>(given, "cases", 1, 1'000'000'000'000);
  given.timeout = Number<double>(given, "timeout", 0.1, 86400);
  given.megabytes = Number<size_t>(given, "memory", 512, 1 << 24);
  given.seconds = Number<double>(given, "seconds", 0, 86400).value_or(1);
  given.repeat = Number(given, "repeat", 1, 1'000'000);

  given.data = {
      .inputs = given.Get("inputs"),
      .weights = given.Get("weights"),
      .shapes = ParseShapes(given.All("shape")),
      .seed = Number<uint64_t>(given, "seed", 0, std::numeric_limits<int64_t>::max()).value_or(0)};
  given.data.spelled_inputs = given.All("input");
  given.data.weight_names = given.Get("weight-names");
  given.data.is_partial = given.Has("partial");
  given.data.frames = Number(given, "frames", 1, kMaxFrames);
  if (!IsTensorFolder(given.data.weights) && mil::HoldsBlobs(given.data.weights))
    given.blobs = std::exchange(given.data.weights, {});

  const int cores = std::clamp(CoresAllowed(), 1, kMaxThreads);
  given.engine = {.threads = Number(given, "threads", 1, kMaxThreads).value_or(cores),
                  .simd = given.Get("simd")};
  for (const std::string& names : given.All("disable-pass")) {
    for (const std::string& name : Split(names, ',')) given.engine.disabled_passes.insert(name);
  }
  if (IsOurs(given.subject)) subject::Validate(given.engine);
  given.opset = Number(given, "opset", 1, 1000).value_or(0);
  return given;
}

}  // namespace difftest::harness
