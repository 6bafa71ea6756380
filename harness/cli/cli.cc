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
  std::string_view summary;
  std::vector<std::string_view> options;
  ExitStatus (*run)(const Arguments&, const Console&);
};

const std::vector<Command>& Commands() {
  static const std::vector<Command> kCommands = {
      {"run",
       "Judge a model op by op against LibTorch.",
       {"subject", "inputs", "weights", "shape", "function", "dtype", "frames", "carry", "seed",
        "threads", "disable-pass", "simd", "save", "db", "report", "json"},
       RunCommand},
      {"inspect",
       "Show what a model holds and needs.",
       {"weights", "function", "json"},
       InspectCommand},
      {"bench",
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
      "Usage: difftest COMMAND MODEL [OPTIONS]\n\nCommands:\n";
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
  const auto command = std::ranges::find(Commands(), words[0], &Command::name);
  if (command == Commands().end())
    throw InputError(Format("there is no command '{}'; see --help", words[0]));
  const Arguments arguments = ParseArguments(words.subspan(1), command->options);
  if (!arguments.help) return command->run(arguments, console);
  *console.out << Format("{}\n\nUsage: difftest {} MODEL [OPTIONS]\n\n{}", command->summary,
                         command->name, DescribeOptions(command->options));
  return ExitStatus::kAgree;
}

}  // namespace

void Warn(const Console& console, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings)
    *console.err << "warning: " << Printable(warning) << "\n";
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
