#include "harness/cli/cli.h"

#include <algorithm>
#include <filesystem>
#include <new>

#include "harness/cli/commands.h"
#include "harness/environment.h"
#include "harness/exec/trust.h"
#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

struct Command {
  std::string_view name;
  std::string_view operands;
  std::string_view summary;
  std::vector<std::string_view> options;
  ExitStatus (*run)(const Arguments&, const Console&);
  std::vector<std::string_view> examples;
};

std::vector<std::string_view> RecipeAnd(std::vector<std::string_view> options) {
  options.insert(options.end(), RunRecipe().begin(), RunRecipe().end());
  return options;
}

const std::vector<Command>& Commands() {
  static const std::vector<Command> kCommands = {
      {"run",
       "MODEL|CASE",
       "Judge a model op by op against LibTorch.",
       RecipeAnd({"save", "db", "report", "json"}),
       RunCommand,
       {"corpus/models/resnet18.mlir --report report.html",
        "model.mlir --weights w.safetensors --input @x.npy --expect y.npy",
        "model.mlir --subject onnxruntime --repeat 10",
        "model.mlir --subject 'exec:python3 my_engine.py'",
        "model.mlir --subject dump:values.safetensors --weights w.safetensors --inputs x.npz",
        "model.onnx --inputs test_data_set_0 --expect test_data_set_0",
        "int8.onnx --float-model model.onnx --inputs samples --min-sqnr 20",
        "corpus/models/t5.mlir --dtype bf16 --json"}},
      {"fuzz",
       "[MODEL...]",
       "Generate cases, or mutate those of the models, and shrink what fails.",
       {"subject", "inputs",       "input",   "weights",       "weight-names",
        "shape",   "function",     "profile", "config",        "op",
        "kind",    "cases",        "seed",    "threads",       "timeout",
        "memory",  "disable-pass", "simd",    "opset",         "repeat",
        "db",      "report",       "seconds", "stop-at-first", "json"},
       FuzzCommand,
       {"--seconds 60 --report fuzz.html", "--op conv2d --cases 5000 --seed 7",
        "corpus/models/mobilenet_v3.mlir"}},
      {"gate",
       "",
       "Check cases, models and a seeded fuzz budget against known divergences.",
       {"config", "subject", "init", "only", "seed", "cases", "threads", "timeout", "db", "out",
        "report", "junit", "markdown", "repeat", "json"},
       GateCommand,
       {"", "--only resnet18", "--init --config ci/gate.toml model.mlir",
        "--seed 20260131 --cases 1000000"}},
      {"list",
       "[findings|runs|campaigns|gates|commits]",
       "List what the store holds, the newest first.",
       {"subject", "op", "model", "cause", "verdict", "commit", "since", "limit", "db", "json"},
       ListCommand,
       {"", "--op conv2d --cause bf16", "runs --verdict diverge --since 2026-01-31"}},
      {"show",
       "[ID]",
       "Show a finding with its cause, or a run, a campaign or a gate.",
       {"db", "json"},
       ShowCommand,
       {"3", "run:12", "gate:2 --json"}},
      {"diff",
       "BEFORE AFTER",
       "Show what is new, fixed or worse between runs, gates or commits.",
       {"db", "json"},
       DiffCommand,
       {"11 12", "gate:1 gate:2", "main HEAD"}},
      {"reduce",
       "ID|MODEL",
       "Shrink a finding to a case folder and a Python script.",
       RecipeAnd({"seconds", "out", "db", "json"}),
       ReduceCommand,
       {"3", "3 --out bug", "corpus/models/resnet18.mlir --subject fault:conv-bf16-filter"}},
      {"replay",
       "ID|CASE",
       "Run a finding, a run or a case folder again.",
       {"subject", "profile", "config", "threads", "timeout", "memory", "disable-pass", "simd",
        "opset", "repeat", "db", "report", "json"},
       ReplayCommand,
       {"3", "3 --subject engine --disable-pass all", "run:12", "corpus/cases/sub-alpha"}},
      {"add",
       "ID|CASE",
       "Add a case to the gate's corpus.",
       {"config", "name", "known", "db", "json"},
       AddCommand,
       {"3", "3 --name conv-filter-is-f32", "3 --known 'Until the new packing is in.'"}},
      {"report",
       "[ID]",
       "Write HTML, JUnit or Markdown from the store.",
       {"report", "junit", "markdown", "db"},
       ReportCommand,
       {"", "run:12 --report run.html", "gate:2 --junit junit.xml --markdown summary.md"}},
      {"prune",
       "",
       "Delete old results from the store.",
       {"keep", "before", "db", "json"},
       PruneCommand,
       {"--keep 100", "--before 2026-01-31"}},
      {"compare",
       "A B",
       "Show where two dumps first part, and how, with no model.",
       {"names", "channels-last", "min-sqnr", "report", "json"},
       CompareCommand,
       {"cpu.npz device.npz", "a.safetensors b_folder --names names.tsv --report parts.html"}},
      {"inspect",
       "MODEL",
       "Show what a model holds and needs.",
       {"weights", "function", "json"},
       InspectCommand,
       {"corpus/models/t5.mlir"}},
      {"ops",
       "",
       "List the ops, and whether each has an engine, a reference, a bound and a generator.",
       {"op", "core", "json"},
       OpsCommand,
       {"", "--core", "--op conv2d,mil --json"}},
      {"export",
       "MODEL",
       "Write a model's inputs and made-up weights, to run it on a device.",
       {"inputs", "input", "weights", "weight-names", "shape", "function", "frames", "seed", "out",
        "json"},
       ExportCommand,
       {"corpus/models/resnet18.mlir --out for-device"}},
      {"faults",
       "[NAME|KIND...]",
       "Plant each known kind of fault, and measure whether it is caught and explained.",
       {"cases", "seed", "threads", "timeout", "seconds", "list", "json"},
       FaultsCommand,
       {"--list", "quantization", "sub-alpha --json"}},
      {"bench",
       "MODEL...",
       "Time our engine beside LibTorch and ONNX Runtime, and show where its time goes.",
       {"inputs", "input", "weights", "weight-names", "shape", "function", "dtype", "seed",
        "threads", "disable-pass", "simd", "seconds", "repeat", "limit", "json"},
       BenchCommand,
       {"corpus/models/resnet18.mlir --threads 1"}},
  };
  return kCommands;
}

