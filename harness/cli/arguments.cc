#include "harness/cli/arguments.h"

#include <algorithm>
#include <array>
#include <boost/program_options.hpp>
#include <limits>
#include <ranges>
#include <sstream>
#include <thread>
#include <utility>

#include "harness/data/spelled_input.h"
#include "harness/files/profile.h"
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

namespace po = boost::program_options;

constexpr int kMaxThreads = 256;
constexpr int kMaxFrames = 1000;

constexpr auto kOptions = std::to_array<Option>({
    {"subject", "S", "what to judge; default: our engine. See Subjects below"},
    {"names", "FILE", "map a dump's names to the model's keys"},
    {"channels-last", nullptr, "read a dump's tensors of rank 4 as NxHxWxC"},
    {"opset", "N", "the ONNX opset that onnxruntime is given"},
    {"inputs", "PATH", "safetensors, npz, npy or ONNX test data, or a folder of samples"},
    {"input", "X", "the next argument, as iree-run-module has it: @x.npy, 2x3xf32=0.5", true},
    {"expect", "PATH", "known-good outputs, to check both sides against"},
    {"weights", "PATH",
     "safetensors, their shards' folder, .irpa, or a Core ML blob or its folder"},
    {"weight-names", "FILE", "map a checkpoint's names to the model's"},
    {"shape", "NAME=1x3x224x224", "fix an argument's dynamic dimensions; repeatable", true},
    {"function", "NAME[,NAME...]", "default: every entry function"},
    {"module", "N|TEXT|last",
     "which of a file's modules or dumps: by number, or part of its title"},
    {"dtype", "f16|bf16", "run the model at that precision"},
    {"min-sqnr", "DB", "fail if less than that is left: of an output, or of a tensor to compare"},
    {"float-model", "FILE", "measure the loss of precision against that model"},
    {"frames", "N", "judge a clip: N calls, each on the state that the last one left"},
    {"carry", "OUTPUT=ARGUMENT", "say which output is state for which argument; repeatable", true},
    {"profile", "NAME[,NAME...]|FILE", "what the subject trades for speed"},
    {"op", "NAME", "keep to these ops, such as conv2d, mil or aten.add; repeatable", true},
    {"kind", "op|graph", "only single ops, or only graphs"},
    {"cases", "N", "try this many cases"},
    {"shard", "I/N", "run only the I-th of N parts of the cases; `merge` joins their stores"},
    {"restart", nullptr, "begin anew, though the store has this campaign unfinished"},
    {"check", nullptr,
     "exit with 1 if a merged campaign has failed, and with 3 if it is not whole"},
    {"seed", "N", "for made-up data and cases; default 0"},
    {"threads", "N", "threads, or a campaign's workers; default: one for each core"},
    {"timeout", "SECONDS", "when a side has hung; default 5 for a case, 600 for a model"},
    {"memory", "MB", "when memory has blown up; default 2048 for a case"},
    {"max", "LIMIT=N", "change a limit on what a model may ask for; repeatable. See Limits below",
     true},
    {"disable-pass", "NAME|all", "switch off a pass of our engine or onnxruntime; repeatable",
     true},
    {"simd", "TARGET", "our engine's instruction set; default: the best"},
    {"save", "FILE", "write the observed values, for --subject dump:FILE"},
    {"config", "FILE", "the gate's settings, or just their profile and tolerances"},
    {"init", nullptr, "write a starter file, with the given models in it"},
    {"only", "TEXT", "run just the checks with that in their names"},
    {"name", "NAME", "the case folder's name; default: from its op and its cause"},
    {"known", "REASON", "add it as a known divergence, which the gate puts up with"},
    {"model", "TEXT", "only those with that in the model's path"},
    {"cause", "TEXT", "only findings with that in their cause"},
    {"verdict", "VERDICT", "only those with that verdict"},
    {"commit", "REVISION", "only those from that commit"},
    {"since", "DATE", "only those from then on, such as 2026-01-31"},
    {"limit", "N", "at most so many rows; default 30, 5 for bench, and all with --json"},
    {"keep", "N", "keep the newest N runs, N campaigns and N gates"},
    {"before", "DATE", "delete only what is older, such as 2026-01-31"},
    {"db", "FILE", "the store; default: .difftest/results.sqlite"},
    {"out", "FOLDER", "where to write the files"},
    {"report", "FILE", "write an HTML page"},
    {"junit", "FILE", "write JUnit XML"},
    {"markdown", "FILE", "write a Markdown summary"},
    {"seconds", "N", "how long to go on: fuzz 10, reduce 60, each fault 60, each side of bench 1"},
    {"repeat", "N", "run N times: to time them, or to see whether results change"},
    {"core", nullptr, "only the ops of the core ATen set"},
    {"stop-at-first", nullptr, "end with the first case that fails"},
    {"list", nullptr, "only list the faults"},
    {"json", nullptr, "print JSON in place of text"},
});

