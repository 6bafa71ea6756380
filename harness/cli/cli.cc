#include "harness/cli/cli.h"

#include <algorithm>
#include <filesystem>
#include <new>

#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/base/version.h"
#include "harness/cli/command_table.h"
#include "harness/runs/campaign/plan.h"
#include "ir/format.h"
#include "subject/engine.h"

namespace difftest::harness {
namespace {

std::string Usage(const std::string& program) {
  std::string text = Format(
      "difftest finds the op at which an inference engine and PyTorch part, and says why.\n\n"
      "Usage: {} COMMAND [OPERANDS] [OPTIONS]\n\nCommands:\n",
      program);
  for (const CommandEntry& command : Commands())
    text += Format("  {:12}{}\n", command.name, command.summary);
  return text +
         Format(
             "\nExamples:\n"
             "  {0} run corpus/models/resnet18.mlir --subject fault:conv-bf16-filter "
             "--report report.html\n"
             "  {0} reduce 1\n  {0} gate\n\n"
             "`{0} COMMAND --help` lists a command's options, and `{0} --version` the build.\n"
             "Exit status: 0 agree, 1 diverge, crash or too great a loss, 2 bad input or "
             "usage, 3 unsupported "
             "or inconclusive.\n",
             program);
}

std::string Help(const CommandEntry& command, const std::string& program) {
  const auto line = [&](std::string_view rest) {
    return Format("{} {}{}{}", program, command.name, rest.empty() ? "" : " ", rest);
  };
  std::string text =
      Format("{}\n\nUsage: {} [OPTIONS]\n\nExamples:\n", command.summary, line(command.operands));
  for (const std::string_view example : command.examples) text += Format("  {}\n", line(example));
  if (command.operands.find("ID") != std::string_view::npos)
    text += "\nAn ID is a finding's number, or run:N, campaign:N or gate:N. `list` shows them.\n";
  return text + "\n" + command.Options().text;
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
  try {
    Invocation cli(words, console);
    if (words[0] == "serve-python") return PythonCommand(cli);
    return words[0] == kWorkerCommand ? WorkerCommand(cli) : FindCommand(words[0]).run(cli);
  } catch (const OptionHelp&) {
    *console.out << Help(FindCommand(words[0]), console.program);
    return ExitStatus::kAgree;
  }
}

}  // namespace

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
  } catch (const HarnessFailure& failure) {
    return fail(failure.cause, ExitStatus::kBadInput);
  } catch (const std::bad_alloc&) {
    return fail("out of memory", ExitStatus::kBadInput);
  } catch (const std::exception& error) {
    return fail(error.what(), ExitStatus::kBadInput);
  }
}

}  // namespace difftest::harness