const Command& FindCommand(std::string_view name) {
  const auto command = std::ranges::find(Commands(), name, &Command::name);
  if (command != Commands().end()) return *command;
  std::vector<std::string> names;
  for (const Command& other : Commands()) names.emplace_back(other.name);
  std::error_code ignored;
  const std::string suggestion = std::filesystem::exists(name, ignored)
                                     ? Format("; did you mean 'run {}'?", name)
                                     : Suggestion(name, names);
  throw InputError(
      Format("there is no command '{}'{}", name, suggestion.empty() ? "; see --help" : suggestion));
}

std::string Usage(const std::string& program) {
  std::string text = Format(
      "difftest finds the op at which an inference engine and PyTorch part, and says why.\n\n"
      "Usage: {} COMMAND [OPERANDS] [OPTIONS]\n\nCommands:\n",
      program);
  for (const Command& command : Commands())
    text += Format("  {:10}{}\n", command.name, command.summary);
  return text + Format(
                    "\nExamples:\n"
                    "  {0} run corpus/models/resnet18.mlir --subject fault:conv-bf16-filter "
                    "--report report.html\n"
                    "  {0} reduce 1\n  {0} gate\n\n"
                    "`{0} COMMAND --help` lists a command's options.\n"
                    "Exit status: 0 agree, 1 diverge, crash or too great a loss, 2 bad input or "
                    "usage, 3 unsupported "
                    "or inconclusive.\n",
                    program);
}