po::options_description Describe(const std::vector<std::string_view>& accepted) {
  po::options_description options("Options", 100);
  for (const Option& option : kOptions) {
    if (std::ranges::count(accepted, std::string_view(option.name)) == 0) continue;
    if (option.operand == nullptr) {
      options.add_options()(option.name, option.help);
    } else if (option.repeats) {
      options.add_options()(option.name,
                            po::value<std::vector<std::string>>()->value_name(option.operand),
                            option.help);
    } else {
      options.add_options()(option.name, po::value<std::string>()->value_name(option.operand),
                            option.help);
    }
  }
  options.add_options()("help,h", "show this help");
  return options;
}

std::string Refusal(const std::string& word, const po::options_description& options) {
  const std::string given = word.substr(0, word.find('='));
  std::vector<std::string> names;
  for (const auto& option : options.options()) names.push_back(option->long_name());
  const std::string name = given.substr(std::min(given.find_first_not_of('-'), given.size()));
  if (given.starts_with("--") && std::ranges::count(kOptions, name, &Option::name) > 0)
    return Format("this command does not take {}; see --help", given);
  std::string suggestion = Suggestion(name, names);
  if (!suggestion.empty()) suggestion.insert(suggestion.find('\'') + 1, "--");
  return Format("there is no option {}{}", given, suggestion.empty() ? "; see --help" : suggestion);
}

class Given {
 public:
  Given(std::span<const std::string> words, const po::options_description& options) {
    // No abbreviations: one that works today would break when an option is added.
    const int style =
        po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    try {
      const po::parsed_options parsed =
          po::command_line_parser({words.begin(), words.end()}).options(options).style(style).run();
      operands_ = po::collect_unrecognized(parsed.options, po::include_positional);
      po::store(parsed, values_);
      for (const po::option& option : parsed.options) {
        if (option.position_key < 0)
          options_.emplace_back(option.string_key, option.value.empty() ? "" : option.value[0]);
      }
    } catch (const po::unknown_option& error) {
      throw InputError(Refusal(error.get_option_name(), options));
    } catch (const po::error& error) {
      throw InputError(Format("{}; see --help", error.what()));
    }
  }

  const std::vector<std::string>& operands() const { return operands_; }
  const auto& options() const { return options_; }
  bool Has(const std::string& name) const { return values_.contains(name); }

  std::string Text(const std::string& name, const std::string& fallback = "") const {
    return Has(name) ? values_[name].as<std::string>() : fallback;
  }

  std::vector<std::string> All(const std::string& name) const {
    return Has(name) ? values_[name].as<std::vector<std::string>>() : std::vector<std::string>();
  }

  template <typename T>
  T Number(const std::string& name, T fallback, T least, T most) const {
    if (!Has(name)) return fallback;
    const std::string text = Text(name);
    T value{};
    const bool in_range = ParseWhole(text, value) && value >= least && value <= most;
    if (!in_range) {
      throw InputError(
          Format("--{} needs a number from {} to {}, not '{}'", name, least, most, text));
    }
    return value;
  }

 private:
  std::vector<std::string> operands_;
  std::vector<std::pair<std::string, std::string>> options_;
  po::variables_map values_;
};

