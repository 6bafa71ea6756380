#include "harness/cli/options.h"

#include <algorithm>
#include <array>
#include <boost/program_options.hpp>
#include <sstream>

#include "harness/files/profile.h"
#include "harness/text.h"
#include "ir/error.h"
#include "ir/format.h"
#include "ir/limits.h"
#include "subject/engine.h"

namespace difftest::harness {
namespace {

namespace po = boost::program_options;
using enum Option::Kind;

constexpr auto kOptions = std::to_array<Option>({
    {"subject", "S", "what to judge; default: our engine. See Subjects below"},
    {"names", "FILE", "map a dump's names to the model's keys", kFileToRead},
    {"channels-last", nullptr, "read a dump's tensors of rank 4 as NxHxWxC"},
    {"opset", "N", "the ONNX opset that onnxruntime is given"},
    {"inputs", "PATH", "safetensors, npz, npy or ONNX test data, or a folder of samples",
     kFileToRead},
    {"input", "X", "the next argument, as iree-run-module has it: @x.npy, 2x3xf32=0.5", kRepeated},
    {"expect", "PATH", "known-good outputs, to check both sides against", kFileToRead},
    {"weights", "PATH", "safetensors, their shards' folder, .irpa, or a Core ML blob or its folder",
     kFileToRead},
    {"weight-names", "FILE", "map a checkpoint's names to the model's", kFileToRead},
    {"partial", nullptr, "a dump may end before the outputs, and a checkpoint may lack weights"},
    {"shape", "NAME=1x3x224x224", "fix an argument's dynamic dimensions; repeatable", kRepeated},
    {"function", "NAME[,NAME...]", "default: every entry function"},
    {"module", "N|TEXT|last",
     "which of a file's modules or dumps: by number, or part of its title"},
    {"dtype", "f16|bf16", "run the model at that precision"},
    {"min-sqnr", "DB", "fail if less than that is left: of an output, or of a tensor to compare"},
    {"float-model", "FILE", "measure the loss of precision against that model", kFileToRead},
    {"frames", "N", "judge a clip: N calls, each on the state that the last one left"},
    {"carry", "OUTPUT=ARGUMENT", "say which output is state for which argument; repeatable",
     kRepeated},
    {"profile", "NAME[,NAME...]|FILE", "what the subject trades for speed", kFileToRead},
    {"op", "NAME", "keep to these ops, such as conv2d, mil or aten.add; repeatable", kRepeated},
    {"kind", "op|graph", "only single ops, or only graphs"},
    {"cases", "N", "try this many cases"},
    {"shard", "I/N", "run only the I-th of N parts of the cases; `merge` joins their stores"},
    {"restart", nullptr, "begin anew, though the store has this campaign unfinished"},
    {"check", nullptr,
     "exit with 1 if a merged campaign has failed, and with 3 if it is not whole or has gaps"},
    {"seed", "N", "for made-up data and cases; default 0"},
    {"threads", "N", "threads, or a campaign's workers; default: one for each core"},
    {"timeout", "SECONDS", "when a side has hung; default 5 for a case, 600 for a model"},
    {"memory", "MB", "when memory has blown up; default 2048 for a case"},
    {"max", "LIMIT=N", "change a limit on what a model may ask for; repeatable. See Limits below",
     kRepeated},
    {"disable-pass", "NAME|all", "switch off a pass of our engine or onnxruntime; repeatable",
     kRepeated},
    {"simd", "TARGET", "our engine's instruction set; default: the best"},
    {"save", "FILE", "write the observed values as safetensors, for --subject dump:FILE",
     kFileToWrite},
    {"config", "FILE", "the gate's settings, or just their profile and tolerances", kFileToRead},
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
    {"report", "FILE", "write an HTML page", kFileToWrite},
    {"junit", "FILE", "write JUnit XML", kFileToWrite},
    {"markdown", "FILE", "write a Markdown summary", kFileToWrite},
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
    } else if (option.kind == kRepeated) {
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

}  // namespace

const Option& OptionCalled(std::string_view name) {
  return *std::ranges::find(kOptions, name, &Option::name);
}

size_t StartOfPathToRead(std::string_view name, std::string_view value) {
  if (OptionCalled(name).kind == kFileToRead) return 0;
  if (name == "input" && value.find('@') != std::string::npos) return value.find('@') + 1;
  return name == "subject" && value.starts_with("dump:") ? value.find(':') + 1 : std::string::npos;
}

GivenWords SortWords(std::span<const std::string> words,
                     const std::vector<std::string_view>& accepted) {
  // No abbreviations: one that works today would break when an option is added.
  const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  const po::options_description options = Describe(accepted);
  try {
    const po::parsed_options parsed =
        po::command_line_parser({words.begin(), words.end()}).options(options).style(style).run();
    po::variables_map values;
    po::store(parsed, values);  // This refuses an option that is given twice.
    GivenWords given = {po::collect_unrecognized(parsed.options, po::include_positional), {}};
    for (const po::option& option : parsed.options) {
      if (option.position_key < 0)
        given.options.emplace_back(option.string_key, option.value.empty() ? "" : option.value[0]);
    }
    return given;
  } catch (const po::unknown_option& error) {
    throw InputError(Refusal(error.get_option_name(), options));
  } catch (const po::error& error) {
    throw InputError(Format("{}; see --help", error.what()));
  }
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
