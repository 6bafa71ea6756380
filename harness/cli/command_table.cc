#include "harness/cli/command_table.h"

#include <algorithm>
#include <stdexcept>

#include "harness/base/text.h"
#include "ir/files/file.h"
#include "ir/format.h"

namespace difftest::harness {

OptionHelp CommandEntry::Options() const {
  const Words words = {std::string(name), "--help"};
  const Console none = {};
  try {
    Invocation cli(words, none);
    run(cli);
  } catch (const OptionHelp& help) {
    return help;
  }
  throw std::logic_error("a command has not parsed its words");
}

const std::vector<CommandEntry>& Commands() {
  static const std::vector<CommandEntry> kCommands = {
      {"run",
       "MODEL|CASE",
       "Judge a model op by op against LibTorch.",
       RunCommand,
       {"corpus/models/resnet18.mlir --report report.html",
        "model.mlir --weights w.safetensors --input @x.npy --expect y.npy",
        "model.mlir --subject onnxruntime --repeat 10",
        "model.mlir --subject 'exec:python3 my_engine.py'",
        "model.mlir --subject dump:values.safetensors --weights w.safetensors --inputs x.npz",
        "model.onnx --inputs test_data_set_0 --expect test_data_set_0",
        "hf:distilbert/distilgpt2 --subject inductor", "model.onnx --against model.pt2",
        "model.gguf --prompt 'Rivers run' --decode 8",
        "int8.onnx --float-model model.onnx --inputs samples --min-sqnr 20",
        "corpus/models/t5.mlir --dtype bf16 --json"}},
      {"fuzz",
       "[MODEL...]",
       "Generate cases, or mutate those of the models, and shrink what fails.",
       FuzzCommand,
       {"--seconds 60 --report fuzz.html", "--op conv2d --cases 5000 --seed 7",
        "corpus/models/mobilenet_v3.mlir", "--cases 1000000 --shard 2/8 --db shard-2.sqlite"}},
      {"gate",
       "",
       "Check cases, models and a seeded fuzz budget against known divergences.",
       GateCommand,
       {"", "--only resnet18", "--init --config ci/gate.toml model.mlir",
        "--seed 20260131 --cases 1000000"}},
      {"list",
       "[findings|runs|campaigns|gates|commits]",
       "List what the store holds, the newest first.",
       ListCommand,
       {"", "--op conv2d --cause bf16", "runs --verdict diverge --since 2026-01-31"}},
      {"show",
       "[ID]",
       "Show a finding with its cause, or a run, a campaign or a gate.",
       ShowCommand,
       {"3", "run:12", "gate:2 --json"}},
      {"diff",
       "BEFORE AFTER",
       "Show what is new, fixed or worse between runs, gates or commits.",
       DiffCommand,
       {"11 12", "gate:1 gate:2", "main HEAD"}},
      {"reduce",
       "ID|MODEL",
       "Shrink a finding to a case folder and a Python script.",
       ReduceCommand,
       {"3", "3 --out bug", "corpus/models/resnet18.mlir --subject fault:conv-bf16-filter"}},
      {"replay",
       "ID|CASE",
       "Run a finding, a run or a case folder again.",
       ReplayCommand,
       {"3", "3 --subject engine --disable-pass all", "run:12", "corpus/cases/sub-alpha"}},
      {"add",
       "ID|CASE",
       "Add a case to the gate's corpus.",
       AddCommand,
       {"3", "3 --name conv-filter-is-f32", "3 --known 'Until the new packing is in.'"}},
      {"report",
       "[ID]",
       "Write HTML, JUnit or Markdown from the store.",
       ReportCommand,
       {"", "run:12 --report run.html", "gate:2 --junit junit.xml --markdown summary.md"}},
      {"prune",
       "",
       "Delete old results from the store.",
       PruneCommand,
       {"--keep 100", "--before 2026-01-31"}},
      {"merge",
       "DB...",
       "Add other stores, such as those of shards, to the store.",
       MergeCommand,
       {"shard-*.sqlite", "a.sqlite b.sqlite --db all.sqlite"}},
      {"compare",
       "A B",
       "Show where two dumps first part, and how, with no model.",
       CompareCommand,
       {"cpu.npz device.npz", "a.safetensors b_folder --names names.tsv --report parts.html"}},
      {"inspect",
       "MODEL",
       "Show what a model holds and needs.",
       InspectCommand,
       {"corpus/models/t5.mlir"}},
      {"ops",
       "",
       "List the ops, and whether each has an engine, a reference, a bound and a generator.",
       OpsCommand,
       {"", "--core", "--op conv2d,mil --json"}},
      {"export",
       "MODEL",
       "Write a model's inputs and made-up weights, to run it on a device.",
       ExportCommand,
       {"corpus/models/resnet18.mlir --out for-device"}},
      {"faults",
       "[NAME|KIND...]",
       "Plant each known kind of fault, and measure whether it is caught and explained.",
       FaultsCommand,
       {"--list", "quantization", "sub-alpha --json"}},
      {"bench",
       "MODEL...",
       "Time our engine beside its peers, and show where its time goes.",
       BenchCommand,
       {"corpus/models/resnet18.mlir --threads 1"}},
      {"completion",
       "bash|zsh|fish",
       "Print the script that completes commands and options in that shell.",
       CompletionCommand,
       {"bash > ~/.local/share/bash-completion/completions/difftest"}},
  };
  return kCommands;
}

const CommandEntry& FindCommand(std::string_view name) {
  const auto command = std::ranges::find(Commands(), name, &CommandEntry::name);
  if (command != Commands().end()) return *command;
  std::vector<std::string> names;
  for (const CommandEntry& other : Commands()) names.emplace_back(other.name);
  const std::string suggestion =
      Exists(name) ? Format("; did you mean 'run {}'?", name) : Suggestion(name, names);
  throw InputError(
      Format("there is no command '{}'{}", name, suggestion.empty() ? "; see --help" : suggestion));
}

}  // namespace difftest::harness