// A date, or more of a time in ISO 8601, so that the store's times can be compared with it.
void CheckDate(const Given& given, const std::string& option) {
  constexpr std::string_view kForm = "0000-00-00T00:00:00Z";
  const std::string text = given.Text(option);
  const auto fits = [](char c, char form) {
    return form == '0' ? c >= '0' && c <= '9' : c == form;
  };
  if (given.Has(option) &&
      (text.size() < 10 || !std::ranges::equal(text, kForm.substr(0, text.size()), fits)))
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

std::map<std::string, std::string> ParseCarries(const Given& given) {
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

const Option& OptionCalled(std::string_view name) {
  return *std::ranges::find(kOptions, name, &Option::name);
}

Program Arguments::ReadModel(const std::string& path) const {
  return ReadProgram(path, blobs, Get("module"));
}

bool Arguments::Has(std::string_view option) const {
  return std::ranges::count(options | std::views::keys, option) > 0;
}

std::string Arguments::Get(std::string_view option) const {
  for (const auto& [name, value] : options | std::views::reverse) {
    if (name == option) return value;
  }
  return "";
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
  const Given given(words, Describe(accepted));
  Arguments arguments;
  arguments.help = given.Has("help");
  if (arguments.help) return arguments;
  arguments.json = given.Has("json");
  arguments.operands = given.operands();
  std::ranges::replace(arguments.operands, "-", "/dev/stdin");
  arguments.options = given.options();
  for (const auto& [name, value] : arguments.options) {
    if (value.empty() && OptionCalled(name).operand != nullptr)
      throw InputError(Format("--{} is empty", name));
  }
  std::ranges::for_each(given.All("max"), SetLimit);
  arguments.shard = ParseShard(given.Text("shard", "1/1"));
  CheckDate(given, "since");
  CheckDate(given, "before");
  if (given.Has("limit")) arguments.limit = given.Number<int64_t>("limit", 1, 1, 1'000'000'000);
  if (given.Has("keep")) arguments.keep = given.Number<int64_t>("keep", 1, 1, 1'000'000'000);
  arguments.dtype = ParseDType(given.Text("dtype"));
  if (given.Has("min-sqnr")) arguments.min_sqnr_db = given.Number<double>("min-sqnr", 0, -100, 400);
  arguments.carries = ParseCarries(given);
  arguments.function = given.Text("function");
  arguments.subject = given.Text("subject", "engine");
  arguments.database = given.Text("db", ".difftest/results.sqlite");
  arguments.report = given.Text("report");
  arguments.save = given.Text("save");
  arguments.words = {words.begin(), words.end()};
  arguments.profile = given.Text("profile");

  arguments.kind = given.Text("kind");
  if (given.Has("kind") && arguments.kind != "op" && arguments.kind != "graph")
    throw InputError(Format("--kind needs op or graph, not '{}'", arguments.kind));
  for (const std::string& names : given.All("op"))
    std::ranges::copy(Split(names, ','), std::back_inserter(arguments.ops));
  if (given.Has("cases")) arguments.cases = given.Number<int64_t>("cases", 1, 1, 1'000'000'000'000);
  if (given.Has("timeout")) arguments.timeout = given.Number<double>("timeout", 1, 0.1, 86400);
  if (given.Has("memory")) arguments.megabytes = given.Number<size_t>("memory", 1, 512, 1 << 24);

  arguments.seconds = given.Number<double>("seconds", 1, 0, 86400);
  if (given.Has("repeat")) arguments.repeat = given.Number("repeat", 1, 1, 1'000'000);

  arguments.data = {
      .inputs = given.Text("inputs"),
      .weights = given.Text("weights"),
      .shapes = ParseShapes(given.All("shape")),
      .seed = given.Number<uint64_t>("seed", 0, 0, std::numeric_limits<int64_t>::max())};
  arguments.data.spelled_inputs = given.All("input");
  arguments.data.weight_names = given.Text("weight-names");
  if (given.Has("frames")) arguments.data.frames = given.Number("frames", 1, 1, kMaxFrames);
  if (!IsTensorFolder(arguments.data.weights) && mil::HoldsBlobs(arguments.data.weights))
    arguments.blobs = std::exchange(arguments.data.weights, {});
  const int cores =
      std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, kMaxThreads);
  arguments.engine = {.threads = given.Number("threads", cores, 1, kMaxThreads),
                      .simd = given.Text("simd")};
  for (const std::string& names : given.All("disable-pass")) {
    for (const std::string& name : Split(names, ',')) arguments.engine.disabled_passes.insert(name);
  }
  if (IsOurs(arguments.subject)) subject::Validate(arguments.engine);
  arguments.opset = given.Number("opset", 0, 1, 1000);
  return arguments;
}

std::string DescribeOptions(const std::vector<std::string_view>& accepted) {
  std::ostringstream text;
  text << Describe(accepted);
  if (std::ranges::count(accepted, "subject") > 0 && std::ranges::count(accepted, "timeout") > 0) {
    text << "\nSubjects:\n"
            "  engine               difftest's own\n"
            "  onnxruntime[:LEVEL]  at the optimisation level none, basic, extended or all\n"
            "  iree[:FLAGS]         with those flags for its compiler\n"
            "  exec:COMMAND         your engine as a child process; see docs/engines.md\n"
            "  dump:PATH            values that were computed elsewhere; see `export`\n"
            "  fault:NAME           our engine with a planted fault; see `faults --list`\n";
  }
  if (std::ranges::count(accepted, "disable-pass") > 0) {
    text << "\nOur engine's passes:\n";
    for (const subject::PassInfo& pass : subject::Passes())
      text << Format("  {:18}{}\n", pass.name, pass.summary);
    text << "\nSIMD targets here: " << Join(subject::SimdTargets()) << "\n";
  }
  if (std::ranges::count(accepted, "profile") > 0)
    text << "\nProfiles: " << Join(ProfileNames()) << "\n";
  if (std::ranges::count(accepted, "max") > 0) {
    text << "\nLimits:";
    for (size_t i = 0; i < kLimitNames.size(); ++i)
      text << Format(" {}={}", kLimitNames.at(i), Max(static_cast<Limit>(i)));
    text << "\n  file, pipe and memory are in MB\n";
  }
  return text.str();
}

}  // namespace difftest::harness
