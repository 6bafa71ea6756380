#include "harness/cli/cli.h"

#include <algorithm>
#include <filesystem>
#include <new>

#include "harness/cli/command_table.h"
#include "harness/cli/overwriting.h"
#include "harness/environment.h"
#include "harness/exec/trust.h"
#include "harness/harness_failure.h"
#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

std::string Usage(const std::string& program) {
  std::string text = Format(
      "difftest finds the op at which an inference engine and PyTorch part, and says why.\n\n"
      "Usage: {} COMMAND [OPERANDS] [OPTIONS]\n\nCommands:\n",
      program);
  for (const Command& command : Commands())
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
  if (arguments.help) {
    *console.out << Help(command, console.program);
    return ExitStatus::kAgree;
  }
  if (command.name != "list") Trust(arguments.subject);
  RefuseToOverwrite(arguments);
  return command.run(arguments, console);
}

}  // namespace

void Warn(const Console& console, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings)
    *console.err << "warning: " << Printable(warning) << "\n";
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

Id GivenOrLatestId(const Arguments& arguments, Store& store) {
  if (!arguments.operands.empty()) return IdOf(arguments.operand("ID"));
  if (const std::optional<Id> id = store.Latest()) return *id;
  throw InputError(arguments.database, "the store is empty");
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
  } catch (const HarnessFailure& failure) {
    return fail(failure.cause, ExitStatus::kBadInput);
  } catch (const std::bad_alloc&) {
    return fail("out of memory", ExitStatus::kBadInput);
  } catch (const std::exception& error) {
    return fail(error.what(), ExitStatus::kBadInput);
  }
}

}  // namespace difftest::harness
