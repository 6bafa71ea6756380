// The scripts are static, since starting the program for each Tab would mean loading LibTorch.

#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "harness/cli/options.h"
#include "harness/engines/faults/fault.h"
#include "harness/judge/profiles.h"
#include "ir/format.h"
#include "ir/limits.h"
#include "subject/engine.h"

namespace difftest::harness {
namespace {

// The values of the options that have a known few. The others complete as files.
std::map<std::string, Words> Choices() {
  std::map<std::string, Words> choices = {
      {"subject",
       {"engine", "onnxruntime", "openvino", "torch", "inductor", "iree", "exec:", "dump:"}},
      {"dtype", {"f16", "bf16"}},
      {"kind", {"op", "graph"}},
      {"verdict", {kVerdictNames.begin(), kVerdictNames.end()}},
      {"profile", ProfileNames()},
      {"simd", subject::SimdTargets()},
      {"disable-pass", {"all"}}};
  for (const faults::Fault& fault : faults::All())
    choices["subject"].push_back("fault:" + fault.name);
  for (const subject::PassInfo& pass : subject::Passes())
    choices["disable-pass"].emplace_back(pass.name);
  for (const std::string_view limit : kLimitNames) choices["max"].push_back(Format("{}=", limit));
  return choices;
}

// An operand such as "[findings|runs]" lists its choices, and one in capitals is a file or an ID.
std::string OperandsOf(const CommandEntry& command) {
  std::string text(command.operands);
  std::erase_if(text, [](char c) { return c == '[' || c == ']'; });
  return !text.empty() && text[0] >= 'a' ? Join(Split(text, '|'), " ") : "";
}

// Sets $offer from $previous, $current, $place and $command. Both bash and zsh understand it.
std::string Offers() {
  std::string text = "  case $previous in\n";
  for (const auto& [option, values] : Choices())
    text += Format("  --{}) offer='{}' ;;\n", option, Join(values, " "));
  text += "  esac\n  case $command,$current in\n";
  Words names = {"--help", "--version"};
  for (const CommandEntry& command : Commands()) {
    names.emplace_back(command.name);
    text += Format("  {},-*) offer='--help", command.name);
    for (const std::string& option : command.Options().names) text += Format(" --{}", option);
    text += "' ;;\n";
    if (const std::string operands = OperandsOf(command); !operands.empty())
      text += Format("  {},*) ((place != 2)) || offer='{}' ;;\n", command.name, operands);
  }
  return text + Format("  esac\n  ((place != 1)) || offer='{}'\n", Join(names, " "));
}

// Bash would cut words at ':' and '=', so this splits the line itself.
std::string ForBash() {
  return R"sh(_difftest() {
  local -a words
  local line=${COMP_LINE:0:COMP_POINT} offer=
  read -ra words <<<"$line"
  [[ $line != *' ' ]] || words+=('')
  local place=$((${#words[@]} - 1))
  local current=${words[place]} previous=${words[place - 1]} command=${words[1]}
)sh" + Offers() +
         R"sh(  mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$current")
  [[ ${COMPREPLY[0]} != *[:=] ]] || compopt -o nospace 2>/dev/null
  [[ $current != *:* ]] || COMPREPLY=("${COMPREPLY[@]#*:}")
}
complete -o default -F _difftest difftest
)sh";
}

std::string ForZsh() {
  return R"sh(#compdef difftest
_difftest() {
  local offer= place=$((CURRENT - 1))
  local current=$words[CURRENT] previous=$words[CURRENT-1] command=$words[2]
)sh" + Offers() +
         R"sh(  local -a all=(${=offer})
  compadd -S '' -- ${(M)all:#*[:=]}
  compadd -- ${all:#*[:=]} || { compset -P '(dump|exec):'; _files; }
}
# It is either loaded from $fpath for a completion, or sourced.
if [[ $funcstack[1] == _difftest ]]; then _difftest "$@"; else compdef _difftest difftest; fi
)sh";
}

std::string ForFish() {
  const std::map<std::string, Words> choices = Choices();
  std::string text;
  const auto add = [&](Words words) {
    words.insert(words.begin(), {"complete", "-c", "difftest"});
    text += ShellCommand(words) + "\n";
  };
  for (const CommandEntry& command : Commands()) {
    const std::string within = Format("__fish_seen_subcommand_from {}", command.name);
    add({"-f", "-n", "__fish_use_subcommand", "-a", std::string(command.name), "-d",
         std::string(command.summary)});
    if (const std::string operands = OperandsOf(command); !operands.empty())
      add({"-f", "-n", within, "-a", operands});
    for (const std::string& name : command.Options().names) {
      const Option& option = OptionCalled(name);
      Words words = {"-n", within, "-l", option.name, "-d", option.help};
      if (option.operand != nullptr) words.emplace_back("-r");
      if (choices.contains(option.name))
        words.insert(words.end(), {"-f", "-a", Join(choices.at(option.name), " ")});
      add(words);
    }
  }
  return text;
}

}  // namespace

ExitStatus CompletionCommand(Invocation& cli) {
  const std::string& shell = cli.Parse().operand("shell");
  const std::map<std::string, std::string (*)()> writers = {
      {"bash", ForBash}, {"zsh", ForZsh}, {"fish", ForFish}};
  if (!writers.contains(shell))
    throw InputError(Format("there is completion for bash, zsh and fish, not for '{}'", shell));
  cli.Write(writers.at(shell)());
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