std::string Help(const Command& command, const std::string& program) {
  const auto line = [&](std::string_view rest) {
    return Format("{} {}{}{}", program, command.name, rest.empty() ? "" : " ", rest);
  };
  std::string text =
      Format("{}\n\nUsage: {} [OPTIONS]\n\nExamples:\n", command.summary, line(command.operands));
  for (const std::string_view example : command.examples) text += Format("  {}\n", line(example));
  if (command.operands.find("ID") != std::string_view::npos)
    text += "\nAn ID is a finding's number, or run:N, campaign:N or gate:N. `list` shows them.\n";
  return text + "\n" + DescribeOptions(command.options);
}

ExitStatus Dispatch(std::span<const std::string> words, const Console& console) {
  if (words.empty()) {
    *console.err << Usage(console.program);
    return ExitStatus::kBadInput;
  }
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    *console.out << (words.size() > 1 ? Help(FindCommand(words[1]), console.program)
                                      : Usage(console.program));
    return ExitStatus::kAgree;
  }
  if (words[0] == "--version") {
    *console.out << Format("difftest {} (LibTorch {}, {})\n", Version(),
                           reference::LibTorchVersion(), subject::SimdTargets().front());
    return ExitStatus::kAgree;
  }
  const bool is_worker = words[0] == kWorkerCommand;
  const Command& command = FindCommand(is_worker ? "fuzz" : words[0]);
  const Arguments arguments = ParseArguments(words.subspan(1), command.options);
  if (is_worker) return WorkerCommand(arguments, console);
  if (command.name != "list") Trust(arguments.subject);
  if (!arguments.help) return command.run(arguments, console);
  *console.out << Help(command, console.program);
  return ExitStatus::kAgree;
}

}  // namespace

void Warn(const Console& console, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings)
    *console.err << "warning: " << Printable(warning) << "\n";
}

const std::vector<std::string_view>& RunRecipe() {
  static const std::vector<std::string_view> kOptions = {
      "subject",       "inputs", "input",        "weights",    "weight-names", "shape",  "function",
      "dtype",         "frames", "carry",        "profile",    "config",       "seed",   "threads",
      "timeout",       "memory", "disable-pass", "simd",       "opset",        "repeat", "names",
      "channels-last", "expect", "min-sqnr",     "float-model"};
  return kOptions;
}

Arguments ArgumentsOf(std::string_view command, const std::vector<std::string>& words) {
  return ParseArguments(words, FindCommand(command).options);
}

std::string ExistingStore(const Arguments& arguments) {
  std::error_code ignored;
  if (std::filesystem::exists(arguments.database, ignored)) return arguments.database;
  throw InputError(
      arguments.database,
      "there is no store yet; `run`, `fuzz` and `gate` make one, and --db names another");
}

Id IdOf(const std::string& text) {
  if (const std::optional<Id> id = Id::Parse(text)) return *id;
  throw InputError(
      Format("'{}' is no ID; give a finding's number, or run:N, campaign:N or gate:N", text));
}

ExitStatus StatusOf(const Json& verdict) {
  if (verdict == "agree" || verdict == "reference_wrong") return ExitStatus::kAgree;
  return IsFailure(verdict) ? ExitStatus::kDiverge : ExitStatus::kUndecided;
}

ExitStatus RunCommandLine(const std::vector<std::string>& arguments, const Console& console) {
  const auto fail = [&](std::string_view message, ExitStatus status) {
    *console.err << "error: " << Printable(message) << "\n";
    return status;
  };
  try {
    const ExitStatus status = Dispatch(arguments, console);
    return console.out->flush() ? status
                                : fail("cannot write to standard output", ExitStatus::kBadInput);
  } catch (const UnsupportedError& error) {
    return fail(error.what(), ExitStatus::kUndecided);
  } catch (const std::bad_alloc&) {
    return fail("out of memory", ExitStatus::kBadInput);
  } catch (const std::exception& error) {
    return fail(error.what(), ExitStatus::kBadInput);
  }
}

}  // namespace difftest::harness
