#include "harness/cli/cli.h"

#include <algorithm>
#include <new>

#include "harness/cli/commands.h"
#include "harness/environment.h"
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
};

const std::vector<Command>& Commands() {
  static const std::vector<Command> kCommands = {
      {"run",
       "MODEL|CASE",
       "Judge a model op by op against LibTorch.",
       {"subject", "inputs", "weights", "shape", "function", "dtype", "frames", "carry", "profile",
        "seed", "threads", "timeout", "memory", "disable-pass", "simd", "save", "db", "report",
        "json"},
       RunCommand},
      {"fuzz",
       "[MODEL...]",
       "Generate cases, or mutate those of the models, and shrink what fails.",
       {"subject", "inputs", "weights", "shape", "function", "profile", "op", "kind", "cases",
        "seed", "threads", "timeout", "memory", "disable-pass", "simd", "db", "seconds",
        "stop-at-first", "json"},
       FuzzCommand},
      {"faults",
       "[NAME|KIND...]",
       "Plant each known kind of fault, and measure whether the fuzzer catches it.",
       {"cases", "seed", "threads", "timeout", "seconds", "list", "json"},
       FaultsCommand},
      {"inspect",
       "MODEL",
       "Show what a model holds and needs.",
       {"weights", "function", "json"},
       InspectCommand},
      {"bench",
       "MODEL...",
       "Time our engine beside LibTorch, on one model or on several in turns.",
       {"inputs", "weights", "shape", "function", "dtype", "seed", "threads", "disable-pass",
        "simd", "seconds", "repeat", "json"},
       BenchCommand},
  };
  return kCommands;
}

std::string Usage() {
  std::string text =
      "difftest finds the op at which an inference engine and PyTorch part.\n\n"
      "Usage: difftest COMMAND [MODEL] [OPTIONS]\n\nCommands:\n";
  for (const Command& command : Commands())
    text += Format("  {:10}{}\n", command.name, command.summary);
  return text +
         "\nFor example: difftest run corpus/models/resnet18.mlir --report report.html\n"
         "`difftest COMMAND --help` lists a command's options.\n\n"
         "Exit status: 0 agree, 1 diverge or crash, 2 bad input or usage, 3 unsupported or "
         "inconclusive.\n";
}

ExitStatus Dispatch(std::span<const std::string> words, const Console& console) {
  if (words.empty()) {
    *console.err << Usage();
    return ExitStatus::kBadInput;
  }
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    *console.out << Usage();
    return ExitStatus::kAgree;
  }
  if (words[0] == "--version") {
    *console.out << Format("difftest {} (LibTorch {}, {})\n", Version(),
                           reference::LibTorchVersion(), subject::SimdTargets().front());
    return ExitStatus::kAgree;
  }
  const bool is_worker = words[0] == kWorkerCommand;
  const auto command = std::ranges::find(Commands(), is_worker ? "fuzz" : words[0], &Command::name);
  if (command == Commands().end())
    throw InputError(Format("there is no command '{}'; see --help", words[0]));
  const Arguments arguments = ParseArguments(words.subspan(1), command->options);
  if (is_worker) return WorkerCommand(arguments, console);
  if (!arguments.help) return command->run(arguments, console);
  *console.out << Format("{}\n\nUsage: difftest {} {} [OPTIONS]\n\n{}", command->summary,
                         command->name, command->operands, DescribeOptions(command->options));
  return ExitStatus::kAgree;
}

}  // namespace

void Warn(const Console& console, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings)
    *console.err << "warning: " << Printable(warning) << "\n";
}

ExitStatus StatusOf(Verdict verdict) {
  if (Passes(verdict)) return ExitStatus::kAgree;
  return Fails(verdict) ? ExitStatus::kDiverge : ExitStatus::kUndecided;
}

ExitStatus Reporting(const Console& console, const std::function<ExitStatus()>& work) {
  const auto fail = [&](std::string_view message, ExitStatus status) {
    *console.err << "error: " << Printable(message) << "\n";
    return status;
  };
  try {
    const ExitStatus status = work();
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

ExitStatus RunCommandLine(const std::vector<std::string>& arguments, const Console& console) {
  return Reporting(console, [&] { return Dispatch(arguments, console); });
}

}  // namespace difftest::harness
